"""A stored selection, opened to be applied."""

from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from dfs.data.columns import Columns
from dfs.data.containers.convert import as_container, column_names, is_dask_frame, n_columns_of, some_columns
from dfs.data.dataset import Dataset, as_dataset, roles_of, unbinned, with_features
from dfs.data.derived.words import Vocabulary
from dfs.data.fitted import by_name
from dfs.data.schema import objects
from dfs.data.variants import FIELDS, are_variants, variants_of
from dfs.errors import InputError, listing, no_such_column, warn
from dfs.runtime.cluster import leaving_nothing
from dfs.selectors.stored.checks import check_features
from dfs.selectors.stored.record import Record, damaged

_WHAT = "in the selection"


def load(path: str | PathLike[str]) -> "Selection":
    """Open a selection that a selector's `save` or ``dfs select --json`` has stored, in this release or an earlier one.

    It has `transform`, `get_feature_names_out`, `explain` and `save`, and `evaluate` takes it as a selector.
    """
    record = Record.read(path)
    try:
        vocabularies = [Vocabulary.load(entry) for entry in record.text]
    except (AttributeError, InputError, KeyError, TypeError):
        raise damaged(path, "text") from None
    if not all(variant.keys() >= set(FIELDS) for variant in record.variants.values()):
        raise damaged(path, "variants")
    return Selection(record, vocabularies)


class Selection(BaseEstimator):
    """It goes by name, and needs only the kept features."""

    def __init__(self, record: Record, vocabularies: list[Vocabulary]) -> None:
        self.record = record
        self.vocabularies = vocabularies

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """It changes nothing, so that a selection can be a step of a pipeline."""
        return self

    @leaving_nothing()
    def transform(self, X: Any) -> Any:
        """The kept features, in the container that was given, lazy if that was lazy.

        They are first read once. A changed type is an error. One that has drifted or is all missing gets a warning.
        """
        if isinstance(X, Dataset):
            return with_features(unbinned(X), self.features_in(unbinned(X)))
        X = as_container(X)
        names = column_names(X)
        documents = [words.column for words in self.vocabularies if words.column in (names or ())]
        if not documents:
            kept = some_columns(X, self._places(names, n_columns_of(X)))
            if self.record.selected:
                check_features(roles_of(as_dataset(kept)).features, self.get_feature_names_out(), self._stored)
            return kept
        assert names is not None
        needed = np.flatnonzero(np.isin(objects(names), objects([*documents, *self.record.selected])))
        reduced = self.transform(as_dataset(some_columns(X, needed)))
        if is_dask_frame(X):
            return reduced.to_dask()[0]
        return reduced.to_pandas().set_axis(X.index) if isinstance(X, pd.DataFrame) else reduced.to_pandas()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return objects(self.record.selected)

    def explain(self) -> pd.DataFrame:
        """As a selector's, with a row for each kept feature only."""
        columns = {
            "selected": np.ones(len(self._stored), bool),
            "relevance": np.array([entry.get("relevance") for entry in self._stored], float),
            **{name: objects(entry.get(name) or "" for entry in self._stored) for name in ("reason", "flags")},
        }
        return pd.DataFrame(columns, pd.Index(self.record.selected, name="feature"))

    def save(self, path: str | PathLike[str]) -> None:
        self.record.write(path)

    def features_in(self, data: Dataset) -> Columns:
        """The kept features with the meaning that they had in the fit, checked against it."""
        roles = roles_of(data)
        stored = self.record.variants
        variants = pd.DataFrame(list(stored.values()), list(stored), FIELDS)
        unknown = variants_of(roles.features).index.intersection(self.record.selected).difference(variants.index)
        if len(unknown):
            warn(
                f"The selection does not say which allele of {listing(unknown)} it counts, so the first in the .bim is "
                "counted. A selection that is made again from the PLINK set records the alleles."
            )
        # A variant may have another name in this cohort, so all of them are looked through.
        candidates = [roles.features[~are_variants(roles.features)], roles.stored[are_variants(roles.stored)]]
        data = with_features(data, Columns.beside(candidates)) if are_variants(roles.stored).any() else data
        features = by_name(data, self.record.selected, self.vocabularies, variants, _WHAT)
        check_features(features, self.get_feature_names_out(), self._stored)
        return features

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Selection: {listing(self.record.selected) or 'no features'}>"

    @property
    def _stored(self) -> list[dict[str, Any]]:
        return [self.record.features.get(name, {}) for name in self.record.selected]

    def _places(self, names: list[str] | None, n_columns: int) -> np.ndarray:
        selected = self.record.selected
        if names is not None:
            places = pd.Series(np.arange(n_columns), names)
            for name in (name for name in selected if name not in places.index):
                raise no_such_column(name, _WHAT, names)
            if len(places[selected]) > len(selected):
                raise InputError("X has more than one column with the name of a kept feature. Give each its own name.")
            return places[selected].to_numpy()
        if self.record.about.get("has_names") or not all(name[:1] == "x" and name[1:].isdecimal() for name in selected):
            raise InputError(f"X has no names, and the selection goes by them. Pass a frame with {listing(selected)}.")
        if n_columns != (n_fitted := self.record.about.get("n_features")):
            raise InputError(f"X has {n_columns:,} columns without names, and the selection was made on {n_fitted}.")
        return np.array([int(name[1:]) for name in selected], int)
