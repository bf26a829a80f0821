"""A backend made of learned rules: what it answers, how sure it is, and what it keeps."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nextstate.core.env import least
from nextstate.core.jsonio import scalars
from nextstate.core.masking import has_placeholder
from nextstate.sim.records import Edit, Records, edited
from nextstate.sources.learned import printing
from nextstate.sources.learned.nearest import LoggedResults, says_missing
from nextstate.sources.learned.rules import Applied, Chance, Nearest, RuleBook, apply
from nextstate.sources.learned.tables import Sighting, absorbed

Arguments = Mapping[str, Any]
_TOKEN = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Memory:
    """What an episode has made of the records, beside their contents."""

    keys: Mapping[str, Chance] = field(default_factory=dict)
    """Records that rest on a guess, with its confidence."""
    tables: Mapping[str, Chance] = field(default_factory=dict)
    """The same for which rows a table has."""
    settled: frozenset[str] = frozenset()
    """Keys for which it is decided whether their records exist."""
    has_written: bool = False


@dataclass(frozen=True)
class BackendReply:
    text: str
    is_error: bool
    confidence: Chance
    how: Applied | str
    """The rule's work, or which logged result it is: `same_call` or `adapted`."""

    @property
    def is_guess(self) -> bool:
        """Whether it, or its effect, does not follow from the records."""
        return isinstance(self.how, str) or self.how.is_assumed or self.how.rule.unproven


class Backend:
    def __init__(
        self, book: RuleBook, logged: LoggedResults, prefers_logs: Callable[[Nearest, float], bool]
    ) -> None:
        """`prefers_logs` says whether a logged result that is right this often beats the model."""
        self.book = book
        self._logged = logged
        self._prefers_logs = prefers_logs

    def answer(
        self, memory: Memory, records: Records, name: str, arguments: Arguments
    ) -> BackendReply | None:
        if (tool := self.book.tools.get(name)) is None:
            return None
        nearest, reply = tool.nearest, None
        if nearest and nearest.first and not memory.has_written:
            reply = self.from_logs(name, arguments, "same_call")
        if reply is None and (done := apply(self.book, name, arguments, records, memory.settled)):
            chance = done.rule.if_assumed if done.is_assumed else done.rule.confidence
            reply = BackendReply(done.text, done.rule.error, chance, done)
        for way in ("same_call", "adapted") if reply is None and nearest else ():
            found = self.from_logs(name, arguments, way)
            if (
                reply is None
                and found
                and nearest
                and self._prefers_logs(nearest, found.confidence or 0)
            ):
                reply = found
        return reply and replace(reply, confidence=self._confidence(memory, name, arguments, reply))

    def from_logs(self, name: str, arguments: Arguments, way: str) -> BackendReply | None:
        look = self._logged.same_call if way == "same_call" else self.adapted
        if (found := look(name, arguments)) is None:
            return None
        text, is_error = found
        return BackendReply(text, is_error, getattr(self.book.tools[name].nearest, way, None), way)

    def adapted(self, name: str, arguments: Arguments) -> tuple[str, bool] | None:
        return self._logged.adapted(name, arguments, self.may_exist(name, arguments))

    def may_exist(self, name: str, arguments: Arguments) -> bool:
        """A plausible key is taken to exist."""
        given = self.book.keys_given(name, arguments)
        return any(self.book.tables[table].may_hold(key) for table, key in given)

    def _confidence(
        self, memory: Memory, name: str, arguments: Arguments, reply: BackendReply
    ) -> Chance:
        if has_placeholder(reply.text):
            return None
        chances = [reply.confidence]
        chances += [memory.tables[t] for t in self.book.tools[name].scanned if t in memory.tables]
        if memory.keys or self.book.disputed:
            shown = self.book.shown(name, arguments, printing.read(reply.text)[1])
            for key in {*scalars(dict(arguments)), *(sighting.key for sighting in shown)}:
                chances += [
                    known[key] for known in (memory.keys, self.book.disputed) if key in known
                ]
        return least(chances)

    def edits_of(
        self,
        memory: Memory,
        records: Records,
        name: str,
        arguments: Arguments,
        text: str,
        is_error: bool,
        is_fact: bool,
    ) -> list[Edit]:
        """What a turn that no rule answered did to the records, or showed of them."""
        done = apply(self.book, name, arguments, records, memory.settled)
        edits = followed(done, text, is_error)
        shown = [] if is_error else self.book.shown(name, arguments, printing.read(text)[1])
        records = edited(records, edits)
        if not is_fact:
            given = set(scalars(dict(arguments)))
            writes = name not in self.book.tools or not self.book.tools[name].only_reads
            kept = (self._guessed(records, s, writes, s.key in given) for s in shown)
            shown = [sighting for sighting in kept if sighting is not None]
        return edits + absorbed(records, shown, self.book.tables)

    def _guessed(
        self, records: Records, seen: Sighting, writes: bool, is_named: bool
    ) -> Sighting | None:
        """A guess may change the record that a write names. Elsewhere it only fills gaps."""
        table = self.book.tables[seen.table]
        if (row := table.row(records, seen.key)) is None:
            return seen if writes or table.may_hold(seen.key) else None
        if writes and is_named:
            return seen
        return replace(seen, fields={k: v for k, v in seen.fields.items() if k not in row})

    def chance_of_no_effect(self, name: str) -> Chance:
        """For a real turn that the rules made no edit for."""
        rules = self.book.tools[name].rules if name in self.book.tools else []
        return 1.0 if rules and rules[-1].reply and not any(rule.do for rule in rules) else None

    def remembered(
        self,
        memory: Memory,
        name: str,
        arguments: Arguments,
        text: str,
        is_error: bool,
        edits: list[Edit],
        chance: Chance,
    ) -> Memory:
        """The memory after a turn. `chance` is how sure it is that `edits` are all that it did."""
        named = {str(key) for _, key in self.book.keys_given(name, arguments)}
        if chance != 1 and says_missing(text):  # a guess that a plausible record does not exist
            given = self.book.keys_given(name, arguments)
            new = {str(k) for table, k in given if self.book.tables[table].may_hold(k)}
            memory = replace(
                memory, keys=dict.fromkeys(new - memory.settled, chance) | {**memory.keys}
            )
        if named and (edits or says_missing(text)):
            memory = replace(memory, settled=memory.settled | named)
        tool = self.book.tools.get(name)
        writes = not is_error and (tool is None or not tool.only_reads)
        if tool and not is_error and any(rule.unproven for rule in tool.rules):
            chance = None
        is_harmless = (
            tool and tool.rules and tool.rules[-1].reply and not edits and chance is not None
        )
        if not edits and (not writes or is_harmless):
            return memory
        if chance == 1:
            return replace(memory, has_written=memory.has_written or writes)
        shown = self.book.shown(name, arguments, printing.read(text)[1])
        keys = {*scalars(dict(arguments)), text[:200], *(sighting.key for sighting in shown)}
        if not writes:  # a read that filled a gap says nothing of what else it names
            keys = named or {sighting.key for sighting in shown}
        tables = {str(edit.path[0]) for edit in edits if writes}
        if writes and not edits:
            tables = {self.book.tables[table].path[0] for table in self.book.named(name, arguments)}
        return Memory(
            {**memory.keys, **{key: least([memory.keys.get(key, 1), chance]) for key in keys}},
            {**memory.tables, **{t: least([memory.tables.get(t, 1), chance]) for t in tables}},
            memory.settled,
            memory.has_written or writes,
        )


def followed(done: Applied | None, text: str, is_error: bool) -> list[Edit]:
    """A rule's edits, if the call went as the rule says. Ids and times are the real result's."""
    if done is None or is_error:
        return []
    if done.text == text:
        return done.edits
    ours, theirs = _TOKEN.findall(done.text), _TOKEN.findall(text)
    swaps = {a: b for a, b in zip(ours, theirs, strict=False) if a != b}
    if len(ours) != len(theirs) or not all(re.search(r"\d", a + b) for a, b in swaps.items()):
        return []

    def swapped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: swapped(each) for key, each in value.items()}
        if type(value) is int and swaps.get(str(value), "").isdecimal():
            return int(swaps[str(value)])
        return swaps.get(value, value) if type(value) is str else value

    return [
        Edit(
            tuple(k if type(k) is int else swapped(k) for k in e.path), swapped(e.value), e.removed
        )
        for e in done.edits
    ]
