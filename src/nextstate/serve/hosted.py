"""One episode in a server: its steps are ordered, logged, and never taken twice."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nextstate.core.env import Observation
from nextstate.core.errors import InputError, brief
from nextstate.core.trajectory import Action, Trajectory
from nextstate.predict.history import OnDraft
from nextstate.serve.errors import ConflictError
from nextstate.serve.log import Log, LogEntry
from nextstate.serve.schemas import Fork, Steer
from nextstate.sim import tape as tapes
from nextstate.sim.episode import Episode
from nextstate.sim.unspoiled import TURN_ONLY
from nextstate.worlds.world import World

_BLANK = tapes.Tape()


def _as_logged(make: Callable[..., Episode], settings: dict[str, Any]) -> Episode:
    """An episode with logged settings, less any fault that the world has come to refuse."""
    with suppress(InputError):
        return make(**settings)
    faults = []
    for fault in settings.get("faults", ()):
        with suppress(InputError):
            make(**settings | {"faults": [fault]})
            faults.append(fault)
    return make(**settings | {"faults": faults})


class HostedEpisode:
    def __init__(
        self,
        id: str,
        world: World,
        log: Log,
        episode: Episode | None,
        begin: Callable[..., Episode],
    ) -> None:
        """With no episode, `restore` makes it from the log. `begin` takes the logged settings."""
        self.id = id
        self.world = world
        self.used = time.monotonic()
        self.holders = 0
        self.log = log
        self.failure: str | None = None
        """The simulator's, where the client had to be told of it as if it were a result."""
        self._begin = begin
        self._episode = episode
        self._before: Episode | None = None
        self._keys: dict[str, int] = {}
        self._lock = asyncio.Lock()

    @property
    def episode(self) -> Episode:
        """To read and to peek. Steps go through `step`."""
        assert self._episode is not None, "restore() comes first"
        return self._episode

    @property
    def trajectory(self) -> Trajectory:
        return self.episode.trajectory.model_copy(update={"id": self.id})

    @property
    def turns(self) -> int:
        return len(self.episode.turns)

    @property
    def is_busy(self) -> bool:
        return bool(self.holders) or self._lock.locked()

    async def restore(self) -> None:
        if self._episode is None:
            async with self._lock:
                if self._episode is None:
                    await self.log.sync()  # a killed server may not have synced its last step
                    self._keys = self._logged_keys()
                    try:
                        self._episode, _ = await self._replay(None)
                    except InputError as error:
                        raise ConflictError(
                            f"The world {self.world.name!r} has changed too much for this episode. "
                            f"Its log is kept: serve the world as it was to use it. {error}"
                        ) from None

    async def step(
        self, action: Action, key: str | None = None, on_draft: OnDraft | None = None
    ) -> Observation:
        async with self._lock:
            try:
                if key is not None and key in self._keys:
                    return self._again(key, action)
                # On a fork, so that a step which cannot be logged never happened.
                after = self.episode.fork()
                with tapes.loaded(tapes.recording, tapes.Tape()) as tape:
                    observation = await after.astep(action, on_draft=on_draft)
                turn = after.turns[-1]
                await self.log.add(
                    LogEntry(turn=turn, tape=tape if tape != _BLANK else None, key=key)
                )
                if key is not None:
                    self._keys[key] = self.turns
                self._before, self._episode = self._episode, after
                return observation
            finally:
                self.used = time.monotonic()

    async def peek(self, action: Action) -> Observation:
        """It sees every step that was sent before it, and holds up none that comes after."""
        async with self._lock:
            episode = self.episode
        return await episode.apeek(action)

    async def fork(self, fork: Fork, id: str) -> "HostedEpisode":
        async with self._lock:
            episode, entries = self.episode, None
            if fork.turns is not None and fork.turns != self.turns:
                self._check_turn(fork.turns, 0)
                episode, entries = await self._replay(fork.turns)
            branch = episode.fork(**fork.overrides())
            log = self.log.copy(entries)
        await log.add(LogEntry(steer=Steer(**fork.overrides())))
        return HostedEpisode(id, self.world, log, branch, self._begin)

    async def around(self, turn: int) -> tuple[Episode, Episode]:
        """The episode just before a turn, counted from 1, and just after it."""
        self._check_turn(turn, 1)
        before, after, *_ = await self.since(turn - 1)
        return before, after

    async def since(self, turns: int) -> list[Episode]:
        """The episode after this many turns, and after each later one."""
        async with self._lock:
            self._check_turn(turns, 0)
            if turns == self.turns:
                return [self.episode]
            if turns == self.turns - 1 and self._before is not None:
                return [self._before, self.episode]
            earlier: list[Episode] = []
            await self._replay(None, earlier)
            return [*earlier[turns:], self.episode]

    async def _replay(
        self, turns: int | None, earlier: list[Episode] | None = None
    ) -> tuple[Episode, int]:
        """The episode after this many turns, and how many entries of the log that took.

        A copy from before each turn is added to `earlier`.
        """
        episode, count = _as_logged(self._begin, self.log.start.settings()), 0
        for entry in self.log.entries():
            if entry.steer is not None:
                episode = _as_logged(episode.fork, entry.steer.overrides())
            elif len(episode.turns) == turns:
                break
            elif entry.turn is not None:
                if earlier is not None:
                    earlier.append(episode.fork())
                await episode.redo(entry.turn, entry.tape or tapes.Tape())
                await asyncio.sleep(0)  # a long log must not hold up other episodes
            count += 1
        return episode, count

    def _logged_keys(self) -> dict[str, int]:
        """The turn of each idempotency key. Those from before a fork were another episode's."""
        keys: dict[str, int] = {}
        turns = 0
        for entry in self.log.entries():
            if entry.steer is not None:
                keys.clear()
            elif entry.key is not None:
                keys[entry.key] = turns
            turns += entry.turn is not None
        return keys

    def _again(self, key: str, action: Action) -> Observation:
        turn = self.episode.turns[self._keys[key]]
        if self.world.spec.domain.parse(action) != turn.action:
            raise ConflictError(f"The idempotency key {brief(key)} was used for another action.")
        done = self._keys[key] + 1 == self.turns and self.episode.end_reason is not None
        return Observation(
            turn.observation,
            turn.is_error,
            turn.source,
            turn.structured,
            turn.confidence,
            done,
            {key: value for key, value in turn.meta.items() if key not in TURN_ONLY},
        )

    def _check_turn(self, turn: int, lowest: int) -> None:
        if not lowest <= turn <= self.turns:
            raise InputError(f"There is no turn {turn}: the episode has {self.turns}.")
