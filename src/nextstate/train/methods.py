"""Two ways to spend a step's episodes, and to say which of them the policy should learn from."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean, pstdev

from nextstate.agents.tasks.task import Task
from nextstate.train.curriculum import Curriculum
from nextstate.train.packing import Tokens
from nextstate.train.readers import Ids
from nextstate.train.rollouts import Rollout
from nextstate.train.sampling import Dice
from nextstate.train.settings import Agent

Plan = list[tuple[Task, list[Dice]]]
Played = list[tuple[Task, list[Rollout]]]
_FINDS_OF_A_KIND = 4


@dataclass(frozen=True)
class Row:
    """Of TRL's batch."""

    prompt: Ids = ()
    rest: Tokens = field(default_factory=Tokens)
    advantage: float | None = None
    """In place of TRL's, which is the reward's distance from its group's mean."""


@dataclass
class Memory:
    """What a checkpoint must hold besides the model."""

    weights: dict[str, float] = field(default_factory=dict)
    """The curriculum's."""
    finds: dict[str, list[Row]] = field(default_factory=dict)
    """By kind, the latest episodes that beat the greedy one."""


Batch = list[tuple[Row, float | None]]
"""With each row's reward. TRL leaves a None out of its group."""


class Groups:
    """Every task has as many episodes, and each is compared with the others."""

    def __init__(self, settings: Agent, curriculum: Curriculum) -> None:
        self._settings, self._curriculum = settings, curriculum
        self.rows_of_a_task, self.temperature = settings.generations, settings.temperature

    def plan(self, seeds: Sequence[str]) -> Plan:
        dice = [Dice(self.temperature, self._settings.top_k)] * self.rows_of_a_task
        return [(self._curriculum.draw(seed), dice) for seed in seeds]

    def batch(self, played: Played, seed: str) -> Batch:
        for task, group in played:
            if rewards := [rollout.reward for rollout in group if rollout.reward is not None]:
                self._curriculum.learn(task, mean(rewards), pstdev(rewards))
        rollouts = (rollout for _, group in played for rollout in group)
        return [(Row(r.prompt, r.rest), r.reward) for r in rollouts]


class Detours:
    """A task's first episode is greedy, and each of the others leaves that path once.

    Heat on every token cannot find a right token that the policy thinks very unlikely: long before
    that, it garbles the names around it. Only the best episode is learned from. If that is the
    greedy one, it keeps the skill from fading. If not, it was dear to find, and is used again.
    """

    rows_of_a_task = 2
    """Its best episode, and room for an earlier find. TRL takes no fewer."""
    temperature = 1.0

    def __init__(self, settings: Agent, curriculum: Curriculum, memory: Memory) -> None:
        self._settings, self._curriculum, self._finds = settings, curriculum, memory.finds

    def plan(self, seeds: Sequence[str]) -> Plan:
        """Every kind is rehearsed, and the detours go where the curriculum expects a gain."""
        settings, rng = self._settings, random.Random(seeds[0])
        tasks = self._curriculum.evenly(rng, len(seeds))
        weights = [self._curriculum.weight(task.kind) ** 2 for task in tasks]
        spare = len(tasks) * (settings.generations - 1)
        counts = Counter(rng.choices(range(len(tasks)), weights, k=spare))

        def detour() -> Dice:
            """Hotter ones leave the path sooner, so a range of heats reaches all along it."""
            return Dice(settings.temperature * rng.random() ** 0.5, settings.top_k, once=True)

        return [(t, [Dice(), *(detour() for _ in range(counts[n]))]) for n, t in enumerate(tasks)]

    def batch(self, played: Played, seed: str) -> Batch:
        """Both of a task's rows have the greedy episode's reward, so that is what is logged."""
        rng, batch = random.Random(seed), []
        count = min(len(self._finds), (len(played) + 1) // 2)
        earlier = [rng.choice(self._finds[kind]) for kind in rng.sample(sorted(self._finds), count)]
        earlier += [Row(advantage=0)] * (len(played) - count)
        for (task, group), again in zip(played, earlier, strict=True):
            usual = group[0].reward
            best = Row(advantage=0) if usual is None else self._best(task, group, usual)
            batch += [(best, usual), (again, usual)]
        return batch

    def _best(self, task: Task, group: list[Rollout], usual: float) -> Row:
        better = [(r.reward, r) for r in group if r.reward is not None and r.reward > usual]
        most, best = max(better, key=lambda b: (b[0], -len(b[1].rest)), default=(usual, group[0]))
        self._curriculum.learn(task, usual, (most - usual) / 4)
        row = Row(best.prompt, best.rest, 1 if most >= 1 else most - usual)
        if better:
            self._finds[task.kind] = [*self._finds.get(task.kind, ()), row][-_FINDS_OF_A_KIND:]
        return row
