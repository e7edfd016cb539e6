"""The three layouts in which codes are held. Each has a `count`, which is where codes become tables or sums."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dfs.counting.tables import SparseTables, Tables, largest_table, merge_tables
from dfs.data.blocks import compact
from dfs.encoding.codebook import Codebook, encode, encode_numbers
from dfs.encoding.floats import FloatBlock, filled
from dfs.encoding.planes import Planes, suits_planes
from dfs.encoding.small_ints import Prepared
from dfs.encoding.values import stored_values
from dfs.kernels.counting import binned_codes, count_bytes, count_planes, count_sparse, tally_sparse
from dfs.kernels.decoding import decode_bytes, decode_planes, decode_sparse
from dfs.kernels.ragged import Ragged, offsets_of
from dfs.kernels.summing import sum_bytes, sum_planes, sum_sparse, sum_totals

# A table costs a pass over the words for each pair of planes, so past these sizes a pass over the bytes is quicker.
_MOST_BINS_AGAINST_PLANES = 64
_MOST_CELLS_FROM_PLANES = 600
_MOST_PLANES_WALKED = 4
_CELLS_PER_TALLY = 8  # An entry of a sparse table costs about as much as this many cells.


@dataclass(frozen=True)
class Anchors:
    """A few variables over one block of rows, in whichever form the layout that is counted against them wants."""

    parts: list["CodeBlock"]
    """Their codes are bins."""
    sizes: np.ndarray
    rows: np.ndarray | None = None
    """A mask of the rows to count. A row that is left out gets the anchor's size, one past its last bin."""
    within: "CodeBlock | None" = None
    """The bins of a variable that is never missing in those rows, and splits each bin into `n_splits`."""
    n_splits: int = 1
    numbers: np.ndarray | None = None
    """Instead of a mask: (rows, depth) whole numbers. A cell then has their `depth` sums, and not a count of rows."""

    @cached_property
    def bins(self) -> np.ndarray:
        """(anchors, rows) uint16."""
        bins = np.concatenate([part.codes_of(np.arange(part.width)) for part in self.parts], dtype=np.uint16)
        if self.within is not None:
            bins = bins * np.uint16(self.n_splits) + _from_zero(self.within.codes_of(np.zeros(1, np.int64)))
        if self.rows is None:
            return bins
        return np.minimum(bins | ~self.rows * np.uint16(2**16 - 1), self.sizes[:, None].astype(np.uint16))

    @cached_property
    def bins_by_row(self) -> np.ndarray:
        return np.ascontiguousarray(self.bins.T)

    @cached_property
    def planes(self) -> Planes:
        planes = Planes.stacked([part.as_planes() for part in self.parts])
        if self.within is not None:
            splitter = self.within.as_planes()
            planes = planes.split(replace(splitter, codes=_from_zero(splitter.codes)), self.n_splits)
        return planes if self.rows is None else planes.within(self.rows, self.sizes)

    @cached_property
    def totals(self) -> np.ndarray:
        """(anchors, bins) counts of rows, or the sums in each bin in turn."""
        if self.numbers is not None:
            return sum_totals(self.bins, self.numbers, int(self.sizes.max()))
        return np.array([np.bincount(bins, minlength=self.sizes.max() + 1) for bins in self.bins])

    @property
    def depth(self) -> int:
        return 1 if self.numbers is None else self.numbers.shape[1]

    def __sizeof__(self) -> int:
        of_numbers = 0 if self.numbers is None else self.numbers.nbytes
        return of_numbers + sum(part.__sizeof__() for part in [*self.parts, self.within] if part)


@dataclass(frozen=True)
class CodeBlock(ABC):
    first_row: int

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def binned(self, columns: np.ndarray, lookups: Ragged | None) -> "CodeBlock":
        """Some columns as a block whose codes are their bins."""

    @abstractmethod
    def codes_of(self, columns: np.ndarray) -> np.ndarray:
        """(columns, rows)."""

    @abstractmethod
    def cells(self, columns: np.ndarray, rows: np.ndarray | None, values: Ragged) -> FloatBlock:
        """`values` has the value of each code."""

    def bins(self, columns: np.ndarray, lookups: Ragged | None) -> np.ndarray:
        """(columns, rows) uint16."""
        return self.binned(columns, lookups).codes_of(np.arange(len(columns))).astype(np.uint16)

    def as_planes(self) -> Planes:
        return Planes.of(self.codes_of(np.arange(self.width)))

    @abstractmethod
    def count(
        self, columns: np.ndarray, heights: np.ndarray, lookups: Ragged | None, anchors: Anchors, partners: np.ndarray
    ) -> Tables | SparseTables:
        """A table for each of `columns`, which rise and may repeat, against the anchor that `partners` names.

        With sums, a table has a column for each of them in each bin of the anchor.
        """

    def count_onto(self, counted: Tables | SparseTables, *request: Any) -> Tables | SparseTables:
        """Its `count`, added to that of other rows, whose cells it may write to."""
        more = self.count(*request)
        if isinstance(counted, Tables) and isinstance(more, Tables):
            return replace(counted, cells=np.add(counted.cells, more.cells, out=counted.cells))
        return merge_tables([counted, more])

    def __sizeof__(self) -> int:
        return sum(part.__sizeof__() if not hasattr(part, "nbytes") else part.nbytes for part in vars(self).values())


@dataclass(frozen=True)
class ByteBlock(CodeBlock):
    """Column-major codes of one or two bytes."""

    codes: np.ndarray

    @property
    def width(self) -> int:
        return len(self.codes)

    def binned(self, columns: np.ndarray, lookups: Ragged | None) -> CodeBlock:
        if lookups is None:
            return ByteBlock(self.first_row, self.codes_of(columns))
        chosen = lookups.take(columns)
        n_bins = int(chosen.values.max()) + 1
        bins = binned_codes(
            self.codes, columns, chosen.values.astype(np.uint8 if n_bins <= 256 else np.uint16), chosen.offsets
        )
        if suits_planes(n_bins, bins.shape[1]):
            return BitBlock(self.first_row, Planes.of(bins))
        return ByteBlock(self.first_row, bins)

    def codes_of(self, columns: np.ndarray) -> np.ndarray:
        return self.codes[compact(columns)]

    def cells(self, columns: np.ndarray, rows: np.ndarray | None, values: Ragged) -> FloatBlock:
        rows = np.arange(self.codes.shape[1]) if rows is None else rows
        return decode_bytes(self.codes, values.values, values.offsets, columns, rows)

    def count(
        self, columns: np.ndarray, heights: np.ndarray, lookups: Ragged | None, anchors: Anchors, partners: np.ndarray
    ) -> Tables | SparseTables:
        lookups = _or_unchanged(lookups, columns, heights)
        widths = anchors.sizes[partners]
        sizes = heights * widths
        arrays: list[Any] = [self.codes, lookups.values, lookups.offsets, anchors.bins]
        small = (sizes <= largest_table(self.codes.shape[1])) | (anchors.depth > 1)
        pairs = [per_pair[small] for per_pair in (columns, partners, heights, widths)]
        numbers = anchors.numbers
        if numbers is None:
            room = np.empty(sizes[small].sum() + 1, np.int64)
            count_bytes(*arrays, *pairs, cells=room)  # type: ignore[misc]
            cells = room[:-1]
        else:
            cells = sum_bytes(*arrays, numbers, *pairs)  # type: ignore[call-arg]
        if small.all():
            return Tables(cells, heights, widths * anchors.depth)
        firsts = offsets_of(sizes)
        filled = np.flatnonzero(cells)
        shifts = np.repeat(firsts[:-1][small] - offsets_of(sizes[small])[:-1], sizes[small])
        entries = [(filled + shifts[filled], cells[filled])]
        for pair in np.flatnonzero(~small).tolist():
            bins = lookups.values[lookups.offsets[columns[pair]] :]
            other = anchors.bins[partners[pair]]
            places = bins[self.codes[columns[pair]]] * widths[pair] + other + firsts[pair]
            if numbers is None:
                entries.append(np.unique(places[other < widths[pair]], return_counts=True))
            else:
                summed = SparseTables(places, numbers[:, 0], heights, widths).summed()
                entries.append((summed.places, summed.counts))
        places, counts = map(np.concatenate, zip(*entries, strict=True))
        return SparseTables(places, counts, heights, widths)


@dataclass(frozen=True)
class BitBlock(CodeBlock):
    planes: Planes

    @property
    def width(self) -> int:
        return len(self.planes.offsets) - 1

    def binned(self, columns: np.ndarray, lookups: Ragged | None) -> CodeBlock:
        planes = self.planes.take(columns)
        bins = _looked_up(Ragged(planes.codes, planes.offsets), columns, lookups)
        return BitBlock(self.first_row, replace(planes, codes=bins))

    def as_planes(self) -> Planes:
        return self.planes

    def codes_of(self, columns: np.ndarray) -> np.ndarray:
        return self.planes.unpacked(columns)

    def cells(self, columns: np.ndarray, rows: np.ndarray | None, values: Ragged) -> FloatBlock:
        planes = self.planes
        rows = np.arange(self.planes.n_rows) if rows is None else rows
        cells = np.empty((len(columns), len(rows)))
        arrays = planes.words, planes.codes, planes.offsets, values.values, values.offsets
        decode_planes(*arrays, columns, rows, out=cells)
        return cells

    def count(
        self, columns: np.ndarray, heights: np.ndarray, lookups: Ragged | None, anchors: Anchors, partners: np.ndarray
    ) -> Tables | SparseTables:
        lookups = _or_unchanged(lookups, columns, heights)
        widths = anchors.sizes[partners]
        if anchors.numbers is None:
            suits = anchors.sizes.max() <= min(_MOST_BINS_AGAINST_PLANES, _MOST_CELLS_FROM_PLANES // heights.max())
        else:
            has_few_planes = len(self.planes.codes) <= _MOST_PLANES_WALKED * self.width
            suits = anchors.depth > 2 or (has_few_planes and anchors.sizes.max() <= _MOST_BINS_AGAINST_PLANES)
        if not suits:
            distinct, places = np.unique(columns, return_inverse=True)
            planes = self.planes
            if lookups.offsets[-1]:  # Renamed planes need no lookup for each row.
                every = np.arange(self.width)
                planes = replace(planes, codes=_looked_up(Ragged(planes.codes, planes.offsets), every, lookups))
            return ByteBlock(self.first_row, planes.unpacked(distinct)).count(places, heights, None, anchors, partners)
        arrays = [*self.planes.arrays, lookups.values, lookups.offsets]
        pairs = [columns, partners, heights, widths]
        if anchors.numbers is None:
            overlaps = self.planes.overlaps(anchors.planes, columns, partners)
            cells = np.zeros(heights @ widths, np.int64)
            count_planes(*arrays[1:], *anchors.planes.arrays[1:], *pairs, overlaps=overlaps, cells=cells)  # type: ignore[misc]
            return Tables(cells, heights, widths)
        arrays += [anchors.bins, anchors.totals, anchors.numbers]
        return Tables(sum_planes(*arrays, *pairs), heights, widths * anchors.depth)


@dataclass(frozen=True)
class SparseBlock(CodeBlock):
    """Compressed by column."""

    stored: Ragged
    rows: np.ndarray
    defaults: np.ndarray
    """For each column, the code of the cells that are not stored."""
    n_rows: int

    @property
    def width(self) -> int:
        return len(self.defaults)

    def binned(self, columns: np.ndarray, lookups: Ragged | None) -> CodeBlock:
        stored = self.stored.take(columns)
        rows = Ragged(self.rows, self.stored.offsets).take(columns).values
        defaults = _looked_up(Ragged.of_matrix(self.defaults[columns, None]), columns, lookups)
        bins = Ragged(_looked_up(stored, columns, lookups), stored.offsets)
        return SparseBlock(self.first_row, bins, rows, defaults, self.n_rows)

    def codes_of(self, columns: np.ndarray) -> np.ndarray:
        codes = np.repeat(self.defaults[columns, None], self.n_rows, axis=1)
        stored = self.stored.take(columns)
        codes[stored.owners, Ragged(self.rows, self.stored.offsets).take(columns).values] = stored.values
        return codes

    def cells(self, columns: np.ndarray, rows: np.ndarray | None, values: Ragged) -> FloatBlock:
        places = np.arange(self.n_rows)
        if rows is not None:
            places[:] = -1
            places[rows] = np.arange(len(rows))
        stored = self.stored.values, self.rows, self.stored.offsets
        arrays = decode_sparse(*stored, values.values, values.offsets, columns, places)
        cells = sparse.csr_array(arrays, (len(columns), self.n_rows if rows is None else len(rows)))
        return filled(cells, values.values[values.offsets[columns] + self.defaults[columns]])

    def count(
        self, columns: np.ndarray, heights: np.ndarray, lookups: Ragged | None, anchors: Anchors, partners: np.ndarray
    ) -> Tables | SparseTables:
        offsets = self.stored.offsets
        widths = anchors.sizes[partners]
        arrays: list[Any] = [*self._arrays(columns, heights, lookups), anchors.bins, anchors.totals]
        pairs = columns, partners, heights, widths
        numbers = anchors.numbers
        # A column of tf-idf has a code for nearly every value in the data, and one block holds few of them.
        most_entries = int((offsets[columns + 1] - offsets[columns] + widths).sum())
        if _CELLS_PER_TALLY * most_entries < heights @ widths and anchors.depth <= 2:
            depth = anchors.depth
            entries = []
            for place, amounts in enumerate([np.empty(0, np.int64)] if numbers is None else numbers.T):
                places, counts = tally_sparse(
                    *arrays[:-1], anchors.totals[:, place::depth], *pairs, amounts, most_entries
                )  # type: ignore[call-arg]
                entries.append((places * depth + place, counts))
            places, counts = map(np.concatenate, zip(*entries, strict=True))
            return SparseTables(places, counts, heights, widths * depth)
        if numbers is not None:
            return Tables(sum_sparse(*arrays, numbers, *pairs), heights, widths * anchors.depth)  # type: ignore[call-arg]
        empty = Tables(np.zeros(heights @ widths, np.int64), heights, widths)
        return self.count_onto(empty, columns, heights, lookups, anchors, partners)

    def count_onto(self, counted: Tables | SparseTables, *request: Any) -> Tables | SparseTables:
        """Against many classes its tables are far larger than what it stores, so it makes none of its own."""
        columns, heights, lookups, anchors, partners = request
        if not isinstance(counted, Tables) or anchors.numbers is not None:
            return super().count_onto(counted, *request)
        arrays: list[Any] = [*self._arrays(columns, heights, lookups), anchors.bins_by_row, anchors.totals]
        count_sparse(*arrays, columns, partners, heights, counted.widths, cells=counted.cells)  # type: ignore[call-arg, misc]
        return counted

    def _arrays(self, columns: np.ndarray, heights: np.ndarray, lookups: Ragged | None) -> list[np.ndarray]:
        lookups = _or_unchanged(lookups, columns, heights)
        return [self.stored.values, self.rows, self.stored.offsets, self.defaults, lookups.values, lookups.offsets]


def coded_block(block: Prepared, codebook: Codebook, fills: np.ndarray | None, first_row: int) -> CodeBlock:
    """Encode a raw block, in the layout that suits it."""
    if isinstance(block, sparse.csc_array):
        numbers, rows = stored_values(block)
        omitted = Ragged.of_matrix((np.zeros(len(numbers)) if fills is None else fills)[:, None])
        stored = Ragged(encode_numbers(numbers, codebook), numbers.offsets)
        return SparseBlock(first_row, stored, rows, encode_numbers(omitted, codebook), block.shape[0])
    codes = encode(block, codebook)
    if isinstance(codes, Planes):
        return BitBlock(first_row, codes)
    few = suits_planes(codebook.tops.sizes.max(), codes.shape[1])
    return BitBlock(first_row, Planes.of(codes)) if few else ByteBlock(first_row, codes)


def _or_unchanged(lookups: Ragged | None, columns: np.ndarray, heights: np.ndarray) -> Ragged:
    """Without lookups, all columns share one in which each code is a bin."""
    if lookups is None:
        return Ragged(np.arange(heights.max(), dtype=np.uint16), np.zeros(columns[-1] + 2, np.int64))
    return lookups


def _from_zero(bins: np.ndarray) -> np.ndarray:
    return np.maximum(bins, 1) - np.uint16(1)


def _looked_up(codes: Ragged, columns: np.ndarray, lookups: Ragged | None) -> np.ndarray:
    if lookups is None:
        return codes.values
    return lookups.values[np.repeat(lookups.offsets[columns], codes.sizes) + codes.values]
