"""The columns that the folders of some files of text give them."""

import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.blocks import table_of
from dfs.data.columns import Columns
from dfs.data.schema import Schema
from dfs.data.source import Pieces, Source
from dfs.data.storage.files import Files, partitions
from dfs.formats.text.lines import Span
from dfs.runtime.graph import Graph, call


def with_partitions(source: Source, files: Files, by_file: list[list[Span]]) -> Columns:
    """A stored column wins over a folder of its name. The pieces of the source are the spans."""
    stored = Columns.of(source)
    if not (keys := {key: values for key, values in partitions(files).items() if key not in source.schema.positions}):
        return stored
    homes = [number for number, spans in enumerate(by_file) for _ in spans]
    return Columns.beside([stored, Columns.of(_Partitions(pa.table(keys).take(homes), source.bounds))])


class _Partitions(Pieces):
    """The values of ``key=value`` folders. `values` has a row for each piece."""

    def __init__(self, values: pa.Table, bounds: np.ndarray) -> None:
        self.schema = Schema.of(values.column_names, values.schema.types)
        self._values = values
        self._bounds = bounds

    @property
    def bounds(self) -> np.ndarray:
        return self._bounds

    def piece(self, graph: Graph, number: int) -> Task:
        n_rows = int(self._bounds[number + 1] - self._bounds[number])
        return call(_repeated, [column[number] for column in self._values.columns], n_rows)


def _repeated(values: list[pa.Scalar], n_rows: int) -> pa.Table:
    return table_of([pa.repeat(value, n_rows) for value in values])
