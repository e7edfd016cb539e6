"""One short array per column, stored end to end so that a kernel can take a whole block of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dfs.kernels.segments import copied, summed, without_repeats

_SHORT = 256


def offsets_of(sizes: np.ndarray | Sequence[int]) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class Ragged:
    """Column `j` is ``values[offsets[j]:offsets[j + 1]]``."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Self:
        """From a (columns, values) matrix."""
        return cls(matrix.reshape(-1), np.arange(len(matrix) + 1) * matrix.shape[1])

    @classmethod
    def joined(cls, parts: Sequence["Ragged"]) -> Self:
        """Each column with its values from every part in turn."""
        filled = [part for part in parts if len(part.values)] or parts[:1]
        if len(filled) == 1:
            return cls(filled[0].values, filled[0].offsets)
        in_turn = cls.stacked(filled).take(np.arange(len(filled) * len(filled[0])).reshape(len(filled), -1).T.ravel())
        return cls(in_turn.values, in_turn.offsets[:: len(filled)].copy())

    @classmethod
    def stacked(cls, parts: Sequence["Ragged"]) -> Self:
        """The columns of each part in turn."""
        if len(parts) == 1:
            return cls(parts[0].values, parts[0].offsets)
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(np.concatenate([part.values for part in parts]), offsets_of(sizes))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """The column of each value."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, columns: np.ndarray) -> "Ragged":
        starts = self.offsets[columns]
        offsets = offsets_of(self.offsets[columns + 1] - starts)
        if len(columns) and (starts - starts[0] == offsets[:-1]).all():
            return Ragged(self.values[starts[0] : starts[0] + offsets[-1]], offsets)
        # As bits, the values need few forms of the kernel to be compiled.
        bits = self.values.view(f"u{self.values.itemsize}")
        return Ragged(copied(bits, starts, offsets).view(self.values.dtype), offsets)

    def where(self, wanted: np.ndarray) -> "Ragged":
        """The values that a mask picks, each still in its column."""
        return self if wanted.all() else Ragged(self.values[wanted], offsets_of(self.sums(wanted)))

    def only(self, columns: np.ndarray) -> "Ragged":
        """With the columns that a mask leaves out made empty."""
        return Ragged(self.take(np.flatnonzero(columns)).values, offsets_of(self.sizes * columns))

    def among(self, columns: np.ndarray, offsets: np.ndarray) -> "Ragged":
        """These as some `columns` of more, which have these `offsets`. The others are filled with 0."""
        values = np.zeros(offsets[-1], self.values.dtype)
        shifts = np.repeat(offsets[columns] - self.offsets[:-1], self.sizes)
        values[shifts + np.arange(len(shifts))] = self.values
        return Ragged(values, offsets)

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """For whole `terms`, one for each value: the sum over each column."""
        return summed(terms, self.offsets)

    def sorted(self) -> "Ragged":
        values = self.values.copy()
        sizes = self.sizes
        if len(values) and (sizes == sizes[0]).all():
            values.reshape(len(self), -1).sort()
            return Ragged(values, self.offsets)
        long = sizes > _SHORT
        for column in np.flatnonzero(long).tolist():
            values[self.offsets[column] : self.offsets[column + 1]].sort()
        for size in np.unique(sizes[~long & (sizes > 1)]):  # Short columns of one size are sorted as one matrix.
            places = self.offsets[:-1][sizes == size, None] + np.arange(size)
            values[places] = np.sort(values[places], axis=1)
        return Ragged(values, self.offsets)

    def distinct(self) -> "Ragged":
        """Each column's numbers once, rising, without NaN."""
        return Ragged(*without_repeats(self.sorted().values, self.offsets))

    def __getitem__(self, column: int) -> np.ndarray:
        return self.values[self.offsets[column] : self.offsets[column + 1]]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __sizeof__(self) -> int:
        # Dask spills by this figure.
        return self.values.nbytes + self.offsets.nbytes
