"""When each row happened, as a number that sorts as its time does, and the periods that the rows fall in."""

import re
from itertools import pairwise

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dfs.counting.codes.blocks import CodeBlock
from dfs.counting.codes.columns import CodeColumns
from dfs.counting.sample import Sample
from dfs.counting.target.quantity import Quantity
from dfs.data.columns import Columns
from dfs.data.schema import Scale, plain
from dfs.encoding.values import as_numbers
from dfs.errors import InputError, warn
from dfs.formats.text.dates import as_times
from dfs.runtime.graph import Graph, call, persist

_WAY_OUT = "Give dates, numbers, or text that starts with the year, as 2024-01-31 and 2024Q1 do."
_YEAR_FIRST = (
    r"(?P<year>\d{4})(?:[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?)?"
    r"(?:[T ](?P<hour>\d\d):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6})\d*)?)?"
    r"(?P<zone>Z|[+-]\d\d:?\d\d)?)?"
)
_PART_OF_A_YEAR = r"^(?P<year>\d{4})-?(?:Q(?P<quarter>[1-4])|W(?P<week>[0-5]\d))$"
_SECONDS_PER_DAY = 86_400


def times_of(column: Columns, row_bounds: np.ndarray) -> da.Array:
    """Floats on the workers, with NaN where the time is missing."""
    column.check_scorable(_WAY_OUT)
    graph = Graph()
    is_text = column.scales[0] == Scale.TEXT or bool(column.sparsity and column.sparsity.levels)
    tasks = [call(_times, column.table(graph, *band), is_text) for band in pairwise(row_bounds.tolist())]
    return persist(graph.array("times", tasks, [np.diff(row_bounds).tolist()], np.float64))[0]


def even_periods(sizes: np.ndarray, n_periods: int) -> np.ndarray:
    """From the rows of each distinct time, rising, to its period from 0. A time goes where its middle row would."""
    if len(sizes) < 2:
        raise InputError("No row has a later time than another. Choose another column for the time.")
    if len(sizes) <= n_periods:
        return np.arange(len(sizes))
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.unique((middles * n_periods).astype(int), return_inverse=True)[1]


def periods_of(column: Columns, row_bounds: np.ndarray, n_periods: int) -> tuple[CodeColumns, list[tuple[str, str]]]:
    """The period of each row as a variable on the workers, and the first and the last time of each period."""
    times = Quantity.of(times_of(column, row_bounds), None)
    _, counts = times.counted(Sample(None, column.n_rows))
    seen = np.flatnonzero(counts)
    periods = times.grouped(seen, np.diff(even_periods(counts[seen], n_periods)) > 0)
    if n_missing := column.n_rows - counts.sum():
        warn(f"{n_missing:,} of {column.n_rows:,} rows have no time, and are in no period.")

    graph = Graph()
    tasks = (
        call(
            _ends,
            column.table(graph, *rows),
            graph.chunk(times.values, band),
            periods.binned(graph, band, 0, periods.columns),
        )
        for band, rows in enumerate(pairwise(row_bounds.tolist()))
    )
    ends = pd.concat(graph.run("times", tasks)).sort_values("time", kind="stable").groupby("period")["text"]
    return periods, list(zip(ends.first(), ends.last(), strict=True))


def _ends(table: pa.Table, times: np.ndarray, periods: CodeBlock) -> pd.DataFrame:
    """The rows of a band that are the first or the last of their period."""
    rows = pd.DataFrame({"period": periods.bins(np.array([0]), None)[0], "time": times}).dropna()
    by_period = rows.groupby("period")["time"]
    rows = rows.loc[np.union1d(by_period.idxmin(), by_period.idxmax())]
    values = table.column(0).take(rows.index.to_numpy(int))
    text = values.cast(plain(values.type)).cast(pa.string()).to_pylist()
    return rows.assign(text=[re.sub(r" 00:00:00(\.0+)?$|(?<=:\d\d)\.0+$", "", each) for each in text])


def _times(table: pa.Table, is_text: bool) -> np.ndarray:
    column = table.column(0)
    if not is_text:
        return as_numbers(column).astype(np.float64)
    text = column.cast(plain(column.type)).cast(pa.string()).combine_chunks()
    parts = pc.extract_regex(text, _PART_OF_A_YEAR)
    year, quarter, week = parts.flatten()
    seconds = as_numbers(pa.chunked_array([as_times(pc.coalesce(year, text), [_YEAR_FIRST], 0)]))
    for value in text.filter(np.isnan(seconds)).drop_null()[:1].to_pylist():
        raise InputError(f"The time {table.column_names[0]!r} has {value[:80]!r}, whose order is not known. {_WAY_OUT}")
    for number, n_days in ((quarter, 91), (week, 7)):
        n_before = pc.if_else(pc.equal(number, ""), None, number).fill_null("1").cast(pa.int64()).to_numpy() - 1
        seconds = seconds + n_before * n_days * _SECONDS_PER_DAY
    return seconds
