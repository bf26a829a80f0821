"""An episode's log: how it began, and each step with what it takes to do the step again."""

import json
from collections.abc import Iterable, Iterator
from typing import TypeVar

from nextstate.core.errors import InputError
from nextstate.core.jsonio import encode_line
from nextstate.core.trajectory import Turn
from nextstate.core.validation import Record, check_format, validate
from nextstate.serve.errors import StorageError
from nextstate.serve.folder import LogFile
from nextstate.serve.schemas import Start, Steer
from nextstate.sim.tape import Tape

FORMAT = 1
R = TypeVar("R", bound=Record)


class Header(Record):
    format: int
    start: Start


class LogEntry(Record):
    """A step, or a fork with any change of the instruction or the faults."""

    turn: Turn | None = None
    tape: Tape | None = None
    key: str | None = None
    steer: Steer | None = None


class Log:
    """Lines in memory and, once it has a file, on the disk before `add` returns."""

    def __init__(self, lines: list[bytes], file: LogFile | None = None) -> None:
        self.lines = lines
        self.file = file

    @classmethod
    def create(cls, start: Start, turns: Iterable[Turn] = ()) -> "Log":
        header = {"format": FORMAT, "start": start.model_dump(exclude_none=True)}
        return cls([*map(encode_line, [header, *({"turn": turn.to_dict()} for turn in turns)])])

    def copy(self, entries: int | None = None) -> "Log":
        return Log(self.lines[: None if entries is None else entries + 1])

    @property
    def start(self) -> Start:
        return self._read(Header, 1).start

    def entries(self) -> Iterator[LogEntry]:
        return (self._read(LogEntry, number) for number in range(2, len(self.lines) + 1))

    async def add(self, entry: LogEntry) -> None:
        line = encode_line(entry.model_dump(exclude_defaults=True))
        if self.file is not None:
            await self.file.append(line)
        self.lines.append(line)

    async def sync(self) -> None:
        if self.file is not None:
            await self.file.sync()

    def _read(self, kind: type[R], number: int) -> R:
        where = f"{self.file.path.name if self.file else 'log'}:{number}"
        try:
            # Not `parse_json`: an action at its limit of depth is deeper than that in a line.
            value = json.loads(self.lines[number - 1])
            if kind is Header:
                check_format(value, FORMAT, where)
            return validate(kind, value, where)
        except InputError as error:
            raise StorageError(f"The episode's log is damaged. {error}") from None
        except (ValueError, RecursionError):
            raise StorageError(f"The episode's log is damaged. {where} is not JSON.") from None
