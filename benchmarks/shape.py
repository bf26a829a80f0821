"""How often a world made by `init` gives results of the right shape, on tasks it has not seen.

    python benchmarks/shape.py airline.jsonl

Every fifth task, by the number that ends its group, is held out. Held-out trajectories are
drawn at random and their calls replayed in order, with the simulator living on its own results,
until there are enough calls. Where a recording answers, the model is asked as well.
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

from rapidfuzz import fuzz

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


def nearest_copy(examples, turn):
    same_tool = [t for e in examples for t in e.turns if t.action["name"] == turn.action["name"]]
    nearest = max(
        same_tool, key=lambda t: fuzz.ratio(str(t.action), str(turn.action)), default=None
    )
    return nearest and nearest.observation


def predict(step, action):
    try:
        observation = step(action)
        return observation.source, observation.text
    except nextstate.SimulationError:
        return "failed", None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--calls", type=int, default=50)
    parser.add_argument("--model")
    args = parser.parse_args()
    examples, tests = split(args.data)
    random.Random(0).shuffle(tests)
    sources, shaped, exact = Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = make_world(examples, Path(folder))
        world = nextstate.World.load(path, model=args.model)
        alone = nextstate.World.load(path, model=args.model, read_only=[])  # so no recordings
        for trajectory in tests:
            env = world.episode(seed=0)
            for turn in trajectory.turns[: args.calls - sources.total()]:
                before = env.trajectory
                source, whole = predict(env.step, turn.action)
                texts = {"whole simulator": whole, "model alone": whole}
                if source == "recording":
                    texts["model alone"] = predict(alone.resume(before).peek, turn.action)[1]
                texts["nearest copy"] = nearest_copy(examples, turn)
                sources[source] += 1
                for arm, text in texts.items():
                    shaped[arm] += text is not None and shape(text) == shape(turn.observation)
                    exact[arm] += text == turn.observation
                print(sources.total(), turn.action["name"], *shaped.values(), file=sys.stderr)
    print(f"{sources.total()} calls: {dict(sources)}")
    for arm in shaped:
        print(f"{arm}: {shaped[arm]} of the right shape, {exact[arm]} exact")


if __name__ == "__main__":
    main()
