"""llama.cpp on a converted checkpoint must agree with Transformers on the original."""

import shutil

import httpx2
import pytest
import tokenizers
import torch
import transformers

import nextstate
from nextstate.models import checkpoints, derived, llamacpp
from nextstate.models.convert import convert
from tests.support.helpers import ROOT, SMALL_MODEL

pytestmark = pytest.mark.model
TEXT = "root@box:/app# wc -l  café.txt\n\t  12045 lines, isn't it? 日本\nThe file holds"
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def assert_agrees(folder, gguf, tolerance):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = tokenizer.encode(TEXT, add_special_tokens=False).ids
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = model(torch.tensor([ids])).logits[0, -1].log_softmax(-1).detach()
    engine = llamacpp.Engine(gguf, 256, 1, False, False)
    with httpx2.Client(
        transport=httpx2.HTTPTransport(uds=engine.socket),
        base_url="http://localhost",
        headers={"Authorization": f"Bearer {engine.key}"},
    ) as client:
        assert client.post("/tokenize", json={"content": TEXT}).json()["tokens"] == ids
        body = {"prompt": ids, "n_predict": 1, "n_probs": 5, "grammar": "root ::= [a-z]+"}
        top = client.post("/completion", json=body).json()["completion_probabilities"][0]
    found = {token["id"]: token["logprob"] for token in top["top_logprobs"]}
    assert found == pytest.approx({i: float(expected[i]) for i in found}, abs=tolerance)
    assert int(expected.argmax()) in found


def test_smollm_in_q8_and_only_once():
    folder = checkpoints.fetch(SMALL_MODEL)
    gguf = derived.as_gguf(folder)
    written = gguf.stat().st_mtime_ns
    assert_agrees(folder, gguf, tolerance=0.3)
    assert derived.as_gguf(folder).stat().st_mtime_ns == written


def train_tokenizer(kind):
    pre, specials = tokenizers.pre_tokenizers, ["<unk>", "<s>", "</s>"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=kind == "sentencepiece"))
    if kind == "sentencepiece":
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first")
        specials, alphabet = specials + [f"<0x{byte:02X}>" for byte in range(256)], []
    else:
        split = pre.Split(tokenizers.Regex(LLAMA3_SPLIT), "isolated")
        tokenizer.pre_tokenizer = pre.Sequence([split, pre.ByteLevel(False, use_regex=False)])
        alphabet = pre.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=512, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train([str(ROOT / "LICENSE")], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="<unk>", bos_token="<s>", eos_token="</s>"
    )


@pytest.mark.parametrize(
    ("family", "tokenizer", "settings"),
    [
        ("llama", "llama3", {"rope_parameters": LLAMA3_ROPE}),
        ("llama", "sentencepiece", {"rope_parameters": {"rope_type": "linear", "factor": 4.0}}),
        ("mistral", "sentencepiece", {"head_dim": 32}),
    ],
)
def test_the_rest_of_the_family(tmp_path, family, tokenizer, settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 520}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(family, **sizes, **heads, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.save_pretrained(tmp_path, max_shard_size="200KB")
    train_tokenizer(tokenizer).save_pretrained(tmp_path)
    convert(tmp_path, tmp_path / "model.gguf", "f32")
    assert_agrees(tmp_path, tmp_path / "model.gguf", tolerance=0.02)


def test_another_architecture_goes_to_transformers(tmp_path, monkeypatch):
    config = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, vocab_size=49152)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    for file in checkpoints.fetch(SMALL_MODEL).glob("tokenizer*"):
        shutil.copy(file, tmp_path)
    with pytest.raises(nextstate.ReplyError, match="cut off"):  # it runs, and talks nonsense
        nextstate.World.load("web", model=tmp_path, max_tokens=4).episode(0).step("noop()")
    monkeypatch.setitem(__import__("sys").modules, "nextstate.models.transformers", None)
    with pytest.raises(nextstate.InputError, match=r"'gpt2'.*pip install '\.\[transformers\]'"):
        nextstate.World.load("web", model=tmp_path).episode(0).step("noop()")
