import gc
import multiprocessing

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# What feeds the dashboard would keep an idle cluster busy.
UNWATCHED = {
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.profile.enabled": False,
}


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that was imported
    gc.set_threshold(50_000, 5, 5)  # Compiling and graphs make many objects, and little garbage.


@pytest.fixture(scope="session", autouse=True)
def workers_are_forked():
    """From a process that has spent the seconds on imports. Commands that run as processes still start theirs anew."""
    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    with dask.config.set({"distributed.worker.multiprocessing-method": method}):
        get_mp_context().set_forkserver_preload(["distributed", "dask.dataframe", "dfs.evaluation.evaluate"])
        yield


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes. The client is not the default, so other tests stay on threads."""
    with dask.config.set(UNWATCHED):
        started = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            scheduler_port=0,
            scheduler_kwargs={"dashboard": False},
        )
    with started, Client(started, set_as_default=False) as client:
        yield client


@pytest.fixture
def computes():
    """The graphs that were sent to the scheduler, one for each round trip."""
    graphs = []

    def get(graph, keys, **options):
        graphs.append(graph)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=get):
        yield graphs


@pytest.fixture
def patients():
    """Mixed columns with missing values. `dose` and `ward` cause the class, and `echo` repeats `dose`."""
    rng = np.random.default_rng(0)
    n_rows = 600
    dose, ward = rng.normal(size=n_rows), rng.choice(["east", "west", "north"], n_rows)
    frame = pd.DataFrame(
        {
            "dose": dose,
            "noise": rng.normal(size=n_rows),
            "echo": np.where(rng.random(n_rows) < 0.1, np.nan, dose + rng.normal(scale=0.3, size=n_rows)),
            "ward": ward,
            "visits": rng.integers(0, 4, n_rows),
        }
    )
    return frame.assign(outcome=np.where(dose + 2 * (ward == "east") + rng.normal(0, 0.3, n_rows) > 0.7, "ill", "well"))
