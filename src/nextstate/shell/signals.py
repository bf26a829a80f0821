"""The ways in which a computation stops short of an answer."""

import os
from typing import Literal, TypeAlias

Need: TypeAlias = Literal["kind", "content", "listing"]


class UnsupportedError(Exception):
    """The real program might differ from ours here, so the model must answer.

    Whatever the command has printed or changed so far is undone.
    """


class UnknownError(UnsupportedError):
    """The answer depends on a part of the file system that nobody has seen yet."""

    def __init__(self, path: str, need: Need) -> None:
        super().__init__(path, need)
        self.path = path
        self.need = need


class LimitError(Exception):
    """A cap on time, memory or output was reached. The message names it."""


class FileError(Exception):
    """A system call failed. `str()` gives the C library's text, such as `Is a directory`."""

    def __init__(self, code: int) -> None:
        super().__init__(os.strerror(code))
        self.code = code
