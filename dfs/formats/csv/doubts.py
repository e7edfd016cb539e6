"""A closer look at columns that are mostly numbers or dates, but not plainly so."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfs.formats.csv.source import Tables
from dfs.formats.csv.spelling import MARK, UNIT, Sign, signs_of
from dfs.kernels.ragged import offsets_of

_MOST_MARKS = 5
_FEW_VALUES = 32
_MANY_NUMBERS = 10
_MOSTLY = 0.9
_ALL_BUT_A_FEW = 0.99
_WAYS_TO_READ = (Sign.NOT_POINT, Sign.NOT_COMMA, Sign.NOT_DAY_FIRST, Sign.NOT_MONTH_FIRST, Sign.NOT_ZONED)


class Cell(NamedTuple):
    row: int
    text: str


@dataclass
class Census:
    """Of the cells of one column that are not missing. Its sets stop growing once they are large enough to decide."""

    rows: Counter[int] = field(default_factory=Counter)
    """By their signs."""
    firsts: dict[int, Cell] = field(default_factory=dict)
    words: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)
    units: dict[str, Cell] = field(default_factory=dict)

    def add(self, later: "Census", first_row: int) -> None:
        self.rows += later.rows
        self.firsts = {signs: Cell(first_row + row, text) for signs, (row, text) in later.firsts.items()} | self.firsts
        self.units = {unit: Cell(first_row + row, text) for unit, (row, text) in later.units.items()} | self.units
        self.words |= later.words if len(self.words) <= _MOST_MARKS else set()
        self.values |= later.values if len(self.values) <= _FEW_VALUES else set()

    @property
    def has_few_values(self) -> bool:
        return len(self.values) <= _FEW_VALUES

    @property
    def signs_without_words(self) -> int:
        return reduce(or_, (signs for signs in self.rows if not _is_word(signs)), 0)

    def n_rows(self, lacking: int = 0) -> int:
        """Of those that are no words, and have none of some signs."""
        return sum(n_rows for signs, n_rows in self.rows.items() if not _is_word(signs) and not signs & lacking)

    def first(self, sign: int) -> Cell:
        return min(cell for signs, cell in self.firsts.items() if signs & sign)

    def marks(self, is_of_numbers: bool) -> list[str]:
        """The words, if they are plainly there for missing values. It may be known that the column `is_of_numbers`."""
        if len(self.words) > _MOST_MARKS:
            return []
        are_usual = all(re.fullmatch(MARK, word) for word in self.words)
        # Among a few whole numbers, another word is a level, as X is among the chromosomes.
        if not self.has_few_values or (are_usual and (is_of_numbers or self.n_rows() >= _MANY_NUMBERS)):
            return sorted(self.words)
        return []

    @property
    def way_to_read(self) -> Sign:
        """The sign that the fewest cells have, of those that rule out a type."""
        return max(_WAYS_TO_READ, key=self.n_rows)

    @property
    def is_spoilt(self) -> bool:
        """Whether a few cells with digits in them keep it from being read."""
        n_readable = self.n_rows(self.way_to_read)
        least = _ALL_BUT_A_FEW if self.has_few_values else _MOSTLY
        return _MANY_NUMBERS <= n_readable < self.n_rows() and n_readable >= least * self.rows.total()

    @property
    def odd_cell(self) -> Cell:
        odd = [cell for signs, cell in self.firsts.items() if signs & self.way_to_read and not _is_word(signs)]
        return min(odd or [cell for signs, cell in self.firsts.items() if _is_word(signs)] or self.firsts.values())

    @property
    def is_mostly_numeric(self) -> bool:
        return 2 * sum(n_rows for signs, n_rows in self.rows.items() if signs & Sign.NUMERIC) >= self.rows.total()


def censuses_of(tables: Tables, columns: list[int]) -> dict[int, Census]:
    found = {column: Census() for column in columns}
    if columns:
        by_span = tables.each(_censuses, columns, tables.parser.missing_values)
        for first_row, parts in zip(offsets_of(tables.n_rows).tolist(), by_span, strict=False):
            for census, part in zip(found.values(), parts, strict=True):
                census.add(part, first_row)
    return found


def _is_word(signs: int) -> bool:
    """Infinity has no digit either."""
    return bool(signs & Sign.WORD and signs & Sign.NOT_PLAIN)


def _censuses(table: pa.Table, columns: list[int], missing_values: list[str]) -> list[Census]:
    arrays = [table.column(column).chunk(0) for column in columns]
    distinct = pa.concat_arrays([cells.dictionary for cells in arrays])
    signs = np.split(signs_of(distinct, missing_values), offsets_of([len(cells.dictionary) for cells in arrays])[1:-1])
    return [_census(cells, of_cells) for cells, of_cells in zip(arrays, signs, strict=True)]


def _census(cells: pa.DictionaryArray, signs: np.ndarray) -> Census:
    indices = cells.indices.to_numpy()
    distinct = cells.dictionary

    def first(place: int) -> Cell:
        """Arrow lists the distinct cells as it meets them."""
        return Cell(int(np.argmax(indices == place)), distinct[place].as_py()[:80])

    kinds, places, which = np.unique(signs, return_index=True, return_inverse=True)
    n_rows = np.bincount(which[indices], minlength=len(kinds))
    filled = [(int(kind), int(place), int(n)) for kind, place, n in zip(kinds, places, n_rows, strict=True) if kind]
    is_word = np.array([_is_word(int(kind)) for kind in kinds], bool)[which]
    numbers = np.flatnonzero((signs > 0) & ((signs & int(Sign.NOT_POINT) == 0) | (signs & int(Sign.NOT_COMMA) == 0)))
    units = pc.extract_regex(distinct.take(numbers), f"(?P<unit>{UNIT})").field(0).fill_null("")
    return Census(
        rows=Counter({kind: n for kind, _, n in filled}),
        firsts={kind: first(place) for kind, place, _ in filled},
        words=set(distinct.filter(is_word)[: _MOST_MARKS + 1].to_pylist()),
        values=set(distinct.filter(~is_word & (signs > 0))[: _FEW_VALUES + 1].to_pylist()),
        units={unit: first(int(numbers[units.index(unit).as_py()])) for unit in units.unique().to_pylist()},
    )
