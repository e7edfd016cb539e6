"""From the signs of a column to its type, and from its cells to values."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfs.formats.csv.spelling import GAP, UNIT, Sign, is_in, written_times


class Form(IntEnum):
    INTEGER = 0
    PLAIN = 1
    POINT = 2
    COMMA = 3
    BOOLEAN = 4
    DATE = 5
    TIME = 6
    ZONED = 7
    DAY_FIRST = 8
    MONTH_FIRST = 9
    TEXT = 10
    VERBATIM = 11  # text in which only an empty cell is missing
    LEVELS = 12  # the same, and declared to be nominal
    UNCLEAR_MARK = 13
    UNCLEAR_ORDER = 14


_TYPES = (
    *(pa.int64(), pa.float64(), pa.float64(), pa.float64(), pa.bool_()),
    *(pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.date32(), pa.date32()),
    *(pa.large_string(), pa.large_string(), pa.dictionary(pa.int32(), pa.large_string())),
)


@dataclass(frozen=True)
class Conventions:
    """What one file may spell otherwise than another. None is not known."""

    decimal: str | None = None
    dayfirst: bool | None = None

    @classmethod
    def shown_by(cls, forms: np.ndarray, signs: np.ndarray) -> "Conventions":
        marked = forms[(signs & int(Sign.POINT | Sign.COMMA) > 0) & (forms <= Form.COMMA)]
        ordered = forms[(signs & int(Sign.TWO_WAYS) > 0) & np.isin(forms, [Form.DAY_FIRST, Form.MONTH_FIRST])]
        decimals = {"," if form == Form.COMMA else "." for form in np.unique(marked)}
        orders = {bool(form == Form.DAY_FIRST) for form in np.unique(ordered)}
        return cls(decimals.pop() if len(decimals) == 1 else None, orders.pop() if len(orders) == 1 else None)


def forms_of(
    signs: np.ndarray, voters: np.ndarray, given: Conventions, in_doubt: Conventions, semicolons: bool
) -> np.ndarray:
    """For each column. Where 1,234 or 01/02/2024 could be read both ways, the columns in `voters` decide."""

    def has(sign: Sign) -> np.ndarray:
        return signs & int(sign) > 0

    point, comma = _decimal_marks(signs, voters, given.decimal, in_doubt.decimal, semicolons)
    day_first, month_first = _orders(signs, voters, given.dayfirst, in_doubt.dayfirst)
    marked = has(Sign.POINT | Sign.COMMA)
    choices = {
        Form.PLAIN: signs == 0,
        Form.INTEGER: ~has(Sign.NOT_INTEGER),
        Form.UNCLEAR_MARK: point & comma & marked,
        Form.COMMA: comma & marked,
        Form.POINT: point | comma,
        Form.BOOLEAN: ~has(Sign.NOT_BOOLEAN),
        Form.DATE: ~has(Sign.NOT_DATE),
        Form.TIME: ~has(Sign.NOT_TIME),
        Form.ZONED: ~has(Sign.NOT_ZONED),
        Form.UNCLEAR_ORDER: day_first & month_first & has(Sign.TWO_WAYS),
        Form.DAY_FIRST: day_first,
        Form.MONTH_FIRST: month_first,
    }
    forms = np.select(list(choices.values()), list(choices), Form.TEXT)
    return np.where((forms == Form.POINT) & ~has(Sign.NOT_PLAIN), Form.PLAIN, forms)


def _decimal_marks(
    signs: np.ndarray, voters: np.ndarray, given: str | None, in_doubt: str | None, semicolons: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Which columns may be read with a point, and which with a comma."""
    point = signs & int(Sign.NOT_POINT) == 0
    comma = signs & int(Sign.NOT_COMMA) == 0
    for_point = (point & ~comma & voters).any()
    for_comma = (comma & ~point & voters).any()
    if given is not None:
        return point & (given == "."), comma & (given == ",")
    if in_doubt is not None and (for_point == for_comma or for_point == (in_doubt == ".")):
        return (point, comma & ~point) if in_doubt == "." else (point & ~comma, comma)
    if for_point and not for_comma:
        return point, comma & ~point
    if for_comma and not for_point:
        # Spreadsheets write semicolons where the comma is the decimal mark. Elsewhere, 1.234 stays in doubt.
        return point & ~(comma & (semicolons | (signs & int(Sign.POINT) == 0))), comma
    if not semicolons and not for_comma:
        return point, comma & ((signs & int(Sign.COMMA) > 0) | ~point)
    return point, comma


def _orders(
    signs: np.ndarray, voters: np.ndarray, given: bool | None, in_doubt: bool | None
) -> tuple[np.ndarray, np.ndarray]:
    """Which columns may be read with the day first, and which with the month."""
    day_first = signs & int(Sign.NOT_DAY_FIRST) == 0
    month_first = signs & int(Sign.NOT_MONTH_FIRST) == 0
    if given is not None:
        return day_first & given, month_first & (not given)
    for_day = (day_first & ~month_first & voters).any()
    usual = for_day if for_day != (month_first & ~day_first & voters).any() else in_doubt
    if usual is None:
        return day_first, month_first
    return (day_first, month_first & ~day_first) if usual else (day_first & ~month_first, month_first)


@dataclass(frozen=True)
class Converter:
    form: Form
    missing_values: tuple[str, ...]
    has_clock: bool = False

    @property
    def type(self) -> pa.DataType:
        return pa.timestamp("us") if self.has_clock else _TYPES[self.form]

    def __call__(self, cells: pa.Array) -> pa.Array:
        cells = pc.if_else(is_in(cells, self.missing_values if self.form < Form.VERBATIM else [""]), None, cells)
        if self.form in (Form.DAY_FIRST, Form.MONTH_FIRST):
            return written_times(cells, self.form == Form.DAY_FIRST).cast(self.type)
        if self.form in (Form.POINT, Form.COMMA):
            is_percent = pc.match_substring(cells, "%")
            cells = pc.replace_substring_regex(cells, f"{UNIT}|[){GAP}{',' if self.form == Form.POINT else '.'}]", "")
            cells = pc.replace_substring_regex(pc.replace_substring(cells, ",", "."), "[(\N{MINUS SIGN}]", "-")
            cells = pc.replace_substring_regex(cells, "^(.+)-$", r"-\1")
            cells = pc.if_else(is_percent, pc.binary_join_element_wise(cells, "e-2", ""), cells)
        return cells.cast(pa.large_string() if self.form >= Form.TEXT else self.type)
