"""Putting a world's `data` before the model."""

from collections.abc import Iterator
from typing import Any

from nextstate.core.jsonio import dumps
from nextstate.sim.state import Step
from nextstate.sim.window import clip

SMALL_DATA_CHARS = 4000
"""Data up to this size is shown whole; of larger data, only the records that a call names."""
_MAX_RECORDS = 8
_MAX_RECORD_CHARS = 2000


def describe_data(data: dict[str, Any]) -> str:
    """The part of the system prompt that gives the data as it was at the start."""
    text = dumps(data)
    return f"The environment's records:\n{text}" if data and len(text) <= SMALL_DATA_CHARS else ""


class Records:
    """Never answers. It notes the records that the system prompt lacks, or has out of date."""

    def __init__(self, initial: dict[str, Any], in_system_prompt: bool) -> None:
        self._shown = initial if in_system_prompt else {}

    async def respond(self, step: Step) -> None:
        data = step.state.data
        if data is self._shown or data == self._shown:
            return
        if self._shown and len(text := dumps(data)) <= SMALL_DATA_CHARS:
            step.notes.append(f"**The records now:**\n{text}")
            return
        wanted = set(scalars(dict(step.call.arguments)))
        found = [
            f"{path}: {clip(dumps(record), _MAX_RECORD_CHARS)}"
            for (path, record), _ in zip(_named(data, wanted), range(_MAX_RECORDS), strict=False)
        ]
        if found:
            step.notes.append("\n".join(["**Records that this call names:**", *found]))


def scalars(value: Any) -> Iterator[str]:
    """Every text and number within a JSON value, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from scalars(item)
    elif value is not None and not isinstance(value, bool) and value != "":
        yield str(value)


def _named(data: dict[str, Any], wanted: set[str]) -> Iterator[tuple[str, Any]]:
    """Records whose key is among the wanted values, then those with such a field."""
    tables: dict[str, dict[Any, Any]] = {
        name: table if isinstance(table, dict) else dict(enumerate(table))
        for name, table in data.items()
        if isinstance(table, dict | list)
    }
    for key in sorted(wanted):
        if key in data:
            yield key, data[key]
        for name, table in tables.items():
            if key in table:
                yield f"{name}.{key}", table[key]
    for name, table in tables.items():
        for key, record in table.items():
            fields = record.values() if isinstance(record, dict) and key not in wanted else ()
            if any(isinstance(field, str | int) and str(field) in wanted for field in fields):
                yield f"{name}.{key}", record
