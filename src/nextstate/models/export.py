"""A trained folder as the files that other programs serve."""

import filecmp
import shutil
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import check_replaceable, replacing_folder
from nextstate.core.jsonio import read_json, write_json
from nextstate.models import checkpoints, convert, derived
from nextstate.models.vocabulary import NotConvertibleError

PRECISIONS = ("q8_0", "f16", "f32")
_WRITTEN = ".exported.json"
"""In `merged`: the size and time of each file, by which `export` knows its own."""


def gguf_path(folder: Path, precision: str = "q8_0") -> Path:
    return folder / f"{folder.resolve().name}-{precision}.gguf"


def export(
    folder: Path, out: Path | None = None, precision: str = "q8_0", force: bool = False
) -> Path:
    """Write a GGUF file and return its path. An adapter is first merged into `folder/merged`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    checkpoints.check_name(str(folder))
    out = out or gguf_path(folder, precision)
    check_replaceable(out, convert.is_converted, force)
    whole = folder if checkpoints.base_of(folder) is None else _merge(folder, force)
    try:
        convert.convert(whole, out, precision)
    except NotConvertibleError as reason:
        raise InputError(
            f"nextstate cannot write {whole} as GGUF, since {reason}. vLLM and Transformers serve "
            "that folder as it is, and llama.cpp's convert_hf_to_gguf.py knows more architectures."
        ) from None
    return out


def _merge(adapter: Path, force: bool) -> Path:
    whole = adapter / "merged"
    if whole.is_symlink() or whole.is_file():
        raise InputError(f"{whole} is where the merged model goes, and is not a folder. Move it.")
    if not force:
        _check_merged(adapter, whole)
    with replacing_folder(whole) as scratch:
        shutil.copytree(derived.as_whole(adapter), scratch, dirs_exist_ok=True)
        write_json(scratch / _WRITTEN, {file.name: _stamp(file) for file in scratch.iterdir()})
        if whole.exists():
            shutil.rmtree(whole)
    return whole


def _check_merged(adapter: Path, whole: Path) -> None:
    """A file may go if `export` left it as it is, or is about to write the same bytes again."""
    written = read_json(whole / _WRITTEN) if (whole / _WRITTEN).is_file() else {}
    for file in sorted(whole.glob("*")):
        if file.name == _WRITTEN or written.get(file.name) == _stamp(file):
            continue
        fresh = derived.as_whole(adapter) / file.name
        if not fresh.is_file() or not filecmp.cmp(file, fresh, shallow=False):
            raise InputError(
                f"{whole} holds {file.name}, which this command did not write. "
                "Move it, or replace the folder with --force."
            )


def _stamp(file: Path) -> list[int]:
    status = file.lstat()
    return [status.st_size, status.st_mtime_ns]
