"""A stage's folder: what it was told, how far it has come, and at last the model."""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.files import atomic_write, exclusive, read_text, unreadable
from nextstate.core.jsonio import encode_line, has_keys, read_json, write_json
from nextstate.core.validation import check_format
from nextstate.eval.journal import difference
from nextstate.train.settings import OptimizerSettings, StageSettings

FORMAT = 1
RECORD, MEMORY, _LOG = "training.json", "memory.json", "log.jsonl"
_CONFIGS = ("config.json", "adapter_config.json")
_COMPLETE = "complete"
"""Marks a checkpoint that was written whole, and lists its files."""
_CHECKPOINT = re.compile(r"checkpoint-\d+")
_MODEL_FILE = re.compile(
    r"README\.md|(adapter_|generation_|tokenizer_)?config\.json|tokenizer\.(json|model)"
    r"|chat_template\.jinja|(adapter_)?model.*\.safetensors(\.index\.json)?"
)
_is_record = has_keys("format", "stage", "finished", "settings")
_LIBRARIES = ("nextstate", "torch", "transformers", "peft", "accelerate")

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def read_record(folder: Path) -> dict[str, Any] | None:
    if not (folder / RECORD).is_file():
        return None
    record: dict[str, Any] = read_json(folder / RECORD)
    check_format(record, FORMAT, str(folder / RECORD))
    return record


def check_folder(out: Path) -> None:
    """Refuse a folder in which training would replace a file that it did not write."""
    if out.is_file():
        raise InputError(f"{out} is a file, not a folder.")
    # The folder is listed first: another process of this run may be writing the record.
    names = sorted(path.name for path in out.glob("*") if not path.name.startswith("."))
    if not (out / RECORD).is_file() or not _is_record(out / RECORD):
        if names:
            raise InputError(f"{out} holds other files. Use an empty folder.")
    # A run writes no model into its folder until it has saved that model as `final`.
    elif not read_json(out / RECORD)["finished"] and not (out / "checkpoints/final").exists():
        for name in filter(_MODEL_FILE.fullmatch, names):
            raise InputError(f"{out / name} is not from this run, which would replace it. Move it.")


def hashes(settings: StageSettings) -> dict[str, str]:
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


def plain(settings: StageSettings) -> dict[str, Any]:
    """The settings as JSON, without how other models are reached: a URL can hold a password."""
    values = settings.model_dump(mode="json", exclude={"vllm_url"})
    for key, value in settings:
        if hasattr(value, "sampling"):
            values[key] = value.sampling()
    return values


class RunFolder:
    def __init__(self, stage: str, settings: OptimizerSettings, out: Path, progress: Progress):
        self.settings, self.out, self.progress = settings, out, progress
        self.checkpoints = out / "checkpoints"
        self.history: list[dict[str, Any]] = []
        self.memory: dict[str, Any] = {}
        """What a stage needs in a checkpoint besides the model."""
        self.final = self.checkpoints / "final"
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

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"checkpoint-{step}"

    def latest(self) -> tuple[Path | None, int]:
        """The newest checkpoint that was written whole, and its step."""
        whole = (path for path in self._checkpoints() if (path / _COMPLETE).exists())
        step = max((int(path.name.rpartition("-")[2]) for path in whole), default=0)
        return self.checkpoint(step) if step else None, step

    def start_log(self, step: int) -> list[dict[str, Any]]:
        """Forget what was logged after the checkpoint of this step. Gives the log, which grows."""
        lines = read_text(self.out / _LOG).split("\n")[:-1] if step else []
        self.history = [entry for entry in map(json.loads, lines) if entry["step"] <= step]
        if is_main_process():
            with atomic_write(self.out / _LOG) as file:
                file.writelines(map(encode_line, self.history))
        return self.history

    def log(self, entry: dict[str, Any]) -> None:
        self.history.append(entry)
        if is_main_process():
            with (self.out / _LOG).open("ab") as file:
                file.write(encode_line(entry))

    def saved(self, step: int) -> None:
        """A checkpoint is whole, so the others can go."""
        write_json((newest := self.checkpoint(step)) / MEMORY, self.memory)
        names = "\n".join(path.name for path in newest.iterdir())
        (newest / _COMPLETE).write_text(names, encoding="utf-8")
        for older in set(self._checkpoints()) - {newest}:
            _discard(older)

    def publish(self, **facts: Any) -> None:
        """Move the model in. It counts as one once it has its configuration, so that is last."""
        for file in sorted(self.final.iterdir(), key=lambda file: file.name in _CONFIGS):
            file.replace(self.out / file.name)
        self.note(**facts)

    def finish(self) -> None:
        """Delete what was kept for resuming. Whatever someone else put there stays."""
        self.note(finished=True)
        for checkpoint in self._checkpoints():
            _discard(checkpoint)
        (self.checkpoints / "rows.arrow").unlink(missing_ok=True)  # from Transformers' Trainer
        for folder in (self.final, self.checkpoints):
            if not any(folder.iterdir()):
                folder.rmdir()

    def note(self, **facts: Any) -> None:
        self.record |= facts
        if is_main_process():
            write_json(self.out / RECORD, self.record)

    def _checkpoints(self) -> list[Path]:
        return [path for path in self.checkpoints.glob("*") if _CHECKPOINT.fullmatch(path.name)]

    def _check(self) -> None:
        check_folder(self.out)
        old = read_record(self.out)
        if old is not None and (old["finished"] or self.latest()[1]):
            if old["finished"]:
                self.record["processes"] = old["processes"]
            if changed := difference(_identity(old), _identity(self.record)):
                raise InputError(
                    f"{self.out} holds a run with other settings: {changed}. Use another folder; "
                    f"to train its model further, pass --model {self.out}."
                )
            self.record = old


def _discard(checkpoint: Path) -> None:
    """Delete a checkpoint, but not a file that was added to it later, such as an export."""
    marker = checkpoint / _COMPLETE
    own = read_text(marker).splitlines() if marker.exists() else []
    marker.unlink(missing_ok=True)
    for path in checkpoint.iterdir():
        if not own or path.name in own:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    if any(checkpoint.iterdir()):  # under its old name it would pass for a torn checkpoint
        checkpoint.rename(checkpoint.with_name(f"{checkpoint.name}-kept-{secrets.token_hex(2)}"))
    else:
        checkpoint.rmdir()


def _identity(record: dict[str, Any]) -> dict[str, Any]:
    settings = {k: v for k, v in record["settings"].items() if k != "save_steps"}
    contents = {f"the content of {name}": digest[:12] for name, digest in record["sha256"].items()}
    others = {key: record[key] for key in ("stage", "processes", "parent")}
    return settings | contents | others


@contextmanager
def open_run(
    stage: str, settings: OptimizerSettings, out: Path, progress: Progress
) -> Iterator[RunFolder]:
    """The same settings resume a run, and others are refused once it has anything to lose."""
    run = RunFolder(stage, settings, out, progress)
    with exclusive(out) if is_main_process() else nullcontext():
        run._check()
        run.note()
        yield run
