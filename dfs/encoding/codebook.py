"""Fine codes, which have seen no label: a value's level, or its place on the column's grid. 0 is missing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfs.data.schema import MOST_LEVELS, Scale
from dfs.encoding.planes import Planes
from dfs.encoding.small_ints import Prepared, SmallIntBlock
from dfs.encoding.survey import Survey
from dfs.encoding.values import TEXT, dictionaries, strips
from dfs.kernels.coding import looked_up, places
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.kernels.segments import all_whole, finite_ranges

MOST_NOMINAL_NUMBERS = 16

_NUMBER = r"^\s*[+-]?(0|[1-9]\d*)([.,]\d+)?([eE][+-]?\d+)?\s*$"
_DATE = r"^(\d{4}-\d\d(-\d\d([T ].*)?)?|\d\d?[/.-]\d\d?[/.-]\d{4}( .*)?)$"
_LEVELS_JUDGED = 100
_PADDED = r"^0\d+$"
_FEWEST_SPACES_IN_PROSE = 3


class Listed(NamedTuple):
    """The levels that get codes, in a nominal column that has more than the survey keeps."""

    levels: pa.Array
    """Text or floats, rising."""
    are_all: bool


@dataclass(frozen=True)
class Codebook:
    """What the codes of some columns stand for."""

    scales: np.ndarray
    tops: Ragged
    """For each code, the highest value that has it; NaN for code 0. For text, the level's number, from 1.

    Unless the column is exact, its last code has inf: that of the highest numbers, or of all unlisted levels.
    """
    levels: dict[int, pa.Array]
    exact: np.ndarray
    """Whether each code stands for one value."""
    whole: np.ndarray
    """Whether the values that the survey kept are all whole numbers."""
    low: np.ndarray
    high: np.ndarray
    """The finite range; inf and -inf if there is none."""
    prose: np.ndarray
    """Whether the text that the survey kept looks like documents."""
    spelled: np.ndarray
    """If that text is numbers, how far they reach: inf if they are not whole, and 0 if all are as long. Else NaN."""
    rising: np.ndarray
    """Whether the column rises, or falls, with every row that is counted. Whoever picks the rows fills this in."""
    calls: np.ndarray
    """Whether the values are genotype calls."""

    @property
    def code_type(self) -> type:
        return np.uint8 if self.tops.sizes.max() <= 256 else np.uint16

    def take(self, columns: np.ndarray) -> "Codebook":
        """Some columns, without the text of their levels."""
        facts = (self.exact, self.whole, self.low, self.high, self.prose, self.spelled, self.rising, self.calls)
        return Codebook(self.scales[columns], self.tops.take(columns), {}, *(fact[columns] for fact in facts))

    def __sizeof__(self) -> int:
        return self.tops.__sizeof__() + sum(levels.nbytes for levels in self.levels.values())


def make_codebook(
    survey: Survey, scales: np.ndarray, n_widths: int | None, listed: Mapping[int, Listed], holds_calls: bool
) -> Codebook:
    """Past the limit, a numeric column's grid is its sample or `n_widths` equal widths. A nominal one's is `listed`."""
    exact = survey.sizes <= MOST_LEVELS
    has_levels = exact.copy()
    has_levels[list(listed)] = True
    exact[list(listed)] = [kept.are_all for kept in listed.values()]
    sampled = ~exact & (scales <= Scale.QUANTITY)
    low, high = finite_ranges(survey.numbers.values, survey.numbers.offsets)
    whole = all_whole(survey.numbers.values, survey.numbers.offsets)
    prose = np.zeros(len(scales), bool)
    prose[list(survey.levels)] = [_is_prose(levels) for levels in survey.levels.values()]
    spelled = np.full(len(scales), np.nan)
    spelled[list(survey.levels)] = [_reach_of_numbers(levels) for levels in survey.levels.values()]

    survey = survey.replacing({column: kept.levels for column, kept in listed.items()})
    numbers = survey.numbers.only(has_levels if n_widths else has_levels | sampled)
    n_levels = (survey.sizes - survey.numbers.sizes) * has_levels
    level_offsets = offsets_of(n_levels)
    level_numbers = Ragged(
        np.arange(1.0, level_offsets[-1] + 1) - np.repeat(level_offsets[:-1], n_levels), level_offsets
    )
    widths = equal_widths(np.where(sampled, low, np.inf), high, n_widths or 1)
    missing = Ragged.of_matrix(np.full((len(scales), 1), np.nan))
    beyond = Ragged.of_matrix(np.full((len(scales), 1), np.inf)).where(~exact | (survey.sizes == 0))
    tops = Ragged.joined([missing, numbers, level_numbers, widths, beyond])
    levels = {
        column: kept.sort() if has_levels[column] else pa.array([], TEXT) for column, kept in survey.levels.items()
    }
    calls = np.full(len(scales), holds_calls)
    return Codebook(scales, tops, levels, exact, whole, low, high, prose, spelled, np.zeros(len(scales), bool), calls)


def _is_prose(levels: pa.Array) -> bool:
    return len(levels) > 0 and pc.mean(pc.count_substring(levels, " ")).as_py() >= _FEWEST_SPACES_IN_PROSE


def _reach_of_numbers(levels: pa.Array) -> float:
    """A few numbers would be levels anyway, and 007 is a code."""
    if len(levels) <= MOST_NOMINAL_NUMBERS or pc.any(pc.match_substring_regex(levels, _PADDED)).as_py():
        return np.nan
    numbers = levels.filter(pc.match_substring_regex(levels, _NUMBER))
    if len(numbers) < 0.9 * len(levels):
        return np.nan
    if not pc.all(pc.match_substring_regex(numbers, r"^\d{1,18}$")).as_py():
        return 0 if pc.all(pc.match_substring_regex(numbers, r"^\d+$")).as_py() else np.inf
    return (
        0
        if len(pc.binary_length(numbers).unique()) == 1
        else pc.max(numbers.cast(pa.string()).cast(pa.int64())).as_py()
    )


def encode_numbers(numbers: Ragged, codebook: Codebook, out: np.ndarray | None = None) -> np.ndarray:
    """The code of each. A value that the survey did not see, in a row without a label, gets some valid code."""
    tops = codebook.tops
    codes = np.empty(len(numbers.values), codebook.code_type) if out is None else out
    # A column's edges are its tops, less the first (NaN) and the last, which takes all that is above the others.
    places(numbers.values, numbers.offsets, tops.values, tops.offsets[:-1] + 1, tops.offsets[1:] - 1, out=codes)
    for column in np.flatnonzero(~codebook.exact & (codebook.scales == Scale.CATEGORY)).tolist():
        column_codes = Ragged(codes, numbers.offsets)[column]
        column_codes[(column_codes > 0) & (tops[column][column_codes] != numbers[column])] = len(tops[column]) - 1
    return codes


def encode(block: Prepared, codebook: Codebook) -> np.ndarray | Planes:
    """The (columns, rows) codes of a dense block."""
    if isinstance(block, SmallIntBlock):
        table = encode_numbers(block.offered, codebook).reshape(len(codebook.tops), -1)
        indices = block.indices
        if isinstance(indices, Planes):
            if table.dtype == np.uint8:  # Bytes need only be renamed.
                return replace(indices, codes=table[block.found].astype(np.uint16))
            indices = indices.unpacked(np.arange(len(table)))
        return looked_up(indices, table, block.found)
    codes: np.ndarray = np.empty((len(codebook.tops), len(block)), codebook.code_type)
    for strip, values in strips(block, codebook.scales):
        strip_codebook = codebook.take(np.arange(strip.start, strip.stop))
        if values.texts:
            codes[strip][strip_codebook.scales != Scale.TEXT] = encode_numbers(values.numbers, strip_codebook).reshape(
                -1, len(block)
            )
        else:
            encode_numbers(values.numbers, strip_codebook, codes[strip].reshape(-1))
        for column, text in values.texts.items():
            known = codebook.levels[strip.start + column]
            last = len(strip_codebook.tops[column]) - 1
            parts = [_text_codes(used, known, last).astype(codes.dtype).take(at) for used, at in dictionaries(text)]
            codes[strip.start + column] = np.concatenate(parts)
    return codes


def _text_codes(texts: pa.Array, levels: pa.Array, last: int) -> np.ndarray:
    codes = pc.index_in(texts, levels).fill_null(last - 1).to_numpy() + 1
    return codes * texts.is_valid().to_numpy(zero_copy_only=False)


def spelled_dates(codebook: Codebook) -> np.ndarray:
    """Which columns have mostly dates for their values, as text or as numbers such as 20240131."""
    found = np.zeros(len(codebook.scales), bool)
    for column, levels in codebook.levels.items():
        if len(levels):
            found[column] = pc.mean(pc.match_substring_regex(levels[:_LEVELS_JUDGED], _DATE)).as_py() >= 0.8
    for column in np.flatnonzero(codebook.whole & (codebook.high >= 1900_01_01) & (codebook.low < 2101_01_01)).tolist():
        values = codebook.tops[column][1:]
        years, months, days = (
            np.fmin(abs(values), 1e9) // unit % size for unit, size in ((10**4, 10**6), (100, 100), (1, 100))
        )
        are_dates = (abs(years - 2000) <= 100) & (abs(months - 6.5) < 6) & (abs(days - 16) < 16)
        found[column] = len(values) > 1 and are_dates.mean() >= 0.8
    return found


def equal_widths(low: np.ndarray, high: np.ndarray, n_bins: int) -> Ragged:
    """The cuts of each range into equal parts. An empty range has none."""
    ranged = low < high
    low = low[ranged, None]
    high = high[ranged, None]
    steps = np.arange(1, n_bins)
    with np.errstate(over="ignore"):
        cuts = low + (high - low) / n_bins * steps
    cuts = np.where(np.isfinite(cuts), cuts, low / n_bins * steps[::-1] + high / n_bins * steps)
    distinct = cuts < np.hstack([cuts[:, 1:], high])[:, : n_bins - 1]
    return Ragged(cuts.reshape(-1), offsets_of(ranged * (n_bins - 1))).where(distinct.reshape(-1))
