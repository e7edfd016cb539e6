"""The stored form of a selection: the object that ``dfs select --json`` prints. Every later release must read it."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from dfs.counting.histograms.histogram import Histogram
from dfs.data.output.replacing import write_text
from dfs.errors import InputError

_FORMAT = "dfs-selection"
_VERSION = 2
_WAY_OUT = "Make one with dfs select --json, or with a selector's save."
_TOKENS_OF_VERSION_1 = {"token_pattern": r"(?u)\b\w\w+\b", "normalization": None}


@dataclass(frozen=True)
class Record:
    selected: list[str]
    target: str | list[str] | None
    keep: list[str]
    text: list[dict[str, Any]]
    """For each column of documents, what `Vocabulary.stored` gives."""
    variants: dict[str, dict[str, str]]
    """For each selected variant, its row in a table of variants, which says what allele it counts."""
    csv: dict[str, Any]
    """What gave the cells of a CSV file their meaning."""
    plink: dict[str, str]
    """The `zero_phenotype`, if one was given."""
    source: dict[str, Any]
    """The `paths`, the `format` and the reader's `options`."""
    features: dict[str, dict[str, Any]]
    """Of each selected feature, whatever is known of its `relevance`, `reason`, `flags`, `type` and `bins`."""
    about: dict[str, Any]
    """Further fields, which are there for people to read."""

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target or []

    def as_json(self) -> str:
        fields = {field: getattr(self, field) for field in _CHECKS}
        features = {"features": fields.pop("features")}
        return json.dumps({"format": _FORMAT, "version": _VERSION} | fields | self.about | features, indent=2)

    def write(self, path: str | PathLike[str]) -> None:
        write_text(path, self.as_json() + "\n")

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        try:
            stored = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{str(path)!r} is not JSON, as a selection is: {error}. {_WAY_OUT}") from None
        if not isinstance(stored, dict) or stored.pop("format", None) != _FORMAT:
            raise InputError(f"{str(path)!r} is not a selection. {_WAY_OUT}")
        if (version := stored.pop("version", None)) not in (1, _VERSION):
            raise InputError(
                f"{str(path)!r} has format version {version!r}, and this dfs reads up to {_VERSION}. Upgrade dfs."
            )
        if version == 1:
            stored = _from_version_1(stored)
        stored.setdefault("source", {})
        stored.setdefault("features", {})
        for field, is_sound in _CHECKS.items():
            if field not in stored or not is_sound(stored[field]):
                raise damaged(path, field)
        return cls(**{field: stored.pop(field) for field in _CHECKS}, about=stored)


def damaged(path: str | PathLike[str], field: str) -> InputError:
    return InputError(f"{str(path)!r} is damaged in its {field!r}. {_WAY_OUT}")


def stored_bins(histogram: Histogram) -> dict[str, Any]:
    n_rows = int(histogram.rows.sum())
    missing, *shares = (histogram.rows / n_rows).round(12).tolist()
    largest = np.finfo(float).max  # JSON has no infinity.
    edges = histogram.levels if histogram.cuts is None else histogram.cuts.clip(-largest, largest).tolist()
    return {
        "levels" if histogram.cuts is None else "cuts": edges,
        "shares": shares,
        "missing": missing,
        "n_rows": n_rows,
    }


def histogram_of(bins: dict[str, Any]) -> Histogram:
    rows = np.rint(np.array([bins["missing"], *bins["shares"]]) * bins["n_rows"]).astype(np.int64)
    return Histogram(rows, np.array(bins["cuts"], float)) if "cuts" in bins else Histogram(rows, levels=bins["levels"])


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It has no alleles, types or bins, and its words are those of scikit-learn's token pattern."""
    migrated: dict[str, Any] = (
        {"target": None, "keep": [], "text": [], "csv": {}} | stored | {"variants": {}, "plink": {}}
    )
    if _is_text(migrated["text"]):
        migrated["text"] = [entry | {"options": entry["options"] | _TOKENS_OF_VERSION_1} for entry in migrated["text"]]
    return migrated


def _is_list(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _is_names(value: Any) -> bool:
    return _is_list(value, str)


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and _is_names(list(value.values()))


def _is_text(value: Any) -> bool:
    return _is_list(value, dict) and all(isinstance(entry.get("options"), dict) for entry in value)


def _is_csv(value: Any) -> bool:
    choices = {"decimal": (None, ".", ","), "dayfirst": (None, True, False)}
    return isinstance(value, dict) and all(
        item in choices[name] if name in choices else _is_names(item) for name, item in value.items()
    )


def _is_source(value: Any) -> bool:
    return isinstance(value, dict) and _is_names(value.get("paths", [])) and isinstance(value.get("options", {}), dict)


def _is_feature(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("relevance"), int | float | None)
        and all(isinstance(value.get(field), str | None) for field in ("reason", "flags", "type"))
        and ("bins" not in value or _is_bins(value["bins"]))
    )


def _is_bins(bins: Any) -> bool:
    if not isinstance(bins, dict) or not isinstance(bins.get("shares"), list):
        return False
    edges: Any = bins.get("cuts", bins.get("levels"))
    shares: list[Any] = [bins.get("missing"), *bins["shares"]]
    return (
        _is_list(edges, int | float if "cuts" in bins else int | float | str)
        and ("cuts" not in bins or edges == sorted(edges))
        and _is_list(shares, int | float)
        and len(shares) == len(edges) + 2
        and min(shares) >= 0
        and math.isclose(sum(shares), 1, abs_tol=0.01)
        and isinstance(bins.get("n_rows"), int)
        and 0 < bins["n_rows"] < 2**53
    )


_CHECKS: dict[str, Callable[[Any], bool]] = {
    "selected": _is_names,
    "target": lambda value: value is None or isinstance(value, str) or _is_names(value),
    "keep": _is_names,
    "text": _is_text,
    "variants": lambda value: isinstance(value, dict) and all(map(_is_record, value.values())),
    "csv": _is_csv,
    "plink": _is_record,
    "source": _is_source,
    "features": lambda value: isinstance(value, dict) and all(map(_is_feature, value.values())),
}
