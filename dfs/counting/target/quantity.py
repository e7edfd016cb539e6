"""A target that is a number: its values for the models, and its quantiles as classes for the counts."""

from dataclasses import dataclass, replace
from typing import Self

import dask.array as da
import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.counting.codes.columns import CodeColumns, constant
from dfs.counting.codes.features import EncodedFeatures, encode_features
from dfs.counting.count import count
from dfs.counting.sample import Sample
from dfs.data.columns import Columns
from dfs.data.schema import Schema
from dfs.data.source import Pieces
from dfs.encoding.bins import CodeCounts, Kind
from dfs.encoding.codebook import Codebook
from dfs.errors import InputError
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.runtime.graph import Graph, call, map_chunks

_MOST_CLASSES = 10
_ROWS_FOR_A_CLASS = 50
_SHARE_OF_ITS_OWN = 0.2


@dataclass(frozen=True, eq=False)
class Quantity:
    values: da.Array
    """Floats, with NaN in a row that does not count."""
    encoded: EncodedFeatures
    n_bins: int | None
    """The number of classes, if the user gave one."""

    @classmethod
    def of(cls, values: da.Array, n_bins: int | None) -> Self:
        column = Columns.of(_Values(values))
        layout = offsets_of(values.chunks[0]), np.array([0, 1])
        return cls(values, encode_features(column, column.scales, layout, None, None), n_bins)

    def check_finite(self, name: str) -> None:
        """Quantiles can place an infinite value, but no model can fit it."""
        if any(map_chunks(_has_infinities, self.values)):
            raise InputError(f"The target {name!r} has infinite values, which no model can fit. Make them missing.")

    def counted(self, sample: Sample) -> tuple[Codebook, np.ndarray]:
        """What its codes stand for, and the count of each. That of missing values is 0."""
        codes = self.encoded.codes
        graph = Graph()
        (tile,) = count(graph, codes, constant(codes.row_bounds, 0), sample)
        codebook, tables = graph.compute([graph.chunk(self.encoded.codebooks, 0), tile.tables])
        return codebook, np.append(0, tables.cells[1:])

    def grouped(self, seen: np.ndarray, is_apart: np.ndarray) -> CodeColumns:
        """In classes. Each of the codes `seen` but the first starts one, if it `is_apart` from the one before."""
        codes = self.encoded.codes
        starts_a_class = np.zeros(codes.sizes[0], bool)
        starts_a_class[1] = True
        starts_a_class[seen[1:]] = is_apart
        lookup = np.cumsum(starts_a_class).astype(np.uint16)
        lookups = Graph().array("classes", [call(Ragged.of_matrix, lookup[None])], [[1]])
        return replace(codes, sizes=np.array([int(lookup[-1]) + 1]), lookups=lookups)

    def classes(self, sample: Sample) -> CodeColumns:
        codebook, counts = self.counted(sample)
        # A value such as 0 would swallow the quantiles, and leave all other values in one class.
        is_common = (counts >= _SHARE_OF_ITS_OWN * counts.sum()) & (self.n_bins is None)
        others = counts * ~is_common
        affordable = int(others.sum() * sample.unit / _ROWS_FOR_A_CLASS)
        n_bins = self.n_bins or int(np.clip(affordable, 1 if is_common.any() else 2, _MOST_CLASSES - is_common.sum()))
        cuts = CodeCounts(codebook, others[:, None]).cuts(np.array([Kind.NUMERIC], np.int8), "quantile", n_bins)

        seen = np.flatnonzero(counts)
        quantiles = np.searchsorted(cuts.values, codebook.tops.values[seen])
        return self.grouped(seen, (np.diff(quantiles) > 0) | is_common[seen[1:]] | is_common[seen[:-1]])


def _has_infinities(values: np.ndarray) -> bool:
    return bool(np.isinf(values).any())


class _Values(Pieces):
    def __init__(self, values: da.Array) -> None:
        self._values = values
        self.schema = Schema.uniform([""], pa.float64())

    @property
    def bounds(self) -> np.ndarray:
        return offsets_of(self._values.chunks[0])

    def piece(self, graph: Graph, number: int) -> Task:
        return call(np.expand_dims, graph.chunk(self._values, number), 1)
