"""Llama-family safetensors to GGUF, with numpy alone."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from nextstate.core.files import begins, replacing
from nextstate.core.jsonio import read_json
from nextstate.models.vocabulary import NotConvertibleError, add_vocabulary, tokenizer_kind

ARCHITECTURES = ("llama", "mistral")
VERSION = 1
"""Part of the cache key: raise it when the same checkpoint would convert differently."""

_TYPES = {
    "q8_0": (gguf.GGMLQuantizationType.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
    "f16": (gguf.GGMLQuantizationType.F16, gguf.LlamaFileType.MOSTLY_F16),
    "f32": (gguf.GGMLQuantizationType.F32, gguf.LlamaFileType.ALL_F32),
}

Weights = NDArray[np.float32]

is_converted = begins(
    rb"GGUF.{28}general\.architecture.{12}llama.{8}general\.file_type"
    rb".{16}general\.quantization_version.{16}llama\.context_length.{16}llama\.vocab_size"
)
"""Whether `convert` wrote a file. Other converters put other keys first, such as a name."""


def check_convertible(folder: Path) -> None:
    """Raise `NotConvertibleError` unless llama.cpp would compute what Transformers does."""
    config = read_json(folder / "config.json")
    rope = _rope(config)["rope_type"]
    if config.get("model_type") not in ARCHITECTURES:
        raise NotConvertibleError(f"its architecture is {config.get('model_type')!r}")
    if rope not in ("default", "linear", "llama3"):
        raise NotConvertibleError(f"it scales positions by {rope!r}")
    if config.get("hidden_act", "silu") != "silu":
        raise NotConvertibleError(f"its activation is {config['hidden_act']!r}")
    for feature in ("quantization_config", "attention_bias", "mlp_bias"):
        if config.get(feature):
            raise NotConvertibleError(f"it sets {feature}")
    if not any(folder.glob("model*.safetensors")):
        raise NotConvertibleError("it has no safetensors weights")
    tokenizer_kind(folder)


def convert(folder: Path, out: Path, precision: str = "q8_0") -> None:
    check_convertible(folder)
    config = read_json(folder / "config.json")
    matrix_type, file_type = _TYPES[precision]
    with replacing(out) as scratch:
        writer = gguf.GGUFWriter(scratch, "llama", use_temp_file=True)
        writer.add_file_type(file_type)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        _add_architecture(writer, config)
        add_vocabulary(writer, folder, config)
        for name, weights in _tensors(folder, config):
            kind = matrix_type if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
            if weights.shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
                kind = gguf.GGMLQuantizationType.F16
            writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    """Position settings, which Transformers 4 and 5 store under different keys."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    theta = config.get("rope_theta", 10_000.0)
    return {"rope_theta": theta, "rope_type": rope.get("type", "default"), **rope}


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads, rope = config["num_attention_heads"], _rope(config)
    # Within its sliding window, Mistral's attention is Llama's.
    context = min(config["max_position_embeddings"], config.get("sliding_window") or math.inf)
    writer.add_context_length(int(context))
    writer.add_vocab_size(config["vocab_size"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_layer_norm_rms_eps(config.get("rms_norm_eps", 1e-6))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])


def _tensors(folder: Path, config: dict[str, Any]) -> Iterator[tuple[str, Weights]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    if _rope(config)["rope_type"] == "llama3":
        yield "rope_freqs.weight", _llama3_factors(_rope(config), _head_size(config))
    for file in sorted(folder.glob("model*.safetensors")):
        with SafetensorsLocal(file) as tensors:
            for name, tensor in tensors.items():
                if name.endswith("rotary_emb.inv_freq"):
                    continue
                target = names.get_name(name, try_suffixes=(".weight",))
                if target is None:
                    raise NotConvertibleError(f"it has a tensor that Llama lacks, {name}")
                weights = _as_float32(tensor)
                if name.endswith(("q_proj.weight", "k_proj.weight")):
                    # Transformers rotates the two halves of a head; llama.cpp, adjacent pairs.
                    halves = weights.reshape(-1, 2, _head_size(config) // 2, weights.shape[-1])
                    weights = halves.swapaxes(1, 2).reshape(weights.shape)
                yield target, weights


def _as_float32(tensor: LocalTensor) -> Weights:
    raw = tensor.mmap_bytes()
    if tensor.dtype == "BF16":
        values = (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    elif tensor.dtype in ("F16", "F32"):
        values = raw.view(np.float16 if tensor.dtype == "F16" else np.float32)
    else:
        raise NotConvertibleError(f"its weights are {tensor.dtype}")
    return np.array(values, dtype=np.float32).reshape(tensor.shape)


def _llama3_factors(rope: dict[str, Any], head_size: int) -> Weights:
    """How much each frequency is slowed: not at all if short, by `factor` if long."""
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    kept = np.clip((turns - low) / (high - low), 0, 1)
    return np.asarray(1 / ((1 - kept) / rope["factor"] + kept), dtype=np.float32)
