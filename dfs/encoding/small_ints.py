"""Blocks of small whole numbers, such as genotypes, as bytes or bit planes. They are never made floats."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from dfs.data.blocks import Block, matrix_of
from dfs.data.calls import PackedCalls
from dfs.data.schema import is_number
from dfs.encoding.planes import Planes, few_in, suits_planes
from dfs.encoding.values import transposed
from dfs.kernels.coding import occurring
from dfs.kernels.planes import FEW
from dfs.kernels.ragged import Ragged


@dataclass(frozen=True)
class SmallIntBlock:
    indices: np.ndarray | Planes
    """(columns, rows) uint8, or their planes if they are few."""
    values: np.ndarray
    """What each index stands for. The last may be NaN."""
    found: np.ndarray
    """(columns, values): which of them each column has."""

    @property
    def offered(self) -> Ragged:
        """Every value, for each column."""
        return Ragged.of_matrix(np.tile(self.values, (len(self.found), 1)))

    def used(self, rows: np.ndarray | None) -> Ragged:
        """The values that each column has in the rows of a mask."""
        found = self.found
        if rows is not None and isinstance(self.indices, Planes):
            found = found.copy()
            found[self.found] = self.indices.occurring_in(rows)
        elif rows is not None and isinstance(self.indices, np.ndarray):
            found = occurring(self.indices.compress(rows, axis=1), len(self.values))
        return self.offered.where((found & ~np.isnan(self.values)).reshape(-1))

    def __sizeof__(self) -> int:
        return self.indices.nbytes + self.found.nbytes


Prepared: TypeAlias = Block | SmallIntBlock


def prepared(block: Block | PackedCalls, briefly: bool) -> Prepared:
    """The form that both the survey and the encoding want: by columns, and as bytes if that can be.

    Numbers in memory are copied into it only if the copy is to be held `briefly`.
    """
    if isinstance(block, PackedCalls):
        totals = block.totals()
        return SmallIntBlock(Planes.of_calls(block, totals), np.array([0, 1, 2, np.nan]), totals > 0)
    if sparse.issparse(block):
        return sparse.csc_array(block)
    if isinstance(block, pa.Table) and (shared := _shared_type(block)):
        block = matrix_of(block, shared)
    return _small_ints_of(block) or (
        transposed(block, block.dtype.type).T if briefly and type(block) is np.ndarray else block
    )


def _small_ints_of(block: Block) -> SmallIntBlock | None:
    """None unless the block is of integers or booleans, in a range that is shorter than a byte's and than the block."""
    if not isinstance(block, np.ndarray) or block.dtype.kind not in "biu":
        return None
    numbers = np.ma.getdata(block)
    indices = numbers.view(np.uint8).T if numbers.itemsize == 1 and not np.ma.is_masked(block) else None
    if indices is not None and (found := few_in(indices)) is not None:
        return _small_ints(indices, np.arange(found.shape[1], dtype=np.float64), found)
    numbers = numbers.view(np.uint8) if numbers.dtype == bool else numbers
    # On contiguous numbers, finding the range is several times as quick.
    numbers = numbers if numbers.flags.forc else numbers.copy("K")
    low = int(numbers.min())
    high = int(numbers.max())
    if high - low >= min(255, len(block)):
        return None
    indices = np.subtract(numbers, numbers.dtype.type(low), dtype=np.uint8, casting="unsafe")
    if np.ma.is_masked(block):
        np.maximum(indices, np.ma.getmaskarray(block).view(np.uint8) * np.uint8(high - low + 1), out=indices)
    values = np.array([*range(low, high + 1), np.nan], np.float64)
    if len(values) < FEW and (found := few_in(indices.T)) is not None:
        return _small_ints(indices.T, values[: found.shape[1]], found)
    indices = transposed(indices, np.uint8)
    return _small_ints(indices, values, occurring(indices, len(values)))


def _small_ints(indices: np.ndarray, values: np.ndarray, found: np.ndarray) -> SmallIntBlock:
    few = suits_planes(np.count_nonzero(found, axis=1).max(), indices.shape[1])
    return SmallIntBlock(Planes.of(indices, found) if few else transposed(indices.T, np.uint8), values, found)


def _shared_type(table: pa.Table) -> pa.DataType | None:
    """The one that holds all columns, if they are all whole numbers or all of one type of float."""
    types = set(table.schema.types)
    if not all(map(is_number, types)):
        return None
    shared = np.result_type(*(data_type.to_pandas_dtype() for data_type in types))
    return pa.from_numpy_dtype(shared) if shared.kind != "f" or len(types) == 1 else None
