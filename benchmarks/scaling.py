"""Ten times the data: against bare decoding, against the smaller size, and on more workers. And starting up."""

import json
import os
import pickle
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from subprocess import DEVNULL, run

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client
from sklearn.datasets import load_wine

import dfs

from costs import phase_times
from memory import watched
from tables import Settings, figure, section
from timing import seconds_of, timed
from workloads import WORKLOADS

N_FILES = 10


@cache
def _files(name: str, scale: float) -> tempfile.TemporaryDirectory:
    (X, y, _), folder = WORKLOADS[name](scale), tempfile.TemporaryDirectory()
    names = [*(f"x{column}" for column in range(X.shape[1])), "class"]
    for number, (rows, labels) in enumerate(zip(np.array_split(X, N_FILES), np.array_split(y, N_FILES), strict=True)):
        pq.write_table(pa.table([*np.ascontiguousarray(rows.T), labels], names), f"{folder.name}/part-{number}.parquet")
    return folder


@contextmanager
def cluster(n_workers: int) -> Iterator[None]:
    memory = f"{os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES') // 3}B"
    client = Client(n_workers=n_workers, threads_per_worker=1, memory_limit=memory, dashboard_address="127.0.0.1:0")
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _fit_files(folder: str) -> list[float]:
    return phase_times(dfs.read_parquet(folder, target="class"))


def _timed_fit(folder: str) -> tuple[float, list[float]]:
    start, phases = time.perf_counter(), _fit_files(folder)
    return time.perf_counter() - start, phases


def _decoders(folder: str, n_columns: int) -> dict[str, Callable[[], object]]:
    paths = sorted(Path(folder).iterdir())

    def decode(path: Path, use_threads: bool) -> int:
        return len(pq.ParquetFile(path).read(use_threads=use_threads))

    def by_files() -> object:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(partial(decode, use_threads=False), paths))

    ways = {"a thread a file": by_files, "`ParquetFile.read`": lambda: [decode(path, True) for path in paths]}
    # On very many columns the dataset reader is several times slower than the others, and needs far more memory.
    return ways | ({"`read_table`": lambda: len(pq.read_table(folder))} if n_columns < 10_000 else {})


def near_the_limit(settings: Settings) -> str:
    rows = []
    for name in ("tall", "categorical", "genotype"):
        folder = _files(name, 10 * settings.scale).name
        n_columns = dfs.read_parquet(f"{folder}/part-0.parquet").n_features
        repeats = 1 if name == "genotype" else 5  # whose files take minutes
        ways = _decoders(folder, n_columns).items()
        decode, way = min((seconds_of(call), way) for way, call in ways for _ in range(repeats))
        with cluster(2):
            _fit_files(_files(name, settings.scale / 5).name if repeats == 1 else folder)
            runs = sorted(_timed_fit(folder) for _ in range(repeats))
        seconds, phases = runs[repeats // 2]
        parts = map(figure, [seconds - sum(phases), *phases])
        rows.append([name, f"{figure(decode)}, {way}", figure(seconds), figure(seconds / decode), *parts])
    header = ["Workload", "Decoding", "CFS", "Ratio", "Footers", "Labels", "Read and encode", "Count", "Search"]
    caption = "Seconds at ten times the size, from ten files on two warm workers, beside pyarrow's fastest decoding."
    return section("From Parquet", caption, header, rows)


def more_workers(settings: Settings) -> str:
    rows = []
    for name in ("tall", "categorical"):
        folder, seconds = _files(name, 10 * settings.scale).name, []
        for n_workers in (1, 2):
            with cluster(n_workers):
                seconds.append(timed(_fit_files, folder, repeats=5 if settings.scale >= 1 else 1)[0])
        rows.append([name, *map(figure, [*seconds, seconds[0] / seconds[1]])])
    caption = "Seconds for CFS on the same files, with one thread a worker."
    return section("More workers", caption, ["Workload", "One worker", "Two", "Ratio"], rows)


def linear(settings: Settings) -> str:
    rows = []
    for name, make in WORKLOADS.items():
        runs = []
        for scale in (settings.scale, 10 * settings.scale):
            with tempfile.NamedTemporaryFile() as file:
                pickle.dump(make(scale)[:2], file, protocol=5)
                file.flush()
                done = watched([sys.executable, __file__, file.name])
            *phases, search = json.loads(done.output)
            runs.append([sum(phases) + search * (name != "microarray"), search, done.gigabytes])
        rows.append([name, *(f"{figure(a)} to {figure(b)}: {b / a:.1f}" for a, b in zip(*runs, strict=True))])
    caption = (
        "CFS on threads in a fresh process, at the workload's size and at ten times that, and their ratio.\n"
        "On `microarray`, where the subset itself grows, the fit leaves out the search. Memory includes the input."
    )
    return section("Ten times the data", caption, ["Workload", "Fit, s", "Search, s", "Peak memory, GB"], rows)


def start_up(settings: Settings) -> str:
    with tempfile.TemporaryDirectory() as folder:
        load_wine(as_frame=True).frame.to_parquet(f"{folder}/wine.parquet")
        commands = {
            "Importing scikit-learn, Dask and numba": ["-c", "import sklearn.feature_selection, dask.array, numba"],
            "`dfs --help`": ["-m", "dfs", "--help"],
            "`dfs select` on 178 rows": ["-m", "dfs", "select", f"{folder}/wine.parquet", "--target", "target"],
        }
        launch = partial(run, check=True, stdout=DEVNULL)
        repeats = 5 if settings.scale >= 1 else 1
        seconds = {
            name: timed(launch, [sys.executable, *words], repeats=repeats)[0] for name, words in commands.items()
        }
        if settings.scale >= 1:
            cold = ["env", f"NUMBA_CACHE_DIR={folder}/cache", sys.executable, *commands["`dfs select` on 178 rows"]]
            seconds["The same, compiling"] = watched(cold).seconds
    imports = next(iter(seconds.values()))
    second = seconds["`dfs select` on 178 rows"]
    rows = ([name, *map(figure, [own, own / imports, own / second])] for name, own in seconds.items())
    header = ["Command", "Seconds", "Against importing", "Against `dfs select`"]
    return section("Starting", "Each is a fresh process.", header, rows)


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as saved:
        data = pickle.load(saved)
    print(json.dumps(np.median([phase_times(*data) for _ in range(4)][1:], axis=0).tolist()))
