"""Recording model calls to a file, and answering from that file with no model."""

import difflib
import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rapidfuzz import fuzz

from nextstate.core.errors import ContextOverflowError, InputError, ReplayMissError
from nextstate.core.files import exclusive
from nextstate.core.jsonio import dumps, encode_line, read_jsonl
from nextstate.core.validation import Record, check_format, validate
from nextstate.models.base import Completion, Model, ModelInfo, OnDelta, Request

FORMAT = 1


class Call(Record):
    """One line of a replay file."""

    format: int = FORMAT
    model: ModelInfo
    request: dict[str, Any]
    completion: Completion | None = None
    overflow: str | None = None
    """An overflow is an answer too: the simulator trims the history and asks again."""


class ReplayModel:
    """Answers from the file. With a live model behind it, it records what the file lacks."""

    def __init__(self, path: Path, live: Model | None = None, name: str | None = None) -> None:
        self._path = path
        self._live = live
        self._calls: dict[str, Call] = {}
        if live is not None and path.suffix == ".gz":
            raise InputError(f"{path}: calls are recorded uncompressed; drop the .gz.")
        if live is None or path.exists():
            for line, value in read_jsonl(path):
                check_format(value, FORMAT, f"{path}:{line}")
                call = validate(Call, value, f"{path}:{line}")
                if live is not None and name not in (None, call.model.name):
                    raise InputError(
                        f"{path}:{line}: recorded with {call.model.name}, not {name}. "
                        "Record to another file, or delete this one."
                    )
                self._calls.setdefault(_key(call.request), call)

    async def describe(self) -> ModelInfo:
        if self._calls:
            return next(iter(self._calls.values())).model
        if self._live is None:
            raise ReplayMissError(f"{self._path} holds no model calls. Record it again.")
        return await self._live.describe()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Completion:
        # Unset fields are left out, so that a field added later changes no old call's key.
        asked = {k: v for k, v in asdict(request).items() if v or k == "seed"}
        asked.pop("episode", None)
        call = self._calls.get(_key(asked))
        if call is None:
            call = await self._record(request, asked, on_delta)
        elif on_delta is not None and call.completion is not None:
            on_delta(call.completion.text, call.completion.reasoning)
        if call.completion is None:
            raise ContextOverflowError(call.overflow)
        return call.completion

    def close(self) -> None:
        if self._live is not None:
            self._live.close()

    async def _record(
        self, request: Request, asked: dict[str, Any], on_delta: OnDelta | None
    ) -> Call:
        if self._live is None:
            raise ReplayMissError(self._explain_miss(asked))
        info = await self.describe()
        try:
            completion = await self._live.complete(request, on_delta)
            call = Call(model=info, request=asked, completion=completion)
        except ContextOverflowError as error:
            call = Call(model=info, request=asked, overflow=str(error))
        # If the same call was made twice at once, both get the reply that a replay will give.
        first = self._calls.setdefault(_key(asked), call)
        if first is call:
            self._append(encode_line(call.model_dump(exclude_none=True)))
        return first

    def _append(self, line: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(self._path), self._path.open("ab+", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line
            if file.write(line) != len(line):
                file.truncate(size)
                raise OSError(f"{self._path}: the disk is full")

    def _explain_miss(self, asked: dict[str, Any]) -> str:
        lines = _as_lines(asked)
        recorded = (_as_lines(call.request) for call in self._calls.values())
        nearest = max(recorded, key=lambda other: fuzz.ratio(lines, other), default=[])
        diff = list(difflib.unified_diff(nearest, lines, "recorded", "asked", n=2, lineterm=""))
        shown = [line[:300] for line in diff[:40]] + ["..."] * (len(diff) > 40)
        return "\n".join(
            [f"This model call was not recorded in {self._path}. The nearest one differs:", *shown]
        )


def _key(request: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def _as_lines(request: dict[str, Any]) -> list[str]:
    lines = []
    for message in request.get("messages", []):
        lines += [f"[{message['role']}]", *message["content"].split("\n")]
    return lines + [f"{key}: {dumps(v)}" for key, v in request.items() if key != "messages"]
