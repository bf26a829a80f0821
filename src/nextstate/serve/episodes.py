"""The episodes that a server holds: how many, for how long, and where they are kept."""

import logging
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nextstate.core.errors import InputError, NextstateError, brief, suggest
from nextstate.serve.errors import ConflictError, FullError, NotFoundError, StorageError
from nextstate.serve.hosted import Hosted, begin
from nextstate.serve.log import Log
from nextstate.serve.schemas import Fork, Start
from nextstate.sim.world import World

logger = logging.getLogger(__name__)

_ID = re.compile(r"[\w.-]{1,100}", re.ASCII)
_SUFFIX = ".episode.jsonl"


class Episodes:
    def __init__(
        self,
        worlds: Sequence[World],
        folder: Path | None = None,
        capacity: int = 10_000,
        idle: float = 3600,
    ) -> None:
        """`idle` is the seconds after which an unused episode is deleted; 0 keeps it."""
        self.worlds: dict[str, World] = {}
        for world in worlds:
            if self.worlds.setdefault(world.name, world) is not world:
                raise InputError(f"Two worlds are named {world.name!r}. Rename one's file.")
        self._folder = folder
        self._capacity = capacity
        self._idle = idle
        self._open: dict[str, Hosted] = {}
        self._forking = 0
        self._lock = None if folder is None else self._take_over(folder)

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

    def create(self, start: Start, id: str | None = None) -> Hosted:
        world, id = self.world(start.world), secrets.token_hex(12) if id is None else id
        if not _ID.fullmatch(id):
            raise InputError(f"{brief(id)} is no id: use up to 100 letters, digits, _, . and -.")
        path = self._path(id)
        if id in self._open or (path is not None and path.exists()):
            raise ConflictError(f"The episode {id!r} exists already.")
        self._make_room()
        episode = begin(world, start)
        start = start.model_copy(update={"world": world.name, "seed": episode.seed})
        self._open[id] = Hosted(id, world, Log.create(start, path), episode)
        return self._open[id]

    async def get(self, id: str) -> Hosted:
        hosted = self._find(id)
        hosted.used = time.monotonic()
        await hosted.restore()
        return hosted

    async def fork(self, id: str, fork: Fork) -> Hosted:
        parent, id = await self.get(id), secrets.token_hex(12)
        with self.held(parent):
            self._make_room()
            self._forking += 1
            try:
                self._open[id] = await parent.fork(fork, id, self._path(id))
            finally:
                self._forking -= 1
        return self._open[id]

    def delete(self, id: str) -> None:
        self._drop(self._find(id))

    @contextmanager
    def held(self, hosted: Hosted) -> Iterator[None]:
        """Keep an episode from expiring."""
        hosted.holders += 1
        try:
            yield
        finally:
            hosted.holders -= 1
            hosted.used = time.monotonic()

    def expire(self) -> None:
        for hosted in [*filter(self._is_idle, self._open.values())]:
            try:
                self._drop(hosted)
            except StorageError as error:  # the others must still expire, now and later
                logger.warning("An expired episode's log stays: %s", error)

    def close(self) -> None:
        if self._lock is not None:
            self._lock.release()

    def _find(self, id: str) -> Hosted:
        if id in self._open and self._is_idle(self._open[id]):
            self._drop(self._open[id])
        if id not in self._open:
            raise NotFoundError(f"There is no episode {brief(id)}. It may have expired.")
        return self._open[id]

    def _is_idle(self, hosted: Hosted) -> bool:
        return 0 < self._idle < time.monotonic() - hosted.used and not hosted.is_busy

    def _drop(self, hosted: Hosted) -> None:
        del self._open[hosted.id]
        hosted.log.remove()

    def _make_room(self) -> None:
        if len(self._open) + self._forking >= self._capacity:
            self.expire()
        if len(self._open) + self._forking >= self._capacity:
            raise FullError(
                f"The server is at its limit of {self._capacity:,} open episodes. "
                "Delete those that are finished, or raise --max-episodes."
            )

    def _path(self, id: str) -> Path | None:
        return None if self._folder is None else self._folder / f"{id}{_SUFFIX}"

    def _take_over(self, folder: Path) -> FileLock:
        """Lock the data folder and open its episodes. One that cannot be opened is left alone."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "server.lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another server is using {folder}.") from None
        for scratch in folder.glob(f".*{_SUFFIX}.*.part"):  # from a server that was killed
            scratch.unlink()
        for path in sorted(folder.glob(f"*{_SUFFIX}")):
            id = path.name.removesuffix(_SUFFIX)
            try:
                log = Log.open(path)
                self._open[id] = Hosted(id, self.world(log.start.world), log, None)
            except NextstateError as error:
                logger.warning("Leaving %s alone: %s", path, error)
        return lock
