"""What a learner remembers of its columns, to read new data as it read the old and to name what it has learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import Self

import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.counting.codes.features import EncodedFeatures
from dfs.counting.codes.values import Read, ValueColumns
from dfs.data.columns import Columns
from dfs.data.schema import Scale, plain
from dfs.encoding.floats import FloatBlock
from dfs.errors import InputError, printable
from dfs.kernels.ragged import offsets_of
from dfs.runtime.graph import Graph, call, map_chunks


@dataclass(frozen=True)
class Known:
    """Columns are numbered as the model numbers them."""

    names: np.ndarray
    levels: Mapping[int, pa.Array]
    """Of the columns of text."""
    declared: Mapping[int, Sequence[str]]
    """Of the sparse columns whose numbers stand for text."""
    types: np.ndarray

    @classmethod
    def of(cls, features: Columns, encoded: EncodedFeatures, columns: np.ndarray) -> Self:
        blocks = zip(
            offsets_of(encoded.codebooks.chunks[0]).tolist(),
            map_chunks(attrgetter("levels"), encoded.codebooks),
            strict=False,
        )
        found = {first + place: column_levels for first, block in blocks for place, column_levels in block.items()}
        levels = {place: found[column] for place, column in enumerate(columns.tolist()) if column in found}
        used = features[columns]
        return cls(used.names, levels, _declared(used), used.schema.types)

    def matrix(self, features: Columns) -> ValueColumns:
        """The values of the same columns in any data, to be read when they are needed."""
        is_text = features.scales >= Scale.TEXT
        was_text = np.isin(np.arange(len(features)), list(self.levels))
        features.check_scorable("Give it the type that it had in the fit.")
        for name in self.names[is_text & ~was_text][:1]:
            raise InputError(f"Column {name!r} held numbers in the fit, but holds text here. Give it the same type.")
        declared = _declared(features)
        for column in (c for c in {*declared, *self.declared} if declared.get(c) != self.declared.get(c)):
            raise InputError(f"Column {self.names[column]!r} declares other levels than in the fit. Use one header.")
        row_bounds, column_bounds = features.layout()
        sources = []
        for start, stop in pairwise(column_bounds.tolist()):
            levels = {place: self.levels[start + place] for place in np.flatnonzero(was_text[start:stop]).tolist()}
            blank = {place: self.names[start + place] for place in levels if not is_text[start + place]}
            sources.append(_Reread(features[start:stop], row_bounds, partial(_shared, levels), blank))
        return ValueColumns(sources, row_bounds, column_bounds, np.arange(len(features)))

    def condition(self, column: int, operator: str, value: float) -> str:
        """In words that cannot drive a terminal."""
        data_type = plain(self.types[column])
        if np.isnan(value):
            shown = ""
        elif value == np.inf and operator in ("=", "!="):
            shown = "a rare level"
        elif column in self.levels:
            shown = self.levels[column][int(value) - 1].as_py().decode(errors="replace")
        elif column in self.declared:
            shown = self.declared[column][int(value)]
        elif pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
            shown = np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), "auto")
        else:
            shown = str(bool(value)) if pa.types.is_boolean(data_type) else f"{value:.10g}"
        return printable(f"{self.names[column]} {operator} {shown}".rstrip())


@dataclass(frozen=True, eq=False)
class _Reread(Read):
    blank: Mapping[int, str]
    """Columns that held text and now have a type of numbers, as a column of nothing but missing values does."""

    def whole(self, graph: Graph, band: int) -> Task:
        return call(_checked, super().whole(graph, band), self.blank)


def _checked(cells: FloatBlock, blank: Mapping[int, str]) -> FloatBlock:
    for column, name in blank.items():
        if not isinstance(cells, np.ndarray) or not np.isnan(cells[column]).all():
            raise InputError(f"Column {name!r} held text in the fit, but holds numbers here. Give it the same type.")
    return cells


def _shared(levels: Mapping[int, pa.Array], graph: Graph) -> Task:
    return call(dict, graph.share(id(levels), levels))


def _declared(features: Columns) -> dict[int, list[str]]:
    runs = zip(offsets_of([len(run) for run in features.runs]).tolist(), features.runs, strict=False)
    return {
        first + place: list(column_levels)
        for first, run in runs
        if run.sparsity
        for place, column_levels in run.sparsity.levels.items()
    }
