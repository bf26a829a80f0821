"""Failures injected in code, so that they follow from the seed and not from the model."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from nextstate.core.env import Observation
from nextstate.core.validation import Record
from nextstate.domains.base import Call, Domain
from nextstate.domains.screens import ScreenDomain
from nextstate.domains.swe import Swe
from nextstate.domains.terminal import CONTROL_KEY, Terminal, keystrokes
from nextstate.sim import tape as tapes
from nextstate.sim.commands import invocations
from nextstate.sim.state import PendingAction

Kind = Literal[
    "timeout",
    "rate_limit",
    "server_error",
    "permission_denied",
    "network_error",
    "disk_full",
    "partial_write",
    "lost_reply",
    "stale_read",
    "truncated",
    "paginated",
    "malformed",
    "latency",
    "custom",
]
_ANSWERED = ("stale_read", "truncated", "paginated", "malformed", "latency")
BLOCKING = tuple(k for k in get_args(Kind) if k not in (*_ANSWERED, "lost_reply", "partial_write"))
_PREPARATIONS = ("cd", "pushd", "export", "set", "source", ".")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|#.*""")


class Fault(Record):
    kind: Kind = "custom"
    """What goes wrong."""
    tool: str = "*"
    """A name or glob: a tool, a program, or on a screen a verb such as `click`."""
    match: str | dict[str, Any] | None = None
    """Arguments with values or globs; or a regular expression, searched in the action's text."""
    probability: float = Field(default=1.0, ge=0, le=1)
    """The chance for each matching call."""
    nth: list[Annotated[int, Field(ge=1)]] | None = Field(default=None, min_length=1)
    """Only these matching calls: a number or a list, from 1."""
    times: int | None = Field(default=None, ge=1)
    """Strike at most this often."""
    text: str | None = None
    """What the agent sees, in place of the domain's own error."""
    seconds: float | None = Field(default=None, ge=0, le=3600)
    """A delay, for any kind. `latency` has 1 by default."""
    limit: int | None = Field(default=None, ge=1)
    """The characters that `truncated` keeps (half), or the items or lines of a page (a third)."""

    @field_validator("nth", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if value is None or isinstance(value, list | tuple) else [value]

    @field_validator("match")
    @classmethod
    def _compiles(cls, value: Any) -> Any:
        if isinstance(value, str):
            try:
                re.compile(value)
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"{value!r} is not a regular expression: {error}.") from None
        return value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "custom" and self.text is None:
            raise ValueError("a fault needs a 'kind', or a 'text' of its own.")
        if self.text is not None and self.kind in _ANSWERED:
            raise ValueError(f"a {self.kind} fault keeps the real result, so it takes no 'text'.")
        return self

    @property
    def blocks(self) -> bool:
        """Whether the action fails outright, and so has no effect."""
        return self.kind in BLOCKING

    @property
    def error(self) -> str:
        """Which of the domain's errors the agent sees."""
        return "timeout" if self.kind == "lost_reply" else self.kind

    def names(self, part: Call) -> bool:
        """Whether `tool` fits a program or verb. A program has one name in whichever folder."""
        name = part.name.rpartition("/")[2]
        spellings = (part.name, f"/{name}", f"./{name}") if "/" in self.tool else (name,)
        return any(fnmatchcase(spelling, self.tool) for spelling in spellings)

    def matches(self, call: Call) -> bool:
        """Whether `match` fits."""
        if isinstance(self.match, str):
            return re.search(self.match, str(call.arguments.get("command", call.text))) is not None
        return all(
            key in call.arguments and _fits(call.arguments[key], wanted)
            for key, wanted in (self.match or {}).items()
        )


def _fits(value: Any, wanted: Any) -> bool:
    if value == wanted:
        return True
    return isinstance(wanted, str) and isinstance(value, str) and fnmatchcase(value, wanted)


class Injector:
    def __init__(self, domain: Domain, faults: Sequence[Fault]) -> None:
        self._domain = domain
        self._faults = faults

    async def strike(
        self, step: PendingAction, can_be_stale: Callable[[], Awaitable[bool]] | None = None
    ) -> Fault | None:
        """Count the call, wait out any delay, and return the first fault that strikes it."""
        if not self._faults:
            return None
        counts = list(step.state.fault_counts or [(0, 0)] * len(self._faults))
        struck: Fault | None = None
        parts = self._parts(step)
        for index, fault in enumerate(self._faults):
            if self._target(fault, step.call, parts) is None:
                continue
            calls, strikes = counts[index][0] + 1, counts[index][1]
            is_free = fault.kind == "latency" or struck is None or struck.kind == "latency"
            if (
                is_free
                and (fault.nth is None or calls in fault.nth)
                and (fault.times is None or strikes < fault.times)
                and random.Random(f"{step.seed}:{index}:{calls}").random() < fault.probability
                and (fault.kind != "stale_read" or (can_be_stale and await can_be_stale()))
            ):
                strikes += 1
                struck = struck if fault.kind == "latency" and struck else fault
                delay = 1.0 if fault.seconds is None and fault.kind == "latency" else fault.seconds
                if delay and tapes.playing.get() is None:
                    await asyncio.sleep(delay)
            counts[index] = calls, strikes
        step.update(fault_counts=tuple(counts))
        return struck

    def _parts(self, step: PendingAction) -> list[Call]:
        """The programs of a command line, or the verbs of an action on a screen."""
        call, domain = step.call, self._domain
        if isinstance(domain, ScreenDomain):
            verbs = re.findall(r"\b(\w+)\(", _QUOTED.sub("", call.text))
            names = [call.name, *verbs] if call.name in verbs else [call.name]
            return [replace(call, name=name) for name in names]
        if isinstance(domain, Terminal):
            keys = (entry["keystrokes"] for entry in keystrokes(step.action))
            line = "".join("\n" if k == "Enter" or CONTROL_KEY.fullmatch(k) else k for k in keys)
        elif isinstance(domain, Swe) and call.name == "bash":
            line = str(call.arguments.get("command", ""))
        else:
            return []
        # A line may go on from earlier ones, as the body of a here-document does.
        begun = "".join(getattr(state, "unfinished", "") for state in step.state.sources)
        found = invocations(begun + line)
        earlier = invocations(begun) if begun else []
        parts = [
            Call(each.name, {**call.arguments, "command": each.text}, each.text)
            for each in found
            if each not in earlier
        ]
        return sorted(parts, key=lambda part: part.name in _PREPARATIONS)

    def _target(self, fault: Fault, call: Call, parts: Sequence[Call]) -> str | None:
        """The name of the tool, program or verb that a fault aims at, if the action has one."""
        domain, named = self._domain, [part for part in parts if fault.names(part)]
        if isinstance(domain, Terminal):
            is_whole = fault.tool == "*"
        else:
            is_whole = fnmatchcase(call.name, fault.tool)
        if isinstance(domain, Swe) and any(
            fnmatchcase(t["name"], fault.tool) for t in domain.tools
        ):
            # A tool's name, such as grep, does not mean the program too. When the tool is bash,
            # it is the tool that times out, and one of its programs that reports other errors.
            named = list(parts) if is_whole else []
            if is_whole and fault.error == "timeout":
                named = [replace(part, name=call.name) for part in parts]
        if exact := next(filter(fault.matches, named), None):
            return exact.name
        if (named or is_whole) and fault.matches(call):
            return (named or [call])[0].name
        return None

    def failure(self, step: PendingAction, fault: Fault) -> Observation:
        if fault.text is None:
            name = self._target(fault, step.call, self._parts(step)) or step.call.name
            text = self._domain.failure(fault.error, name, step.action, step.state.screen)
        else:
            text = self._domain.frame_error(fault.text, step.action, step.state.screen)
        return Observation(text, True, "fault", confidence=1.0, meta={"fault": fault.kind})
