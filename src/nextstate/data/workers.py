"""A process pool or a Dask cluster, behind one `Executor`."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from nextstate.core.errors import InputError, NextstateError, missing_extra

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
        """Each item and its result, in order. `Executor.map` would read every item first."""
        pending: deque[tuple[T, Future[R]]] = deque()
        for item in items:
            with _blaming_workers():
                pending.append((item, self.executor.submit(work, item)))
            if len(pending) > 2 * self.count:
                yield _finish(*pending.popleft())
        while pending:
            yield _finish(*pending.popleft())


def _finish(item: T, future: Future[R]) -> tuple[T, R]:
    with _blaming_workers():
        return item, future.result()


@contextmanager
def _blaming_workers() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NextstateError(f"A worker failed: {type(error).__name__}: {error}") from error


@contextmanager
def process_pool(count: int | None = None) -> Iterator[Workers]:
    count = count or min(os.cpu_count() or 1, 8)
    pool = ProcessPoolExecutor(count, initializer=_follow_parent)
    try:
        with _interrupts_deferred():  # a half-started pool can be neither used nor shut down
            for _ in range(count):
                pool.submit(int)
        yield Workers(pool, count)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """The handlers cover every thread of this process, and the mask covers new processes."""
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda got, _: arrived.append(got))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if arrived:
        signal.raise_signal(arrived[0])


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def dask_cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise missing_extra("A Dask cluster", "dask") from None
    connect: Any = distributed.Client  # its methods have no types
    try:
        # A client that fails on its address cannot be closed, so the address is checked first.
        get_address_host_port(address)
        client = connect(address, set_as_default=False)
    except ValueError:
        raise InputError(f"A scheduler's address is tcp://HOST:PORT, not {address!r}.") from None
    except OSError as error:
        raise NextstateError(f"No Dask scheduler answers at {address}: {error}.") from None
    with client:
        if not client.nthreads():
            log.info("Waiting for a worker to join the cluster at %s.", address)
            client.wait_for_workers(1)
        # Not pure, or Dask would hash every batch to name its task.
        yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()))
