"""PLINK 2 file sets: genotypes in a .pgen, which pgenlib reads, variants in a .pvar and samples in a .psam."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from fsspec.implementations.local import LocalFileSystem

from dfs.data.dataset import Dataset
from dfs.data.storage.files import File, Path
from dfs.errors import InputError, check_choice
from dfs.formats.extras import damage_named, library
from dfs.formats.genotypes.cohort import file_sets, read_cohort
from dfs.formats.genotypes.pedigree import FAM, fields_of, people_of, read_bim, read_fam
from dfs.formats.genotypes.records import variants_of_sites
from dfs.formats.genotypes.source import Decoder, FileSet
from dfs.formats.options import passing_on, reader
from dfs.formats.text.lines import TextFile
from dfs.kernels.ragged import offsets_of

SUFFIXES = (".pgen", ".pvar", ".psam")

_OF_PVAR = {"CHROM": "chromosome", "POS": "position", "ID": "id", "ALT": "counted_allele", "REF": "other_allele"}
_OF_PSAM = {"PAT": "father", "MAT": "mother", "SEX": "sex"}
_WITHOUT_DOSAGES = (b"\x01", b"\x02")
_VARIABLE_WIDTH = b"\x10"


@reader
@passing_on(read_cohort)
def read_pgen(
    path: Path | Sequence[Path],
    *,
    dosages: bool = True,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """A feature counts an ALT allele. With `dosages`, it is the dosage wherever the file has one."""
    check_choice("dosages", dosages, (True, False))
    files = file_sets(path, storage_options, SUFFIXES)
    library("pgenlib", files.paths[0])
    if not isinstance(files.filesystem, LocalFileSystem):
        raise InputError(
            f"A .pgen must be on a disk that the workers share. Copy {files.paths[0]!r} there, or mount it."
        )
    return read_cohort(files, partial(_opened, dosages), storage_options, **options)


@dataclass(frozen=True, eq=False)
class _Pgen:
    file: File
    n_samples: int
    allele_offsets: np.ndarray | None
    """Where the alleles of each site start among all. None if each has two."""
    has_dosages: bool
    homes: np.ndarray
    alleles: np.ndarray

    is_packed: ClassVar[bool] = False

    def decoder(self, variants: np.ndarray) -> Decoder:
        parts = self.file, self.n_samples, self.allele_offsets, self.has_dosages
        return partial(_decoded, *parts, self.homes[variants].astype(np.uint32), self.alleles[variants])


def _opened(dosages: bool, files: list[File]) -> list[FileSet]:
    return [_file_set(dosages, *files[first : first + 3]) for first in range(0, len(files), 3)]


def _file_set(dosages: bool, pgen: File, pvar: File, psam: File) -> FileSet:
    people, phenotypes = _read_psam(TextFile.of(psam, "utf-8"))
    text = TextFile.of(pvar, "utf-8")
    sites = fields_of(text, _OF_PVAR).rename(columns=_OF_PVAR) if _has_header(text) else read_bim(text)
    variants, homes, alleles = variants_of_sites(sites)
    offsets = offsets_of(np.bincount(homes) + 1).astype(np.uintp) if alleles.any() else None
    with pgen.unchanged(), open(pgen.path, "rb") as stream:
        start = stream.read(12)
    # A file whose records have four bits for their kind holds plain calls only.
    is_plain = start[2:3] in _WITHOUT_DOSAGES or (start[2:3] == _VARIABLE_WIDTH and not start[-1] & 4)
    file = _Pgen(pgen, len(people), offsets, dosages and not is_plain, homes, alleles)
    with damage_named(pgen.path, "the .pgen of its .pvar and .psam"), _reader(pgen, len(people), offsets) as opened:
        if opened.get_variant_ct() != len(sites):
            raise InputError(
                f"{pgen.path!r} has {opened.get_variant_ct():,} variants, but its .pvar has {len(sites):,}."
            )
    if len(variants):
        file.decoder(np.array([len(variants) - 1]))(np.arange(len(people)))  # This shows a file that is cut short.
    return FileSet(pgen.path, file, people, variants, file.has_dosages, phenotypes)


def _has_header(file: TextFile) -> bool:
    """Without one, it is a .bim or a .fam."""
    with file.opened() as stream:
        return stream.read(4).removeprefix(b"\xef\xbb\xbf").startswith(b"#")


def _read_psam(file: TextFile) -> tuple[pd.DataFrame, list[str]]:
    """The people, and the names of their phenotypes. The first of these is also `phenotype`."""
    if not _has_header(file):
        return read_fam(file), []
    table = fields_of(file).rename(columns=_OF_PSAM)
    if "IID" not in table:
        raise InputError(f"{file.path!r} has no column IID, so it is no .psam file.")
    phenotypes = [name for name in table if name not in (*FAM, "SID")]
    if phenotypes and "phenotype" not in table:
        table["phenotype"] = table[phenotypes[0]]
    return people_of(table), phenotypes


def _reader(file: File, n_samples: int, allele_offsets: np.ndarray | None, samples: np.ndarray | None = None) -> Any:
    pgenlib = library("pgenlib", file.path)
    return closing(
        pgenlib.PgenReader(os.fsencode(file.path), n_samples, sample_subset=samples, allele_idx_offsets=allele_offsets)
    )


def _decoded(
    file: File,
    n_samples: int,
    allele_offsets: np.ndarray | None,
    has_dosages: bool,
    sites: np.ndarray,
    alleles: np.ndarray,
    samples: np.ndarray,
) -> np.ndarray:
    copies: np.ndarray = np.empty((len(sites), len(samples)), np.float32 if has_dosages else np.int8)
    subset = None if len(samples) == n_samples else samples.astype(np.uint32)
    with file.unchanged(), damage_named(file.path, ".pgen"), _reader(file, n_samples, allele_offsets, subset) as opened:
        read = opened.read_dosages_list if has_dosages else opened.read_list
        read(sites, copies)
        for place in np.flatnonzero(alleles).tolist():
            read(sites[place : place + 1], copies[place : place + 1], allele_idx=int(alleles[place]) + 1)
    return copies
