"""A table of phenotypes, joined to samples by their ids, and what a phenotype of 0 means to PLINK."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from dfs.data.storage.files import Files, Path, find_files
from dfs.errors import InputError, listing, warn
from dfs.formats.csv.columns import Hints
from dfs.formats.csv.head import read_head
from dfs.formats.csv.reader import read_csv
from dfs.formats.csv.spelling import MISSING_VALUES
from dfs.formats.excel import EXCEL_SUFFIXES, read_excel
from dfs.formats.genotypes.pedigree import MISSING_MARKS, UNKNOWN
from dfs.formats.text.lines import Head, TextFile, find_spans, text_files

_ID_NAMES = ("iid", "#iid", "sample_id", "sample", "id", "unnamed: 0")
_MISSING = (*MISSING_VALUES, *MISSING_MARKS)


def read_phenotypes(
    table: Path | pd.DataFrame,
    samples: pd.DataFrame,
    sample_id: str | None,
    storage_options: Mapping[str, Any] | None,
    is_plink: bool = True,
) -> pd.DataFrame:
    """The table's other columns, with a row for each sample. If it `is_plink`, -9 and NONE are missing."""
    if not isinstance(table, pd.DataFrame):
        table = _read_table(table, samples, sample_id, storage_options, _MISSING if is_plink else MISSING_VALUES)
    if table.index.names == [None] and not pd.api.types.is_numeric_dtype(table.index):
        table = table.rename_axis("Unnamed: 0")
    table = table.rename(columns=str)
    family, id_column = _id_columns([*table.columns, *filter(None, table.index.names)], sample_id)
    table = table if id_column in table.columns else table.reset_index()
    # Families only tell apart samples whose ids repeat.
    keys = {"IID": id_column} | ({"FID": family} if family and samples["IID"].duplicated().any() else {})
    table = table[table[id_column].notna()]
    if not len(table):
        raise InputError(f"The phenotypes have no row with an id in {id_column!r}. Give each sample a row.")
    ids = pd.MultiIndex.from_frame(table[list(keys.values())].convert_dtypes().astype(str))
    sampled = pd.MultiIndex.from_frame(samples[list(keys)])
    for where, index in {"the phenotypes": ids, "the data": sampled}.items():
        if index.has_duplicates:
            twice = listing(key[0] for key in index[index.duplicated()])
            raise InputError(f"Some sample ids repeat in {where}: {twice}. Give each sample one row, with FID and IID.")
    rows = ids.get_indexer(sampled)
    if (rows < 0).all() and family:  # PLINK joins the two ids where a format has room for one.
        rows = pd.Index(table[family].astype(str) + "_" + ids.get_level_values(0)).get_indexer(samples["IID"])
    if (rows < 0).all():
        raise InputError(
            f"No id in the phenotypes' column {id_column!r} is in the data: "
            f"{listing(table[id_column], 3)}, against {listing(samples['IID'], 3)}."
        )
    values = (
        table.drop(columns=[id_column, *filter(None, [family]), *({"Unnamed: 0"} & {*table} - {id_column})])
        .reset_index(drop=True)
        .convert_dtypes()
        .reindex(rows)
    )
    return (values.mask(values.isin([UNKNOWN, *MISSING_MARKS])) if is_plink else values).reset_index(drop=True)


def zeros_in_fam(phenotypes: pd.Series, zero_phenotype: str | None) -> pd.Series:
    """Unless the option says otherwise, PLINK's rule holds: beside controls of 1 and cases of 2, 0 is missing."""
    if zero_phenotype == "missing" or (zero_phenotype is None and _values(phenotypes) <= {0, 1, 2}):
        return without_zeros(phenotypes)
    return phenotypes


def without_zeros(phenotypes: pd.Series) -> pd.Series:
    return phenotypes.mask(phenotypes.isin([0, "0"]))


def warn_of_no_cases(phenotypes: pd.Series, path: str) -> None:
    """A fit on such a .fam stops, since it has one class. New samples may well be all controls, so it can be read."""
    if _values(phenotypes) == {0, 1}:
        warn(
            f"{path!r} has no cases, since in a .fam 1 is a control and 0 is missing. If 0 is a control and 1 a case, "
            "pass zero_phenotype='value' (--zero-phenotype value)."
        )


def refuse_unclear_zeros(phenotypes: pd.Series, read: pd.Series) -> None:
    """`read` are those of the samples that are read. A table, unlike a .fam, need not follow PLINK's rule."""
    if _values(phenotypes) == {0, 1, 2} and 0 in _values(read):
        raise InputError(
            f"The phenotype {phenotypes.name!r} holds 0, 1 and 2. If 0 is missing, as in PLINK, pass "
            "zero_phenotype='missing' (--zero-phenotype missing). If it is a third class, pass zero_phenotype='value' "
            "(--zero-phenotype value)."
        )


def _values(phenotypes: pd.Series) -> set[object]:
    """A DataFrame may hold the codes as text."""
    codes: dict[object, int] = {"0": 0, "1": 1, "2": 2}
    return {codes.get(value, value) for value in phenotypes.dropna().unique()}


def _id_columns(names: list[str], sample_id: str | None) -> tuple[str | None, str]:
    """Those of the family and of the sample."""
    lowered = {name.lower(): name for name in names}
    id_column = sample_id or next((lowered[name] for name in _ID_NAMES if name in lowered), None)
    if id_column is None or id_column not in names:
        raise InputError(
            f"The phenotypes have no column {id_column or 'IID'!r}, only {listing(names, 10)}. "
            "Name the column of sample ids with sample_id= (--sample-id)."
        )
    return lowered.get("fid", lowered.get("#fid")), id_column


def _read_table(
    path: Path,
    samples: pd.DataFrame,
    sample_id: str | None,
    storage_options: Mapping[str, Any] | None,
    marks: Sequence[str],
) -> pd.DataFrame:
    files = find_files(path, storage_options)
    if files.paths[0].endswith((".parquet", ".pq")):
        return pd.read_parquet(files.paths, filesystem=files.filesystem)
    options: dict[str, Any] = {"missing_values": marks, "storage_options": storage_options}
    if files.paths[0].endswith(EXCEL_SUFFIXES):
        return read_excel(path, _hints=Hints(codes=[sample_id or "IID", "FID"]), **options).to_pandas()
    head = partial(
        read_head, sep=None, quote='"', header=True, skip_rows=0, named={"IID", "#IID", *filter(None, [sample_id])}
    )
    names = [name or "Unnamed: 0" for name in find_spans(text_files(files, "utf-8"), head)[1][0].names]
    if sample_id not in names and _lacks_header(files, samples):
        table = read_csv(path, sep=" ", header=False, strings=["x0", "x1"], keep=["x0", "x1"], **options).to_pandas()
        return table.set_axis(["FID", "IID", *(f"PHENO{n}" for n in range(1, table.shape[1] - 1))], axis=1)
    ids = list(filter(None, _id_columns(names, sample_id)))
    return read_csv(path, strings=ids, keep=ids, **options).to_pandas()


def _lacks_header(files: Files, samples: pd.DataFrame) -> bool:
    """As PLINK 1 writes it: each line has a family, an id and the phenotypes."""
    pairs = set(zip(samples["FID"], samples["IID"], strict=True))
    return any(find_spans(text_files(files, "utf-8"), partial(_starts_with_a_sample, pairs=pairs))[1])


def _starts_with_a_sample(
    file: TextFile, text: bytes, is_all: bool, pairs: Collection[tuple[str, ...]]
) -> tuple[Head, bool] | None:
    rows = [fields for line in text.decode().split("\n") if (fields := line.split())]
    if not rows or len(rows[0]) < 3:
        return Head(), False
    first = rows[0]
    if tuple(first[:2]) in pairs:
        return Head(), True
    # The table may list more samples than the set has, so its first line need not be one of the set's.
    if any(field.lower() in _ID_NAMES for field in first):
        return Head(), False
    known = next((row for row in rows if tuple(row[:2]) in pairs), None)
    if known is None:
        return (Head(), False) if is_all else None
    names_numbers = any(_is_word(name) and _is_number(cell) for name, cell in zip(first[2:], known[2:], strict=False))
    return Head(), len(first) == len(known) and not names_numbers


def _is_number(cell: str) -> bool:
    return cell not in _MISSING and pd.notna(pd.to_numeric(cell, errors="coerce"))


def _is_word(cell: str) -> bool:
    return cell not in _MISSING and not _is_number(cell)
