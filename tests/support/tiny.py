"""Models of a few thousand weights, and data to match, for testing the training's plumbing."""

import random
import sys
from contextlib import contextmanager
from unittest.mock import patch

import pytest

import nextstate
from nextstate.core.validation import validate
from nextstate.train.run import RunFolder
from nextstate.train.settings import STAGES
from nextstate.train.stages import run_stage
from tests.support.helpers import call

PROMPT = "root@sandbox:/app#"
CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CPT = {"max_steps": 100, "learning_rate": 3e-3, "max_length": 256}


def make_model(folder, architecture="llama"):
    import tokenizers
    import torch
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    alphabet = [*sorted(ByteLevel.alphabet()), "ec"]
    bpe = tokenizers.models.BPE({c: n for n, c in enumerate(alphabet)}, [("e", "c")])
    backend = tokenizers.Tokenizer(bpe)
    backend.pre_tokenizer = ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens(["<|im_start|>", "<|im_end|>", "<|endoftext|>"])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", chat_template=CHAT
    )
    common = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 32,
        "max_position_embeddings": 4096,
        "eos_token_id": tokenizer.eos_token_id,
        "bos_token_id": None,
    }
    if architecture == "llama":
        config = transformers.LlamaConfig(**common, num_hidden_layers=2, intermediate_size=64)
    else:
        config = transformers.Qwen3_5MoeTextConfig(
            **common,
            num_hidden_layers=2,
            layer_types=["linear_attention", "full_attention"],
            linear_key_head_dim=16,
            linear_value_head_dim=16,
            linear_num_key_heads=2,
            linear_num_value_heads=2,
            num_experts=4,
            num_experts_per_tok=2,
            moe_intermediate_size=32,
            shared_expert_intermediate_size=32,
        )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def shell(number, turns=4, source="real"):
    """An episode in which `ask` prints yes or no, and `do` prints nothing."""
    rng, played = random.Random(number), []
    for _ in range(turns):
        command, output = rng.choice([("ask", "yes\n"), ("ask", "no\n"), ("do", "")])
        screen = f"{PROMPT} {command}\n{output}{PROMPT}"
        played.append({"action": command, "observation": screen, "source": source})
    context = {"initial_observation": PROMPT}
    return nextstate.Trajectory(id=f"t{number}", domain="terminal", context=context, turns=played)


def tools(number, pairs):
    turns = [{"action": call("get", q=q), "observation": answer} for q, answer in pairs]
    return nextstate.Trajectory(id=f"m{number}", domain="mcp", turns=turns)


def write(path, trajectories):
    nextstate.write_trajectories(path, trajectories)
    return path


@contextmanager
def no_progress(label, total):
    yield lambda: None


def settings_of(stage, **given):
    return validate(STAGES[stage], given, "test")


def reset_accelerate():
    """It keeps its settings for the process, and other libraries' trainers set their own."""
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)


def train(stage, out, **given):
    reset_accelerate()
    return run_stage(stage, settings_of(stage, **given), out, no_progress)


def loaded(stage, **given):
    """A learner with its weights, which computes in fp32 so that results can be compared."""
    from nextstate.train.learner import Learner

    learner = Learner(settings_of(stage, **given))
    learner.prepare()
    learner.model = learner.accelerator.unwrap_model(learner.model, keep_fp32_wrapper=False)
    learner.accelerator.native_amp = False
    return learner


@contextmanager
def interrupted_at(step):
    log = RunFolder.log

    def interrupt(run, entry):
        if entry["step"] == step:
            raise KeyboardInterrupt
        log(run, entry)

    with patch.object(RunFolder, "log", interrupt), pytest.raises(KeyboardInterrupt):
        yield


def weights(folder):
    from safetensors.torch import load_file

    return load_file(next(folder.glob("*.safetensors")))


def same_weights(first, second):
    a, b = weights(first), weights(second)
    return a.keys() == b.keys() and all(a[key].equal(b[key]) for key in a)
