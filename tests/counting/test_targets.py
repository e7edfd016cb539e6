"""A quantity as the target, and several labels."""

import json
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import dfs
from dfs.cli import main
from dfs.counting.independence import trend_tested
from dfs.counting.target.labels import labels_of
from dfs.data.dataset import as_dataset

SELECTORS = [dfs.CFS(), dfs.FCBF(), dfs.FAST(), dfs.Contrast(alpha=0.1), dfs.Ranker(k=3), dfs.IFSA(threshold=0.08)]
SELECTORS += [dfs.MRMR(k=3), dfs.MIFS(k=3), dfs.JMI(k=3), dfs.CMIM(k=3)]

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(2000, 12)), columns=list("abcdefghijkl"))
SIGNAL = X["a"] + X["b"] + X["c"] + rng.normal(0, 0.5, 2000)
LABELS = pd.DataFrame(
    {name: (X[cause] + rng.normal(0, 0.5, 2000) > 0.3) * 1 for name, cause in zip("uvw", "abc", strict=True)}
)


def target_of(y, task="auto"):
    labels = labels_of(as_dataset(np.ones((len(y), 1)), y), task)
    return labels.targets[0], labels.targets[0].totals(labels.samples[0]).tolist()


@pytest.mark.parametrize(
    ("y", "is_quantity", "warns"),
    [
        (np.arange(600) % 3 / 2, True, False),
        (np.arange(600) % 32 * 7.0, False, False),
        (np.arange(600) % 33, False, True),
        (np.append(np.arange(1, 101), np.ones(500, int)), False, True),
        (np.arange(600) % 50 * 7, False, True),
        (np.append(np.arange(10) * 7, np.arange(900) % 90 + 100), True, True),
        (np.append(np.arange(9) * 7, np.arange(910) % 91 + 100), False, True),
        (np.arange(10_000) % 5000, True, True),
        (pd.Categorical(np.arange(600) % 40 / 2), False, False),
    ],
)
def test_how_a_target_is_taken(y, is_quantity, warns):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert bool(target_of(y)[0].quantity) == is_quantity
    taken = f"taken for {'a quantity' if is_quantity else 'classes'}. Confirm that with task="
    assert [taken in str(warning.message) for warning in said] == [True] * warns


def test_the_task_overrides_the_values():
    assert target_of(np.arange(600) % 5, "regression")[0].quantity
    assert target_of(np.arange(600) % 3 / 2, "classification")[0].names.tolist() == [0, 0.5, 1]
    with pytest.raises(ValueError, match="not stored as numbers"):
        dfs.score(X, np.where(SIGNAL > 0, "1.5", "2"), task="regression")
    with pytest.raises(ValueError, match="task must be one of"):
        dfs.CFS(task="ranking").fit(X, SIGNAL)
    ratings = SIGNAL.round()
    encoded = dfs.Discretizer().fit_transform(X, ratings)
    assert dfs.score(encoded, task="regression").equals(dfs.score(X, ratings, task="regression"))
    assert not dfs.score(encoded, task="regression").equals(dfs.score(encoded))


def test_the_classes_of_a_quantity():
    assert target_of(SIGNAL)[1] == [200] * 10
    assert target_of(SIGNAL[:200])[1] == [50] * 4
    assert target_of(SIGNAL[:20])[1] == [10] * 2
    assert target_of(np.append(np.zeros(1800), np.exp(SIGNAL[:200])))[1] == [1800, 50, 50, 50, 50]
    assert target_of(np.concatenate([np.zeros(1800), np.exp(SIGNAL[:100]), -np.exp(SIGNAL[:100])]))[1] == [
        50,
        50,
        1800,
        50,
        50,
    ]
    assert dfs.score(X, SIGNAL).equals(dfs.score(X, pd.qcut(SIGNAL, 10, labels=False)))


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
@pytest.mark.parametrize("y", [SIGNAL, LABELS], ids=["quantity", "several"])
def test_every_selector_finds_the_causes(selector, y):
    assert selector.fit(X, y).get_feature_names_out().tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("selector", [dfs.CFS(), dfs.FCBF(), dfs.Contrast(), dfs.MRMR(k=5), dfs.Ranker(k=5)], ids=repr)
def test_trends_that_mdl_cannot_afford_among_ten_classes(selector):
    y = X.iloc[:600, 7:].sum(axis=1) / 2 + np.random.default_rng(1).normal(0, 1.2, 600)
    assert selector.fit(X[:600], y).get_support(indices=True).tolist() == [7, 8, 9, 10, 11]


@pytest.mark.parametrize("share_of_zeros", [0, 0.9, 0.98])
@pytest.mark.parametrize("is_signed", [False, True])
def test_the_trend_test_is_valid(share_of_zeros, is_signed):
    rng = np.random.default_rng(0)
    classes = np.insert(np.full(4, (1 - share_of_zeros) / 4), 2 * is_signed, share_of_zeros)
    rare = np.geomspace(0.002, 0.4, 200_000)
    bins = np.column_stack([0 * rare, 1 - rare - rare**2, rare, rare**2])
    counts = rng.multinomial(1000, (bins[:, :, None] * classes).reshape(len(rare), -1)).reshape(-1, 5)
    p_values = trend_tested(counts, np.full(len(rare), 4))
    for level in (1e-2, 1e-3, 1e-4):
        assert (p_values < level).sum() <= stats.binom.isf(0.002, len(rare), level)
    assert (p_values < 0.01).mean() > 0.001


def test_mostly_zeros_and_whole_prices():
    claims = (X["a"] + X["b"] + rng.normal(0, 0.5, 2000) > 1.5) * np.exp(X["c"] + rng.normal(0, 0.3, 2000))
    assert dfs.CFS().fit(X, claims).get_feature_names_out().tolist() == ["a", "b", "c"]
    with pytest.warns(UserWarning, match="taken for a quantity"):
        cfs = dfs.CFS().fit(X, (200 * np.exp(SIGNAL / 3)).round().astype(int))
    assert cfs.get_feature_names_out().tolist() == ["a", "b", "c"]


def test_an_evaluation_is_that_of_scikit_learn():
    selectors = {"cfs": dfs.CFS(), "f": SelectKBest(f_regression, k=2)}
    result = dfs.evaluate(X, selectors, Ridge(), y=SIGNAL, cv=KFold(3))
    for name, selector in selectors.items():
        expected = cross_val_score(make_pipeline(selector, Ridge()), X, SIGNAL, cv=KFold(3))
        assert result.scores["r2"][result.scores["selector"] == name].tolist() == pytest.approx(expected)
    assert result.summary().equals(result.summary("r2"))
    assert "Skill with and without selection" in result._repr_html_()


def test_a_folds_classes_are_cut_on_its_training_rows():
    """The test rows lie far above the others, so classes of all rows would leave the training rows only two."""
    y = np.where(X.index < 400, 10 * np.sign(X["a"]) + X["b"], 100 + X["c"])
    y = np.where(X.index < 400, y, y + 100)
    result = dfs.evaluate(X, dfs.CFS(), Ridge(), y=y, cv=[(np.arange(400), np.arange(400, 2000))])
    assert (
        result.frequencies.index.tolist()
        == dfs.CFS().fit(X[:400], y[:400]).get_feature_names_out().tolist()
        == ["a", "b"]
    )


def test_learners_by_name_and_of_the_wrong_kind():
    result = dfs.evaluate(X[:300], dfs.CFS(), ["forest", "svm"], y=SIGNAL[:300] + 1e9, cv=2)
    assert result.summary().loc["all", "mean"].gt([0.5, 0.85]).all()
    with pytest.warns(UserWarning, match="No feature was selected"):
        nothing = dfs.evaluate(X[["k", "l"]], dfs.CFS(), "svm", y=SIGNAL, cv=2)
    assert nothing.summary().loc[("CFS", "svm"), "mean"] == pytest.approx(0, abs=0.01)
    with pytest.raises(ValueError, match="is a quantity, and the learner 'NaiveBayes' predicts classes"):
        dfs.evaluate(X, [], dfs.NaiveBayes(), y=SIGNAL)
    with pytest.raises(ValueError, match="is classes, and the learner 'Ridge' is a regressor"):
        dfs.evaluate(X, [], Ridge(), y=LABELS["u"], task="classification")
    with pytest.raises(ValueError, match="The tasks differ"):
        dfs.evaluate(X, dfs.CFS(task="regression"), "svm", y=LABELS["u"], task="classification")
    with pytest.raises(ValueError, match="infinite values"):
        dfs.evaluate(X, [], Ridge(), y=SIGNAL.mask(X.index == 3, np.inf))


def test_a_measure_is_the_mean_over_the_labels_and_a_p_value_the_least():
    y = LABELS.assign(w=SIGNAL.mask(X.index < 50))
    measures = ["su", "chi2", "p_value", "glm_p_value"]
    with pytest.warns(UserWarning, match="50 of 2,000 rows have no label in 'w'"):
        found = dfs.score(X, y, measures=measures)
        each = pd.concat([dfs.score(X, y[name], measures=measures) for name in y]).groupby("feature")
    np.testing.assert_allclose(found[measures[:2]], each[measures[:2]].mean(), rtol=1e-9)
    np.testing.assert_allclose(found[measures[2:]], np.minimum(3 * each[measures[2:]].min(), 1), rtol=1e-9)


def test_every_way_to_give_several_labels(tmp_path):
    expected = dfs.score(X, LABELS)
    tags = pd.Series([[name for name in "uvw" if row[name]] for _, row in LABELS.iterrows()])
    table = pd.concat([X, LABELS], axis=1).assign(tags=tags, vector=LABELS.to_numpy().tolist())
    table.to_parquet(tmp_path / "t.parquet", row_group_size=700)
    matrix = LABELS.to_numpy()
    for y in (
        matrix,
        matrix.tolist(),
        sparse.csr_array(matrix),
        dd.from_pandas(LABELS, 3),
        tags,
        tags.map(set).tolist(),
    ):
        assert dfs.score(X, y).equals(expected)
    for target in (list("uvw"), "tags", "vector"):
        data = dfs.read(tmp_path, target=target, columns=list(X))
        assert dfs.score(data).equals(expected)
    assert dfs.read(tmp_path, target=list("uvw"), columns=list(X)).to_dask()[1].compute().equals(LABELS)


def test_a_label_that_says_nothing_is_passed_over():
    with pytest.warns(UserWarning, match="label 'z' is the same in all rows"):
        assert dfs.score(X, LABELS.assign(z=0)).equals(dfs.score(X, LABELS))
    with pytest.raises(ValueError, match="'u' has only one class"):
        dfs.score(X, LABELS * 0)


def test_a_copy_is_a_copy_for_several_labels():
    table = (
        dfs.CFS().fit(X.assign(twin=X["a"] * 2, flag=X["b"] > 0, same=X["b"] > 0).drop(columns="b"), LABELS).explain()
    )
    assert table.index[table["selected"]].tolist() == ["a", "c", "flag"]
    assert table.loc[["twin", "same"], "reason"].tolist() == [
        "redundant with a, SU 1.00",
        "redundant with flag, SU 1.00",
    ]


def test_an_evaluation_of_several_labels_is_the_mean_of_theirs():
    found = dfs.evaluate(X, dfs.CFS(), dfs.NaiveBayes(), y=LABELS, cv=KFold(2))
    each = [dfs.evaluate(X[["a", "b", "c"]], [], dfs.NaiveBayes(), y=LABELS[name], cv=KFold(2)) for name in LABELS]
    expected = np.mean([result.summary("auc")["mean"] for result in each])
    assert found.summary("auc").loc[("CFS", "NaiveBayes"), "mean"] == pytest.approx(expected)


def test_what_takes_one_label_says_so():
    for estimator in (dfs.Discretizer(), dfs.NaiveBayes()):
        with pytest.raises(ValueError, match="Fit one for each"):
            estimator.fit(X, LABELS)
    with pytest.raises(ValueError, match="one is a quantity and one is classes"):
        dfs.evaluate(X, [], "svm", y=LABELS.assign(w=SIGNAL))
    with pytest.raises(ValueError, match="more than 1,000 labels"):
        dfs.score(X, pd.Series([[f"tag{n}"] for n in range(2000)]))


def test_the_commands(tmp_path, monkeypatch, capsys):
    def run(command, status=0):
        with pytest.raises(SystemExit) as left:
            main(command.split())
        printed = capsys.readouterr()
        assert left.value.code == status, printed.err
        return printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    X[:400].assign(price=SIGNAL, weight=np.exp(X["l"] / 4)).to_csv("q.csv", index=False)
    pd.concat([X, LABELS], axis=1).to_parquet("s.parquet")
    assert "for the quantity 'price', with weights worth 3" in run("select q.csv --target price --weights weight")
    evaluation = json.loads(run("evaluate q.csv --target price --folds 2 --json"))
    assert (evaluation["metric"], evaluation["summary"][0]["learner"]) == ("skill", "boosting")
    assert "Use one of r2, rmse, mae" in run("evaluate q.csv --target price --metric auc", 2)
    Path("s.json").write_text(run("select s.parquet --target u --target v --target w --require l --json"))
    run("apply s.json s.parquet --output reduced")
    assert pd.read_parquet("reduced").columns.tolist() == list("abcluvw")
