"""A table in fragments that a library reads, each from its start: a `pyarrow.dataset`, or the files of Iceberg."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.blocks import side_by_side, stack
from dfs.data.schema import Schema
from dfs.data.source import Source
from dfs.kernels.ragged import offsets_of
from dfs.runtime.graph import Graph, call, gathered

Read = Callable[[Any, list[str]], Iterable[pa.RecordBatch]]
"""From a fragment and some names to its rows, in order."""

_CELLS_AT_ONCE = 2**24


class Fragments(Source):
    seekable = False

    def __init__(self, schema: pa.Schema, read: Read, fragments: Sequence[Any], n_rows: Sequence[int]) -> None:
        self.schema = Schema.of(schema.names, schema.types)
        self._read = read
        self._fragments = fragments
        self._bounds = offsets_of(n_rows)

    @classmethod
    def of_dataset(cls, dataset: Any) -> "Fragments":
        """Of one that lies in files."""
        parts = Graph().run("describe", (call(_in_row_groups, fragment) for fragment in dataset.get_fragments()))
        groups = [group for part in parts for group in part]
        read = partial(_batches, schema=dataset.schema)
        return cls(dataset.schema, read, [fragment for fragment, _ in groups], [n_rows for _, n_rows in groups])

    @property
    def bounds(self) -> np.ndarray:
        return self._bounds

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        read = graph.share(self, self._read)
        names = self.schema.names[columns].tolist()
        parts = (
            call(_rows, read, self._fragments[piece], int(self._bounds[piece + 1] - self._bounds[piece]), names, rows)
            for piece, rows in self.pieces(start, stop)
        )
        return call(stack, gathered(parts))


def _rows(read: Read, fragment: Any, n_stored: int, names: list[str], rows: slice) -> pa.Table:
    """A few columns at a time, since a library may hold all rows of them."""
    step = max(1, _CELLS_AT_ONCE // n_stored)
    tables = []
    for some in (names[first : first + step] for first in range(0, len(names), step)):
        wanted = []
        start = 0
        for batch in read(fragment, some):
            if rows.start < start + len(batch):
                wanted.append(pa.table(batch.select(some)[max(rows.start - start, 0) : rows.stop - start]))
            if (start := start + len(batch)) >= rows.stop:
                break
        table = stack(wanted)
        tables.append(table if len(table) == n_stored else table.take(np.arange(len(table))))  # A slice would hold all.
    return side_by_side(tables)


def _in_row_groups(fragment: Any) -> list[tuple[Any, int]]:
    """With the rows of each. `count_rows` of one row group would give those of its whole file."""
    if not hasattr(fragment, "split_by_row_group"):
        return [(fragment, fragment.count_rows(use_threads=False))]
    return [(group, group.row_groups[0].num_rows) for group in fragment.split_by_row_group()]


def _batches(fragment: Any, names: list[str], schema: pa.Schema) -> Iterable[pa.RecordBatch]:
    return fragment.to_batches(schema=schema, columns=names, use_threads=False)
