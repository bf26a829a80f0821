"""Which of embedded llama.cpp's slots takes a request, and what it holds by then."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from nextstate.models.base import Request

_WORTH_COPYING = 600
"""Characters of a prompt."""

Send = Callable[[Request, int], Awaitable[object]]


@dataclass(eq=False)
class _Slot:
    number: int
    last: Request = field(default_factory=lambda: Request([]))
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Slots:
    """Left to choose, llama.cpp lets episodes that begin alike overwrite each other's history.

    Here it is told the slot. It first copies what that holds to its cache in memory, and then
    moves the best match from there into the slot.
    """

    def __init__(self, count: int, shares: bool) -> None:
        """With `shares`, a request waits for a prefix that another slot is reading already."""
        self._all = [_Slot(number) for number in range(count)]
        self._free = self._all[::-1]
        """The latest used comes last."""
        self._any = asyncio.Semaphore(count)
        self._shares = shares
        self._copying = asyncio.Lock()

    @asynccontextmanager
    async def taken(self, request: Request, send: Send) -> AsyncIterator[int]:
        """The episode's own or else the latest used, which is likeliest to hold the preamble."""
        async with self._any:
            slot = max(reversed(self._free), key=lambda each: each.last.episode == request.episode)
            self._free.remove(slot)
            try:
                if self._shares and (source := self._source(request, slot)):
                    await self._copy(source, slot, send)
                async with slot.lock:
                    slot.last = request
                    yield slot.number
            finally:
                self._free.append(slot)

    def _source(self, request: Request, slot: _Slot) -> _Slot | None:
        """Another slot that holds most of the prompt, and much more of it than this one."""
        shared = {each: _shared(request, each.last) for each in self._all}
        best = max(shared, key=shared.__getitem__)
        size = sum(len(message["content"]) for message in request.messages)
        return best if shared[best] >= max(size / 2, shared[slot] + _WORTH_COPYING) else None

    async def _copy(self, source: _Slot, slot: _Slot, send: Send) -> None:
        """The server has no route for this, but one prompt sent to each in turn has that effect."""
        async with self._copying, source.lock, slot.lock:
            slot.last = replace(source.last, max_tokens=1)
            await send(slot.last, source.number)
            await send(slot.last, slot.number)


def _shared(first: Request, second: Request) -> int:
    """How many characters both prompts begin with."""
    count = 0
    for one, other in zip(first.messages, second.messages, strict=False):
        if one != other:
            return count + len(os.path.commonprefix([one["content"], other["content"]]))  # noqa: RUF071
        count += len(one["content"])
    return count
