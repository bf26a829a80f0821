"""Does an agent trained in simulation work in a real terminal? One table, from one script.

    python examples/agents/arms.py

Every second kind of task has demonstrations. The others have only a check, so only RL can teach
them.
"""

import argparse
import json
from pathlib import Path

from steps import BASE, HERE, imitated, nextstate, played, print_table, rate, train

from nextstate.agents.tasks.terminal import KINDS

DEMONSTRATED = list(KINDS)[::2]
RL = {
    "detours": True,
    "prompts": 24,
    "generations": 4,
    "policy_temperature": 4,
    "policy_top_k": 5,
    "learning_rate": 6e-5,
    "max_new_tokens": 28,
    "max_tokens": 32,
    "eval_steps": 100,
    "eval_count": 0,
}


def starting_policy():
    return imitated("start", BASE, "terminal", DEMONSTRATED, 192)


def world_model():
    """A third of the training that `make recipe` gives, on the same episodes."""
    shell = Path("runs/shell")
    recorded, pool = shell / "recorded.jsonl", shell / "cpt.jsonl"
    nextstate("record", "terminal", episodes=600, out=recorded, done=recorded)
    nextstate("curate", recorded, shares="cpt=60,sft=8,rl=22,test=10", out=shell, done=pool)
    flags = {"model": BASE, "max_length": 1024, "pack_length": 768, "max_steps": 90}
    return train("cpt", pool, name="world", **flags)


def arms(world, steps):
    yield "Starting policy", (start := starting_policy())
    flags = {"tasks": "terminal", "max_steps": steps, "model": world, **RL}

    def rl(name, policy=start, **more):
        return train("agent", name=name, policy_model=policy, **flags | more)

    yield "Plain simulation", rl("plain", eval_count=24)
    yield "Controlled simulation", rl("controlled", mix=HERE / "controlled.yaml")
    yield "The real environment", rl("real", real=True)
    yield "The world model alone", rl("model-only", model_only=True)
    rounds = int(start.name.rpartition("-")[2])
    warm = imitated("warm-start", world, "terminal", DEMONSTRATED, 192, rounds=rounds)
    yield "Warm-up, plain simulation", rl("warm", warm)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world-model", help="One of your own, for the shell.")
    parser.add_argument("--steps", type=int, default=14)
    args = parser.parse_args()
    rows, start, under_faults = [], None, {}
    for name, policy in arms(args.world_model or world_model(), args.steps):
        calm = played(policy, "test", "terminal", 120)
        under_faults[policy.name] = faulty = played(
            policy, "faults", "terminal", 96, mix=HERE / "faults.yaml"
        )
        start = start or calm
        counts = json.loads((policy / "training.json").read_text()).get("rollouts")
        share = f"{counts['from_model'] / counts['observations']:.0%}" if counts else ""
        gain = "" if calm is start else rate(calm, less=start)
        rows.append([name, rate(calm), gain, rate(faulty), share])
        print(*rows[-1], sep=" | ", flush=True)
    print_table(["", "Solved", "Less the start", "With a fault", "From the model"], rows)
    lead = rate(under_faults["controlled"], less=under_faults["real"])
    print(f"With a fault, controlled simulation less the real environment: {lead}")


if __name__ == "__main__":
    main()
