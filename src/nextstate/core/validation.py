"""Strict records, and messages that give the place, the bad value and the nearest good one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from nextstate.core.errors import InputError, brief, suggest

KeyPath = Sequence[str | int]
Locate = Callable[[KeyPath], str]
"""Names the place of a value, such as `world.yaml:12`, given the keys that lead to it."""


class Record(BaseModel):
    """A frozen record that refuses keys it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        known = cls.__pydantic_fields__
        if isinstance(value, dict) and not value.keys() <= known.keys():
            key = next(key for key in value if key not in known)
            message = f"unknown key {brief(key)}. {suggest(str(key), known)}"
            raise PydanticCustomError("unknown_key", "{text}", {"text": message, "key": key})
        return value


R = TypeVar("R", bound=BaseModel)


def validate(kind: type[R], value: Any, locate: Locate | str) -> R:
    try:
        return kind.model_validate(value)
    except ValidationError as failure:
        errors = failure.errors()
    error = errors[0]
    path = _path_in(value, error)
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")
    if error["type"] == "unknown_key":
        path.append(error["ctx"]["key"])
    where = locate if isinstance(locate, str) else locate(path)
    raise InputError(f"{where}: {name + ': ' if name else ''}{_explain(error)}")


def _path_in(value: Any, error: ErrorDetails) -> list[str | int]:
    """The keys that lead to an error, without the labels that pydantic adds for unions."""
    path: list[str | int] = []
    for key in error["loc"]:
        if isinstance(value, dict | list) and key in (
            value if isinstance(value, dict) else range(len(value))
        ):
            path.append(key)
            value = value[key]  # type: ignore[index]
    return path


def _explain(error: ErrorDetails) -> str:
    value = error["input"]
    match error["type"]:
        case "unknown_key":
            return error["msg"]
        case "missing":
            return f"the key {error['loc'][-1]!r} is missing."
        case "literal_error":
            choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
            return f"unknown value {brief(value)}. {suggest(str(value), choices)}"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return f"expected a mapping of keys to values, not {brief(value)}."
    return f"{error['msg'].replace('Input should be', 'expected')}, not {brief(value)}."


def check_format(value: Any, newest: int, locate: Locate | str) -> None:
    """Refuse a newer file before its unknown keys can be mistaken for typing errors."""
    if not isinstance(value, dict):
        return
    where = locate if isinstance(locate, str) else locate(["format"])
    if "format" not in value:
        if not any(suggest(str(key), ["format"]).startswith("Did") for key in value):
            raise InputError(f"{where}: the key 'format' is missing. Add it, with the value 1.")
        return
    found = value["format"]
    if type(found) is not int or found < 1:
        raise InputError(f"{where}: format {brief(found)} does not exist. Did you mean {newest}?")
    if found > newest:
        raise InputError(
            f"{where}: format {found} is newer than this nextstate, which reads format {newest}. "
            "Upgrade nextstate."
        )


@contextmanager
def located(where: str) -> Iterator[None]:
    """Say where any input error raised inside the block comes from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
