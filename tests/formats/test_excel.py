import sys
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

import dfs

from tests.formats.test_csv import values


@pytest.fixture
def read(tmp_path):
    def read(sheets, hidden=(), **options):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in (sheets if isinstance(sheets, dict) else {"data": sheets}).items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        workbook.active = len(hidden)
        workbook.save(tmp_path / "t.xlsx")
        return dfs.read(tmp_path / "t.xlsx", **options)

    return read


def test_a_table_below_a_title_and_beside_a_margin(patients, tmp_path, cluster):
    patients = patients.round(3)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        patients.to_excel(writer, index=False, startrow=3, startcol=2)
        writer.sheets["Sheet1"]["C2"] = "Ward survey"
    with cluster.as_current():
        data = dfs.read(tmp_path / "t.xlsx", target="outcome")
        pd.testing.assert_frame_equal(data.to_pandas(), patients)
        pd.testing.assert_frame_equal(dfs.score(data), dfs.score(patients.iloc[:, :-1], patients["outcome"]))


def test_cells_keep_their_types_and_typed_text_is_read(read):
    rows = [
        ["n", "zip", "day", "at", "ok", "typed", "note"],
        [1.234, "02134", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, "31/01/2024", 'a\t"b"\nc'],
        [2, "10001", date(2024, 2, 1), datetime(2024, 2, 1), False, date(2024, 2, 1), None],
    ]
    assert list(zip(*values(read(rows)).values(), strict=True)) == [
        (1.234, "02134", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, date(2024, 1, 31), 'a\t"b"\nc'),
        (2, "10001", date(2024, 2, 1), datetime(2024, 2, 1), False, date(2024, 2, 1), None),
    ]


def test_the_first_visible_sheet_with_cells(read):
    sheets = {"lookup": [["a"], [1]], "empty": [], "data": [["a"], [2]], "more": [["a"], [3]]}
    with pytest.warns(UserWarning, match="The sheet 'data' is read, and not 'more'"):
        assert values(read(sheets, hidden=["lookup"])) == {"a": [2]}
    assert values(read(sheets, hidden=["lookup"], sheet="lookup")) == {"a": [1]}
    with pytest.raises(ValueError, match="no sheet 'dta', only 'lookup'"):
        read(sheets, sheet="dta")


def test_merged_cells_are_filled_down(tmp_path):
    table = pd.DataFrame({"site": [*"aabbb"], "ward": [*"vwxyz"], "dose": range(5)})
    table.set_index(["site", "ward"]).to_excel(tmp_path / "t.xlsx")
    assert values(dfs.read(tmp_path / "t.xlsx")) == table.to_dict("list")


def test_a_cover_is_passed_over(read):
    with pytest.warns(UserWarning, match="The sheet 'data' is read, and not 'cover'"):
        data = read({"cover": [["Sales"], ["Made in May"]], "data": [["a", "b"], [1, 2]]})
    assert values(data) == {"a": [1], "b": [2]}


def test_errors_are_missing_with_a_word_and_formulas_need_their_values(read):
    with pytest.warns(UserWarning, match="taken for missing: 'B3'"):
        assert values(read([["a", "b"], [1, 0.5], [2, "#DIV/0!"]]))["b"] == [0.5, None]
    with pytest.raises(ValueError, match="Cell B2 of .*t.xlsx' has a formula that was never calculated"):
        read([["a", "b"], [1, "=A2*2"]])


def test_a_spoilt_cell_is_named_by_its_row(read):
    with pytest.raises(ValueError, match="t.xlsx', row 103: 'ca. 12' in column 'b'"):
        read([[], ["a", "b"], *([1, row / 7] for row in range(100)), [1, "ca. 12"]])


def test_cut_short_or_without_its_extra(read, tmp_path, monkeypatch):
    read([["a"], [1]])
    (tmp_path / "t.xlsx").write_bytes((tmp_path / "t.xlsx").read_bytes()[:-200])
    with pytest.raises(ValueError, match="Cannot read .*t.xlsx"):
        dfs.read(tmp_path / "t.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ValueError, match=r"pip install 'dfs\[excel\]'"):
        dfs.read(tmp_path / "t.xlsx")
