"""Controlled simulation: the conditions that each episode draws from."""

import random
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from nextstate.core.validation import Record, check_format, validate
from nextstate.core.yamlio import read_yaml
from nextstate.sim.faults import Fault

FORMAT = 1


class Condition(Record):
    weight: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    faults: list[Fault] | None = None
    instruction: str | None = None


class _File(Record):
    format: int
    mix: list[Condition] = Field(min_length=1)


def read_mix(path: Path | None) -> list[Condition]:
    if path is None:
        return [Condition()]
    document = read_yaml(path)
    check_format(document.value, FORMAT, document.locate)
    return validate(_File, document.value, document.locate).mix


def draw(mix: Sequence[Condition], seed: int) -> Condition:
    return random.Random(f"mix:{seed}").choices(mix, [condition.weight for condition in mix])[0]
