"""PLINK's .bed files: two bits for each call, variant by variant."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from fsspec.implementations.local import LocalFileSystem

from dfs.data.storage.files import File
from dfs.errors import InputError
from dfs.formats.genotypes.source import Decoder

_MAGIC = b"\x6c\x1b\x01"
_MISSING = -1
# The four calls in each byte, lowest bits first, as copies of the first allele.
_CALLS = np.array([2, _MISSING, 1, 0], np.int8)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3].view(np.uint32)[:, 0]
_WINDOW_BYTES = 2**26
_GAP_BYTES = 2**20


@dataclass(frozen=True)
class BedFile(File):
    n_samples: int
    n_variants: int

    can_split_samples: ClassVar[bool] = True

    @property
    def stride(self) -> int:
        return -(-self.n_samples // 4)

    def check_format(self) -> None:
        start = self.filesystem.cat_file(self.path, start=0, end=len(_MAGIC))
        if start != _MAGIC:
            kind = "stored sample by sample" if start == _MAGIC[:2] + b"\0" else "not a PLINK 1 .bed file"
            raise InputError(f"{self.path!r} is {kind}. Write it again with plink --make-bed.")
        if (size := self.stamp[0]) != (expected := len(_MAGIC) + self.n_variants * self.stride):
            raise InputError(
                f"{self.path!r} has {size:,} bytes, but {self.n_samples:,} samples of {self.n_variants:,} variants "
                f"take {expected:,}. Its .bim or .fam is of another set, or it is cut short."
            )

    def decoder(self, variants: np.ndarray) -> Decoder:
        return partial(self._calls, variants)

    def _calls(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        span = slice(samples[0] // 4, samples[-1] // 4 + 1)
        calls = _CALLS.take(self._packed(variants, span)).view(np.int8)
        places = samples - 4 * span.start
        are_together = places[-1] - places[0] + 1 == len(places)
        return calls[:, places[0] : places[-1] + 1] if are_together else calls.take(places, axis=1)

    def _packed(self, variants: np.ndarray, span: slice) -> np.ndarray:
        """The same bytes of each of some variants."""
        starts = len(_MAGIC) + variants * self.stride
        order = np.argsort(variants, kind="stable")
        breaks = (np.diff(starts[order]) > self.stride + _GAP_BYTES) | (np.diff(starts[order] // _WINDOW_BYTES) > 0)
        found = np.empty((len(variants), span.stop - span.start), np.uint8)
        with self.unchanged():
            for near in np.split(order, np.flatnonzero(breaks) + 1):
                window = self._window(int(starts[near[0]]), int(starts[near[-1]]) + self.stride)
                found[near] = window.reshape(-1, self.stride)[variants[near] - variants[near[0]], span]
        return found

    def _window(self, start: int, stop: int) -> np.ndarray:
        # A local file is mapped, so that only the pages that are wanted are read.
        if isinstance(self.filesystem, LocalFileSystem):
            return np.memmap(self.path, np.uint8, "r", start, stop - start)
        return np.frombuffer(self.filesystem.cat_file(self.path, start=start, end=stop), np.uint8)
