import pytest

import nextstate
from nextstate.models.checkpoints import choose_gguf, fetch

FILES = [
    "README.md",
    "m-Q4_K_M.gguf",
    "m-Q4_K.gguf",
    "mmproj-Q8_0.gguf",
    "Q8_0/m-Q8_0-00002-of-00002.gguf",
    "Q8_0/m-Q8_0-00001-of-00002.gguf",
]
CHECKPOINT = ["README.md", "config.json", "onnx/config.json", "pytorch_model.bin", "args.bin"]


@pytest.mark.parametrize(
    ("wanted", "parts"), [(None, [FILES[1]]), ("q4_k", [FILES[2]]), ("Q8_0", [FILES[5], FILES[4]])]
)
def test_a_quantisation_is_chosen_with_all_its_parts(wanted, parts):
    assert choose_gguf("a/b", FILES, wanted) == parts


def test_a_missing_quantisation_offers_the_nearest():
    with pytest.raises(nextstate.InputError, match="Did you mean 'Q8_0'"):
        choose_gguf("a/b", FILES, "Q8")


@pytest.mark.parametrize(
    ("name", "files", "place", "fetched"),
    [
        ("a/b:Q4_K", FILES, FILES[2], [FILES[2]]),
        ("a/b:Q8_0", FILES, FILES[5], [FILES[5], FILES[4]]),
        ("a/b", [*CHECKPOINT, "model.safetensors"], "", ["config.json", "model.safetensors"]),
        ("a/b", CHECKPOINT, "", ["config.json", "pytorch_model.bin"]),
    ],
)
def test_a_hub_model_is_fetched_once_from_one_commit(
    name, files, place, fetched, tmp_path, monkeypatch
):
    downloads = []

    def download(repo, file, revision=None):
        downloads.append(file)
        path = tmp_path / (revision or f"commit-{len(downloads)}") / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return path

    monkeypatch.setenv("NEXTSTATE_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda _: files)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    checked = []
    first = fetch(name, lambda _: checked.append(list(downloads)))
    assert first == fetch(name) == tmp_path / "commit-1" / place
    assert checked == ([] if place else [["config.json"]])
    assert downloads == fetched
    assert [path.name for path in tmp_path.glob("commit-*")] == ["commit-1"]


def test_a_repository_with_no_weights_says_so():
    with pytest.raises(nextstate.InputError, match="a/b has no weights"):
        choose_gguf("a/b", ["README.md"], None)


def test_bad_model_files_are_explained(tmp_path):
    (tmp_path / "model.gguf").write_bytes(b"GGUF but nothing else")
    with pytest.raises(nextstate.InputError, match=r"Did you mean 'model\.gguf'"):
        nextstate.World.load("web", model=tmp_path / "modl.gguf")
    with pytest.raises(nextstate.InputError, match=r"no config\.json"):
        nextstate.World.load("web", model=tmp_path)
    with pytest.raises(nextstate.ModelError, match=r"llama\.cpp cannot load"):
        nextstate.World.load("web", model=tmp_path / "model.gguf").episode().step("noop()")
