"""Scores of each feature against the class, and of the features against each other."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from dfs.counting.binning.binned import BinnedData
from dfs.counting.binning.discretizer import Discretizer, binned_for
from dfs.counting.count import count
from dfs.counting.occupied import occupied_columns
from dfs.counting.target.several import has_several_labels
from dfs.counting.target.task import check_task
from dfs.data.dataset import Dataset, as_dataset, roles_of
from dfs.errors import InputError, check_choice, check_integer, warn
from dfs.measures.information import measure_one
from dfs.measures.per_class import check_per_class, per_class_scores
from dfs.measures.registry import MEASURES, Needs, needing
from dfs.measures.regression import sex_linked
from dfs.measures.relevance import REGRESSION_MEASURES, WAYS_TO_ADJUST, check_measures, highest_inflation, scores_of
from dfs.models.regression.rows import check_covariates
from dfs.runtime.cluster import leaving_nothing
from dfs.runtime.graph import Graph, Node, call, gathered

COUNT_MEASURES = tuple(needing(Needs.COUNTS, MEASURES))
MOST_PAIRWISE_FEATURES = 100_000
_PAIRWISE_SIDE = 1024


@leaving_nothing()
def score(
    data: Any,
    y: Any = None,
    *,
    measures: str | Sequence[str] | None = None,
    per_class: bool = False,
    task: str = "auto",
    sample_weight: Any = None,
    covariates: Any = None,
    discretizer: Discretizer | None = None,
    missing: str = "auto",
    random_state: int = 0,
) -> pd.DataFrame:
    """Score every feature against the target. Information is in bits.

    Parameters
    ----------
    data, y
        A `Dataset` with a target, or any container with the labels beside it.
    measures
        Any of ``entropy``, ``info_gain``, ``gain_ratio``, ``su``, ``chi2``, ``gini`` and ``p_value``, which are the
        default; of ``glm_p_value`` and ``glm_effect``, which are the default if there are covariates; and of the
        costlier ``relieff``, ``svm``, ``forest`` and ``rule_quality``.
    per_class
        Score each class against the rest, by measures from counts. The result is then indexed by class and feature. Its
        ``direction`` is 1 where the feature's mean is higher in the class, -1 where it is lower, and NaN for levels
        without an order.
    task
        Whether the target is classes, ``"classification"``, or a quantity, ``"regression"``. By default its values
        decide.
    sample_weight, covariates
        Beside a container: how much each row matters, and a frame or an array of columns to adjust for.
    discretizer
        How to bin numeric columns. By default, by MDL.
    missing
        ``"separate"`` makes missing a value of its own; ``"spread"`` shares it out among the others. ``"auto"`` spreads
        the missing calls of genotype files, and keeps any other missing value separate.
    random_state
        The seed of the forest, of ReliefF's ties, and of any sample from large data.

    Returns
    -------
    DataFrame
        A row for each feature, indexed by its name, and a column for each measure. On genotypes, its ``attrs`` has
        the ``inflation_factor``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> score(*load_iris(return_X_y=True), measures=["info_gain", "su"]).loc["x3"].round(3).to_dict()
    {'info_gain': 1.378, 'su': 0.871}
    """
    measures = None if measures is None else listed_measures(measures, MEASURES)
    seed = seed_of(random_state)
    check_missing(missing)
    check_task(task)
    dataset = labelled(data, y, sample_weight, covariates)
    roles = roles_of(dataset)
    measures = measures or (REGRESSION_MEASURES if roles.covariates else COUNT_MEASURES)
    check_choice("per_class", per_class, (False, True))
    if per_class:
        check_per_class(measures)
    check_measures(measures, roles, missing)
    occupied = occupied_columns(dataset)
    by_label, spread = treat_missing(binned_for(occupied.of(dataset), discretizer, False, task), missing)
    for binned in by_label:
        check_covariates(binned.training)
    if sex_linked(by_label[0].training).any() and not set(measures) & set(REGRESSION_MEASURES):
        warn("On X and Y, these measures may only show a sample's sex. glm_p_value tests those variants given sex.")
    if per_class:
        found = per_class_scores(by_label, measures, spread, dataset.n_features)
        widened = {name: occupied.widened(values.T).T for name, values in found.values.items()}
        table = replace(found, values=widened).table(roles.features.names)
    else:
        scores = scores_of(by_label, measures, spread, seed)
        columns = {measure: occupied.widened(scores[measure]) for measure in measures}
        table = pd.DataFrame(columns, index=pd.Index(roles.features.names, name="feature"), copy=False)
    if inflation := highest_inflation(by_label):
        table.attrs["inflation_factor"] = inflation.factor
    return table


@leaving_nothing()
def pairwise(
    data: Any, y: Any = None, *, measure: str = "su", discretizer: Discretizer | None = None, missing: str = "auto"
) -> da.Array:
    """The feature-by-feature matrix of ``su``, ``info_gain`` or ``joint_entropy``, as a lazy, blocked Dask array.

    The data is encoded at once; pairs are counted when a block of the matrix is computed. Labels are needed only for
    MDL cuts. The other parameters are those of `score`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> pairwise(*load_iris(return_X_y=True))[2].compute().round(2)
    array([0.46, 0.25, 1.  , 0.79])
    """
    check_choice("measure", measure, ("su", "info_gain", "joint_entropy"))
    check_missing(missing)
    dataset = as_dataset(data, y)
    if dataset.n_features > MOST_PAIRWISE_FEATURES:
        raise InputError(
            f"A matrix of {dataset.n_features:,} features is past the limit of {MOST_PAIRWISE_FEATURES:,}. "
            "Reduce the data first, with a Ranker for example."
        )
    if roles_of(dataset).covariates:
        raise InputError(f"pairwise cannot adjust for covariates. Read the data without them. {WAYS_TO_ADJUST}.")
    if has_several_labels(roles_of(dataset).target):
        raise InputError(
            "Several labels each get their own bins, and pairwise needs one set. Give it one label, or none."
        )
    (binned,), spread = treat_missing(binned_for(dataset, discretizer, False, "auto"), missing)
    finish = partial(measure_one, measure=measure, spread=spread)
    graph = Graph()
    sides = [binned.features[start : start + _PAIRWISE_SIDE] for start in range(0, dataset.n_features, _PAIRWISE_SIDE)]
    lower: dict[tuple[int, int], Node] = {}
    for j, i in combinations_with_replacement(range(len(sides)), 2):
        tiles = list(count(graph, sides[i], sides[j], binned.training.sample, takes_sparse=True))
        values = gathered(graph.add("measure", call(finish, tile.counted)) for tile in tiles)
        places = [(tile.columns, tile.anchors) for tile in tiles]
        lower[i, j] = graph.add("assemble", call(_assemble, values, places, (len(sides[i]), len(sides[j]))))
    blocks = [
        call(np.asarray, lower[i, j]) if i >= j else call(np.transpose, lower[j, i])
        for i, j in np.ndindex(len(sides), len(sides))
    ]
    return graph.array("pairwise", blocks, [[len(side) for side in sides]] * 2, np.float64)


def labelled(data: Any, y: Any, sample_weight: Any = None, covariates: Any = None) -> Dataset:
    dataset = as_dataset(data, y, sample_weight, covariates)
    if roles_of(dataset).target is None:
        raise InputError(
            "Fitting requires y to be passed, but the target y is None. Pass y, or read the data with target=."
        )
    return dataset


def check_missing(missing: str) -> None:
    check_choice("missing", missing, ("auto", "separate", "spread"))


def treat_missing(by_label: list[BinnedData], missing: str) -> tuple[list[BinnedData], bool]:
    """The bins to measure, and whether what they hold as missing is spread."""
    calls = by_label[0].training.encoded.calls
    if missing != "auto" or not calls.any():
        return by_label, missing == "spread"
    return [binned.under(replace(binned.binning, missing_is_level=not calls.all())) for binned in by_label], True


def listed_measures(measures: str | Sequence[str], choices: Collection[str]) -> list[str]:
    listed = list(measures) if isinstance(measures, Iterable) and not isinstance(measures, str) else [measures]
    if not listed:
        raise InputError(f"The list of measures is empty. Choose from {', '.join(choices)}.")
    for measure in listed:
        check_choice("measure", measure, choices)
    return list(dict.fromkeys(listed))


def seed_of(random_state: Any) -> int:
    """As in scikit-learn, None and a generator give another seed each time."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    check_integer("random_state", random_state, 0, 2**32 - 1)
    return int(random_state)


def _assemble(values: list[np.ndarray], places: list[tuple[slice, slice]], shape: tuple[int, int]) -> np.ndarray:
    matrix = np.empty(shape)
    for part, place in zip(values, places, strict=True):
        matrix[place] = part.reshape(matrix[place].shape)
    return matrix
