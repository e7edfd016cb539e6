"""Raw blocks: some columns over some rows, as a task holds them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from dfs.data.scalars import native
from dfs.data.schema import cast, common_type, widened

Block: TypeAlias = np.ndarray | sparse.csr_array | pa.Table
"""A matrix of numbers, which may be masked; a sparse one, in canonical form; or a table of the schema's roles."""

Picks: TypeAlias = np.ndarray | slice

_TALL = 2**14


@dataclass(frozen=True)
class Sparsity:
    """What there is to know about sparse columns beyond their stored cells."""

    per_row: float
    """The mean number of cells that a row of the source stores."""
    fills: np.ndarray | None = None
    """For each column, the value of a cell that is not stored. None if that is always 0."""
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """For the columns whose numbers stand for text, that text."""

    @property
    def is_plain(self) -> bool:
        """Whether a SciPy matrix says it all."""
        return self.fills is None and not self.levels

    def take(self, columns: np.ndarray) -> "Sparsity":
        fills = self.fills[columns] if self.fills is not None and self.fills.astype(bool)[columns].any() else None
        named = np.flatnonzero(np.isin(columns, list(self.levels))).tolist()
        return Sparsity(self.per_row, fills, {place: self.levels[columns[place]] for place in named})


def compact(columns: np.ndarray) -> Picks:
    """A slice where one will do: it is small in a graph, and takes a view rather than a copy."""
    return slice(int(columns[0]), int(columns[-1]) + 1) if len(columns) and (np.diff(columns) == 1).all() else columns


def cut(block: Block, rows: Picks, columns: Picks = slice(None)) -> Block:
    if isinstance(block, pa.Table):
        block = block.select(range(block.num_columns)[columns] if isinstance(columns, slice) else columns.tolist())
        return block[rows] if isinstance(rows, slice) else block.take(rows)
    if not sparse.issparse(block):
        return block[rows][:, columns]
    part = sparse.csr_array(block[rows][:, columns])
    if not part.has_canonical_format:
        part = part.copy()  # The original may be the user's.
        part.sum_duplicates()
    return part


def stack(blocks: Sequence[Block]) -> Block:
    """The rows of each block in turn."""
    if len(blocks) == 1:
        return blocks[0]
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, "csr")
    if isinstance(blocks[0], np.ndarray):
        return np.ma.concatenate(blocks) if any(map(np.ma.isMaskedArray, blocks)) else np.concatenate(blocks)
    tables: Sequence[pa.Table] = blocks
    if all(table.schema.equals(tables[0].schema) for table in tables[1:]):
        return pa.concat_tables(tables)
    columns = []
    for parts in zip(*(table.columns for table in tables), strict=True):
        shared = reduce(common_type, (part.type for part in parts))
        columns.append(pa.chunked_array([chunk for part in parts for chunk in cast(part, shared).chunks], shared))
    return table_of(columns)


def beside(blocks: Sequence[Block]) -> Block:
    """The columns of each dense block in turn."""
    return side_by_side(blocks) if isinstance(blocks[0], pa.Table) else stack([block.T for block in blocks]).T


def matrix_of(table: pa.Table, data_type: pa.DataType) -> np.ndarray:
    """A table of numbers as a column-major matrix of one type, whose nulls are masked, or NaN among floats."""
    # Tall columns go into NumPy's memory, whose large pages are quicker to touch, and Arrow's is used again.
    if 0 < len(table) < _TALL and set(table.schema.types) == {data_type}:
        with suppress(pa.ArrowTypeError):  # A null or a boolean raises this.
            return stack([batch.to_tensor(row_major=False).to_numpy() for batch in table.to_batches() if len(batch)])
    numbers = np.empty(table.shape[::-1], data_type.to_pandas_dtype())
    any_missing = False
    missing = np.zeros(numbers.shape, bool)  # Its pages cost nothing until they are written.
    for number, column in enumerate(cast(column, data_type) for column in table.columns):
        if column.null_count and numbers.dtype.kind != "f":
            missing[number] = column.is_null().to_numpy()
            any_missing = True
            column = column.fill_null(pa.scalar(0).cast(data_type))
        numbers[number] = column.to_numpy()
    return np.ma.MaskedArray(numbers.T, missing.T) if any_missing else numbers.T


def table_of(arrays: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Table:
    """A block's columns are known by their places."""
    return pa.table(arrays, names=[""] * len(arrays))


def arrays_of(block: Block, sparsity: Sparsity | None = None) -> list[pa.ChunkedArray]:
    """Every cell of every column, so for a sparse block only a few columns should be asked for."""
    if isinstance(block, pa.Table):
        return block.columns
    if sparsity is None:
        return [pa.chunked_array([native(column).copy()]) for column in block.T]
    cells = sparse.coo_array(block)
    dense = np.zeros(block.shape[::-1], block.dtype)
    if sparsity.fills is not None:
        dense = np.repeat(sparsity.fills[:, None], block.shape[0], axis=1)
    dense[cells.col, cells.row] = cells.data
    arrays = [pa.array(column, from_pandas=True) for column in dense]
    for column, levels in sparsity.levels.items():
        arrays[column] = pa.DictionaryArray.from_arrays(arrays[column].cast(pa.int32()), pa.array(levels, pa.string()))
    return [pa.chunked_array([array]) for array in arrays]


def as_table(block: Block, schema: pa.Schema, sparsity: Sparsity | None = None) -> pa.Table:
    """The block with exactly the schema's names and types."""
    arrays = (
        array if array.type == data_type else widened(array, data_type, name, "one part")
        for array, name, data_type in zip(arrays_of(block, sparsity), schema.names, schema.types, strict=True)
    )
    return pa.table(list(arrays), schema=schema)


def side_by_side(tables: Sequence[pa.Table]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    names = [name for table in tables for name in table.column_names]
    # As structs, the columns need no Python object each, which in a short table costs more than its data.
    structs = [table.to_struct_array() for table in tables if table.num_columns]
    return table_of(structs).flatten().rename_columns(names)


def as_matrix(values: pa.Array | pa.ChunkedArray, width: int) -> np.ndarray:
    """Numbers in row-major order as a block. Nulls among integers are masked, so that these never become floats."""
    if pa.types.is_floating(values.type) or not values.null_count:
        return values.to_numpy(zero_copy_only=False).reshape(-1, width)
    filled = values.fill_null(pa.scalar(0).cast(values.type))
    return np.ma.MaskedArray(as_matrix(filled, width), as_matrix(values.is_null(), width))
