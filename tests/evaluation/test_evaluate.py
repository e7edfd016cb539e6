import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import dfs
from dfs.evaluation.metrics import METRICS, metrics_of
from dfs.evaluation.statistics import stability_index
from dfs.models.model import Prediction

CFS, BAYES = {"cfs": dfs.CFS()}, {"bayes": dfs.NaiveBayes()}
LEARNERS = BAYES | {"knn": dfs.NearestNeighbors(k=3), "c45": dfs.C45(), "cn2": dfs.CN2(max_rules=5)}


@pytest.fixture
def Xy(patients):
    return patients.drop(columns="outcome"), patients["outcome"]


def untimed(result):
    return result.scores.drop(columns=["seconds", "select_seconds"])


@pytest.mark.filterwarnings("ignore:.*No feature")
def test_selection_on_noise_predicts_nothing():
    textbook = dfs.CFS(alpha=None, locally_predictive=False)  # The default would keep nothing, so nothing could leak.
    means = []
    for seed in range(4):
        X, y = np.random.default_rng(seed).normal(size=(100, 5000)), np.arange(100) % 2
        means.append(dfs.evaluate(X, {"cfs": textbook}, BAYES, y=y, cv=5).summary()["mean"]["cfs", "bayes"])
    assert 0.42 <= np.mean(means) <= 0.58
    leaked = dfs.evaluate(textbook.fit_transform(X, y), {}, BAYES, y=y, cv=5)
    assert leaked.summary()["mean"].item() > 0.7


def test_a_fold_is_a_plain_fit_on_its_training_rows(Xy):
    X, y = Xy
    # In the training rows alone, `rare` has few enough values to be nominal, and a level and a class are absent.
    X = X.assign(rare=np.where(X.index < 20, 20 + X.index, X["visits"] + 3 * (y == "ill")))
    X.loc[:5, "ward"], y = "south", y.mask(X.index < 3, "gone")
    train, test = np.arange(100, 600), np.arange(100)
    selectors = [
        dfs.CFS(),
        dfs.CFS.hall1998(),
        dfs.IFSA(threshold=0.02),
        dfs.FCBF(),
        dfs.JMI(k=2),
        dfs.Contrast(alpha=0.5),
    ]
    selectors = dict(enumerate([*selectors, dfs.Ranker(measure="relieff", k=3), dfs.Ranker(measure="svm", k=3)]))
    result = dfs.evaluate(X, selectors, LEARNERS, y=y, cv=[(train, test)])
    scores = result.scores.set_index(["selector", "learner"])
    for number, selector in selectors.items():
        kept = clone(selector).fit(X.iloc[train], y[train]).get_feature_names_out().tolist()
        assert result.frequencies.index[result.frequencies[str(number)] == 1].tolist() == kept
        for name, learner in LEARNERS.items():
            fitted = clone(learner).fit(X.iloc[train][kept], y[train])
            truth = y[test].to_numpy(object)[:, None] == fitted.classes_
            brier = ((fitted.predict_proba(X.iloc[test][kept]) - truth) ** 2).sum() / 100 + 0.03
            assert scores["brier"][str(number), name] == pytest.approx(brier, abs=1e-9)


def test_scikit_learns_estimators_score_as_in_its_own_cross_validation():
    X, y = load_breast_cancer(return_X_y=True)
    learners = {"normal": GaussianNB(), "tree": DecisionTreeClassifier(random_state=0), "ridge": RidgeClassifier()}
    result = dfs.evaluate(X, {"best": SelectKBest(k=5)}, learners, y=y, cv=4, average="binary", random_state=7)
    scoring = {"accuracy": "accuracy", "auc": "roc_auc", "f1": "f1"}
    for (selector, learner), own in result.scores.groupby(["selector", "learner"]):
        pipeline = make_pipeline(SelectKBest(k=5 if selector == "best" else "all"), learners[learner])
        theirs = cross_validate(pipeline, X, y, cv=StratifiedKFold(4, shuffle=True, random_state=7), scoring=scoring)
        for metric in scoring:
            np.testing.assert_allclose(own[metric], theirs[f"test_{metric}"])
        assert own["tree_size"].notna().all() == (learner == "tree")


def test_nominal_and_missing_values_are_prepared_for_them(Xy):
    result = dfs.evaluate(Xy[0], {}, RidgeClassifier(), y=Xy[1], cv=3)
    assert result.summary()["mean"]["all", "RidgeClassifier"] > 0.9


@given(st.integers(0, 2**32), st.integers(2, 4), st.sampled_from(["macro", "weighted", "binary"]))
def test_metrics_are_scikit_learns(seed, n_classes, average):
    rng, n_classes = np.random.default_rng(seed), 2 if average == "binary" else n_classes
    truth, weights = (
        rng.permutation(np.append(np.arange(n_classes), rng.integers(0, n_classes, 20))),
        rng.integers(1, 4, (20 + n_classes, n_classes)),
    )
    prediction = Prediction.of(weights / weights.sum(axis=1, keepdims=True))
    ours, pair = metrics_of(truth, prediction, np.full(n_classes, 1 / n_classes), average), (truth, prediction.labels)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(*pair, average=average, zero_division=0)
    one_hot = np.eye(n_classes)[truth]
    areas = metrics.roc_auc_score(one_hot, prediction.probabilities, average=None)
    tables = metrics.multilabel_confusion_matrix(*pair)
    shares = {"macro": None, "weighted": one_hot.sum(axis=0), "binary": [0, 1]}[average]
    specificity = np.average(tables[:, 0, 0] / tables[:, 0].sum(axis=1), weights=shares)
    theirs = {
        "accuracy": metrics.accuracy_score(*pair),
        "sensitivity": recall,
        "specificity": specificity,
        "auc": np.average(areas, weights=shares),
        "f1": f1,
        "precision": precision,
        "brier": metrics.mean_squared_error(one_hot, prediction.probabilities) * n_classes,
        "mcc": metrics.matthews_corrcoef(*pair),
        "informedness": recall + specificity - 1,
    }
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs)


def test_information_score_by_hand():
    # Priors 1/4 and 3/4. Certain and right on the rare class: 2 bits. The prior itself: 0. 1/2 for the common: -1.
    prediction = Prediction.of(np.array([[1, 0], [0.25, 0.75], [0.5, 0.5]]))
    found = metrics_of(np.array([0, 1, 1]), prediction, np.array([0.25, 0.75]), "macro")
    assert found["information_score"] == pytest.approx((2 + 0 - 1) / 3)
    assert tuple(found) == METRICS


def test_stability_by_hand():
    assert stability_index(np.array([1.0, 1.0]), 5, 10) == 1
    # {a, b} and {a, c} of ten: Kuncheva's (1 - 0.4) / (2 - 0.4), which Nogueira's index generalises.
    assert stability_index(np.array([1, 0.5, 0.5]), 2, 10) == pytest.approx(0.375)


def test_summary():
    X, y = load_wine(return_X_y=True, as_frame=True)
    result = dfs.evaluate(X, {"one": dfs.Ranker(k=1)}, {"c45": dfs.C45()}, y=y, cv=dfs.Holdout(120, 12))
    assert result.scores.columns[:5].tolist() == ["selector", "learner", "split", "n_features", "accuracy"]
    for metric in ("accuracy", "tree_size"):
        every, one = (result.scores[metric][result.scores["selector"] == name].to_numpy() for name in ["all", "one"])
        t = (one - every).mean() / np.sqrt((1 / 12 + 58 / 120) * (one - every).var(ddof=1))
        expected = [one.mean(), one.std(ddof=1), (one - every).mean(), 2 * stats.t.sf(abs(t), 11), 1]
        assert result.summary(metric).drop(columns="chance").loc["one", "c45"].tolist() == pytest.approx(expected)
    assert result.frequencies["one"].sum() == pytest.approx(1)
    assert 0 < result.stability["one"] <= 1


def test_scores_depend_on_the_data_alone(Xy, cluster, tmp_path):
    def scores(data, y=None):
        selectors = CFS | {"contrast": dfs.Contrast(n_permutations=19)}
        return untimed(dfs.evaluate(data, selectors, LEARNERS | {"ridge": RidgeClassifier()}, y=y, cv=2))

    expected = scores(*Xy)
    Xy[0].assign(y=Xy[1]).to_parquet(tmp_path / "p.parquet", row_group_size=130)
    data = dfs.read_parquet(tmp_path / "p.parquet", target="y")
    assert scores(dfs.Discretizer().fit_transform(data)).equals(expected)
    for settings in (
        {"scheduler": cluster},
        {"dfs.block-cells": 1000},
        {"scheduler": cluster, "dfs.block-cells": 2000},
    ):
        with dask.config.set(settings):
            assert scores(data).equals(expected)


def test_sparse_data_scores_as_dense():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.poisson(0.1 + 0.5 * y[:, None] * (np.arange(30) < 5)) * np.where(np.arange(30) % 2, 1, 0.5)
    dense, compressed = (untimed(dfs.evaluate(data, CFS, LEARNERS, y=y, cv=2)) for data in (X, sparse.csr_array(X)))
    assert dense.equals(compressed)


@pytest.mark.parametrize("block_cells", [2**23, 6000], ids=["side by side", "by blocks"])
def test_more_folds_read_no_more(block_cells):
    rng, reads = np.random.default_rng(0), []
    X = rng.normal(size=(5000, 2))

    def read():
        reads.append(1)
        return X

    counts = []
    for cv in (2, 4):
        lazy = dask.array.from_delayed(dask.delayed(read)(), X.shape, float)
        with dask.config.set({"dfs.block-cells": block_cells}):
            dfs.evaluate(lazy, CFS | {"fcbf": dfs.FCBF()}, BAYES | {"c45": dfs.C45()}, y=X[:, 0] > 0, cv=cv)
        counts.append(len(reads))
    assert counts[1] == 2 * counts[0] <= 6


def test_small_folds_take_no_round_trips_of_their_own(computes):
    X, y = load_iris(return_X_y=True)
    dfs.evaluate(X, CFS, BAYES, y=y, cv=2)
    few = len(computes)
    dfs.evaluate(X, CFS, BAYES, y=y, cv=10)
    assert len(computes) == 2 * few


def test_groups_keep_relatives_together(tmp_path):
    rng = np.random.default_rng(0)
    twins = (
        pd.DataFrame(rng.normal(size=(100, 5)))
        .add_prefix("x")
        .assign(y=np.arange(100) % 2, family=[f"f{n}" for n in range(100)])
    )
    twins = pd.concat([twins] * 3)
    twins.to_parquet(tmp_path / "p.parquet", row_group_size=70)
    data, knn = dfs.read_parquet(tmp_path / "p.parquet", target="y", keep=["family"]), dfs.NearestNeighbors()

    def accuracy(**options):
        return dfs.evaluate(data, {}, knn, **options).summary()["mean"].item()

    assert accuracy() > 0.95
    assert accuracy(groups="family") == accuracy(groups=twins["family"]) < 0.65
    assert accuracy(groups="family", cv=dfs.Holdout(200, 5)) < 0.65
    splits = list(GroupKFold(3).split(twins, groups=twins["family"]))
    assert accuracy(groups="family", cv=GroupKFold(3)) == accuracy(cv=splits)
    with pytest.raises(ValueError, match="a group on both sides"):
        accuracy(groups="family", cv=KFold(3))
    with pytest.raises(ValueError, match="'x0' are a feature"):
        accuracy(groups="x0")
    with pytest.raises(ValueError, match="3 labelled rows have no group"):
        accuracy(groups=twins["family"].replace("f0", None))


def test_rows_without_a_label_are_in_no_split(Xy):
    X, y = Xy
    known, folds = np.arange(600) % 5 > 0, np.arange(600) % 3
    for cv, own_cv in ((3, 3), (PredefinedSplit(folds), PredefinedSplit(folds[known]))):
        with pytest.warns(UserWarning, match="120 of 600 rows have no label"):
            found = dfs.evaluate(X, CFS, BAYES, y=y.where(known), cv=cv)
        assert untimed(found).equals(untimed(dfs.evaluate(X[known], CFS, BAYES, y=y[known], cv=own_cv)))


def test_an_empty_selection_predicts_the_commonest_class():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(UserWarning, match="'none', in 3 of 3 splits: No feature was selected"):
        result = dfs.evaluate(X, {"none": dfs.Ranker(threshold=9)}, LEARNERS | {"normal": GaussianNB()}, y=y, cv=3)
    assert result.summary()["mean"]["none"].tolist() == pytest.approx([y.mean()] * 5, abs=1e-3)
    assert np.isnan(result.stability["none"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selectors": {"all": dfs.CFS()}}, "stands for all features"),
        ({"selectors": {"cfs": dfs.CFS}}, "Pass an instance"),
        ({"selectors": [dfs.CFS(), dfs.CFS.weka()]}, "same name"),
        ({"selectors": dfs.MRMR(k=0)}, "k must be"),
        ({"learners": {}}, "no learners"),
        ({"learners": CFS}, "Pass a classifier"),
        ({"average": "binary"}, "needs two classes"),
        ({"cv": 1}, "number of folds"),
        ({"cv": 51}, "51 folds are too many"),
        ({"cv": dfs.Holdout(150)}, "train_size must be from 1 to 149"),
        ({"cv": [([0, 60], [60, 61])]}, "other ones to test on"),
        ({"cv": [([0, 0, 60], [61])]}, "names a row twice"),
        ({"cv": [([0, 1], [61])]}, "one class only"),
        ({"cv": GroupKFold(3)}, "cv cannot split"),
        ({"groups": [1, 2]}, "150 rows but 2 groups"),
    ],
)
def test_mistakes(options, message):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match=message):
        dfs.evaluate(X, **{"selectors": CFS, "learners": BAYES, "y": y} | options)


@pytest.mark.parametrize("names", [[1, 2], ["no", "yes"]])
def test_a_foreign_learner_sees_the_labels_themselves(names):
    X, y = np.random.default_rng(0).normal(size=(40, 1)), np.array(names)[(np.arange(40) % 4 == 0) * 1]
    learner = DummyClassifier(strategy="constant", constant=names[0])
    assert dfs.evaluate(X, {}, learner, y=y, cv=2).summary()["mean"].item() == 0.75


def test_a_foreign_learner_can_use_dates():
    seconds = np.random.default_rng(0).permutation(100)
    X = pd.DataFrame({"when": pd.Timestamp("2020") + pd.to_timedelta(seconds, "s")})
    result = dfs.evaluate(X, {}, [RidgeClassifier(), DecisionTreeClassifier()], y=seconds < 50, cv=2)
    assert (result.summary()["mean"] > 0.9).all()


def test_parts_of_one_class_are_warned_of():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(UserWarning, match="3 of 3 splits test a single class"):
        dfs.evaluate(X, {}, BAYES, y=y, cv=KFold(3))
