"""What trajectory files hold, counted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.trajectory import Trajectory
from nextstate.data.batches import BadRecords, Batch, check_inputs, read_batches
from nextstate.data.categories import KEEP_RATIOS, turn_statistics
from nextstate.data.workers import Workers

_STATISTICS = ("overlap", "novelty", "jaccard", "length_ratio")


class _Tally:
    def __init__(self) -> None:
        self.trajectories = 0
        self.groups: set[str] = set()
        self.categories: Counter[str] = Counter()
        self.sources: Counter[str] = Counter()
        self.errors: Counter[bool | None] = Counter()
        self.sums = [0.0] * len(_STATISTICS)

    def count(self, trajectory: Trajectory) -> None:
        self.trajectories += 1
        if trajectory.group is not None:
            self.groups.add(trajectory.group)
        for turn in trajectory.turns:
            statistics = turn_statistics(trajectory.domain, turn.action, turn.observation)
            self.categories[statistics.category] += 1
            self.sources[turn.source] += 1
            self.errors[turn.is_error] += 1
            self.sums = [a + b for a, b in zip(self.sums, statistics, strict=False)]

    def merge(self, other: "_Tally") -> None:
        self.trajectories += other.trajectories
        self.groups |= other.groups
        self.categories += other.categories
        self.sources += other.sources
        self.errors += other.errors
        self.sums = [a + b for a, b in zip(self.sums, other.sums, strict=True)]

    def to_dict(self) -> dict[str, Any]:
        turns = self.categories.total()
        in_loss = sum(self.categories[name] * ratio for name, ratio in KEEP_RATIOS.items())
        return {
            "trajectories": self.trajectories,
            "turns": turns,
            "groups": len(self.groups),
            "categories": {name: self.categories[name] for name in KEEP_RATIOS},
            "turns_in_loss": round(in_loss),
            "means": {
                name: round(total / turns, 4) if turns else None
                for name, total in zip(_STATISTICS, self.sums, strict=True)
            },
            "sources": dict(sorted(self.sources.items())),
            "errors": {
                "failed": self.errors[True],
                "succeeded": self.errors[False],
                "unknown": self.errors[None],
            },
        }


def summarise(paths: Sequence[Path], workers: Workers) -> dict[str, Any]:
    """The object that `nextstate stats --json` prints."""
    check_inputs(paths)
    bad, whole = BadRecords(), _Tally()
    domains: dict[str, _Tally] = defaultdict(_Tally)
    for _, (tallies, problems) in workers.map(_count, read_batches(paths)):
        for problem in problems:
            bad.add(problem)
        for domain, tally in tallies.items():
            domains[domain].merge(tally)
            whole.merge(tally)
    if bad.count and not whole.trajectories:
        raise InputError("No line is a trajectory. For other tools' traces, use nextstate import.")
    by_domain = {name: domains[name].to_dict() for name in sorted(domains)}
    return {**whole.to_dict(), "invalid": bad.count, "domains": by_domain}


def _count(batch: Batch) -> tuple[dict[str, _Tally], list[str]]:
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    problems = []
    for _, trajectory in batch.parsed():
        if isinstance(trajectory, InputError):
            problems.append(str(trajectory))
        else:
            tallies[trajectory.domain].count(trajectory)
    return tallies, problems
