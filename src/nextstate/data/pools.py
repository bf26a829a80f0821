"""Disjoint pools for the three stages of training, and for testing."""

import hashlib
import math
from collections.abc import Mapping

from nextstate.core.errors import InputError, brief, suggest
from nextstate.core.trajectory import Trajectory

DEFAULT_SHARES: Mapping[str, float] = {"cpt": 0.7, "sft": 0.1, "rl": 0.1, "test": 0.1}
POOLS = tuple(DEFAULT_SHARES)


def parse_shares(text: str) -> dict[str, float]:
    """Weights such as `cpt=8,test=2`, as shares that sum to one. A pool not named gets none."""
    weights: dict[str, float] = {}
    for item in text.split(","):
        name, equals, number = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"write shares as cpt=70,sft=10,rl=10,test=10, not {brief(text)}.")
        if name not in POOLS:
            raise InputError(f"unknown pool {brief(name)}. {suggest(name, POOLS)}")
        if name in weights:
            raise InputError(f"{name} is given twice.")
        try:
            weights[name] = float(number)
        except ValueError:
            weights[name] = math.nan
        if not 0 <= weights[name] < math.inf:
            raise InputError(f"the share of {name} is a number from 0 up, not {brief(number)}.")
    total = sum(weights.values())
    if not 0 < total < math.inf:
        raise InputError(f"the shares sum to {total:g}.")
    return {name: weights.get(name, 0.0) / total for name in POOLS}


def choose_pool(trajectory: Trajectory, shares: Mapping[str, float], seed: int) -> str:
    """Depends on nothing but the group's name, so that more data never moves a group."""
    key = trajectory.id if trajectory.group is None else trajectory.group
    digest = hashlib.sha256(f"{seed}:{key}".encode("utf-8", "surrogatepass")).digest()
    point = int.from_bytes(digest[:8]) / 2**64
    *others, last = (name for name in POOLS if shares[name])
    for name in others:
        point -= shares[name]
        if point < 0:
            return name
    return last
