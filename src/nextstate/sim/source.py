"""The `Source` protocol, and the step that a source is asked about."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeAlias, TypeVar

from nextstate.core.env import Observation
from nextstate.core.trajectory import Action, Turn
from nextstate.predict.history import OnDraft
from nextstate.predict.predictor import Predictor, PromptSetup
from nextstate.sim.prompting import record_notes
from nextstate.sim.records import Edit, edited
from nextstate.sim.spec import WorldSpec
from nextstate.sim.state import PendingAction
from nextstate.sim.working_copy import WorkingCopy

S = TypeVar("S")
Answered: TypeAlias = tuple[Observation, S] | None


class Source(Protocol[S]):
    """Something that knows the answer to some actions.

    One source serves every episode of a world, so it keeps nothing of an episode on `self`. It
    returns a new state, and never changes the one that it was given.

    >>> import nextstate
    >>> class Counter:
    ...     def start(self, spec):
    ...         return 0
    ...     def answer(self, count, step):
    ...         if step.call.name == "count":
    ...             return nextstate.Observation(str(count + 1), confidence=1), count + 1
    ...     def observe(self, count, step, turn):
    ...         return count + (step.call.name == "count")
    >>> env = nextstate.World.load({"domain": "mcp"}, sources=[Counter]).episode()
    >>> [env.step({"name": "count"}).text for _ in range(2)]
    ['1', '2']
    """

    def start(self, spec: WorldSpec) -> S:
        """The state at the start of an episode of the world that `spec` describes."""

    def answer(self, state: S, step: "Step") -> Answered[S] | Awaitable[Answered[S]]:
        """The observation of `step` and the next `state`, or None to decline. It may be `async`."""

    def observe(self, state: S, step: "Step", turn: Turn) -> S:
        """The state after a turn that another source answered, or that a resumed history holds.

        Args:
            state: This source's state before the turn.
            step: The turn's action, as `answer` would be given it.
            turn: The action with its observation.
        """


@dataclass
class Step(PendingAction):
    """An action, with what a source may use to answer it.

    Attributes:
        action: The action as the agent sent it.
        call: The action as a `name` and `arguments`, in any domain.
        seed: The episode's seed. Draw any randomness from it and from `len(turns)`.
        spec: The world, with the episode's own settings.
        notes: Facts for the model's prompt. A source that declines may add to them.
    """

    spec: WorldSpec
    prompt_setup: Callable[[], PromptSetup]
    on_draft: OnDraft | None = None
    notes: list[str] = field(default_factory=list)
    guess: str | None = None
    """The observation that a source would have given, had it not declined."""
    is_given: bool = False
    """Whether the turn happened elsewhere, so that no source was asked about it."""
    interruption: Observation | None = None
    """What the agent will see, if a fault stops the action halfway."""
    next_screen: str | None = None
    """What the next action is taken on, where that is not this one's observation."""
    writes: list[Edit] | None = None
    """The edits made to the records; None if no source has opened them."""
    runs: list[Any] | None = None
    """What the programs that really ran printed and wrote."""
    _copy: WorkingCopy | None = field(default=None, init=False)

    @property
    def turns(self) -> Sequence[Turn]:
        """The episode's turns before this one."""
        return self.state.turns

    @property
    def data(self) -> dict[str, Any]:
        """The episode's records, to read and change. A source that declines changes nothing."""
        self._copy = self._copy or WorkingCopy(self.state.records)
        data: dict[str, Any] = self._copy.value
        return data

    async def ask(self, action: Action | None = None, notes: Sequence[str] = ()) -> Observation:
        """The model's observation for this step, or for another `action` that is part of it."""
        asked = self.action if action is None else self.spec.domain.parse(action)
        return await self.predictor.respond(asked, self.state.screen, notes)

    # The rest serves the simulator and the built-in sources.

    @cached_property
    def predictor(self) -> Predictor:
        state = self.state
        place = self.seed, state.turns, state.history, state.window, state.lineage
        self.notes[:0] = record_notes(self.spec.data, state.records, self.call)
        return Predictor(self.prompt_setup(), *place, self.notes, self.guess, self.on_draft)

    @property
    def asked_model(self) -> bool:
        return "predictor" in vars(self) and self.predictor.was_asked

    def write(self, edits: Iterable[Edit]) -> None:
        edits = list(edits)
        self.writes = [*(self.writes or ()), *edits]
        self.update(records=edited(self.state.records, edits))

    def keep_data(self) -> None:
        """Make the changes to `data` the episode's."""
        copy, self._copy = self._copy, None
        if copy is not None:
            self.write(copy.edits())

    def keep_observed_data(self) -> None:
        """After `observe`. A turn's edits are made once, by the first source that knows them."""
        copy, self._copy = self._copy, None
        if copy is not None and self.writes is None and (edits := list(copy.edits())):
            self.write(edits)

    def drop_data(self) -> None:
        self._copy = None

    def trial(self) -> "Step":
        """The same step afresh, to try without changing this one."""
        return replace(self, notes=[], guess=None, writes=None, runs=None)

    def adopt(self, trial: "Step") -> None:
        self.state, self.next_screen, self.writes = trial.state, trial.next_screen, trial.writes
        self.runs = trial.runs
