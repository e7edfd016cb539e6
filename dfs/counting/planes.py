"""Columns of few codes as bit planes: for each code, a bit for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dfs.kernels.coding import occurring, plane_totals, planes_of
from dfs.kernels.decoding import unpack_planes
from dfs.ragged import Ragged, offsets_of


@dataclass(frozen=True)
class Planes:
    words: np.ndarray
    """(planes, words) uint64. A column's last code has no plane: it is in the rows that the others leave."""
    codes: np.ndarray
    """The code of each, ragged by column. Several planes may have the same."""
    totals: np.ndarray
    """How many rows have each."""
    offsets: np.ndarray
    n_rows: int

    @classmethod
    def of(cls, codes: np.ndarray, occurs: np.ndarray | None = None) -> Self:
        """From (columns, rows) codes, and if it is at hand the mask of those that each column has."""
        codes, n_rows = codes.astype(np.uint8, copy=False), codes.shape[1]
        occurs = occurring(codes, int(codes.max()) + 1) if occurs is None else occurs
        (columns, found), offsets = np.nonzero(occurs), offsets_of(np.count_nonzero(occurs, axis=1))
        with_plane = np.delete(np.arange(len(found)), offsets[1:] - 1)
        words = planes_of(codes, columns[with_plane], found[with_plane])
        return cls(words, found.astype(np.uint16), plane_totals(words, offsets, n_rows), offsets, n_rows)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The columns of each part in turn."""
        if len(parts) == 1:
            return parts[0]
        words, codes, totals = map(np.concatenate, zip(*(part.arrays[:3] for part in parts), strict=True))
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(words, codes, totals, offsets, parts[0].n_rows)

    def take(self, columns: np.ndarray) -> Self:
        levels = Ragged(np.arange(len(self.codes)), self.offsets).take(columns)
        planes = np.delete(levels.values - columns[levels.owners], levels.offsets[1:] - 1)
        codes, totals = self.codes[levels.values], self.totals[levels.values]
        return replace(self, words=self.words[planes], codes=codes, totals=totals, offsets=levels.offsets)

    def within(self, rows: np.ndarray, others: np.ndarray) -> Self:
        """With the rows outside a mask moved to a plane of their own, whose code in each column is in `others`."""
        outside = planes_of(rows.view(np.uint8)[None], np.zeros(1, np.int64), np.zeros(1, np.int64))
        starts, numbers = self.offsets[:-1], np.arange(len(self.offsets))
        words = np.insert(self.words & ~outside, starts - numbers[:-1], outside, axis=0)
        codes, offsets = np.insert(self.codes, starts, others), self.offsets + numbers
        return replace(
            self, words=words, codes=codes, totals=plane_totals(words, offsets, self.n_rows), offsets=offsets
        )

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.words, self.codes, self.totals, self.offsets

    def unpacked(self, columns: np.ndarray) -> np.ndarray:
        """(columns, rows) codes."""
        return unpack_planes(self.words, self.codes, self.offsets, columns, self.n_rows)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays)
