"""Where a selection came from: the method and its options, and the data as it was read."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator

from dfs.counting.binning.discretizer import discretizer_for
from dfs.data.columns import Columns
from dfs.data.dataset import Dataset, roles_of
from dfs.data.reading import Reading, as_plain


@dataclass(frozen=True)
class Origin:
    method: str
    """The name of the selector's class."""
    options: dict[str, Any]
    reading: Reading
    targets: list[str]
    keep: list[str]
    weights: str | None
    covariates: list[str]

    @classmethod
    def of(cls, selector: BaseEstimator, data: Dataset) -> Self:
        roles = roles_of(data)
        options = selector.get_params(deep=False)
        if "discretizer" in options:
            options["discretizer"] = discretizer_for(data, options["discretizer"]).get_params()
        return cls(
            method=type(selector).__name__,
            options=as_plain(options),
            reading=roles.reading,
            targets=_names(roles.target),
            keep=_names(roles.keep),
            weights=next(iter(_names(roles.weights)), None),
            covariates=_names(roles.covariates),
        )


def _names(columns: Columns | None) -> list[str]:
    return [str(name) for name in columns.names] if columns else []
