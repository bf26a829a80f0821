import importlib
import runpy
import sys

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import nextstate
from nextstate.adapters.gymnasium import WorldEnv
from tests.support.helpers import ROOT, call
from tests.support.scripted import Fail

ID = "nextstate.adapters.gymnasium:nextstate/World-v0"


@pytest.mark.filterwarnings("error", "ignore:.*not having a spec")
@pytest.mark.parametrize("world", ["terminal", "mcp", "web"])
def test_check_env(server, world):
    options = {"world": world, "model": "scripted", "base_url": server.url}
    check_env(WorldEnv(**options))
    check_env(gymnasium.make(ID, **options).unwrapped)


def test_any_text_is_in_the_spaces(load):
    env = WorldEnv(load("terminal"), render_mode="ansi")
    env.reset()
    screen = env.step("echo 'héllo, 世界 🌍'")[0]
    assert "\nhéllo, 世界 🌍\n" in screen and env.render() == screen
    for text in (screen, "", "\0\n"):
        assert text in env.observation_space and text in env.action_space
    assert 1 not in env.action_space


def test_terminated_against_truncated(load):
    env = WorldEnv(
        load("terminal"),
        max_turns=2,
        reward=lambda episode, observation: len(episode.trajectory.turns),
        until=lambda episode, observation: "goal" in observation.text,
    )
    for last, flags in [("pwd", (False, True)), ("exit", (True, False)), (": goal", (True, False))]:
        env.reset()
        assert env.step("pwd")[1:4] == (1.0, False, False)
        assert env.step(last)[1:4] == (2.0, *flags)
        with pytest.raises(nextstate.EpisodeEndedError, match="reset"):
            env.step("pwd")


def test_text_that_is_no_action_costs_a_step(load):
    env = WorldEnv(load("mcp"), max_turns=2)
    env.reset()
    assert env.step("hello")[3:] == (
        False,
        {"source": "validation", "is_error": True, "confidence": 1.0},
    )
    assert env.step("")[3] is True


def test_seed_and_options(load):
    env = WorldEnv(load("terminal"), faults=[{"tool": "*", "kind": "timeout", "probability": 0.5}])

    def sources(seed):
        env.reset(seed=seed)
        return [env.step("pwd")[4]["source"] for _ in range(12)]

    assert sources(1) == sources(1) != sources(2)
    env.reset(options={"faults": [], "files": {"/app/a": "here\n"}})
    assert "\nhere\n" in env.step("cat a")[0]
    with pytest.raises(nextstate.InputError, match="Did you mean 'faults'"):
        env.reset(options={"fault": []})


def test_an_outage_raises_and_costs_nothing(load, server):
    env = WorldEnv(load("mcp"), max_turns=1)
    env.reset()
    server.says(Fail(500), "[]")
    with pytest.raises(nextstate.ModelError):
        env.step(call("search_products", query="lamp"))
    assert env.step(call("search_products", query="lamp"))[:4] == ("[]", 0.0, False, True)


@pytest.mark.parametrize(("mode", "more"), [("sync", {}), ("async", {"shared_memory": False})])
def test_vectors(mode, more):
    envs = gymnasium.make_vec(ID, 2, mode, more, world="terminal", max_turns=1)
    first, _ = envs.reset(seed=0)
    screens, _, terminated, truncated, _ = envs.step(("echo é", "exit"))
    assert "\né\n" in screens[0]
    assert (list(terminated), list(truncated)) == ([False, True], [True, False])
    assert envs.step(("", ""))[0] == first
    envs.close()


def test_without_gymnasium(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "nextstate.adapters.gymnasium")
    with pytest.raises(nextstate.InputError, match="'gymnasium' extra"):
        importlib.import_module("nextstate.adapters.gymnasium")


def test_the_example_learns(capsys):
    runpy.run_path(str(ROOT / "examples" / "rl_loop.py"), run_name="__main__")
    first, *_, last, learned = capsys.readouterr().out.splitlines()
    assert int(first.split()[-3]) < 10 and last.endswith("solved 20 of 20")
    assert learned == "learned: mkdir backup; cp report.txt backup/"


def test_an_episode_can_have_data_of_its_own(load):
    env = WorldEnv(load("mcp"), data={"stock": 1})
    env.reset(options={"data": {"stock": 2}})
    assert env.episode.data == {"stock": 2}
    env.reset()
    assert env.episode.data == {"stock": 1}
