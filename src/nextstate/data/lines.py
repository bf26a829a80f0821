"""The lines of a file in which one bad line must not cost the rest."""

import codecs
import zlib
from collections.abc import Iterator
from typing import IO

from nextstate.core.errors import InputError
from nextstate.core.jsonio import MAX_LINE_BYTES


def lines_or_errors(stream: IO[bytes], name: str) -> Iterator[tuple[int, bytes | InputError]]:
    """As `numbered_lines`, but an error is yielded, and a line that is too long is passed over."""
    number = 1
    try:
        while line := stream.readline(MAX_LINE_BYTES + 1):
            if len(line) > MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(2**20)
                yield number, InputError(f"{name}:{number}: the line is over the limit of 64 MiB.")
            elif line := line.removeprefix(codecs.BOM_UTF8).strip():
                yield number, line
            number += 1
    except (OSError, EOFError, zlib.error) as error:
        yield number, InputError(f"{name}:{number}: cannot be read from here on: {error}.")
