"""Files as each format wrote them. They are never edited: every later version opens them."""

import json
import shutil
from pathlib import Path

import pytest

import nextstate
from nextstate.agents.mix import read_mix
from tests.support.api import client_of
from tests.support.helpers import call, run_cli


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("formats") / "1", tmp_path / "1")


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def holds(whole, part):
    """A later version may add keys."""
    if isinstance(part, dict):
        return all(holds(whole.get(key), value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", ["trajectories.jsonl", "shell.jsonl"])
def test_trajectories(stored, name):
    read = [trajectory.model_dump() for trajectory in nextstate.read_trajectories(stored / name)]
    assert holds(read, lines(stored / name))


def test_a_world_and_its_replay(stored):
    env = nextstate.World.load(stored / "world.yaml", replay=stored / "replay.jsonl").episode(0)
    seen = [env.step(call(name, id="b1")) for name in ("get_book", "lend", "lend", "get_book")]
    assert [observation.source for observation in seen] == ["recording", "fault", "model", "model"]
    recorded = [line["completion"]["text"] for line in lines(stored / "replay.jsonl")]
    assert [observation.text for observation in seen[2:]] == recorded
    assert env.data["books"]["b2"] == {"title": "Ferns"} and env.initial.text == "Ready."


def test_a_run_folder(stored):
    compared = json.loads(run_cli("eval", "compare", "run", "run", "--json", cwd=stored).stdout)
    assert compared["paired"] == 2 and compared["metrics"]["exact_match"]["first"] == 1
    results = lines(stored / "run/results.jsonl")
    assert run_cli("eval", "run", "shell.jsonl", "--out", "run", cwd=stored).returncode == 0
    assert holds(lines(stored / "run/results.jsonl"), results)


def test_a_served_episodes_log(stored, load):
    episode = "/v1/episodes/16fc634d7c56f24f9e47be29"
    with client_of(load("terminal"), folder=stored / "served", idle=0) as client:
        step = client.post(f"{episode}/step", json={"action": "cat note"})
    assert "\nkept\n" in step.json()["observation"]


def test_a_mix(stored):
    plain, faulty = read_mix(stored / "mix.yaml")
    assert plain.weight == 2 and faulty.faults[0].kind == "timeout"
