"""Dask's shuffles (a merge, a sort, a new index) order their rows anew on each run, and X and y pair by position."""

import zlib
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.task_spec import TaskRef
from dask.utils import key_split

from dfs.errors import ClusterError
from dfs.graph import Graph, call, hold
from dfs.io.containers import is_dask_frame
from dfs.io.sparse import as_csr, is_sparse

_OF_INDEXING = {"shuffle-split", "shuffle-sorter", "shuffle-taker"}  # an array's rows by a list, always in that order


def settled(X: Any, y: Any) -> tuple[Any, Any]:
    """With any shuffle run once, for both."""
    lazy = [part for part in (X, y) if isinstance(part, da.Array) or is_dask_frame(part)]
    steps = {key_split(key) for part in lazy for key in part.__dask_graph__()}
    if not any("shuffle" in step or "barrier" in step for step in steps - _OF_INDEXING):
        return X, y
    held = dict(zip(map(id, lazy), hold(*map(_pinned, hold(*lazy, optimize=True)), optimize=True), strict=True))
    return held.get(id(X), X), held.get(id(y), y)


def _pinned(held: Any) -> Any:
    """The same chunks, which refuse to come out in another order when a lost worker's share is computed again."""
    graph, chunks = Graph(), list(held.to_delayed().flat if isinstance(held, da.Array) else held.to_delayed())
    graph.include("held", dict(chunks[0].dask))
    own = graph.run("checksum", (call(_checksum, TaskRef(chunk.key)) for chunk in chunks))
    if isinstance(held, da.Array):
        sums = np.reshape(own, held.numblocks)
        return held.map_blocks(lambda chunk, block_id: _same(chunk, sums.item(block_id)), meta=held._meta)
    return held.map_partitions(lambda part, partition_info: _same(part, own[partition_info["number"]]), meta=held._meta)


def _checksum(chunk: Any) -> int:
    if is_sparse(chunk) and not isinstance(chunk, pd.DataFrame | pd.Series):
        cells = as_csr(chunk).sorted_indices()
        return zlib.crc32(b"".join(part.tobytes() for part in (cells.indptr, cells.indices, cells.data)))
    frame = pd.DataFrame(chunk)
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    # Lists and the like have no hash.
    frame = frame.astype({column: str for column, dtype in frame.dtypes.items() if dtype.kind == "O"})
    return zlib.crc32(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes()) if frame.size else 0


def _same(chunk: Any, checksum: int) -> Any:
    if _checksum(chunk) != checksum:
        raise ClusterError(
            "Shuffled rows were lost with a worker, and came back in another order. "
            "Write the shuffled data to Parquet, and read that."
        )
    return chunk
