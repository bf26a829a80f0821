"""The one place where an episode becomes chat messages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from nextstate.core.clipping import clip
from nextstate.core.masking import find_secrets
from nextstate.core.trajectory import Action, Context
from nextstate.domains.base import Domain, Example
from nextstate.models.base import Message, ModelInfo
from nextstate.models.config import is_agentworld
from nextstate.predict.history import Exchange, PastTurn
from nextstate.predict.output_formats import (
    EditOutput,
    OutputFormat,
    PrefilledOutput,
    shortest_output,
)
from nextstate.predict.published import published_template
from nextstate.predict.system_prompt import (
    DEFAULT_TEMPLATE,
    definition,
    signature,
    system_prompt,
    tools_for,
)
from nextstate.predict.turn_text import (
    compact_turn,
    full_turn,
    published_turn,
    state_and_action,
    terse_turn,
)

OBSERVATION = "**Environment Observation:**\n"
OPEN_TAG, CLOSE_TAG = "<predicted_observation>", "</predicted_observation>"
REMINDER = (
    "You are the environment, not the agent. Reason about what this action does, then give its "
    f"observation, and nothing else, inside {OPEN_TAG}{CLOSE_TAG}."
)
SAME = "^"
"""A reply in the brief layout which says that the guess is right."""
_MAX_LISTED_TOOLS = 40
_BRIEF_TURNS = 3
_BRIEF_CHARS = {"turn": 200, "notes": 1100, "guess": 300, "action": 1100}
_CONTROL_TOKEN = re.compile(r"<(?=\|[\w.-]+\|>)")


def defuse(text: str) -> str:
    """Keep text such as `<|im_end|>` from being read as the chat template's own token."""
    return _CONTROL_TOKEN.sub("<\u200b", text) if "<|" in text else text


def restore(text: str) -> str:
    return text.replace("<\u200b|", "<|")


def message(role: str, content: str) -> Message:
    return {"role": role, "content": defuse(content)}


@dataclass(frozen=True)
class LayoutStyle:
    """All that one layout does differently from another."""

    name: str
    turn_text: Callable[[Domain, str, int, Action, str], str]
    output: Callable[[Domain], OutputFormat]
    marker: str = ""
    """What comes before each observation."""
    reminder: str = ""
    """Ends the last message, and asks for reasoning. With none, the model continues a prefill."""
    template: str | None = None
    """Replaces the built-in system prompt, unless a template is given."""
    for_small_model: bool = True
    """Tools are listed without their schemas, and examples are shown as earlier turns."""


FULL = LayoutStyle("full", full_turn, OutputFormat, OBSERVATION, REMINDER, for_small_model=False)
"""What Qwen-AgentWorld was trained on: the model reasons, then answers in tags."""
PUBLISHED = replace(FULL, name="published", turn_text=published_turn)
"""With a system prompt that is not ours, and is kept to the byte."""
COMPACT = LayoutStyle("compact", compact_turn, PrefilledOutput, "Output:\n")
"""For a small model that has not been trained to simulate."""
TERSE = LayoutStyle("terse", terse_turn, shortest_output, template="{domain}")
"""For a small model that was trained on it: actions and outputs, and little else."""
_REASON = "Reason first."


class Layout:
    """The messages of one episode, in one style.

    Everything before the current action is the same from step to step, so servers cache it.
    """

    shows_guess = False

    def __init__(
        self,
        domain: Domain,
        context: Context,
        template: str | None = None,
        demonstrations: Sequence[Example] = (),
        style: LayoutStyle = FULL,
    ) -> None:
        self._domain = domain
        self._context = context
        self._template = (template or style.template) if style.template else template
        self._demonstrations = demonstrations
        self._style = style
        self._turn_text = partial(style.turn_text, domain, context.task)
        self._output = output = style.output(domain)
        self.stop, self.draft = output.stop, output.draft
        self.observation, self.written = output.observation, output.written
        self.writes_edits = isinstance(output, EditOutput)
        self._has_many_tools = len(context.tools) > _MAX_LISTED_TOOLS
        self.repeats_screens = domain.shows_state(2)

    @property
    def template(self) -> str:
        return self._template or DEFAULT_TEMPLATE

    @cached_property
    def preamble(self) -> list[Message]:
        """The messages that precede the history."""
        system = partial(system_prompt, self._domain, self._context, self._template)
        is_short, tools = self._style.for_small_model, self._context.tools
        if self._has_many_tools:
            listed = f"There are {len(tools)} tools. Each action comes with those that matter."
        else:
            listed = "\n".join(map(signature if is_short else definition, tools))
        if is_short:
            return [message("system", system(listed, "")), *self._as_turns(self._demonstrations)]
        shown = self._as_text(self._demonstrations)
        return [message("system", system(listed, shown, self._style is PUBLISHED))]

    @cached_property
    def secrets(self) -> list[str]:
        """The secrets that the preamble holds."""
        return [secret for part in self.preamble for secret in find_secrets(part["content"])]

    def exchange(self, turn: int, past: Example) -> Exchange:
        screen = past.screen or ("" if self.writes_edits else self._context.initial_observation)
        written = self.written(past.observation, past.action, screen)
        return Exchange(
            message("user", self._turn_text(turn, past.action, past.screen)),
            message("assistant", self._style.marker + written),
        )

    def history(self, past: Sequence[PastTurn], start: int) -> list[Exchange]:
        """The exchanges from `start` on. Each is rendered once, and kept with its turn."""
        name = self._style.name
        return [
            turn.rendered.get(name) or turn.rendered.setdefault(name, self.exchange(n, turn.turn))
            for n, turn in enumerate(past[start:], start + 1)
        ]

    def question(
        self,
        turn: int,
        action: Action,
        screen: str,
        examples: Sequence[Example] = (),
        notes: Sequence[str] = (),
        guess: Example | None = None,
    ) -> list[Message]:
        """The messages that follow the history. `examples` come nearest first."""
        if self._has_many_tools:
            name, is_short = self._domain.call(action).name, self._style.for_small_model
            notes = [*filter(None, [tools_for(name, self._context.tools, is_short)]), *notes]
        if self._style.for_small_model:
            before = self._as_turns(examples[::-1])
            # After examples, the last message is not this episode's, so the screen is shown again.
            parts = [*notes, self._turn_text(1 if examples else turn, action, screen)]
        else:
            before, parts = [], [self._turn_text(turn, action, screen), *notes]
            if examples:
                parts.append("**Similar actions from other episodes, for their format:**")
                parts.append(self._as_text(examples))
        if self._style.reminder:
            parts.append(self._style.reminder)
        return [*before, message("user", "\n\n".join(parts))]

    def prefill(self, action: Action, screen: str) -> str | None:
        """What the model continues from; None if it reasons and answers in tags."""
        if self._style.reminder:
            return None
        return self._style.marker + defuse(self._output.prefill(action, screen))

    def _as_text(self, examples: Sequence[Example]) -> str:
        return "\n\n".join(
            f"### Example\n{state_and_action(self._domain, 2, e.action, e.screen)}\n"
            f"{OBSERVATION}{e.observation}"
            for e in examples
        )

    def _as_turns(self, examples: Sequence[Example]) -> list[Message]:
        """A small model imitates its own earlier messages far better than quoted examples."""
        exchanges = (self.exchange(1, example) for example in examples)
        return [part for exchange in exchanges for part in (exchange.user, exchange.assistant)]


class BriefLayout(Layout):
    """For a small model that is asked only what no other source knows, and is slow to read.

    It sees the last few turns, the sources' notes, and a guess that it may accept with `SAME`.
    """

    shows_guess = True

    @cached_property
    def preamble(self) -> list[Message]:
        text = system_prompt(self._domain, self._context, self._template, "", "")
        return [message("system", text)]

    def history(self, past: Sequence[PastTurn], start: int) -> list[Exchange]:
        recent = [] if self.writes_edits else past[start:][-_BRIEF_TURNS:]
        whole = (self.exchange(2, each.turn) for each in recent)
        return [exchange.clipped(_BRIEF_CHARS["turn"]) for exchange in whole]

    def question(
        self,
        turn: int,
        action: Action,
        screen: str,
        examples: Sequence[Example] = (),
        notes: Sequence[str] = (),
        guess: Example | None = None,
    ) -> list[Message]:
        asked = self._turn_text(2, action, screen)
        if self.writes_edits:  # notes on a screen say at length what the guess says
            parts = [asked]
        else:
            facts = clip("\n".join(notes), _BRIEF_CHARS["notes"])
            parts = [facts, clip(asked, _BRIEF_CHARS["action"])]
        if guess is not None:
            other = "" if guess.action == action else self._domain.render_briefly(guess.action)
            heading = f"Guess, from {clip(other, _BRIEF_CHARS['turn'])}" if other else "Guess:"
            shown = clip(self.written(guess.observation, action, screen), _BRIEF_CHARS["guess"])
            parts.insert(len(parts) if self.writes_edits else 0, f"{heading}\n{shown}")
        return [message("user", "\n\n".join(filter(None, [*parts, self._style.reminder])))]


@dataclass(frozen=True, eq=False)
class Prompter:
    """Makes an episode's layout on demand, since it depends on a model that may not be loaded."""

    domain: Domain
    context: Context
    template: str | None = None
    demonstrations: Sequence[Example] = ()
    system: str | None = None
    """A given system prompt, which already describes the environment and its tools."""
    may_fetch: bool = True
    _layouts: dict[object, Layout] = field(default_factory=dict, init=False)

    def layout(self, info: ModelInfo) -> Layout:
        if (key := (info.guided, info.profile, info.name)) not in self._layouts:
            self._layouts[key] = self._make(info)
        return self._layouts[key]

    def _make(self, info: ModelInfo) -> Layout:
        if info.profile is None and not info.guided:
            if self.system is not None:
                rest = self.context.model_copy(update={"description": "", "tools": []})
                return Layout(self.domain, rest, self.system, (), PUBLISHED)
            is_wanted = is_agentworld(info.name) and self.template is None and self.may_fetch
            if is_wanted and (template := published_template(self.domain.name)):
                return Layout(self.domain, self.context, template, (), PUBLISHED)
        if (profile := info.profile) is None:
            style = COMPACT if info.guided else FULL
            return Layout(self.domain, self.context, self.template, self.demonstrations, style)
        # A trained model needs no demonstrations. The world's template overrides the model's.
        small = TERSE if info.guided else replace(TERSE, reminder=_REASON)
        style = FULL if profile.layout == "full" else small
        kind = BriefLayout if profile.layout == "brief" else Layout
        return kind(self.domain, self.context, self.template or profile.template, (), style)
