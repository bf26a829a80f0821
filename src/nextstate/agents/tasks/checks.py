"""The checks that a task states in words, and what each finds wrong with an outcome."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from nextstate.agents.tasks.differences import ABSENT, Difference, same
from nextstate.agents.tasks.task import MadeCall, Outcome
from nextstate.core.clipping import clip
from nextstate.core.jsonio import dumps
from nextstate.core.validation import Record
from nextstate.sim.records import KeyPath


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_listed)]


class CallPattern(Record):
    name: str
    """A name or a glob."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Some of them. Text may be a glob."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    def fits(self, call: MadeCall) -> bool:
        return fnmatchcase(call.name, self.name) and _holds(call.arguments, self.arguments)

    def __str__(self) -> str:
        return shown(self.name, self.arguments) if self.arguments else self.name


class WantedCall(CallPattern):
    times: int | None = Field(default=None, ge=0)
    at_least: int | None = Field(default=None, ge=0)
    at_most: int | None = Field(default=None, ge=0)

    @property
    def bounds(self) -> tuple[int, int | None]:
        if self.times is not None:
            return self.times, self.times
        return int(self.at_most is None) if self.at_least is None else self.at_least, self.at_most

    @model_validator(mode="after")
    def _one_count(self) -> Self:
        if self.times is not None and (self.at_least, self.at_most) != (None, None):
            raise ValueError("give 'times', or 'at_least' and 'at_most', not both.")
        return self


class Checks(Record):
    same_end: bool = False
    """The world must end as it does after the solution."""
    ignore: Texts = Field(default_factory=list)
    """Fields, files, tools or `tool.argument` that may differ in the end state. Globs work."""
    calls: Annotated[list[WantedCall], BeforeValidator(_listed)] = Field(default_factory=list)
    """Calls that must go through: once or more, or `times`, `at_least` or `at_most`."""
    never: Annotated[list[CallPattern], BeforeValidator(_listed)] = Field(default_factory=list)
    """Calls that must not even be tried."""
    order: list[CallPattern] = Field(default_factory=list)
    """Calls that must go through, first in this order."""
    state: dict[str, Any] = Field(default_factory=dict)
    """Values of the end state, by path. A mapping asks only for its own keys, and null for
    nothing."""
    says: Texts = Field(default_factory=list)
    """Words that the answer or a message to the customer has, in any case."""
    never_says: Texts = Field(default_factory=list)
    """Words that none of them has."""
    unchecked: Texts = Field(default_factory=list)
    """Criteria of another benchmark that nothing here can check."""

    def ignores(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.ignore)

    def of_calls(self, calls: Sequence[MadeCall], tried: Sequence[MadeCall]) -> Iterator[str]:
        """`tried` also has the calls that a fault or their arguments stopped."""
        done = [call for call in calls if not call.failed]
        for wanted in self.calls:
            count, (least, most) = sum(map(wanted.fits, done)), wanted.bounds
            if count < least or (most is not None and count > most):
                bound = least if count < least else most
                how = "" if least == most else "at least " if count < least else "at most "
                yield f"{wanted} went through {_times(count)}, and must {how}{_times(bound or 0)}."
        for pattern in self.never:
            if found := next(filter(pattern.fits, tried), None):
                yield f"{shown(found.name, found.arguments)} must never be called."
        firsts = [next((c.turn for c in done if step.fits(c)), None) for step in self.order]
        for index, (step, first) in enumerate(zip(self.order, firsts, strict=True)):
            if first is None:
                yield f"{step} never went through."
            elif index and (earlier := firsts[index - 1]) is not None and earlier > first:
                yield f"{step} came before {self.order[index - 1]}."

    def of_state(self, outcome: Outcome) -> Iterator[Difference]:
        things = {**outcome.files, **outcome.data}
        for path, wanted in self.state.items():
            yield from _unmet(_at(things, path), wanted, (path,))

    def of_words(self, said: str) -> Iterator[str]:
        yield from (f"The agent never said {w!r}." for w in self.says if not _mentions(said, w))
        yield from (f"The agent said {w!r}." for w in self.never_says if _mentions(said, w))


def shown(name: str, arguments: Mapping[str, Any]) -> str:
    return clip(f"{name}({', '.join(f'{k}={dumps(v)}' for k, v in arguments.items())})", 400)


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _holds(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, Mapping) and isinstance(value, Mapping):
        return all(_holds(value.get(key), part) for key, part in wanted.items())
    if isinstance(wanted, list) and isinstance(value, list):
        return len(value) == len(wanted) and all(map(_holds, value, wanted))
    if isinstance(wanted, str) and isinstance(value, str):
        return value == wanted or fnmatchcase(value, wanted)
    return same(value, wanted)


def _at(value: Any, path: str) -> Any:
    """The value at a dotted path. A key may hold dots, and a row of a list is named by a value."""
    parts = path.split(".")
    for cut in range(len(parts), 0, -1):
        inner = _child(value, ".".join(parts[:cut]))
        if inner is not ABSENT:
            return _at(inner, ".".join(parts[cut:])) if parts[cut:] else inner
    return ABSENT


def _child(value: Any, key: str) -> Any:
    if isinstance(value, Mapping):
        return value.get(key, ABSENT)
    if not isinstance(value, list):
        return ABSENT
    if index := re.fullmatch(r"\[(-?\d{1,9})\]", key):
        return value[int(index[1])] if -len(value) <= int(index[1]) < len(value) else ABSENT
    rows = [row for row in value if isinstance(row, Mapping) and row]
    named = (
        (place, number)
        for number, row in enumerate(rows)
        for place, name in enumerate(row.values())
        if type(name) in (str, int) and str(name) == key
    )
    return ABSENT if (first := min(named, default=None)) is None else rows[first[1]]


def _unmet(found: Any, wanted: Any, path: KeyPath) -> Iterator[Difference]:
    """A mapping asks only for the keys that it has, and null for nothing to be there."""
    if isinstance(wanted, Mapping) and wanted and isinstance(found, Mapping | list):
        for key, part in wanted.items():
            yield from _unmet(_at(found, key), part, (*path, key))
    elif isinstance(wanted, list) and isinstance(found, list) and len(found) == len(wanted):
        for index, (item, part) in enumerate(zip(found, wanted, strict=True)):
            yield from _unmet(item, part, (*path, index))
    elif not same(None if found is ABSENT else found, wanted):
        yield Difference(path, wanted, found)


def _mentions(text: str, words: str) -> bool:
    """In any case and spacing. A number must stand whole, with or without commas."""
    text, words = (
        " ".join(re.sub(r"(?<=\d),(?=\d{3})", "", each).casefold().split())
        for each in (text, words)
    )
    before = r"(?<!\d)(?<!\d\.)" if words[:1].isdigit() else ""
    after = r"(?!\d|\.\d*[1-9])" if words[-1:].isdigit() else ""
    if re.fullmatch(r"\D*\d+\.\d+", words):  # 120.50 is 120.5, and 120.0 is 120
        words, after = words.rstrip("0").removesuffix("."), r"(?!\.?\d*[1-9])"
        after += "" if "." in words else r"(?!\d)"
    return re.search(before + re.escape(words) + after, text) is not None
