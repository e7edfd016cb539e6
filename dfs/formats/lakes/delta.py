"""Delta Lake. deltalake reads the log, and our reader of Parquet the files that are live."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from dask.task_spec import Task
from fsspec.implementations.local import LocalFileSystem

from dfs.data.columns import Columns
from dfs.data.dataset import Dataset
from dfs.data.filters import Filters, filtered, only_rows, parse_filters
from dfs.data.schema import Schema
from dfs.data.source import Source
from dfs.data.storage.files import Files, Path, locate, only_path
from dfs.data.text_sizes import TextSizes
from dfs.errors import InputError
from dfs.formats.extras import damage_named, library
from dfs.formats.options import ColumnOptions, reader
from dfs.formats.parquet.reader import ParquetSource
from dfs.runtime.graph import Graph, call

_PHYSICAL_NAME = "delta.columnMapping.physicalName"
_OF_S3 = {
    "key": "aws_access_key_id",
    "secret": "aws_secret_access_key",
    "token": "aws_session_token",
    "anon": "aws_skip_signature",
    "endpoint_url": "aws_endpoint_url",
    "region_name": "aws_region",
}
_OF_GCS = {"token": "google_service_account"}


@reader
def read_delta(
    path: Path | Sequence[Path],
    *,
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """The latest version. Its rows are in the order in which their files were written."""
    column_options = ColumnOptions(**options)
    path = only_path(path)
    filesystem, root = locate(path, storage_options)
    root = root.rstrip("/")
    deltalake = library("deltalake", root)
    with damage_named(root, "a Delta table"):
        address = root if isinstance(filesystem, LocalFileSystem) else str(path)
        table = deltalake.DeltaTable(address, storage_options=_for_deltalake(address, storage_options or {}))
        added = pa.table(table.get_add_actions())
        fields = json.loads(table.schema().to_json())["fields"]
        types = pa.schema(table.schema().to_arrow())
        live = _live_rows(table)
    if not len(added):
        raise InputError(f"The Delta table {root!r} has no rows.")
    added = added.sort_by([("modification_time", "ascending"), ("path", "ascending")])
    paths = [_resolved(filesystem, root, unquote(path)) for path in added["path"].to_pylist()]
    files = Files(filesystem, paths, root, [root])

    physical = {field["name"]: field["metadata"].get(_PHYSICAL_NAME, field["name"]) for field in fields}
    # A column that was added later is in no earlier file, and the value of a partition need be in no path.
    values = {physical[field.name]: pa.nulls(len(added), field.type) for field in types}
    for name in table.metadata().partition_columns:
        values[physical[name]] = added["partition"].combine_chunks().field(name)
    files_as_stored = ParquetSource(files, None, [physical.get(name, name) for name in column_options.text], values)
    stored = Columns.of(_Renamed(files_as_stored, physical))
    if live:
        masks = [live.pop(_file_key(path), None) for path in paths]
        if live:
            raise InputError(
                f"The deleted rows of {root!r} cannot be matched to its files, such as {next(iter(live))!r}."
            )
        stored = _without_deleted(stored, files_as_stored.file_bounds, masks)
    return column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)))


def _for_deltalake(address: str, options: Mapping[str, Any]) -> dict[str, str]:
    """fsspec's options under the names that its own client of the store knows."""
    names = _OF_S3 if address.startswith("s3") else _OF_GCS if address.startswith(("gs", "gcs")) else {}
    flat = {**options, **options.get("client_kwargs", {})}
    found = {names.get(name, name): str(value) for name, value in flat.items() if isinstance(value, str | bool)}
    return found | ({"aws_allow_http": "true"} if found.get("aws_endpoint_url", "").startswith("http:") else {})


def _resolved(filesystem: Any, root: str, path: str) -> str:
    """A shallow clone names the files of another table in full."""
    return filesystem._strip_protocol(path) if ":/" in path else posixpath.join(root, path)


def _live_rows(table: Any) -> dict[str, np.ndarray]:
    """For each file that has a deletion vector, a bit for each row."""
    return {
        _file_key(unquote(path.as_py())): np.packbits(~mask.values.to_numpy(zero_copy_only=False))
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for path, mask in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }


def _file_key(path: str) -> str:
    """A writer may give one name to its files in several partitions."""
    return "/".join(part for part in path.split("/")[:-1] if "=" in part) + "/" + posixpath.basename(path)


def _without_deleted(stored: Columns, file_bounds: np.ndarray, deleted: list[np.ndarray | None]) -> Columns:
    def passing(graph: Graph, start: int, stop: int) -> Task:
        file = int(np.searchsorted(file_bounds, start, "right")) - 1
        first, last = start - file_bounds[file], stop - file_bounds[file]
        bits = deleted[file]
        own = np.empty(0, np.uint8) if bits is None else bits[first // 8 : last // 8 + 1]
        return call(_unmarked, own, int(first % 8), int(stop - start))

    return only_rows(stored, passing)


def _unmarked(bits: np.ndarray, n_skipped: int, n_rows: int) -> np.ndarray:
    """A vector may end at its last deleted row."""
    is_deleted = np.unpackbits(bits)[n_skipped:][:n_rows]
    return np.flatnonzero(np.pad(is_deleted, (0, n_rows - len(is_deleted))) == 0)


class _Renamed(Source):
    """The columns that the table has today, under their names of today."""

    seekable = False

    def __init__(self, source: Source, physical: Mapping[str, str]) -> None:
        self._source = source
        self._places = source.schema.locate(physical.values(), "in the Delta log")
        stored = source.schema.take(self._places)
        self.schema = Schema.of(physical, stored.types.tolist())
        self.origins = source.origins
        self.slow_to_open = source.slow_to_open

    @property
    def bounds(self) -> np.ndarray:
        return self._source.bounds

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        return self._source.read(graph, start, stop, self._places[columns])

    def text_sizes(self, columns: np.ndarray, spelled_out: bool) -> TextSizes | None:
        return self._source.text_sizes(self._places[columns], spelled_out)
