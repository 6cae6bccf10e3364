"""A model's named parts."""

import json

import numpy as np
import pytest
import torch

import layerline
from support import DATA, assert_matches, core_here

FOLDER = DATA / "format_3"


def test_a_folder_of_format_3_opens():
    model, expected = layerline.load(FOLDER / "model"), np.load(FOLDER / "expected.npz")
    assert list(model.parts) == ["predictor", "joiner"] and model.parts["predictor"].settings == {"start": 0}
    for name, part in {"network": model, **model.parts}.items():
        assert_matches(part.encode(torch.from_numpy(expected[f"{name}_x"]))[0], expected[f"{name}_y"])


def test_parts_are_moved_edited_saved_and_exported_with_their_model(tmp_path):
    model = layerline.load(FOLDER / "model").double().train()
    assert all(part.training and next(part.parameters()).dtype == torch.float64 for part in model.parts.values())
    (tmp_path / "new.arch").write_text(model.architecture.text + "R\n")
    core_here("edit", FOLDER / "model", tmp_path / "new.arch", "-o", tmp_path / "edited")
    joiner = layerline.load(tmp_path / "edited").parts["joiner"]
    assert_matches(next(joiner.parameters()), next(model.parts["joiner"].parameters()))
    pytest.importorskip("onnxruntime")
    core_here("export", FOLDER / "model", "--step", "-o", tmp_path / "x.onnx")
    assert sorted(path.name for path in tmp_path.glob("*.onnx")) == ["x.joiner.onnx", "x.onnx", "x.predictor.onnx"]


def test_a_folder_has_the_first_format_that_holds_its_parts(tmp_path):
    model = layerline.load(FOLDER / "model")
    predictor = model.parts["predictor"]
    for version, parts in enumerate([{}, {"decoder": predictor}, {"predictor": predictor}], 1):
        model.parts.clear()
        model.parts.update(parts)
        model.save(tmp_path / "model", overwrite=True)
        assert json.loads((tmp_path / "model" / "model.json").read_text())["format"] == version
        assert list(layerline.load(tmp_path / "model").parts) == list(parts)
    model.parts["../head"] = predictor
    with pytest.raises(layerline.Error, match="a model has no part"):
        model.save(tmp_path / "other")
