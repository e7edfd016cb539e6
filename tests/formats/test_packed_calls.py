"""A .bed goes straight into bit planes, or stays in its file, and gives what its calls give as floats."""

import logging

import dask
import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from hypothesis import given
from hypothesis import strategies as st

import dfs
from dfs.data.calls import PATTERNS, PackedCalls, room_for_calls
from dfs.encoding.planes import Planes


@given(st.integers(1, 200), st.sampled_from([0.1, 0.5, 0.98, 1]), st.integers(0, 3), st.integers(0, 100))
def test_any_rows_of_packed_calls(n_stored, share, n_cut, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, [[1], [2], [3], [4]], (4, n_stored + n_cut))
    codes[0] = seed % 4
    words = room_for_calls(*codes.shape)
    for row, patterns in enumerate(PATTERNS[codes].T.astype(np.uint64)):
        words[:, row // 32] |= patterns << np.uint64(2 * (row % 32))
    rows = np.union1d(np.flatnonzero(rng.random(n_stored) < share), n_stored - 1)
    expected = codes[:, rows]

    calls = PackedCalls.of(words, rows)
    assert calls.copies().tolist() == np.where(expected == 3, -1, expected).tolist()
    assert calls.totals().tolist() == [np.bincount(each, minlength=4).tolist() for each in expected]
    planes = Planes.of_calls(calls, calls.totals())
    assert [array.tolist() for array in planes.arrays] == [array.tolist() for array in Planes.of(expected).arrays]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """In two files, with people and variants that make no whole word or block."""
    folder = tmp_path_factory.mktemp("cohort")
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, rng.uniform(0.02, 0.5, 90), (701, 90)).astype(float)
    ill = calls[:, [3, 50, 80]].sum(axis=1) + rng.normal(size=701) > 1.5
    calls[:, ::2][rng.random((701, 45)) < 0.03] = np.nan
    for number, part in enumerate(np.split(np.arange(90), [37])):
        to_bed(folder / f"chr{number}.bed", calls[:, part], {"sid": [f"rs{place}" for place in part]})
    people = pd.DataFrame({"IID": [f"iid{n + 1}" for n in range(701)], "ill": ill, "age": rng.normal(size=701)})
    return folder, pd.DataFrame(calls).add_prefix("rs"), people


@pytest.mark.parametrize("fits", [True, False])
@pytest.mark.parametrize("cells", [5000, 10**7])
def test_held_or_read_again(cohort, fits, cells, monkeypatch, caplog):
    folder, calls, people = cohort
    monkeypatch.setattr("dfs.runtime.plan.can_hold_codes", lambda n_bytes: fits)
    some = people["age"] > -1
    X, y, age = calls[some], people["ill"][some], people[["age"]][some]
    options = {"phenotypes": people, "target": "ill", "filters": [("age", ">", -1)]}
    with dask.config.set({"dfs.block-cells": cells}), caplog.at_level(logging.INFO, "dfs"):
        data = dfs.read(folder, **options)
        measures = ["su", "p_value", "relieff"]
        pd.testing.assert_frame_equal(
            dfs.score(data, measures=measures), dfs.score(X, y, measures=measures, missing="spread")
        )
        for selector in (dfs.CFS(alpha=None, missing="spread"), dfs.JMI(k=4, missing="spread")):
            assert selector.fit(data).explain()["reason"].tolist() == selector.fit(X, y).explain()["reason"].tolist()
        adjusted = dfs.score(dfs.read(folder, covariates=["age"], **options))
        np.testing.assert_allclose(adjusted, dfs.score(X, y, covariates=age), rtol=1e-9)
    assert ("calls again for each count" in caplog.text) != fits
