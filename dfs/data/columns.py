"""Columns of one or more sources side by side, and how they are cut into a grid of blocks."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from dask.task_spec import Task
from fsspec.implementations.local import LocalFileSystem
from scipy import sparse

from dfs.data.blocks import Sparsity, as_table, side_by_side
from dfs.data.schema import Scale, Schema
from dfs.data.source import Source
from dfs.data.storage.files import Files
from dfs.data.text_sizes import TextSizes, lightened
from dfs.errors import InputError
from dfs.kernels.ragged import offsets_of
from dfs.runtime import plan
from dfs.runtime.graph import Graph, call, gathered


@dataclass(frozen=True, eq=False)
class Columns:
    sources: tuple[Source, ...]
    """They have the same rows."""
    source_numbers: np.ndarray
    """For each column, the number of its source."""
    indices: np.ndarray
    """For each column, its place in that source."""

    @classmethod
    def of(cls, source: Source) -> Self:
        n_columns = len(source.schema.scales)
        return cls((source,), np.zeros(n_columns, np.int32), np.arange(n_columns))

    @classmethod
    def beside(cls, parts: Sequence["Columns"]) -> Self:
        numbers: dict[Source, int] = {}
        source_numbers = [
            np.array([numbers.setdefault(s, len(numbers)) for s in part.sources])[part.source_numbers] for part in parts
        ]
        return cls(tuple(numbers), np.concatenate(source_numbers), np.concatenate([part.indices for part in parts]))

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, which: np.ndarray | slice) -> "Columns":
        return Columns(self.sources, self.source_numbers[which], self.indices[which])

    @cached_property
    def schema(self) -> Schema:
        return Schema.joined([run.source.schema.take(run.indices) for run in self.runs])

    @property
    def names(self) -> np.ndarray:
        return self.schema.names

    @property
    def scales(self) -> np.ndarray:
        return self.schema.scales

    @property
    def n_rows(self) -> int:
        return int(self.sources[0].bounds[-1])

    @property
    def named(self) -> bool:
        return self.sources[0].named

    @property
    def origins(self) -> tuple[Files, ...]:
        return tuple(dict.fromkeys(files for source in self.sources for files in source.origins))

    @property
    def locations(self) -> list[str]:
        """The files behind them, which no output may replace, and the folders read whole, which end in a slash."""
        return [location for files in self.origins for location in files.locations]

    @property
    def stored_per_row(self) -> float:
        return sum(min(run.sparsity.per_row, len(run)) if run.sparsity else len(run) for run in self.runs)

    @property
    def is_mostly_sparse(self) -> bool:
        return 2 * sum(len(run) for run in self.runs if run.sparsity) > len(self)

    @cached_property
    def runs(self) -> list["Columns"]:
        """Each stretch of columns that have one source. A block never spans two."""
        edges = [0, *(np.flatnonzero(np.diff(self.source_numbers)) + 1).tolist(), len(self)]
        return [self[start:stop] for start, stop in pairwise(edges) if start < stop]

    @cached_property
    def source(self) -> Source:
        """Of a run."""
        (number,) = np.flatnonzero(np.bincount(self.source_numbers))
        return self.sources[number]

    @cached_property
    def sparsity(self) -> Sparsity | None:
        """Of a run."""
        return self.source.sparsity and self.source.sparsity.take(self.indices)

    def read(self, graph: Graph, start: int, stop: int) -> Task:
        """A run as a `Block`."""
        if start < stop:
            return self.source.read(graph, int(start), int(stop), self.indices)
        return call(sparse.csr_array, (0, len(self))) if self.sparsity else call(self.schema.arrow.empty_table)

    def read_packed(self, graph: Graph, start: int, stop: int) -> Task:
        """The same, but as `PackedCalls` if they are stored so."""
        if start < stop and self.source.is_packed:
            return call(operator.call, self.packed_reader(graph, start, stop), slice(None))
        return self.read(graph, start, stop)

    def packed_reader(self, graph: Graph, start: int, stop: int) -> Task:
        return self.source.packed_reader(graph, int(start), int(stop), self.indices)

    @property
    def is_quick_to_read_again(self) -> bool:
        """Of a run: whether that is about as quick as fetching its codes from a disk would be."""
        return self.source.is_packed and isinstance(self.source.origins[0].filesystem, LocalFileSystem)

    @property
    def code_bytes(self) -> float:
        """About what a run takes once it is encoded."""
        if self.sparsity:
            return 6 * self.n_rows * self.stored_per_row
        cell_bytes = min(self.schema.cell_bytes, 2)
        return self.n_rows * len(self) * (3 / 8 if self.source.holds_calls and cell_bytes == 1 else cell_bytes)

    def table(self, graph: Graph, start: int, stop: int) -> Task:
        """An Arrow table with the columns' own names and types, and every cell."""
        tables = (call(as_table, run.read(graph, start, stop), run.schema.arrow, run.sparsity) for run in self.runs)
        return call(side_by_side, gathered(tables))

    def check_scorable(self, way_out: str) -> None:
        for column in np.flatnonzero(self.scales == Scale.OTHER)[:1]:
            name = self.names[column]
            data_type = self.schema.types[column]
            raise InputError(f"Column {name!r} has the type {data_type}, which cannot be scored. {way_out}")

    @property
    def has_much_text(self) -> bool:
        """Whether there is more of it than one task should hold."""
        text_sizes = self._text_sizes(spelled_out=False)
        return bool(text_sizes) and sum(part.n_bytes.sum() for part in text_sizes) > plan.text_block_bytes()

    def lightened(self, row_bounds: np.ndarray, spelled_out: bool = False) -> np.ndarray:
        """With more bounds wherever a band has more text than a task should hold. Output is `spelled_out`."""
        text_sizes = self._text_sizes(spelled_out)
        return lightened(row_bounds, text_sizes, plan.text_block_bytes()) if text_sizes else row_bounds

    def _text_sizes(self, spelled_out: bool) -> list[TextSizes]:
        found = (
            source.text_sizes(self.indices[self.source_numbers == number], spelled_out)
            for number, source in enumerate(self.sources)
        )
        return [text_sizes for text_sizes in found if text_sizes and text_sizes.n_bytes.any()]

    def layout(
        self, row_bounds: np.ndarray | None = None, is_for_counting: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The row bounds and the column bounds of the blocks.

        Tall data splits by rows and wide data by columns. Sparse data always splits by rows, as it is stored. The plan
        follows the workers, which come and go, so pass the `row_bounds` of anything that these rows must line up with.
        Blocks that are only for counting come from `read_packed`.
        """
        n_dense = sum(len(run) for run in self.runs if not run.sparsity)
        blocks = plan.BlockPlan(
            n_dense_cells=self.n_rows * n_dense,
            cell_bytes=max(run.schema.cell_bytes for run in self.runs),
            in_memory=any(run.source.in_memory for run in self.runs),
        )

        def bands(run: Columns) -> np.ndarray:
            source = run.source
            height = source.band_height(len(run)) if run.sparsity else blocks.growth() * source.band_height(n_dense)
            return source.row_blocks(height, blocks.tallest_piece(height, source.seekable))

        if row_bounds is None:
            row_bounds = self.lightened(max(map(bands, self.runs), key=len))
        width = blocks.width(row_bounds)

        def widest(run: Columns) -> int:
            if run.source.is_packed and is_for_counting:
                return plan.packed_width(row_bounds, len(run))
            return len(run) if run.sparsity else width

        widths = [np.diff(plan.even_bounds(len(run), widest(run))) for run in self.runs]
        return row_bounds, offsets_of(np.concatenate(widths))
