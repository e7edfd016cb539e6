"""What each cell of a CSV file could be. Every cell has a say in its column's type, so no block changes that."""

from collections.abc import Sequence
from enum import IntFlag, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfs.formats.text.dates import MONTH_NAMES, as_times

MISSING_VALUES = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?")
MARK = (
    "(?i:[-\N{EN DASH}\N{EM DASH}.?*/_]+|" + r"n[./ ]?[ad]\.?|k\.? ?a\.?|missing|unknown|none|null|nil|#[a-z/0]+[!?]?)"
)
"""What people and spreadsheets put among numbers for a missing one."""


class Sign(IntFlag):
    """What a cell rules out, or shows. A column has the signs of all its cells."""

    NOT_INTEGER = auto()
    NOT_PLAIN = auto()
    NOT_POINT = auto()  # a number with a decimal point, perhaps with a unit and its thousands grouped
    NOT_COMMA = auto()
    NOT_BOOLEAN = auto()
    NOT_DATE = auto()
    NOT_TIME = auto()
    NOT_ZONED = auto()
    NOT_DAY_FIRST = auto()  # a date in any spelling, if a day comes before its month
    NOT_MONTH_FIRST = auto()
    TWO_WAYS = auto()  # a date that the order changes
    CLOCK = auto()
    NUMERIC = auto()  # to a person, whether or not it can be read
    WORD = auto()  # without a digit, or a `MARK`
    POINT = auto()
    COMMA = auto()
    UNIT = auto()
    PADDED = auto()  # digits with a zero in front
    CODE = auto()  # other digits that an integer would not spell back
    LABEL = auto()  # the same of another number, such as 1.10 or 2E3
    LONG = auto()  # an integer that a float may round


NOT_ISO = Sign.NOT_DATE | Sign.NOT_TIME | Sign.NOT_ZONED
NOT_WRITTEN = Sign.NOT_DAY_FIRST | Sign.NOT_MONTH_FIRST
GAP = r"\s\x{a0}\x{202f}'\x{2019}"
UNIT = r"%|[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR"

_BLANKS = r"[\s\x{a0}\x{202f}]*"
_MINUS = r"[+\x{2212}-]?"
_EXPONENT = r"([eE][+-]?\d+)?"
_WORDS = "(?i:inf|infinity|nan)"
_DAY = r"\d{4}-\d\d-\d\d"
_HOUR = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6})\d{0,3})?)?"
    r" ?(?P<half>[AaPp][Mm])?)?"
)
_FIRST_YEAR = 1969  # POSIX and pandas take two digits so.
_LONGEST = 64
_NINES = np.frombuffer(bytes.maketrans(b"0123456789", b"9" * 10), np.uint8)


def _number(decimal: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{other}{GAP}]\d\d\d?)*[{other}{GAP}]\d\d\d"
    digits = rf"(({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+)"
    unit = f"{_BLANKS}({UNIT}){_BLANKS}"
    amount = rf"({grouped}|\d+)[{decimal}]\d+"  # Without its decimals, (12) or 12- may as well be a label.
    forms = [
        f"{_MINUS}({digits}{_EXPONENT}|{_WORDS}|{unit}{digits}|{digits}{unit})",
        f"{unit}{_MINUS}{digits}",
        # Accountants bracket a loss, or put its sign last.
        rf"\(({unit}{digits}|{digits}{unit}|{amount})\)|{unit}\({digits}\)|{amount}-",
    ]
    return f"{_BLANKS}({'|'.join(forms)}){_BLANKS}"


_DATE_LIKE = (
    rf"(\d{{1,4}}[/.-]\d{{1,2}}[/.-]\d{{1,4}}|(\d\d?[ ./-]+{MONTH_NAMES}\.?|{MONTH_NAMES}\.?[ -]\d\d?),?[ /-]\d{{2,4}})"
    r"((T|,? +)\d.{0,24})?"
)
_LOOKS_NUMERIC = "|".join(
    [
        r"""[\s'="(]*[+\x{2212}-]?\s*([A-Z]{3} ?|[A-Z]{0,2}\p{Sc})?[\s\x{a0}(]*[+-]?[.,]?"""
        rf"\p{{Nd}}[\p{{Nd}}.,{GAP}]*([eEdD][+-]?\d+)?"
        rf"""\s*({UNIT}| \S{{1,10}})?[\s")-]*""",
        r"[<>] ?\d*[.,]\d+",
        r"\d\d?:\d\d(:\d\d)?( ?[AP]M)?",
        _DATE_LIKE,
    ]
)
_UNLESS = {
    Sign.NOT_INTEGER: r"-?\d{1,18}",
    Sign.NOT_PLAIN: rf"[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|{_WORDS})",
    Sign.NOT_POINT: _number(".", ","),
    Sign.NOT_COMMA: _number(",", "."),
    Sign.NOT_BOOLEAN: "(?i:true|false)",
    Sign.NOT_DATE: _DAY,
    Sign.NOT_TIME: f"{_DAY}({_HOUR})?",
    Sign.NOT_ZONED: rf"{_DAY}{_HOUR}(Z|[+-]\d\d:?\d\d)",
    NOT_WRITTEN: _DATE_LIKE,
}
_IF = {
    Sign.NUMERIC: _LOOKS_NUMERIC,
    Sign.WORD: r"\P{Nd}*|#DIV/\d!",
    Sign.CLOCK: ".*:.*",
    Sign.POINT: r"[^.]*\..*",
    Sign.COMMA: "[^,]*,.*",
    Sign.UNIT: f".*({UNIT}).*",
    Sign.PADDED: r"0\d+",
    Sign.CODE: r"0\d+|\+\d+|-?\d{19,}",
    Sign.LONG: r"\s*-?\d{16,}\s*",
    Sign.LABEL: rf".*[.,]\d+0|0\d.*|\d+[eE]\d+|.*\d[{GAP}]\d.*|.*[.,].*[.,].*",
}
_OF_A_DOCUMENT = sum(_UNLESS) | Sign.WORD


def signs_of(cells: pa.Array, missing_values: Sequence[str]) -> np.ndarray:
    """For each cell. A missing one has none."""
    signs = np.full(len(cells), int(_OF_A_DOCUMENT), np.int32)
    is_short = pc.binary_length(cells).to_numpy() <= _LONGEST
    signs[is_short] = _of_short_cells(cells.filter(is_short).cast(pa.large_string()))
    signs[is_in(cells, missing_values).to_numpy(zero_copy_only=False)] = 0
    return signs


def written_times(cells: pa.Array, dayfirst: bool) -> pa.Array:
    """Null where a cell is no date."""
    first, second = ("day", "month") if dayfirst else ("month", "day")
    dates = [
        r"(?P<year>\d{4})[/.-](?P<month>\d\d?)[/.-](?P<day>\d\d?)",
        rf"(?P<{first}>\d\d?)[/.-](?P<{second}>\d\d?)[/.-](?P<year>\d{{4}})",
        # With a short year and other marks, it may as well be a version or a code.
        rf"(?P<{first}>\d\d?)/(?P<{second}>\d\d?)/(?P<year>\d\d)",
        rf"(?P<{first}>\d\d)\.(?P<{second}>\d\d)\.(?P<year>\d\d)",
        rf"(?P<day>\d\d?)[ ./-]+(?P<month>{MONTH_NAMES})\.?,?[ /-](?P<year>\d\d|\d{{4}})",
        rf"(?P<month>{MONTH_NAMES})\.?[ -](?P<day>\d\d?),?[ -](?P<year>\d\d|\d{{4}})",
    ]
    return as_times(cells, [date + _CLOCK for date in dates], _FIRST_YEAR)


def is_in(cells: pa.Array, marks: Sequence[str]) -> pa.Array:
    return pc.is_in(cells, pa.array(marks, cells.type))


def _of_short_cells(cells: pa.Array) -> np.ndarray:
    # With its digits as nines, a column of numbers has few distinct cells, and only those are matched.
    offsets = np.frombuffer(cells.buffers()[1], np.int64)[: len(cells) + 1]
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    nines = _NINES.take(data)
    # Zeros tell most at the ends of a cell.
    for ends in (offsets[:-1], offsets[:-1] + 1, offsets[:-1] + 2, offsets[1:] - 1):
        ends = ends[(ends >= 0) & (ends < len(data))]
        nines[ends[data[ends] == ord("0")]] = ord("0")
    shapes = pa.LargeStringArray.from_buffers(len(cells), cells.buffers()[1], pa.py_buffer(nines)).dictionary_encode()
    signs = np.zeros(len(shapes.dictionary), np.int32)
    for sign, pattern in (_UNLESS | _IF).items():
        matched = pc.match_substring_regex(shapes.dictionary, f"^({pattern})$").to_numpy(zero_copy_only=False)
        signs[matched == (sign in _IF)] |= int(sign)
    signs = signs.take(shapes.indices.to_numpy())
    if len(dates := np.flatnonzero(signs & int(NOT_WRITTEN) == 0)):
        signs[dates] |= _of_dates(cells.take(dates), signs[dates])
    return signs


def _of_dates(cells: pa.Array, signs: np.ndarray) -> np.ndarray:
    """2024-02-30 has the shape of a date."""
    is_zoned = signs & int(Sign.NOT_ZONED) == 0
    local = pc.if_else(is_zoned, pc.replace_substring_regex(cells, r"(Z|[+-]\d\d:?\d\d)$", ""), cells)
    day_first = written_times(local, True).to_numpy(zero_copy_only=False)
    is_iso = (signs & int(NOT_ISO)) != int(NOT_ISO)
    month_first = day_first if is_iso.all() else written_times(local, False).to_numpy(zero_copy_only=False)
    return (
        (np.isnat(day_first) | is_zoned) * Sign.NOT_DAY_FIRST
        | (np.isnat(month_first) | is_zoned) * Sign.NOT_MONTH_FIRST
        | np.isnat(day_first) * NOT_ISO
        | (day_first != month_first) * Sign.TWO_WAYS
    ).astype(np.int32)
