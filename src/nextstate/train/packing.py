"""From tokenised turns to batches: windows, which share their prefixes, in rows with no padding."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

Ids = tuple[int, ...]
_PACKED_TOGETHER = 4096


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: Ids = ()
    in_loss: tuple[bool, ...] = ()

    @classmethod
    def of(cls, ids: Sequence[int], in_loss: bool) -> "Tokens":
        return cls(tuple(ids), (in_loss,) * len(ids))

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.ids + other.ids, self.in_loss + other.in_loss)

    def __getitem__(self, part: slice) -> "Tokens":
        return Tokens(self.ids[part], self.in_loss[part])


@dataclass(frozen=True, slots=True)
class PrefixTree:
    """Sequences that begin alike. The prefix is computed once, and carries no loss."""

    prefix: Ids
    branches: list[Tokens] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.prefix) + sum(map(len, self.branches))


def windows(
    prefix: Sequence[int], turns: Sequence[Tokens], length: int, leans_back: bool = True
) -> Iterator[PrefixTree]:
    """Sequences of at most `length` tokens, in which every token of the loss counts just once.

    Each has the prefix, and some of what came before it as context. A turn is split only if it
    does not fit alone, and a prefix that leaves too little room loses its middle.
    """
    if len(prefix) > (most := length * 3 // 4):
        prefix = (*prefix[: most // 2], *prefix[len(prefix) - most // 2 :])
    room = length - len(prefix)
    body: list[Tokens] = []
    size = 0
    for turn in turns:
        step = len(turn) if len(turn) <= room * 7 // 8 else room * 3 // 4
        for start in range(0, len(turn), step):
            piece = turn[start : start + step]
            if size + len(piece) > room:
                yield from _window(prefix, body)
                body = _context(body, room // 4, room - len(piece), leans_back or start > 0)
                size = sum(map(len, body))
            body.append(piece)
            size += len(piece)
    yield from _window(prefix, body)


def _context(turns: list[Tokens], wanted: int, most: int, needs_last: bool) -> list[Tokens]:
    """The last turns again, with no loss."""
    kept = [turns[-1][-most:]] if needs_last else []
    size = sum(map(len, kept))
    for turn in reversed(turns[: len(turns) - needs_last]):
        if (size := size + len(turn)) > min(wanted, most):
            break
        kept.append(turn)
    return [Tokens.of(turn.ids, False) for turn in reversed(kept)]


def _window(prefix: Sequence[int], turns: list[Tokens]) -> Iterator[PrefixTree]:
    body = sum(turns, Tokens())
    if any(body.in_loss):  # what follows the last token of the loss is not worth computing
        yield PrefixTree(tuple(prefix), [body[: len(body) - body.in_loss[::-1].index(True)]])


def packed(trees: Iterable[PrefixTree], length: int) -> Iterator[list[PrefixTree]]:
    """Rows of about `length` tokens, by best fit. A longer sequence has a row to itself."""
    stream = iter(trees)
    while chunk := list(islice(stream, _PACKED_TOGETHER)):
        rows: list[dict[Ids, PrefixTree]] = []
        free: list[int] = []
        sharing: dict[Ids, set[int]] = defaultdict(set)
        branches = [(tree.prefix, branch) for tree in chunk for branch in tree.branches]
        # Longest first would fit tighter, but a step would then see only one kind of sequence.
        for prefix, branch in random.Random(0).sample(branches, len(branches)):
            shared, whole = sharing[prefix], len(prefix) + len(branch)
            fitting = [n for n in shared if free[n] >= len(branch)]
            fitting = fitting or [n for n, left in enumerate(free) if left >= whole]
            if not fitting:
                fitting = [len(rows)]
                rows.append({})
                free.append(length)
            chosen = min(fitting, key=lambda n: (free[n], n))
            free[chosen] -= len(branch) if chosen in shared else whole
            shared.add(chosen)
            rows[chosen].setdefault(prefix, PrefixTree(prefix)).branches.append(branch)
        yield from (list(row.values()) for row in rows)


def count_in_loss(trees: Iterable[PrefixTree]) -> int:
    return sum(sum(branch.in_loss) for tree in trees for branch in tree.branches)


def as_row(trees: Iterable[PrefixTree]) -> dict[str, Any]:
    """A model's inputs. `targets[i]` is predicted at `predictors[i]`.

    A segment is `[start, end, prefix_start, prefix_end]`: it reads itself and that prefix.
    """
    ids: list[int] = []
    positions: list[int] = []
    segments, predictors, targets = [], [], []
    for tree in trees:
        root, depth = len(ids), len(tree.prefix)
        ids += tree.prefix
        positions += range(depth)
        for number, branch in enumerate(tree.branches):
            start, end = len(ids), len(ids) + len(branch)
            segments.append([start, end, root, root + depth] if number else [root, end, 0, 0])
            for offset, token in enumerate(branch.ids):
                if branch.in_loss[offset] and (offset or depth):
                    predictors.append(start + offset - 1 if offset else root + depth - 1)
                    targets.append(token)
            ids += branch.ids
            positions += range(depth, depth + len(branch))
    return {
        "input_ids": ids,
        "position_ids": positions,
        "segments": segments,
        "predictors": predictors,
        "targets": targets,
    }
