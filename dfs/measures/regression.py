"""The measures that come from a regression, and what genotypes add to it: sex, and the inflation factor."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from dfs.counting.binning.binned import BinnedData
from dfs.counting.training_set import TrainingSet
from dfs.data.variants import Inheritance, evenly_spaced
from dfs.encoding.bins import Kind
from dfs.errors import listing, warn
from dfs.models.regression.association import Association, Wanted, associate, chi_squared_of
from dfs.runtime import progress
from dfs.runtime.graph import Graph, call, map_chunks

_MALE = 1
_MOST_FOR_INFLATION = 20_000


def p_value(found: Association) -> np.ndarray:
    return found.p_values


def effect(found: Association) -> np.ndarray:
    return found.effects


def adjusted_gain(found: Association, training: TrainingSet) -> np.ndarray:
    """About the information gain given the covariates, in bits. The p-value allows for levels and for rare features."""
    return np.minimum(found.statistics, chi_squared_of(found.p_values)) / (
        2 * np.log(2) * training.sample.effective_size
    )


def regressed(binned: BinnedData, spread: bool, wanted: Wanted, columns: np.ndarray | None = None) -> Association:
    """For every feature. Those outside the mask `columns`, and identifiers, get a p-value of 1 and no effect."""
    progress.begin("Regressing")
    found = Association.none(len(binned.kinds))
    is_tested = (binned.kinds != Kind.IDENTIFIER) & (True if columns is None else columns)
    for training, members, sex in _by_inheritance(binned.training, is_tested):
        places = np.flatnonzero(members)
        found.put(places, associate(training, places, binned.can_spread[places] & spread, wanted, sex))
    return found


def sex_linked(training: TrainingSet) -> np.ndarray:
    """A mask of the variants that are tested given sex."""
    linked = np.zeros(training.n_features, bool)
    if (genome := training.genome) and genome.sex.any():
        linked[genome.columns] = np.isin(genome.inheritance, [Inheritance.X, Inheritance.Y])
    return linked


def _by_inheritance(
    training: TrainingSet, is_tested: np.ndarray
) -> Iterator[tuple[TrainingSet, np.ndarray, np.ndarray | None]]:
    """The rows, a mask of the features, and any further covariate. As in PLINK 2, X needs a sex, and Y a male."""
    linked = sex_linked(training) & is_tested
    if (is_tested & ~linked).any():
        yield training, is_tested & ~linked, None
    if not (genome := training.genome):
        return
    is_male = genome.sex == _MALE
    for inheritance, people in ((Inheritance.X, genome.sex > 0), (Inheritance.Y, is_male)):
        members = np.zeros(len(linked), bool)
        members[genome.columns[genome.inheritance == inheritance]] = True
        members &= linked
        if members.any() and (among := _among(training, people)).n_rows:
            yield among, members, is_male
        elif members.any():
            needed = "male" if inheritance == Inheritance.Y else "of known sex"
            warn(
                f"{listing(training.names[members], 3)} lie on {inheritance.name} and are not tested, since no "
                f"labelled sample is {needed}. If it is an autosome in this species, rename it in the .bim."
            )


def _among(training: TrainingSet, people: np.ndarray) -> TrainingSet:
    graph = Graph()
    bounds = training.target.codes.row_bounds
    parts = zip(training.labels(graph), np.split(people, bounds[1:-1]), strict=True)
    rows = graph.array("among", [call(_both, *part) for part in parts], [np.diff(bounds).tolist()], bool)
    return replace(training, sample=training.sample.narrowed(rows, int(sum(map_chunks(np.count_nonzero, rows)))))


def _both(labels: np.ndarray, people: np.ndarray) -> np.ndarray:
    return (labels >= 0) & people


class Inflation(NamedTuple):
    factor: float
    """Devlin and Roeder's: the median statistic over what chance gives. NaN if no variant can tell."""
    n_variants: int


def inflation_of(binned: BinnedData) -> Inflation | None:
    """None without genotypes. It is of evenly spaced autosomal variants, less those too rare to have a median score."""
    if not (genome := binned.training.genome):
        return None
    autosomal = genome.columns[genome.inheritance == Inheritance.AUTOSOME]
    autosomal = autosomal[binned.testable[autosomal]]
    spaced = np.zeros(len(binned.kinds), bool)
    spaced[autosomal[evenly_spaced(len(autosomal), _MOST_FOR_INFLATION)]] = True
    found = regressed(binned, True, Wanted(p_values=False, effects=False), spaced)
    p_values = found.p_values[found.is_plain]
    if not len(p_values):
        return Inflation(np.nan, 0)
    return Inflation(float(chdtri(1, max(np.median(p_values), 1e-300)) / chdtri(1, 0.5)), len(p_values))
