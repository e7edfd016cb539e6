import dask
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import dfs
from dfs.evaluation.result import verdicts_of
from dfs.evaluation.standard import learner


@pytest.fixture
def Xy(patients):
    return patients.drop(columns="outcome"), patients["outcome"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_metrics_of_probabilities_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = np.digitize(X[:, 0] + rng.normal(size=400), [1.0, 1.8][: n_classes - 1])
    weights = rng.integers(1, 4, 400).astype(float)
    train, test = np.arange(250), np.arange(250, 400)
    given = {"y": y, "sample_weight": weights, "cv": [(train, test)]}
    (row,) = dfs.evaluate(X, {}, LogisticRegression(), **given).scores.to_dict("records")
    model = LogisticRegression().fit(X[train], y[train], weights[train] / weights[train].mean())
    believed, truth, w = model.predict_proba(X[test]), np.eye(n_classes)[y[test]], weights[test]
    priors = np.average(np.eye(n_classes)[y[train]], 0, weights[train])
    ranked = slice(1, 2) if n_classes == 2 else slice(None)
    expected = {
        "skill": 1 - (w @ (believed - truth) ** 2).sum() / (w @ (priors - truth) ** 2).sum(),
        "log_loss": metrics.log_loss(y[test], believed, sample_weight=w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y[test], believed.argmax(1), sample_weight=w),
        "average_precision": metrics.average_precision_score(truth[:, ranked], believed[:, ranked], sample_weight=w),
        "sensitivity": metrics.recall_score(
            y[test], believed.argmax(1), average="binary" if n_classes == 2 else "macro", sample_weight=w
        ),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("is_quantity", [False, True])
def test_chance_is_a_model_that_ignores_the_features(Xy, is_quantity):
    X, y = Xy
    dummy = DummyRegressor() if is_quantity else DummyClassifier()
    result = dfs.evaluate(X, {}, dummy, y=X.pop("dose") if is_quantity else y, cv=3)
    assert len(result.scores) == 3
    for metric in ["r2", "rmse", "mae"] if is_quantity else ["accuracy", "auc", "log_loss", "average_precision"]:
        assert result.summary(metric)["chance"].item() == pytest.approx(result.summary(metric)["mean"].item())
    assert result.summary("skill")[["mean", "chance"]].to_numpy().tolist() == [[0, 0]]


def test_the_verdict_has_the_interval_of_the_test(Xy):
    X, y = Xy
    result = dfs.evaluate(X, {"one": dfs.Ranker(k=1), "every": dfs.Ranker()}, y=y, cv=5)
    skills = result.scores.pivot(index="split", columns="selector", values="skill")
    lost = skills["one"] - skills["all"]
    low, high = stats.t.interval(0.95, 4, lost.mean(), np.sqrt((1 / 5 + 1 / 4) * lost.var()))
    assert result.verdict().splitlines() == [
        f"With boosting, one (1 of 5 features) cost {-100 * lost.mean():.1f} points of skill against all features "
        f"(95% interval of the change {100 * low:+.1f} to {100 * high:+.1f}).",
        "With boosting, every (5 of 5 features) made no difference to skill.",
    ]
    assert " cost " in result.verdict("log_loss")
    assert verdicts_of(result, "log_loss")[0].difference > 0


def test_a_gain_is_not_left_to_pass_for_a_useful_model():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 9, (300, 200)), rng.random(300) < 0.2
    verdict = dfs.evaluate(X, dfs.Ranker(k=5), dfs.NaiveBayes(), y=y, cv=3).verdict()
    assert "gained" in verdict
    assert verdict.endswith("neither model does better than having no features.")


@pytest.mark.parametrize("name", ["boosting", "linear"])
@pytest.mark.parametrize("task", ["two", "three", "quantity"])
def test_the_standard_learners_take_levels_gaps_and_any_unit(Xy, name, task):
    X, y = Xy
    signal = X["dose"] + 2 * (X["ward"] == "east")
    y = {"two": y, "three": np.digitize(signal, [0, 1.5]), "quantity": signal * 1e-9 + 1}[task]
    skill = dfs.evaluate(X, {}, name, y=y, cv=2).scores["skill"]
    assert skill.min() > 0.6
    with dask.config.set({"dfs.block-cells": 700}):
        rescaled = dfs.evaluate(X.assign(dose=X["dose"] * 2.0**-40), {}, name, y=y, cv=2).scores["skill"]
    assert rescaled.to_numpy() == pytest.approx(skill.to_numpy())


def test_boosting_sees_that_a_value_is_missing():
    y = np.arange(400) % 2
    X = np.where(y, np.nan, np.random.default_rng(0).normal(size=400))[:, None]
    assert dfs.evaluate(X, {}, y=y, cv=2).scores["skill"].min() > 0.95


def test_the_linear_model_is_the_default_for_sparse_data_and_is_not_fooled_by_width():
    X = sparse.random_array((400, 2000), density=0.1, rng=0, format="csr")
    scores = dfs.evaluate(X, {}, y=np.arange(400) % 2, cv=2).scores
    assert set(scores["learner"]) == {"linear"}
    assert scores["skill"].abs().max() < 0.05


def test_large_data_is_learnt_from_a_sample_and_says_so(Xy, monkeypatch):
    X, y = Xy
    monkeypatch.setattr(learner, "_MOST_CELLS", 500)
    monkeypatch.setattr(learner, "_ROWS_WORTH_THE_WAIT", 120)
    sizes = []
    fit = learner.STANDARD_LEARNERS["linear"]
    monkeypatch.setitem(
        learner.STANDARD_LEARNERS, "linear", lambda *given: sizes.append(len(given[2].y)) or fit(*given)
    )
    with pytest.warns(UserWarning, match="'linear' learnt from a sample of 120 training rows"):
        result = dfs.evaluate(X, dfs.CFS(), "linear", y=y, cv=2)
    assert sizes == [120] * 4
    assert result.scores["skill"].min() > 0.6
    assert "a sample of 120" in result._repr_html_()


class Witness(RegressorMixin, BaseEstimator):
    """It predicts the highest value of the first feature that it was trained on."""

    def fit(self, X, y):
        self.latest_ = X[:, 0].max()
        return self

    def predict(self, X):
        assert X[:, 0].min() > self.latest_
        return np.full(len(X), self.latest_)


@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%Y/%m/%d %H:%M:%S", "days"])
def test_no_test_row_is_as_early_as_a_training_row(spelling):
    days = np.random.default_rng(0).integers(0, 90, 600)
    dates = pd.Series(pd.Timestamp("2023-11-20") + pd.to_timedelta(days, "D"))
    when = dates if spelling is None else days if spelling == "days" else dates.dt.strftime(spelling)
    X = pd.DataFrame({"day": days + 0.5, "when": when})
    scores = dfs.evaluate(X, {}, Witness(), y=X["day"], time="when", cv=4).scores
    assert scores["n_features"].tolist() == [1] * 4
    assert scores["mae"].between(6, 13).all()  # Each period is about 18 days long.
    by_values = dfs.evaluate(X[["day"]], {}, Witness(), y=X["day"], time=X["when"], cv=4).scores
    assert by_values["mae"].equals(scores["mae"])


@pytest.mark.parametrize(
    "rising",
    [
        ["2024Q1", "2024-02", "2024-Q2", "2024-9-30", "2024-W45", "2024-12"],
        ["2024-01-01T10:00:00.25", "2024-01-01T10:00:00.5", "2024-01-01T09:30:00-01:00", "2024-01-01 10:31"],
    ],
)
def test_times_as_text_sort_as_times(rising):
    X = pd.DataFrame({"day": np.arange(60) % len(rising) + 0.5})
    scores = dfs.evaluate(X, {}, Witness(), y=X["day"], time=(rising * 20)[:60], cv=len(rising) - 1).scores
    assert scores["mae"].tolist() == [1] * (len(rising) - 1)


def test_with_groups_only_new_ones_are_tested():
    days = np.arange(400.0)
    X = pd.DataFrame({"day": days + 0.5})
    groups = np.where(days % 100 < 50, -1, days // 100)
    scores = dfs.evaluate(X, {}, Witness(), y=X["day"], time=days, groups=groups, cv=3).scores
    assert scores["mae"].tolist() == [75.5] * 3


def test_few_times_give_fewer_splits(Xy):
    with pytest.warns(UserWarning, match="Only 2 of 10 periods"):
        assert len(dfs.evaluate(Xy[0], {}, dfs.NaiveBayes(), y=Xy[1], time=np.arange(600) % 3).scores) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": ["31/01/2024", "01/02/2024"] * 300}, "'31/01/2024', whose order is not known"),
        ({"time": ["2024-13", "2024-10"] * 300}, "whose order is not known"),
        ({"time": [1.0, np.nan] * 300}, "300 labelled rows have no time"),
        ({"time": [1] * 600}, "No row has a later time"),
        ({"time": [1, 2]}, "600 rows but 2 times"),
        ({"time": "dos"}, "Did you mean 'dose'"),
        ({"time": "dose", "cv": KFold()}, "cv is the number of periods"),
    ],
)
def test_mistakes_with_times(Xy, options, message):
    with pytest.raises(ValueError, match=message):
        dfs.evaluate(Xy[0], {}, dfs.NaiveBayes(), y=Xy[1], **options)
