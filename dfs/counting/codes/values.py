"""The values of the features on the workers, from which a task can take any rows and columns as `FloatBlock`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import dask.array as da
import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.counting.codes.blocks import CodeBlock
from dfs.data.columns import Columns
from dfs.encoding.codebook import Codebook
from dfs.encoding.floats import FloatBlock, cells_of, cut_cells, joined
from dfs.runtime import plan
from dfs.runtime.graph import Graph, Node, call, gathered, is_on_cluster, persist

Picked = np.ndarray | Node | None
"""Some rows of a band by their places in it, rising, or None for all."""


class ValueSource(Protocol):
    """Where the values of one block of columns come from."""

    def cells(self, graph: Graph, band: int, places: np.ndarray, rows: Picked) -> Task: ...


@dataclass(frozen=True, eq=False)
class Decoded:
    """Where each code stands for one value, the codes are all that need be held."""

    codes: da.Array
    codebooks: da.Array
    block: int
    first: int
    """The column of that block of codes at which these start."""

    def cells(self, graph: Graph, band: int, places: np.ndarray, rows: Picked) -> Task:
        codes = graph.chunk(self.codes, band, self.block)
        codebook = graph.chunk(self.codebooks, self.block)
        return call(_decoded, codes, codebook, places + self.first, rows)


@dataclass(frozen=True, eq=False)
class Read:
    """Read from the source, once in each graph."""

    run: Columns
    row_bounds: np.ndarray
    levels: Callable[[Graph], Node | Mapping[int, pa.Array]]

    def cells(self, graph: Graph, band: int, places: np.ndarray, rows: Picked) -> Task:
        whole = graph.once((self, band), "values", lambda: self.whole(graph, band))
        return call(cut_cells, whole, places, rows)

    def whole(self, graph: Graph, band: int) -> Task:
        block = self.run.read(graph, *self.row_bounds[band : band + 2])
        sparsity = self.run.sparsity
        return call(cells_of, block, self.run.scales, self.levels(graph), sparsity and sparsity.fills)


@dataclass(frozen=True, eq=False)
class Held:
    bands: da.Array

    def cells(self, graph: Graph, band: int, places: np.ndarray, rows: Picked) -> Task:
        return call(cut_cells, graph.chunk(self.bands, band), places, rows)


@dataclass(frozen=True, eq=False)
class ValueColumns:
    sources: Sequence[ValueSource]
    row_bounds: np.ndarray
    column_bounds: np.ndarray
    columns: np.ndarray
    """The columns meant, rising."""

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, which: np.ndarray | slice) -> "ValueColumns":
        return replace(self, columns=self.columns[which])

    @property
    def n_bands(self) -> int:
        return len(self.row_bounds) - 1

    def spans(self, joining: bool = True) -> Iterator[slice]:
        """Runs of the columns that a task can hold for a band: a block's, or if `joining` those of several."""
        widest = np.diff(self.column_bounds).max(initial=0) * joining
        start = 0
        for first, stop in pairwise(np.unique(np.searchsorted(self.columns, self.column_bounds)).tolist()):
            if stop - start > widest and first > start:
                yield slice(start, first)
                start = first
        if len(self):
            yield slice(start, len(self))

    def cells(self, graph: Graph, band: int, rows: Picked = None) -> Task:
        """Parts are picked out where their blocks are, so that no block travels."""
        splits = np.searchsorted(self.columns, self.column_bounds).tolist()
        parts = [
            self.sources[block].cells(graph, band, self.columns[start:stop] - self.column_bounds[block], rows)
            for block, (start, stop) in enumerate(pairwise(splits))
            if start < stop
        ]
        return parts[0] if len(parts) == 1 else call(joined, gathered(graph.add("pick", part) for part in parts), 0)

    def alone(self) -> "ValueColumns":
        """The same columns of numbers. Where they must be read, the others of their blocks are not."""
        sources = list(self.sources)
        columns = self.columns.copy()
        for block, (start, stop) in enumerate(pairwise(np.searchsorted(columns, self.column_bounds).tolist())):
            if isinstance(source := sources[block], Read) and start < stop:
                sources[block] = replace(source, run=source.run[columns[start:stop] - self.column_bounds[block]])
                columns[start:stop] = self.column_bounds[block] + np.arange(stop - start)
        return replace(self, sources=sources, columns=columns)

    def held(self) -> "ValueColumns":
        """The same, for many uses: whatever must be read is read now, and stays on the workers if it can."""
        graph = Graph()
        heights = [np.diff(self.row_bounds).tolist()]
        is_used = np.diff(np.searchsorted(self.columns, self.column_bounds)) > 0
        unread = {block: each for block, each in enumerate(self.sources) if isinstance(each, Read) and is_used[block]}
        n_cells = sum(each.run.n_rows * each.run.stored_per_row for each in unread.values())
        if not unread or not (is_on_cluster() or plan.can_hold(8 * n_cells)):  # Threads cannot spill.
            return self
        arrays = (
            graph.array("values", [source.whole(graph, band) for band in range(self.n_bands)], heights)
            for source in unread.values()
        )
        held = dict(zip(unread, map(Held, persist(*arrays)), strict=True))
        return replace(self, sources=[held.get(block, source) for block, source in enumerate(self.sources)])


def _decoded(block: CodeBlock, codebook: Codebook, places: np.ndarray, rows: np.ndarray | None) -> FloatBlock:
    return block.cells(places, rows, codebook.tops)
