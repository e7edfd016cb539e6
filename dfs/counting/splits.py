"""Which rows each split trains and tests on. Only the labels and the groups come to the driver for this."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn import model_selection

from dfs.counting.target.classes import is_one_sided
from dfs.data.columns import Columns
from dfs.data.containers.convert import single_column
from dfs.data.dataset import Dataset, roles_of
from dfs.data.schema import plain
from dfs.errors import InputError, check_integer, check_number, warn
from dfs.runtime.graph import Graph, call


@dataclass(frozen=True)
class Holdout:
    """Hall's protocol: random splits into a training part and the rest, without regard to the class.

    Parameters
    ----------
    train_size
        A number of rows, or a share below 1. With groups, that share of the groups.
    repeats
        How many splits.
    random_state
        By default, that of `evaluate`.
    """

    train_size: float
    repeats: int = 50
    _: KW_ONLY
    random_state: int | None = None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.repeats

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """As a scikit-learn splitter's."""
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        size = self.train_size
        check_integer("repeats", self.repeats, 1)
        check_number("train_size", size)
        if not (0 < size < n_rows if isinstance(size, Integral) else 0 < size < 1):
            raise InputError(f"train_size must be from 1 to {n_rows - 1:,} rows, or a share below 1, not {size!r}.")
        kind = model_selection.ShuffleSplit if groups is None else model_selection.GroupShuffleSplit
        size = size / n_rows if groups is not None and size >= 1 else size
        return kind(self.repeats, train_size=size, random_state=self.random_state or 0).split(X, y, groups)


@dataclass(frozen=True)
class Split:
    """Two bits for each row."""

    bits: np.ndarray
    n_rows: int

    @property
    def masks(self) -> np.ndarray:
        """(2, rows): the training rows and the test rows."""
        return np.unpackbits(self.bits, axis=1, count=self.n_rows).view(bool)


def splits_of(
    cv: Any, labels: np.ndarray, groups: np.ndarray | None, seed: int, by_class: bool, most: int | None = None
) -> list[Split]:
    """`labels` is -1 for a row without one, which is in neither part.

    Unless `by_class`, they are only there for a splitter that asks for them, and a number of folds is not stratified.
    """
    if not by_class and isinstance(cv, Integral):
        labels = np.minimum(labels, 0)
    labelled = np.flatnonzero(labels >= 0)
    splits = []
    n_pure = 0
    if groups is not None:
        check_grouped(groups[labelled])
    # Where a class is too small for any split, the user has been warned of it, and no other cv would help.
    needs_classes = by_class and not is_one_sided(np.bincount(labels[labelled]))
    for number, parts in enumerate(_indices(cv, labels, labelled, groups, seed)):
        if number == most:
            raise InputError(f"cv gives more than {most} splits, and each would try every feature. Use fewer.")
        masks = np.zeros((2, len(labels)), bool)
        for mask, rows in zip(masks, parts, strict=True):
            mask[rows] = True
            if np.count_nonzero(mask) < len(rows):
                raise InputError(f"Split {number} names a row twice. A part is a set of rows, so use another cv.")
        train, test = masks & (labels >= 0)
        if not train.any() or not test.any() or (train & test).any():
            raise InputError(
                f"Split {number} must have labelled rows to train on, and other ones to test on. "
                "A row of weight 0, or without a covariate, does not count."
            )
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise InputError(f"Split {number} has a group on both sides. Give cv a number, or a splitter of groups.")
        if labels[train].min() == labels[train].max() and needs_classes:
            raise InputError(f"Split {number} trains on one class only. {_to_train_on_two_classes(cv, groups)}")
        n_pure += labels[test].min() == labels[test].max()
        splits.append(Split(np.packbits([train, test], axis=1), len(labels)))
    if not splits:
        raise InputError("cv gives no splits. A generator is used up by one call: pass a list or the splitter.")
    if n_pure and needs_classes:
        warn(
            f"{n_pure} of {len(splits)} splits test a single class. Of their metrics, only accuracy, brier and "
            "information_score mean anything. For the others, use fewer, larger test parts."
        )
    return splits


def check_grouped(groups: np.ndarray) -> None:
    """Those of the labelled rows."""
    if n_missing := np.count_nonzero(groups < 0):
        raise InputError(
            f"{n_missing:,} labelled rows have no group. Give each a group of its own, or filter them out."
        )


def _to_train_on_two_classes(cv: Any, groups: np.ndarray | None) -> str:
    if groups is not None:
        return "Each class needs rows in several groups: add groups, or use smaller ones."
    if isinstance(cv, Integral) or "Stratified" in type(cv).__name__:
        return "The other classes are too small to be on both sides of a split: add rows of them."
    return "Use a stratified cv, or larger training parts."


def _indices(
    cv: Any, labels: np.ndarray, labelled: np.ndarray, groups: np.ndarray | None, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    y = labels[labelled]
    groups = None if groups is None else groups[labelled]
    if isinstance(cv, type):
        raise InputError(f"cv is the class {cv.__name__}. Pass an instance, such as {cv.__name__}(5).")
    if isinstance(cv, Holdout) and cv.random_state is None:
        cv = replace(cv, random_state=seed)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        cv = _stratified(cv, y, groups, seed)
    try:
        # Given splits number all rows, labelled or not.
        if not hasattr(cv, "split") or isinstance(cv, model_selection.PredefinedSplit):
            every = np.arange(len(labels))
            yield from ((every[train], every[test]) for train, test in (cv.split() if hasattr(cv, "split") else cv))
            return
        with warnings.catch_warnings():
            # We check both of these ourselves.
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
            yield from ((labelled[train], labelled[test]) for train, test in cv.split(np.empty((len(y), 0)), y, groups))
    except (ValueError, IndexError) as error:
        raise InputError(f"cv cannot split these rows: {' '.join(str(error).split())}") from None


def _stratified(n_folds: Any, y: np.ndarray, groups: np.ndarray | None, seed: int) -> Any:
    check_integer("cv, the number of folds,", n_folds, 2)
    sizes = np.bincount(y)
    most, what = (
        (sizes.max(), "rows in any class" if len(sizes) > 1 else "rows")
        if groups is None
        else (len(np.unique(groups)), "groups")
    )
    if n_folds > most:
        raise InputError(f"{n_folds} folds are too many: there are at most {most:,} {what}. Use fewer folds.")
    if (fewest := sizes[sizes > 0].min()) < n_folds and not is_one_sided(sizes):
        warn(f"The smallest class has {fewest} rows, so some of the {n_folds} folds test none of it.")
    kind = model_selection.StratifiedKFold if groups is None else model_selection.StratifiedGroupKFold
    return kind(n_folds, shuffle=True, random_state=seed)


def column_beside(data: Dataset, given: Any, option: str) -> Columns:
    """From the name of a column that is no feature, or from a value for each row."""
    roles = roles_of(data)
    if not isinstance(given, str):
        column = single_column(given, option)
        if column.n_rows != data.n_rows:
            raise InputError(f"There are {data.n_rows:,} rows but {column.n_rows:,} {option}. They pair by position.")
        return column
    if given in roles.features.schema.positions:
        raise InputError(f"The {option} {given!r} are a feature, which would leak. Name that column in keep.")
    pool = roles.keep if roles.keep and given in roles.keep.schema.positions else roles.stored
    return pool[pool.schema.locate([given], option)]


def groups_of(data: Dataset, groups: Any) -> np.ndarray | None:
    """Each row's group as a number in the order of the groups' values, or -1."""
    if groups is None:
        return None
    column = column_beside(data, groups, "groups")
    column.check_scorable("Group by a column of numbers or text.")
    graph = Graph()
    bands = pairwise(column.layout()[0].tolist())
    parts = graph.run("groups", (call(_encoded, column.table(graph, *band)) for band in bands))
    numbers = pd.factorize(pa.chunked_array([part.dictionary for part in parts]).to_pandas(), sort=True)[0]
    tables_by_part = np.split(numbers.astype(np.int32), np.cumsum([len(part.dictionary) for part in parts])[:-1])
    return np.concatenate([table[part.indices.to_numpy()] for table, part in zip(tables_by_part, parts, strict=True)])


def _encoded(table: pa.Table) -> pa.DictionaryArray:
    column = table.column(0)
    return pc.dictionary_encode(column.cast(plain(column.type)).combine_chunks(), "encode")
