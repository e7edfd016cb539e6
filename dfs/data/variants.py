"""Genotype calls, and finding the variants of a fit again in a cohort that stores their alleles in another order."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.blocks import beside
from dfs.data.columns import Columns
from dfs.data.schema import Schema
from dfs.data.source import Source
from dfs.errors import InputError
from dfs.runtime.graph import Graph, call, gathered

FIELDS = ["id", "chromosome", "position", "counted_allele", "other_allele"]
"""The columns of a table of variants. All are text, and the index holds the names of the features."""

DOSAGE_DECIMALS = 3

_UNSEEN = ["0", "."]  # PLINK writes this for an allele that no sample has
_ALLELES_IN_ID = r"(?i)([:_/,-]([ACGT]+|[0.])){2}$"


class Inheritance(IntEnum):
    AUTOSOME = 0
    X = 1
    Y = 2
    OTHER = 3  # mitochondria, and what X and Y have in common


_BY_NAME = {"X": Inheritance.X, "Y": Inheritance.Y} | dict.fromkeys(
    ("XY", "PAR1", "PAR2", "M", "MT"), Inheritance.OTHER
)
_BY_HUMAN_NUMBER = {"23": Inheritance.X, "24": Inheritance.Y, "25": Inheritance.OTHER, "26": Inheritance.OTHER}


class VariantSource(Source):
    """Each value is the copies of a variant's counted allele, or their dosage. A block is a masked matrix."""

    holds_calls = True

    def __init__(self, variants: pd.DataFrame, sex: np.ndarray, data_type: pa.DataType) -> None:
        self.variants = variants
        self.sex = sex
        """Of each row: 1 for male, 2 for female, and 0 if it is not known."""
        self.schema = Schema.uniform(variants.index.to_numpy(object), data_type)

    @cached_property
    def inheritance(self) -> np.ndarray:
        """Of each variant. PLINK's numbers for human X and Y hold unless the file shows that it means autosomes."""
        places, stored = pd.factorize(self.variants["chromosome"])
        names = [name.upper().removeprefix("CHR") for name in stored]
        is_human = "X" not in names and not any(name.isdecimal() and int(name) > 26 for name in names)
        known = _BY_NAME | (_BY_HUMAN_NUMBER if is_human else {})
        return np.array([known.get(name, Inheritance.AUTOSOME) for name in names], np.int8)[places]


@dataclass(frozen=True, eq=False)
class Genome:
    """The features that are variants."""

    columns: np.ndarray
    sites: pd.DataFrame
    """The `chromosome` and the `position` of each."""
    inheritance: np.ndarray
    sex: np.ndarray


def genome_of(features: Columns) -> Genome | None:
    if not any(isinstance(source, VariantSource) for source in features.sources):
        return None
    columns = np.flatnonzero(are_variants(features))
    if not len(columns):
        return None
    sites = variants_of(features)[["chromosome", "position"]]
    runs = [(run.source, run.indices) for run in features[columns].runs if isinstance(run.source, VariantSource)]
    inheritance = np.concatenate([source.inheritance[indices] for source, indices in runs])
    return Genome(columns, sites, inheritance, runs[0][0].sex)


def evenly_spaced(length: int, most: int) -> np.ndarray:
    """Places along the genome, so that few of the variants are linked."""
    return np.arange(min(length, most)) * length // max(1, min(length, most))


def are_variants(columns: Columns) -> np.ndarray:
    return np.array([isinstance(source, VariantSource) for source in columns.sources])[columns.source_numbers]


def variants_of(columns: Columns) -> pd.DataFrame:
    """Of those columns that are variants, in their order."""
    runs = columns[are_variants(columns)].runs
    tables = [run.source.variants.iloc[run.indices] for run in runs if isinstance(run.source, VariantSource)]
    return pd.concat(tables) if tables else pd.DataFrame(columns=FIELDS)


def aligned(features: Columns, fitted: pd.DataFrame) -> Columns:
    """The features, with each fitted variant under its fitted name and counting its fitted allele."""
    is_variant = are_variants(features)
    if fitted.empty or not is_variant.any():
        return features
    calls = features[is_variant]
    given = variants_of(calls)
    places = _places(fitted, given)
    fitted = fitted[places >= 0]
    places = places[places >= 0]
    swapped = _swapped(fitted, given.iloc[places])
    if not swapped.any() and (fitted.index == given.index[places]).all():
        return features
    others = features[~pd.Index(features.names).isin(fitted.index)]
    return Columns.beside([others, Columns.of(_Recounted(calls[places], fitted, swapped))])


def _places(fitted: pd.DataFrame, given: pd.DataFrame) -> np.ndarray:
    """The row of each fitted variant among those given, or -1."""
    places = given.index.get_indexer(fitted.index)
    # A name may be built from the alleles, and then it changes with them. A variant that is found by its site alone
    # has an allele that no sample shows, or else other alleles, which `_swapped` reports.
    for key_of in (_site_and_alleles, _site):
        absent = np.flatnonzero(places < 0)
        if not len(absent):
            break
        free = np.setdiff1d(np.arange(len(given)), places)
        rows = pd.Series(free, key_of(given.iloc[free]))
        rows = rows[~rows.index.duplicated(keep=False)]
        places[absent] = rows.reindex(key_of(fitted.iloc[absent]), fill_value=-1)
    return places


def _site(variants: pd.DataFrame) -> pd.Series:
    """The id without any alleles in it, and the place."""
    place = variants["chromosome"] + ":" + variants["position"]
    stem = variants["id"].str.replace(_ALLELES_IN_ID, "", regex=True)
    return stem.where(stem != ".", place) + " " + place


def _site_and_alleles(variants: pd.DataFrame) -> pd.Series:
    """The same for either order of the alleles. Variants that are alike in all else end in #1, #2 and so on."""
    counted, other = _alleles(variants)
    pair = (counted + " " + other).where(counted < other, other + " " + counted)
    twin = variants.index.to_series().str.extract(r"(#\d+)$", expand=False).fillna("#1")
    return _site(variants) + " " + pair + twin


def _alleles(variants: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    return variants["counted_allele"].str.upper(), variants["other_allele"].str.upper()


def _swapped(fitted: pd.DataFrame, given: pd.DataFrame) -> np.ndarray:
    """Which of the given variants count the other allele."""

    def agree(first: pd.Series, second: pd.Series) -> np.ndarray:
        return (
            (first.to_numpy() == second.to_numpy()) | first.isin(_UNSEEN).to_numpy() | second.isin(_UNSEEN).to_numpy()
        )

    fitted_counted, fitted_other = _alleles(fitted)
    counted, other = _alleles(given)
    same = agree(fitted_counted, counted) & agree(fitted_other, other)
    crossed = agree(fitted_counted, other) & agree(fitted_other, counted)
    wrong = np.flatnonzero(~same & ~crossed)
    if len(wrong):
        row = wrong[0]
        more = f", and {len(wrong) - 1:,} more differ" if len(wrong) > 1 else ""
        raise InputError(
            f"Variant {fitted.index[row]!r} had the alleles {fitted_counted.iloc[row]!r} and "
            f"{fitted_other.iloc[row]!r} in the fit, but has {counted.iloc[row]!r} and {other.iloc[row]!r} "
            f"here{more}. If this is the other strand, turn it with plink --flip. Otherwise fit again without it."
        )
    return ~same


class _Recounted(VariantSource):
    """Some calls as other `variants`, of which the `swapped` ones count the other allele."""

    def __init__(self, calls: Columns, variants: pd.DataFrame, swapped: np.ndarray) -> None:
        stored = (source for source in calls.sources if isinstance(source, VariantSource))
        super().__init__(variants, next(stored).sex, calls.schema.types[0] if len(calls) else pa.int8())
        self.origins = calls.origins
        self._calls = calls
        self._swapped = swapped

    @property
    def bounds(self) -> np.ndarray:
        return self._calls.sources[self._calls.source_numbers[0]].bounds

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        blocks = [run.read(graph, start, stop) for run in self._calls[columns].runs]
        return call(_recounted, gathered(blocks), self._swapped[columns])


def _recounted(blocks: list[np.ma.MaskedArray], swapped: np.ndarray) -> np.ma.MaskedArray:
    calls = np.ma.asarray(beside(blocks))
    return np.ma.MaskedArray(np.where(swapped, (2 - calls.data).round(DOSAGE_DECIMALS), calls.data), calls.mask)
