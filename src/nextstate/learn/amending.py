"""What the steps that follow learning share: a world without some tasks, and its files."""

from collections.abc import Collection
from pathlib import Path

from nextstate.core.files import atomic_write, read_text
from nextstate.learn import ownership
from nextstate.learn.destination import FRESH_WORLD
from nextstate.learn.folder import LearnedWorld
from nextstate.learn.rebuilding import first_sightings
from nextstate.sim.records import Edit, Records, edited, plain


def records_without(world: LearnedWorld, tasks: Collection[str]) -> Records:
    """The starting records, less the rows that were rebuilt from these tasks' results alone."""
    if world.has_database:
        return world.data
    reading = {name for name, tool in world.book.tools.items() if tool.only_reads}
    theirs: set[tuple[str, str]] = set()
    others: set[tuple[str, str]] = set()
    for run, _, shown in first_sightings(world.runs, world.book, reading):
        (theirs if run.task in tasks else others).update((s.table, s.key) for s in shown)
    records = world.data
    for table, key in sorted(theirs - others):
        if (place := world.book.tables[table].place(records, key)) is not None:
            records = edited(records, [Edit(place, removed=True)])
    kept: Records = plain(records)
    return kept


def own_world_file(path: Path) -> Path:
    """The world file that `learn` has just written. One that the user edited may name handlers."""
    return path.with_name(FRESH_WORLD) if ownership.is_users(path) else path


def add_to_world_file(world: Path, text: str) -> Path:
    path = own_world_file(world)
    write_own(path, read_text(path) + text)
    return path


def write_own(path: Path, text: str) -> None:
    with atomic_write(path, private=True) as file:
        file.write(text.encode(errors="backslashreplace"))
    ownership.note_written(path.parent, [path.name])
