"""What `core train` chooses where the user does not."""

import csv
import io
import json

import numpy as np
import pytest

import layerline
from support import core_here

MLP = "RO 1 0 3 2\nL NFEAT 16\nR\nL 16 NLABEL\n"
TABLE = ["train", "--arch=mlp.arch", "--train=t.csv", "--rundir=run", "--noplot"]
SPEECH = ["train", "--arch=network.arch", "--set=DROP=0", "--samplerate=8000", "--filterbanks=12", "--noplot"]
LISTS = [*SPEECH, "--train=train.lst", "--valid=dev.lst", "--rundir=run"]


def saved_flags(folder="run/last"):
    return layerline.load(folder).settings["flags"]


def figures(data):
    return json.loads(core_here("test", "run/best", data, "--json").stdout)


def write_table(work, name, header, rows):
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    work.write(name, text.getvalue())


@pytest.fixture
def tables(work):
    rng = np.random.default_rng(0)
    for name in "t.csv", "new.csv":
        points = rng.normal(size=(200, 2))
        rows = [[x * 1000, y, "even" if x * y > 0 else "odd", 500 + 80 * x - 30 * y] for x, y in points]
        write_table(work, name, ["width", "height", "kind", "price"], rows)
    work.write("mlp.arch", MLP)
    return work


def test_a_table_of_classes_needs_only_its_columns(tables):
    stderr = core_here(*TABLE, "--columns", "*:scalar,kind:text").stderr
    assert "2,002 updates; ce, adam at 0.01" in stderr
    assert figures("new.csv")["error"] <= 5
    assert len(tables.metrics()) <= 40


def test_a_regression_needs_only_its_columns(tables):
    assert "; mse, adam" in core_here(*TABLE, "--columns=width:scalar,height:scalar,price:scalar").stderr
    assert figures("new.csv")["mae"] < 2


@pytest.mark.slow
def test_speech_needs_only_its_lists(work):
    assert "; ctc, adam" in core_here(*LISTS).stderr
    assert json.loads(core_here("test", "run/last", "train.lst", "--json").stdout)["wer"] == 0
    # From 22 recordings, four of the five new ones are learned.
    assert figures("dev.lst")["wer"] <= 20


@pytest.mark.parametrize(
    ("target", "cells", "criterion"),
    [
        ("scalar", [0, 1, 2], "ce"),
        ("scalar", ["true", "false"], "ce"),
        ("scalar", [0, 1, 2.5], "mse"),
        ("scalar", [1, 2, 3, 4, 5], "mse"),
        ("scalar", range(30), "mse"),
        ("text", [f"name {number}" for number in range(30)], "ce"),
    ],
)
def test_the_criterion_follows_the_target(tables, target, cells, criterion):
    write_table(tables, "t.csv", ["x", "y"], [[row, cells[row % len(cells)]] for row in range(30)])
    core_here(*TABLE, f"--columns=x:scalar,y:{target}", "--iter=1")
    assert saved_flags()["criterion"] == criterion


@pytest.mark.parametrize(("dtype", "shape", "criterion"), [(np.int64, (4,), "ce"), (np.float32, (4, 1), "mse")])
def test_the_criterion_follows_an_array(tables, dtype, shape, criterion):
    np.save("x.npy", np.ones((4, 3), np.float32))
    np.save("y.npy", np.arange(4, dtype=dtype).reshape(shape))
    tables.write("t.csv", "x,y\nx.npy,y.npy\n")
    core_here(*TABLE, "--columns=x:array,y:array", "--iter=1")
    assert saved_flags()["criterion"] == criterion


@pytest.mark.parametrize(
    ("name", "flags", "is_unique", "criterion"),
    [
        ("kind", ["--columns=path:audio,kind:text"], False, "ce"),
        ("label", [], False, "ce"),
        ("said", ["--columns=path:audio,said:text"], True, "ctc"),
        ("sentence", [], False, "ctc"),
        ("said", ["--columns=path:audio,said:text", "--tokens=tokens.txt"], False, "ctc"),
    ],
)
def test_recordings_have_labels_or_transcripts(work, name, flags, is_unique, criterion):
    rows = [line.split()[1::2] for line in work.read("train.lst").splitlines()]
    write_table(work, "t.csv", ["path", name], rows[:6] if is_unique else rows)
    core_here(*SPEECH, "--train=t.csv", "--rundir=run", "--iter=1", *flags)
    assert saved_flags()["criterion"] == criterion
    assert figures("t.csv").keys() >= {"error" if criterion == "ce" else "wer"}


def test_a_star_stands_for_the_other_columns_but_not_for_row_numbers(tables):
    header = ["", "Id", "größe, cm", "time: s", "kind", "town"]
    rows = [[n, n, n % 7, n % 5, "high" if n % 7 > 3 else "low", "Ash" if n % 2 else "Elm"] for n in range(70)]
    write_table(tables, "t.csv", header, rows)
    command = [*TABLE, "--columns=*:scalar,town:text,kind:text", "--iter=200"]
    stderr = core_here(*command).stderr
    assert "NFEAT 4," in stderr and "the inputs leave out 'Id'" in stderr
    assert "resumed after 200" in core_here(*command, "--resume", "--iter=210").stderr
    write_table(tables, "other.csv", ["town", "extra", "time: s", "größe, cm"], [["Ash", 9, 6, 0], ["Elm", 9, 0, 6]])
    predicted = json.loads(core_here("predict", "run/last", "other.csv", "--json").stdout)
    assert [row["prediction"] for row in predicted] == ["low", "high"]


@pytest.mark.parametrize(
    ("cells", "status", "said"),
    [(range(4), 0, "NFEAT 1,"), ([0.5, 7.25, 3, 1], 0, "NFEAT 2,"), ([1, 2, 1, 2], 1, "could number the rows")],
)
def test_the_cells_of_an_index_say_whether_it_is_an_input(tables, cells, status, said):
    write_table(tables, "t.csv", ["Index", "x", "y"], [[cell, n, n / 3] for n, cell in enumerate(cells)])
    assert said in core_here(*TABLE, "--columns=*:scalar,y:scalar", "--iter=1", status=status).stderr


@pytest.mark.parametrize(
    ("columns", "message"), [("w*:scalar,z*:scalar,kind:text", "'z*', which matches no"), ("*:scalar", "by its name")]
)
def test_a_star_that_stands_for_nothing(tables, columns, message):
    assert message in core_here(*TABLE, f"--columns={columns}", status=1).stderr


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        (["--lr=0.001"], {"netoptim": "adam", "lr": "0.001", "lrcosine": None, "maxgradnorm": None}),
        (["--lr=0.2"], {"netoptim": "sgd"}),
        (["--lr=0.01", "--momentum=0.9"], {"netoptim": "sgd"}),
        (["--netoptim=sgd"], {"lr": "0.3", "lrcosine": "true", "maxgradnorm": "1"}),
        (["--lr=", "--batchsize="], {"lr": "0.01", "batchsize": "32"}),
    ],
)
def test_the_users_choices_stand(tables, given, chosen):
    core_here(*TABLE, "--columns=*:scalar,kind:text", "--iter=100", "--reportiters=100", *given)
    assert {name: saved_flags().get(name) for name in chosen} == chosen


def test_a_flashlight_file_keeps_flashlights_defaults_and_one_with_columns_is_none(tables):
    tables.write("old.cfg", "--train=train.lst\n--iter=1\n")
    stderr = core_here(*SPEECH, "--flagsfile=old.cfg", "--rundir=old").stderr
    assert "22 updates an epoch" in stderr and "asg, sgd at 1;" in stderr and "those of tokens.txt" in stderr
    tables.write("new.cfg", "--columns=*:scalar,kind:text\n--iter=1\n")
    assert "ce, adam at 0.01;" in core_here(*TABLE, "--flagsfile=new.cfg").stderr


def test_a_stray_tokens_file_is_not_taken(work):
    work.write("tokens.txt", "z\nc\nb\na\n|\n")
    core_here(*LISTS, "--iter=1")
    assert layerline.load("run/last").tokens == ["|", "a", "b", "c"]


def test_a_lexicon_without_any_separator_still_gives_words(work):
    work.write("lexicon.txt", "".join(f"{word} {' '.join(word)}\n" for word in ("ab", "ba", "cab", "bc", "ca", "abc")))
    stderr = core_here(*LISTS, "--tokens=tokens.txt", "--lexicon=lexicon.txt", "--maxtsz=3", "--iter=1").stderr
    assert "the filters drop 7 of 22 rows" in stderr and "run words together" not in stderr


def test_a_new_decoder_learns(work):
    work.write("network.arch", work.read("network.arch").replace("NLABEL", "8"))
    command = [*LISTS, "--criterion=s2srnn", "--encoderdim=8", "--maxdecoderoutputlen=6", "--iter=1"]
    core_here(*command)
    before = work.weights()
    core_here(*command, "--resume", "--iter=2")
    moved = [not before[name].equal(tensor) for name, tensor in work.weights().items() if name.startswith("decoder.")]
    assert moved and all(moved)


def test_fine_tuning_has_an_end_and_a_rate_for_another_optimiser(tables):
    tables.write("t.csv", "\n".join(tables.read("t.csv").splitlines()[:9]))
    core_here(*TABLE, "--columns=*:scalar,kind:text", "--iter=1", "--netoptim=sgd", "--lr=0.9")
    stderr = core_here("train", "--init=run/last", "--train=t.csv", "--rundir=tuned", "--netoptim=adam").stderr
    assert "500 updates; ce, adam at 0.01;" in stderr
