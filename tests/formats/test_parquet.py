import datetime as dt
import operator
import os
import pickle
from decimal import Decimal
from pathlib import Path

import dask
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dfs
from dfs.data.dataset import roles_of
from dfs.formats.parquet import row_groups
from dfs.runtime.graph import Graph


def write(path, row_group_size=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


def read(path, **options):
    return dfs.read_parquet(path, **options).to_pandas().astype(object).replace({np.nan: None}).to_dict("list")


@pytest.fixture
def parts(tmp_path):
    return [write(tmp_path / f"part-{number}.parquet", x=[number]) for number in range(12)]


@pytest.fixture
def parses(monkeypatch):
    """An entry for each time that a footer is parsed."""
    found = []

    class Counted(pq.ParquetReader):
        def open(self, source, **options):
            if options.get("metadata") is None:
                found.append(source)
            super().open(source, **options)

    monkeypatch.setattr(pq, "ParquetReader", Counted)
    return found


def test_files_come_in_natural_order_or_the_order_given(parts, tmp_path):
    assert read(tmp_path) == read(f"{tmp_path}/part-*") == read(tmp_path.as_uri()) == {"x": list(range(12))}
    assert read(parts[::-1]) == {"x": list(range(11, -1, -1))}


def test_an_fsspec_url_is_read_and_written(patients):
    memory = fsspec.filesystem("memory")
    with memory.open("/in/p.parquet", "wb") as stream:
        patients.to_parquet(stream)
    dfs.read_parquet("memory://in").to_parquet("memory://out")
    pd.testing.assert_frame_equal(dfs.read_parquet("memory://out").to_pandas(), patients)
    memory.rm(["/in", "/out"], recursive=True)


def test_markers_and_empty_parts_are_skipped(tmp_path):
    write(tmp_path / "a.parquet", x=[1])
    write(tmp_path / "b.parquet", x=pa.array([], pa.string()))
    write(tmp_path / "_temporary/c.parquet", x=[2])
    for name in ("_SUCCESS", "_metadata", ".a.parquet.crc"):
        (tmp_path / name).write_text("")
    assert read(tmp_path) == {"x": [1]}


def test_opening_computes_nothing(parts, tmp_path, computes):
    data = dfs.read_parquet(tmp_path)
    assert (data.n_rows, data.n_features, data.feature_names) == (12, 1, ["x"])
    data.to_dask()
    assert not computes


def test_hive_partitions(tmp_path):
    for label, x in (("01", 0), ("1", 1), ("__HIVE_DEFAULT_PARTITION__", 1)):
        write(tmp_path / f"class={label}/year=2020/p.parquet", x=[x, x])
    assert read(tmp_path, columns=["class", "year"]) == {
        "class": ["01", "01", "1", "1", None, None],
        "year": [2020] * 6,
    }
    with pytest.warns(UserWarning, match="2 of 6 rows have no label"):
        assert dfs.score(dfs.read_parquet(tmp_path, target="class"))["su"].to_dict() == {"x": 1, "year": 0}


def test_a_saved_index_is_not_a_feature(tmp_path):
    pd.DataFrame({"x": [1, 2, 3]}, index=[7, 9, 4]).to_parquet(tmp_path / "p.parquet")
    assert dfs.read_parquet(tmp_path).feature_names == ["x"]
    assert read(tmp_path, keep=["__index_level_0__"])["__index_level_0__"] == [7, 9, 4]


@pytest.mark.parametrize("cells", [2, 100])
def test_levels_merge_by_value(tmp_path, cells):
    write(tmp_path / "a.parquet", x=pa.array(["x", "z"]).dictionary_encode(), y=[0, 1])
    write(tmp_path / "b.parquet", x=pa.array(["y", "x"]).dictionary_encode(), y=[2, 0])
    with dask.config.set({"dfs.block-cells": cells}):
        assert dfs.score(dfs.read_parquet(tmp_path, target="y"))["su"].tolist() == [1]


def test_a_categorical_of_numbers_stays_nominal(tmp_path):
    pd.DataFrame({"x": pd.Categorical([0.5, 1.5]), "y": [0, 1]}).to_parquet(tmp_path / "p.parquet")
    assert dfs.Discretizer().fit(dfs.read_parquet(tmp_path, target="y")).cuts_ == [None]


@pytest.mark.parametrize("cells", [1, 100])
def test_schemas_are_unified_by_name(tmp_path, cells):
    write(tmp_path / "a.parquet", n=pa.array([1], pa.int32()), s=pa.nulls(1), y=["p"])
    write(tmp_path / "b.parquet", y=["q"], s=["word"], n=[2**40], extra=[0.5])
    with dask.config.set({"dfs.block-cells": cells}), pytest.warns(UserWarning, match=r"a\.parquet', lack 'extra'"):
        data = dfs.read_parquet(tmp_path, target="y")
        assert dfs.score(data)["su"].tolist() == [1, 1, 1]
        assert read(tmp_path) == {"n": [1, 2**40], "s": [None, "word"], "y": ["p", "q"], "extra": [None, 0.5]}


def test_a_clash_names_the_file_and_the_column(tmp_path):
    write(tmp_path / "a.parquet", x=[1], y=[0])
    write(tmp_path / "b.parquet", x=["one"], y=[1])
    with pytest.raises(ValueError, match=r"'x' is string in '.*b\.parquet'"):
        dfs.read_parquet(tmp_path)
    assert read(tmp_path, exclude=["x"]) == {"y": [0, 1]}


def test_a_truncated_file_is_named(parts, tmp_path):
    parts[5].write_bytes(parts[5].read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"Cannot read '.*part-5\.parquet'"):
        dfs.read_parquet(tmp_path)


def test_a_file_that_changed_since_it_was_opened_is_refused(parts, tmp_path):
    data = dfs.read_parquet(tmp_path)
    write(parts[3], x=[1, 2])
    with pytest.raises(ValueError, match=r"part-3\.parquet' has changed"):
        data.to_pandas()


@pytest.mark.parametrize("cells", [4, 1000])
def test_filters(tmp_path, cells):
    for site in "ab":
        days = [dt.date(2025, 1, day) for day in range(1, 21)]
        write(tmp_path / f"site={site}/p.parquet", 7, n=range(20), day=days)

    def passing(filters):
        with dask.config.set({"dfs.block-cells": cells}):
            return read(tmp_path, columns=["n"], filters=filters)["n"]

    assert passing([("site", "=", "b")]) == list(range(20))
    assert passing([("n", ">", 3), ("n", "<", 16), ("site", "!=", "a")]) == list(range(4, 16))
    assert passing([[("n", "in", [0, 19])], [("day", "=", "2025-01-09")]]) == [0, 8, 19] * 2
    assert passing([("n", ">", 99)]) == passing([("site", "=", "c")]) == []
    for condition in (("n", ">", "many"), ("n", "~", 1), ("n", "<", np.nan), ("n", "<", [1]), ("day", "<", 10**30)):
        with pytest.raises(ValueError, match="Cannot apply filters"):
            passing([condition])


def test_target_bins_make_classes_of_equal_size(tmp_path):
    rng = np.random.default_rng(0)
    price, x = rng.exponential(size=400), rng.integers(0, 5, 400)
    path = write(tmp_path / "p.parquet", x=x, price=price)
    data = dfs.read_parquet(path, target="price", target_bins=4)
    pd.testing.assert_frame_equal(dfs.score(data), dfs.score(pd.DataFrame({"x": x}), pd.qcut(price, 4, labels=False)))
    assert data.to_pandas()["price"].tolist() == price.tolist()


def test_a_nested_column_can_be_kept_but_not_scored(tmp_path):
    path = write(tmp_path / "p.parquet", x=[0, 1], note=[{"a": 1}, None], y=[0, 1])
    with pytest.raises(ValueError, match="'note' has the type struct.*keep"):
        dfs.score(dfs.read_parquet(path, target="y"))
    assert read(path, keep=["note"])["note"] == [{"a": 1}, None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Outcom"}, "Did you mean 'outcome'"),
        ({"keep": ["dose,ward"]}, "Give each name separately"),
        ({"target_bins": 4}, "needs a target"),
        ({"target": "ward", "target_bins": 4}, "not numeric"),
        ({"target": "dose", "target_bins": 2, "filters": [("visits", ">", 9)]}, "no rows"),
        ({"target": "outcome", "columns": ["outcome"]}, "no features"),
    ],
)
def test_mistakes(patients, tmp_path, options, message):
    patients.to_parquet(tmp_path / "p.parquet")
    with pytest.raises(ValueError, match=message):
        dfs.CFS().fit(dfs.read_parquet(tmp_path, **options))


def test_tall_data_splits_by_rows_and_wide_by_columns(tmp_path):
    def grid(n_rows, n_columns):
        path = write(tmp_path / "p.parquet", 1000, **{f"c{i}": np.zeros(n_rows, np.int8) for i in range(n_columns)})
        with dask.config.set({"dfs.block-cells": 10_000}):
            return [len(bounds) - 1 for bounds in roles_of(dfs.read_parquet(path)).features.layout()]

    assert grid(10_000, 10) == [10, 1]
    assert grid(10, 10_000) == [1, 10]


def test_a_band_of_a_tall_file_stays_in_one_block_if_the_workers_can_hold_it(tmp_path, monkeypatch):
    path = write(tmp_path / "p.parquet", 2000, **{f"c{i}": np.zeros(40_000, np.int8) for i in range(40)})
    for memory, n_blocks in ((10**9, 1), (10**5, 8)):
        monkeypatch.setattr("dfs.runtime.plan.thread_memories", lambda memory=memory: [memory] * 2)
        with dask.config.set({"dfs.block-cells": 10_000}):
            assert [len(bounds) - 1 for bounds in roles_of(dfs.read_parquet(path)).features.layout()] == [20, n_blocks]


@pytest.mark.parametrize("mixed", [False, True])
def test_a_wide_file_is_opened_once_and_not_for_each_block(mixed, tmp_path, parses):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (90, 4100), np.int8), np.arange(90) % 2
    gaps = (rng.random(X.shape) < 0.1) & (np.arange(90) >= 60)[:, None]
    for part, rows in enumerate(np.split(np.arange(90), 3)):
        columns = {f"x{i}": pa.array(X[rows, i], mask=gaps[rows, i]) for i in range(X.shape[1])}
        columns["x7"] = columns["x7"].cast(pa.string() if mixed else pa.int8())
        pq.write_table(pa.table(columns | {"y": y[rows]}), tmp_path / f"{part}.parquet")
    data = dfs.read_parquet(tmp_path, target="y")
    parses.clear()
    with dask.config.set({"dfs.block-cells": 2**19}):
        assert len(roles_of(data).features.layout()[1]) > 4
        scores = dfs.score(data)
    assert len(parses) == 2 * 3  # for the target, and for the features
    pd.testing.assert_frame_equal(scores, dfs.score(np.where(gaps, np.nan, X), y), check_exact=True)


def test_a_task_does_not_carry_the_footer(tmp_path):
    path = write(tmp_path / "p.parquet", **{f"c{i}": [0] for i in range(5000)})
    assert len(pickle.dumps(roles_of(dfs.read_parquet(path)).features[:3].read(Graph(), 0, 1))) < 2000


def test_a_relative_path_works_on_workers_started_elsewhere(cluster, patients, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients.to_parquet("p.parquet")
    assert str(tmp_path) not in cluster.run(os.getcwd).values()
    with dask.config.set(scheduler=cluster):
        dfs.CFS().fit_transform(dfs.read_parquet("p.parquet", target="outcome")).to_parquet("out")
    pd.testing.assert_frame_equal(pd.read_parquet(Path("out")), patients[["dose", "ward", "outcome"]])


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (("small", "==", 0.1), [0]),
        (("small", "in", ["0.1", 0.3]), [0, 2]),
        (("count", "<", "17.5"), [0]),
        (("count", "<", "200"), [0, 1]),
        (("site", "==", None), [2]),
        (("site", "!=", None), [0, 1]),
        (("site", "!=", "a"), [1]),
        (("site", "not in", ["a"]), [1, 2]),
        (("when", ">=", "2020-01-02"), [1, 2]),
        (("when", ">=", "2020-01-02T00:00Z"), [2]),
    ],
)
def test_a_filter_takes_its_value_as_the_column_holds_it(tmp_path, condition, rows):
    columns = {
        "row": [0, 1, 2],
        "small": pa.array([0.1, 0.2, 0.3], pa.float32()),
        "count": pa.array([17, 18, None], pa.int8()),
        "site": ["a", "b", None],
        "when": pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo"),
    }
    pq.write_table(pa.table(columns), tmp_path / "p.parquet")
    assert dfs.read_parquet(tmp_path, filters=[condition]).to_pandas()["row"].tolist() == rows


def test_arguments_of_the_wrong_kind_are_named(tmp_path):
    pq.write_table(pa.table({"site": ["a"]}), tmp_path / "p.parquet")
    with pytest.raises(ValueError, match="'in' takes a list"):
        dfs.read_parquet(tmp_path, filters=[("site", "in", "ab")])
    with pytest.raises(ValueError, match="target takes names as strings"):
        dfs.read_parquet(tmp_path, target=[0])
    with (tmp_path / "p.parquet").open("rb") as file, pytest.raises(ValueError, match="Expected a path"):
        dfs.read_parquet(file)


def test_long_integers_in_one_file_and_floats_in_the_next(tmp_path):
    for number, values in enumerate([[2**60], [0.5]]):
        pq.write_table(pa.table({"x": values}), tmp_path / f"{number}.parquet")
    assert dfs.read_parquet(tmp_path).to_pandas()["x"].tolist() == [2.0**60, 0.5]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([2**60 + 1]), pa.array([0.5])),
        (pa.array([2**63], pa.uint64()), pa.array([-1])),
        (pa.array([dt.datetime(9999, 12, 31)]), pa.array([1], pa.timestamp("ns"))),
        (pa.array([Decimal("0.12345678901234567891")]), pa.array([0.5])),
        (pa.array([[2**60 + 1]]), pa.array([[0.5]])),
    ],
)
def test_a_value_that_the_common_type_would_change_is_refused(tmp_path, first, second):
    write(tmp_path / "a.parquet", x=first, y=[0])
    write(tmp_path / "b.parquet", x=second, y=[1])
    for use in (dfs.Dataset.to_pandas, dfs.score):
        with pytest.raises(ValueError, match=r"Column 'x' is .* in '.*a\.parquet', and has a value .* does not fit"):
            use(dfs.read_parquet(tmp_path, target="y"))
    assert read(tmp_path, exclude=["x"]) == {"y": [0, 1]}


@pytest.mark.parametrize("whole", [pa.array([2**63 - 1]), pa.array([2**64 - 1], pa.uint64()), pa.array([7], pa.int8())])
@pytest.mark.parametrize("digits", [3, 38])
def test_integers_in_one_file_and_decimals_in_the_next(tmp_path, whole, digits):
    write(tmp_path / "a.parquet", x=whole, y=[0])
    write(tmp_path / "b.parquet", x=pa.array([Decimal("1.25")], pa.decimal128(digits, 2)), y=[1])
    assert read(tmp_path)["x"] == [whole[0].as_py(), Decimal("1.25")]
    assert dfs.score(dfs.read_parquet(tmp_path, target="y"))["su"].tolist() == [1]


def test_a_stored_column_wins_over_a_folder_of_its_name(tmp_path):
    write(tmp_path / "age=20/p.parquet", age=[21.5, 28.0])
    write(tmp_path / "age=30/p.parquet", other=[0])
    with pytest.warns(UserWarning, match="lack 'other'"):
        assert read(tmp_path)["age"] == [21.5, 28, 30]
    assert read(tmp_path, columns=["age"], filters=[("age", ">", 25)]) == {"age": [28, 30]}


def test_a_folder_of_another_type_than_the_stored_column_is_a_clash(tmp_path):
    write(tmp_path / "x=True/a.parquet", x=["True"], y=[0])
    write(tmp_path / "x=True/b.parquet", y=[1])
    with pytest.raises(ValueError, match=r"'x' is bool in '.*b\.parquet' but string"):
        dfs.read_parquet(tmp_path)


def test_lists_in_one_file_and_numbers_in_the_next_are_a_clash(tmp_path):
    write(tmp_path / "a.parquet", x=[[1, 2]], y=[0])
    write(tmp_path / "b.parquet", x=[1.5], y=[1])
    with pytest.raises(ValueError, match=r"'x' is double in '.*b\.parquet'"):
        dfs.read_parquet(tmp_path)
    assert read(tmp_path, exclude=["x"]) == {"y": [0, 1]}


def test_decimals_among_floats_keep_their_values(tmp_path):
    write(tmp_path / "a.parquet", x=[Decimal("0.35")] * 2, id=[Decimal(123456789), Decimal(123456790)], y=[0, 0])
    write(tmp_path / "b.parquet", x=[0.35] * 2, id=pa.array([0.5, 1], pa.float32()), y=[1, 1])
    assert read(tmp_path, filters=[("x", "==", 0.35)])["id"] == [123456789, 123456790, 0.5, 1]
    assert dfs.score(dfs.read_parquet(tmp_path, target="y"))["entropy"]["x"] == 0


def test_a_row_that_is_filtered_out_need_not_fit(tmp_path):
    write(tmp_path / "a.parquet", x=[1, 2**53 + 1, 3], wanted=[True, False, True])
    write(tmp_path / "b.parquet", x=[1.5], wanted=[True])
    assert read(tmp_path, filters=[("wanted", "==", True)])["x"] == [1, 3, 1.5]


COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


@pytest.mark.parametrize(
    "column",
    [
        pa.array([-(2**63), -1, 1, 2, 20_000_000, 2**53 + 1, 2**63 - 1, None]),
        pa.array([0, 1, 2, 2**63 + 1, 2**64 - 1, None], pa.uint64()),
        pa.array([-128, 1, 2, 127, None], pa.int8()),
        pa.array([-1, 1.5, 2, 1e30, None]),
    ],
    ids=lambda column: str(column.type),
)
def test_filters_compare_numbers_as_python_does(tmp_path, column):
    path, values = write(tmp_path / "p.parquet", x=column, row=range(len(column))), column.to_pylist()[:-1]
    for value in (1, -1, 1.5, 2.0, 1e6, 2.0**53, np.int64(2), 2**63 + 1, 10**29, -np.inf):
        for spelled, name in COMPARISONS.items():
            expected = [row for row, own in enumerate(values) if getattr(operator, name)(own, value)]
            assert read(path, columns=["row"], filters=[("x", spelled, value)])["row"] == expected
        expected = [row for row, own in enumerate(values) if own in (value, 2)]
        assert read(path, columns=["row"], filters=[("x", "in", [value, 2])])["row"] == expected


def test_a_float_in_a_filter_of_decimals_is_taken_as_it_is_written(tmp_path):
    path = write(tmp_path / "p.parquet", x=[Decimal("0.35"), Decimal("0.07"), Decimal("1.00")], row=[0, 1, 2])
    conditions = [("==", 0.35), ("<=", 0.35), (">", 0.351), ("in", [0.07, 1])]
    assert [read(path, filters=[("x", *own)])["row"] for own in conditions] == [[0], [0, 1], [2], [1, 2]]


def test_a_page_whose_checksum_fails_is_refused(tmp_path):
    path = tmp_path / "p.parquet"
    options = {"write_page_checksum": True, "compression": None, "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table({"x": np.arange(1000)}), path, **options)
    assert read(path) == {"x": list(range(1000))}
    path.write_bytes(path.read_bytes().replace(np.int64(500).tobytes(), np.int64(7).tobytes()))
    for filters in (None, [("x", ">", 1)]):
        with pytest.raises(ValueError, match=r"p\.parquet' as Parquet: .*checksum.* damaged"):
            read(path, filters=filters)


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_strings_of_version_2_writers(patients, tmp_path, encoding):
    patients[:300].to_parquet(tmp_path / "a.parquet")
    encodings = {"ward": encoding, "outcome": encoding}
    patients[300:].to_parquet(tmp_path / "b.parquet", use_dictionary=False, column_encoding=encodings)
    kept = patients[patients["ward"] != "west"]
    for filters, frame in ((None, patients), ([("ward", "!=", "west")], kept)):
        scores = dfs.score(dfs.read_parquet(tmp_path, target="outcome", filters=filters))
        pd.testing.assert_frame_equal(scores, dfs.score(frame.drop(columns="outcome"), frame["outcome"]))


def test_a_filter_does_not_parse_the_footer_for_each_row_group(tmp_path, parses):
    x = np.arange(5000)
    path = write(tmp_path / "p.parquet", 10, x=x, z=x % 3, y=x % 2)
    data = dfs.read_parquet(path, target="y", filters=[("x", "not in", [3, *range(20, 45)])])
    assert data.to_pandas()["x"].tolist() == [0, 1, 2, *range(4, 20), *range(45, 5000)]
    assert len(parses) == 3  # to open the file, to count the rows that pass, and to read them
    dfs.score(dfs.read_parquet(path, target="y", columns=["z"], filters=[("x", ">", 3)]))
    assert len(parses) == 3 + 4  # A fit reads the target apart from the features.


def test_a_misspelt_option_is_told_from_one_of_another_format(parts):
    with pytest.raises(ValueError, match="no option 'targt'. Did you mean 'target'"):
        dfs.read(parts[0], targt="x")
    with pytest.raises(ValueError, match="sep does not apply to parquet"):
        dfs.read(parts[0], sep=";")


@pytest.mark.parametrize("at_once", [1, 1024])
def test_required_nested_and_dotted_columns_read_like_any_other(tmp_path, at_once, monkeypatch):
    monkeypatch.setattr(row_groups, "_COLUMNS_AT_ONCE", at_once)
    columns = {"a.b": [1, 2] * 20, "a": [{"b": 5, "c": "x"}] * 40, "word": ["u", "v"] * 20, "y": [0, 1] * 20}
    table = pa.table(columns)
    required = pa.schema([field.with_nullable(False) for field in table.schema], {"pandas": "{}"})
    (tmp_path / "in").mkdir()
    pq.write_table(table.cast(required), tmp_path / "in/0.parquet")
    pq.write_table(table, tmp_path / "in/1.parquet")
    data = dfs.read(tmp_path / "in", target="y", keep="a")
    kept = dfs.Ranker().fit(data).transform(data)
    kept.to_parquet(tmp_path / "out")
    twice = {name: 2 * values for name, values in columns.items()}
    assert kept.to_pandas().to_dict("list") == pq.read_table(tmp_path / "out").to_pydict() == twice
