import json
import os
import pty
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import click
import pandas as pd
import pyarrow.parquet as pq
import pytest
from bed_reader import to_bed

import dfs
from dfs.cli import cli
from dfs.cli.evaluate import METRICS
from dfs.cli.select import select

STORED = Path(__file__).parents[1] / "stored"
EXPLAINED = ["relevance", "reason", "flags"]

pytestmark = pytest.mark.filterwarnings("always::UserWarning")


def explained(printed):
    return {name: {field: entry[field] for field in EXPLAINED} for name, entry in printed["features"].items()}


def test_stepwise_takes_its_flags_and_prints_its_curve(run, patients):
    patients.assign(family=patients.index // 3).to_parquet("p.parquet")
    words = "p.parquet --target outcome --method stepwise --groups family --model linear --cv 2 --tolerance 0.05"
    printed = json.loads(run(f"select {words} --json").out)
    assert sorted(printed["order"]) == printed["selected"] == ["dose", "ward"]
    assert [step["feature"] for step in printed["curve"]][:2] == printed["order"]
    assert (printed["n_features"], printed["options"]["cv"]) == (5, 2)
    assert "stepwise" in run(f"evaluate {words} --folds 2").out
    assert "--groups does not apply" in run("select p.parquet --target outcome --groups family", 2).err
    assert "--model does not apply" in run("select p.parquet --target outcome --model trees", 2).err


def test_select_says_what_it_kept_and_why(run):
    out, err = run("select p.parquet --target outcome")
    assert out.startswith("Kept 2 of 5 features for 'outcome', from 600 rows: merit ")
    assert "redundant with dose" in out
    assert not err


def test_a_selection_is_stored_and_applied(run, patients):
    out, _ = run("select p.parquet --target outcome --keep visits --json --names names.txt --output reduced")
    assert json.loads(out)["selected"] == Path("names.txt").read_text().splitlines() == ["dose", "ward"]
    pd.testing.assert_frame_equal(pd.read_parquet("reduced"), patients[["visits", "dose", "ward", "outcome"]])

    Path("selection.json").write_text(out)
    run("apply selection.json p.parquet --output again")
    pd.testing.assert_frame_equal(pd.read_parquet("again"), pd.read_parquet("reduced"))
    patients[["ward", "noise", "dose"]].to_parquet("new.parquet")
    assert json.loads(run("apply selection.json new.parquet --output again --overwrite --json").out)["n_rows"] == 600
    pd.testing.assert_frame_equal(pd.read_parquet("again"), patients[["dose", "ward"]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_version_1_stored_still_opens(run, encoding):
    """Never rewrite these files: they stand for what users have stored."""
    Path("selection.json").write_text((STORED / "selection-1.json").read_text(), encoding)
    run(f"apply selection.json {STORED / 'reduced-1'} --output out")
    expected = pd.DataFrame({"id": list("abcd"), "dose": [0.5, None, 2.5, 3.5], "outcome": list("nnyy")})
    pd.testing.assert_frame_equal(pd.read_parquet("out"), expected)


def test_rank(run, patients):
    expected = dfs.score(patients.drop(columns="outcome"), patients["outcome"])["chi2"].sort_values(ascending=False)
    command = "rank p.parquet --target outcome --measure chi2"
    assert list(json.loads(run(f"{command} --json").out)["scores"].items()) == list(expected.items())
    lines = run(f"{command} --top 2 --output top --names top.txt").out.splitlines()
    assert [line.split()[1] for line in lines[1:]] == Path("top.txt").read_text().split() == list(expected.index[:2])
    assert set(pd.read_parquet("top")) == {*expected.index[:2], "outcome"}


def test_every_option_has_a_flag():
    flags = {parameter.name for parameter in select.params}
    assert (
        flags
        >= dfs.CFS().get_params().keys() | dfs.Ranker().get_params().keys() | dfs.Discretizer().get_params().keys()
    )


@pytest.mark.parametrize(
    ("flags", "selector"),
    [
        ("--preset weka --no-locally-predictive", dfs.CFS.weka(locally_predictive=False)),
        ("--preset hall1998 --n-bins 3", dfs.CFS.hall1998(discretizer__n_bins=3)),
        ("--redundancy-weight 0 --search backward", dfs.CFS(redundancy_weight=0, search="backward")),
        ("--method ranker -k 1 --missing spread", dfs.Ranker(k=1, missing="spread")),
        ("--nominal-column visits", dfs.CFS(discretizer=dfs.Discretizer(nominal=["visits"]))),
    ],
)
def test_flags_reach_the_selector(run, patients, flags, selector):
    printed = json.loads(run(f"select p.parquet --target outcome --json {flags}").out)
    selector.fit(patients.drop(columns="outcome"), patients["outcome"])
    assert explained(printed) == selector.explain().query("selected")[EXPLAINED].to_dict("index")
    assert printed.get("merit") == getattr(selector, "merit_", None)


def test_filters(run, patients):
    out, _ = run("select p.parquet --target outcome --json --filter visits >= 2 --filter ward in east,west")
    assert json.loads(out)["n_rows"] == len(patients.query("visits >= 2 and ward != 'north'"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("select absent.parquet --target outcome", "no file or folder"),
        ("select p.parquet --target outcom", "Did you mean 'outcome'?"),
        ("select p.parquet --target ward --weights dose --weights=visits", "--weights is given 2 times"),
        ("rank p.parquet --target outcome --top 1 -k2", "--top or -k or --k is given 2 times"),
        ("select p.parquet --target outcome --header --no-header", "--header or --no-header is given 2 times"),
        ("select p.parquet --target", "requires an argument"),
        ("select p.parquet", "Missing option '--target'"),
        ("select p.parquet --target outcome --filter outcome = ill", "only one class, 'ill'"),
        ("evaluate p.parquet --target dose --learner bayes", "--target-bins"),
        ("select p.parquet --target outcome --search sideways", "'sideways' is not one of"),
        ("select p.parquet --target outcome --alpha 2", "alpha must be from 0 to 1"),
        ("select p.parquet --target outcome --top 3", "--top does not apply to --method cfs"),
        ("select p.parquet --target outcome --method ranker --preset weka", "--preset does not apply"),
        ("select p.parquet --target outcome --n-bins 3", "--discretizer width"),
        ("select p.parquet --target outcome --output .", "holds the data"),
        ("select p.parquet --target outcome --names p.parquet", "which is being read"),
        ("select p.parquet --target outcome --names absent/names.txt", "no folder 'absent'"),
        ("select p.parquet --target outcome --memory-limit lots", "such as 4GB"),
        ("select p.parquet --target outcome --workers 2 --scheduler tcp://127.0.0.1:1", "do not go with"),
        ("rank p.parquet --target outcome --storage-options key=secret", "Give a JSON object"),
        ("apply p.parquet p.parquet --output out", "is not JSON"),
        (f"apply {STORED / 'selection-1.json'} p.parquet", "Missing option '--output'"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, command, message):
    out, err = run(command, status=2)
    assert not out
    assert len(err.splitlines()) == 1
    assert message in err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "other"}, "not a selection"),
        ({"version": 3}, "Upgrade dfs"),
        ({"text": [{"column": "body"}]}, "damaged in its 'text'"),
        ({"version": 2, "text": [], "csv": {}, "plink": {}, "variants": {"dose": {}}}, "damaged in its 'variants'"),
        ({"selected": "dose"}, "is damaged"),
        ({"selected": ["does"]}, "no column 'does' (in the selection)"),
    ],
)
def test_a_bad_selection_is_refused(run, changes, message):
    Path("s.json").write_text(json.dumps(json.loads((STORED / "selection-1.json").read_text()) | changes))
    assert message in run("apply s.json p.parquet --output out", status=2).err


def test_names_cannot_drive_the_terminal(run, patients):
    patients.rename(columns={"dose": "\x1b[2J[red]a\nb"}).assign(**{"\x07id": patients.index.map(str)}).to_parquet(
        "odd"
    )
    out, err = run("select odd --target outcome")
    assert r"redundant with \x1b[2J[red]a\nb" in out
    assert err.startswith(r"dfs: warning: Set aside as identifiers: '\x07id'")
    assert (out + err).replace("\n", "").isprintable()
    assert "cannot put" in run("select odd --target outcome --names names.txt", status=2).err


def test_joining_a_cluster(run, cluster):
    def executed():
        return sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = executed()
    out, _ = run(f"select p.parquet --target outcome --json --scheduler {cluster.scheduler.address}")
    assert json.loads(out)["selected"] == ["dose", "ward"]
    assert executed() > before


def test_its_own_cluster_with_progress_on_a_terminal(run):
    screen, terminal = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "dfs",
        *["select", "p.parquet", "--target", "outcome", "--json", "--workers", "2", "--memory-limit", "2GB"],
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert json.load(process.stdout)["selected"] == ["dose", "ward"]
    assert process.returncode == 0
    assert b"Encoding" in shown


def test_help_imports_no_heavy_library():
    program = "import sys, dfs.cli; print({'dask', 'numba', 'numpy', 'pandas', 'sklearn'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_any_format_by_its_extension(run, patients):
    expected = run("select p.parquet --target outcome").out
    patients.to_csv("p.csv.gz", index=False)
    patients.to_csv("p.dat", index=False, sep="!", decimal=",", na_rep="gap", encoding="utf-16")
    assert run("select p.csv.gz --target outcome").out == expected
    flags = "--format csv --sep ! --decimal , --missing-value gap --encoding utf-16"
    assert run(f"select p.dat --target outcome {flags}").out == expected
    assert "--format" in run("select p.dat --target outcome", status=2).err
    assert "sep does not apply to parquet" in run("select p.parquet --target outcome --sep ,", status=2).err


def test_a_selection_of_words_is_applied_to_new_documents(run):
    Path("posts.csv").write_text("body,class\n" + "Not good at all,bad\nGood. Not the worst,fine\n" * 10)
    Path("stops.txt").write_text("at\nall\nthe\nworst\n")
    flags = "--text body --ngram-range 2 2 --stop-words stops.txt --binary --min-df 0.1"
    Path("selection.json").write_text(run(f"select posts.csv --target class {flags} --json").out)
    Path("new.csv").write_text("id,body\n1,not at all good; NOT GOOD\n2,good not\n3,other words\n")
    for number, selection in enumerate(["selection.json", STORED / "selection-1-words.json"]):
        run(f"apply {selection} new.csv --keep id --output out{number}")
        assert pd.read_parquet(f"out{number}").to_dict("list") == {"id": [1, 2, 3], "good not": [1, 1, 0]}


def test_plink_brings_its_own_target(run):
    X = [[0, 1], [0, 0], [2, 1], [2, 0], [2, 2]] * 4
    to_bed("cohort.bed", X, {"iid": [f"p{n}" for n in range(20)], "pheno": ["1", "1", "2", "2", "1"] * 4})
    Path("samples.txt").write_text("".join(f"0 p{n}\n" for n in range(20) if n % 5 < 4))
    out, _ = run("select cohort --samples samples.txt --min-maf 0.3 --json")
    assert [json.loads(out)[field] for field in ("selected", "n_rows", "n_features")] == [["sid1"], 16, 1]
    Path("selection.json").write_text(out)
    run("apply selection.json cohort.bed --output reduced")
    assert list(pd.read_parquet("reduced")) == ["FID", "IID", "sid1", "phenotype"]


def test_apply_reads_cells_as_select_did(run):
    Path("old.csv").write_text("zip,dose,body,y\n" + "01234,1,42,a\n05678,2,43,b\n" * 5)
    flags = "--strings zip --missing-value=-999 --text body --method ranker --json"
    Path("selection.json").write_text(run(f"select old.csv --target y {flags}").out)
    Path("new.csv").write_text("zip,dose,body\n01234,-999,42\n")
    run("apply selection.json new.csv --output out")
    assert pq.read_table("out").to_pydict() == {"zip": ["01234"], "dose": [None], "42": [1], "43": [0]}


@pytest.mark.parametrize(
    ("flags", "selector"),
    [
        ("--method ifsa --n-bins 3 --threshold 0.01", dfs.IFSA(n_bins=3, threshold=0.01)),
        ("--method fcbf --missing spread", dfs.FCBF(missing="spread")),
        ("--method mrmr -k 3", dfs.MRMR(k=3)),
        ("--method mifs -k 3 --beta 0.1", dfs.MIFS(k=3, beta=0.1)),
        ("--method fast --threshold 0.01", dfs.FAST(threshold=0.01)),
        ("--method jmi -k 2", dfs.JMI(k=2)),
        ("--method cmim -k 2", dfs.CMIM(k=2)),
        ("--method ranker --measure forest -k 2 --random-state 4", dfs.Ranker(measure="forest", k=2, random_state=4)),
        (
            "--method contrast --measure su --measure svm --min-votes 1",
            dfs.Contrast(measure=["su", "svm"], min_votes=1),
        ),
        ("--preset paja2015", dfs.Contrast.paja2015()),
    ],
)
def test_every_method(run, patients, flags, selector):
    printed = json.loads(run(f"select p.parquet --target outcome --json --report r.html {flags}").out)
    table = selector.fit(patients.drop(columns="outcome"), patients["outcome"]).explain()
    assert explained(printed) == table[table["selected"]][EXPLAINED].to_dict("index")
    assert printed.get("order", []) == table.index[getattr(selector, "order_", [])].tolist()
    assert f"Kept {len(printed['selected'])} of 5 features" in Path("r.html").read_text(encoding="utf-8")


def test_evaluate(run, patients):
    X, y = patients.drop(columns=["outcome", "visits"]), patients["outcome"]
    selectors, learners = {"cfs": dfs.CFS(), "mrmr": dfs.MRMR(k=1)}, {"knn": dfs.NearestNeighbors(k=3)}
    expected = dfs.evaluate(X, selectors, learners, y=y, cv=3, groups=patients["visits"], random_state=2).summary("auc")
    command = (
        "evaluate p.parquet --target outcome --method cfs --method mrmr -k 1 --learner knn --neighbors 3 --folds 3"
    )
    command += " --groups visits --random-state 2 --metric auc"
    assert [row["mean"] for row in json.loads(run(f"{command} --json").out)["summary"]] == expected["mean"].tolist()
    lines = run(f"{command} --report r.html").out.splitlines()
    assert [line.split()[2] for line in lines[2:6]] == ["auc", *map("{:.4f}".format, expected["mean"])]
    assert "Does selection help?" in Path("r.html").read_text(encoding="utf-8")


def test_evaluate_with_every_learner_and_metric(run):
    learners = " ".join(
        f"--learner {name}" for name in ("bayes", "knn", "c45", "cn2", "forest", "svm", "boosting", "linear")
    )
    printed = json.loads(run(f"evaluate p.parquet --target outcome {learners} --train-size 0.5 --repeats 1 --json").out)
    assert [row["accuracy"] > 0.8 for row in printed["scores"]] == [True] * 16
    assert set(METRICS) - {"r2", "rmse", "mae"} == printed["scores"][0].keys() - {"selector", "learner", "split"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("select --method ifsa --discretizer mdl", "--discretizer does not apply to --method ifsa"),
        ("select --method mrmr --preset weka", "--preset does not apply"),
        ("rank --measure su --measure gini", "Give --measure once"),
        ("select --report p.parquet", "--report would replace"),
        ("select --report a --names a", "the same file"),
        ("evaluate --report nowhere/r.html", "no folder"),
        ("evaluate --folds 3 --train-size 100", "not both"),
        ("evaluate --groups wart", "Did you mean 'ward'"),
    ],
)
def test_mistakes_in_methods_and_evaluation(run, command, message):
    assert message in run(f"{command} p.parquet --target outcome", 2).err


@pytest.mark.parametrize("command", cli.commands)
def test_no_flag_of_one_value_repeats_in_silence(run, command):
    flags = [flag for flag in cli.commands[command].params if isinstance(flag, click.Option) and not flag.multiple]
    assert len(flags) > 15
    for flag in flags:
        once = flag.opts[0] + " 1" * (0 if flag.is_flag else flag.nargs)
        assert "is given 2 times" in run(f"{command} {once} p.parquet {once}", status=2).err


def test_a_file_without_a_header_is_selected_from_and_applied_to(run):
    Path("old.csv").write_text("spam,win now,1,7\nham,see you now,2,7\n" * 20)
    Path("new.csv").write_text("ham,win win,2,7\n")
    for flags, expected in {
        "--text x1 --exclude x2": {"see": [0], "win": [2], "you": [0], "x0": ["ham"]},
        "--exclude x1": {"x2": [2], "x0": ["ham"]},
    }.items():
        command = f"select old.csv --no-header --target x0 --method ranker --threshold 0.5 --json {flags}"
        Path("selection.json").write_text(run(command).out)
        run("apply selection.json new.csv --no-header --output out --overwrite")
        assert pq.read_table("out").to_pydict() == expected


def write_cohort(name, calls, ids, alleles, statuses):
    variants = {"sid": ids, "chromosome": ["1", "1"], "bp_position": [10, 20]}
    variants |= {"allele_1": [alleles[0]] * 2, "allele_2": [alleles[1]] * 2}
    to_bed(f"{name}.bed", calls, variants | {"pheno": list(statuses)})


def test_apply_counts_the_selected_alleles(run):
    """The stored file was made by this test's select. Never rewrite it."""
    write_cohort("old", [[0, 0], [1, 0], [2, 2]] * 10, ["rs1", "."], "AG", "001" * 10)
    Path("selection.json").write_text(run("select old --zero-phenotype value --method ranker --json").out)
    write_cohort("new", [[2, 1], [0, 2]], ["rs1", "."], "GA", "01")
    write_cohort("other", [[2, 1], [0, 2]], ["rs1", "."], "AT", "01")
    for selection in ("selection.json", STORED / "selection-2-variants.json"):
        assert not run(f"apply {selection} new --output out --overwrite").err
        found = pq.read_table("out", columns=["rs1", "1:20:A:G", "phenotype"]).to_pydict()
        assert found == {"rs1": [0, 2], "1:20:A:G": [1, 0], "phenotype": [0, 1]}
        assert "'A' and 'G' in the fit, but has 'A' and 'T'" in run(f"apply {selection} other --output x", 2).err


def test_version_1_knows_no_alleles(run):
    write_cohort("new", [[2, 1], [0, 2]], ["dose", "rs2"], "GA", "12")
    assert "which allele of 'dose'" in run(f"apply {STORED / 'selection-1.json'} new --output out").err
    assert pq.read_table("out")["dose"].to_pylist() == [2, 0]


def test_both_readings_of_0_in_a_table_of_phenotypes(run):
    write_cohort("old", [[0, 0], [1, 0], [2, 2]] * 10, ["rs1", "rs2"], "AG", "1" * 30)
    Path("traits.txt").write_text("IID y\n" + "".join(f"iid{n + 1} {n % 3}\n" for n in range(30)))
    command = "select old --phenotypes traits.txt --json"
    assert "--zero-phenotype missing" in run(command, status=2).err
    for reading, labels in {"missing": [None, 1, 2], "value": [0, 1, 2]}.items():
        Path("selection.json").write_text(run(f"{command} --zero-phenotype {reading}").out)
        run("apply selection.json old --phenotypes traits.txt --output out --overwrite")
        assert pq.read_table("out")["y"].to_pylist() == labels * 10


def test_each_version_finds_words_by_its_own_token_pattern(run):
    """Version 1 broke words at their marks. Each stored file was made of these posts by its release."""
    Path("posts.csv").write_text("body,class\n" + "कमला cafe\u0301,a\nकमल cafe,b\n" * 10, "utf-8")
    Path("selection.json").write_text(run("select posts.csv --target class --text body --method ranker --json").out)
    Path("new.csv").write_text("body\nकमला cafe\u0301\nकमल caf\xe9\n", "utf-8")
    whole = {"cafe": [0, 0], "caf\xe9": [1, 1], "कमल": [0, 1], "कमला": [1, 0]}
    for selection, expected in {
        STORED / "selection-1-marks.json": {"cafe": [1, 0], "कमल": [1, 1]},
        STORED / "selection-2-words.json": whole,
        "selection.json": whole,
    }.items():
        run(f"apply {selection} new.csv --output out --overwrite")
        assert pq.read_table("out").to_pydict() == expected


@pytest.mark.parametrize("fits", [True, False])
def test_a_cluster_is_started_only_for_codes_that_need_to_spill(run, monkeypatch, fits):
    started = []
    monkeypatch.setattr("dfs.cli.cluster._started", lambda *settings: nullcontext(started.append(settings)))
    monkeypatch.setattr("dfs.runtime.plan.can_hold_codes", lambda n_bytes: fits or not n_bytes)
    monkeypatch.setattr("dfs.runtime.plan.most_file_bytes_on_threads", lambda: 0)
    run(f"rank {Path(__file__).parents[1] / 'reference/plink/cohort.bed'} --target sex --no-covariates")
    assert not started
    run("rank p.parquet --target outcome")
    assert len(started) == (not fits)
    run("rank p.parquet --target outcome --text ward")
    assert len(started) == 1 + (not fits)
