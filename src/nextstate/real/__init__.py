"""Real environments, each an `Env` like the simulator. Each loads its libraries when first used."""

import importlib
from typing import TYPE_CHECKING

from nextstate.core.errors import InputError, suggest

if TYPE_CHECKING:
    from nextstate.real.android import RealAndroid
    from nextstate.real.base import RealEnv
    from nextstate.real.mcp import RealMcp
    from nextstate.real.os import RealDesktop
    from nextstate.real.search import RealSearch
    from nextstate.real.swe import RealSwe
    from nextstate.real.terminal import RealTerminal
    from nextstate.real.web import RealWeb

__all__ = [
    "RealAndroid",
    "RealDesktop",
    "RealMcp",
    "RealSearch",
    "RealSwe",
    "RealTerminal",
    "RealWeb",
]
_DOMAINS = dict(
    zip(__all__, ["android", "os", "mcp", "search", "swe", "terminal", "web"], strict=True)
)


def open_episode(domain: str, source: str | None, seed: int) -> "RealEnv":
    """What `source` names or, with none, the domain's built-in scenario for this seed."""
    if domain not in _DOMAINS.values():
        raise InputError(
            f"{domain!r} has no real environment. {suggest(domain, _DOMAINS.values())}"
        )
    env: RealEnv = importlib.import_module(f"{__name__}.{domain}").for_episode(source, seed)
    return env


if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _DOMAINS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_DOMAINS[name]}"), name)
