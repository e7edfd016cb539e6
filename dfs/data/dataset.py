"""A lazy table of features, with its labels and the columns that are carried along."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import dask.config
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.base import tokenize
from dask.task_spec import Task
from scipy import sparse

from dfs.data.blocks import Block, Sparsity, stack
from dfs.data.columns import Columns
from dfs.data.containers import frames
from dfs.data.containers.convert import covariates_of, features_of, is_lazy, single_column, target_of
from dfs.data.containers.pairing import check_repeatable, paired
from dfs.data.containers.sources import Chunked, SparseChunked
from dfs.data.output.csv import check_cells
from dfs.data.output.file import FileDestination, names_a_file
from dfs.data.output.folder import Destination
from dfs.data.output.packing import Packing
from dfs.data.reading import Reading
from dfs.data.schema import Schema, check_unique
from dfs.data.source import Source
from dfs.data.storage.files import Path
from dfs.errors import InputError, listing
from dfs.runtime import plan
from dfs.runtime.graph import Graph, call, gathered

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd

_MOST_ZEROS_SPELLED_OUT = 2**28

_tokens: WeakKeyDictionary[Source, str | None] = WeakKeyDictionary()
"""For the source of each target, Dask's token of the lazy `y` that it was made from."""


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    """What each column of a `Dataset` is for. Change it with `replace`, so that no field is ever lost."""

    features: Columns
    stored: Columns
    """Every column of the files or the container, as it is stored."""
    target: Columns | None = None
    """One column, or one for each of several labels."""
    keep: Columns | None = None
    target_bins: int | None = None
    weights: Columns | None = None
    covariates: Columns | None = None
    """None if nothing was said of them, and empty if the user said that there are none."""
    reading: Reading = field(default_factory=Reading)

    @property
    def output(self) -> list[Columns]:
        """The columns that leave the data set, in their order."""
        return [columns for columns in (self.keep, self.features, self.target) if columns]


@dataclass(eq=False, repr=False)
class Dataset:
    """Features, labels and kept columns that are read only when needed. Readers make one; do not construct it.

    On the way out, the columns come in this order: kept columns, features, target.
    """

    _roles: ColumnRoles

    @property
    def feature_names(self) -> list[str]:
        return self._roles.features.names.tolist()

    @property
    def n_features(self) -> int:
        return len(self._roles.features)

    @property
    def n_rows(self) -> int:
        """All rows, labelled or not. With `filters` on stored columns, the first use reads those columns."""
        return self._roles.features.n_rows

    def to_dask(self) -> tuple["dd.DataFrame | da.Array", "dd.Series | dd.DataFrame | None"]:
        """Lazy ``X, y``. `y` is None without a target, and a DataFrame if there are several.

        `X` is a DataFrame of the kept columns and the features. If it would hold only sparse numbers, it is an array of
        CSR chunks instead.
        """
        import dask.dataframe as dd
        from dask.dataframe.utils import clear_known_categories

        graph = Graph()
        bands = self._bands()

        def frame(columns: Columns) -> dd.DataFrame:
            described = _described(columns)
            tasks = (
                call(_to_frame, _blocks(columns, graph, *band), graph.share(columns, described), *band)
                for band in bands
            )
            meta = clear_known_categories(_to_frame(_blocks(columns, graph, 0, 0)({}), described, 0, 0))
            divisions = (*(start for start, _ in bands), max(0, self.n_rows - 1))
            parts = [graph.delayed("frame", task) for task in tasks]
            # That conversion would spell out bytes and dates.
            with dask.config.set({"dataframe.convert-string": False}):
                return dd.from_delayed(parts, meta=meta, divisions=divisions, verify_meta=False)

        features = self._roles.features
        target = self._roles.target
        labels = target and (target.names[0] if len(target) == 1 else target.names.tolist())
        if not self._roles.keep and len(features.runs) == 1 and features.sparsity and features.sparsity.is_plain:
            dtype = np.result_type(*(data_type.to_pandas_dtype() for data_type in features.schema.distinct_types))
            tasks = [call(sparse.csr_array, features.read(graph, *band)) for band in bands]
            chunks = [[stop - start for start, stop in bands], [len(features)]]
            X = graph.array("sparse", tasks, chunks, sparse.csr_array((0, 0), dtype=dtype))
            return X, frame(target)[labels] if target else None
        both = frame(self._columns())
        return (both[list(both.columns[: -len(target)])], both[labels]) if target else (both, None)

    def to_pandas(self) -> pd.DataFrame:
        """Everything, in the memory of this process. Sparse features become sparse columns."""
        graph = Graph()
        columns = self._columns()
        bands = graph.run("read", (_blocks(columns, graph, *band) for band in self._bands()))
        return _to_frame([stack(blocks) for blocks in zip(*bands, strict=True)], _described(columns), 0, self.n_rows)

    def to_parquet(
        self,
        path: Path,
        overwrite: bool = False,
        *,
        plain_columns: bool = False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        """Write a folder of Parquet files from the workers.

        A folder that is not empty is refused, unless `overwrite` is set: then it is replaced whole. A folder that holds
        the data being read is always refused. With `plain_columns`, no features are packed into a column of vectors.
        """
        write_to(Destination(path, self._roles.stored.locations, overwrite, storage_options), self, plain_columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The features, for the next step of a scikit-learn pipeline."""
        if self.n_rows * (self.n_features - self._roles.features.stored_per_row) > _MOST_ZEROS_SPELLED_OUT:
            raise InputError("This data is too large and sparse to be made dense. Select first, or use to_dask.")
        graph = Graph()
        tables = graph.run("read", (self._roles.features.table(graph, *band) for band in self._bands()))
        return pa.concat_tables(tables).to_pandas().reindex(pd.RangeIndex(self.n_rows)).to_numpy(dtype)

    def __repr__(self) -> str:
        return f"<Dataset: {'; '.join(f'{label} {text}' for label, text in self._summary().items())}>"

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{label}</th><td>{html.escape(text)}</td></tr>" for label, text in self._summary().items())
        return f"<table><caption>dfs.Dataset</caption>{''.join(rows)}</table>"

    def _summary(self) -> dict[str, str]:
        summary = {"shape": f"{self.n_rows:,} rows by {self.n_features:,} features"}
        parts = {role: getattr(self._roles, role) for role in ("features", "target", "weights", "covariates", "keep")}
        return summary | {label: listing(columns.names) for label, columns in parts.items() if columns}

    def _with_roles(self, **changes: Any) -> "Dataset":
        return Dataset(replace(self._roles, **changes))

    def _unbinned(self) -> "Dataset":
        return self

    def _columns(self) -> Columns:
        columns = Columns.beside([self._roles.features[:0], *self._roles.output])
        check_unique(columns.names, "The output")
        return columns

    def _bands(self, is_dense: bool = False) -> list[tuple[int, int]]:
        """Ranges of rows of which a task can hold every column, which if it `is_dense` has its zeros spelled out."""
        runs = [run for columns in self._roles.output for run in columns.runs]
        n_dense = sum(len(run) for run in runs if is_dense or not run.sparsity)

        def bounds(run: Columns) -> list[int]:
            is_sparse = run.sparsity and not is_dense
            height = run.source.band_height(len(run)) if is_sparse else plan.items_per_task(n_dense, blocks=2)
            return run.source.row_blocks(height, height).tolist()

        finest = max([[], *map(bounds, runs)], key=len)
        if finest:
            finest = Columns.beside(self._roles.output).lightened(np.array(finest), spelled_out=True).tolist()
        return list(pairwise(finest)) or [(0, self.n_rows)]


def roles_of(data: Dataset) -> ColumnRoles:
    """The way into a `Dataset` for the rest of dfs. Its own members are all that users see."""
    return data._roles


def with_features(data: Dataset, features: Columns) -> Dataset:
    return Dataset(replace(data._roles, features=features))


def without_feature(data: Dataset, name: Any) -> Dataset:
    """For a column that has another use. Anything but the name of a feature changes nothing."""
    features = data._roles.features
    if not isinstance(name, str) or name not in features.schema.positions or unbinned(data) is not data:
        return data
    return with_features(data, features[features.names != name])


def with_roles(data: Dataset, **changes: Any) -> Dataset:
    """With another target, weights or covariates."""
    return data._with_roles(**changes) if changes else data


def unbinned(data: Dataset) -> Dataset:
    """The data that a selector reduces: itself, unless a `Discretizer` made it."""
    return data._unbinned()


def destination_for(
    data: Dataset, path: Path, overwrite: bool, storage_options: Mapping[str, Any] | None
) -> Destination:
    """A folder, or by its extension one file. It is refused if it would replace what is being read."""
    kind = FileDestination if names_a_file(path) else Destination
    return kind(path, data._roles.stored.locations, overwrite, storage_options)


def write_to(destination: Destination, data: Dataset, plain_columns: bool) -> None:
    data._columns()
    if destination.is_text:
        check_cells(data._roles.output)
    plain_columns |= destination.is_text
    graph = Graph()
    packing = Packing(data._roles.output, data._roles.features, plain_columns)
    tables = [packing.table(graph, *band) for band in data._bands(plain_columns)]
    destination.write(graph, tables, packing.footer, packing.lists)


def _blocks(columns: Columns, graph: Graph, start: int, stop: int) -> Task:
    """For each run, a sparse block or else a table."""
    return gathered((run.read if run.sparsity else run.table)(graph, start, stop) for run in columns.runs)


def _described(columns: Columns) -> list[tuple[Schema, Sparsity] | None]:
    return [(run.schema, run.sparsity) if run.sparsity else None for run in columns.runs]


def _to_frame(
    blocks: list[Block], described: list[tuple[Schema, Sparsity] | None], start: int, stop: int
) -> pd.DataFrame:
    runs = zip(blocks, described, strict=True)
    parts = [frames.to_sparse_pandas(block, *about) if about else frames.to_pandas(block) for block, about in runs]
    return pd.concat(parts or [pd.DataFrame(index=range(stop - start))], axis=1).set_axis(pd.RangeIndex(start, stop))


def as_dataset(data: Any, y: Any = None, sample_weight: Any = None, covariates: Any = None) -> Dataset:
    """A `Dataset` as it is, or any container as one. The other parts pair with the rows by position.

    Covariates are added to those that a `Dataset` has, and labels or weights take the place of its own.
    """
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(f"Expected data but got the path {str(data)!r}. Open it with dfs.read.")
    if isinstance(y, str):
        raise InputError(f"y must hold the labels, not the name {y!r}. Pass that column, and drop it from X.")
    if isinstance(sample_weight, str):
        raise InputError(
            f"sample_weight must hold the weights, not the name {sample_weight!r}. Pass that column, and drop it from "
            "X; or name it in a reader's weights=."
        )
    token = tokenize(y) if is_lazy(y) else None
    if isinstance(data, Dataset):
        if token and data._roles.target and _tokens.get(data._roles.target.sources[0]) == token:
            y = None  # A pipeline hands each step the same y, which a second run could order otherwise.
        rows_are_lazy = any(isinstance(source, Chunked | SparseChunked) for source in data._roles.stored.sources)
        for name, part in {"y": y, "sample_weight": sample_weight, "covariates": covariates}.items():
            if is_lazy(part):
                check_repeatable(name, part, rows_are_lazy)
    data, y, sample_weight, covariates = paired(X=data, y=y, sample_weight=sample_weight, covariates=covariates)
    dataset = (
        data if isinstance(data, Dataset) else Dataset(ColumnRoles(features := features_of(data), stored=features))
    )

    def beside(name: str, columns: Columns) -> Columns:
        if columns.n_rows != dataset.n_rows:
            raise InputError(f"X has {dataset.n_rows:,} rows but {name} has {columns.n_rows:,}. They pair by position.")
        return columns

    changes: dict[str, Any] = {}
    if y is not None:
        changes |= {"target": beside("y", target_of(y)), "target_bins": None}
        _tokens[changes["target"].sources[0]] = token
    if sample_weight is not None:
        changes["weights"] = beside("sample_weight", single_column(sample_weight, "sample_weight"))
    if isinstance(covariates, list | tuple) and not covariates:
        changes["covariates"] = dataset._roles.features[:0]
    elif covariates is not None:
        of_reader = [dataset._roles.covariates] if dataset._roles.covariates else []
        changes["covariates"] = Columns.beside([*of_reader, beside("covariates", covariates_of(covariates))])
    return with_roles(dataset, **changes)
