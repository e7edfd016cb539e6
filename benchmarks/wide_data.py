"""Time and memory on corpora and bit planes: python benchmarks/wide_data.py [text] [terms] [planes]

Each fit runs in a process of its own, so that its memory is not that of making the data.
"""

import argparse
import json
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from scipy import sparse

import dfs
from dfs.counting.codes.blocks import Anchors, BitBlock, ByteBlock
from dfs.encoding.planes import Planes

from memory import watched
from peers import quality
from workloads import N_CAUSES, Workload, text


def fit_saved(folder: str) -> None:
    """The best of three fits, the first of which may compile."""
    X, y, seconds = sparse.load_npz(f"{folder}/X.npz"), np.load(f"{folder}/y.npy"), []
    for _ in range(3):
        start = time.perf_counter()
        kept = dfs.CFS().fit(X, y).get_support(indices=True)
        seconds.append(time.perf_counter() - start)
    print(json.dumps([min(seconds), kept.tolist()]))


def fit_apart(workload: Workload) -> float:
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(f"{folder}/X.npz", workload.X, compressed=False)
        np.save(f"{folder}/y.npy", workload.y)
        run = watched([sys.executable, __file__, "--fit", folder])
    (seconds, kept), (n_rows, n_terms) = json.loads(run.output), workload.X.shape
    found = quality(kept, workload.planted)
    print(f"{n_rows:,} by {n_terms:,}, {workload.X.nnz:,} non-zeros: {seconds:.2f} s, {run.gigabytes:.2f} GB; {found}")
    return seconds


def on_text(scale: float) -> None:
    once, tenfold = fit_apart(text(scale)), fit_apart(text(10 * scale))
    print(f"10 times the documents take {tenfold / once:.1f} times as long")


def on_terms(scale: float) -> None:
    """The `text` workload at 200,000 documents, with 100 more words in each from a longer Zipfian tail."""
    rng, (X, y, planted) = np.random.default_rng(1), text(4 * scale)
    n_more = int(1_000_000 * scale) - X.shape[1] if scale >= 0.1 else 1_000
    weights = 1 / np.arange(X.shape[1], X.shape[1] + n_more)
    cells = np.arange(len(y)).repeat(100), rng.choice(n_more, 100 * len(y), p=weights / weights.sum())
    rare = sparse.csr_matrix((np.ones(len(cells[0]), np.int32), cells), (len(y), n_more))
    fit_apart(Workload(sparse.hstack([X, rare], "csr"), y, planted))


def write_cohort(prefix: str, n_people: int, n_variants: int) -> np.ndarray:
    """A PLINK set in which 1% of the calls are missing. Gives the columns of the causes."""
    rng = np.random.default_rng(0)
    causes, liability = np.sort(rng.choice(n_variants, N_CAUSES, replace=False)), rng.logistic(size=n_people)
    with open(f"{prefix}.bed", "wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for start in range(0, n_variants, 1000):
            shape = (min(1000, n_variants - start), -(-n_people // 4) * 4)
            frequency = rng.integers(13, 128, (shape[0], 1), dtype=np.uint8)
            draws = np.frombuffer(rng.bytes(3 * shape[0] * shape[1]), np.uint8).reshape(3, *shape)
            copies = (draws[0] < frequency).view(np.uint8) + (draws[1] < frequency)
            for own in copies[causes[(causes >= start) & (causes < start + 1000)] - start, :n_people]:
                liability += (own - own.mean()) / own.std()
            bits = np.where(draws[2] < 3, np.uint8(1), 3 - copies - copies // 2)
            bed.write(_packed(bits).tobytes())
    _write_lists(prefix, n_variants, liability)
    return causes


def write_biobank(prefix: str, n_people: int, n_variants: int) -> np.ndarray:
    """The same, far quicker: each copy of a variant is a random stretch of one of a few long runs of draws."""
    rng = np.random.default_rng(0)
    causes, liability = np.sort(rng.choice(n_variants, N_CAUSES, replace=False)), rng.logistic(size=n_people)
    n_bytes, n_starts = -(-n_people // 4), 64 * n_variants
    missing, *runs = (
        _packed((rng.integers(0, 256, (1, 4 * (n_starts + n_bytes)), np.uint8) < share).view(np.uint8))[0]
        for share in (3, *range(13, 128, 16))
    )
    with open(f"{prefix}.bed", "wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for variant, starts in enumerate(rng.integers(0, n_starts, (n_variants, 3)).tolist()):
            run = runs[variant % len(runs)]
            one, other, lost = (of[at : at + n_bytes] for of, at in zip([run, run, missing], starts, strict=True))
            bed.write((0x55 ^ (one & other | lost)) * np.uint8(2) | 0x55 ^ (one | other) | lost)
            if variant in causes:
                copies = ((one + other)[:, None] >> np.arange(0, 8, 2) & 3).ravel()[:n_people]
                liability += (copies - copies.mean()) / copies.std()
    _write_lists(prefix, n_variants, liability)
    return causes


def _packed(bits: np.ndarray) -> np.ndarray:
    return bits[:, ::4] | bits[:, 1::4] << 2 | bits[:, 2::4] << 4 | bits[:, 3::4] << 6


def _write_lists(prefix: str, n_variants: int, liability: np.ndarray) -> None:
    Path(f"{prefix}.bim").write_text("".join(f"1 rs{n} 0 {n + 1} A G\n" for n in range(n_variants)))
    status = 1 + (liability > np.median(liability))
    Path(f"{prefix}.fam").write_text("".join(f"f{n} p{n} 0 0 0 {status[n]}\n" for n in range(len(status))))


def on_planes(scale: float) -> None:
    """One block of 3-level columns against 16 of them, on one core. Packing the anchors is part of the count."""
    codes = np.random.default_rng(0).integers(1, 4, (max(16, int(800 * scale)), 10_000), dtype=np.uint8)
    columns, partners = np.nonzero(np.ones((len(codes), 16), bool))
    heights, anchors, sizes = np.full(len(columns), 4), codes[:16].astype(np.uint16), np.full(16, 4)

    def rate(block: ByteBlock | BitBlock) -> float:
        times = timeit.repeat(
            lambda: block.count(columns, heights, None, Anchors([ByteBlock(0, anchors)], sizes), partners), number=1
        )
        return len(columns) * codes.shape[1] / min(times) / 1e9

    as_bytes, as_planes = rate(ByteBlock(0, codes)), rate(BitBlock(0, Planes.of(codes)))
    print(f"billion cells/s: bytes {as_bytes:.1f}, bit planes {as_planes:.0f}; {as_planes / as_bytes:.0f} times")


CASES = {"text": on_text, "terms": on_terms, "planes": on_planes}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--fit", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.fit:
        fit_saved(args.fit)
    for name in [] if args.fit else args.cases:
        CASES[name](args.scale)
