"""Tasks from a file: our own, or one of tau-bench's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from nextstate.agents.tasks.brief import Brief
from nextstate.agents.tasks.checks import Checks, Text
from nextstate.agents.tasks.task import Outcome, Task
from nextstate.agents.tasks.tau import read_python_tasks, tau_tasks
from nextstate.core.errors import InputError, brief
from nextstate.core.files import StrPath, check_size
from nextstate.core.jsonio import read_json
from nextstate.core.plugins import load_reference
from nextstate.core.validation import Locate, Record, check_format, located, validate
from nextstate.core.yamlio import read_yaml
from nextstate.domains.registry import BUILT_IN
from nextstate.sim.data_files import read_data
from nextstate.sim.faults import Fault

FORMAT = 1
SUFFIXES = (".yaml", ".yml", ".json", ".py")
_CHECKS = ("calls", "never", "order", "state", "says", "never_says")


class _Entry(Checks):
    id: Text
    """A unique name."""
    goal: str = Field(min_length=1)
    """What the agent is told."""
    kind: Text = "task"
    """A family of tasks, for the table and `--kind`."""
    world: str | None = None
    """In place of the file's."""
    solution: list[Any] | None = None
    """Actions that solve it. Calls may fail, or name a tool that the world lacks."""
    answer: Text | None = None
    """The answer that goes with them."""
    check: str | None = None
    """A `module:function` of the `Outcome` that must give 1 or true."""
    max_turns: int = Field(default=50, ge=1)
    """The most calls, and the most messages to a customer."""
    customer: Any = None
    """Whom the agent talks to: a list of lines, or a brief for a model."""
    data: Any = None
    """In place of the world's."""
    files: dict[str, str] | str | None = None
    """In place of the world's."""
    setup: list[Any] = Field(default_factory=list)
    """Calls to make before the task starts."""
    patch: dict[str, Any] | None = None
    """Values to merge into the starting records, before `setup`."""
    faults: list[Fault] = Field(default_factory=list)
    """For every attempt."""

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {k: v for k, v in value.items() if v is not None or k not in cls.model_fields}


class _File(Record):
    format: int
    """1."""
    world: str | None = None
    """A world file, or a built-in world's name. `--world` replaces it."""
    ignore: list[str] = Field(default_factory=list)
    """As in a task, for all of them."""
    tasks: list[_Entry]
    """The tasks."""

    @field_validator("tasks", mode="before")
    @classmethod
    def _some(cls, value: Any) -> Any:
        if not value:
            raise ValueError("there are none.")
        return value


class _Lines(Record):
    lines: list[Text]


def read_tasks(path: Path, world: StrPath | None = None) -> list[Task]:
    """`world` replaces those that the file names."""
    value, locate = _document(path)
    if (theirs := tau_tasks(value, str(path))) is not None:
        value, locate = {"format": FORMAT, "tasks": theirs}, lambda _: str(path)
    check_format(value, FORMAT, locate)
    file = validate(_File, value, locate)
    tasks: dict[str, Task] = {}
    for index, entry in enumerate(file.tasks):
        with located(locate(["tasks", index])):
            if entry.id in tasks:
                raise InputError(f"the id {entry.id!r} is given twice.")
            named = world or _world(entry.world or file.world, path.parent)
            tasks[entry.id] = _task(entry, named, file.ignore, path.parent)
    return list(tasks.values())


def _document(path: Path) -> tuple[Any, Locate]:
    check_size(path)
    if path.suffix == ".py":
        return read_python_tasks(path), lambda _: str(path)
    if path.suffix.lower() == ".json":
        return read_json(path), lambda _: str(path)
    document = read_yaml(path)
    return document.value, document.locate


def _world(world: str | None, folder: Path) -> StrPath:
    if world is None:
        raise InputError("no world is named. Add the key 'world', or pass --world.")
    return world if world in BUILT_IN else (folder / world).absolute()


def _task(entry: _Entry, world: StrPath, ignore: list[str], folder: Path) -> Task:
    given = entry.model_fields_set
    same_end = entry.same_end if "same_end" in given else entry.solution is not None
    if same_end and entry.solution is None:
        raise InputError(f"the task {entry.id!r} has 'same_end', but no 'solution'.")
    if not (same_end or entry.check or entry.unchecked or any(getattr(entry, k) for k in _CHECKS)):
        raise InputError(f"the task {entry.id!r} needs a 'solution', or a check such as 'state'.")
    expect = entry.model_dump(include=set(Checks.model_fields), exclude_defaults=True)
    if isinstance(customer := entry.customer, list):
        customer = validate(_Lines, {"lines": customer}, "customer").lines
    elif customer is not None:
        validate(Brief, customer, "customer")
    return Task(
        id=entry.id,
        goal=entry.goal,
        world=world,
        check=None if entry.check is None else _check(entry.check, folder),
        expect=expect | {"same_end": same_end, "ignore": [*ignore, *entry.ignore]},
        kind=entry.kind,
        files=folder / entry.files if isinstance(entry.files, str) else entry.files,
        data=None if entry.data is None else read_data(entry.data, folder),
        solution=entry.solution or (),
        answer=entry.answer or ". ".join(entry.says) or None,
        max_turns=entry.max_turns,
        customer=customer,
        setup=entry.setup,
        patch=entry.patch,
        faults=[fault.model_dump(exclude_defaults=True) for fault in entry.faults],
    )


def _check(reference: str, folder: Path) -> Callable[[Outcome], float]:
    check: Callable[[Outcome], float] = load_reference(reference, folder)
    if not callable(check):
        raise InputError(f"{brief(reference)} is not a function of an outcome.")
    return check
