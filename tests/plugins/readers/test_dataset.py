import re

import numpy as np
import pytest
import torch

import layerline
from layerline_plugins.readers import Dataset, LambdaReader, ScalarReader, TextReader, collate
from support import ROOT

READERS = [TextReader("word", "ids", ["a", "b"]), ScalarReader("score"), LambdaReader("word", "word")]


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "multiprocessing_context": "spawn"}])
def test_batches_are_padded_and_a_bad_row_is_located(tmp_path, options):
    (tmp_path / "data.csv").write_text("word,score\nbab,1\nb,2\n\na,high\n")
    batches = iter(
        torch.utils.data.DataLoader(Dataset(tmp_path / "data.csv", READERS), 2, collate_fn=collate, **options)
    )
    batch = next(batches)
    assert batch["ids"].tolist() == [[1, 0, 1], [1, 0, 0]]
    assert batch["ids_lengths"].tolist() == [3, 1]
    assert batch["score"].tolist() == [1, 2]
    assert batch["word"] == ["bab", "b"]
    with pytest.raises(layerline.Error, match=r"data\.csv:5: error: column 'score': 'high' is not"):
        next(batches)


def test_a_missing_column_lists_those_there_are(tmp_path):
    (tmp_path / "data.jsonl").write_text('{"word": "a", "points": 1}\n')
    with pytest.raises(layerline.Error, match=r"data\.jsonl:1: error: column 'score'.*'word' and 'points'"):
        Dataset(tmp_path / "data.jsonl", READERS)[0]


def test_a_fault_in_the_users_own_function_is_located_too(tmp_path):
    (tmp_path / "data.lst").write_text("a a.wav 1 one\n")
    with pytest.raises(layerline.Error, match=r"data\.lst:1: error: column 'text': ValueError") as caught:
        Dataset(tmp_path / "data.lst", [LambdaReader("text", "n", int)])[0]
    assert type(caught.value.__cause__) is ValueError


def test_rows_in_memory():
    assert [sample["x"] for sample in Dataset([{"x": "1"}, {"x": 2}], ScalarReader("x"))] == [1, 2]


def test_collate_loses_no_fraction_and_refuses_other_widths():
    assert collate([{"x": np.array([1, 2])}, {"x": np.array([0.5])}], -1)["x"].tolist() == [[1, 2], [0.5, -1]]
    with pytest.raises(layerline.Error, match=r"\(2, 3\) and \(2, 4\)"):
        collate([{"x": np.zeros((2, 3))}, {"x": np.zeros((2, 4))}])


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/data.md").read_text(), re.S):
        exec(code, {})
    assert layerline.readers["bits"]("n", "x")({"n": "3"}) == {"x": [[0, 0, 0, 0, 0, 0, 1, 1]]}
