"""Two ways to spend a step's episodes, and to say which of them the policy should learn from."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, pstdev

from nextstate.agents.tasks.task import Task
from nextstate.train.curriculum import Curriculum
from nextstate.train.rollouts import Rollout
from nextstate.train.sampling import Dice
from nextstate.train.settings import Agent

Plan = list[tuple[Task, list[Dice]]]


@dataclass(frozen=True)
class Row:
    """Of TRL's batch."""

    rollout: Rollout
    reward: float | None
    """TRL leaves a None out of its group."""
    advantage: float | None = None
    """In place of TRL's, which is the reward's distance from the group's mean."""


class Groups:
    """Every task has as many episodes, and each is compared with the others."""

    def __init__(self, settings: Agent) -> None:
        self._settings = settings
        self.rows_of_a_task, self.temperature = settings.generations, settings.temperature

    def plan(self, curriculum: Curriculum, seeds: Sequence[str]) -> Plan:
        dice = [Dice(self.temperature, self._settings.top_k)] * self.rows_of_a_task
        return [(curriculum.draw(seed), dice) for seed in seeds]

    def rows(self, curriculum: Curriculum, task: Task, group: list[Rollout]) -> list[Row]:
        if rewards := [rollout.attempt.reward for rollout in group if rollout.attempt]:
            curriculum.learn(task, mean(rewards), pstdev(rewards))
        return [Row(rollout, rollout.attempt and rollout.attempt.reward) for rollout in group]


class Detours:
    """A task's first episode is greedy, and each of the others leaves that path once.

    Heat on every token cannot find a right token that the policy thinks very unlikely: long before
    that, it garbles the names around it. Only the best episode is learned from. If that is the
    greedy one, it keeps the skill from fading.
    """

    rows_of_a_task = 2
    """The greedy episode and the best. TRL takes no fewer."""
    temperature = 1.0

    def __init__(self, settings: Agent) -> None:
        self._settings = settings

    def plan(self, curriculum: Curriculum, seeds: Sequence[str]) -> Plan:
        """Every kind is rehearsed, and the detours go where the curriculum expects a gain."""
        settings, rng = self._settings, random.Random(seeds[0])
        tasks = [curriculum.draw(seed, evenly=True) for seed in seeds]
        weights = [curriculum.weight(task.kind) ** 2 for task in tasks]
        spare = len(tasks) * (settings.generations - 1)
        counts = Counter(rng.choices(range(len(tasks)), weights, k=spare))

        def detour() -> Dice:
            """Hotter ones leave the path sooner, so a range of heats reaches all along it."""
            return Dice(settings.temperature * rng.random() ** 0.5, settings.top_k, once=True)

        return [(t, [Dice(), *(detour() for _ in range(counts[n]))]) for n, t in enumerate(tasks)]

    def rows(self, curriculum: Curriculum, task: Task, group: list[Rollout]) -> list[Row]:
        greedy = group[0]
        if greedy.attempt is None:
            return [Row(greedy, None, 0)] * 2
        usual = greedy.attempt.reward
        scored = [(r.attempt.reward, r) for r in group if r.attempt and r.attempt.reward > usual]
        most, best = max(scored, key=lambda s: (s[0], -len(s[1].rest)), default=(usual, greedy))
        curriculum.learn(task, usual, (most - usual) / 4)
        return [Row(greedy, usual, 0), Row(best, usual, 1 if most >= 1 else most - usual)]


def method_of(settings: Agent) -> Groups | Detours:
    return Detours(settings) if settings.detours else Groups(settings)
