import itertools

import pytest

import nextstate
from tests.support.scripted import Fail, Say


def play(world):
    env = world.episode(faults=[{"kind": "timeout", "probability": 0.3}])
    return [(env.peek(f"click('{n}')"), env.step(f"click('{n}')")) for n in range(12)]


def test_a_replay_repeats_retries_and_trims_with_no_server(load, server, tmp_path):
    counter = itertools.count()
    overflow = Fail(400, {"message": "maximum context length"})
    server.says(Say("cut", "length"))
    server.default = lambda r: overflow if len(r["messages"]) > 8 else f"screen {next(counter)}"
    recorded = play(load("web", record=tmp_path / "calls.jsonl"))
    assert any("trimmed_turns" in step.meta for _, step in recorded)
    server.requests.clear()
    assert play(nextstate.World.load("web", replay=tmp_path / "calls.jsonl")) == recorded
    assert play(load("web", record=tmp_path / "calls.jsonl")) == recorded
    assert not server.requests


def test_a_miss_shows_how_it_differs_from_the_nearest_call(load, tmp_path):
    world = load("web", record=tmp_path / "calls.jsonl")
    world.episode(instruction="Other\nwords").step("go_back()")
    world.episode().step("click('12')")
    env = nextstate.World.load("web", replay=tmp_path / "calls.jsonl").episode()
    with pytest.raises(nextstate.ReplayMissError) as error:
        env.step("click('13')")
    assert "-click('12')\n+click('13')" in str(error.value) and not env.trajectory.turns


def test_models_are_not_mixed_in_one_file(load, tmp_path):
    load("web", record=tmp_path / "calls.jsonl").episode().step("noop()")
    with pytest.raises(nextstate.InputError, match="recorded with scripted, not other"):
        load("web", model="other", record=tmp_path / "calls.jsonl")
