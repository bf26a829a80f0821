"""An episode's state. It is never changed in place, so peeking and forking copy nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from nextstate.core.env import Observation, make_turn
from nextstate.core.trajectory import Action, Turn
from nextstate.domains.base import Call
from nextstate.predict.history import PastTurn, Window
from nextstate.sim.records import Records

S = TypeVar("S")


@dataclass(frozen=True, slots=True)
class Pages:
    """What is left of a result that a fault cut into pages: its `items` from `start` on."""

    tool: str
    items: tuple[str, ...]
    size: int
    opening: str
    """The JSON before the items on each page. Empty if they are lines."""
    closing: str
    confidence: float | None
    start: int = 0
    cursor: str = ""
    next_cursor: str = ""
    """Set once this page has been shown, so that it reads the same when it is asked for again."""


@dataclass(frozen=True, slots=True)
class Copied:
    """The reason for an answer that came from a logged turn with this action."""

    action: Action
    is_adapted: bool


@dataclass(frozen=True, slots=True)
class State:
    screen: str
    """The last observation, as it was before any fault spoiled it."""
    records: Records
    sources: tuple[Any, ...] = ()
    """Each source's own state, in the order of the chain."""
    turns: tuple[Turn, ...] = ()
    history: tuple[PastTurn, ...] = ()
    """The turns that took effect. The model never reads one that did not."""
    window: Window = field(default_factory=Window)
    fault_counts: tuple[tuple[int, int], ...] = ()
    """For each fault: how many calls it has matched, and how often it has struck."""
    pages: Pages | None = None
    """The page on offer, until another action takes effect."""
    cursors: Mapping[str, Pages] = field(default_factory=dict)
    """The pages of tools' results, which stay on offer."""
    paged: frozenset[str] = frozenset()
    """The tools that take a cursor whatever the faults now are, since the agent may hold one."""
    before_write: "State | None" = None
    """As it was before the last turn that changed something."""
    ended: str | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    """What the trajectory says of how the episode began."""
    lineage: str = ""
    """Shared by an episode and its forks, whose prompts begin alike."""
    explained: tuple[int, object] = (0, None)

    def reason(self) -> object:
        """What the last answer came from, if its source said: a rule, or `Copied`."""
        return self.explained[1] if self.explained[0] == len(self.turns) else None

    def of_source(self, kind: type[S]) -> S | None:
        return next((state for state in self.sources if isinstance(state, kind)), None)


@dataclass
class PendingAction:
    """An action being taken. Its `state` becomes the episode's only if the step succeeds."""

    action: Action
    call: Call
    state: State
    seed: int
    turn_meta: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """What the turn is to say, and the observation is not."""

    def update(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def explain(self, reason: object) -> None:
        self.update(explained=(len(self.state.turns) + 1, reason))

    def finish(self, observation: Observation) -> State:
        """The state with this step's turn added."""
        turn = make_turn(self.action, observation)
        if self.turn_meta:
            turn = turn.model_copy(update={"meta": turn.meta | self.turn_meta})
        return replace(self.state, turns=(*self.state.turns, turn))
