import json
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import dfs

pytestmark = pytest.mark.filterwarnings("always::UserWarning")


@pytest.fixture
def corpus(run):
    """With 150 words, which are too many for plain columns."""
    words = np.array([f"w{number:03}" for number in range(150)])
    body = [" ".join(words[row % 3 :: 3]) for row in range(90)]
    pd.DataFrame({"body": body, "topic": np.arange(90) % 3}).to_parquet("c.parquet")
    return "c.parquet --target topic --text body", words


def test_evaluate_ends_with_its_verdict(run):
    out = run("evaluate p.parquet --target outcome --folds 3 --method cfs --method mrmr -k 2 -k 1 --report r.html").out
    lines = out.splitlines()
    assert "The positive class is 'well'" in lines[0]
    assert {"skill", "auc", "sensitivity", "specificity"} <= set(lines[2].split())
    assert [line.split("  ")[0] for line in lines[3:8]] == ["all", "cfs", "mrmr k=1", "mrmr k=2", "chance"]
    assert lines[-2].startswith("With boosting, mrmr k=1 (1 of 5 features) cost ")
    assert "Skill against size" in Path("r.html").read_text()


def test_time_splits_forward_and_flags_drift(run, patients):
    patients.assign(day=patients.index // 10, dose=patients["dose"] + 3 * (patients.index >= 480)).to_csv(
        "t.csv", index=False
    )
    printed = json.loads(run("evaluate t.csv --target outcome --time day --learner bayes --json").out)
    assert {(row["split"], row["n_features"]) for row in printed["scores"] if row["selector"] == "all"} == {
        (split, 5) for split in range(5)
    }
    assert "dose (kept): drift" in run("select t.csv --target outcome --time day").out
    assert (
        "drift" in json.loads(run("select t.csv --target outcome --time day --json").out)["features"]["dose"]["flags"]
    )
    assert run("drift t.csv --time day").out.startswith("1 of 6 features have drifted in the last period, 48 to 59.")
    assert list(json.loads(run("drift t.csv --target outcome --time day -k 1 --json").out)["features"]) == ["dose"]
    Path("s.json").write_text(run("select t.csv --target outcome --time day --json").out)
    assert "of 5 features" in run("evaluate t.csv --selection s.json --learner bayes").out
    assert "not both" in run("evaluate t.csv --target outcome --time day --train-size 0.5", 2).err


def test_a_leak_is_shown_before_the_picks(run, patients):
    patients.assign(bill=np.where(patients["outcome"] == "ill", 9.5, 0)).to_parquet("p.parquet")
    out = run("select p.parquet --target outcome").out
    assert out.index("bill (kept): possible leak") < out.index("relevance")
    assert "possible leak" in run("select p.parquet --target outcome --json").err
    assert "possible leak" in run("rank p.parquet --target outcome").err


def test_a_stored_selection_is_scored_on_other_data(run, patients, corpus):
    patients.assign(id=patients.index, bill=patients["outcome"]).to_parquet("p.parquet")
    Path("s.json").write_text(run("select p.parquet --target outcome --keep id --exclude b* --json").out)
    pd.read_parquet("p.parquet").to_csv("new.csv", index=False)
    out, err = run("evaluate new.csv --selection s.json --folds 2")
    assert "stored (2 of 5 features)" in out
    assert not err
    assert "may have seen the test rows" in run("evaluate ./p.parquet --selection s.json --folds 2").err
    assert "--top does not apply to a stored selection" in run("evaluate new.csv --selection s.json -k 2", 2).err

    Path("w.json").write_text(run(f"select {corpus[0]} --method mrmr -k 3 --json").out)
    pd.read_parquet("c.parquet").replace({"w000": "new"}, regex=True).to_parquet("d.parquet")
    assert "With linear, stored (3 of 151 features)" in run("evaluate d.parquet --selection w.json --folds 2").out


def test_per_class(run, corpus):
    printed = json.loads(run(f"rank {corpus[0]} --per-class -k 2 --json").out)
    assert printed["directions"]["1"] == {"w001": 1, "w004": 1}
    assert ["2", "1", "w002", "0.918296", "higher"] in map(
        str.split, run(f"rank {corpus[0]} --per-class -k 1").out.splitlines()
    )
    assert "lower" in run(f"rank {corpus[0]} --per-class").out
    stored = json.loads(run(f"select {corpus[0]} --per-class -k 1 --json --report r.html").out)
    assert stored["per_class"] == {"0": ["w000"], "1": ["w001"], "2": ["w002"]}
    assert "What marks each class" in Path("r.html").read_text()


def test_apply_writes_nothing_if_a_type_has_changed(run, patients):
    Path("s.json").write_text(run("select p.parquet --target outcome --json").out)
    patients.astype({"dose": str}).to_parquet("new.parquet")
    before = set(Path().iterdir())
    assert "Feature 'dose' had the type number" in run("apply s.json new.parquet --output out --names n.txt", 2).err
    assert set(Path().iterdir()) == before
    patients.assign(ward=None, dose=patients["dose"] * 9).to_csv("new.csv", index=False)
    err = run("apply s.json new.csv --output out").err
    assert "Every value of 'ward' is missing" in err
    assert "The values of 'dose' (PSI" in err


def test_levels_of_parquet_stay_levels_in_csv(run):
    frame = pd.DataFrame({"land": ["NA", "EU"] * 20, "zip": ["1234", "5678"] * 20, "y": [0, 1] * 20})
    frame.to_parquet("p.parquet")
    Path("s.json").write_text(run("select p.parquet --target y --method ranker --output o.csv --json").out)
    assert not run("apply s.json o.csv --output o.parquet").err
    assert pd.read_parquet("o.parquet").astype(object).equals(frame.astype(object))


def test_apply_reads_text_as_the_fit_did(run):
    rows = [f"{1 + row % 2},{row:03};{['NA', 'US'][row % 2]};{row % 2}\n" for row in range(40)]
    Path("old.csv").write_text("rate;land;y\n" + "".join(rows))
    dfs.Ranker().fit(dfs.read("old.csv", target="y", decimal=",", missing_values=[])).save("s.json")
    Path("new.csv").write_text("rate;land\n1,010;NA\n")
    run("apply s.json new.csv --output a.parquet")
    Path("new.csv").write_text("rate,land\n1.01,NA\n")
    run("apply s.json new.csv --output b.parquet")
    for file in ("a.parquet", "b.parquet"):
        assert pd.read_parquet(file).to_numpy().tolist() == [[1.01, "NA"]]


@pytest.mark.parametrize("name", ["o.parquet", "o.csv", "o.csv.gz", "o.tsv", "memory://bucket/o.parquet"])
def test_the_output_may_be_one_file(run, patients, name, monkeypatch):
    monkeypatch.setattr("dfs.runtime.plan.block_cells", lambda: 300)
    command = f"select p.parquet --target outcome --output {name}"
    run(command)
    assert "exists already" in run(command, 2).err
    run(f"{command} --overwrite --keep echo")
    with fsspec.open(name, compression="infer") as file:
        written = pd.read_parquet(file) if "parquet" in name else pd.read_csv(file, sep="\t" if "tsv" in name else ",")
    pd.testing.assert_frame_equal(written, patients[["echo", "dose", "ward", "outcome"]])
    filesystem, path = fsspec.url_to_fs(name)
    assert {Path(entry).name for entry in filesystem.ls(str(Path(path).parent), detail=False)} <= {
        "p.parquet",
        Path(path).name,
    }
    filesystem.rm(path)


def test_one_file_replaces_neither_its_source_nor_an_earlier_output_if_it_fails(run, patients):
    assert "is being read" in run("select p.parquet --target outcome --output p.parquet --overwrite", 2).err
    assert "the same file" in run("select p.parquet --target outcome --output o.csv --names o.csv", 2).err
    Path("o.csv").write_text("earlier")
    patients.assign(blob=b"\xff", tags=[[0.5]] * 600).to_parquet("p.parquet")
    for name, other in (("blob", "tags"), ("tags", "blob")):
        command = f"select p.parquet --target outcome --keep {name} --exclude {other} --output o.csv --overwrite"
        assert f"Column '{name}'" in run(command, 2).err
    assert Path("o.csv").read_text() == "earlier"
    assert {file.name for file in Path().iterdir()} == {"p.parquet", "o.csv"}


def test_a_spreadsheet_runs_nothing_in_the_output(run, patients):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "-", "-1.5", "fine"]
    patients.assign(**{"=note": notes * 100}).to_parquet("p.parquet")
    assert "In '=note', text" in run("select p.parquet --target outcome --keep =note --output o.csv").err
    assert pd.read_csv("o.csv")["'=note"][:6].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", "-", "-1.5", "fine"]


def test_packed_features_have_their_names_beside_them(run, corpus):
    flags, words = corpus
    for output, names in (("folder", "folder/_features.txt"), ("one.parquet", "one.features.txt")):
        run(f"rank {flags} --output {output}")
        assert Path(names).read_text().splitlines() == words.tolist()
        assert pq.read_table(output).column_names == ["features", "topic"]
        assert dfs.read(output, target="topic").feature_names == words.tolist()
    run(f"rank {flags} --output folder --overwrite --plain-columns")
    run(f"rank {flags} --output one.csv")
    assert not Path("folder/_features.txt").exists()
    for plain in (pd.read_parquet("folder"), pd.read_csv("one.csv")):
        assert plain[words].to_numpy().tolist() == (np.arange(90)[:, None] % 3 == np.arange(150) % 3).tolist()


@pytest.mark.parametrize("file", ["s.parquet", "s.csv"])
def test_patterns(run, file):
    names = ["seo_a", "seo_b", "id_1", "id_2", "a[0]", "a0", "y"]
    frame = pd.DataFrame(dict.fromkeys(names, [0, 1] * 10)).assign(id_1="007")
    frame.to_parquet(file) if "parquet" in file else frame.to_csv(file, index=False)
    data = dfs.read(file, target="y", exclude="seo_*", keep="id_?")
    assert data.feature_names == ["a[0]", "a0"]
    assert data.to_pandas()["id_1"][0] == "007"
    assert dfs.read(file, target="y", columns=["a[*]", "*_b"]).feature_names == ["a[0]", "seo_b"]
    assert "no column 'sea_*'" in run(f"rank {file} --target y --exclude sea_*", 2).err
