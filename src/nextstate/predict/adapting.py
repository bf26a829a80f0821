"""One call's result, with another call's values in the place of its own."""

import json
import re
from collections.abc import Iterator
from typing import Any

_WORD = re.compile(r"[\w.-]*\w")


def swapped(text: str, old: Any, new: Any, by_word: bool = False) -> str:
    """With `by_word`, texts of as many words also swap those, as two commands or paths do."""
    swaps = dict(_swaps(old, new, by_word))
    if text[:1] in "{[":
        swaps = {json.dumps(old)[1:-1]: json.dumps(new)[1:-1] for old, new in swaps.items()}
    if not swaps:
        return text
    olds = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{olds})(?!\w)", lambda found: swaps[found[0]], text)


def _swaps(old: Any, new: Any, by_word: bool) -> Iterator[tuple[str, str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            yield from _swaps(old[name], new.get(name), by_word)
    elif isinstance(old, list) and isinstance(new, list):
        for pair in zip(old, new, strict=False):
            yield from _swaps(*pair, by_word)
    elif type(old) is type(new) and type(old) in (str, int) and old != new and len(str(old)) > 2:
        yield str(old), str(new)
        olds, news = (_WORD.findall(str(each)[:1000]) if by_word else [] for each in (old, new))
        if len(olds) == len(news):
            yield from _swaps(olds, news, False)
