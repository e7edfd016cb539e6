"""PLINK's .bed files: two bits for each call, variant by variant."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from fsspec.implementations.local import LocalFileSystem

from dfs.data.blocks import compact
from dfs.data.calls import PackedCalls, room_for_calls
from dfs.data.storage.files import File
from dfs.errors import InputError
from dfs.formats.genotypes.source import Decoder

_MAGIC = b"\x6c\x1b\x01"
_WINDOW_BYTES = 2**26
_GAP_BYTES = 2**20


@dataclass(frozen=True)
class BedFile(File):
    n_samples: int
    n_variants: int

    is_packed: ClassVar[bool] = True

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

    def _calls(self, variants: np.ndarray, samples: np.ndarray) -> PackedCalls:
        span = slice(samples[0] // 4, samples[-1] // 4 + 1)
        places = samples - 4 * span.start
        words = room_for_calls(len(variants), int(places[-1]) + 1)
        found = words.view(np.uint8)[:, : span.stop - span.start]
        starts = len(_MAGIC) + variants * self.stride
        order = np.argsort(variants, kind="stable")
        breaks = (np.diff(starts[order]) > self.stride + _GAP_BYTES) | (np.diff(starts[order] // _WINDOW_BYTES) > 0)
        with self.unchanged():
            for near in np.split(order, np.flatnonzero(breaks) + 1):
                window = self._window(int(starts[near[0]]), int(starts[near[-1]]) + self.stride)
                wanted = compact(variants[near] - variants[near[0]])
                found[compact(near)] = window.reshape(-1, self.stride)[wanted, span]
        return PackedCalls.of(words, places)

    def _window(self, start: int, stop: int) -> np.ndarray:
        # A local file is mapped, so that only the pages that are wanted are read.
        if isinstance(self.filesystem, LocalFileSystem):
            return np.memmap(self.path, np.uint8, "r", start, stop - start)
        return np.frombuffer(self.filesystem.cat_file(self.path, start=start, end=stop), np.uint8)
