"""Naming the selectors and the learners of an evaluation, and checking that they suit its data."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from dfs.counting.binning.discretizer import Discretizer
from dfs.counting.target.several import has_several_labels
from dfs.counting.target.target import Target
from dfs.data.dataset import Dataset, roles_of
from dfs.errors import InputError, listing
from dfs.evaluation.experiment import ALL
from dfs.evaluation.named import NAMED_LEARNERS
from dfs.evaluation.subclasses import overrides
from dfs.learners.base import BaseLearner, refusal_of_weights
from dfs.measures.relevance import WAYS_TO_ADJUST
from dfs.models.foreign import weight_keyword
from dfs.selectors.base import BaseSelector, check_data, check_options
from dfs.selectors.stored.loaded import Selection

Estimators: TypeAlias = Mapping[str, BaseEstimator | str] | Sequence[BaseEstimator | str] | BaseEstimator | str
Named: TypeAlias = Mapping[str, BaseEstimator]


def named(estimators: Estimators, option: str) -> dict[str, BaseEstimator]:
    if isinstance(estimators, Mapping):
        pairs = [(str(name), estimator) for name, estimator in estimators.items()]
    else:
        listed = estimators if isinstance(estimators, list | tuple) else [estimators]
        pairs = [(each if isinstance(each, str) else type(each).__name__, each) for each in listed]
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"Two of the {option} would have the same name. Pass a dict that names each.")
    return dict(pairs)


def check_estimators(selectors: Named, learners: Named) -> None:
    if ALL in selectors:
        raise InputError(f"The name {ALL!r} stands for all features, which are always evaluated. Choose another.")
    if not learners:
        raise InputError("There are no learners. Pass one, such as {'bayes': dfs.NaiveBayes()}.")
    for name, selector in selectors.items():
        if isinstance(selector, Selection):
            continue
        if not isinstance(selector, BaseEstimator) or not hasattr(selector, "get_support"):
            raise InputError(f"The selector {name!r} is {selector!r}. Pass an instance such as dfs.CFS().")
        if isinstance(selector, BaseSelector) and not overrides(selector):
            check_options(selector)
    for name, learner in learners.items():
        if isinstance(learner, str) and learner in NAMED_LEARNERS:
            continue
        if not isinstance(learner, BaseEstimator) or not (is_classifier(learner) or is_regressor(learner)):
            raise InputError(
                f"The learner {name!r} is no estimator that predicts. Pass a classifier such as dfs.NaiveBayes(), a "
                f"regressor, or one of the names {listing(NAMED_LEARNERS)}."
            )
        if isinstance(learner, BaseLearner) and not overrides(learner):
            learner._check_options()


def agreed_task(task: str, selectors: Named, learners: Named) -> str:
    """What `evaluate` or any selector says of the target. If none does, a regressor shows that it is a quantity."""
    ours = {name: selector for name, selector in selectors.items() if isinstance(selector, BaseSelector)}
    said = {"evaluate": task} | {f"the selector {name!r}": _task_of(selector) for name, selector in ours.items()}
    by_task = {value: who for who, value in said.items() if value != "auto"}
    if len(by_task) > 1:
        both = " and ".join(f"{who} has task={value!r}" for value, who in by_task.items())
        raise InputError(f"The tasks differ: {both}. Give the task to evaluate alone.")
    has_regressor = any(not isinstance(learner, str) and is_regressor(learner) for learner in learners.values())
    return next(iter(by_task), "regression" if has_regressor else "auto")


def _task_of(selector: BaseSelector) -> str:
    return getattr(selector.discretizer, "task", "auto") if selector.task == "auto" else selector.task


def named_nominal(selectors: Named) -> set[str]:
    """The selectors share the covariates, so one that any of them calls nominal is so for all."""
    discretizers = (selector.discretizer for selector in selectors.values() if isinstance(selector, BaseSelector))
    return {name for each in discretizers if isinstance(each, Discretizer) for name in each._named_nominal}


def check_against_roles(selectors: Named, learners: Named, data: Dataset) -> None:
    """No estimator may pass over the weights, and no selector over the covariates."""
    roles = roles_of(data)
    selectors = {name: selector for name, selector in selectors.items() if not isinstance(selector, Selection)}
    for name, estimator in (*selectors.items(), *learners.items()):
        if isinstance(estimator, str):
            continue
        if overrides(estimator) and (has_several_labels(roles.target) or (roles.covariates and name in selectors)):
            raise InputError(
                f"{name!r} is a subclass with methods of its own, which evaluate cannot give covariates or several "
                "labels. The estimators of dfs itself take both."
            )
        if roles.weights and not weight_keyword(estimator):
            if estimator in selectors.values():
                raise InputError(f"The selector {name!r} cannot honour weights. The selectors of dfs all can.")
            raise refusal_of_weights(repr(name))
    for name, selector in selectors.items():
        if isinstance(selector, BaseSelector):
            check_data(selector, data)
        elif roles.covariates:
            raise InputError(f"The selector {name!r} cannot adjust for covariates. {WAYS_TO_ADJUST}.")


def check_against_targets(learners: Named, targets: Sequence[Target]) -> None:
    first = targets[0]
    for other in (target for target in targets if bool(target.quantity) != bool(first.quantity)):
        raise InputError(
            f"Of the targets {first.name!r} and {other.name!r}, one is a quantity and one is classes, so they have no "
            "metric in common. Evaluate them apart."
        )
    for name, learner in learners.items():
        if first.quantity and is_classifier(learner):
            raise InputError(
                f"The target {first.name!r} is a quantity, and the learner {name!r} predicts classes. Use "
                "'boosting' or 'linear' (--learner), or a regressor of scikit-learn; or make it classes "
                "with target_bins (--target-bins) or task='classification' (--task)."
            )
        if not first.quantity and is_regressor(learner):
            raise InputError(
                f"The target {first.name!r} is classes, and the learner {name!r} is a regressor. Use a classifier."
            )
