"""Learned rules as a source."""

import json
from pathlib import Path

from nextstate.core.env import Observation
from nextstate.core.jsonio import dumps, scalars
from nextstate.core.trajectory import Turn
from nextstate.sim.records import plain
from nextstate.sim.source import Answered, Step
from nextstate.sim.spec import WorldSpec
from nextstate.sim.state import Copied
from nextstate.sources.learned.backend import Backend, BackendReply, Memory
from nextstate.sources.learned.nearest import LoggedResults
from nextstate.sources.learned.rules import Applied, Nearest, read_rules

_UNMEASURED_MODEL = 0.5
"""How often a model of the user's choice is taken to be right, where nobody measured it."""


class LearnedSource:
    def __init__(self, world: WorldSpec, rules: Path) -> None:
        turns = (t for example in world.examples for t in example.turns if t.source == "real")
        calls = ((world.domain.call(turn.action), turn) for turn in turns)
        self._logged = LoggedResults(
            (c.name, c.arguments, t.observation, bool(t.is_error)) for c, t in calls
        )

        def prefers_logs(nearest: Nearest, rate: float) -> bool:
            if nearest.model is not None and nearest.model_name == world.model.name_in_use:
                return rate >= nearest.model
            return world.model.is_starter or rate >= _UNMEASURED_MODEL

        self._backend = Backend(read_rules(rules), self._logged, prefers_logs)
        self.tools = self._backend.book.tools.keys()

    def start(self, spec: WorldSpec) -> Memory:
        return Memory()

    def answer(self, memory: Memory, step: Step) -> Answered[Memory]:
        name, arguments, records = step.call.name, step.call.arguments, step.state.records
        reply = self._backend.answer(memory, records, name, arguments)
        if reply is not None and not step.spec.guesses and reply.is_guess:
            return None
        if reply is None or (observation := _observation(step, reply)) is None:
            step.notes += self._notes(step)
            logged = self._logged.same_call(name, arguments)
            if name in self.tools and (found := logged or self._backend.adapted(name, arguments)):
                step.guess = found[0]
            return None
        if isinstance(reply.how, Applied):
            edits = reply.how.edits
            step.explain((reply.how.rule, self._backend.book.tools[name]))
        else:
            step.explain(
                self._copied(step) if reply.how == "adapted" else Copied(step.action, False)
            )
            edits = self._backend.edits_of(
                memory, records, name, arguments, reply.text, reply.is_error, False
            )
        if edits:
            step.write(edits)
        return observation, self._backend.remembered(
            memory, name, arguments, reply.text, reply.is_error, edits, reply.confidence
        )

    def observe(self, memory: Memory, step: Step, turn: Turn) -> Memory:
        call, is_error = step.call, bool(turn.is_error)
        is_fact = turn.source == "real" or turn.confidence == 1
        edits, chance = step.writes, turn.confidence
        # A rule or a handler that wrote nothing has no log of writes, and there is none to make.
        if edits is None and turn.source not in ("learned", "handler"):
            edits = self._backend.edits_of(
                memory,
                step.state.records,
                call.name,
                call.arguments,
                turn.observation,
                is_error,
                is_fact,
            )
            if edits:
                step.write(edits)
                chance = 1.0 if is_fact else chance
            elif turn.source == "model":
                chance = None  # it may have written what no result shows
            elif turn.source == "real":
                chance = self._backend.chance_of_no_effect(call.name)
        return self._backend.remembered(
            memory, call.name, call.arguments, turn.observation, is_error, edits or [], chance
        )

    def _copied(self, step: Step) -> Copied:
        name, arguments = step.call.name, step.call.arguments
        key = self._logged.nearest_key(name, arguments, self._backend.may_exist(name, arguments))
        return Copied({"name": name, "arguments": json.loads(key)}, True)

    def _notes(self, step: Step) -> list[str]:
        """Records that those of the call link to, and keys that are known not to exist."""
        book, records, notes = self._backend.book, step.state.records, []
        given = set(scalars(dict(step.call.arguments)))
        for name, key in book.keys_given(step.call.name, step.call.arguments):
            row = book.tables[name].row(records, str(key))
            if row is None and not book.tables[name].may_hold(key):
                notes.append(f"There is no record {key!r} in {name}.")
            links = [value for value in (row or {}).values() if type(value) is str]
            for other, table in book.tables.items():
                found = (
                    table.row(records, link) for link in links if link not in given and table.key
                )
                notes += [f"Linked, in {other}: {dumps(plain(f))[:2000]}" for f in found if f][:2]
        return notes


def _observation(step: Step, reply: BackendReply) -> Observation | None:
    """None if it would break the tool's output schema."""
    structured = reply.how.structured if isinstance(reply.how, Applied) else None
    tool = step.spec.tools.get(step.call.name)
    if tool is not None and tool.output is not None and not reply.is_error:
        structured = tool.output.structured(reply.text) if structured is None else structured
        if tool.output.problem(structured):
            return None
    return Observation(reply.text, reply.is_error, "learned", structured, reply.confidence)
