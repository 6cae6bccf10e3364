import json
import subprocess
import sys

import pytest

import layerline
from support import CASES, DATA, SHARED, core, core_here, index, needs_shared, options_of

MISTAKES = index(DATA / "mistakes")
PUBLISHED = index(SHARED / "published")
SAYS = {
    "bare_glu": "the channels are on axis 2; help: write GLU 2",
    "channels_after_glu": "GLU on line 3 halved the channels",
    "cutoffs_not_ascending": "must rise strictly",
    "decimal_comma": "0,2 is not a number; help: write DO 0.2",
    "dropout_above_one": "a probability in [0, 1)",
    "features_on_wrong_axis": "the 8 are on axis 1; the input here is (T, 8, 1, B); help: put V -1 1 NFEAT 0",
    "fraction_for_integer": "kernel must be a whole number",
    "linear_on_time": "axis 0 is time here; the input here is (T, 1, 16, B); help: put RO 2 0 3 1",
    "mask_wider_than_features": "mask of 27 is wider than the 8 features",
    "odd_glu": "axis 2 has 15 entries, and GLU needs an even count",
    "old_layer_norm": "read as LN 0 1 2",
    "old_residual_syntax": "usage: RES layers skips [repeats 1]",
    "pool_drops_frames": "keeps every second frame and pools nothing",
    "renamed_keyword": "HT",
    "reorder_repeats_axis": "not a permutation of 0 to 3",
    "residual_runs_out": "declares 3 layers and 1 skip, and the file ends after 2 layers",
    "rnn_without_reorder": "(features, batch, time, 1), but gets (T, 1, 8, B); help: put RO 2 3 0 1",
    "skip_out_of_range": "the block ends at 3",
    "skip_outside_block": "SKIP belongs inside a RES",
    "skipl_takes_next_line": "the projection is line 7",
    "too_few_arguments": "stride is missing; usage: C in out kernel stride",
    "unknown_keyword": "the closest is CFR",
    "unknown_variable": "NFEAT and NLABEL are; help: write a number, or add it with --set",
    "view_two_unknowns": "only one axis can be -1",
    "view_wrong_size": "element count does not fit",
    "weight_norm_without_weight": "R has no weight to normalise",
    "zero_dilation": "dilation must be at least 1",
}


def checked(text, **options):
    return layerline.check(layerline.parse(text, nfeat=8, **options))


@pytest.mark.parametrize(
    ("folder", "name"),
    [*((DATA / "cases", name) for name in CASES), *((SHARED / "published", name) for name in PUBLISHED)],
    ids=[*CASES, *PUBLISHED],
)
def test_shapes_and_parameters_are_flashlights(folder, name):
    expected = (CASES | PUBLISHED)[name]
    report = layerline.check(folder / f"{name}.arch", **options_of(expected))
    assert report.errors == []
    assert report.params == expected["params"]
    assert [list(step.shape) for step in report.layers] == expected["shapes"]


@needs_shared
def test_published_reach():
    def figures(name):
        path = SHARED / "published" / f"{name}.arch"
        return json.loads(core_here("check", path, "--nfeat", 80, "--nlabel", 9998, "--json").stdout)

    streaming = figures("streaming_convnets-librispeech-am_500ms_future_context")
    assert [streaming[key] for key in ("stride", "receptive_field", "lookahead", "streamable")] == [8, 1000, 49, True]
    seq2seq = figures("seq2seq_tds-librispeech-network")
    assert (seq2seq["receptive_field"], seq2seq["streamable"]) == (1421, False)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_blamed_once_on_its_line(name):
    expected, arguments = MISTAKES[name], ("check", DATA / "mistakes" / f"{name}.arch", "--nfeat", 8, "--nlabel", 7)
    result = core_here(*arguments, "--json", status=int(expected["severity"] == "error"))
    (diagnostic,) = json.loads(result.stdout)["diagnostics"]
    assert (diagnostic["line"], diagnostic["severity"]) == (expected["line"], expected["severity"])
    assert SAYS[name] in diagnostic["message"]
    core_here(*arguments, "--strict", status=1)


def test_a_good_error():
    result = core("check", "channels_after_glu.arch", "--nfeat", 8, "--nlabel", 7, cwd=DATA / "mistakes", status=1)
    assert result.stderr.splitlines() == [
        "channels_after_glu.arch:4:3: error: C expects 16 channels on axis 2, but gets 8",
        "    4 | C 16 16 3 1 -1",
        "      |   ^^",
        "    the input here is (T, 1, 8, B); GLU on line 3 halved the channels",
        "    help: write C 8 16 3 1 -1",
    ]


def test_all_independent_errors_and_no_others(tmp_path):
    lines = [
        "V -1 1 NFEAT 0",
        "C 9 16 3 1",
        "DO 0,2",
        "C 16 16 3 1",
        "L 16 12",
        "R",
        "L 12 12",
        "L 13 4",
        "NOPE",
        "L 5 5",
    ]
    (tmp_path / "a.arch").write_text("\n".join(lines))
    assert [error.line for error in layerline.check(tmp_path / "a.arch", nfeat=8).errors] == [2, 3, 5, 8, 9]


@pytest.mark.parametrize(
    ("lines", "figures", "obstacles"),
    [
        ("C 8 8 5 1 -1", (1, 5, 2, 1), []),
        ("AC 8 8 5 1 -1 0", (1, 5, 0, 1), []),
        ("C 8 8 3 2\nC 8 8 3 1 0 2", (2, 11, 9, 11), []),
        ("RES 1 1 3\nC 8 8 3 1 1\nSKIP 0 2", (1, 7, 3, 1), []),
        ("C 8 8 4 2 -1", (2, 4, 1, 1), [2]),
        ("R\nLN 0 1 2", (1, 1, 0, 1), [3]),
        ("RO 2 3 0 1\nGRU 8 8\nGRU 8 8 1 1", (1, 1, 0, 1), [4]),
        ("RO 2 0 3 1\nTR 8 8 2 4 0 causal=1\nTR 8 8 2 4 0", (1, 1, 0, 1), [4]),
    ],
)
def test_reach_in_time(lines, figures, obstacles):
    report = checked("V -1 1 NFEAT 0\n" + lines)
    assert (report.stride, report.receptive_field, report.lookahead, report.timing.shortest) == figures
    assert [remark.line for remark in report.timing.obstacles] == obstacles
    assert report.streamable == (not obstacles)


def test_a_view_used_as_a_transpose_gets_a_warning():
    (warning,) = checked("V NFEAT -1 0 0\nL NFEAT 4").diagnostics
    assert "to swap axes, use RO" in str(warning)


@pytest.mark.parametrize(
    "arguments",
    [
        ["list-layers"],
        ["list-activations"],
        ["list-readers"],
        ["list-backends"],
        ["list-plugins"],
        ["explain", "TR"],
        ["--help"],
        ["check", DATA / "cases" / "net_conformer.arch", "--nfeat", "8", "--nlabel", "7"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_torch_is_never_imported(arguments):
    imported = core(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "click" in modules
    assert not modules & {"torch", "numpy", "jax", "onnxruntime"}


def test_a_missing_contrib_gets_the_command_that_installs_it():
    path = DATA / "cases" / "net_conformer.arch"
    error = core("check", path, "--nfeat", 8, "--nlabel", 7, env={"LAYERLINE_DISABLE": "contrib"}, status=1).stderr
    assert "layerline-contrib; install it with: pip install " in error


def test_exit_statuses(tmp_path):
    assert "cannot read it" in core_here("check", tmp_path / "absent.arch", "--nfeat", 8, status=1).stderr
    assert "Did you mean 'check'" in core_here("chek", status=2).stderr
    core_here("check", status=2)


def test_a_closed_pipe_shows_no_traceback():
    process = subprocess.Popen(
        [sys.executable, "-m", "layerline", "list-layers"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert process.stderr.read() == b""
    process.wait()


def test_explain():
    output = core_here("explain", "tds").stdout
    assert output.startswith("TDS channels kernel width [dropout 0]")
    assert "(time, width, channels, batch)" in output
    assert "(T, 4, 3, B) -> (T, 4, 3, B)" in output
    assert "closest is TDS" in core_here("explain", "TDSS", status=1).stderr


@pytest.mark.parametrize(
    "lines", ["AC 6 6 4 3 -1 0", "AC 6 6 6 4 -1 1", "C 6 6 3 2 0\nAC 6 6 8 3 -1 0\nAC 6 6 4 3 -1 0"]
)
def test_every_input_from_the_shortest_on_is_taken(lines):
    import torch

    model = layerline.build(layerline.parse(f"V -1 1 NFEAT 0\n{lines}", nfeat=6))
    shortest = model.report.timing.shortest
    for length in range(shortest, shortest + 60):
        assert model(torch.zeros(1, 1, 6, length)).numel()
    with pytest.raises(layerline.InputError, match=f"T at least {shortest}"):
        model(torch.zeros(1, 1, 6, shortest - 1))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("RES 1 1\n  R\n  SKIP 0 2\n  T\n  R\nR", [4]),
        ("RES 1 1\n\tR\n\tSKIP 0 2\n\n# note\n\tT", [6]),
        ("RES 2 1\n  RES 1 1\n    R\n    SKIP 0 2\n    T\n  SKIP 0 3\nR", [5]),
        ("RES 1 1\n  R\n  SKIPL 0 2 1\n    T\n    T", [5]),
        ("RES 1 1\n  R\n  SKIP 0 2\nT", []),
        ("  RES 1 1\n  R\n  SKIP 0 2\n  T", []),
    ],
)
def test_an_indented_line_past_the_count_of_a_block_gets_a_warning(tmp_path, text, lines):
    (tmp_path / "a.arch").write_text(text)
    diagnostics = layerline.check(tmp_path / "a.arch", nfeat=8).diagnostics
    assert [own.line for own in diagnostics if "is indented, but runs after the" in own.message] == lines
    core_here("check", tmp_path / "a.arch", "--nfeat=8", "--strict", status=len(lines))
