"""From a model's name to files on disk: a GGUF file, or a Transformers folder."""

import fnmatch
import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from nextstate.core.errors import InputError, ModelError, suggest
from nextstate.core.files import cache_dir, unreadable
from nextstate.core.jsonio import read_json

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:[:/](?P<file>.+))?")
CHECKPOINT_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model", "*.txt"]
_WEIGHTS = (".safetensors", ".bin")
_PREFERRED_QUANTS = ("q4_k_m", "q8_0")

Check = Callable[[Path], object]


def check_name(name: str) -> None:
    """Refuse at once a name that can be neither a file, a folder nor a hub id."""
    path = Path(name).expanduser()
    if path.is_dir() and not (path / "config.json").is_file() and base_of(path) is None:
        raise InputError(f"{name}: this folder has no config.json, so it is not a checkpoint.")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{name}: this is not a GGUF file.")
    hub = _HUB_NAME.fullmatch(name)
    if not path.exists() and (hub is None or hub["repo"].endswith(".gguf")):
        raise InputError(
            f"{unreadable(path, FileNotFoundError())} A model is a hub id such as 'owner/name', "
            "a checkpoint folder or a .gguf file; the name of a served model needs --base-url."
        )


def fetch(name: str, check: Check = lambda folder: None) -> Path:
    """The model's file or folder, downloaded first if it is on the hub and not in the cache.

    Before weights are downloaded, `check` is given a folder with the model's other files.
    """
    import httpx2
    from huggingface_hub import errors

    if (path := Path(name).expanduser()).exists():
        return path.absolute()
    hub = _HUB_NAME.fullmatch(name)
    assert hub is not None, "check_name() comes first"
    try:
        return _cached(hub["repo"], hub["file"]) or _download(hub["repo"], hub["file"], check)
    except errors.RepositoryNotFoundError:
        raise InputError(f"{name}: no such folder, and no such model on the hub.") from None
    except (OSError, httpx2.HTTPError) as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise ModelError(f"Cannot download {name}: {reason}") from error


def _cached(repo: str, wanted: str | None) -> Path | None:
    note = _download_note(repo, wanted)
    if note.is_file() and (path := Path(note.read_text(encoding="utf-8"))).exists():
        return path
    return None


def _download_note(repo: str, wanted: str | None) -> Path:
    """Holds the place of a finished download, so that later starts need no network."""
    return cache_dir() / "downloads" / hashlib.sha256(f"{repo}:{wanted}".encode()).hexdigest()[:16]


def _download(repo: str, wanted: str | None, check: Check) -> Path:
    import huggingface_hub as hub

    if wanted and wanted.endswith(".gguf") and "-of-" not in wanted:
        path = _download_files(repo, [wanted])
    elif hub.is_offline_mode() and not wanted:
        path = Path(
            hub.snapshot_download(repo, allow_patterns=CHECKPOINT_FILES, ignore_patterns="*/*")
        )
    else:
        files = hub.list_repo_files(repo)
        if not wanted and (checkpoint := _choose_checkpoint(files)):
            checkpoint.sort(key=lambda name: name.endswith(_WEIGHTS))
            path = _download_files(repo, checkpoint, check).parent
        else:
            path = _download_files(repo, choose_gguf(repo, files, wanted))
    note = _download_note(repo, wanted)
    note.parent.mkdir(parents=True, exist_ok=True)
    note.write_text(str(path), encoding="utf-8")
    return path


def _download_files(repo: str, names: list[str], check: Check = lambda folder: None) -> Path:
    """The first file, with the others beside it from the same commit.

    `snapshot_download` would list the files again by commit, which some mirrors cannot do.
    """
    from huggingface_hub import hf_hub_download

    first = Path(hf_hub_download(repo, names[0]))
    commit = first.parents[names[0].count("/")].name
    weights = next((name for name in names if name.endswith(_WEIGHTS)), None)
    for name in names[1:]:
        if name == weights:
            check(first.parent)
        hf_hub_download(repo, name, revision=commit)
    return first


def _choose_checkpoint(files: list[str]) -> list[str]:
    """The files of a Transformers checkpoint, or none if there are no such weights."""
    top = [file for file in files if "/" not in file]
    weights = fnmatch.filter(top, "*.safetensors") or fnmatch.filter(top, "pytorch*.bin")
    others = (file for pattern in CHECKPOINT_FILES for file in fnmatch.filter(top, pattern))
    return sorted({*weights, *others}) if weights else []


def choose_gguf(repo: str, files: list[str], wanted: str | None) -> list[str]:
    """The parts of the one GGUF model that `wanted` names: a file, or a quantisation."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file:
            models.setdefault(re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", file), []).append(file)
    for choice in [wanted] if wanted else _PREFERRED_QUANTS:
        for stem, parts in models.items():
            if choice in parts or re.search(rf"(^|[-._/]){re.escape(choice)}$", stem, re.I):
                return parts
    if not wanted and not models:
        raise InputError(f"{repo} has no weights as safetensors, PyTorch or GGUF files.")
    if not wanted and len(models) == 1:
        return next(iter(models.values()))
    quants = [re.split(r"[-.]", stem)[-1] for stem in models]
    raise InputError(
        f"{repo} has no GGUF file for {wanted or _PREFERRED_QUANTS[0]!r}; name one as "
        f"{repo}:QUANT. {suggest(wanted or '', quants)}"
    )


def lasting_name(name: str) -> str:
    """The name as it works from any folder."""
    path = Path(name).expanduser()
    return str(path.absolute()) if path.exists() else name


def base_of(folder: Path) -> str | None:
    """The model that a folder adapts, if it holds a LoRA adapter."""
    file = folder / "adapter_config.json"
    return str(read_json(file)["base_model_name_or_path"]) if file.is_file() else None


def weights_stamp(name: str) -> list[list[int]]:
    """Changes when a local model is trained or written again. Empty for one on the hub."""
    path = Path(name).expanduser()
    files = [path] if path.is_file() else sorted(path.glob("*.safetensors"))
    return [[file.stat().st_size, int(file.stat().st_mtime)] for file in files]
