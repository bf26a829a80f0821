"""Training on the turns that the other sources decline, prompted as at run time."""

import json
import random
import shutil
from contextlib import closing

import pytest
import torch

import nextstate
from nextstate.cli.sample import SAMPLES
from nextstate.models.profile import Profile, profile_of
from nextstate.models.transformers import TransformersModel, prompt_text
from nextstate.train.world import cpt
from nextstate.train.world.names import common_words, renamed
from nextstate.train.world.student import Student
from tests.support import tiny
from tests.support.helpers import call, run_cli
from tests.support.scripted import Say
from tests.support.tiny import PROMPT

BRIEF = {"profile": {"layout": "brief"}, "guided": True}


def episode(name, commands):
    turns = [{"action": c, "observation": f"{PROMPT} {c}\n{o}{PROMPT}"} for c, o in commands]
    context, meta = {"initial_observation": PROMPT}, {"files": {}}
    return nextstate.Trajectory(id=name, domain="terminal", context=context, turns=turns, meta=meta)


def world_of(path, examples):
    tiny.write(path.with_suffix(".jsonl"), examples)
    world = {"format": 1, "domain": examples[0].domain, "examples": [f"{path.stem}.jsonl"]}
    path.write_text(json.dumps(world))
    return str(path)


def examples_for(base, **options):
    student = Student(settings := tiny.settings_of("cpt", model=base, whole=True, **options))
    trees = cpt.sequences(settings, student)
    return [tuple(map(student.tokenizer.decode, (t.prefix, t.branches[0].ids))) for t in trees]


def test_only_declined_turns_are_learned_with_the_prompt_of_run_time(tmp_path, base, monkeypatch):
    commands = [("echo 'say 1' > a.rb", ""), ("cat a.rb", "say 1\n"), ("ruby a.rb", "1\n")]
    run = episode("new", [*commands, ("ruby -v", "3.1\n")])
    options = {"data": tiny.write(tmp_path / "data.jsonl", [run]), "turn_weights": False}
    world = world_of(tmp_path / "w.yaml", [episode("old", [("ruby -v", "3.1\n")])])
    learned = {reply: prompt for prompt, reply in examples_for(base, **options, world=[world])}
    assert learned.keys() == {"1\n<|im_end|>", "^<|im_end|>"}
    assert "a.rb holds exactly:\n```\nsay 1" in learned["1\n<|im_end|>"]

    tiny.train("cpt", tmp_path / "m", **options, model=base, world=[world], whole=True, max_steps=1)
    assert profile_of(tmp_path / "m") == Profile("brief")

    def generate(self, request, *_):
        assert prompt_text(self._tokenizer, request, False) == learned["^<|im_end|>"]
        return nextstate.models.base.Completion("^")

    monkeypatch.setattr(TransformersModel, "_generate", generate)
    with nextstate.World.load(world, model=tmp_path / "m", backend="transformers") as loaded:
        seen = loaded.resume(run, 3).step("ruby -v")
    assert (seen.text, seen.source) == (run.turns[3].observation, "model")


def test_a_turn_is_asked_in_a_world_that_lacks_its_group(tmp_path, base):
    a, b = (episode(name, [("ruby -v", f"{name}\n")]) for name in "ab")
    data = tiny.write(tmp_path / "data.jsonl", [a, b])
    worlds = [world_of(tmp_path / f"{run.id}.yaml", [run]) for run in (a, b)]
    for prompt, reply in examples_for(base, data=data, world=worlds, turn_weights=False):
        assert f"Guess:\n{'ba'[reply[0] == 'b']}\n" in prompt
    with pytest.raises(nextstate.InputError, match="'a' is among the examples of every terminal"):
        examples_for(base, data=data, world=worlds[:1])


def test_the_guess_has_this_calls_values_and_its_structure(load, server, tmp_path):
    schema = {"type": "object", "required": ["ok", "message"]}
    tools = [{"name": "save", "inputSchema": {}, "outputSchema": schema}]
    turn = {"action": call("save", path="docs/old.md"), "observation": "Saved old.md"}
    turn["structured"] = {"ok": True, "message": "Saved old.md"}
    world = world_of(
        tmp_path / "w.yaml", [nextstate.Trajectory(id="t", domain="mcp", turns=[turn])]
    )
    server.default = Say("^")
    seen = load(world, tools=tools, **BRIEF).episode().step(call("save", path="docs/new.md"))
    assert (seen.text, seen.structured) == ("Saved new.md", {"ok": True, "message": "Saved new.md"})


def test_names_are_made_up_alike_in_the_prompt_and_the_reply():
    common = common_words(["Error: nothing here"] * 5 + ["Quartz"])
    texts, reply = ["Error: find quartz in A1042 and b.txt"], "Error: no QUARTZ in A1042, 12345"
    prompt, said = renamed(texts, reply, common, random.Random(0))
    _, _, name, _, order, *rest = prompt.split()
    assert said == f"Error: no {name.upper()} in {order}, 12345" and rest == ["and", "b.txt"]
    assert name != "quartz" and order != "A1042" and len(prompt) == len(texts[0])


def test_the_later_stages_keep_the_layout(tmp_path, base, data):
    torch.manual_seed(0)
    first = tiny.CPT | {"max_steps": 60, "whole": True}
    tiny.train("cpt", tmp_path / "cpt", data=data, model=base, **first)
    student = Student(tiny.settings_of("rl", data=data, model=str(tmp_path / "cpt")))
    with closing(student.turns()) as turns:
        asked = [target.request(student.info()).messages[-1] for target in turns.targets(40)]
    assert any(message["content"].startswith("Guess") for message in asked)
    tiny.train("sft", tmp_path / "sft", data=data, model=str(tmp_path / "cpt"), queries=6)
    options = {"max_steps": 1, "prompts": 4, "max_new_tokens": 8}
    tiny.train("rl", tmp_path / "rl", data=data, model=str(tmp_path / "sft"), **options)
    assert profile_of(tmp_path / "rl") == Profile("brief")


def test_learn_trains_a_model_for_what_the_rules_leave(tmp_path, base):
    rng = random.Random(0)
    runs = (tiny.tools(n, [(f"q{n}", f"roll {rng.random()}")]) for n in range(9))
    command = ["learn", tiny.write(tmp_path / "logs.jsonl", runs), "--train", "--model", base]
    result = run_cli(*command, "-o", tmp_path / "w")
    assert "Trained" in result.stdout, result.stderr
    assert "--force" in run_cli(*command, "-o", tmp_path / "w").stderr
    moved = shutil.move(tmp_path / "w", tmp_path / "moved")
    assert nextstate.World.load(moved / "world.yaml").spec.model.name == str(moved / "model")
    assert profile_of(moved / "model") == Profile("brief") and not (moved / ".folds").exists()

    shop = SAMPLES / "shop"
    command = [
        "learn",
        shop / "log.jsonl",
        "--data",
        shop / "data.json",
        "--train",
        "--model",
        base,
    ]
    assert "No model was trained" in run_cli(*command, "-o", tmp_path / "shop").stdout
    assert not (tmp_path / "shop" / "model").exists()
