"""Fitting a long history into the model's context.

The window moves rarely and far: moving it every turn would defeat the server's prefix cache.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from nextstate.models.base import ModelInfo
from nextstate.predict.history import Exchange, Window

REFILL = 0.5
"""After a trim, the history fills at most this share of its room, so the next trim is far off."""


def clipped(exchanges: list[Exchange], info: ModelInfo, limit: int | None) -> list[Exchange]:
    """Cut each huge turn to about a third of the context, so that it cannot push out the others."""
    if (limit := limit or _prompt_tokens(info)) is None:
        return exchanges
    return [each if each.size <= limit else each.clipped(limit) for each in exchanges]


def _prompt_tokens(info: ModelInfo) -> int | None:
    if info.context_length is None:
        return None
    return info.context_length - min(info.max_tokens, info.context_length // 2)


def capacity(window: Window, info: ModelInfo) -> float:
    """How many characters a prompt may have."""
    chars = window.max_chars or math.inf
    if (tokens := _prompt_tokens(info)) is not None:
        chars = min(chars, tokens * window.chars_per_token)
    return chars


def fit(shown: Sequence[Exchange], room: float) -> tuple[int, int]:
    """How many of the oldest exchanges must go for the rest to fit, and the size of the rest."""
    size = sum(map(attrgetter("size"), shown))
    if size <= room:
        return 0, size
    dropped = 0
    while dropped < len(shown) and size > room * (REFILL if dropped < len(shown) - 1 else 1):
        size -= shown[dropped].size
        dropped += 1
    return dropped, size


def after_overflow(window: Window, chars: int) -> Window:
    return replace(window, max_chars=int(chars * 0.9))


def calibrated(window: Window, chars: int, tokens: int) -> Window:
    ratio = chars / tokens if tokens else 0
    return replace(window, chars_per_token=0.95 * ratio) if 0.5 < ratio < 6 else window
