"""A training set with a like share of each domain, and a test set of other groups.

    make corpus ANDROID=...
    python examples/balance_corpus.py corpus/all.jsonl runs/seven

Every fifth group of each domain is the test, whole. The training set takes the start of as many
other trajectories as fit, so that a small budget still sees many tools, pages and apps.
Web and desktop screens mostly repeat the one before, so those two get twice the text.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

import nextstate


def size(turn):
    return len(json.dumps(turn.action)) + len(turn.observation)


def starts(trajectories, budget, each):
    for trajectory in trajectories:
        turns, used = [], 0
        for turn in trajectory.turns:
            if used >= min(each, budget):
                break
            turns.append(turn)
            used += size(turn)
        if turns:
            yield trajectory.model_copy(update={"turns": turns})
        budget -= used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--characters", type=int, default=45_000, help="Of each domain.")
    parser.add_argument("--each", type=int, default=3000, help="Characters of each trajectory.")
    args = parser.parse_args()
    domains, train, test = defaultdict(list), [], []
    for trajectory in nextstate.read_trajectories(args.data):
        domains[trajectory.domain].append(trajectory)
    for domain, trajectories in domains.items():
        held_out = sorted({t.group for t in trajectories})[::5]
        test += [t for t in trajectories if t.group in held_out]
        rest = [t for t in trajectories if t.group not in held_out]
        random.Random(0).shuffle(rest)
        train += starts(rest, args.characters * (2 if domain in ("web", "os") else 1), args.each)
    for name, chosen in (("train", train), ("test", test)):
        nextstate.write_trajectories(args.out / f"{name}.jsonl", chosen)
        print(f"{name}: {sum(len(t.turns) for t in chosen):,} turns")


if __name__ == "__main__":
    main()
