"""Stored selections in an evaluation. Their features are the same in every split."""

from collections.abc import Mapping

import pandas as pd
from sklearn.base import BaseEstimator

from dfs.data.columns import Columns
from dfs.data.dataset import Dataset, roles_of, unbinned, with_features
from dfs.data.derived.words import vocabularies
from dfs.data.reading import as_plain
from dfs.errors import InputError
from dfs.selectors.stored.loaded import Selection


def with_stored_features(data: Dataset, selectors: Mapping[str, BaseEstimator]) -> Dataset:
    """With the features of each stored selection as it means them: new documents may lack one of its words."""
    for name, selection in _stored(selectors).items():
        if unbinned(data) is not data:
            raise InputError(f"{name!r} is a stored selection, which needs the data as it was read, not in bins.")
        kept = selection.features_in(data)
        features = roles_of(data).features
        # Ties go by position, so whatever the data has already stays where it is.
        is_new = ~pd.Index(kept.names).isin(features.names)
        tokenizers = {words.column: words.tokenizer for words in vocabularies(features)}
        for words in selection.vocabularies:
            if as_plain(vars(words.tokenizer)) != as_plain(vars(tokenizers.get(words.column, words.tokenizer))):
                is_new |= pd.Index(kept.names).isin(words.words)
        staying = features[~pd.Index(features.names).isin(kept.names[is_new])]
        data = with_features(data, Columns.beside([staying, kept[is_new]]))
    return data


def doubts_of(data: Dataset, selectors: Mapping[str, BaseEstimator]) -> list[str]:
    reading = roles_of(data).reading
    return [
        f"{name!r} was selected on these very files, so it may have seen the test rows, which flatters it."
        for name, selection in _stored(selectors).items()
        if reading.fingerprint
        and selection.record.source.get("fingerprint") == reading.fingerprint
        and selection.record.source.get("options", {}).get("filters") in (None, reading.options.get("filters"))
    ]


def _stored(selectors: Mapping[str, BaseEstimator]) -> dict[str, Selection]:
    return {name: selector for name, selector in selectors.items() if isinstance(selector, Selection)}
