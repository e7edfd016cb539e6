"""VCF and BCF, whose records cyvcf2 reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dfs.data.dataset import Dataset
from dfs.data.storage.files import File, Path
from dfs.errors import InputError, check_choice
from dfs.formats.extras import damage_named, library
from dfs.formats.genotypes.cohort import files_ending_in, read_cohort
from dfs.formats.genotypes.pedigree import people_of
from dfs.formats.genotypes.records import RecordFile, Records, as_it_is, variants_of_sites
from dfs.formats.genotypes.source import FileSet
from dfs.formats.options import passing_on, reader
from dfs.formats.text.lines import TextFile
from dfs.kernels.ragged import offsets_of
from dfs.runtime import plan, progress
from dfs.runtime.graph import Graph, call

SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")

_SITE = ["chromosome", "position", "id", "other_allele", "counted_allele"]
_FIXED = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_FIRST_FIELDS = re.compile(rb"(?:[^\t]*\t){5}")
_BCF = b"BCF\x02"
_UNKNOWN = 3
_SITES_IN_A_TASK = 20_000


@reader
@passing_on(read_cohort)
def read_vcf(
    path: Path | Sequence[Path],
    *,
    dosages: bool = True,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Dataset:
    """A feature counts an ALT allele. With `dosages`, it is ``DS`` wherever a record has that."""
    check_choice("dosages", dosages, (True, False))
    files = files_ending_in(path, storage_options, SUFFIXES)
    library("cyvcf2", files.paths[0])
    return read_cohort(files, partial(_opened, dosages=dosages), storage_options, **options)


def _opened(files: list[File], dosages: bool) -> list[FileSet]:
    progress.begin("Scanning")
    heads = Graph().run("head", (call(_head, file) for file in files))
    return [_file_set(file, size, head, dosages) for file, size, head in heads]


def _file_set(file: TextFile, size: int, head: bytes, dosages: bool) -> FileSet:
    lines = head[9 * head.startswith(_BCF) :].rstrip(b"\0").decode(errors="replace").splitlines()
    names = lines[-1].split("\t") if lines else []
    if names[: len(_FIXED)] != _FIXED or len(names) == len(_FIXED):
        raise InputError(f"{file.path!r} is no VCF with samples: its header must end in #CHROM, FORMAT and their ids.")
    if head.startswith(_BCF):
        spans, sites = _of_bcf(file, size, len(head))
    else:
        spans, sites = _of_text(file, size, len(head), len(lines), len(names))
    variants, homes, alleles = variants_of_sites(sites)
    dosages = dosages and any(re.match("##FORMAT=<ID=DS[,>]", line) for line in lines)
    records = RecordFile(Records(file, as_it_is, len(head), spans), partial(_parsed, dosages=dosages), homes, alleles)
    return FileSet(file.path, records, people_of(pd.DataFrame({"IID": names[len(_FIXED) :]})), variants, dosages)


def _head(stamped: File) -> tuple[TextFile, int, bytes]:
    """The file made ready to be read from the middle, its size unpacked, and the bytes above its first record."""
    file, size = TextFile.of(stamped, "utf-8").indexed()
    with file.opened() as stream:
        if (start := stream.read(9)).startswith(_BCF):
            return file, size, start + stream.read(int.from_bytes(start[5:], "little"))
        stream.seek(0)
        lines: list[bytes] = []
        while stream.read(1) == b"#":
            lines.append(b"#" + stream.readline())
    return file, size, b"".join(lines)


def _of_text(file: TextFile, size: int, start: int, n_lines: int, n_fields: int) -> tuple[np.ndarray, pd.DataFrame]:
    edges = [*range(start - 1, size - 1, 4 * plan.block_cells()), size]
    graph = Graph()
    parts = graph.run("scan", (call(_scanned, graph.share(file.path, file), *ends) for ends in pairwise(edges)))
    lengths, counts = np.hstack([np.empty((2, 0), np.int64), *(part[0] for part in parts)])
    for line in np.flatnonzero((counts != n_fields) & (counts != 0))[:1].tolist():
        found = f"there are {counts[line]:,} fields, where {n_fields:,} are expected. The file may be cut short."
        unended = "it has no line end, so the file may be cut short. If it is whole, end its last line."
        raise file.error(n_lines + line + 1, unended if counts[line] < 0 else found)
    offsets = start + offsets_of(lengths)
    spans = np.column_stack([offsets[:-1], offsets[1:]])[counts > 0]
    return spans, pd.concat([pd.DataFrame(columns=_SITE, dtype=str), *(part[1] for part in parts)])


def _scanned(file: TextFile, start: int, stop: int) -> tuple[np.ndarray, pd.DataFrame]:
    """The bytes and the fields of each line, and the sites. A blank line has 0 fields, and one without an end -1."""
    with file.opened() as stream:
        text = file.lines(stream, start, stop)
    is_tab = np.frombuffer(text, np.uint8) == ord("\t")
    shapes = []
    sites = []
    first = 0
    while first < len(text):
        end = text.find(b"\n", first) + 1 or len(text)
        n_fields = np.count_nonzero(is_tab[first:end]) + 1
        if n_fields > len(_SITE):
            sites.append(_FIRST_FIELDS.match(text, first)[0].decode(errors="replace").split("\t")[:-1])  # type: ignore[index]
        is_blank = n_fields == 1 and not text[first:end].strip()
        shapes.append((end - first, 0 if is_blank else n_fields if text[end - 1] == ord("\n") else -1))
        first = end
    return np.array(shapes, np.int64).reshape(-1, 2).T, pd.DataFrame(sites, columns=_SITE, dtype=str)


def _of_bcf(file: TextFile, size: int, start: int) -> tuple[np.ndarray, pd.DataFrame]:
    (offsets,) = Graph().run("split", [call(_record_bounds, file, size, start)])
    records = Records(file, as_it_is, start, np.column_stack([offsets[:-1], offsets[1:]]))
    bounds = plan.even_bounds(len(offsets) - 1, _SITES_IN_A_TASK)
    tasks = (call(_sites, records.some(np.arange(*ends))) for ends in pairwise(bounds) if ends[0] < ends[1])
    return records.spans, pd.concat([pd.DataFrame(columns=_SITE, dtype=str), *Graph().run("scan", tasks)])


def _record_bounds(file: TextFile, size: int, start: int) -> np.ndarray:
    """A record of BCF starts with the lengths of its two parts."""
    offsets = [start]
    with file.opened() as stream:
        while offsets[-1] < size:
            stream.seek(offsets[-1])
            lengths = stream.read(8)
            offsets.append(offsets[-1] + 8 + sum(int.from_bytes(lengths[n : n + 4], "little") for n in (0, 4)))
    if offsets[-1] != size:
        raise InputError(f"{file.path!r} ends within a record, so it is cut short. Copy it again.")
    return np.array(offsets)


def _sites(records: Records) -> pd.DataFrame:
    def parse(excerpt: str, path: str) -> Iterator[tuple[object, ...]]:
        for site in _records(excerpt, path, samples=[]):
            yield site.CHROM, site.POS, site.ID or ".", site.REF, ",".join(site.ALT) or "."

    return pd.DataFrame(records.parsed(parse), columns=_SITE).astype(str)


def _records(excerpt: str, path: str, **options: Any) -> Iterator[Any]:
    cyvcf2 = library("cyvcf2", path)
    cyvcf2.cyvcf2.set_htslib_log_level(0)  # Each task would repeat every remark on the header.
    with damage_named(path, "VCF"), closing(cyvcf2.VCF(excerpt, gts012=True, strict_gt=True, **options)) as sites:
        yield from sites


def _parsed(excerpt: str, path: str, samples: np.ndarray, dosages: bool) -> Iterator[np.ndarray]:
    """A haploid call counts twice, and half a call is missing, as in PLINK."""
    for site in _records(excerpt, path):
        with damage_named(path, "VCF"):
            copies = _copies(site, path, dosages)
        yield copies if copies.shape[1] == len(samples) else copies[:, samples]


def _copies(site: Any, path: str, dosages: bool) -> np.ndarray:
    n_counted = max(len(site.ALT), 1)
    has_dosages = dosages and "DS" in site.FORMAT
    if "GT" not in site.FORMAT:
        if not has_dosages:
            raise InputError(
                f"{path!r} has neither GT nor a DS to read at {site.CHROM}:{site.POS}. Call its genotypes."
            )
        return site.format("DS").T[:n_counted]
    if n_counted == 1 and not has_dosages:
        copies = site.gt_types.astype(np.int8)[None]  # That array is overwritten by the next record.
        copies[copies == _UNKNOWN] = -1
    else:
        alleles = site.genotype.array()[:, :-1].T  # It has -1 for missing, and -2 where a call has no second allele.
        is_haploid = alleles[-1] == -2 if len(alleles) > 1 else np.True_
        first, second = alleles[0], np.where(is_haploid, alleles[0], alleles[-1])
        counted = np.arange(1, n_counted + 1)[:, None]
        copies = np.where((first < 0) | (second < 0), -1, (first == counted) * 1 + (second == counted)).astype(np.int8)
        if has_dosages:
            expected = site.format("DS").T[:n_counted] * np.where(is_haploid & (first >= 0), 2, 1).astype(np.float32)
            copies = np.where(expected >= 0, np.minimum(expected, 2), copies)
    if site.ploidy > 2:
        raise InputError(
            f"{path!r} has calls of {site.ploidy} alleles at {site.CHROM}:{site.POS}, and dfs reads up to 2."
        )
    return copies
