"""The answer depends on the data alone: not on files, row groups, chunks, container or scheduler."""

import tempfile
import warnings
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import dfs
from dfs.stepwise.linear import LinearLearner
from dfs.stepwise.trees import TreeLearner

methods = st.sampled_from(["mdl", "width", "quantile"])
treatments = st.sampled_from(["separate", "spread"])


@st.composite
def tables(draw, text=True):
    """Mixed columns with missing values, twins that tie, and sometimes more distinct values than the exact limit."""
    n_rows = draw(st.sampled_from([12, 60, 300, 6000]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    labels = rng.permutation(n_rows) % draw(st.integers(2, 4))
    makers = {
        "float": lambda: labels + rng.normal(size=n_rows),
        "rounded": lambda: np.round(labels + rng.normal(size=n_rows), 1),
        "small": lambda: (labels + rng.integers(0, 3, n_rows)).astype(float),
        "wild": lambda: rng.choice([-np.inf, -0.0, 0.0, 1e300, np.inf], n_rows),
        "constant": lambda: np.ones(n_rows),
    } | ({"text": lambda: np.array(list("zyxwvu"))[labels + rng.integers(0, 3, n_rows)]} if text else {})
    frame = pd.DataFrame(index=range(n_rows))
    for number, kind in enumerate(draw(st.lists(st.sampled_from(sorted(makers)), min_size=2, max_size=6))):
        frame[f"x{number}"] = pd.Series(makers[kind]()).mask(rng.random(n_rows) < draw(st.sampled_from([0, 0.2, 0.9])))
    frame[f"x{frame.shape[1]}"] = frame["x0"]
    unlabelled = (np.arange(n_rows) % 7 == 0) & draw(st.booleans())
    return frame, pd.Series(labels, dtype=float).mask(unlabelled)


def splits(draw, length):
    return [0, *sorted(draw(st.lists(st.integers(0, length), max_size=11))), length]


def blocks_for(draw, X, counts=(1, 3, 12)):
    return dask.config.set({"dfs.block-cells": max(1, X.size // draw(st.sampled_from(counts)))})


def answer(X, y, method, missing):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        discretizer = dfs.Discretizer(method=method)
        data = discretizer.fit_transform(X, y)
        cfs = dfs.CFS(missing=missing, locally_predictive=True).fit(data)
    return {
        "cuts": [None if cuts is None else cuts.tolist() for cuts in discretizer.cuts_],
        "scores": dfs.score(data, missing=missing).to_dict(),
        "pairs": dfs.pairwise(data, missing=missing).compute().tolist(),
        "selection": (cfs.explain().to_dict(), cfs.merit_, cfs.n_pairs_),
    }


def as_files(draw, X, y, folder):
    table = pa.Table.from_pandas(X.assign(label=y), preserve_index=False)
    for number, (start, stop) in enumerate(pairwise(splits(draw, len(X)))):
        group_size = max(1, len(X) // draw(st.sampled_from([1, 5, 20])))
        pq.write_table(table[start:stop], Path(folder, f"part-{number}.parquet"), row_group_size=group_size)
    return dfs.read_parquet(folder, target="label")


@given(tables(), methods, treatments, st.data())
def test_any_files_and_blocks(table, method, missing, data):
    expected = answer(*table, method, missing)
    with tempfile.TemporaryDirectory() as folder, blocks_for(data.draw, table[0]):
        assert answer(as_files(data.draw, *table, folder), None, method, missing) == expected


@settings(max_examples=16)
@given(tables(), methods, treatments, st.data())
def test_any_frame(table, method, missing, data):
    X, y = table
    expected = answer(X, y, method, missing)
    n_parts = st.integers(1, 5)
    text = X.select_dtypes(exclude="number").columns
    containers = [
        (pa.Table.from_pandas(X), pa.array(y)),
        (X.astype(dict.fromkeys(text, "category")), y.astype("category")),
        (X.to_numpy(object), y.tolist()),
        (X, y.set_axis(y.index[::-1] + 100)),
        (dd.from_pandas(X, data.draw(n_parts)), dd.from_pandas(y, data.draw(n_parts))),
    ]
    with blocks_for(data.draw, X):
        for container in containers:
            assert answer(*container, method, missing) == expected


@settings(max_examples=16)
@given(tables(text=False), methods, treatments, st.data())
def test_any_array(table, method, missing, data):
    expected = answer(*table, method, missing)
    X, y = (part.to_numpy() for part in table)

    def chunked(array):
        return da.from_array(array, tuple(tuple(np.diff(splits(data.draw, size)).tolist()) for size in array.shape))

    masked = np.ma.masked_array(np.where(np.isnan(X), 7, X), np.isnan(X))
    with blocks_for(data.draw, X):
        for container in [(np.ascontiguousarray(X), y), (masked, y), (chunked(X), chunked(y))]:
            assert answer(*container, method, missing) == expected


@settings(max_examples=5)
@given(tables(), methods, treatments, st.data())
def test_any_scheduler(cluster, table, method, missing, data):
    expected = answer(*table, method, missing)
    with tempfile.TemporaryDirectory() as folder, blocks_for(data.draw, table[0]):
        files = as_files(data.draw, *table, folder)
        for scheduler in ("synchronous", cluster):
            with dask.config.set(scheduler=scheduler):
                assert answer(files, None, method, missing) == expected
                assert answer(*table, method, missing) == expected


@st.composite
def studies(draw):
    """A table with a target of any kind, perhaps with weights, and with a covariate of each kind."""
    X, labels = draw(tables(text=draw(st.booleans())))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X["rare"] = (rng.random(len(X)) < 0.02 * (1 + 3 * (labels == 1))) * 1.0
    y = {
        "classes": labels.to_frame("y"),
        "quantity": (labels + rng.normal(size=len(X))).to_frame("y"),
        "amount": np.exp(labels + 2 * rng.normal(size=len(X))).to_frame("y"),
        "several": pd.DataFrame({"y": labels, "z": X["rare"] + rng.normal(size=len(X))}),
    }[draw(st.sampled_from(["classes", "quantity", "amount", "several"]))]
    weights = rng.lognormal(0, 0.5, len(X)) * (np.arange(len(X)) % 11 > 0) if draw(st.booleans()) else np.ones(len(X))
    covariates = pd.DataFrame({"age": rng.normal(50, 9, len(X)), "site": rng.choice(["a", "b"], len(X))})
    return X, y, pd.Series(weights, name="weight"), covariates


def adjusted_answer(X, y=None, sample_weight=None, covariates=None):
    beside = {"sample_weight": sample_weight, "covariates": covariates}
    alone = {"sample_weight": sample_weight, "covariates": []}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        found = [
            dfs.score(X, y, **beside),
            dfs.score(X, y, **alone),
            dfs.CFS(min_features=2).fit(X, y, **beside).explain(),
            dfs.CMIM(k=3, required=["rare"]).fit(X, y, **alone).explain(),
            dfs.Contrast(alpha=0.25, n_permutations=3).fit(X, y, **alone).explain(),
        ]
    return [table.to_csv(float_format=float.hex) for table in found]


@pytest.mark.parametrize("on_cluster", [False, True])
@settings(max_examples=4)
@given(studies().filter(lambda study: len(study[0]) > 12), st.data())
def test_quantities_weights_and_covariates(cluster, on_cluster, study, data):
    X, y, weights, covariates = study
    assume(len(X) < 1000 or not on_cluster)
    expected = adjusted_answer(*study)
    scheduler = dask.config.set(scheduler=cluster if on_cluster else "synchronous")
    # Covariates split the bands many times over, and a cluster takes milliseconds for each.
    blocks = blocks_for(data.draw, X, (1, 2) if on_cluster else (1, 3, 12))
    with scheduler, tempfile.TemporaryDirectory() as folder, blocks:
        as_files(data.draw, pd.concat([X, y, weights, covariates], axis=1), 0, folder)
        files = dfs.read_parquet(folder, target=list(y), weights="weight", covariates=list(covariates), exclude="label")
        assert adjusted_answer(files) == expected


@settings(max_examples=4)
@given(studies().filter(lambda study: len(study[0]) > 12), st.data())
def test_the_same_as_sparse_columns(study, data):
    X, *others = study
    X = X.select_dtypes("number")
    X = X.where(X.rank(pct=True) > 0.1, 0.0)
    expected = adjusted_answer(X, *others)
    with blocks_for(data.draw, X):
        assert adjusted_answer(X.astype(pd.SparseDtype(float, 0)), *others) == expected


OTHERS = [dfs.IFSA(), dfs.FCBF(), dfs.MRMR(k=3), dfs.JMI(k=3), dfs.CMIM(k=3), dfs.Ranker(measure="relieff", k=2)]
OTHERS += [dfs.MIFS(k=3), dfs.FAST()]
OTHERS += [dfs.Contrast(alpha=0.25, n_permutations=7)]


def other_answers(X, y, missing):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        data = dfs.Discretizer().fit_transform(X, y)
        return [clone(selector).set_params(missing=missing).fit(data).explain().to_dict() for selector in OTHERS]


@settings(max_examples=5)
@given(tables(), treatments, st.booleans(), st.data())
def test_the_other_selectors(cluster, table, missing, on_cluster, data):
    expected = other_answers(*table, missing)
    scheduler = dask.config.set(scheduler=cluster if on_cluster else "threads")
    with scheduler, tempfile.TemporaryDirectory() as folder, blocks_for(data.draw, table[0]):
        assert other_answers(as_files(data.draw, *table, folder), None, missing) == expected


def steps_of(model, X, y=None, sample_weight=None, covariates=None):
    """With so short a shortlist and so small a sample, that these few rows and columns are scanned and drawn from."""
    learner = TreeLearner if model == "trees" else LinearLearner
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        patch.multiple(learner, shortlist_size=lambda *_: 2, _most_rows=lambda _: 250),
    ):
        selector = dfs.Stepwise(model=model, k=3, cv=2).fit(X, y, sample_weight, covariates=covariates)
    return selector.curve_.to_dict(), selector.explain().to_dict()


@pytest.mark.parametrize("model", ["trees", "linear"])
@settings(max_examples=4)
@given(studies().filter(lambda study: len(study[0]) > 12), st.data())
def test_stepwise(model, study, data):
    X, y, weights, covariates = study
    y = y["y"]
    expected = steps_of(model, X, y, weights, covariates)
    with tempfile.TemporaryDirectory() as folder, blocks_for(data.draw, X):
        as_files(data.draw, pd.concat([X, y, weights, covariates], axis=1), 0, folder)
        files = dfs.read_parquet(folder, target="y", weights="weight", covariates=list(covariates), exclude="label")
        assert steps_of(model, files) == expected
        stored_sparse = X.astype(dict.fromkeys(X.select_dtypes("number"), pd.SparseDtype(float, 0)))
        assert steps_of(model, stored_sparse, y, weights, covariates) == expected
