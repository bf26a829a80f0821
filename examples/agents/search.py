"""A policy that is trained only in invented worlds, scored on a real search index.

python examples/agents/search.py
"""

from steps import BASE, OUT, nextstate, played, print_table, rate, train


def main():
    invented, data = {"tasks": "fiction", "kind": "fact*"}, OUT / "demonstrations" / "fiction"
    nextstate("synth", **invented, count=72, out=data, done=data / "chat.jsonl")
    flags = {"pack_length": 900, "save_steps": 1000, "learning_rate": 2e-4}
    taught = train("imitate", data / "chat.jsonl", name="searcher", policy_model=BASE, **flags)
    policies = {"Base": BASE, "After imitation": taught}
    test = {"tasks": "manual", "count": 24, "max_new_tokens": 64, "together": 4}
    scores = {name: played(policy, "manual", **test) for name, policy in policies.items()}
    kinds = sorted({attempt["kind"] for attempt in scores["Base"]})
    rows = [
        [name, rate(found), *(rate([a for a in found if a["kind"] == kind]) for kind in kinds)]
        for name, found in scores.items()
    ]
    print_table(["", "Solved", *kinds], rows)


if __name__ == "__main__":
    main()
