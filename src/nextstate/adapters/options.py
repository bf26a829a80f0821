"""The keywords of `World.episode`, where another library passes them as a mapping."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from nextstate.core.errors import InputError, brief, suggest

EPISODE_KEYS = ("instruction", "faults", "initial_state", "files", "data", "task", "max_turns")


def episode_options(given: Any, where: str, known: Sequence[str] = EPISODE_KEYS) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"{where}: expected a mapping of episode()'s keywords, not {brief(given)}."
        )
    for key in given.keys() - set(known):
        raise InputError(f"{where}: unknown key {key!r}. {suggest(str(key), known)}")
    limit = given.get("max_turns")
    if limit is not None and (not isinstance(limit, Integral) or int(limit) < 1):
        raise InputError(f"{where}: max_turns is a whole number from 1, not {brief(limit)}.")
    return {key: value for key, value in given.items() if value is not None}
