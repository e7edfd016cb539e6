import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import dfs

N_ROWS = 4000


@pytest.fixture
def stream():
    """Five months of equal size, in no order. In the last, `spend` has shifted and `channel` has a new level."""
    rng = np.random.default_rng(0)
    month = rng.permutation(np.arange(N_ROWS) % 5)
    is_last = month == 4
    return pd.DataFrame(
        {
            "month": pd.Timestamp("2024-01-01") + pd.to_timedelta(31 * month, "D"),
            "spend": rng.normal(size=N_ROWS) + 0.6 * is_last,
            "age": rng.normal(size=N_ROWS),
            "visits": rng.integers(0, 4, N_ROWS),
            "channel": np.where(is_last & (rng.random(N_ROWS) < 0.2), "app", rng.choice(["shop", "web"], N_ROWS)),
            "score": np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.integers(0, 3, N_ROWS)),
            "merchant": rng.integers(0, 900, N_ROWS).astype(str),
        }
    )


def slow_psi(bins, is_last):
    counts = pd.crosstab(bins.astype(object).fillna("missing").astype(str), is_last)
    old, new = (counts[side].clip(lower=0.5) / counts[side].sum() for side in (False, True))
    return ((new - old) * np.log(new / old)).sum()


def test_psi_is_the_textbooks_and_finds_only_the_shifts(stream):
    found = dfs.drift(stream, time="month")
    is_last = stream["month"] == stream["month"].max()
    for name in ("spend", "age", "visits", "channel", "score"):
        bins = pd.qcut(stream[name], 10) if name in ("spend", "age") else stream[name]
        assert found["psi"][name] == pytest.approx(slow_psi(bins, is_last))
    assert found.index[found["drifted"]].tolist() == ["spend", "channel"]
    assert found.attrs["periods"][-1] == ("2024-05-04", "2024-05-04")


def test_chance_is_no_drift_in_small_periods():
    found = dfs.drift(np.random.default_rng(0).normal(size=(250, 500)), time=np.arange(250))
    assert found["psi"].max() > 0.25
    assert not found["drifted"].any()


def test_relevance_is_the_score_in_each_period(stream):
    early = stream["month"] < "2024-03-01"
    y = np.where(early, stream["visits"] > 1, stream["channel"] == "web")
    found = dfs.drift(stream, time="month", y=y)
    for period, (_, rows) in enumerate(stream.groupby("month"), 1):
        expected = dfs.score(rows[["visits", "channel", "score"]], y[rows.index], measures="su")["su"]
        assert found[f"relevance_{period}"][expected.index].tolist() == pytest.approx(expected.tolist())


def test_the_last_period_needs_no_labels(stream):
    y = (stream["age"] > 0).where(stream["month"] < stream["month"].max()).astype(float)
    with pytest.warns(UserWarning, match="no label"):
        found = dfs.drift(stream, time="month", y=y)
    assert found["psi"].equals(dfs.drift(stream, time="month")["psi"])
    assert found["relevance_5"].isna().all()
    assert found["relevance_4"]["age"] == pytest.approx(1)


def test_the_layout_changes_nothing(stream, cluster):
    y = stream["age"] > 0
    expected = dfs.drift(stream, time="month", y=y)
    with dask.config.set({"dfs.block-cells": 3000}), cluster.as_current():
        pd.testing.assert_frame_equal(dfs.drift(dd.from_pandas(stream, 3), time="month", y=y), expected)
    X = np.maximum(stream[["spend", "age", "visits"]].to_numpy() - 1, 0)
    dense, thin = (dfs.drift(matrix, time=stream["month"], y=y) for matrix in (X, sparse.csr_array(X)))
    pd.testing.assert_frame_equal(dense, thin)


def test_rows_without_a_time_are_in_no_period(stream):
    with pytest.warns(UserWarning, match="800 of 4,000 rows have no time"):
        found = dfs.drift(stream.assign(month=stream["month"].where(stream["month"] < "2024-05-01")), time="month")
    assert not found["drifted"].any()
    assert len(found.attrs["periods"]) == 4
