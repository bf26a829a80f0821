"""GNU's basic and extended regular expressions, in the C locale, on the `regex` package."""

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import TypeAlias

import regex

from nextstate.shell.limits import Budget, OutOfTimeError
from nextstate.shell.signals import LimitError, UnsupportedError

Pattern: TypeAlias = "regex.Pattern[str]"
Match: TypeAlias = "regex.Match[str]"

MAX_WEIGHT = 10_000
"""Of a pattern with its counted repeats written out, as compiling does, with no time-out."""
MAX_NESTING = 25
BRACKET = r"\[\^?+\]?+(?:\[:[a-z]*+:\]|[^\]])*+\]"
_TOKEN = re.compile(rf"{BRACKET}|\\?.", re.DOTALL)
_MEMBER = re.compile(r"\[:([a-z]*):\]|(.)(?:-(.))?", re.DOTALL)
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_ASSERTIONS = {
    r"\<": r"\b(?=\w)",
    r"\>": r"\b(?<=\w)",
    r"\b": r"\b",
    r"\B": r"(?!\b)",
    r"\`": r"\A",
    r"\'": r"\Z",
}


def compile_posix(pattern: str, extended: bool, ignore_case: bool = False) -> Pattern:
    """Raises `UnsupportedError` for a pattern that is wrong, or whose meaning is in doubt."""
    return compile_translated(translate(pattern, extended), ignore_case, longest=True)


@functools.lru_cache(maxsize=128)
def compile_translated(source: str, ignore_case: bool, longest: bool) -> Pattern:
    """`longest` costs time, and changes only where a match ends, not whether there is one."""
    flags = regex.ASCII | regex.DOTALL | (regex.IGNORECASE if ignore_case else 0)
    if longest and ("|" in source or len(re.findall(r"[*+{]|(?<!\()\?", source)) > 1):
        flags |= regex.POSIX
    try:
        return regex.compile(source, flags, cache_pattern=False)
    except (regex.error, RecursionError, OverflowError):
        raise UnsupportedError from None


@contextlib.contextmanager
def capped() -> Iterator[None]:
    """Turns a match that ran out of time or memory into the shell's own errors."""
    try:
        yield
    except TimeoutError:
        raise OutOfTimeError from None
    except MemoryError:
        raise LimitError("the memory limit for one regular expression") from None


def search(pattern: Pattern, text: str, budget: Budget) -> "Match | None":
    budget.tick()
    with capped():
        return pattern.search(text, timeout=budget.seconds_left)


def matches_whole(pattern: Pattern, text: str, budget: Budget) -> bool:
    with capped():
        return pattern.fullmatch(text, timeout=budget.seconds_left) is not None


def find_all(pattern: Pattern, text: str, budget: Budget) -> Iterator[Match]:
    """The matches in turn, without an empty one that touches the one before it."""
    end = -1
    with capped():
        for found in pattern.finditer(text, timeout=budget.seconds_left):
            budget.tick()
            if found.end() > end:
                yield found
            end = found.end()


def literal(text: str) -> str:
    return "".join(c if c.isalnum() and c.isascii() else f"\\x{ord(c):02x}" for c in text)


def translate(pattern: str, extended: bool) -> str:
    """The same pattern in the syntax of `regex`."""
    if len(pattern) > MAX_WEIGHT or pattern.count("[") > 200:
        raise UnsupportedError
    translator = _Translator(pattern, extended)
    source, _ = translator.alternatives(0)
    if translator.tokens:
        raise UnsupportedError
    return source


class _Translator:
    """Each method gives a translation and its weight. Tokens are respelled as in an ERE."""

    def __init__(self, pattern: str, extended: bool) -> None:
        tokens = _TOKEN.findall(pattern)
        self.tokens = (tokens if extended else _as_extended(tokens))[::-1]

    def alternatives(self, depth: int) -> tuple[str, int]:
        if depth > MAX_NESTING:
            raise UnsupportedError
        source, weight = "", 1
        while self.tokens and self.tokens[-1] != ")":
            if self.tokens[-1] == "|":
                piece, size = self.tokens.pop(), 1
            else:
                piece, size = self._piece(depth)
            source, weight = source + piece, weight + size
            if weight > MAX_WEIGHT:
                raise UnsupportedError
        return source, weight

    def _piece(self, depth: int) -> tuple[str, int]:
        token = self.tokens[-1]
        source, weight = self._atom(depth)
        for repeats in range(4):
            if not (repeat := self._repeat()):
                return source, weight
            if token in ("^", "$") or token in _ASSERTIONS:
                break
            source = (f"(?:{source})" if repeats else source) + repeat[0]
            weight *= repeat[1] + 1
        raise UnsupportedError

    def _repeat(self) -> tuple[str, int] | None:
        if self.tokens[-1:] != ["{"]:
            found = self.tokens and self.tokens[-1] in ("*", "+", "?")
            return (self.tokens.pop(), 1) if found else None
        ahead = "".join(self.tokens[:-14:-1])
        if not (bounds := re.match(r"\{(?=[0-9,])([0-9]{0,4})(,[0-9]{0,4})?\}", ahead)):
            raise UnsupportedError
        del self.tokens[-bounds.end() :]
        least = int(bounds[1] or 0)
        return f"{{{least}{bounds[2] or ''}}}", least

    def _atom(self, depth: int) -> tuple[str, int]:
        token = self.tokens.pop()
        if token == "(":
            source, weight = self.alternatives(depth + 1)
            if not self.tokens:
                raise UnsupportedError
            self.tokens.pop()
            return f"({source})", weight
        if token in ("*", "+", "?", "{", "[", "\\"):
            raise UnsupportedError
        if token[0] == "[":
            return _bracket(token), 1 + len(token) // 4
        if re.fullmatch(r"\.|\\[wWsS1-9]", token):
            return f"(?:{token})" if token[-1].isdigit() else token, 1
        anchors = {"^": r"\A", "$": r"\Z", **_ASSERTIONS}
        return anchors.get(token) or literal(token[-1]), 1


def _as_extended(tokens: list[str]) -> list[str]:
    result: list[str] = []
    for token, following in zip(tokens, [*tokens[1:], r"\)"], strict=False):
        at_start = not result or result[-1] in ("(", "|")
        if token[-1] in "(){}|+?" and token[0] != "[":
            token = token[-1] if len(token) == 2 else "\\" + token
        elif (
            (token == "^" and not at_start)
            or (token == "$" and following not in (r"\)", r"\|"))
            or (token == "*" and (at_start or result[-1] == "^"))
        ):
            token = "\\" + token
        result.append(token)
    return result


def _bracket(token: str) -> str:
    negated = token[1] == "^"
    body, members = token[1 + negated : -1], ""
    if re.fullmatch(":.*:", body) or re.search(r"\[[.=]|\[:(?![a-z]+:\])|:\]-.|-\[:", body):
        raise UnsupportedError
    for found in _MEMBER.finditer(body):
        name, low, high = found.groups()
        stray_dash = low == "-" and 0 < found.start() < len(body) - 1
        if stray_dash or (name and name not in _CLASSES) or (high and high < low):
            raise UnsupportedError
        members += _CLASSES[name] if name else literal(low) + (f"-{literal(high)}" if high else "")
    return f"[{'^' * negated}{members}]"


_PERL = re.compile(
    r"""(?: \\[dDwWsSbBKtnr1-9A] | \\x[0-9a-fA-F]{2} | \\[^0-9A-Za-z]
    | \{[0-9]{1,4}(?:,[0-9]{0,4})?\}
    | \(\?(?: [:=!>] | <[=!](?:\\.|[^\\*+?{()])*+\) ) | \((?![?*]) | \{(?![0-9,a-z])
    | \[\^?+(?:\\[dDwWsStnr]|\\x[0-9a-fA-F]{2}|\\[^0-9A-Za-z]|[^\\\[\]])++\] | [^\\(\[{] )*+""",
    re.VERBOSE,
)


def check_perl(pattern: str) -> str:
    """A pattern that PCRE and `regex` read alike, and that is cheap to compile."""
    if len(pattern) > 1000 or not _PERL.fullmatch(pattern) or re.search(r"\\[dws]-[^\]]", pattern):
        raise UnsupportedError
    weight = len(pattern) * 2 ** len(re.findall(r"\)\+", pattern))
    for group, least in re.findall(r"(\)?)\{([0-9]{1,4})", pattern):
        weight = weight * (int(least) + 1) if group else weight
    weight *= 1 + max(map(int, re.findall(r"[^)]\{([0-9]{1,4})", pattern)), default=0)
    if weight > 5 * MAX_WEIGHT or pattern.count("(") > MAX_NESTING:
        raise UnsupportedError
    return pattern
