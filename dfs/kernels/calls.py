"""Genotype calls of two bits each, 32 to a word, as (variants, words)."""

import numpy as np

from dfs.kernels.compile import inlined, kernel
from dfs.kernels.machine import ones_in

_LOW_BITS = np.uint64(0x5555555555555555)


@inlined
def _matches(word: np.uint64, repeated: np.uint64) -> np.uint64:
    """The low bit of each call that is as in `repeated`."""
    same = ~(word ^ repeated)
    return same & (same >> np.uint64(1)) & _LOW_BITS


@kernel
def moved_calls(words: np.ndarray, sources: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Add runs of calls to `out`. Each lies within one word on both sides, and `targets` ends with their total."""
    for variant in range(len(words)):
        for run in range(len(sources)):
            source = np.uint64(2 * sources[run])
            target = np.uint64(2 * targets[run])
            mask = ~np.uint64(0) >> np.uint64(64 - 2 * (targets[run + 1] - targets[run]))
            calls = (words[variant, source >> np.uint64(6)] >> (source & np.uint64(63))) & mask
            out[variant, target >> np.uint64(6)] |= calls << (target & np.uint64(63))


@kernel
def call_totals(words: np.ndarray, n_calls: int) -> np.ndarray:
    """(variants, 4): how many calls have each pattern of bits. Those past `n_calls` are 0."""
    totals = np.empty((len(words), 4), np.int64)
    for variant in range(len(words)):
        low = either = both = 0
        for place in range(words.shape[1]):
            word = words[variant, place]
            low += ones_in(word & _LOW_BITS)
            either += ones_in(word)
            both += ones_in(_matches(word, ~np.uint64(0)))
        totals[variant, 0] = n_calls - either + both
        totals[variant, 1] = low - both
        totals[variant, 2] = either - low - both
        totals[variant, 3] = both
    return totals


@kernel
def planes_of_calls(words: np.ndarray, variants: np.ndarray, patterns: np.ndarray, out: np.ndarray) -> None:
    """For each of `variants`, a bit for each call that has the pattern beside it. `out` has 32 bits for each word."""
    for plane in range(len(variants)):
        variant = np.uint64(variants[plane])
        repeated = np.uint64(patterns[plane]) * _LOW_BITS
        for place in range(words.shape[1]):
            bits = _matches(words[variant, place], repeated)
            bits = (bits | bits >> np.uint64(1)) & np.uint64(0x3333333333333333)
            bits = (bits | bits >> np.uint64(2)) & np.uint64(0x0F0F0F0F0F0F0F0F)
            bits = (bits | bits >> np.uint64(4)) & np.uint64(0x00FF00FF00FF00FF)
            bits = (bits | bits >> np.uint64(8)) & np.uint64(0x0000FFFF0000FFFF)
            out[plane, place] = np.uint32(bits | bits >> np.uint64(16))
