import json
import os
import runpy
import subprocess
import sys

import pytest
import yaml

import nextstate
from nextstate.train.recipe import read_recipe, run_recipe
from tests.support import quick, tiny
from tests.support.helpers import ROOT, need_program, run_cli


def write_recipe(folder, base, stages, **more):
    tiny.write(folder / "train.jsonl", map(tiny.shell, range(20)))
    tiny.write(folder / "test.jsonl", map(tiny.shell, range(20, 24)))
    model = {"temperature": 0, "max_tokens": 16, "confidence": "tokens"}
    recipe = {
        "format": 1,
        "model": str(base),
        "stages": [{"data": "train.jsonl", **stage} for stage in stages],
        "eval": {"data": "test.jsonl", "model": model},
        **more,
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    return folder / "recipe.yaml"


def test_a_recipe_under_two_processes_ends_in_a_report_and_a_gguf_file(tmp_path, trained):
    # Accelerate starts several processes for a GPU type; with no GPU, the trainer uses gloo.
    launch = {"distributed_type": "MULTI_GPU", "num_processes": 2, "main_process_ip": "127.0.0.1"}
    (tmp_path / "two.yaml").write_text(yaml.safe_dump(launch))
    stages = [
        {"stage": "cpt", "max_steps": 3, "save_steps": 2, "max_length": 128},
        {"stage": "rl", "max_steps": 4, "save_steps": 2, "generations": 4, "max_new_tokens": 8},
    ]
    recipe = write_recipe(tmp_path, trained, stages, accelerate="two.yaml", export="rl")
    out = tmp_path / "out"
    # Torch's rendezvous listens on every address, so it gets a network with only loopback.
    command = [need_program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    command += ["--setenv", "GLOO_SOCKET_IFNAME", "lo", sys.executable, "-m", "nextstate"]
    command += ["train", "recipe", recipe, "--out", out]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    record = json.loads((out / "rl" / "training.json").read_text())
    assert record["processes"] == record["parent"]["processes"] == 2
    first_step = json.loads((out / "cpt" / "log.jsonl").read_text().splitlines()[0])
    assert first_step["epoch"] == 1 / -(-record["parent"]["data"]["batches"] // 2)
    assert not tiny.same_weights(out / "cpt", out / "rl")
    figures = json.loads((out / "summary.json").read_text())["stages"]
    assert list(figures) == ["base", "cpt", "rl"] and figures["rl"]["reward_gain"]["turns"] == 16
    assert "baseline: nearest" in text and (out / "rl" / "rl-q8_0.gguf").exists()
    assert run_recipe(recipe, out, tiny.no_progress) == text
    os.utime(out / "rl" / "model.safetensors", (0, 0))  # as if it had been trained again
    with pytest.raises(nextstate.InputError, match="terminal weights was"):
        run_recipe(recipe, out, tiny.no_progress)


@pytest.mark.parametrize(
    ("stages", "says"),
    [
        ([{"stage": "cpt", "max_step": 1}], r"recipe.yaml:6: .*Did you mean 'max_steps'"),
        ([{"stage": "cpt"}, {"stage": "cpt"}], "the name 'cpt' is taken"),
        ([{"stage": "rl", "start": "bas"}], "Did you mean 'base'"),
        ([{"stage": "cpt"}, {"stage": "rl", "data": "test.jsonl"}], "in both"),
        ([{"stage": "cpt"}, {"stage": "rl", "data": "trian.jsonl"}], "Did you mean 'train.jsonl'"),
    ],
)
def test_a_bad_recipe_is_refused_before_any_work(tmp_path, base, stages, says):
    with pytest.raises(nextstate.InputError, match=says):
        run_recipe(write_recipe(tmp_path, base, stages), tmp_path / "out", tiny.no_progress)
    assert not (tmp_path / "out").exists()


def test_a_bad_flag_is_named(base, data):
    result = run_cli("train", "rl", data, "--model", base, "--out", "x", "--generations", "1")
    assert result.returncode == 2 and "--generations" in result.stderr


def test_the_shipped_recipes_read_and_the_35b_one_fits(tmp_path):
    quick.leave_out("torch")
    from accelerate.commands.config.config_args import load_config_from_file

    for name in ("shell", "agentworld-35b"):
        recipe = read_recipe(ROOT / "recipes" / f"{name}.yaml", tmp_path)
    launch = vars(load_config_from_file(str(ROOT / "recipes" / recipe.file.accelerate)))
    memory = runpy.run_path(str(ROOT / "examples" / "fsdp_memory.py"))
    model = memory["outline"]()
    assert round(model.num_parameters() / 1e9, 1) == 34.7
    assert "fsdp_transformer_layer_cls_to_wrap" not in launch["fsdp_config"]
    assert {type(layer).__name__ for layer in model.model.layers} <= set(model._no_split_modules)
    for step in recipe.steps:
        stage = step.settings.model_dump() | {"stage": step.stage}
        assert 69 < sum(memory["gigabytes"](model, launch, stage).values()) < 141
