"""Grouping on disk, for traces whose runs are scattered over a file of any size."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any


class Spool:
    def __init__(self) -> None:
        # With no name, SQLite keeps a small cache and spills to a file that it deletes itself.
        self._db = sqlite3.connect("")
        self._db.executescript(
            "CREATE TABLE piece (key TEXT, line INTEGER, value TEXT);"
            "CREATE INDEX by_key ON piece (key);"
            "CREATE TABLE name (name TEXT PRIMARY KEY, uses INTEGER);"
        )

    def add(self, key: list[Any], line: int, value: Any) -> None:
        row = (json.dumps(key), line, json.dumps(value))
        self._db.execute("INSERT INTO piece VALUES (?, ?, ?)", row)

    def drain(self) -> Iterator[tuple[list[Any], int, list[Any]]]:
        """Each key with its first line and its values, in the order in which they came."""
        keys = "SELECT key, min(line) FROM piece GROUP BY key ORDER BY min(rowid)"
        for key, line in self._db.execute(keys):
            rows = self._db.execute("SELECT value FROM piece WHERE key = ? ORDER BY rowid", (key,))
            yield json.loads(key), line, [json.loads(value) for (value,) in rows]
        self._db.execute("DELETE FROM piece")

    def unique(self, name: str) -> str:
        """The name, with a number after it if it has been given out before."""
        count = "INSERT INTO name VALUES (?, 1) ON CONFLICT DO UPDATE SET uses = uses + 1"
        [(uses,)] = self._db.execute(f"{count} RETURNING uses", (json.dumps(name),))
        return name if uses == 1 else f"{name}-{uses}"

    def close(self) -> None:
        self._db.close()
