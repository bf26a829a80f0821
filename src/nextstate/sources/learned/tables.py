"""A backend's tables, and recognising their records in a result."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field

from nextstate.core.jsonio import dumps
from nextstate.core.validation import Record
from nextstate.sim.records import Edit, KeyPath, Records, differences, edited
from nextstate.sources.learned import functions


class RecordTable(Record):
    path: list[str] = Field(min_length=1)
    """Where it is in the records: a list of rows, or a mapping from keys to rows."""
    key: list[str] = Field(default_factory=list)
    """The fields that identify a row. A mapping's rows may have none."""
    fields: list[str] = Field(default_factory=list)
    """A row's fields, by which rows are recognised in results."""
    plausible: str | None = None
    """For a table that logs showed only in part: what the key of an unseen row looks like."""
    below: int | None = None
    """New rows are numbered from here, so no unseen row has a key as high."""

    @cached_property
    def field_set(self) -> frozenset[str]:
        return frozenset(self.fields)

    def rows(self, records: Records) -> Any:
        rows: Any = records
        for name in self.path:
            rows = functions.item_or_none(rows, name)
        return rows

    def key_of(self, row: Mapping[str, Any]) -> str:
        """A row with no key is known by all that it holds."""
        return "\t".join(str(row.get(name)) for name in self.key) if self.key else dumps(row)

    def place(self, records: Records, key: str) -> KeyPath | None:
        """Where the row with this key is; None if there is none."""
        rows = self.rows(records)
        if not isinstance(rows, list):
            return (*self.path, key) if rows is not None and key in rows else None
        pairs = [part for pair in zip(self.key, key.split("\t"), strict=False) for part in pair]
        try:
            at = functions.position(rows, *pairs) if pairs else [*map(dumps, rows)].index(key)
        except (KeyError, ValueError):
            return None
        return (*self.path, at)

    def row(self, records: Records, key: str) -> Any:
        place = self.place(records, key)
        return None if place is None else self.rows(records)[place[-1]]

    def insertion(self, records: Records, key: str, row: dict[str, Any]) -> Edit:
        rows = self.rows(records)
        return Edit((*self.path, len(rows) if isinstance(rows, list) else key), row)

    def may_hold(self, key: Any) -> bool:
        """Whether a row that the records lack may exist all the same."""
        if self.plausible is None or not re.fullmatch(self.plausible, str(key)):
            return False
        return self.below is None or int(re.sub(r"\D", "", str(key)) or 0) < self.below


@dataclass(frozen=True, slots=True)
class Sighting:
    """A record, or some of its fields, as a result showed it."""

    table: str
    key: str
    fields: dict[str, Any]


def sightings(
    value: Any, tables: Mapping[str, RecordTable], named: Mapping[str, Any] = {}
) -> Iterator[Sighting]:
    """The records in a result. `named` has the key that the call gave for each table."""
    if isinstance(value, list):
        for each in value:
            yield from sightings(each, tables)
    if not isinstance(value, dict) or not value:
        return
    best: tuple[float, str, str] | None = None
    for name, table in tables.items():
        share = len(table.field_set & value.keys()) / len(value)
        has_key = all(type(value.get(field)) in (str, int) for field in table.key)
        if table.key and has_key and share >= 0.6 and share * len(value) >= 2:
            key = table.key_of(value)
        elif name in named and share >= 0.8:
            key = str(named[name])
        elif not table.key and value.keys() == table.field_set and not named:
            key = table.key_of(value)
        else:
            continue
        best = max(best or (0, "", ""), (share, name, key))
    if best is None:
        for each in value.values():
            yield from sightings(each, tables, named)
    else:
        known = tables[best[1]].field_set
        yield Sighting(best[1], best[2], {k: v for k, v in value.items() if k in known})


def absorbed(
    records: Records, seen: list[Sighting], tables: Mapping[str, RecordTable]
) -> list[Edit]:
    """The edits that make the records agree with what a result showed."""
    edits: list[Edit] = []
    for sighting in seen:
        table = tables[sighting.table]
        if not table.key and sighting.key[:1] == "{" and not isinstance(table.rows(records), list):
            continue  # nothing says which of the mapping's rows it is
        if (place := table.place(records, sighting.key)) is not None:
            old = table.row(records, sighting.key)
            made = list(differences(old, {**old, **sighting.fields}, place))
        elif len(sighting.fields) >= 0.6 * len(table.fields):
            made = [table.insertion(records, sighting.key, sighting.fields)]
        else:
            continue
        records, edits = edited(records, made), edits + made
    return edits
