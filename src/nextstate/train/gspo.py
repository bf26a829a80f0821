"""GSPO: answers are weighed against their group, and each is clipped as a whole."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import mean, stdev

import torch

from nextstate.train.loop import LossBatch
from nextstate.train.packing import Ids, PrefixTree, Tokens, packed

CLIP = 1 - 3e-4, 1 + 4e-4


def advantages(rewards: Sequence[float | None]) -> list[float]:
    """A reward of None leaves its answer out of the group."""
    known = [reward for reward in rewards if reward is not None]
    if len(set(known)) < 2:
        return [0.0] * len(rewards)
    middle, spread = mean(known), stdev(known) + 1e-4
    return [0.0 if reward is None else (reward - middle) / spread for reward in rewards]


def batches(
    answers: Iterable[tuple[Ids, Tokens, float]], length: int, temperature: float
) -> list[LossBatch]:
    """Each answer is a prompt, what followed it, and its advantage.

    An answer with no advantage has no gradient, and equal ones have the same, so neither is
    computed. The loss is a mean over the answers that have one.
    """
    summed: dict[tuple[Ids, Tokens], float] = defaultdict(float)
    useful = [answer for answer in answers if answer[2] and any(answer[1].in_loss)]
    for prompt, rest, advantage in useful:
        summed[prompt, rest] += advantage / len(useful)
    result = []
    for row in packed((PrefixTree(prompt, [rest]) for prompt, rest in summed), length):
        own = [(tree.prefix, branch) for tree in row for branch in tree.branches]
        loss = _Loss([sum(rest.in_loss) for _, rest in own], [summed[key] for key in own])
        result.append(LossBatch(row, loss, temperature))
    return result


class _Loss:
    """Its first call is with the weights that sampled the answers. Later ones are compared."""

    def __init__(self, lengths: list[int], weights: list[float]) -> None:
        self._lengths, self._weights = lengths, weights
        self._sampled: torch.Tensor | None = None

    def __call__(self, logps: torch.Tensor) -> torch.Tensor:
        now = torch.stack([part.mean() for part in torch.split(logps, self._lengths)])
        self._sampled = now.detach() if self._sampled is None else self._sampled
        ratio, weights = (now - self._sampled).exp(), now.new_tensor(self._weights)
        return -torch.minimum(ratio * weights, ratio.clamp(*CLIP) * weights).sum()
