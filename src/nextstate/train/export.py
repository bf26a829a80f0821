"""A trained folder as the files that other programs serve."""

import shutil
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import replacing_folder
from nextstate.models import checkpoints, convert
from nextstate.models.vocabulary import NotConvertibleError

PRECISIONS = ("q8_0", "f16", "f32")


def export(folder: Path, out: Path | None = None, precision: str = "q8_0") -> Path:
    """Write a GGUF file and return its path. An adapter is first merged into `folder/merged`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    checkpoints.check_name(str(folder))
    out = out or folder / f"{folder.resolve().name}-{precision}.gguf"
    whole = folder
    if checkpoints.base_of(folder) is not None:
        whole, merged = folder / "merged", checkpoints.as_whole(folder)
        if others := [file for file in whole.glob("*") if not (merged / file.name).exists()]:
            raise InputError(f"{whole} would be replaced, but holds {others[0].name}. Move it.")
        shutil.rmtree(whole, ignore_errors=True)
        with replacing_folder(whole) as scratch:
            shutil.copytree(merged, scratch, dirs_exist_ok=True)
    try:
        convert.convert(whole, out, precision)
    except NotConvertibleError as reason:
        raise InputError(
            f"nextstate cannot write {whole} as GGUF, since {reason}. vLLM and Transformers serve "
            "that folder as it is, and llama.cpp's convert_hf_to_gguf.py knows more architectures."
        ) from None
    return out
