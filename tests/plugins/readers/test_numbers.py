"""Numbers as each country's spreadsheet writes them, and rows of totals."""

import numpy as np
import pytest

import layerline
from layerline_plugins.readers import ScalarReader, read_rows


def table(folder, text, name="a.csv"):
    (folder / name).write_text(text, "utf-8")
    return read_rows(folder / name)


def column(folder, separator, cells, other="a", **options):
    rows = table(folder, f"x{separator}y\n" + "".join(f'"{cell}"{separator}"{other}"\n' for cell in cells))
    return [ScalarReader("x", dtype=np.float64, **options)(row)["x"] for row in rows]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "cells",
    [
        {"1,105.63": 1105.63, "2,000": 2000, "1.200": 1.2, "-12,345,678": -12345678},
        {"1.105,63": 1105.63, "2.000": 2000, "1,200": 1.2, "-12.345.678": -12345678},
        {"1.200": 1200, "3,5": 3.5},
        {"1.200": 1.2, "0.125": 0.125, "950": 950},
        {"1,200": 1.2, "0,125": 0.125, "1,5E+03": 1500},
        {"1 105,63": 1105.63, "2\xa0000": 2000, "3\u202f000,5": 3000.5},
        {"1'105.63": 1105.63, "2\u2019000": 2000, "12,34,567.5": 1234567.5},
        {"$1,105.63": 1105.63, "-$2,000": -2000, "7": 7},
        {"1.105,63 €": 1105.63, "2.000 €": 2000},
        {"(1,105.63)": -1105.63, "2,000-": -2000, "\uff11\uff0e\uff15": 1.5},
        {"12.5%": 0.125, "0": 0, "100 %": 1},
    ],
)
def test_a_columns_cells_settle_its_spelling(tmp_path, separator, cells):
    assert column(tmp_path, separator, cells) == list(cells.values())


@pytest.mark.parametrize(
    ("separator", "cells", "other", "values"),
    [
        (";", ["950", "1.200", "2.345"], "a", [950, 1200, 2345]),
        (";", ["950", "1.234"], "a", [950, 1234]),
        (",", ["950", "1,200"], "a", [950, 1200]),
        (";", ["1.200", "2.345"], "0,5", [1200, 2345]),
        (";", ["1.200", "2.345"], "0.5", [1.2, 2.345]),
        (";", ["1,200", "2,345"], "a", [1.2, 2.345]),
        (",", ["1.200", "2.345"], "a", [1.2, 2.345]),
        (",", ["5", "1.250", "2"], "a", [5, 1.25, 2]),
        (",", ["950", "1.234"], "a", [950, 1.234]),
    ],
)
def test_whole_numbers_and_other_columns_settle_the_rest(tmp_path, separator, cells, other, values):
    assert column(tmp_path, separator, cells, other) == values


@pytest.mark.parametrize(
    ("separator", "cells", "other", "message"),
    [
        (";", ["1.234", "2.345"], "a", "may mean 1234 or 1,234"),
        (";", ["2", "1.234"], "a", "may mean 1234 or 1,234"),
        (";", ["950", "1.200"], "0.5", "may mean 1200"),
        (",", ["1,234", "2,345"], "a", "may mean 1234 or 1.234"),
        (",", ["950", "1.200"], "a", "may mean 1200"),
        (",", ["1.5", "1,5", "1.200"], "a", "may mean 1200"),
        (",", ["1.234", "2.345"], "1,2", "may mean 1234"),
        (",", ["$5", "€6"], "a", "other cells of the column are not"),
        (",", ["5%", "6"], "a", "other cells of the column are not"),
        (";", ["1.2.2020"], "a", "not a finite number"),
        (";", ["1,23,4"], "a", "not a finite number"),
    ],
)
def test_what_cannot_be_known_is_refused(tmp_path, separator, cells, other, message):
    with pytest.raises(layerline.Error, match=message):
        column(tmp_path, separator, cells, other)


def test_an_option_settles_only_what_the_column_does_not(tmp_path):
    assert column(tmp_path, ";", ["1.234"], decimal="comma") == [1234]
    assert column(tmp_path, ";", ["1.234"], decimal="point") == [1.234]
    assert column(tmp_path, ";", ["1.234", "0.5"], decimal="comma") == [1.234, 0.5]


DATA = "a,1,10.5\nb,2,20.25\nc,4,30\n"
LONG = "".join(f"r{n},{n},{n * n}\n" for n in range(1, 11))


@pytest.mark.parametrize(
    ("text", "totals"),
    [
        (DATA + "Total,7,60.75\n", [5]),
        (DATA + "\nGRAND TOTAL:,,61\n", [6]),
        (DATA + "Summe (3 Zeilen),7,60.75\nAverage,2.33,20.25\n", [5, 6]),
        ("Total,7,60.75\n" + DATA, [2]),
        (DATA + "North Total,7,60.75\n" + DATA + "South Total,7,60.75\nTotal,14,121.5\n", [5, 9, 10]),
        (DATA + "Total,99,999\n", [5]),
        (DATA + ",Total,12\n", [5]),
        (LONG + ",55,385\n", [12]),
        (LONG + "Alle,55,385\n", [12]),
        (DATA + "Total,3,25\n", []),
        ("Total,5,1\n" + DATA + "Total,7,60.75\n", []),
        (DATA + "average,3,25\n", []),
        ("bad,1,\ndull,1,\ntotal mess,2,\nfine,5,\n", []),
        ("bad,1,\nfine,5,\nan average film,3,\n", []),
        (DATA + "d,7,60.75\n", []),
        (LONG + "r11,55,121\n", []),
    ],
)
def test_rows_that_sum_up_others_are_no_data(tmp_path, text, totals, recwarn):
    rows = table(tmp_path, "name,x,y\n" + text)
    lines = [number for number, line in enumerate(text.split("\n"), 2) if line]
    assert [row.line for row in rows] == [line for line in lines if line not in totals]
    assert [f"a.csv:{totals[0]}:" in str(warning.message) for warning in recwarn] == [True] * bool(totals)


@pytest.mark.filterwarnings("ignore:.*sums up")
def test_a_total_is_found_in_any_spelling_and_format(tmp_path):
    assert len(table(tmp_path, "Ort;Preis\na;950\nb;1.200\nGesamt;2.150\n")) == 2
    assert len(table(tmp_path, '{"a": "x", "n": 1.5}\n{"a": "y", "n": 2}\n{"a": "Total", "n": 3.5}', "a.jsonl")) == 2
    assert len(table(tmp_path, "path,text\na.wav,one\nb.wav,two\nc.wav,total\n")) == 3
