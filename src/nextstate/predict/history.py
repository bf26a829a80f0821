"""Past turns as the model reads them, and a reply while it is being written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from nextstate.core.clipping import clip
from nextstate.domains.base import Example
from nextstate.models.base import Message
from nextstate.predict.privacy import secrets_in


@dataclass(frozen=True, slots=True)
class Draft:
    """An observation as far as the model has written it. A retry starts it again."""

    text: str
    reasoning: str = ""


OnDraft = Callable[[Draft], None]


@dataclass(frozen=True, slots=True)
class Exchange:
    """A turn as the model reads it."""

    user: Message
    assistant: Message
    size: int = field(init=False)

    def __post_init__(self) -> None:
        # Stored, since every later step adds it up again.
        object.__setattr__(self, "size", len(self.user["content"]) + len(self.assistant["content"]))

    def clipped(self, limit: int) -> "Exchange":
        """With each message cut to `limit`. If none is cut, the same object."""
        user, assistant = (
            Message(role=part["role"], content=clip(part["content"], limit))
            for part in (self.user, self.assistant)
        )
        short = Exchange(user, assistant)
        return self if short == self else short


@dataclass(frozen=True)
class PastTurn:
    """A turn that took effect, and a cache of how each layout renders it."""

    turn: Example
    rendered: dict[str, Exchange] = field(default_factory=dict)

    @cached_property
    def secrets(self) -> list[str]:
        return secrets_in([self.turn.action, self.turn.observation])


@dataclass(frozen=True, slots=True)
class Window:
    """Where the history that fits the model starts, and the measured sizes that decide it."""

    start: int = 0
    chars_per_token: float = 3.0
    max_chars: int | None = None
