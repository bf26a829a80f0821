"""Finding the recorded turns that are most like an action."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rapidfuzz import fuzz, process

from nextstate.core.clipping import clip
from nextstate.core.jsonio import dumps, json_or
from nextstate.core.trajectory import Action, Trajectory
from nextstate.domains.base import Call, Domain, Example
from nextstate.domains.inference import infer_schema
from nextstate.domains.screens import ScreenDomain
from nextstate.domains.tools import ToolDomain
from nextstate.predict.adapting import swapped

MAX_EXAMPLE_CHARS = 2000
_COMPARED_CHARS = 1000
_SHORTLIST = 20


@dataclass(frozen=True, slots=True)
class RecordedExample:
    example: Example
    is_error: bool
    structured: Any = None


class ExampleIndex:
    def __init__(self, domain: Domain, trajectories: Iterable[Trajectory]) -> None:
        self._domain = domain
        self._turns: dict[str, list[RecordedExample]] = defaultdict(list)
        self._keys: dict[str, list[str]] = defaultdict(list)
        self._shapes: dict[str, dict[str, Any] | None] = {}
        seen = set()
        for trajectory in trajectories:
            screen = trajectory.context.initial_observation
            for turn in trajectory.turns:
                if turn.source in ("fault", "validation"):
                    continue
                call = domain.call(turn.action)
                before = screen if isinstance(domain, ScreenDomain) else ""
                screen = turn.observation
                if (identity := (call.name, call.text, before, turn.observation)) in seen:
                    continue
                seen.add(identity)
                failed = turn.is_error or domain.is_error(turn.action, turn.observation)
                example = Example(turn.action, turn.observation, before)
                self._turns[self._bucket(call)].append(
                    RecordedExample(example, bool(failed), turn.structured)
                )
                self._keys[self._bucket(call)].append(call.text[:_COMPARED_CHARS])

    def __bool__(self) -> bool:
        return bool(self._turns)

    def nearest(self, call: Call, screen: str, count: int) -> list[RecordedExample]:
        """The most similar turns, nearest first. A tool call is only like calls of that tool."""
        bucket = self._bucket(call)
        if bucket not in self._turns:
            return []
        turns, on_screen = self._turns[bucket], isinstance(self._domain, ScreenDomain)
        matches = process.extract(
            call.text[:_COMPARED_CHARS],
            self._keys[bucket],
            scorer=fuzz.ratio,
            limit=_SHORTLIST if on_screen else count,
        )
        if on_screen:
            start = screen[:_COMPARED_CHARS]
            matches.sort(
                key=lambda m: (
                    -m[1] - fuzz.ratio(start, turns[m[2]].example.screen[:_COMPARED_CHARS])
                )
            )
        return [turns[index] for _, _, index in matches[:count]]

    def copy_for(
        self, action: Action, screen: str, past: Sequence[Example], adapts: bool = False
    ) -> Example | None:
        """The most similar turn here or in an episode's `past`, its output framed for `action`.

        If it `adapts`, the output has this action's values in the place of that one's.
        """
        domain = self._domain
        call = domain.call(action)

        def nearness(example: Example) -> tuple[bool, float]:
            other = domain.call(example.action)
            texts = other.text[:_COMPARED_CHARS], call.text[:_COMPARED_CHARS]
            return other.name == call.name, fuzz.ratio(*texts)

        recorded = (found.example for found in self.nearest(call, screen, 1))
        if (best := max([*reversed(past), *recorded], key=nearness, default=None)) is None:
            return None
        output = domain.unframe(best.observation, best.action, screen)
        if adapts and not isinstance(domain, ScreenDomain):
            old, new = dict(domain.call(best.action).arguments), dict(call.arguments)
            output = swapped(output, old, new, by_word=True)
        return Example(best.action, domain.frame(output, action, screen), screen)

    def shape(self, call: Call) -> dict[str, Any] | None:
        """A tight schema for a tool whose successful results have all been JSON."""
        if not isinstance(self._domain, ToolDomain) or call.name == "bash":
            return None
        if call.name not in self._shapes and call.name in self._turns:
            turns = self._turns[call.name]
            values = [json_or(t.example.observation) for t in turns if not t.is_error]
            all_json = values and all(value is not None for value in values)
            self._shapes[call.name] = infer_schema(values, tight=True) if all_json else None
        return self._shapes.get(call.name)

    def wrapped(self, call: Call, text: str) -> dict[str, Any] | None:
        """The structured result that goes with a text, if the tool's have it as one field."""
        for turn in self._turns.get(call.name, [])[:_SHORTLIST]:
            shown = turn.example.observation
            for key, value in turn.structured.items() if isinstance(turn.structured, dict) else ():
                if value in (shown, json_or(shown, shown)):
                    return {**turn.structured, key: text if value == shown else json_or(text)}
        return None

    def _bucket(self, call: Call) -> str:
        return call.name if isinstance(self._domain, ToolDomain) else ""


def shortened(example: Example, limit: int = MAX_EXAMPLE_CHARS) -> Example:
    """An example within the limit. A JSON list loses items, and so stays JSON."""
    text = example.observation
    if len(text) > limit and isinstance(items := json_or(text), list):
        size, kept = 0, 0
        while kept < len(items) and (size := size + len(dumps(items[kept])) + 2) <= limit:
            kept += 1
        text = dumps(items[: max(kept, 1)])
    return Example(example.action, clip(text, limit), clip(example.screen, limit))
