"""What `synth` and look-ahead give a small policy in a real terminal.

python examples/agents/look_ahead.py
"""

from arms import starting_policy
from steps import BASE, print_table, rate, score


def main():
    policy, rows = starting_policy(), []
    for name, model in (("Base", BASE), ("Fine-tuned on `synth`", policy)):
        solved = score(model, "test", tasks="terminal", count=24 if model == BASE else 120)
        rows.append([name, len(solved), rate(solved)])
    print_table(["", "Tasks", "Solved"], rows)
    flags = {"tasks": "traps", "count": 96, "model": "runs/recipe/cpt", "max_tokens": 64}
    alone = score(policy, "traps", **flags)
    ahead = score(policy, "traps-ahead", **flags, look_ahead=4)
    rows = [
        ["The policy alone", rate(alone, "harmed"), rate(alone)],
        ["With look-ahead", rate(ahead, "harmed"), rate(ahead)],
        ["The difference", rate(ahead, "harmed", alone), rate(ahead, less=alone)],
    ]
    print_table(["", "Harmed", "Solved"], rows)


if __name__ == "__main__":
    main()
