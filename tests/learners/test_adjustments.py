"""What must not spoil a model: a number between its levels, a unit, an offset, a wild value, or very many levels."""

import json

import dask
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import dfs
from dfs.cli.evaluate import evaluate
from dfs.kernels.adjusting import wild_fences
from dfs.models.tree import TreeLearner

from tests.learners.test_learners import LEARNERS, each_learner
from tests.measures.test_model_measures import MEASURES

DOSES = np.repeat([10, 20, 30], 20)


@each_learner
def test_a_new_number_goes_with_its_nearest_level(learner):
    fitted = clone(learner).fit(DOSES[:, None], DOSES > 15)
    new = np.array([[0, 11, 14.9, 15, 16, 29, 1000]]).T
    expected = fitted.predict_proba(np.array([[10, 10, 10, 10, 20, 30, 30]]).T)
    for container in (new, sparse.csr_array(new)):
        assert fitted.predict(container).tolist() == [False] * 4 + [True] * 3
        assert (fitted.predict_proba(container) == expected).all()


def test_in_a_fold_too():
    doses = np.append(DOSES, [11, 12, 19, 31])
    cv = [(np.arange(60), np.arange(60, 64))]
    assert dfs.evaluate(doses[:, None], {}, LEARNERS, y=doses > 15, cv=cv).scores["accuracy"].tolist() == [1] * 4


@each_learner
def test_a_new_code_is_near_to_none(learner):
    X = pd.DataFrame({"ward": DOSES})
    new = pd.DataFrame({"ward": [11, 29]})
    declared = clone(learner).set_params(nominal=["ward"]).fit(X, DOSES > 15)
    stored = clone(learner).fit(X.astype("category"), DOSES > 15)
    for fitted in (declared, stored):
        first, second = fitted.predict_proba(new)
        assert (first == second).all()


def with_cell(value):
    return lambda column: np.where(np.arange(len(column)) == 3, value, column)


CHANGES = {
    "tiny": lambda column: column * 1e-9,
    "huge": lambda column: column * 1e200,
    "offset": lambda column: column + 1.7e9,
    "wild": with_cell(-9999),
    "wildest": with_cell(1e300),
    "wild among hundreds": lambda column: with_cell(-9999)(100 * column),
    "sentinel": lambda column: np.where(np.arange(len(column)) % 50, column + 1.7e9, 0),
}


def table(change, n_rows=300):
    """The last column tells the class."""
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    y = X[:, -1] > 0
    X[:, -1] = CHANGES[change](X[:, -1])
    return X, y


@pytest.mark.parametrize("change", CHANGES)
def test_no_measure_is_spoiled(change):
    scores = dfs.score(*table(change), measures=MEASURES)
    assert (scores.iloc[-1] > 2 * scores.iloc[:-1].max())[:3].all()
    assert scores["rule_quality"].idxmax() == "x3"


@pytest.mark.parametrize("change", CHANGES)
def test_no_learner_is_spoiled(change, tmp_path):
    X, y = table(change)
    pd.DataFrame(X[:, 2:]).add_prefix("x").assign(y=y).to_parquet(tmp_path / "p.parquet")
    learners = [f"--learner={name}" for name in ("bayes", "knn", "c45", "cn2", "forest", "svm", "boosting", "linear")]
    arguments = [str(tmp_path / "p.parquet"), "--target=y", "--folds=2", "--json", "--metric=accuracy", *learners]
    printed = json.loads(CliRunner().invoke(evaluate, arguments, catch_exceptions=False).stdout)
    assert min(row["mean"] for row in printed["summary"]) > 0.88


def test_a_wild_value_among_more_values_than_codes():
    X, y = table("wild", 4400)
    cv = [(np.arange(200, 4400), np.arange(200)), (np.arange(4200), np.arange(4200, 4400))]
    learners = [dfs.NaiveBayes(), dfs.NearestNeighbors()]
    assert dfs.evaluate(X, {}, learners, y=y, cv=cv).scores["accuracy"].min() > 0.9


def test_layout_and_blocks_change_no_adjustment():
    X, y = table("sentinel")
    expected = dfs.score(X, y, measures=["relieff", "svm"])
    probabilities = dfs.NaiveBayes().fit(X, y).predict_proba(X)
    with dask.config.set({"dfs.block-cells": 400}):
        for container in (X, sparse.csr_array(X)):
            assert dfs.score(container, y, measures=["relieff", "svm"]).equals(expected)
            assert (dfs.NaiveBayes().fit(container, y).predict_proba(container) == probabilities).all()


def test_a_wild_value_may_still_tell_the_class():
    y = np.arange(400) % 40 == 0
    X = np.where(y, 9999, np.random.default_rng(0).normal(size=400))[:, None]
    result = dfs.evaluate(X, {}, [dfs.NaiveBayes(), dfs.NearestNeighbors()], y=y, cv=2)
    assert result.scores["sensitivity"].min() > 0.99


@pytest.mark.parametrize(
    ("values", "counts", "fences"),
    [
        ([-9999, 0, 4, 8], [1, 50, 50, 50], [-2, np.inf]),
        ([-9999, 0, 4, 8, 99], [1, 50, 50, 50, 1], [-2, 10]),
        ([0, 4, 8, 40], [50, 50, 50, 1], [-np.inf, np.inf]),  # a tail
        ([0, 4, 8, 99], [50, 50, 50, 50], [-np.inf, np.inf]),  # too common
        ([0, 4, 8, 99], [20, 20, 20, 1], [-np.inf, 10]),
        ([0, 4, 8, 99], [2, 2, 2, 1], [-np.inf, np.inf]),  # too few rows to tell
        ([0, 9999], [500, 1], [-np.inf, np.inf]),  # a flag
    ],
)
def test_what_is_wild(values, counts, fences):
    assert wild_fences(np.array(values, float), np.array([0, len(values)]), np.array(counts)).tolist() == [fences]


def test_a_model_that_may_rely_on_the_unit_gets_the_numbers_themselves():
    X, y = table("sentinel")

    class Checked(GaussianNB):
        def fit(self, given, labels):
            assert (given == X[:200]).all()
            return super().fit(given, labels)

    dfs.evaluate(X, {}, Checked(), y=y, cv=[(np.arange(200), np.arange(200, 300))])


def test_a_tree_has_one_branch_for_all_that_is_unknown_among_very_many_levels():
    levels = np.append(np.repeat(np.arange(1.0, 5001), 4), np.full(900, np.nan))
    labels = np.where(np.isnan(levels), 1, levels % 2).astype(int)
    tree = TreeLearner(0.25, 2)(sparse.csr_array(levels[None]), np.array([True]), labels, 2)
    assert len(tree.nodes) == 1 + 5000 + 1
    assert tree.nodes[-1].counts.tolist() == [0, 900]
    assert tree.probabilities(np.array([[2, 3, 2.5, np.nan]])).tolist() == [[1, 0], [0, 1], [0, 1], [0, 1]]


def test_the_code_of_the_rare_levels_has_a_name():
    known = dfs.C45().fit(pd.DataFrame({"shop": ["a", "b"] * 5}), [0, 1] * 5)._known
    assert known.condition(0, "=", np.inf) == "shop = a rare level"


@pytest.mark.parametrize("learner", [dfs.NaiveBayes(alpha=0.001), dfs.C45(confidence=None)], ids=["bayes", "c45"])
def test_rare_and_new_levels_are_one_level_in_a_fit_as_in_a_fold(learner):
    # Of 34,000 shops, the last have only two rows each, and they are the ones of the second class.
    shops = np.append(np.repeat(np.arange(33_000), 3), np.repeat(np.arange(33_000, 34_000), 2))
    y = shops >= 33_000
    X = pd.DataFrame({"shop": [f"s{shop}" for shop in shops]})
    assert clone(learner).fit(X, y).predict(pd.DataFrame({"shop": ["s1", "s33500", "new"]})).tolist() == [0, 1, 1]
    test = np.array([0, len(y) - 1])
    cv = [(np.delete(np.arange(len(y)), test), test)]
    assert dfs.evaluate(X, {}, learner, y=y, cv=cv).scores["accuracy"].item() == 1


@pytest.mark.parametrize("learner", [dfs.NaiveBayes(), dfs.NearestNeighbors(), dfs.C45(), dfs.CN2()], ids=repr)
def test_a_new_fraction_goes_with_its_nearest_too(learner):
    doses = np.tile([0.1, 0.2, 0.3], 30)[:, None]
    assert learner.fit(doses, doses[:, 0] > 0.15).predict([[0.11], [0.19]]).tolist() == [False, True]
