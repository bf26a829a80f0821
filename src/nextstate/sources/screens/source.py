"""An app's graph as a source. With no graph, it still has local effects and the episode's moves."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nextstate.core.clipping import clip
from nextstate.core.env import Observation, least
from nextstate.core.masking import has_placeholder
from nextstate.core.trajectory import Turn
from nextstate.screens.dialect import BACK, OTHER, ScreenDialect
from nextstate.screens.screen import Screen
from nextstate.sim.source import Answered, Step
from nextstate.sim.spec import WorldSpec
from nextstate.sim.state import Copied
from nextstate.sources.screens.adapting import Adaptation, reloaded, restored
from nextstate.sources.screens.file import read_graph
from nextstate.sources.screens.graph import Graph, Move
from nextstate.sources.screens.memory import ScreenMemory, ScreenStep, is_counted
from nextstate.sources.screens.proposals import earlier_visits, nearest_moves, propose
from nextstate.sources.screens.weighing import choose, confidence

_UNMEASURED_MODEL = 0.5
"""How often a model of the user's choice is taken to be right."""
_MAX_MOVES = 200
_NOTES = 2
_NOTE_CHARS = 1500
_MENU_ROLES = ("link", "tab", "menuitem")

Guess = tuple[Screen, float | None]


@dataclass(frozen=True)
class ScreenVisit:
    """An episode's state."""

    memory: ScreenMemory
    real: tuple[Move, ...] = ()
    invented: tuple[Move, ...] = ()
    trust: float | None = 1.0
    """The least confidence of any screen so far, on which all later ones rest."""


class ScreenSource:
    def __init__(self, dialect: ScreenDialect, domain: str, path: Path | None) -> None:
        self._dialect = dialect
        self._file = None if path is None else read_graph(path, domain)

    @cached_property
    def _graph(self) -> Graph:
        runs = self._file.screen_runs() if self._file else []
        return Graph([move for run in runs for move in run.moves(self._dialect)])

    def start(self, spec: WorldSpec) -> ScreenVisit:
        return ScreenVisit(ScreenMemory.at(self._dialect.read(spec.first_screen)))

    def answer(self, visit: ScreenVisit, step: Step) -> Answered[ScreenVisit]:
        attempt = ScreenStep(self._dialect, visit.memory, str(step.action))
        if not any(node.role for node in visit.memory.screen.nodes) and self._file is None:
            return None
        guess = self._again(visit.invented, attempt) or (
            self._from_logs(visit, attempt, step) if self._file else self._alone(visit, attempt)
        )
        if guess is None:
            step.notes += self._notes(visit, attempt, step.spec)
            return None
        text, chance = guess[0].text, least([guess[1], visit.trust])
        chance = None if has_placeholder(text) else chance
        observation = Observation(text, bool(guess[0].error), "learned", confidence=chance)
        return observation, replace(
            visit, memory=attempt.then(self._dialect.read(text)), trust=chance
        )

    def observe(self, visit: ScreenVisit, step: Step, turn: Turn) -> ScreenVisit:
        attempt = ScreenStep(self._dialect, visit.memory, str(step.action))
        after = self._dialect.read(turn.observation)
        move = Move(attempt, after, step.spec.context.description)
        visit = replace(visit, memory=attempt.then(after))
        if turn.source == "real":
            return replace(visit, real=(*visit.real, move)[-_MAX_MOVES:])
        if turn.source == "model":
            visit = replace(visit, invented=(*visit.invented, move)[-_MAX_MOVES:])
        if turn.source == "fault":
            return visit
        return replace(visit, trust=least([visit.trust, turn.confidence]))

    def _from_logs(self, visit: ScreenVisit, attempt: ScreenStep, step: Step) -> Guess | None:
        assert self._file is not None
        spec = step.spec
        proposals = propose(self._graph, visit.real, attempt, spec.context.description)
        choice = choose(proposals, self._file.weights, attempt.effect.kind)
        chance = confidence(choice, self._file.confidence)
        is_likely = (choice.share if chance is None else chance) >= _UNMEASURED_MODEL
        is_known = choice.kind in ("local", "known") or choice.proposal.way == "back"
        is_row = (
            choice.kind == "similar"
            and f"{choice.proposal.way} carries row" in choice.proposal.evidence
        )
        if is_likely or is_known or is_row or (spec.model.is_starter and spec.guesses):
            if move := choice.proposal.move:
                step.explain(
                    Copied(move.attempt.action, move.after.text != choice.proposal.screen.text)
                )
            return choice.proposal.screen, chance
        step.guess = choice.proposal.screen.text
        return None

    def _alone(self, visit: ScreenVisit, attempt: ScreenStep) -> Guess | None:
        """What can be said of an app with no logs, and so with no measured confidence."""
        if again := self._again(visit.real, attempt):
            return again
        effect, trail = attempt.effect, visit.memory.trail
        if effect.kind not in self._dialect.whole_effects:
            return None
        if effect.kind != BACK:
            return effect.screen, None
        if not trail:
            return None
        page = restored(self._graph, attempt, trail[-1])
        is_reloaded = self._dialect.has_history and is_counted(visit.memory.screen)
        return reloaded(page) if is_reloaded and page.ids[1:2] == (1,) else page, None

    def _again(self, moves: tuple[Move, ...], attempt: ScreenStep) -> Guess | None:
        """The screen to which this control led earlier in the episode, as it was left."""
        screen, at = attempt.memory.screen, attempt.act.target
        if attempt.effect.kind != OTHER:
            return None
        is_shared = at is not None and screen.nodes[at].role in _MENU_ROLES
        for move in reversed(moves):
            if move.attempt.control.same != attempt.control.same or move.after.error:
                continue
            if move.after.content == move.before.content or not any(
                n.role for n in move.after.nodes
            ):
                continue
            is_near = is_shared or (
                screen.is_same_page(move.before) and attempt.typed == move.attempt.typed
            )
            if screen.content == move.before.content or (is_near and not move.edit.stays_on_page):
                adaptation = Adaptation(self._graph, move, attempt)
                for page, _ in earlier_visits(move, attempt):
                    return adaptation.on_return(move.unchanged, page), None
                return adaptation.in_place(False), None
        return None

    def _notes(self, visit: ScreenVisit, attempt: ScreenStep, spec: WorldSpec) -> list[str]:
        own = (*visit.real, *visit.invented)
        nearest = nearest_moves(self._graph, own, attempt, spec.context.description)
        moves = [move for level, move, _ in nearest if level != "role" and move not in own]
        return [_in_words(move) for move in moves[:_NOTES]]


def _in_words(move: Move) -> str:
    at, edit = move.attempt.act.target, move.edit
    on = "" if at is None else f" on {move.before.nodes[at].text.strip()}"
    heading = f"**In this app, {move.attempt.action.strip()}{on}"
    if move.after.text == move.before.text:
        return f"{heading} changed nothing.**"
    lines = move.attempt.dialect.split(move.after.with_error("").text)
    if not edit.stays_on_page or len(move.after.text) <= _NOTE_CHARS:
        return f"{heading} led to:**\n{clip(move.after.text, _NOTE_CHARS)}"
    old = {node.text for node in move.before.nodes}
    new = [
        line for line, node in zip(lines, move.after.nodes, strict=False) if node.text not in old
    ]
    return f"{heading} kept the page, with these lines new:**\n" + clip("\n".join(new), _NOTE_CHARS)
