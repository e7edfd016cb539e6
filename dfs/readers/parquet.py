"""Parquet as a source, read by pyarrow inside the tasks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from dask.task_spec import Task

from dfs.dataset import Dataset
from dfs.graph import Graph, call
from dfs.io.blocks import stack
from dfs.io.columns import Columns
from dfs.io.derived import Derived
from dfs.io.files import File, Files, Path, find_files, partitions
from dfs.io.filters import Filter, Filters, parse_filters
from dfs.io.schema import Role, plain, widened
from dfs.io.source import Source
from dfs.ragged import offsets_of
from dfs.readers.footers import open_parquet, packed_columns, read_footers, unify
from dfs.readers.uses import Names, Uses

_BATCH_ROWS = 2**16
_CELLS_AT_ONCE, _COLUMNS_AT_ONCE = 2**19, 1024
_MOST_CHUNKS_IN_QUICK_FOOTER = 4000


def read_parquet(
    path: Path | Sequence[Path],
    *,
    target: str | None = None,
    target_bins: int | None = None,
    columns: Names | None = None,
    exclude: Names = (),
    keep: Names = (),
    filters: Filters | None = None,
    text: Names | None = None,
    min_df: float = 1,
    ngram_range: Sequence[int] = (1, 1),
    stop_words: str | Iterable[str] | None = None,
    binary: bool = False,
    analyzer: str | Callable[[str], Iterable[str]] = "word",
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """Open Parquet data lazily: only the footers are read, and any text once, for its words.

    A column of lists of numbers, or of Spark ML vectors, gives a feature for each position.

    Parameters
    ----------
    path
        A file, a folder, a glob or an fsspec URL, or a list of these. Folders named ``key=value`` become columns.
    target
        The column of labels. Without one, the data can be transformed but not fitted.
    target_bins
        Cut a numeric target into this many classes of equal size.
    columns
        The features. By default, every column that has no other use and is not a saved pandas index.
    exclude
        Columns to leave out.
    keep
        Columns to carry along to the output without scoring them, such as sample ids.
    filters
        The rows to read: a list of ``(column, operator, value)`` that must all hold, or a list of such lists of which
        one must hold.
    text
        Columns of documents. Each word becomes a feature, which counts it. A list of strings is taken as the tokens.
    min_df
        Leave out words that are in fewer documents than this; or, if it is a float, in a smaller share of them.
    ngram_range
        The shortest and the longest run of tokens that is a feature.
    stop_words
        ``"english"``, or a list of words to leave out.
    binary
        Only whether a document has the word, as 0 or 1.
    analyzer
        ``"word"``, ``"char"`` or ``"char_wb"``, as in scikit-learn, or a function from a document to its tokens.
    storage_options
        Passed to the fsspec file system.
    """
    words: dict[str, Any] = {"min_df": min_df, "ngram_range": ngram_range, "stop_words": stop_words}
    chosen: dict[str, Any] = {"columns": columns, "exclude": exclude, "keep": keep, "text": text}
    uses = Uses(target=target, target_bins=target_bins, binary=binary, analyzer=analyzer, **chosen, **words)
    return ParquetSource(find_files(path, storage_options), filters, uses.text).dataset(uses)


@dataclass(frozen=True)
class _File(File):
    """All that a task knows of a file. The footer stays behind: with many columns it outweighs the data."""

    partition: dict[str, pa.Scalar]
    absent_text: set[str]
    """The data set's columns of text that this file does not store."""


class _Wanted(NamedTuple):
    names: list[str]
    levels: list[str]
    """Those to read as dictionaries."""
    types: dict[str, pa.DataType]
    """Of those that a file may store as another."""


class ParquetSource(Source):
    """Its stored pieces are the row groups."""

    seekable = False

    def __init__(self, files: Files, filters: Filters | None, documents: list[str]) -> None:
        footers, keys = read_footers(files), partitions(files)
        self._unified = unify(files.paths, footers, keys)
        self._index = {name for footer in footers for name in footer.index_columns}
        self._packed = packed_columns(files.paths, footers)
        self.schema = self._unified.schema
        # Levels are read as dictionaries. Documents seldom repeat.
        self._has_levels = (self.schema.roles == Role.TEXT) & ~np.isin(self.schema.names, documents)
        self.origins = (files,)
        self.slow_to_open = max(footer.n_chunks for footer in footers) > _MOST_CHUNKS_IN_QUICK_FOOTER
        self._filter = parse_filters(filters, self.schema)
        self._unified.check(self._filter.schema.names if self._filter else [])
        wanted = range(len(footers))
        # A stored column wins over a folder of its name, which may be coarser: a day, say, for its timestamps.
        if self._filter and self._unified.in_folders >= set(self._filter.schema.names):
            wanted, self._filter = self._filter.passing(pa.table(keys)).tolist(), None
        self._groups: list[tuple[_File, int, int]] = []
        text = set(self.schema.names[self._has_levels])
        for i in wanted:
            partition = {key: values[i] for key, values in keys.items()}
            absent = text.difference(footers[i].schema.names) if text else text
            file = _File(files.filesystem, files.paths[i], files.stamped[i].stamp, partition, absent)
            self._groups += [(file, group, n_rows) for group, n_rows in enumerate(footers[i].group_rows) if n_rows]

    def dataset(self, uses: Uses) -> Dataset:
        data = uses.dataset(Columns.of(self), self._index, self._packed)
        used = (run for columns in data._parts() for run in columns.runs)
        stored = (run.source.raw if isinstance(run.source, Derived) else run for run in used)
        self._unified.check([name for columns in stored for name in columns.names])
        return data

    @cached_property
    def bounds(self) -> np.ndarray:
        if self._filter is None:
            return offsets_of([n_rows for _, _, n_rows in self._groups])
        graph = Graph()
        counts = (call(_count_passing, file, group, self._filter) for file, group, _ in self._groups)
        return offsets_of(graph.run("filter", counts))

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        names, spans = self.schema.names[columns], []
        for piece, rows in self.pieces(start, stop):
            file, group, n_rows = self._groups[piece]
            spans.append((file, group, None if rows == slice(0, n_rows) else rows))
        self._unified.check_types(names)
        mixed = self._unified.mixed
        types = {name: mixed[name] for name in mixed.keys() & names} if mixed else {}
        return call(
            _read, spans, _Wanted(names.tolist(), names[self._has_levels[columns]].tolist(), types), self._filter
        )


def _count_passing(file: _File, group: int, row_filter: Filter) -> int:
    return len(_passing(file, group, row_filter))


def _passing(file: _File, group: int, row_filter: Filter) -> np.ndarray:
    types = {field.name: field.type for field in row_filter.schema}
    return row_filter.passing(_read_file(file, [group], None, _Wanted(list(types), [], types)))


def _read(spans: list[tuple[_File, int, slice | None]], wanted: _Wanted, row_filter: Filter | None) -> pa.Table:
    """A span is a row group and the rows wanted of it, counted after filtering, or None for all."""
    tables = []
    # Whole groups of one file are read in one go, because each opening parses the footer.
    for (file, rows), run in groupby(spans, key=lambda span: (span[0], span[2])):
        groups = [group for _, group, _ in run]
        if row_filter is None:
            tables += [_read_file(file, part, rows, wanted) for part in _batched(groups, rows)]
            continue
        for group in groups:
            passing = _passing(file, group, row_filter)[rows or slice(None)]
            span = slice(passing[0], passing[-1] + 1)
            tables.append(_read_file(file, [group], span, wanted, passing - passing[0]))
    return stack(tables)


def _batched(groups: list[int], rows: slice | None) -> list[list[int]]:
    return [groups] if rows is None else [[group] for group in groups]


def _read_file(
    file: _File, groups: list[int], rows: slice | None, wanted: _Wanted, picks: np.ndarray | None = None
) -> pa.Table:
    """`picks` are places among the rows, if not all of those are wanted."""
    names, text = wanted.names, [name for name in wanted.levels if name not in file.absent_text]
    # Part of a group is streamed through a small buffer, so that a group of any size fits in memory.
    with open_parquet(file, read_dictionary=text, buffer_size=2**16 if rows else 0) as opened:
        n_rows = rows.stop - rows.start if rows else sum(opened.metadata.row_group(group).num_rows for group in groups)
        # A few columns at a time, because Arrow needs several times their size while it decodes them.
        stored: dict[str, Any] = {}
        step = min(max(1, _CELLS_AT_ONCE // n_rows), _COLUMNS_AT_ONCE)
        for some in (names[start : start + step] for start in range(0, len(names), step)):
            if rows is None:
                table = opened.read_row_groups(groups, some, use_threads=False)
            else:
                table = _read_rows(opened, groups, rows, some)
            found = dict(zip(table.column_names, table.columns, strict=True))
            stored |= {name: found[name] for name in some if name in found}
    for name in (name for name in names if name not in stored):
        stored[name] = pa.chunked_array([pa.repeat(file.partition.get(name, pa.scalar(None)), n_rows)])
    if picks is not None:
        stored = {name: column.take(picks) for name, column in stored.items()}
    for name, data_type in wanted.types.items():
        if plain(stored[name].type) not in (plain(data_type), pa.null()):
            stored[name] = widened(stored[name], data_type, name, repr(file.path))
    return pa.table([stored[name] for name in names], names=names)


def _read_rows(opened: pq.ParquetFile, groups: list[int], rows: slice, names: list[str]) -> pa.Table:
    batches, position = [], 0
    size = min(_BATCH_ROWS, rows.stop - rows.start)
    for batch in opened.iter_batches(size, groups, names, use_threads=False):
        if position + len(batch) > rows.start:
            batches.append(batch[max(rows.start - position, 0) : rows.stop - position])
        position += len(batch)
        if position >= rows.stop:
            break
    return pa.Table.from_batches(batches)
