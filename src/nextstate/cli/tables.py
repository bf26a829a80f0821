"""Figures as plain text."""

from collections.abc import Sequence
from typing import Any


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    """The first row is the heading. Lines are never wrapped, so that they can be searched."""
    cells = [["".join(filter(str.isprintable, str(cell))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip())
    print()


def print_json(value: Any) -> None:
    from nextstate.core.jsonio import dumps

    print(dumps(value, indent=2))
