"""How much of a real recording is answered without a model, and how much of that rightly.

    python benchmarks/exact_share.py bash.jsonl
    python benchmarks/exact_share.py airline.jsonl --hold-out

Each turn is predicted from the true turns before it. With --hold-out, every fifth task is the
test, and `init` makes a world of the rest.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from shape import make_world, nearest_copy, split

import nextstate


def predictions(world, trajectories):
    for trajectory in trajectories:
        env = world.resume(trajectory, turns=0)
        for turn in trajectory.turns:
            try:
                observation = env.peek(turn.action)
                yield turn, observation.source, observation.text
            except nextstate.ReplayMissError:  # the replay file is empty
                yield turn, "model", None
            env.observe(turn)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--hold-out", action="store_true")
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
        counts = Counter((source, text == turn.observation) for turn, source, text in exact)
        for kind in sorted({source for source, _ in counts} - {"model"}):
            right, all_ = counts[kind, True], counts[kind, True] + counts[kind, False]
            print(f"{kind}: {all_} of {len(exact)} turns ({all_ / len(exact):.1%}), {right} right")
        for turn, kind, text in exact:
            if kind != "model" and text != turn.observation:
                print(
                    f"{turn.action}\n  {text[:99]!r}\n  {turn.observation[:99]!r}", file=sys.stderr
                )
        if args.hold_out:
            copied = sum(nearest_copy(examples, turn) == turn.observation for turn, _, _ in exact)
            print(f"nearest copy: {copied / len(exact):.3f} exact")


if __name__ == "__main__":
    main()
