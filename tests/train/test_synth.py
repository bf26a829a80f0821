import json
import math
from contextlib import nullcontext

import pytest

import nextstate
from nextstate.eval.plan import AttemptPlan
from nextstate.eval.synth import synthesise
from tests.support import tiny
from tests.support.helpers import SMALL_MODEL, need_program, run_cli
from tests.support.scripted import Fail, Say

TASKS = """
from nextstate.agents import Task

def tasks(split, seed):
    for name in ["good", "wrong", "unsure", "cut", "endless"]:
        yield Task(id=name, goal=name, world="terminal", check=lambda o: "a" in o.files)
"""


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def both_roles(request):
    """One server plays the agent and the world."""
    messages = [message["content"] for message in request["messages"]]
    if request["model"] == "world":
        if "zork-cut" in messages[-1]:
            return Say("x", finish_reason="length")
        chance = math.log(0.1 if "unsure" in messages[-1] else 0.95)
        pieces = ["<predicted_observation>\n", "hi", "\n</predicted_observation>"]
        logprobs = [{"token": p, "logprob": chance, "top_logprobs": [{}]} for p in pieces]
        return Say("".join(pieces), logprobs=logprobs)
    goal, step = messages[1], len(messages) // 2 - 1
    script = [f"zork-{goal}", "touch b" if goal == "wrong" else "touch a"]
    script += ["ls"] * 9 * (goal == "endless")
    return Say(f"<action>{script[step]}</action>" if step < len(script) else "<done/>")


def test_synth_filters_marks_and_resumes(tmp_path, server):
    (tmp_path / "mine.py").write_text(TASKS)
    command = ["synth", "--tasks", "mine:tasks", "-o", "out", "--samples", 2, "--parallel", 1]
    command += ["--model", "world", "--base-url", server.url, "--retries", 0]
    command += ["--policy-model", "agent", "--policy-base-url", server.url, "--policy-retries", 0]
    server.default = lambda request: Fail(500) if len(server.requests) > 9 else both_roles(request)
    assert run_cli(*command, cwd=tmp_path).returncode == 1
    assert not (tmp_path / "out" / "chat.jsonl").exists()
    server.default, before = both_roles, len(server.requests)
    result = run_cli(*command, cwd=tmp_path)
    assert result.stdout.endswith(
        "of 10 simulated episodes, 1 kept, 2 lost to a failure of the simulator, "
        "2 below --min-reward, 2 not ended by the agent, 2 below --min-confidence, "
        "1 the same as another\n"
    )
    assert "good" not in [request["messages"][1]["content"] for request in server.requests[before:]]
    [chat] = lines(tmp_path / "out" / "chat.jsonl")
    assert chat["simulated"] and chat["messages"][:-1] == server.requests[3]["messages"]
    assert chat["messages"][-1] == {"role": "assistant", "content": "<done/>"}


OWN_DOMAIN = """
from nextstate.agents import Task
from nextstate.domains import Domain

class Lamp(Domain):
    name, task, action_space = "lamp", "You are a lamp.", "Say on or off."

def tasks(split, seed):
    yield Task(id="t", goal="Light it.", world="lamp.yaml", check=lambda o: 1, solution=["on"])
"""


def quietly(total):
    return nullcontext(lambda: None)


def test_chats_in_a_world_files_own_domain(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lamps.py").write_text(OWN_DOMAIN)
    (tmp_path / "lamp.yaml").write_text("format: 1\ndomain: lamps:Lamp\n")
    server.default = "It glows."
    model = {"name": "world", "base_url": server.url}
    plan = AttemptPlan(tasks="lamps:tasks", split="train", count=1, model=model)
    assert synthesise(plan, tmp_path / "out", 1, 0, quietly) == {"kept": 1}
    [chat] = lines(tmp_path / "out" / "chat.jsonl")
    system, *rest = (message["content"] for message in chat["messages"])
    assert "Say on or off." in system
    assert rest == ["Light it.", "<action>on</action>", "It glows.", "<done/>"]


def test_a_file_that_is_not_the_runs_is_kept(tmp_path):
    (mine := tmp_path / "trajectories.jsonl").write_text("mine")
    with pytest.raises(nextstate.InputError, match=r"trajectories\.jsonl is not from this run"):
        synthesise(AttemptPlan(tasks="tools", split="train", count=1), tmp_path, 1, 0, quietly)
    assert (mine.read_text(), list(tmp_path.iterdir())) == ("mine", [mine])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("synth")
    assert run_cli("synth", "--tasks", "tools", "--count", 12, "-o", out).returncode == 0
    return out


def test_trl_trains_on_it(made, base, tmp_path):
    import datasets
    from trl import SFTConfig, SFTTrainer

    data = datasets.Dataset.from_json(str(made / "chat.jsonl"), cache_dir=str(tmp_path))
    config = SFTConfig(str(tmp_path), max_steps=1, bf16=False, use_cpu=True, report_to="none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SFTTrainer, "_send_telemetry", lambda self: None)
        trainer = SFTTrainer(base, config, train_dataset=data)
    assert "<action>" in trainer.processing_class.decode(trainer.train_dataset[0]["input_ids"])
    assert len(data) == 12 and trainer.train().training_loss > 0


def test_simulated_turns_stay_out_of_a_world_models_data(made, base, tmp_path):
    data = made / "trajectories.jsonl"
    assert all(trajectory.meta["simulated"] for trajectory in nextstate.read_trajectories(data))
    with pytest.raises(nextstate.InputError, match="--include-simulated"):
        tiny.train("cpt", tmp_path / "m", data=data, model=base)
    assert run_cli("eval", "run", data, "-o", tmp_path / "e", "--model", base).returncode == 2
    run_cli("curate", data, "-o", tmp_path / "c")
    assert not any(file.stat().st_size for file in (tmp_path / "c").glob("*.jsonl"))
    run_cli("import", made / "chat.jsonl", "-o", tmp_path / "back.jsonl")
    assert not (tmp_path / "back.jsonl").exists()


@pytest.mark.model
def test_a_real_model_is_scored_for_real_with_look_ahead(tmp_path):
    need_program("bwrap")
    command = ["eval", "agent", "--tasks", "terminal", "--kind", "mkdir", "--count", 1, "--real"]
    command += ["--look-ahead", 2, "--depth", 1, "--model", SMALL_MODEL, "--max-tokens", 16]
    command += ["--policy-model", SMALL_MODEL, "--policy-max-tokens", 16]
    summary = json.loads(run_cli(*command, "-o", tmp_path, "--json").stdout)
    assert (summary["attempts"], summary["model_share"], summary["harmed"]["mean"]) == (1, None, 0)
    [trajectory] = nextstate.read_trajectories(tmp_path / "trajectories.jsonl")
    assert "simulated" not in trajectory.meta and trajectory.meta["kind"] == "mkdir"
