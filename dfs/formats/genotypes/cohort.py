"""What all formats of genotypes share: finding their files, and from those to a data set with phenotypes."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dfs.data.columns import Columns
from dfs.data.containers.convert import features_of
from dfs.data.dataset import Dataset
from dfs.data.filters import Filters, parse_filters
from dfs.data.schema import check_unique
from dfs.data.storage.files import File, Files, Path, find_files, locate, reaching
from dfs.errors import InputError, check_choice, check_integer, check_number
from dfs.formats.genotypes.components import principal_components
from dfs.formats.genotypes.frequencies import frequencies_of
from dfs.formats.genotypes.pedigree import chosen, named, sexes_of
from dfs.formats.genotypes.source import FileSet, GenotypeSource
from dfs.formats.options import ColumnOptions
from dfs.formats.phenotypes import read_phenotypes, refuse_unclear_zeros, warn_of_no_cases, without_zeros, zeros_in_fam
from dfs.runtime import progress

_MOST_COMPONENTS = 100


def with_suffix(
    path: Any, storage_options: Mapping[str, Any] | None, suffixes: Sequence[str] = (".bed", ".pgen")
) -> Any:
    """PLINK's own commands name a set without its extension."""
    if isinstance(path, list | tuple):
        return [with_suffix(entry, storage_options, suffixes) for entry in path]
    if not isinstance(path, str | os.PathLike):
        return path
    filesystem, root = locate(path, storage_options)
    with reaching(filesystem, root, "read"):
        found = () if filesystem.exists(root) else (each for each in suffixes if filesystem.isfile(root + each))
        return next((os.fspath(path) + suffix for suffix in found), path)


def file_sets(
    path: Path | Sequence[Path], storage_options: Mapping[str, Any] | None, suffixes: tuple[str, ...]
) -> Files:
    """The three files of each PLINK set in turn."""
    found = find_files(with_suffix(path, storage_options, suffixes[:1]), storage_options)
    prefixes = dict.fromkeys(file.rpartition(".")[0] for file in found.paths if file.endswith(suffixes))
    if not prefixes:
        raise InputError(f"There is no {suffixes[0]} file in {found.paths[0]!r}. dfs.read opens the other formats.")
    paths = [prefix + suffix for prefix in prefixes for suffix in suffixes]
    for absent in (file for file in paths if not found.filesystem.isfile(file)):
        packed = " Unpack it with plink2 --zst-decompress." * found.filesystem.isfile(f"{absent}.zst")
        first, second, third = suffixes
        raise FileNotFoundError(
            f"There is no file {absent!r}. A PLINK set is a {first}, a {second} and a {third} of one name.{packed}"
        )
    return replace(found, paths=paths)


def files_ending_in(
    path: Path | Sequence[Path], storage_options: Mapping[str, Any] | None, suffixes: tuple[str, ...]
) -> Files:
    """Genotypes lie beside their indexes, logs and phenotypes."""
    found = find_files(path, storage_options)
    return replace(found, paths=[file for file in found.paths if file.lower().endswith(suffixes)] or found.paths)


def read_cohort(
    files: Files,
    opened: Callable[[list[File]], list[FileSet]],
    storage_options: Mapping[str, Any] | None,
    beside: Files | None = None,
    /,
    *,
    phenotypes: Path | pd.DataFrame | None = None,
    zero_phenotype: str | None = None,
    sample_id: str | None = None,
    samples: Iterable[str | Sequence[str]] | None = None,
    min_maf: float = 0.0,
    min_call_rate: float = 0.0,
    n_components: int = 0,
    filters: Filters | None = None,
    **options: Any,
) -> Dataset:
    """The options are those of `read_plink`. They are checked before the files are `opened`, which may take a pass."""
    column_options = ColumnOptions(**options)
    check_choice("zero_phenotype", zero_phenotype, (None, "missing", "value"))
    check_number("min_maf", min_maf, 0, 0.5)
    check_number("min_call_rate", min_call_rate, 0, 1)
    check_integer("n_components", n_components, 0, _MOST_COMPONENTS)
    sets = opened(files.stamped)
    people = sets[0].people
    for other in (other for other in sets[1:] if not other.people.equals(people)):
        raise InputError(
            f"{other.path!r} and {sets[0].path!r} differ. Each set must have the same samples in the same order."
        )
    variants, places = named(pd.concat([each.variants for each in sets], ignore_index=True))

    origins: tuple[Files, ...] = (files, beside) if beside else (files,)
    table = people[[]]
    if phenotypes is not None:
        table = read_phenotypes(phenotypes, people, sample_id, storage_options)
        origins += () if isinstance(phenotypes, pd.DataFrame) else (find_files(phenotypes, storage_options),)
    if len(unused := [name for name in table.columns if name not in column_options.used_in_fit]) <= 1:
        column_options.label_by_default(unused[0] if unused else "phenotype")
    labels = [name for name in column_options.target if name in table.columns]
    if not labels and zero_phenotype is None and column_options.target == ["phenotype"]:
        warn_of_no_cases(people["phenotype"], sets[0].path)
    for label in labels if zero_phenotype == "missing" else ():
        table[label] = without_zeros(table[label])
    people["phenotype"] = zeros_in_fam(people["phenotype"], None if labels else zero_phenotype)
    for label in set(sets[0].coded_as_plink).intersection(column_options.target).difference(labels):
        people[label] = zeros_in_fam(people[label], zero_phenotype)
    # A VCF has no sexes, and the tests on X and Y need them.
    columns_of_sex = [people["sex"], *(sexes_of(table[name]) for name in table if name.lower() == "sex")]
    sex = next((column for column in columns_of_sex if column.notna().any()), people["sex"]).fillna(0).to_numpy(np.int8)
    people = pd.concat([people.drop(columns=table.columns, errors="ignore"), table], axis=1)

    rows = np.arange(len(people)) if samples is None else np.flatnonzero(chosen(people, samples))
    if row_filter := parse_filters(filters, features_of(people).schema):
        rows = np.intersect1d(rows, row_filter.passing(pa.Table.from_pandas(people[row_filter.schema.names])))
    for label in labels if zero_phenotype is None and not column_options.target_bins else ():
        refuse_unclear_zeros(people[label], people[label].iloc[rows])
    people = people.iloc[rows]

    genotypes = Columns.of(GenotypeSource(sets, variants, places, rows, sex[rows], origins))
    column_options.keep = ["FID", "IID", *column_options.keep]
    if (min_maf or min_call_rate) and len(rows) and len(variants):
        progress.begin("Filtering the variants")
        found = frequencies_of(genotypes)
        failing = (found.minor < min_maf) | (found.call_rate < min_call_rate)
        column_options.exclude = [*column_options.exclude, *genotypes.names[failing]]
    if n_components:
        names = _component_names(int(n_components), people.columns)
        people = people.assign(**dict(zip(names, principal_components(genotypes, len(names)).T, strict=True)))
        column_options.covariates = [*(column_options.covariates or ()), *names]
    stored = Columns.beside([features_of(people), genotypes])
    check_unique(stored.names, "With its samples' columns and its variants, the set")
    return column_options.dataset(stored, set(people.columns))


def _component_names(n_components: int, taken: pd.Index) -> list[str]:
    names = [f"PC{number}" for number in range(1, n_components + 1)]
    return [f"genotype_{name}" for name in names] if taken.isin(names).any() else names
