"""Selectors by learners by splits, on data that is read and encoded once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from dfs.counting.binning.discretizer import identifiers_for
from dfs.counting.occupied import Occupied, occupied_columns
from dfs.counting.splits import Split, column_beside, groups_of, splits_of
from dfs.counting.target.labels import labels_of
from dfs.counting.target.task import check_task
from dfs.counting.times import times_of
from dfs.data.containers.convert import is_lazy
from dfs.data.containers.pairing import paired
from dfs.data.dataset import Dataset, roles_of, unbinned, without_feature
from dfs.encoding.bins import Identifiers
from dfs.errors import InputError, check_choice, warn
from dfs.evaluation.estimators import (
    Estimators,
    agreed_task,
    check_against_roles,
    check_against_targets,
    check_estimators,
    named,
    named_nominal,
)
from dfs.evaluation.experiment import ALL, Experiment, SplitResult
from dfs.evaluation.forward import forward_splits
from dfs.evaluation.metrics import AVERAGES
from dfs.evaluation.named import named_learner
from dfs.evaluation.notes import of_the_classes, of_the_sample, of_the_splits
from dfs.evaluation.parcel import side_by_side
from dfs.evaluation.result import Evaluation
from dfs.evaluation.standard.learner import StandardLearner, default_learner, most_rows
from dfs.evaluation.stored import doubts_of, with_stored_features
from dfs.evaluation.subclasses import overrides
from dfs.evaluation.truth import Truth, truths_of
from dfs.learners.base import BaseLearner
from dfs.measures.scoring import labelled, seed_of
from dfs.models.profile import warn_of_columns
from dfs.models.regression.rows import check_covariates
from dfs.report.findings import Setting
from dfs.runtime import plan, progress
from dfs.runtime.cluster import leaving_nothing
from dfs.runtime.graph import map_chunks
from dfs.selectors.base import BaseSelector, more_terms_of, n_picks_of, required_of


@leaving_nothing()
def evaluate(
    data: Any,
    selectors: Estimators,
    learners: Estimators | None = None,
    *,
    y: Any = None,
    task: str = "auto",
    sample_weight: Any = None,
    covariates: Any = None,
    groups: Any = None,
    time: Any = None,
    cv: Any = 10,
    average: str = "auto",
    random_state: int = 0,
) -> Evaluation:
    """Cross-validate each learner on each selector's features, and on all. Selection never sees a test row.

    Parameters
    ----------
    data, y
        A `Dataset` with a target, or any container with the labels beside it.
    selectors, learners
        Each a dict by name, a list, or one estimator: those of dfs, or scikit-learn's selectors, classifiers and
        regressors. A selector may also be what `load` gives, and a learner the name ``"boosting"``, ``"linear"``,
        ``"forest"`` or ``"svm"``. The default learner is linear for sparse data and genotypes, and else boosting.
    task, sample_weight, covariates
        As in `score`. Selectors, learners and metrics all honour the weights. The covariates are for the selectors.
    groups
        The name of a kept column, or a value for each row. No group is on both sides of a split.
    time
        The name of a column, which is then no feature, or a value for each row. Each split trains on the earlier rows,
        and tests on the next of `cv` periods.
    cv
        A number of folds, which for classes are stratified; a `Holdout`, a scikit-learn splitter, or
        pairs of training and test rows.
    average
        How the metrics of each class become one: ``"macro"``, ``"weighted"`` by its rows, or ``"binary"``, which takes
        the later of two classes in sorted order. ``"auto"`` is binary for two classes, and else macro.
    random_state
        The seed of the folds, and of the learners that are given by name.

    Examples
    --------
    >>> import dfs
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> result = evaluate(X, {"cfs": dfs.CFS()}, {"bayes": dfs.NaiveBayes()}, y=y)
    >>> result.summary()["mean"].round(2).to_dict()
    {('all', 'bayes'): 0.97, ('cfs', 'bayes'): 0.97}
    """
    check_choice("average", average, AVERAGES)
    check_task(task)
    selectors = named(selectors, "selectors")
    seed = seed_of(random_state)
    beside = {"groups": groups, "time": time, "sample_weight": sample_weight, "covariates": covariates}
    # The groups, the times and a subclass read the rows apart from y.
    if is_lazy(data) or not isinstance(groups, str | None) or not isinstance(time, str | None):
        data, y, groups, time, sample_weight, covariates = paired(X=data, y=y, **beside)
    given = without_feature(labelled(data, y, sample_weight, covariates), time)
    learners = named(default_learner(roles_of(given).features) if learners is None else learners, "learners")
    check_estimators(selectors, learners)
    check_against_roles(selectors, learners, given)
    given = with_stored_features(given, selectors)
    occupied = _occupied(given, selectors, learners)
    given = occupied.of(given)
    source = unbinned(given)

    more_terms = max(map(more_terms_of, selectors.values()), default=0)
    labels = labels_of(source, agreed_task(task, selectors, learners), named_nominal(selectors), more_terms)
    is_quantity = bool(labels.targets[0].quantity)
    learners = {
        name: named_learner(learner, is_quantity, seed) if isinstance(learner, str) else learner
        for name, learner in learners.items()
    }
    check_against_targets(learners, labels.targets)
    truths = truths_of(labels)
    _check_average(average, truths)
    groups = groups_of(source, groups)
    splits = _splits(source, truths, cv, groups, time, seed)

    experiment = replace(Experiment.of(data, given, labels, truths, selectors, learners, average), groups=groups)
    for whole in experiment.wholes:
        check_covariates(whole)
    warn_of_columns(roles_of(source).features, replace(experiment.wholes[0], identifiers=_identifiers(learners)))
    doubts = doubts_of(source, selectors)
    if standard := [name for name, learner in learners.items() if isinstance(learner, StandardLearner)]:
        experiment = replace(experiment, most_rows=most_rows(experiment.wholes[0]))
        if experiment.most_rows < max(np.count_nonzero(split.masks[0]) for split in splits):
            doubts.append(of_the_sample(standard, experiment.most_rows))
    for doubt in doubts:
        warn(doubt)
    setting = Setting(
        target=", ".join(str(target.name) for target in labels.targets),
        reading=roles_of(source).reading,
        n_rows=source.n_rows,
        n_features=occupied.n_features,
        splits=of_the_splits(len(splits), groups is not None, time is not None, selectors),
        averaging=of_the_classes(truths[0], average),
        doubts=doubts,
        families={name: type(selector).__name__ for name, selector in selectors.items()},
    )
    return _result(_outcomes(experiment, splits, source), splits, source, occupied, setting)


def _splits(
    data: Dataset, truths: list[Truth], cv: Any, groups: np.ndarray | None, time: Any, seed: int
) -> list[Split]:
    by_class = len(truths) == 1 and truths[0].values is None
    strata = truths[0].labels if len(truths) == 1 else np.max([np.minimum(truth.labels, 0) for truth in truths], axis=0)
    if time is not None:
        column = column_beside(data, time, "times")
        times = np.concatenate(map_chunks(np.asarray, times_of(column, column.layout()[0])))
        cv = forward_splits(cv, times, strata, groups, by_class)
    return splits_of(cv, strata, groups, seed, by_class)


def _check_average(average: str, truths: list[Truth]) -> None:
    for truth in truths:
        if truth.values is not None and average not in ("auto", "macro"):
            raise InputError(f"average={average!r} is over classes, and the target is a quantity. Leave it out.")
        if average == "binary" and (n_classes := len(truth.classes)) != 2:
            raise InputError(
                f"average='binary' needs two classes, and there are {n_classes}. Use 'macro' or 'weighted'."
            )


def _occupied(data: Dataset, selectors: Mapping[str, BaseEstimator], learners: Mapping[str, BaseEstimator]) -> Occupied:
    """Others' code may go by the number of columns, so it gets the empty ones too."""
    are_ours = all(isinstance(selector, BaseSelector) for selector in selectors.values())
    if not are_ours or any(map(overrides, [*selectors.values(), *learners.values()])):
        return Occupied(data.n_features)
    required = [column for selector in selectors.values() for column in required_of(selector, data)]
    return occupied_columns(data, max(map(n_picks_of, selectors.values()), default=0), required)


def _identifiers(learners: Mapping[str, BaseEstimator]) -> Identifiers:
    """The columns that any of the learners sets aside."""
    options = (learner.identifiers if isinstance(learner, BaseLearner) else "drop" for learner in learners.values())
    return max(map(identifiers_for, options))


def _outcomes(experiment: Experiment, splits: list[Split], data: Dataset) -> list[SplitResult]:
    if experiment.raw is None and plan.folds_side_by_side(data.n_rows * roles_of(data).features.stored_per_row):
        progress.begin(f"Evaluating {len(splits)} splits")
        return side_by_side(experiment.run, splits)
    outcomes = []
    for number, split in enumerate(splits, 1):
        with progress.within(f"Split {number} of {len(splits)}"):
            outcomes.append(experiment.run(split))
    return outcomes


def _result(
    outcomes: list[SplitResult], splits: list[Split], data: Dataset, occupied: Occupied, setting: Setting
) -> Evaluation:
    """`data` has the columns that are `occupied`."""
    said = Counter(
        (name, text) for outcome in outcomes for name, texts in outcome.warnings.items() for text in set(texts)
    )
    for (name, text), times in sorted(said.items()):
        warn(f"{name!r}, in {times} of {len(splits)} splits: {text}")
    scores = pd.DataFrame([{**row, "split": split} for split, outcome in enumerate(outcomes) for row in outcome.scores])
    scores.insert(2, "split", scores.pop("split"))
    has_empty_columns = [
        name == ALL or occupied.stand_in in outcomes[split].selections[name]
        for name, split in zip(scores["selector"], scores["split"], strict=True)
    ]
    scores["n_features"] += occupied.n_left_out * np.array(has_empty_columns)
    counts = {
        name: np.bincount(np.concatenate([outcome.selections[name] for outcome in outcomes]), minlength=data.n_features)
        for name in outcomes[0].selections
    }
    picked = np.flatnonzero(sum(counts.values(), np.zeros(data.n_features)))
    names = pd.Index(roles_of(data).features.names[picked], name="feature")
    frequencies = pd.DataFrame({name: count[picked] / len(splits) for name, count in counts.items()}, index=names)
    n_train, n_test = np.sum([split.masks.sum(axis=1) for split in splits], axis=0)
    chance = pd.DataFrame([outcome.chance for outcome in outcomes])
    return Evaluation(scores, frequencies, chance, n_test / n_train, setting)
