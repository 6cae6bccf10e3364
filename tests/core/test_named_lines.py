"""A model with named lines: paths, taps, tied weights, and further inputs."""

import copy
import pickle
import weakref

import attrs
import pytest
import safetensors.torch
import torch

import gallery_modules as plain
import layerline
from layerline import Block, Join, Layer, Reach, Reference
from layerline.testing import assert_conforms
from support import assert_matches

TEXT = """\
.def BLOCK d
  @norm LN 0 size=d
  @att MHA d 2 causal=1
  ADD @in
.end
@tokens E 8 11
.for i 3
  @block BLOCK 8
.end
@head L 8 11 tie=@tokens
"""
DECODER = """\
.input @memory 6,S,B,1
.input @speaker 1,B,1,1
.input @pitch 1,T,B,1
.input 8,T,B,1
FROM @memory
@keys L 6 8
FROM @speaker
@voice E 8 3
FROM @in
ADD @voice
CAT 0 @pitch
L _ 8
MHA 8 2 causal=1
MHA 8 2 memory=@keys
"""


def built(text, **options):
    return layerline.build(layerline.parse(text, **options)).eval()


def test_paths_lead_to_modules_and_name_the_weights():
    model = built(TEXT)
    assert model["block[1].att"] is model["@Block[1].ATT"] is model.layers.block_1.att
    assert "block[2]" in model and "block[3]" not in model
    with pytest.raises(KeyError, match=r"no line at block\[1\].atn; the closest .* block\[1\].att"):
        model["block[1].atn"]
    edited = built(TEXT.replace("  @att", "  DO 0.1\n  @att").replace("@tokens E", "V 0 0 1 1\n@tokens E"))
    assert list(edited.state_dict()) == list(model.state_dict())
    assert "layers.block_2.att.query.weight" in model.state_dict()
    x = torch.randn(1, 2, 5, 8)
    assert_matches(model["block[0]"](x), x + model["block[0].att"](model["block[0].norm"](x)))


def test_a_name_in_a_residual_block_keeps_its_weights_names():
    text = "RES 2 1\n@inner L 8 8\nT\nSKIP 0 3"
    assert list(built(text, input="8,T,B,1").state_dict()) == list(built(f"R\n{text}", input="8,T,B,1").state_dict())


def test_any_name_will_do_for_a_line(tmp_path):
    graph = built("T", nfeat=1).layers
    names = [name for name in dir(graph) if name[0].isalpha() and name.islower() and name != "t_0"]
    model = built("L 2 2\n@l_0 L 2 2\n" + "".join(f"@{name} L 2 2\n" for name in names), input="2,T,B,1")
    assert all(isinstance(model[name], torch.nn.Linear) for name in [*names, "l_0"])
    model.save(tmp_path / "model")
    x = torch.randn(1, 1, 3, 2)
    assert_matches(layerline.load(tmp_path / "model")(x), model(x))


def test_taps_are_what_encode_gives_for_the_network_up_to_there():
    model, ids, lengths = built(TEXT), torch.randint(11, (3, 9)), [9, 2, 5]
    with pytest.warns(layerline.RebuildNote):
        shorter = layerline.rebuild(model, layerline.parse(TEXT.replace("i 3", "i 2").partition("@head")[0]))
    taps = model.taps(ids, lengths, ["block[1]", "head", "block[0].att"])
    for path, whole in (("block[1]", shorter), ("head", model)):
        assert_matches(taps[path][0], whole.encode(ids, lengths)[0])
    values, own = taps["block[0].att"]
    assert own.tolist() == lengths and not values[1, 2:].any() and values.requires_grad


def test_a_named_output_is_freed_after_its_last_reader():
    model, outputs, alive = built(".for i 6\n@a T\nR\nADD @a\n.end\n@last T", nfeat=2), [], []
    for index in range(6):
        model[f"a[{index}]"].register_forward_hook(lambda module, x, y: outputs.append(weakref.ref(y)))
    model["last"].register_forward_hook(lambda *_: alive.extend(own for own in outputs if own() is not None))
    model(torch.randn(1, 1, 2, 3))
    assert len(outputs) == 6 and not alive


def test_tied_weights_are_counted_and_saved_once(tmp_path):
    model, ids = built(TEXT), torch.randint(11, (2, 4))
    assert model.report.params == sum(own.numel() for own in model.parameters()) == 88 + 3 * (16 + 288) + 11
    model.save(tmp_path / "model")
    saved = safetensors.torch.load_file(tmp_path / "model" / "weights.safetensors")
    assert sum(own.numel() for own in saved.values()) == model.report.params
    copies = [
        layerline.load(tmp_path / "model"),
        layerline.build(model.architecture, weights=model.state_dict()),
        layerline.rebuild(model, model.architecture),
        copy.deepcopy(model).double().float(),
        pickle.loads(pickle.dumps(model)),
    ]
    for twin in copies:
        assert twin["head"].weight is twin["tokens"].weight
        assert_matches(twin.encode(ids)[0], model.encode(ids)[0])


def test_a_block_can_be_tied_to_another():
    model = built(
        TEXT.replace("  @block BLOCK 8", ".if i\n@block BLOCK 8 tie=@block[i-1]\n.else\n@block BLOCK 8\n.end")
    )
    assert model["block[2].att"].key.bias is model["block[0].att"].key.bias
    assert model.report.params == sum(own.numel() for own in model.parameters()) == 88 + 16 + 288 + 11


def test_weights_that_are_no_longer_tied_are_refused(tmp_path):
    model = built(TEXT)
    model["head"].weight = torch.nn.Parameter(torch.zeros(11, 8))
    with pytest.raises(layerline.Error, match=r"head\.weight is no longer layers\.tokens\.weight"):
        model.save(tmp_path / "model")
    with pytest.raises(layerline.Error, match=r"is tied to layers\.tokens\.weight"):
        layerline.build(model.architecture, weights=model.state_dict())


def decoder_rows(frames, memory):
    inputs = {"memory": torch.randn(memory, 6), "speaker": torch.randint(3, (1, 1)), "pitch": torch.randn(frames, 1)}
    return torch.randn(frames, 8), inputs


def test_further_inputs_in_a_padded_batch_equal_single_rows():
    model, sizes = built(DECODER), [(7, 2), (3, 9), (7, 5)]
    rows = [decoder_rows(*own) for own in sizes]

    def padded(tensors):
        return torch.nn.utils.rnn.pad_sequence(tensors, True, torch.nan if tensors[0].is_floating_point() else 0)

    inputs = {name: padded([own[name] for _, own in rows]) for name in rows[0][1]}
    inputs["memory"] = inputs["memory"], [memory for _, memory in sizes]
    batch, _ = model.encode(padded([x for x, _ in rows]), [frames for frames, _ in sizes], inputs=inputs)
    for y, (x, own) in zip(batch, rows, strict=True):
        assert_matches(y[: len(x)], model(x[None, None], inputs={name: own[name][None, None] for name in own})[0, 0])


def test_a_stream_takes_a_memory_whole_and_other_inputs_in_chunks():
    model, (x, inputs) = built(DECODER), decoder_rows(9, 4)
    stream = layerline.stream(model, {name: inputs[name] for name in ("memory", "speaker")})
    for _ in range(2):
        chunks = [stream.push(a, {"pitch": b}) for a, b in zip(x.split(2), inputs["pitch"].split(2), strict=True)]
        whole, _ = model.encode(x[None], inputs={name: own[None] for name, own in inputs.items()})
        assert_matches(torch.cat([*chunks, stream.finish()]), whole[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pitch": None}, "also needs the input pitch"),
        ({"other": torch.zeros(1)}, "no further input other"),
        ({"pitch": torch.zeros(1, 1, 4, 1)}, r"pitch must be \(1, 5, 1, 1\)"),
        ({"memory": torch.zeros(1, 1, 4, 7)}, r"memory must be \(6, 4, 1, 1\)"),
        ({"speaker": torch.zeros(1, 1, 1, 1)}, "speaker must hold integers"),
    ],
)
def test_wrong_further_inputs_are_refused(change, message):
    x, inputs = decoder_rows(5, 3)
    inputs = {name: own[None, None] for name, own in inputs.items()} | change
    with pytest.raises(layerline.InputError, match=message):
        built(DECODER)(x[None, None], inputs={name: own for name, own in inputs.items() if own is not None})


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_to_a_memory_is_pytorchs(causal):
    model = built(f".input @m 8,S,B,1\nMHA 8 2 memory=@m causal={causal}", input="8,T,B,1")
    reference, x, memory = plain.Attention(8, 2, causal), torch.randn(2, 5, 8), torch.randn(2, 7, 8)
    torch.nn.utils.vector_to_parameters(torch.nn.utils.parameters_to_vector(model.parameters()), reference.parameters())
    assert_matches(model.encode(x, inputs={"m": memory})[0], reference(x, memory))


def test_group_norm_is_pytorchs():
    model, x = built("@norm GN 3 6", input="T,4,6,B"), torch.randn(2, 6, 4, 5)
    weight, bias = (torch.nn.init.normal_(own) for own in model.parameters())
    assert_matches(model(x), torch.nn.functional.group_norm(x, 3, weight, bias))


def test_a_branch_that_cannot_stream_does_not_hold_back_the_main_output():
    model, x = built("MEAN 0\n@summary T\n.output @summary\nFROM @in\nR", nfeat=3), torch.randn(6, 3)
    stream = layerline.stream(model)
    assert_matches(torch.cat([stream.push(x), stream.finish()]), x.relu())


def test_a_fixed_input_crops_along_time_at_any_length():
    model = built("C 2 2 2 2 1\nUP 2\nADD @in crop=1", input="8,1,2,1")
    assert [model(torch.randn(1, 2, 1, n)).shape[3] for n in (1, 2, 7)] == [1, 2, 7]


@pytest.mark.skipif(torch.__version__ < "2.10", reason="in 2.7, torch.compile cannot read the fields of a join")
def test_a_network_with_names_compiles_as_one_graph():
    model, x = built("@a C 2 2 2 2 1\nUP 2\nADD @in crop=1\nMEAN 0", input="T,1,2,B"), torch.randn(2, 2, 1, 7)
    assert_matches(torch.compile(model, backend="eager", fullgraph=True)(x), model(x))


@attrs.frozen
class Larger(Join):
    """The larger of two."""

    token = "LARGER"
    examples = ("L 8 8\nLARGER @in",)
    other: Reference

    def combine(self, a, b):
        return torch.maximum(a, b)

    def reach(self, *inputs):
        return Reach.frame()


@attrs.frozen
class Doubled(Block):
    """The tensor beside its sum with another."""

    token = "DOUBLED"
    examples = ("L 8 8\nDOUBLED @in",)
    other: Reference

    def wire(self, x):
        return x.cat(0, x + x.named(self.other))


class Product(torch.nn.Module):
    def forward(self, a, b):
        return (a * b).sum(3, keepdim=True)


@attrs.frozen
class Dot(Layer):
    """A layer with two inputs that states nothing."""

    token = "DOT"
    examples = ("L 8 8\nDOT @in",)
    other: Reference

    def build(self):
        return Product()


@pytest.mark.parametrize(("layer", "width"), [(Larger, 8), (Doubled, 16), (Dot, 1)])
def test_a_stranger_writes_a_join(layer, width):
    assert_conforms(layer, backends=["numpy"])
    layerline.register(layer)
    assert built(layer.examples[0], input="8,T,B,1").report.output[0] == width
