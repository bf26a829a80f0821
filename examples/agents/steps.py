"""What the agent experiments share. Every step resumes."""

import hashlib
import json
import subprocess
import sys
from itertools import islice
from pathlib import Path

from nextstate.agents import Arena, load_tasks
from nextstate.core.figures import figure
from nextstate.eval.intervals import Sample, wilson
from nextstate.train.agent.rollouts import greedy
from nextstate.train.learner import Learner
from nextstate.train.sampling import Sampler
from nextstate.train.settings import AgentSettings

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
OUT = Path("runs/agents")
HERE = Path(__file__).parent


def nextstate(*words, done, **flags):
    """Unless the file `done` is there already."""
    command = list(words)
    for flag, given in flags.items():
        for value in given if isinstance(given, list) else [given]:
            command += [f"--{flag.replace('_', '-')}", *([] if value is True else [value])]
    if not done.exists():
        print("$ nextstate", *command, file=sys.stderr, flush=True)
        command = [sys.executable, "-m", "nextstate", *map(str, command)]
        subprocess.run(command, check=True, stdout=sys.stderr)


def train(stage, *data, name, **flags):
    flags |= {"out": OUT / name, "save_steps": 1000}
    nextstate("train", stage, *data, **flags, done=OUT / name / "README.md")
    return OUT / name


def imitated(name, policy, demonstrations, pack_length, learning_rate=2e-4, **chosen):
    """The policy after one pass over episodes in which a script follows each task's solution."""
    data = OUT / "demonstrations" / name / "chat.jsonl"
    nextstate("synth", **chosen, count=demonstrations, out=data.parent, done=data)
    flags = {"policy_model": policy, "pack_length": pack_length, "learning_rate": learning_rate}
    chats = [json.loads(line)["messages"] for line in data.read_text().splitlines()]
    # Where two places give the same chats to the byte, the training is the same, and is run once.
    digest = hashlib.sha256(repr([chats, flags]).encode()).hexdigest()[:12]
    print(f"{name} is {digest}", file=sys.stderr)
    return train("imitate", data, name=digest, **flags)


def played(policy, tasks, count, split="test", seed=0, mix=None, max_new_tokens=40):
    """A greedy policy's attempts in the real environment. Equal weights are scored once."""
    with (policy / "model.safetensors").open("rb") as file:
        weights = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    out = OUT / "scores" / f"{weights}-{tasks}-{count}-{split}-{seed}-{mix and mix.stem}.json"
    if not out.exists():
        (learner := Learner(AgentSettings(model=str(policy), tasks=tasks))).prepare()
        chosen = list(islice(load_tasks(tasks, split, seed), count))
        with Arena(real=True, mix=mix) as arena:
            attempts = greedy(Sampler(learner, max_new_tokens), arena, chosen)
        rows = [
            {"task": task.id, "kind": task.kind, "solved": attempt.solved}
            for task, attempt in zip(chosen, attempts, strict=True)
        ]
        out.parent.mkdir(exist_ok=True)
        out.write_text(json.dumps(rows))
    return json.loads(out.read_text())


def rate(attempts, key="solved", less=None):
    """With a 95% interval. `less` is another policy's attempts at the same tasks, in order."""
    others = [attempt[key] for attempt in less] if less else [0] * len(attempts)
    found = Sample((a["task"], a[key] - other) for a, other in zip(attempts, others, strict=True))
    tasks = len({attempt["task"] for attempt in attempts})
    return figure(found.mean, found.interval() if less else wilson(found.mean, tasks))


def print_table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
