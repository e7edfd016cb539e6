"""Conditions on rows, spelled as pyarrow and Dask spell them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import time
from decimal import Decimal
from functools import partial, reduce
from itertools import pairwise
from numbers import Real
from operator import and_, getitem, or_
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from dask.task_spec import Task

from dfs.data.blocks import cut, stack
from dfs.data.columns import Columns
from dfs.data.scalars import comparable, comparable_type, infinite_ticks, interval_text, is_period
from dfs.data.schema import Schema, cast, plain
from dfs.data.source import Source
from dfs.errors import InputError
from dfs.kernels.ragged import offsets_of
from dfs.runtime.graph import Graph, call, gathered

Filters = Sequence[tuple[str, str, Any]] | Sequence[Sequence[tuple[str, str, Any]]]


@dataclass(frozen=True)
class Filter:
    expression: pc.Expression
    schema: pa.Schema
    given: str

    def passing(self, table: pa.Table) -> np.ndarray:
        """The positions of the rows that pass."""
        columns = (comparable(cast(table[field.name], field.type)) for field in self.schema)
        tested = pa.table([cast(column, _tested_type(column.type)) for column in columns], names=self.schema.names)
        numbered = tested.append_column("\0row", pa.array(np.arange(len(table))))
        try:
            return np.sort(numbered.filter(self.expression)["\0row"].to_numpy())
        except pa.ArrowException as error:
            raise _unusable(self.given, error) from error


def parse_filters(filters: Filters | None, schema: Schema) -> Filter | None:
    try:
        if filters is None or len(filters) == 0:
            return None
        alternatives: Any = [filters] if isinstance(filters[0][0], str) else filters
        names = dict.fromkeys(name for conditions in alternatives for name, _, _ in conditions)
        tested = pa.schema(
            (field.name, plain(field.type)) for field in schema.take(schema.locate(names, "filters")).arrow
        )
        terms = ([_condition(tested.field(name), *rest) for name, *rest in conditions] for conditions in alternatives)
        parsed = Filter(reduce(or_, (reduce(and_, conditions) for conditions in terms)), tested, repr(filters))
        parsed.passing(tested.empty_table())
    except InputError:
        raise
    except (pa.ArrowException, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise _unusable(repr(filters), error) from error
    return parsed


def _unusable(filters: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot apply filters={filters}: {str(error).splitlines()[0]}. "
        "Give a list of (column, operator, value), each value of its column's type."
    )


def _tested_type(data_type: pa.DataType) -> pa.DataType:
    """Arrow lacks some comparisons of its narrowest types."""
    if pa.types.is_decimal(data_type) and data_type.bit_width < 128:
        return pa.decimal128(data_type.precision, data_type.scale)
    return pa.float32() if pa.types.is_float16(data_type) else data_type


def _condition(field: pa.Field, operator: str, value: Any) -> pc.Expression:
    if operator in ("in", "not in"):
        if isinstance(value, str | bytes) or not isinstance(value, Iterable):
            raise TypeError(f"{operator!r} takes a list of values")
        value = [_as_type(item, field.type) for item in value]
        if pa.types.is_integer(field.type):
            spans = (_integers("==", item, field.type) if item is not None else (None, None) for item in value)
            value = pa.array([low for low, high in spans if low == high], field.type)
        elif any(isinstance(item, pa.Scalar) for item in value):
            value = pa.array([pa.scalar(item, comparable_type(field.type)) for item in value])
    elif value is None:
        if operator not in ("=", "==", "!="):
            raise TypeError("None goes only with == and !=")
        missing = pc.field(field.name).is_null(nan_is_null=True)
        return ~missing if operator == "!=" else missing
    else:
        value = _as_type(value, field.type)
        # Arrow would make integers floats, or signed, and then find them too large.
        if pa.types.is_integer(field.type):
            low, high = (pa.scalar(end, field.type) for end in _integers(operator, value, field.type))
            within = (pc.field(field.name) >= low) & (pc.field(field.name) <= high)
            return ~within if operator == "!=" else within
    return pq.filters_to_expression([(field.name, operator, value)])


def _integers(operator: str, value: Any, data_type: pa.DataType) -> tuple[int, int]:
    """The first and the last of a type that pass, or that fail for ``!=``. If none does, the first is the higher."""
    limits = np.iinfo(data_type.to_pandas_dtype())
    value = min(max(value.item() if isinstance(value, np.generic) else value, limits.min - 1), limits.max + 1)
    below = math.floor(value)
    above = math.ceil(value)
    spans = {
        "<": (limits.min, above - 1),
        "<=": (limits.min, below),
        ">": (below + 1, limits.max),
        ">=": (above, limits.max),
    }
    if operator not in (*spans, "=", "==", "!="):
        raise ValueError(f"{operator!r} is not an operator")
    low, high = spans.get(operator, (above, below))
    low = max(low, limits.min)
    high = min(high, limits.max)
    return (low, high) if low <= high else (1, 0)


def _as_type(value: Any, data_type: pa.DataType) -> Any:
    """Text, as a command line gives it, stands for a value of the column's type."""
    if value is not None and comparable_type(data_type) != data_type:
        return _as_type(_as_comparable(value, data_type), comparable_type(data_type))
    if pa.types.is_floating(data_type) and isinstance(value, str | Real):  # 0.1 is another number in float32
        return pa.scalar(float(value)).cast(data_type).cast(pa.float64()).as_py()
    if pa.types.is_decimal(data_type) and isinstance(value, Real):  # As floats, 0.35 would not equal 0.35.
        return Decimal(str(value))
    if not isinstance(value, str):
        return value
    if pa.types.is_integer(data_type):
        with suppress(ValueError):
            return int(value)
        return float(value)
    if pa.types.is_temporal(data_type) and value in ("infinity", "-infinity"):
        return pa.scalar(infinite_ticks(data_type) * (1 if value == "infinity" else -1), data_type)
    if pa.types.is_time(data_type):
        return time.fromisoformat(value)
    if pa.types.is_duration(data_type):
        return pd.Timedelta(value)
    if getattr(data_type, "tz", None) and not re.search(r"[T ].*[Z+-]", value):
        return pd.Timestamp(pa.scalar(value).cast(pa.timestamp("us")).as_py(), tz=data_type.tz).to_pydatetime()
    return pa.scalar(value).cast(data_type).as_py()


def _as_comparable(value: Any, data_type: pa.DataType) -> Any:
    """A value for a column that is compared as another type, as `comparable` would give it."""
    if isinstance(data_type, pa.UuidType):
        return str(UUID(bytes=value) if isinstance(value, bytes) else UUID(str(value)))
    if isinstance(value, pd.Interval):
        ends = pa.array([{"left": value.left, "right": value.right}], data_type.storage_type)
        return interval_text(ends[0].as_py(), value.closed)
    if isinstance(value, pd.Period) or (isinstance(value, str) and is_period(data_type)):
        return pd.Period(value).start_time
    return value


def filtered(columns: Columns, row_filter: Filter | None) -> Columns:
    """The rows that pass, for a format that has no quicker way. One pass counts them."""
    if row_filter is None:
        return columns
    tested = columns[columns.schema.locate(row_filter.schema.names, "filters")]

    def passing(graph: Graph, start: int, stop: int) -> Task:
        return call(row_filter.passing, tested.table(graph, start, stop))

    return only_rows(columns, passing)


def only_rows(columns: Columns, passing: Callable[[Graph, int, int], Task]) -> Columns:
    """`passing` gives the places of the wanted rows in each stored piece of the first source."""
    graph = Graph()
    pieces = columns.sources[0].bounds
    tasks = (call(len, passing(graph, *piece) if piece[0] < piece[1] else ()) for piece in pairwise(pieces))
    bounds = offsets_of(graph.run("filter", tasks))
    sources = tuple(_Filtered(source, passing, pieces, bounds) for source in columns.sources)
    return Columns(sources, columns.source_numbers, columns.indices)


class _Filtered(Source):
    def __init__(
        self, source: Source, passing: Callable[[Graph, int, int], Task], pieces: np.ndarray, bounds: np.ndarray
    ) -> None:
        self._source = source
        self._stored_bounds = pieces
        self._passing = passing
        self._bounds = bounds
        self.schema = source.schema
        self.sparsity = source.sparsity
        self.origins = source.origins
        self.named = source.named
        self.in_memory = source.in_memory
        self.seekable = False

    @property
    def bounds(self) -> np.ndarray:
        return self._bounds

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        parts = []
        for piece, rows in self.pieces(start, stop):
            stored = self._stored_bounds[piece : piece + 2].tolist()
            passing = graph.once((self._passing, piece), "filter", partial(self._passing, graph, *stored))
            parts.append(
                call(cut, self._source.read(graph, stored[0], stored[1], columns), call(getitem, passing, rows))
            )
        return call(stack, gathered(parts))

    def covering(self, names: np.ndarray) -> Source:
        wider = self._source.covering(names)
        return self if wider is self._source else _Filtered(wider, self._passing, self._stored_bounds, self._bounds)

    def band_height(self, n_columns: int) -> int:
        return self._source.band_height(n_columns)
