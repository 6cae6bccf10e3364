"""An edited network keeps the weights of the lines that remain, and no others."""

import itertools
import json

import pytest
import torch
from hypothesis import assume, given, settings, strategies as st

import layerline
from support import assert_matches, core_here

pytestmark = pytest.mark.filterwarnings("ignore::layerline.RebuildNote")

INPUT = "4,T,B,1"


def numbered(text):
    """A model in which all the weights of each layer are its number, from 1, among the layers with weights."""
    model = layerline.build(layerline.parse(text.replace(";", "\n"), input=INPUT))
    for number, module in enumerate(weighted(model), 1):
        for tensor in module.state_dict().values():
            tensor.fill_(number)
    return model


def weighted(model):
    leaves = [leaf for step in model.report.layers for leaf in step.leaves() if leaf.params]
    return [model.layers.get_submodule(leaf.module) for leaf in leaves]


def origins(old, new):
    """For each layer with weights after the edit, the number that it had, or 0."""
    rebuilt = layerline.rebuild(numbered(old), layerline.parse(new.replace(";", "\n")))
    values = [torch.cat([own.flatten() for own in module.state_dict().values()]) for module in weighted(rebuilt)]
    found = [int(own[0]) if len(own.unique()) == 1 else 0 for own in values]
    assert len(rebuilt.changes.fresh) == found.count(0)
    return found


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("L 4 4;T;L 4 4;R;L 4 4", "DO 0.1;L 4 4;T;DO 0.2;L 4 4;R;L 4 4", [1, 2, 3]),
        ("L 4 4;T;L 4 4;R;L 4 4;ELU", "L 4 4;T;L 4 4;ELU", [1, 3]),
        ("L 4 4;T;L 4 4;R", "L 4 4;R;L 4 4;T", [2, 1]),
        ("L 4 4;T;L 4 4;R", "SH;L 4 4;ELU;L 4 4;T;L 4 4;R", [0, 1, 2]),
        ("L 4 4 # a;L 4 4 # b;L 4 4 # c", "L 4 4 # c;L 4 4 # a", [3, 1]),
        ("@a L 4 4;@b L 4 4;L 4 2", "@b L 4 4;@c L 4 4;@a L _ 4;L 4 2", [2, 0, 1, 3]),
        ("@a L 4 4;T", "@b L 4 4;T", [0]),
        ("@a L 4 4;L 4 4", "L 4 4", [2]),
        ("L 4 4;T;L 4 2", "@a l 4 4;T;.let D 4;L D out=2", [1, 2]),
        ("L 4 4;L 4 2", "L 4 6;L 6 2", [0, 0]),
        ("@a L 4 4;@b LN 0 size=4", "@a L 4 4 0;@b BN 4 0", [1, 0]),
        ("TR 4 8 2 0 0.1;L 4 2", "TR 4 8 2 0 0.3;R;L 4 2", [1, 2]),
        (".for i 2;L 4 4;T;.end", ".for i 3;L 4 4;T;R;L 4 4;.end", [1, 0, 2, 0, 0, 0]),
        (".def X;L 4 4;T;.end;X;R;X", ".def X;L 4 4 0;L 4 4;T;.end;X;R;X", [0, 1, 0, 2]),
        (".def X;L 4 4;.end;@a X;@b X", ".def X;R;L 4 4;.end;@b X;@c X;@a X", [2, 0, 1]),
        (".def X;L 4 4;.end;X;T;X;R", ".def X;L 4 4;.end;X;R", [2]),
        ("L 4 4;T;L 4 4;T", ".def X;L 4 4;T;.end;.for i 2;X;.end", [1, 2]),
        ("RES 2 1 2;L 4 4;T;SKIP 0 3;L 4 2", "RES 3 1 3;L 4 4;T;DO 0.1;SKIP 0 4;L 4 2", [1, 2, 0, 3]),
        ("L 4 4;T;L 4 2", "RES 2 1;L 4 4;T;SKIP 0 3;L 4 2", [1, 2]),
        ("RES 1 1;@a L 4 4;SKIP 0 2;@b RES 1 1;L 4 4;SKIP 0 2", "@b RES 1 1;L 4 4;SKIP 0 2;@a L 4 4", [2, 1]),
    ],
)
def test_edits(old, new, expected):
    assert origins(old, new) == expected


def loop(rounds, body="L 4 4;T"):
    return f".for i {rounds};{body};.end"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (loop(4), f"{loop(2)};{loop(2)}", [1, 2, 3, 4]),
        (f"L 4 4;{loop(4)};L 4 4", f"L 4 4;{loop(2)};DO 0.1;{loop(2)};L 4 4", [1, 2, 3, 4, 5, 6]),
        (loop(4), f"{loop(1)};BN 4 0;{loop(3)}", [1, 0, 2, 3, 4]),
        (loop(4), f"{loop(2)};{loop(2, 'L 4 4;R')}", [1, 2, 3, 4]),
        (loop(4), f"{loop(2, 'L 4 4 # low;R')};{loop(2, 'L 4 4 # high;T')}", [1, 2, 3, 4]),
        (f"{loop(4)};L 4 2", f"{loop(2)};{loop(3)};L 4 2", [1, 2, 3, 4, 0, 5]),
        (f"{loop(5)};R;L 4 4", f"{loop(2)};DO 0.1;{loop(2)};R;L 4 4", [1, 2, 3, 4, 6]),
        (loop(4), f"L 4 4;T;DO 0.1;{loop(3)}", [1, 2, 3, 4]),
        (loop(3), f"{loop(2)};DO 0.1;L 4 4;T", [1, 2, 3]),
        (loop(3), "L 4 4;T;DO 0.1;L 4 4;T;L 4 4;T", [1, 2, 3]),
        (f"{loop(2)};DO 0.1;{loop(2)}", loop(4), [1, 2, 3, 4]),
        (f"{loop(4)};DO 0.1", f"{loop(2)};DO 0.1;{loop(2)}", [1, 2, 3, 4]),
        (f"{loop(4)};{loop(2)}", f"{loop(2)};R;{loop(2)};{loop(2)}", [1, 2, 3, 4, 5, 6]),
        (loop(4), loop(2, "L 4 4;T;L 4 4;T"), [1, 2, 3, 4]),
        (loop(2, f"{loop(4)};R"), loop(2, f"{loop(2)};SH;{loop(2)};R"), [1, 2, 3, 4, 5, 6, 7, 8]),
        (loop(3, "L 4 4;T;L 4 4"), f"{loop(1, 'L 4 4;T;L 4 4')};R;{loop(2, 'L 4 4;T;L 4 4')}", [1, 2, 3, 4, 5, 6]),
        (loop(4), f"{loop(2)};{loop(2, 'L 4 4;T;L 4 4;R')}", [1, 2, 3, 0, 4, 0]),
        (f".def X;L 4 4;.end;{loop(4, 'X')}", f".def X;L 4 4;.end;{loop(2, 'X')};R;{loop(2, 'X')}", [1, 2, 3, 4]),
        ("RES 1 1 4;L 4 4;SKIP 0 2", "RES 1 1 2;L 4 4;SKIP 0 2;R;RES 1 1 2;L 4 4;SKIP 0 2", [1, 2, 3, 4]),
        (loop(4), f"{loop(2, '@a L 4 4')};R;{loop(2, '@b L 4 4')}", [1, 2, 3, 4]),
        (f"{loop(2)};DO 0.1;{loop(3)}", f"{loop(3)};DO 0.1;L 4 4;T;DO 0.1;{loop(1)}", [1, 2, 3, 4, 5]),
        # These are no splits.
        (loop(2), f"{loop(3)};R;{loop(2)}", [0, 0, 0, 1, 2]),
        (loop(2), f"{loop(2)};R;{loop(3)}", [1, 2, 0, 0, 0]),
        (loop(4), loop(2, "L 4 4;T;L 4 4;R"), [1, 0, 2, 0]),
        (f"{loop(3)};R;L 4 4;SH", f"{loop(2)};R;L 4 4;SH;L 4 4", [1, 2, 4, 0]),
        (f"{loop(2)};R;L 4 4", f"{loop(3)};R", [1, 2, 0]),
        (f"{loop(3)};R;{loop(1)}", f"{loop(2)};R;{loop(2)}", [1, 2, 4, 0]),
        (loop(4, "@a L 4 4"), f"{loop(2, 'L 4 4')};{loop(2, '@a L 4 4')}", [0, 0, 1, 2]),
    ],
)
def test_rounds_keep_their_weights_when_loops_are_split_or_joined(old, new, expected):
    assert origins(old, new) == expected


@settings(max_examples=60, deadline=None)
@given(st.data())
def test_any_division_of_the_same_rounds_keeps_them_in_order(data):
    body = data.draw(st.sampled_from(["L 4 4", "L 4 4;T", "L 4 4;T;L 4 4;R", "TR 4 8 2 0 0"]))

    def divided():
        cuts = [0, *sorted(data.draw(st.sets(st.integers(1, 5), max_size=3))), 6]
        return [loop(end - start, body) for start, end in itertools.pairwise(cuts)]

    old, new = divided(), divided()
    assume(len(old) != len(new))
    between = data.draw(st.sampled_from([";", ";DO 0.1;"]))
    numbers = origins(";".join(old), between.join(new))
    assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize(
    ("old", "new", "lost", "count"),
    [
        ("RO 0 2 1 3;@a GRU 4 4 2", "RO 0 2 1 3;@a GRU 4 4 1", "weight_ih_l1", 120),
        ("RO 0 2 1 3;@a LSTM 4 4 1 1", "RO 0 2 1 3;@a LSTM 4 4", "weight_ih_l0_reverse", 160),
        ("@a L 4 4", "@a L 4 4 0", "bias", 4),
        (".let B 1;L 4 4 B", ".let B 0;L 4 4 B", "bias", 4),
        ("@a L 4 4 0;@b L 4 4", "@a L 4 4 0;@b L 4 4 tie=@a", "weight", 16),
    ],
)
def test_a_layer_that_loses_some_weights_is_reported(old, new, lost, count, tmp_path):
    model = numbered(old)
    model.save(tmp_path / "old")
    (tmp_path / "new.arch").write_text(new.replace(";", "\n"))
    command = "edit", tmp_path / "old", tmp_path / "new.arch", "-o", tmp_path / "new", "--overwrite"
    assert f"dropped         1 layer, {count} parameters" in core_here(*command).stdout
    changes = json.loads(core_here(*command, "--json").stdout)
    [dropped] = changes["dropped"]
    assert any(name.endswith(lost) for name in dropped["only"])
    assert sum(step["params"] for step in changes["kept"]) + count == model.report.params
    with pytest.warns(layerline.RebuildNote, match="only its"):
        layerline.rebuild(model, tmp_path / "new.arch")


DEEP = ".let LAYERS 2\n.let P 0.1\n.for i LAYERS\n  L 4 4\n  DO P\n.end\n"


@pytest.fixture
def deep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layerline.build(layerline.parse(DEEP, input=INPUT, variables={"layers": 3, "P": 0.2})).save("model")
    return tmp_path


@pytest.mark.parametrize(
    ("line", "options", "rounds"),
    [
        (".let LAYERS 5", (), 5),
        (".LET layers  2  # as it was", (), 3),
        (".let LAYERS 5", ("--set", "LAYERS=4"), 4),
        ("", (), 3),
    ],
)
def test_an_edited_let_replaces_the_saved_value(line, options, rounds, deep):
    (deep / "new.arch").write_text(DEEP.replace(".let LAYERS 2", line))
    assert "P stays 0.2" in core_here("edit", "model", "new.arch", "-o", "new", *options).stderr
    layers = layerline.load("new").architecture.layers
    assert (len(layers), layers[1].p) == (2 * rounds, 0.2)


def test_a_let_that_is_edited_inside_the_folder_counts(deep):
    (deep / "model" / "network.arch").write_text(DEEP.replace("0.1", "0.4"))
    assert [layer.p for layer in layerline.load("model").architecture.layers[1::2]] == [0.4] * 3
    (deep / "model" / "network.arch").write_text(DEEP.replace("LAYERS 2", "LAYERS 4"))
    with pytest.raises(layerline.Error, match=r"(?s)do not fit.*to core edit"):
        layerline.load("model")


def test_setting_an_unknown_variable_is_refused(deep):
    (deep / "new.arch").write_text(DEEP)
    assert (
        "no variable LAYRES" in core_here("edit", "model", "new.arch", "-o", "new", "--set=LAYRES=4", status=1).stderr
    )


def test_an_overridden_input_line_stays_so_until_it_is_edited(tmp_path):
    model = layerline.build(layerline.parse(".input 4,9,B,1\nL 4 4", input=INPUT))
    for line, expected in ((".input 4,9,B,1", (4, "T", "B", 1)), (".input 4,7,B,1", (4, 7, "B", 1))):
        (tmp_path / "new.arch").write_text(f"{line}\nL 4 4\nT")
        assert layerline.rebuild(model, tmp_path / "new.arch").architecture.input == expected


@settings(max_examples=60)
@given(st.data())
def test_lines_that_can_be_told_apart_keep_their_own_weights_whatever_is_done(data):
    forms = ["@n{} L 4 4", "L 4 4  # {}", "TR 4 {} 1 0 0"]
    lines = {number: data.draw(st.sampled_from(forms)).format(number) for number in range(1, 12)}
    kept = data.draw(st.lists(st.sampled_from(range(1, 12)), min_size=1, unique=True))
    # A line whose comment alone has changed is still that line, so no new one differs from an old one only in that.
    lines |= {number: f"@n{number} L 4 4" if number % 2 else f"TR 4 {number} 1 0 0" for number in range(9, 12)}
    old = ";".join(lines[number] for number in range(1, 9))
    found = origins(old, ";".join(lines[number] for number in kept))
    for number, origin in zip(kept, found, strict=True):
        assert origin == number or (number > 8 and origin == 0)


def test_a_choice_between_equal_lines_is_reported():
    model = numbered("L 4 4;T;L 4 4;R;L 4 4;ELU")
    changes = layerline.rebuild(model, layerline.parse("L 4 4\nT\nL 4 4\nELU")).changes
    assert [step.line for step in changes.unsure] == [3]


def test_it_says_what_it_did_and_leaves_the_model_alone():
    model = numbered("L 4 4;L 4 4;L 4 3").double().eval()
    model.tokens, model.settings = list("abc"), {"note": [1]}
    with pytest.warns(layerline.RebuildNote) as caught:
        new = layerline.rebuild(model, layerline.parse("L 4 4\nBN 4 0\nL 4 3"))
    text = str(caught[0].message)
    assert "kept            2 layers, 35 parameters" in text and "line 2: BN 4 0" in text and "@names" in text
    assert (new.tokens, new.settings, new.training) == (model.tokens, model.settings, False)
    assert {own.dtype for own in new.parameters()} == {torch.float64}
    assert not {own.data_ptr() for own in new.parameters()} & {own.data_ptr() for own in model.parameters()}


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = layerline.build(layerline.parse("RO 1 0 3 2\nL NFEAT D\nL D 3", nfeat=5, variables={"D": 6})).eval()
    model.save("model")
    (tmp_path / "new.arch").write_text("RO 1 0 3 2\nDO 0.5\nL NFEAT D\nL D 3\n")
    assert "kept            2 layers" in core_here("edit", "model", "new.arch", "-o", "new").stdout
    x = torch.randn(1, 4, 5)
    assert_matches(layerline.load("new").encode(x)[0], model.encode(x)[0])
    assert "already exists" in core_here("edit", "model", "new.arch", "-o", "new", status=1).stderr
    assert "destroy" in core_here("edit", "model", "new.arch", "-o", "model", "--overwrite", status=1).stderr
    wider = json.loads(core_here("edit", "model", "new.arch", "-o", "wider", "--set", "D=7", "--json").stdout)
    assert [[own["line"] for own in wider[key]] for key in ("kept", "fresh", "dropped")] == [[], [3, 4], [2, 3]]
