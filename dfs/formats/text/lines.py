"""Files of text, cut into spans of whole records that tasks can read on their own."""

import codecs
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import IO, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from dask.task_spec import Task
from dask.utils import format_bytes
from fsspec.utils import infer_compression
from indexed_gzip import IndexedGzipFile

from dfs.data.schema import Schema
from dfs.data.source import Pieces
from dfs.data.storage.files import File, Files
from dfs.errors import InputError, listing
from dfs.formats.text.bgzf import Blocks, Unpacked
from dfs.kernels.ragged import offsets_of
from dfs.runtime import plan, progress
from dfs.runtime.graph import Graph, call, worker_memories

T = TypeVar("T")

_FIRST_HEAD_BYTES = 2**18
MOST_RECORD_BYTES = 2**28
_LIMITS_BETWEEN_LOOKS = 4
_LOOK_BYTES = 2**16
_MEMORY_PER_BYTE = 10  # Parsing takes this much memory for each byte of text.


@dataclass(frozen=True)
class Head:
    """What the top of a file says about the rest. Unless a format says otherwise, a record is one line."""

    n_lines: int = 0
    """Above the first record."""

    def with_line_feeds(self, text: bytes) -> bytes:
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text

    def quoting(self, text: bytes, starts_inside: bool) -> tuple[int | None, bool]:
        """How many lines finish a record begun above them (None if it goes on), and whether they end in quotes."""
        return 0, False


@dataclass(frozen=True)
class TextFile(File):
    encoding: str
    index: bytes | Blocks | None = None
    """The places from which a gzip file can be decompressed."""

    row_word: ClassVar[str] = "line"

    @classmethod
    def of(cls, file: File, encoding: str) -> Self:
        return cls(file.filesystem, file.path, file.stamp, encoding)

    @property
    def divisible(self) -> bool:
        """Whether it can be read from the middle, and a line feed can be told from the bytes alone."""
        return infer_compression(self.path) in (None, "gzip") and "x\n".encode(self.encoding).endswith(b"x\n")

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        compression = None if self.index else "infer"
        with (
            self.unchanged(),
            self._damage_named(),
            self.filesystem.open(self.path, "rb", compression=compression) as stream,
        ):
            if isinstance(self.index, Blocks):
                yield io.BufferedReader(Unpacked(stream, self.index))
            elif self.index:
                with IndexedGzipFile(fileobj=stream) as unzipped:
                    unzipped.import_index(fileobj=io.BytesIO(self.index))
                    yield unzipped
            else:
                yield stream

    def indexed(self, smallest: int = 0) -> tuple[Self, int]:
        """Ready to be read from the middle, if it is larger than that and can be; and its size unpacked."""
        with self.unchanged(), self._damage_named(), self.filesystem.open(self.path, "rb") as stream:
            if blocks := Blocks.of(stream):
                return replace(self, index=blocks), int(blocks.unpacked[-1])
            if not infer_compression(self.path):
                return self, stream.seek(0, io.SEEK_END)
            with self.opened() as unpacked:
                size = self.measure(unpacked)
            if size <= smallest or not self.divisible:
                return self, size
            stream.seek(0)
            with IndexedGzipFile(fileobj=stream, spacing=2**24) as unzipped:
                unzipped.build_full_index()
                unzipped.export_index(fileobj=(index := io.BytesIO()))
        return replace(self, index=index.getvalue()), size

    def between(self, start: int, stop: int, n_first_bytes: int = 0) -> Self:
        """For a task that reads only these bytes, and any at the top."""
        return (
            replace(self, index=self.index.between(start, stop, n_first_bytes))
            if isinstance(self.index, Blocks)
            else self
        )

    @contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"Cannot read {self.path!r}: {error}") from None

    def lines(self, stream: IO[bytes], start: int, stop: int) -> bytes:
        """From the top, or the end of the line with the byte `start`, to the end of the one with `stop`."""
        first = self._next_line(stream, start, stop) if start else 0
        if first is None and start % (_LIMITS_BETWEEN_LOOKS * MOST_RECORD_BYTES) < stop - start:
            # The stretch in which a huge line begins may be the last to be read, so a few others measure it too.
            sum(map(len, self._chunks(stream, start, start)))
        return b"" if first is None else b"".join(self._chunks(stream, first, stop))

    def measure(self, stream: IO[bytes]) -> int:
        """Its size as text. It is read to its end, which finds a line that is too long and any damage to an archive."""
        return sum(map(len, self._chunks(stream, 0, sys.maxsize)))

    def _next_line(self, stream: IO[bytes], start: int, stop: int) -> int | None:
        """Where the line after the byte `start` begins, or None if `stop` is in the same line."""
        stream.seek(start)
        for offset in range(start, stop, _LOOK_BYTES):
            if end := stream.read(min(_LOOK_BYTES, stop - offset)).find(b"\n") + 1:
                return offset + end
        return None

    def _chunks(self, stream: IO[bytes], start: int, stop: int) -> Iterator[bytes]:
        """From the start of a line to the end of the one with the byte `stop`. Each line is measured on the way."""
        line_feed = "x\n".encode(self.encoding).removeprefix("x".encode(self.encoding))
        stream.seek(start)
        offset = line_start = start
        while chunk := stream.read(_LOOK_BYTES):
            first_end = chunk.find(line_feed)
            if offset + (first_end if first_end >= 0 else len(chunk)) - line_start > MOST_RECORD_BYTES:
                raise InputError(
                    f"{self.path!r} has a line of more than {format_bytes(MOST_RECORD_BYTES)}, from byte "
                    f"{line_start:,}. Check that it is text, and that its lines end in line feeds."
                )
            if (end := chunk.find(line_feed, max(0, stop - offset))) >= 0:
                yield chunk[: end + len(line_feed)]
                return
            yield chunk
            if first_end >= 0:
                line_start = offset + chunk.rfind(line_feed) + len(line_feed)
            offset += len(chunk)

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path!r}, {self.row_word} {line}: {message}")

    def decoded(self, raw: bytes, first_line: int) -> bytes:
        """As UTF-8, with a line feed at its end."""
        try:
            text = raw.decode(self.encoding).encode()
        except UnicodeError as error:
            before = raw[: getattr(error, "start", 0)]
            raise self.error(
                first_line + before.count(b"\n"),
                f"the text is not {self.encoding}. "
                "Give its encoding= (--encoding), such as cp1252 or utf-16, or save it as UTF-8.",
            ) from None
        text = text.removeprefix(codecs.BOM_UTF8) if first_line == 1 else text
        return text if text.endswith(b"\n") or not text else text + b"\n"


@dataclass(frozen=True)
class Span:
    file: TextFile
    head: Any
    start: int
    stop: int
    first_line: int
    """Counted from 1."""
    checksum: int | None = None

    def parsed(self, parse: Callable[["Span", bytes], T]) -> tuple[int, T]:
        """The checksum of its bytes, and what `parse` makes of its lines. Those of the head are left blank."""
        with self.file.opened() as stream:
            stream.seek(self.start)
            raw = stream.read(self.stop - self.start)
        checksum = zlib.crc32(raw)
        if self.checksum not in (None, checksum):
            raise self.file.changed()
        text = self.head.with_line_feeds(self.file.decoded(raw, self.first_line))
        return checksum, parse(self, _headless(text, self.head) if self.start == 0 else text)

    def error(self, line: int, message: str) -> InputError:
        """`line` counts from 0, within the span."""
        return self.file.error(self.first_line + int(line), message)


ReadHead = Callable[[TextFile, bytes, bool], tuple[Head, Any] | None]
"""From the first lines of a file, and whether they are all, to its head and its columns; or None to ask for more."""


def text_files(files: Files, encoding: str) -> list[TextFile]:
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise InputError(f"There is no encoding {encoding!r}. Common ones are utf-8, cp1252 and utf-16.") from None
    return [TextFile.of(file, encoding.lower().removesuffix("-sig")) for file in files.stamped]


def find_spans(files: Sequence[TextFile], read_head: ReadHead) -> tuple[list[list[Span]], list[Any]]:
    """For each file, its spans, and what its head says of the columns."""
    progress.begin("Scanning")
    # The limit keeps a file of one stretch from hiding a line that is too long.
    step = min(plan.block_cells(), MOST_RECORD_BYTES)
    most_whole = min(worker_memories()) // _MEMORY_PER_BYTE
    tasks = (call(_open, file, read_head, step, most_whole) for file in files)
    opened = Graph().run("head", tasks)
    graph = Graph()
    stretches = [
        call(_measure, graph.share(file.path, file), head, start, stop)
        for file, head, _, edges in opened
        for start, stop in (pairwise(edges) if len(edges) > 2 else ())
    ]
    measured = iter(graph.run("split", stretches))
    spans = [
        _spans(file, head, [next(measured) for _ in edges[1:]])
        if len(edges) > 2
        else [Span(file, head, 0, edges[1], 1)]
        for file, head, _, edges in opened
    ]
    return spans, [columns for _, _, columns, _ in opened]


def scan(spans: list[Span], parse: Callable[[Span, bytes], T]) -> tuple[list[Span], list[T]]:
    """One pass over the text. The spans that it gives refuse to be read if their bytes change."""
    graph = Graph()
    results = graph.run("scan", (call(Span.parsed, span, graph.share(parse, parse)) for span in spans))
    return [replace(span, checksum=found[0]) for span, found in zip(spans, results, strict=True)], [
        r for _, r in results
    ]


class Parsed(Pieces):
    """Its stored pieces are the spans."""

    def __init__(
        self, files: Files, spans: list[Span], n_rows: list[int], schema: Schema, parse: Callable[[Span, bytes], Any]
    ) -> None:
        self.schema = schema
        self.origins = (files,)
        self._spans = spans
        self._bounds = offsets_of(n_rows)
        self._parse = parse

    @property
    def bounds(self) -> np.ndarray:
        return self._bounds

    def piece(self, graph: Graph, number: int) -> Task:
        return call(_parse, self._spans[number], graph.share(self, self._parse))


def first_failure(attempt: Callable[[int], object], n_items: int) -> int:
    """For a library's error that does not say where: the first item such that `attempt(those up to it)` fails."""
    low = 0
    high = n_items - 1
    while low < high:
        middle = (low + high) // 2
        try:
            attempt(middle + 1)
            low = middle + 1
        except (ValueError, OverflowError):
            high = middle
    return low


def _parse(span: Span, parse: Callable[[Span, bytes], T]) -> T:
    return span.parsed(parse)[1]


def _headless(text: bytes, head: Head) -> bytes:
    ends = [0, *(found.end() for found in islice(re.finditer(rb"\r\n?|\n", text), head.n_lines))]
    return b"\n" * head.n_lines + (text[ends[-1] :] if len(ends) > head.n_lines else b"")


def _open(file: TextFile, read_head: ReadHead, step: int, most_whole: int) -> tuple[TextFile, Head, Any, list[int]]:
    """Also gives the offsets near which to cut the file. The first stretch holds the whole head."""
    file, size = file.indexed(step)
    with file.opened() as stream:
        if infer_compression(file.path) == "zip":
            with file.filesystem.open(file.path, "rb") as archive:
                if len(members := zipfile.ZipFile(archive).namelist()) > 1:
                    raise InputError(f"{file.path!r} holds several files: {listing(members)}. Unpack it.")
        if not file.divisible and size > most_whole:
            raise InputError(
                f"{file.path!r} holds {format_bytes(size)} of text that one task must read whole, and these workers "
                f"can take {format_bytes(most_whole)}. Store it as UTF-8, plain or in gzip, or split it into files."
            )
        found = None
        n_bytes = min(step, _FIRST_HEAD_BYTES)
        while found is None:
            raw = file.lines(stream, 0, min(n_bytes, size) if file.divisible else size)
            found = read_head(
                file, Head().with_line_feeds(file.decoded(raw, 1)), len(raw) == size or n_bytes > MOST_RECORD_BYTES
            )
            n_bytes *= 4
    return file, *found, [0, *range(max(len(raw) - 1, step), size - 1, step), size]


class _Stretch(NamedTuple):
    """Whole lines, which may start inside quotes or outside: that shows only when all those above are known."""

    n_bytes: int
    n_lines: int
    ends_inside: tuple[bool, bool]
    carried: tuple[int, int] | None
    """If it starts inside quotes, the bytes and the lines that end that record."""


def _measure(file: TextFile, head: Head, start: int, stop: int) -> _Stretch:
    with file.opened() as stream:
        raw = file.lines(stream, start, stop)
    # Bytes that are not text are reported by the scan, which knows their line.
    text = Head().with_line_feeds(raw)
    text += b"\n" if text and not text.endswith(b"\n") else b""
    _, from_outside = head.quoting(_headless(text, head) if start == 0 else text, False)
    n_carried, from_inside = head.quoting(text, True)
    carried = None if n_carried is None else (sum(map(len, raw.splitlines(keepends=True)[:n_carried])), n_carried)
    return _Stretch(
        len(raw), int(np.count_nonzero(np.frombuffer(text, np.uint8) == 10)), (from_outside, from_inside), carried
    )


def _spans(file: TextFile, head: Head, stretches: list[_Stretch]) -> list[Span]:
    starts = {0: 1}
    offset = 0
    line = 1
    inside = False
    n_quoted = 0
    for stretch in stretches:
        if carried := stretch.carried if inside else (0, 0):
            starts[offset + carried[0]] = line + carried[1]
        if (n_quoted := 0 if carried else n_quoted + stretch.n_bytes) > MOST_RECORD_BYTES:
            message = f"a quote from here on is not closed within {format_bytes(MOST_RECORD_BYTES)}."
            raise file.error(starts[max(starts)], f"{message} If quotes mean nothing in it, set quote='' (--quote).")
        offset = offset + stretch.n_bytes
        line = line + stretch.n_lines
        inside = stretch.ends_inside[inside]
    edges = sorted({*starts, offset})
    return [Span(file.between(start, stop), head, start, stop, starts[start]) for start, stop in pairwise(edges)]
