"""Shell patterns: `*`, `?` and `[...]`, with a backslash to take a character literally."""

import functools
import re

import regex

from nextstate.shell.filesystem import FileSystem, Folder
from nextstate.shell.limits import Budget
from nextstate.shell.regexes import matches_whole
from nextstate.shell.signals import FileError

_PIECE = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"(\[:\w+:\])|(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_CLASSES = "alnum alpha blank cntrl digit graph lower print punct space upper word xdigit"


def escape(text: str) -> str:
    return re.sub(r"[\\*?\[\]!^-]", r"\\\g<0>", text)


def unescape(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL)


def has_wildcard(pattern: str) -> bool:
    return any(p[0] in "*?" or (p[0] == "[" and len(p) > 1) for p in _PIECE.findall(pattern))


@functools.lru_cache(maxsize=512)
def compile_glob(pattern: str, ignore_case: bool = False) -> "regex.Pattern[str]":
    flags = regex.DOTALL | regex.ASCII | (regex.IGNORECASE if ignore_case else 0)
    return regex.compile("".join(map(_translate, _PIECE.findall(pattern))), flags)


def _translate(piece: str) -> str:
    if piece[0] in "*?":
        return ".*" if piece[0] == "*" else "."
    if piece[0] != "[" or len(piece) == 1:
        return regex.escape(piece[-1])
    negated, members = piece[1] in "!^", ""
    for name, low, high in _MEMBER.findall(piece[1 + negated : -1]):
        if name:
            members += name if name[2:-2] in _CLASSES.split() else ""
        elif low[-1] <= (high or low)[-1]:
            members += f"\\x{ord(low[-1]):02x}-\\x{ord((high or low)[-1]):02x}"
    if not members:
        return "." if negated else "(?!)"
    return f"[{'^' * negated}{members}]"


def matches(pattern: str, text: str, budget: Budget, ignore_case: bool = False) -> bool:
    """fnmatch(3) with no flags: a wildcard also matches `/` and a leading dot."""
    return matches_whole(compile_glob(pattern, ignore_case), text, budget)


def expand(pattern: str, fs: FileSystem, budget: Budget, dotglob: bool = False) -> list[str]:
    """The paths that a pattern matches, sorted."""
    first, *rest = pattern.split("/")
    paths = [""]
    for index, part in enumerate([first, *rest]):
        is_last = index == len(rest)
        if not has_wildcard(part):
            paths = [path + unescape(part) + "/" * (not is_last) for path in paths]
            if is_last:
                paths = [path for path in paths if fs.find(path, follow=False) is not None]
            continue
        hidden_too, found = dotglob or part.startswith((".", "\\.")), []
        for path in paths:
            budget.tick()
            try:
                names = fs.listdir(path or ".")
            except FileError:
                continue
            for name in names:
                wanted = (hidden_too or name[0] != ".") and matches(part, name, budget)
                if wanted and (is_last or isinstance(fs.find(path + name), Folder)):
                    found.append(path + name + "/" * (not is_last))
        paths = found
    return sorted(paths)
