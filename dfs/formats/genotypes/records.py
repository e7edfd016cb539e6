"""Files of a header and then a record for each site, which libraries read only from the start.

A task copies the header and the records that it wants into a small file of its own, and hands that to the library. So
no index is needed, the file may be in any store, and no record is met twice, as a deletion is by regions that it spans.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import dask.config
import numpy as np
import pandas as pd

from dfs.data.variants import FIELDS
from dfs.formats.genotypes.source import Decoder
from dfs.formats.text.lines import TextFile

_BYTES_AT_ONCE = 2**24

Parse = Callable[[str, str, np.ndarray], Iterator[np.ndarray]]
"""From an excerpt, the name of its file and some samples, to a (counted alleles, samples) matrix for each record."""


@dataclass(frozen=True, eq=False)
class Records:
    file: TextFile
    header: Callable[[bytes, int], bytes]
    """From the bytes above the first record to the header of so many records."""
    n_header_bytes: int
    spans: np.ndarray
    """(records, 2): the start and the end of each."""

    def some(self, records: np.ndarray) -> "Records":
        """Rising ones."""
        spans = self.spans[records]
        return Records(
            self.file.between(spans[0, 0], spans[-1, 1], self.n_header_bytes), self.header, self.n_header_bytes, spans
        )

    def parsed(self, parse: Callable[[str, str], Iterable[Any]]) -> list[Any]:
        """All that `parse` makes of each excerpt in turn, given its path and that of the file."""
        found: list[Any] = []
        batches = np.cumsum(self.spans[:, 1] - self.spans[:, 0]) // _BYTES_AT_ONCE
        folder = dask.config.get("temporary-directory", None)
        with self.file.opened() as stream, tempfile.TemporaryDirectory(prefix="dfs-", dir=folder) as room:
            head = stream.read(self.n_header_bytes)
            for spans in np.split(self.spans, np.flatnonzero(np.diff(batches)) + 1):
                with open(f"{room}/excerpt", "wb") as excerpt:
                    excerpt.write(self.header(head, len(spans)))
                    for run in np.split(spans, np.flatnonzero(spans[1:, 0] != spans[:-1, 1]) + 1):
                        stream.seek(int(run[0, 0]))
                        excerpt.write(stream.read(int(run[-1, 1] - run[0, 0])))
                found += parse(excerpt.name, self.file.path)
        return found


@dataclass(frozen=True, eq=False)
class RecordFile:
    """A site of several other alleles is a variant for each."""

    records: Records
    parse: Parse
    homes: np.ndarray
    alleles: np.ndarray
    """For each variant, its record, and its place among that one's variants."""

    is_packed: ClassVar[bool] = False

    def decoder(self, variants: np.ndarray) -> Decoder:
        records, which = np.unique(self.homes[variants], return_inverse=True)
        return partial(_decoded, self.records.some(records), self.parse, which, self.alleles[variants])


def _decoded(records: Records, parse: Parse, which: np.ndarray, alleles: np.ndarray, samples: np.ndarray) -> np.ndarray:
    sites = records.parsed(lambda excerpt, path: parse(excerpt, path, samples))
    if len(sites) != len(records.spans):
        raise records.file.changed()
    return np.array([sites[record][allele] for record, allele in zip(which.tolist(), alleles.tolist(), strict=True)])


def as_it_is(head: bytes, n_records: int) -> bytes:
    return head


def variants_of_sites(sites: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """From sites whose `counted_allele` may list several, a variant for each; its site; and its place in that list.

    Chromosomes are named as in a .bim of PLINK 2, so that a variant has one name in every format.
    """
    variants = sites[FIELDS].reset_index(drop=True)
    if variants["counted_allele"].str.contains(",", regex=False).any():
        variants = variants.assign(counted_allele=variants["counted_allele"].str.split(",")).explode("counted_allele")
    homes = variants.index.to_numpy()
    codes, names = pd.factorize(variants["chromosome"])
    names = names.astype(str).str.replace(r"(?i)^(?:chr)?0?(\d+|X|Y|XY|MT?)$", r"\1", regex=True)
    variants = variants.assign(chromosome=names.where(names != "M", "MT")[codes]).astype(str).reset_index(drop=True)
    return variants, homes, np.arange(len(homes)) - np.searchsorted(homes, homes)
