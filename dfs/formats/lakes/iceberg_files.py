"""The part of reading Iceberg that needs pyiceberg to be installed."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from fsspec import AbstractFileSystem
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import FileIO
from pyiceberg.io.fsspec import FsspecInputFile
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable

from dfs.data.containers.fragments import Fragments
from dfs.data.storage.files import File, Files
from dfs.errors import InputError
from dfs.formats.extras import damage_named
from dfs.runtime.graph import Graph, call

_FORMAT = "an Iceberg table"


class _Store(FileIO):
    """It reads through our file system. A table names its files in full, and a copy must read its own."""

    def __init__(self, filesystem: AbstractFileSystem, written_in: str, folder: str) -> None:
        super().__init__()
        self._filesystem = filesystem
        self._written_in = written_in.rstrip("/") + "/"
        self._folder = folder

    def path_of(self, location: str) -> str:
        inside = location.removeprefix(self._written_in)
        return (
            posixpath.join(self._folder, inside) if inside != location else self._filesystem._strip_protocol(location)
        )

    def new_input(self, location: str) -> FsspecInputFile:
        return FsspecInputFile(self.path_of(location), self._filesystem)

    def new_output(self, location: str) -> Any:
        raise PermissionError("A table is only read.")

    def delete(self, location: Any) -> None:
        raise PermissionError("A table is only read.")


@dataclass(frozen=True, eq=False)
class _Table:
    metadata: Any
    store: _Store

    def __call__(self, fragment: tuple[Any, File], names: list[str]) -> Iterator[pa.RecordBatch]:
        task, file = fragment
        schema = self.metadata.schema().select(*names)
        with file.unchanged(), damage_named(file.path, f"a file of {_FORMAT}"):
            yield from ArrowScan(self.metadata, self.store, schema, AlwaysTrue()).to_record_batches([task])


def live_files(filesystem: AbstractFileSystem, metadata_path: str) -> Fragments:
    folder = posixpath.dirname(posixpath.dirname(metadata_path))
    with damage_named(metadata_path, _FORMAT):
        metadata = FromInputFile.table_metadata(FsspecInputFile(metadata_path, filesystem))
        store = _Store(filesystem, metadata.location, folder)
        table = StaticTable(("dfs",), metadata, metadata_path, store, NoopCatalog("dfs"))
        tasks = sorted(table.scan().plan_files(), key=lambda task: task.file.file_path)
        schema = metadata.schema().as_arrow()
    files = Files(filesystem, [store.path_of(task.file.file_path) for task in tasks], folder, [folder])
    fragments = list(zip(tasks, files.stamped, strict=True))
    for task, file in fragments:
        if file.size != task.file.file_size_in_bytes:
            raise InputError(
                f"{file.path!r} has {file.size:,} bytes, and not the number in its table's metadata. Copy it again."
            )
    read = _Table(metadata, store)
    graph = Graph()
    counts = (
        call(_n_rows, graph.share(read, read), fragment, schema.names[0])
        if fragment[0].delete_files
        else call(int, fragment[0].file.record_count)
        for fragment in fragments
    )
    source = Fragments(schema, read, fragments, graph.run("filter", counts))
    source.origins = (files,)
    return source


def _n_rows(read: _Table, fragment: tuple[Any, File], name: str) -> int:
    return sum(map(len, read(fragment, [name])))
