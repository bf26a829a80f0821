"""The kinds of environment: their action syntax, prompt text and errors."""

from nextstate.domains.base import Domain, Example
from nextstate.domains.registry import register
from nextstate.domains.screens import ScreenDomain
from nextstate.domains.tools import ToolDomain

__all__ = ["Domain", "Example", "ScreenDomain", "ToolDomain", "register"]
