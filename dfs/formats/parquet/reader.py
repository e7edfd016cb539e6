"""Parquet as a source, read by pyarrow inside the tasks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.columns import Columns
from dfs.data.dataset import Dataset, roles_of
from dfs.data.derived.source import Derived
from dfs.data.filters import Filters, parse_filters
from dfs.data.output.packing import Packed
from dfs.data.schema import Scale
from dfs.data.source import Source
from dfs.data.storage.files import Files, Path, find_files, partitions
from dfs.data.storage.lakes import refuse_lake_tables
from dfs.data.text_sizes import STRETCH_ROWS, TextSizes
from dfs.formats.options import ColumnOptions, Names, reader
from dfs.formats.parquet import spark
from dfs.formats.parquet.footers import Footer, packed_columns, read_footers, unify
from dfs.formats.parquet.row_groups import Part, Span, Wanted, count_passing, measure_text, read_spans
from dfs.kernels.ragged import offsets_of
from dfs.runtime import plan
from dfs.runtime.graph import Graph, call

_MOST_CHUNKS_IN_QUICK_FOOTER = 4000
_GROUPS_SAMPLED = 8


@reader
def read_parquet(
    path: Path | Sequence[Path],
    *,
    target: Names | None = None,
    target_bins: int | None = None,
    weights: str | None = None,
    covariates: Names | None = None,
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

    A column of lists of numbers, or of Spark ML vectors, gives a feature for each position. Spark's names and levels
    are taken from the footer. The files of a Delta or Iceberg table are refused: `read` opens the table itself.

    Parameters
    ----------
    path
        A file, a folder, a glob or an fsspec URL, or a list of these. Folders named ``key=value`` become columns.
    target
        The column to predict; or for several labels, a list of columns or a column of lists. Without one, the data can
        be transformed but not fitted.
    target_bins
        Make a numeric target this many classes of equal size.
    weights
        A column that says how much each row matters. It is carried along like `keep`.
    covariates
        Columns to adjust for. They are carried along like `keep`, and never selected.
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
    fitting: dict[str, Any] = {"target": target, "target_bins": target_bins, "weights": weights}
    column_options = ColumnOptions(
        covariates=covariates, binary=binary, analyzer=analyzer, **fitting, **chosen, **words
    )
    files = find_files(path, storage_options)
    for store, paths in files.by_store:
        refuse_lake_tables(store, paths)
    return ParquetSource(files, filters, column_options.text, partitions(files)).dataset(column_options)


class _Group(NamedTuple):
    part: Part
    footer: Footer
    number: int

    @property
    def n_rows(self) -> int:
        return self.footer.group_rows[self.number]


class ParquetSource(Source):
    """Its stored pieces are the row groups."""

    seekable = False

    def __init__(self, files: Files, filters: Filters | None, documents: list[str], keys: dict[str, pa.Array]) -> None:
        """The `keys` have a value for each file, which stands for a column that the file lacks."""
        footers = read_footers(files)
        self.file_bounds = offsets_of([sum(footer.group_rows) for footer in footers])
        self._unified = unify(files.paths, footers, keys)
        self._index = {name for footer in footers for name in footer.index_columns}
        self._packed = packed_columns(files.paths, footers)
        filled = [i for i, footer in enumerate(footers) if sum(footer.group_rows)] or [0]
        self._spark = spark.match([(files.paths[i], footers[i].spark, footers[i].schema) for i in filled])
        self._unified.clashes.update(self._spark.clashes)
        self.schema = self._unified.schema
        indexed = [name for name, attributes in self._spark.columns.items() if not attributes.is_vector]
        self.schema.scales[np.isin(self.schema.names, indexed)] = Scale.CATEGORY
        # Levels are read as dictionaries. Documents seldom repeat.
        self._has_levels = (self.schema.scales == Scale.TEXT) & ~np.isin(self.schema.names, documents)
        for column in np.flatnonzero(self._has_levels):
            self._has_levels[column] = not isinstance(self.schema.types[column], pa.BaseExtensionType)
        self.origins = (files,)
        self.slow_to_open = max(footer.n_chunks for footer in footers) > _MOST_CHUNKS_IN_QUICK_FOOTER
        self._filter = parse_filters(filters, self.schema)
        self._unified.check(self._filter.schema.names if self._filter else [])
        wanted = range(len(footers))
        # A stored column wins over a folder of its name, which may be coarser: a day, say, for its timestamps.
        if self._filter and self._unified.in_folders >= set(self._filter.schema.names):
            wanted = self._filter.passing(pa.table(keys)).tolist()
            self._filter = None
        self._groups: list[_Group] = []
        self._text_sizes: dict[tuple[tuple[str, ...], bool], TextSizes] = {}
        text = set(self.schema.names[self._has_levels])
        for i in wanted:
            footer = footers[i]
            part = Part(
                files.stamped[i],
                partition={key: values[i] for key, values in keys.items()},
                absent_text=text.difference(footer.schema.names) if text else text,
                plain_text=footer.plain_text,
                int96_unit=footer.int96_unit,
                recodings=self._spark.recodings.get(footer.spark, {}),
            )
            self._groups += [_Group(part, footer, number) for number, n_rows in enumerate(footer.group_rows) if n_rows]

    def dataset(self, column_options: ColumnOptions) -> Dataset:
        data = column_options.dataset(Columns.of(self), self._index, self._spark_vectors(column_options) | self._packed)
        used = (run for columns in roles_of(data).output for run in columns.runs)
        stored = (run.source.raw if isinstance(run.source, Derived) else run for run in used)
        self._unified.check([name for columns in stored for name in columns.names])
        return data

    def _spark_vectors(self, column_options: ColumnOptions) -> dict[str, Packed]:
        vectors = {name: attributes for name, attributes in self._spark.columns.items() if attributes.is_vector}
        if not vectors:
            return {}
        asked = [*(column_options.columns or ()), *column_options.exclude, *column_options.keep]
        asked += column_options.used_in_fit
        counts = Counter([*self.schema.names, *(name for attributes in vectors.values() for name in attributes.names)])
        taken = {name for name, count in counts.items() if name and count > 1}
        packed = {}
        for column, attributes in vectors.items():
            packed[column] = attributes.packed(column, taken, by_position=False)
            unknown = (name for name in asked if name not in packed[column].schema.positions)
            if any(re.fullmatch(re.escape(column) + r"\[\d+\]", name) for name in unknown):
                packed[column] = attributes.packed(column, taken, by_position=True)
        return packed

    @cached_property
    def bounds(self) -> np.ndarray:
        if self._filter is None or not self._groups:
            return offsets_of([group.n_rows for group in self._groups])
        counts = (call(count_passing, part, numbers, self._filter) for part, numbers in _in_tasks(self._groups))
        return offsets_of(np.concatenate(Graph().run("filter", counts)))

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        names = self.schema.names[columns]
        spans = []
        for piece, rows in self.pieces(start, stop):
            group = self._groups[piece]
            is_whole = rows.stop - rows.start == self.bounds[piece + 1] - self.bounds[piece]
            spans.append(Span(group.part, group.number, None if is_whole else rows))
        self._unified.check_types(names)
        mixed = self._unified.mixed
        types = {name: mixed[name] for name in mixed.keys() & names} if mixed else {}
        wanted = Wanted(names.tolist(), names[self._has_levels[columns]].tolist(), types)
        return call(read_spans, spans, wanted, self._filter)

    def text_sizes(self, columns: np.ndarray, spelled_out: bool) -> TextSizes | None:
        schema = self.schema.take(columns[self.schema.scales[columns] >= Scale.TEXT])
        names = tuple(
            name
            for name, data_type in zip(schema.names, schema.types, strict=True)
            if name not in self._unified.in_folders and not pa.types.is_dictionary(data_type)
        )
        if not names or not self.bounds[-1]:
            return None
        if (names, spelled_out) not in self._text_sizes:
            self._text_sizes[names, spelled_out] = self._measured_text(names, spelled_out)
        return self._text_sizes[names, spelled_out]

    def _measured_text(self, names: tuple[str, ...], spelled_out: bool) -> TextSizes:
        """A footer tells what text takes as a dictionary. Spelled out it may take far more, so then it is measured."""
        chosen = set(names)
        found = [_stated_sizes(group, chosen) for group in self._groups]
        places = [place for place, group in enumerate(self._groups) if not chosen.isdisjoint(group.part.plain_text)]
        if spelled_out:
            places = sorted({*places, *np.linspace(0, len(found) - 1, _GROUPS_SAMPLED).astype(int).tolist()})
        # No value is longer than its whole group, so small data need not be measured.
        most_bytes = sum(group.n_rows * group.footer.group_bytes[group.number] for group in self._groups)
        if places and most_bytes > plan.text_block_bytes():
            groups = [self._groups[place] for place in places]
            tasks = (call(measure_text, part, numbers, list(names)) for part, numbers in _in_tasks(groups))
            measured = [text_sizes for results in Graph().run("weigh", tasks) for text_sizes in results]
            if spelled_out:
                per_row = max(
                    text_sizes.n_bytes.sum() // max(text_sizes.n_rows.sum(), STRETCH_ROWS) for text_sizes in measured
                )
                found = [TextSizes(sizes.n_rows, np.maximum(sizes.n_bytes, per_row * sizes.n_rows)) for sizes in found]
            for place, text_sizes in zip(places, measured, strict=True):
                found[place] = text_sizes
        # The rows that pass a filter may be the long ones, so they are taken to have all the text.
        heights = [
            np.diff(offsets_of(text_sizes.n_rows) * n_passing // text_sizes.n_rows.sum())
            for text_sizes, n_passing in zip(found, np.diff(self.bounds), strict=True)
        ]
        return TextSizes(np.concatenate(heights), np.concatenate([text_sizes.n_bytes for text_sizes in found]))


def _stated_sizes(group: _Group, names: set[str]) -> TextSizes:
    long_text = group.footer.long_text
    n_bytes = sum(long_text[name][group.number] for name in names.intersection(long_text))
    return TextSizes(np.array([group.n_rows]), np.array([n_bytes]))


def _in_tasks(groups: list[_Group]) -> Iterator[tuple[Part, list[int]]]:
    """The groups of each file, in runs of enough rows to be worth an opening."""
    height = plan.items_per_task(1, blocks=1 / 8)
    for part, run in groupby(groups, key=lambda group: group.part):
        file_groups = list(run)
        tasks = offsets_of([group.n_rows for group in file_groups])[:-1] // height
        numbers = np.array([group.number for group in file_groups])
        for some in np.split(numbers, np.flatnonzero(np.diff(tasks)) + 1):
            yield part, some.tolist()
