"""AnnData's files, in the current layout and in that before version 0.7, read by h5py."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.task_spec import Task
from fsspec.implementations.local import LocalFileSystem
from scipy import sparse

from dfs.data.blocks import Picks, Sparsity, compact, cut
from dfs.data.columns import Columns
from dfs.data.containers.convert import features_of
from dfs.data.dataset import Dataset
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.schema import Schema, made_unique
from dfs.data.source import Source
from dfs.data.storage.files import File, Path, find_files
from dfs.data.storage.ranges import RangeReader
from dfs.errors import InputError, listing
from dfs.formats.extras import damage_named, library
from dfs.formats.options import ColumnOptions, reader
from dfs.runtime import plan
from dfs.runtime.graph import Graph, call, gathered

_CELL_NAMES = "obs_names"
_CELLS_AT_ONCE = 2**23


@reader
def read_h5ad(
    path: Path | Sequence[Path],
    *,
    layer: str = "X",
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """The features are the genes of `layer`, ``"X"``, ``"raw"`` or one of the layers. The target is in obs."""
    column_options = ColumnOptions(**options)
    files = find_files(path, storage_options)
    if len(files.paths) > 1:
        raise InputError(f"{listing(files.paths)} are several .h5ad files. Name one, or join them with anndata.concat.")
    with _opened(files.stamped[0]) as opened:
        key, genes_key = _keys(opened, layer, files.paths[0])
        names = made_unique(_frame(opened, genes_key).index.astype(str).tolist())
        cells = _frame(opened, "obs")
        matrix = _source(files.stamped[0], key, opened[key], names, len(cells))
    matrix.origins = (files,)
    cells = cells.rename(columns=lambda name: f"obs:{name}" if name in matrix.schema.positions else name)
    cells = cells.rename_axis(_CELL_NAMES).reset_index(allow_duplicates=False, drop=_CELL_NAMES in cells)
    column_options.keep = [_CELL_NAMES, *column_options.keep]
    stored = Columns.beside([Columns.of(matrix), features_of(cells)])
    return column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)), set(cells.columns))


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    h5py = library("h5py", file.path)
    is_local = isinstance(file.filesystem, LocalFileSystem)
    with (
        file.unchanged(),
        damage_named(file.path, ".h5ad"),
        # Given a path, HDF5 would lock it, or clash with the lock of an AnnData that has it open.
        open(file.path, "rb") if is_local else nullcontext(RangeReader(file)) as stream,
        h5py.File(stream, "r") as opened,
    ):
        yield opened


def _keys(opened: Any, layer: str, path: str) -> tuple[str, str]:
    """Those of the matrix and of its genes."""
    known = {"X": ("X", "var")} | {name: (f"layers/{name}", "var") for name in opened.get("layers", ())}
    for separator in "./":
        known.setdefault("raw", (f"raw{separator}X", f"raw{separator}var")) if f"raw{separator}X" in opened else None
    known = {name: keys for name, keys in known.items() if keys[0] in opened}
    if layer not in known:
        raise InputError(f"{path!r} has no matrix {layer!r}. With layer= (--layer), choose from {listing(known, 20)}.")
    return known[layer]


def _frame(opened: Any, key: str) -> pd.DataFrame:
    stored = opened[key]
    if hasattr(stored, "dtype"):  # The old layout has one array of records, and the levels of its codes apart.
        records = stored[()]
        index, *names = records.dtype.names
        columns = {name: _with_levels(records[name], opened.get(f"uns/{name}_categories")) for name in names}
        return pd.DataFrame(columns, _decoded(records[index]))
    names = _decoded(np.asarray(stored.attrs["column-order"]))
    return pd.DataFrame({name: _column(stored[name]) for name in names}, _column(stored[stored.attrs["_index"]]))


def _column(stored: Any) -> Any:
    if hasattr(stored, "dtype"):
        return _with_levels(
            stored[()], stored.file[stored.attrs["categories"]] if "categories" in stored.attrs else None
        )
    if "codes" in stored:
        return _with_levels(stored["codes"][()], stored["categories"])
    values = pd.array(_decoded(stored["values"][()]))
    values[stored["mask"][()]] = None
    return values


def _with_levels(values: np.ndarray, levels: Any) -> Any:
    """A code of -1 is missing."""
    if levels is None or values.dtype.kind not in "iu":
        return _decoded(values)
    return pd.Categorical.from_codes(values, pd.Index(np.atleast_1d(_column(levels))))


def _decoded(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "SO":
        return values
    return np.array([value.decode() if isinstance(value, bytes) else value for value in np.atleast_1d(values)], object)


def _source(file: File, key: str, stored: Any, names: list[str], n_cells: int) -> Source:
    is_dense = hasattr(stored, "dtype")
    shape = stored.shape if is_dense else tuple(stored.attrs.get("shape", stored.attrs.get("h5sparse_shape")))
    if shape != (n_cells, len(names)):
        raise ValueError(f"{key} is {shape[0]:,} by {shape[1]:,}, beside {n_cells:,} cells and {len(names):,} genes")
    dtype = (stored if is_dense else stored["data"]).dtype
    schema = Schema.uniform(names, pa.from_numpy_dtype(dtype.newbyteorder("=")))
    if is_dense:
        return _Dense(file, key, schema, n_cells)
    starts = stored["indptr"][()]
    is_by_cell = "csr" in str(stored.attrs.get("encoding-type", stored.attrs.get("h5sparse_format")))
    if len(starts) != shape[not is_by_cell] + 1 or starts[-1] != len(stored["data"]) or (np.diff(starts) < 0).any():
        raise ValueError(f"the parts of the sparse matrix {key} do not fit together")
    return (_ByCell if is_by_cell else _ByGene)(file, key, schema, n_cells, starts)


class _Dense(Source):
    def __init__(self, file: File, key: str, schema: Schema, n_cells: int) -> None:
        self.schema = schema
        self._file = file
        self._key = key
        self._n_cells = n_cells

    @property
    def bounds(self) -> np.ndarray:
        return np.array([0, self._n_cells])

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        return call(_rectangle, self._file, self._key, slice(start, stop), columns)


class _ByCell(_Dense):
    def __init__(self, file: File, key: str, schema: Schema, n_cells: int, starts: np.ndarray) -> None:
        super().__init__(file, key, schema, n_cells)
        self.sparsity = Sparsity(int(starts[-1]) / max(n_cells, 1))

    @property
    def bounds(self) -> np.ndarray:
        """A task reads all genes of its cells, however few it wants."""
        return plan.even_bounds(self._n_cells, self.band_height(len(self.schema.scales)))

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        rows = call(_compressed, self._file, self._key, start, stop, len(self.schema.scales))
        return call(cut, rows, slice(None), compact(columns))


class _ByGene(_ByCell):
    """A graph reads each run of genes once, and cuts the bands from those."""

    def __init__(self, file: File, key: str, schema: Schema, n_cells: int, starts: np.ndarray) -> None:
        super().__init__(file, key, schema, n_cells, starts)
        runs = starts[:-1] // max(plan.block_cells(), n_cells)
        self._gene_bounds = np.append(np.flatnonzero(np.diff(runs, prepend=-1)), len(runs))

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        order = np.argsort(columns)
        splits = np.searchsorted(columns[order], self._gene_bounds)
        parts = []
        for run in np.flatnonzero(np.diff(splits)).tolist():
            whole = graph.once((self, run), "transpose", partial(self._run, run))
            genes = compact(columns[order[splits[run] : splits[run + 1]]] - self._gene_bounds[run])
            parts.append(graph.add("part", call(cut, whole, slice(start, stop), genes)))
        return call(_side_by_side, gathered(parts), compact(np.argsort(order)))

    def _run(self, run: int) -> Task:
        genes = self._gene_bounds[run : run + 2].tolist()
        return call(_by_cell, call(_compressed, self._file, self._key, *genes, self._n_cells))


def _rectangle(file: File, key: str, rows: slice, columns: np.ndarray) -> np.ndarray:
    """Far-flung columns are picked from a few rows at a time, which HDF5 does slowly itself."""
    first, last = int(columns.min()), int(columns.max())
    bounds = rows.start + plan.even_bounds(rows.stop - rows.start, max(1, _CELLS_AT_ONCE // (last + 1 - first)))
    with _opened(file) as opened:
        parts = [opened[key][low:high, first : last + 1][:, compact(columns - first)] for low, high in pairwise(bounds)]
    return np.concatenate(parts).astype(parts[0].dtype.newbyteorder("="), copy=False)


def _compressed(file: File, key: str, start: int, stop: int, width: int) -> sparse.csr_array:
    with _opened(file) as opened:
        stored = opened[key]
        starts = stored["indptr"][start : stop + 1]
        span = slice(starts[0], starts[-1])
        matrix = sparse.csr_array(
            (stored["data"][span], stored["indices"][span], starts - starts[0]), (stop - start, width)
        )
        matrix.check_format()
    return matrix


def _by_cell(by_gene: sparse.csr_array) -> sparse.csr_array:
    return by_gene.T.tocsr()


def _side_by_side(parts: list[sparse.csr_array], order: Picks) -> sparse.csr_array:
    return cut(sparse.hstack(parts, "csr"), slice(None), order)
