"""Every format of genotypes gives what the .bed does. PLINK 2 wrote the files."""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import dask
import fsspec
import numpy as np
import pandas as pd
import pytest

import dfs
from dfs.data.dataset import roles_of
from dfs.data.variants import variants_of

from tests.shared import real

PLINK = Path(__file__).parents[1] / "reference/plink"
EXPORTS = Path(__file__).parents[1] / "reference/exports"
FILES = ["cohort.vcf.gz", "cohort.bcf", "cohort.pgen", "cohort.bgen"]
NAN = np.nan


def copies(data):
    return data.to_pandas()[data.feature_names].astype(float)


def variants(data):
    return variants_of(roles_of(data).features)


@pytest.fixture(scope="module")
def traits():
    people = pd.read_csv(PLINK / "cohort.fam", sep=r"\s+", header=None, dtype=str)
    calls = copies(dfs.read(PLINK / "cohort.bed", keep="phenotype")).fillna(1)
    height = calls.iloc[:, 3] + np.random.default_rng(0).normal(size=len(calls))
    return pd.DataFrame({"FID": people[0], "IID": people[1], "sex": people[4], "height": height})[::-1]


@pytest.mark.parametrize("cells", [3000, 10**7])
@pytest.mark.parametrize("name", [*FILES, "plain.vcf", "gzip.vcf.gz", "old.bgen"])
def test_the_scores_of_the_bed(name, cells, traits, tmp_path):
    path = EXPORTS / name
    if not path.exists():
        text = gzip.decompress((EXPORTS / "cohort.vcf.gz").read_bytes()).replace(b"\n", b"\r\n")
        (path := tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    options = {"phenotypes": traits, "target": "height", "min_maf": 0.1, "n_components": 2}
    expected = dfs.read(PLINK / "cohort.bed", **options)
    with dask.config.set({"dfs.block-cells": cells}):
        data = dfs.read(path, **options, **{"ref_first": True} if name == "old.bgen" else {})
        pd.testing.assert_frame_equal(dfs.score(data), dfs.score(expected))
        pd.testing.assert_frame_equal(copies(data), copies(expected))
    pd.testing.assert_frame_equal(variants(data), variants(expected))


@pytest.mark.parametrize("name", FILES)
def test_some_samples_and_variants_on_a_cluster(name, cluster):
    whole = dfs.read(EXPORTS / name, keep="phenotype")
    frame = whole.to_pandas()
    columns = whole.feature_names[40::-7]
    with dask.config.set(scheduler=cluster):
        some = dfs.read(EXPORTS / name, samples=frame["IID"][::-3], columns=columns, keep="phenotype")
        assert copies(some).equals(frame[columns][2::3].astype(float).reset_index(drop=True))


@pytest.mark.parametrize("name", ["cohort.vcf.gz", "cohort.bcf", "cohort.bgen"])
def test_in_a_store(name):
    store = fsspec.filesystem("memory")
    store.pipe(f"/genes/{name}", (EXPORTS / name).read_bytes())
    assert copies(dfs.read(f"memory://genes/{name}")).equals(copies(dfs.read(EXPORTS / name)))
    store.rm("/genes", recursive=True)


@pytest.mark.parametrize("name", ["awkward.vcf", "awkward.pgen"])
def test_several_alleles_deletions_half_calls_and_haploid_ones(name):
    with dask.config.set({"dfs.block-cells": 5}):
        data = dfs.read(EXPORTS / name)
        found = copies(data)
    assert data.to_pandas()["IID"].tolist() == list("bacde")
    expected = {
        "three@1:10:C:A": [1, 1, 0, 0, NAN],
        "three@1:10:G:A": [0, 1, 2, 1, NAN],
        "1:20:A:ATTTTT": [1, 2, 0, NAN, NAN],
        "none": [0, 0, 0, NAN, 0],
        "haploid": [0, 2, 1, NAN, 2],
    }
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected, dtype=float))


@pytest.mark.parametrize("name", ["imputed.vcf", "imputed.pgen", "imputed.bgen"])
def test_dosages_are_numbers_and_count_one_allele(name):
    expected = {"rare": [0.25, 0.9, 0.05, NAN, 0], "common": [1.8, 1.5, 2, 1.95, 1], "typed": [2, 1, 0, NAN, 1]}
    data = dfs.read(EXPORTS / name)
    pd.testing.assert_frame_equal(copies(data), pd.DataFrame(expected), atol=1e-6)
    assert variants(data)["counted_allele"].tolist() == ["C", "T", "A"]
    assert dfs.read(EXPORTS / name, min_maf=0.17, min_call_rate=0.9).feature_names == ["common"]


def test_calls_in_place_of_dosages():
    np.testing.assert_equal(
        copies(dfs.read(EXPORTS / "imputed.vcf", dosages=False))["common"].values, [2, NAN, 2, 2, 1]
    )
    assert copies(dfs.read(EXPORTS / "imputed.pgen", dosages=False))["common"].isna().sum() == 2


def test_a_selection_counts_its_allele_in_any_format(tmp_path):
    first = dfs.read(EXPORTS / "imputed.vcf")
    ranker = dfs.Ranker().fit(first, [0, 1, 0, 1, 1])
    swapped = dfs.read(EXPORTS / "imputed.bgen", ref_first=True)
    assert copies(swapped)["common"][0] == pytest.approx(0.2)
    assert copies(ranker.transform(swapped)).equals(copies(first))


def test_the_phenotype_and_the_sex_lie_beside_the_genotypes(tmp_path):
    shutil.copy(EXPORTS / "imputed.bgen", tmp_path)
    rows = ["ID_1 ID_2 missing sex age ill", "0 0 0 D C B", *map("0 {} 0 {} 40.5 {}".format, "bacde", "12120", "0110.")]
    (tmp_path / "imputed.sample").write_text("\n".join(rows).replace(" .", " NA"))
    for suffix in ("pgen", "pvar"):
        shutil.copy(EXPORTS / f"imputed.{suffix}", tmp_path)
    rows = ["#IID\tSEX\till\tage", *map("{}\t{}\t{}\t40.5".format, "bacde", "12120", "12210")]
    (tmp_path / "imputed.psam").write_text("\n".join(rows))
    for name in ("imputed.bgen", "imputed"):
        frame = dfs.read(tmp_path / name, keep=["sex", "age"]).to_pandas().fillna(-1)
        assert frame[["sex", "age", "phenotype"]].to_dict("list") == {
            "sex": [1, 2, 1, 2, -1],
            "age": [40.5] * 5,
            "phenotype": [1, 2, 2, 1, -1],
        }
    (tmp_path / "other.sample").write_text("ID_1 ID_2\n0 0\n" + "".join(f"0 {name}\n" for name in "abcde"))
    with pytest.raises(ValueError, match="not the 5 of the .sample file, in its order"):
        dfs.read(tmp_path / "imputed.bgen", sample_file=tmp_path / "other.sample")


def test_no_ids_are_made_up(tmp_path):
    shutil.copy(EXPORTS / "old.bgen", tmp_path)
    with pytest.raises(ValueError, match="old.bgen' has no sample ids"):
        dfs.read(tmp_path / "old.bgen")


@pytest.mark.parametrize("kept", [0.5, 0.9, -1, -28, 10, 0])
@pytest.mark.parametrize("name", [*FILES, "cohort.pvar", "cohort.psam", "awkward.vcf"])
def test_a_file_that_is_cut_short_is_an_error(name, kept, tmp_path):
    for file in EXPORTS.glob(name.split(".")[0] + ".*"):
        shutil.copy(file, tmp_path)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole)) if 0 < kept < 1 else kept])
    if kept == -1 and name.endswith((".pvar", ".psam")):  # Only the last line feed is gone.
        assert dfs.read(tmp_path / name).n_rows == 600
        return
    with pytest.raises(ValueError, match=name.split(".")[0] + r"\."):
        dfs.read(tmp_path / name).to_pandas()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t0|1\t1|1", "\t1|1", "line 5: there are 13 fields, where 14"),
        ("0|1", "0|x", "Cannot read .* as VCF"),
        ("0|1", "0/1/1", "calls of 3 alleles at chr1:20"),
        ("GT\t0|1", "XX\t0|1", "neither GT nor"),
    ],
)
def test_a_malformed_vcf(old, new, message, tmp_path):
    (tmp_path / "t.vcf").write_text((EXPORTS / "awkward.vcf").read_text().replace(old, new))
    with pytest.raises(ValueError, match=message) as raised:
        dfs.read(tmp_path / "t.vcf").to_pandas()
    assert "t.vcf" in str(raised.value)


def test_a_file_for_each_chromosome_beside_its_index(tmp_path):
    lines = (EXPORTS / "awkward.vcf").read_text().splitlines(keepends=True)
    (tmp_path / "chr2.vcf").write_text("".join(lines[:5]))
    (tmp_path / "chr10.vcf").write_text("".join(lines[:3] + lines[5:]) + "\n")
    (tmp_path / "chr2.vcf.tbi").touch()
    assert copies(dfs.read(tmp_path)).equals(copies(dfs.read(EXPORTS / "awkward.vcf")))


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [
        ("exports/cohort.bcf", "cyvcf2", "genetics"),
        ("exports/cohort.pgen", "pgenlib", "genetics"),
        ("exports/cohort.bgen", "bgen", "genetics"),
        ("h5ad/cells.h5ad", "h5py", "h5ad"),
    ],
)
def test_a_missing_extra_is_named(name, library, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ValueError, match=rf"{name}' needs {library}.*pip install 'dfs\[{extra}\]'"):
        dfs.read(EXPORTS.parent / name)


@pytest.mark.skipif(not shutil.which("plink2"), reason="PLINK 2 is not installed")
@pytest.mark.parametrize(
    ("flags", "suffix"), [("--export vcf bgz", "vcf.gz"), ("--make-pgen", "pgen"), ("--export bgen-1.2", "bgen")]
)
def test_hapmap(flags, suffix, tmp_path):
    bed = real("genetics/hapmap3.bed")
    subprocess.run(
        ["plink2", "--bfile", bed.with_suffix(""), *flags.split(), "--out", tmp_path / "h"],
        check=True,
        capture_output=True,
    )
    people = pd.read_csv(bed.with_suffix(".fam"), sep=" ", header=None, usecols=[0, 1, 4], names=["FID", "IID", "y"])
    scores, expected = (dfs.score(dfs.read(path, phenotypes=people)) for path in (tmp_path / f"h.{suffix}", bed))
    assert scores.equals(expected)
