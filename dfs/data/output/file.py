"""Writing one Parquet or CSV file, whole or not at all. The workers write its parts, and one of them joins these."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from dask.task_spec import Task
from fsspec import AbstractFileSystem
from fsspec.utils import infer_compression

from dfs.data.output.csv import write_csv
from dfs.data.output.folder import STAGING, Destination
from dfs.data.output.replacing import swap_in, take_over_rights
from dfs.data.storage.files import Path, reaching
from dfs.errors import warn
from dfs.runtime.graph import Graph, call

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def separator_of(path: Path) -> str | None:
    """If it names a file of text, which may be compressed."""
    name = str(path).lower()
    return _SEPARATORS.get(posixpath.splitext(posixpath.splitext(name)[0] if infer_compression(name) else name)[1])


def names_a_file(path: Path) -> bool:
    return str(path).lower().endswith(".parquet") or separator_of(path) is not None


class FileDestination(Destination):
    kind = "file"

    @property
    def is_text(self) -> bool:
        return separator_of(self.folder) is not None

    def write(self, graph: Graph, tables: Sequence[Task], footer: dict[bytes, bytes], lists: Mapping[str, str]) -> None:
        beside = {f"{posixpath.splitext(self.folder)[0]}.{title}.txt": text for title, text in lists.items()}
        for path in (path for path in beside if self.filesystem.exists(path) and not self._overwrite):
            raise FileExistsError(f"{path!r} exists already. Write to another file, or ask to overwrite it.")
        with self._staging() as staging:
            parts = self._write_parts(graph, tables, {}, staging)
            whole = f"{staging}/whole"
            join = call(_join, self.filesystem, parts, whole, self.folder, footer)
            (said,) = Graph().run("join", [join])
            self._check_room()
            with reaching(self.filesystem, self.folder, "write to"):
                for path, text in beside.items():
                    self.filesystem.pipe_file(path, text.encode())
                self._put_in_place(whole)
        for message in said:
            warn(message)

    def _put_in_place(self, whole: str) -> None:
        if self._is_local:
            take_over_rights(self.folder, whole)
            (swap_in if os.path.isdir(self.folder) else os.replace)(whole, self.folder)
            return
        earlier = self._entries() if self.filesystem.isdir(self.folder) else []
        if not self.filesystem.async_impl:  # Such a file system moves nothing onto a name that is taken.
            self._remove([self.folder])
        size = self.filesystem.size(whole)
        self._move(whole, self.folder)
        self._await_copies([self.folder], [size])
        self._remove(earlier)

    def _staging_folder(self, token: str) -> str:
        return f"{posixpath.dirname(self.folder)}/{STAGING}{token}"


def _join(
    filesystem: AbstractFileSystem, parts: list[str], path: str, name: str, footer: dict[bytes, bytes]
) -> list[str]:
    """One part at a time, so that the whole need not fit in memory. It gives the warnings."""

    def tables() -> Iterator[pa.Table]:
        for part in parts:
            with filesystem.open(part, "rb") as stream:
                yield pq.ParquetFile(stream).read()

    with (
        reaching(filesystem, name, "write to"),
        filesystem.open(path, "wb", compression=infer_compression(name)) as stream,
    ):
        if separator := separator_of(name):
            return write_csv(stream, tables(), separator)
        _write_parquet(stream, tables(), footer)
        return []


def _write_parquet(stream: IO[bytes], tables: Iterator[pa.Table], footer: dict[bytes, bytes]) -> None:
    first = next(tables)
    with pq.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
        writer.add_key_value_metadata(footer)
