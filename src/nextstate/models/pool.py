"""Several servers of one model. An episode stays with one, whose cache holds its prompt."""

import itertools
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from nextstate.core.errors import ModelError
from nextstate.models.base import Completion, Model, ModelInfo, OnDelta, Request

T = TypeVar("T")

REST_SECONDS = 10.0
"""How long a server that failed is passed over while another is up."""
_REMEMBERED_EPISODES = 65_536


class ModelPool:
    def __init__(self, servers: Sequence[Model]) -> None:
        self._servers = servers
        self._resting_until = [0.0] * len(servers)
        self._homes: OrderedDict[str, int] = OrderedDict()
        self._rotation = itertools.cycle(range(len(servers)))
        self._info: ModelInfo | None = None
        self._lock = threading.Lock()

    async def describe(self) -> ModelInfo:
        self._info = self._info or await self._on_any("", lambda server: server.describe())
        return self._info

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Completion:
        heard = False

        def listen(text: str, reasoning: str) -> None:
            nonlocal heard
            heard = True
            assert on_delta is not None
            on_delta(text, reasoning)

        # A listener that has seen part of a dead server's reply is not given a second one.
        return await self._on_any(
            request.episode,
            lambda server: server.complete(request, listen if on_delta and not heard else None),
        )

    def close(self) -> None:
        for server in self._servers:
            server.close()

    async def _on_any(self, episode: str, ask: Callable[[Model], Awaitable[T]]) -> T:
        failures: dict[int, ModelError] = {}
        while len(failures) < len(self._servers):
            index = self._home(episode, set(failures))
            try:
                answer = await ask(self._servers[index])
            except ModelError as error:
                if self._resting_until[index] < time.monotonic():
                    logging.getLogger("nextstate").warning("%s", error)
                self._resting_until[index] = time.monotonic() + REST_SECONDS
                failures[index] = error
            else:
                self._resting_until[index] = 0.0
                return answer
        raise ModelError(" ".join(["No model server answered.", *map(str, failures.values())]))

    def _home(self, episode: str, failed: set[int]) -> int:
        """The episode's server. A new episode, or one whose server is down, gets the next."""
        now = time.monotonic()
        left = [index for index in range(len(self._servers)) if index not in failed]
        usable = [index for index in left if self._resting_until[index] < now] or left
        with self._lock:
            home = self._homes.pop(episode, None)
            while home not in usable:
                home = next(self._rotation)
            assert home is not None
            if episode:
                self._homes[episode] = home
            if len(self._homes) > _REMEMBERED_EPISODES:
                self._homes.popitem(last=False)
        return home
