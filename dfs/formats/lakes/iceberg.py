"""Apache Iceberg. pyiceberg plans the files, and reads each by the ids of its columns, less its deleted rows."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fsspec import AbstractFileSystem

from dfs.data.columns import Columns
from dfs.data.dataset import Dataset
from dfs.data.filters import Filters, filtered, parse_filters
from dfs.data.storage.files import Path, locate, only_path, reaching
from dfs.errors import InputError
from dfs.formats.extras import damage_named, library
from dfs.formats.options import ColumnOptions, reader

METADATA = ".metadata.json"


@reader
def read_iceberg(
    path: Path | Sequence[Path],
    *,
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """The path is the table's folder, or for another version than its latest, a file in its metadata."""
    column_options = ColumnOptions(**options)
    path = only_path(path)
    filesystem, root = locate(path, storage_options)
    library("pyiceberg", root)
    from dfs.formats.lakes.iceberg_files import live_files  # It imports pyiceberg.

    stored = Columns.of(live_files(filesystem, root if root.endswith(METADATA) else _latest(filesystem, root)))
    return column_options.dataset(filtered(stored, parse_filters(filters, stored.schema)))


def _latest(filesystem: AbstractFileSystem, root: str) -> str:
    """The one that a hint names, or else that of the highest number. Only a catalog could know better."""
    folder = posixpath.join(root, "metadata")
    with reaching(filesystem, folder, "read"):
        paths = filesystem.ls(folder, detail=False)
        hints = [filesystem.cat_file(path).decode().strip() for path in paths if path.endswith("/version-hint.text")]
    numbered = {path: re.match(r"v?(\d+)", posixpath.basename(path)) for path in paths if path.endswith(METADATA)}
    versions = {path: int(found[1]) for path, found in numbered.items() if found}
    hinted = re.match(r"v?(\d+)", hints[0]) if hints else None
    wanted = int(hinted[1]) if hinted else max(versions.values(), default=0)
    latest = [path for path, version in versions.items() if version == wanted]
    if len(latest) != 1:
        raise InputError(
            f"{root!r} has {len(latest)} files of metadata for its version {wanted}. Name the one that its catalog has."
        )
    # A table that is dropped leaves its files, and one of the same name starts its numbers again.
    first = min(versions.values())
    firsts = [path for path, version in versions.items() if version == first]
    if len(firsts) > 1 or len(set(versions.values())) <= wanted - first:
        with damage_named(root, "an Iceberg table"):
            tables = {_table_id(filesystem, path) for path in [*firsts, *latest]}
        if len(tables) > 1:
            raise InputError(
                f"{root!r} has the metadata of several tables, as when one was dropped and made again. "
                "Name the file of metadata that its catalog has."
            )
    return latest[0]


def _table_id(filesystem: AbstractFileSystem, path: str) -> str | None:
    with filesystem.open(path, compression="gzip" if path.endswith(f".gz{METADATA}") else None) as file:
        return json.load(file).get("table-uuid")
