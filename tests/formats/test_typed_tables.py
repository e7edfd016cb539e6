"""Dates, amounts, marks and headers as people type them."""

import json
from datetime import date, datetime

import dask
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dfs
from dfs.cli import cli
from dfs.formats.csv import dialect

from tests.formats.test_csv import values

AMOUNTS = np.random.default_rng(0).normal(3000, 2500, 600).round(2)
TIMES = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 10**6, 600), "min")


@pytest.fixture(params=[1500, 10**6])
def read(tmp_path, request):
    def read(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        with dask.config.set({"dfs.block-cells": request.param}):
            return dfs.read(tmp_path / name, **options)

    return read


def table(cells):
    return pd.DataFrame({"a": list(cells), "y": np.arange(len(cells)) % 2}).to_csv(index=False)


@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p"])
@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%-d-%b-%y", "%B %-d, %Y", "%-m/%-d/%y", "%d-%m-%Y"],
)
def test_dates(read, spelling, clock):
    assert values(read(table(TIMES.strftime(spelling + clock))))["a"] == list(TIMES if clock else TIMES.date)


def test_the_order_of_day_and_month_is_never_guessed(read):
    text = "a,b\n01/02/2024,x\n03/03/2024,x\n"
    with pytest.raises(ValueError, match="line 2: '01/02/2024' in column 'a' may have its day .* dayfirst=True"):
        read(text)
    assert values(read(text, dayfirst=True))["a"][0] == date(2024, 2, 1)
    assert values(read(text, dayfirst=False))["a"][0] == date(2024, 1, 2)
    assert values(read(text.replace("x", "12/31/2024")))["a"][0] == date(2024, 1, 2)
    assert values(read(text, keep="a"))["a"][0] == "01/02/2024"
    with pytest.raises(ValueError, match="line 602: '02/30/2024' in column 'a' is not a number or a date"):
        read(table([*TIMES.strftime("%m/%d/%Y"), "02/30/2024"]))


@pytest.mark.parametrize(
    ("spell", "factor"),
    [
        ("{:.2f}%".format, 0.01),
        (lambda amount: f"{'-' * (amount < 0)}${abs(amount):,.2f}", 1),
        ("${:,.2f}".format, 1),
        (lambda amount: f"(£{-amount:,.2f})" if amount < 0 else f"£{amount:,.2f}", 1),
        (lambda amount: f"{amount:,.2f}\N{NO-BREAK SPACE}€".translate(str.maketrans(",.", ".,")), 1),
        ("CHF {:.2f}".format, 1),
    ],
)
def test_one_unit_throughout(read, spell, factor):
    cells = list(map(spell, AMOUNTS.tolist()))
    assert values(read(table(cells)))["a"] == pytest.approx(AMOUNTS * factor)
    assert values(read(table(cells), keep="a"))["a"] == cells
    with pytest.raises(ValueError, match="line 602: '¥5' in column 'a' has another unit"):
        read(table([*cells, "¥5"]))


@pytest.mark.parametrize("loss", ["({:,.2f})", "{:,.2f}-"])
def test_losses_as_accountants_write_them(read, loss):
    cells = [loss.format(-amount) if amount < 0 else f"{amount:,.2f}" for amount in AMOUNTS]
    assert values(read(table(cells)))["a"] == list(AMOUNTS)


def test_digits_of_another_script_are_no_mark(read):
    with pytest.raises(ValueError, match="line 602: .* is not a number"):
        read(table([*AMOUNTS, "\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}"]))


@pytest.mark.parametrize("place", [0, 300])
@pytest.mark.parametrize("mark", ["n.a.", "-", "missing", "#DIV/0!", "refused"])
def test_a_few_marks_among_many_numbers_are_missing(read, mark, place):
    cells = AMOUNTS.astype(object)
    cells[place] = mark
    with pytest.warns(UserWarning, match=f"of 'a', '{mark}' is taken for missing"):
        assert values(read(table(cells)))["a"] == [None if cell == mark else cell for cell in cells]


def test_among_a_few_whole_numbers_only_the_usual_marks_are(read):
    with pytest.warns(UserWarning, match="'n.a.' is taken for missing"):
        assert values(read(table([1, 2, 3] * 20 + ["n.a."])))["a"][-2:] == [3, None]
    with pytest.warns(UserWarning, match="read as nominal, because of 'X'"):
        assert values(read(table([*range(1, 23)] * 9 + ["X", "Y"])))["a"][-3:] == ["22", "X", "Y"]
    assert values(read(table([1, 2] * 20 + ["none"]), target="a"))["a"][-1] == "none"


def test_a_spoilt_cell_is_an_error_unless_its_column_is_not_needed(read):
    text = table([*AMOUNTS, "ca. 12"])
    with pytest.raises(ValueError, match="line 602: 'ca. 12' in column 'a' is not a number .* missing_values="):
        read(text)
    assert values(read(text, missing_values="ca. 12"))["a"][-2:] == [AMOUNTS[-1], None]
    assert values(read(text, keep="a"))["a"][-1] == "ca. 12"
    assert read(text, exclude="a").feature_names == read(text, columns="y").feature_names == ["y"]


@pytest.mark.parametrize("units", ["mg,,mg/l,,1/yr,", "[mg],[-],[mg],text,[n],class", "mg,,,,,"])
def test_a_row_of_units_is_passed_over(read, patients, units):
    header, rest = patients.to_csv(index=False).split("\n", 1)
    with pytest.warns(UserWarning, match="line 2: .* a row of units"):
        pd.testing.assert_frame_equal(read(f"{header}\n{units}\n{rest}").to_pandas(), patients)


def test_codes_stay_as_they_are_spelled(read):
    cells = ["420"] * 400 + ["0420", "02134"] * 100
    data = read(table(cells), target="y")
    assert values(dfs.Ranker().fit_transform(data))["a"] == cells
    with pytest.warns(UserWarning, match="because of '0x1F'"):
        assert values(read(table([1] * 400 + ["0x1F"] * 200)))["a"][-1] == "0x1F"


@pytest.mark.parametrize("n_rows", [600, 20_000])
def test_numbers_stored_as_text_are_not_lost_in_silence(n_rows):
    amounts = np.random.default_rng(0).lognormal(13, 1, n_rows)
    for numbers in (amounts.round(2), amounts.astype(int)):
        with pytest.raises(ValueError, match="The numbers in 'a' are stored as text"):
            dfs.score(pd.DataFrame({"a": numbers.astype(str)}), amounts > 1e6)
    for ids in (np.arange(n_rows), 10**9 + 7919 * np.arange(n_rows)):
        with pytest.warns(UserWarning, match="Set aside as identifiers: 'a'"):
            dfs.score(pd.DataFrame({"a": ids.astype(str)}), amounts > 1e6)


def test_headers(read):
    assert values(read("full name\nAnn Lee\nBo Li\n")) == {"full name": ["Ann Lee", "Bo Li"]}
    assert values(read("colour class\nred yes\n", target="class")) == {"colour": ["red"], "class": ["yes"]}
    assert values(read("id,,\n1,,\n2,,\n")) == {"id": [1, 2]}
    with pytest.raises(ValueError, match="Column 2 of .* has values but no name in the header, line 1"):
        read("id,,\n1,5,x\n2,6,y\n")
    assert values(read('a,b\r\n"x\r\ny",1\r\n"z\rz",2\r\n'))["a"] == ["x\r\ny", "z\rz"]


@pytest.mark.parametrize("sep", [" ", "\t", ","])
def test_what_r_writes(read, sep):
    rows = [['"mass"', '"kind"'], ['"1"', "1.5", '"a b"'], ['"2"', "NA", '"c"']]
    data = read("".join(sep.join(row) + "\n" for row in rows), "t.txt")
    assert values(data) == {"mass": [1.5, None], "kind": ["a b", "c"]}


@pytest.mark.parametrize("types", ["c\tc\td", "continuous\tcontinuous\tyes no"])
def test_oranges_tab_is_refused_by_name(read, types):
    with pytest.raises(ValueError, match="a .tab file of Orange"):
        read(f"a\tb\ty\n{types}\n\t\tclass\n1\t2\tyes\n", "t.tab")


def test_dates_of_arff_are_read_as_java_reads_them(read):
    patterns = ["dd/MM/yy", "HH:mm:ss.SSS", "yyyy-MM-dd'T'HH:mmXXX", "yyyyMMdd", "EEE, d MMM yyyy hh:mm a"]
    head = "".join(f'@attribute a{n} date "{pattern}"\n' for n, pattern in enumerate(patterns))
    long_ago = date.today().year - 70
    row = f'01/02/{long_ago % 100:02},00:00:01.5,2024-01-01T10:30-01:30,20240229,"Thu, 1 Feb 2024 12:05 AM"'
    assert [cells[0] for cells in values(read(f"@relation r\n{head}@data\n{row}\n", "t.arff")).values()] == [
        datetime(long_ago, 2, 1),
        datetime(1970, 1, 1, 0, 0, 1, 5000),
        datetime(2024, 1, 1, 12),
        datetime(2024, 2, 29),
        datetime(2024, 2, 1, 0, 5),
    ]


def test_a_small_new_file_is_read_as_the_large_one_was(tmp_path):
    old = pd.DataFrame(
        {"zip": ["02134", "10001"] * 300, "day": TIMES.strftime("%d/%m/%Y"), "pay": AMOUNTS, "y": [0, 1] * 300}
    )
    old.to_csv(tmp_path / "old.csv", index=False)
    dfs.Ranker().fit(dfs.read(tmp_path / "old.csv", target="y")).save(tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text())["csv"]["dayfirst"] is True
    (tmp_path / "new.csv").write_text("zip,day,pay\n10001,01/02/2024,n.a.\n10001,02/02/2024,12.5\n")
    arguments = ["apply", *(str(tmp_path / name) for name in ("s.json", "new.csv")), "--output", str(tmp_path / "o")]
    with pytest.warns(UserWarning, match="'n.a.' is taken for missing"):
        CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert {name: cells[0] for name, cells in values(dfs.read(tmp_path / "o")).items()} == {
        "zip": "10001",
        "day": date(2024, 2, 1),
        "pay": None,
    }


@pytest.mark.parametrize("fits", [True, False])
def test_text_that_fits_in_memory_is_parsed_once(patients, tmp_path, monkeypatch, fits):
    patients.to_csv(tmp_path / "t.csv", index=False)
    calls = []
    parse = dialect._parsed
    monkeypatch.setattr(dialect, "_parsed", lambda *given: calls.append(1) or parse(*given))
    monkeypatch.setattr("dfs.runtime.plan.can_hold", lambda n_bytes: fits)
    assert dfs.CFS().fit(dfs.read(tmp_path / "t.csv", target="outcome")).get_feature_names_out().tolist() == [
        "dose",
        "ward",
    ]
    assert (len(calls) == 1) == fits
