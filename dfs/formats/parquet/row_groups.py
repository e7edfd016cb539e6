"""Reading some rows and columns of a Parquet file, within a task. Each opening parses the footer, so they are few."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dfs.data.blocks import side_by_side, stack
from dfs.data.filters import Filter
from dfs.data.scalars import unpacked
from dfs.data.schema import Scale, plain, scale_of, widened
from dfs.data.storage.files import File
from dfs.data.storage.ranges import RangeReader
from dfs.data.text_sizes import STRETCH_ROWS, TextSizes, text_bytes
from dfs.formats.parquet.footers import parquet_file, parquet_stream
from dfs.formats.parquet.spark import Recoding
from dfs.kernels.ragged import offsets_of

_BATCH_ROWS = 2**16
_TEXT_BATCH_ROWS = 2**13
_CELLS_AT_ONCE = 2**19
_REMOTE_CELLS_AT_ONCE = 2**22
_COLUMNS_AT_ONCE = 1024
_FILTERED_ROWS_AT_ONCE = 2**18
_LOCAL_BUFFER = 2**16
_REMOTE_BUFFERS = 2**25
_MOST_PREFETCHED_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Part:
    """All that a task knows of a file. The footer stays behind: with many columns it outweighs the data."""

    file: File
    partition: dict[str, pa.Scalar]
    absent_text: set[str]
    """The data set's columns of text that this file does not store."""
    plain_text: frozenset[str]
    """As in `Footer`."""
    int96_unit: str
    recodings: dict[str, Recoding]


class Wanted(NamedTuple):
    names: list[str]
    levels: list[str]
    """Those to read as dictionaries, where a file allows."""
    types: dict[str, pa.DataType]
    """Of those that a file may store as another."""


class Span(NamedTuple):
    part: Part
    group: int
    rows: slice | None
    """Counted after filtering, or None for all."""


def read_spans(spans: list[Span], wanted: Wanted, row_filter: Filter | None) -> pa.Table:
    tables = []
    for part, part_spans in groupby(spans, key=lambda span: span.part):
        with parquet_stream(part.file) as stream:
            reader = _Reader(part, stream, wanted)
            for rows, run in groupby(part_spans, key=lambda span: span.rows):
                groups = [span.group for span in run]
                if rows is None and row_filter is None:
                    tables.append(reader.read(groups, None, wanted))
                    continue
                for batch in reader.batched(groups) if rows is None else ([group] for group in groups):
                    if row_filter is None:
                        picks = np.arange(rows.start, rows.stop)
                    else:
                        picks = reader.passing(batch, row_filter)[rows or slice(None)]
                    tables.append(reader.read(batch, picks, wanted))
    return stack(tables)


def count_passing(part: Part, groups: list[int], row_filter: Filter) -> np.ndarray:
    """For each group."""
    with parquet_stream(part.file) as stream:
        reader = _Reader(part, stream, Wanted([], [], {}))
        counts = [
            np.diff(np.searchsorted(reader.passing(batch, row_filter), offsets_of(reader.heights(batch))))
            for batch in reader.batched(groups)
        ]
    return np.concatenate(counts)


def measure_text(part: Part, groups: list[int], names: list[str]) -> list[TextSizes]:
    """For each group, what these columns take once decoded, of which a footer does not tell."""
    text_sizes = []
    with parquet_stream(part.file) as stream:
        opened = parquet_file(stream, part.int96_unit, buffer_size=_buffer_size(stream, len(names)))
        leaves = _Leaves(opened).of(names)
        for group in groups:
            batches = opened.iter_batches(STRETCH_ROWS, [group], leaves, use_threads=False)
            found = [(len(batch), sum(map(text_bytes, batch.columns))) for batch in batches]
            text_sizes.append(TextSizes(*np.array(found).T))
    return text_sizes


def _buffer_size(stream: Any, n_columns: int) -> int:
    """Each column streams through a buffer, so that a group of any size fits in memory."""
    if not isinstance(stream, RangeReader):
        return _LOCAL_BUFFER
    return int(np.clip(_REMOTE_BUFFERS // n_columns, _LOCAL_BUFFER, _REMOTE_BUFFERS // 16))


class _Leaves:
    """Where a file stores each column. A nested one is stored as several, which follow each other."""

    def __init__(self, opened: pq.ParquetReader) -> None:
        owners = [path[0] for path in opened.column_paths]
        self._firsts = dict(zip(reversed(owners), reversed(range(len(owners))), strict=True))
        self._lasts = {name: leaf for leaf, name in enumerate(owners)}

    def of(self, names: list[str]) -> list[int]:
        """Of those that it has."""
        stored = filter(self._firsts.__contains__, names)
        return [leaf for name in stored for leaf in range(self._firsts[name], self._lasts[name] + 1)]


class _Reader:
    def __init__(self, part: Part, stream: Any, wanted: Wanted) -> None:
        self._part = part
        self._stream = stream
        self._levels = [name for name in wanted.levels if name not in part.absent_text and name not in part.plain_text]
        self._whole = parquet_file(stream, part.int96_unit, read_dictionary=self._levels)
        self._metadata = self._whole.metadata
        self._leaves = _Leaves(self._whole)
        self._buffer_size = _buffer_size(stream, max(1, min(len(wanted.names), _COLUMNS_AT_ONCE)))

    def heights(self, groups: list[int]) -> list[int]:
        return [self._metadata.row_group(group).num_rows for group in groups]

    def batched(self, groups: list[int]) -> Iterator[list[int]]:
        """Small groups together, because a filter and a request each have a fixed cost."""
        numbers = offsets_of(self.heights(groups))[:-1] // _FILTERED_ROWS_AT_ONCE
        for batch in np.split(np.array(groups), np.flatnonzero(np.diff(numbers)) + 1):
            yield batch.tolist()

    def passing(self, groups: list[int], row_filter: Filter) -> np.ndarray:
        """Places among the rows of these groups."""
        types = {field.name: field.type for field in row_filter.schema}
        wanted = Wanted(list(types), [], types)
        # Text may be long, so it is tested in small batches.
        size = _TEXT_BATCH_ROWS if Scale.TEXT in map(scale_of, types.values()) else _FILTERED_ROWS_AT_ONCE
        opened = self._whole if self._prefetch(groups, wanted.names) else self._streamed
        found = []
        start = 0
        for batch in opened.iter_batches(size, groups, self._leaves.of(wanted.names), use_threads=False):
            found.append(start + row_filter.passing(self._completed(pa.table(batch), len(batch), wanted)))
            start += len(batch)
        return np.concatenate(found)

    def read(self, groups: list[int], picks: np.ndarray | None, wanted: Wanted) -> pa.Table:
        """`picks` are rising places among the rows of these groups, or None for all."""
        n_stored = sum(self.heights(groups))
        n_rows = n_stored if picks is None else len(picks)
        is_remote = isinstance(self._stream, RangeReader)
        # A few columns at a time, because Arrow needs several times their size while it decodes them.
        step = int(np.clip((_REMOTE_CELLS_AT_ONCE if is_remote else _CELLS_AT_ONCE) // n_rows, 1, _COLUMNS_AT_ONCE))
        tables = []
        for start in range(0, len(wanted.names), step):
            names = wanted.names[start : start + step]
            # The first rows of a group need only its first pages.
            is_held = (picks is None or picks[-1] >= n_stored // 2) and self._prefetch(groups, names)
            if picks is None:
                tables.append(self._whole.read_row_groups(groups, self._leaves.of(names), use_threads=False))
            else:
                tables.append(self._picked(self._whole if is_held else self._streamed, groups, picks, names))
        return self._completed(side_by_side(tables), n_rows, wanted)

    @cached_property
    def _streamed(self) -> pq.ParquetReader:
        options = {"metadata": self._metadata, "read_dictionary": self._levels, "buffer_size": self._buffer_size}
        return parquet_file(self._stream, self._part.int96_unit, **options)

    def _prefetch(self, groups: list[int], names: list[str]) -> bool:
        """Whether these columns have been downloaded at once, for which they must be remote and not too large."""
        if not isinstance(self._stream, RangeReader):
            return False
        leaves = self._leaves.of(names)
        ranges = []
        for group in map(self._metadata.row_group, groups):
            for chunk in map(group.column, leaves):
                start = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
                ranges.append((start, start + chunk.total_compressed_size))
        fits = sum(stop - start for start, stop in ranges) <= _MOST_PREFETCHED_BYTES
        self._stream.prefetch(ranges if fits else [])
        return fits

    def _picked(self, opened: pq.ParquetReader, groups: list[int], picks: np.ndarray, names: list[str]) -> pa.Table:
        may_be_long = not self._part.plain_text.isdisjoint(names)
        size = min(
            picks[-1] + 1 - picks[0], max(len(picks), STRETCH_ROWS), STRETCH_ROWS if may_be_long else _BATCH_ROWS
        )
        tables = []
        start = 0
        for batch in opened.iter_batches(size, groups, self._leaves.of(names), use_threads=False):
            first, last = np.searchsorted(picks, [start, start + len(batch)])
            if first < last:
                tables.append(_taken(pa.table(batch), picks[first:last] - start))
            if last == len(picks):
                break
            start += len(batch)
        table = pa.concat_tables(tables)
        return table.combine_chunks() if may_be_long else table  # Each chunk of text costs a lookup of all levels.

    def _completed(self, table: pa.Table, n_rows: int, wanted: Wanted) -> pa.Table:
        """With the columns that the file lacks, and in the terms of the whole data."""
        part = self._part
        if table.column_names == wanted.names and not part.recodings and not wanted.types:
            return table.replace_schema_metadata()  # What pandas noted of all columns would travel with each block.
        stored = dict(zip(table.column_names, table.columns, strict=True))
        for name in part.recodings.keys() & stored.keys():
            stored[name] = part.recodings[name].apply(stored[name], name, part.file.path)
        for name in (name for name in wanted.names if name not in stored):
            stored[name] = pa.chunked_array([pa.repeat(part.partition.get(name, pa.scalar(None)), n_rows)])
        for name, data_type in wanted.types.items():
            if plain(stored[name].type) not in (plain(data_type), pa.null()):
                stored[name] = widened(stored[name], data_type, name, repr(part.file.path))
        return pa.table([stored[name] for name in wanted.names], names=wanted.names)


def _taken(table: pa.Table, rows: np.ndarray) -> pa.Table:
    table = pa.table([unpacked(column) for column in table.columns], names=table.column_names)
    is_stretch = rows[-1] + 1 - rows[0] == len(rows)
    return table.slice(rows[0], len(rows)) if is_stretch or not table.num_columns else table.take(rows)
