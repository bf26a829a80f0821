"""An episode's records as tables, and what a turn did to them."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from nextstate.core.clipping import clip
from nextstate.core.errors import brief, suggest
from nextstate.core.jsonio import dumps
from nextstate.serve.errors import NotFoundError
from nextstate.serve.schemas import RecordChange, Row, ShownTable
from nextstate.sim.episode import Episode
from nextstate.sim.records import KeyPath, Records, differences, edited, logged_edits, plain

MAX_ROWS, MAX_COLUMNS, MAX_CHANGES = 50, 30, 50
_MAX_CHARS = 500
_LOOSE = "(values)"
"""The table of what stands in no other."""


def table_of(episode: Episode, name: str | None, find: str) -> ShownTable:
    tables, first = _tables(episode.state.records), _tables(episode.spec.data)
    if name is None:
        written = (n for n in tables if n != _LOOSE and tables[n] is not first.get(n))
        name = next(written, next(iter(tables), None))
    elif name not in tables:
        raise NotFoundError(f"There is no table {brief(name)}. {suggest(name, tables)}")
    table, old = tables.get(name or "", []), first.get(name or "", [])
    unchanged = {id(row) for row in (old.values() if isinstance(old, Mapping) else old)}
    rows: list[tuple[bool, dict[str, Any]]] = []
    for key, row in table.items() if isinstance(table, Mapping) else ((None, r) for r in table):
        cells = dict(row) if isinstance(row, Mapping) else {"value": row}
        cells = cells if key is None or key in cells.values() else {"key": key} | cells
        if not find or find.lower() in dumps(plain(cells)).lower():
            is_new = id(row) not in unchanged if key is None else key not in old or old[key] != row
            rows.append((is_new, cells))
    shown = sorted(rows, key=lambda row: not row[0])[:MAX_ROWS]
    columns = list(dict.fromkeys(key for _, cells in shown for key in cells))[:MAX_COLUMNS]
    return ShownTable(
        tables={each: len(rows) for each, rows in tables.items()},
        name=name,
        columns=columns,
        rows=[
            Row(cells=[_cell(cells.get(key, "")) for key in columns], changed=is_new)
            for is_new, cells in shown
        ],
        more=len(rows) - len(shown),
    )


def _tables(records: Records) -> dict[str, Any]:
    tables = {name: v for name, v in records.items() if isinstance(v, Mapping | list)}
    loose = {name: value for name, value in records.items() if name not in tables}
    return tables | ({_LOOSE: loose} if loose else {})


def _cell(value: Any) -> str:
    return clip(value if isinstance(value, str) else dumps(plain(value)), _MAX_CHARS)


def record_changes(before: Episode, after: Episode) -> list[RecordChange]:
    return list(islice(_changes(before.state.records, after.turns[-1].meta), MAX_CHANGES))


def _changes(records: Records, meta: Mapping[str, Any]) -> Iterator[RecordChange]:
    for edit in logged_edits(meta) or ():
        old = _at(records, edit.path)
        is_whole = edit.removed or not old
        for part in [edit] if is_whole else differences(plain(old[0]), edit.value, edit.path):
            was, now = _at(records, part.path), [] if part.removed else [part.value]
            texts = (clip(dumps(plain(v[0])), _MAX_CHARS) if v else None for v in (was, now))
            path = ".".join(map(str, part.path))
            yield RecordChange(path=path, before=next(texts), after=next(texts))
        records = edited(records, [edit])


def _at(value: Any, path: KeyPath) -> list[Any]:
    """The value at a path, or nothing."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return []
    return [value]
