"""What every fit starts from: the codes of the features and of the target, and the rows to learn from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from dask.task_spec import Task

from dfs.counting.codes.columns import CodeColumns
from dfs.counting.codes.features import EncodedFeatures, encode_features
from dfs.counting.codes.rising import rising_columns
from dfs.counting.count import Tile, count, rows_by_code, sum_by_code
from dfs.counting.sample import Sample, squared
from dfs.counting.tables import Tables
from dfs.counting.target.covariates import Covariates
from dfs.counting.target.labels import Labels
from dfs.counting.target.target import Target
from dfs.data.dataset import Dataset, roles_of
from dfs.data.schema import Schema
from dfs.data.variants import Genome, genome_of
from dfs.encoding.bins import CodeCounts, Identifiers, WeightedCounts
from dfs.encoding.codebook import Codebook
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.runtime import progress
from dfs.runtime.graph import Graph, call


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A fold is the same codes with another `sample`. Several labels are the same codes with a `target` each."""

    schema: Schema
    encoded: EncodedFeatures
    target: Target
    sample: Sample
    covariates: Covariates | None = None
    genome: Genome | None = None
    identifiers: Identifiers = Identifiers.USUAL
    """The columns that a learner sets aside."""

    @property
    def names(self) -> np.ndarray:
        """Those of a matrix are spelled out only now."""
        return self.schema.names

    @property
    def n_features(self) -> int:
        return len(self.schema.scales)

    @property
    def n_classes(self) -> int:
        return self.target.n_classes

    @property
    def n_rows(self) -> int:
        return self.sample.n_rows

    @cached_property
    def rising(self) -> np.ndarray:
        return rising_columns(self.encoded, self.sample)

    @property
    def unweighted(self) -> "TrainingSet":
        return self if self.sample.weights is None else replace(self, sample=self.sample.unweighted)

    def labels(self, graph: Graph) -> list[Task]:
        return self.target.by_band(graph, self.sample)

    def class_sizes(self) -> np.ndarray:
        """(bands, classes) counts of rows."""
        graph = Graph()
        return np.array(graph.run("classes", (call(_sizes, labels, self.n_classes) for labels in self.labels(graph))))

    def class_totals(self) -> np.ndarray:
        """Of each class, what a table counts: its rows, or the amounts of their weights."""
        return self.target.totals(self.sample)

    def fine_tables(
        self, graph: Graph, columns: np.ndarray | slice, anchors: CodeColumns, finish: Callable[[Any], Any]
    ) -> Iterator[tuple[Tile, Task]]:
        """Count codes, not bins. Each task is `finish` of some `CodeCounts`, which have a column for each table."""
        codes = self.encoded.codes[columns]
        starts = offsets_of(self.encoded.codebooks.chunks[0])
        weights = self.sample.weights
        if weights:
            bands = range(weights.amounts.npartitions)
            numbers = [call(_with_squares, graph.chunk(weights.amounts, band), weights.largest) for band in bands]
            tiles = sum_by_code(graph, codes, numbers, 2, anchors)
            n_rows = rows_by_code(graph, codes, self.sample.unweighted)
        else:
            tiles = count(graph, codes, anchors, self.sample)
        firsts = {block: span.start for block, span, _ in codes.by_block()}
        for tile in tiles:
            which = np.repeat(np.arange(tile.columns.start, tile.columns.stop), tile.anchors.stop - tile.anchors.start)
            columns = codes.columns[which]
            codebook = graph.chunk(self.encoded.codebooks, tile.block)
            taken = call(_taken, codebook, columns - starts[tile.block], self.rising[columns])
            if weights:
                of_tile = call(Ragged.take, n_rows[tile.block], which - firsts[tile.block])
                counted = call(_weighted_counts, tile.tables, taken, of_tile, weights.largest, weights.unit)
            else:
                counted = call(_counts, tile.tables, taken)
            yield tile, call(finish, counted)


def encoded_for(data: Dataset, labels: Labels, scales: np.ndarray, n_widths: int | None) -> EncodedFeatures:
    progress.begin("Encoding")
    features = roles_of(data).features
    n_classes = max(target.n_classes for target in labels.targets)
    layout = features.layout(labels.row_bounds, is_for_counting=True)
    return encode_features(features, scales, layout, labels.rows, n_widths, n_classes)


def training_sets_with(data: Dataset, labels: Labels, encoded: EncodedFeatures) -> list[TrainingSet]:
    """One for each label."""
    features = roles_of(data).features
    genome = genome_of(features)
    return [
        TrainingSet(features.schema, encoded, target, sample, labels.covariates, genome)
        for target, sample in zip(labels.targets, labels.samples, strict=True)
    ]


def _sizes(labels: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(labels + 1, minlength=n_classes + 1)[1:]


def _taken(codebook: Codebook, places: np.ndarray, rising: np.ndarray) -> Codebook:
    return replace(codebook.take(places), rising=rising)


def _counts(fine: Tables, codebook: Codebook) -> CodeCounts:
    return CodeCounts(codebook, fine.cells.reshape(-1, fine.widths[0]))


def _weighted_counts(fine: Tables, codebook: Codebook, n_rows: Ragged, largest: int, unit: float) -> WeightedCounts:
    sums = fine.cells.reshape(len(n_rows.values), -1, 2)
    return WeightedCounts(codebook, sums[:, :, 0].copy(), n_rows.values, sums[:, :, 1] * float(largest), unit)


def _with_squares(amounts: np.ndarray, largest: int) -> np.ndarray:
    return np.column_stack([amounts, squared(amounts, largest)])
