"""The tables that lie beside genotypes: the samples in a .fam and the variants in a .bim, as PLINK 2 reads them."""

import re
import statistics
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dfs.data.variants import FIELDS
from dfs.errors import InputError, listing, warn
from dfs.formats.csv.dialect import Dialect, lines_of_rows, read_cells
from dfs.formats.text.lines import Span, TextFile

UNKNOWN = -9
MISSING_MARKS = (str(UNKNOWN), "NONE", "NA", "Na", "nA", "na", "NAN", "NAn", "NaN", "Nan", "nAN", "nAn", "naN", "nan")
FAM = ("FID", "IID", "father", "mother", "sex", "phenotype")

_BIM = ("chromosome", "id", "distance", "position", "counted_allele", "other_allele")
_BIM_WITHOUT_DISTANCE = tuple(name for name in _BIM if name != "distance")
_SEXES = {"1": 1, "m": 1, "male": 1, "2": 2, "f": 2, "female": 2}
_LINES_JUDGED = 20


def read_fam(file: TextFile) -> pd.DataFrame:
    span, text = _whole(file)
    samples = _without_header(span, text, [FAM])
    spelled = samples["phenotype"].mask(samples["phenotype"].isin(MISSING_MARKS))
    words = np.flatnonzero(spelled.notna() & pd.to_numeric(spelled, errors="coerce").isna())
    if 0 < len(words) < spelled.count():
        message = f"the phenotype {spelled[words[0]]!r} is not a number, as others are. Write -9 for a missing one."
        raise span.error(lines_of_rows(span, text)[words[0]], message)
    return people_of(samples)


def read_bim(file: TextFile) -> pd.DataFrame:
    return _without_header(*_whole(file), [_BIM, _BIM_WITHOUT_DISTANCE])[FIELDS]


def fields_of(file: TextFile, wanted: Collection[str] | None = None) -> pd.DataFrame:
    """A table of text with a header, which may start with # and have lines of ## above it."""
    span, text = _whole(file)
    found = re.match(rb"((?:##.*\n)*)#?(.*)\n", text)
    names = found[2].decode().split() if found else []
    if not found or not names or len(set(names)) < len(names) or not set(wanted or ()) <= set(names):
        raise InputError(f"{file.path!r} needs a header that names each column once: {listing(wanted or ['IID'])}.")
    text = b"\n" * (found[1].count(b"\n") + 1) + text[found.end() :]
    # What a .pvar has after these, such as INFO, may hold spaces.
    separator = "\t" if wanted and b"\t" in found[2] else " "
    return _table(replace(span, head=_Fields(0, separator, None, len(names), len(names))), text, names, wanted or names)


def people_of(table: pd.DataFrame) -> pd.DataFrame:
    """With the columns of a .fam first. A phenotype of 0 is left as it is, since its meaning depends on the options."""
    defaults = dict.fromkeys(FAM, "0") | {"phenotype": str(UNKNOWN)}
    table = table.rename(columns=lambda name: "sex" if name.lower() == "sex" else name)
    table = table.assign(**{name: mark for name, mark in defaults.items() if name not in table})
    others = [name for name in table if name not in FAM]
    values = {name: _values(table[name]) for name in ["phenotype", *others]}
    return table.assign(sex=sexes_of(table["sex"]), **values)[[*FAM, *others]]


def sexes_of(column: pd.Series) -> pd.Series:
    return column.astype(str).str.lower().map(_SEXES).astype("Int8")


def named(variants: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Under unique names, and the place of each among those given."""
    # A negative position is PLINK's way to leave a variant out.
    variants = variants[~variants["position"].str.match("-0*[1-9]")]
    names = variants["id"].copy()
    unclear = variants[names.duplicated(keep=False) | (names == ".")]
    places = unclear["chromosome"].str.cat(unclear[["position", "counted_allele", "other_allele"]], sep=":")
    names.loc[unclear.index] = places.where(unclear["id"] == ".", unclear["id"] + "@" + places)
    twins = names[names.duplicated(keep=False)] if len(unclear) else names[:0]
    names.loc[twins.index] = twins + "#" + (twins.groupby(twins).cumcount() + 1).astype(str)
    return variants.set_axis(pd.Index(names).rename(None)), variants.index.to_numpy()


def chosen(samples: pd.DataFrame, wanted: Iterable[str | Sequence[str]]) -> np.ndarray:
    """A mask of the samples in a list of ids, or of pairs of family and id."""
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        raise InputError("samples must be a list of sample ids, or of (family, id) pairs.")
    listed = {tuple(map(str, item)) if isinstance(item, tuple | list) else str(item) for item in wanted}
    pairs = list(zip(samples["FID"], samples["IID"], strict=True))
    if absent := listed - {*pairs, *samples["IID"]}:
        names = sorted(item if isinstance(item, str) else " ".join(item) for item in absent)
        if len(absent) == len(listed):
            raise InputError(
                f"None of samples is in the data: {listing(names)}. "
                f"Its families and ids are {listing(map(' '.join, pairs))}."
            )
        warn(f"{len(absent):,} of samples are not in the data: {listing(names)}.")
    return np.array([pair in listed or pair[1] in listed for pair in pairs], bool)


def _values(cells: pd.Series) -> pd.Series:
    spelled = cells.mask(cells.isin(MISSING_MARKS))
    numbers = pd.to_numeric(spelled.fillna(str(UNKNOWN)), errors="coerce")
    values = spelled if numbers.isna().any() else numbers.mask(numbers == UNKNOWN)
    return values.astype("Int64") if values.dropna().isin([0, 1, 2]).all() else values


def _whole(file: TextFile) -> tuple[Span, bytes]:
    with file.opened() as stream:
        size = file.measure(stream)
    span = Span(file, _Fields(0, " ", None), 0, size, 1)
    return span, span.parsed(lambda _, text: text)[1]


def _without_header(span: Span, text: bytes, layouts: Sequence[Sequence[str]]) -> pd.DataFrame:
    """The columns of the longest layout that the file fills. Further columns are ignored."""
    counts = [len(line.split()) for line in text.split(b"\n", _LINES_JUDGED)[:_LINES_JUDGED] if line.strip()]
    usual = statistics.mode(counts or [len(layouts[0])])
    names = next((layout for layout in layouts if len(layout) <= usual), layouts[0])
    width = max(usual, len(names))
    return _table(replace(span, head=replace(span.head, n_named=width, n_cells=width)), text, names, names)


def _table(span: Span, text: bytes, names: Sequence[str], wanted: Collection[str]) -> pd.DataFrame:
    table = read_cells(span, text, [dict.fromkeys(range(span.head.n_named), pa.string())])
    columns = zip(names, table.columns, strict=False)
    return pa.table({name: column.cast(pa.string()) for name, column in columns if name in wanted}).to_pandas()


class _Fields(Dialect):
    def miscount(self, n_cells: int) -> str:
        way_out = "An id cannot hold a space." if n_cells > self.n_cells else "Write 0 for one that is not known."
        return f"there are {n_cells:,} fields, where {self.n_cells:,} are expected. {way_out}"
