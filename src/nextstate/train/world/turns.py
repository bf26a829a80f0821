"""Recorded turns as the simulator puts them to a model. It writes the prompts and reads replies."""

import random
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from nextstate.core import aio
from nextstate.core.env import Observation
from nextstate.core.errors import ContextOverflowError, InputError, ReplyError
from nextstate.core.trajectory import Trajectory, Turn
from nextstate.data.categories import KEEP_RATIOS, turn_statistics
from nextstate.eval import workers
from nextstate.eval.metrics import masked
from nextstate.eval.simulators import Simulators
from nextstate.models.base import Completion, ModelInfo, OnDelta, Request
from nextstate.predict.prompt import CLOSE_TAG, OPEN_TAG, SAME, defuse
from nextstate.sim.episode import Episode
from nextstate.train.settings import TrajectorySettings

_PROBE = ModelInfo("probe")


class NothingToLearnError(InputError):
    """The data has no turn to train on."""


@dataclass
class _OneReply:
    """A model that notes what it is asked, and has at most one reply."""

    info: ModelInfo
    reply: Completion | None = None
    requests: list[Request] = field(default_factory=list)

    async def describe(self) -> ModelInfo:
        return self.info

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Completion:
        self.requests.append(request)
        if self.reply is None or len(self.requests) > 1:
            raise ReplyError("There is no further reply.")
        return self.reply

    def close(self) -> None:
        """It holds nothing."""


@dataclass(frozen=True)
class Target:
    """A real turn, and the episode as it stood before it."""

    key: str
    group: str
    before: Episode
    turn: Turn

    async def predict(self, seed: int, template: str | None = None) -> Observation | None:
        """The answer of the world's own model; None if it has none. An outage raises."""
        episode = self.before.prompted(template=template, seed=seed)
        with suppress(ReplyError, ContextOverflowError):
            return await workers.patiently(lambda: episode.apeek(self.turn.action))
        return None

    def request(self, info: ModelInfo) -> Request | None:
        """What a model like this is asked. None if another source answers, or it cannot fit."""
        self._play(model := _OneReply(info))
        return model.requests[0] if model.requests else None

    def outcome(self, info: ModelInfo, reply: Completion) -> str | None:
        """The observation that comes of a reply; None if it is unusable."""
        return self._play(_OneReply(info, reply))

    def reply_for(self, info: ModelInfo, observation: str) -> str | None:
        """The shortest reply from which the simulator makes this observation, if there is one."""
        layout, screen = self.before.layout(info), self.before.true_screen
        whole = defuse(layout.written(observation, self.turn.action, screen))
        for text in (SAME, whole) if layout.shows_guess else (whole,):
            reply = text if info.guided else f"{OPEN_TAG}\n{text}\n{CLOSE_TAG}"
            made = self.outcome(info, Completion(reply))
            if made is not None and masked(made) == masked(observation):
                return reply
        return None

    def _play(self, model: _OneReply) -> str | None:
        with suppress(ReplyError, ContextOverflowError):
            return aio.run(self.before.prompted(model=model).apeek(self.turn.action)).text
        return None


class TrainingTurns:
    def __init__(self, settings: TrajectorySettings, model: Mapping[str, Any], whole: bool) -> None:
        """`model` has the keywords for `World.load`. Only `Target.predict` starts it."""
        self._settings, self._whole = settings, whole
        self.simulators = Simulators(settings.data, settings.world, (), not whole, model)

    def close(self) -> None:
        self.simulators.close()

    def start_of(self, trajectory: Trajectory) -> Episode:
        if self._whole:
            return self.simulators.unaware_of(trajectory).resume(trajectory, turns=0)
        episode = self.simulators.world(trajectory.domain).resume(trajectory, turns=0)
        return episode.restarted(episode.spec.without_examples())

    def targets(self, count: int | None, weighted: bool = True) -> list[Target]:
        """Turns that reach the model, drawn by their weights. With no count, one a trajectory.

        Domains take turns, and a trajectory gives a second only once the others have given one.
        """
        rng, domains = random.Random(self._settings.seed), defaultdict(list)
        for number, trajectory in self.simulators.trajectories():
            weights = (self.weight(trajectory, turn, weighted) for turn in trajectory.turns)
            lots = {n: rng.expovariate(weight) for n, weight in enumerate(weights) if weight}
            drawn = self._declined(number, trajectory, sorted(lots, key=lots.__getitem__))
            domains[trajectory.domain].append(drawn if count else islice(drawn, 1))
        shuffled = (rng.sample(streams, len(streams)) for streams in domains.values())
        if not (targets := list(islice(in_turn([*map(in_turn, shuffled)]), count))):
            raise self.nothing_to_learn()
        return targets

    def _declined(self, number: int, trajectory: Trajectory, order: list[int]) -> Iterator[Target]:
        episode, forks = self.start_of(trajectory), []
        for turn in trajectory.turns:
            forks.append(episode.fork())
            episode.observe(turn)
        for n in order:
            group = trajectory.group or trajectory.id
            target = Target(f"{number}:{n}", group, forks[n], trajectory.turns[n])
            if not self._whole or target.request(_PROBE):
                yield target

    def nothing_to_learn(self) -> InputError:
        return NothingToLearnError(
            f"{self._settings.data} has no real turns{' that reach the model' * self._whole} to "
            "learn from. Simulated ones count only with --include-simulated."
        )

    def weight(self, trajectory: Trajectory, turn: Turn, weighted: bool) -> float:
        if turn.source in ("fault", "validation"):
            return 0.0  # the simulator makes these itself
        if turn.source != "real" and not self._settings.include_simulated:
            return 0.0
        if not weighted:
            return 1.0
        statistics = turn_statistics(trajectory.domain, turn.action, turn.observation)
        return KEEP_RATIOS[statistics.category]


def in_turn(streams: list[Iterator[Any]]) -> Iterator[Any]:
    """One of each, and so on. A stream is read only when its turn comes."""
    waiting = deque(streams)
    while waiting:
        for item in islice(stream := waiting.popleft(), 1):
            waiting.append(stream)
            yield item
