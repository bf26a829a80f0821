"""The rules file, and applying a tool's rules to a call."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from nextstate.core.errors import InputError, suggest
from nextstate.core.validation import Record, check_format, located, validate
from nextstate.core.yamlio import read_yaml
from nextstate.sim.records import Edit, Records, edited, plain
from nextstate.sources.learned import language, printing
from nextstate.sources.learned.language import FAILURES
from nextstate.sources.learned.tables import RecordTable, Sighting, sightings

FORMAT = 1
Chance = float | None


class Rule(Record):
    when: str | None = None
    """A condition. Without one, the rule always fits."""
    do: list[str] = Field(default_factory=list)
    """Statements that change the records."""
    reply: str | None = None
    """An expression for the result's text. Without one, the call is declined."""
    structured: str | None = None
    """An expression for the result as JSON, for a tool with an output schema."""
    error: bool = False
    """Whether the result is an error."""
    confidence: Chance = Field(default=None, ge=0, le=1)
    """The share of held-out calls that it got right."""
    if_assumed: Chance = Field(default=None, ge=0, le=1)
    """The confidence where the call names a record that no log showed."""
    unproven: bool = False
    """No logged call showed what it does to the records, so those that it names become guesses."""


class Nearest(Record):
    """How often a logged result was right on held-out calls that no rule answered."""

    same_call: Chance = Field(default=None, ge=0, le=1)
    """For the result of the very same call."""
    adapted: Chance = Field(default=None, ge=0, le=1)
    """For that of the most similar call, with this call's values put in."""
    first: bool = False
    """Before any write, the result of the very same call comes before the rules."""
    model: Chance = Field(default=None, ge=0, le=1)
    """How often the model called `model_name` was right, if one was measured."""
    model_name: str | None = None
    """The model that was measured."""


class ToolRules(Record):
    names: dict[str, str] = Field(default_factory=dict)
    """The arguments that are keys, with their tables."""
    only_reads: bool = False
    """It changes no record."""
    let: dict[str, str] = Field(default_factory=dict)
    """Named expressions. Each may use those before it."""
    rules: list[Rule] = Field(default_factory=list)
    """The first whose `when` holds answers."""
    nearest: Nearest | None = None
    """How well a logged result does where no rule answers."""

    @cached_property
    def scanned(self) -> frozenset[str]:
        """The tables that it goes through, and does not only look a key up in."""
        text = " ".join([*self.let.values(), *(rule.reply or "" for rule in self.rules)])
        text = re.sub(r"(next_id|free_id)\((column|keys)\(db", "", text)
        found = re.findall(r"\bdb(?:\.(\w+)\b|\['([^']*)'\])(?!\[[^:])", text)
        return frozenset(name or quoted for name, quoted in found)


class RuleBook(Record):
    format: int = FORMAT
    """1."""
    tables: dict[str, RecordTable] = Field(default_factory=dict)
    """Each table, by name."""
    disputed: dict[str, float] = Field(default_factory=dict)
    """Keys of records on which the logs disagree, with the share that backs the stored version."""
    tools: dict[str, ToolRules] = Field(default_factory=dict)
    """Each tool, by name."""

    def reading_text(self) -> str:
        """Every expression that reads: the conditions, the replies and the named values."""
        rules = (f"{r.when} {r.reply}" for tool in self.tools.values() for r in tool.rules)
        return " ".join([*rules, *(s for tool in self.tools.values() for s in tool.let.values())])

    def named(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The first key that a call gives for each table."""
        return dict(reversed(self.keys_given(name, arguments)))

    def keys_given(self, name: str, arguments: Mapping[str, Any]) -> list[tuple[str, Any]]:
        """Each key among a call's arguments, after its table."""
        names = self.tools[name].names if name in self.tools else {}
        given = ((table, arguments.get(argument)) for argument, table in names.items())
        return [(table, key) for table, key in given if type(key) in (str, int)]

    def shown(self, name: str, arguments: Mapping[str, Any], value: Any) -> list[Sighting]:
        return list(sightings(value, self.tables, self.named(name, arguments)))


@dataclass(frozen=True, slots=True)
class Applied:
    """What a rule made of a call."""

    rule: Rule
    text: str
    structured: Any
    edits: list[Edit]
    is_assumed: bool
    names: dict[str, Any]
    """The variables that it was computed with."""


def apply(
    book: RuleBook,
    name: str,
    arguments: Mapping[str, Any],
    records: Records,
    settled: Collection[str] = (),
) -> Applied | None:
    """The first rule that fits a call; None if there is none, or it cannot be computed.

    A plausible key that a partly seen table lacks is taken to exist, unless it is `settled`.
    """
    if (tool := book.tools.get(name)) is None or not tool.rules:
        return None
    assumed = list(assumptions(book, name, arguments, records, settled))
    names = language.variables(edited(records, assumed), arguments)
    failed: dict[str, None] = {}
    for variable, definition in tool.let.items():
        try:
            names[variable] = language.evaluate(definition, names)
        except (*FAILURES, NameError):
            failed[variable] = None  # and so does whatever is made of it
    names |= failed
    rule = next((r for r in tool.rules if r.when is None or language.holds(r.when, names)), None)
    if rule is None or rule.reply is None:
        return None
    if failed:  # a condition may test for what is missing, but a reply may not show it
        names = {k: v for k, v in names.items() if v is not None or k not in tool.let}
    try:
        text = names["text"] = str(language.evaluate(rule.reply, names))
        structured = rule.structured and plain(language.evaluate(rule.structured, names))
        edits = language.effects(rule.do, names, tool.let)
    except (*FAILURES, NameError):
        return None
    if any(_shows_a_gap(book, name, arguments, names["db"], text)):
        return None
    return Applied(rule, text, structured, assumed + edits, bool(assumed), names)


def _shows_a_gap(
    book: RuleBook, name: str, arguments: Mapping[str, Any], records: Records, text: str
) -> Iterator[bool]:
    """Whether a reply shows an assumed record as if its few known fields were all of it."""
    for table_name, key in book.keys_given(name, arguments):
        table = book.tables[table_name]
        row = table.row(records, str(key)) if table.plausible else None
        if row is not None and len(row) < 0.6 * len(table.fields):
            value = printing.read(text)[1]
            for shown in [value, *value.values()] if isinstance(value, dict) else ():
                yield isinstance(shown, dict) and row.keys() <= shown.keys()


def assumptions(
    book: RuleBook,
    name: str,
    arguments: Mapping[str, Any],
    records: Records,
    settled: Collection[str],
) -> Iterator[Edit]:
    for table_name, key in book.keys_given(name, arguments):
        table = book.tables[table_name]
        if str(key) not in settled and table.may_hold(key) and not table.place(records, str(key)):
            yield (edit := table.insertion(records, str(key), dict.fromkeys(table.key, key)))
            records = edited(records, [edit])


def read_rules(path: Path) -> RuleBook:
    """A rules file, with every expression checked, since people edit it."""
    document = read_yaml(path)
    check_format(document.value, FORMAT, document.locate)
    book = validate(RuleBook, document.value, document.locate)
    for name, tool in book.tools.items():
        known = ["db", "args"]
        for table in tool.names.values():
            if table not in book.tables:
                where = document.locate(["tools", name, "names"])
                raise InputError(f"{where}: unknown table {table!r}. {suggest(table, book.tables)}")
        for variable, definition in tool.let.items():
            with located(document.locate(["tools", name, "let", variable])):
                _check(definition, known)
            known.append(variable)
        for index, rule in enumerate(tool.rules):
            with located(document.locate(["tools", name, "rules", index])):
                for source in filter(None, [rule.when, rule.reply, rule.structured]):
                    _check(source, [*known, "text"])
                for source in rule.do:
                    _check(source, [*known, "text"], "exec")
    return book


def _check(source: str, known: list[str], mode: str = "eval") -> None:
    language.statements(source) if mode == "exec" else language.compiled(source)
    nodes = list(ast.walk(ast.parse(source.strip(), mode=mode)))
    loops = (node.target for node in nodes if isinstance(node, ast.For | ast.comprehension))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    known = [*known, *map(ast.unparse, loops)]
    for node in nodes:
        if isinstance(node, ast.Name) and id(node) not in called and node.id not in known:
            raise InputError(f"unknown name {node.id!r}. {suggest(node.id, known)}")
