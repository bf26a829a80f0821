"""Seeded policies that need no model, one module for each domain.

Each module has `explore(rng, context)`: a generator that yields actions without end, and is sent
each observation.
"""

from collections.abc import Generator
from typing import TypeAlias

from nextstate.core.env import Observation
from nextstate.core.trajectory import Action

Exploration: TypeAlias = Generator[Action, Observation, None]
