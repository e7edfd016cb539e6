"""How large blocks and tasks are, and in which order they run. It is decided here, from numbers alone.

No choice in this module changes a result. The numbers are the shape of the data, the Dask setting ``dfs.block-cells``,
and the threads and memory that the workers have at the time. So the same question may get another answer later.
"""

from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

import dask.config
import numpy as np

from dfs.runtime.graph import is_in_task, is_on_cluster, thread_memories, worker_memories
from dfs.runtime.progress import logger

_FEWEST_BLOCKS = 4
_FEW_BLOCKS_A_THREAD = 8
_MOST_PIECES_IN_BAND = 32
_SHARE_OF_MEMORY_TO_HOLD = 0.2
_SHARE_OF_MEMORY_FOR_CODES = 0.4
_BYTES_PER_ARROW_COLUMN = 1500  # Arrow holds this much for a column, however short it is.
_FEWEST_SLABS = 8
_NARROWEST = 256
_CELLS_PER_COLUMN = 256  # Its codebook and its tables weigh as much as this many packed calls.


# Budgets


def block_cells() -> int:
    """How many cells one task should handle."""
    return max(1, int(dask.config.get("dfs.block-cells", 2**23)))


def large_block_bytes() -> int:
    """The most that a task should read at once, where small blocks would be wasteful."""
    return min(32 * block_cells(), min(thread_memories()) // 24)


def text_block_bytes() -> int:
    """The most text that a task should hold. Encoding it takes several times as much."""
    return min(8 * block_cells(), large_block_bytes())


def even_bounds(length: int, most: int) -> np.ndarray:
    """The bounds of the fewest equal parts of at most `most` items."""
    n_parts = max(1, -(-length // most))
    return np.arange(n_parts + 1) * length // n_parts


def items_per_task(cells_per_item: float, blocks: float = 1) -> int:
    """How many rows, queries or shuffles fill a task that may hold this many `blocks`. It is at least one."""
    return max(1, int(blocks * block_cells() / max(cells_per_item, 1)))


# Blocks of the data. A band is the rows that some blocks share.


def dense_band_height(n_columns: int, cell_bytes: int, in_memory: bool) -> int:
    """How many rows to count at a time. Tables are merged over bands, so short bands would cost more in tables."""
    # In memory, a block need only be a few cache lines wide. Elsewhere a task may load all columns of its rows.
    narrowest = max(32, _NARROWEST // cell_bytes) if in_memory else _NARROWEST
    return items_per_task(min(n_columns, narrowest))


def sparse_band_height(n_columns: int, stored_per_row: float) -> int:
    """Each band costs something for every column, so very wide data gets more stored cells in a band."""
    n_stored = max(block_cells() // 4, min(4 * n_columns, block_cells()), n_columns)
    return max(1, int(n_stored / max(stored_per_row, 1)))


def bands_for_covariates(row_bounds: np.ndarray, n_terms: int) -> np.ndarray:
    """With tall bands split, since a regression has each row carry a few numbers for every term of them."""
    if not n_terms:
        return row_bounds
    most = items_per_task(2 * n_terms + 8)
    parts = [start + even_bounds(stop - start, most) for start, stop in pairwise(row_bounds.tolist())]
    return np.unique(np.concatenate(parts))


def most_rows_of_pieces(tallest_piece: int) -> int:
    """A limit on a band that is joined from pieces, all of which are in memory at once."""
    return _MOST_PIECES_IN_BAND * tallest_piece


def sparse_vector_rows(width: int, stored_per_row: float) -> int:
    """How many sparse vectors a task unpacks."""
    return max(1, int(max(block_cells() / 4, width) / max(1, stored_per_row)))


@dataclass(frozen=True)
class BlockPlan:
    """The blocks of one table. Its bands are settled first, since they must follow how the rows are stored."""

    n_dense_cells: int
    cell_bytes: int
    in_memory: bool

    def growth(self) -> int:
        """Bytes are encoded so quickly that in blocks of the usual size, Python would take longer than they do."""
        if not self.in_memory or self.cell_bytes > 1 or self.n_dense_cells <= _FEWEST_BLOCKS * block_cells():
            return 1
        n_blocks = max(_FEWEST_BLOCKS, len(thread_memories()))
        return max(1, min(large_block_bytes() // 8, self.n_dense_cells // n_blocks) // block_cells())

    def tallest_piece(self, height: int, seekable: bool) -> int:
        """The most rows of a stored piece in one band. Without seeking, each part is read from the piece's start."""
        return height if seekable else max(height, self.growth() * block_cells() // 4)

    def width(self, row_bounds: np.ndarray) -> int:
        """The most dense columns in a block."""
        growth = self.growth()
        cells = growth * block_cells()
        reason = "bytes in memory are quick to encode" if growth > 1 else "that is the usual size"
        if len(row_bounds) > 2 and not self.in_memory:
            affordable = large_block_bytes() // max(2, self.cell_bytes)
            widened = min(affordable, self.n_dense_cells // (_FEWEST_BLOCKS * len(thread_memories())))
            if widened > cells:
                cells = widened
                reason = "columns in one block need not travel to meet each other"
        narrowed = max(block_cells() // 16, -(-self.n_dense_cells // _FEWEST_BLOCKS))
        if narrowed < cells:
            cells = narrowed
            reason = "smaller blocks give more cores work on this little dense data"
        logger.info("Blocks of up to %d dense cells in %d bands, because %s", cells, len(row_bounds) - 1, reason)
        return max(1, -(-cells // int(np.diff(row_bounds).max())))


def packed_width(row_bounds: np.ndarray, n_columns: int) -> int:
    """The most variants in a block of calls that are never spelled out. Each takes three bits, and little time."""
    n_calls = min(16 * block_cells(), large_block_bytes())
    n_blocks = -(-max(_FEWEST_BLOCKS, len(thread_memories())) // (len(row_bounds) - 1))
    shared_out = max(block_cells(), int(np.diff(row_bounds).max()) * -(-n_columns // n_blocks))
    return items_per_task(int(np.diff(row_bounds).max()) + _CELLS_PER_COLUMN, min(n_calls, shared_out) / block_cells())


def slab_heights(n_rows: int, n_columns: int, cell_bytes: int) -> tuple[int, int]:
    """For a file that is slow to open: the rows up to which its pieces are joined, and above which they are split."""
    cells = large_block_bytes() // cell_bytes
    joined = min(cells // n_columns, n_rows // _FEWEST_SLABS)
    return max(1, joined), max(1, cells // min(n_columns, _NARROWEST))


def slab_width(height: int, cell_bytes: int) -> int:
    return max(1, large_block_bytes() // (height * cell_bytes + _BYTES_PER_ARROW_COLUMN))


# Schedules


class Schedule(Enum):
    """How the two passes of an encoding, the survey and the coding, get their blocks."""

    ONE_GRAPH = "reading, surveying and coding in one graph"
    READ_FIRST = "reading first, then surveying and coding"
    CODE_LAST = "reading and surveying first, then coding"
    READ_TWICE = "reading once to survey and again to code"
    READ_ALWAYS = "reading once to survey, and calls again for each count"


def encoding_schedule(
    n_bands: int,
    n_column_blocks: int,
    n_columns: int,
    bytes_to_hold: int,
    has_much_text: bool,
    has_too_many_calls: bool = False,
) -> Schedule:
    """`bytes_to_hold` is what the raw blocks would add to the workers' memory by waiting between the passes."""
    if has_too_many_calls:
        schedule, reason = Schedule.READ_ALWAYS, "their codes would not fit in memory"
    else:
        schedule, reason = _encoding_schedule(n_bands, n_column_blocks, n_columns, bytes_to_hold, has_much_text)
    logger.info("Encoding by %s, because %s", schedule.value, reason)
    return schedule


def _encoding_schedule(
    n_bands: int, n_column_blocks: int, n_columns: int, bytes_to_hold: int, has_much_text: bool
) -> tuple[Schedule, str]:
    if n_bands == 1:
        return Schedule.ONE_GRAPH, "no block waits for another"
    if has_much_text:
        return Schedule.READ_TWICE, "long text outweighs its codes many times over"
    if n_columns > 1 and bytes_to_hold and bytes_to_hold >= _SHARE_OF_MEMORY_TO_HOLD * sum(worker_memories()):
        return Schedule.READ_TWICE, "the blocks are too large to wait in memory"
    if n_column_blocks == 1 and is_on_cluster():
        if n_bands > _FEW_BLOCKS_A_THREAD and n_bands > _FEW_BLOCKS_A_THREAD * len(thread_memories()):
            return Schedule.CODE_LAST, "Dask would order one graph of so many bands in quadratic time"
        # Tasks that wait for the blocks fill a worker's queue, and Dask then deals it the blocks two at a time.
        if n_columns > 1 and not is_in_task():
            return Schedule.READ_FIRST, "Dask would share out so few bands unevenly"
    return Schedule.ONE_GRAPH, "the blocks can wait in memory"


def can_hold(n_bytes: float) -> bool:
    """Whether raw values are kept on the workers, rather than being read again for each pass."""
    fits = n_bytes < _SHARE_OF_MEMORY_TO_HOLD * sum(worker_memories())
    logger.info("Values are read %s", "once, and held" if fits else "for each pass, because they are too many to hold")
    return fits


def folds_side_by_side(n_stored_cells: float) -> bool:
    """Whether each fold of an evaluation runs in one task, rather than one fold after another on all workers."""
    is_small = n_stored_cells <= block_cells() // 4
    if is_small:
        logger.info("Folds run side by side, because small ones would only wait for round trips")
    else:
        logger.info("Folds run in turn, because each has blocks enough for all workers")
    return is_small


def can_hold_codes(n_bytes: float) -> bool:
    """Whether they fit in memory beside the work on them. A cluster spills any that do not, and threads cannot."""
    return n_bytes < _SHARE_OF_MEMORY_FOR_CODES * sum(worker_memories())


def most_file_bytes_on_threads() -> int:
    """For a reader that keeps Python's lock. Less takes one core about as long as a cluster takes to start."""
    return 50_000_000


# Counting


def tile_cells() -> int:
    """The most cells of tables that one task counts."""
    return max(block_cells() // 2, 2**12)


def cached_tile_cells() -> int:
    """Few enough to stay in the processor's cache from one band to the next."""
    return max(block_cells() // 8, 2**12)


def counts_bands_in_turn(n_bands: int, n_table_cells: int, n_anchor_cells: int) -> bool:
    """Whether one task counts a tile in all bands, which on a cluster would make the blocks travel.

    Threads run whatever became ready last. They would count one band for all tiles, and hold its tables until the next.
    """
    if n_bands == 1 or 4 * n_table_cells < n_anchor_cells or n_table_cells < 4 * cached_tile_cells():
        return False
    return not is_on_cluster() and n_table_cells >= 2 * len(thread_memories()) * cached_tile_cells()


def pairs_per_round_trip(n_rows: int) -> int:
    """How many pairs cost about as much as the round trip that fetches them."""
    return int(np.clip(2**25 // n_rows, 256 if is_on_cluster() else 64, 4096))
