"""Calls that are too many to hold. Their blocks stay in the file, and each task reads the variants that it needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfs.counting.codes.blocks import Anchors, CodeBlock, coded_block
from dfs.counting.tables import SparseTables, Tables
from dfs.data.calls import PackedCalls
from dfs.encoding.codebook import Codebook
from dfs.encoding.floats import FloatBlock
from dfs.encoding.small_ints import prepared
from dfs.kernels.ragged import Ragged


@dataclass(frozen=True)
class UnreadBlock(CodeBlock):
    read: Callable[[np.ndarray], PackedCalls]
    """Some of its columns."""
    codebook: Codebook

    @property
    def width(self) -> int:
        return len(self.codebook.tops)

    def binned(self, columns: np.ndarray, lookups: Ragged | None) -> CodeBlock:
        return self._coded(columns).binned(np.arange(len(columns)), None if lookups is None else lookups.take(columns))

    def codes_of(self, columns: np.ndarray) -> np.ndarray:
        return self._coded(columns).codes_of(np.arange(len(columns)))

    def cells(self, columns: np.ndarray, rows: np.ndarray | None, values: Ragged) -> FloatBlock:
        return self._coded(columns).cells(np.arange(len(columns)), rows, values.take(columns))

    def count(
        self, columns: np.ndarray, heights: np.ndarray, lookups: Ragged | None, anchors: Anchors, partners: np.ndarray
    ) -> Tables | SparseTables:
        distinct, places = np.unique(columns, return_inverse=True)
        lookups = None if lookups is None else lookups.take(distinct)
        return self._coded(distinct).count(places, heights, lookups, anchors, partners)

    def _coded(self, columns: np.ndarray) -> CodeBlock:
        return coded_block(prepared(self.read(columns), True), self.codebook.take(columns), None, self.first_row)
