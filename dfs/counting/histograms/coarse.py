"""From fine codes to a few bins: about deciles of numbers, and the commonest levels."""

from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dfs.counting.codes.columns import CodeColumns
from dfs.counting.codes.features import EncodedFeatures
from dfs.counting.count import rows_by_code
from dfs.counting.histograms.histogram import Histograms, Level, as_text
from dfs.counting.sample import Sample
from dfs.data.schema import Scale
from dfs.encoding.codebook import MOST_NOMINAL_NUMBERS, Codebook
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.runtime.graph import Graph, Node, call

FEWEST_ROWS = 5
"""A level that is rarer is never named, since it might point to a person."""

_MOST_QUANTILES = 10
_ROWS_FOR_A_QUANTILE = 20
_MOST_LEVELS = 20
_LONGEST_LEVEL = 200
_MOST_BINS = 3 * _MOST_QUANTILES + 2  # Each quantile may have a common value, with a bin on either side of it.


class CoarseBins(NamedTuple):
    features: CodeColumns
    """Their sizes are bounds, so the last bins of a column may be empty."""
    histograms: list[Node]
    """The `Histograms` of each block of columns."""


def coarse_bins(graph: Graph, encoded: EncodedFeatures, columns: np.ndarray, sample: Sample) -> CoarseBins:
    """Of some rising columns. It takes no round trip, so they can be counted in the same graph."""
    codes = encoded.codes[columns]
    counts = rows_by_code(graph, codes, sample.unweighted)
    made = {
        block: graph.add("coarsen", call(_coarsened, graph.chunk(encoded.codebooks, block), places, counts[block]))
        for block, _, places in codes.by_block()
    }
    blocks = range(encoded.codebooks.npartitions)
    tasks = [call(itemgetter(0), made.get(block, [None])) for block in blocks]
    lookups = graph.array("lookups", tasks, encoded.codebooks.chunks)
    features = replace(codes, sizes=np.minimum(codes.sizes + 1, _MOST_BINS), lookups=lookups)
    return CoarseBins(features, [graph.add("pick", call(itemgetter(1), node)) for node in made.values()])


def _coarsened(codebook: Codebook, places: np.ndarray, counts: Ragged) -> tuple[Ragged, Histograms]:
    """The lookups of a whole block, and the histograms of some of its columns."""
    chosen = codebook.take(places)
    nominal = chosen.scales >= Scale.CATEGORY
    bins, cuts, lows, highs = _by_quantiles(chosen, counts, ~nominal)
    heights = cuts.sizes + 2
    levels: dict[int, list[Level]] = {}
    for column in np.flatnonzero(nominal).tolist():
        text = codebook.levels.get(int(places[column]))
        named = _commonest(counts[column], chosen.tops[column], text)
        levels[column] = list(named.values())
        heights[column] = len(named) + 2
        bins[column][1:] = len(named) + 1
        bins[column][list(named)] = np.arange(1, len(named) + 1)

    starts = offsets_of(heights)
    rows = np.bincount(starts[bins.owners] + bins.values, counts.values, starts[-1]).astype(np.int64)
    lookups = Ragged(bins.values.astype(np.uint16), bins.offsets).among(places, codebook.tops.offsets)
    return lookups, Histograms(Ragged(rows, starts), cuts, lows, highs, levels)


def _by_quantiles(codebook: Codebook, counts: Ragged, numeric: np.ndarray) -> tuple[Ragged, Ragged, Ragged, Ragged]:
    """The bin of each code, the cuts, and the ends of each bin. A common value, such as 0, has a bin of its own."""
    tops = codebook.tops
    is_seen = (counts.values > 0) & ~np.isnan(tops.values) & np.repeat(numeric, tops.sizes)
    seen = counts.where(is_seen)
    owners = seen.owners
    totals = seen.sums(seen.values)
    n_quantiles = np.clip(totals // _ROWS_FOR_A_QUANTILE, 2, _MOST_QUANTILES)[owners]
    middles = np.cumsum(seen.values) - offsets_of(totals)[owners] - seen.values / 2
    quantiles = (middles * n_quantiles / totals[owners]).astype(int)
    is_common = seen.values * n_quantiles >= totals[owners]
    is_common |= (seen.sizes <= MOST_NOMINAL_NUMBERS)[owners] & (seen.values >= FEWEST_ROWS)
    is_first = np.diff(owners, prepend=-1) > 0
    opens = is_first | (np.diff(quantiles, prepend=0) != 0) | is_common | np.roll(is_common, 1)

    values = tops.values[is_seen]
    below = np.roll(values, 1)
    exact = codebook.exact[owners]
    with np.errstate(invalid="ignore"):
        middle = below / 2 + values / 2
    # On a sampled grid, only the top of a cell is known to part its values from the next cell's.
    cuts = np.where(exact & (below <= middle) & (middle < values), middle, below)
    lows = np.where(exact, values, np.where(is_first, codebook.low[owners], below))
    highs = np.where(exact, values, np.minimum(values, codebook.high[owners]))

    steps = np.zeros(len(tops.values), np.int64)
    steps[np.flatnonzero(is_seen)[opens & ~is_first]] = 1
    steps[tops.offsets[:-1] + 1] += 1
    bins = np.cumsum(steps)
    bins -= np.repeat(bins[tops.offsets[:-1]], tops.sizes)
    return (
        Ragged(bins, tops.offsets),
        Ragged(cuts, seen.offsets).where(opens & ~is_first),
        Ragged(lows, seen.offsets).where(opens),
        Ragged(highs, seen.offsets).where(np.roll(opens, -1)),
    )


def _commonest(counts: np.ndarray, tops: np.ndarray, text: pa.Array | None) -> dict[int, Level]:
    """The codes that get a bin each, with their levels. Text is commonest first, and numbers are rising."""
    candidates = np.flatnonzero((counts >= FEWEST_ROWS) & np.isfinite(tops))
    codes = candidates[np.argsort(-counts[candidates], kind="stable")[:_MOST_LEVELS]]
    if text is None:
        return {code: float(tops[code]) for code in sorted(codes.tolist())}
    levels = zip(codes.tolist(), text.take(codes - 1).to_pylist(), strict=True)
    return {code: as_text(level) for code, level in levels if len(level) <= _LONGEST_LEVEL}
