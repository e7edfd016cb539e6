"""Column names and types, and what a type says about how to treat a column."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfs.data.scalars import comparable_type, unpacked, unpacked_type
from dfs.errors import InputError, listing, no_such_column

MOST_LEVELS = 4096
"""The most levels of a nominal column or a target, and the most distinct numbers that are told apart exactly."""

MOST_COLUMNS = 50_000_000
"""The widest that a sparse format may claim to be. The driver holds a name and a few numbers for each column."""


class Scale(IntEnum):
    NUMBER = 0  # nominal or numeric, by its values
    QUANTITY = 1  # decimals, dates and times: numeric
    CATEGORY = 2  # booleans and categoricals of numbers: nominal
    TEXT = 3  # nominal
    OTHER = 4  # can be carried along, but not scored


def plain(data_type: pa.DataType) -> pa.DataType:
    """The type of the values, whether or not they are stored in a dictionary, in runs or as views."""
    return unpacked_type(data_type.value_type if pa.types.is_dictionary(data_type) else data_type)


_TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def scale_of(data_type: pa.DataType) -> Scale:
    values = comparable_type(plain(data_type))
    types = pa.types
    if types.is_integer(values) or types.is_floating(values) or types.is_null(values):
        scale = Scale.NUMBER
    elif types.is_decimal(values) or types.is_temporal(values):
        scale = Scale.QUANTITY
    elif types.is_boolean(values):
        scale = Scale.CATEGORY
    else:
        return Scale.TEXT if values in _TEXT_TYPES or types.is_fixed_size_binary(values) else Scale.OTHER
    return Scale.CATEGORY if types.is_dictionary(data_type) else scale


def type_in_words(data_type: pa.DataType) -> str | None:
    """Types that mean the same to a model, such as integers and floats, have one word. A column of nulls has none."""
    values = comparable_type(plain(data_type))
    types = pa.types
    first_that_holds = {
        None: types.is_null(values),
        "boolean": types.is_boolean(values),
        "date": types.is_date(values) or types.is_timestamp(values),
        "time": types.is_time(values),
        "duration": types.is_duration(values),
        "number": scale_of(values) <= Scale.QUANTITY,
        "text": scale_of(values) == Scale.TEXT,
    }
    return next((word for word, holds in first_that_holds.items() if holds), str(values))


def common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """The type that holds the values of both, or None if they clash."""
    if first == second:
        return first
    both = [plain(first), plain(second)]
    if any(map(pa.types.is_decimal, both)):  # Arrow would leave too few digits
        both = [pa.decimal128(20) if pa.types.is_integer(data_type) else data_type for data_type in both]
        both = [pa.float64() if pa.types.is_floating(data_type) else data_type for data_type in both]
    schemas = [pa.schema([("", data_type)]) for data_type in both]
    try:
        values = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None
    return pa.dictionary(pa.int32(), values) if any(map(pa.types.is_dictionary, (first, second))) else values


def cast(column: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray:
    if column.type == data_type:
        return column
    column = unpacked(column)
    if pa.types.is_run_end_encoded(data_type):
        return pc.run_end_encode(cast(column, data_type.value_type), run_end_type=data_type.run_end_type)
    if pa.types.is_dictionary(column.type) and pa.types.is_dictionary(data_type):
        return column.cast(data_type)  # A cast keeps the order of the levels.
    values = column.cast(plain(column.type))
    types = (plain(column.type), plain(data_type))
    if any(map(pa.types.is_decimal, types)) and any(map(pa.types.is_floating, types)):
        values = values.cast(pa.string())  # Arrow's direct cast is not correctly rounded, and varies with the scale
    # Arrow refuses any integer beyond 2**53, even one that a float holds exactly.
    values = values.cast(types[1], safe=not (pa.types.is_integer(types[0]) and pa.types.is_floating(types[1])))
    return (pc.dictionary_encode(values) if pa.types.is_dictionary(data_type) else values).cast(data_type)


def widened(column: pa.ChunkedArray, data_type: pa.DataType, name: str, where: str) -> pa.ChunkedArray:
    """As the type that it has in common with other parts of the data. No value may change."""
    with suppress(pa.ArrowException):
        wide = cast(column, data_type)
        exact = pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)
        if not (exact and pa.types.is_floating(plain(data_type))) or cast(wide, column.type).equals(column):
            return wide
    raise InputError(
        f"Column {name!r} is {plain(column.type)} in {where}, and has a value there that does not fit "
        f"{plain(data_type)}, which the rest of the data calls for. Give it one type, or exclude it."
    )


def is_list(data_type: pa.DataType) -> bool:
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_number(data_type: pa.DataType) -> bool:
    """Whether a NumPy matrix can hold its values."""
    return pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_boolean(data_type)


def objects(items: Iterable[object]) -> np.ndarray:
    return np.fromiter(items, object)


@dataclass(frozen=True, eq=False)
class Numbered(Sequence[str]):
    """The names x0, x1 and so on, which are spelled out only when asked for. Hashed features have millions."""

    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[str]:
        return (f"x{number}" for number in self.numbers.data)

    def __getitem__(self, which: Any) -> Any:
        return Numbered(self.numbers[which]) if isinstance(which, np.ndarray | slice) else f"x{self.numbers[which]}"


@dataclass(frozen=True, eq=False)
class Schema:
    """Three arrays, with an entry for each column."""

    _names: np.ndarray | Numbered
    types: np.ndarray
    scales: np.ndarray

    @cached_property
    def names(self) -> np.ndarray:
        return self._names if isinstance(self._names, np.ndarray) else objects(self._names)

    @classmethod
    def of(cls, names: Iterable[str], types: Sequence[pa.DataType]) -> Self:
        # Wide data has few distinct types, and they come in runs.
        scales = np.empty(len(types), np.int8)
        last = None
        scale = Scale.OTHER
        for column, data_type in enumerate(types):
            if last is None or not data_type.equals(last):
                last = data_type
                scale = scale_of(data_type)
            scales[column] = scale
        return cls(objects(names), objects(types), scales)

    @classmethod
    def uniform(cls, names: Iterable[str], data_type: pa.DataType) -> Self:
        listed = names if isinstance(names, Numbered) else objects(names)
        types = np.broadcast_to(objects([data_type]), len(listed))
        return cls(listed, types, np.full(len(listed), scale_of(data_type), np.int8))

    @classmethod
    def joined(cls, parts: Sequence["Schema"]) -> Self:
        if len(parts) == 1:
            return cls(parts[0]._names, parts[0].types, parts[0].scales)
        fields = ((part.names, part.types, part.scales) for part in parts or [cls.of([], [])])
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def take(self, columns: np.ndarray) -> "Schema":
        scales = self.scales[columns]
        types = np.broadcast_to(self.types[:1], len(scales)) if self._is_uniform else self.types[columns]
        return Schema(self._names[columns], types, scales)

    @property
    def _is_uniform(self) -> bool:
        return self.types.strides == (0,) and len(self.types) > 0

    @property
    def distinct_types(self) -> set[pa.DataType]:
        types = self.types[: 1 if self._is_uniform else None].tolist()
        # By identity first, because hashing a type is slow and wide data repeats a few.
        return set(dict(zip(map(id, types), types, strict=True)).values())

    @property
    def are_dates(self) -> np.ndarray:
        dates = (self.scales == Scale.QUANTITY) | (self.scales == Scale.CATEGORY)
        dates[dates] = [type_in_words(data_type) == "date" for data_type in self.types[dates]]
        return dates

    @cached_property
    def cell_bytes(self) -> int:
        """The most that a value takes in a block, with a guess for any that is no number."""
        return max(
            (-(-data_type.bit_width // 8) if is_number(data_type) else 16 for data_type in self.distinct_types),
            default=1,
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def locate(self, names: Iterable[str], option: str) -> np.ndarray:
        try:
            return np.array([self.positions[name] for name in names], dtype=np.int64)
        except TypeError:
            raise InputError(f"{option} takes names as strings, one for each column.") from None
        except KeyError as error:
            raise no_such_column(error.args[0], option, self.positions) from None

    @cached_property
    def arrow(self) -> pa.Schema:
        return pa.schema(zip(self.names, self.types, strict=True))


def made_unique(names: list[str]) -> list[str]:
    """Symbols of genes repeat. As in anndata, later ones get -1, -2 and so on."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    repeats: dict[str, int] = {}
    unique = []
    for name in names:
        free = name
        while name in repeats and free in taken:
            repeats[name] += 1
            free = f"{name}-{repeats[name]}"
        repeats.setdefault(name, 0)
        taken.add(free)
        unique.append(free)
    return unique


def check_unique(names: Collection[str], where: str) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"{where} has more than one column named {listing(repeated)}. Give each its own name.")
