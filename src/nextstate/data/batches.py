"""Trajectory files as batches of lines, which a worker parses with no access to the files."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import open_binary, unreadable
from nextstate.core.jsonio import parse_line
from nextstate.core.trajectory import Trajectory, parse_trajectory
from nextstate.data.lines import lines_or_errors

log = logging.getLogger(__name__)

BATCH_BYTES = 2**20
_BATCH_LINES = 2000
_WARNINGS = 20


@dataclass
class Batch:
    file: str
    lines: dict[int, bytes | InputError] = field(default_factory=dict)
    """By number: the line, or why it could not be read."""

    def parsed(self) -> Iterator[tuple[int, Trajectory | InputError]]:
        for number, line in self.lines.items():
            yield number, self._parse(number, line) if isinstance(line, bytes) else line

    def _parse(self, number: int, line: bytes) -> Trajectory | InputError:
        try:
            return parse_trajectory(parse_line(line, self.file, number), f"{self.file}:{number}")
        except InputError as error:
            return error


class BadRecords:
    """Warns of the first few, so that a file of the wrong kind does not fill the screen."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, message: str) -> None:
        self.count += 1
        if self.count <= _WARNINGS:
            log.warning("skipped %s", message)
        elif self.count == _WARNINGS + 1:
            log.warning("More bad records follow. They are counted, but not shown.")


def check_inputs(paths: Sequence[Path]) -> None:
    """Fail now, not after hours on the files before it. A pipe is not opened, and so not spent."""
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise unreadable(path, error) from None
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name its files, as in {path / '*.jsonl'}")
        if path.is_file():
            open_binary(path).close()


def read_batches(paths: Sequence[Path]) -> Iterator[Batch]:
    for path in paths:
        batch, size = Batch(str(path)), 0
        with open_binary(path) as stream:
            for number, line in lines_or_errors(stream, str(path)):
                batch.lines[number] = line
                size += len(line) if isinstance(line, bytes) else 0
                if size >= BATCH_BYTES or len(batch.lines) >= _BATCH_LINES:
                    yield batch
                    batch, size = Batch(str(path)), 0
        if batch.lines:
            yield batch
