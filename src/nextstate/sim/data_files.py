"""Reading a world's records from JSON, YAML, CSV files or a SQLite database."""

import base64
import csv
import io
import json
import math
import os
import re
import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from nextstate.core.errors import InputError, brief
from nextstate.core.files import check_size, open_binary, read_bytes, read_text
from nextstate.core.jsonio import read_json
from nextstate.core.yamlio import read_yaml
from nextstate.sim.records import as_json

_CSV_SUFFIXES = (".csv", ".tsv")
_TEXT_OR_NUMBER = re.compile(rb'"(?:[^"\\]|\\.)*"|(NaN|-?Infinity|-?\d+(?:\.\d+)?[eE][-+]?\d+)')
# SQLite keeps a search index or a spatial index in tables with these endings.
_INDEX_PART = re.compile(r"_(data|idx|content|docsize|config|seg\w+|stat|node|parent|rowid)$")


def read_data(data: Any, folder: Path) -> dict[str, Any]:
    """A copy of the records themselves, or those at a path that starts from `folder`."""
    if isinstance(data, str | os.PathLike):
        if not str(data) or "\0" in str(data):
            raise InputError(f"{brief(data)} cannot be the name of a file.")
        return _read_path(folder / data)
    try:
        value = as_json(data)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"data must hold only JSON values: {error}.") from None
    if not isinstance(value, dict):
        raise InputError(f"data is a mapping or a path, not {brief(value)}.")
    return value


def _read_path(path: Path) -> dict[str, Any]:
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it takes a name that is too long)
        return _csv_folder(path)
    check_size(path)
    with open_binary(path) as file:
        if path.suffix != ".gz" and file.read(16) == b"SQLite format 3\0":
            return _database(path)
    if (suffix := path.suffix.lower()) in _CSV_SUFFIXES:
        return {path.stem: _csv_rows(path)}
    if suffix not in (".json", ".yaml", ".yml"):
        raise InputError(f"{path}: data is a .json, .yaml, .csv or SQLite file, or a CSV folder.")
    value = read_json(path) if suffix == ".json" else read_yaml(path).value
    if not isinstance(value, dict):
        raise InputError(f"{path}: data maps names to records or tables, not {brief(value)}.")
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise InputError(f"{_infinity_in(path)}: JSON has no NaN or infinity. Use null.") from None
    return value


def _infinity_in(path: Path) -> str:
    text = read_bytes(path)
    for found in _TEXT_OR_NUMBER.finditer(text):
        if found[1] and not math.isfinite(float(found[1])):
            return f"{path}:{len(text[: found.end()].splitlines())}"
    return str(path)


def _csv_folder(folder: Path) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    shown = sorted(folder.glob("[!.~]*"))  # not hidden files, nor a spreadsheet's lock files
    check_size(*(paths := [path for path in shown if path.suffix.lower() in _CSV_SUFFIXES]))
    for path in paths:
        if path.stem in tables:
            raise InputError(f"{path}: another file also gives the table {path.stem!r}.")
        tables[path.stem] = _csv_rows(path)
    if not tables:
        raise InputError(f"{folder}: a folder of data holds .csv files, and this one has none.")
    return tables


def _csv_rows(path: Path) -> list[dict[str, str]]:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    declared = re.match(r"sep=(.)\n", text)  # as Excel reads it
    delimiter = declared[1] if declared else max(",;\t|", key=lambda mark: _widths(text, mark))
    is_spaced = f"{delimiter} " in text.lstrip().partition("\n")[0]  # as in `id, name`
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
    names: list[str] = []
    rows, line = [], 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not (declared and line == 1):
                if names:
                    rows.append(_row(names, cells))
                else:
                    names = [cell.strip() for cell in cells]
                    if twice := [name for name in names if name and names.count(name) > 1]:
                        raise csv.Error(f"two columns are named {twice[0]!r}")
            line = reader.line_num + 1
    except csv.Error as error:
        cause = str(error).replace("unexpected end of data", "a quote is never closed")
        raise InputError(f"{path}:{line}: not a valid table: {cause}.") from None
    if not names:
        raise InputError(f"{path}: the file is empty. A table with no rows still has a header.")
    return rows


def _widths(text: str, delimiter: str) -> tuple[int, int]:
    """How many cells a delimiter makes of the first row, and at least of each of the next few."""
    rows = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter)
    filled = (row for row in rows if "".join(row).strip(",;\t| "))
    first, *others = [len(row) for row in islice(filled, 6)] or [0]
    return first, min(others, default=0)


def _row(names: list[str], cells: list[str]) -> dict[str, str]:
    row = {}
    for number, cell in enumerate(cells):
        if number < len(names) and names[number]:
            row[names[number]] = cell
        elif cell.strip():
            raise csv.Error(
                f"{brief(cell)} is in column {number + 1}, which the header leaves out. "
                f"The header must be the first row, and that is {brief(names)}"
            )
    if missing := next(filter(None, names[len(cells) :]), None):
        raise csv.Error(f"the row ends before the column {missing!r}")
    return row


def _database(path: Path) -> dict[str, Any]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")  # so that all tables are read as of one moment
            listed = database.execute(
                "SELECT name, rootpage FROM sqlite_master "
                "WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
            ).fetchall()
            virtual = {name for name, page in listed if not page}
            names = (n for n, _ in listed if n in virtual or _INDEX_PART.sub("", n) not in virtual)
            return {name: _table(database, name) for name in names}
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message quotes damaged bytes
        raise InputError(f"{path}: SQLite cannot read it: {error}.") from None


def _table(database: sqlite3.Connection, name: str) -> list[dict[str, Any]]:
    # Without NOT INDEXED, adding an index could change the order of the rows.
    cursor = database.execute('SELECT * FROM "{}" NOT INDEXED'.format(name.replace('"', '""')))
    columns = [column[0] for column in cursor.description]
    rows = [dict(zip(columns, values, strict=True)) for values in cursor]
    for number, row in enumerate(rows, 1):
        for column, value in row.items():
            if isinstance(value, bytes):
                row[column] = base64.b64encode(value).decode()
            elif value in (math.inf, -math.inf):
                raise sqlite3.DataError(f"{name}.{column} is infinite in row {number}")
    return rows
