import numpy as np
import pandas as pd
import pytest

import dfs
from dfs.selectors.base import explanation_of

from tests.shared import real

N_ROWS = 4000


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(size=N_ROWS), "age": rng.normal(size=N_ROWS)})
    return X, pd.Series(np.where(2 * X["income"] + rng.logistic(size=N_ROWS) < -3.5, "bad", "good"), name="status")


def flags_of(X, y=None, selector=None):
    flags = (selector or dfs.CFS()).fit(X, y).explain()["flags"]
    return flags[flags != ""].to_dict()


@pytest.mark.parametrize("otherwise", [np.nan, 0])
@pytest.mark.parametrize("share", [1, 0.6])
def test_an_amount_that_exists_only_after_the_outcome(loans, otherwise, share):
    X, y = loans
    rng = np.random.default_rng(1)
    X["recovered"] = np.where((y == "bad") & (rng.random(N_ROWS) < share), rng.lognormal(5, 1, N_ROWS), otherwise)
    flags = flags_of(X, y)
    assert list(flags) == ["recovered"]
    assert flags["recovered"].startswith("possible leak")
    assert ("which values are missing" in flags["recovered"]) == np.isnan(otherwise)


def test_a_leak_of_one_class_is_flagged_though_it_is_dropped(loans):
    X, y = loans
    y = y.mask((y == "good") & (X.index % 2 == 0), "late")
    X["closed"] = X["closed_too"] = y == "bad"
    expected = "possible leak: it alone explains 100% of whether 'status' is 'bad'"
    assert flags_of(X, y) == {"closed": expected, "closed_too": expected}


def test_a_near_copy_of_a_quantity(loans):
    X, _ = loans
    price = X["income"] + X["age"]
    assert list(flags_of(X.assign(tax=0.2 * price + np.random.default_rng(1).normal(0, 0.01, N_ROWS)), price)) == [
        "tax"
    ]


def test_many_levels_on_few_rows_are_no_leak():
    X = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (40, 300))
    assert not flags_of(X, np.arange(40) % 2, dfs.Ranker(discretizer=dfs.Discretizer(identifiers="keep")))


def test_raw_dates_however_they_are_stored(loans):
    X, y = loans
    dates = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(X.index % 1000, "D"))
    X = X.assign(date=dates, text=dates.dt.strftime("%Y-%m-%d"), number=dates.dt.strftime("%Y%m%d").astype(int))
    X = X.assign(number=X["number"].mask(X.index == 0, 0), levels=dates.astype("category"))
    flags = flags_of(X.assign(wait=dates - dates.min(), amount=20_000_000 + X.index % 97), y, dfs.Ranker())
    assert {name: flag[:8] for name, flag in flags.items()} == dict.fromkeys(
        ["date", "text", "number", "levels"], "raw date"
    )


def test_values_that_are_missing_at_random_raise_no_flag(loans):
    X, y = loans
    assert not flags_of(X.mask(np.random.default_rng(1).random(X.shape) < 0.3), y, dfs.Ranker())


def test_real_tables():
    fars = flags_of(dfs.read(real("tables/fars.parquet"), target="class"))
    assert set(fars) == {"RACE", "HISPANIC_ORIGIN"}
    assert all("possible leak" in flag and "Fatal_Injury" in flag for flag in fars.values())
    assert not flags_of(dfs.read(real("tables/caravan.parquet"), target="class"))


@pytest.mark.parametrize("selector", [dfs.MRMR(k=3), dfs.Ranker(k=3), dfs.Stepwise(k=3), dfs.CFS(min_features=3)])
@pytest.mark.filterwarnings("ignore:No feature's relevance")
def test_picks_from_noise_are_doubtful(selector, loans):
    X, y = loans
    noise = np.random.default_rng(1).integers(0, 3, (N_ROWS, 30))
    assert explanation_of(selector.fit(noise, y)).review.is_doubtful
    assert not explanation_of(selector.fit(np.column_stack([noise, X]), y)).review.is_doubtful


@pytest.mark.parametrize("is_quantity", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_target_by_bin_is_that_of_a_groupby(patients, is_quantity, is_weighted):
    y = patients.pop("outcome")
    y = 1e6 + patients["dose"] if is_quantity else y
    weights = pd.Series(np.random.default_rng(0).uniform(1, 5, 600) if is_weighted else np.ones(600))
    review = explanation_of(dfs.Ranker().fit(patients, y, weights)).review
    for column, name in enumerate(patients):
        histogram, rates = review.histogram(column), review.rates[column]
        values = patients[name]
        bins = values.map(histogram.levels.index) if histogram.levels else np.searchsorted(histogram.cuts, values)
        bins = np.where(values.isna(), 0, bins + 1)
        assert histogram.rows.tolist() == np.bincount(bins, minlength=len(histogram.rows)).tolist()
        expected = ((y if is_quantity else y == rates.label) * weights).groupby(bins).sum() / weights.groupby(
            bins
        ).sum()
        assert rates.by_bin[expected.index] == pytest.approx(expected.to_numpy(), abs=1e-6)
    assert review.histogram(0).rows.tolist() == [0] + [60] * 10
