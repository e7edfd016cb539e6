import pickle
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import dfs
from dfs.counting import count
from dfs.counting.tables import merge_tables
from dfs.measures import chance
from dfs.runtime.graph import map_chunks

from workloads import WORKLOADS

pytestmark = pytest.mark.filterwarnings("ignore:No feature")


def noise(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([40, 150])
    nominal, numeric = rng.integers(0, rng.integers(2, 6, 30), (n_rows, 30)), rng.normal(size=(n_rows, 30))
    return nominal, numeric, rng.permutation(n_rows) % rng.integers(2, 4)


@pytest.mark.parametrize("kind", [0, 1], ids=["nominal", "numeric"])
def test_noise_rarely_passes(kind):
    with dask.config.set(scheduler="synchronous"):
        picks = [dfs.Contrast().fit(data[kind], data[2]).get_support().any() for data in map(noise, range(200))]
    assert 0 < sum(picks) <= 18


@pytest.mark.parametrize(("name", "scale"), [("genotype", 0.2), ("categorical", 0.05), ("text", 0.1)])
def test_causes_and_echoes_are_found(name, scale):
    X, y, planted = WORKLOADS[name](scale)
    kept = dfs.Contrast(n_permutations=39).fit(X, y).get_support()
    assert kept[planted[:, 0]].all()
    assert kept[planted[:, 1:]].mean() >= 0.9
    assert kept.sum() - kept[planted].sum() <= 1


@pytest.mark.parametrize("measure", ["relieff", "forest"])
def test_model_measures_find_an_interaction(measure):
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = X[:, 1] * X[:, 4] > 0
    contrast = dfs.Contrast(measure=measure, alpha=0.1).fit(X, y)
    assert contrast.get_support(indices=True).tolist() == [1, 4]
    assert not dfs.Contrast().fit(X, y).get_support().any()


@pytest.mark.parametrize("measure", ["info_gain", "gain_ratio", "su", "chi2", "gini", "p_value", "svm"])
def test_scores_p_values_and_threshold_agree(measure, patients):
    X, y = patients.drop(columns="outcome"), patients["outcome"]
    contrast = dfs.Contrast(measure=measure).fit(X, y)
    kept = contrast.get_support()
    assert {"dose", "ward"} <= set(X.columns[kept]) <= {"dose", "ward", "echo"}
    assert (kept == (contrast.p_values_ <= 0.05)).all()
    beats = np.less if measure == "p_value" else np.greater
    assert (kept == beats(contrast.scores_, contrast.threshold_)).all()
    if measure != "svm":
        assert contrast.scores_.tolist() == dfs.score(X, y, measures=measure)[measure].tolist()


def test_correlated_noise_does_not_pass_the_svm():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 1)) + 0.1 * rng.normal(size=(100, 6))
    fits = (dfs.Contrast(measure="svm", alpha=0.1).fit(X, rng.permutation(100) % 2) for _ in range(20))
    assert sum(fit.get_support().any() for fit in fits) <= 5


def test_nominal_noise_does_not_hide_numbers_from_relieff():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = np.column_stack([rng.normal(y[:, None] * 1.2, 1, (300, 3)), rng.integers(0, 2, (300, 40))])
    assert dfs.Contrast(measure="relieff").fit(X, y).get_support(indices=True).tolist() == [0, 1, 2]


def test_the_threshold_is_that_of_shuffles_scored_one_by_one():
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.normal(size=(60, 300)), rng.integers(0, 2, (60, 5))]), np.arange(60) % 2
    best = [dfs.score(X, rng.permutation(y), measures="info_gain")["info_gain"].max() for _ in range(60)]
    encoded = dfs.Discretizer().fit_transform(X, y)
    assert (
        np.quantile(best, 0.3)
        <= dfs.Contrast(alpha=0.5, n_permutations=200).fit(encoded).threshold_
        <= np.quantile(best, 0.7)
    )


def test_a_vote(patients):
    X, y = patients.drop(columns="outcome"), patients["outcome"]
    paja = dfs.Contrast.paja2015().fit(X, y)
    table = pickle.loads(pickle.dumps(paja)).explain()
    votes = pd.DataFrame({name: table[name] > table[f"{name}_threshold"] for name in paja.measure})
    assert votes.shape == paja.scores_.shape == (5, 7)
    assert (votes.to_numpy() == table.filter(like="_vote").to_numpy()).all()
    assert table["selected"].equals(votes.sum(axis=1) >= 5)
    assert table["reason"]["dose"].startswith("7 of 7 votes, 5 needed: relieff, info_gain")
    for min_votes in (1, 7):
        kept = dfs.Contrast.paja2015(min_votes=min_votes).fit(X, y).get_support()
        assert kept.tolist() == (table["votes"] >= min_votes).tolist()


def test_draws_follow_the_seed_and_not_the_layout():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 5)).round(1) * (rng.random((80, 5)) < 0.5), np.arange(80) % 2

    def fitted(X, seed=0):
        contrast = dfs.Contrast.paja2015(random_state=seed, discretizer=dfs.Discretizer(method="quantile"))
        return contrast.fit(X, y).explain()

    expected = fitted(X)
    assert (fitted(X, 1) != expected).filter(regex="(relieff|gain|svm|forest)_threshold").all().all()
    with dask.config.set({"dfs.block-cells": 60}):
        assert fitted(X).equals(expected)
        assert fitted(sparse.csr_array(X)).equals(expected)


def test_more_shuffles_take_no_more_round_trips(computes):
    X, _, y = noise(0)
    dfs.Contrast(n_permutations=19).fit(X, y)
    few = len(computes)
    dfs.Contrast(n_permutations=500).fit(X, y)
    assert len(computes) == 2 * few


def test_too_few_draws_for_alpha():
    X, _, y = noise(0)
    with pytest.warns(UserWarning, match="is 0.17, not alpha=0.05. That needs at least 19"):
        dfs.Contrast(n_permutations=5).fit(np.column_stack([X, y]), y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "entropy"}, "measure must be one of"),
        ({"measure": []}, "empty"),
        ({"alpha": 0}, "alpha must be at least"),
        ({"min_votes": 2}, "min_votes must be a whole number from 1 to 1"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        dfs.Contrast(**options).fit(*noise(0)[1:])


def test_the_table_of_paja_and_pancerz():
    if not (path := Path(__file__).parents[3] / "shared/data/breast_cancer.parquet").exists():
        pytest.skip(f"{path.name} is absent")
    table = dfs.Contrast.paja2015().fit(dfs.read_parquet(path, target="class")).explain()
    names = [
        "deg-malig",
        "node-caps",
        "irradiat",
        "inv-nodes",
        "breast",
        "menopause",
        "age",
        "tumor-size",
        "breast-quad",
    ]
    hundredths = [[8, 6, 3, 7, 0, 0, 1, 6, 1], [5, 8, 3, 5, 0, 0, 1, 2, 1], [2, 2, 1, 2, 0, 0, 0, 1, 0]]
    ours = table.loc[names, ["info_gain", "gain_ratio", "gini"]] * [100, 100, 50]
    np.testing.assert_allclose(ours.T, hundredths, atol=1)


def test_threads_hold_no_tables_of_one_band_for_the_next(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((3000, 400), density=0.02, rng=rng, format="csr").ceil(), rng.permutation(3000) % 40
    whole = dfs.Contrast(task="classification").fit(X, np.where(X[:, [0]].toarray()[:, 0], 0, y))
    merges = []
    monkeypatch.setattr(
        count, "merge_tables", lambda parts: (merges.append(parts[0].heights @ parts[0].widths), merge_tables(parts))[1]
    )
    with dask.config.set({"dfs.block-cells": 2**15}):
        banded = dfs.Contrast(task="classification").fit(X, np.where(X[:, [0]].toarray()[:, 0], 0, y))
    assert (banded.threshold_, banded.get_support().tolist()) == (whole.threshold_, whole.get_support().tolist())
    assert whole.get_support()[0]
    assert sum(merges) < 400 * 3 * 41 * 2


@pytest.mark.parametrize(("n_classes", "missing"), [(2, "auto"), (12, "auto"), (12, "spread")])
def test_words_too_rare_to_win_a_draw_are_not_counted(n_classes, missing, monkeypatch):
    rng = np.random.default_rng(n_classes)
    X = (rng.random((600, 300)) < np.geomspace(0.1, 0.001, 300)).astype(float)
    X[rng.random(600) < 0.9, -5:] = np.nan
    y = rng.permutation(600) % n_classes
    counted = []
    monkeypatch.setattr(chance, "count", lambda *args: (counted.append(len(args[1])), count.count(*args))[1])
    found = dfs.Contrast(missing=missing).fit(X, y)
    assert len(counted) == 2
    assert sum(counted) < 250
    counted.clear()
    in_full = dfs.Contrast(measure=["info_gain", "gini"], missing=missing).fit(X, y)
    assert counted == [300]
    assert found.threshold_ == in_full.threshold_[0]
    assert found.p_values_.tolist() == in_full.p_values_[:, 0].tolist()


def test_a_word_in_the_rarest_class_alone_comes_near_its_bound():
    y = np.repeat([0, 1, 2], [10, 90, 900])
    X = (np.arange(1000)[:, None] < [1, 5, 10, 50, 500]).astype(int)
    summaries = dfs.Discretizer().fit_transform(X, y).held_bins().summaries
    bounds = np.concatenate(map_chunks(chance._most_gains, summaries))
    gains = dfs.score(X, y, measures="info_gain")["info_gain"].to_numpy()
    assert (gains <= bounds * (1 + 1e-12)).all()
    assert (gains[:3] > 0.8 * bounds[:3]).all()
