"""What type the cells of a CSV column spell. Every cell has a say, so the answer is the same for any blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_VALUES = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?")


class Sign(IntFlag):
    """What a cell rules out, or shows. A column has the signs of all its cells."""

    NOT_INTEGER = auto()
    NOT_PLAIN = auto()
    NOT_POINT = auto()  # a number with a decimal point, its thousands perhaps grouped
    NOT_COMMA = auto()
    NOT_BOOLEAN = auto()
    NOT_DATE = auto()
    NOT_TIME = auto()
    NOT_ZONED = auto()
    WORD = auto()
    NUMERIC = auto()  # to a person, whether or not it can be read
    POINT = auto()
    COMMA = auto()
    CODE = auto()  # digits that an integer would not spell back
    LABEL = auto()  # the same of another number, such as 1.10 or 2E3
    LONG = auto()  # an integer that a float may round
    PHRASE = auto()  # three words in a row, or a run of letters in a script that may have no spaces


class Form(IntEnum):
    INTEGER = 0
    PLAIN = 1
    POINT = 2
    COMMA = 3
    BOOLEAN = 4
    DATE = 5
    TIME = 6
    ZONED = 7
    TEXT = 8
    VERBATIM = 9  # text in which only an empty cell is missing
    LEVELS = 10  # the same, and declared to be nominal
    AMBIGUOUS = 11


TYPES = (
    *(pa.int64(), pa.float64(), pa.float64(), pa.float64(), pa.bool_()),
    *(pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")),
    *(pa.large_string(), pa.large_string(), pa.dictionary(pa.int32(), pa.large_string())),
)

_GAP = r"\s\x{a0}\x{202f}'\x{2019}"
_EXPONENT = r"([eE][+-]?\d+)?"
_WORDS = "(?i:inf|infinity|nan)"
_DAY = r"\d{4}-\d\d-\d\d"
_HOUR = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"


def _number(decimal: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{other}{_GAP}]\d\d\d?)*[{other}{_GAP}]\d\d\d"
    digits = rf"(({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"
    return rf"[\s\x{{a0}}]*[+\x{{2212}}-]?({digits}|{_WORDS})[\s\x{{a0}}]*"


_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LOOKS_NUMERIC = "|".join(
    [
        r"""[\s'="(]*[+\x{2212}-]?\s*([A-Z]{3} |[A-Z]{0,2}\p{Sc})?\s*[+-]?[.,]?"""
        rf"\d[\d.,{_GAP}]*([eEdD][+-]?\d+)?"
        r"""\s*(%|\p{Sc}| \S{1,10})?[\s")-]*""",
        r"[<>] ?\d*[.,]\d+",
        r"\d{1,4}[/.-]\d{1,2}[/.-]\d{1,4}([T ]\d.{0,24})?|\d\d?:\d\d(:\d\d)?( ?[AP]M)?",
        rf"(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?,?)[ -]\d{{2,4}}",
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
    Sign.WORD: f"{_LOOKS_NUMERIC}|[+-]?{_WORDS}",
}
_IF = {
    Sign.NUMERIC: _LOOKS_NUMERIC,
    Sign.POINT: r"[^.]*\..*",
    Sign.COMMA: "[^,]*,.*",
    Sign.CODE: r"0\d+|\+\d+|-?\d{19,}",
    Sign.LONG: r"\s*-?\d{16,}\s*",
    Sign.PHRASE: r"(?s:.*([^\s\d]{2}\s+[^\s\d]+\s+[^\s\d]{2}|[^\x00-\x7f]{8}).*)",
    Sign.LABEL: rf".*[.,]\d+0|0\d.*|\d+[eE]\d+|.*\d[{_GAP}]\d.*|.*[.,].*[.,].*",
}
_NOT_A_TIME = Sign.NOT_DATE | Sign.NOT_TIME | Sign.NOT_ZONED
_NINES = np.frombuffer(bytes.maketrans(b"0123456789", b"9" * 10), np.uint8)


class IfInDoubt(str):
    """A decimal mark that holds unless the numbers show the other."""


def signs_of(cells: pa.Array, missing_values: Sequence[str]) -> np.ndarray:
    """For each cell. A missing one has none."""
    # With its digits as nines, a column of numbers has few distinct cells, and only those are matched.
    offsets = np.frombuffer(cells.buffers()[1], np.int64)
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    nines = _NINES.take(data)
    # Zeros tell most at the ends of a cell.
    for ends in (offsets[: len(cells)], offsets[: len(cells)] + 1, offsets[1 : len(cells) + 1] - 1):
        ends = ends[(ends >= 0) & (ends < len(data))]
        nines[ends[data[ends] == ord("0")]] = ord("0")
    shapes = pa.LargeStringArray.from_buffers(len(cells), cells.buffers()[1], pa.py_buffer(nines)).dictionary_encode()
    signs = np.zeros(len(shapes.dictionary), np.uint16)
    for sign, pattern in (_UNLESS | _IF).items():
        matched = pc.match_substring_regex(shapes.dictionary, f"^({pattern})$").to_numpy(zero_copy_only=False)
        signs[matched == (sign in _IF)] |= int(sign)
    signs = signs.take(shapes.indices.to_numpy())
    for form, sign in ((Form.TIME, Sign.NOT_TIME), (Form.ZONED, Sign.NOT_ZONED)):
        if len(times := np.flatnonzero(signs & int(sign) == 0)):
            signs[times[~_on_the_calendar(cells.take(times), TYPES[form])]] |= int(_NOT_A_TIME)
    signs[_is_in(cells, missing_values).to_numpy(zero_copy_only=False)] = 0
    return signs


def forms_of(signs: np.ndarray, voters: np.ndarray, decimal: str | None, semicolons: bool) -> np.ndarray:
    """For each column. Where a cell such as 1,234 could be read both ways, the columns in `voters` decide."""

    def has(sign: Sign) -> np.ndarray:
        return signs & int(sign) > 0

    point = ~has(Sign.NOT_POINT)
    comma = ~has(Sign.NOT_COMMA)
    marked = has(Sign.POINT | Sign.COMMA)
    for_point = (point & ~comma & voters).any()
    for_comma = (comma & ~point & voters).any()
    if isinstance(decimal, IfInDoubt):
        in_doubt = point & comma & (for_point == for_comma or for_point == (decimal == "."))
        point = point & ~(in_doubt & (decimal == ","))
        comma = comma & ~(in_doubt & (decimal == "."))
        decimal = None
    if decimal is not None:
        point = point & (decimal == ".")
        comma = comma & (decimal == ",")
    elif for_point and not for_comma:
        comma = comma & ~point
    elif for_comma and not for_point:
        # Spreadsheets write semicolons where the comma is the decimal mark. Elsewhere, 1.234 stays in doubt.
        point = point & ~(comma & (semicolons | ~has(Sign.POINT)))
    elif not semicolons and not for_comma:
        comma = comma & (has(Sign.COMMA) | ~point)
    choices = {
        Form.PLAIN: signs == 0,
        Form.INTEGER: ~has(Sign.NOT_INTEGER),
        Form.AMBIGUOUS: point & comma & marked,
        Form.COMMA: comma & marked,
        Form.POINT: point | comma,
        Form.BOOLEAN: ~has(Sign.NOT_BOOLEAN),
        Form.DATE: ~has(Sign.NOT_DATE),
        Form.TIME: ~has(Sign.NOT_TIME),
        Form.ZONED: ~has(Sign.NOT_ZONED),
    }
    forms = np.select(list(choices.values()), list(choices), Form.TEXT)
    return np.where((forms == Form.POINT) & ~has(Sign.NOT_PLAIN), Form.PLAIN, forms)


def decimal_of(forms: np.ndarray, signs: np.ndarray) -> str | None:
    """The mark that some columns were read with, if any had a mark."""
    with_comma = (forms == Form.COMMA).any()
    with_point = ((forms == Form.POINT) | (forms == Form.PLAIN))[signs & int(Sign.POINT | Sign.COMMA) > 0].any()
    return None if with_comma == with_point else "," if with_comma else "."


@dataclass(frozen=True)
class Converter:
    form: Form
    missing_values: Sequence[str]

    def __call__(self, cells: pa.Array) -> pa.Array:
        cells = pc.if_else(_is_in(cells, self.missing_values if self.form < Form.VERBATIM else [""]), None, cells)
        if self.form in (Form.POINT, Form.COMMA):
            cells = pc.replace_substring_regex(cells, f"[{_GAP}{',' if self.form == Form.POINT else '.'}]", "")
            cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "\N{MINUS SIGN}", "-")
        return cells.dictionary_encode() if self.form == Form.LEVELS else cells.cast(TYPES[self.form])


def _is_in(cells: pa.Array, marks: Sequence[str]) -> pa.Array:
    return pc.is_in(cells, pa.array(marks, pa.large_string()))


def _on_the_calendar(cells: pa.Array, data_type: pa.DataType) -> np.ndarray:
    """2024-02-30 has the shape of a date."""

    def readable(some: pa.Array) -> bool:
        try:
            some.cast(data_type)
        except pa.ArrowInvalid:
            return False
        return True

    if readable(cells):
        return np.ones(len(cells), bool)
    distinct = cells.dictionary_encode()
    return np.array([readable(distinct.dictionary[n : n + 1]) for n in range(len(distinct.dictionary))])[
        distinct.indices
    ]
