"""Answering a read from a real trace, where it is safe to."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from nextstate.core.env import Observation
from nextstate.core.jsonio import dumps, scalars
from nextstate.core.masking import Masker, has_placeholder
from nextstate.core.masking.placeholders import PLACEHOLDER, keyed_placeholder
from nextstate.core.trajectory import Context, Trajectory, Turn
from nextstate.domains.base import Call, Domain
from nextstate.domains.toolbox import Toolbox
from nextstate.sim.records import Records
from nextstate.sim.source import Answered, Step
from nextstate.sim.spec import WorldSpec
from nextstate.sim.state import Copied
from nextstate.sources.recordings.agreement import DataIndex

_SEPARATOR = re.compile(r"""[\s"'=&?:;,/@]""")


def _key(name: str, arguments: Mapping[str, Any]) -> tuple[str, str]:
    return name, json.dumps(arguments, sort_keys=True)


def _setting(context: Context) -> tuple[str, str]:
    return context.instruction.strip(), context.initial_state.strip()


class Recordings:
    """Reads whose recorded results all agree, and were seen at least once before any write."""

    def __init__(
        self,
        domain: Domain,
        tools: Toolbox,
        examples: Iterable[Trajectory],
        data: dict[str, Any],
    ) -> None:
        """`data` is the world's own, which the examples are checked against."""
        self._data = data
        results: dict[tuple[str, str], list[Turn]] = defaultdict(list)
        settings: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
        for trajectory in examples:
            # An episode that a recording can answer has no files, and only the world's data.
            own_data = trajectory.meta.get("data", self._data)
            untouched = not trajectory.meta.get("files") and own_data == self._data
            for turn in trajectory.turns:
                call = domain.call(turn.action)
                untouched = untouched and not tools.may_write(call.name)
                if turn.source in ("real", "recording") and not tools.may_write(call.name):
                    key = _key(call.name, call.arguments)
                    results[key].append(turn)
                    if untouched:
                        settings[key].add(_setting(trajectory.context))
        self._known = {
            key: (turns[0], settings[key])
            for key, turns in results.items()
            if len({turn.observation for turn in turns}) == 1
            and (len(turns) > 1 or not turns[0].is_error)  # one failure may have been a passing one
        }
        self._placeholders = {
            found for _, text in self._known for found in PLACEHOLDER.findall(text)
        }

    @cached_property
    def _index(self) -> DataIndex:
        return DataIndex(self._data)

    def find(self, call: Call, context: Context, data: Records) -> Turn | None:
        """The recorded turn, if it was made under this instruction and state, and fits the data."""
        key = _key(call.name, call.arguments)
        if key not in self._known and self._placeholders:
            key = _key(call.name, self._masked(dict(call.arguments)))
        turn, settings = self._known.get(key, (None, set()))
        if turn is None or _setting(context) not in settings:
            return None
        if data is not self._data and data != self._data:
            return None
        return turn if not data or self._index.allows(call, turn) else None

    def _masked(self, arguments: dict[str, Any]) -> Any:
        """As they were recorded. A secret may have been recognised elsewhere in the recording."""
        pieces = {p for text in scalars(arguments) for p in (text, *_SEPARATOR.split(text))}
        known = [piece for piece in pieces if keyed_placeholder(piece) in self._placeholders]
        return Masker().mask(arguments, known)


class RecordingSource:
    """Its state is whether the episode has called a tool that may write."""

    def __init__(self, world: WorldSpec) -> None:
        self._recordings = Recordings(world.domain, world.tools, world.examples, world.data)

    def start(self, spec: WorldSpec) -> bool:
        return False

    def answer(self, has_written: bool, step: Step) -> Answered[bool]:
        # Nothing says what a write touches, so after any write no recording can be trusted.
        if has_written or step.spec.tools.may_write(step.call.name):
            return None
        turn = self._recordings.find(step.call, step.spec.context, step.state.records)
        if turn is None or _seen_otherwise(step, turn):
            return None
        structured, schema = turn.structured, step.spec.tools[step.call.name].output
        if schema is not None and not turn.is_error:
            structured = schema.structured(turn.observation) if structured is None else structured
            if schema.problem(structured):
                return None
        step.explain(Copied(turn.action, False))
        is_masked = has_placeholder(turn.observation) or has_placeholder(dumps(structured))
        sure = None if is_masked else 1.0
        return Observation(turn.observation, turn.is_error, "recording", structured, sure), False

    def observe(self, has_written: bool, step: Step, turn: Turn) -> bool:
        """Even a write that reports an error may have done part of its work."""
        return has_written or step.spec.tools.may_write(step.call.name)


def _seen_otherwise(step: Step, recorded: Turn) -> bool:
    """Whether this call has had another result, as it may in a resumed or forked episode."""
    turns = (past.turn for past in step.state.history)
    return any(t.action == step.action and t.observation != recorded.observation for t in turns)
