"""For each check of the kit, a layer with that fault."""

import json

import attrs
import pytest
import torch
from torch.nn import functional

import layerline
from layerline import TIME, Reach, Window
from layerline.testing import assert_conforms, check_layer, check_plugin
from layerline_plugins import speech
from support import core_here


class Function(torch.nn.Module):
    def __init__(self, function, weights):
        super().__init__()
        self.function = function
        self.weight = torch.nn.Parameter(torch.ones(weights)) if weights else None
        self.noise = torch.rand(())

    def forward(self, x):
        return self.function(self, x)


class Centring(torch.nn.Module):
    def forward(self, x, frames=None):
        return x - x.mean(3, keepdim=True)


def faulty(function=lambda self, x: x, *, weights=0, stated=None, module=None, **rules):
    namespace = {
        "__doc__": "A layer under test.",
        "token": "TRY",
        "build": lambda self: module() if module else Function(function, weights),
        "parameter_count": lambda self: weights if stated is None else stated,
    }
    return attrs.frozen(type("Try", (layerline.Pointwise,), namespace | rules))


def failures(layer, backends=()):
    return {
        finding.check: finding.message
        for finding in check_layer(layer, backends=backends)
        if finding.outcome == "failed"
    }


def delayed(self, x):
    return x + functional.pad(x, (2, 0))[..., :-2]


def reaching(reach):
    return lambda self, x: reach


FAULTS = {
    "no summary": ("summary", "docstring", faulty(__doc__="")),
    "no example": ("examples", "TRY size", faulty(__annotations__={"size": int})),
    "bad example": ("line", "does not parse", faulty(examples=("TRY 1",))),
    "another's example": ("line", "does not use TRY", faulty(examples=("R",))),
    "prints otherwise": (
        "line",
        "prints as `TRY 4`",
        faulty(__annotations__={"size": int}, size=attrs.field(converter=lambda n: 2 * n), examples=("TRY 2",)),
    ),
    "never runs": ("line", "ZeroDivisionError", faulty(lambda self, x: 1 / 0)),
    "wrong shape": ("shape", "the module gives", faulty(lambda self, x: x[..., 1:])),
    "wrong count": (
        "parameter count",
        "states 2, and the module has 1",
        faulty(lambda self, x: x * self.weight, weights=1, stated=2),
    ),
    "reach too short": ("reach", "Window(3, 1, pad=(2, ...))", faulty(delayed)),
    "reach too long": ("reach", "return Reach.frame()", faulty(reach=reaching(Reach.windowed(Window(3, pad=1))))),
    "reach on the wrong side": (
        "reach",
        "from -2 to +0",
        faulty(delayed, reach=reaching(Reach.windowed(Window(3, pad=1)))),
    ),
    "stride not stated": (
        "reach",
        "one frame for every 2",
        faulty(lambda self, x: x[..., ::2], output=lambda self, x: x.windowed(TIME, Window(1, 2))),
    ),
    "reads the future": ("reach", "only the past", faulty(module=Centring, reach=reaching(Reach.past("sums")))),
    "detached": (
        "gradients",
        "no gradient reaches weight",
        faulty(lambda self, x: x * self.weight.detach(), weights=1),
    ),
    "infinite slope": (
        "gradients",
        "not finite",
        faulty(lambda self, x: x + (self.weight - self.weight).sqrt(), weights=1),
    ),
    "random": ("evaluation", "self.training", faulty(lambda self, x: functional.dropout(x, 0.5))),
    "in place": ("evaluation", "changes its input", faulty(lambda self, x: x.relu_())),
    "sees padding": (
        "padded batch",
        "frames.filled",
        faulty(module=Centring, reach=reaching(Reach.utterance("centres"))),
    ),
    "mixes rows": ("padded batch", "rows of a batch apart", faulty(lambda self, x: x + x.mean(0, keepdim=True))),
    "unsaved state": ("save and load", "register_buffer", faulty(lambda self, x: x + self.noise)),
    "hidden position": ("streaming", "Reach.position()", faulty(lambda self, x: x + torch.arange(x.shape[3]))),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_the_kit_finds(fault):
    check, advice, layer = FAULTS[fault]
    found = failures(layer)
    assert advice in found.get(check, ""), found


def test_the_kit_finds_a_branch_on_a_value():
    layer = faulty(lambda self, x: x if x.isfinite().all() else -x, reach=reaching(Reach.unknown()))
    assert list(failures(layer, ["numpy"])) == ["backend numpy"]


def test_a_right_layer_passes_and_a_wrong_one_raises():
    assert_conforms(faulty(delayed, reach=reaching(Reach.windowed(Window(3, pad=(2, 0))))), backends=["numpy"])
    with pytest.raises(AssertionError, match="TRY: reach failed"):
        assert_conforms(faulty(delayed), backends=())


def test_an_unknown_plugin_is_an_error():
    with pytest.raises(layerline.Error, match="no plugin called standart"):
        check_plugin("standart")


@pytest.mark.parametrize("plugin", ["standard", "contrib", "readers", "speech", "training", "hub", "flags"])
@pytest.mark.slow
def test_all_that_ships_passes(plugin):
    findings = list(check_plugin(plugin, backends=()))
    assert [str(finding) for finding in findings if finding.outcome == "failed"] == []
    assert {finding.check for finding in findings if finding.outcome == "skipped"} <= {
        "streaming",
        "many callers",
        "reordering",
    }


@pytest.mark.parametrize(
    "function",
    [lambda self, x: x * torch.ones(x.shape), lambda self, x: x + torch.zeros(x.shape) if self.training else x],
)
def test_a_tensor_that_is_made_on_the_cpu_is_found(function):
    (finding,) = [own for own in check_layer(faulty(function), backends=()) if own.outcome == "failed"]
    assert finding.check == "device" and "device=x.device" in finding.message


def running_sum(self, x):
    """Along axis 1, where `L` has time."""
    return x.cumsum(2)


def past_on_axis_1(self, x):
    return Reach.past("sums") if x.time == 1 else x.reach_across([1], "sums")


@pytest.mark.parametrize("examples", [(), ("TRY  # input T,8,1,B",)])
def test_a_reach_that_is_wrong_in_one_layout_fails_with_advice_that_holds(examples):
    message = failures(faulty(running_sum, examples=examples))["reach"]
    assert message.startswith("on (8, T, B, ")
    assert message.endswith("return Reach.past(reason) if x.time == 1 else x.reach_across([1], reason)")
    findings = check_layer(faulty(running_sum, examples=examples, reach=past_on_axis_1), backends=())
    assert {finding.outcome for finding in findings if finding.check not in ("listing", "state")} == {"passed"}


def test_a_right_running_sum_passes_in_its_layout_and_the_others_are_named():
    findings = {f.check: f for f in check_layer(faulty(running_sum, reach=reaching(Reach.past("sums"))), backends=())}
    assert [name for name, finding in findings.items() if finding.outcome == "failed"] == ["state"]
    assert (findings["line"].message, findings["streaming"].outcome) == ("on (8, T, B, 3)", "passed")
    assert "(T, 3, 8, B) and (8, B, T, 3)" in findings["other layouts"].message


@pytest.mark.parametrize(
    ("check", "time", "function"),
    [
        ("reach", "(8, B, T, 3)", lambda self, x: x.cumsum(1) if x.shape[1] > 8 else x),
        ("streaming", "(8, T, B, 3)", lambda self, x: x + torch.arange(x.shape[2], device=x.device)[:, None]),
    ],
)
def test_a_fault_in_any_layout_is_found(check, time, function):
    assert failures(faulty(function))[check].startswith(f"on {time}")


def test_the_command_says_which_inputs_it_tried():
    assert "MOE 8 12 3 2  on (8, T, B, 1)\n" in core_here("check-plugin", "contrib", "--no-backends").stdout


class RunningSum(torch.nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.total, self.fault = layerline.Carried(), fault

    def forward(self, x, state=None):
        y = self.total.read(state, torch.zeros_like(x[0, :, :1])) + x[0].cumsum(1)
        positions = layerline.positions_of(state, x.shape[2], x.device)
        if self.fault == "one position for all rows":
            positions = positions[:1]
        if self.fault == "reads a value" and state is not None and state.position.max() > 1000:
            raise ValueError("too long")
        if self.fault != "never writes":
            self.total.write(state, y[:, -1:].transpose(0, 1) if self.fault == "batch not first" else y[:, -1:])
        return (y / (positions[:, :, None] + 1))[None]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (None, []),
        ("never writes", ["streaming", "many callers", "reordering", "backend numpy"]),
        ("one position for all rows", ["many callers"]),
        ("batch not first", ["many callers", "reordering", "backend numpy"]),
        ("reads a value", ["backend numpy"]),
    ],
)
def test_the_kit_checks_a_layers_state(fault, expected):
    rules = {"reach": reaching(Reach.past("sums")), "output": lambda self, x: x.expect_sequence(8)}
    assert list(failures(faulty(module=lambda: RunningSum(fault), **rules), ["numpy"])) == expected


class Padding(speech.FrontEnd):
    nfeat, framewise = 1, True

    def forward(self, samples):
        padded = functional.pad(samples[:, None] * torch.ones(1), (self.window // 2, self.window // 2))
        return functional.conv1d(padded, padded.new_ones(1, 1, self.window), stride=self.hop).mT


class Shifted(speech.Segmenter):
    def pieces(self, blocks):
        yield from ((1, block) for block in blocks)


class WithPadding(speech.Loss):
    def unscaled(self, emissions, lengths, targets, target_lengths):
        return emissions.square().sum((1, 2))


@pytest.mark.parametrize(
    ("kind", "target", "expected"),
    [
        ("front_ends", Padding, ["frames", "streaming", "device"]),
        ("segmenters", Shifted, ["pieces"]),
        ("losses", WithPadding, ["loss"]),
        ("hub_families", lambda repository: repository.config.raw("size") + 1, ["refusal"]),
    ],
)
def test_the_kit_checks_the_other_registries(kind, target, expected, plugins):
    plugins.register(layerline.Entry("mine", target, "One under test."), kind)
    findings = check_plugin("local", backends=(), plugins=plugins)
    assert [finding.check for finding in findings if finding.outcome == "failed"] == expected


@pytest.mark.parametrize("kind", ["families", "losses", "front-ends", "segmenters", "tasks"])
def test_each_registry_can_be_listed(kind):
    assert all(
        {"name", "summary", "plugin"} <= row.keys()
        for row in json.loads(core_here("list", kind, "--json").stdout) or [{}]
    )
