"""Whatever the network, what the checker states is what the model does."""

import itertools
import math
import random
import re
import tempfile
import warnings
from fractions import Fraction

import pytest
import torch
from hypothesis import assume, given, settings, strategies as st

import layerline
from support import STEPPING_BACKENDS, assert_matches, core_here, run_exported_step

NFEAT = 4


@st.composite
def networks(draw, streaming=False):
    """Text in which every step starts and ends with the layout (time, 1, channels, batch)."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    blocks, lines, size, numbers = [], ["V -1 1 NFEAT 0"], NFEAT, itertools.count()
    sequence, recurrent = "RO 2 0 3 1\n{}\nRO 1 3 0 2", "RO 2 3 0 1\n{}\nRO 2 3 0 1"

    def branch(size, depth):
        """Lines that keep the channels and the rate of frames, but may change the length and the delay."""
        kernel, stride, n = pick(1, 2, 3, 4), pick(2, 3), next(numbers)
        kinds = [
            lambda: f"C _ {size} {kernel} 1 {pick(0, 1, 2, -1)} {pick(1, 2)}",
            lambda: f"PD 0 {kernel} {pick(0, 1)}\nC {size} {size} {kernel} 1\nT",
            lambda: sequence.format(f"MHA _ {pick(1, 2)} causal={1 if streaming else pick(0, 1)}"),
            lambda: pick("SCALE -0.5", "FROM", "LN 2 size=_", "T" if streaming else "GN 2 _"),
        ]
        if depth:
            kinds += [
                lambda: f"C _ {size} {kernel} {stride} {pick(0, 1, 2)}\n{branch(size, depth - 1)}\nUP {stride}",
                lambda: f"UP {stride}\n{branch(size, depth - 1)}\nC _ {size} {kernel} {stride} {pick(0, 1)}",
                lambda: joined(size, depth - 1),
                lambda: used(size, depth - 1),
                lambda: f".for i{n} {pick(1, 2)}\n{branch(size, depth - 1)}\nC _ {size} 1+i{n}*2 1 -1\n.end",
                lambda: f".for i 3\n@r{n} C _ {size} 2 1\n.if i\nADD @r{n}[i-1] crop=1\n.end\n.end",
            ]
        return pick(*kinds)()

    def joined(size, depth):
        n = next(numbers)
        joins = [
            f"ADD @b{n} crop=1",
            f"ADD @b{n} @a{n} crop=1",
            f"MEAN 2\nMUL @b{n} crop=1",
            f"CAT 2 @b{n} crop=1\nC _ {2 * size} 1 1\nSLICE 2 1 {size + 1}",
        ]
        if not streaming:
            joins += [f"MEAN 0\nMUL @b{n}", f"MEAN 0 2\nADD @b{n}"]
        return f"@a{n} FROM\n{branch(size, depth)}\n@b{n} FROM\nFROM @a{n}\n{branch(size, depth)}\n{pick(*joins)}"

    def used(size, depth):
        body, n = branch(size, depth), next(numbers)
        blocks.append(f".def B{n} d k=2\n{body}\nC d d k 1 k//2\nADD @in crop=1\n.end")
        return pick(f"B{n} {size}", f"@u{n} B{n} {size} 3\nB{n} {size} k=3 tie=@u{n}", f"RES 1 0 2\nB{n} {size}")

    def composed(size):
        n = next(numbers)
        if pick(*range(6)) > 1:
            return pick(branch, joined, used)(size, 2)
        if streaming or pick(0, 1):
            return f"UP {pick(2, 3)}"
        memory = f"@m{n} FROM\nRO 1 3 0 2\nC _ {size} 2 2 1\nRO 2 0 3 1\nMHA _ 1 memory=@m{n} causal={pick(0, 1)}"
        return pick(f"@c{n} FROM\nC _ {size} 2 2 1\nCAT 0 @c{n}", sequence.format(memory))

    for _ in range(draw(st.integers(1, 5))):
        if pick(True, False):
            lines.append(composed(size))
            continue
        out, kernel, stride = pick(2, 4, 6), pick(1, 2, 3, 4, 5), pick(1, 1, 2, 3)
        pad = pick(0, 1, 2) if streaming and stride > 1 else pick(0, 1, -1)
        whole = 0 if streaming else pick(0, 1)
        steps = [
            (f"C {size} {out} {kernel} {stride} {pad} {pick(1, 2)}", out),
            (f"WN 3 C {size} {2 * out} {kernel} {stride} {pad}\nGLU 2", out),
            (f"AC {size} {out} {5 if streaming else kernel} {min(stride, 2)} -1 {pick(0, 0.25, 0.5, 1)}", out),
            (f"{pick('M', 'A')} {kernel + 2} 1 {stride} 1 {pad}", size),
            (f"PD {pick(0, -1.5)} {pick(0, 1, 3)} {pick(0, 2)}", size),
            (f"TDS {size} {kernel} 1 0.1 5 {kernel // 2} {whole}", size),
            (pick("T", "SH", "ELU", "DO 0.3", "ACT gelu", f"BN {size} 2", "LSM 2", f"RMS {size} 2"), size),
            (pick("LN 0 1 2", "LN 0", f"SE {size}", "LSM 0") if whole else "PR", size),
            (f"RES 2 1 2\nC {size} {size} 3 1 -1\nT\nSKIP 0 3 0.7", size),
            (f"RES 1 1\nC {size} {out} 3 {stride} 1\nSKIPL 0 2 1\nC {size} {out} 1 {stride}", out),
            (sequence.format(f"L {size} {out}"), out),
            (sequence.format(pick(f"POSEMB {size} 500", f"SINPOSEMB {size}")), size),
            (sequence.format(f"TR {size} 6 1 {pick(0, 3, 50)} 0.1 0 1 {1 - whole}"), size),
            (sequence.format(f"ROPE {size} 6 1 0.1 {1 - whole}"), size),
            (sequence.format(f"CFR {size} 6 1 4 3 0.1" if whole and size > 2 else "HT"), size),
            (recurrent.format(f"{pick('RNN', 'GRU', 'LSTM')} {size} {out} {pick(1, 2)} {whole}"), out * (1 + whole)),
        ]
        text, size = pick(*steps)
        lines.append(text)
    return "\n".join([*blocks, *lines])


def built(text):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore", category=layerline.ArchitectureWarning):
        # In float64, a norm over two nearly equal values cannot blow rounding up into a mismatch.
        return layerline.build(layerline.parse(text, nfeat=NFEAT)).double().eval()


def alone(model, rows):
    return model(rows.T[None, None])[0, :, 0].T


@settings(max_examples=150)
@given(networks(), st.lists(st.integers(0, 25), min_size=2, max_size=4))
def test_shapes_counts_and_padded_batches(text, extra_lengths):
    model = built(text)
    report = model.report
    assert report.params == sum(parameter.numel() for parameter in model.parameters())
    assert not any("reaches no output" in warning.message for warning in report.diagnostics)
    assert layerline.parse(str(model.architecture)) == model.architecture

    lengths = [report.timing.shortest + extra for extra in extra_lengths]
    rows = torch.randn(len(lengths), max(lengths) + 1, NFEAT, dtype=torch.float64)
    for row, length in zip(rows, lengths, strict=True):
        row[length:] = torch.nan
    batch, new_lengths = model.encode(rows, lengths)
    for row, length, output, new_length in zip(rows, lengths, batch, new_lengths, strict=True):
        single = alone(model, row[:length])
        assert report.output.at(length, 1) == (len(single), 1, single.shape[1], 1)
        assert_matches(output[:new_length], single)
        assert not output[new_length:].any()
    if batch.requires_grad:
        batch.square().sum().backward()
        assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@settings(max_examples=100)
@given(networks(streaming=True), st.lists(st.integers(0, 9), min_size=1, max_size=8))
def test_any_chunks_stream_to_the_offline_result(text, sizes):
    model = built(text)
    sizes = [*sizes, model.report.timing.shortest]
    rows = torch.randn(sum(sizes), NFEAT, dtype=torch.float64)
    stream = layerline.stream(model)
    assert_matches(torch.cat([*map(stream.push, rows.split(sizes)), stream.finish()]), alone(model, rows))


def in_float32(text):
    """For a backend that captures. Norms over few channels would magnify its rounding, so they are left out."""
    model = built(re.sub(r"^(LN|RMS|TDS) .*", "T", text, flags=re.M)).float()
    exact = built(model.architecture.text)
    exact.load_state_dict(model.state_dict())
    return model, lambda rows: alone(exact, rows.double())


def examples_on(backend, test):
    """Capturing takes about a second for each network, so it gets fewer of them."""
    chunks = st.lists(st.integers(0, 9), min_size=2, max_size=6)
    settings(max_examples=60 if backend == "torch" else 25)(given(networks(streaming=True), chunks)(test))()


@pytest.mark.slow
@pytest.mark.parametrize("backend", STEPPING_BACKENDS)
def test_streams_alone_and_together_give_the_offline_result(backend):
    def test(text, sizes):
        (model, offline), draw = in_float32(text), random.Random(0)
        calls, sizes = layerline.streams(model, backend=backend), [*sizes, model.report.timing.shortest]
        utterances = torch.randn(4, sum(sizes), NFEAT)
        # Two callers have the same chunks, and so do the other two, and any may have to wait.
        waiting = {key: list(rows.split(sizes[:: 1 if key < 2 else -1])) for key, rows in enumerate(utterances)}
        outputs = {key: [] for key in waiting}
        while any(waiting.values()):
            chunks = {key: rest.pop(0) for key, rest in waiting.items() if rest and draw.random() < 0.8}
            for key, y in calls.push(chunks).items():
                outputs[key].append(y)
        for key, rows in enumerate(utterances):
            assert_matches(torch.cat([*outputs[key], calls.finish(key)]), offline(rows))
        single = [calls.push({"alone": chunk})["alone"] for chunk in utterances[0].split(sizes)]
        assert_matches(torch.cat([*single, calls.finish("alone")]), offline(utterances[0]))

    examples_on(backend, test)


@st.composite
def causal_networks(draw):
    """Text that gives a frame for each that it gets."""
    sequence, recurrent = "RO 2 0 3 1\n{}\nRO 1 3 0 2", "RO 2 3 0 1\n{}\nRO 2 3 0 1"
    steps = [
        "PD 0 2 0\nC 4 4 3 1",
        "AC 4 4 3 1 -1 0",
        "RES 2 1\nAC 4 4 3 1 -1 0\nT\nSKIP 0 3",
        *map(sequence.format, ("MHA 4 2 causal=1", "TR 4 6 1 3 0.1 0 1 1", "ROPE 4 6 1 0.1 1")),
        *map(sequence.format, ("POSEMB 4 99", "SINPOSEMB 4", "L 4 4\nT")),
        *map(recurrent.format, ("GRU 4 4 2", "LSTM 4 4", "RNN 4 4")),
    ]
    return "\n".join(["V -1 1 NFEAT 0", *draw(st.lists(st.sampled_from(steps), min_size=1, max_size=5))])


@pytest.mark.slow
@pytest.mark.parametrize("backend", STEPPING_BACKENDS)
def test_reordered_hypotheses_give_the_offline_result(backend):
    @settings(max_examples=60 if backend == "torch" else 15)
    @given(causal_networks(), st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=4), min_size=2, max_size=12))
    def test(text, orders):
        (model, offline), sequences = in_float32(text), torch.randn(2, 3, NFEAT)
        hypotheses = layerline.Hypotheses(model, backend=backend)
        hypotheses.push(sequences)
        for step, order in enumerate(orders):
            hypotheses.select(order := [row % len(sequences) for row in order])
            sequences = torch.cat([sequences[order], new := torch.randn(len(order), 1 + step % 3 * 4, NFEAT)], 1)
            expected = torch.stack([offline(rows)[-new.shape[1] :] for rows in sequences])
            assert_matches(hypotheses.push(new)[""], expected)

    test()


@pytest.mark.slow
def test_an_exported_step_gives_the_offline_result_in_plain_onnx_runtime():
    pytest.importorskip("onnxruntime")

    def test(text, sizes):
        model, offline = in_float32(text)
        sizes = [*filter(None, sizes), model.report.timing.shortest]
        utterances = torch.randn(2, sum(sizes), NFEAT)
        with tempfile.TemporaryDirectory() as folder:
            model.save(f"{folder}/model")
            core_here("export", f"{folder}/model", "--step", "-o", f"{folder}/step.onnx")
            y = run_exported_step(f"{folder}/step.onnx", utterances.numpy(), sizes)
        assert_matches(y, torch.stack(list(map(offline, utterances))))

    examples_on("onnxruntime", test)


@settings(max_examples=60)
@given(networks(streaming=True))
def test_the_reach_is_what_the_gradients_show(text):
    """The network is made linear, with positive weights, so that no gradient is zero by chance."""
    text = re.sub(r"^M ", "A ", re.sub(r"^(?:RNN|GRU|LSTM) (\d+) (\d+).*", r"L \1 \2", text, flags=re.M), flags=re.M)
    text = re.sub(r"^(LN|LSM|RMS|TR|ROPE|MHA|TDS|POSEMB) .*|^(T|HT|SH|ELU|PR|ACT gelu)$", "FROM", text, flags=re.M)
    text = re.sub(r"SCALE -", "SCALE ", re.sub(r"^MUL", "ADD", re.sub(r"PD -", "PD ", text), flags=re.M))
    text = re.sub(r"^(WN 3 C \d+) (\d+)(.*)\nGLU 2", lambda m: f"{m[1]} {int(m[2]) // 2}{m[3]}", text, flags=re.M)
    model = built(text)
    for parameter in model.parameters():
        parameter.data.fill_(1)
    report = model.report
    stride = Fraction(report.stride).limit_denominator(10_000)
    period = math.lcm(
        *(
            size.period
            for step in report.symbolic_walk.leaves
            for size in step.shape
            if isinstance(size, layerline.Size)
        )
    )
    assume(period / stride <= 200 and report.receptive_field < 200)
    margin = report.receptive_field + report.timing.shortest + 20 * math.ceil(stride)
    rows = torch.ones(4 * margin + 2 * period, NFEAT, dtype=torch.float64, requires_grad=True)
    output, widths, aheads = alone(model, rows), [], [0]
    for frame in range(len(output) // 2, len(output) // 2 + math.ceil(period / stride)):
        read = torch.autograd.grad(output[frame].sum(), rows, retain_graph=True)[0].any(1).nonzero()[:, 0]
        widths.append(int(read[-1] - read[0]) + 1)
        aheads.append(int(read[-1]) + 1 - math.ceil((frame + 1) * stride))
    assert (report.receptive_field, report.lookahead) == (max(widths), max(aheads))
