"""Telling a folder of plain Parquet files from a table whose log says which files and rows are live."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dfs.data.storage.web import WebFileSystem
from dfs.errors import InputError

_LOGS = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table"}


def lake_format(filesystem: AbstractFileSystem, root: str) -> str | None:
    """If that is a table's own folder, or a file of Iceberg's metadata."""
    if isinstance(filesystem, WebFileSystem):
        return None
    if _listed(filesystem, posixpath.join(root, "_delta_log")):
        return "delta"
    names = [root, *_listed(filesystem, posixpath.join(root, "metadata"))]
    return "iceberg" if any(name.endswith(".metadata.json") for name in names) else None


def refuse_lake_tables(filesystem: AbstractFileSystem, paths: list[str]) -> None:
    """Such a table keeps the files of its earlier versions, and notes deleted rows apart from the files."""
    if isinstance(filesystem, WebFileSystem):  # A web server has no folders to look into.
        return
    if isinstance(filesystem, LocalFileSystem):
        paths = [*paths, *map(os.path.realpath, paths)]
    for folder in _candidates(paths):
        for log, kind in _LOGS.items():
            if _listed(filesystem, posixpath.join(folder, log)):
                raise _refusal(folder, kind)
        if posixpath.basename(folder) == "data":
            table = posixpath.dirname(folder)
            if any(".metadata.json" in name for name in _listed(filesystem, posixpath.join(table, "metadata"))):
                raise _refusal(table, "an Iceberg table")


def _candidates(paths: list[str]) -> list[str]:
    """The folders above the files, from the top. Of the many ``key=value`` folders, the first file's stand for all."""
    folders = {folder for path in paths for folder in _above(path) if "=" not in posixpath.basename(folder)}
    return sorted(folders.union(_above(paths[0])), key=lambda folder: (folder.count("/"), folder))


def _above(path: str) -> Iterator[str]:
    while (parent := posixpath.dirname(path)) not in ("", path):
        yield parent
        path = parent


def _listed(filesystem: AbstractFileSystem, folder: str) -> list[str]:
    # One may have the right to read the files and none to list what is above them. Each store has its own errors.
    with suppress(Exception):
        return filesystem.ls(folder, detail=False)
    return []


def _refusal(folder: str, kind: str) -> InputError:
    way_out = "Export its live rows to plain Parquet in another folder, with Spark for example, and read that."
    if "Hudi" not in kind:
        way_out = "Give that folder alone to dfs.read or to the command, which read its live rows."
    return InputError(f"{folder!r} is {kind}, whose files may hold rows that were deleted or replaced. {way_out}")
