"""Wide or sparse features as one Parquet column of vectors, with their names in the footer.

This is a stored format: every later release must read what this one writes.
"""

import base64
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from dask.task_spec import Task
from scipy import sparse

from dfs.data.blocks import Block, side_by_side
from dfs.data.columns import Columns
from dfs.data.schema import Scale, Schema, cast, is_number
from dfs.errors import InputError, printable
from dfs.runtime.graph import Graph, call, gathered

FOOTER_KEY = b"dfs"
_VERSION = 1
_MOST_PLAIN_SPARSE = 100
_MOST_PLAIN_DENSE = 10_000
LEVELS = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Packed:
    """What the positions of a column of vectors stand for."""

    schema: Schema
    fills: np.ndarray | None
    levels: dict[int, list[str]]

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        levels = {int(column): column_levels for column, column_levels in stored["levels"].items()}
        known = {alias: LEVELS if alias == "levels" else pa.type_for_alias(alias) for alias in set(stored["types"])}
        schema = Schema.of(stored["names"], [known[alias] for alias in stored["types"]])
        schema.scales[list(levels)] = Scale.CATEGORY
        return cls(schema, stored["fills"] and np.array(stored["fills"], float), levels)


def read_footer(text: bytes, path: str) -> dict[str, Packed]:
    stored = json.loads(text)
    if stored["version"] != _VERSION:
        raise InputError(
            f"{path!r} has format version {stored['version']}, and this dfs reads {_VERSION}. Upgrade dfs."
        )
    vectors = json.loads(zlib.decompress(base64.b64decode(stored["vectors"])))
    return {name: Packed.load(described) for name, described in vectors.items()}


class Packing:
    """The columns of an output as they are written: each stretch either as it is, or packed under a name."""

    def __init__(self, parts: list[Columns], features: Columns, plain_columns: bool) -> None:
        taken = {name for columns in parts for name in columns.names}
        titles = (title for n in count(1) if (title := "features" + f"_{n}" * (n > 1)) not in taken)
        self._stretches = [
            (stretch, next(titles) if packs else None)
            for columns in parts
            for stretch, packs in (
                _stretches(columns) if columns is features and not plain_columns else [(columns, False)]
            )
        ]

    @property
    def footer(self) -> dict[bytes, bytes]:
        vectors = {title: _described(run) for run, title in self._stretches if title}
        squeezed = base64.b64encode(zlib.compress(json.dumps(vectors).encode())).decode()
        return {FOOTER_KEY: json.dumps({"version": _VERSION, "vectors": squeezed}).encode()} if vectors else {}

    @property
    def lists(self) -> dict[str, str]:
        """For tools that do not read the footer, the names of each packed column's positions, one a line."""
        return {title: "".join(f"{printable(name)}\n" for name in run.names) for run, title in self._stretches if title}

    def table(self, graph: Graph, start: int, stop: int) -> Task:
        def part(columns: Columns, title: str | None) -> Task:
            if title is None:
                return columns.table(graph, start, stop)
            pack = _sparse_vectors if columns.sparsity else _dense_vectors
            return call(pack, columns.read(graph, start, stop), title, _value_type(columns))

        return call(side_by_side, gathered(part(*stretch) for stretch in self._stretches))


def _stretches(features: Columns) -> Iterator[tuple[Columns, bool]]:
    for run in features.runs:
        if run.sparsity or len(run) <= _MOST_PLAIN_DENSE:
            yield run, bool(run.sparsity) and len(run) > _MOST_PLAIN_SPARSE
            continue
        types = run.schema.types
        for start, stop in pairwise([0, *(np.flatnonzero(types[1:] != types[:-1]) + 1), len(run)]):
            yield run[start:stop], stop - start > _MOST_PLAIN_DENSE and is_number(types[start])


def _value_type(run: Columns) -> pa.DataType:
    first, *others = run.schema.distinct_types
    return first if is_number(first) and not others else pa.float64()


def _described(run: Columns) -> dict[str, Any]:
    fills, levels = (run.sparsity.fills, run.sparsity.levels) if run.sparsity else (None, {})
    return {
        "names": run.names.tolist(),
        "types": [str(data_type) if is_number(data_type) else "levels" for data_type in run.schema.types],
        "fills": None if fills is None else [None if np.isnan(fill) else fill for fill in fills.tolist()],
        "levels": levels,
    }


def _sparse_vectors(block: sparse.csr_array, title: str, value_type: pa.DataType) -> pa.Table:
    n_rows, width = block.shape
    starts = pa.array(block.indptr, pa.int32())
    fields = {
        "type": pa.array(np.zeros(n_rows, np.int8)),
        "size": pa.array(np.full(n_rows, width, np.int32)),
        "indices": pa.ListArray.from_arrays(starts, pa.array(block.indices, pa.int32())),
        "values": pa.ListArray.from_arrays(starts, pa.array(block.data, from_pandas=True).cast(value_type)),
    }
    return pa.table({title: pa.StructArray.from_arrays(fields.values(), list(fields))})


def _dense_vectors(block: Block, title: str, value_type: pa.DataType) -> pa.Table:
    n_rows, width = block.shape
    if isinstance(block, pa.Table):
        chunks = [chunk for column in block.columns for chunk in cast(column, value_type).chunks]
        values = pa.chunked_array(chunks, value_type).combine_chunks()
        values = values.take(np.arange(n_rows * width).reshape(width, n_rows).T.reshape(-1))
    else:
        values = pa.array(block.reshape(-1)).cast(value_type)
    return pa.table({title: pa.FixedSizeListArray.from_arrays(values, width)})
