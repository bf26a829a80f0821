"""A question and its history, as the messages that fit the model. Training uses it too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import is_not
from typing import Any

from nextstate.core.errors import ContextOverflowError
from nextstate.core.trajectory import Action
from nextstate.domains.base import Example
from nextstate.models.base import Message, ModelInfo
from nextstate.predict import window as windows
from nextstate.predict.history import PastTurn, Window
from nextstate.predict.prompt import Layout

_MOST_CHARS_PER_TOKEN = 5


@dataclass(frozen=True, slots=True)
class ModelQuery:
    """What the model is asked: usually the step's own action, but it can be a part of it."""

    action: Action
    screen: str
    notes: Sequence[str] = ()
    examples: Sequence[Example] = ()
    guess: Example | None = None
    """A likely observation of the action, under the action that it was taken from."""
    schema: dict[str, Any] | None = None
    """Constrains decoding, where the backend can."""
    check: Callable[[str], object] | None = None
    """Raises `BadReplyError` at an observation that will not do."""
    turn_chars: int | None = None
    """Past turns are clipped to this length. Set it when the notes tell the model enough."""


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: list[Message]
    tail: list[Message]
    """The messages after the history."""
    size: int
    """In characters."""
    window: Window
    is_bare: bool
    """It has no history and no examples, so it cannot be made shorter."""
    meta: dict[str, int]


def fitted(
    layout: Layout,
    history: Sequence[PastTurn],
    window: Window,
    question: ModelQuery,
    info: ModelInfo,
) -> Prompt:
    """A prompt that fits. Examples are dropped to fit the query, and old turns to fit the rest."""
    turn, preamble = len(history) + 1, layout.preamble
    capacity = windows.capacity(window, info)
    for count in range(len(question.examples), -1, -1):
        examples, place = question.examples[:count], (turn, question.action, question.screen)
        tail = layout.question(*place, examples, question.notes, question.guess)
        if (fixed := _size([*preamble, *tail])) <= capacity:
            break
    if info.context_length and fixed > _MOST_CHARS_PER_TOKEN * info.context_length:
        raise too_long(f"It has {fixed:,} characters, for {info.context_length:,} tokens.")
    whole = layout.history(history, window.start)
    shown = windows.clipped(whole, info, question.turn_chars)
    dropped, size = windows.fit(shown, capacity - fixed)
    if dropped:
        window = replace(window, start=window.start + dropped)
        whole, shown = whole[dropped:], shown[dropped:]
    meta = {"trimmed_turns": window.start, "clipped_turns": sum(map(is_not, shown, whole))}
    return Prompt(
        [*preamble, *[m for e in shown for m in (e.user, e.assistant)], *tail],
        tail,
        fixed + size,
        window,
        not shown and not examples,
        {key: count for key, count in meta.items() if count},
    )


def too_long(detail: str) -> ContextOverflowError:
    return ContextOverflowError(
        f"The prompt does not fit the model's context even with no history. {detail}"
    )


def _size(messages: Sequence[Message]) -> int:
    return sum(len(message["content"]) for message in messages)
