"""Sampling replies to many chats at once. Rows that are equal so far are computed once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch

from nextstate.train.readers import Ids, Reader

_UNLIKELY = 0.02


@dataclass
class Dice:
    """How one episode chooses its tokens. A temperature of 0 is greedy."""

    temperature: float = 0
    top_k: int = 0
    once: bool = False
    """Turn greedy after one unlikely token. More would garble what the first has begun."""

    def roll(self, logits: torch.Tensor) -> int:
        if not self.temperature:
            return int(logits.argmax())
        best, tokens = logits.float().topk(min(self.top_k or len(logits), len(logits)))
        drawn = torch.multinomial((best / self.temperature).softmax(-1), 1)
        if self.once and best.softmax(-1)[drawn] < _UNLIKELY:
            self.temperature = 0
        return int(tokens[drawn])


@torch.no_grad()
def sample(
    read: Reader, prompts: Sequence[Ids], dice: Sequence[Dice], most: int, ends: Collection[int]
) -> list[Ids]:
    """A reply to each prompt: through its first end token, or `most` tokens."""
    sequences, running = list(prompts), list(range(len(prompts)))
    for _ in range(most):
        distinct = sorted({sequences[number] for number in running})
        logits = dict(zip(distinct, read(distinct), strict=True))
        for number in running:
            sequences[number] += (dice[number].roll(logits[sequences[number]]),)
        if not (running := [n for n in running if sequences[n][-1] not in ends]):
            break
    return [ids[len(prompt) :] for ids, prompt in zip(sequences, prompts, strict=True)]
