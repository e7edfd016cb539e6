"""Reading columns into label-free codes that stay on the workers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from operator import attrgetter
from typing import NamedTuple

import dask.array as da
import numpy as np
import pyarrow as pa
from dask.task_spec import Task

from dfs.counting.codes.blocks import coded_block
from dfs.counting.codes.columns import CodeColumns
from dfs.counting.codes.commonest import commonest_levels
from dfs.counting.codes.unread import UnreadBlock
from dfs.counting.codes.values import Decoded, Read, ValueColumns
from dfs.counting.sample import Rows
from dfs.data.columns import Columns
from dfs.data.schema import Scale, plain
from dfs.data.slabs import in_slabs
from dfs.encoding.codebook import Codebook, Listed, make_codebook, spelled_dates
from dfs.encoding.small_ints import prepared
from dfs.encoding.survey import merge_surveys, survey
from dfs.errors import listing, warn
from dfs.kernels.ragged import offsets_of
from dfs.runtime import plan
from dfs.runtime.graph import Graph, Node, call, hold, map_chunks, persist
from dfs.runtime.plan import Schedule

_LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True, eq=False)
class EncodedFeatures:
    codes: CodeColumns
    codebooks: da.Array
    """A `Codebook` for each block of columns."""
    spelled: np.ndarray
    """As in `Codebook`."""
    dates: np.ndarray
    """Which columns of text or of numbers look like dates."""
    prose: np.ndarray
    """Which look like documents."""
    most_whole: np.ndarray
    """The most distinct whole numbers that each can have, if it is stored as plain numbers."""
    calls: np.ndarray
    """Which are genotype calls."""
    values: ValueColumns
    decoded: ValueColumns
    """The highest value of each cell's code, which takes no reading."""
    sampled: np.ndarray
    """Which columns of numbers have more values than codes."""
    ranges: np.ndarray
    """(columns, 2): the lowest and the highest finite value."""
    is_mostly_sparse: bool
    """Whether most columns are stored as sparse."""
    recipe: tuple[bytes, int | None]
    """The roles and the number of equal widths, which are all that the codes of given data depend on."""

    @property
    def scales(self) -> np.ndarray:
        return np.frombuffer(self.recipe[0], np.int8)


class _Outline(NamedTuple):
    """What the driver needs of the codebooks."""

    sizes: np.ndarray
    ranges: np.ndarray
    exact: np.ndarray
    spelled: np.ndarray
    dates: np.ndarray
    prose: np.ndarray
    most_whole: np.ndarray
    calls: np.ndarray


def encode_features(
    columns: Columns,
    scales: np.ndarray,
    layout: tuple[np.ndarray, np.ndarray],
    rows: Rows,
    n_widths: int | None,
    n_classes: int = 0,
) -> EncodedFeatures:
    """Survey the values in `rows`, then encode every row by the codebooks that the survey gives.

    Features come with the `n_classes` that they will be counted against. They may have more levels than a survey keeps.
    """
    bands = list(pairwise(layout[0].tolist()))
    spans = [slice(*bounds) for bounds in pairwise(layout[1].tolist())]
    stored = in_slabs(columns)
    runs = [stored[span] for span in spans]
    has_too_many_calls = any(run.is_quick_to_read_again for run in runs) and not plan.can_hold_codes(
        sum(run.code_bytes for run in runs)
    )
    schedule = plan.encoding_schedule(
        len(bands), len(runs), len(columns), _bytes_to_hold(runs), columns.has_much_text, has_too_many_calls
    )
    encode = partial(_encoded, runs, [scales[span] for span in spans], bands, rows, n_widths, schedule)
    codebooks, codes = encode([{} for _ in spans])
    outline = _outline_of(codebooks)
    crowded = np.flatnonzero(~outline.exact & (scales > Scale.QUANTITY))
    if n_classes and (listed := commonest_levels(columns, scales, crowded, layout[0], rows, n_classes)):
        del codebooks, codes  # The workers must not hold both encodings.
        codebooks, codes = encode([_within(span, listed) for span in spans])
        outline = _outline_of(codebooks)

    _check_precision(columns[(outline.ranges * [-1, 1]).max(axis=1) >= _LARGEST_EXACT_INTEGER])
    sampled = ~outline.exact & (scales <= Scale.QUANTITY)
    decoded = _decoded(runs, codes, codebooks)
    sources = list(decoded.sources)
    for block, (span, run) in enumerate(zip(spans, runs, strict=True)):
        if sampled[span].any():
            place = np.searchsorted(decoded.column_bounds, span.start)
            sources[place] = Read(run, layout[0], partial(_levels, codebooks, block))
    return EncodedFeatures(
        codes=CodeColumns(codes, outline.sizes, decoded.columns),
        codebooks=codebooks,
        spelled=outline.spelled,
        dates=outline.dates,
        prose=outline.prose,
        most_whole=outline.most_whole * (columns.scales == Scale.NUMBER),
        calls=outline.calls,
        values=replace(decoded, sources=sources),
        decoded=decoded,
        sampled=sampled,
        ranges=outline.ranges,
        is_mostly_sparse=columns.is_mostly_sparse,
        recipe=(scales.tobytes(), n_widths),
    )


def _decoded(runs: list[Columns], codes: da.Array, codebooks: da.Array) -> ValueColumns:
    """A block of packed calls is too large to be made floats at once, so it gives several."""
    sources = []
    widths = []
    for block, run in enumerate(runs):
        bounds = plan.even_bounds(
            len(run), plan.items_per_task(max(codes.chunks[0])) if run.source.is_packed else len(run)
        )
        sources += [Decoded(codes, codebooks, block, first) for first in bounds[:-1].tolist()]
        widths += np.diff(bounds).tolist()
    return ValueColumns(sources, offsets_of(codes.chunks[0]), offsets_of(widths), np.arange(sum(widths)))


def _within(span: slice, listed: Mapping[int, Listed]) -> dict[int, Listed]:
    return {
        column - span.start: listed_levels
        for column, listed_levels in listed.items()
        if span.start <= column < span.stop
    }


def _encoded(
    runs: list[Columns],
    scales: list[np.ndarray],
    bands: list[tuple[int, int]],
    rows: Rows,
    n_widths: int | None,
    schedule: Schedule,
    listed: list[dict[int, Listed]],
) -> tuple[da.Array, ...]:
    """The codebook of each run of columns, and the codes. This is where a raw value becomes a code."""
    chunks = [[stop - start for start, stop in bands], [len(run) for run in runs]]
    places = list(product(range(len(bands)), range(len(runs))))
    fills = [run.sparsity.fills if run.sparsity else None for run in runs]
    graph = Graph()
    raw = None

    def fresh(graph: Graph, band: int, block: int) -> Task:
        return call(prepared, runs[block].read_packed(graph, *bands[band]), len(bands) == 1)

    def read(graph: Graph, band: int, block: int) -> Node:
        return fresh(graph, band, block) if raw is None else graph.chunk(raw, band, block)

    if schedule not in (Schedule.READ_TWICE, Schedule.READ_ALWAYS):
        raw = graph.array("read", [fresh(graph, *place) for place in places], chunks)
    if schedule == Schedule.READ_FIRST:
        (raw,) = hold(raw, wait=True)
        graph = Graph()

    surveyed = []
    for block, block_scales in enumerate(scales):
        masks = (None if rows is None else graph.chunk(rows, band) for band in range(len(bands)))
        parts = [
            call(survey, read(graph, band, block), block_scales, fills[block], mask) for band, mask in enumerate(masks)
        ]
        merged = graph.reduce("survey", merge_surveys, parts)
        surveyed.append(
            call(make_codebook, merged, block_scales, n_widths, listed[block], runs[block].source.holds_calls)
        )
    codebooks = graph.array("grid", surveyed, chunks[1:])
    if raw is None:
        (codebooks,) = persist(codebooks)
        graph = Graph()
    elif schedule == Schedule.CODE_LAST:
        raw, codebooks = persist(raw, codebooks)
        graph = Graph()

    def coded(band: int, block: int) -> Task:
        codebook = graph.chunk(codebooks, block)
        if schedule == Schedule.READ_ALWAYS and runs[block].is_quick_to_read_again:
            return call(UnreadBlock, bands[band][0], runs[block].packed_reader(graph, *bands[band]), codebook)
        return call(coded_block, read(graph, band, block), codebook, fills[block], bands[band][0])

    encoded = [coded(*place) for place in places]
    return persist(codebooks, graph.array("encode", encoded, chunks))


def _bytes_to_hold(runs: list[Columns]) -> int:
    """What the raw blocks take beyond what is held anyway: data in memory, or codes that are just as large."""
    if any(run.source.in_memory or run.sparsity for run in runs):
        return 0
    return sum(len(run) * run.n_rows * run.schema.cell_bytes for run in runs if run.schema.cell_bytes > 1)


def _outline_of(codebooks: da.Array) -> _Outline:
    return _Outline(*map(np.concatenate, zip(*map_chunks(_outline, codebooks), strict=True)))


def _outline(codebook: Codebook) -> _Outline:
    ranges = np.column_stack([codebook.low, codebook.high])
    return _Outline(
        codebook.tops.sizes,
        ranges,
        codebook.exact,
        codebook.spelled,
        spelled_dates(codebook),
        codebook.prose,
        _most_whole(codebook),
        codebook.calls,
    )


def _most_whole(codebook: Codebook) -> np.ndarray:
    listed = codebook.tops.sums(np.floor(codebook.tops.values) == codebook.tops.values)
    span = np.clip(codebook.high / 2 - codebook.low / 2, 0, 2**60).astype(np.int64) * 2 + 2
    return np.where(codebook.exact, listed, span * codebook.whole)


def _levels(codebooks: da.Array, block: int, graph: Graph) -> Node:
    return call(attrgetter("levels"), graph.chunk(codebooks, block))


def _check_precision(large: Columns) -> None:
    fields = zip(large.names, large.schema.types, strict=True)
    if names := [name for name, data_type in fields if pa.types.is_integer(plain(data_type))]:
        warn(
            f"Integers beyond 2**53 in {listing(names)} are rounded, so close ones count as one value. "
            "If they are codes, store them as strings."
        )
