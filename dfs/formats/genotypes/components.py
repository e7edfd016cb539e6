"""The principal components of genotypes, by a randomised SVD (Halko, Martinsson and Tropp, 2011).

Both factors of every product are whole numbers, and small enough that floats hold all sums exactly. So BLAS may add in
any order, and the components are the same for any blocks.
"""

from functools import reduce
from itertools import pairwise

import dask.array as da
import numpy as np

from dfs.data.columns import Columns
from dfs.data.variants import Inheritance, evenly_spaced, genome_of
from dfs.errors import InputError
from dfs.formats.genotypes.frequencies import frequencies_of
from dfs.runtime import progress
from dfs.runtime.graph import Graph, call, persist

_MOST_VARIANTS = 20_000
_LEAST_FREQUENCY = 0.05
_LEAST_CALL_RATE = 0.9
_N_ROUNDS = 5
_STEPS_IN_A_DEVIATION = 20  # The rarest genotype lies 6.2 deviations from the mean, and must fit in a byte.
_CELLS_AT_ONCE = 2**19


def principal_components(genotypes: Columns, n_components: int) -> np.ndarray:
    """(samples, components), each with deviation 1."""
    progress.begin("Finding principal components")
    chosen, frequencies = _common_variants(genotypes)
    n_samples = genotypes.n_rows
    if n_components >= min(n_samples - 1, len(chosen)):
        raise InputError(
            f"n_components={n_components} is too many for {n_samples:,} samples and {len(chosen):,} autosomal variants "
            f"that have a minor allele frequency of {_LEAST_FREQUENCY:.0%} and are called in {_LEAST_CALL_RATE:.0%}. "
            "Ask for fewer, or give components from the whole genome as covariates."
        )
    blocks = _standardised(chosen, frequencies)
    width = min(2 * n_components + 10, n_samples - 1, len(chosen))
    directions = np.random.default_rng(0).normal(size=(n_samples, width))
    for _ in range(_N_ROUNDS):
        basis = np.linalg.qr(directions - directions.mean(axis=0))[0]
        loadings = _product(blocks, basis, over_samples=True)
        directions = _product(blocks, np.linalg.qr(loadings)[0], over_samples=False)
    components = np.linalg.svd(directions - directions.mean(axis=0), full_matrices=False)[0][:, :n_components]
    signs = np.sign(components[np.abs(components).argmax(axis=0), np.arange(n_components)])
    return (components * signs * np.sqrt(n_samples)).round(6)


def _common_variants(genotypes: Columns) -> tuple[Columns, np.ndarray]:
    """Evenly spaced, so that few are linked, and their frequencies. More are looked at while too few are common."""
    genome = genome_of(genotypes)
    autosomal = genotypes[genome.inheritance == Inheritance.AUTOSOME] if genome else genotypes
    if not len(autosomal) or not genotypes.n_rows:
        return autosomal[:0], np.empty(0)
    n_looked_at = 2 * _MOST_VARIANTS
    while True:
        candidates = autosomal[evenly_spaced(len(autosomal), n_looked_at)]
        found = frequencies_of(candidates)
        common = np.flatnonzero((found.minor >= _LEAST_FREQUENCY) & (found.call_rate >= _LEAST_CALL_RATE))
        if 2 * len(common) >= _MOST_VARIANTS or len(candidates) == len(autosomal):
            chosen = common[evenly_spaced(len(common), _MOST_VARIANTS)]
            return candidates[chosen], found.counted[chosen]
        n_looked_at *= 8


def _standardised(genotypes: Columns, frequencies: np.ndarray) -> da.Array:
    """Held on the workers as bytes."""
    graph = Graph()
    rows, columns = genotypes.layout()
    tasks = [
        call(_in_steps, genotypes[start:stop].read(graph, *band), frequencies[start:stop])
        for band in pairwise(rows)
        for start, stop in pairwise(columns)
    ]
    (blocks,) = persist(graph.array("standardise", tasks, [np.diff(rows).tolist(), np.diff(columns).tolist()]))
    return blocks


def _in_steps(calls: np.ma.MaskedArray, frequencies: np.ndarray) -> np.ndarray:
    """A missing call counts as the mean."""
    deviations = np.sqrt(2 * frequencies * (1 - frequencies))
    if calls.dtype.kind == "f":
        return np.rint((calls - 2 * frequencies) / deviations * _STEPS_IN_A_DEVIATION).filled(0).astype(np.int8)
    steps = np.rint((np.arange(3)[:, None] - 2 * frequencies) / deviations * _STEPS_IN_A_DEVIATION).astype(np.int8)
    copies = calls.filled(-1)
    return (copies == 0) * steps[0] + (copies == 1) * steps[1] + (copies == 2) * steps[2]


def _product(blocks: da.Array, factor: np.ndarray, over_samples: bool) -> np.ndarray:
    """Of the genotypes and a factor that has a row for each sample or for each variant, up to a constant."""
    largest = 2.0 ** (53 - 7 - len(factor).bit_length())
    whole = np.rint(factor * (largest / np.abs(factor).max()))
    summed_axis = 0 if over_samples else 1
    graph = Graph()
    pieces = np.split(whole, np.cumsum(blocks.chunks[summed_axis])[:-1])
    tasks = []
    for kept in range(blocks.numblocks[1 - summed_axis]):
        places = [(summed, kept) if over_samples else (kept, summed) for summed in range(len(pieces))]
        parts = [
            call(_times, graph.chunk(blocks, *place), graph.share(summed, pieces[summed]), over_samples)
            for summed, place in enumerate(places)
        ]
        tasks.append(graph.reduce("components", sum, parts))
    return np.vstack(graph.run("components", tasks))


def _times(block: np.ndarray, factor: np.ndarray, over_samples: bool) -> np.ndarray:
    """A few variants at a time, so that their floats stay in the cache."""
    width = max(16, _CELLS_AT_ONCE // len(block))
    strips = [slice(start, start + width) for start in range(0, block.shape[1], width)]
    if over_samples:
        return np.vstack([block[:, strip].astype(float).T @ factor for strip in strips])
    return reduce(np.add, (block[:, strip].astype(float) @ factor[strip] for strip in strips))
