"""How common each variant is, and how often it is called."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dfs.data.calls import PackedCalls
from dfs.data.columns import Columns
from dfs.data.variants import DOSAGE_DECIMALS
from dfs.runtime.graph import Graph, call

_STEPS = 10**DOSAGE_DECIMALS


class Frequencies(NamedTuple):
    counted: np.ndarray
    """The frequency of the counted allele, or 0 if there are no calls."""
    minor: np.ndarray
    call_rate: np.ndarray


def frequencies_of(genotypes: Columns) -> Frequencies:
    """It takes one pass."""
    graph = Graph()
    rows, columns = genotypes.layout(is_for_counting=True)
    tasks = []
    for start, stop in pairwise(columns):
        parts = [call(_tallies, genotypes[start:stop].read_packed(graph, *band)) for band in pairwise(rows)]
        tasks.append(graph.reduce("tally", sum, parts))
    n_called, n_first = np.hstack(graph.run("tally", tasks))
    n_first = n_first / _STEPS
    n_alleles = np.maximum(2 * n_called, 1)
    n_minor = np.minimum(n_first, 2 * n_called - n_first)
    return Frequencies(n_first / n_alleles, n_minor / n_alleles, n_called / genotypes.n_rows)


def _tallies(block: np.ma.MaskedArray | PackedCalls) -> np.ndarray:
    """For each variant, its calls and the copies of its counted allele in `_STEPS`."""
    if isinstance(block, PackedCalls):
        return np.array([[1, 1, 1, 0], [0, _STEPS, 2 * _STEPS, 0]]) @ block.totals().T
    n_missing = np.ma.getmaskarray(block).sum(axis=0, dtype=np.int32)
    if block.dtype.kind == "f":  # Whole numbers add up alike in any blocks.
        copies = np.rint(block.filled(0) * _STEPS).sum(axis=0, dtype=np.int64)
    else:
        copies = block.filled(0).sum(axis=0, dtype=np.int32).astype(np.int64) * _STEPS
    return np.array([len(block) - n_missing, copies], np.int64)
