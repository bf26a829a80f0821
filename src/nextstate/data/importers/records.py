"""The JSON records of a file, however they are laid out in it."""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from nextstate.core.errors import InputError
from nextstate.core.files import not_utf8, open_binary
from nextstate.core.jsonio import TOO_DEEP, parse_line, too_deep
from nextstate.data.importers.archive import read_logs
from nextstate.data.lines import lines_or_errors

Complain = Callable[[str], None]

_MAX_DOCUMENT_BYTES = 512 * 2**20
_BETWEEN = re.compile(r"[\s,]*")


class SourceRecord(NamedTuple):
    line: int
    value: Any
    array: int = 0
    """Which of the file's arrays the value stood in; 0 for none."""


def read_entries(path: Path, complain: Complain) -> Iterator[SourceRecord]:
    """Each record, with arrays opened. What cannot be read is complained of and passed over."""
    arrays = count(1)
    try:
        if path.suffix.lower() == ".eval":
            yield from map(SourceRecord, count(1), read_logs(path, complain))
            return
        with open_binary(path) as stream:
            by_line = _is_json_lines(stream)
            stream.seek(0)
            if by_line:
                entries = _json_lines(stream, str(path), complain)
            else:
                entries = _document(_whole_text(stream, path), str(path), arrays, complain)
            for entry in entries:
                yield from _opened(entry, arrays)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        complain(str(not_utf8(f"{path}:{line}", error)))
    except InputError as error:
        complain(str(error))
    except (OSError, EOFError, zlib.error) as error:
        complain(f"{path}: cannot be read to its end: {error}.")


def _whole_text(stream: IO[bytes], path: Path) -> str:
    if len(data := stream.read(_MAX_DOCUMENT_BYTES + 1)) > _MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{path}: it is over the limit of 512 MiB for one JSON document. Save it as JSON "
            "Lines, with up to 64 MiB a line."
        )
    return data.decode("utf-8-sig")


def _opened(entry: SourceRecord, arrays: Iterator[int]) -> Iterator[SourceRecord]:
    if not isinstance(entry.value, list):
        yield entry
        return
    array = next(arrays)
    for item in entry.value:
        yield from _opened(SourceRecord(entry.line, item, array), arrays)


def _is_json_lines(stream: IO[bytes]) -> bool:
    """Whether an early line is a whole record. The very first may be a damaged one."""
    for _, line in islice(lines_or_errors(stream, ""), 5):
        if isinstance(line, InputError):
            continue
        if line.endswith((b"[", b"{", b"},")):
            return False
        if line[:1] + line[-1:] in (b"{}", b"[]"):
            return True
    return False


def _json_lines(stream: IO[bytes], name: str, complain: Complain) -> Iterator[SourceRecord]:
    for number, line in lines_or_errors(stream, name):
        try:
            if isinstance(line, InputError):
                raise line
            value = parse_line(line, name, number)
        except InputError as error:
            complain(str(error))
        else:
            yield SourceRecord(number, value)


def _document(
    text: str, name: str, arrays: Iterator[int], complain: Complain
) -> Iterator[SourceRecord]:
    """Values that span lines. An outer array is decoded item by item, to outlive a bad one."""
    decoder = json.JSONDecoder()
    position, counted, line, array = 0, 0, 1, 0
    while (gap := _BETWEEN.match(text, position)) and (position := gap.end()) < len(text):
        line += text.count("\n", counted, position)
        counted = position
        if text[position] == ("]" if array else "["):
            array = 0 if array else next(arrays)
            position += 1
            continue
        try:
            value, position = decoder.raw_decode(text, position)
            if too_deep(value):
                raise RecursionError
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            complain(f"{name}:{error.lineno}: not valid JSON: {cause}.")
        except RecursionError:
            complain(f"{name}:{line}: JSON is {TOO_DEEP}.")
        except ValueError as error:
            complain(f"{name}:{line}: {error}")
        else:
            yield SourceRecord(line, value, array)
            continue
        if (position := _next_sibling(text, counted)) < 0:
            return
    if array:
        complain(f"{name}:{line}: the file ends before its array does. It may have been cut off.")


def _next_sibling(text: str, start: int) -> int:
    """Where the next object with the same indentation begins, or -1."""
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    return -1 if indent.strip() else text.find(f"\n{indent}{{", start)
