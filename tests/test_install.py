"""The package as a stranger gets it: outside the checkout, with no extra and so no torch."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import httpx2
import pytest
from packaging.requirements import Requirement

from tests.support import manual, tiny
from tests.support.helpers import ROOT, call, need_program

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def needed(distribution, extras=(), seen=None):
    """All that pip would install with it."""
    seen = set() if seen is None else seen
    for wanted in map(Requirement, distribution.requires or ()):
        key, marker = (wanted.name, *wanted.extras), wanted.marker
        if key not in seen and (
            not marker or any(marker.evaluate({"extra": e}) for e in ("", *extras))
        ):
            seen.add(key)
            yield (found := metadata.distribution(wanted.name))
            yield from needed(found, wanted.extras, seen)


def install(source, folder):
    """A new environment. What the package declares is linked from this one: no index is asked."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    subprocess.run(
        [*PIP, "--python", folder / "bin/python", "install", *OFFLINE, source], check=True
    )
    [installed] = metadata.distributions(name="nextstate", path=[str(site)])
    for distribution in needed(installed):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(distribution.locate_file(top))
    return folder / "bin"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """From a wheel, which pip builds from a git URL."""
    need_program("git")
    work = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT / "src", work / "clone/src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source := work / "clone")
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--message=All"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    url = f"git+{source.as_uri()}"
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", work, url], check=True)
    shutil.rmtree(source)
    return install(next(work.glob("*.whl")), work / "env")


@pytest.fixture
def run(programs, tmp_path):
    def run(line, stdin=""):
        program, *words = line.split()
        options = {"input": stdin, "cwd": tmp_path, "capture_output": True, "text": True}
        return subprocess.run([programs / program, *words], **options, timeout=120)

    return run


def test_it_simulates_imports_and_evaluates(run, server, tmp_path):
    assert "No module named 'torch'" in run("python", "import torch").stderr
    model = f"--model scripted --base-url {server.url}"
    actions = (json.dumps(call("bash", command=c)) for c in ("echo 2+3 | bc", "zork"))
    played = run(f"nextstate play swe --json {model}", "\n".join(actions))
    seen = [json.loads(line) for line in played.stdout.splitlines()]
    assert [(s["source"], s["observation"].strip()) for s in seen] == [
        ("state", "5"),
        ("model", "ok"),
    ]

    asked = {"id": "1", "type": "function", "function": {"name": "get", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "1", "content": "ok"}
    chat = {"messages": [{"role": "assistant", "tool_calls": [asked]}, result]}
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    assert run("nextstate import chat.json --out calls.jsonl").returncode == 0
    assert run(f"nextstate eval run calls.jsonl --out run {model}").returncode == 0
    assert json.loads((tmp_path / "run/results.jsonl").read_text())["predicted"] == "ok"
    assert "drawCharts()" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/tutorials/test-an-agent.md"])
def test_the_first_pages_run_as_written_with_no_model(programs, tmp_path, page):
    """The fixture stands for `pip install .`, and test_manual.py runs `make`."""
    no_model = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "NEXTSTATE_CACHE": str(tmp_path)}
    for command, shown in manual.steps((ROOT / page).read_text(encoding="utf-8")):
        if not command.startswith(("make ", "pip install .")):
            manual.run(command, shown, tmp_path, programs, **no_model)
    assert "cancel_order" in (tmp_path / "results/report.html").read_text()
    assert ElementTree.parse(tmp_path / "results/junit.xml").find(".//failure") is not None


def test_it_serves(programs, tmp_path):
    command = [programs / "nextstate", "serve", "terminal", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as serving:
        try:
            url = next(line for line in serving.stderr if "Serving" in line).split()[-1]
            with httpx2.Client(base_url=url) as client:
                assert "<title>" in client.get("/").text
                episode = client.post("/v1/episodes").json()["id"]
                step = client.post(f"/v1/episodes/{episode}/step", json={"action": "pwd"})
            assert "\n/app\n" in step.json()["observation"]
        finally:
            serving.terminate()


def test_a_missing_extra_names_its_install_command(run, tmp_path):
    tiny.write(tmp_path / "data.jsonl", [tiny.shell(0)])
    said = {
        "train": run("nextstate train cpt data.jsonl --model owner/name --out model"),
        "web": run("nextstate record web --out web.jsonl"),
        "gymnasium": run("python", "import nextstate.adapters.gymnasium"),
    }
    for extra, result in said.items():
        assert result.returncode and f"pip install '.[{extra}]'" in result.stderr, result.stderr
