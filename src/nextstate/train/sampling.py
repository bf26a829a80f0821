"""Sampling replies to many chats at once. Rows that are equal so far are computed once."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

import torch

from nextstate.train import attention

Ids = tuple[int, ...]


@torch.no_grad()
def sample(
    model: Any,
    prompts: Sequence[Ids],
    temperature: float,
    most: int,
    ends: Collection[int],
    top_k: int = 0,
) -> list[list[int]]:
    """A reply to each prompt: through its first end token, or `most` tokens. 0 is greedy."""
    sharing: dict[Ids, list[int]] = defaultdict(list)
    for number, prompt in enumerate(prompts):
        sharing[prompt].append(number)
    replies: list[list[int]] = [[] for _ in prompts]
    rows = list(sharing.values())
    with _masked_attention(model):
        output, mask = _prefill(model, list(sharing))
        for left in reversed(range(most)):
            branches: dict[tuple[int, int], list[int]] = defaultdict(list)
            for row, (logits, members) in enumerate(zip(output.logits[:, -1], rows, strict=True)):
                for member, token in zip(
                    members, _drawn(logits, temperature, top_k, len(members)), strict=True
                ):
                    replies[member].append(token)
                    if token not in ends:
                        branches[row, token].append(member)
            if not branches or not left:
                break
            parents, tokens = mask.new_tensor(list(branches)).T
            if parents.tolist() != list(range(len(rows))):
                output.past_key_values.reorder_cache(parents)
            mask, rows = (
                torch.nn.functional.pad(mask[parents], (0, 1), value=1),
                list(branches.values()),
            )
            output = _forward(model, tokens[:, None], mask, output.past_key_values)
    return replies


def _drawn(logits: Any, temperature: float, top_k: int, count: int) -> list[int]:
    if not temperature:
        return [int(logits.argmax())] * count
    best, tokens = logits.float().topk(min(top_k or len(logits), len(logits)), sorted=False)
    drawn: list[int] = tokens[
        torch.multinomial((best / temperature).softmax(-1), count, True)
    ].tolist()
    return drawn


def _prefill(model: Any, prompts: list[Ids]) -> tuple[Any, Any]:
    """What all begin with is computed once, where padding may then follow it."""
    shared, cache = 0, None
    if attention.can_pack(model.config):
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    if shared:
        ids = torch.tensor([prompts[0][:shared]], device=model.device)
        cache = _forward(model, ids, torch.ones_like(ids), None).past_key_values
        cache.reorder_cache(ids.new_zeros(len(prompts)))
    width = max(map(len, prompts))
    ids = torch.tensor([(0,) * (width - len(p)) + p[shared:] for p in prompts], device=model.device)
    mask = ids.new_tensor(
        [[1] * shared + [0] * (width - len(p)) + [1] * (len(p) - shared) for p in prompts]
    )
    return _forward(model, ids, mask, cache), mask


def _forward(model: Any, ids: Any, mask: Any, cache: Any) -> Any:
    positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
    return model(
        input_ids=ids,
        attention_mask=mask,
        position_ids=positions,
        cache=cache,
        use_cache=True,
        logits_to_keep=1,
    )


@contextmanager
def _masked_attention(model: Any) -> Iterator[None]:
    """Packed attention knows no padding."""
    before, was_training = model.config._attn_implementation, model.training
    model.eval()
    if before == attention.PACKED:
        model.set_attn_implementation("sdpa")
    try:
        yield
    finally:
        model.set_attn_implementation(before)
        model.train(was_training)
