"""One run of an agent in a simulated world."""

import copy
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self, TypeVar

from pydantic import Field

from nextstate.core import aio
from nextstate.core.env import Observation
from nextstate.core.errors import EpisodeEndedError, NextstateError
from nextstate.core.trajectory import Action, Trajectory, Turn
from nextstate.core.validation import Record, located, validate
from nextstate.models.base import Model, ModelInfo
from nextstate.predict.history import OnDraft, PastTurn
from nextstate.predict.prompt import Layout
from nextstate.shell.python.played import python_played
from nextstate.sim import tape as tapes
from nextstate.sim.faults import Fault
from nextstate.sim.records import edited, logged_edits, plain
from nextstate.sim.simulator import Simulator
from nextstate.sim.spec import WorldSpec
from nextstate.sim.state import State
from nextstate.sim.unspoiled import unspoiled

S = TypeVar("S")


class Overrides(Record):
    seed: int | None = None
    instruction: str | None = None
    initial_state: str | None = None
    task: str | None = None
    faults: list[Fault] | None = None
    max_turns: int | None = Field(default=None, ge=1)


class Episode:
    """A simulated `Env`. Get one from `World.episode`.

    A step that raises leaves the episode as it was. Steps sent at once run in the order sent.

    >>> from nextstate import World
    >>> episode = World.load("swe").episode(files={"a.txt": "one"})
    >>> _ = episode.fork().step("rm a.txt")
    >>> episode.peek("cat a.txt").text
    'one'
    >>> episode.trajectory.turns
    []
    """

    def __init__(self, simulator: Simulator, state: State, seed: int, max_turns: int | None):
        self._simulator = simulator
        self._state = state
        self._seed = seed
        self._max_turns = max_turns
        self._id = f"{simulator.spec.domain.name}-{secrets.token_hex(6)}"
        self._closed = False
        self._turnstile = aio.FairLock()

    @property
    def initial(self) -> Observation:
        """What the agent sees first: a prompt, a screen, or nothing."""
        return Observation(
            self._simulator.spec.context.initial_observation, False, "state", None, 1.0
        )

    @property
    def domain(self) -> str:
        """The name of the world's domain, such as `terminal`."""
        return self._simulator.spec.domain.name

    @property
    def seed(self) -> int:
        """The seed that decides the episode's faults and the model's sampling."""
        return self._seed

    @property
    def screen(self) -> str:
        """What the agent saw last: the newest observation, or the initial one."""
        return self._state.turns[-1].observation if self._state.turns else self.initial.text

    @property
    def end_reason(self) -> str | None:
        """None while the episode runs; then `max_turns`, `exited` or `closed`."""
        return self._ended(self._state) or ("closed" if self._closed else None)

    @property
    def data(self) -> dict[str, Any]:
        """A copy of the world's `data`, as this episode has left it."""
        data: dict[str, Any] = plain(self._state.records)
        return data

    @property
    def trajectory(self) -> Trajectory:
        """A copy of what has happened so far."""
        spec = self._simulator.spec
        model, start = spec.model.name_in_use, dict(self._state.meta)
        return Trajectory(
            id=self._id,
            domain=spec.domain.name,
            context=spec.context.model_copy(update={"tools": self.tools}),
            turns=list(self._state.turns),
            meta={"seed": self._seed, "model": model, "end_reason": self.end_reason} | start,
        ).model_copy(deep=True)

    def step(self, action: Action, *, on_draft: OnDraft | None = None) -> Observation:
        """Take an action, and return what the simulated environment answers.

        Args:
            action: Text, or a tool call such as `{"name": ..., "arguments": {...}}`.
            on_draft: Called with a model's observation while it is being written.
        """
        return aio.run(self.astep(action, on_draft=on_draft))

    def peek(self, action: Action, *, on_draft: OnDraft | None = None) -> Observation:
        """What `step` would return for `action`, with nothing changed. `on_draft` is as there."""
        return aio.run(self.apeek(action, on_draft=on_draft))

    async def astep(self, action: Action, *, on_draft: OnDraft | None = None) -> Observation:
        """Take `action`, with drafts sent to `on_draft`: the async form of `step`."""
        async with self._turnstile.turn():
            observation, self._state = await self._advance(action, on_draft)
        return observation

    async def apeek(self, action: Action, *, on_draft: OnDraft | None = None) -> Observation:
        """Try `action`, with drafts sent to `on_draft`: the async form of `peek`."""
        return (await self._advance(action, on_draft))[0]

    def observe(self, turn: Turn) -> None:
        """Add a turn that happened elsewhere, so that later steps are predicted from it.

        Args:
            turn: An action with its known observation, such as one from a real environment.
        """
        self._state = self._simulator.observe(self._state, turn, self._seed)

    def fork(
        self, *, instruction: str | None = None, faults: Sequence[Mapping[str, Any]] | None = None
    ) -> "Episode":
        """An independent copy. It keeps the seed, so the same actions meet the same faults.

        Args:
            instruction: Replaces the episode's simulation instruction from here on.
            faults: Replace the episode's faults from here on.
        """
        simulator, state = self._simulator, self._state
        if instruction is not None or faults is not None:
            given = validate(Overrides, {"instruction": instruction, "faults": faults}, "fork()")
            spec = self.spec
            if instruction is not None:
                context = spec.context.model_copy(update={"instruction": instruction})
                spec = replace(spec, context=context)
            if given.faults is not None:  # a fault that stays keeps its counts
                old = list(zip(spec.faults, state.fault_counts, strict=False))
                counts = (next((n for was, n in old if was == new), (0, 0)) for new in given.faults)
                with located("fork()"):
                    spec = spec.with_faults(given.faults)
                state = replace(state, fault_counts=tuple(counts))
            simulator = replace(simulator, spec=spec)
        return self._new_fork(simulator, state, self._seed, self._max_turns)

    def close(self) -> None:
        """End the episode. Its trajectory can still be read."""
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Episode {self._id}, {len(self._state.turns)} turns>"

    # The rest serves nextstate's own servers, evaluation and training, and is not public.

    @property
    def spec(self) -> WorldSpec:
        """The world, with this episode's own settings."""
        return self._simulator.spec

    @property
    def model(self) -> Model:
        return self._simulator.model

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tools as they are offered to the agent, without the copy that `trajectory` makes."""
        return self._simulator.pager.offered(self.spec.context.tools, self._state.paged)

    @property
    def turns(self) -> Sequence[Turn]:
        """The turns so far, without the copy that `trajectory` makes."""
        return self._state.turns

    @property
    def state(self) -> State:
        """With the records and each source's state, which must not be changed."""
        return self._state

    @property
    def history(self) -> Sequence[PastTurn]:
        """The turns that the model reads."""
        return self._state.history

    @property
    def true_screen(self) -> str:
        """What the next action is taken on. After a fault, it may not be what the agent saw."""
        return self._state.screen

    def rewind(self, fork: "Episode") -> None:
        """Go back to where an earlier fork of this episode stands."""
        self._state = fork._state

    def source_state(self, kind: type[S]) -> S | None:
        """The state of the source that keeps one of this type."""
        return self._state.of_source(kind)

    def layout(self, info: ModelInfo) -> Layout:
        return self._simulator.prompt_setup.prompter.layout(info)

    def prompted(
        self, *, model: Model | None = None, template: str | None = None, seed: int | None = None
    ) -> "Episode":
        """A fork that asks another model, or asks with another template or seed."""
        spec = replace(self.spec, template=template or self.spec.template)
        simulator = replace(self._simulator, spec=spec, model=model or self.model)
        seed = self._seed if seed is None else seed
        return Episode(simulator, self._state, seed, self._max_turns)

    def restarted(self, spec: WorldSpec, model: Model | None = None) -> "Episode":
        """A new episode with the same seed, in a variant of this one's world."""
        simulator = replace(self._simulator, spec=spec, model=model or self.model)
        return Episode(simulator, simulator.start(self._state.meta), self._seed, None)

    async def redo(self, turn: Turn, tape: tapes.Tape) -> None:
        """Take a logged step again, with no model, handler or delay.

        If the world has changed so that it comes out otherwise, the logged turn stands.
        """
        edits = logged_edits(turn.meta)
        tape = replace(tape, edits=edits or tape.edits, runs=turn.meta.get("runs"))
        simulator = self._simulator
        if turn.meta.get("fault") == "paginated" and "paging" not in turn.meta:
            simulator = replace(simulator, old_paging=True)
        may_be_played = bool(tape.completions) and "python" in str(turn.action)
        for played in (False, True)[: 1 + may_be_played]:
            left = copy.deepcopy(tape)
            with suppress(NextstateError), tapes.loaded(tapes.playing, left), python_played(played):
                _, state = await simulator.advance(self._state, turn.action, self._seed)
                is_short = may_be_played and not played and left.completions
                if _is_as_logged(state.turns[-1], turn) and not is_short:
                    # A user's source has run again, and may have drawn another id this time.
                    records = state.records if edits is None else edited(self._state.records, edits)
                    self._state = replace(state, records=records, turns=(*self._state.turns, turn))
                    return
        self.observe(turn)

    def _new_fork(
        self, simulator: Simulator, state: State, seed: int, max_turns: int | None
    ) -> "Episode":
        """A subclass overrides this, so that its forks are of its own class."""
        return Episode(simulator, state, seed, max_turns)

    async def _advance(self, action: Action, on_draft: OnDraft | None) -> tuple[Observation, State]:
        if self.end_reason is not None:
            raise EpisodeEndedError(f"The episode has ended ({self.end_reason}). Start another.")
        observation, state = await self._simulator.advance(
            self._state, action, self._seed, on_draft
        )
        return replace(
            observation,
            done=self._ended(state) is not None,
            structured=copy.deepcopy(observation.structured),
            meta=copy.deepcopy(observation.meta),
        ), state

    def _ended(self, state: State) -> str | None:
        if self._max_turns is not None and len(state.turns) >= self._max_turns:
            return state.ended or "max_turns"
        return state.ended


def _is_as_logged(ours: Turn, logged: Turn) -> bool:
    if "unspoiled" in logged.meta and unspoiled(ours).observation != unspoiled(logged).observation:
        return False
    return ours.observation == logged.observation
