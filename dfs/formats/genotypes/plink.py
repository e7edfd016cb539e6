"""PLINK 1 file sets: genotypes in a .bed, variants in a .bim and samples in a .fam."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from dfs.data.dataset import Dataset
from dfs.data.filters import Filters
from dfs.data.storage.files import File, Path
from dfs.formats.genotypes.bed import BedFile
from dfs.formats.genotypes.cohort import file_sets, read_cohort
from dfs.formats.genotypes.pedigree import read_bim, read_fam
from dfs.formats.genotypes.source import FileSet
from dfs.formats.options import ColumnOptions, Names, reader
from dfs.formats.text.lines import TextFile

SUFFIXES = (".bed", ".bim", ".fam")


@reader
def read_plink(
    path: Path | Sequence[Path],
    *,
    phenotypes: Path | pd.DataFrame | None = None,
    target: Names | None = None,
    zero_phenotype: str | None = None,
    sample_id: str | None = None,
    samples: Iterable[str | Sequence[str]] | None = None,
    min_maf: float = 0.0,
    min_call_rate: float = 0.0,
    n_components: int = 0,
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """Open PLINK 1 file sets lazily. Each variant is a feature: the copies of its first allele, 0, 1 or 2.

    Parameters
    ----------
    path
        A .bed file or its prefix; or for one set per chromosome, a folder, a glob or a list.
    phenotypes
        A DataFrame, or a file of text or Parquet, joined by sample id. In it, -9, NA and NONE are missing.
    target
        A column of `phenotypes`; by default its only one that is not the weights or a covariate. Without such a
        column, the .fam file's ``phenotype``.
    zero_phenotype
        What 0 is in the target: ``"missing"`` or a ``"value"``. By default it is missing in a .fam of cases and
        controls, and a value elsewhere. A table's target of 0, 1 and 2 could be either, so there it must be given.
    sample_id
        The table's column of ids, if it is not ``IID``, ``sample_id``, ``sample`` or ``id``.
    samples
        The ids to read, or pairs of family and id. They stay in the order of the .fam file.
    min_maf, min_call_rate
        Leave out variants whose minor allele is rarer than this, or that are called in a smaller share of the samples
        read. Either takes one pass over the genotypes.
    n_components
        How many principal components of the genotypes become covariates, named ``PC1``, ``PC2`` and so on. They are
        computed at once, on the workers.
    filters
        As in `read_parquet`, on the columns of the .fam file and of `phenotypes`.
    storage_options, **options
        As in `read_parquet`. ``FID`` and ``IID`` are always kept. Other columns of the samples, such as ``sex``, are
        features only if `columns` names them.
    """
    ColumnOptions(target=target, **options)  # A mistake in these shows before a missing file does.
    about_people = {
        "phenotypes": phenotypes,
        "target": target,
        "zero_phenotype": zero_phenotype,
        "sample_id": sample_id,
    }
    choices = {"samples": samples, "filters": filters, "min_maf": min_maf, "min_call_rate": min_call_rate}
    options |= about_people | choices | {"n_components": n_components}
    files = file_sets(path, storage_options, SUFFIXES)
    return read_cohort(files, _opened, storage_options, **options)


def _opened(files: list[File]) -> list[FileSet]:
    sets = []
    for bed, bim, fam in zip(files[::3], files[1::3], files[2::3], strict=True):
        people = read_fam(TextFile.of(fam, "utf-8"))
        variants = read_bim(TextFile.of(bim, "utf-8"))
        file = BedFile(bed.filesystem, bed.path, bed.stamp, len(people), len(variants))
        sets.append(FileSet(fam.path, file, people, variants))
        if sets[0].people.equals(people):  # Otherwise that is the better thing to report.
            file.check_format()
    return sets
