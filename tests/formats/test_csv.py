"""CSV as people save it gives the clean file's result, or says what is wrong."""

import bz2
import csv
import gzip
import io
import zipfile
from datetime import date, datetime
from itertools import pairwise

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfs
from dfs.data.dataset import roles_of
from dfs.kernels import parsing


@pytest.fixture
def read(tmp_path):
    def read(saved, name="t.csv", cells=10**6, **options):
        (tmp_path / name).write_bytes(saved.encode() if isinstance(saved, str) else saved)
        with dask.config.set({"dfs.block-cells": cells}):
            return dfs.read(tmp_path / name, **options)

    return read


def values(data):
    frame = data.to_pandas().astype(object)
    return frame.where(frame.notna(), None).to_dict("list")


def lines(frame, **options):
    return frame.to_csv(**{"index": False} | options)


SAVED = {
    "clean": lines,
    "tabs": lambda frame: lines(frame, sep="\t"),
    "bars": lambda frame: lines(frame, sep="|"),
    "aligned with spaces": lambda frame: lines(frame, sep=" ", na_rep="NA").replace(" ", "   "),
    "byte-order mark and CRLF": lambda frame: "\ufeff" + lines(frame, lineterminator="\r\n"),
    "CR": lambda frame: lines(frame, lineterminator="\r"),
    "no last line feed": lambda frame: lines(frame).rstrip(),
    "decimal commas": lambda frame: lines(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: lines(frame, decimal=","),
    "a line for the separator": lambda frame: "sep=;\n" + lines(frame, sep=";"),
    "spaces": lambda frame: lines(frame).replace(",", " , ").replace("\n", " \n "),
    "all quoted": lambda frame: lines(frame, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "blank rows": lambda frame: "\n" + lines(frame).replace("\n", "\n\n,,,,,\n", 9) + " \n",
    "a title": lambda frame: "Ward survey\n\n" + lines(frame),
    "padded titles": lambda frame: '"Survey, 2024";;;;;\n;;;;;\nDraft;;;;;\n' + lines(frame, sep=";", decimal=","),
    "trailing separators": lambda frame: lines(frame).replace("\n", ",,\n"),
    "an index": lambda frame: lines(frame, index=True),
    **{mark: lambda frame, mark=mark: lines(frame, na_rep=mark) for mark in ("NA", "?", "#N/A", "NULL")},
}


@pytest.mark.parametrize("cells", [3000, 10**6])
@pytest.mark.parametrize("saved", SAVED)
def test_as_people_save_it(patients, read, saved, cells):
    data = read(SAVED[saved](patients), cells=cells, target="outcome")
    pd.testing.assert_frame_equal(data.to_pandas(), patients, check_exact=True)
    pd.testing.assert_frame_equal(dfs.score(data), dfs.score(patients.iloc[:, :-1], patients["outcome"]))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.tsv.bz2"])
def test_compressed(patients, read, name, cluster):
    text = lines(patients).encode()
    packed = gzip.compress(text[:9000]) + gzip.compress(text[9000:]) if name.endswith("gz") else bz2.compress(text)
    with dask.config.set(scheduler=cluster):
        data = read(packed, name, cells=5000)
        pd.testing.assert_frame_equal(data.to_pandas(), patients)
    assert (len(roles_of(data).features.source.bounds) > 2) == name.endswith("gz")
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read(packed[:-50], name, cells=5000)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "shift_jis"])
def test_another_encoding_is_named_and_never_guessed(read, encoding):
    word = "表" if encoding == "shift_jis" else "café"
    text = ("a,b\n" + "1,x\n" * 99 + f"2,{word}\n").encode(encoding)
    with pytest.raises(ValueError, match=f"line {1 if encoding == 'utf-16' else 101}: the text is not utf-8"):
        read(text, cells=50)
    assert values(read(text, cells=50, encoding=encoding))["b"][-1] == word


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", ""], [1, -2, None]),
        (["+1", "1e3", ".5", "-inf"], [1, 1000, 0.5, -np.inf]),
        (["1,234.5", "12", "1,00,000"], [1234.5, 12, 100_000]),
        (["1.234,5", "\N{MINUS SIGN}0,125"], [1234.5, -0.125]),
        (["1 234", "2\N{NO-BREAK SPACE}000,5", "3'000"], [1234, 2000.5, 3000]),
        (["1.234", "12"], [1.234, 12]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2024-02-29", "?"], [date(2024, 2, 29), None]),
        (["2024-02-29", "2024-03-01 10:30"], [datetime(2024, 2, 29), datetime(2024, 3, 1, 10, 30)]),
        (["2024-03-01T10:30:00+01:00"], [pd.Timestamp("2024-03-01 09:30Z")]),
        (["10-19", "None", "0x10"], ["10-19", "None", "0x10"]),
        (["", "NA"], [None, None]),
    ],
)
def test_what_cells_spell(read, cells, expected):
    assert values(read("a\tb\n" + "".join(f"x\t{cell}\n" for cell in cells)))["b"] == expected


def test_a_mark_that_could_be_either_is_decided_by_the_file_or_the_user(read):
    for text in ('a,b\n"1,234",x\n', "a;b\n1.234;x\n"):
        with pytest.raises(ValueError, match=r"line 2: '1.234' in column 'a' may have a decimal mark"):
            read(text)
    assert values(read("a;b\n1.234;x\n", decimal=","))["a"] == [1234]
    assert values(read("a;b\n1.234;x\n", decimal="."))["a"] == [1.234]
    assert values(read("a;b;c\n1.234;0,5;1,234\n")) == {"a": [1234], "b": [0.5], "c": [1.234]}
    assert values(read("a;b;c\n1.234;0.5;1,234\n")) == {"a": [1.234], "b": [0.5], "c": [1234]}


@pytest.mark.parametrize(
    "cell",
    [
        "n.a.",
        "-",
        "<0.5",
        "5 kg",
        "2,5",
        "(3)",
        "2024-02-30",
        "4.1 mg/dL",
    ],
)
def test_numbers_are_never_nominal_in_silence(read, cell):
    for first in ["1.5", cell] if cell not in ("n.a.", "-", "2,5") else ["1.5"]:
        with pytest.warns(UserWarning, match="Column 'b' has numbers but is read as nominal"):
            read(f"a\tb\nx\t{first}\nx\t{cell}\n")
    assert values(read(f"a\tb\nx\t1.5\nx\t{cell}\n", missing_values=[cell]))["b"] == [1.5, None]
    assert values(read(f"a\tb\nx\t1.5\nx\t{cell}\n", strings=["b"]))["b"] == ["1.5", cell]


@pytest.mark.parametrize("cells", [10_000, 10**7])
def test_a_word_after_many_integers(read, cells):
    text = "a,y\n" + "".join(f"{n % 5},{n % 2}\n" for n in range(50_000)) + "X,1\n"
    with pytest.warns(UserWarning, match="because of 'X' in .*t.csv', line 50002"):
        assert values(read(text, cells=cells, target="y"))["a"] == [*"01234" * 10_000, "X"]


def test_codes_keep_their_zeros(read):
    data = read("id,land,y\n007,NA,01\n7,DE,1\n", keep=["id"], strings=["land"], target="y")
    assert values(data) == {"id": ["007", "7"], "land": ["NA", "DE"], "y": ["01", "1"]}


@pytest.mark.parametrize("cells", [64, 10**6])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2", "line 62: there are 2 cells between ',', where 3 are expected"),
        ("1,2,5,", "line 62: there are 4 cells"),
        ('1,"two"x,3', "line 62: there is text after a closing quote"),
        ('1,"two,3', "line 62: a quote is opened and never closed"),
    ],
)
def test_a_malformed_line_is_named(read, line, message, cells):
    with pytest.raises(ValueError, match=f"t.csv', {message}"):
        read("a,b,c\n" + '1,"x\ny",3\n' * 30 + line + "\n" + "1,x,3\n" * 30, cells=cells)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,a\n1,2\n", {}, "more than one column named 'a'"),
        ("a,,c\n1,2,3\n", {}, "Column 2 of .* has values but no name"),
        ("Made on,Monday,\na,b,c\n1,2,3\n", {}, "Column 3 .* line 1.*skip_rows"),
        ("a,b\n0.5,1,2\n0.7,3,4\n", {}, "line 2: there are 3 cells"),
        ("a,b\n1,2\n", {"target": "B"}, "Did you mean 'b'"),
        ("a,b\n1,2\n", {"sep": "::"}, "one ASCII character"),
        ("a,b\n1,2\n", {"encoding": "utf-9"}, "no encoding 'utf-9'"),
        ("a,b\n1,2\n", {"min_maf": 0.1}, "min_maf does not apply to csv"),
    ],
)
def test_mistakes(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_options(read):
    assert values(read('Made on,"Monday\n1,"2\n', skip_rows=1, header=False, quote=None, strings="x1")) == {
        "x0": [1],
        "x1": ['"2'],
    }
    assert values(read("a,b\n")) == {"a": [], "b": []}
    data = read(
        "a,body\n" + "".join(f"{n},word{n % 4}\n" for n in range(99)), cells=60, text="body", filters=[("a", ">", 96)]
    )
    assert values(data) == {"a": [97, 98], "word1": [1, 0], "word2": [0, 1]}


def test_a_folder_of_files(tmp_path):
    for folder, text in {"site=2": "a,b\n1,x\n", "site=10": "b;a\ny;2,5\n"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part.csv").write_text(text)
    assert values(dfs.read(tmp_path)) == {"a": [1, 2.5], "b": ["x", "y"], "site": [2, 10]}
    (tmp_path / "more.csv").write_text("a,c\n1,2\n")
    with pytest.raises(ValueError, match="different columns: 'b', 'c'"):
        dfs.read(tmp_path)
    (tmp_path / "more.arff").touch()
    with pytest.raises(ValueError, match="of different formats"):
        dfs.read(tmp_path)


def test_a_file_that_changed_is_refused(read, tmp_path):
    data = read("a,b\n1,2\n")
    for text in ("a,b\n3,4\n", "a,b\n1,2\n3,4\n"):
        (tmp_path / "t.csv").write_text(text)
        with pytest.raises(ValueError, match="has changed since it was opened"):
            data.to_pandas()


texts = st.text('ab,;"\n é', max_size=6).map("<{}>".format) | st.text('"\n,', min_size=1, max_size=3)


@pytest.mark.filterwarnings("ignore:.*runs over lines that look like rows")
@given(st.lists(st.tuples(texts, texts), min_size=30, max_size=50), st.integers(1, 60), st.sampled_from(["\n", "\r\n"]))
def test_what_pythons_writer_wrote_at_any_block_size(tmp_path_factory, rows, cells, ending):
    path, text = tmp_path_factory.mktemp("csv") / "t.csv", io.StringIO()
    csv.writer(text, lineterminator=ending).writerows([("a", "b"), *rows])
    path.write_bytes(text.getvalue().encode())
    with dask.config.set({"dfs.block-cells": cells, "scheduler": "synchronous"}):
        data = dfs.read_csv(path, sep=",")
    assert list(zip(*values(data).values(), strict=True)) == rows


def records_of(split):
    text, cells, records = split[:3]
    cells = [bytes(text[start:stop]).decode() for start, stop in pairwise(cells)]
    return [cells[start:stop] for start, stop in pairwise(records)]


@settings(max_examples=1500)
@given(st.text('ab,"\n', max_size=14))
def test_records_are_found_where_python_finds_them(text):
    tidy, _, counts, extents, faults = parsing.tidy_csv(np.frombuffer(f"{text}\n".encode(), np.uint8), *b',"', 0)
    try:
        expected = [row or [""] for row in csv.reader(io.StringIO(f"{text}\n"), strict=True)]
    except csv.Error:
        assert (faults >= 0).any()
    else:
        assert (counts.tolist(), faults.tolist()) == (list(map(len, expected)), [-1, -1])
        assert (extents > 0).tolist() == list(map(any, expected))
        assert list(csv.reader(io.StringIO(bytes(tidy).decode()))) == list(filter(any, expected))


@settings(max_examples=1500)
@given(st.text("a,\"' \t\r\n\\%{}\0", max_size=12), st.sampled_from(",\t "), st.integers(0, 2))
def test_the_loops_stay_within_their_arrays(text, separator, width):
    """Compiled, they check no index. Run as Python, they do."""
    data = np.frombuffer(f"{text}\n".encode(), np.uint8)
    arguments = (data, ord(separator), ord('"'), width)
    np.testing.assert_equal(parsing.tidy_csv.__wrapped__(*arguments), parsing.tidy_csv(*arguments))
    assert records_of(parsing.split_arff.__wrapped__(data)[0]) == records_of(parsing.split_arff(data)[0])


def test_only_scored_columns_decide_the_decimal_mark(read):
    text = 'tags,x\n"1,2",1.125\n3,2\n'
    assert values(read(text, exclude=["tags"]))["x"] == values(read(text, strings=["tags"]))["x"] == [1.125, 2]
    with pytest.raises(ValueError, match="'1.125' in column 'x' may have a decimal mark"):
        read(text)


def test_kept_cells_that_a_number_would_not_spell_back_stay_text(read):
    data = read("a,b,c,d,e\n1.10,2E3,10.100.200.123,1.5,0\n1.1,1E5,10.100.200.124,20.0,0\n", keep=[*"abcd"])
    assert next(zip(*values(data).values(), strict=True)) == ("1.10", "2E3", "10.100.200.123", 1.5, 0)


def test_stray_quotes_that_swallow_rows_are_warned_about(read):
    text = 't\ty\n"a b\t0\nc d\t1\n12"\t0\ne f\t1\n'
    with pytest.warns(UserWarning, match="line 2: a quoted cell runs over lines that look like rows"):
        read(text)
    assert read(text, quote=None, text="t").n_rows == 4
    with pytest.warns(UserWarning, match="line 3: a quoted cell runs over"):
        read('v,note,y\n1,ok,a\n2,",b\n3,",a\n')
    assert read('v,note,y\n1,"a,b\nc,d",a\n2,"e\nf",b\n').n_rows == 2


def test_a_lone_empty_cell_is_a_row(read):
    assert values(read('body\nx\n""\n\ny\n')) == {"body": ["x", None, "y"]}


def test_a_byte_order_mark_counts_only_at_the_start(read):
    text = "a,b\n" + "\ufeffx,1\n" * 50
    assert values(read(text, cells=20)) == values(read(text))


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.csv.zip", "w") as archive:
        archive.writestr("train.csv", "a\n1\n")
    assert values(dfs.read(tmp_path / "t.csv.zip")) == {"a": [1]}
    with zipfile.ZipFile(tmp_path / "t.csv.zip", "a") as archive:
        archive.writestr("test.csv", "a\n2\n")
    with pytest.raises(ValueError, match="holds several files"):
        dfs.read(tmp_path / "t.csv.zip")


def test_long_ids_among_floats_are_kept_as_they_are_spelled(read):
    ids = ["9007199254740993", "9007199254740992", "1.5"]
    assert values(read("id,x\n" + "".join(f"{own},0\n" for own in ids), keep=["id"]))["id"] == ids
    assert values(read(f"id,x\n{ids[0]},0\n", keep=["id"]))["id"] == [int(ids[0])]


@pytest.mark.parametrize("reader", [dfs.read_parquet, dfs.read_csv, dfs.read_arff, dfs.read_svmlight, dfs.read_plink])
def test_a_misspelt_option_names_the_reader(reader):
    with pytest.raises(TypeError, match=rf"^{reader.__name__}\(\) has no option 'targt'. Did you mean 'target'\?$"):
        reader("absent", targt="y")
    with pytest.raises(TypeError, match="Did you mean 'filters'"):
        reader("absent", filter=[])
    with pytest.raises(ValueError, match="weights takes the name of one column"):
        reader("absent", weights=["a", "b"])


@pytest.mark.parametrize("cells", [40, 10**6])
@pytest.mark.parametrize("document", ["Where is my new card?", "我的新卡在哪里我还没有收到"])
def test_a_number_among_documents_is_no_sign_of_a_spoilt_column(read, document, cells):
    assert read("body\ty\n645\ta\n" + f"{document}\tb\n" * 5, cells=cells).feature_names == ["body", "y"]
    with pytest.warns(UserWarning, match="Column 'body' has numbers but is read as nominal"):
        read("body\ty\n" + "645\ta\n" * 5 + f"{document}\tb\n", cells=cells)


def test_without_a_header_results_name_the_columns_of_the_file(read):
    data = read("a,5,1\na,6,1\nb,5,2\nb,6,2\n", header=False, target="x0")
    ranker = dfs.Ranker(k=1).fit(data)
    assert ranker.explain().index.tolist() == data.feature_names == ["x1", "x2"]
    assert ranker.get_feature_names_out().tolist() == ranker.transform(data).feature_names == ["x2"]
    # New data is still matched by position.
    assert ranker.transform(np.array([[5, 2]])).tolist() == [[2]]
    assert np.asarray(ranker.transform(read("5,2\n", "new.csv", header=False))).tolist() == [[2]]


def test_without_a_header_words_keep_their_names(read):
    data = read("spam,win now\nham,see you now\n" * 3, header=False, target="x0", text="x1")
    ranker = dfs.Ranker().fit(data)
    assert ranker.explain().index.tolist() == ["now", "see", "win", "you"]
    new = read("ham,you win again\n", "new.csv", header=False)
    assert values(ranker.transform(new)) == {"now": [0], "see": [0], "win": [1], "you": [1]}
    assert np.asarray(dfs.NaiveBayes().fit(data).predict(read(",win\n", "third.csv", header=False))) == ["spam"]
