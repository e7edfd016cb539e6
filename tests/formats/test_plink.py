"""PLINK sets, written by bed-reader."""

import dask
import fsspec
import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

import dfs

from tests.formats.test_csv import values

N_PEOPLE, N_VARIANTS = 203, 30
IDS = [f"{n:03}" for n in range(N_PEOPLE)]
NAMES = [f"rs{n}" for n in range(N_VARIANTS)]


@pytest.fixture
def cohort(tmp_path):
    """rs3 is a cause, and rs8 was mostly not called in the cases."""
    rng = np.random.default_rng(0)
    X = rng.binomial(2, np.linspace(0.02, 0.98, N_VARIANTS), (N_PEOPLE, N_VARIANTS)).astype(float)
    y = 1 + (X[:, 3] + rng.normal(0, 0.3, N_PEOPLE) > 0.4)
    X[rng.random(X.shape) < 0.03] = np.nan
    X[(y == 2) & (rng.random(N_PEOPLE) < 0.7), 8] = np.nan
    write(tmp_path / "all.bed", X, y)
    return pd.DataFrame(X, columns=NAMES), y


def write(path, X, y, **properties):
    people = {"fid": ["f"] * len(X), "iid": IDS[: len(X)], "sex": 1 + np.arange(len(X)) % 2, "pheno": list(map(str, y))}
    to_bed(path, np.array(X, float), people | {"sid": NAMES[: np.shape(X)[1]]} | properties)


@pytest.mark.parametrize("cells", [500, 10**6])
def test_calls_and_scores_are_those_of_the_twin(cohort, tmp_path, cells):
    X, y = cohort
    with dask.config.set({"dfs.block-cells": cells}):
        data = dfs.read(tmp_path / "all")
        pd.testing.assert_frame_equal(dfs.score(data), dfs.score(X, y, missing="spread"))
        data.to_parquet(tmp_path / "out")
    expected = pd.concat([pd.DataFrame({"FID": "f", "IID": IDS}), X.astype("Int8")], axis=1).assign(phenotype=y)
    pd.testing.assert_frame_equal(data.to_pandas(), expected, check_dtype=False)
    assert values(dfs.read(tmp_path / "out")) == values(data)


def test_a_set_for_each_chromosome(cohort, tmp_path, cluster):
    X, y = cohort
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets/chr2.log").touch()
    for number, part in {2: X.iloc[:, :11], 10: X.iloc[:, 11:]}.items():
        write(tmp_path / f"sets/chr{number}.bed", part, y, sid=list(part))
    with dask.config.set(scheduler=cluster):
        for path in (tmp_path / "sets", tmp_path / "sets/*.bed", [tmp_path / "sets/chr2", tmp_path / "sets/chr10.fam"]):
            pd.testing.assert_frame_equal(dfs.score(dfs.read(path)), dfs.score(X, y, missing="spread"))
    fsspec.filesystem("memory").put(f"{tmp_path}/sets", tmp_path.name, recursive=True)
    picked = dfs.read(f"memory://{tmp_path.name}", columns=["rs20", "rs4", "rs2"])
    np.testing.assert_array_equal(picked, X[["rs20", "rs4", "rs2"]])
    write(tmp_path / "sets/chr11.bed", X[::-1], y[::-1], iid=IDS[::-1])
    with pytest.raises(ValueError, match="same samples in the same order"):
        dfs.read(tmp_path / "sets")


def test_0_and_minus_9_are_unlabelled(tmp_path):
    write(tmp_path / "p.bed", [[0], [2], [2], [0]], [1, 2, 0, -9])
    data = dfs.read_plink(tmp_path / "p.bed")
    assert values(data)["phenotype"] == [1, 2, None, None]
    with pytest.warns(UserWarning, match="2 of 4 rows have no label"):
        assert dfs.score(data)["su"].tolist() == [1]


def test_a_quantitative_trait(tmp_path):
    write(tmp_path / "p.bed", [[0], [0], [2], [2], [1]], [-1.5, 0, 2.5, 3, -9])
    assert values(dfs.read_plink(tmp_path / "p"))["phenotype"] == [-1.5, 0, 2.5, 3, None]
    with pytest.warns(UserWarning, match="1 of 5 rows"):
        assert dfs.score(dfs.read_plink(tmp_path / "p"), measures="glm_effect").iloc[0, 0] == pytest.approx(1.75)
    with pytest.warns(UserWarning, match="1 of 5 rows"):
        assert dfs.score(dfs.read_plink(tmp_path / "p", target_bins=2))["su"].tolist() == [1]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("FID IID  bmi\nf 002 30.5\nf 999 1\nf 000 20\nf 001 -9\n", {}),
        ("#IID\tage\tbmi\n002\t1\t30.5\n000\t1\t20\n001\t1\tNA\n", {"target": "bmi"}),
        ("\ufeffbmi;person\r\n30,5;002\r\n20;000\r\n", {"sample_id": "person"}),
        ("f 002\t30.5\nf 000\t20\n", {}),
        ("g 999 18\nf 002 30.5\nf 001 na\nf 000 20\n", {}),
        ("FID IID bmi\nf 002 30.5\nf 001 NAN\nf 000 20\n", {}),
        ("FID IID bmi\nf\t002\t30.5\nf\t000\t20\n", {}),
        (pd.DataFrame({"bmi": [30.5, 20]}, index=pd.Index(["002", "000"], name="IID")), {}),
    ],
)
def test_phenotypes_are_joined_by_id(tmp_path, text, options):
    write(tmp_path / "p.bed", [[0], [1], [2]], [1, 1, 1])
    if isinstance(text, str):
        tables = [tmp_path / "traits.txt"]
        tables[0].write_bytes(text.encode())
    else:
        text.to_parquet(tmp_path / "traits.parquet")
        tables = [text, tmp_path / "traits.parquet"]
    for table in tables:
        found = values(dfs.read_plink(tmp_path / "p", phenotypes=table, **options))
        assert list(found.values()) == [["f"] * 3, IDS[:3], [0, 1, 2], [20, None, 30.5]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"IID": ["x"], "y": [1]}, "No id in the phenotypes' column 'IID'"),
        ({"IID": ["000", "000"], "y": [1, 2]}, "repeat in the phenotypes: '000'"),
        ({"IID": [], "y": []}, "no row with an id"),
        ({"who": ["000"], "y": [1]}, "sample_id="),
    ],
)
def test_phenotypes_that_do_not_join(cohort, tmp_path, table, message):
    with pytest.raises(ValueError, match=message):
        dfs.read_plink(tmp_path / "all", phenotypes=pd.DataFrame(table))


def test_ids_that_repeat_are_joined_with_their_families(tmp_path):
    write(tmp_path / "p.bed", [[0], [1], [2]], [1, 1, 1], fid=["a", "b", "b"], iid=["1", "1", "2"])
    table = pd.DataFrame({"FID": ["b", "a", "b"], "IID": [1, 1, 2], "y": [0, 1, 2]})
    assert values(dfs.read_plink(tmp_path / "p", phenotypes=table, zero_phenotype="value"))["y"] == [1, 0, 2]
    assert values(dfs.read_plink(tmp_path / "p", samples=[("b", "1")]))["rs0"] == [1]


def test_variant_names_are_made_unique(tmp_path):
    variants = {
        "chromosome": ["1"] * 6,
        "bp_position": [1, 2, 3, 4, 5, 5],
        "allele_1": ["A"] * 6,
        "allele_2": ["G"] * 6,
    }
    write(tmp_path / "p.bed", np.zeros((2, 6)), [1, 2], sid=["rs1", ".", "rs2", "rs2", ".", "."], **variants)
    names = ["rs1", "1:2:A:G", "rs2@1:3:A:G", "rs2@1:4:A:G", "1:5:A:G#1", "1:5:A:G#2"]
    assert dfs.read_plink(tmp_path / "p").feature_names == names


@pytest.mark.parametrize("cells", [500, 10**6])
def test_filters(cohort, tmp_path, cells):
    X, y = cohort
    rows = np.flatnonzero((np.arange(N_PEOPLE) % 3 > 0) & (np.arange(N_PEOPLE) % 2 == 1))
    frequency = X.iloc[rows].mean() / 2
    expected = X.iloc[rows].loc[:, frequency.between(0.1, 0.9) & (X.iloc[rows].notna().mean() >= 0.96)]
    listed = ["gone", *(name for n, name in enumerate(IDS) if n % 3)][::-1]
    with dask.config.set({"dfs.block-cells": cells}), pytest.warns(UserWarning, match="not in the data: 'gone'"):
        data = dfs.read_plink(
            tmp_path / "all", samples=listed, filters=[("sex", "==", 2)], min_maf=0.1, min_call_rate=0.96
        )
        pd.testing.assert_frame_equal(dfs.score(data), dfs.score(expected, y[rows], missing="spread"))
    assert values(data)["IID"] == [IDS[row] for row in rows]
    assert 5 < data.n_features < 25


def test_relevance_from_missing_calls_is_flagged(cohort, tmp_path):
    data = dfs.read_plink(tmp_path / "all")
    reasons = dfs.CFS(missing="separate").fit(data).explain()["reason"]
    assert reasons[reasons.str.contains("mostly from which values are missing")].index.tolist() == ["rs8"]
    assert not dfs.CFS().fit(data).explain()["reason"].str.contains("missing").any()


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bed", lambda data: data[:-1], "it is cut short"),
        (".bed", lambda data: data[:2] + b"\0" + data[3:], "sample by sample"),
        (".bed", lambda data: b"chr1\t1\t2\n", "not a PLINK 1 .bed"),
        (".bim", lambda data: data.split(b"\n", 1)[1], "of another set"),
        (".fam", lambda data: data.replace(b"002", b"0 2"), "all.fam', line 3: there are 7 fields"),
        (".fam", lambda data: data.replace(b"f ", b""), "line 1: there are 5 fields, where 6 are expected. Write 0"),
        (".fam", lambda data: data.replace(b"\n", b"x\n", 1), "all.fam', line 1: the phenotype"),
    ],
)
def test_damaged_sets(cohort, tmp_path, suffix, damage, message):
    path = tmp_path / f"all{suffix}"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        dfs.read_plink(tmp_path / "all")
    path.unlink()
    with pytest.raises(FileNotFoundError):
        dfs.read_plink(tmp_path / "all")


@pytest.mark.parametrize("mark", ["-9", "NONE", "na", "NA"])
def test_missing_marks_among_words(tmp_path, mark):
    """PLINK 2 takes only the capitals NONE for missing."""
    words = ["severe", mark, "none"]
    write(tmp_path / "p.bed", [[0], [1], [2]], words)
    assert values(dfs.read_plink(tmp_path / "p"))["phenotype"] == ["severe", None, "none"]
    table = pd.DataFrame({"IID": IDS[:3], "y": words})
    table.to_csv(tmp_path / "traits.csv", index=False)
    for given in (table, table.astype({"y": "category"}), tmp_path / "traits.csv"):
        assert values(dfs.read_plink(tmp_path / "p", phenotypes=given))["y"] == ["severe", None, "none"]


@pytest.mark.parametrize("kind", [int, float, str])
def test_a_table_of_0_1_and_2_is_ambiguous(tmp_path, kind):
    write(tmp_path / "p.bed", [[0], [1], [2]], [0, 1, 2])
    zero, one, two = codes = [kind(code) for code in range(3)]
    table = pd.DataFrame({"IID": IDS[:3], "y": codes, "children": [0, 1, 2]})

    def read(**options):
        return values(dfs.read_plink(tmp_path / "p", phenotypes=table, target="y", **options))

    with pytest.raises(ValueError, match="'y' holds 0, 1 and 2.*zero_phenotype='missing'.*zero_phenotype='value'"):
        read()
    found = read(zero_phenotype="missing", keep=["children"])
    assert (found["y"], found["children"]) == ([None, one, two], [0, 1, 2])
    found = read(zero_phenotype="value", keep=["phenotype"])
    assert (found["y"], found["phenotype"]) == (codes, [None, 1, 2])
    assert read(filters=[("y", "!=", zero)])["y"] == [one, two]


def test_a_table_of_0_and_1_has_two_classes(tmp_path):
    write(tmp_path / "p.bed", [[0], [1], [2]], [0, 1, 0])  # which is not the target, so it earns no warning
    table = pd.DataFrame({"IID": IDS[:3], "y": [0, 1, 1]})
    assert values(dfs.read_plink(tmp_path / "p", phenotypes=table))["y"] == [0, 1, 1]


def test_a_fam_of_0_and_1_is_never_fitted_by_a_guess(tmp_path):
    write(tmp_path / "p.bed", [[0], [0], [2], [2]], [0, 0, 1, 1])
    with pytest.warns(UserWarning, match="has no cases.*zero_phenotype='value'"):
        controls = dfs.read_plink(tmp_path / "p")
    assert values(controls) == values(dfs.read_plink(tmp_path / "p", zero_phenotype="missing"))
    assert values(controls)["phenotype"] == [None, None, 1, 1]
    with pytest.raises(ValueError, match="only one class"):
        dfs.score(controls)
    assert dfs.score(dfs.read_plink(tmp_path / "p", zero_phenotype="value"))["su"].tolist() == [1]


def test_a_header_that_names_no_ids_is_not_taken_for_a_sample(tmp_path):
    write(tmp_path / "p.bed", [[0], [1]], [1, 1])
    (tmp_path / "traits.txt").write_text("family person bmi\nf 000 20\nf 001 30\n")
    with pytest.raises(ValueError, match="sample_id="):
        dfs.read_plink(tmp_path / "p", phenotypes=tmp_path / "traits.txt")


@pytest.mark.parametrize("further", ["", " 7.5", " 7.5 1 2 3 NA"])
def test_a_fam_as_plink_2_reads_it(tmp_path, further):
    """The expected values are those that plink2 2.00a3.5 writes with --make-pgen."""
    write(tmp_path / "p.bed", [[0]] * 8, [1] * 8)
    rows = zip(IDS, "MFmf12U0", ["1", "2", "NA", "na", "nan", "NAN", "0", "-9"], strict=False)
    (tmp_path / "p.fam").write_text("".join(f"f {own} 0 0 {sex} {status}{further}\n" for own, sex, status in rows))
    found = values(dfs.read_plink(tmp_path / "p", keep=["sex"]))
    assert found["sex"] == [1, 2, 1, 2, 1, 2, None, None]
    assert found["phenotype"] == [1, 2, *[None] * 6]


@pytest.mark.parametrize("line", ["1 {} {} A G\n", "1 {} 0.5 {} A G\n", "1 {} -1 {} A G note\n"])
def test_a_bim_as_plink_2_reads_it(tmp_path, line):
    """It may lack the distance, and a variant at a negative position is left out."""
    sets = {"chr1": [("rs1", -10), (".", 20), ("rs1", 0)], "chr2": [("rs4", 40), ("rs5", -1), ("rs6", 60)]}
    for name, variants in sets.items():
        write(tmp_path / f"{name}.bed", [[0, 1, 2], [1, 2, 0]], [1, 2])
        (tmp_path / f"{name}.bim").write_text("".join(line.format(*variant) for variant in variants))
    data = dfs.read_plink(tmp_path)
    assert data.feature_names == ["1:20:A:G", "rs1", "rs4", "rs6"]
    assert np.asarray(data).tolist() == [[1, 2, 0, 2], [2, 0, 1, 0]]
    assert dfs.read_plink(tmp_path, min_maf=0.3).feature_names == ["rs1", "rs6"]


@pytest.mark.parametrize("measure", ["info_gain", "p_value", "relieff", "svm", "forest", "rule_quality"])
def test_an_assay_that_fails_in_the_cases_is_no_cause(tmp_path, measure):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (N_PEOPLE, 12)).astype(float)
    y = 1 + (X[:, 3] + rng.normal(0, 0.7, N_PEOPLE) > 0.6)
    X[(y == 2) & (rng.random(N_PEOPLE) < 0.8), 8] = np.nan
    write(tmp_path / "all.bed", X, y)
    data = dfs.read(tmp_path / "all.bed")
    assert dfs.Ranker(measure=measure, k=1).fit(data).get_feature_names_out().tolist() == ["rs3"]
    assert dfs.CFS().fit(data).get_feature_names_out().tolist() == ["rs3"]
    assert "rs8" in dfs.CFS(missing="separate").fit(data).get_feature_names_out()


def test_only_calls_are_spread_by_default(cohort, tmp_path):
    _, y = cohort
    table = pd.DataFrame({"IID": IDS, "ill": y == 2, "test": np.where(y == 2, np.nan, np.arange(N_PEOPLE) % 3 + 3)})
    data = dfs.read(tmp_path / "all.bed", phenotypes=table, target="ill", columns=["test", "rs3", "rs8"])
    scores = dfs.score(data)
    pd.testing.assert_frame_equal(scores[:1], dfs.score(data, missing="separate")[:1])
    pd.testing.assert_frame_equal(scores[1:], dfs.score(data, missing="spread")[1:])
    assert scores.loc["test", "info_gain"] > 0.9
