"""From a `.bed` and from the command line: beside PLINK 2, beside the library, on workers, and at a biobank's size."""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from subprocess import DEVNULL, run

import numpy as np
import pandas as pd
import psutil

import dfs

from memory import watched
from peers import quality
from scaling import cluster
from tables import Settings, figure, section
from wide_data import write_biobank, write_cohort

N_COVARIATES = 10
N_ROUNDS = 7


def _cpu_seconds() -> float:
    """Of this process, which has the scheduler, and of its workers."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(member.cpu_times()[:2]) for member in family)


def from_a_bed(settings: Settings) -> str:
    n_people, n_variants = 10_000, int(200_000 * settings.scale)
    launch = partial(run, check=True, stdout=DEVNULL, stderr=DEVNULL)
    with tempfile.TemporaryDirectory() as folder:
        write_cohort(f"{folder}/cohort", n_people, n_variants)
        write_cohort(f"{folder}/few", n_people, 100)

        def fit(selector: dfs.CFS | dfs.Ranker) -> None:
            selector.fit(dfs.read(f"{folder}/cohort.bed"))

        jobs = {
            f"{command} {name}": partial(launch, [sys.executable, "-m", "dfs", command, f"{folder}/{name}.bed"])
            for command in ("rank", "select")
            for name in ("cohort", "few")
        } | {"library": partial(fit, dfs.CFS())}
        if shutil.which("plink2"):
            jobs["plink"] = partial(launch, f"plink2 --bfile {folder}/cohort --freq --out {folder}/out".split())
        # In turns, so that a slow minute of the machine falls on all alike.
        rounds = [{name: _spent(time.perf_counter, job) for name, job in jobs.items()} for _ in range(1 + N_ROUNDS)]
        seconds = pd.DataFrame(rounds[1:]).median()
        cpu = [median([_spent(_cpu_seconds, jobs["library"]) for _ in range(N_ROUNDS)])]
        with cluster(2):
            cpu.append(median([_spent(_cpu_seconds, jobs["library"]) for _ in range(1 + N_ROUNDS)][1:]))

    rank, select = (seconds[f"{command} cohort"] - seconds[f"{command} few"] for command in ("rank", "select"))
    pairs = {
        "`dfs rank`, against `plink2 --freq`": (rank, seconds.get("plink", np.nan)),
        "`dfs select`, against `CFS().fit` on threads": (select, seconds["library"]),
        "That fit on two warm workers, against threads, in CPU time": cpu[::-1],
    }
    caption = (
        f"Seconds on a `.bed` of {n_people:,} people by {n_variants:,} variants. A command has no flags, and its time "
        "is less that\nof the same command on 100 variants."
    )
    rows = ([case, *map(figure, [ours, other, ours / other])] for case, (ours, other) in pairs.items())
    return section("From PLINK files", caption, ["Case", "Seconds", "Against", "Ratio"], rows)


def _spent(clock: Callable[[], float], job: Callable[[], object]) -> float:
    start = clock()
    job()
    return clock() - start


def biobank(settings: Settings) -> str:
    n_people, n_variants = int(100_000 * min(1, 10 * settings.scale)), int(500_000 * settings.scale)
    with tempfile.TemporaryDirectory() as folder:
        causes = write_biobank(f"{folder}/cohort", n_people, n_variants)
        people = pd.read_csv(f"{folder}/cohort.fam", sep=" ", usecols=[0, 1, 5], names=["FID", "IID", "status"])
        table = pd.DataFrame(np.random.default_rng(1).normal(size=(n_people, N_COVARIATES))).add_prefix("c")
        table["c0"] += people.pop("status") / 2
        people.join(table).to_csv(f"{folder}/covariates.tsv", sep="\t", index=False)
        flags = [f"--covariate={name}" for name in table] + [f"--phenotypes={folder}/covariates.tsv", "--json"]
        done = watched([sys.executable, "-m", "dfs", "select", f"{folder}/cohort.bed", *flags])
    found = quality([int(name[2:]) for name in json.loads(done.output)["selected"]], causes[:, None])
    caption = f"`dfs select` on a `.bed` with {N_COVARIATES} covariates and no other flag, from start to end."
    row = [
        f"{n_people:,}",
        f"{n_variants:,}",
        *map(figure, [n_people * n_variants / 4e9, done.seconds, done.gigabytes]),
        found,
    ]
    return section(
        "A biobank", caption, ["People", "Variants", "File, GB", "Seconds", "Peak memory, GB", "Found"], [row]
    )
