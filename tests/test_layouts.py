"""Bytes, bit planes and sparse codes give the counts of a plain loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import dfs
from dfs.counting.blocks import Anchors, BitBlock, ByteBlock, SparseBlock
from dfs.counting.planes import Planes
from dfs.counting.tables import as_tables
from dfs.ragged import Ragged, offsets_of


def layouts(codes, defaults):
    stored = codes != defaults[:, None]
    stored[:, ::5] = True  # a stored cell may hold the default too
    cells = Ragged(codes[stored], offsets_of(stored.sum(axis=1)))
    rows = np.nonzero(stored)[1].astype(np.uint32)
    return [ByteBlock(0, codes), BitBlock(0, Planes.of(codes)), SparseBlock(0, cells, rows, defaults, codes.shape[1])]


@given(st.integers(0, 2**32), st.sampled_from([1, 63, 64, 65, 700, 17_001]), st.sampled_from([2, 5, 80]), st.booleans())
def test_every_layout_gives_the_same_counts(seed, n_rows, most_bins, has_lookups):
    rng = np.random.default_rng(seed)
    n_codes, sizes = rng.integers(1, 18, 6), rng.integers(1, most_bins + 1, 3)
    codes = np.array([rng.choice(n, n_rows, p=rng.dirichlet(np.full(n, 0.4))) for n in n_codes], np.uint8)
    tables = [(rng.integers(0, 3, n) if has_lookups else np.arange(n)).astype(np.uint16) for n in n_codes]
    lookups = Ragged(np.concatenate(tables), offsets_of(n_codes)) if has_lookups else None
    bins = np.array([table[own] for table, own in zip(tables, codes, strict=True)])
    rows, anchors = rng.random(n_rows) < rng.choice([0, 0.7, 1]), rng.integers(0, sizes[:, None], (3, n_rows), np.uint8)
    columns, partners = np.nonzero(rng.random((6, 3)) < np.linspace(0.2, 1, 6)[:, None])
    heights = np.array([table.max() + 1 for table in tables], np.int64)[columns]

    expected = []
    for column, anchor, height in zip(columns, partners, heights, strict=True):
        table = np.zeros((height, sizes[anchor]), int)
        np.add.at(table, (bins[column, rows], anchors[anchor, rows]), 1)
        expected += table.reshape(-1).tolist()
    one_of_each = [own.binned(np.array([n]), None) for n, own in enumerate(layouts(anchors, anchors[:, 0]))]
    held, some = Anchors(one_of_each, sizes, None if rows.all() else rows), np.array([1, 4, 5])
    for block in layouts(codes, rng.integers(0, n_codes).astype(np.uint8)):
        assert as_tables(block.count(columns, heights, lookups, held, partners)).cells.tolist() == expected
        flattened = block.binned(np.arange(6), lookups)
        assert as_tables(flattened.count(columns, heights, None, held, partners)).cells.tolist() == expected
        assert (block.bins(some, lookups) == bins[some]).all()


@pytest.mark.parametrize(
    ("n_levels", "container", "layout"),
    [
        (3, np.asarray, BitBlock),
        (8, np.asarray, BitBlock),
        (9, np.asarray, ByteBlock),
        (3, sparse.csr_array, SparseBlock),
    ],
)
def test_the_layout_follows_the_data(n_levels, container, layout):
    X = container(np.arange(200).reshape(100, 2) // 2 % n_levels)
    blocks = dfs.Discretizer().fit_transform(X, np.arange(100) % 2)._held.features.blocks
    assert [type(block) for block in blocks.dask.values()] == [layout]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int16, np.int64, np.uint64])
@pytest.mark.parametrize("span", [2, 33, 254, 255, 256])
def test_small_integers_score_as_their_floats_do(dtype, span):
    rng = np.random.default_rng(span)
    low = 0 if dtype is bool else np.iinfo(dtype).min if dtype is np.int8 else -7 if dtype is np.int64 else 0
    X = (low + rng.integers(0, 2 if dtype is bool else span, (3000, 3))).astype(dtype)
    y, mask = (X[:, 0] > np.median(X[:, 0]) - 0.5) ^ (rng.random(3000) < 0.4), rng.random(X.shape) < 0.1
    assert dfs.score(X, y).equals(dfs.score(X.astype(float), y))
    assert dfs.score(np.ma.MaskedArray(X, mask), y).equals(dfs.score(np.where(mask, np.nan, X.astype(float)), y))
