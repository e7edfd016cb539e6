"""What Parquet footers say about a set of files."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from dfs.errors import InputError, listing, warn
from dfs.io.files import File, Files, for_each
from dfs.io.packing import FOOTER_KEY, Packed, read_footer
from dfs.io.schema import Schema, check_unique, common_type, plain

# Thrift's defaults refuse the footer of a file with very many columns.
_FOOTER_LIMITS = {"thrift_string_size_limit": 2**31 - 1, "thrift_container_size_limit": 2**31 - 1}


@contextmanager
def open_parquet(file: File, **options: Any) -> Iterator[pq.ParquetFile]:
    """Any failure to read, here or in the body, names the file."""
    with file.unchanged():
        try:
            # Arrow reads a local path itself, without the GIL.
            is_local = isinstance(file.filesystem, LocalFileSystem)
            with pa.OSFile(file.path) if is_local else file.filesystem.open(file.path, "rb") as stream:
                yield pq.ParquetFile(stream, pre_buffer=False, **_FOOTER_LIMITS, **options)
        except (pa.ArrowInvalid, OSError) as error:
            hint = (
                "" if getattr(error, "errno", 0) else " If it is of another format, name that with format= (--format)."
            )
            raise InputError(
                f"Cannot read {file.path!r} as Parquet: {' '.join(str(error).split()).rstrip('.')}.{hint}"
            ) from None


@dataclass(frozen=True)
class Footer:
    schema: pa.Schema
    group_rows: tuple[int, ...]
    packed: bytes | None

    @property
    def n_chunks(self) -> int:
        return len(self.schema) * len(self.group_rows)

    @property
    def index_columns(self) -> list[str]:
        """Where pandas saved its index."""
        return [name for name in (self.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]


def read_footers(files: Files) -> list[Footer]:
    distinct: dict[bytes | None, bytes | None] = {}  # each part repeats the names of packed features

    def read(stamped: File) -> Footer:
        with open_parquet(stamped) as file:
            schema, packed = _schema_of(file), (file.metadata.metadata or {}).get(FOOTER_KEY)
            schema = schema.remove_metadata() if packed else schema
            group_rows = tuple(file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
            return Footer(schema, group_rows, distinct.setdefault(packed, packed))

    return for_each(read, files.stamped)


def packed_columns(paths: list[str], footers: list[Footer]) -> dict[str, Packed]:
    for path, footer in zip(paths, footers, strict=True):
        if footer.packed != footers[0].packed:
            raise InputError(f"{path!r} and {paths[0]!r} hold different features in their vectors. Read them apart.")
    return read_footer(footers[0].packed, paths[0]) if footers[0].packed else {}


def _schema_of(file: pq.ParquetFile) -> pa.Schema:
    """Arrow reads a categorical of numbers back as numbers; the schema that the writer left says what it was."""
    schema, left = file.schema_arrow, (file.metadata.metadata or {}).get(b"ARROW:schema")
    written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(left))) if left else schema
    if written.equals(schema) or written.names != schema.names:
        return schema
    types = [
        pa.dictionary(pa.int32(), found)
        if pa.types.is_dictionary(meant) and found == plain(found) != pa.null()
        else found
        for found, meant in zip(schema.types, written.types, strict=True)
    ]
    return pa.schema(zip(schema.names, types, strict=True), schema.metadata)


@dataclass(frozen=True)
class Unified:
    """The columns of all files, matched by name. A fault matters only if its column is used."""

    schema: Schema
    clashes: dict[str, str]
    absent: dict[str, str]
    """For a column that some files lack, one such file."""
    mixed: dict[str, pa.DataType]
    """The columns whose type differs among the files, with the one that they are all read as."""
    in_folders: set[str]
    """The columns that only ``key=value`` folders give."""

    def check_types(self, names: Iterable[str]) -> None:
        for name in filter(self.clashes.__contains__, names):
            raise InputError(self.clashes[name])

    def check(self, names: list[str]) -> None:
        self.check_types(names)
        if absent := [name for name in names if name in self.absent]:
            warn(
                f"Some files, such as {self.absent[absent[0]]!r}, lack {listing(absent)}. "
                "Their rows count as missing values there."
            )


def unify(paths: list[str], footers: list[Footer], partitions: dict[str, pa.Array]) -> Unified:
    filled = [(path, footer.schema) for path, footer in zip(paths, footers, strict=True) if sum(footer.group_rows)]
    filled = filled or [(paths[0], footers[0].schema)]
    distinct = [entry for i, entry in enumerate(filled) if i == 0 or not entry[1].equals(filled[i - 1][1])]
    stored = {name for _, schema in distinct for name in schema.names}
    types: dict[str, pa.DataType] = {}
    clashes: dict[str, str] = {}
    mixed: set[str] = set()
    for path, schema in distinct:
        check_unique(schema.names, repr(path))
        own = dict(zip(schema.names, schema.types, strict=True))
        own |= {key: values.type for key, values in partitions.items() if key in stored and key not in own}
        for name, found in own.items():
            if types.setdefault(name, found) == found:
                continue
            if (shared := common_type(types[name], found)) is not None:
                types[name] = shared
                mixed.add(name)
            elif name not in clashes:
                clashes[name] = (
                    f"Column {name!r} is {plain(found)} in {path!r} but {plain(types[name])} in the files before it. "
                    "Rewrite it with one type, or exclude it."
                )
    expected = stored - partitions.keys()
    absent = {name: path for path, schema in reversed(distinct) for name in expected.difference(schema.names)}
    types |= {key: values.type for key, values in partitions.items() if key not in stored}
    schema = Schema.of(types, list(types.values()))
    return Unified(schema, clashes, absent, {name: types[name] for name in mixed}, partitions.keys() - stored)
