"""Fits from CSV and from VCF, beside the bare decoding of the same files."""

import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pandas as pd
import pyarrow as pa
from distributed import Client
from pyarrow import csv

import dfs

from peers import quality
from tables import Settings, figure, section
from timing import timed
from wide_data import write_cohort
from workloads import WORKLOADS


def from_csv(settings: Settings) -> str:
    rows = []
    for name in ("tall", "categorical", "categorical, as words", "microarray"):
        X, y, _ = WORKLOADS[name.split(",")[0]](settings.scale)
        frame = pd.DataFrame(X).add_prefix("x")
        if name.endswith("words"):
            frame = frame.apply(pd.Categorical.from_codes, categories=[f"L{code}" for code in range(X.max() + 1)])
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            csv.write_csv(pa.table(frame.assign(label=y)), file.name, csv.WriteOptions(quoting_style="none"))
            decoding, _ = timed(csv.read_csv, file.name, repeats=5)
            fit, _ = timed(lambda path: dfs.CFS().fit(dfs.read(path, target="label")), file.name, repeats=5)
            in_memory, _ = timed(dfs.CFS().fit, X, y)
        rows.append([name, *map(figure, [decoding, fit, fit / decoding, in_memory])])
    caption = "Seconds for `pyarrow.csv` to decode a file, and to open it and fit CFS, both on threads."
    return section("From CSV", caption, ["Workload", "Decoding", "CFS", "Ratio", "CFS from memory"], rows)


def _loop(path: str) -> int:
    from cyvcf2 import VCF

    return sum(len(site.gt_types) for site in VCF(path, gts012=True, strict_gt=True))


def from_vcf(settings: Settings) -> str:
    n_people, n_variants = 2000, int(200_000 * settings.scale)
    caption = (
        f"Seconds for a `.vcf.gz` of {n_people:,} people by {n_variants:,} variants. Two processes loop over "
        "half of its records\neach with cyvcf2, and two warm workers of 1 GB open it and fit CFS."
    )
    header = ["Bare loop", "Opening", "Opening and CFS", "Ratio", "Restarts", "Found"]
    if not shutil.which("plink2"):
        return section("From VCF", caption, header, [["PLINK 2, which writes the file, is absent", *[""] * 5]])
    with tempfile.TemporaryDirectory() as folder:
        causes = write_cohort(f"{folder}/cohort", n_people, n_variants)
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        spans = {
            "all": (1, n_variants),
            "few": (1, 100),
            "a": (1, n_variants // 2),
            "b": (n_variants // 2 + 1, n_variants),
        }
        for name, (first, last) in spans.items():
            part = f"--chr 1 --from-bp {first} --to-bp {last} --export vcf bgz --out {folder}/{name}"
            run(f"plink2 --bfile {folder}/cohort {part}".split())
        people = pd.read_csv(f"{folder}/cohort.fam", sep=" ", usecols=[0, 1, 5], names=["FID", "IID", "ill"])

        with ProcessPoolExecutor(2) as pool:
            list(pool.map(_loop, [f"{folder}/few.vcf.gz"] * 2))
            start = time.perf_counter()
            list(pool.map(_loop, [f"{folder}/{half}.vcf.gz" for half in "ab"]))
            bare = time.perf_counter() - start
        with Client(n_workers=2, threads_per_worker=1, memory_limit="1GB", dashboard_address="127.0.0.1:0") as client:
            before = set(client.nthreads())
            dfs.Ranker(k=2).fit(dfs.read(f"{folder}/few.vcf.gz", phenotypes=people))
            start = time.perf_counter()
            data = dfs.read(f"{folder}/all.vcf.gz", phenotypes=people)
            opening = time.perf_counter() - start
            kept = dfs.CFS().fit(data).get_support(indices=True)
            ours = time.perf_counter() - start
            n_restarts = len(before - set(client.nthreads()))
    row = [*map(figure, [bare, opening, ours, ours / bare]), n_restarts, quality(kept.tolist(), causes[:, None])]
    return section("From VCF", caption, header, [row])
