"""A 360M policy that is trained only in invented worlds, scored on a real search index.

python examples/agents/search.py
"""

from steps import LARGER, imitated, played, print_table, rate


def main():
    taught = imitated("searcher", LARGER, 36, 900, 1.2e-4, tasks="fiction", kind="fact*")
    found = played(taught, "manual", 24, seed=2026, max_new_tokens=64)
    kinds = sorted({attempt["kind"] for attempt in found})
    by_kind = (rate([attempt for attempt in found if attempt["kind"] == kind]) for kind in kinds)
    print_table(["Solved", *kinds], [[rate(found), *by_kind]])


if __name__ == "__main__":
    main()
