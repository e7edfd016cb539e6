"""The options that all readers share: what each column is for."""

import difflib
import fnmatch
import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ParamSpec

import numpy as np
import pandas as pd

from dfs.data.columns import Columns
from dfs.data.dataset import ColumnRoles, Dataset, roles_of, with_roles
from dfs.data.derived.tokens import Tokenizer, is_tokens
from dfs.data.derived.vectors import VectorSource, is_vector
from dfs.data.derived.words import WordSource
from dfs.data.output.packing import Packed
from dfs.data.reading import as_plain
from dfs.data.schema import MOST_LEVELS, Scale, check_unique
from dfs.errors import InputError, check_integer, check_number, no_such_column

Names = str | Sequence[str]
P = ParamSpec("P")


class IfPresent(str):
    """The name of a column that the data need not have."""


def present(names: Iterable[str], known: Collection[str]) -> list[str]:
    """The names, less any `IfPresent` that is not."""
    return [name for name in names if not isinstance(name, IfPresent) or name in known]


def matching(names: Iterable[str], known: Collection[str]) -> list[str]:
    """With each pattern, such as ``seo_*``, replaced by the known names that it matches, if there are any.

    Only ``*`` and ``?`` are special, since positions are named ``v[0]``. A column's own name is no pattern.
    """
    found = []
    for name in names:
        is_pattern = ("*" in name or "?" in name) and name not in known
        pattern = is_pattern and re.compile(fnmatch.translate(name.replace("[", "[[]")))
        found += (pattern and list(filter(pattern.match, known))) or [name]
    return found


class ColumnOptions:
    """The options are those of `read_parquet`. Making this checks them, before any data is read."""

    def __init__(
        self,
        *,
        target: Names | None = None,
        target_bins: int | None = None,
        weights: str | None = None,
        covariates: Names | None = None,
        columns: Names | None = None,
        exclude: Names = (),
        keep: Names = (),
        text: Names | None = None,
        min_df: float = 1,
        ngram_range: Sequence[int] = (1, 1),
        stop_words: str | Iterable[str] | None = None,
        binary: bool = False,
        analyzer: str | Callable[[str], Iterable[str]] = "word",
    ) -> None:
        if weights is not None and not isinstance(weights, str):
            raise InputError(f"weights takes the name of one column, as a string, not {weights!r:.80}.")
        if hasattr(covariates, "columns"):
            raise InputError("A reader's covariates takes the names of columns. Pass a frame of them to fit instead.")
        if target_bins is not None:
            check_integer("target_bins", target_bins, 2, MOST_LEVELS)
        if isinstance(min_df, float):
            check_number("min_df, as a share of the documents,", min_df, 0, 1)
        else:
            check_integer("min_df", min_df, 0)
        if not (stop_words is None or isinstance(stop_words, str)):
            stop_words = as_names(stop_words, "stop_words")
        self.target = as_names(target, "target")
        self.target_bins = target_bins
        self.weights = as_names(weights, "weights")
        self.covariates = None if covariates is None else as_names(covariates, "covariates")
        self.columns = None if columns is None else as_names(columns, "columns")
        self.exclude = as_names(exclude, "exclude")
        self.keep = as_names(keep, "keep")
        self.text = as_names(text, "text")
        self._min_df = min_df
        self._tokenizer = Tokenizer(ngram_range, stop_words, binary, analyzer)

    @property
    def used_in_fit(self) -> list[str]:
        """The columns whose values a fit needs, though they are no features."""
        return [*self.target, *self.weights, *(self.covariates or ())]

    def label_by_default(self, name: str) -> None:
        """For a format that brings its own label, unless that column has been given another use."""
        others = (*(self.columns or ()), *self.exclude, *self.keep, *self.text, *self.used_in_fit)
        if not self.target and name not in others:
            self.target = [name]

    def check_names(self, names: Collection[str]) -> None:
        """For a format that must be scanned to be opened, so that a typo shows first."""
        for option in ("target", "weights", "covariates", "keep", "text"):
            listed = matching(self.keep, names) if option == "keep" else getattr(self, option) or ()
            for name in (name for name in present(listed, names) if name not in names):
                raise no_such_column(name, option, names)

    def dataset(
        self, stored: Columns, unlisted: Collection[str] = (), packed: Mapping[str, Packed] | None = None
    ) -> Dataset:
        """`unlisted` columns are features only when `columns` names them."""
        if self.target_bins is not None and not self.target:
            raise InputError("target_bins needs a target to cut.")
        for option in ("weights", "covariates"):
            for name in sorted(set(getattr(self, option) or ()) & set(self.target)):
                raise InputError(f"Column {name!r} is the target, so it cannot be in {option}. Leave it out there.")
        groups = self._spread_out(stored, packed or {})
        pool = Columns.beside([stored, *groups.values()])
        if groups:
            check_unique(pool.names, "With its vectors and words as features, the data")
        starts = np.cumsum([len(stored), *map(len, groups.values())])
        members = {column: np.arange(starts[n], starts[n + 1]) for n, column in enumerate(groups)}

        def find(names: list[str], option: str) -> np.ndarray:
            names = matching(names, pool.schema.positions) if option in ("columns", "exclude", "keep") else names
            return pd.unique(pool.schema.locate(present(names, pool.schema.positions), option))

        label = find(self.target, "target")
        weights = find(self.weights, "weights")
        covariates = find(self.covariates or [], "covariates")
        kept = pd.unique(np.concatenate([find(self.keep, "keep"), weights, covariates]))
        excluded = find(self.exclude, "exclude")
        if self.columns is None:
            chosen = np.flatnonzero(
                [name not in unlisted for name in stored.names] if unlisted else np.ones(len(stored))
            )
        else:
            chosen = find([*self.columns, *self.text], "columns")
        cuts = np.flatnonzero(np.isin(chosen, list(members)))
        parts = np.split(chosen, np.column_stack([cuts, cuts + 1]).reshape(-1))
        features = pd.unique(np.concatenate([members[part[0]] if n % 2 else part for n, part in enumerate(parts)]))
        features = features[~np.isin(features, np.concatenate([label, kept, excluded]))]
        target = pool[label] if len(label) else None
        return Dataset(
            ColumnRoles(
                features=pool[features],
                stored=stored,
                target=target,
                keep=pool[kept[~np.isin(kept, label)]],
                target_bins=self.target_bins,
                weights=pool[weights] if len(weights) else None,
                covariates=None if self.covariates is None else pool[covariates],
            )
        )

    def _spread_out(self, stored: Columns, packed: Mapping[str, Packed]) -> dict[int, Columns]:
        """The features that come of each stored column of vectors or documents."""
        schema = stored.schema
        groups = {}
        documents = schema.locate(self.text, "text").tolist() if self.text else []
        nested = np.flatnonzero(schema.scales == Scale.OTHER).tolist()
        known = schema.positions if nested else ()
        named = {*matching(self.columns or (), known)}
        set_aside = {*matching([*self.exclude, *self.keep], known), *self.used_in_fit}
        # A name that is not stored may be that of a position.
        asked = {*named, *matching(self.keep, known), *self.used_in_fit}
        positions = nested and not schema.positions.keys() >= asked
        for column in nested:
            name = schema.names[column]
            data_type = schema.types[column]
            if name in set_aside:
                continue
            if is_vector(data_type) and (self.columns is None or name in named or positions):
                groups[column] = Columns.of(VectorSource(stored[column : column + 1], packed.get(name)))
            elif is_tokens(data_type) and (self.columns is None or name in named):
                documents.append(column)
        documents = sorted(set(documents))
        if not documents and (self._min_df != 1 or self._tokenizer != Tokenizer()):
            raise InputError("The options for words need documents. Name their column with text= (--text).")
        for column in documents:
            if schema.names[column] in (*self.target, *self.exclude):
                raise InputError(
                    f"Column {schema.names[column]!r} is the text, so it cannot be the target or excluded."
                )
            taken = {name for columns in (stored, *groups.values()) for name in columns.names}
            source = WordSource(stored[column : column + 1], self._tokenizer)
            groups[column] = source.find_words(self._min_df, taken, prefixed=len(documents) > 1)
        return groups


def reader(read: Callable[P, Dataset]) -> Callable[P, Dataset]:
    """Record how the data is read, and report a misspelt option under the reader's name, not `ColumnOptions`'s."""

    @functools.wraps(read)
    def checked(*arguments: P.args, **options: P.kwargs) -> Dataset:
        for option in sorted(options.keys() - options_of(read)):
            raise TypeError(f"{read.__name__}() has no option {option!r}. {option_hint(option, read)}")
        data = read(*arguments, **options)
        given = dict(options)
        path = as_plain(given.pop("path", None) or arguments[0])
        reading = replace(
            roles_of(data).reading,
            paths=path if isinstance(path, list) else [path],
            format=read.__name__.removeprefix("read_"),
            options=worth_recording(given),
            fingerprint=hashlib.sha256("\n".join(sorted(roles_of(data).stored.locations)).encode()).hexdigest()[:16],
        )
        return with_roles(data, reading=reading)

    return checked


def worth_recording(options: dict[str, Any]) -> dict[str, Any]:
    """Credentials and the ids of people are left out, and so are the roles, which a data set knows itself."""
    left_out = ("storage_options", "_hints", "samples", "target", "weights", "covariates", "keep")
    plain = {name: as_plain(value) for name, value in options.items() if name not in left_out}
    plain["samples"] = None if options.get("samples") is None else "those of a list"
    return {
        name: value for name, value in plain.items() if value is not None and (value != [] or name == "missing_values")
    }


def passing_on(shared: Callable[..., Dataset]) -> Callable[[Callable[P, Dataset]], Callable[P, Dataset]]:
    """For a reader that takes the options of another function too."""

    def marked(read: Callable[P, Dataset]) -> Callable[P, Dataset]:
        vars(read)["shared"] = shared
        return read

    return marked


def options_of(read: Callable[..., Dataset]) -> list[str]:
    """A reader's own, and those that all share."""
    takers = [read, vars(read).get("shared", read), ColumnOptions]
    parameters = {name: each for taker in takers for name, each in inspect.signature(taker).parameters.items()}
    return [name for name, each in parameters.items() if each.kind not in (each.VAR_KEYWORD, each.POSITIONAL_ONLY)]


def option_hint(option: str, read: Callable[..., Dataset]) -> str:
    known = [name for name in options_of(read) if not name.startswith("_")]
    nearest = difflib.get_close_matches(option, known, n=1, cutoff=0.7)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"The options are {', '.join(known)}."


def as_names(names: Any, option: str) -> list[str]:
    listed = (
        [] if names is None else list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    )
    if not all(isinstance(name, str) for name in listed):
        raise InputError(f"{option} takes names as strings, each given separately.")
    return listed
