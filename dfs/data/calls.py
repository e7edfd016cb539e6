"""A block of genotype calls as PLINK stores them. Whatever only counts them need not spell them out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dfs.kernels.calls import call_totals, moved_calls

PATTERNS = np.array([0b11, 0b10, 0b00, 0b01])
"""The two bits for 0, 1 and 2 copies, and for a missing call."""

_IN_WORD = 32
_COPIES = np.array([0, 1, 2, -1], np.int8)[np.argsort(PATTERNS)]
_OF_BYTE = _COPIES[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3].view(np.uint32)[:, 0]


def room_for_calls(n_variants: int, n_rows: int) -> np.ndarray:
    """An even number of words for each variant, since a word of a bit plane is made from two."""
    return np.zeros((n_variants, -(-n_rows // 64) * 2), np.uint64)


@dataclass(frozen=True)
class PackedCalls:
    words: np.ndarray
    """As `room_for_calls` gives them, lowest bits first, and with zeros past the rows."""
    n_rows: int

    @classmethod
    def of(cls, words: np.ndarray, rows: np.ndarray) -> Self:
        """Some rising rows of words that it may change."""
        if rows[-1] == len(rows) - 1 and words.shape[1] == room_for_calls(0, len(rows)).shape[1]:
            last, n_calls = divmod(len(rows), _IN_WORD)
            words[:, last : last + 1] &= np.uint64(4**n_calls - 1)
            words[:, last + 1 :] = 0
            return cls(words, len(rows))
        breaks = (np.diff(rows, prepend=-2) > 1) | (rows % _IN_WORD == 0) | (np.arange(len(rows)) % _IN_WORD == 0)
        chosen = room_for_calls(len(words), len(rows))
        moved_calls(words, rows[breaks], np.append(np.flatnonzero(breaks), len(rows)), out=chosen)
        return cls(chosen, len(rows))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The variants of each part in turn."""
        return parts[0] if len(parts) == 1 else cls(np.concatenate([part.words for part in parts]), parts[0].n_rows)

    def totals(self) -> np.ndarray:
        """(variants, 4): the rows that have each of the `PATTERNS`."""
        return call_totals(self.words, self.n_rows)[:, PATTERNS]

    def copies(self) -> np.ndarray:
        """(variants, rows) int8, with -1 for a missing call."""
        return _OF_BYTE.take(self.words.view(np.uint8)).view(np.int8)[:, : self.n_rows]

    def __sizeof__(self) -> int:
        return self.words.nbytes
