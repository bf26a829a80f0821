"""Exact and near duplicates, found from a small sketch of each trajectory.

The sketch is a digest and two MinHash signatures. They use one permutation, split into bins, and
keep a byte of each minimum, so that eight bins read as one integer are a band's key.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextstate.core.trajectory import Trajectory
from nextstate.data.categories import action_text

_TEXT_BINS, _ACTION_BINS, _BAND = 128, 32, 8
_SKETCH = np.dtype([("digest", "S16"), ("text", "u1", _TEXT_BINS), ("actions", "u1", _ACTION_BINS)])

_SHINGLE = 12
_ACTION_SIMILARITY = 0.5
_AT_ONCE = 2**16
_EMPTY = np.uint64(2**64 - 1)
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode

Indices: TypeAlias = NDArray[np.intp]


def sketch(trajectory: Trajectory) -> bytes:
    """What is compared. The id, the group and `meta` are no part of it."""
    domain, context, turns = trajectory.domain, trajectory.context, trajectory.turns
    outline = [(turn.action, turn.is_error, len(turn.observation)) for turn in turns]
    seen = _utf8(turn.observation for turn in turns)
    digest = hashlib.sha256(_canonical([domain, vars(context), outline]).encode() + seen).digest()
    actions = _utf8(action_text(domain, turn.action) for turn in turns)
    text = b"".join([actions, _utf8([context.initial_observation]), seen])
    salt = zlib.crc32(_utf8([domain]))
    return digest[:16] + _minhash(text, _TEXT_BINS, salt) + _minhash(actions, _ACTION_BINS, salt)


def _utf8(texts: Iterable[str]) -> bytes:
    return "\0".join(texts).encode("utf-8", "surrogatepass")


def _minhash(text: bytes, bins: int, salt: int) -> bytes:
    text = text.translate(None, b" \t\r\n").ljust(_SHINGLE)
    least = np.full(bins, _EMPTY)
    shingles = len(text) - _SHINGLE + 1
    for start in range(0, shingles, _AT_ONCE):
        count = min(_AT_ONCE, shingles - start)
        # Each shingle is two overlapping words of eight bytes, read in place.
        hashes = np.ndarray(count, "<u8", text, start, (1,)) * _ODD[0]
        hashes ^= hashes >> 32
        hashes += np.ndarray(count, "<u8", text, start + _SHINGLE - 8, (1,))
        hashes ^= salt
        hashes *= _ODD[1]
        hashes ^= hashes >> 32
        hashes *= _ODD[0]
        np.minimum.at(least, (hashes >> (65 - bins.bit_length())).view(np.int64), hashes)
    filled = (least != _EMPTY).nonzero()[0]
    if len(filled) < bins:  # an empty bin borrows from the next, or all short texts would match
        least = least[filled.take(filled.searchsorted(np.arange(bins)), mode="wrap")]
    return (least >> 24).astype(np.uint8).tobytes()


def find_duplicates(sketches: bytearray, similarity: float) -> tuple[Indices, NDArray[np.bool_]]:
    """For each sketch, an earlier one that it repeats or else -1, and whether it does exactly."""
    table = np.frombuffer(sketches, _SKETCH)
    original = np.full(len(table), -1, np.intp)
    later, first, _ = _collisions(table["digest"], np.arange(len(table)))
    original[later] = first
    exact = original >= 0
    if similarity < 1:
        distinct = np.flatnonzero(~exact)
        for band in table["text"].view("<u8").reshape(-1, _TEXT_BINS // _BAND).T:
            # Two comparisons each, not all pairs, so that a crowded bucket stays linear.
            later, first, previous = _collisions(band[distinct], distinct)
            for earlier in (first, previous):
                unsettled = original[later] < 0
                these, those = later[unsettled], earlier[unsettled]
                alike = _alike(table, these, those, similarity)
                original[these[alike]] = those[alike]
    return original, exact


def _collisions(keys: NDArray[np.generic], rows: Indices) -> tuple[Indices, Indices, Indices]:
    """The rows whose key came before, with the first and the previous row to have it."""
    order = np.argsort(keys, kind="stable")
    keys, rows = keys[order], rows[order]
    is_new = np.ones(len(keys), np.bool_)
    is_new[1:] = keys[1:] != keys[:-1]
    starts, repeats = np.flatnonzero(is_new), np.flatnonzero(~is_new)
    return rows[repeats], rows[starts[starts.searchsorted(repeats) - 1]], rows[repeats - 1]


def _alike(
    table: NDArray[np.void], these: Indices, those: Indices, similarity: float
) -> NDArray[np.bool_]:
    alike = np.empty(len(these), np.bool_)
    for start in range(0, len(these), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        a, b = table[these[part]], table[those[part]]
        # Runs in one app show the same few screens whatever they do, so actions must agree too.
        alike[part] = ((a["text"] == b["text"]).mean(axis=1) >= similarity) & (
            (a["actions"] == b["actions"]).mean(axis=1) >= _ACTION_SIMILARITY
        )
    return alike
