"""Working through many model calls at once, and riding out a server's bad moments."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from nextstate.core.errors import ModelError

T = TypeVar("T")
Progress = Callable[[int], AbstractContextManager[Callable[[], None]]]
"""Given a total, opens a bar, and yields the function that advances it."""

PASSES = 3
_FAILURES_OF_AN_OUTAGE = 20


async def each(items: Iterable[T], work: Callable[[T], Awaitable[None]], workers: int) -> None:
    """Items are drawn only as workers come free, so they need not fit in memory."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)

    tasks = [asyncio.ensure_future(worker()) for _ in range(workers)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def in_chains(
    chains: Sequence[Sequence[T]], work: Callable[[T], Awaitable[None]], workers: int
) -> dict[T, ModelError]:
    """Each chain's items in order. What the server fails is tried again after the rest.

    Returns what still failed. Raises if the server seems to be down altogether.
    """
    failed: dict[T, ModelError] = {}
    in_a_row = succeeded = 0

    async def follow(chain: Sequence[T]) -> None:
        nonlocal in_a_row, succeeded
        for item in chain:
            try:
                await work(item)
            except ModelError as error:
                failed[item] = error
                in_a_row += 1
                if in_a_row > max(_FAILURES_OF_AN_OUTAGE, 2 * workers):
                    raise
            else:
                failed.pop(item, None)
                in_a_row, succeeded = 0, succeeded + 1

    for _ in range(PASSES):
        in_a_row = 0
        await each(chains, follow, workers)
        if not succeeded:
            break
        chains = [[item] for item in failed]
    return failed


async def patiently(work: Callable[[], Awaitable[T]]) -> T:
    """For work that cannot wait for a later pass: in a long run, retries alone run out."""
    for _ in range(PASSES - 1):
        with suppress(ModelError):
            return await work()
    return await work()
