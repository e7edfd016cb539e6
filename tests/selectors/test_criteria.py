"""IFSA, FCBF, FAST, mRMR, MIFS, JMI and CMIM against their definitions."""

import json
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_wine

import dfs
from dfs.search.sequential import JointInformation, LeastRedundancy, pick_in_turn
from dfs.selectors.base import explanation_of

from tests import slow
from workloads import WORKLOADS

pytestmark = pytest.mark.filterwarnings("ignore:No feature")


@st.composite
def nominal_data(draw):
    """Few rows and levels, so that ties abound; with copies, missing values and sometimes a constant."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, n_columns = draw(st.sampled_from([12, 40, 150])), draw(st.integers(2, 7))
    labels = rng.permutation(n_rows) % draw(st.integers(2, 3))
    X = rng.integers(0, rng.integers(1, draw(st.sampled_from([4, 13])), n_columns), (n_rows, n_columns)).astype(float)
    X = np.where(rng.random(X.shape) < rng.random(n_columns) / 2, labels[:, None], X)
    X[rng.random(X.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    return np.column_stack([X, 20 - X[:, 0]]), labels


def as_lists(X):
    return [[None if np.isnan(value) else value for value in column] for column in X.T]


def in_small_steps(monkeypatch, batch):
    monkeypatch.setattr("dfs.runtime.plan.pairs_per_round_trip", lambda n_rows: batch)


@pytest.mark.parametrize("method", ["MRMR", "JMI", "CMIM"])
@settings(max_examples=40)
@given(nominal_data(), st.integers(1, 9), st.sampled_from(["separate", "spread"]), st.sampled_from([1, 3, 4096]))
def test_picks_follow_the_definition(method, data, k, missing, batch):
    X, y = data
    with pytest.MonkeyPatch.context() as patch:
        in_small_steps(patch, batch)
        selector = getattr(dfs, method)(
            k=k, missing=missing, discretizer=dfs.Discretizer(nominal=True, identifiers="keep")
        ).fit(X, y)
    assert selector.order_.tolist() == slow.pick_in_turn(method, as_lists(X), y.tolist(), k, missing == "spread")
    assert selector.get_support(indices=True).tolist() == sorted(selector.order_)


@given(nominal_data(), st.sampled_from([0, 0.05]), st.sampled_from(["separate", "spread"]), st.sampled_from([1, 4096]))
def test_fcbf_follows_the_definition(data, threshold, missing, batch):
    X, y = data
    with pytest.MonkeyPatch.context() as patch:
        in_small_steps(patch, batch)
        fcbf = dfs.FCBF(
            threshold=threshold,
            alpha=None,
            missing=missing,
            discretizer=dfs.Discretizer(nominal=True, identifiers="keep"),
        ).fit(X, y)
    assert fcbf.order_.tolist() == slow.fcbf(as_lists(X), y.tolist(), threshold, missing == "spread")


@given(nominal_data(), st.integers(1, 9), st.sampled_from([0, 0.5, 3]), st.booleans(), st.sampled_from([1, 4096]))
def test_mifs_follows_the_definition(data, k, beta, spread, batch):
    X, y = data
    options = {
        "missing": "spread" if spread else "separate",
        "discretizer": dfs.Discretizer(nominal=True, identifiers="keep"),
    }
    with pytest.MonkeyPatch.context() as patch:
        in_small_steps(patch, batch)
        mifs = dfs.MIFS(k=k, beta=beta, **options).fit(X, y)
    assert mifs.order_.tolist() == slow.pick_in_turn("MIFS", as_lists(X), y.tolist(), k, spread, beta)


@given(nominal_data(), st.sampled_from([0, 0.05]), st.booleans(), st.sampled_from([1, 20, 2**20]))
def test_fast_follows_the_definition(data, threshold, spread, pairs_in_band):
    X, y = data
    options = {
        "missing": "spread" if spread else "separate",
        "discretizer": dfs.Discretizer(nominal=True, identifiers="keep"),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dfs.search.merit.MOST_PAIRS_AT_ONCE", pairs_in_band)
        fast = dfs.FAST(threshold=threshold, alpha=None, **options).fit(X, y)
    assert fast.get_support(indices=True).tolist() == slow.fast(as_lists(X), y.tolist(), threshold, spread)


def test_fast_keeps_one_of_each_group_of_echoes_and_no_noise():
    rng = np.random.default_rng(0)
    causes = rng.integers(0, 2, (3000, 3))
    echoes = np.repeat(causes, 2, axis=1) ^ (rng.random((3000, 6)) < 0.1)
    fast = dfs.FAST().fit(np.hstack([causes, echoes, rng.integers(0, 2, (3000, 200))]), causes.sum(axis=1) > 1)
    assert fast.get_support(indices=True).tolist() == [0, 1, 2]
    assert fast.explain()["reason"].iloc[[0, 3, 8, 9]].tolist() == [
        "the most relevant of its cluster",
        "in the cluster of x0",
        "in the cluster of x2",
        "relevance not significant",
    ]


def test_fast_refuses_too_many_pairs_before_it_counts_any():
    y = np.arange(40) % 2
    with pytest.raises(ValueError, match="10,001 are past its limit of 10,000. Raise threshold"):
        dfs.FAST().fit(np.tile(y[:, None], 10_001), y)


@pytest.mark.parametrize("name", ["categorical", "genotype"])
def test_picks_are_prazniks(name):
    """Recorded from praznik 11 by benchmarks/other_selectors.py --record."""
    theirs = json.loads((Path(__file__).parents[1] / "praznik.json").read_text())[name]
    X, y, _ = WORKLOADS[name](theirs.pop("scale"))
    data = dfs.Discretizer().fit_transform(X, y)
    assert {method: getattr(dfs, method)(k=50).fit(data).order_.tolist() for method in theirs} == theirs


def test_bounds_spare_pairs(monkeypatch):
    in_small_steps(monkeypatch, 100)
    X, y, _ = WORKLOADS["genotype"](0.1)
    data = dfs.Discretizer().fit_transform(X, y)
    assert (
        max(explanation_of(dfs.MRMR().fit(data)).result.n_pairs, explanation_of(dfs.CMIM().fit(data)).result.n_pairs)
        < 9 * 2000 / 10
    )
    X, y, _ = WORKLOADS["text"](0.05)
    assert explanation_of(dfs.JMI().fit(X, y)).result.n_pairs < 9 * 50_000 / 10


def test_jmi_finds_a_feature_that_shows_nothing_alone():
    X = np.random.default_rng(0).integers(0, 2, (2000, 30))
    X[:, 3] |= X[:, 4]
    y = X[:, 3] ^ X[:, 17]
    assert sorted(dfs.JMI(k=2).fit(X, y).order_) == [3, 17]


def test_a_column_in_one_bin_is_picked_last():
    X, y = load_breast_cancer(return_X_y=True)
    uncut = [column for column, cuts in enumerate(dfs.Discretizer().fit(X, y).cuts_) if not len(cuts)]
    mrmr = dfs.MRMR(k=100).fit(X, y)
    assert mrmr.order_[-len(uncut) :].tolist() == uncut
    assert mrmr.explain()["reason"].iloc[uncut[-1]] == "pick 30, only to make up k: all its values are in one bin"


@pytest.mark.filterwarnings("ignore:The target .* taken for classes")
def test_too_many_joint_levels_are_refused():
    X = pd.DataFrame({"shop": np.arange(20_000) % 2000, "other": np.arange(20_000) % 3}).astype("category")
    with pytest.raises(ValueError, match="2,000 levels of 'shop' .* times the 40 classes"):
        dfs.JMI(k=2).fit(X, np.arange(20_000) % 40)


@pytest.mark.parametrize("method", [dfs.JMI, dfs.CMIM])
@pytest.mark.filterwarnings("ignore:The target .* taken for classes")
def test_too_many_joint_levels_matter_only_in_a_pick_that_others_are_counted_against(method):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (40_000, 6))
    y = bits @ 2 ** np.arange(6)
    # The shop is the second strongest alone, but says little that the first pick does not.
    shop = pd.Categorical(2 * rng.integers(0, 600, 40_000) * (rng.random(40_000) < 0.15) + bits[:, 0])
    X = pd.DataFrame({"first": y % 16, "second": bits[:, 4], "third": bits[:, 5], "shop": shop})
    assert len(shop.categories) * 64 > 2**16
    assert method(k=4).fit(X, y).order_[[0, -1]].tolist() == [0, 3]


def test_reasons(patients):
    X, y = patients.drop(columns="outcome"), patients["outcome"]
    assert dfs.FCBF().fit(X, y).explain()["reason"]["echo"].startswith("redundant with dose, SU 0.")
    reasons = dfs.CMIM(k=2).fit(X, y).explain()["reason"]
    assert {reasons["dose"][:6], reasons["ward"][:6]} == {"pick 1", "pick 2"}
    assert reasons["echo"] == "not among the first 2 picks"


@pytest.mark.parametrize("n_bins", [2, 10])
def test_ifsa_cuts_every_column_of_numbers_into_equal_widths(n_bins):
    X, y = load_wine(return_X_y=True)
    X[:, 0] = np.round(X[:, 0])
    edges = [column.min() + np.ptp(column) / n_bins * np.arange(1, n_bins) for column in X.T]
    gains = [
        slow.measures(np.searchsorted(own, x).tolist(), y.tolist())["info_gain"]
        for own, x in zip(edges, X.T, strict=True)
    ]
    for data in ((X, y), (dfs.Discretizer().fit_transform(X, y),)):
        with dask.config.set({"dfs.block-cells": 500}):
            ifsa = dfs.IFSA(threshold=0.3, n_bins=n_bins).fit(*data)
        np.testing.assert_allclose(ifsa.scores_, gains, atol=1e-12)
        assert ifsa.get_support().tolist() == [gain > 0.3 for gain in gains]
    assert dfs.IFSA(threshold=-1.7).fit(X * 0, y).get_support().all()


@pytest.mark.parametrize("criterion", [LeastRedundancy, JointInformation])
def test_likely_picks_are_counted_ahead_and_remembered(criterion):
    rng, asked = np.random.default_rng(0), []
    relevance, terms = rng.random(100) / 10, 0.5 + rng.random((100, 100)) / 10

    def counter(anchors, columns, wanted):
        asked.append((100 * anchors[:, None] + columns)[wanted])
        return terms[np.ix_(anchors, columns)] * wanted

    plain = pick_in_turn(criterion(relevance, np.ones(100), 40), counter, 40, 1, np.ones(100, bool))
    assert len(asked) >= 39
    asked.clear()
    picks = pick_in_turn(criterion(relevance, np.ones(100), 40), counter, 40, 400, np.ones(100, bool))
    assert (picks.order.tolist(), picks.scores.tolist()) == (plain.order.tolist(), plain.scores.tolist())
    assert len(asked) < 20
    # A term is counted again only for a feature that had fallen behind when its anchor was picked.
    assert len(np.concatenate(asked)) == picks.n_pairs < 1.1 * len(np.unique(np.concatenate(asked)))
