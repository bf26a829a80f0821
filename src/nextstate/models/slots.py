"""Which of embedded llama.cpp's slots takes a request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slots:
    """Left to choose, llama.cpp lets episodes that begin alike overwrite each other's history.

    Here it is told the slot, and first moves what that holds to its cache in memory.
    """

    def __init__(self, count: int) -> None:
        self._any = asyncio.Semaphore(count)
        self._free = dict.fromkeys(reversed(range(count)), "")
        """The episode that each served last. The latest comes last."""

    @asynccontextmanager
    async def taken(self, episode: str) -> AsyncIterator[int]:
        """The episode's own or else the latest used, which is likeliest to hold the preamble."""
        async with self._any:
            slot = max(reversed(self._free), key=lambda slot: self._free[slot] == episode)
            del self._free[slot]
            try:
                yield slot
            finally:
                self._free[slot] = episode
