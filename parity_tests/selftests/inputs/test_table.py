"""Everyday forms of a table give the clean result, or one line that names the cause."""

import numpy as np
import pytest

from parity_tests.core.model import InputError
from parity_tests.inputs import limits
from parity_tests.inputs.columns import MAX_LABEL_COUNT
from parity_tests.inputs.table import read_table

CLEAN = "y,x,g\n1.5,2,Köln\n-3,0.25,b c\n4,5,Köln\n"
VALUES = {"y": [1.5, -3, 4], "x": [2, 0.25, 5], "g": ["Köln", "b c", "Köln"]}
ROW_NAMES = '"y" "x" "g"\n"1" 1.5 2 "Köln"\n"2" -3 0.25 "b c"\n"7" 4 5 "Köln"\n'


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read_content


FORMS = {
    "commas": (CLEAN, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "byte-order mark": ("\ufeff" + CLEAN.replace("y", '"y"'), {}),
    "CRLF": (CLEAN.replace("\n", "\r\n"), {}),
    "CR": (CLEAN.replace("\n", "\r"), {}),
    "padding": (CLEAN.replace(",", " , ").replace("\n", " \n"), {}),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n\n,,\n  \n"), {}),
    "trailing separators": (CLEAN.replace("\n", ",\n"), {}),
    "trailing separators below the header": (CLEAN.replace("\n", ",\n").replace("g,", "g"), {}),
    "decomposed accent": (CLEAN.replace("ö", "o\u0308", 1), {}),
    "write.csv": ('"" ' + ROW_NAMES, {}),
    "write.table": (ROW_NAMES, {}),
    "write.table with commas": (ROW_NAMES.replace(" ", ",").replace("b,c", "b c"), {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    "quoted decimal commas": (CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'), {"decimal": ","}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "title": ('The 5" trial\n\n' + CLEAN, {"skip_rows": 1}),
    "title that opens a quotation": ('"Trial\n' + CLEAN, {"skip_rows": 1}),
    "title, found": ("Trial results\n" + CLEAN, {}),
    "title in quotes, found": ('"Trial" results\n' + CLEAN, {}),
    "padded title, found": ("Trial,,\n,,\n" + CLEAN, {}),
    "many notes, found": ("a note\n" * 9 + CLEAN, {}),
    "export details, found": ("Exported,2024\nRows,3,\nBy,Ann,\n" + CLEAN, {}),
    "comment as wide as the table, found": ("# Trial, Boston, May\n" + CLEAN, {}),
    "group names, found": ("Values,,Labels\n" + CLEAN, {}),
    "title above row names, found": ("Trial\n" + ROW_NAMES, {}),
    "sep line": ("sep=;\r\n" + CLEAN.replace(",", ";"), {}),
    "sep line of another separator": ("\ufeffsep=:\n" + CLEAN.replace(",", ":"), {}),
    "sep line, skipped": ("sep=,\n" + CLEAN, {"skip_rows": 1}),
    "decimal commas, found": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "decimal commas and tabs, found": (CLEAN.replace(",", "\t").replace(".", ","), {}),
    "quoted decimal commas, found": (CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'), {}),
    "minus sign": (CLEAN.replace("-", "−"), {}),
    **{f"{name}, found": (CLEAN.encode(name), {}) for name in ("cp1252", "utf-16")},
    "another encoding": (CLEAN.encode("mac-roman"), {"encoding": "mac-roman"}),
}


@pytest.mark.parametrize(("content", "options"), FORMS.values(), ids=FORMS)
def test_form_gives_the_clean_table(read_content, content, options):
    assert read_content(content, **options).to_dict("list") == VALUES


@pytest.mark.parametrize("n", [500, 2 * MAX_LABEL_COUNT], ids=["as text", "as measurements"])
@pytest.mark.parametrize(("decimal", "option"), [(".", "."), (",", ","), (".", None), (",", None)])
def test_numbers_are_read_to_the_last_bit(read_content, n, decimal, option):
    values = np.random.default_rng(0).lognormal(0, 8, (n, 2))
    text = "y;x\n" + "".join(f"{y!r};{x!r}\n" for y, x in values.tolist())

    assert np.array_equal(read_content(text.replace(".", decimal), decimal=option).to_numpy(), values)


@pytest.mark.parametrize("label", ["µ²", "°±", "é", "Ã", "€", "coding: cp1252 ö"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_non_ascii_characters_are_decoded(read_content, encoding, label):
    assert read_content(f"y;g\n1;{label}\n2;a\n".encode(encoding))["g"].tolist() == [label, "a"]


def test_missing_values_keep_their_rows(read_content):
    frame = read_content("y,t,g\nNA,NA,NA\n,TRUE,\nNaN,FALSE, NA \n1,,a\n")

    assert frame.notna().to_numpy().tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert frame["t"].dropna().tolist() == [True, False]


@pytest.mark.parametrize(
    "labels",
    ["None null Nan #1", "007 7 8", "1234567890123456788 1234567890123456789", "1_1 11", "1.1 1.10"],
)
def test_labels_are_neither_merged_nor_dropped(read_content, labels):
    frame = read_content("y,g\n" + "".join(f"1,{label}\n" for label in labels.split()))

    assert frame["g"].tolist() == labels.split()


def test_a_signed_zero_is_a_number(read_content):
    assert read_content("x\n-0.0\n0.0\n").to_dict("list") == {"x": [0, 0]}


def test_repeated_names_are_not_renamed(read_content):
    assert list(read_content("y,x,x\n1,2,3\n")) == ["y", "x", "x"]


def test_decimal_commas_are_not_separators(read_content):
    assert read_content("y\n1,5\n2,5\n7\n").to_dict("list") == {"y": [1.5, 2.5, 7]}
    assert read_content("y x\n1,5 2\n2,5 3\n").to_dict("list") == {"y": [1.5, 2.5], "x": [2, 3]}
    assert read_content("0,1\n1,5\n2,5\n").to_dict("list") == {"0": [1, 2], "1": [5, 5]}


def test_names_that_are_numbers_are_found_below_a_title(read_content):
    assert list(read_content("Sales\nid,2023,2024\na,1,2\nb,5,3\n")) == ["id", "2023", "2024"]


def test_a_header_with_gaps_is_not_taken_for_a_title(read_content):
    frame = read_content("y,x,,\n1,2,,\n3,7,a,b\n9,1,c,d\n")

    assert (list(frame), len(frame)) == (["y", "x", "", ""], 3)


def test_na_is_a_label_where_quotation_marks_mean_text(read_content):
    frame = read_content('"y","NA","x"\n1,"NA","NA"\n2,NA,7\n4,"say ""NA""",8\n')
    assert frame["NA"].fillna("missing").tolist() == ["NA", "missing", 'say "NA"']
    assert frame["x"].isna().tolist() == [True, False, False]

    assert read_content('"y","g"\n"1","NA"\n"2","EU"\n')["g"].isna().tolist() == [True, False]


def test_a_quoted_cell_may_span_lines(read_content):
    frame = read_content('y,x,note\n1,2,"late, wet\nand cold, so\nrepeated"\n3,4,ok\n')

    assert frame["note"].tolist() == ["late, wet\nand cold, so\nrepeated", "ok"]


def test_a_label_called_total_is_data(read_content):
    assert len(read_content("y,g\n1,Shell\n2,BP\n4,Total\n")) == 3


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n ,\n", {}, "is empty"),
        ('"y";"x"\n', {}, "no rows follow 'y;x'"),
        ("Trial results\n" + CLEAN, {"skip_rows": 0}, "'Trial results'.*--skip-rows 1"),
        (CLEAN + "1,2\n", {}, "line 5, '1,2', has 2 cells, but the header has 3"),
        (CLEAN + "1,2,3,\n", {}, "line 5.* has 4 cells"),
        ("y,x\n1,5,2\n2,5,4\n3,5,6\n", {}, "line 2, '1,5,2'.*decimal comma"),
        ("y,x,g\n1,2\n3,4\n", {}, "line 2.* has 2 cells"),
        (CLEAN + '1,2,"a\n3,4,b\n', {}, "quotation marks from line 5"),
        (CLEAN + '1,2,"\n3,4,b\n5,6,"\n', {}, "holds 2 whole row.*line 5"),
        (CLEAN + '1,2,"\n3,4,"\n', {}, "holds 1 whole row.*line 5"),
        ('g,y,x\na,1,2\n",3,4\nb,5,6\n",7,8\n', {}, "holds 2 whole row.*line 3"),
        (CLEAN, {"na_values": {"x": 9}}, "na_values takes"),
        (CLEAN + "2.5,7.25,Total\n", {}, "data row 4 .'Total'"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, r"K\\xf6ln.*--encoding"),
        ("y,x\n1,2\n".encode("utf-16-le"), {}, "zero byte.*--encoding"),
        (CLEAN, {"encoding": "klingon"}, "--encoding 'klingon'"),
        (CLEAN, {"decimal": ";"}, "--decimal takes"),
        (CLEAN, {"skip_rows": -1}, "--skip-rows takes"),
        (CLEAN, {"thousands": ";"}, "--thousands takes"),
        (CLEAN, {"thousands": ",", "decimal": ","}, "cannot both"),
        (CLEAN, {"sheet": "Data"}, "--sheet is for"),
        (bytes(range(256)), {}, "--encoding.*xlsx"),
        (CLEAN + "\x1b[31m\n", {}, r"'\\x1b\[31m'"),
    ],
)
def test_bad_file_is_rejected_in_one_line(read_content, content, options, message):
    with pytest.raises(InputError, match=message) as raised:
        read_content(content, **options)

    assert str(raised.value).isprintable()


def test_missing_file_and_directory_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a directory"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("limit", "size"),
    [("MAX_BYTES", len(CLEAN.encode())), ("MAX_ROWS", 3), ("MAX_CELLS", 9), ("MAX_FIELDS", 3)],
)
def test_limit_is_the_largest_size_read(read_content, monkeypatch, limit, size):
    monkeypatch.setattr(limits, limit, size)
    assert len(read_content(CLEAN)) == 3

    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(InputError, match="limit"):
        read_content(CLEAN)
