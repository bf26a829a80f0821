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


@pytest.mark.parametrize(
    ("wanted", "parts"), [(None, [FILES[1]]), ("q4_k", [FILES[2]]), ("Q8_0", [FILES[5], FILES[4]])]
)
def test_a_quantisation_is_chosen_with_all_its_parts(wanted, parts):
    assert choose_gguf("a/b", FILES, wanted) == parts


def test_a_missing_quantisation_offers_the_nearest():
    with pytest.raises(nextstate.InputError, match="Did you mean 'Q8_0'"):
        choose_gguf("a/b", FILES, "Q8")


def test_a_hub_gguf_is_fetched_once(tmp_path, monkeypatch):
    downloads = []

    def download(repo, allow_patterns):
        downloads.append((repo, allow_patterns))
        (tmp_path / allow_patterns[0]).touch()
        return tmp_path

    monkeypatch.setenv("NEXTSTATE_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda _: FILES)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert fetch("a/b:Q4_K") == fetch("a/b:Q4_K") == tmp_path / "m-Q4_K.gguf"
    assert downloads == [("a/b", ["m-Q4_K.gguf"])]


def test_bad_model_files_are_explained(tmp_path):
    (tmp_path / "model.gguf").write_bytes(b"GGUF but nothing else")
    with pytest.raises(nextstate.InputError, match=r"Did you mean 'model\.gguf'"):
        nextstate.World.load("web", model=tmp_path / "modl.gguf")
    with pytest.raises(nextstate.InputError, match=r"no config\.json"):
        nextstate.World.load("web", model=tmp_path)
    with pytest.raises(nextstate.ModelError, match=r"llama\.cpp cannot load"):
        nextstate.World.load("web", model=tmp_path / "model.gguf").episode().step("noop()")
