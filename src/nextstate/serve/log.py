"""An episode's log: how it began, and each step with what it takes to do the step again."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import atomic_write
from nextstate.core.jsonio import encode_line, parse_line
from nextstate.core.trajectory import Turn
from nextstate.core.validation import Record, check_format, validate
from nextstate.serve.errors import StorageError
from nextstate.serve.schemas import Start, Steer
from nextstate.sim.tape import Tape

FORMAT = 1


class Header(Record):
    format: int
    start: Start


class Entry(Record):
    """A step, or a fork with any change of the instruction or the faults."""

    turn: Turn | None = None
    tape: Tape | None = None
    key: str | None = None
    steer: Steer | None = None


class Log:
    """Lines in memory and, given a path, in a file before `add` returns."""

    def __init__(self, lines: list[bytes], path: Path | None) -> None:
        self._lines = lines
        self._path = path
        self._size = sum(map(len, lines))

    @classmethod
    def create(cls, start: Start, path: Path | None) -> "Log":
        header = {"format": FORMAT, "start": start.model_dump(exclude_none=True)}
        return cls([encode_line(header)], None).copy(path)

    @classmethod
    def open(cls, path: Path) -> "Log":
        """A last line with no end was cut by a crash. Its step was never acknowledged."""
        with _storage(path), path.open("rb") as file:
            return cls([line for line in file if line.endswith(b"\n")], path)

    def copy(self, path: Path | None, entries: int | None = None) -> "Log":
        lines = self._lines[: None if entries is None else entries + 1]
        if path is not None:
            with _storage(path), atomic_write(path) as file:
                file.writelines(lines)
        return Log(lines, path)

    @property
    def start(self) -> Start:
        where = f"{self._path}:1"
        value = parse_line(b"".join(self._lines[:1]), str(self._path), 1)
        check_format(value, FORMAT, where)
        return validate(Header, value, where).start

    def entries(self) -> Iterator[Entry]:
        for number, line in enumerate(self._lines[1:], 2):
            try:
                value = parse_line(line, str(self._path), number)
                yield validate(Entry, value, f"{self._path}:{number}")
            except InputError as error:
                raise StorageError(f"The episode's log is damaged. {error}") from None

    def add(self, entry: Entry) -> None:
        line = encode_line(entry.model_dump(exclude_defaults=True))
        if self._path is not None:
            with _storage(self._path), self._path.open("rb+", buffering=0) as file:
                if file.seek(0, os.SEEK_END) != self._size:  # an earlier write was cut short
                    file.truncate(file.seek(self._size))
                if file.write(line) != len(line):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._lines.append(line)
        self._size += len(line)

    def remove(self) -> None:
        """Delete the file. A step that is still running goes on in memory alone."""
        path, self._path = self._path, None
        if path is not None:
            with _storage(path):
                path.unlink(missing_ok=True)


@contextmanager
def _storage(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path.name} in the data folder: {error.strerror}.") from error
