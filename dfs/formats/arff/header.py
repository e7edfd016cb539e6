"""The declarations at the top of an ARFF file, and the values that each allows."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfs.errors import InputError
from dfs.formats.text.cells import Records
from dfs.formats.text.dates import MONTH_NAMES, as_times
from dfs.formats.text.lines import Head, TextFile
from dfs.kernels.parsing import UNCLOSED, split_arff

_EPOCH = "\0epoch"
_ISO = "yyyy-MM-dd'T'HH:mm:ss"
_JAVA_FIELDS = {"y": "year", "M": "month", "d": "day", "H": "hour", "h": "hour", "m": "minute", "s": "second"}
_JAVA_FIELDS |= {"S": "millisecond"}
_JAVA_WORDS = {
    "a": "(?P<half>[AaPp][Mm])",
    "E": "[A-Za-z]+",
    "X": r"(?P<zone>Z|[+-]\d\d(?::?\d\d)?)",
    **dict.fromkeys("Zz", r"(?P<zone>(?:GMT|UTC)(?:[+-]\d\d:\d\d)?|[+-]\d{4})"),
}
_YEARS_BACK = 80  # Java takes a year of two digits for one from 80 years ago to 20 years ahead.


@dataclass(frozen=True)
class Attribute:
    """A type. Calling it converts cells, and raises ValueError if one is not of the type."""

    kind: str
    levels: tuple[str, ...] = ()
    pattern: str = ""

    @property
    def omitted(self) -> str | None:
        """The cell that a sparse row leaves out."""
        if self.kind == "date":
            return _EPOCH
        return {"numeric": "0", "string": ""}.get(self.kind, self.levels[0] if self.levels else None)

    def __call__(self, cells: pa.Array) -> pa.Array:
        if self.kind == "date":
            times = as_times(cells, [self.pattern, f"(?P<second>){_EPOCH}"], date.today().year - _YEARS_BACK)
            if times.null_count > cells.null_count:
                raise ValueError("not a date")
            return times
        if self.kind != "nominal":
            return cells.cast(pa.float64() if self.kind == "numeric" else pa.large_string())
        indices = pc.index_in(cells, pa.array(self.levels, pa.large_string()))
        if indices.null_count > cells.null_count:
            raise ValueError("not a declared value")
        return pa.DictionaryArray.from_arrays(indices, pa.array(self.levels, pa.string()))


def read_head(file: TextFile, text: bytes, is_all: bool) -> tuple[Head, dict[str, Attribute]] | None:
    end = re.search(rb"(?im)^[ \t]*@data\b[ \t]*(%.*)?\n", text)
    if end is None and not is_all:
        return None
    if end is None:
        raise InputError(f"{file.path!r} has no line '@data', so it is not ARFF.")
    records = Records.of(split_arff(np.frombuffer(text[: end.start()], np.uint8))[0])
    attributes: dict[str, Attribute] = {}
    for record, line in enumerate(records.lines[:-1].tolist()):
        keyword, *rest = records[record]
        try:
            if keyword.lower() == "@relation":
                continue
            if line == records.faults[UNCLOSED]:
                raise ValueError("a quote is opened and never closed.")
            if keyword.lower() != "@attribute" or len(rest) < 2:
                raise ValueError("expected '@attribute', a name and a type.")
            if rest[0] in attributes:
                raise ValueError(f"a second attribute is named {rest[0]!r}. Give each its own name.")
            attributes[rest[0]] = _attribute(rest[1].lower(), rest[2:])
        except ValueError as error:
            raise file.error(line + 1, str(error)) from None
    if not attributes:
        raise InputError(f"{file.path!r} declares no attributes.")
    return Head(text.count(b"\n", 0, end.end())), attributes


def _attribute(kind: str, rest: list[str]) -> Attribute:
    if kind == "{" and rest[-1:] == ["}"]:
        return Attribute("nominal", tuple(dict.fromkeys(rest[:-1])))
    if kind in ("numeric", "real", "integer"):  # A range may follow, which Weka ignores too.
        return Attribute("numeric")
    if kind == "string":
        return Attribute("string")
    if kind == "date":
        pattern = re.sub(r"'([^']*)'|([a-zA-Z])\2*(?=([a-zA-Z]?))|(.)", _date_field, " ".join(rest) or _ISO)
        if len(set(fields := re.findall(r"\?P<(\w+)>", pattern))) != len(fields) or not fields:
            raise ValueError("a date format must have each of its fields once. Declare the attribute as a string.")
        return Attribute("date", pattern=pattern)
    raise ValueError(f"the type {kind!r} is not numeric, string, date or a list in braces. Quote a name with spaces.")


def _date_field(match: re.Match[str]) -> str:
    """As Java's SimpleDateFormat reads it: a number has any length, unless another follows it at once."""
    quoted, letter, following, mark = match.groups()
    if letter is None:
        return re.escape(mark or quoted or "'")
    if letter == "M" and len(match[0]) > 2:
        return f"(?P<month>{MONTH_NAMES})"
    if letter in _JAVA_FIELDS:
        length = len(match[0]) if following in _JAVA_FIELDS else "1,4"
        return rf"(?P<{_JAVA_FIELDS[letter]}>\d{{{length}}})"
    if letter not in _JAVA_WORDS:
        raise ValueError(f"{match[0]!r} in a date format is not supported. Declare the attribute as a string.")
    return _JAVA_WORDS[letter]
