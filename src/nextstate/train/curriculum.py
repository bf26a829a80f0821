"""Choosing the tasks of a batch. A group whose episodes all score the same teaches nothing."""

import random
from collections import defaultdict
from collections.abc import Iterable

from nextstate.agents.tasks.task import Task

_UNTRIED = 0.5
_FLOOR, _UNSOLVED = 0.05, 0.15
"""Every kind keeps some weight, and one that is not solved yet keeps more."""


class Curriculum:
    def __init__(self, tasks: Iterable[Task], adapts: bool) -> None:
        self._adapts = adapts
        self._tasks: dict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            self._tasks[task.kind].append(task)
        self.weights: dict[str, float] = {}
        """Of the kinds that have been tried: mostly the recent spread of a group's rewards."""

    def weight(self, kind: str) -> float:
        return self.weights.get(kind, _UNTRIED)

    def draw(self, seed: str, evenly: bool = False) -> Task:
        rng, kinds = random.Random(seed), self._tasks
        weights = [(evenly or self.weight(kind)) * len(kinds[kind]) for kind in kinds]
        return rng.choice(rng.choices(list(kinds.values()), weights)[0])

    def learn(self, task: Task, reward: float, spread: float) -> None:
        """`reward` is what the policy usually earns, and `spread` how much its episodes differ."""
        if self._adapts:
            now = spread + _FLOOR + _UNSOLVED * (1 - reward)
            self.weights[task.kind] = (self.weights.get(task.kind, now) + now) / 2
