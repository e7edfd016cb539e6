"""Passing over empty columns changes no answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import dfs
from dfs.counting import occupied, training_set
from dfs.data.schema import Numbered
from dfs.selectors.base import explanation_of

SELECTORS = [dfs.CFS(), dfs.CFS.weka(), dfs.FCBF(), dfs.Contrast(measure=["su", "p_value"]), dfs.IFSA()]
SELECTORS += [dfs.Ranker(), dfs.Ranker(k=9), dfs.Ranker(measure="p_value", k=3), dfs.MRMR(k=9), dfs.CMIM(k=2)]
SELECTORS += [dfs.MIFS(k=9), dfs.FAST(), dfs.Stepwise(k=9)]


@pytest.fixture
def hashed():
    rng = np.random.default_rng(0)
    X, y = np.zeros((400, 300)), rng.integers(0, 2, 400)
    X[:, [3, 50, 51, 120, 298]] = rng.poisson(0.3 + y[:, None] * [0.8, 0, 0.6, 0.7, 0])
    return sparse.csr_array(X), y


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_selectors(hashed, selector, monkeypatch, tmp_path):
    def facts():
        selector.fit(*hashed)
        names = ("scores_", "order_", "p_values_", "merit_")
        return (
            selector.explain(),
            [getattr(selector, name, 0) for name in names],
            selector.transform(hashed[0]).toarray(),
        )

    table, *expected = facts()
    monkeypatch.setattr(occupied, "_WIDE", 100)
    found, *rest = facts()
    np.testing.assert_equal(rest, expected)
    pd.testing.assert_frame_equal(found.drop(columns="reason"), table.drop(columns="reason"))
    assert found["reason"].iloc[[3, 51, 120, 200]].tolist() == [
        *table["reason"].iloc[[3, 51, 120]],
        "empty: every value is 0",
    ]
    assert (
        explanation_of(selector).ranked(found).index[:3].tolist()
        == explanation_of(selector).findings(found).table.index[:3].tolist()
    )
    assert sorted(explanation_of(selector).ranked(found).index[:3]) == ["x120", "x3", "x51"]


def test_scores_learners_and_folds(hashed, monkeypatch):
    def results():
        learners = [dfs.NaiveBayes(), dfs.NearestNeighbors(), dfs.C45()]
        result = dfs.evaluate(hashed[0], {"cfs": dfs.CFS(), "mrmr": dfs.MRMR(k=7)}, learners, y=hashed[1], cv=2)
        predictions = [pd.DataFrame(learner.fit(*hashed).predict_proba(hashed[0])) for learner in learners]
        scores = result.scores.drop(columns=["seconds", "select_seconds"])
        return dfs.score(*hashed), scores, result.frequencies, result.stability.to_frame(), *predictions

    expected = results()
    monkeypatch.setattr(occupied, "_WIDE", 100)
    for found, own in zip(results(), expected, strict=True):
        pd.testing.assert_frame_equal(found, own)


def test_empty_columns_are_neither_encoded_nor_named(monkeypatch):
    y, widths, encode = np.arange(200) % 2, [], training_set.encode_features
    X = sparse.csr_array((np.ones(100), (np.flatnonzero(y), np.full(100, 1_000_001))), (200, 2**20))
    names = Numbered.__iter__
    monkeypatch.setattr(Numbered, "__iter__", lambda own: widths.append(len(own)) or names(own))
    monkeypatch.setattr(training_set, "encode_features", lambda *own: widths.append(len(own[0])) or encode(*own))
    assert dfs.CFS().fit(X, y).get_feature_names_out().tolist() == ["x1000001"]
    assert dfs.NaiveBayes().fit(X, y).score(X, y) == 1
    assert max(widths) == 2
