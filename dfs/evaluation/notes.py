"""What a reader must know to read the figures of an evaluation."""

from collections.abc import Mapping

from sklearn.base import BaseEstimator

from dfs.errors import listing
from dfs.evaluation.truth import Truth
from dfs.selectors.stored.loaded import Selection


def of_the_splits(n_splits: int, has_groups: bool, has_time: bool, selectors: Mapping[str, BaseEstimator]) -> str:
    words = f"{n_splits:,} split{'s' * (n_splits > 1)}" + " by time that test on a later period" * has_time
    words += ", with no group on both sides" * has_groups
    if all(isinstance(selector, Selection) for selector in selectors.values()):
        return f"{words}."
    return f"{words}, with the features selected afresh in each."


def of_the_classes(truth: Truth, average: str) -> str:
    if truth.values is not None:
        return ""
    if truth.averaged(average) == "binary":
        return f"The positive class is {listing(truth.classes[1:])}."
    return f"Metrics of one class against the rest are the {truth.averaged(average)} average."


def of_the_sample(learners: list[str], n_rows: int) -> str:
    return (
        f"The data is too large for one model, so {listing(learners)} learnt from a sample of {n_rows:,} training rows "
        "in each split. Selection saw them all. Few rows favour few features."
    )
