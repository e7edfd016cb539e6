"""Workbooks, read by calamine. A sheet is spelled as CSV, so that whatever people type is read alike in both."""

import csv
import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import IO, Any, ClassVar, Self
from xml.etree import ElementTree

from dfs.data.dataset import Dataset
from dfs.data.filters import Filters
from dfs.data.storage.files import File, Path, find_files
from dfs.errors import InputError, listing, warn
from dfs.formats.csv.columns import Hints
from dfs.formats.csv.forms import Conventions
from dfs.formats.csv.reader import TableOptions, read_table
from dfs.formats.csv.spelling import MISSING_VALUES
from dfs.formats.extras import damage_named, library
from dfs.formats.options import ColumnOptions, Names, reader
from dfs.formats.text.lines import TextFile
from dfs.runtime.graph import Graph, call

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?r="(\w+)"[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_ERROR = re.compile(rb'<c r="(\w+)"[^>]*t="e"')
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@reader
def read_excel(
    path: Path | Sequence[Path],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    header: bool = True,
    skip_rows: int = 0,
    missing_values: Names = MISSING_VALUES,
    strings: Names = (),
    filters: Filters | None = None,
    storage_options: Mapping[str, Any] | None = None,
    _hints: Hints | None = None,
    **options: Any,
) -> Dataset:
    """By default the first visible sheet that holds a table. The other options are those of `read_csv`."""
    column_options = ColumnOptions(**options)
    spelling = TableOptions("\t", '"', header, skip_rows, Conventions(decimal, dayfirst), missing_values, strings)
    files = find_files(path, storage_options)
    files = replace(files, paths=[path for path in files.paths if not posixpath.basename(path).startswith("~$")])
    library("python_calamine", files.paths[0])
    sheets = Graph().run("sheet", (call(_sheet, file, sheet, decimal or ".") for file in files.stamped))
    for message in dict.fromkeys(message for _, messages in sheets for message in messages):
        warn(message)
    return read_table(files, [text for text, _ in sheets], spelling, _hints or Hints(), filters, column_options)


@dataclass(frozen=True)
class _Sheet(TextFile):
    packed: bytes = b""

    row_word: ClassVar[str] = "row"

    @property
    def divisible(self) -> bool:
        return False

    def indexed(self, smallest: int = 0) -> tuple[Self, int]:
        return self, len(zlib.decompress(self.packed))

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with self.unchanged():
            yield io.BytesIO(zlib.decompress(self.packed))


def _sheet(file: File, name: str | None, decimal: str) -> tuple[TextFile, list[str]]:
    """And the warnings."""
    calamine = library("python_calamine", file.path)
    with file.unchanged():
        stored = file.filesystem.cat_file(file.path)
    said = []
    with damage_named(file.path, "a workbook"):
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(stored))
        if name is None:
            kind = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
            visible = [each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == kind]
            sheets = {each: workbook.get_sheet_by_name(each) for each in visible}
            filled = [each for each in visible if sheets[each].height] or visible[:1]
            # A cover with a few lines of text is no table.
            name, *others = sorted(filled, key=lambda each: min(sheets[each].height, sheets[each].width) < 2)
            if others:
                said.append(f"The sheet {name!r} is read, and not {listing(others)}. Choose with sheet= (--sheet).")
        if name not in workbook.sheet_names:
            raise InputError(f"{file.path!r} has no sheet {name!r}, only {listing(workbook.sheet_names, 20)}.")
        rows = _cells(workbook.get_sheet_by_name(name))
        said += _check_cells(_markup(stored, name), file.path)
    packed = zlib.compress(_as_text(rows, decimal).encode(), 1)
    return _Sheet(file.filesystem, file.path, file.stamp, "utf-8", packed=packed), said


def _cells(sheet: Any) -> list[list[object]]:
    """Cells that are merged down a column all have its value. Across columns, they are a title."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _as_text(rows: list[list[object]], decimal: str) -> str:
    """A line for each row, without any empty columns on the left."""
    columns = enumerate(zip(*rows, strict=True))
    first = next((place for place, cells in columns if any(cell != "" for cell in cells)), 0)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in rows:
        cells = [_spelled(cell, decimal) for cell in row[first:]]
        writer.writerow(cells if any(cells) else [])
    return text.getvalue()


def _spelled(cell: object, decimal: str) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal shows that 1.234 is no thousand.
    return (text + "0" * bool(_THREE_DECIMALS.fullmatch(text))).replace(".", decimal)


def _markup(stored: bytes, name: str) -> bytes:
    """The XML of a sheet, if the workbook has any."""
    if not zipfile.is_zipfile(io.BytesIO(stored)):
        return b""
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return b""
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        link = next(
            value for each in sheets if each.get("name") == name for key, value in each.items() if key.endswith("}id")
        )
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(each.get("Target", "") for each in links if each.get("Id") == link)
        return archive.read(posixpath.join("/xl", target).lstrip("/"))


def _check_cells(markup: bytes, path: str) -> list[str]:
    """calamine gives an empty cell both for an error and for a formula that was never calculated."""
    if found := _FORMULA_WITHOUT_VALUE.search(markup):
        raise InputError(
            f"Cell {found[1].decode()} of {path!r} has a formula that was never calculated. "
            "Open the workbook in a spreadsheet, and save it again."
        )
    errors = [cell.decode() for cell in _ERROR.findall(markup)]
    return [f"Cells with an error such as #DIV/0! are taken for missing: {listing(errors)} of {path!r}."] * bool(errors)
