"""The benchmarks and the examples that rerun the papers keep working, at a tiny size."""

import runpy
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import joblib
import pytest

import dfs

import bench
import costs
import heavy
import quality
import reading
import scaling
import stepping
import versus
import wide_data
from tables import Settings
from workloads import WORKLOADS

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_benchmark_writes_its_tables_and_plot(tmp_path, monkeypatch):
    monkeypatch.setattr(versus, "CONTESTS", dict(list(versus.CONTESTS.items())[::5]))
    bench.main(["peers", "phases", "blocks", "--scale", "0.01", "--limit", "0", "--output", str(tmp_path)])
    text = (tmp_path / "results.md").read_text()
    assert text.count("| absent |") == 10
    assert "| categorical | 100 |" in text
    assert (tmp_path / "speed.png").stat().st_size


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_parts_on_files_run(tmp_path, monkeypatch):
    monkeypatch.setattr(scaling, "cluster", lambda n_workers: nullcontext())
    monkeypatch.setattr(scaling, "WORKLOADS", dict.fromkeys(WORKLOADS, lambda _: WORKLOADS["categorical"](0.001)))
    monkeypatch.setattr(scaling, "N_FILES", 2)
    settings = Settings(0.001, 0, tmp_path)
    assert "| genotype |" in scaling.near_the_limit(settings)
    assert "| categorical |" in scaling.more_workers(settings)
    assert "| categorical, as words |" in reading.from_csv(Settings(0.01, 0, tmp_path))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_heavy_jobs_run(tmp_path, monkeypatch):
    monkeypatch.setattr(heavy, "N_ROUNDS", 1)
    monkeypatch.setattr(heavy, "text", lambda scale: WORKLOADS["categorical"](0.001))
    monkeypatch.setattr(heavy, "WORKLOADS", dict.fromkeys(WORKLOADS, lambda _: WORKLOADS["tall"](0.001)))
    monkeypatch.setattr(dfs, "evaluate", partial(dfs.evaluate, cv=2))
    assert heavy.many_counts(Settings(0.005, 0, tmp_path)).count("| one fit |") == 3


def test_the_causes_of_a_written_biobank_are_found(tmp_path):
    causes = wide_data.write_biobank(f"{tmp_path}/cohort", 6001, 300)
    data = dfs.read(tmp_path / "cohort.bed")
    assert dfs.Ranker(k=len(causes)).fit(data).get_support(indices=True).tolist() == causes.tolist()
    assert data.to_pandas().iloc[:, :300].isna().mean().mean() == pytest.approx(3 / 256, rel=0.1)


def test_the_comparison_of_quality_runs(patients, tmp_path, monkeypatch):
    patients.rename(columns={"outcome": "class"}).to_parquet(tmp_path / "splice.parquet")
    for module in (quality, stepping):
        monkeypatch.setattr(module, "DATA", tmp_path)
    monkeypatch.setattr(quality, "SEEDS", [0])
    monkeypatch.setattr(quality, "SIZES", (1, 2, 3))
    with joblib.parallel_config("sequential"):
        bench.main(["skill", "size", "words", "genotypes", "--output", str(tmp_path)])
    text = (tmp_path / "results.md").read_text()
    assert (text.count("| splice |"), text.count(quality.ABSENT)) == (2, 2)
    assert (tmp_path / "quality.png").stat().st_size


def test_a_peer_that_cannot_take_the_data_is_shown_so(monkeypatch):
    monkeypatch.setattr(versus, "command_for", lambda peer: [])
    assert versus._peer("praznik", "rank", WORKLOADS["text"](0.01), 1)[1] == "dense only"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_round_trips_do_not_grow_with_the_blocks(tmp_path):
    rows = [line.split("|")[1:-1] for line in costs.by_blocks(Settings(0.01, 0, tmp_path)).splitlines()[6:]]
    trips = {(name, int(own)) for name, _, _, own, _ in rows}
    assert len(rows) > len(trips) == 3
    assert max(own for _, own in trips) <= 30


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("example", "name", "expected"),
    [
        ("hall1998", "vote", "| vote | "),
        ("paja2015", "breast_cancer", "best contrast"),
        ("chormunge2016", "cns", "| cns | "),
    ],
)
def test_the_papers_rerun_on_a_folder(example, name, expected, patients, tmp_path, monkeypatch, capsys):
    patients[:250].rename(columns={"outcome": "class"}).to_parquet(tmp_path / f"{name}.parquet")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [example, str(tmp_path), "--repeats", "1"])
    runpy.run_path(EXAMPLES / f"{example}.py")["main"]()
    assert expected in capsys.readouterr().out
