"""The libraries that only some formats need."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from dfs.errors import InputError

_EXTRAS = {
    **dict.fromkeys(("cyvcf2", "pgenlib", "bgen"), "genetics"),
    **dict.fromkeys(("deltalake", "pyiceberg"), "lakes"),
    "h5py": "h5ad",
    "python_calamine": "excel",
}


def library(name: str, path: str) -> ModuleType:
    """Tasks call this too, since a worker may lack what the driver has."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"Reading {path!r} needs {name}. Install it, on any workers too, with: pip install 'dfs[{_EXTRAS[name]}]'"
        ) from None


@contextmanager
def damage_named(path: str, format: str) -> Iterator[None]:
    """Around a library's work. Each has errors of its own kinds, and few of them name the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".")[:500] or type(error).__name__
        raise InputError(f"Cannot read {path!r} as {format}: {reason}. If it is damaged, copy it again.") from None
