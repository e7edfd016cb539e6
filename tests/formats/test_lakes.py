"""What Spark and its table formats leave in and around Parquet files."""

import datetime as dt
import json

import dask
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dfs

from tests.data.test_vectors import SPARK, spark_vector
from tests.formats.test_parquet import read, write

LOGS = {
    "a Delta table": "_delta_log/00000000000000000000.json",
    "an Iceberg table": "metadata/00001-a.metadata.json",
    "a Hudi table": ".hoodie/hoodie.properties",
}
CITIES = [f"city {number}" for number in range(20)]


@pytest.mark.parametrize("kind", LOGS)
def test_the_files_of_a_table_with_a_log_are_refused_however_they_are_named(kind, tmp_path):
    table = tmp_path / "lake/sales"
    parts = [write(table / f"data/day={day}/p.parquet", x=[day]) for day in (1, 2)]
    beside = write(tmp_path / "lake/plain/data/p.parquet", x=[0])
    (table / LOGS[kind]).parent.mkdir()
    (table / LOGS[kind]).write_text("{}")
    (tmp_path / "link").symlink_to(table / "data/day=1")
    folders = [table, table / "data", table / "data/day=2", tmp_path / "lake", tmp_path / "link"]
    for path in (*folders, f"{tmp_path}/*/*/data/*/*.parquet", parts[0], [beside, *parts]):
        with pytest.raises(ValueError, match=f"sales' is {kind}, .* its live rows"):
            (dfs.read_parquet if path == table else dfs.read)(path)
    assert read(beside.parent) == {"x": [0]}


def test_a_table_in_a_store_is_refused_and_a_mere_folder_of_metadata_is_not():
    store = fsspec.filesystem("memory")
    store.pipe({"/lake/data/p.parquet": pd.DataFrame({"x": [1]}).to_parquet(), "/lake/metadata/notes.json": b"{}"})
    assert read("memory://lake/data") == {"x": [1]}
    store.pipe("/lake/metadata/v1.metadata.json", b"{}")
    with pytest.raises(ValueError, match="is an Iceberg table"):
        dfs.read("memory://lake/data")
    store.rm("/lake", recursive=True)


def test_int96_timestamps_span_the_years_1_to_9999(tmp_path):
    times = [dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(1, 1, 1), dt.datetime(2024, 2, 29, 1, 2, 3, 4)]
    options = {"use_deprecated_int96_timestamps": True}
    pq.write_table(pa.table({"t": times}), tmp_path / "spark.parquet", store_schema=False, **options)
    assert read(tmp_path / "spark.parquet") == {"t": times}
    assert read(tmp_path / "spark.parquet", filters=[("t", ">", "9000-01-01")]) == {"t": times[:1]}
    fine = pd.Timestamp("2024-01-01 00:00:00.000000001")
    pq.write_table(pa.table({"t": pa.array([fine], pa.timestamp("ns"))}), tmp_path / "arrow.parquet", **options)
    assert read(tmp_path / "arrow.parquet") == {"t": [fine]}


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    city = rng.integers(0, 20, 120)
    return pd.DataFrame(
        {"age": rng.integers(0, 5, 120) * 1.0, "city": np.take(CITIES, city), "label": np.where(city % 2, "yes", "no")}
    )


def assembled(path, frame, order, cities=CITIES, labels=("no", "yes"), **others):
    """As Spark 4 writes the work of a StringIndexer and a VectorAssembler. The first row has no vector."""
    indexed = frame.assign(city=frame["city"].map(cities.index))
    rows = [spark_vector(row, number % 2) for number, row in enumerate(indexed[order].to_numpy(float).tolist())]
    attributes = {
        "numeric": [{"idx": place, "name": name} for place, name in enumerate(order) if name != "city"],
        "nominal": [{"idx": order.index("city"), "name": "city", "vals": cities}],
    }
    fields = [
        {"name": "features", "metadata": {"ml_attr": {"attrs": attributes, "num_attrs": len(order)}}},
        {"name": "label", "metadata": {"ml_attr": {"type": "nominal", "name": "label", "vals": labels}}},
    ]
    columns = {
        "features": pa.array([None, *rows[1:]], SPARK),
        "label": frame["label"].map(labels.index).to_numpy(float),
    }
    notes = {"org.apache.spark.sql.parquet.row.metadata": json.dumps({"type": "struct", "fields": fields})}
    pq.write_table(pa.table(columns | others, metadata=notes), path, row_group_size=25)


@pytest.mark.parametrize("cells", [100, 10**6])
def test_sparks_names_and_levels_are_matched_across_files(people, tmp_path, cells):
    (tmp_path / "in").mkdir()
    assembled(tmp_path / "in/a.parquet", people[:60], ["age", "city"], [*dict.fromkeys(people["city"][:60])])
    assembled(tmp_path / "in/b.parquet", people[60:], ["city", "age"], CITIES[::-1], ("yes", "no"))
    people.loc[[0, 60], ["age", "city"]] = np.nan
    with dask.config.set({"dfs.block-cells": cells}):
        data = dfs.read_parquet(tmp_path / "in", target="label")
        expected = dfs.score(people[["age", "city"]], people["label"])
        pd.testing.assert_frame_equal(dfs.score(data), expected)
        data.to_parquet(tmp_path / "out")
    people["label"] = (people["label"] == "yes") * 1.0
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), people, check_dtype=False, check_categorical=False)


def test_sparks_names_give_way_to_stored_columns_and_to_named_positions(people, tmp_path):
    assembled(tmp_path / "p.parquet", people, ["age", "city"], age=people["age"].to_numpy())
    data = dfs.read_parquet(tmp_path)
    assert data.feature_names == ["features[age]", "city", "label", "age"]
    assert dfs.read_parquet(tmp_path, columns=["city"]).feature_names == ["city"]
    assert read(tmp_path, columns=["features[1]"])["features[1]"][1:] == people["city"][1:].tolist()


def test_an_indexed_column_is_nominal(people, tmp_path):
    assembled(
        tmp_path / "p.parquet", people.assign(label=people["city"]), ["city"], labels=CITIES, y=np.arange(120) % 2
    )
    assert dfs.Discretizer().fit(dfs.read_parquet(tmp_path, target="y")).cuts_ == [None, None]


def test_vectors_of_other_features_are_not_stacked(people, tmp_path):
    assembled(tmp_path / "a.parquet", people, ["age", "city"])
    assembled(tmp_path / "b.parquet", people.rename(columns={"age": "weight"}), ["weight", "city"])
    with pytest.raises(ValueError, match=r"other features in column 'features' of '.*b\.parquet'"):
        dfs.read_parquet(tmp_path)
    assert dfs.read_parquet(tmp_path, exclude=["features"]).feature_names == ["label"]
