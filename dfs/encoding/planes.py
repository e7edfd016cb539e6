"""Columns of few codes as bit planes: for each code, a bit for each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dfs.data.calls import PATTERNS, PackedCalls
from dfs.encoding.values import transposed
from dfs.kernels.calls import planes_of_calls
from dfs.kernels.coding import occurring
from dfs.kernels.counting import plane_overlaps, plane_tile
from dfs.kernels.decoding import unpack_planes
from dfs.kernels.machine import TILE
from dfs.kernels.planes import FEW, few_values, plane_totals, planes_of_columns, planes_of_rows
from dfs.kernels.ragged import Ragged, offsets_of

# A table costs a pass over the words for each pair of planes, so past these sizes a pass over the bytes is quicker.
_MOST_CODES = 17
_MOST_IN_SHORT_PLANES = 9
_SHORT = 4096


def suits_planes(n_codes: int, n_rows: int) -> bool:
    return n_codes <= (_MOST_IN_SHORT_PLANES if n_rows < _SHORT else _MOST_CODES)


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
        codes = codes.astype(np.uint8, copy=False)
        if occurs is None and (occurs := few_in(codes)) is None:
            occurs = occurring(codes, 256)
        columns, found = np.nonzero(occurs)
        offsets = offsets_of(np.count_nonzero(occurs, axis=1))
        with_plane = np.append(columns[1:] == columns[:-1], False)
        words = _words(codes, columns[with_plane], found[with_plane])
        n_rows = codes.shape[1]
        return cls(words, found.astype(np.uint16), plane_totals(words, offsets, n_rows), offsets, n_rows)

    @classmethod
    def of_calls(cls, calls: PackedCalls, totals: np.ndarray) -> Self:
        """The codes are the copies, and 3 for a missing call. `totals` are those of the calls."""
        columns, found = np.nonzero(totals)
        with_plane = np.append(columns[1:] == columns[:-1], False)
        words = np.empty((np.count_nonzero(with_plane), calls.words.shape[1] // 2), np.uint64)
        planes_of_calls(calls.words, columns[with_plane], PATTERNS[found[with_plane]], out=words.view(np.uint32))
        words[:, -1] &= ~np.uint64(0) >> np.uint64(-calls.n_rows % 64)
        offsets = offsets_of(np.bincount(columns))
        return cls(words, found.astype(np.uint16), totals[columns, found], offsets, calls.n_rows)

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
        codes = self.codes[levels.values]
        totals = self.totals[levels.values]
        return replace(self, words=self.words[planes], codes=codes, totals=totals, offsets=levels.offsets)

    def within(self, rows: np.ndarray, others: np.ndarray) -> Self:
        """With the rows outside a mask moved to a plane of their own, whose code in each column is in `others`."""
        outside = _words(rows.view(np.uint8)[None], np.zeros(1, np.int64), np.zeros(1, np.int64))
        starts = self.offsets[:-1]
        numbers = np.arange(len(self.offsets))
        words = np.insert(self.words & ~outside, starts - numbers[:-1], outside, axis=0)
        codes = np.insert(self.codes, starts, others)
        offsets = self.offsets + numbers
        return replace(
            self, words=words, codes=codes, totals=plane_totals(words, offsets, self.n_rows), offsets=offsets
        )

    def overlaps(self, anchors: Self, columns: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """For each column and the anchor beside it, the rows in each plane of the one and each of the other."""
        n_planes = np.diff(self.offsets) - 1
        overlaps = np.zeros(n_planes[columns] @ (np.diff(anchors.offsets) - 1)[partners], np.int64)
        tile = plane_tile(n_planes.max(), self.words.shape[1])
        arrays = self.words, self.offsets, anchors.words, anchors.offsets, columns, partners
        plane_overlaps(*arrays, tile=tile, anchor_tile=plane_tile(*anchors.words.shape), overlaps=overlaps)
        return overlaps

    def occurring_in(self, rows: np.ndarray) -> np.ndarray:
        """For each code, whether a row of a mask has it."""
        words = self.words & _words(rows.view(np.uint8)[None], np.zeros(1, np.int64), np.ones(1, np.int64))
        return plane_totals(words, self.offsets, int(np.count_nonzero(rows))) > 0

    def split(self, other: Self, n_splits: int) -> Self:
        """Each code times `n_splits`, plus the code in the one column of `other`."""
        columns = list(self._by_code())
        [(splits, splitter)] = other._by_code()
        codes = [(column_part[:, None] * np.uint16(n_splits) + splits).reshape(-1) for column_part, _ in columns]
        offsets = offsets_of([len(column_part) for column_part in codes])
        words = np.empty((offsets[-1] - len(columns), self.words.shape[1]), np.uint64)
        for (_, column_part), (start, stop) in zip(columns, pairwise(offsets - np.arange(len(offsets))), strict=True):
            words[start:stop] = (column_part[:, None] & splitter).reshape(-1, words.shape[1])[:-1]
        return type(self)(words, np.concatenate(codes), plane_totals(words, offsets, self.n_rows), offsets, self.n_rows)

    def _by_code(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each column, its distinct codes and one plane for each. The last plane goes on past the rows."""
        for column, (start, stop) in enumerate(pairwise(self.offsets.tolist())):
            *stored, last = self.codes[start:stop].tolist()
            codes = [*set(stored) - {last}, last]
            words = np.zeros((len(codes), self.words.shape[1]), np.uint64)
            for code, plane in zip(stored, self.words[start - column :], strict=False):
                words[codes.index(code)] |= plane
            words[-1] = ~np.bitwise_or.reduce(words[:-1])
            yield np.array(codes, np.uint16), words

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.words, self.codes, self.totals, self.offsets

    def unpacked(self, columns: np.ndarray) -> np.ndarray:
        """(columns, rows) uint8 codes."""
        codes = np.empty(len(columns) * self.n_rows + 64, np.uint8)
        unpack_planes(self.words, self.codes, self.offsets, columns, self.n_rows, out=codes)
        return codes[:-64].reshape(len(columns), self.n_rows)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)


def few_in(codes: np.ndarray) -> np.ndarray | None:
    """For (columns, rows) bytes, a (columns, values) mask of those that occur; or None if any is not small."""
    by_rows = _is_by_rows(codes)
    masks = few_values(*_span(codes.T if by_rows else codes), by_rows)
    n_values = int(masks.max()).bit_length()
    return None if n_values == FEW else (masks[:, None] >> np.arange(n_values, dtype=np.uint32) & 1).astype(bool)


def _words(codes: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    words = np.empty((len(columns), -(-codes.shape[1] // 64)), np.uint64)
    if _is_by_rows(codes):
        planes_of_rows(*_span(codes.T), columns, values, out=words)
    else:
        planes_of_columns(transposed(codes.T, np.uint8), columns, values, out=words)
    return words


def _is_by_rows(codes: np.ndarray) -> bool:
    return codes.strides[0] == 1 < codes.strides[1] and min(codes.shape) >= TILE


def _span(matrix: np.ndarray) -> tuple[np.ndarray, tuple[int, int, int]]:
    """As the kernels take it. Some columns of a wider matrix need no copy."""
    if matrix.strides[1] != 1 or matrix.strides[0] < 0:
        matrix = matrix.copy()
    n_lines, length = matrix.shape
    step = matrix.strides[0]
    return as_strided(matrix, (max(0, (n_lines - 1) * step + length),), (1,)), (n_lines, length, step)
