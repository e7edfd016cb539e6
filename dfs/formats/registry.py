"""Choosing the reader by a file's extension."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from fsspec.utils import infer_compression

from dfs.data.dataset import Dataset, roles_of, with_roles
from dfs.data.storage.files import Files, Path, find_files, locate
from dfs.data.storage.lakes import lake_format, refuse_lake_tables
from dfs.errors import InputError, check_choice
from dfs.formats.arff.reader import read_arff
from dfs.formats.csv.columns import Hints
from dfs.formats.csv.reader import read_csv
from dfs.formats.excel import EXCEL_SUFFIXES, read_excel
from dfs.formats.genotypes import bgen, pgen, plink, vcf
from dfs.formats.genotypes.cohort import with_suffix
from dfs.formats.h5ad import read_h5ad
from dfs.formats.jsonl import read_jsonl
from dfs.formats.lakes.delta import read_delta
from dfs.formats.lakes.iceberg import read_iceberg
from dfs.formats.options import option_hint, options_of, worth_recording
from dfs.formats.parquet.reader import read_parquet
from dfs.formats.svmlight import read_svmlight
from dfs.formats.transposed import read_transposed

READERS: dict[str, Callable[..., Dataset]] = {
    "parquet": read_parquet,
    "csv": read_csv,
    "excel": read_excel,
    "jsonl": read_jsonl,
    "arff": read_arff,
    "svmlight": read_svmlight,
    "delta": read_delta,
    "iceberg": read_iceberg,
    "h5ad": read_h5ad,
    "plink": plink.read_plink,
    "pgen": pgen.read_pgen,
    "vcf": vcf.read_vcf,
    "bgen": bgen.read_bgen,
}
GENOTYPES = ("plink", "pgen", "vcf", "bgen")
SPELLED = ("csv", "excel")
"""The formats whose cells have no types of their own."""
READ_UNDER_THE_LOCK = ("excel", "h5ad", "vcf", "bgen")
"""The formats whose libraries keep Python's lock, or one of their own, so that only processes read side by side."""

_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "csv"),
    **dict.fromkeys(EXCEL_SUFFIXES, "excel"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), "svmlight"),
    **dict.fromkeys(plink.SUFFIXES, "plink"),
    **dict.fromkeys(pgen.SUFFIXES, "pgen"),
    **dict.fromkeys((".vcf", ".bcf"), "vcf"),
    ".bgen": "bgen",
    ".arff": "arff",
    ".h5ad": "h5ad",
}


def read(path: Path | Sequence[Path], *, format: str | None = None, transpose: bool = False, **options: Any) -> Dataset:
    """Open data in the format that its extension or its folder shows, with that format's options.

    Parameters
    ----------
    format
        It overrides the extension: ``"parquet"``, ``"csv"``, ``"excel"``, ``"jsonl"``, ``"arff"``, ``"svmlight"``,
        ``"delta"``, ``"iceberg"``, ``"h5ad"``, ``"plink"``, ``"pgen"``, ``"vcf"`` or ``"bgen"``. Files with no known
        extension are taken for Parquet.
    transpose
        The table has a row for each feature and a column for each sample. `phenotypes` is then a table of the samples'
        labels, which is joined by `sample_id`.
    """
    check_choice("format", format, (None, *READERS))
    check_choice("transpose", transpose, (True, False))
    format = format or format_at(path, options.get("storage_options"))
    if transpose:
        return _transposed(path, format, options)
    for option in sorted(options.keys() - options_of(READERS[format])):
        if any(option in options_of(reader) for reader in READERS.values()):
            hint = " For a table with a row for each feature, add transpose=True (--transpose)."
            raise InputError(f"The option {option} does not apply to {format} files." + hint * (option == "phenotypes"))
        raise InputError(f"read() has no option {option!r}. {option_hint(option, READERS[format])}")
    return READERS[format](path, **options)


def _transposed(path: Path | Sequence[Path], format: str, options: dict[str, Any]) -> Dataset:
    if format in (*GENOTYPES, "h5ad", "svmlight"):
        raise InputError(f"transpose is for tables. In {format} files, it is known which way the samples lie.")
    of_samples = {name: options.pop(name) for name in options_of(read_transposed) if name in options}
    if format in SPELLED:
        options["_hints"] = replace(options.get("_hints") or Hints(), has_row_names=True)
    data = read_transposed(read(path, format=format, **options), options.get("storage_options"), **of_samples)
    reading = roles_of(data).reading
    recorded = reading.options | worth_recording(of_samples) | {"transpose": True}
    return with_roles(data, reading=replace(reading, options=recorded))


def format_at(path: Path | Sequence[Path], storage_options: Mapping[str, Any] | None) -> str:
    alone = path[0] if isinstance(path, list | tuple) and len(path) == 1 else path
    lake = lake_format(*locate(alone, storage_options)) if isinstance(alone, str | PathLike) else None
    return lake or _format_of(files_of(path, storage_options))


def files_of(path: Path | Sequence[Path], storage_options: Mapping[str, Any] | None) -> Files:
    return find_files(with_suffix(path, storage_options), storage_options)


def _format_of(files: Files) -> str:
    found: dict[str, str] = {}
    for path in files.paths:
        name = posixpath.splitext(path)[0] if infer_compression(path) or path.endswith(".bgz") else path
        if format := _FORMATS.get(posixpath.splitext(name)[1].lower()):
            found.setdefault(format, path)
    # Genotypes lie beside their logs and phenotypes, and beside the files that they were converted from.
    for format in filter(found.__contains__, GENOTYPES):
        return format
    if len(found) > 1:
        for store, paths in files.by_store:
            refuse_lake_tables(store, paths)
        first, second, *_ = found.values()
        raise InputError(f"{first!r} and {second!r} are of different formats. Name the files to read, or use a glob.")
    return next(iter(found), "parquet")
