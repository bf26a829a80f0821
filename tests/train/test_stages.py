import json
import shutil
import subprocess
import sys
import time
import types
from unittest.mock import create_autospec, patch

import pytest
import torch
import transformers

import nextstate
from nextstate.models.export import export
from nextstate.models.profile import Profile, profile_of
from nextstate.train import gspo
from nextstate.train.attention import log_probabilities
from nextstate.train.packing import Tokens
from tests.support import tiny
from tests.support.helpers import SMALL_MODEL
from tests.support.scripted import Fail, Say, tagged
from tests.support.tiny import PROMPT

RL = {"max_steps": 6, "generations": 4, "max_new_tokens": 8, "learning_rate": 1e-3}


def simulates(model, **options):
    options = {"model": model, "state": False, "temperature": 0, "description": "", **options}
    with nextstate.World.load({"domain": "terminal"}, **options) as world:
        episode = world.episode(0)
        asked, done = (episode.step(command).text for command in ("ask", "do"))
    answers = [f"{PROMPT} ask\n{answer}\n{PROMPT}" for answer in ("yes", "no")]
    return asked in answers and done == f"{PROMPT} do\n{PROMPT}"


def log_of(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_a_trained_folder_is_a_model_with_its_papers(trained, data, tmp_path):
    record = json.loads((trained / "training.json").read_text())
    assert record["finished"] and record["settings"]["max_steps"] == 100
    assert record["sha256"][str(data)][:12] in (trained / "README.md").read_text()
    assert [entry["step"] for entry in log_of(trained)] == [*range(1, 101)]
    assert (trained / "curves.png").read_bytes()[1:4] == b"PNG"
    assert simulates(trained, backend="transformers")
    assert simulates(export(trained, tmp_path / "model.gguf", "f32"))


def test_lora_goes_on_from_lora_and_merges(tmp_path, trained, data):
    common = {"data": data, "lora": 4, "learning_rate": 1e-3}
    tiny.train("cpt", tmp_path / "a", **common, model=str(trained), max_steps=3, max_length=256)
    tiny.train("rl", tmp_path / "b", **common | RL, model=str(tmp_path / "a"))
    assert all("lora" in name for name in tiny.weights(tmp_path / "b"))
    assert not tiny.same_weights(tmp_path / "a", tmp_path / "b")
    assert simulates(tmp_path / "b")
    assert simulates(export(tmp_path / "b"))
    merged, base = tiny.weights(tmp_path / "b" / "merged"), tiny.weights(trained)
    assert merged.keys() == base.keys() and not tiny.same_weights(
        tmp_path / "b" / "merged", trained
    )
    export(tmp_path / "b")
    (tmp_path / "b" / "merged" / ".exported.json").unlink()  # earlier releases wrote no such list
    export(tmp_path / "b")
    (config := tmp_path / "b" / "merged" / "config.json").write_text("{}")
    with pytest.raises(nextstate.InputError, match=r"holds config\.json"):
        export(tmp_path / "b")
    assert config.read_text() == "{}"
    export(tmp_path / "b", force=True)
    (notes := tmp_path / "b" / "merged" / "notes.txt").write_text("mine")
    with pytest.raises(nextstate.InputError, match=r"holds notes\.txt"):
        export(tmp_path / "b")
    assert notes.read_text() == "mine"


def test_sft_keeps_the_best_answer_if_it_passes(tmp_path, trained, server):
    data = tiny.write(
        tmp_path / "d.jsonl", (tiny.tools(n, [("x", "the truth")]) for n in range(40))
    )

    def reasoned(text):
        return Say(tagged(text), message={"reasoning": f"so {text}"})

    server.says(*[reasoned("wrong")] * 30)
    server.says(*[reasoned("the lie"), reasoned("the truth"), reasoned("wrong")] * 30)
    teacher = {"name": "t", "base_url": server.url, "concurrency": 1}
    options = {"data": data, "model": str(trained), "teacher": teacher, "max_length": 512}
    record = tiny.train("sft", tmp_path / "s", **options, max_steps=120, learning_rate=5e-3)
    assert record["teacher"]["share_kept"] == 0.75 and len(server.requests) == 120
    assert server.url not in (tmp_path / "s" / "training.json").read_text()
    assert profile_of(tmp_path / "s") == Profile("terse", None, thinking=True)
    options = {"model": tmp_path / "s", "temperature": 0}
    with nextstate.World.load({"domain": "mcp"}, **options) as world:
        observation = world.episode(0).step({"name": "get", "arguments": {"q": "x"}})
    assert (observation.text, observation.meta["reasoning"]) == ("the truth", "so the truth")


def test_rl_learns_what_is_rewarded_from_one_turn_of_each_trajectory(tmp_path, trained):
    turn = {"action": "ask", "observation": f"{PROMPT} ask\nno\n{PROMPT}"}
    episodes = (
        tiny.shell(n).model_copy(update={"turns": [nextstate.Turn(**turn)] * 3}) for n in range(20)
    )
    data = tiny.write(tmp_path / "no.jsonl", episodes)
    options = RL | {
        "max_steps": 24,
        "generations": 8,
        "prompts": 4,
        "updates": 1,
        "learning_rate": 5e-4,
    }
    record = tiny.train("rl", tmp_path / "rl", data=data, model=str(trained), **options)
    assert record["data"]["targets"] == 20 and "rule-based" in record["rubric"]

    def chance_of_no(folder):
        learner = tiny.loaded("cpt", data=data, model=str(folder))
        prompt = learner.encode(f"terminal<|im_end|>{PROMPT}\n$ ask<|im_end|>")
        logits = learner.model(torch.tensor([prompt])).logits[0, -1]
        return logits[[*learner.encode("n"), *learner.encode("y")]].softmax(0)[0].item()

    assert chance_of_no(tmp_path / "rl") > chance_of_no(trained) + 0.2


def test_shared_prompts_give_the_gradient_of_gspo_on_separate_answers(trained):
    model = tiny.loaded("agent", model=str(trained), tasks="tools").model
    plain = transformers.AutoModelForCausalLM.from_pretrained(trained)
    prompts = [(1, 2, 3)] * 4 + [(1, 2, 9, 9)] * 4
    answers = [(4, 5), (4, 5), (6,), (7, 8, 9), (4,), (5, 5), (6,), (7,)]
    gains = gspo.advantages([1, 1, 0, 0.2]) + gspo.advantages([0, None, 1, 0])
    assert gains[5] == 0 and gspo.advantages([0.1, None, 0.1]) == [0, 0, 0]
    weighed = list(zip(prompts, (Tokens.of(a, True) for a in answers), gains, strict=True))
    [batch] = gspo.batches(weighed, 64, 0.7)
    assert sum(map(len, batch.trees)) == 3 + 6 + 4 + 3

    def alone():
        for prompt, answer in zip(prompts, answers, strict=True):
            logits = plain(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1] / 0.7
            yield logits.log_softmax(-1)[range(len(answer)), answer].mean()

    old, gains = torch.stack([*alone()]).detach(), torch.tensor(gains)
    for clipped in (False, True):
        ratio = (torch.stack([*alone()]) - old).exp()
        assert ((ratio - 1).abs() > 4e-4).any() == clipped
        loss = -torch.min(ratio * gains, ratio.clamp(1 - 3e-4, 1 + 4e-4) * gains).sum() / 7
        theirs = torch.autograd.grad(loss, list(plain.parameters()))
        loss = batch.loss(log_probabilities(model, batch.trees, batch.temperature)[0])
        ours = torch.autograd.grad(loss, list(model.parameters()))
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)
        for each in (model, plain):
            each.model.norm.weight.data *= 1.01


def test_rl_samples_through_vllm_after_each_update(tmp_path, trained, data, monkeypatch):
    from trl.generation.vllm_generation import VLLMGeneration

    options = {"data": data, "model": str(trained), **RL, "vllm_url": "http://me:secret@gpu:8000"}
    with pytest.raises(nextstate.InputError, match=r"trl\[vllm\]"):
        tiny.train("rl", tmp_path / "rl", **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(trained)
    said = [tokenizer(f"{text}<|im_end|>").input_ids for text in ("yes\n", "no\n", "", "x")]
    kind = create_autospec(VLLMGeneration)  # so the calls must fit TRL's signatures
    kind.return_value.generate.return_value = None, said, None, None, None
    monkeypatch.setitem(sys.modules, "trl.generation", types.SimpleNamespace(VLLMGeneration=kind))
    tiny.train("rl", tmp_path / "rl", **options)
    assert [call[0] for call in kind.return_value.method_calls] == ["sync_weights", "generate"] * 3
    assert kind.call_args.kwargs["server_base_url"] == options["vllm_url"]
    assert not tiny.same_weights(tmp_path / "rl", trained)
    assert "secret" not in (tmp_path / "rl" / "training.json").read_text()


def test_a_judges_outage_stops_rl(tmp_path, trained, data, server):
    server.default = Fail(500)
    judge = {"name": "j", "base_url": server.url, "retries": 0}
    with pytest.raises(nextstate.ModelError):
        tiny.train(
            "rl", tmp_path / "rl", data=data, model=str(trained), **RL, judge=judge, prompts=4
        )
    assert log_of(tmp_path / "rl") == []


def test_an_interrupted_rl_run_resumes_to_the_same_weights(tmp_path, trained, data):
    options = {"data": data, "model": str(trained), **RL, "prompts": 4, "save_steps": 1}
    tiny.train("rl", tmp_path / "whole", **options)
    with tiny.interrupted_at(4):
        tiny.train("rl", tmp_path / "cut", **options)
    tiny.train("rl", tmp_path / "cut", **options)
    assert tiny.same_weights(tmp_path / "whole", tmp_path / "cut")
    assert not tiny.same_weights(tmp_path / "whole", trained)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, trained, base, data):
    out, options = tmp_path / "killed", tiny.CPT
    command = [sys.executable, "-m", "nextstate", "train", "cpt", data, "--model", base, "-o", out]
    command += [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    with subprocess.Popen([*command, "--save-steps=7"], stderr=subprocess.DEVNULL) as process:
        while not any(out.glob("checkpoints/checkpoint-14/*")):
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    [first, *_] = log_of(out)
    with pytest.raises(nextstate.InputError, match="seed was 0 and is now 1"):
        tiny.train("cpt", out, data=data, model=base, **options, seed=1)
    tiny.train("cpt", out, data=data, model=base, **options)
    assert tiny.same_weights(out, trained)
    assert log_of(out)[0] == first and len(log_of(out)) == 100


def test_a_checkpoint_of_transformers_trainer_resumes_with_its_optimiser(tmp_path, base, data):
    """As format 1 left a run that was interrupted."""
    out, options = tmp_path / "cut", {"data": data, "model": base, "max_steps": 3, "save_steps": 2}
    with tiny.interrupted_at(3):
        tiny.train("cpt", out, **options)
    shutil.rmtree(out / "checkpoints")
    arguments = transformers.TrainingArguments(
        out / "checkpoints", max_steps=2, save_steps=2, use_cpu=True, report_to="none"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    trainer = transformers.Trainer(
        model, arguments, train_dataset=[{"input_ids": [1, 2], "labels": [1, 2]}]
    )
    trainer.train()
    (out / "checkpoints/checkpoint-2/complete").touch()
    (out / "checkpoints/rows.arrow").touch()
    seen = {}

    def update(learner, optimizer, batches):
        seen.update({name: optimizer.state[w] for name, w in learner.model.named_parameters()})
        return {"loss": 0.0}

    with patch("nextstate.train.loop._update", update):
        assert tiny.train("cpt", out, **options)["steps"] == 3
    for name, weight in model.named_parameters():
        assert seen[name]["exp_avg"].equal(trainer.optimizer.state[weight]["exp_avg"])
        assert tiny.weights(out)[name].equal(weight)
    assert not (out / "checkpoints").exists()


def test_qwen_agentworlds_architecture_goes_through_every_stage(tmp_path, data):
    model = tiny.make_model(tmp_path / "base", "qwen3_5_moe")
    stages = {
        "cpt": tiny.CPT | {"max_steps": 60},
        "sft": {"max_steps": 2, "queries": 4, "learning_rate": 1e-4},
        "rl": RL | {"max_steps": 2, "prompts": 4, "learning_rate": 1e-4},
    }
    for stage, options in stages.items():
        tiny.train(stage, tmp_path / stage, data=data, model=str(model), **options)
        assert stage == "cpt" or not tiny.same_weights(tmp_path / stage, model)
        model = tmp_path / stage
    assert simulates(model)
    with pytest.raises(nextstate.InputError, match="convert_hf_to_gguf"):
        export(model)


def test_bad_input_is_named_and_nothing_is_lost(tmp_path, base, data):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "README.md").write_text("mine")
    with pytest.raises(nextstate.InputError, match="holds other files"):
        tiny.train("cpt", tmp_path / "mine", data=data, model=base)
    guessed = tiny.write(tmp_path / "guessed.jsonl", [tiny.shell(0, source="model")])
    for stage in ("cpt", "sft", "rl"):
        with pytest.raises(nextstate.InputError, match="--include-simulated"):
            tiny.train(stage, tmp_path / "out", data=guessed, model=base)
    assert tiny.train("cpt", tmp_path / "out", data=data, model=base, max_steps=1)["finished"]


@pytest.mark.model
def test_a_real_model_learns(tmp_path):
    data = tiny.write(tmp_path / "data.jsonl", [tiny.shell(0)])
    tiny.train("cpt", tmp_path / "m", data=data, model=SMALL_MODEL, max_steps=4, lora=8)
    first, *_, last = log_of(tmp_path / "m")
    assert last["loss"] < first["loss"]
