"""Regression, categories and standardised columns, and `core predict` for each kind of model."""

import csv
import io
import json

import numpy as np
import pytest
import torch

import layerline
from support import ROOT, assert_matches, core_here

MLP = "RO 1 0 3 2\nL NFEAT 16\nT\nL 16 NLABEL\n"
COLUMNS = "--columns=area:scalar,year:scalar,town:text,"
FLAGS = ["--arch=mlp.arch", "--train=train.csv", "--valid=test:test.csv", "--rundir=run", "--netoptim=adam", "--noplot"]
SCHEDULE = ["--lr=0.02", "--lrcosine", "--batchsize=32", "--iter=300", "--reportiters=300"]
TOWNS = {"Ash": 0, "Birch": 90_000, "Cedar": -60_000}


def predicted(*arguments, status=0):
    return list(csv.DictReader(io.StringIO(core_here("predict", *arguments, status=status).stdout)))


@pytest.fixture
def houses(work):
    rng = np.random.default_rng(0)
    for name, count in (("train", 400), ("test", 100)):
        lines = ["area,year,town,price,kind"]
        for _ in range(count):
            area, year, town = rng.uniform(300, 3000), rng.integers(1950, 2020), rng.choice(list(TOWNS))
            price = 100_000 + 100 * area + 3000 * (year - 1950) + TOWNS[town]
            lines.append(f"{area:.0f},{year},{town},{price:.0f},{'dear' if price > 380_000 else 'cheap'}")
        work.write(f"{name}.csv", "\n".join(lines))
    work.write("mlp.arch", MLP)
    return work


@pytest.mark.parametrize("criterion", ["mse", "l1"])
def test_numbers_of_any_size_are_learned(houses, criterion):
    core_here("train", *FLAGS, *SCHEDULE, f"{COLUMNS}price:scalar", f"--criterion={criterion}")
    rows = predicted("run/last", "test.csv")
    errors = np.array([float(row["prediction"]) - float(row["price"]) for row in rows])
    figures = json.loads(core_here("test", "run/last", "test.csv", "--json").stdout)
    assert len(rows) == 100 and figures["mae"] < 7000
    assert (figures["mae"], figures["rmse"]) == pytest.approx(
        (abs(errors).mean(), np.sqrt((errors**2).mean())), rel=1e-3
    )
    assert houses.metrics()[-1]["valid"]["test"] == pytest.approx(figures, rel=1e-3)


def test_the_scaling_is_part_of_the_model_wherever_it_runs(houses):
    core_here("train", *FLAGS, *SCHEDULE, f"{COLUMNS}price:scalar", "--criterion=mse")
    model, x = layerline.load("run/last"), torch.tensor([[1000.0, 1990, 0, 1, 0]])
    expected = model.encode(x[None])[0][0]
    assert expected.item() == pytest.approx(410_000, rel=0.03)
    assert_matches(layerline.stream(model).push(x), expected)
    pytest.importorskip("onnxruntime")
    assert_matches(layerline.compile(model, "onnxruntime").rows(x), expected)
    for twin in (layerline.rebuild(model, "mlp.arch"), layerline.build(model.architecture, weights=model.state_dict())):
        assert_matches(twin.encode(x[None])[0][0], expected)
    core_here("train", "--init=run/last", "--train=test.csv", "--rundir=tuned", "--iter=1", "--lr=0", "--noplot")
    core_here("train", "continue", "run", "--iter=301", "--lr=0")
    for folder in ("tuned/last", "run/last"):
        assert_matches(layerline.load(folder).encode(x[None])[0][0], expected)


def test_a_classifier_predicts_a_table_without_targets(houses):
    core_here("train", *FLAGS, *SCHEDULE, f"{COLUMNS}kind:text", "--criterion=ce")
    assert json.loads(core_here("test", "run/last", "test.csv", "--json").stdout)["error"] <= 3
    houses.write(
        "new.csv", "Town;AREA;year;prediction\n birch ;2900;2015;=1+1\nASH;350;1951;-2\nElm;350;1951;\nAsh;many;1951;"
    )
    result = core_here("predict", "run/last", "new.csv", "-o", "out.csv", status=1)
    assert "new.csv:4: warning: column 'town': training has not seen 'Elm'" in result.stderr
    assert "new.csv:5: error: column 'area'" in result.stderr and "1 row of 4" in result.stderr
    rows = list(csv.DictReader(io.StringIO(houses.read("out.csv"))))
    assert [row["new_prediction"] for row in rows] == ["dear", "cheap", "cheap", ""]
    assert [row["prediction"] for row in rows[:2]] == ["'=1+1", "-2"] and float(rows[0]["confidence"]) > 0.9
    assert "already exists" in core_here("predict", "run/last", "test.csv", "-o", "out.csv", status=1).stderr
    assert "destroy" in core_here("predict", "run/last", "test.csv", "-o", "test.csv", "--overwrite", status=1).stderr


def test_a_model_without_statistics_is_fed_as_it_always_was(houses):
    core_here("train", *FLAGS, "--iter=1", "--lr=0", "--columns=area:scalar,year:scalar,kind:text", "--criterion=ce")
    model = layerline.load("run/last")
    model.scaling = None
    model.save("plain")
    row = predicted("plain", "test.csv")[0]
    scores = model.layers(torch.tensor([float(row["area"]), float(row["year"])]).view(1, 1, 2, 1)).flatten()
    assert float(row["confidence"]) == pytest.approx(scores.softmax(0).max().item(), abs=1e-4)
    core_here("train", "--init=plain", "--train=train.csv", "--rundir=tuned", "--iter=1", "--noplot")
    assert layerline.load("tuned/last").scaling is None


def test_speech_is_predicted_as_it_is_transcribed(work):
    work.train("--iter=60")
    transcripts = [line.split("\t") for line in core_here("transcribe", "run/last", "dev.lst").stdout.splitlines()]
    assert [[row["id"], row["prediction"]] for row in predicted("run/last", "dev.lst")] == transcripts
    assert any(text for _, text in transcripts)


def test_a_language_model_predicts_the_next_token(work):
    work.write("text.csv", "text\n" + "abcabc\n" * 16)
    work.write("lm.arch", "@tokens E 8 NLABEL\nMHA 8 2 causal=1\nADD @tokens\nL _ NLABEL tie=@tokens\n")
    flags = ["--arch=lm.arch", "--train=text.csv", "--columns=text:text", "--criterion=ce", "--rundir=run", "--noplot"]
    core_here("train", *flags, "--netoptim=adam", "--lr=0.05", "--iter=20", "--reportiters=20")
    core_here("train", "continue", "run", "--iter=40")
    core_here("train", *flags, "--netoptim=adam", "--lr=0.05", "--iter=40", "--reportiters=20", "--rundir=whole")
    assert work.distance("run/last", "whole/last") == 0 and "layers.l_3.weight" not in work.weights()
    work.write("new.csv", "text\na\nabcab\n")
    assert [row["prediction"] for row in json.loads(core_here("predict", "run/last", "new.csv", "--json").stdout)] == [
        "b",
        "c",
    ]


@pytest.mark.slow
def test_the_gallerys_denoiser_learns(work):
    rng, lines = np.random.default_rng(0), []
    for index in range(72):
        clean = np.sin(np.arange(rng.integers(150, 200)) * rng.uniform(0.05, 0.15) + rng.uniform(0, 6))
        np.save(f"clean{index}.npy", clean)
        np.save(f"noisy{index}.npy", clean + rng.normal(0, 0.5, len(clean)))
        lines.append(f"noisy{index}.npy,clean{index}.npy\n")
    work.write("train.csv", "noisy,clean\n" + "".join(lines[:64]))
    work.write("test.csv", "noisy,clean\n" + "".join(lines[64:]))
    network = [f"--arch={ROOT}/docs/examples/gallery/denoiser.arch", "--set=W=8", "--criterion=l1"]
    core_here("train", *FLAGS, *SCHEDULE, *network, "--columns=noisy:array,clean:array", "--batchsize=8", "--lr=0.005")
    # The noise alone has a mean absolute value of 0.4.
    assert work.metrics()[-1]["valid"]["test"]["mae"] < 0.22
    cleaned = json.loads(predicted("run/last", "test.csv")[0]["prediction"])
    assert np.abs(np.load("clean64.npy") - cleaned).mean() < 0.25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([f"{COLUMNS}kind:text", "--criterion=mse"], "must end with numbers for mse"),
        (["--columns=area:scalar,town:text:unit=letters,kind:text", "--criterion=ce"], "running text among several"),
    ],
)
def test_columns_that_do_not_suit(houses, flags, message):
    assert message in core_here("train", *FLAGS, *flags, status=1).stderr
