"""The rows of a feature in each of a few bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dfs.kernels.ragged import Ragged, offsets_of

Level = str | float


@dataclass(frozen=True, eq=False)
class Histogram:
    """The first bin is for missing values. It has either cuts or levels."""

    rows: np.ndarray
    cuts: np.ndarray | None = None
    """A value equal to a cut is in the lower bin."""
    levels: Sequence[Level] | None = None
    """A last bin takes all others."""
    ranges: np.ndarray | None = None
    """(bins less the first, 2): with cuts, the lowest and the highest value, if they are known."""

    @property
    def missing_share(self) -> float:
        return float(self.rows[0] / max(self.rows.sum(), 1))


@dataclass(frozen=True, eq=False)
class Histograms:
    """Those of many columns, end to end."""

    rows: Ragged
    cuts: Ragged
    lows: Ragged
    highs: Ragged
    levels: dict[int, list[Level]]

    @classmethod
    def stacked(cls, parts: Sequence["Histograms"]) -> Self:
        starts = offsets_of([len(part) for part in parts]).tolist()
        levels = {
            start + column: listed
            for start, part in zip(starts, parts, strict=False)
            for column, listed in part.levels.items()
        }
        fields = zip(*((part.rows, part.cuts, part.lows, part.highs) for part in parts), strict=True)
        rows, cuts, lows, highs = map(Ragged.stacked, fields)
        return cls(rows, cuts, lows, highs, levels)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Histogram]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, column: int) -> Histogram:
        if column in self.levels:
            return Histogram(self.rows[column], levels=self.levels[column])
        ranges = np.column_stack([self.lows[column], self.highs[column]])
        return Histogram(self.rows[column], self.cuts[column], ranges=ranges)


def as_text(level: bytes) -> str:
    return level.decode(errors="backslashreplace")
