"""What look-ahead gives a small policy in a real terminal. Run `make recipe` first.

python examples/agents/look_ahead.py
"""

import json

from steps import BASE, HERE, OUT, imitated, nextstate, print_table, rate

from nextstate.agents.tasks.terminal import KINDS


def starting_policy():
    """Three rounds of imitation, on every second kind of task."""
    policy = BASE
    for number in (1, 2, 3):
        chosen = {
            "tasks": "terminal",
            "kind": list(KINDS)[::2],
            "mix": HERE / "demonstrations.yaml",
        }
        policy = imitated(f"shell-{number}", policy, 192, 384, 1e-4 / number, seed=number, **chosen)
    return policy


def score(policy, name, **flags):
    """The attempts of a greedy policy in the real environment."""
    flags |= {"tasks": "traps", "count": 96, "model": "runs/recipe/cpt", "max_tokens": 64}
    flags |= {"real": True, "policy_model": policy, "policy_temperature": 0, "policy_slots": 8}
    nextstate("eval", "agent", out=OUT / name, **flags, done=OUT / name / "summary.json")
    return [json.loads(line) for line in (OUT / name / "attempts.jsonl").read_text().splitlines()]


def main():
    policy = starting_policy()
    alone, ahead = score(policy, "traps"), score(policy, "traps-ahead", look_ahead=4)
    rows = [
        ["The policy alone", rate(alone, "harmed"), rate(alone)],
        ["With look-ahead", rate(ahead, "harmed"), rate(ahead)],
        ["The difference", rate(ahead, "harmed", alone), rate(ahead, less=alone)],
    ]
    print_table(["", "Harmed", "Solved"], rows)


if __name__ == "__main__":
    main()
