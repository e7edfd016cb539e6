"""From a fitted selector to its stored form."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from dfs import __version__
from dfs.data.fitted import fitted_variants, fitted_words
from dfs.data.reading import Reading, as_plain
from dfs.data.schema import type_in_words
from dfs.errors import InputError
from dfs.formats.csv.spelling import MISSING_VALUES
from dfs.formats.options import as_names
from dfs.selectors.explanation import Explanation
from dfs.selectors.stored.record import Record, stored_bins


def record_of(selector: BaseEstimator, explanation: Explanation) -> Record:
    for words in (words for words in fitted_words(selector) if callable(words.tokenizer.analyzer)):
        raise InputError(
            f"The words of {words.column!r} come from a function, which cannot be stored. "
            "Use one of the named analyzers, or read a column of tokens."
        )
    origin = explanation.origin
    reading = origin.reading
    table = selector.explain()
    return Record(
        selected=table.index[table["selected"]].tolist(),
        target=origin.targets[0] if len(origin.targets) == 1 else origin.targets,
        keep=origin.keep,
        text=[vocabulary.stored() for vocabulary in fitted_words(selector)],
        variants=fitted_variants(selector).to_dict("index"),
        csv=_of_csv(reading, table.index[table["selected"]]),
        plink={name: value for name, value in reading.options.items() if name == "zero_phenotype"},
        source={
            "paths": reading.paths,
            "format": reading.format,
            "options": reading.options,
            "fingerprint": reading.fingerprint,
        },
        features=_features(explanation, table[table["selected"]]),
        about=as_plain(_about(selector, explanation, table)),
    )


def _of_csv(reading: Reading, selected: pd.Index) -> dict[str, Any]:
    marks = as_names(reading.options.get("missing_values", MISSING_VALUES), "missing_values")
    return {
        "strings": as_names(reading.options.get("strings"), "strings"),
        "missing_values": [mark for mark in marks if mark not in MISSING_VALUES],
        "not_missing": [mark for mark in MISSING_VALUES if mark and mark not in marks],
        "codes": [name for name in reading.codes if name in selected],
        "decimal": reading.decimal,
        "dayfirst": reading.dayfirst,
    }


def _features(explanation: Explanation, kept: pd.DataFrame) -> dict[str, dict[str, Any]]:
    features = as_plain(kept[["relevance", "reason", "flags"]].to_dict("records"))
    columns = np.sort(explanation.result.picks).tolist()
    for feature, column, data_type in zip(features, columns, explanation.types, strict=True):
        feature["type"] = type_in_words(data_type)
        if histogram := explanation.review.histogram(column):
            feature["bins"] = stored_bins(histogram)
    return dict(zip(kept.index, features, strict=True))


def _about(selector: BaseEstimator, explanation: Explanation, table: pd.DataFrame) -> dict[str, Any]:
    origin = explanation.origin
    result = explanation.result
    about: dict[str, Any] = {
        "dfs": __version__,
        "method": origin.method.lower(),
        "options": origin.options,
        "weights": origin.weights,
        "covariates": origin.covariates,
        "n_rows": explanation.n_rows,
        "n_features": len(table),
        "has_names": hasattr(selector, "feature_names_in_"),
        "doubtful": explanation.review.is_doubtful,
    }
    if result.merit is not None:
        about |= {"merit": result.merit, "n_pairs": result.n_pairs}
    if result.criteria is not None:
        about["criteria"] = result.criteria
    if result.picked_in_turn:
        about["order"] = table.index[selector.order_]
    if result.skills is not None:
        about["curve"] = selector.curve_.to_dict("records")
    if result.markers is not None:
        kept = result.markers[result.markers["selected"]].reset_index()
        about["per_class"] = {label: rows["feature"] for label, rows in kept.groupby("class", sort=False)}
    if hasattr(selector, "inflation_factor_"):
        about["inflation_factor"] = selector.inflation_factor_
    return about
