"""All that a command says on stderr: lines, the log and the progress bar."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def say(line: str) -> None:
    # Looked up each time: while a bar is drawn, it is a stream that prints above the bar.
    print(line, file=sys.stderr, flush=True)


class LogLines(logging.Handler):
    """Says each record, after `warning:` or `error:` if it is one."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # a closed stderr must not fail the work that is logged
            say(level + self.format(record))


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Yields a function to call as each item is done. It draws on stderr, if that is a terminal."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = [
        bars.TextColumn(label),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    ]
    with bars.Progress(
        *columns, console=console, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
