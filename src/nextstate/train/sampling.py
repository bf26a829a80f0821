"""Sampling replies to many prompts at once, from the weights that are being trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import torch

from nextstate.core.errors import InputError
from nextstate.train.learner import Learner
from nextstate.train.packing import Ids

_BLOCK = 12
"""Sequences that attend together. Each is also scored against the others' keys, in vain."""


@dataclass
class TokenChooser:
    """How one reply or episode chooses its tokens. A temperature of 0 is greedy."""

    temperature: float = 0
    top_k: int = 0

    def choose(self, logits: torch.Tensor) -> int:
        if not self.temperature:
            return int(logits.argmax())
        if self.top_k:
            logits = logits.masked_fill(logits < logits.topk(self.top_k).values[-1], -torch.inf)
        sums = (logits.float() / self.temperature).softmax(-1).cumsum(-1)
        return int(torch.searchsorted(sums, sums[-1] * torch.rand((), device=sums.device)))


class Sampler:
    """Good for as long as the weights stay the same. Equal sequences are computed once."""

    def __init__(self, learner: Learner, most: int) -> None:
        if learner.is_sharded:
            raise InputError(
                "Weights that FSDP has split cannot sample. `train rl` has --vllm-url."
            )
        self.learner, self.most = learner, most
        model = learner.accelerator.unwrap_model(learner.model).eval()
        self._logits: Callable[[list[Ids]], torch.Tensor]
        self._logits = _TreeLogits(model) if learner.can_pack else _PaddedLogits(model)

    def __call__(self, prompts: Sequence[Ids], choosers: Sequence[TokenChooser]) -> list[Ids]:
        """A reply to each prompt: through its first end token, or `most` tokens."""
        sequences, running = list(prompts), list(range(len(prompts)))
        with torch.no_grad(), self.learner.accelerator.autocast():
            for _ in range(self.most):
                distinct = sorted({sequences[n] for n in running})
                logits = dict(zip(distinct, self._logits(distinct), strict=True))
                for n in running:
                    sequences[n] += (choosers[n].choose(logits[sequences[n]]),)
                if not (
                    running := [n for n in running if sequences[n][-1] not in self.learner.ends]
                ):
                    break
        return [ids[len(prompt) :] for ids, prompt in zip(sequences, prompts, strict=True)]


class _TreeLogits:
    """All sequences are paths in one tree of tokens, whose keys and values are kept."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._nodes: dict[tuple[int, int], int] = {}
        """By parent and token."""
        self._kept: dict[int, torch.Tensor] = {}
        """By layer: key or value, head, node, width."""

    def __call__(self, sequences: list[Ids]) -> torch.Tensor:
        paths, counts = zip(*map(self._grow, sequences), strict=True)
        new = [
            (path[depth], ids[depth], depth)
            for ids, path, count in zip(sequences, paths, counts, strict=True)
            for depth in range(len(ids) - count, len(ids))
        ]
        self._new, tokens, depths = torch.tensor(new, device=self._model.device).T
        starts = [0]
        for n, path in enumerate(paths):  # a block's sequences share at least their first half
            if n - starts[-1] == _BLOCK or path[len(path) // 2] not in paths[starts[-1]]:
                starts.append(n)
        self._blocks = [self._block(paths[a:b], counts[a:b]) for a, b in pairwise([*starts, None])]
        logits: torch.Tensor = self._model(
            input_ids=tokens[None],
            position_ids=depths[None],
            logits_to_keep=tokens.new_tensor(list(accumulate(counts))) - 1,
            use_cache=False,
            attend=self._attend,
        ).logits[0]
        return logits

    def _grow(self, ids: Ids) -> tuple[list[int], int]:
        """A sequence's nodes, and how many of the last are to be computed."""
        nodes, node, before, path = self._nodes, -1, len(self._nodes), []
        for token in ids:
            path.append(node := nodes.setdefault((node, token), len(nodes)))
        return path, max(len(nodes) - before, 1)

    def _block(self, paths: Sequence[list[int]], counts: Sequence[int]) -> tuple[Any, Any]:
        """The nodes that a block reads, and which of them each of its new nodes may see."""
        read = self._new.new_tensor([node for path in paths for node in path])
        visible, columns = read.unique(return_inverse=True)
        mask = visible.new_zeros(sum(counts), len(visible), dtype=torch.bool)
        for rows, own in zip(mask.split(counts), columns.split(list(map(len, paths))), strict=True):
            rows[:, own] = mask.new_ones(len(rows), len(own)).tril(len(own) - len(rows))
        return visible, mask

    def _attend(self, layer: int, query: Any, key: Any, value: Any, scale: float) -> torch.Tensor:
        new = torch.cat([key.to(value.dtype), value])
        kept = self._kept.get(layer, new[:, :, :0])
        if kept.shape[2] < len(self._nodes):
            kept = self._kept[layer] = torch.nn.functional.pad(kept, (0, 0, 0, len(self._nodes)))
        kept[:, :, self._new] = new
        attend, outputs = torch.nn.functional.scaled_dot_product_attention, []
        queries = torch.split(query, [len(mask) for _, mask in self._blocks], dim=2)
        for part, (visible, mask) in zip(queries, self._blocks, strict=True):
            keys, values = kept.index_select(2, visible).chunk(2)
            outputs.append(attend(part, keys, values, mask, scale=scale, enable_gqa=True))
        return torch.cat(outputs, dim=2).transpose(1, 2)


class _PaddedLogits:
    """For any model. Only sequences that all go on from the last call's are not read again."""

    def __init__(self, model: Any) -> None:
        self._model, self._rows, self._width = model, dict[Ids, int](), 0
        self._cache: Any = None

    def __call__(self, sequences: list[Ids]) -> torch.Tensor:
        device, parents = self._model.device, [self._rows.get(ids[:-1]) for ids in sequences]
        if None in parents:
            self._cache, self._width = None, (count := max(map(len, sequences)))
        else:
            self._width, count = self._width + 1, 1
            self._cache.reorder_cache(torch.tensor(parents, device=device))
        padded = torch.tensor(
            [(-1,) * (self._width - len(s)) + s for s in sequences], device=device
        )
        mask = (padded >= 0).long()
        output = self._model(
            input_ids=padded[:, -count:].clamp(min=0),
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -count:],
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache, self._rows = output.past_key_values, {s: n for n, s in enumerate(sequences)}
        logits: torch.Tensor = output.logits[:, -1]
        return logits
