"""`core train` and `core predict` on tables as spreadsheets, pandas and scrapers write them."""

import csv
import io
import json

import pytest

import layerline
from support import core_here

FLAGS = ["--rundir=run", "--netoptim=adam", "--noplot", "--batchsize=16", "--lr=0.05", "--lrcosine"]
TOWNS = {'" ASH "': 10, '"\\uff21sh."': 10, "null": 20, "NaN": 20, "7.0": 30}
AREAS = range(500, 2100, 50)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def predicted(*arguments, status=0):
    return strict_json(core_here("predict", "run/last", *arguments, "--json", status=status).stdout)


def german(number, decimals=0):
    return f"{number:,.{decimals}f}".translate(str.maketrans(",.", ".,"))


def train_prices(work, text, columns="area:scalar,price:scalar"):
    work.write("train.csv", text)
    work.write("line.arch", "RO 1 0 3 2\nL NFEAT NLABEL\n")
    flags = [
        "--arch=line.arch",
        "--train=train.csv",
        f"--columns={columns}",
        "--criterion=mse",
        "--iter=150",
        "--reportiters=150",
    ]
    return core_here("train", *FLAGS, *flags)


@pytest.fixture
def prices(work):
    """A model that doubles the area."""
    train_prices(work, "area,price\n" + "".join(f"{area},{2 * area}\n" for area in AREAS))
    return work


def test_thousands_are_read_in_training_and_in_predicting(work):
    train_prices(work, "area;price\n" + "".join(f"{german(area)};{2 * area}\n" for area in AREAS))
    work.write("alone.csv", "area;note\n1.234;x\n")
    work.write("german.csv", "area;note\n1.105,63;x\n")
    work.write("english.csv", 'area,note\n"1,105.63",x\n')
    results = [predicted(f"{name}.csv")[0]["prediction"] for name in ("alone", "german", "english")]
    assert results == pytest.approx([2468, 2211.26, 2211.26], rel=0.01)
    work.write("column.csv", "area\n1.234\n")
    assert "'1.234' may mean" in core_here("predict", "run/last", "column.csv", status=1).stderr


def test_a_total_is_neither_learned_nor_predicted(work):
    rows = "".join(f"h{area},{area},{2 * area}\n" for area in AREAS)
    result = train_prices(work, f"name,area,price\n{rows}Total,{sum(AREAS)},{2 * sum(AREAS)}\n")
    assert "32 rows" in result.stderr and "train.csv:34: warning" in result.stderr
    assert layerline.load("run/last").scaling.state_dict()["input.mean"].item() == sum(AREAS) / 32
    *houses, total = predicted("train.csv")
    assert len(houses) == 32 and (total["name"], total["prediction"]) == ("Total", None)


def test_the_index_of_pandas_is_kept(prices):
    prices.write("new.csv", ",,area\n7,a,1000\n9,b,1500\n")
    header, *rows = csv.reader(io.StringIO(core_here("predict", "run/last", "new.csv").stdout))
    assert header == ["", "", "area", "prediction"]
    assert [row[:3] for row in rows] == [["7", "a", "1000"], ["9", "b", "1500"]]
    assert list(predicted("new.csv")[0].items())[:2] == [("", "7"), ("Unnamed: 1", "a")]


def test_the_suffix_of_the_output_names_its_format(prices):
    prices.write("new.csv", "area\n1000\n1500\n")
    for name in "x.JSON", "x.jsonl":
        core_here("predict", "run/last", "new.csv", "-o", name)
        assert [row["new_prediction"] for row in predicted(name)] == pytest.approx([2000, 3000], rel=0.01)
    assert strict_json(prices.read("x.JSON")) == list(map(strict_json, prices.read("x.jsonl").splitlines()))
    assert "cannot be written" in core_here("predict", "run/last", "new.csv", "-o", "x.xlsx", status=2).stderr
    assert "does not go with" in core_here("predict", "run/last", "new.csv", "-o", "x.csv", "--json", status=2).stderr


def test_json_never_holds_nan(prices):
    prices.write("new.jsonl", '{"area": 1000, "note": NaN, "more": [1e999]}\n{"area": NaN}\n{"area": 3e38}\n')
    first, missing, huge = predicted("new.jsonl", status=1)
    assert (first["note"], first["more"], first["prediction"]) == (None, [None], pytest.approx(2000, rel=0.01))
    assert (missing, huge) == ({"area": None, "prediction": None}, {"area": 3e38, "prediction": None})


@pytest.mark.parametrize("name", ["x.csv", "x.json", "x.jsonl"])
def test_half_an_emoji_is_replaced(prices, name):
    prices.write("new.jsonl", '{"area": 1000, "note \\udc00": "\\ud83d\\ude00 cut \\ud83d"}\n')
    core_here("predict", "run/last", "new.jsonl", "-o", name)
    assert "\N{GRINNING FACE} cut \N{REPLACEMENT CHARACTER}" in (prices.path / name).read_text("utf-8")


def test_categories_match_however_they_are_written(work):
    text = "x,town,price\n" + "".join(f"{x},Ash,10\n{x},,20\n{x},7,30\n" for x in (0, 1))
    train_prices(work, text, "x:scalar,town:text,price:scalar")
    work.write("new.jsonl", "".join(f'{{"x": 0, "town": {town}}}\n' for town in TOWNS))
    assert [row["prediction"] for row in predicted("new.jsonl")] == pytest.approx(list(TOWNS.values()), abs=0.5)


@pytest.mark.parametrize("unit", ["words", "letters"])
def test_words_are_known_in_any_letter_case(work, unit):
    work.write("train.csv", "review,kind\n" + "so good,yes\nso Awful,no\n" * 8)
    work.write("text.arch", "E 8 NTOKEN\nL 8 NLABEL\n")
    columns = f"--columns=review:text:unit={unit},kind:text"
    core_here("train", *FLAGS, "--arch=text.arch", "--train=train.csv", columns, "--criterion=ce", "--iter=40")
    others = "So Good!\n(so) awful...\n" if unit == "words" else "So Good\nso awful\n"
    work.write("new.csv", "review\nso good\nso Awful\nSO GOOD\nSO AWFUL\n" + others)
    results = [(row["prediction"], row["confidence"]) for row in predicted("new.csv")]
    assert [kind for kind, _ in results[:2]] == ["yes", "no"] and results == results[:2] * 3
    work.write("new.csv", "review\nso good\nxyz\n")
    assert "new.csv:3: warning: training has seen nothing" in core_here("predict", "run/last", "new.csv").stderr
