"""Delta and Iceberg tables, written by their own libraries, give their live rows."""

import base64
import json
import shutil
import struct
import sys

import dask
import deltalake
import pandas as pd
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyroaring import BitMap

import dfs

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pyiceberg")

_Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)


@pytest.fixture
def rows(patients):
    return patients.assign(ward=patients["ward"].replace({"east": "a b/c", "west": "50%20"}), id=patients.index)


def same_rows(data, expected):
    found = data.to_pandas().sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(found[list(expected)], expected.reset_index(drop=True), check_dtype=False)
    features = expected[data.feature_names]
    pd.testing.assert_frame_equal(dfs.score(data), dfs.score(features, expected["outcome"]))


def actions_of(folder, kind):
    lines = (line for log in sorted(folder.glob("_delta_log/*.json")) for line in log.read_text().splitlines())
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(folder, *actions):
    """deltalake neither renames a column nor writes a deletion vector, so these follow Delta's protocol."""
    version = len(list(folder.glob("_delta_log/*.json")))
    (folder / f"_delta_log/{version:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


def delete_rows(folder, add, places):
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + BitMap(places).serialize()
    spelled = base64.b85encode(bitmap, pad=True).translate(_Z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": spelled, "sizeInBytes": len(bitmap), "cardinality": len(places)}
    commit(folder, {"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": vector}})


@pytest.mark.parametrize("cells", [300, 10**6])
@pytest.mark.parametrize("is_mapped", [False, True])
def test_delta(rows, tmp_path, is_mapped, cells):
    folder = tmp_path / "a table"
    settings = {"delta.enableDeletionVectors": "true"} | ({"delta.columnMapping.mode": "name"} if is_mapped else {})
    small_groups = deltalake.WriterProperties(max_row_group_size=45)
    deltalake.write_deltalake(
        folder, rows, partition_by=["ward"], configuration=settings, writer_properties=small_groups
    )
    first = next(add for add in actions_of(folder, "add") if "a b/c" in add["partitionValues"].values())
    delete_rows(folder, first, [0, 44, 45, 100])
    deltalake.DeltaTable(folder).delete("ward = 'north' AND visits = 2")
    rows = rows.drop(rows.index[rows["ward"] == "a b/c"][[0, 44, 45, 100]]).query("ward != 'north' or visits != 2")
    if is_mapped:
        (described,) = actions_of(folder, "metaData")
        swapped = described["schemaString"].replace('"dose"', '"?"').replace('"noise"', '"dose"').replace('"?"', '"mg"')
        commit(folder, {"metaData": described | {"schemaString": swapped}})
        rows = rows.rename(columns={"dose": "mg", "noise": "dose"})
    with dask.config.set({"dfs.block-cells": cells}):
        same_rows(dfs.read(folder, target="outcome", keep="id"), rows)
        some = dfs.read([folder], target="outcome", keep="id", filters=[("ward", "!=", "north"), ("visits", "<", 3)])
        same_rows(some, rows.query("ward != 'north' and visits < 3"))


def test_delta_overwritten_with_a_new_column_on_a_cluster(rows, tmp_path, cluster):
    deltalake.write_deltalake(tmp_path, rows.assign(dose=0.0))
    deltalake.write_deltalake(tmp_path, rows[:300].drop(columns="echo"), mode="overwrite", schema_mode="overwrite")
    deltalake.write_deltalake(tmp_path, rows[300:], mode="append", schema_mode="merge")
    with dask.config.set(scheduler=cluster):
        same_rows(dfs.read(tmp_path, target="outcome", keep="id"), rows.assign(echo=rows["echo"][300:]))
    with pytest.raises(ValueError, match="inside the folder being read"):
        dfs.read(tmp_path).to_parquet(tmp_path / "out")


@pytest.fixture
def iceberg(rows, tmp_path):
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri())
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", pa.Table.from_pandas(rows).schema.remove_metadata())
    with table.update_spec() as spec:
        spec.add_identity("ward")
    for part in (rows[:200], rows[200:]):
        table.append(pa.Table.from_pandas(part))
    table.delete("visits = 2")
    with table.update_schema() as schema:
        schema.rename_column("dose", "mg")
    with table.update_schema() as schema:
        schema.rename_column("noise", "dose")
    catalog.close()
    return tmp_path / "db/t"


def test_a_dropped_table_is_not_read_for_its_successor(iceberg, tmp_path):
    with SqlCatalog("again", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri()) as catalog:
        catalog.create_namespace("db")
        catalog.create_table("db.t", pa.schema({"a": pa.int64()})).append(pa.table({"a": [1, 2]}))
    with pytest.raises(ValueError, match="the metadata of several tables"):
        dfs.read(iceberg)


def test_iceberg(iceberg, rows, tmp_path, cluster):
    live = rows.query("visits != 2").rename(columns={"dose": "mg", "noise": "dose"})
    moved = shutil.move(iceberg, tmp_path / "moved")
    with dask.config.set({"dfs.block-cells": 300}):
        same_rows(dfs.read(moved, target="outcome", keep="id"), live)
    with dask.config.set(scheduler=cluster):
        same_rows(dfs.read(moved, target="outcome", keep="id", filters=[("mg", ">", 0)]), live.query("mg > 0"))
    assert dfs.read(next(moved.glob("metadata/00002-*.json"))).n_rows == 200


@pytest.mark.parametrize("part", ["data/*/*.parquet", "metadata/*-m0.avro", "metadata/snap-*.avro", "metadata/*.json"])
def test_iceberg_cut_short(iceberg, part):
    for file in iceberg.glob(part):
        file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(ValueError, match="db/t"):
        dfs.read(iceberg).to_pandas()


@pytest.mark.parametrize("part", ["*.parquet", "_delta_log/*1.json"])
def test_delta_cut_short(rows, tmp_path, part):
    for _ in range(2):
        deltalake.write_deltalake(tmp_path / "sales", rows, mode="append")
    for file in tmp_path.glob(f"sales/{part}"):
        file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(ValueError, match="Cannot read .*sales"):
        dfs.read(tmp_path / "sales").to_pandas()


@pytest.mark.parametrize(
    ("log", "library"), [("_delta_log/0.json", "deltalake"), ("metadata/v1.metadata.json", "pyiceberg")]
)
def test_a_missing_extra_is_named(log, library, tmp_path, monkeypatch):
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ValueError, match=rf"needs {library}.*pip install 'dfs\[lakes\]'"):
        dfs.read(tmp_path)
