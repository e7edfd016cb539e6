"""The manual's Python snippets and the examples run."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from bed_reader import to_bed
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from sklearn.datasets import dump_svmlight_file

import dfs
from dfs.cli import main

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests/reference"


def run_commands(snippet, capsys):
    """`make` and `pip` are how the tests themselves are set up. The command on S3 runs in test_storage.py."""
    for line in snippet.splitlines():
        if line.startswith(("make ", "pip ", "dfs select s3://")):
            continue
        command, _, file = line.partition(" > ")
        program, *words = shlex.split(command, comments=True)
        capsys.readouterr()
        with pytest.raises(SystemExit) as left:
            main(words)
        assert (program, left.value.code) == ("dfs", 0), capsys.readouterr().err
        if file:
            Path(file).write_text(capsys.readouterr().out)


def write_tables(patients):
    cohort = patients.rename(columns={"outcome": "class"})
    cohort.to_csv("table.csv", index=False)
    for folder in ("cohort", "new-cohort"):
        Path(folder).mkdir()
        cohort.assign(id=np.arange(600) % 200).to_parquet(f"{folder}/part.parquet")
    posts = patients.assign(body="In the " + patients["ward"] + " wing", topic=patients["outcome"])[["body", "topic"]]
    for name in ("posts.parquet", "new-posts.parquet"):
        posts.to_parquet(name)
    posts.to_json("posts.jsonl", orient="records", lines=True)


def write_genotypes(patients):
    calls, ill = (
        (patients[["dose", "noise"]] > 0).to_numpy(float, copy=True),
        np.where(patients["outcome"] == "ill", 2, 1),
    )
    calls = np.hstack([calls, np.random.default_rng(0).binomial(2, 0.3, (600, 300))])
    for name in ("cohort.bed", "chr1.bed"):
        to_bed(name, calls, {"pheno": ill.astype(str)})
    patients.assign(IID=[f"iid{n + 1}" for n in range(600)], height=patients["dose"]).to_csv("traits.tsv", sep="\t")
    for file in REFERENCE.glob("exports/cohort.*"):
        shutil.copy(file, file.name.replace("cohort", "calls"))
    people = pd.read_csv(REFERENCE / "plink/cohort.fam", sep=r"\s+", usecols=[0, 1], names=["FID", "IID"])
    people.assign(height=np.random.default_rng(0).normal(size=len(people))).to_csv("people.tsv", sep="\t", index=False)


def write_expression(patients):
    shutil.copy(REFERENCE / "h5ad/cells.h5ad", ".")
    samples = patients[:60].rename(index="s{}".format, columns={"outcome": "class"})
    samples[["dose", "noise"]].T.to_csv("genes.csv")
    samples["class"].to_csv("samples.csv", index_label="sample")


def write_other_formats(patients):
    table = patients[["dose", "noise"]].fillna(0).assign(**{"class": (patients["outcome"] == "ill").astype(int)})
    table.to_excel("table.xlsx", index=False)
    header = "@relation r\n@attribute dose real\n@attribute noise real\n@attribute class {0,1}\n@data\n"
    Path("table.arff").write_text(header + table.to_csv(header=False, index=False))
    dump_svmlight_file(table[["dose", "noise"]], table["class"], "table.svm")
    rows = pa.table(table)
    write_deltalake("delta-table", rows)
    with SqlCatalog("lake", uri="sqlite:///:memory:") as catalog:
        catalog.create_namespace("lake")
        catalog.create_table("lake.table", rows.schema, Path("iceberg-table").absolute().as_uri()).append(rows)


@pytest.mark.filterwarnings("always::UserWarning")
@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_snippets_run_and_links_lead_somewhere(page, patients, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for write in (write_tables, write_genotypes, write_expression, write_other_formats):
        write(patients)
    text, names = page.read_text(encoding="utf-8"), {}
    for language, snippet in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        assert language in ("python", "sh")
        exec(snippet, names) if language == "python" else run_commands(snippet, capsys)
    for file, heading in re.findall(r"\]\(([\w/.-]+\.md)(?:#([\w-]+))?\)", text):
        linked = (page.parent / file).read_text(encoding="utf-8").lower()
        assert not heading or heading in [title.replace(" ", "-") for title in re.findall(r"^#+ (.*)", linked, re.M)]


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in dfs.__all__ if f"# `{name}" not in reference] == []


def test_demo():
    done = subprocess.run([sys.executable, ROOT / "examples/demo.py"], capture_output=True, text=True, check=True)
    assert "of 30 features" in done.stdout
    assert "redundant with" in done.stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("text", ["not great", "Accuracy on new reviews"]),
        ("genotypes", ["redundant with rs400", "assay failed: relevance not significant", "Of 5,000 variants"]),
    ],
)
def test_examples(name, expected, capsys):
    runpy.run_path(ROOT / f"examples/{name}.py")
    printed = capsys.readouterr().out
    assert [text for text in expected if text not in printed] == []
