"""Finding the files of a data set, and the hive partition values in their paths."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from glob import has_magic
from io import IOBase
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from dfs.data.storage.stores import Stores
from dfs.data.storage.web import WebFileSystem, split_query
from dfs.errors import InputError, without_secrets

Path = str | os.PathLike[str]

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_FOLDER_MARKS = ("/", "_$folder$")  # Consoles and Hadoop put such empty objects in a store.
UNFINISHED = "0-UNFINISHED.parquet"
"""It lies in an output folder while the parts are moved in."""

_VERSION_FIELDS = (
    "ETag",
    "etag",
    "generation",
    "mtime",
    "LastModified",
    "Last-Modified",
    "last_modified",
    "modification_time",
    "created",
)
_SECRET_OPTION = re.compile("key|secret|token|pass|credential|auth|connection", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file as it was when it was opened. A fit reads it many times, and all reads must see the same."""

    filesystem: AbstractFileSystem
    path: str
    stamp: tuple[Any, ...]

    @property
    def size(self) -> int:
        return self.stamp[0]

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Around a read. A change explains any error in it."""
        self.check()
        try:
            yield
        finally:
            self.check()

    def check(self) -> None:
        self.filesystem.invalidate_cache(self.path)
        try:
            if _stamp(self.filesystem, self.path) != self.stamp:
                raise self.changed() from None
        except FileNotFoundError:
            raise FileNotFoundError(
                f"Cannot find {without_secrets(self.path)!r}. "
                "It has been removed, or the workers do not share the folder that it is in."
            ) from None

    def changed(self) -> InputError:
        return InputError(f"{self.path!r} has changed since it was opened. Read it again.")


@dataclass(frozen=True, eq=False)
class Files:
    filesystem: AbstractFileSystem
    paths: list[str]
    """Absolute, so that workers started in another folder find them."""
    base: str
    """The folder below which path segments may be partitions."""
    folders: list[str]
    """The folders that were read whole."""

    @property
    def by_store(self) -> list[tuple[AbstractFileSystem, list[str]]]:
        """Each store, and the paths as it knows them."""
        if isinstance(self.filesystem, Stores):
            return self.filesystem.grouped(self.paths)
        return [(self.filesystem, self.paths)]

    @property
    def locations(self) -> tuple[str, ...]:
        address = self.filesystem.unstrip_protocol
        return (*map(address, self.paths), *(address(folder).rstrip("/") + "/" for folder in self.folders))

    @cached_property
    def stamped(self) -> list[File]:
        return for_each(self._stamped, self.paths)

    def _stamped(self, path: str) -> File:
        filesystem = self.filesystem.narrowed(path) if isinstance(self.filesystem, Stores) else self.filesystem
        return File(filesystem, path, _stamp(filesystem, path))


def for_each(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """`map`, for calls that mostly wait for storage."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(function, *arguments))


def _stamp(filesystem: AbstractFileSystem, path: str) -> tuple[Any, ...]:
    with reaching(filesystem, path, "read"):
        info = filesystem.info(path)
    return info["size"], next((info[field] for field in _VERSION_FIELDS if info.get(field)), None)


@contextmanager
def reaching(filesystem: AbstractFileSystem, path: str, verb: str) -> Iterator[None]:
    """Each store has errors of its own kinds, which may repeat the credentials. They become one line without those."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        address = path if isinstance(filesystem, LocalFileSystem) else filesystem.unstrip_protocol(path)
        if isinstance(error, FileNotFoundError):
            absent = f"no file or folder {address!r}" if verb == "read" else f"no bucket or folder to hold {address!r}"
            raise FileNotFoundError(without_secrets(f"There is {absent}.")) from None
        text = f"Cannot {verb} {address!r}: {_masked(error, filesystem.storage_options).rstrip('.')}."
        if isinstance(filesystem, WebFileSystem):
            text += " Check the URL, and storage_options (--storage-options)."
        elif not isinstance(filesystem, LocalFileSystem):
            text += " Check storage_options (--storage-options)."
        raise (PermissionError if isinstance(error, PermissionError) else OSError)(without_secrets(text)) from None


def _masked(error: Exception, options: Mapping[str, Any]) -> str:
    def secrets(section: Mapping[str, Any]) -> Iterator[str]:
        for name, value in section.items():
            if isinstance(value, Mapping):
                yield from secrets(value)
            elif isinstance(value, str) and value and _SECRET_OPTION.search(str(name)):
                yield value.strip()

    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    for secret in secrets(options):
        text = text.replace(secret, "***")
    return " ".join(text.split())


def locate(path: object, storage_options: Mapping[str, Any] | None) -> tuple[AbstractFileSystem, str]:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a path or a URL, which workers can open, but got a {type(path).__name__}.")
    if re.match(r"(s3a?|gc?s)://[^/]*:.*@", url := os.fspath(path)):
        raise InputError("That URL holds credentials. Give them in storage_options (--storage-options).")
    if "::" in url and "://" not in url:  # Otherwise fsspec would take the name for a chain of URLs.
        return LocalFileSystem(), make_path_posix(url)
    try:
        if url.startswith(("http://", "https://")):
            root, query = split_query(url)
            filesystem = WebFileSystem(query, **(storage_options or {}))
        else:
            filesystem, root = url_to_fs(url, **(storage_options or {}))
    # The cause is an unknown protocol or option, or a missing package.
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"Cannot open that location. {_masked(error, storage_options or {})}") from None
    if filesystem.async_impl and "://" not in root and {"", ".", ".."} & set(root.strip("/").split("/")):
        # A store takes such a path for one key as it lists, and for another as it writes.
        raise InputError(f"{url!r} has an empty part, a '.' or a '..'. Spell the path without it.")
    # All users of a store share one instance in fsspec, and with it all that was ever listed.
    filesystem.invalidate_cache()
    return filesystem, root


def only_path(path: Path | Sequence[Path]) -> Any:
    """For a format that takes no list."""
    if isinstance(path, list | tuple) and len(path) != 1:
        raise InputError(f"This format is read from one path, and there are {len(path)}.")
    return path[0] if isinstance(path, list | tuple) else path


def find_files(path: Path | Sequence[Path], storage_options: Mapping[str, Any] | None) -> Files:
    """A list's entries in the order given; the files of a folder or a glob in natural order."""
    entries = list(path) if isinstance(path, Iterable) and not isinstance(path, str | bytes | IOBase) else [path]
    if not entries:
        raise InputError("The list of files is empty.")
    located = [locate(entry, storage_options) for entry in entries]
    filesystem = located[0][0]
    if any(type(other) is not type(filesystem) for other, _ in located):
        raise InputError("The files must all be on one file system.")
    # A URL may name its store as well as its path, as an Azure URL names its account.
    is_one_store = all(store == filesystem for store, _ in located)
    labels = [f"#{number + 1:0{len(str(len(located)))}}" for number in range(len(located))]
    prefixes = ["" if is_one_store else f"{label} " for label in labels]
    paths: list[str] = []
    tops: list[str] = []
    folders: list[str] = []
    for prefix, (store, root) in zip(prefixes, located, strict=True):
        files, top = _expand(store, root)
        paths += [prefix + file for file in files]
        tops.append(top)
        if top == root:
            folders.append(prefix + root)
    if not is_one_store:
        stores = {label: store for label, (store, _) in zip(labels, located, strict=True)}
        filesystem = Stores(stores, **(storage_options or {}))
    return Files(filesystem, paths, prefixes[0] + posixpath.commonpath(tops), folders)


def _expand(filesystem: AbstractFileSystem, root: str) -> tuple[list[str], str]:
    with reaching(filesystem, root, "read"):
        try:
            if filesystem.info(root)["type"] != "directory":
                return [root], posixpath.dirname(root)
            folder = root
            files = filesystem.find(root)
        except FileNotFoundError:
            if not has_magic(root):
                raise
            folder = "/".join(takewhile(lambda segment: not has_magic(segment), root.split("/")))
            matches = filesystem.glob(root, detail=True).items()
            files = [
                file
                for match, info in matches
                for file in (filesystem.find(match) if info["type"] == "directory" else [match])
            ]
    if isinstance(filesystem, LocalFileSystem):
        files = list(_through_links(filesystem, files, {os.path.realpath(folder)}))
    files = [file for file in set(files) if not file.endswith(_FOLDER_MARKS)]
    files = [file for file in files if not any(map(_is_hidden, file[len(folder) :].split("/")))]
    if not files:
        raise FileNotFoundError(without_secrets(f"There are no data files in {root!r}."))
    for guard in (file for file in files if posixpath.basename(file) == UNFINISHED):
        raise InputError(f"A write to {posixpath.dirname(guard)!r} has not finished: see {UNFINISHED} there.")
    return sorted(files, key=_natural), folder


def _through_links(filesystem: AbstractFileSystem, entries: list[str], above: set[str]) -> Iterator[str]:
    """fsspec lists a link to a folder as a file."""
    for entry in entries:
        if not os.path.isdir(entry) or _is_hidden(posixpath.basename(entry)):
            yield entry
        elif any((folder + "/").startswith(os.path.realpath(entry).rstrip("/") + "/") for folder in above):
            raise InputError(f"The link {entry!r} leads to a folder above it. Remove it, or use a glob.")
        else:
            yield from _through_links(filesystem, filesystem.find(entry), {*above, os.path.realpath(entry)})


def _is_hidden(segment: str) -> bool:
    """Markers, checksums and unfinished work, such as _SUCCESS, .part-0.crc and _temporary/."""
    return segment.startswith(".") or (segment.startswith("_") and "=" not in segment)


def _natural(path: str) -> tuple[list[str | int], str]:
    return [int(run) if index % 2 else run for index, run in enumerate(re.split(r"([0-9]+)", path))], path


def partitions(files: Files) -> dict[str, pa.Array]:
    """For each key of the ``key=value`` folders, its value for each file."""
    found = []
    for path in files.paths:
        segments = path[len(files.base) :].split("/")[:-1]
        pairs = (segment.split("=", 1) for segment in segments if "=" in segment)
        found.append({unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs})
    keys = dict.fromkeys(key for values in found for key in values)
    return {key: _typed(pa.array([values.get(key) for values in found], pa.string())) for key in keys}


def _typed(texts: pa.Array) -> pa.Array:
    """The values as the type they were written from. A type must spell them all back, so 01 and 1 stay apart."""
    for data_type in (pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us"), pa.timestamp("ns")):
        with suppress(pa.ArrowInvalid):
            values = texts.cast(data_type)
            as_python = [None if value is None else str(value) for value in values.to_pylist()]
            if values.cast(pa.string()).equals(texts) or as_python == texts.to_pylist():
                return values
    return texts
