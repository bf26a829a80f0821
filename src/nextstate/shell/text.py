"""Bytes, held as a `str` with one character to a byte.

Python's `split()`, `strip()`, `splitlines()`, `upper()` and `isalpha()` give meaning to bytes
above 127 and to some control bytes; the C locale does not. Use what is here, or pass arguments.
"""

import re
import string

from nextstate.shell.signals import UnsupportedError

SPACE = " \t\n\r\v\f"
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_PLAIN_NAME = re.compile(r"(?![#~]|[{}]\Z)[\w%+,./@\]{}#~-]+", re.ASCII)


def to_bytes(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode("latin-1")


def from_bytes(data: str) -> str:
    return data if data.isascii() else data.encode("latin-1").decode(errors="replace")


def upper(data: str) -> str:
    return data.translate(_UPPER)


def lower(data: str) -> str:
    return data.translate(_LOWER)


def lines(data: str, end: str = "\n") -> list[str]:
    """The lines without their ends. The last one need not have an end."""
    return data.removesuffix(end).split(end) if data else []


def lines_with_ends(data: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", data)


def quoted(name: str) -> str:
    """A file name as coreutils puts it in a sentence: `cannot access 'a b'`."""
    if not (name.isascii() and name.isprintable()):
        raise UnsupportedError
    if "'" not in name:
        return f"'{name}'"
    if re.fullmatch(r"[\w%+,./:@\]' -]+", name):
        return f'"{name}"'
    return "'" + name.replace("'", "'\\''") + "'"


def quoted_if_needed(name: str) -> str:
    """A file name as coreutils puts it before a colon: `cat: a.txt: ...`, `cat: 'a b': ...`."""
    return name if _PLAIN_NAME.fullmatch(name) else quoted(name)
