"""Does an agent trained in simulation work in a real terminal? One table, from one script.

    make recipe          # for the world model
    python examples/agents/arms.py

Every second kind of task has demonstrations. The others have only a check, so only RL can teach
them.
"""

import argparse
import json

from steps import BASE, HERE, imitated, print_table, rate, score, train

from nextstate.agents.tasks.terminal import KINDS

DEMONSTRATED = list(KINDS)[::2]
RL = {
    "prompts": 8,
    "generations": 12,
    "policy_temperature": 1.3,
    "policy_top_k": 5,
    "failure_weight": 0,
    "learning_rate": 6e-5,
    "max_new_tokens": 28,
    "max_tokens": 32,
    "save_steps": 10,
    "eval_steps": 20,
    "eval_count": 48,
}


def starting_policy():
    return imitated("start", BASE, "terminal", DEMONSTRATED, 192)


def arms(world_model, steps):
    yield "Starting policy", (start := starting_policy())
    flags = {"tasks": "terminal", "max_steps": steps, "model": world_model, **RL}

    def rl(name, policy=start, **more):
        return train("agent", name=name, policy_model=policy, **flags | more)

    yield "Plain simulation", rl("plain")
    yield "Controlled simulation", rl("controlled", mix=HERE / "controlled.yaml")
    yield "The real environment", rl("real", real=True)
    yield "The world model alone", rl("model-only", model_only=True)
    warm = imitated("warm-start", world_model, "terminal", DEMONSTRATED, 192)
    yield "Warm-up, plain simulation", rl("warm", warm)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world-model", default="runs/recipe/cpt")
    parser.add_argument("--steps", type=int, default=40)
    args = parser.parse_args()
    rows, start = [], None
    for name, policy in arms(args.world_model, args.steps):
        flags = {"tasks": "terminal", "model": args.world_model}
        calm = score(policy, "test", **flags, count=120)
        faulty = score(policy, "faults", **flags, count=96, mix=HERE / "faults.yaml")
        unseen = score(policy, "unseen", **flags, count=32, split="unseen")
        start = start or calm
        counts = json.loads((policy / "training.json").read_text()).get("rollouts")
        share = f"{counts['from_model'] / counts['observations']:.0%}" if counts else ""
        gain = "" if calm is start else rate(calm, less=start)
        rows.append([name, rate(calm), gain, rate(faulty), rate(unseen), share])
        print(*rows[-1], sep=" | ", flush=True)
    heading = ["", "Solved", "Less the start", "With a fault", "Unseen kinds", "From the model"]
    print_table(heading, rows)


if __name__ == "__main__":
    main()
