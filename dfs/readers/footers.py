"""What Parquet footers say about a set of files."""

import base64
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dfs.errors import InputError, listing, warn
from dfs.io.files import Files, not_found
from dfs.io.packing import FOOTER_KEY, Packed, read_footer
from dfs.io.schema import Schema, check_unique, common_type, plain

# Thrift's defaults refuse the footer of a file with very many columns.
_FOOTER_LIMITS = {"thrift_string_size_limit": 2**31 - 1, "thrift_container_size_limit": 2**31 - 1}


@contextmanager
def open_parquet(filesystem: AbstractFileSystem, path: str, **options: Any) -> Iterator[pq.ParquetFile]:
    """Any failure to read, here or in the body, names the file."""
    try:
        with ExitStack() as stack:
            # Arrow reads a local path itself, without the GIL.
            local = isinstance(filesystem, LocalFileSystem)
            stream = stack.enter_context(pa.OSFile(path) if local else filesystem.open(path, "rb"))
            yield pq.ParquetFile(stream, pre_buffer=False, **_FOOTER_LIMITS, **options)
    except FileNotFoundError as error:
        raise not_found(path) from error
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(
            f"Cannot read {path!r} as Parquet: {' '.join(str(error).split())} "
            "If it is of another format, name that with format= (--format)."
        ) from error


def fingerprint(metadata: pq.FileMetaData) -> tuple[int, ...]:
    """Enough of a footer to notice that it no longer describes the rows that a task was sent for."""
    return (metadata.num_columns, *(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)))


@dataclass(frozen=True)
class Footer:
    schema: pa.Schema
    fingerprint: tuple[int, ...]
    packed: bytes | None

    @property
    def group_rows(self) -> tuple[int, ...]:
        return self.fingerprint[1:]

    @property
    def n_chunks(self) -> int:
        return self.fingerprint[0] * len(self.group_rows)

    @property
    def index_columns(self) -> list[str]:
        """Where pandas saved its index."""
        return [name for name in (self.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]


def read_footers(files: Files) -> list[Footer]:
    distinct: dict[bytes | None, bytes | None] = {}  # each part repeats the names of packed features

    def read(path: str) -> Footer:
        with open_parquet(files.filesystem, path) as file:
            schema, packed = _schema_of(file), (file.metadata.metadata or {}).get(FOOTER_KEY)
            schema = schema.remove_metadata() if packed else schema
            return Footer(schema, fingerprint(file.metadata), distinct.setdefault(packed, packed))

    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(read, files.paths))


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

    def check(self, names: list[str]) -> None:
        for name in filter(self.clashes.__contains__, names):
            raise InputError(self.clashes[name])
        if absent := [name for name in names if name in self.absent]:
            warn(
                f"Some files, such as {self.absent[absent[0]]!r}, lack {listing(absent)}. "
                "Their rows count as missing values there."
            )


def unify(paths: list[str], footers: list[Footer], partitions: dict[str, pa.Array]) -> Unified:
    filled = [(path, footer.schema) for path, footer in zip(paths, footers, strict=True) if sum(footer.group_rows)]
    filled = filled or [(paths[0], footers[0].schema)]
    distinct = [entry for i, entry in enumerate(filled) if i == 0 or not entry[1].equals(filled[i - 1][1])]
    types: dict[str, pa.DataType] = {}
    clashes: dict[str, str] = {}
    for path, schema in distinct:
        check_unique(schema.names, repr(path))
        for name, found in zip(schema.names, schema.types, strict=True):
            if (shared := common_type(types.setdefault(name, found), found)) is not None:
                types[name] = shared
            elif name not in clashes:
                clashes[name] = (
                    f"Column {name!r} is {plain(found)} in {path!r} but {plain(types[name])} in the files before it. "
                    "Rewrite it with one type, or exclude it."
                )
    stored = types.keys() - partitions.keys()
    absent = {name: path for path, schema in reversed(distinct) for name in stored.difference(schema.names)}
    types |= {key: values.type for key, values in partitions.items() if key not in types}
    return Unified(Schema.of(types, list(types.values())), clashes, absent)
