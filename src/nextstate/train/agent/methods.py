"""Two ways to spend a step's episodes, and to say which of them the policy should learn from."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean, pstdev

import torch

from nextstate.agents.tasks.task import Task
from nextstate.train.agent.curriculum import Curriculum
from nextstate.train.agent.rollouts import Rollout
from nextstate.train.gspo import advantages
from nextstate.train.packing import Ids, Tokens
from nextstate.train.sampling import TokenChooser
from nextstate.train.settings import AgentSettings

Plan = list[tuple[Task, Sequence[TokenChooser]]]
Played = list[tuple[Task, list[Rollout]]]
_FINDS_OF_A_KIND = 4
_FIRST_COUNT = 4.0
_HOPELESS = 7e-5
"""Less likely tokens are many, and nearly all garble a name or a tag."""
_SURE = 0.9
"""An episode with no token less likely than this has next to no gradient, and is not computed."""


@dataclass(frozen=True)
class BatchRow:
    prompt: Ids
    rest: Tokens
    advantage: float


@dataclass
class MethodState:
    """What a checkpoint must hold besides the model."""

    weights: dict[str, float] = field(default_factory=dict)
    """The curriculum's."""
    finds: dict[str, list[BatchRow]] = field(default_factory=dict)
    """By kind, the latest episodes that beat the greedy one."""
    counts: dict[str, float] = field(default_factory=dict)
    """By kind, what a `DetourChooser` counted along the whole of the latest greedy episode."""


Lessons = tuple[list[BatchRow], list[float]]
"""What to learn from, and the rewards to log."""


class GroupMethod:
    """Every task has as many episodes, and each is compared with the others."""

    def __init__(self, settings: AgentSettings, curriculum: Curriculum, memory: MethodState):
        self._settings, self._curriculum = settings, curriculum
        self._finds, self._counts = memory.finds, memory.counts
        self.temperature = 1.0 if settings.detours else settings.temperature

    def plan(self, seeds: Sequence[str]) -> Plan:
        choosers = [TokenChooser(self.temperature, self._settings.top_k)]
        return [(self._curriculum.draw(s), choosers * self._settings.generations) for s in seeds]

    def batch(self, played: Played, seed: str) -> Lessons:
        rows, rewards = [], []
        for task, group in played:
            if known := [rollout.reward for rollout in group if rollout.reward is not None]:
                self._curriculum.learn(task, mean(known), pstdev(known))
            gains = zip(group, advantages([rollout.reward for rollout in group]), strict=True)
            rows += [BatchRow(rollout.prompt, rollout.rest, gain) for rollout, gain in gains]
            rewards += known
        return rows, rewards


@dataclass
class DetourChooser(TokenChooser):
    """Greedy but for one token. It counts off the others that it could have taken on its way.

    Each counts as its probability, flattened by the temperature.
    """

    at: float = math.inf
    """The count at which it takes one."""
    count: float = 0
    least: float = 1
    """The probability of the least likely token that it has taken."""

    def choose(self, logits: torch.Tensor) -> int:
        (chances, tokens), taken = logits.float().softmax(-1).topk(self.top_k or len(logits)), 0
        for rank, chance in enumerate(chances[chances > _HOPELESS].tolist()[1:], 1):
            self.count += chance ** (1 / self.temperature)
            if self.count > self.at:
                taken, self.at = rank, math.inf
        self.least = min(self.least, float(chances[taken]))
        return int(tokens[taken])


class DetourMethod(GroupMethod):
    """A task's first episode is greedy, and each of the others leaves that path once.

    Heat on every token cannot find a right token that the policy thinks very unlikely: long before
    that, it garbles the names around it. Only the best episode is learned from. If that is the
    greedy one, it keeps the skill from fading. If not, it was dear to find, and is used again.
    """

    def plan(self, seeds: Sequence[str]) -> Plan:
        """Every kind is rehearsed, and the detours go where the curriculum expects a gain."""
        settings, rng = self._settings, random.Random(seeds[0])
        tasks = self._curriculum.evenly(rng, len(seeds))
        weights = [self._curriculum.weight(task.kind) ** 2 for task in tasks]
        spare = len(tasks) * (settings.generations - 1)
        shares = Counter(rng.choices(range(len(tasks)), weights, k=spare))

        def choosers(task: Task, share: int) -> list[DetourChooser]:
            """Evenly spaced, so that few take the same token and the path's end has its turn."""
            whole, offset = self._counts.get(task.kind, _FIRST_COUNT), rng.random()
            places = [math.inf, *((n + offset) / share * whole for n in range(share))]
            return [DetourChooser(settings.temperature, settings.top_k, at) for at in places]

        return [(task, choosers(task, shares[number])) for number, task in enumerate(tasks)]

    def batch(self, played: Played, seed: str) -> Lessons:
        learned = {task.kind for task, group in played if _is_mastered(group[0])}
        finds = [row for kind in sorted(self._finds.keys() - learned) for row in self._finds[kind]]
        earlier = random.Random(seed).sample(finds, min(len(finds), (2 * len(played) + 2) // 3))
        scored = [(task, g, g[0].reward) for task, g in played if g[0].reward is not None]
        return [*(self._best(*each) for each in scored), *earlier], [usual for *_, usual in scored]

    def _best(self, task: Task, group: list[Rollout], usual: float) -> BatchRow:
        better = [(r.reward, r) for r in group if r.reward is not None and r.reward > usual]
        most, best = max(better, key=lambda b: (b[0], -len(b[1].rest)), default=(usual, group[0]))
        self._curriculum.learn(task, usual, 0)
        self._counts[task.kind] = _detour_of(group[0]).count
        gain = 1 if most >= 1 else most - usual
        row = BatchRow(best.prompt, best.rest, 0 if _is_mastered(best) else gain)
        if better:
            self._finds[task.kind] = [*self._finds.get(task.kind, ()), row][-_FINDS_OF_A_KIND:]
        return row


def _detour_of(rollout: Rollout) -> DetourChooser:
    assert isinstance(rollout.chooser, DetourChooser)
    return rollout.chooser


def _is_mastered(rollout: Rollout) -> bool:
    return (rollout.reward or 0) >= 1 and _detour_of(rollout).least > _SURE
