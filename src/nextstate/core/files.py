"""Reading and writing files, so that a failure names the path and never leaves half a file."""

import gzip
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import platformdirs

from nextstate.core.errors import InputError, suggest

StrPath = str | os.PathLike[str]
MAX_PARSED_BYTES = 256 * 2**20


def unreadable(path: Path, error: OSError) -> InputError:
    """Why a file cannot be read, with the nearest name in its folder if it is missing."""
    if not isinstance(error, FileNotFoundError):
        return InputError(f"{path}: {error.strerror or error}.")
    hint = suggest(path.name, (sibling.name for sibling in path.parent.glob("*")))
    return InputError(f"{path}: no such file. {hint if hint.startswith('Did') else ''}".rstrip())


def check_size(*paths: Path) -> None:
    """Refuse what is too large to hold in memory once it is parsed."""
    if (size := sum(map(os.path.getsize, filter(os.path.isfile, paths)))) > MAX_PARSED_BYTES:
        what = paths[0] if len(paths) == 1 else paths[0].parent
        raise InputError(f"{what}: {size:,} bytes are over the limit of 256 MiB.")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise unreadable(path, error) from None
    except UnicodeDecodeError as error:
        raise not_utf8(str(path), error) from None


def not_utf8(where: str, error: UnicodeDecodeError) -> InputError:
    byte = error.object[error.start]
    return InputError(f"{where}: byte {byte:#04x} is not UTF-8 text. Save the file as UTF-8.")


def open_binary(path: Path) -> IO[bytes]:
    """Open a file to read; a name ending in `.gz` is decompressed."""
    try:
        return cast(IO[bytes], gzip.open(path)) if path.suffix == ".gz" else path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from None


def check_replaceable(path: Path, is_ours: Callable[[Path], bool], force: bool = False) -> None:
    """Refuse to replace a file that the command did not write. `is_ours` reads it to tell.

    A path that could not be written at all is refused too, so that no work is done for nothing.
    """
    folder = next((parent for parent in path.absolute().parents if parent.exists()), path)
    if not folder.is_dir():
        raise InputError(f"{path}: cannot be written, since {folder} is not a folder.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is not a regular file, so it cannot be written.")
    if force or not path.is_file() or not path.stat().st_size:
        return
    with suppress(InputError):
        if is_ours(path):
            return
    raise InputError(
        f"{path} exists, and this command did not write it. "
        "Choose another name, or replace it with --force."
    )


def begins(pattern: bytes) -> Callable[[Path], bool]:
    """A test for `check_replaceable`: the file begins with this regular expression."""

    def is_ours(path: Path) -> bool:
        with open_binary(path) as file:
            return re.match(pattern, file.read(2**16), re.DOTALL) is not None

    return is_ours


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds.

    A new `private` file is for its owner alone. One that exists keeps its mode.
    """
    path = path.resolve()  # write through a symbolic link, not over it
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is not a regular file, so it cannot be written.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        if private or path.exists():
            scratch.touch(0o600)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def new_folder(folder: StrPath) -> Path:
    """The full path, if a folder can take that place with nothing lost."""
    path = Path(folder).resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir()) or path == Path.cwd()):
        raise InputError(f"{folder} already exists. Name a new folder.")
    return path


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, which must not exist, if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def atomic_write(path: Path, private: bool = False) -> Iterator[IO[bytes]]:
    """Write a file whole or not at all; a name ending in `.gz` is compressed, reproducibly."""
    with replacing(path, private) as scratch, scratch.open("wb") as raw:
        if path.suffix == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=raw, mtime=0) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield raw


def cache_dir() -> Path:
    return Path(os.environ.get("NEXTSTATE_CACHE") or platformdirs.user_cache_dir("nextstate"))


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keep other nextstate processes from updating `path`, with no lock file beside it."""
    from filelock import FileLock

    name = hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]
    with FileLock(cache_dir() / "locks" / name):
        yield
