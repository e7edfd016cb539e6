import gzip
import json

import dask
import pandas as pd
import pytest

import dfs

from tests.formats.test_csv import values


@pytest.fixture(params=[40, 10**6])
def read(tmp_path, request):
    def read(lines, name="t.jsonl", **options):
        text = "".join(line if isinstance(line, str) else json.dumps(line) + "\n" for line in lines).encode()
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
        with dask.config.set({"dfs.block-cells": request.param * (1 + len(text) // 1000)}):
            return dfs.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("name", ["t.jsonl", "t.ndjson.gz", "part-0.json"])
def test_what_pandas_wrote(read, patients, name):
    patients = patients.round(6)
    data = read(
        ["\ufeff", patients.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n")], name, target="outcome"
    )
    pd.testing.assert_frame_equal(data.to_pandas(), patients)
    pd.testing.assert_frame_equal(dfs.score(data), dfs.score(patients.iloc[:, :-1], patients["outcome"]))


def test_every_line_has_a_say_in_the_types(read):
    early = {"n": 1, "day": "2024-01-31", "who": {"born": "1980-01-01"}, "late": None}
    found = values(read([early] * 30 + [{"who": {"age": 3}, "n": 1.5, "day": "soon", "late": True}]))
    assert {name: column[-2:] for name, column in found.items()} == {
        "n": [1, 1.5],
        "day": ["2024-01-31", "soon"],
        "who.born": ["1980-01-01", None],
        "who.age": [None, 3],
        "late": [None, True],
    }


def test_documents_tokens_and_several_labels(read):
    posts = [
        {"body": "win now", "tags": ["spam"]},
        {"body": "see you", "tags": []},
        {"body": "you win", "tags": ["spam", "fun"]},
    ]
    data = read(posts * 10, target="tags", text="body", filters=[("body", "!=", "")])
    assert data.feature_names == ["now", "see", "win", "you"]
    assert dfs.score(data)["info_gain"].min() > 0


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"a": 1, "b', "line 31: "),
        ('{"a": "one"}\n', r"line \d+: .*(changed from number to string|another type)"),
        ("[1]\n", "line 31: "),
    ],
)
def test_a_malformed_line_is_named(read, last, message):
    with pytest.raises(ValueError, match=f"t.jsonl', {message}"):
        read([{"a": 1}] * 30 + [last])


def test_an_array_is_refused(read):
    with pytest.raises(ValueError, match="one JSON array"):
        read([[{"a": 1}]], "t.json")


def test_long_ids_stay_whole_and_nan_is_missing(read):
    ids = [5, 2**63 + 1, 2**64 - 1, 2**64 - 2]
    rows = [{"id": each, "a": float("nan") if each == 5 else 0.5, "t": 'say "NaN"'} for each in ids]
    frame = read(rows, keep="id").to_pandas()
    assert frame["id"].tolist() == ids
    assert frame["a"].isna().tolist() == [True, False, False, False]
    assert set(frame["t"]) == {'say "NaN"'}
