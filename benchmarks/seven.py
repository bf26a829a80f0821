"""One small model for all seven domains, trained on the turns that the other sources decline.

    make corpus
    benchmarks/screens_record.sh screens helpdesk miniwob mousepad gnome-calculator
    python benchmarks/seven.py prepare corpus screens android.jsonl
    python benchmarks/seven.py train
    python benchmarks/seven.py validation   # to choose settings
    python benchmarks/seven.py test

The training groups form three pools, one a stage. A pool's turns are asked in worlds that were made
from the other two, and held-out turns in worlds that were made from all three. Every step resumes.
"""

import argparse
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import nextstate
from nextstate.cli.progress import progress
from nextstate.core.figures import figure
from nextstate.eval.fidelity import evaluate
from nextstate.eval.intervals import Sample
from nextstate.eval.simulators import Simulators
from nextstate.eval.summary import read_results
from nextstate.models.base import Completion, ModelInfo
from nextstate.models.profile import Profile
from nextstate.predict.prompt import SAME
from nextstate.worlds.world import World

OUT = Path("runs/seven")
POOLS = ("cpt", "sft", "rl")
APPS = {"web": ("helpdesk", "miniwob"), "os": ("mousepad", "gnome-calculator")}
# The corpus mixes four MCP servers in episodes of 50 calls, which `learn` is too slow for.
LEARNED = ("search", "android", "web", "os")
TURNS = {"terminal": 900, "swe": 240, "mcp": 200, "search": 300}
TURNS |= {"android": 210, "web": 300, "os": 300}
BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
CPT = "--max-new-tokens 96 --no-turn-weights"
RL = "--max-new-tokens 48 --prompts 16 --generations 8 --updates 1 --with-truth"
STAGES = {
    "cpt": ("cpt", ["cpt"], None, f"{CPT} --queries 630"),
    "sft": ("sft", ["sft"], "cpt", "--queries 105 --teacher-max-tokens 48 --learning-rate 2e-5"),
    "rl": ("rl", ["rl"], "sft", f"{RL} --queries 440 --max-steps 14 --learning-rate 3e-5"),
    # As much more of the first stage, in seconds, on the same two pools.
    "more": ("cpt", ["sft", "rl"], "cpt", f"{CPT} --queries 570 --learning-rate 1e-4"),
}
MODEL = {"temperature": 0, "max_tokens": 96, "context_length": 2048}


def by_run(path):
    """An app is learned from some episodes, and tested on others."""
    runs = nextstate.read_trajectories(path)
    return [run.model_copy(update={"group": f"{path.name}-{n}"}) for n, run in enumerate(runs)]


def parts(runs, names):
    """The groups are dealt to the names in turn."""
    groups = {group: n for n, group in enumerate(sorted({run.group for run in runs}))}
    return {
        name: [run for run in runs if names[groups[run.group] % len(names)] == name]
        for name in names
    }


def splits(corpus, screens, android):
    for domain in ("terminal", "swe", "mcp", "search"):
        runs = list(nextstate.read_trajectories(corpus / f"{domain}.jsonl"))
        yield domain, parts(runs, ["cpt", "sft", "test", "rl", "validation", *POOLS, "test", "cpt"])
    yield (
        "android",
        parts(by_run(android), ["cpt", "test", "sft", "rl", "test", *POOLS, "test", "validation"]),
    )
    for domain, apps in APPS.items():
        found = {
            part: [run for app in apps for run in by_run(screens / f"{app}.{part}.jsonl")]
            for part in ("learn", "validation", "test")
        }
        yield domain, parts(found.pop("learn"), POOLS) | found


def make_world(domain, runs, folder):
    if (folder / "world.yaml").exists():
        return
    nextstate.write_trajectories(logs := folder.with_suffix(".jsonl"), runs)
    if domain in LEARNED:
        command = [sys.executable, "-m", "nextstate", "learn", logs, "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    else:
        folder.mkdir(exist_ok=True)
        text = f"format: 1\ndomain: {domain}\nexamples: [../{logs.name}]\n"
        (folder / "world.yaml").write_text(text)


def prepare(corpus, screens, android):
    found = dict(splits(corpus, screens, android))
    for name in POOLS:
        runs = (run for split in found.values() for run in split[name])
        nextstate.write_trajectories(OUT / f"{name}.jsonl", runs)
    later = (run for split in found.values() for run in split["sft"] + split["rl"])
    nextstate.write_trajectories(OUT / "sft-rl.jsonl", later)
    for domain, split in found.items():
        for name in ("validation", "test"):
            nextstate.write_trajectories(OUT / f"{name}-{domain}.jsonl", split[name])
        for left_out in (*POOLS, "test"):
            runs = [run for pool in POOLS if pool != left_out for run in split[pool]]
            make_world(domain, runs, OUT / left_out / domain)


def train(name):
    stage, pools, start, flags = STAGES[name]
    worlds = [OUT / pool / domain / "world.yaml" for pool in pools for domain in TURNS]
    command = ["train", stage, OUT / f"{'-'.join(pools)}.jsonl", "--whole", *flags.split()]
    command += [
        "--model",
        OUT / "models" / start if start else BASE,
        "--out",
        OUT / "models" / name,
    ]
    command += ["--max-length=1280", "--save-steps=1000", *(f"--world={each}" for each in worlds)]
    subprocess.run([sys.executable, "-m", "nextstate", *command], check=True)


def results(stage, part):
    """Every domain's rows. No answer counts as wrong."""
    rows = {}
    for domain, turns in TURNS.items():
        data, world = OUT / f"{part}-{domain}.jsonl", OUT / "test" / domain / "world.yaml"
        model, folder = (
            MODEL | {"model": BASE if stage == "guess" else OUT / "models" / stage},
            OUT / "scores" / part / stage / domain,
        )
        with closing(Simulators(data, [str(world)], model=model)) as simulators:
            if stage == "guess":
                simulators.worlds[domain] = World(
                    simulators.world(domain).spec, domain, Agreeable()
                )
            evaluate(
                simulators, folder, partial(progress, domain), turns // (1 if part == "test" else 3)
            )
        rows[domain] = list(read_results(folder))
    return rows


class Agreeable:
    """In the place of a model: it accepts every guess."""

    async def describe(self):
        return ModelInfo("guess", guided=True, profile=Profile("brief"))

    async def complete(self, request, on_delta=None):
        return Completion(SAME)

    def close(self):
        pass


def asked(rows):
    return [row for row in rows if row["source"] in ("model", "failed")]


def right(row):
    return row["metrics"]["masked_match"]


def nearest(row):
    return row["baselines"]["nearest"]["masked_match"]


def cells(rows):
    lead = Sample((row["group"], right(row) - nearest(row)) for row in rows)
    means = (figure(Sample((0, how(row)) for row in rows).mean) for how in (right, nearest))
    return [len(rows), *means, figure(lead.mean, lead.interval())]


def score(part, stages):
    found = {stage: results(stage, part) for stage in stages}
    heading = "Domain | Turns | Whole | Nearest | Lead | To the model | Model | Nearest | Lead"
    print("", heading, *stages[:-1], "", sep=" | ")
    for domain, rows in found[stages[-1]].items():
        others = (cells(asked(found[stage][domain]))[1] for stage in stages[:-1])
        print("", domain, *cells(rows), *cells(asked(rows)), *others, "", sep=" | ")
    pooled = {s: asked(row for rows in found[s].values() for row in rows) for s in stages}
    for stage, rows in pooled.items():
        pairs = zip(pooled[stages[-1]], rows, strict=True)
        lead = Sample((a["group"], right(a) - right(b)) for a, b in pairs)
        print(stage, *cells(rows), f"{stages[-1]} leads by {figure(lead.mean, lead.interval(), 3)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    preparing = commands.add_parser("prepare")
    for name in ("corpus", "screens", "android"):
        preparing.add_argument(name, type=Path)
    for name in ("train", "validation", "test"):
        commands.add_parser(name).add_argument("stages", nargs="*")
    args = parser.parse_args()
    if args.command == "prepare":
        prepare(args.corpus, args.screens, args.android)
    elif args.command == "train":
        for name in args.stages or STAGES:
            train(name)
    else:
        score(args.command, args.stages or ["guess", "more", "rl"])


if __name__ == "__main__":
    main()
