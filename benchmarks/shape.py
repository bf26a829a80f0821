"""How often a world made by `init` gives results of the right shape, on tasks it has not seen.

    python benchmarks/shape.py airline.jsonl

Every fifth task, by the number that ends its group, is held out. Held-out trajectories are
drawn at random and their calls replayed in order, with the simulator living on its own results,
until there are enough calls.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import nextstate


def split(path):
    trajectories = list(nextstate.read_trajectories(path))
    held_out = {t.group for t in trajectories if int(t.group.rpartition("-")[2]) % 5 == 0}
    return (
        [t for t in trajectories if t.group not in held_out],
        [t for t in trajectories if t.group in held_out],
    )


def make_world(examples, folder):
    nextstate.write_trajectories(folder / "examples.jsonl", examples)
    command = [sys.executable, "-m", "nextstate", "init", "examples.jsonl"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "world.yaml"


def shape(text):
    """An object's keys, a list's first item's shape, or the kind of a text."""
    try:
        return json_shape(json.loads(text))
    except ValueError:
        return "empty" if not text.strip() else "error" if re.match("Error", text) else "text"


def json_shape(value):
    if isinstance(value, dict):
        return tuple(sorted(value))
    if isinstance(value, list):
        return ("list", json_shape(value[0]) if value else None)
    return "number" if isinstance(value, int | float) else type(value).__name__


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--calls", type=int, default=50)
    parser.add_argument("--model")
    args = parser.parse_args()
    examples, tests = split(args.data)
    random.Random(0).shuffle(tests)
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        world = nextstate.World.load(make_world(examples, Path(folder)), model=args.model)
        for trajectory in tests:
            env = world.episode(seed=0)
            for turn in trajectory.turns[: args.calls - outcomes.total()]:
                try:
                    observation = env.step(turn.action)
                except nextstate.SimulationError as error:
                    outcomes["failed", False] += 1
                    print(turn.action["name"], error, file=sys.stderr)
                    continue
                right = shape(observation.text) == shape(turn.observation)
                outcomes[observation.source, right] += 1
                note = "" if right else f"{observation.text[:60]!r} for {turn.observation[:60]!r}"
                print(turn.action["name"], right, note, file=sys.stderr)
    for source in sorted({source for source, _ in outcomes}):
        print(f"{source}: {outcomes[source, True]} right, {outcomes[source, False]} wrong")
    right = sum(count for (_, is_right), count in outcomes.items() if is_right)
    print(f"right shape: {right} of {outcomes.total()}")


if __name__ == "__main__":
    main()
