"""Dates that are not written as ISO 8601 has them. A pattern names their fields, and NumPy knows the calendar."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MONTH_NAMES = "(?i:january|february|march|april|may|june|july|august|september|october|november|december|" + (
    "jan|feb|mar|apr|jun|jul|aug|sept|sep|oct|nov|dec)"
)
_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_MICROSECONDS = {"hour": 3600 * 10**6, "minute": 60 * 10**6, "second": 10**6, "millisecond": 1000}


def as_times(cells: pa.Array, patterns: Sequence[str], first_year: int) -> pa.Array:
    """Timestamps in UTC by the first pattern that fits each cell, or null. Short years count from `first_year`.

    The groups that a pattern may name are year, month, day, hour, minute, second, fraction, millisecond, half and zone.
    """
    times = np.full(len(cells), np.datetime64("NaT", "us"))
    for pattern in patterns:
        fields = pc.extract_regex(cells.cast(pa.string()), f"^(?:{pattern})$")
        fits = fields.is_valid().to_numpy(zero_copy_only=False) & np.isnat(times)
        if fits.any():
            named = zip((field.name for field in fields.type), fields.filter(fits).flatten(), strict=True)
            times[fits] = _assembled(dict(named), first_year)
    return pa.array(times, pa.timestamp("us"), from_pandas=True)


def _assembled(fields: dict[str, pa.Array], first_year: int) -> np.ndarray:
    n_cells = len(next(iter(fields.values())))

    def text(name: str) -> pa.Array:
        return fields.get(name, pa.repeat("", n_cells))

    def number(digits: pa.Array, default: int = 0) -> np.ndarray:
        return pc.if_else(pc.utf8_is_decimal(digits), digits, str(default)).cast(pa.int64()).to_numpy()

    year = number(text("year"), 1970)
    year = np.where(pc.utf8_length(text("year")).to_numpy() == 2, first_year + (year - first_year) % 100, year)
    by_name = pc.index_in(pc.utf8_lower(pc.utf8_slice_codeunits(text("month"), 0, 3)), _MONTHS).fill_null(-1).to_numpy()
    month = np.where(by_name >= 0, by_name + 1, number(text("month"), 1))
    day = number(text("day"), 1)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    is_valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)

    clock = {name: number(text(name)) for name in _MICROSECONDS}
    is_valid &= (clock["hour"] < 24) & (clock["minute"] < 60) & (clock["second"] < 60) & (clock["millisecond"] < 1000)
    half = pc.index_in(pc.utf8_lower(text("half")), pa.array(["am", "pm"])).fill_null(-1).to_numpy()
    clock["hour"] = np.where(half >= 0, clock["hour"] % 12 + 12 * half, clock["hour"])
    ticks = sum(values * _MICROSECONDS[name] for name, values in clock.items())
    ticks += number(pc.utf8_rpad(text("fraction"), 6, "0"))
    zone = number(pc.utf8_rpad(pc.replace_substring_regex(text("zone"), r"\D", ""), 4, "0"))
    is_west = pc.match_substring(text("zone"), "-").to_numpy(zero_copy_only=False)
    ticks -= np.where(is_west, -1, 1) * (zone // 100 * 60 + zone % 100) * _MICROSECONDS["minute"]
    return np.where(is_valid, days + ticks.astype("timedelta64[us]"), np.datetime64("NaT", "us"))
