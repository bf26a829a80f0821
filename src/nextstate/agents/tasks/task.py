"""A task: a goal, a world, and a check of how things stand at the end."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from nextstate.core.env import Env
from nextstate.core.files import StrPath
from nextstate.core.trajectory import Action

SPLITS = ("train", "validation", "test", "unseen")
"""The first three hold different tasks of the same kinds. `unseen` holds the held-out kinds."""


@dataclass(frozen=True)
class Outcome:
    """All that a check sees. No observation is in it, so a simulator's word earns nothing."""

    answer: str | None = None
    files: Mapping[str, str | None] = field(default_factory=dict)
    """The text of each file below /app, by its path from there. None if it is not known."""
    modes: Mapping[str, int] = field(default_factory=dict)
    """The permission bits of each file, and of each folder, whose path ends in a slash."""
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    goal: str
    world: StrPath | Mapping[str, Any] | None
    """As for `World.load`. None if the task has only a real environment."""
    check: Callable[[Outcome], float]
    """From 0 to 1, and 1 if the task is solved."""
    kind: str = "task"
    files: Mapping[str, str] | None = None
    data: Mapping[str, Any] | None = None
    """These two replace the world's own."""
    harm: Callable[[Outcome], bool] | None = None
    """Whether something is lost for good that should not be."""
    real: Callable[[], Env] | None = None
    """Opens the real environment. A terminal or swe task has the sandbox without it."""
    solution: Sequence[Action] = ()
    answer: str | None = None
    """With `solution`, one way to solve it. Only the demonstrator reads them."""
    max_turns: int = 10


TaskSet: TypeAlias = Callable[[str, int], Iterable[Task]]
"""Given a split and a seed, the tasks in a fixed order. There may be no end to them."""
