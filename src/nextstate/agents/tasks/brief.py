"""What a task says of a customer whom a model plays."""

from typing import Any

from pydantic import Field

from nextstate.core.validation import Record


class Brief(Record):
    goal: str | None = None
    """By default, the task's."""
    facts: dict[str, Any] | list[str] | str = Field(default_factory=dict)
    """What the customer tells when asked."""
    persona: str = ""
    """How they behave."""
    end: str = "your goal is met, or it is clear that it cannot be"
    """When they leave."""
    max_replies: int = Field(default=20, ge=1)
    """They leave after this many in any case."""
    optional: bool = False
    """The task's goal is this customer's whole story. With no model, the agent is told it all."""
