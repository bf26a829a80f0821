"""The `run` key of a world file."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from nextstate.core.errors import brief
from nextstate.core.validation import Record


class RunSettings(Record):
    """The caps hold for one program, with all that it starts."""

    programs: list[str]
    """Bare names. One Python stands for `python`, `python3` and `python3.N`."""
    python: str | None = None
    """An interpreter, or the folder of a virtual environment."""
    timeout: float = Field(default=60, gt=0, le=86_400)
    """Seconds."""
    memory: int = Field(default=2048, ge=64, le=2**20)
    """In MiB."""
    processes: int = Field(default=256, ge=2, le=1000)
    """Processes and threads."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        return {"programs": value} if isinstance(value, str | list | tuple) else value

    @field_validator("programs", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        names = value if isinstance(value, list | tuple) else [value]
        for name in names:
            if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
                raise ValueError(f"{brief(name)} is not the bare name of a program, as python3 is.")
        return names

    @field_validator("python", mode="before")
    @classmethod
    def _path(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value
