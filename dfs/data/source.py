"""What every format provides: a table of which a task can read any part."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from dask.task_spec import Task

from dfs.data.blocks import Sparsity, compact, cut, stack
from dfs.data.schema import Schema
from dfs.data.storage.files import Files
from dfs.data.text_sizes import TextSizes
from dfs.runtime import plan
from dfs.runtime.graph import Graph, call, gathered


class Source(ABC):
    schema: Schema
    sparsity: Sparsity | None = None
    """If set, every block is sparse."""
    in_memory = False
    """Whether the values travel in the graph, so that reading twice means sending twice."""
    seekable = True
    """Whether reading from the middle of a stored piece costs no more than reading from its start."""
    slow_to_open = False
    """Whether getting at any cell costs about as much as decoding a block."""
    named = True
    """Whether the columns came with names, rather than being given x0, x1 and so on."""
    holds_calls = False
    """Whether the values are genotype calls, of which a missing one speaks of the assay and not of the sample."""
    is_packed = False
    """Whether the values are stored as `PackedCalls`."""
    origins: tuple[Files, ...] = ()
    """The files behind it."""

    @property
    @abstractmethod
    def bounds(self) -> np.ndarray:
        """The rows at which its stored pieces start, and then the number of rows."""

    @abstractmethod
    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        """A task that gives a `Block`. Whatever it depends on is added to the graph."""

    def packed_reader(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        """If it `is_packed`: a task that gives a function from some places among these columns to `PackedCalls`."""
        raise NotImplementedError

    def text_sizes(self, columns: np.ndarray, spelled_out: bool) -> TextSizes | None:
        """Of the long values in these columns: as `read` gives them, or `spelled_out` as in an output."""
        return None

    def covering(self, names: np.ndarray) -> "Source":
        """Itself, or in a format where a column of zeros leaves no trace, a source with such of these as it lacks."""
        return self

    def pieces(self, start: int, stop: int) -> Iterator[tuple[int, slice]]:
        """The stored pieces that a range of rows falls in, and the rows of each."""
        bounds = self.bounds
        for piece in range(np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop, "left")):
            first = max(start, bounds[piece])
            last = min(stop, bounds[piece + 1])
            if first < last:
                yield piece, slice(int(first - bounds[piece]), int(last - bounds[piece]))

    def band_height(self, n_columns: int) -> int:
        """How many rows to count at a time."""
        if self.sparsity:
            return plan.sparse_band_height(n_columns, self.sparsity.per_row)
        return plan.dense_band_height(n_columns, self.schema.cell_bytes, self.in_memory)

    def row_blocks(self, height: int, tallest: int) -> np.ndarray:
        """Row bounds that join stored pieces up to `height` rows, and split those of more than `tallest`."""
        edges = [0]
        for start, stop in pairwise(self.bounds.tolist()):
            if stop - edges[-1] > height and start > edges[-1]:
                edges.append(start)
            if stop - start > tallest:
                edges.extend((start + plan.even_bounds(stop - start, tallest)[1:]).tolist())
        return np.unique([*edges, self.bounds[-1]])


class Pieces(Source):
    """A source whose pieces can only be had whole, as lines of text can. A graph makes each of them once."""

    cut = staticmethod(cut)

    @abstractmethod
    def piece(self, graph: Graph, number: int) -> Task: ...

    def join(self, parts: Task, columns: np.ndarray) -> Task:
        """From a list of the cuts of some pieces to a block."""
        return call(stack, parts)

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        parts: list[Any] = []
        for number, rows in self.pieces(start, stop):
            piece = graph.once((self, number), "parse", partial(self.piece, graph, number))
            # A task of its own, so that only the cut travels.
            parts.append(graph.add("part", call(self.cut, piece, rows, compact(columns))))
        return self.join(gathered(parts), columns)

    def band_height(self, n_columns: int) -> int:
        tallest_piece = int(np.diff(self.bounds).max(initial=1))
        return max(1, min(super().band_height(n_columns), plan.most_rows_of_pieces(tallest_piece)))
