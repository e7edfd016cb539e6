"""NumPy, SciPy, pandas, Arrow and Dask containers as columns."""

import sys
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array, column_or_1d

from dfs.data.columns import Columns
from dfs.data.containers.foreign import contents_of, is_foreign, is_polars_series, lies_in_files, names_of, with_columns
from dfs.data.containers.fragments import Fragments
from dfs.data.containers.objects import object_labels
from dfs.data.containers.sources import Chunked, InMemory, SparseChunked, SparseInMemory, unmasked
from dfs.data.containers.sparse import is_sparse, sparse_columns, take_columns
from dfs.data.schema import MOST_COLUMNS, Numbered, check_unique
from dfs.errors import InputError


def is_dask_frame(data: Any) -> bool:
    """True of Dask DataFrames and Series. Whoever has one has imported the module, which is slow to import."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame | module.Series)


def is_lazy(data: Any) -> bool:
    return isinstance(data, da.Array) or is_dask_frame(data)


def collected(data: Any) -> Any:
    """An Arrow stream as a table, or as one column, since it can be read only once. Anything else is left as it is."""
    # Frames and tables have __array__, and can be read more than once.
    if not hasattr(data, "__arrow_c_stream__") or hasattr(data, "__array__") or is_foreign(data):
        return data
    stream = pa.chunked_array(data)
    if not stream.num_chunks:
        raise InputError(
            "The Arrow stream has no rows. A stream can be read only once: to use it again, keep pyarrow.table(stream)."
        )
    return pa.Table.from_struct_array(stream) if pa.types.is_struct(stream.type) else stream


def column_names(X: Any) -> list[str] | None:
    """The container's own names for its columns, if it has any."""
    if isinstance(X, pa.Table | pa.RecordBatch):
        return X.column_names
    if is_foreign(X):
        return names_of(X)
    labels = list(getattr(X, "columns", ()))
    return None if labels == list(range(len(labels))) else [str(label) for label in labels]


def as_array(X: Any) -> np.ndarray:
    """Anything like a matrix as one, checked as scikit-learn checks it."""
    checked = check_array(unmasked(X), dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    return X if np.ma.isMaskedArray(X) and X.dtype.kind in "biu" else checked


def features_of(X: Any) -> Columns:
    X = collected(X)
    names = column_names(X)
    if is_foreign(X):
        check_unique(names or (), "X")
        if lies_in_files(X):
            return Columns.of(Fragments.of_dataset(X))
        X = contents_of(X)
    if isinstance(X, pd.Series | pa.ChunkedArray):
        raise InputError("X must have rows and columns, but it has 1 dimension(s). Reshape your data.")
    if is_lazy(X) or is_sparse(X):
        if X.ndim != 2:
            raise InputError(f"X must have rows and columns, but it has {X.ndim} dimension(s). Reshape your data.")
    elif isinstance(X, pa.RecordBatch):
        X = pa.Table.from_batches([X])
    elif not isinstance(X, pd.DataFrame | pa.Table):
        X = pa.table(X) if hasattr(X, "__arrow_c_stream__") else as_array(X)
        names = names or column_names(X)
    if (n_columns := len(X.columns) if is_dask_frame(X) else X.shape[1]) > MOST_COLUMNS:
        raise InputError(f"X has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. Drop the empty ones.")
    check_unique(names or (), "X")
    features = _columns_of(X, names or Numbered(np.arange(X.shape[1])))
    for source in features.sources:
        source.named = bool(names)
    return features


def target_of(y: Any) -> Columns:
    """One column, or one for each of several labels."""
    y = _beside(y)
    if isinstance(y, list | tuple) and y and all(isinstance(row, list | tuple | set) for row in y):
        is_matrix = len({len(row) for row in y}) == 1 and (len(y[0]) == 1 or {*chain(*y)} <= {0, 1})
        y = [list(row) for row in y] if is_matrix else pd.Series([list(row) for row in y])
        y = np.array(y) if is_matrix and len(y[0]) > 1 else y
    if _has_several_columns(y):
        return _table_of(y, "target")
    return single_column(y, "y", "target")


def covariates_of(covariates: Any) -> Columns:
    covariates = _beside(covariates)
    if isinstance(covariates, str) or (isinstance(covariates, list | tuple) and isinstance(covariates[0], str)):
        raise InputError(
            "Here covariates takes their values, as a frame or an array. Pass those columns, and drop them from X; or "
            "name them in a reader's covariates=."
        )
    if isinstance(covariates, Mapping):
        covariates = pd.DataFrame(covariates)
    elif isinstance(covariates, list | tuple):
        covariates = np.asarray(unmasked(covariates))
    if isinstance(covariates, pd.DataFrame | pa.Table) or _has_several_columns(covariates):
        return _table_of(covariates, "covariate")
    return single_column(covariates, "covariates", "covariate")


def single_column(values: Any, option: str, default_name: str | None = None) -> Columns:
    values = _beside(values)
    name = values.name if (isinstance(values, pd.Series) or is_dask_frame(values)) and values.ndim == 1 else None
    name = (default_name or option) if name is None else str(name)
    if _has_several_columns(values) or np.isscalar(values):
        raise InputError(f"{option} must be a single column, with a value for each row.")
    if source := object_labels(values, name):
        return Columns.of(source)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.table([values], names=[""])
    elif isinstance(values, da.Array):
        values = values[:, None] if values.ndim == 1 else values
    elif isinstance(values, pd.Series) or is_dask_frame(values):
        values = values.to_frame() if values.ndim == 1 else values
    elif isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = pd.Series(values).to_frame()
    elif not isinstance(values, pd.DataFrame | pa.Table):
        values = column_or_1d(unmasked(values), warn=option == "y")[:, None]
    if len(values.shape) != 2 or values.shape[1] != 1:
        raise InputError(f"{option} must be a single column, with a value for each row.")
    return _columns_of(values, [name])


def _beside(values: Any) -> Any:
    """What pairs with the rows of X."""
    if is_polars_series(values):
        return pa.chunked_array(values)
    return contents_of(values) if is_foreign(values) else collected(values)


def _has_several_columns(data: Any) -> bool:
    shape: Any = getattr(data._meta if is_dask_frame(data) else data, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def _table_of(data: Any, stem: str) -> Columns:
    """Columns without names are numbered after the stem."""
    names = column_names(data) or [
        f"{stem}[{place}]" for place in range(len(getattr(data, "columns", ())) or data.shape[1])
    ]
    check_unique(names, f"The table of {stem}s")
    is_known = is_lazy(data) or is_sparse(data) or isinstance(data, pd.DataFrame | pa.Table | np.ndarray)
    return _columns_of(data if is_known else pa.table(data), names)


def _columns_of(data: Any, names: Sequence[str]) -> Columns:
    lazy = dask.is_dask_collection(data)
    if is_sparse(data._meta if lazy else data):
        return Columns.of((SparseChunked if lazy else SparseInMemory)(data, names))
    which = sparse_columns(data) if hasattr(data, "dtypes") else np.zeros(len(names), bool)
    if not which.any():
        return Columns.of((Chunked if lazy else InMemory)(data, names))
    kinds: tuple[Any, Any] = (Chunked, SparseChunked) if lazy else (InMemory, SparseInMemory)
    places = np.flatnonzero(~which), np.flatnonzero(which)
    parts = [
        Columns.of(kind(data.iloc[:, positions.tolist()], [names[column] for column in positions.tolist()]))
        for kind, positions in zip(kinds, places, strict=True)
        if len(positions)
    ]
    return Columns.beside(parts)[np.argsort(np.concatenate(places))]


def n_columns_of(X: Any) -> int:
    return len(names_of(X)) if is_foreign(X) else len(X.columns) if hasattr(X, "columns") else X.shape[1]


def as_container(X: Any) -> Any:
    """One that `some_columns` takes."""
    X = collected(X)
    is_known = is_foreign(X) or is_sparse(X) or hasattr(X, "columns") or isinstance(X, da.Array | np.ma.MaskedArray)
    X = X if is_known else as_array(X)
    if getattr(X, "ndim", 2) != 2:
        raise InputError("X must have rows and columns. Reshape your data.")
    return X


def some_columns(X: Any, columns: np.ndarray) -> Any:
    """By position, in the same kind of container, lazy if that was lazy."""
    if is_foreign(X):
        return with_columns(X, columns)
    if is_dask_frame(X):
        return X[list(X.columns[columns])]
    if is_sparse(X._meta if isinstance(X, da.Array) else X):
        return take_columns(X, columns)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return X.select(columns.tolist())
    return X.take(columns, axis=1) if isinstance(X, pd.DataFrame) else X[:, columns.tolist()]


def some_rows(X: Any, rows: np.ndarray) -> Any:
    return X.take(rows) if isinstance(X, pd.DataFrame | pa.Table) else X[rows]
