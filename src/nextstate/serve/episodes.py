"""The episodes that a server holds: how many, for how long, and where they are kept."""

import re
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from nextstate.agents.arena import Attempt
from nextstate.agents.scored import ScoredTasks
from nextstate.agents.tasks.task import Task
from nextstate.core.errors import InputError, brief, suggest
from nextstate.core.trajectory import Trajectory
from nextstate.serve.errors import ConflictError, FullError, NotFoundError
from nextstate.serve.folder import DataFolder
from nextstate.serve.hosted import HostedEpisode
from nextstate.serve.log import Log
from nextstate.serve.schemas import Fork, Start
from nextstate.sim.episode import Episode
from nextstate.worlds.world import World

_ID = re.compile(r"[\w.-]{1,100}", re.ASCII)


class Episodes:
    def __init__(
        self,
        worlds: Sequence[World],
        folder: Path | None = None,
        capacity: int = 10_000,
        idle: float = 3600,
        tasks: ScoredTasks | None = None,
    ) -> None:
        """`idle` is the seconds after which an unused episode leaves memory; 0 keeps it."""
        self.worlds: dict[str, World] = {}
        self.tasks = tasks
        for world in [*worlds, *(tasks.worlds if tasks else ())]:
            if self.worlds.setdefault(world.name, world) is not world:
                raise InputError(f"Two worlds are named {world.name!r}. Rename one's file.")
        self._capacity = capacity
        self._idle = idle
        self._folder = None if folder is None else DataFolder(folder)
        self._open: OrderedDict[str, HostedEpisode] = (
            OrderedDict()
        )  # the least recently used is first
        # A request may still hold an episode that was released. Opening its log a second time
        # would give the file two writers, so it is found here for as long as anything holds it.
        self._stored: WeakValueDictionary[str, HostedEpisode] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._open)

    def world(self, name: str | None) -> World:
        if name is None and len(self.worlds) > 1:
            raise InputError(f"Name a world. {suggest('', self.worlds)}")
        if name is None:
            return next(iter(self.worlds.values()))
        if name not in self.worlds:
            raise NotFoundError(f"No world {brief(name)} is served. {suggest(name, self.worlds)}")
        return self.worlds[name]

    def create(self, start: Start, id: str | None = None) -> HostedEpisode:
        """Await its `log.sync()` before telling a client of it."""
        id, task = secrets.token_hex(12) if id is None else id, self.task(start.task_id)
        world = self.tasks.world(task) if self.tasks and task else self.world(start.world)
        if start.world not in (None, world.name):
            raise InputError(f"The task {start.task_id} is of the world {world.name!r}.")
        if not _ID.fullmatch(id):
            raise InputError(f"{brief(id)} is no id: use up to 100 letters, digits, _, . and -.")
        if id in self._open:
            raise ConflictError(f"The episode {id!r} exists already.")
        self._make_room()
        past = start.trajectory
        if past and start.model_dump(exclude={"world", "seed", "trajectory"}, exclude_none=True):
            raise InputError("A trajectory brings its own start: give only a world and a seed.")
        episode = (begin := self._beginning(world, task, past))(**start.settings())
        opening = past and past.model_copy(update={"turns": []})
        known = {"world": world.name, "seed": episode.seed, "trajectory": opening}
        log = Log.create(start.model_copy(update=known), past.turns if past else ())
        if past:  # every turn is checked before anything is stored
            world.resume(past)
        return self._add(HostedEpisode(id, world, log, None if past else episode, begin))

    def task(self, id: str | None) -> Task | None:
        if id is not None and self.tasks is None:
            raise InputError(f"There is no task {brief(id)}: the server has no --tasks.")
        return None if id is None or self.tasks is None else self.tasks.pick(id, None)

    async def score(self, hosted: HostedEpisode, answer: str | None) -> Attempt:
        if (task := self.task(hosted.log.start.task_id)) is None or self.tasks is None:
            raise InputError("The episode has no task, and so no reward. Start it with a task_id.")
        with self.held(hosted):
            return await self.tasks.score(task, hosted.episode, answer)

    def _beginning(
        self, world: World, task: Task | None, past: Trajectory | None
    ) -> Callable[..., Episode]:
        if past is not None:
            return partial(world.resume, past, 0)
        return partial(self.tasks.episode, task) if self.tasks and task else world.episode

    async def get(self, id: str) -> HostedEpisode:
        hosted = self._find(id)
        if id not in self._open:
            self._make_room()
            self._open[id] = hosted
        self._open.move_to_end(id)
        hosted.used = time.monotonic()
        await hosted.restore()
        return hosted

    async def named(self, world_name: str | None, name: str, way: str) -> HostedEpisode:
        """The episode `<way>.<world>.<name>`, which is made on first use."""
        world = self.world(world_name)
        if not re.fullmatch(r"[\w.-]{1,50}", name, re.ASCII):
            raise InputError(f"{brief(name)} is no name: use up to 50 letters, digits, _, . and -.")
        prefix = re.sub(r"[^\w.-]", "_", world.name[: 48 - len(way)], flags=re.ASCII)
        id = f"{way}.{prefix}.{name}"
        try:
            hosted = await self.get(id)
        except NotFoundError:
            hosted = self.create(Start(world=world.name), id)
            await hosted.log.sync()
        if hosted.world is not world:
            raise InputError(f"The episode {id!r} is of another world. Choose another name.")
        return hosted

    async def fork(self, id: str, fork: Fork) -> HostedEpisode:
        parent = await self.get(id)
        with self.held(parent):
            branch = await parent.fork(fork, secrets.token_hex(12))
        self._make_room()
        await self._add(branch).log.sync()
        return branch

    def delete(self, id: str) -> None:
        if (file := self._find(id).log.file) is not None:
            file.remove()
        self._open.pop(id, None)
        self._stored.pop(id, None)

    def release(self, id: str) -> None:
        """Free an episode's memory. With no data folder, that is the end of it."""
        self._open.pop(id, None)

    @contextmanager
    def held(self, hosted: HostedEpisode) -> Iterator[None]:
        """Keep an episode in memory."""
        hosted.holders += 1
        try:
            yield
        finally:
            hosted.holders -= 1
            hosted.used = time.monotonic()

    def expire(self) -> None:
        for hosted in [*filter(self._is_idle, self._open.values())]:
            self.release(hosted.id)

    def close(self) -> None:
        if self._folder is not None:
            self._folder.close()

    def _add(self, hosted: HostedEpisode) -> HostedEpisode:
        if self._folder is not None:
            hosted.log.file = self._folder.create(hosted.id, hosted.log.lines)
            self._stored[hosted.id] = hosted
        self._open[hosted.id] = hosted
        return hosted

    def _find(self, id: str) -> HostedEpisode:
        if id in self._open and self._is_idle(self._open[id]):
            self.release(id)
        if (hosted := self._open.get(id) or self._stored.get(id)) is not None:
            return hosted
        if self._folder is None:
            raise NotFoundError(f"There is no episode {brief(id)}. It may have expired.")
        if (found := self._folder.open(id)) is None:
            raise NotFoundError(f"There is no episode {brief(id)}.")
        log = Log(*found)
        if (name := log.start.world) not in self.worlds:
            raise NotFoundError(
                f"The episode {brief(id)} is of the world {brief(name)}, which is not served. "
                "Its log is kept."
            )
        try:
            begin = self._beginning(
                self.world(name), self.task(log.start.task_id), log.start.trajectory
            )
        except InputError as error:
            raise NotFoundError(f"{error} The episode's log is kept.") from None
        hosted = self._stored[id] = HostedEpisode(id, self.world(name), log, None, begin)
        return hosted

    def _is_idle(self, hosted: HostedEpisode) -> bool:
        return 0 < self._idle < time.monotonic() - hosted.used and not hosted.is_busy

    def _make_room(self) -> None:
        if len(self._open) < self._capacity:
            return
        if self._folder is None:
            self.expire()
        elif oldest := next((h for h in self._open.values() if not h.is_busy), None):
            self.release(oldest.id)
        if len(self._open) >= self._capacity:
            raise FullError(
                f"The server is at its limit of {self._capacity:,} open episodes. "
                "Delete those that are finished, or raise --max-episodes."
            )
