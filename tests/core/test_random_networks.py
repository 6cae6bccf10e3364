"""Whatever the network, what the checker states is what the model does."""

import warnings

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import layerline
from support import assert_matches

NFEAT = 4


@st.composite
def networks(draw, streaming=False):
    """Text in which every step starts and ends with the layout (time, 1, channels, batch)."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    lines, size = ["V -1 1 NFEAT 0"], NFEAT
    for _ in range(draw(st.integers(1, 5))):
        out, kernel, stride = pick(2, 4, 6), pick(1, 2, 3, 4, 5), pick(1, 1, 2, 3)
        pad = pick(0, 1, 2) if streaming and stride > 1 else pick(0, 1, -1)
        whole = 0 if streaming else pick(0, 1)
        sequence, recurrent = "RO 2 0 3 1\n{}\nRO 1 3 0 2", "RO 2 3 0 1\n{}\nRO 2 3 0 1"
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
    return "\n".join(lines)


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
