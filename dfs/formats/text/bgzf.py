"""Files that bgzip has packed: gzip in small blocks, each of which says how long it is, packed and unpacked."""

import gzip
import io
from typing import IO, NamedTuple, Self

import numpy as np

from dfs.kernels.ragged import offsets_of

_START = b"\x1f\x8b\x08\x04"
_EXTRA = b"\x06\x00BC\x02\x00"
_HEADER_BYTES = 18


class Blocks(NamedTuple):
    """Where each starts, and then the end."""

    packed: np.ndarray
    unpacked: np.ndarray

    @classmethod
    def of(cls, stream: IO[bytes]) -> Self | None:
        """None for any other gzip file. Nothing is unpacked."""
        packed = []
        unpacked = []
        header = stream.read(_HEADER_BYTES)
        while header:
            if not header.startswith(_START) or header[10:16] != _EXTRA:
                return None
            packed.append(int.from_bytes(header[16:], "little") + 1)
            stream.seek(packed[-1] - _HEADER_BYTES - 4, io.SEEK_CUR)
            following = stream.read(4 + _HEADER_BYTES)
            unpacked.append(int.from_bytes(following[:4], "little") if len(following) >= 4 else -1)
            header = following[4:]
        if unpacked and unpacked[-1]:
            raise EOFError("it lacks the empty block that bgzip ends with, so it is cut short")
        return cls(offsets_of(packed), offsets_of(unpacked)) if packed else None

    def between(self, start: int, stop: int, n_first_bytes: int) -> "Blocks":
        """Those that a task needs for some unpacked bytes, and for any at the top. A large file has millions."""
        n_top, first, last = np.searchsorted(self.unpacked, [n_first_bytes, start + 1, stop])
        kept = np.union1d(np.arange(n_top + 1), np.arange(first - 1, last + 1))
        return Blocks(self.packed[kept], self.unpacked[kept])


class Unpacked(io.RawIOBase):
    def __init__(self, stream: IO[bytes], blocks: Blocks) -> None:
        self._stream = stream
        self._blocks = blocks
        self._position = 0
        self._block = -1
        self._bytes = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, int(self._blocks.unpacked[-1]))[whence]
        return self._position

    def readinto(self, room: memoryview) -> int:  # type: ignore[override]
        packed, unpacked = self._blocks
        block = int(np.searchsorted(unpacked, self._position, "right")) - 1
        if block == len(packed) - 1:
            return 0
        if block != self._block:
            self._stream.seek(packed[block])
            self._bytes = memoryview(gzip.decompress(self._stream.read(packed[block + 1] - packed[block])))
            self._block = block
        part = self._bytes[self._position - unpacked[block] :][: len(room)]
        room[: len(part)] = part
        self._position += len(part)
        return len(part)
