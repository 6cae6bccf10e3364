import json
import re

import numpy as np
import pytest

import layerline
from support import ROOT, core_here


def rows_of(work, name):
    return [line.split() for line in work.read(f"{name}.lst").splitlines()]


def learn(work, network, columns, data="data.csv", updates=60, status=0, extra=()):
    work.write("own.arch", network)
    flags = ["--criterion=ce", "--netoptim=adam", "--lr=0.03", "--batchsize=8", f"--iter={updates}", "--reportiters=99"]
    paths = ["--arch=own.arch", f"--train={data}", f"--valid={data}", "--rundir=run", "--noplot", "--samplerate=8000"]
    return core_here("train", *flags, *paths, *extra, f"--columns={columns}", status=status)


def error_of(work, data="data.csv"):
    error = json.loads(core_here("test", "run/last", data, "--json").stdout)["error"]
    assert error == work.metrics()[-1]["valid"]["data"]["error"]
    return error


def test_a_table_serves_as_well_as_a_list(work):
    rows = rows_of(work, "train")
    work.write("own.csv", "\ufeffMy corpus\r\nSaid;Clip\r\n" + "".join(f"{row[3]};{row[1]}\r\n" for row in rows))
    work.write("usual.jsonl", "".join(json.dumps({"path": row[1], "transcript": row[3]}) + "\n" for row in rows))
    work.train()
    work.train("--train=own.csv", "--valid=", "--columns=clip:audio,said:text", "--rundir=csv")
    work.train("--train=usual.jsonl", "--rundir=json")
    assert work.distance("run/last", "csv/last") == work.distance("run/last", "json/last") == 0
    assert "columns" not in layerline.load("csv/last").settings


def test_tokens_are_found_from_the_transcripts(work):
    (work.path / "tokens.txt").unlink()
    work.train("--tokens=")
    assert layerline.load("run/last").tokens == ["|", "a", "b", "c"]


def test_an_audio_classifier(work):
    labels = {True: "with c", False: "without"}
    work.write("data.csv", "clip,kind\n" + "".join(f"{r[1]},{labels['c' in r[3]]}\n" for r in rows_of(work, "train")))
    learn(work, "V -1 1 NFEAT 0\nC NFEAT 8 3 1 1\nR\nRO 2 0 3 1\nL 8 NLABEL\n", "clip:audio,kind:text")
    assert error_of(work) == 0
    assert layerline.load("run/last").tokens == ["with c", "without"]


def test_a_classifier_of_numbers(work):
    points = np.random.default_rng(0).uniform(0.2, 1, (40, 2)) * ([[1, 1], [1, -1], [-1, 1], [-1, -1]] * 10)
    work.write("data.csv", "x,y,label\n" + "".join(f"{x},{y},{int(x * y > 0)}\n" for x, y in points))
    learn(work, "RO 1 0 3 2\nL NFEAT 16\nR\nL 16 NLABEL\n", "x:scalar,y:scalar,label:scalar")
    assert error_of(work) == 0


def test_batch_norm_is_not_left_with_a_lone_row(work):
    work.write("data.csv", "x,label\n" + "".join(f"{x},{x > 4}\n" for x in range(9)))
    learn(work, "RO 1 0 3 2\nL 1 4\nBN 4 0\nL 4 NLABEL\n", "x:scalar,label:text", updates=2)
    assert work.metrics()[-1]["skipped"] == 0


def test_arrays_with_a_label_for_each_frame(work):
    rng = np.random.default_rng(0)
    for index in range(16):
        labels = rng.integers(3, size=rng.integers(4, 9))
        np.save(f"x{index}.npy", np.eye(3)[labels])
        np.save(f"y{index}.npy", labels)
    work.write("data.tsv", "x\ty\n" + "".join(f"x{index}.npy\ty{index}.npy\n" for index in range(16)))
    learn(work, "RO 1 0 3 2\nL NFEAT NLABEL\n", "x:array,y:array", "data.tsv")
    assert error_of(work, "data.tsv") == 0


def test_arrays_of_one_fixed_size(work):
    for index in range(9):
        np.save(f"{index}.npy", np.eye(4 + (index == 8), 3, index % 2))
    work.write("data.csv", "image,label\n" + "".join(f"{index}.npy,{index % 2}\n" for index in range(9)))
    work.write("even.csv", "image,label\n0.npy,0\n1.npy,1\n")
    result = learn(work, "V 12 1 1 0\nL 12 NLABEL\n", "image:array,label:scalar", extra=["--input=4,3,1,B"])
    assert "data.csv:10: warning: the input has 5 frames, and the network takes at most 4" in result.stderr
    assert error_of(work, "even.csv") == 0


def test_a_tagger(work):
    work.write(
        "data.csv", "words,tags\nthe cat runs,D N V\na dog,D N\nthe dog sees a cat,D N V D N\nruns,V\nthe end,D\n"
    )
    result = learn(work, "E 8 NTOKEN\nL 8 NLABEL\n", "words:text:unit=words,tags:text:unit=words")
    assert "data.csv:6: warning: the target has 1 label" in result.stderr
    work.write("new.csv", "words,tags\na cat sees,D N V\n")
    assert json.loads(core_here("test", "run/last", "new.csv", "--json").stdout)["error"] == 0


def test_a_language_model_and_its_resumption(work):
    work.write("data.csv", "line\n" + "abcab\n" * 8)
    result = learn(work, "E 8 NTOKEN\nRO 0 2 1 3\nGRU 8 16\nL 16 NLABEL\n", "line:text")
    assert "look ahead" not in result.stderr
    core_here("train", "continue", "run", "--iter=70")
    assert error_of(work) == 0
    assert layerline.load("run/last").tokens == ["a", "b", "c", "<unk>", "</s>"]


class Bits(layerline.ReaderSpec):
    def __init__(self, input_key, output_key=None, width=1):
        super().__init__(input_key, output_key)
        self.width = width

    def __call__(self, row):
        return {self.output_key: [[float(bit) for bit in f"{int(row[self.input_key]):0{self.width}b}"]]}


def test_a_plugins_reader_with_an_option(work):
    layerline.register(layerline.Entry("bits", Bits), "readers")
    work.write("data.csv", "n,parity\n" + "".join(f"{n},{'odd' if n % 2 else 'even'}\n" for n in range(16)))
    learn(work, "RO 1 0 3 2\nL 4 NLABEL\n", "n:bits:width=4,parity:text")
    assert error_of(work) == 0


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("", "its columns are 'x' and 'label'; say how to read them"),
        ("x,label", "write COLUMN:READER"),
        ("x:scaler,label:text", "the closest is scalar"),
        ("z:scalar,label:text", "there is no column 'z'"),
        ("x:scalar:colour=red,label:text", "scalar cannot read the column 'x'"),
        ("x:scalar,label:text", "data.csv:3: error: column 'x': 'many' is not a finite number"),
        ("x:audio,label:scalar", "data.csv:2: error: column 'label'"),
    ],
)
def test_faults(work, columns, message):
    work.write("data.csv", "x,label\n1,yes\nmany,no\n")
    assert message in learn(work, "RO 1 0 3 2\nL NFEAT NLABEL\n", columns, status=1).stderr


def test_the_manuals_classifier(work):
    page = (ROOT / "docs/training.md").read_text().partition("## Your own table")[2]
    network, commands = re.findall(r"```\w*\n(.*?)```", page, re.S)[:2]
    work.write("network.arch", network)
    work.write("clips.csv", "clip,kind\n" + "".join(f"{row[1]},{'c' in row[3]}\n" for row in rows_of(work, "train")))
    *_, result = [core_here(*line.split()[1:]) for line in commands.replace("\\\n", "").splitlines()]
    assert "error 0\n" in result.stdout
