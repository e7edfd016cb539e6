"""How the features, and their relevance, change over time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from dask.task_spec import Task

from dfs.counting.binning.binned import BinnedData, bin_training_set
from dfs.counting.binning.discretizer import discretizer_for
from dfs.counting.codes.columns import CodeColumns
from dfs.counting.codes.features import EncodedFeatures, encode_features
from dfs.counting.count import count
from dfs.counting.histograms.coarse import coarse_bins
from dfs.counting.occupied import occupied_columns
from dfs.counting.sample import Sample
from dfs.counting.splits import column_beside
from dfs.counting.tables import Tables
from dfs.counting.target.labels import labels_of
from dfs.counting.times import periods_of
from dfs.counting.training_set import training_sets_with
from dfs.data.containers.pairing import paired
from dfs.data.dataset import as_dataset, roles_of, unbinned, without_feature
from dfs.errors import InputError, check_integer
from dfs.measures.information import measure_one
from dfs.measures.scoring import treat_missing
from dfs.measures.stability import Shifts
from dfs.runtime import progress
from dfs.runtime.cluster import leaving_nothing
from dfs.runtime.graph import Graph, call

_MOST_PERIODS = 100


@leaving_nothing()
def drift(data: Any, *, time: Any, n_periods: int = 5, y: Any = None, task: str = "auto") -> pd.DataFrame:
    """Compare each feature in the last period with the earlier ones, and follow its relevance.

    Parameters
    ----------
    data, y, task
        As in `score`. Without a target, there is no relevance.
    time
        The name of a column, which is then no feature, or a value for each row.
    n_periods
        How many periods of about equal size. Rows of one time are in one period.

    Returns
    -------
    DataFrame
        A row for each feature. ``psi`` is the population stability index, and ``drifted`` says whether that is at least
        0.1 and beyond chance. ``relevance_1``, ``relevance_2`` and so on are the symmetrical uncertainty with the
        target in each period. Its ``attrs`` has the first and the last time of the ``periods``.

    Examples
    --------
    >>> import pandas as pd
    >>> sales = pd.DataFrame({"day": range(500), "price": [10, 20] * 200 + [20] * 100, "size": [1, 2] * 250})
    >>> drift(sales, time="day")["drifted"].to_dict()
    {'price': True, 'size': False}
    """
    check_integer("n_periods", n_periods, 2, _MOST_PERIODS)
    if time is None:
        raise InputError("time must name a column, or have a value for each row.")
    data, y, time = paired(X=data, y=y, time=time)
    given = as_dataset(data, y)
    discretizer = discretizer_for(given, None)
    dataset = without_feature(unbinned(given), time)
    if roles_of(dataset).covariates:
        raise InputError("drift cannot adjust for covariates. Read the data without them.")
    times = column_beside(dataset, time, "times")
    occupied = occupied_columns(dataset)
    source = occupied.of(dataset)
    labels = labels_of(source, task)
    periods, spans = periods_of(times, labels.row_bounds, n_periods)

    progress.begin("Encoding")
    features = roles_of(source).features
    n_classes = len(spans) * max(target.n_classes for target in labels.targets)
    # All rows count, since the latest often have no label yet.
    layout = features.layout(labels.row_bounds)
    encoded = encode_features(features, discretizer._scales(source), layout, None, None, n_classes)
    shifts = _shifts(encoded, periods, Sample(None, source.n_rows))
    columns = {"psi": shifts.psi, "drifted": shifts.are_notable}
    if roles_of(source).target:
        trainings = training_sets_with(source, labels, encoded)
        by_label, spread = treat_missing([bin_training_set(each, discretizer._binning()) for each in trainings], "auto")
        relevance = np.mean([_relevance(binned, periods, spread) for binned in by_label], axis=0)
        columns |= {f"relevance_{period}": values for period, values in enumerate(relevance, 1)}
    names = pd.Index(roles_of(dataset).features.names, name="feature")
    table = pd.DataFrame({name: occupied.widened(values) for name, values in columns.items()}, index=names)
    table.attrs["periods"] = spans
    return table


def _shifts(encoded: EncodedFeatures, periods: CodeColumns, sample: Sample) -> Shifts:
    progress.begin("Counting by period")
    graph = Graph()
    features = coarse_bins(graph, encoded, np.arange(len(encoded.codes)), sample).features
    parts = graph.run("drift", [call(_of_the_last, tile.tables) for tile in count(graph, features, periods, sample)])
    return Shifts(*map(np.concatenate, zip(*parts, strict=True)))


def _of_the_last(tables: Tables) -> Shifts:
    counts = tables.cells.reshape(-1, tables.widths[0])
    return Shifts.of(counts[:, 1:-1].sum(axis=1), counts[:, -1], tables.heights)


def _relevance(binned: BinnedData, periods: CodeColumns, spread: bool) -> np.ndarray:
    """(periods, features), in the bins of all periods together."""
    graph = Graph()
    training = binned.training
    tiles = count(graph, binned.features, replace(periods, within=training.target.codes), training.sample)
    tasks: list[Task] = [call(_by_period, tile.tables, training.n_classes, spread) for tile in tiles]
    return np.hstack(graph.run("drift", tasks))


def _by_period(tables: Tables, n_classes: int, spread: bool) -> np.ndarray:
    """NaN for a period without a label."""
    counts = tables.cells.reshape(tables.heights.sum(), -1, n_classes)
    widths = np.full(len(tables.heights), n_classes + 1)
    found = np.full((counts.shape[1] - 1, len(widths)), np.nan)
    for period in np.flatnonzero(counts[:, 1:].any(axis=(0, 2))).tolist():
        cells = np.pad(counts[:, period + 1], ((0, 0), (1, 0))).reshape(-1)
        found[period] = measure_one(Tables(cells, tables.heights, widths), "su", spread)
    return found
