"""Choosing the tasks of a batch. A group whose episodes all score the same teaches nothing."""

import random
from collections import defaultdict
from collections.abc import Iterable
from itertools import cycle, islice

from nextstate.agents.tasks.task import Task

_UNTRIED = 0.5
_FLOOR, _UNSOLVED = 0.05, 0.15
"""Every kind keeps some weight, and one that is not solved yet keeps more."""


class Curriculum:
    def __init__(self, tasks: Iterable[Task], adapts: bool, weights: dict[str, float]) -> None:
        self._adapts = adapts
        self._tasks: dict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            self._tasks[task.kind].append(task)
        self._weights = weights
        """Of the kinds that have been tried: mostly the recent spread of a group's rewards."""

    def weight(self, kind: str) -> float:
        return self._weights.get(kind, _UNTRIED)

    def draw(self, seed: str) -> Task:
        rng, kinds = random.Random(seed), self._tasks
        weights = [self.weight(kind) * len(kinds[kind]) for kind in kinds]
        return rng.choice(rng.choices(list(kinds.values()), weights)[0])

    def evenly(self, rng: random.Random, count: int) -> list[Task]:
        """No kind comes twice before every kind has come once."""
        kinds = rng.sample(list(self._tasks.values()), len(self._tasks))
        return [rng.choice(tasks) for tasks in islice(cycle(kinds), count)]

    def learn(self, task: Task, reward: float, spread: float) -> None:
        """`reward` is what the policy usually earns, and `spread` how much its episodes differ."""
        if self._adapts:
            now = spread + _FLOOR + _UNSOLVED * (1 - reward)
            self._weights[task.kind] = (self._weights.get(task.kind, now) + now) / 2
