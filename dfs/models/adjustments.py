"""How a model reads its columns: wild values are drawn in, and a value that is no level goes with one that is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from dask.task_spec import Task
from scipy import sparse

from dfs.counting.codes.values import Picked, ValueColumns, ValueSource
from dfs.data.schema import Scale
from dfs.encoding.bins import CodeCounts
from dfs.encoding.codebook import MOST_NOMINAL_NUMBERS
from dfs.encoding.floats import FloatBlock, filled
from dfs.kernels.adjusting import adjusted, wild_fences
from dfs.kernels.ragged import Ragged
from dfs.runtime.graph import Graph, call

_NO_FENCES = np.array([-np.inf, np.inf])


@dataclass(frozen=True, eq=False)
class Adjustments:
    """They come from the training rows, and have an entry for each column."""

    fences: np.ndarray
    """(columns, 2): the bounds of the finite values of a column that has no `levels`."""
    levels: Ragged
    """Rising. A value goes with the nearest. But if the last is inf, that stands for all values that are not listed."""

    @classmethod
    def none(cls, n_columns: int) -> Self:
        return cls(np.tile(_NO_FENCES, (n_columns, 1)), Ragged(np.empty(0), np.zeros(n_columns + 1, np.int64)))

    @classmethod
    def of(cls, counted: CodeCounts, nominal: np.ndarray, by_thresholds: bool = False) -> Self:
        """A model that works `by_thresholds` puts them on values that occur, so any few amounts are levels to it."""
        codebook = counted.codebook
        tops = codebook.tops
        counts = counted.totals
        # Codes that the user or the type declared have no order, so none is nearer than another.
        few_amounts = nominal & (codebook.scales == Scale.NUMBER)
        if by_thresholds:
            all_finite = tops.sums(np.isinf(tops.values) & (counts > 0)) == 0
            few_amounts |= ~nominal & codebook.exact & (counted.n_values <= MOST_NOMINAL_NUMBERS) & all_finite
        pooled = nominal & ~codebook.exact
        listed = (np.repeat(few_amounts, tops.sizes) & (counts > 0)) | np.repeat(pooled, tops.sizes)
        measured = occurring(counted) & np.isfinite(tops.values) & np.repeat(~nominal, tops.sizes)
        numbers = tops.where(measured)
        fences = wild_fences(numbers.values, numbers.offsets, counts[measured])
        return cls(fences, tops.where(listed & ~np.isnan(tops.values)))

    @classmethod
    def stacked(cls, parts: Sequence["Adjustments"]) -> Self:
        return cls(np.concatenate([part.fences for part in parts]), Ragged.stacked([part.levels for part in parts]))

    def __getitem__(self, which: np.ndarray | slice) -> "Adjustments":
        columns = np.arange(len(self.fences))[which]
        return Adjustments(self.fences[columns], self.levels.take(columns))

    def for_training(self) -> "Adjustments":
        """The numbers of the training rows are levels already, so they are spared the search for the nearest."""
        pooled = self.levels.sums(self.levels.values == np.inf) > 0
        return replace(self, levels=self.levels.only(pooled))

    def unfenced(self) -> "Adjustments":
        return replace(self, fences=np.tile(_NO_FENCES, (len(self.fences), 1)))

    def applied(self, matrix: ValueColumns) -> ValueColumns:
        """The matrix must have the same columns. Blocks that need nothing are left as they are."""
        needed = np.isfinite(self.fences).any(axis=1) | (self.levels.sizes > 0)
        splits = np.searchsorted(matrix.columns, matrix.column_bounds)
        sources = list(matrix.sources)
        for block, source in enumerate(matrix.sources):
            in_block = slice(splits[block], splits[block + 1])
            if needed[in_block].any():
                sources[block] = _Adjusted(
                    source, matrix.columns[in_block] - matrix.column_bounds[block], self[in_block]
                )
        return replace(matrix, sources=sources)

    def __call__(self, cells: FloatBlock) -> FloatBlock:
        if isinstance(cells, np.ndarray):
            return self._values(Ragged.of_matrix(cells)).reshape(cells.shape)
        stored = self._values(Ragged(cells.data, cells.indptr.astype(np.int64)))
        zeros = self._values(Ragged.of_matrix(np.zeros((cells.shape[0], 1))))
        has_zeros = np.diff(cells.indptr) < cells.shape[1]
        changed = sparse.csr_array((stored, cells.indices, cells.indptr), cells.shape)
        return filled(changed, np.where(has_zeros, zeros, 0))

    def _values(self, values: Ragged) -> np.ndarray:
        found = np.empty(len(values.values))
        adjusted(values.values, values.offsets, self.fences, self.levels.values, self.levels.offsets, out=found)
        return found


def occurring(counted: CodeCounts) -> np.ndarray:
    """The codes that make up each column's range. That of a sampled grid is of all rows, a fold's test rows too."""
    return (counted.totals > 0) | np.repeat(~counted.codebook.exact, counted.codebook.tops.sizes)


@dataclass(frozen=True, eq=False)
class _Adjusted:
    source: ValueSource
    places: np.ndarray
    """Those of the block's columns that the adjustments are for."""
    adjustments: Adjustments

    def cells(self, graph: Graph, band: int, places: np.ndarray, rows: Picked) -> Task:
        shared = graph.share(self, self.adjustments)
        return call(_adjust, self.source.cells(graph, band, places, rows), shared, np.searchsorted(self.places, places))


def _adjust(cells: FloatBlock, adjustments: Adjustments, columns: np.ndarray) -> FloatBlock:
    return adjustments[columns](cells)
