"""What Parquet footers say about a set of files."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from dfs.data.output.packing import FOOTER_KEY, Packed, read_footer
from dfs.data.schema import Scale, Schema, check_unique, common_type, plain
from dfs.data.storage.files import File, Files, for_each
from dfs.data.storage.ranges import DownloadError, RangeReader
from dfs.data.text_sizes import SHORT_TEXT_BYTES
from dfs.errors import InputError, listing, warn
from dfs.formats.parquet.spark import SPARK_KEY

# Thrift's defaults refuse the footer of a file with very many columns.
_FOOTER_LIMITS = {"thrift_string_size_limit": 2**31 - 1, "thrift_container_size_limit": 2**31 - 1}


_DELTA_ENCODINGS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
_LARGEST_DICTIONARY = 2**24


@contextmanager
def parquet_stream(file: File, hint: str = "") -> Iterator[Any]:
    """Any failure to read, here or in the body, names the file."""
    with file.unchanged():
        try:
            # Arrow reads a local path itself, without the GIL.
            with pa.OSFile(file.path) if isinstance(file.filesystem, LocalFileSystem) else RangeReader(file) as stream:
                yield stream
        except (pa.ArrowInvalid, OSError) as error:
            if isinstance(error, DownloadError):
                raise
            reason = " ".join(str(error).split()).rstrip(".")
            way_out = "" if getattr(error, "errno", 0) else hint or " The file is damaged. Copy or write it again."
            raise InputError(f"Cannot read {file.path!r} as Parquet: {reason}.{way_out}") from None


def parquet_file(stream: Any, int96_unit: str, **options: Any) -> pq.ParquetReader:
    """Not a `ParquetFile`, whose index of all columns by name takes as long to make as their footer to parse."""
    reader = pq.ParquetReader()
    reader.open(
        stream,
        pre_buffer=False,
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
        coerce_int96_timestamp_unit=int96_unit,
        **_FOOTER_LIMITS,
        **options,
    )
    return reader


@dataclass(frozen=True)
class Footer:
    schema: pa.Schema
    group_rows: tuple[int, ...]
    group_bytes: tuple[int, ...]
    """Uncompressed, but still encoded."""
    packed: bytes | None
    spark: bytes | None
    int96_unit: str
    long_text: dict[str, np.ndarray]
    """The same bytes of each column of text that has many for a row."""
    plain_text: frozenset[str]
    """The columns of text that cannot be read as dictionaries, or whose dictionaries would be large."""

    @property
    def n_chunks(self) -> int:
        return len(self.schema) * len(self.group_rows)

    @property
    def index_columns(self) -> list[str]:
        """Where pandas saved its index."""
        return [name for name in (self.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]


def read_footers(files: Files) -> list[Footer]:
    distinct: dict[bytes | None, bytes | None] = {}  # Each part repeats the names of packed features.

    def read(stamped: File) -> Footer:
        with parquet_stream(stamped, " If it is of another format, name that with format= (--format).") as stream:
            # Spark's INT96 timestamps reach the year 9999, and nanoseconds only 2262.
            unit = "us"
            file = parquet_file(stream, unit)
            notes = file.metadata.metadata or {}
            written = _written_schema(notes)
            if written and {data_type.unit for data_type in written.types if pa.types.is_timestamp(data_type)} == {
                "ns"
            }:
                unit = "ns"
                file = parquet_file(stream, unit, metadata=file.metadata)
            packed = distinct.setdefault(notes.get(FOOTER_KEY), notes.get(FOOTER_KEY))
            spark = notes.get(SPARK_KEY) if b'"ml_attr"' in notes.get(SPARK_KEY, b"") else None
            schema = _schema_of(file, written)
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            return Footer(
                schema.remove_metadata() if packed or spark else schema,
                tuple(group.num_rows for group in groups),
                tuple(group.total_byte_size for group in groups),
                packed,
                distinct.setdefault(spark, spark),
                unit,
                *_text_columns(file, schema, groups),
            )

    return for_each(read, files.stamped)


def _text_columns(
    file: pq.ParquetReader, schema: pa.Schema, groups: list[pq.RowGroupMetaData]
) -> tuple[dict[str, np.ndarray], frozenset[str]]:
    """`long_text` and `plain_text`."""
    described = Schema.of(schema.names, schema.types)
    is_text = described.scales == Scale.TEXT
    types = dict(zip(described.names[is_text], described.types[is_text], strict=True))
    heights = np.array([group.num_rows for group in groups])
    long_text = {}
    plain_text = set()
    for leaf, (name, *inner) in enumerate(file.column_paths if types and groups else ()):
        if inner or name not in types:
            continue
        chunks = [group.column(leaf) for group in groups]
        sizes = np.array([chunk.total_uncompressed_size for chunk in chunks])
        if (sizes > SHORT_TEXT_BYTES * heights).any():
            long_text[name] = sizes
        if (
            sizes.max() > _LARGEST_DICTIONARY
            or isinstance(types[name], pa.JsonType)
            or any(_DELTA_ENCODINGS.intersection(chunk.encodings) for chunk in chunks)
        ):
            plain_text.add(name)
    return long_text, frozenset(plain_text)


def packed_columns(paths: list[str], footers: list[Footer]) -> dict[str, Packed]:
    for path, footer in zip(paths, footers, strict=True):
        if footer.packed != footers[0].packed:
            raise InputError(f"{path!r} and {paths[0]!r} hold different features in their vectors. Read them apart.")
    return read_footer(footers[0].packed, paths[0]) if footers[0].packed else {}


def _written_schema(notes: dict[bytes, bytes]) -> pa.Schema | None:
    """That of the table which Arrow wrote, if it was Arrow."""
    left = notes.get(b"ARROW:schema")
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(left))) if left else None


def _schema_of(file: pq.ParquetReader, written: pa.Schema | None) -> pa.Schema:
    """Arrow reads a categorical of numbers back as numbers; the schema that the writer left says what it was."""
    schema = file.schema_arrow
    if written is None or written.equals(schema) or written.names != schema.names:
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
        file_types = dict(zip(schema.names, schema.types, strict=True))
        file_types |= {
            key: values.type for key, values in partitions.items() if key in stored and key not in file_types
        }
        for name, found in file_types.items():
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
