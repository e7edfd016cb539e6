"""The columns that an estimator was fitted on, and finding them again in new data."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from dfs.data.columns import Columns
from dfs.data.dataset import Dataset, roles_of, unbinned
from dfs.data.derived.words import Vocabulary, WordSource, vocabularies
from dfs.data.schema import objects
from dfs.data.variants import aligned, variants_of
from dfs.errors import InputError, no_such_column


def remember_columns(estimator: BaseEstimator, data: Dataset, wanted: np.ndarray | slice) -> None:
    """`wanted` are the features that `transform` will need."""
    features = roles_of(unbinned(data)).features
    estimator.n_features_in_ = len(features)
    estimator._vocabularies = vocabularies(features[wanted])
    estimator._variants = variants_of(features[wanted])
    estimator._by_position = not features.named and not estimator._vocabularies
    # The columns of a file without a header are numbered with its target among them, and results must use those names.
    if features.named or features.origins:
        estimator.feature_names_in_ = features.names
    else:
        vars(estimator).pop("feature_names_in_", None)


def fitted_words(estimator: BaseEstimator) -> Sequence[Vocabulary]:
    return estimator._vocabularies


def fitted_variants(estimator: BaseEstimator) -> pd.DataFrame:
    return estimator._variants


def check_columns(estimator: BaseEstimator, names: Any, n_columns: int) -> None:
    """scikit-learn's own check of names and width, on a stand-in, so that nothing lazy is computed."""
    if estimator._by_position:
        estimator = copy.copy(estimator)
        vars(estimator).pop("feature_names_in_", None)
    if _are_numbered_otherwise(getattr(estimator, "feature_names_in_", None), names, n_columns):
        raise InputError("The columns are numbered in another order than in the fit. Put them in the fitted order.")
    stand_in = np.empty((1, n_columns), bool)
    validate_data(estimator, stand_in if names is None else pd.DataFrame(stand_in, columns=names), reset=False)


def _are_numbered_otherwise(fitted: Any, given: Any, n_columns: int) -> bool:
    """scikit-learn would take columns that are named by numbers by their positions."""
    if fitted is None and given is None:
        return False
    numbers = [str(column) for column in range(n_columns)]
    fitted, given = (numbers if names is None else list(names) for names in (fitted, given))
    return fitted != given and set(fitted) == set(given) == set(numbers)


def find_columns(estimator: BaseEstimator, data: Dataset, wanted: np.ndarray) -> Columns:
    """Some of the fitted columns: by name where both sides have names, else by position."""
    features = roles_of(data).features
    # Words have no positions, so in a file without a header their documents are found as x0, x1 and so on.
    has_names = features.named or (features.origins and estimator._vocabularies)
    if has_names and not estimator._by_position:
        names = estimator.feature_names_in_[wanted]
        return by_name(data, names, estimator._vocabularies, estimator._variants, "a fitted feature")
    check_columns(estimator, features.names if features.named else None, len(features))
    return features[wanted]


def by_name(
    data: Dataset, names: Sequence[str], fitted: Sequence[Vocabulary], variants: pd.DataFrame, what: str
) -> Columns:
    """Some features, with the meaning that they had in the fit.

    Words are counted afresh in the data's documents, whichever words these have. Variants count the fitted allele.
    """
    features = aligned(roles_of(data).features, variants)
    stored = roles_of(data).stored
    original = unbinned(data)
    if original is not data and aligned(roles_of(original).features, variants) is not roles_of(original).features:
        raise InputError(
            "These bins were made of variants that count other alleles than in the fit. "
            "Make them with the transform of the Discretizer that was fitted on the training data."
        )
    sources = tuple(source.covering(objects(names)) for source in features.sources)
    available = Columns(sources, features.source_numbers, features.indices)
    if fitted:  # A word of the new documents must not stand in for a column that is gone.
        available = available[
            ~np.array([isinstance(source, WordSource) for source in sources])[available.source_numbers]
        ]
    pool = [
        available,
        *(Columns.of(new)[len(old.schema.names) :] for old, new in zip(features.sources, sources, strict=True)),
    ]
    for vocabulary in (vocabulary for vocabulary in fitted if vocabulary.words):
        if vocabulary.column in stored.schema.positions:
            documents = stored[stored.schema.locate([vocabulary.column], what)]
            pool.append(WordSource(documents, vocabulary.tokenizer).with_words(vocabulary.words))
        elif vocabularies(features) or not _has_counts(available, vocabulary):
            raise no_such_column(vocabulary.column, "the text that the words come from", stored.names.tolist())
    found = Columns.beside(pool)
    for name in (name for name in names if name not in found.schema.positions):
        if name in stored.schema.positions:
            raise InputError(f"Column {name!r} is {what}, but it is no feature here. Give it no other use.")
        raise no_such_column(name, what, dict.fromkeys([*found.names, *stored.names]))
    return found[found.schema.locate(names, what)]


def _has_counts(features: Columns, vocabulary: Vocabulary) -> bool:
    """As data that was reduced before has them."""
    schema = features.schema
    places = [schema.positions.get(name) for name in vocabulary.words]
    return all(place is not None and pa.types.is_integer(schema.types[place]) for place in places)
