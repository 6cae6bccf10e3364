"""`core profile` and `layerline.profile`."""

import json

import pytest
import torch

import layerline
from support import DATA, ROOT, core_here


def test_operations_and_memory_are_those_of_the_maths(tmp_path):
    lines = "V -1 1 8 0", "C 8 16 3 1 1", "RO 2 0 3 1", "MHA 16 2", "RO 0 2 1 3", "LSTM 16 4", "L 4 5", "R"
    (tmp_path / "a.arch").write_text("\n".join(lines))
    data = json.loads(
        core_here("profile", tmp_path / "a.arch", "--nfeat=8", "--frames=50", "--batch=2", "--json").stdout
    )
    attention = 4 * 16 * 16 + 2 * 50 * 16
    products = [0, 8 * 16 * 3, 0, attention, 0, 4 * 4 * (16 + 4), 4 * 5, 0]
    assert [row["operations"] for row in data["layers"]] == [2 * 100 * own for own in products]
    assert data["operations"] == 200 * sum(products) and data["profiled"] == [50, 8, 1, 2]
    assert [data["layers"][index]["memory"] for index in (2, 7)] == [0, 4 * 100 * 5]
    assert data["memory"] >= max(row["memory"] for row in data["layers"]) >= 3 * 4 * 100 * 16
    assert all(row["seconds"] > 0 for row in data["layers"])


def test_the_table_is_that_of_check_with_more_columns():
    arguments = ROOT / "docs" / "examples" / "residual.arch", "--nfeat=8", "--nlabel=7", "--expand"
    checked, profiled = (core_here(name, *arguments).stdout.splitlines() for name in ("check", "profile"))
    assert all(longer.startswith(line) for line, longer in zip(checked, profiled[: len(checked)], strict=True))
    assert profiled[0].split()[4:] == ["ms", "time", "MFLOP", "MiB"]


@pytest.mark.parametrize(
    "source",
    [
        (DATA / "format_2" / "model",),
        (DATA / "format_2" / "model" / "decoder.arch",),
        (DATA / "cases" / "net_conv_glu.bin", "--nfeat=8"),
        (DATA / "cases" / "net_conv_lm.bin",),
    ],
    ids=lambda source: source[0].name,
)
def test_saved_models_ids_and_further_inputs(source):
    assert json.loads(core_here("profile", *source, "--frames=40", "--runs=1", "--json").stdout)["operations"] > 0


def test_the_model_is_left_as_it_was():
    model = layerline.build(layerline.parse("V -1 1 8 0\nBN 8 2", nfeat=8))
    before = {name: own.clone() for name, own in model.state_dict().items()}
    layerline.profile(model)
    assert model.training and all(map(torch.equal, model.state_dict().values(), before.values()))
    assert not any(own._forward_hooks or own._forward_pre_hooks for own in model.modules())


def test_an_input_that_is_too_short_or_too_large_is_refused():
    model = layerline.build(layerline.parse("V -1 1 8 0\nC 8 8 9 1", nfeat=8))
    with pytest.raises(layerline.InputError):
        layerline.profile(model, 3)
    with pytest.raises(layerline.Error, match="the limit is"):
        layerline.profile(model, 10**9)
