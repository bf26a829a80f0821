"""Attention within a packed row: each segment reads itself and its prefix, and no neighbour."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from nextstate.train.packing import PrefixTree, as_row

PACKED = "nextstate_packed"
"""Transformers builds no mask for it, so a model that uses it must be given no padding."""

_PACKABLE = ("llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "smollm3")


def can_pack(config: Any) -> bool:
    """Only where tokens meet in full attention alone. A recurrent layer would carry state on."""
    is_windowed = getattr(config, "sliding_window", None) is not None
    return config.model_type in _PACKABLE and not is_windowed


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    segments: Sequence[Sequence[int]] | None = None,
    attend: Callable[..., torch.Tensor] | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if attend is not None:  # set by the sampler, which keeps its own keys and values
        return attend(module.layer_idx, query, key, value, options["scaling"]), None
    if segments is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    outputs = []
    for start, end, prefix_start, prefix_end in segments:
        keys, values, mask = key[:, :, start:end], value[:, :, start:end], None
        if depth := prefix_end - prefix_start:
            keys = torch.cat([key[:, :, prefix_start:prefix_end], keys], dim=2)
            values = torch.cat([value[:, :, prefix_start:prefix_end], values], dim=2)
            mask = query.new_ones(1, 1, end - start, keys.shape[2], dtype=torch.bool).tril(depth)
        part = query[:, :, start:end]
        outputs.append(sdpa_attention_forward(module, part, keys, values, mask, **options)[0])
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(PACKED, _attend)


def log_probabilities(
    model: Any, trees: list[PrefixTree], temperature: float = 1.0
) -> tuple[torch.Tensor, torch.Tensor | float]:
    """Those of a row's tokens that are in the loss, and the balancing loss of any experts."""
    row, device = as_row(trees), next(model.parameters()).device
    ids, positions, predictors, targets = (
        torch.tensor(row[key], device=device)
        for key in ("input_ids", "position_ids", "predictors", "targets")
    )
    packing = {"position_ids": positions[None], "segments": row["segments"]}
    packing = packing if len(row["segments"]) > 1 else {}
    output = model(input_ids=ids[None], logits_to_keep=predictors, use_cache=False, **packing)
    logits = output.logits[0].float() / temperature
    losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    return -losses, output.get("aux_loss", 0.0)
