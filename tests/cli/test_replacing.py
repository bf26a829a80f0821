"""No command replaces a file that it did not write, unless it is given --force."""

import json
import shlex
from pathlib import Path

import pytest
import typer

from nextstate.cli.main import app, run
from nextstate.core.trajectory import Trajectory, Turn, write_trajectories
from nextstate.train.run import RunFolder

MINE = '{"mine": true}\n'
RECIPE = """
format: 1
model: m
stages: [{stage: prompts, data: real.jsonl}, {stage: cpt, data: real.jsonl}]
eval: {data: test.jsonl}
export: cpt
"""
SERVED = "--model m --base-url URL"
JUDGE = "eval judge --predictions p.jsonl --judge-model m --judge-base-url URL -o out"
SEARCH = f"train prompts real.jsonl {SERVED} -o out --runs 1 --rounds 1"
RESUMING = {
    f"eval run real.jsonl {SERVED} -o out": "summary.json results.jsonl report.html run.journal",
    f"eval drift real.jsonl {SERVED} -o out": "drift.json drift.journal",
    f"eval infer --data-dir p.jsonl {SERVED} -o out": "predictions.jsonl predictions.journal",
    JUDGE: "judged.jsonl judged.journal",
    "eval rows real.jsonl -o out": "web_test.jsonl",
    "eval agent --tasks tools --count 1 -o out": "summary.json attempts.jsonl trajectories.jsonl",
    "synth --tasks tools --count 1 -o out": "chat.jsonl trajectories.jsonl run.journal",
    SEARCH: "report.json template.txt templates/01.txt search.journal",
}
OTHERS = {
    "train recipe recipe.yaml -o out": "report.md summary.json eval/cpt/report.html "
    "prompts/template.txt cpt/README.md cpt/training.json cpt/checkpoints/checkpoint-1/a",
    "export model -o out/model.safetensors": "model.safetensors",
    "export model -o out/model.gguf": "model.gguf",
    "fiction -o out": "world.yaml",
    "play web --save out/notes.jsonl": "notes.jsonl",
    "play web --record out/notes.jsonl": "notes.jsonl",
    "serve web --port 0 --data out": "server.lock",
}


@pytest.fixture
def nextstate(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turns = [Turn(action="click('1')", observation="A page")]
    real = [Trajectory(id=str(n), domain="web", turns=turns) for n in range(4)]
    write_trajectories("real.jsonl", real[:3])
    write_trajectories("test.jsonl", real[3:])
    row = {"task": "web", "prompt": ["a"], "response": ["b"], "gen": "b"}
    put("p.jsonl", json.dumps(row))
    put("recipe.yaml", RECIPE)
    put("model/config.json", "{}")
    root = typer.main.get_group(app)
    return lambda line: run(root, shlex.split(line.replace("URL", server.url)))


def put(name, text=MINE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def files():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [(command, name) for command, names in (RESUMING | OTHERS).items() for name in names.split()],
)
def test_somebodys_file_is_refused_before_any_work(nextstate, server, capsys, command, name):
    mine = put(f"out/{name}")
    assert nextstate(command) == 2
    assert files() == {mine: MINE.encode()} and not server.requests
    assert "out" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "names"), RESUMING.items())
def test_a_command_replaces_its_own_files_and_others_by_force(nextstate, command, names):
    assert nextstate(command) == 0
    written = files()
    assert nextstate(command) == 0 and files() == written
    for name in names.split():
        mine = put(f"out/{name}")
        assert nextstate(command) == 2 and mine.read_text() == MINE
        assert nextstate(f"{command} --force") == 0
        assert mine not in written or mine.read_text() != MINE
        if mine not in written:
            mine.unlink()


def test_synth_and_eval_agent_keep_each_others_trajectories(nextstate):
    flags = "--tasks tools --count 1 --split test -o out"
    assert (nextstate(f"eval agent {flags}"), nextstate(f"synth {flags}")) == (0, 2)


def test_an_unfinished_run_does_not_excuse_a_file_added_since(nextstate, capsys):
    record = {"format": 1, "stage": "cpt", "finished": False, "settings": {}}
    put("out/cpt/training.json", json.dumps(record))
    put("out/cpt/README.md")
    assert nextstate("train recipe recipe.yaml -o out") == 2
    assert "README.md is not from this run" in capsys.readouterr().err


def test_only_a_runs_own_checkpoints_are_deleted(tmp_path):
    run = RunFolder.__new__(RunFolder)
    run.checkpoints, run.final = tmp_path, tmp_path / "final"
    run.memory, run.note = {}, lambda **facts: None
    run.final.mkdir()
    put(tmp_path / "checkpoint-1/weights")
    run.saved(1)
    put(tmp_path / "checkpoint-1/export.gguf")
    put(tmp_path / "checkpoint-1-best/complete")
    put(tmp_path / "checkpoint-2/weights")
    run.saved(2)
    assert run.latest() == (tmp_path / "checkpoint-2", 2)
    run.finish()
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["complete", "export.gguf"]
