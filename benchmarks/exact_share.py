"""How much of a real recording is answered without a model, and how much of that rightly.

    python benchmarks/exact_share.py bash.jsonl
    python benchmarks/exact_share.py airline.jsonl --hold-out [--model NAME]

Each turn is predicted from the true turns before it. With --hold-out, every fifth task is the
test, and `init` makes a world of the rest. With --model, the turns left over are predicted too,
beside the model alone and a copy of the nearest recorded result.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rapidfuzz import fuzz
from shape import make_world, split

import nextstate


def predictions(world, trajectories, wanted=None):
    for trajectory in trajectories:
        env = world.resume(trajectory, turns=0)
        for index, turn in enumerate(trajectory.turns):
            if wanted is None or (trajectory.id, index) in wanted:
                try:
                    observation = env.peek(turn.action)
                    yield (trajectory.id, index), turn, observation.source, observation.text
                except nextstate.SimulationError:
                    yield (trajectory.id, index), turn, "model", None
            env.observe(turn)


def nearest_copy(examples, turn):
    same_tool = [t for e in examples for t in e.turns if t.action["name"] == turn.action["name"]]
    nearest = max(
        same_tool, key=lambda t: fuzz.ratio(str(t.action), str(turn.action)), default=None
    )
    return nearest and nearest.observation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--hold-out", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--sample", type=int, help="Run the model on only this many turns.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        examples, tests = [], list(nextstate.read_trajectories(args.data))
        source = tests[0].domain
        if args.hold_out:
            examples, tests = split(args.data)
            source = make_world(examples, folder)
        (folder / "no-calls").touch()
        exact = list(predictions(nextstate.World.load(source, replay=folder / "no-calls"), tests))
        counts = Counter((source, text == turn.observation) for _, turn, source, text in exact)
        for kind in sorted({source for source, _ in counts} - {"model"}):
            right, all_ = counts[kind, True], counts[kind, True] + counts[kind, False]
            print(f"{kind}: {all_} of {len(exact)} turns ({all_ / len(exact):.1%}), {right} right")
        for _, turn, kind, text in exact:
            if kind != "model" and text != turn.observation:
                print(
                    f"{turn.action}\n  {text[:99]!r}\n  {turn.observation[:99]!r}", file=sys.stderr
                )
        if args.hold_out:
            copied = {key: nearest_copy(examples, t) == t.observation for key, t, _, _ in exact}
            print(f"nearest copy: {sum(copied.values()) / len(exact):.3f} exact")
        if args.model:
            compare(args, source, tests, exact, copied)


def compare(args, source, tests, exact, copied):
    chosen = {key for key, *_ in random.Random(0).sample(exact, args.sample or len(exact))}
    print(f"on {len(chosen)} turns; nearest copy: {sum(copied[key] for key in chosen)} exact")
    # Where both arms send the model the same prompt, they share its one reply.
    settings = {"model": args.model, "temperature": 0, "record": source.with_name("calls")}
    for label, overrides in {"whole simulator": {}, "model alone": {"read_only": []}}.items():
        world = nextstate.World.load(source, **settings, **overrides)
        rows = list(predictions(world, tests, chosen))
        right = sum(text == turn.observation for _, turn, _, text in rows)
        print(f"{label}: {right} exact, {sum(row[3] is None for row in rows)} failed", flush=True)


if __name__ == "__main__":
    main()
