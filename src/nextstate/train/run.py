"""A stage's folder: what it was told, how far it has come, and at last the model."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.files import exclusive, unreadable
from nextstate.core.jsonio import read_json, write_json
from nextstate.core.validation import check_format
from nextstate.eval.journal import difference
from nextstate.train.settings import Fitting, Stage

FORMAT = 1
RECORD = "training.json"
_COMPLETE = "complete"
_LIBRARIES = ("nextstate", "torch", "transformers", "trl", "peft", "accelerate")

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def read_record(folder: Path) -> dict[str, Any] | None:
    if not (folder / RECORD).is_file():
        return None
    record: dict[str, Any] = read_json(folder / RECORD)
    check_format(record, FORMAT, str(folder / RECORD))
    return record


def hashes(settings: Stage) -> dict[str, str]:
    """The SHA-256 of each file that the settings name."""
    named = [v for _, value in settings for v in (value if isinstance(value, list) else [value])]
    paths = [value for value in named if isinstance(value, Path)]
    paths += filter(Path.is_file, map(Path, getattr(settings, "world", ())))
    found = {}
    for path in (
        p for one in paths for p in (sorted(one.glob("*.txt")) if one.is_dir() else [one])
    ):
        try:
            with path.open("rb") as file:
                found[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise unreadable(path, error) from None
    return found


def plain(settings: Stage) -> dict[str, Any]:
    """The settings as JSON, without how other models are reached: a URL can hold a password."""
    values = settings.model_dump(mode="json")
    for key, value in settings:
        if hasattr(value, "sampling"):
            values[key] = value.sampling()
    return values


class Run:
    def __init__(self, stage: str, settings: Fitting, out: Path) -> None:
        self.settings = settings
        self.out = out
        self.checkpoints = out / "checkpoints"
        self.record: dict[str, Any] = {
            "format": FORMAT,
            "stage": stage,
            "finished": False,
            "settings": plain(settings),
            "sha256": hashes(settings),
            "processes": int(os.environ.get("WORLD_SIZE", 1)),
            "versions": {name: version(name) for name in _LIBRARIES},
            "parent": read_record(Path(settings.model)),
        }

    def latest(self) -> Path | None:
        """The newest checkpoint that was written whole."""
        whole = (marker.parent for marker in self.checkpoints.glob(f"checkpoint-*/{_COMPLETE}"))
        return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)

    def saved(self, step: int) -> None:
        """A checkpoint is whole, so the others can go."""
        newest = self.checkpoints / f"checkpoint-{step}"
        (newest / _COMPLETE).touch()
        for older in set(self.checkpoints.glob("checkpoint-*")) - {newest}:
            (older / _COMPLETE).unlink(missing_ok=True)
            shutil.rmtree(older)

    def note(self, **facts: Any) -> None:
        self.record |= facts
        if is_main_process():
            write_json(self.out / RECORD, self.record)

    def _check(self) -> None:
        if self.out.is_file():
            raise InputError(f"{self.out} is a file, not a folder.")
        # The folder is listed first: another process of this run may be writing the record.
        is_used = any(not path.name.startswith(".") for path in self.out.glob("*"))
        if (old := read_record(self.out)) is None:
            if is_used:
                raise InputError(f"{self.out} holds other files. Use an empty folder.")
        elif old["finished"] or self.latest() is not None:
            if old["finished"]:
                self.record["processes"] = old["processes"]
            if changed := difference(_identity(old), _identity(self.record)):
                raise InputError(
                    f"{self.out} holds a run with other settings: {changed}. Use another folder; "
                    f"to train its model further, pass --model {self.out}."
                )
            self.record = old


def _identity(record: dict[str, Any]) -> dict[str, Any]:
    settings = {k: v for k, v in record["settings"].items() if k != "save_steps"}
    contents = {f"the content of {name}": digest[:12] for name, digest in record["sha256"].items()}
    others = {key: record[key] for key in ("stage", "processes", "parent")}
    return settings | contents | others


@contextmanager
def open_run(stage: str, settings: Fitting, out: Path) -> Iterator[Run]:
    """The same settings resume a run, and others are refused once it has anything to lose."""
    run = Run(stage, settings, out)
    with exclusive(out) if is_main_process() else nullcontext():
        run._check()
        run.note()
        yield run
