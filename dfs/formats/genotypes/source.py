"""The genotypes of one or more files, of which a task reads some variants in some samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.task_spec import Task

from dfs.data.blocks import Picks
from dfs.data.calls import PackedCalls
from dfs.data.storage.files import Files
from dfs.data.variants import DOSAGE_DECIMALS, VariantSource
from dfs.kernels.ragged import offsets_of
from dfs.runtime.graph import Graph, call

Decoder = Callable[[np.ndarray], np.ndarray | PackedCalls]
"""From the places of some rising samples to their calls, or to (variants, samples) copies, negative if missing."""


class GenotypeFile(Protocol):
    is_packed: ClassVar[bool]
    """Whether its decoders give `PackedCalls`. Some samples are then read for less than all."""

    def decoder(self, variants: np.ndarray) -> Decoder:
        """It goes to a task, so it holds only what these variants need."""


@dataclass(frozen=True, eq=False)
class FileSet:
    """What one file and those beside it hold."""

    path: str
    file: GenotypeFile
    people: pd.DataFrame
    """The columns of a .fam file, and any others."""
    variants: pd.DataFrame
    has_dosages: bool = False
    coded_as_plink: Sequence[str] = ()
    """Other columns of the people in which 1 is a control, 2 a case and 0 missing."""


class GenotypeSource(VariantSource):
    """`places` numbers the variants among those of each file in turn."""

    def __init__(
        self,
        sets: list[FileSet],
        variants: pd.DataFrame,
        places: np.ndarray,
        samples: np.ndarray,
        sex: np.ndarray,
        origins: tuple[Files, ...],
    ) -> None:
        super().__init__(variants, sex, pa.float32() if any(each.has_dosages for each in sets) else pa.int8())
        self.origins = origins
        self._files = [each.file for each in sets]
        self.is_packed = self._files[0].is_packed
        self._starts = offsets_of([len(each.variants) for each in sets])
        self._places = places
        self._samples = samples

    @property
    def bounds(self) -> np.ndarray:
        return np.array([0, len(self._samples)])

    def band_height(self, n_columns: int) -> int:
        """Most formats decode a variant in all samples at once, and each band would pay for that."""
        return super().band_height(n_columns) if self.is_packed else max(len(self._samples), 1)

    def read(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        decoders = _decoders(self._files, self._starts, self._places[columns])
        return call(_masked, decoders, graph.share(self, self._samples), slice(start, stop))

    def packed_reader(self, graph: Graph, start: int, stop: int, columns: np.ndarray) -> Task:
        # Each task gets only the files that it needs.
        first, last = np.searchsorted(self._starts, [self._places[columns].min(), self._places[columns].max()], "right")
        files = tuple(self._files[first - 1 : last]), self._starts[first - 1 : last]
        return call(_PackedReader, *files, self._places[columns], graph.share(self, self._samples), slice(start, stop))


@dataclass(frozen=True, eq=False)
class _PackedReader:
    files: Sequence[GenotypeFile]
    starts: np.ndarray
    places: np.ndarray
    samples: np.ndarray
    rows: slice

    def __call__(self, columns: Picks) -> PackedCalls:
        decoders = _decoders(self.files, self.starts, self.places[columns])
        return PackedCalls.stacked([cast(PackedCalls, decode(self.samples[self.rows])) for decode in decoders])


def _decoders(files: Sequence[GenotypeFile], starts: np.ndarray, places: np.ndarray) -> list[Decoder]:
    homes = np.searchsorted(starts, places, "right") - 1
    splits = np.flatnonzero(np.diff(homes)) + 1
    runs = zip(homes[[0, *splits]].tolist(), np.split(places, splits), strict=True)
    return [files[home].decoder(run - starts[home]) for home, run in runs]


def _masked(decoders: list[Decoder], samples: np.ndarray, rows: slice) -> np.ma.MaskedArray:
    decoded = (decode(samples[rows]) for decode in decoders)
    parts = [part.copies() if isinstance(part, PackedCalls) else part for part in decoded]
    copies = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if copies.dtype.kind == "f":
        # Formats store a dosage to 8, 14 or 16 bits, or as text. Rounded, they agree, and each value gets its own code.
        copies = np.where(copies >= 0, copies, np.float32(-1)).round(DOSAGE_DECIMALS)
        whole = copies.astype(np.int8)
        copies = whole if np.array_equal(whole, copies) else copies
    return np.ma.MaskedArray(copies.T, (copies < 0).T)
