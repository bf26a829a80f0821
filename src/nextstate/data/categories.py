"""How much a turn teaches: four statistics, seven loss categories, and how much of each to keep."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from nextstate.core.trajectory import Action
from nextstate.domains.terminal import PROMPT, typed

KEEP_RATIOS: Mapping[str, float] = {
    "retrieval": 1.0,
    "expansion": 1.0,
    "action": 1.0,
    "transform": 0.5,
    "boilerplate": 0.1,
    "echo": 0.05,
    "other": 1.0,
}
"""The share of each category's turns that count in the loss."""

SHORT = 80
"""An observation of at most this many characters is short."""

_WORD = re.compile(r"\w+")
_PROMPT_ENDS = ("# ", "$ ", "> ", "% ", "... ")


class Statistics(NamedTuple):
    """With A and O the sets of lower-cased words in the action and in the observation."""

    overlap: float
    """The share of A that is in O."""
    novelty: float
    """The share of O that is not in A."""
    jaccard: float
    length_ratio: float
    """Characters of the observation for each of the action."""
    length: int
    """Characters of the observation."""

    @property
    def category(self) -> str:
        """The signatures overlap, so the narrower are tried first."""
        overlap, novelty, _, ratio, length = self
        if overlap >= 0.7 and novelty < 0.3:
            return "echo"
        if overlap >= 0.5 and novelty < 0.5:
            return "boilerplate"
        if novelty < 0.5:
            return "transform" if ratio < 1 else "other"
        if overlap >= 0.5 and ratio > 1.5:
            return "expansion"
        if novelty >= 0.6 and ratio > 1:
            return "retrieval"
        return "action" if ratio <= 1 or length <= SHORT else "other"


def turn_statistics(domain: str, action: Action, observation: str) -> Statistics:
    """The statistics of any turn that a trajectory file can hold."""
    sent = action_text(domain, action)
    seen = _without_echo(observation, sent) if domain == "terminal" else observation
    asked, answered = set(_WORD.findall(sent.lower())), set(_WORD.findall(seen.lower()))
    shared = len(asked & answered)
    return Statistics(
        overlap=shared / max(len(asked), 1),
        # Silence repeats nothing, and says that the action succeeded.
        novelty=(len(answered) - shared) / len(answered) if answered else 1.0,
        jaccard=shared / max(len(asked) + len(answered) - shared, 1),
        length_ratio=len(seen) / max(len(sent), 1),
        length=len(seen),
    )


def action_text(domain: str, action: Action) -> str:
    """What an action says, without the keys, quotes and escapes of its envelope."""
    if isinstance(action, str):
        return action
    if domain == "terminal":
        try:
            return typed(action).removesuffix("\n")
        except (KeyError, TypeError):  # a file may hold actions that the domain would refuse
            return _flatten(action)
    if isinstance(action, dict) and "name" in action:
        name, arguments = action["name"], action.get("arguments", "")
        if name == "bash" and isinstance(arguments, dict) and "command" in arguments:
            return _flatten(arguments["command"])
        return f"{name} {_flatten(arguments)}".rstrip()
    return _flatten(action)


def _flatten(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return " ".join([f"{key} {_flatten(value[key])}" for key in sorted(value)])
    if isinstance(value, list):
        return " ".join(map(_flatten, value))
    return "null" if value is None else str(value)


def _without_echo(screen: str, sent: str) -> str:
    """A screen's output. Unlike `Terminal.unframe`, it finds commands typed between outputs."""
    awaited = [line.strip() for line in reversed(sent.split("\n")) if line.strip()]
    output = []
    for line in screen.split("\n"):
        if awaited and _echoes(line.rstrip(), awaited[-1]):
            awaited.pop()
        elif not PROMPT.match(line):
            output.append(line)
    return "\n".join(output).strip("\r\n")


def _echoes(line: str, command: str) -> bool:
    before = line.removesuffix(command)
    return before != line and (not before or f"{before.rstrip()} ".endswith(_PROMPT_ENDS))
