"""The record of an episode, and the file that holds such records."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import Field, field_validator

from nextstate.core.errors import InputError, brief
from nextstate.core.files import StrPath, atomic_write, exclusive
from nextstate.core.jsonio import TOO_DEEP, encode_line, read_jsonl, too_deep
from nextstate.core.validation import Record, check_format, validate

FORMAT = 1

Action: TypeAlias = str | dict[str, Any] | list[Any]


class Context(Record):
    """What was true of an environment before the first action."""

    description: str = ""
    """What the environment is."""
    tools: list[dict[str, Any]] = Field(default_factory=list)
    """Its tools, in MCP's format."""
    initial_state: str = ""
    """Prose that only the model sees."""
    initial_observation: str = ""
    """What the agent saw first."""
    instruction: str = ""
    """What the model was told to do."""
    task: str = ""
    """The agent's goal."""

    @field_validator("*", mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any, info: Any) -> Any:
        return ([] if info.field_name == "tools" else "") if value is None else value


class Turn(Record):
    """One action and what came back.

    Args:
        action: Text, or a JSON value such as a tool call.
        observation: The text that the agent read.
        is_error: Whether the action failed. None if that is not known.
        source: Who answered, as in `Observation`.
        structured: A tool's structured result, if it has one.
        confidence: From 0 to 1. None if it was not measured.
        meta: Further facts, such as `exit_code`.
    """

    action: Action
    observation: str
    is_error: bool | None = None
    source: str = "real"
    structured: Any = None
    confidence: float | None = Field(default=None, ge=0, le=1)
    meta: dict[str, Any] = Field(default_factory=dict)

    @field_validator("action", mode="plain")
    @classmethod
    def _is_action(cls, value: Any) -> Any:
        if not isinstance(value, str | dict | list):
            raise ValueError(f"expected text, an object or a list, not {brief(value)}.")
        return value

    def to_dict(self) -> dict[str, Any]:
        """The turn as a trajectory file holds it, without the optional fields that are empty."""
        fields = dict(self.__dict__)
        for key in ("structured", "confidence"):
            if fields[key] is None:
                del fields[key]
        if not self.meta:
            del fields["meta"]
        return fields


class Trajectory(Record):
    """The record of one episode, real or simulated.

    Args:
        format: The version of the file format.
        id: The episode's name.
        domain: The kind of environment, such as `terminal`.
        group: The episode's task. Episodes of one group always land in the same split.
        context: What was true before the first action.
        turns: The actions and their observations, in order.
        meta: Further facts, such as `seed` and `end_reason`.

    >>> turn = Turn(action="pwd", observation="/app")
    >>> Trajectory(id="a", domain="terminal", turns=[turn]).turns[0].source
    'real'
    """

    format: int = FORMAT
    id: str
    domain: str
    group: str | None = None
    context: Context = Field(default_factory=Context)
    turns: list[Turn]
    meta: dict[str, Any] = Field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The JSON object that stands on a line of a trajectory file."""
        return {
            "format": self.format,
            "id": self.id,
            "domain": self.domain,
            **({} if self.group is None else {"group": self.group}),
            "context": {key: value for key, value in self.context.__dict__.items() if value},
            "turns": [turn.to_dict() for turn in self.turns],
            "meta": self.meta,
        }


def parse_trajectory(value: Any, where: str) -> Trajectory:
    check_format(value, FORMAT, where)
    return validate(Trajectory, value, where)


def located_trajectories(path: Path) -> Iterator[tuple[str, Trajectory]]:
    """Each trajectory in a file, after its place as `file:line`."""
    for line, value in read_jsonl(path):
        yield f"{path}:{line}", parse_trajectory(value, f"{path}:{line}")


def read_trajectories(path: StrPath) -> Iterator[Trajectory]:
    """Yield the trajectories of a file, one at a time.

    Args:
        path: A `.jsonl` or `.jsonl.gz` file.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = f"{folder}/runs.jsonl"
    ...     _ = write_trajectories(path, [Trajectory(id="a", domain="mcp", turns=[])])
    ...     [trajectory.id for trajectory in read_trajectories(path)]
    ['a']
    """
    return (trajectory for _, trajectory in located_trajectories(Path(path)))


def write_trajectories(path: StrPath, trajectories: Iterable[Trajectory]) -> int:
    """Replace a file with these trajectories, whole or not at all, and return their number.

    Only its owner can read a new file, since trajectories hold whatever the tools returned.

    Args:
        path: A `.jsonl` file, or `.jsonl.gz` to compress it.
        trajectories: Any iterable of them.

    >>> import tempfile
    >>> run = Trajectory(id="a", domain="mcp", turns=[])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_trajectories(f"{folder}/runs.jsonl.gz", [run])
    1
    """
    count = 0
    with atomic_write(Path(path), private=True) as out:
        for trajectory in trajectories:
            if too_deep(value := trajectory.to_dict()):  # the file could not be read again
                raise InputError(f"{path}: trajectory {trajectory.id!r} is {TOO_DEEP}.")
            out.write(encode_line(value))
            count += 1
    return count


def save_trajectory(path: Path, trajectory: Trajectory) -> None:
    """Add a trajectory to a file, in place of any earlier save of the same episode."""
    with exclusive(path):
        _merge(path, trajectory)


def _merge(path: Path, trajectory: Trajectory) -> None:
    def merged() -> Iterator[Trajectory]:
        if path.exists():
            yield from (old for old in read_trajectories(path) if old.id != trajectory.id)
        yield trajectory

    write_trajectories(path, merged())


class StepSaver:
    """Keeps an episode saved after each step, at a cost that does not grow with it.

    While its line is the file's last, a turn is written over the end of that line.
    """

    def __init__(self, path: Path, trajectory: Callable[[], Trajectory]) -> None:
        self._path, self._trajectory = path, trajectory
        self._left: tuple[int, int, int] | None = None
        self._end = b""
        """What follows the line's last turn."""

    def add(self, turn: Turn) -> None:
        with exclusive(self._path):
            left, self._left = self._left, None
            if left is None or left != self._standing():
                self._rewrite()
            else:
                self._extend(b", " + encode_line(turn.to_dict()).rstrip(), left[1])
            self._left = None if self._path.suffix == ".gz" else self._standing()

    def _standing(self) -> tuple[int, int, int] | None:
        found = self._path.stat() if self._path.exists() else None
        return None if found is None else (found.st_ino, found.st_size, found.st_mtime_ns)

    def _rewrite(self) -> None:
        trajectory = self._trajectory()
        _merge(self._path, trajectory)
        ending = {"turns": [], "meta": trajectory.meta}
        self._end = b"]" + encode_line(ending).partition(b"]")[2]

    def _extend(self, more: bytes, size: int) -> None:
        with self._path.open("r+b", buffering=0) as file:
            try:
                file.seek(size)
                # Make room first, in case the disk is full.
                if file.write(b" " * len(more)) != len(more):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            except OSError:
                file.truncate(size)
                raise
            file.seek(size - len(self._end))
            file.write(more + self._end)
            os.fsync(file.fileno())


def check_saveable(path: Path) -> None:
    """Fail before an episode is played, not after, if `save_trajectory` could not keep it."""
    if path.exists():
        for _ in read_trajectories(path):
            pass
        return
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written, since {folder} is not a writable folder.")
