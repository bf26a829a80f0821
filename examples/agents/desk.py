"""An agent trained in a world that was learned from a help desk's logs, scored on the real desk.

    python examples/agents/desk.py validation --seeds 1 --rl
    python examples/agents/desk.py test
    python examples/agents/desk.py warm-up

The starting policy has seen every second kind of task, and no fault. In each place it then imitates
a script that follows the solutions and tries a failed call again or, with --rl, learns by itself.
"""

import argparse
import json
import random
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from steps import BASE, HERE, LARGER, OUT, imitated, nextstate, played, print_table, rate, train

from nextstate import write_trajectories
from nextstate.agents import load_tasks
from nextstate.agents.tasks.desk import STATUSES, TOOLS, RealDesk
from nextstate.agents.tasks.generating import WORDS
from nextstate.agents.tasks.tools import KINDS

DESK = OUT / "desk"
DEMONSTRATED = {"tasks": "tools", "kind": list(KINDS)[::2]}
RL = {"detours": True, "prompts": 10, "generations": 5, "policy_temperature": 4, "policy_top_k": 5}
RL |= {"learning_rate": 6e-5, "max_steps": 8, "max_new_tokens": 40, "eval_count": 0}
FAULTS, TEST_SEED = HERE / "faults.yaml", 2027


def random_call(rng, tickets):
    ticket = rng.choice(tickets)
    new = {"title": " ".join(rng.sample(WORDS, 2)), "team": rng.choice(WORDS[:8])}
    new["status"] = rng.choice([*STATUSES, *STATUSES, "done"])
    some = rng.sample(sorted(new), rng.choice([1, 1, 2]))
    which = {"id": rng.choice([ticket["id"]] * 5 + [rng.randrange(200)])}
    calls = {
        "find": {key: rng.choice([ticket] * 4 + [new])[key] for key in some},
        "get": which,
        "create": {"title": new["title"], "team": new["team"]},
        "update": which | {key: new[key] for key in some},
        "delete": which,
    }
    name = rng.choices(list(calls), [3, 4, 1, 3, 1])[0]
    return {"name": name, "arguments": calls[name]}


def learn_world():
    """From 80 runs of 8 random calls on the real desk, and the database that they started from."""
    rng, runs = random.Random(0), []
    fields = lambda: (" ".join(rng.sample(WORDS, 2)), rng.choice(WORDS[:8]), rng.choice(STATUSES))  # noqa: E731
    keys, ids = ("id", "title", "team", "status"), sorted(rng.sample(range(1, 100), 10))
    data = {"tickets": [dict(zip(keys, (id, *fields()), strict=True)) for id in ids]}
    for _ in range(80):
        with RealDesk(data) as desk:
            focus = rng.sample(data["tickets"], 2)
            for _ in range(8):
                desk.step(random_call(rng, [*focus, desk.data["tickets"][-1]]))
            runs.append(desk.trajectory)
    write_trajectories(DESK / "logs.jsonl", runs)
    files = {"data": data, "tools": TOOLS}
    for name, value in files.items():
        (DESK / f"{name}.json").write_text(json.dumps(value))
    flags = {name: DESK / f"{name}.json" for name in files} | {"out": DESK / "world"}
    nextstate("learn", DESK / "logs.jsonl", **flags, done=DESK / "world" / "world.yaml")


def learned(split, seed):
    """The help desk's tasks, in the learned world."""
    world = DESK / "world" / "world.yaml"
    return (replace(task, world=world) for task in load_tasks("tools", split, seed))


def scores(policy, split):
    """With no faults, and with a first call that fails."""
    where = {"count": 80, "seed": TEST_SEED} if split == "test" else {"count": 40}
    return [played(policy, "tools", split=split, mix=mix, **where) for mix in (None, FAULTS)]


def trained(start, name, place, seed, with_rl):
    """The same budget of episodes, wherever they are played."""
    if with_rl:
        return train(
            "agent", name=f"rl-{name}-{seed}", policy_model=start, seed=seed, **RL, **place
        )
    return imitated(f"{name}-{seed}", start, 150, 640, 7e-5, seed=1 + seed, **place)


def arms(split, seeds, with_rl):
    start, simulated = imitated("start", BASE, 200, 640, **DEMONSTRATED), f"{__file__}:learned"
    places = {
        "real": {"tasks": "tools", "real": True},
        "learned": {"tasks": simulated},
        "learned-faults": {"tasks": simulated, "mix": HERE / "controlled.yaml"},
    }
    rows, real = [], None
    for name, place in places.items():
        found = [scores(trained(start, name, place, n, with_rl), split) for n in range(seeds)]
        pooled = [[attempt for one in found for attempt in one[n]] for n in (0, 1)]
        real, row = real or pooled, [name]
        for n in (0, 1):
            shares = (sum(a["solved"] for a in one[n]) / len(one[n]) for one in found)
            row += [rate(pooled[n]), ", ".join(f"{share:.2f}" for share in shares)]
            row.append(rate(pooled[n], less=real[n]))
        rows.append(row)
        print(*row, sep=" | ", flush=True)
    rows.append(["start", *(cell for one in scores(start, split) for cell in (rate(one), "", ""))])
    print_table(["", "Clean", "By seed", "Less real", "Faults", "By seed", "Less real"], rows)


def warm_up():
    """A 360M policy imitates the same few episodes, with and without learning the desk first."""
    flags = {"model": LARGER, "max_length": 512, "max_steps": 20}
    world = train("cpt", DESK / "logs.jsonl", name="desk-360", **flags)
    cold, warm = (
        played(imitated(name, policy, 60, 512, 1.2e-4, tasks="tools"), "tools", 60, seed=TEST_SEED)
        for name, policy in (("cold", LARGER), ("warm", world))
    )
    print_table(
        ["Cold", "Warmed up", "Difference"], [[rate(cold), rate(warm), rate(warm, less=cold)]]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["validation", "test", "warm-up"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rl", action="store_true", help="Train by RL, and not by imitation.")
    args = parser.parse_args()
    learn_world()
    warm_up() if args.what == "warm-up" else arms(args.what, args.seeds, args.rl)


if __name__ == "__main__":
    main()
