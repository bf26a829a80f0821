"""Build a corpus of real turns in all seven domains, and split it into pools.

    make corpus ANDROID='path/to/droidbot-output more.jsonl'

Six domains are recorded here by their explorers. Android comes from traces that you have: DroidBot
folders, which are imported, or trajectory files. Run it again to resume.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import nextstate

# Episodes, and the most turns of each. Cheap environments give more.
PLAN = {
    "terminal": (400, 20),
    "swe": (96, 20),
    "search": (400, 12),
    "mcp": (80, 50),
    "web": (100, 10),
    "os": (20, 12),
}


def run(*arguments):
    if status := subprocess.run(
        [sys.executable, "-m", "nextstate", *map(str, arguments)]
    ).returncode:
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("corpus"))
    parser.add_argument("--android", type=Path, nargs="*", default=[])
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the number of episodes.")
    args = parser.parse_args()
    files = [path for path in args.android if path.is_file()]
    if folders := [path for path in args.android if path not in files]:
        files.append(args.out / "android.jsonl")
        if not files[-1].exists():
            run("import", *folders, "--out", files[-1])
    if not files:
        print("No --android traces were given, so there will be six domains.", file=sys.stderr)
    for domain, (episodes, turns) in PLAN.items():
        files.append(args.out / f"{domain}.jsonl")
        count = max(1, round(episodes * args.scale))
        run("record", domain, "--episodes", count, "--max-turns", turns, "--out", files[-1])
    everything = (trajectory for file in files for trajectory in nextstate.read_trajectories(file))
    nextstate.write_trajectories(args.out / "all.jsonl", everything)
    run("stats", args.out / "all.jsonl")
    run("curate", args.out / "all.jsonl", "--out", args.out / "pools")


if __name__ == "__main__":
    main()
