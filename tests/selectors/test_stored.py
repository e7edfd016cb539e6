import json
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from bed_reader import to_bed
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import dfs

STORED = Path(__file__).parents[1] / "stored"
KEPT = ["dose", "ward"]


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(selector):
        selector.save(tmp_path / "selection.json")
        return dfs.load(tmp_path / "selection.json")

    return reloaded


@pytest.fixture
def loaded(patients, reloaded):
    return reloaded(dfs.CFS().fit(patients.drop(columns="outcome"), patients["outcome"]))


def test_it_goes_by_name_and_gives_back_the_container(loaded, patients):
    new = patients[["ward", "noise", "dose"]].assign(odd=[[1]] * 600).set_axis(patients.index[::-1])
    assert loaded.get_feature_names_out().tolist() == KEPT
    pd.testing.assert_frame_equal(loaded.transform(new), new[KEPT])
    assert loaded.transform(pa.Table.from_pandas(patients)).column_names == KEPT
    lazy = loaded.transform(dd.from_pandas(patients, 3))
    assert isinstance(lazy, dd.DataFrame)
    assert list(lazy.columns) == KEPT
    for n_rows in (0, 1, 3):
        assert loaded.transform(new[:n_rows]).shape == (n_rows, 2)
    with pytest.raises(ValueError, match="no column 'ward'"):
        loaded.transform(new[["dose"]])
    with pytest.raises(ValueError, match="X has no names"):
        loaded.transform(np.zeros((5, 5)))


def test_it_explains_as_the_selector_did(patients, reloaded):
    selector = dfs.MRMR(k=3).fit(patients, patients["outcome"])
    expected = selector.explain().query("selected")
    assert "possible leak" in expected["flags"]["outcome"]
    pd.testing.assert_frame_equal(reloaded(reloaded(selector)).explain(), expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, da.from_array])
def test_columns_without_names(container, reloaded):
    X = np.maximum(np.random.default_rng(0).normal(size=(6000, 4)), 0)
    y = X[:, 2] > 0.5
    loaded = reloaded(dfs.Ranker(k=1).fit(container(X), y))
    kept = loaded.transform(container(X))
    assert type(kept) is type(container(X))
    assert (sparse.csr_array(dask.compute(kept)[0]).toarray() == X[:, [2]]).all()
    with pytest.warns(UserWarning, match="'x2' .* drifted"):
        loaded.transform(container(X * 100))
    with pytest.raises(ValueError, match="3 columns without names"):
        loaded.transform(container(X[:, :3]))
    assert make_pipeline(loaded, LogisticRegression()).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("dose", lambda values: values.astype(str), "'dose' had the type number .* the type text"),
        ("dose", lambda values: values > 0, "'dose' had the type number .* boolean"),
        ("dose", lambda values: pd.to_datetime(values), "'dose' had the type number .* date"),
        ("dose", lambda values: [[value] for value in values], "'dose' had the type number .* list"),
        ("ward", lambda values: values.factorize()[0], "'ward' had the type text .* number"),
    ],
)
def test_a_changed_type_is_an_error(loaded, patients, name, change, message):
    with pytest.raises(ValueError, match=message):
        loaded.transform(patients.assign(**{name: change(patients[name])}))


def test_another_way_to_store_the_same_values_is_no_change(loaded, patients):
    loaded.transform(patients.astype({"dose": "float32", "ward": "category"}))
    assert len(loaded.transform(patients.convert_dtypes(dtype_backend="pyarrow").sample(100, random_state=0))) == 100


@pytest.mark.parametrize("nothing", [None, np.nan])
@pytest.mark.parametrize("name", KEPT)
def test_a_feature_that_is_all_missing_is_named(loaded, patients, name, nothing):
    with pytest.warns(UserWarning, match=f"^Every value of '{name}' is missing"):
        loaded.transform(patients.assign(**{name: nothing}))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("dose", lambda values: values + 1),
        ("dose", lambda values: values.mask(values.index % 2 == 0)),
        ("ward", lambda values: values.str.upper()),
    ],
)
def test_a_shifted_feature_is_named(loaded, patients, name, change):
    with pytest.warns(UserWarning, match=rf"^The values of '{name}' \(PSI [\d.]+\) have drifted"):
        loaded.transform(patients.assign(**{name: change(patients[name])}))


def test_thousands_of_levels_that_have_all_changed_are_named(reloaded):
    merchants = np.random.default_rng(0).integers(0, 2000, 30_000)
    X = pd.DataFrame({"merchant": np.char.add("m", merchants.astype(str))})
    loaded = reloaded(dfs.Ranker().fit(X, merchants % 2))
    loaded.transform(X[:300])
    with pytest.warns(UserWarning, match="'merchant' .* drifted"):
        loaded.transform(X.assign(merchant=X["merchant"].str.upper()))


def test_names_that_look_like_positions_are_names(reloaded):
    X = pd.DataFrame({"x1": [0, 1] * 20, "x2": 0})
    with pytest.raises(ValueError, match="X has no names"):
        reloaded(dfs.CFS().fit(X, X["x1"])).transform(X.to_numpy())


def test_it_changes_no_other_selector_in_an_evaluation(loaded, patients):
    y = patients.pop("outcome")
    result = dfs.evaluate(
        patients.assign(copy=patients["dose"]), [dfs.Ranker(k=1), loaded], dfs.NaiveBayes(), y=y, cv=2
    )
    assert result.frequencies["Ranker"]["dose"] == 1


def test_it_records_its_origin_but_no_secret_and_no_rare_level(patients, tmp_path):
    patients.loc[:3, "ward"] = "Dr Rare"
    patients.assign(w=1 + patients["visits"]).to_parquet(tmp_path / "p.parquet")
    options = {"filters": [("visits", "in", {0, 1, 2})], "exclude": "no*", "storage_options": {"token": "hush"}}
    selector = dfs.CFS(max_stale=np.int64(3)).fit(
        dfs.read(tmp_path / "p.parquet", target="outcome", weights="w", **options)
    )
    selector.set_params(max_stale=9).save(tmp_path / "s.json")
    selector.to_html(tmp_path / "s.html")
    stored = json.loads((tmp_path / "s.json").read_text())
    assert len(stored["source"].pop("fingerprint")) == 16
    assert stored["source"] == {
        "paths": [str(tmp_path / "p.parquet")],
        "format": "parquet",
        "options": {"filters": [["visits", "in", [0, 1, 2]]], "exclude": "no*"},
    }
    assert (stored["target"], stored["weights"], stored["options"]["max_stale"]) == ("outcome", "w", 3)
    assert sorted(stored["features"]["ward"]["bins"]["levels"]) == ["east", "north", "west"]
    for file in ("s.json", "s.html"):
        assert not any(word in (tmp_path / file).read_text() for word in ("hush", "Dr Rare"))


def test_words_are_counted_in_new_documents(tmp_path, reloaded):
    corpus = pd.DataFrame({"body": ["free prize now", "see you now"] * 30, "spam": [1, 0] * 30})
    corpus.to_parquet(tmp_path / "c.parquet")
    loaded = reloaded(dfs.Ranker(k=2).fit(dfs.read(tmp_path / "c.parquet", target="spam", text="body")))
    new = pd.DataFrame({"body": ["Free free!", "nothing"]}, index=[7, 8])
    assert loaded.transform(new).to_dict("index") == {7: {"free": 2, "prize": 0}, 8: {"free": 0, "prize": 0}}
    with pytest.raises(ValueError, match="come from a function"):
        reloaded(dfs.Ranker(k=2).fit(dfs.read(tmp_path / "c.parquet", target="spam", text="body", analyzer=str.split)))


def test_swapped_alleles_are_put_right_and_are_no_drift(tmp_path, reloaded):
    calls = np.random.default_rng(0).binomial(2, 0.2, (400, 3))
    about = {"pheno": np.where(calls[:, 1] > 0, "2", "1")}
    to_bed(tmp_path / "a.bed", calls, properties=about | {"allele_1": ["A"] * 3, "allele_2": ["G"] * 3})
    to_bed(tmp_path / "b.bed", 2 - calls, properties=about | {"allele_1": ["G"] * 3, "allele_2": ["A"] * 3})
    loaded = reloaded(dfs.CFS().fit(dfs.read(tmp_path / "a.bed")))
    assert loaded.transform(dfs.read(tmp_path / "b.bed")).to_pandas()["sid2"].tolist() == calls[:, 1].tolist()


def test_it_is_evaluated_as_it_is(loaded, patients):
    y = patients.pop("outcome")
    result = dfs.evaluate(patients, {"stored": loaded}, dfs.NaiveBayes(), y=y, cv=3)
    expected = dfs.evaluate(patients[KEPT], {}, dfs.NaiveBayes(), y=y, cv=3)
    assert result.scores.query("selector == 'stored'")["brier"].tolist() == expected.scores["brier"].tolist()


def test_what_version_2_stored_still_opens(patients):
    """Never rewrite this file: it stands for what users have stored."""
    loaded = dfs.load(STORED / "selection-2.json")
    assert loaded.transform(patients).equals(patients[KEPT])
    with pytest.warns(UserWarning, match="'dose' .* drifted"):
        loaded.transform(patients.assign(dose=patients["dose"] * 1000))
    with pytest.raises(ValueError, match="'ward' had the type text"):
        loaded.transform(patients.assign(ward=1))


@pytest.mark.parametrize("file", sorted(STORED.glob("selection-1*.json")), ids=lambda file: file.name)
def test_version_1_is_saved_again_whole(file, reloaded):
    first = dfs.load(file)
    assert reloaded(first).record == first.record
    assert first.explain()["reason"].to_dict() == {
        name: entry["reason"] for name, entry in json.loads(file.read_text())["features"].items()
    }


@pytest.mark.parametrize("damage", [{"shares": [1]}, {"cuts": "x"}, {"n_rows": None}, {"missing": -1}])
def test_damaged_bins_are_refused(damage, tmp_path):
    stored = json.loads((STORED / "selection-2.json").read_text())
    stored["features"]["dose"]["bins"] |= damage
    (tmp_path / "s.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="damaged in its 'features'"):
        dfs.load(tmp_path / "s.json")
