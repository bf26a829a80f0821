"""The files that a machine starts with, whether it is simulated or a sandbox."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from nextstate.core.errors import InputError, brief
from nextstate.core.files import StrPath, read_bytes, unreadable
from nextstate.shell.filesystem import MAX_DEPTH
from nextstate.shell.machine import HOME

StartingFiles: TypeAlias = Mapping[str, str | bytes] | StrPath | None
MAX_FOLDER_BYTES = 256 * 2**20
MAX_KEPT_BYTES = 2**16


def read_files(files: StartingFiles) -> dict[str, bytes]:
    """Contents by absolute path, from a mapping or from a folder that becomes /app."""
    if not files:
        return {}
    if isinstance(files, str | os.PathLike):
        return dict(_folder_files(Path(files)))
    if not isinstance(files, Mapping):
        raise InputError(f"files is a folder or a mapping of paths to text, not {brief(files)}.")
    found = {}
    for name, content in files.items():
        if not isinstance(name, str | os.PathLike):
            raise InputError(f"the path {brief(name)} must be text. Quote it.")
        if not isinstance(content, str | bytes):
            raise InputError(f"the content of {name} must be text, not {brief(content)}. Quote it.")
        path = posixpath.normpath(posixpath.join(HOME, name))
        if "\0" in path or path.count("/") > MAX_DEPTH:
            raise InputError(f"{brief(name)} has a NUL, or over {MAX_DEPTH} nested folders.")
        found[path] = content.encode(errors="replace") if isinstance(content, str) else content
    folders = {str(parent) for path in found for parent in PurePosixPath(path).parents}
    for path in found.keys() & (folders | {HOME, "/"}):
        raise InputError(f"{path} cannot be both a file and a folder.")
    return found


def _folder_files(root: Path) -> Iterator[tuple[str, bytes]]:
    if not root.is_dir():
        error = NotADirectoryError("not a folder") if root.exists() else FileNotFoundError()
        raise unreadable(root, error)
    size = 0
    for path in sorted(root.rglob("*")):
        relative = path.relative_to(root)
        if path.is_file() and not path.is_symlink() and ".git" not in relative.parts:
            size += path.stat().st_size
            if size > MAX_FOLDER_BYTES:
                raise InputError(f"{root} is over the limit of 256 MiB for starting files.")
            yield f"{HOME}/{relative.as_posix()}", read_bytes(path)


def as_meta(files: Mapping[str, bytes]) -> dict[str, dict[str, str]]:
    """What a trajectory keeps of them, so that a simulator can start from the same files."""
    texts = {path: data.decode(errors="replace") for path, data in files.items()}
    is_faithful = all(text.encode() == files[path] for path, text in texts.items())
    is_small = sum(map(len, files.values())) <= MAX_KEPT_BYTES
    return {"files": texts} if is_faithful and is_small else {}


def describe(files: Mapping[str, bytes], limit: int = 40) -> str:
    """The starting state in words."""
    if not files:
        return ""
    more = f", and {len(files) - limit} more" * (len(files) > limit)
    return f"Files: {', '.join(sorted(files)[:limit])}{more}."
