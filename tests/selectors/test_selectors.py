import pickle
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import estimator_checks

import dfs

from tests import slow
from tests.checks import expected_failures

SELECTORS = [dfs.CFS(), dfs.CFS.weka(), dfs.CFS.hall1998(), dfs.Ranker(k=2), dfs.Ranker(measure="relieff", k=2)]
SELECTORS += [dfs.IFSA(), dfs.FCBF(), dfs.MRMR(k=2), dfs.JMI(k=2), dfs.CMIM(k=2), dfs.Contrast(alpha=0.2)]
SELECTORS += [dfs.MIFS(k=2), dfs.FAST(), dfs.Stepwise(k=1, cv=2), dfs.Stepwise(model="linear", cv=2)]

# The checks fit on noise and on odd objects, which is what these warnings are for.
on_noise = pytest.mark.filterwarnings(
    "ignore:No feature", "ignore:Values of different types", "ignore:Set aside", "ignore:Selected"
)


@pytest.fixture
def Xy(patients):
    return patients.drop(columns="outcome"), patients["outcome"]


@on_noise
@estimator_checks.parametrize_with_checks(SELECTORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    with dask.config.set(scheduler="synchronous"):
        check(estimator)


@on_noise
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_checks_of_names_and_output(selector, check):
    check(type(selector).__name__, selector)


def test_in_a_grid_search():
    pipeline = Pipeline([("select", dfs.Ranker(discretizer=dfs.Discretizer())), ("learn", GaussianNB())])
    grid = {"select__k": [1, 6], "select__discretizer__method": ["mdl", "quantile"]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(*load_wine(return_X_y=True))
    assert search.best_params_["select__k"] == 6
    pipeline.set_params(select=dfs.CFS())
    search = GridSearchCV(pipeline, {"select__max_features": [1, None]}, cv=3).fit(*load_wine(return_X_y=True))
    assert search.best_params_["select__max_features"] is None
    assert search.best_score_ > 0.9


def test_a_pipeline_takes_a_dataset(patients, tmp_path):
    patients.to_parquet(tmp_path / "p.parquet")
    data = dfs.read_parquet(tmp_path / "p.parquet", exclude=["ward", "outcome"])
    pipeline = make_pipeline(dfs.CFS(), LogisticRegression()).fit(data, patients["outcome"])
    assert pipeline.score(data, patients["outcome"]) > 0.7


def test_explain(Xy):
    X, y = Xy
    with pytest.warns(UserWarning, match="identifiers: 'id'"):
        cfs = dfs.CFS().fit(X.assign(id=[f"p{row}" for row in range(len(X))]), y)
    su = dfs.pairwise(X, y).compute()[0, 2]
    assert cfs.explain()["reason"].to_dict() == {
        "dose": "in the subset of highest merit",
        "noise": "no measurable relevance",
        "echo": f"redundant with dose, SU {su:.2f}",
        "ward": "in the subset of highest merit",
        "visits": "relevance not significant",
        "id": "set aside as an identifier",
    }
    assert cfs.explain()["selected"].tolist() == cfs.get_support().tolist()
    assert cfs.explain()["relevance"][:5].tolist() == dfs.score(X, y)["su"].tolist()


@pytest.mark.parametrize(
    ("options", "feature", "reason"),
    [
        ({"max_features": 1}, "ward", "no room under max_features"),
        ({"alpha": None, "locally_predictive": False}, "visits", "too weak to raise the merit"),
        ({"locally_predictive": True, "redundancy_weight": 1e6}, "ward", "locally predictive"),
    ],
)
def test_reasons_follow_the_options(Xy, options, feature, reason):
    assert dfs.CFS(**options).fit(*Xy).explain().loc[feature, "reason"].startswith(reason)


def test_wekas_rule_for_independent_features_is_not_called_redundancy():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 25)
    reasons = dfs.CFS.weka().fit(X, X.max(axis=1)).explain()["reason"]
    assert reasons["x1"] == "independent of x0, which Weka's rules count as redundant"


@pytest.mark.parametrize("search", ["best_first", "forward", "backward"])
def test_hall1998_is_the_papers_merit_on_equal_widths(search):
    X, y = load_wine(return_X_y=True)
    edges = np.linspace(X.min(axis=0), X.max(axis=0), 11)[1:-1]
    bins = (X[:, None] > edges).sum(axis=1).T
    relevance = np.array([slow.measures(column, y)["gain_ratio"] for column in bins])
    su = np.array([[slow.measures(a, b)["su"] for b in bins] for a in bins])
    if search == "backward":
        expected = slow.backward(relevance, su, 0.25, 99)
    else:
        expected, _ = slow.best_first(relevance, su, 0.25, 5 if search == "best_first" else 1, 0, 99)
    cfs = dfs.CFS.hall1998(search=search).fit(X, y)
    assert cfs.get_support(indices=True).tolist() == sorted(expected)
    assert cfs.merit_ == pytest.approx(slow.merit(expected, relevance, su, 0.25), rel=1e-12)


@pytest.mark.parametrize("search", ["best_first", "forward", "backward"])
def test_max_features_holds_for_every_search(search):
    cfs = dfs.CFS(search=search, max_features=3, locally_predictive=True).fit(*load_breast_cancer(return_X_y=True))
    assert cfs.get_support().sum() == 3


@pytest.mark.parametrize("selector", [dfs.CFS(), dfs.CFS(search="backward"), dfs.Ranker(k=1)], ids=repr)
def test_ties_go_to_the_lower_column(Xy, selector):
    ward = Xy[0]["ward"]
    twins = pd.DataFrame({"a": ward, "b": ward.map({"east": 2, "north": 0, "west": 1}), "c": ward})
    assert selector.fit(twins, Xy[1]).get_feature_names_out().tolist() == ["a"]


def test_an_empty_selection_warns_and_transforms():
    X, y = np.random.default_rng(1).normal(size=(40, 3)), ["no", "yes"] * 20
    with pytest.warns(UserWarning, match="No feature was selected: none has measurable relevance"):
        cfs = dfs.CFS().fit(X, y)
    assert cfs.merit_ == 0
    assert cfs.transform(X).shape == cfs.transform(da.from_array(X)).compute().shape == (40, 0)


def test_a_selection_of_noise_warns():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="may be noise"):
        dfs.CFS(alpha=None).fit(rng.integers(0, 3, (100, 50)), rng.integers(0, 2, 100))


@pytest.mark.parametrize("n_rows", [100, 20_000])
@pytest.mark.parametrize("method", ["mdl", "width"])
def test_a_shuffled_counter_may_be_a_rank_and_is_kept_with_a_warning(n_rows, method):
    rows, cfs = np.random.default_rng(1).permutation(n_rows), dfs.CFS(discretizer=dfs.Discretizer(method=method))
    with pytest.warns(UserWarning, match="'x0', whose numbers crowd a range and never repeat"):
        assert cfs.fit(rows[:, None] + 1000, rows < n_rows // 2).get_support().all()
    drawn = np.random.default_rng(0).integers(0, n_rows * 3, n_rows)
    cfs.fit(drawn[:, None], drawn < n_rows)


def test_ranker(Xy):
    gains = dfs.score(*Xy)["info_gain"]
    assert dfs.Ranker().fit(*Xy).scores_.tolist() == gains.tolist()

    def kept(**options):
        return dfs.Ranker(**options).fit(*Xy).get_feature_names_out().tolist()

    assert kept() == gains.index.tolist()
    assert set(kept(k=2)) == set(gains.nlargest(2).index)
    assert kept(threshold=0) == ["dose", "echo", "ward", "visits"]
    assert kept(measure="p_value", threshold=1e-6) == ["dose", "echo", "ward"]
    reasons = dfs.Ranker(k=1, threshold=0).fit(*Xy).explain()["reason"]
    assert reasons[["dose", "visits", "noise"]].tolist() == [
        "rank 1",
        "rank 4, past the limit k",
        "rank 5, short of the threshold",
    ]


def test_p_values_too_small_for_a_float_rank_by_gain():
    y = np.arange(20_000) % 2
    X = np.column_stack([np.where(np.arange(20_000) % 5 == 0, 0, y), y])
    ranker = dfs.Ranker(measure="p_value", k=1).fit(X, y)
    assert ranker.scores_.tolist() == [0, 0]
    assert ranker.get_support().tolist() == [False, True]


def test_transform_keeps_the_container_and_stays_lazy(Xy, computes):
    X, y = Xy
    named, unnamed, expected = dfs.CFS().fit(X, y), dfs.CFS().fit(X.to_numpy(), y), X[["dose", "ward"]]
    computes.clear()
    with sklearn.config_context(transform_output="pandas"):
        frame, array = named.transform(dd.from_pandas(X, 3)), unnamed.transform(da.from_array(X.to_numpy(), 100))
    assert not computes
    pd.testing.assert_frame_equal(frame.compute(), expected, check_dtype=False)
    np.testing.assert_array_equal(array.compute(), expected)
    np.testing.assert_array_equal(unnamed.transform(X.to_numpy()), expected)
    pd.testing.assert_frame_equal(named.transform(X), expected)
    assert named.transform(pa.table(X)).equals(pa.table(expected))


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, dd.from_pandas])
def test_reordered_columns_are_never_taken_by_position(Xy, container):
    X, y = Xy
    with pytest.raises(ValueError, match="feature names should match"):
        dfs.CFS().fit(X, y).transform(container(X[X.columns[::-1]]))


def test_a_dataset_is_matched_by_name(Xy, patients, tmp_path):
    cfs = dfs.CFS().fit(*Xy)
    patients[["outcome", "ward", "visits", "dose"]].to_parquet(tmp_path / "new.parquet")
    reduced = cfs.transform(dfs.read_parquet(tmp_path / "new.parquet", target="outcome", keep=["visits"]))
    pd.testing.assert_frame_equal(reduced.to_pandas(), patients[["visits", "dose", "ward", "outcome"]])
    with pytest.raises(ValueError, match="'dose' is a fitted feature, but it is no feature here"):
        cfs.transform(dfs.read_parquet(tmp_path / "new.parquet", exclude=["dose"]))
    patients.drop(columns="dose").to_parquet(tmp_path / "new.parquet")
    with pytest.raises(ValueError, match="no column 'dose'"):
        cfs.transform(dfs.read_parquet(tmp_path / "new.parquet"))


def test_a_selector_fitted_on_a_cluster_pickles_small_and_needs_none(cluster, computes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 10))
    with dask.config.set(scheduler=cluster):
        pickled = pickle.dumps(dfs.CFS().fit(X, X[:, 3] > 0))
    assert len(pickled) < 6000  # A bit for each row would be more.
    assert b"dask" not in pickled
    assert b"distributed" not in pickled
    cfs = pickle.loads(pickled)
    assert cfs.explain().query("selected").index.tolist() == ["x3"]
    np.testing.assert_array_equal(cfs.transform(X), X[:, [3]])
    assert not computes


def test_round_trips_do_not_grow_with_the_blocks(computes):
    X, y = load_breast_cancer(return_X_y=True)
    counts = []
    for cells in (10**6, 500):
        computes.clear()
        with dask.config.set({"dfs.block-cells": cells}):
            dfs.CFS().fit(X, y)
        counts.append(len(computes))
    assert counts[0] == counts[1] <= 12


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "a", "a"], "only one class, 'a'"),
        ([None, None, None], "missing in every row"),
        ([0.5, 0.5, 0.5], "only one class, '0.5'"),
        ([0, 1], "X has 3 rows but y has 2"),
        ("class", "not the name 'class'"),
        (None, "target y is None"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        dfs.CFS().fit(np.eye(3), y)


@pytest.mark.parametrize(
    "selector",
    [
        dfs.CFS(relevance="chi2"),
        dfs.CFS(redundancy_weight=-1),
        dfs.CFS(search="random"),
        dfs.CFS(max_stale=0),
        dfs.CFS(max_features=2.5),
        dfs.CFS(alpha=5),
        dfs.CFS(max_redundancy=1.5),
        dfs.FCBF(alpha=-1),
        dfs.CFS(weka_rules="no"),
        dfs.Ranker(k=0),
        dfs.Ranker(threshold=np.nan),
    ],
    ids=repr,
)
def test_bad_options_are_named_before_any_work(selector, computes):
    option = repr(selector).partition("(")[2].partition("=")[0]
    with pytest.raises(ValueError, match=f"^{option} must be"):
        selector.fit(np.eye(2), [0, 1])
    assert not computes


def test_a_warning_points_at_the_callers_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dfs.CFS().fit(np.ones((4, 1)), [0, 1, 0, 1])
    assert [warning.filename for warning in caught] == [__file__]
