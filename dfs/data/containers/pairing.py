"""X, y and groups pair by position, but are read in separate passes. Here their rows are made to keep their places."""

from itertools import combinations, product
from typing import Any

import dask.array as da
import pandas as pd

from dfs.data.containers.convert import is_dask_frame, is_lazy
from dfs.data.containers.foreign import unordered_step
from dfs.data.containers.forks import in_one_graph
from dfs.data.containers.once import Lazy, checksums, computed_once
from dfs.data.containers.steps import Steps
from dfs.errors import InputError, warn

_WAY_OUT = "Take both as columns of one Dask frame, or as slices of one array, or persist() the frame first."


def paired(**given: Any) -> list[Any]:
    """The same data in the same order. Lazy parts whose rows could move between runs are computed once, together."""
    _warn_of_indexes(given)
    _check_queries(given)
    lazy = {name: part for name, part in given.items() if is_lazy(part)}
    steps = {name: Steps(part.__dask_graph__().values()) for name, part in lazy.items()}
    if all(part_steps.are_plain for part_steps in steps.values()):
        return list(given.values())

    frames = {name: part for name, part in lazy.items() if is_dask_frame(part)}
    lazy |= zip(frames, in_one_graph(list(frames.values())), strict=True)
    parts = {name: Lazy.of(part) for name, part in lazy.items()}
    could_move = any(part_steps.shuffle for part_steps in steps.values())
    for first, second in combinations(parts, 2):
        _check_pair({first: parts[first], second: parts[second]})
        shared = parts[first].tasks.keys() & parts[second].tasks.keys()
        could_move |= not Steps(parts[first].tasks[key] for key in shared).are_plain
        could_move |= steps[first].move_rows and steps[second].move_rows
    _warn_of_lone_moves(given, parts, steps)
    if could_move:
        given |= zip(parts, computed_once(list(parts.values())), strict=True)
    return list(given.values())


def _check_queries(given: dict[str, Any]) -> None:
    """A join or a grouping may order its rows differently in each run, and labels come from another run."""
    parts = {name: part for name, part in given.items() if not isinstance(part, str | None)}
    for name, part in parts.items() if len(parts) > 1 else ():
        if step := unordered_step(part):
            raise InputError(
                f"{name} is a query with a step ({step}) that may order its rows differently in each run, so it "
                f"does not pair with {' and '.join(other for other in parts if other != name)}. "
                "Run it once, by collect() or to_arrow_table(), and take all of them from the result."
            )


def check_repeatable(name: str, part: Any, rows_are_lazy: bool) -> None:
    """For a lazy part beside rows that are already fixed, as those are that an earlier step of a pipeline made."""
    steps = Steps(part.__dask_graph__().values())
    if (rows_are_lazy and steps.move_rows) or (not steps.are_plain and _changes(Lazy.of(part))):
        raise InputError(
            f"{name} can change from run to run, so it does not pair with the rows of a Dataset. "
            f"Call persist() on the frame that it comes from, before taking X and {name}."
        )


def _changes(part: Lazy) -> bool:
    return checksums(part) != checksums(part)


def _check_pair(pair: dict[str, Lazy]) -> None:
    """Refuse two parts that each order their rows for themselves, as after two calls of `to_dask_array`."""
    first, second = pair.values()
    of_first = Steps(task for key, task in first.tasks.items() if key not in second.tasks)
    of_second = Steps(task for key, task in second.tasks.items() if key not in first.tasks)
    names = " and ".join(pair)
    if of_first.shuffle and of_second.shuffle:
        raise InputError(f"{names} each come from a shuffle of their own, so their rows do not pair. {_WAY_OUT}")
    if 0 < of_first.n_by_partition != of_second.n_by_partition > 0:
        raise InputError(
            f"{names} are joined or sampled in different partitions, so their rows do not pair. {_WAY_OUT}"
        )
    # What an array has in common with another part can be hidden in fused tasks, so only a second run tells.
    is_hidden = isinstance(first.collection, da.Array) or isinstance(second.collection, da.Array)
    if is_hidden and _has_own_source(second, first) and _changes(second):
        raise InputError(
            f"{names} are computed apart, and change from run to run, so their rows do not pair. {_WAY_OUT}"
        )


def _has_own_source(part: Lazy, other: Lazy) -> bool:
    """Whether it runs code that could do anything, and none of that is the other's too."""
    added = Steps(task for key, task in part.tasks.items() if key not in other.tasks)
    shared = Steps(task for key, task in part.tasks.items() if key in other.tasks)
    return shared.are_plain and not added.are_plain


def _warn_of_lone_moves(given: dict[str, Any], parts: dict[str, Lazy], steps: dict[str, Steps]) -> None:
    """A sort by a unique key has one order, which the user may know. So this is no error."""
    moved = [name for name, part_steps in steps.items() if part_steps.move_rows]
    fixed = [name for name, part in given.items() if name not in moved and not isinstance(part, str | None)]
    for name, other in product(moved, fixed):
        if other not in parts or parts[name].tasks.keys().isdisjoint(parts[other].tasks):
            warn(
                f"{name} comes from a Dask shuffle, join or sample, which may order its rows anew on each run, "
                f"and {other} does not. They pair by position. {_WAY_OUT}"
            )


def _warn_of_indexes(given: dict[str, Any]) -> None:
    indexes = {name: part.index for name, part in given.items() if isinstance(part, pd.DataFrame | pd.Series)}
    for (first, index), (second, other) in combinations(indexes.items(), 2):
        if _is_reordered(index, other):
            warn(
                f"{second} has the index of {first} in another order, and they pair by position. "
                f"Pass {second}.loc[{first}.index] to pair them by index, or {second}.to_numpy() to keep the positions."
            )


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
        return False
    codes = pd.factorize(index.append(other), use_na_sentinel=False)[0].reshape(2, -1)
    codes.sort(axis=1)
    return bool((codes[0] == codes[1]).all())
