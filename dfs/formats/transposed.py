"""A table with a row for each feature, as expression matrices come."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.blocks import beside, compact, matrix_of
from dfs.data.columns import Columns
from dfs.data.containers.convert import features_of
from dfs.data.dataset import Dataset, roles_of, with_features, with_roles
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.schema import Schema, check_unique, is_number, made_unique, plain
from dfs.data.source import Source
from dfs.data.storage.files import Path, find_files
from dfs.errors import InputError, listing, warn
from dfs.formats.options import ColumnOptions
from dfs.formats.phenotypes import read_phenotypes
from dfs.runtime import plan
from dfs.runtime.graph import Graph, call, gathered

_SAMPLE = "sample"


def read_transposed(
    table: Dataset,
    storage_options: Mapping[str, Any] | None,
    /,
    *,
    phenotypes: Path | pd.DataFrame | None = None,
    sample_id: str | None = None,
    filters: Filters | None = None,
    **options: Any,
) -> Dataset:
    """Its saved index, or else its first column, names the features. Each column of numbers is a sample."""
    column_options = ColumnOptions(**options)
    roles = roles_of(table)
    stored = roles.stored
    is_index = ~pd.Index(stored.names).isin(roles.features.names)
    others = stored[np.arange(len(stored)) != is_index.argmax()]
    names = with_features(table, stored[is_index.argmax() :][:1]).to_pandas().iloc[:, 0]
    only_counts = is_index.any() and names.tolist() in (list(range(len(names))), list(range(1, len(names) + 1)))
    if only_counts and len(others) and not is_number(plain(others.schema.types[0])):
        names, others = with_features(table, others[:1]).to_pandas().iloc[:, 0], others[1:]
    path = roles.reading.paths[0]
    if names.isna().any():
        raise InputError(f"Row {names.isna().argmax() + 1:,} of {path!r} has no name in {names.name!r}. Give it one.")
    is_sample = np.array([is_number(plain(data_type)) for data_type in others.schema.types], bool)
    if not is_sample.any():
        raise InputError(
            f"{path!r} has no column of numbers, which with transpose would be a sample. If a row holds the labels, "
            "move them to a table of phenotypes= (--phenotypes)."
        )

    people = pd.DataFrame({"FID": "0", "IID": others.names})
    joined = people[[]]
    origins = stored.origins
    if phenotypes is not None:
        joined = read_phenotypes(phenotypes, people, sample_id, storage_options, is_plink=False)
        origins += () if isinstance(phenotypes, pd.DataFrame) else (find_files(phenotypes, storage_options),)
    if (spoilt := ~is_sample & joined.notna().any(axis=1).to_numpy()).any():
        raise InputError(
            f"The sample {listing(others.names[spoilt])} of {path!r} has cells that are no numbers. Correct them."
        )
    if not is_sample.all():
        warn(f"{listing(others.names[~is_sample])} of {path!r} holds no numbers, so it is no sample and is left out.")
    if len(unused := [name for name in joined if name not in column_options.used_in_fit]) == 1:
        column_options.label_by_default(unused[0])
    people = pd.concat([people["IID"].rename(_SAMPLE), joined], axis=1)[is_sample]
    column_options.keep = [_SAMPLE, *column_options.keep]

    matrix = _Transposed(others[is_sample], made_unique(names.astype(str).tolist()))
    matrix.origins = origins
    columns = Columns.beside([features_of(people), Columns.of(matrix)])
    check_unique(columns.names, "With its phenotypes, the transposed table")
    data = column_options.dataset(filtered(columns, parse_filters(filters, columns.schema)), set(people.columns))
    return with_roles(data, reading=roles.reading)


class _Transposed(Source):
    def __init__(self, samples: Columns, names: list[str]) -> None:
        are_whole = not any(pa.types.is_floating(plain(data_type)) for data_type in samples.schema.distinct_types)
        self._type = pa.int64() if are_whole else pa.float64()
        self.schema = Schema.uniform(names, self._type)
        self._samples = samples
        height = plan.items_per_task(len(samples))
        self._row_bounds = samples.sources[0].row_blocks(height, 4 * height)

    @property
    def bounds(self) -> np.ndarray:
        return np.array([0, len(self._samples)])

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        homes = np.searchsorted(self._row_bounds, columns, "right") - 1
        splits = np.flatnonzero(np.diff(homes)) + 1
        parts = []
        for home, run in zip(homes[[0, *splits]].tolist(), np.split(columns, splits), strict=True):
            whole = graph.once((self, home), "transpose", partial(self._matrix, graph, home))
            parts.append(
                graph.add("part", call(_part, whole, compact(run - self._row_bounds[home]), slice(start, stop)))
            )
        return call(beside, gathered(parts))

    def _matrix(self, graph: Graph, home: int) -> Task:
        return call(matrix_of, self._samples.table(graph, *self._row_bounds[home : home + 2]), self._type)


def _part(matrix: np.ndarray, features: np.ndarray | slice, samples: slice) -> np.ndarray:
    return matrix[features][:, samples].T.copy()
