"""Runners and streams leave the model as it is, whatever other threads do."""

import copy
import logging
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest
import torch

import layerline
from support import assert_matches

TEXT = "V -1 1 NFEAT 0\nC 8 16 3 1 1\nBN 16 2\nDO 0.5\nRO 2 3 0 1\nPC f64\nGRU 16 16\nPC f32\nDO 0.5\nL 16 5"


class Closure(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.function = lambda x: torch.nn.functional.dropout(x, 0.5, self.training)

    def forward(self, x):
        return self.function(x)


def built(text=TEXT):
    return layerline.build(layerline.parse(text, nfeat=8))


def in_threads(*functions):
    with ThreadPoolExecutor(len(functions)) as pool:
        return [future.result() for future in [pool.submit(function) for function in functions]]


def test_threads_share_a_runner_and_streams_of_a_model_in_training_mode():
    @attrs.frozen
    class Hidden(layerline.Pointwise):
        token = "CLOSURE"

        def build(self):
            return Closure()

    layerline.register(Hidden)
    model, features = built(f"{TEXT}\nCLOSURE"), torch.randn(30, 8)
    expected, state = model.eval().encode(features[None])[0][0], copy.deepcopy(model.state_dict())
    run = layerline.compile(model.train())

    def running():
        for _ in range(40):
            assert_matches(run.rows(features), expected)

    def streaming():
        stream = layerline.stream(model)
        for _ in range(10):
            assert_matches(torch.cat([*map(stream.push, features.split(4)), stream.finish()]), expected)

    in_threads(running, running, running, streaming, streaming)
    assert all(module.training for module in model.modules())
    assert all(torch.equal(state[name], tensor) for name, tensor in model.state_dict().items())


def test_a_model_stays_in_training_mode_while_its_runner_works():
    model, modes = built(), []
    model.layers.do_3.register_forward_hook(lambda *_: modes.append(model.layers.do_3.training))
    layerline.compile(model).rows(torch.randn(9, 8))
    assert modes == [True]


def capturing(*actions):
    """Capture a network whose layers each call one of the functions while they are traced."""

    class Calling(torch.nn.Module):
        def __init__(self, index):
            super().__init__()
            self.index = index

        def forward(self, x):
            actions[self.index]()
            return x + 1

    @attrs.frozen
    class Call(layerline.Pointwise):
        token = "CALL"
        index: int

        def build(self):
            return Calling(self.index)

    plugins = layerline.Plugins()
    plugins.register(Call)
    text = "".join(f"CALL {index}\n" for index in range(len(actions)))
    layerline.capture(layerline.build(layerline.parse(text, nfeat=8, plugins=plugins)))


def test_capturing_silences_its_own_thread_alone(caplog, capsys, recwarn):
    def speak(who):
        logging.getLogger("host" if who == "host" else "torch.export").warning(f"log of the {who}")
        warnings.warn(f"warning of the {who}", stacklevel=1)
        print(f"line of the {who}", file=sys.stderr)

    capturing(lambda: (in_threads(lambda: speak("host")), speak("exporter")))
    heard = [caplog.text, capsys.readouterr().err, " ".join(str(warning.message) for warning in recwarn)]
    assert [("of the host" in text, "of the exporter" in text) for text in heard] == [(True, False)] * 3


def test_another_model_runs_between_the_layers_of_a_capture():
    run, features, seen = layerline.compile(built()), torch.randn(30, 8), []
    outputs = []
    caller = threading.Thread(target=lambda: outputs.append(run.rows(features)))
    capturing(lambda: (caller.start(), caller.join(1)), lambda: seen.append(caller.join(10) or len(outputs)))
    assert seen == [1]
    assert_matches(outputs[0], run.rows(features))


@pytest.mark.slow
def test_threads_compile_at_once_while_another_runs():
    model, features, done = built(), torch.randn(30, 8), []
    run = layerline.compile(model)
    expected = run.rows(features)

    def compiling(own):
        try:
            return layerline.compile(own, "numpy").rows(features)
        finally:
            done.append(True)

    def running():
        while len(done) < 3:
            assert_matches(run.rows(features), expected)
        return expected

    other = copy.deepcopy(model)
    for found in in_threads(lambda: compiling(model), lambda: compiling(model), lambda: compiling(other), running):
        assert_matches(found, expected)
