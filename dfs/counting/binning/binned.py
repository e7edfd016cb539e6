"""Features in bins, with their tables against the class: what every measure and selector starts from."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter, itemgetter

import dask.array as da
import numpy as np
import pyarrow as pa

from dfs.counting.binning.pooling import MOST_UNPOOLED
from dfs.counting.binning.summary import Summary, summariser
from dfs.counting.codes.columns import CodeColumns
from dfs.counting.codes.features import EncodedFeatures
from dfs.counting.target.labels import labels_of
from dfs.counting.training_set import TrainingSet, encoded_for, training_sets_with
from dfs.data.columns import Columns
from dfs.data.dataset import Dataset, roles_of
from dfs.data.schema import MOST_LEVELS
from dfs.encoding.bins import BinningOptions, Identifiers, Kind
from dfs.errors import InputError, listing, warn
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.runtime import progress
from dfs.runtime.graph import Graph, Node, call, gathered, map_chunks, persist


@dataclass(frozen=True, eq=False)
class BinnedData:
    """For one label. Several labels each have their own, over the same codes."""

    training: TrainingSet
    binning: BinningOptions
    kinds: np.ndarray
    testable: np.ndarray
    """Which features could turn out significant: those that have two values or more, and are no identifiers."""
    features: CodeColumns
    summaries: da.Array
    """A `Summary` for each tile of columns."""

    def cuts(self) -> Ragged:
        return Ragged.stacked(map_chunks(attrgetter("cuts"), self.summaries))

    @property
    def has_many_levels(self) -> np.ndarray:
        """Which features have so many levels that these may be pooled."""
        return (self.kinds == Kind.NOMINAL) & (self.training.encoded.codes.sizes > MOST_UNPOOLED + 1)

    @property
    def can_spread(self) -> np.ndarray:
        """Which features keep their missing values in the bin for them, and not as a level."""
        return self.training.encoded.calls | (not self.binning.missing_is_level)

    def under(self, binning: BinningOptions) -> "BinnedData":
        """The same codes in the bins of other rules. They are counted again only if that could change a bin."""
        alike = self.binning
        if not self.has_many_levels.any():
            alike = replace(alike, pool_levels=binning.pool_levels)
        if binning.method != "mdl" or (self.kinds >= Kind.NOMINAL).all():
            alike = replace(alike, quantile_fallback=binning.quantile_fallback)
        return replace(self, binning=binning) if alike == binning else bin_training_set(self.training, binning)

    def in_quantiles(self, columns: np.ndarray, n_bins: int) -> CodeColumns:
        """Some rising features, cut at quantiles instead. Only they are counted again."""
        graph = Graph()
        training = self.training
        codes = training.encoded.codes
        finish = summariser(training, replace(self.binning, method="quantile", n_bins=n_bins))
        by_block: list[list[Node]] = [[] for _ in codes.blocks.chunks[1]]
        for tile, task in training.fine_tables(graph, columns, training.target.codes, finish):
            by_block[tile.block].append(graph.add("cut", call(itemgetter(0), task)))
        inner = offsets_of(codes.blocks.chunks[1])[1:-1]
        is_wanted = np.isin(np.arange(len(codes)), columns)
        blocks = zip(by_block, np.split(codes.sizes, inner), np.split(is_wanted, inner), strict=True)
        tasks = [call(_among_all, gathered(parts), *of_block) for parts, *of_block in blocks]
        (lookups,) = persist(graph.array("lookups", tasks, codes.blocks.chunks[1:]))
        return replace(codes, sizes=np.concatenate(map_chunks(_n_bins, lookups)), lookups=lookups)[columns]

    def for_search(self, columns: np.ndarray) -> CodeColumns:
        """Features that will be counted many times. Where they have far fewer bins than codes, the bins are stored."""
        features = self.features[columns]
        n_codes = self.training.encoded.codes.sizes[columns]
        return features.flattened() if n_codes.sum() > 4 * features.n_bins.sum() else features


def bin_dataset(
    data: Dataset,
    scales: np.ndarray,
    binning: BinningOptions,
    task: str,
    nominal: Collection[str] = (),
    more_terms: int = 0,
) -> list[BinnedData]:
    """Read, encode and cut, for each label. Without a target, only cuts that need no class can be made."""
    if not roles_of(data).target:  # There is no class for the order of the rows to give away.
        binning = replace(binning, identifiers=binning.identifiers & ~Identifiers.RISING)
    labels = labels_of(data, task, nominal, more_terms)
    training_sets = training_sets_with(data, labels, encoded_for(data, labels, scales, binning.n_widths))
    by_label = [bin_training_set(training, binning) for training in training_sets]
    binned = by_label[0]
    if not roles_of(data).target and binning.method == "mdl" and (numeric := binned.kinds < Kind.NOMINAL).any():
        raise InputError(
            f"MDL needs a target to cut {listing(roles_of(data).features.names[numeric])}. "
            "Give one, or use Discretizer(method='quantile')."
        )
    if not roles_of(data).target and binning.pool_levels and binned.has_many_levels.any():
        raise InputError(
            f"Pooling the levels of {listing(roles_of(data).features.names[binned.has_many_levels])} needs a target. "
            "Give one, or leave out pool_levels=True."
        )
    warn_of_kinds(roles_of(data).features, binned.training.encoded, binned.kinds)
    return by_label


def warn_of_kinds(features: Columns, encoded: EncodedFeatures, kinds: np.ndarray) -> None:
    identifiers = kinds == Kind.IDENTIFIER
    spelled = ~np.isnan(encoded.spelled)
    spelled[spelled] = [not pa.types.is_dictionary(data_type) for data_type in features[spelled].schema.types]
    # Numbers that count the rows, or are all as long, are ids indeed.
    if (lost := spelled & identifiers & (encoded.spelled > 10 * features.n_rows)).any():
        raise InputError(
            f"The numbers in {listing(features.names[lost])} are stored as text, and are too many to be levels. "
            "If they are quantities, store them as numbers. "
            "If they are ids, name them in exclude= or keep= (--exclude, --keep)."
        )
    if (documents := identifiers & encoded.prose).any():
        warn(
            f"Set aside as identifiers: {listing(features.names[documents])}. Each seems to hold documents. "
            "To make features of their words, name the column in a reader's text= (--text)."
        )
    if (others := identifiers & ~encoded.prose).any():
        warn(
            f"Set aside as identifiers: {listing(features.names[others])}. Each has too many levels, or whole numbers "
            "that rise or fall with every row. To carry such a column along, name it in keep= (--keep). To score "
            f"rising numbers, or up to {MOST_LEVELS:,} levels, set identifiers='keep' (--identifiers keep)."
        )
    if (spelled := spelled & ~identifiers).any():
        warn(
            f"The numbers in {listing(features.names[spelled])} are stored as text, so each is a level of its own. "
            "Store quantities as numbers, and codes as categoricals."
        )


def bin_training_set(training: TrainingSet, binning: BinningOptions) -> BinnedData:
    """Fit bins to the codes, without reading again."""
    progress.begin("Counting")
    graph = Graph()
    encoded = training.encoded
    finish = summariser(training, binning)
    tiles = list(training.fine_tables(graph, slice(None), training.target.codes, finish))
    results = [graph.add("cut", task) for _, task in tiles]
    by_block = [
        [graph.add("pick", call(itemgetter(0), result)) for result, _ in block_tiles]
        for _, block_tiles in groupby(zip(results, tiles, strict=True), lambda pair: pair[1][0].block)
    ]
    widths = [tile.columns.stop - tile.columns.start for tile, _ in tiles]
    lookups, summaries = persist(
        graph.array(
            "lookups",
            [call(Ragged.stacked, gathered(block_tiles)) for block_tiles in by_block],
            encoded.codebooks.chunks,
        ),
        graph.array("summary", [call(itemgetter(1), result) for result in results], [widths]),
    )
    kinds, testable, sizes = map(np.concatenate, zip(*map_chunks(_outline, summaries), strict=True))
    return BinnedData(
        training, binning, kinds, testable, replace(encoded.codes, sizes=sizes, lookups=lookups), summaries
    )


def _outline(summary: Summary) -> tuple[np.ndarray, ...]:
    return summary.kinds, summary.testable, summary.tables.heights


def _among_all(parts: list[Ragged], n_codes: np.ndarray, is_wanted: np.ndarray) -> Ragged:
    """The lookups of a block from those of some columns. The others have one bin."""
    wanted = Ragged.stacked(parts or [Ragged.of_matrix(np.empty((0, 0), np.uint16))])
    return wanted.among(np.flatnonzero(is_wanted), offsets_of(n_codes))


def _n_bins(lookups: Ragged) -> np.ndarray:
    return np.maximum.reduceat(lookups.values, lookups.offsets[:-1]).astype(np.int64) + 1
