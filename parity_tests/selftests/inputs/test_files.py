"""Each kind of file or frame gives the clean table's model, and the report says how it was read."""

import bz2
import gzip
import html
import importlib
import io
import lzma
import re
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parity_tests import InputError, check
from parity_tests.inputs import limits, typed_files
from parity_tests.inputs.table import read_table
from parity_tests.store import FIXTURES

FILES = FIXTURES / "files"
CLEAN = pd.read_csv(FILES / "clean.csv")
TEXT = (FILES / "clean.csv").read_bytes()
ROWS = [list(CLEAN), *CLEAN.to_numpy().tolist()]


def check_coefficients(data, formula="y ~ x + t", **options):
    return check(data, formula, only="lm.coef", **options)


def assert_clean(result):
    assert result.case.names == ("Intercept", "x", "t[T.drug]", "t[T.placebo]")
    assert_array_equal(result.case.y, CLEAN["y"])
    assert_array_equal(result.case.X[:, 1:].T, [CLEAN["x"], CLEAN["t"] == "drug", CLEAN["t"] == "placebo"])


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        ("semi.csv", "UTF-8 text, with semicolons between cells and the header on line 1. .*decimal comma"),
        ("german.csv", "Windows-1252"),
        ("german_title.csv", "header on line 2"),
        ("utf16.txt", "UTF-16 text, with tabs"),
        ("old_excel.xls", "sheet 'Data' was read, with the header in row 1"),
    ],
)
def test_a_saved_file_gives_the_clean_model(file, pattern):
    result = check_coefficients(FILES / file)

    assert_clean(result)
    assert re.search(pattern, " ".join(result.notes))


@pytest.mark.parametrize(("file", "separator"), [("thou_de.csv", "."), ("thou_us.csv", ",")])
def test_thousands_are_rejected_until_they_are_named(lmparity, file, separator):
    command = ("check", FILES / file, "y ~ x + t", "--only", "lm.coef", "--json")

    assert f"--thousands {separator} for 1200, or --decimal {separator} for 1.2" in lmparity(*command).err
    slope = lmparity(*command, "--thousands", separator).json["reference"]["lm.coef"][1]
    assert_allclose(slope, 0.000380784990652478, rtol=1e-12)  # R's lm


@pytest.mark.parametrize("file", ["sum_nolabel.csv", "summe.csv", "mean_row.csv"])
def test_totals_are_rejected(file):
    with pytest.raises(InputError, match="data row 13"):
        check_coefficients(FILES / file, "y ~ x")


@pytest.mark.parametrize(
    ("file", "formula", "name"),
    [
        ("r_levelNA.csv", "y ~ x + g", "g[T.NA]"),
        ("longid2.csv", "y ~ x + C(g)", "C(g)[T.9007199254740997]"),
        ("zip.csv", "y ~ x + C(g)", "C(g)[T.02139]"),
    ],
)
def test_labels_keep_their_original_text(file, formula, name):
    case = check_coefficients(FILES / file, formula).case

    assert (len(case.y), name in case.names) == (12, True)


@pytest.mark.parametrize(("file", "column"), [("unit.csv", "x"), ("date2.csv", "date")])
def test_doses_and_dates_get_a_note(file, column):
    note = check_coefficients(FILES / file, f"y ~ {column}").notes[-1]

    assert note.startswith(f"'{column}' was taken as a factor") and "plain numbers" in note


def test_notes_are_escaped_in_every_report(lmparity, tmp_path):
    CLEAN.replace({"drug": "<b>\x1b"}).to_csv(data := tmp_path / "data.csv", index=False)
    command = ("check", data, "y ~ t", "--only", "lm.coef")
    note = r"'t' was taken as a factor with 3 levels: '<b>\x1b', 'control', 'placebo'."

    assert note in lmparity(*command, "--html", tmp_path / "page.html").out
    assert note in lmparity(*command, "--json").json["notes"]
    assert note in html.unescape(page := (tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "<b>\\x1b" not in page


def compress_zip(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", content)
    return buffer.getvalue()


COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "ZIP": compress_zip}
WRITERS = {
    "XLSX": lambda frame, file: frame.to_excel(file, index=False, engine="openpyxl"),
    "parquet": lambda frame, file: frame.to_parquet(file),
    "indexed.parquet": lambda frame, file: frame.set_index(["t", "x"]).to_parquet(file),
    "dta": lambda frame, file: frame.to_stata(file),
    "labelled.dta": lambda frame, file: frame.astype({"t": "category"}).to_stata(file),
    "sav": lambda frame, file: pyreadstat.write_sav(frame, file.name),
    "xpt": lambda frame, file: pyreadstat.write_xport(frame, file.name),
}


def save_table(output_directory, suffix, frame=CLEAN):
    with (path := output_directory / f"data.{suffix}").open("wb") as file:
        if suffix in COMPRESSORS:
            file.write(COMPRESSORS[suffix](frame.to_csv(index=False).encode()))
        else:
            WRITERS[suffix](frame, file)
    return path


@pytest.mark.parametrize("suffix", [*COMPRESSORS, *WRITERS])
def test_a_format_is_read_by_its_suffix(tmp_path, suffix):
    assert_clean(check_coefficients(save_table(tmp_path, suffix)))


@pytest.mark.parametrize("suffix", [*COMPRESSORS, *WRITERS])
def test_a_corrupt_file_gets_a_one_line_error(tmp_path, suffix):
    path = save_table(tmp_path, suffix)
    for content in (path.read_bytes()[:100], TEXT, b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cannot read") as raised:
            read_table(path)
        assert str(raised.value).isprintable()


@pytest.mark.parametrize("suffix", [*COMPRESSORS, *WRITERS])
def test_the_row_limit_applies_to_every_format(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_ROWS", 12)
    assert len(read_table(save_table(tmp_path, suffix))) == 12

    monkeypatch.setattr(limits, "MAX_ROWS", 11)
    with pytest.raises(InputError, match="limit of 11 rows"):
        read_table(save_table(tmp_path, suffix))


@pytest.mark.parametrize("suffix", [*COMPRESSORS, "XLSX", "parquet"])
def test_the_byte_limit_applies_after_decompression(tmp_path, monkeypatch, suffix):
    path = save_table(tmp_path, suffix, CLEAN.assign(g=[f"{i}" + "a" * 20_000 for i in range(12)]))
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)

    assert path.stat().st_size < limits.MAX_BYTES
    with pytest.raises(InputError, match="limit of 100,000 bytes"):
        read_table(path)


@pytest.mark.parametrize(
    ("suffix", "engine"), [("XLSX", "openpyxl"), ("parquet", "pyarrow"), ("sav", "pyreadstat")]
)
def test_a_missing_engine_gives_the_install_command(tmp_path, monkeypatch, suffix, engine):
    path = save_table(tmp_path, suffix)
    monkeypatch.setitem(sys.modules, engine, None)
    importlib.reload(typed_files)  # resets its lazy imports

    with pytest.raises(InputError, match=r"pip install '\.\[files\]'"):
        read_table(path)


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((FILES / "german.csv").read_bytes())))

    assert_clean(check_coefficients("-"))


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write_workbook


def test_the_table_is_found_in_a_workbook(write_workbook):
    as_text = [[None, y, str(x).replace(".", ","), t, g] for y, x, t, g in ROWS]
    notes, other = [["About"], ["Version", 2], ["By", "Ann"]], [ROWS[0], *ROWS[5:]]
    path = write_workbook(Notes=notes, Hidden=other, Data=[["Trial"], [], *as_text], More=other)

    assert_clean(result := check_coefficients(path))
    assert "'Data' was read, with the header in row 3. For another ('Notes'" in result.notes[0]
    assert len(check_coefficients(path, sheet="More").case.y) == 8
    with pytest.raises(InputError, match="no sheet 'data'; the sheets are 'Notes'"):
        check_coefficients(path, sheet="data")


def test_numeric_cells_ignore_the_decimal_option(write_workbook):
    path = write_workbook(
        Data=[["y", "x", "g"], [1, 950, "007"], [4, 1.2, "7"], [2, 15.375, "007"], [9, 2.125, "7"]]
    )

    case = check_coefficients(path, "y ~ x + C(g)", decimal=",").case
    assert (case.X[:, 1].tolist(), case.names[2]) == ([950, 1.2, 15.375, 2.125], "C(g)[T.7]")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["tbd", 1, "drug", "West"], "'tbd' in data row 13"),
        ([162, 35.5], "totals .* data row 13"),
        ([1, "1,200", "drug", "West"], "two ways"),
    ],
)
def test_a_workbook_follows_the_rules_for_text(write_workbook, row, message):
    with pytest.raises(InputError, match=message):
        check_coefficients(write_workbook(Data=[*ROWS, row]))


@pytest.mark.parametrize("address", ["XFD1", "XFD20000", "A500000"])
def test_a_styled_empty_cell_is_neither_a_row_nor_a_column(write_workbook, address):
    book = openpyxl.load_workbook(path := write_workbook(Data=ROWS))
    book.active[address].number_format = "0.00"
    book.save(path)

    assert read_table(path).shape == CLEAN.shape


def test_a_distant_cell_adds_one_row_and_one_column(write_workbook):
    book = openpyxl.load_workbook(path := write_workbook(Data=ROWS))
    book.active["ZZ100000"] = "checked"
    book.save(path)

    assert_clean(check_coefficients(path))


@pytest.mark.parametrize(
    ("stored", "row_count"),
    [
        ("><f>1</f><v/>", None),
        ("><f>1</f><v>0</v>", None),
        ("><f>1</f><v>5</v>", 12),
        (' t="str"><f>1</f><v/>', 11),
    ],
    ids=["no value", "XlsxWriter's placeholder", "a number", "an empty string"],
)
def test_a_formula_cell_needs_a_stored_value_if_its_column_is_used(write_workbook, stored, row_count):
    values = ["v", 3, "=1", *range(10)]
    path = write_workbook(Data=[[*row, value] for row, value in zip(ROWS, values, strict=True)])
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(r"><f>1</f>(<v ?/>|<v></v>)", stored, source.read(name).decode()))

    assert_clean(check_coefficients(path))
    if row_count is None:
        with pytest.raises(InputError, match="column 'v' has a formula with no stored value in cell E3"):
            check_coefficients(path, "y ~ v")
    else:
        assert len(check_coefficients(path, "y ~ v").case.y) == row_count


UNNORMALIZED = pd.concat(
    [pd.DataFrame([[1.0, 9.0, "", ""], [2.0, 7.0, " ", ""]], columns=list(CLEAN)), CLEAN]
)
UNNORMALIZED.iloc[2, 2] = " control "
DICTIONARY_TYPE = pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))
FRAMES = {
    "objects": lambda: UNNORMALIZED.astype(object),
    "strings": lambda: UNNORMALIZED.astype({"t": "string"}),
    "categorical": lambda: UNNORMALIZED.astype({"t": "category"}),
    "Arrow types": lambda: UNNORMALIZED.convert_dtypes(dtype_backend="pyarrow"),
    "Arrow categorical": lambda: UNNORMALIZED.astype({"t": DICTIONARY_TYPE}),
    "Arrow table": lambda: pa.Table.from_pandas(UNNORMALIZED),
    "polars": lambda: pl.DataFrame(UNNORMALIZED.to_dict("list")),
    "polars categorical": lambda: pl.DataFrame(UNNORMALIZED[::-1].to_dict("list")).cast(
        {"t": pl.Categorical}
    )[::-1],
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_frame_follows_the_rules_for_files(frame):
    result = check_coefficients(frame())

    assert_clean(result)
    assert (result.dropped, result.notes[0]) == (2, "Rows were dropped for a missing value in 't'.")


def test_a_polars_frame_keeps_its_long_ids_and_its_order_of_levels():
    ids = [2**53, 2**53 + 1, None] * 4
    frame = pl.DataFrame(CLEAN.to_dict("list") | {"id": ids}).cast(
        {"t": pl.Enum(["placebo", "drug", "control"])}
    )

    assert check_coefficients(frame, "y ~ C(id)").case.names[1] == f"C(id)[T.{2**53 + 1}]"
    assert check_coefficients(frame, "y ~ t").case.names[1:] == ("t[T.drug]", "t[T.control]")


@pytest.mark.parametrize(
    "unused",
    [
        pd.array([True, False, None] * 4, "bool[pyarrow]"),
        pd.date_range("2020", periods=12, tz="UTC"),
        [[1, 2]] * 12,
        [np.inf, -np.inf, 1e308] * 4,
        [None] * 12,
    ],
)
def test_an_unused_column_may_hold_anything(unused):
    assert_clean(check_coefficients(CLEAN.assign(unused=unused)))


def test_the_input_frame_is_not_mutated():
    frame = UNNORMALIZED.copy()
    check_coefficients(frame)

    pd.testing.assert_frame_equal(frame, UNNORMALIZED)
    assert frame.attrs == {}
