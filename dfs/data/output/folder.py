"""Writing a folder of Parquet parts, whole or not at all."""

import os
import posixpath
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from dask.task_spec import Task
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dfs.data.output.replacing import swap_in, take_over_rights
from dfs.data.scalars import storable
from dfs.data.storage.files import UNFINISHED, Path, for_each, locate, reaching
from dfs.data.storage.web import WebFileSystem
from dfs.errors import InputError
from dfs.runtime.graph import Graph, call

STAGING = "_dfs-"
_PERMIT = "_writing"
_PROBE = "_probe"
_COPY_SECONDS = 600


class Destination:
    """A folder that may be written to. Making one checks that, so a caller can do so before any costly work."""

    kind = "folder"

    def __init__(
        self, path: Path, sources: Iterable[str], overwrite: bool, storage_options: Mapping[str, Any] | None
    ) -> None:
        self.filesystem, folder = locate(path, storage_options)
        if isinstance(self.filesystem, WebFileSystem):
            raise InputError(f"Cannot write to {folder!r} over HTTP. Name a folder, or a URL of an object store.")
        self.folder = os.path.realpath(folder) if self._is_local else folder.rstrip("/")
        destination = self._address(self.folder) + "/"
        addresses = list(self._addresses(sources))
        if any((address + "/").startswith(destination) for address in addresses):
            raise InputError(f"{folder!r} holds the data that is being read. Write to another {self.kind}.")
        if any(address.endswith("/") and destination.startswith(address) for address in addresses):
            raise InputError(
                f"{folder!r} is inside the folder being read, and would become part of it. Write beside it."
            )
        if self._is_local and (os.getcwd() + "/").startswith(self.folder.rstrip("/") + "/"):
            raise InputError(f"{folder!r} holds the working folder, and an output replaces its folder. Name a new one.")
        self._overwrite = overwrite
        self._check_room()

    @property
    def is_text(self) -> bool:
        return False

    def try_out(self) -> None:
        with self._staging():
            pass

    def write(self, graph: Graph, tables: Sequence[Task], footer: dict[bytes, bytes], lists: Mapping[str, str]) -> None:
        """Write the parts to a hidden folder, and put them in place when all are done. `lists` are files of text."""
        with self._staging() as staging:
            paths = self._write_parts(graph, tables, footer, staging)
            self._check_room()  # Another job may have written there since the first check.
            with reaching(self.filesystem, self.folder, "write to"):
                if staging.startswith(self.folder + "/"):
                    self._move_in(staging, paths)
                    self._write_lists(lists, self.folder)
                else:
                    self._write_lists(lists, staging)
                    try:
                        swap_in(staging, self.folder)
                    finally:
                        self._remove([f"{self.folder}/{_PERMIT}"])

    def _write_parts(self, graph: Graph, tables: Sequence[Task], footer: dict[bytes, bytes], staging: str) -> list[str]:
        digits = max(5, len(str(len(tables))))
        paths = [f"{staging}/part-{number:0{digits}}.parquet" for number in range(len(tables))]
        writes = (
            call(_write_part, table, graph.share(self, footer), self.filesystem, path, self.folder)
            for table, path in zip(tables, paths, strict=True)
        )
        graph.run("write", writes)
        return paths

    def _write_lists(self, lists: Mapping[str, str], folder: str) -> None:
        """Readers of Parquet pass over a name that starts with an underscore."""
        for title, text in lists.items():
            self.filesystem.pipe_file(f"{folder}/_{title}.txt", text.encode())

    def _check_room(self) -> None:
        with reaching(self.filesystem, self.folder, "write to"):
            entries = (entry for entry in self._entries() if not posixpath.basename(entry).startswith(STAGING))
            is_taken = any(entries) or self.filesystem.isfile(self.folder)
        if is_taken and not self._overwrite:
            shown = self.folder if self._is_local else self._address(self.folder)
            state = "is not empty" if self.kind == "folder" else "exists already"
            raise FileExistsError(f"{shown!r} {state}. Write to another {self.kind}, or ask to overwrite it.")

    @contextmanager
    def _staging(self) -> Iterator[str]:
        """Tasks may write there while it holds the permit."""
        staging = self._staging_folder(uuid.uuid4().hex)
        try:
            with reaching(self.filesystem, self.folder, "write to"):
                if not self.filesystem.async_impl:  # An object store has no folders, and would make a bucket.
                    self.filesystem.makedirs(staging, exist_ok=True)
                if self._is_local:
                    take_over_rights(self.folder, staging)
                for name in (_PERMIT, _PROBE):
                    self.filesystem.pipe_file(f"{staging}/{name}", b"")
                self.filesystem.rm_file(f"{staging}/{_PROBE}")  # Without that right, a write could not be finished.
            yield staging
        finally:
            # Tasks may still be running. Once the permit is gone, each takes back its own part.
            for path in (f"{staging}/{_PERMIT}", staging, staging):
                with suppress(Exception):
                    self._remove([path])

    def _staging_folder(self, token: str) -> str:
        parent, name = posixpath.split(self.folder)
        is_fixed = os.path.isdir(self.folder) and (os.path.ismount(self.folder) or not os.access(parent, os.W_OK))
        return f"{parent}/.{name}.{token}" if self._is_local and not is_fixed else f"{self.folder}/{STAGING}{token}"

    def _move_in(self, staging: str, parts: list[str]) -> None:
        """Where a folder cannot be renamed. Until it is whole, it holds a file that every Parquet reader fails on."""
        guard = f"{self.folder}/{UNFINISHED}"
        entries = self._entries()
        earlier = [entry for entry in entries if entry not in (staging, guard)]
        ending = f"-{staging[-8:]}.parquet" if earlier else ".parquet"
        news = [f"{self.folder}/{posixpath.basename(part).removesuffix('.parquet')}{ending}" for part in parts]
        try:
            notice = f"dfs was stopped while it put {len(news)} files named part-*{ending} in place of the others.\n"
            self.filesystem.pipe_file(guard, notice.encode())
            sizes = for_each(self.filesystem.size, parts)
            for_each(self._move, parts, news)
            self._await_copies(news, sizes)
        except BaseException:
            self._remove(news)
            self._remove([] if guard in entries else [guard])
            raise
        try:
            self._remove(earlier)
        finally:  # There is no way back, so an interruption gets a second try.
            self._remove(earlier)
            if self.filesystem.isfile(self.folder):  # A store lets an object have a folder's name.
                self.filesystem.rm_file(self.folder)
            self._remove([guard])

    def _move(self, old: str, new: str) -> None:
        # A store can only copy, and its `mv` takes names for globs. The original goes with the staging folder.
        (self.filesystem.cp_file if self.filesystem.async_impl else self.filesystem.mv)(old, new)

    def _await_copies(self, paths: list[str], sizes: list[int]) -> None:
        """Azure answers as soon as a copy has begun. Until that ends, the new object is empty and needs its source."""
        pending = dict(zip(paths, sizes, strict=True))
        deadline = time.monotonic() + _COPY_SECONDS
        pause = 0.05
        while True:
            self.filesystem.invalidate_cache()
            found = for_each(self.filesystem.size, pending)
            pending = {path: size for (path, size), seen in zip(pending.items(), found, strict=True) if seen != size}
            if not pending:
                return
            if time.monotonic() > deadline:
                raise TimeoutError(f"the store did not finish copying {len(pending):,} parts in {_COPY_SECONDS} s")
            time.sleep(pause)
            pause = min(2 * pause, 5)

    def _remove(self, paths: Sequence[str]) -> None:
        """Files or folders, if they exist. Names are never taken for globs."""

        def remove(path: str) -> None:
            with suppress(FileNotFoundError):
                if self.filesystem.async_impl:
                    for_each(self.filesystem.rm_file, self.filesystem.find(path))
                else:
                    self.filesystem.rm(path, recursive=True)

        self.filesystem.invalidate_cache()
        for_each(remove, paths)

    def _entries(self) -> list[str]:
        self.filesystem.invalidate_cache()
        try:
            listed = self.filesystem.ls(self.folder, detail=False)
        except FileNotFoundError:
            return []
        # A fresh volume has lost+found, and only root can remove it.
        others = (self.folder, f"{self.folder}/lost+found")
        return [
            entry
            for entry in (entry.rstrip("/") for entry in listed)
            if entry not in others and entry.lstrip("/").startswith(self.folder.lstrip("/") + "/")
        ]

    @property
    def _is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    def _address(self, path: str) -> str:
        return self.filesystem.unstrip_protocol(path).rstrip("/")

    def _addresses(self, sources: Iterable[str]) -> Iterable[str]:
        """Each source both as a link and as the file that it leads to: replacing either would lose it."""
        for source in sources:
            yield source
            if self._is_local and source.startswith("file://"):
                parent, name = posixpath.split(source.removeprefix("file://"))
                yield self._address(posixpath.join(os.path.realpath(parent), name))
                yield self._address(os.path.realpath(posixpath.join(parent, name))) + ("" if name else "/")


def _write_part(
    table: pa.Table, footer: dict[bytes, bytes], filesystem: AbstractFileSystem, path: str, folder: str
) -> None:
    """Errors name `folder`, the output that the user asked for, because `path` is hidden and soon gone."""
    permit = posixpath.join(posixpath.dirname(path), _PERMIT)

    def is_wanted() -> bool:
        filesystem.invalidate_cache(permit)
        return filesystem.exists(permit)

    if not is_wanted():
        raise FileNotFoundError(f"Cannot write {path!r}: the workers do not share the folder that it is in.")
    table = storable(table)
    try:
        with (
            reaching(filesystem, folder, "write to"),
            filesystem.open(path, "wb") as stream,
            pq.ParquetWriter(stream, table.schema) as writer,
        ):
            writer.write_table(table)
            writer.add_key_value_metadata(footer)  # In the schema's own metadata, it would be stored twice.
    finally:
        if not is_wanted():
            with suppress(FileNotFoundError):
                filesystem.rm_file(path)
