"""Containers of libraries that dfs does not import: Polars, DuckDB, AnnData and `pyarrow.dataset`."""

import re
import sys
from typing import Any

import numpy as np
import pyarrow as pa


def _is(data: Any, module: str, *kinds: str) -> bool:
    """Whoever has one has imported its module."""
    return module in sys.modules and isinstance(data, tuple(getattr(sys.modules[module], kind) for kind in kinds))


def is_anndata(data: Any) -> bool:
    return _is(data, "anndata", "AnnData")


def is_polars(data: Any) -> bool:
    return _is(data, "polars", "DataFrame", "LazyFrame")


def is_polars_series(data: Any) -> bool:
    return _is(data, "polars", "Series")


def is_query(data: Any) -> bool:
    return _is(data, "polars", "LazyFrame")


def is_arrow_dataset(data: Any) -> bool:
    return _is(data, "pyarrow.dataset", "Dataset")


def is_foreign(data: Any) -> bool:
    return is_anndata(data) or is_polars(data) or is_arrow_dataset(data)


def lies_in_files(data: Any) -> bool:
    """Whether it is a `pyarrow.dataset` whose fragments have just its rows, which those of a filtered one do not."""
    if not _is(data, "pyarrow.dataset", "FileSystemDataset"):
        return False
    try:
        data.get_fragments()
    except ValueError:
        return False
    return True


def unordered_step(data: Any) -> str | None:
    """If it is a query of Polars or DuckDB, a step in it after which the rows may come in any order."""
    if is_query(data):
        steps = r"(?m)^\s*(?:\w+ )?(JOIN|AGGREGATE|UNIQUE|SORT)\b|\.(shuffle|sample)\w*\("
        found = re.search(steps, data.explain(optimized=False))
    elif _is(data, "duckdb", "DuckDBPyRelation"):
        found = re.search(r"(?i)[\s_](JOIN|GROUP.BY|ORDER.BY|TOP.N|WINDOW|SAMPLE)\b|\b(random)\(", data.explain())
    else:
        return None
    return found and (found[1] or found[2]).lower().replace("_", " ")


def names_of(data: Any) -> list[str]:
    if is_anndata(data):
        return list(map(str, data.var_names))
    return data.collect_schema().names() if is_polars(data) else data.schema.names


def contents_of(data: Any) -> Any:
    """As a container that dfs knows. A query is run once, since two runs may order their rows differently."""
    if is_anndata(data):
        return data.X[:] if data.isbacked else data.X
    if is_arrow_dataset(data):
        return data.to_table()
    return pa.table(data.lazy().collect())


def with_columns(data: Any, columns: np.ndarray) -> Any:
    """The same kind of container, lazy if it was lazy."""
    if is_anndata(data):
        return data[:, columns].to_memory(copy=True)
    if is_polars(data):
        return data.select(sys.modules["polars"].nth(columns.tolist()))
    schema = pa.schema([data.schema.field(column) for column in columns.tolist()])
    if lies_in_files(data):
        return data.replace_schema(schema)
    return sys.modules["pyarrow.dataset"].dataset(data.to_table(columns=schema.names))
