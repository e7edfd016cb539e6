"""Polars, pyarrow.dataset, DuckDB and AnnData."""

import sys
from types import SimpleNamespace

import dask
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from scipy import sparse

import dfs

KEPT = ["dose", "ward"]


@pytest.fixture
def Xy(patients):
    return patients.drop(columns="outcome"), patients["outcome"]


def in_files(X, folder, format):
    ds.write_dataset(
        pa.table(X), folder, format=format, max_rows_per_file=250, max_rows_per_group=70, preserve_order=True
    )
    return ds.dataset(folder, format=format)


@pytest.mark.parametrize("cells", [300, 10**6])
@pytest.mark.parametrize("kind", ["eager", "lazy", "parquet", "arrow", "filtered", "in memory"])
def test_the_same_scores_and_the_same_kind_back(kind, cells, Xy, tmp_path):
    X, y = Xy
    given = {
        "eager": lambda: pl.from_pandas(X).with_columns(pl.col("ward").cast(pl.Categorical)),
        "lazy": lambda: pl.from_pandas(X).lazy(),
        "parquet": lambda: in_files(X, tmp_path / "d", "parquet"),
        "arrow": lambda: in_files(X, tmp_path / "d", "arrow"),
        "filtered": lambda: in_files(
            pd.concat([X, X.assign(visits=9)], ignore_index=True), tmp_path / "d", "parquet"
        ).filter(ds.field("visits") < 9),
        "in memory": lambda: ds.dataset(pa.table(X)),
    }[kind]()
    with dask.config.set({"dfs.block-cells": cells}):
        pd.testing.assert_frame_equal(dfs.score(given, pl.Series(y.tolist())), dfs.score(X, y))
        selector = dfs.CFS().fit(given, y)
    selector.save(tmp_path / "s.json")
    for kept in (selector.transform(given), dfs.load(tmp_path / "s.json").transform(given)):
        assert isinstance(kept, ds.Dataset if isinstance(given, ds.Dataset) else type(given))
        table = kept.to_table() if isinstance(kept, ds.Dataset) else kept.lazy().collect().to_arrow()
        assert table.to_pydict() == X[KEPT].to_dict("list")


def test_a_dataset_is_read_by_the_workers(Xy, tmp_path, cluster):
    X, y = Xy
    with dask.config.set(scheduler=cluster):
        result = dfs.evaluate(in_files(X, tmp_path / "d", "parquet"), dfs.CFS(), dfs.NaiveBayes(), y=y, cv=2)
    assert result.scores["brier"].equals(dfs.evaluate(X, dfs.CFS(), dfs.NaiveBayes(), y=y, cv=2).scores["brier"])


def test_a_query_is_run_once(Xy):
    X, y = Xy
    runs = []
    query = pl.from_pandas(X).lazy().map_batches(lambda frame: runs.append(1) or frame)
    with dask.config.set({"dfs.block-cells": 300}):
        dfs.CFS().fit_transform(query, y)
    assert len(runs) == 1


def test_two_runs_of_a_join_are_never_paired(patients):
    query = pl.from_pandas(patients).lazy()
    assert dfs.score(query.drop("outcome"), query.select("outcome"))["su"]["ward"] > 0.1
    joined = query.join(pl.LazyFrame({"visits": [0, 1, 2, 3], "fee": 1}), on="visits")
    with pytest.raises(ValueError, match=r"X is a query with a step \(join\) .* Run it once"):
        dfs.score(joined.drop("outcome"), joined.select("outcome"))


def test_duckdb(Xy):
    X, y = Xy
    with duckdb.connect() as database:
        rows = database.from_arrow(pa.table(X))
        assert dfs.CFS().fit_transform(rows, y).to_pydict() == X[KEPT].to_dict("list")


@pytest.mark.parametrize(
    "query",
    ["select dose, max(outcome) outcome from t group by dose", "from t using sample 99", "select distinct * from t"],
)
def test_nor_are_two_runs_of_duckdb(patients, query):
    with duckdb.connect() as database:
        database.register("t", pa.table(patients))
        rows = database.sql(query)
        for fit in (dfs.score, dfs.CFS().fit_transform):
            with pytest.raises(ValueError, match="is a query with a step"):
                fit(rows.select("dose"), rows.select("outcome"))


class AnnData:
    """What dfs uses of it. The real one cannot be installed beside pandas 3."""

    isbacked = False

    def __init__(self, X, var_names):
        self.X = X
        self.var_names = var_names

    def __getitem__(self, cells):
        return AnnData(self.X[cells], self.var_names[cells[1]])

    def to_memory(self, copy):
        return self


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_anndata(container, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", SimpleNamespace(AnnData=AnnData))
    y = np.arange(200) % 2
    counts = np.random.default_rng(0).poisson(0.3 + np.outer(y, [0, 3, 0]))
    cells = AnnData(container(counts), pd.Index(["ACTB", "CD79A", "GAPDH"]))
    kept = dfs.Ranker(k=1).fit_transform(cells, pd.Series(y))
    assert kept.var_names.tolist() == ["CD79A"]
    assert type(kept.X) is type(cells.X)
