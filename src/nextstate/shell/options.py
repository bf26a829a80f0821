"""Flags, as GNU's getopt_long reads them.

Python's getopt has no optional values, obeys the host's POSIXLY_CORRECT, and expands
abbreviations, which is wrong where only some of a program's flags are listed.
"""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from nextstate.shell.signals import UnsupportedError


class Options:
    """Parsed flags, each under its short letter, or its long name if it has no letter."""

    def __init__(self, pairs: list[tuple[str, str]], operands: list[str]) -> None:
        self.pairs = pairs
        self.operands = operands
        self._last = dict(pairs)

    def __contains__(self, flag: str) -> bool:
        return flag in self._last

    def get(self, flag: str) -> str | None:
        return self._last.get(flag)

    def value(self, flag: str, default: str) -> str:
        return self._last.get(flag, default)

    def all(self, flag: str) -> list[str]:
        return [value for key, value in self.pairs if key == flag]

    def last_of(self, *flags: str) -> str | None:
        """Which of several flags that override each other came last."""
        return next((key for key, _ in reversed(self.pairs) if key in flags), None)


def parse_options(
    args: Sequence[str], short: str, long: Mapping[str, str] = {}, *, permute: bool = False
) -> Options:
    """Any flag that is not listed goes to the model. With `permute`, flags may follow operands.

    In `short`, a letter has `:` after it if it needs a value, and `::` if one may be attached.
    `long` maps a name, with `=` or `=?` likewise, to its key: `{"lines=": "n", "quiet": "q"}`.
    """
    words, pairs, operands = deque(args), list[tuple[str, str]](), []
    while words and (word := words.popleft()) != "--":
        if word.startswith("--"):
            pairs.append(_long(word[2:], long, words))
        elif word.startswith("-") and word != "-":
            pairs += _short(word[1:], short, words)
        else:
            operands.append(word)
            if not permute:
                break
    return Options(pairs, [*operands, *words])


def _short(letters: str, short: str, words: deque[str]) -> Iterator[tuple[str, str]]:
    colons = dict(re.findall(r"(\w)(:*)", short))
    for end, letter in enumerate(letters, 1):
        if letter not in colons:
            raise UnsupportedError
        if colons[letter]:
            yield letter, letters[end:] or (_next(words) if colons[letter] == ":" else "")
            return
        yield letter, ""


def _long(text: str, long: Mapping[str, str], words: deque[str]) -> tuple[str, str]:
    name, attached, value = text.partition("=")
    if key := long.get(f"{name}="):
        return key, value if attached else _next(words)
    if key := long.get(f"{name}=?") or (None if attached else long.get(name)):
        return key, value
    raise UnsupportedError


def _next(words: deque[str]) -> str:
    if not words:
        raise UnsupportedError
    return words.popleft()
