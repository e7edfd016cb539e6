"""Each class against the rest. All come from one count of the codes against the class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dfs.counting.binning.binned import BinnedData
from dfs.counting.binning.summary import Summary, summariser
from dfs.data.schema import Scale, objects
from dfs.encoding.bins import CodeCounts, Kind
from dfs.errors import InputError
from dfs.kernels.adjusting import wild_fences
from dfs.kernels.ragged import Ragged
from dfs.measures.class_scores import score_summary
from dfs.measures.information import levelled
from dfs.measures.registry import MEASURES, Needs, needing
from dfs.runtime import progress
from dfs.runtime.graph import Graph

DIRECTION = "direction"

_MOST_SCORES = 2**27
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class ClassScores:
    classes: np.ndarray
    values: dict[str, np.ndarray]
    """(classes, features), for each measure and for the direction."""

    def table(self, names: np.ndarray) -> pd.DataFrame:
        """Its index is built from codes, because factorising would sort the names."""
        codes = np.indices((len(self.classes), len(names)), np.int32).reshape(2, -1)
        index = pd.MultiIndex([self.classes.tolist(), names], codes, names=["class", "feature"])
        return pd.DataFrame({name: values.reshape(-1) for name, values in self.values.items()}, index)


def check_per_class(measures: Sequence[str]) -> None:
    able = needing(Needs.COUNTS, MEASURES)
    for name in (name for name in measures if name not in able):
        raise InputError(f"The measure {name} cannot score each class against the rest. These can: {', '.join(able)}.")


def per_class_scores(by_label: list[BinnedData], measures: Sequence[str], spread: bool, n_features: int) -> ClassScores:
    """Each class gets the bins that it would get as a target of its own. Of several labels, each is a class."""
    targets = [binned.training.target for binned in by_label]
    for target in targets:
        if target.quantity:
            raise InputError(
                f"The target {target.name!r} is a quantity, which has no classes. Leave out per_class (--per-class), "
                "or make classes with target_bins (--target-bins) or task='classification' (--task)."
            )
        if len(targets) > 1 and target.n_classes > 2:
            raise InputError(f"The label {target.name!r} has classes of its own. For per_class, give it alone.")
    classes = targets[0].names if len(targets) == 1 else objects(target.name for target in targets)
    if len(classes) * n_features * (len(measures) + 1) > _MOST_SCORES:
        raise InputError(
            f"{len(classes):,} classes by {n_features:,} features by {len(measures):,} measures and the direction are "
            f"past the limit of {_MOST_SCORES:,} scores. Ask for fewer measures, or reduce the data first."
        )
    progress.begin("Scoring each class")
    wanted = range(len(classes)) if len(targets) == 1 else [1]
    *scores, directions = np.concatenate([_of_one_label(binned, wanted, measures, spread) for binned in by_label], 1)
    values = {name: np.array(list(map(levelled, rows))) for name, rows in zip(measures, scores, strict=True)}
    return ClassScores(classes, values | {DIRECTION: directions})


def _of_one_label(binned: BinnedData, classes: Sequence[int], measures: Sequence[str], spread: bool) -> np.ndarray:
    graph = Graph()
    training = binned.training
    finish = partial(_scored, summariser(training, binned.binning), classes, measures, spread)
    tiles = training.fine_tables(graph, slice(None), training.target.codes, finish)
    return np.concatenate(graph.run("per-class", [task for _, task in tiles]), axis=2)


def _scored(
    summarise: Callable[[CodeCounts], tuple[Ragged, Summary]],
    classes: Sequence[int],
    measures: Sequence[str],
    spread: bool,
    counted: CodeCounts,
) -> np.ndarray:
    """(the measures and the direction, classes, columns)."""
    values = _values(counted)
    found = []
    for against in counted.each_against_the_rest(classes):
        summary = summarise(against)[1]
        scores = score_summary(summary, measures, spread)
        direction = np.where(summary.kinds == Kind.IDENTIFIER, np.nan, _direction(values, against.counts))
        found.append([*(scores[measure] for measure in measures), direction])
    return np.swapaxes(found, 0, 1)


def _values(counted: CodeCounts) -> Ragged:
    """Of each code, from 0 to 1 within its column, with wild values drawn in. NaN where levels have no order."""
    codebook = counted.codebook
    tops = codebook.tops
    rows = counted.unweighted.totals
    is_boolean = (codebook.scales == Scale.CATEGORY) & (
        tops.sums((tops.values == 0) | (tops.values == 1)) == tops.sizes - 1
    )
    is_ordered = (codebook.scales <= Scale.QUANTITY) | is_boolean
    measured = np.isfinite(tops.values) & (rows > 0)
    numbers = tops.where(measured)
    fences = wild_fences(numbers.values, numbers.offsets, rows[measured])
    low = np.maximum(fences[:, 0], codebook.low)[tops.owners]
    high = np.minimum(fences[:, 1], codebook.high)[tops.owners]
    with np.errstate(invalid="ignore", divide="ignore"):
        places = np.nan_to_num(np.clip((tops.values / 2 - low / 2) / (high / 2 - low / 2), 0, 1))
    places[np.isnan(tops.values) | ~is_ordered[tops.owners]] = np.nan
    return Ragged(places, tops.offsets)


def _direction(values: Ragged, counts: np.ndarray) -> np.ndarray:
    """The sign of the class's mean less that of the rest. NaN unless both have values."""
    starts = values.offsets[:-1]
    known = counts[:, 1:] * ~np.isnan(values.values)[:, None]
    totals = np.add.reduceat(known, starts)
    means = np.add.reduceat(known * np.nan_to_num(values.values)[:, None], starts) / np.where(totals, totals, np.nan)
    lead = means[:, 1] - means[:, 0]
    return np.sign(np.where(abs(lead) < _ROUNDING, 0, lead))
