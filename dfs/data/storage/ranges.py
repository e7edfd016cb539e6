"""A remote file of which only the bytes that are asked for are downloaded."""

import io
from bisect import bisect_right
from collections.abc import Iterable

from dfs.data.storage.files import File, reaching

_LARGEST_GAP = 2**13
_LARGEST_REQUEST = 2**25


class DownloadError(OSError):
    """The store failed, which says nothing of the file."""


class RangeReader(io.RawIOBase):
    """fsspec's files read tens of megabytes ahead, which suits text, but not a format that is read by columns."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._position = 0
        self._starts: list[int] = []
        self._held: list[bytes] = []

    def prefetch(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Hold these ranges in place of any others. Neighbours share a request, and requests run side by side."""
        merged: list[tuple[int, int]] = []
        for start, stop in sorted(ranges):
            if merged and start - merged[-1][1] <= _LARGEST_GAP and stop - merged[-1][0] <= _LARGEST_REQUEST:
                merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
            else:
                merged.append((start, stop))
        self._held = self._download(merged)
        self._starts = [start for start, _ in merged]

    def readinto(self, room: memoryview) -> int:  # type: ignore[override]
        found = self.read(len(room))
        memoryview(room).cast("B")[: len(found)] = found
        return len(found)

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self._file.size if size < 0 else min(start + size, self._file.size)
        if stop <= start:
            return b""
        self._position = stop
        place = bisect_right(self._starts, start) - 1
        if place >= 0 and stop <= self._starts[place] + len(self._held[place]):
            return self._held[place][start - self._starts[place] : stop - self._starts[place]]
        return self._download([(start, stop)])[0]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file.size}[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def _download(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        filesystem = self._file.filesystem
        starts = [start for start, _ in ranges]
        stops = [stop for _, stop in ranges]
        try:
            with reaching(filesystem, self._file.path, "read"):
                parts = filesystem.cat_ranges([self._file.path] * len(ranges), starts, stops)
                for part in parts:
                    if isinstance(part, Exception):  # In the place of a range that failed, fsspec returns the error.
                        raise part
        except OSError as error:
            raise DownloadError(str(error)) from None
        return parts
