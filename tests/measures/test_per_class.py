import dask
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import dfs

from tests.shared import real


@pytest.fixture
def cells():
    rng = np.random.default_rng(0)
    y = rng.choice(["t", "b", "nk"], 900, p=[0.6, 0.3, 0.1])
    X = pd.DataFrame(
        {
            "up_in_b": rng.normal(size=900) + 2 * (y == "b"),
            "down_in_b": rng.normal(size=900) - 3 * (y == "b"),
            "up_in_nk": rng.poisson(0.2 + 3 * (y == "nk")),
            "is_t": rng.random(900) < 0.2 + 0.6 * (y == "t"),
            "tissue": np.where(rng.random(900) < 0.3, y, "blood"),
            "gapped": np.where(rng.random(900) < 0.3, np.nan, rng.normal(size=900)),
        }
    )
    return X, y


@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_class_scores_as_a_target_of_its_own(cells, is_weighted):
    X, y = cells
    weights = np.random.default_rng(1).uniform(1, 5, 900) if is_weighted else None
    with dask.config.set({"dfs.block-cells": 1000}):
        found = dfs.score(X, y, per_class=True, sample_weight=weights)
    assert found.index.names == ["class", "feature"]
    for label in ("t", "b", "nk"):
        expected = dfs.score(X, y == label, sample_weight=weights)
        pd.testing.assert_frame_equal(found.loc[label].drop(columns="direction"), expected, check_index_type=False)
        numbers = X.drop(columns="tissue").astype(float)
        w = numbers.notna().mul(1 if weights is None else weights, axis=0)
        inside, outside = ((numbers * w)[rows].sum() / w[rows].sum() for rows in (y == label, y != label))
        assert found.loc[label]["direction"].drop("tissue").tolist() == np.sign(inside - outside).tolist()
        assert np.isnan(found["direction"][label, "tissue"])


def test_one_wild_value_does_not_turn_the_direction(cells):
    X, y = cells
    X.loc[np.argmax(y == "b"), "up_in_b"] = -99999
    assert dfs.score(X, y, per_class=True)["direction"]["b", "up_in_b"] == 1


def test_the_round_trips_do_not_grow_with_the_classes(computes):
    X = sparse.random_array((600, 50), density=0.1, rng=0)
    dfs.score(X, np.arange(600) % 3, per_class=True)
    n_for_three = len(computes)
    dfs.score(X, np.arange(600) % 30, per_class=True)
    assert len(computes) == 2 * n_for_three


@pytest.mark.parametrize("measure", ["info_gain", "p_value"])
def test_a_ranker_keeps_what_is_not_lower(cells, measure):
    ranker = dfs.Ranker(per_class=True, k=1, measure=measure).fit(cells[0].drop(columns="tissue"), cells[1])
    assert ranker.per_class_.loc["b"].index[0] == "down_in_b"
    kept = ranker.per_class_.query("selected").index.tolist()
    assert kept[:2] == [("b", "up_in_b"), ("nk", "up_in_nk")]
    assert len(kept) == 3
    assert set(ranker.get_feature_names_out()) == {name for _, name in kept}
    assert ranker.explain()["reason"]["up_in_b"] == "rank 1 for 'b'"
    assert not hasattr(ranker.set_params(per_class=False).fit(*cells), "per_class_")


def test_each_of_several_labels_is_a_class(cells):
    X, y = cells
    labels = pd.get_dummies(y).astype(int)
    pd.testing.assert_frame_equal(dfs.score(X, labels, per_class=True), dfs.score(X, y, per_class=True))


def test_a_fold_ranks_per_class(cells):
    result = dfs.evaluate(cells[0], dfs.Ranker(per_class=True, k=1), dfs.NaiveBayes(), y=cells[1], cv=2)
    assert result.frequencies["Ranker"][["up_in_b", "up_in_nk"]].tolist() == [1, 1]


def test_what_has_no_classes_or_no_counts_is_refused(cells):
    X, y = cells
    with pytest.raises(ValueError, match="is a quantity, which has no classes"):
        dfs.score(X, X["up_in_b"], per_class=True)
    with pytest.raises(ValueError, match="forest cannot score each class"):
        dfs.Ranker(per_class=True, measure="forest").fit(X, y)


def test_the_markers_of_real_cells():
    h5py = pytest.importorskip("h5py")
    with h5py.File(real("expression/pbmc.h5ad")) as file:
        X = pd.DataFrame(file["X"][:], columns=file["var"]["index"].astype(str))
        y = file["uns/bulk_labels_categories"][:].astype(str)[file["obs"]["bulk_labels"]]
    markers = dfs.Ranker(per_class=True, k=10).fit(X, y).per_class_.query("selected")
    assert len(markers) == 100
    assert "CD79A" in markers.loc["CD19+ B"].index
    for label, gene in markers.index:
        assert X[gene][y == label].mean() > X[gene][y != label].mean()
