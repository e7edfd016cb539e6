"""BGEN, whose probabilities the bgen library makes into dosages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd

from dfs.data.dataset import Dataset
from dfs.data.storage.files import File, Path, find_files
from dfs.errors import InputError, check_choice
from dfs.formats.extras import damage_named, library
from dfs.formats.genotypes.cohort import files_ending_in, read_cohort
from dfs.formats.genotypes.pedigree import fields_of, people_of
from dfs.formats.genotypes.records import RecordFile, Records, variants_of_sites
from dfs.formats.genotypes.source import FileSet
from dfs.formats.options import passing_on, reader
from dfs.formats.text.lines import TextFile
from dfs.runtime import progress
from dfs.runtime.graph import Graph, call

SUFFIXES = (".bgen",)

_SITE = ["id", "chromosome", "position", "counted_allele", "other_allele"]


@reader
@passing_on(read_cohort)
def read_bgen(
    path: Path | Sequence[Path],
    *,
    sample_file: Path | None = None,
    ref_first: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """A feature is the dosage of a variant's first allele, or with `ref_first` of its second, as PLINK 2 has it."""
    check_choice("ref_first", ref_first, (True, False))
    files = files_ending_in(path, storage_options, SUFFIXES)
    library("bgen", files.paths[0])
    beside = files.paths[0].removesuffix(".bgen") + ".sample"
    if sample_file is not None:
        samples = find_files(sample_file, storage_options)
    else:
        samples = replace(files, paths=[beside] * files.filesystem.isfile(beside), folders=[])
    people = _read_sample_file(TextFile.of(samples.stamped[0], "utf-8")) if samples.paths else None
    return read_cohort(files, partial(_opened, people, ref_first), storage_options, samples, **options)


def _opened(people: pd.DataFrame | None, ref_first: bool, files: list[File]) -> list[FileSet]:
    progress.begin("Scanning")
    texts = [TextFile.of(file, "utf-8") for file in files]
    found = []
    for file, (n_samples, ids, offsets, sites) in zip(
        texts, Graph().run("scan", (call(_scanned, each) for each in texts)), strict=True
    ):
        if ref_first:
            sites = sites.rename(columns={"counted_allele": "other_allele", "other_allele": "counted_allele"})
        variants, homes, alleles = variants_of_sites(sites)
        records = Records(file, _with_count, int(offsets[0]), np.column_stack([offsets[:-1], offsets[1:]]))
        decoded = RecordFile(records, partial(_parsed, ref_first=ref_first), homes, alleles)
        found.append(FileSet(file.path, decoded, _people(file.path, n_samples, ids, people), variants, True))
    return found


def _people(path: str, n_samples: int, ids: list[str], listed: pd.DataFrame | None) -> pd.DataFrame:
    if listed is None:
        if not ids:
            raise InputError(f"{path!r} has no sample ids. Name its .sample file with sample_file= (--sample-file).")
        return people_of(pd.DataFrame({"IID": ids}))
    spellings = (listed["IID"], listed["FID"], listed["FID"] + "_" + listed["IID"])
    if len(listed) != n_samples or (
        set(ids) & {*pd.concat(spellings)} and all(ids != list(each) for each in spellings)
    ):
        raise InputError(
            f"The {n_samples:,} samples of {path!r} are not the {len(listed):,} of the .sample file, in its order. "
            "Name the right one with sample_file= (--sample-file)."
        )
    return listed


def _read_sample_file(file: TextFile) -> pd.DataFrame:
    """Its second line has the kind of each column. Those of the kinds B and P are phenotypes."""
    table = fields_of(file)
    kinds, table = table.iloc[0], table.iloc[1:].reset_index(drop=True)
    if kinds.iloc[0] != "0":
        raise file.error(2, "a .sample file has the kind of each column here, starting with 0.")
    ids = kinds.index[:2] if len(kinds) > 1 and kinds.index[1].upper() == "ID_2" else kinds.index[:1]
    table = table.rename(columns=dict(zip(ids[::-1], ["IID", "FID"], strict=False))).drop(
        columns="missing", errors="ignore"
    )
    for name in kinds.index[kinds.isin(["B", "P"])][:1]:
        table["phenotype"] = table[name].replace({"0": "1", "1": "2"}) if kinds[name] == "B" else table[name]
    return people_of(table)


def _scanned(file: TextFile) -> tuple[int, list[str], np.ndarray, pd.DataFrame]:
    """The number of samples, any ids, the bounds of the records, and the sites.

    The library could list these only in a local file, and it makes up ids where there are none.
    """
    with file.opened() as stream:
        number = partial(_number, file, stream)

        def text(length_bytes: int) -> str:
            return stream.read(min(number(length_bytes), file.size)).decode(errors="replace")

        first, n_header_bytes, n_variants, n_samples = (number(4) for _ in range(4))
        if stream.read(4) not in (b"bgen", bytes(4)):
            raise InputError(f"{file.path!r} is not a BGEN file.")
        stream.seek(n_header_bytes)
        flags = number(4)
        is_packed, is_old, has_ids = flags & 3, flags >> 2 & 15 == 1, flags >> 31
        stream.read(8)
        ids = [text(2) for _ in range(n_samples * has_ids)]
        offsets = [first + 4]
        sites = []
        for _ in range(n_variants):
            stream.seek(offsets[-1] + 4 * is_old)
            name, rsid, chromosome, position = text(2), text(2), text(2), number(4)
            alleles = [text(4) for _ in range(2 if is_old else number(2))]
            if len(alleles) != 2:
                raise InputError(
                    f"{file.path!r} has {len(alleles)} alleles at {chromosome}:{position}, and dfs reads two. "
                    "Split such variants, or leave them out."
                )
            sites.append((rsid or name or ".", chromosome, position, *alleles))
            length = 6 * n_samples if is_old and not is_packed else number(4)
            offsets.append(stream.tell() + length)
    if offsets[-1] != file.size:
        raise _cut_short(file)
    return n_samples, ids, np.array(offsets), pd.DataFrame(sites, columns=_SITE).astype(str)


def _number(file: TextFile, stream: IO[bytes], n_bytes: int) -> int:
    if len(stored := stream.read(n_bytes)) < n_bytes:
        raise _cut_short(file)
    return int.from_bytes(stored, "little")


def _cut_short(file: TextFile) -> InputError:
    return InputError(f"{file.path!r} does not end where its last variant should, so it is damaged. Copy it again.")


def _with_count(head: bytes, n_records: int) -> bytes:
    return head[:8] + n_records.to_bytes(4, "little") + head[12:]


def _parsed(excerpt: str, path: str, samples: np.ndarray, ref_first: bool) -> Iterator[np.ndarray]:
    """A haploid dosage counts twice. The library's `minor_allele_dosage` would count either allele."""
    bgen = library("bgen", path)
    with damage_named(path, "BGEN"), bgen.BgenReader(excerpt) as sites:
        for site in sites:
            second = (site.alt_dosage * 2 / np.maximum(site.ploidy, 1).astype(np.float32))[None, samples]
            yield np.clip(second if ref_first else 2 - second, 0, 2)
