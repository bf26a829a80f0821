"""The README and the tutorials run as written, and the manual is whole."""

import json
import re
import runpy
import subprocess
import sys

import pytest
from markdown.extensions.toc import slugify

from nextstate.cli.sample import SAMPLES
from tests.cli.test_conventions import ROOT as COMMANDS
from tests.support import manual, quick, tiny
from tests.support.helpers import ROOT, need_program, run_cli

DOCS = ROOT / "docs"
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
README = list(manual.steps((ROOT / "README.md").read_text(encoding="utf-8")))


def tutorial(name):
    return manual.steps((DOCS / "tutorials" / f"{name}.md").read_text(encoding="utf-8"))


@pytest.mark.model
def test_the_readmes_two_commands():
    """On the smallest model, and on one file of tests."""
    need_program("make")
    demo, tests = (command for command, _ in README if command.startswith("make"))
    assert "[model" in manual.run(demo, "", ROOT, ARGS=SMALL)
    assert " passed" in manual.run(tests, "", ROOT, ARGS="-n0 tests/test_docstrings.py")


def test_the_coding_tutorial(tmp_path):
    need_program("bwrap")
    for command, shown in tutorial("coding-agent"):
        manual.run(command, shown, tmp_path)


def test_the_training_tutorial_on_a_tiny_model(tmp_path):
    """It takes the real model minutes. That run is in docs/measurements.md."""
    quick.leave_out("torch")
    base = tiny.make_model(tmp_path / "tiny")
    for command, _ in tutorial("train-a-model"):
        smaller = command.replace(SMALL, base).replace("--limit 40", "--limit 2")
        manual.run(smaller + " --max-steps 2" * ("train cpt" in command), "", tmp_path)
    assert json.loads((tmp_path / "after/summary.json").read_text())["turns"] == 2


def test_a_page_that_shows_the_wrong_output_fails(tmp_path):
    [step] = manual.steps("```console\n$ printf 'a\\nb\\n'\nb\na\n```")
    with pytest.raises(AssertionError, match="not in"):
        manual.run(*step, tmp_path)


def test_the_reference_is_what_the_code_gives():
    pages = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]()
    assert set(pages) == set((DOCS / "reference").iterdir())
    for path, text in pages.items():
        assert path.read_text("utf-8").splitlines() == text.splitlines(), "run `make docs`"


def test_the_site_builds_with_search_and_no_dead_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    found = json.loads((tmp_path / "search/search_index.json").read_text())["docs"]
    assert any("stale_read" in page["text"] for page in found)


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_links_into_the_manual_lead_somewhere(name):
    links = re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", (ROOT / name).read_text("utf-8"))
    assert links
    for path, anchor in links:
        assert (ROOT / path).exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", (ROOT / path).read_text("utf-8")) if anchor else [""]
        assert anchor in [slugify(heading, "-") for heading in headings], f"{path}#{anchor}"


def test_files_that_the_manual_names_exist():
    text = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *DOCS.rglob("*.md")])
    named = set(re.findall(r"(?<![\w/])(?:benchmarks|examples|recipes|scripts)/[\w./-]*\w", text))
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_help_groups_every_command_with_the_main_path_first():
    text = run_cli("--help").stdout
    assert re.search(r"From logs to a tested agent:\n  sample .*\n  learn ", text)
    listed = re.findall(r"(?m)^  ([a-z]+)  ", text)
    assert sorted(listed) == sorted(COMMANDS.commands)
    assert "..." not in text.partition("Options:")[2]


def test_a_sample_goes_only_to_a_new_folder(tmp_path):
    assert run_cli("sample", "repo", cwd=tmp_path).stdout.split() == [
        "repo/prices.py",
        "repo/test_prices.py",
    ]
    assert (tmp_path / "repo/prices.py").read_text() == (SAMPLES / "repo/prices.py").read_text()
    (tmp_path / "repo/prices.py").write_text("mine")
    again = run_cli("sample", "repo", cwd=tmp_path)
    assert again.returncode == 2 and "already exists" in again.stderr
    assert (tmp_path / "repo/prices.py").read_text() == "mine"
