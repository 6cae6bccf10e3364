import pickle
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import layerline
from layerline_plugins.readers import ArrayReader, AudioReader, LambdaReader, ReaderCompose, ScalarReader, TextReader


def refused(match):
    return pytest.raises(layerline.Error, match=match)


def test_the_registry_gives_the_classes():
    names = ("scalar", "lambda", "compose", "audio", "array", "text")
    classes = [ScalarReader, LambdaReader, ReaderCompose, AudioReader, ArrayReader, TextReader]
    assert [layerline.readers[name] for name in names] == classes
    assert all(issubclass(reader, layerline.ReaderSpec) for reader in classes)


def test_the_base_is_abstract():
    with pytest.raises(TypeError):
        layerline.ReaderSpec("x")


def test_listing_readers_imports_nothing_heavy():
    code = "import layerline, sys; assert 'audio' in layerline.readers; layerline.ReaderSpec; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "torch", "soundfile"} & set(loaded)


def test_scalar_casts_and_keeps_the_key():
    result = ScalarReader("age")({"age": "41.5"})
    assert result == {"age": 41.5} and result["age"].dtype == np.float32
    assert ScalarReader("age", "y", np.int64)({"age": "9007199254740993"}) == {"y": 9007199254740993}
    assert type(ScalarReader("age", dtype=int)({"age": "3.0"})["age"]) is int
    assert ScalarReader("ok", dtype=bool)({"ok": "FALSE"}) == {"ok": False}
    assert ScalarReader("name", dtype=str)({"name": 7}) == {"name": "7"}


@pytest.mark.parametrize("row", [{}, {"x": ""}, {"x": " \xa0"}, {"x": None}, {"x": float("nan")}, {"x": "NaN"}])
def test_a_missing_scalar_takes_the_default_and_is_never_nan(row):
    assert ScalarReader("x", default_value=0)(row) == {"x": 0}
    with refused("column 'x'"):
        ScalarReader("x")(row)


def test_zero_is_not_missing():
    assert ScalarReader("x", default_value=5)({"x": 0}) == {"x": 0}


@pytest.mark.parametrize(("cell", "value"), [("1,5", 1.5), ("0,125", 0.125), ("\N{MINUS SIGN}2", -2), (" 1E2 ", 100)])
def test_numbers_as_people_write_them(cell, value):
    assert ScalarReader("x")({"x": cell}) == {"x": value}


@pytest.mark.parametrize(
    ("cell", "dtype", "message"),
    [
        ("1,234", np.float32, "1234 or 1.234"),
        ("ten", np.float32, "not a finite number"),
        ("inf", np.float32, "not a finite number"),
        ("1e60", np.float32, "does not fit"),
        ("2.5", np.int64, "not a whole number"),
        ("300", np.uint8, "does not fit"),
    ],
)
def test_a_scalar_is_never_changed_silently(cell, dtype, message):
    with refused(message):
        ScalarReader("x", dtype=dtype)({"x": cell})


@pytest.mark.parametrize("label", [1, "1", 1.0, "1.0"])
def test_one_hot_works_with_the_default_dtype(label):
    plain = ScalarReader("y", one_hot_classes=3)({"y": label})["y"]
    smooth = ScalarReader("y", dtype=np.int64, one_hot_classes=3, smoothing=0.1)({"y": label})["y"]
    assert plain.tolist() == [0, 1, 0]
    assert smooth.tolist() == pytest.approx([0.05, 0.9, 0.05])
    assert plain.dtype == smooth.dtype == np.float32


@pytest.mark.parametrize("label", [1.5, -1, 3])
def test_one_hot_refuses_other_labels(label):
    with refused("from 0 to 2"):
        ScalarReader("y", one_hot_classes=3)({"y": label})


@pytest.mark.parametrize(("classes", "smoothing"), [(3, 0), (3, 1), (3, -0.1), (1, 0.1), (None, 0.1)])
def test_smoothing_is_refused_at_once(classes, smoothing):
    with refused("smoothing"):
        ScalarReader("y", one_hot_classes=classes, smoothing=smoothing)


def test_lambda():
    row = {"x": "ff"}
    assert LambdaReader("x", "y")(row) == {"y": "ff"}
    assert LambdaReader("x", "y", int, base=16)(row) == {"y": 255}
    assert LambdaReader("x", lambda_fn=len)(row) == 2
    assert LambdaReader(None, "columns", sorted)(row) == {"columns": ["x"]}


def test_compose_gives_readers_the_row_and_mixins_the_result():
    readers = [ScalarReader("a", "x"), ScalarReader("b", "x"), ScalarReader("a", "y")]
    mixins = [LambdaReader(None, "seen", sorted), LambdaReader("seen", "y", len)]
    row = {"a": "1", "b": "2"}
    assert ReaderCompose(readers, mixins)(row) == {"x": 2, "y": 2, "seen": ["x", "y"]}
    assert row == {"a": "1", "b": "2"}


def test_compose_names_a_part_that_returns_no_mapping():
    with refused(r"readers\[1\], LambdaReader, returned str"):
        ReaderCompose([ScalarReader("a"), LambdaReader("a")])({"a": "1"})
    with refused(r"mixins\[0\], len, returned int"):
        ReaderCompose([ScalarReader("a")], [len])({"a": "1"})


def test_text_units(tmp_path):
    (tmp_path / "tokens.txt").write_bytes("\ufeff|\r\na A\r\ne\u0301\r\n\r\n".encode())
    assert TextReader("t", tokens=tmp_path / "tokens.txt")({"t": " a\xe9\xa0 A"})["t"].tolist() == [1, 2, 0, 1]
    assert TextReader("t", tokens=["no", "yes"], unit="words")({"t": "yes no"})["t"].tolist() == [1, 0]
    assert TextReader("t", tokens=["cat", "sea lion"], unit="label")({"t": "sea  lion"})["t"].tolist() == [1]
    assert TextReader("t", tokens=["a"])({"t": ""})["t"].dtype == np.int64
    with refused("'Cat' is not among the tokens; the closest is 'cat'"):
        TextReader("t", tokens=["cat"], unit="label")({"t": "Cat"})


def test_array_never_unpickles(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    reader = ArrayReader("f", root=tmp_path)
    assert reader({"f": "a.npy"})["f"].tolist() == [[1, 0], [0, 1]]
    for name in ("objects.npy", "cut.npy"):
        with refused("not a whole .npy file"):
            reader({"f": name})


def test_paths_are_local():
    with refused("not a local file"):
        AudioReader("f")({"f": "file:///a.wav"})


def test_every_reader_can_be_pickled(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(80), 8000)
    np.save(tmp_path / "a.npy", np.ones(3))
    parts = [
        ScalarReader("n", one_hot_classes=2),
        LambdaReader("n", "same"),
        AudioReader("wav", root=tmp_path, sample_rate=16000),
        ArrayReader("npy", root=tmp_path),
        TextReader("n", "ids", ["0", "1"]),
    ]
    result = pickle.loads(pickle.dumps(ReaderCompose(parts)))({"n": "1", "wav": "a.wav", "npy": "a.npy"})
    assert {key: len(value) for key, value in result.items()} == {"n": 2, "same": 1, "wav": 160, "npy": 3, "ids": 1}
