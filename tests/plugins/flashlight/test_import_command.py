"""`core import`."""

import pytest

import layerline
from checkpoint_writer import criterion, ctc, linear, pack, plain, run_record, save, sequential, values
from support import DATA, SHARED, core, core_here, needs_shared

NETWORK = sequential(plain("Reorder", "4i", 1, 0, 3, 2), linear(8, 5))
ASG = criterion("w2l::AutoSegmentationCriterion", pack("qi", 5, 0), parameters=(values(5, 5),))


@pytest.fixture
def with_tokens(tmp_path):
    def run(data, loss=None, status=0, **flags):
        record = run_record(features_type="mfsc", filterbanks=8, **flags)
        checkpoint = save(tmp_path / "run.bin", NETWORK, loss or ctc(), record=record)
        (tmp_path / "tokens.txt").write_bytes(data)
        folder = tmp_path / "modèle 1"
        result = core_here("import", checkpoint, "-o", folder, "--tokens", tmp_path / "tokens.txt", status=status)
        assert folder.exists() == (status == 0)
        return result.stderr if status else layerline.load(folder).tokens

    return run


@pytest.mark.parametrize(
    "text",
    [
        "|\na A\né\nth\n",
        "\ufeff|\r\na A\r\né\r\nth",
        "| \n\na\tA\ne\u0301\n th\n\n\n",
        "|\ra\u00a0A\ré\rth\r",
    ],
)
def test_tokens_as_people_save_them(with_tokens, text):
    assert with_tokens(text.encode()) == ["|", "a A", "é", "th"]


def test_a_blank_that_is_already_there(with_tokens):
    assert with_tokens(b"|\na\nb\nc\n#\n") == ["|", "a", "b", "c", "#"]


def test_replabels_count_as_classes(with_tokens):
    assert with_tokens(b"|\na\nb\n", ASG, replabel=2) == ["|", "a", "b"]


def test_replabels_that_are_already_there(with_tokens):
    assert with_tokens(b"|\na\nb\n<1>\n#\n", replabel=1) == ["|", "a", "b", "<1>", "#"]


def test_both_forms_of_an_accent_keep_their_classes(with_tokens):
    assert with_tokens("|\né\ne\u0301\nb\n".encode()) == ["|", "é", "e\u0301", "b"]


@pytest.mark.parametrize(
    ("data", "loss", "cause"),
    [
        (b"|\na\nb\n", None, "3 tokens, which with the blank make 4 classes, and the network has 5 outputs"),
        (b"|\na\nb\nc\nd\n", None, "5 tokens, which with the blank make 6 classes"),
        (b"|\na\nb\nc\n", ASG, "has 4 tokens, and the network has 5 outputs"),
        (b"on o n |\nno n o |\n", None, "tokens.txt:2: error: the token 'n' is on line 1 too"),
        (b"\n\n", None, "it holds no tokens"),
        (b"|\n\xe9\n", None, "tokens.txt:2: error: this is not UTF-8"),
    ],
)
def test_tokens_that_cannot_be_the_models(with_tokens, data, loss, cause):
    assert cause in with_tokens(data, loss, status=1)


def test_a_folder_is_replaced_only_when_asked(tmp_path):
    core_here("import", DATA / "cases" / "l.bin", "-o", tmp_path)
    assert "--overwrite" in core_here("import", DATA / "cases" / "r.bin", "-o", tmp_path, status=1).stderr
    assert (tmp_path / "network.arch").read_text() == "L 12 5\n"
    core_here("import", DATA / "cases" / "r.bin", "-o", tmp_path, "--overwrite")
    assert (tmp_path / "network.arch").read_text() == "R\n"


def test_input_is_checked_and_kept(tmp_path):
    arguments = "import", DATA / "cases" / "l.bin", "-o", tmp_path / "model", "--input"
    assert "L expects 12 features" in core_here(*arguments, "11,T,B,1", status=1).stderr
    core_here(*arguments, "12,T,B,1")
    assert str(layerline.load(tmp_path / "model").report.output) == "(5, T, B, 1)"


@pytest.mark.slow
def test_the_real_command_says_what_it_assumed(tmp_path):
    result = core("import", DATA / "cases" / "cfr.bin", "-o", "model", cwd=tmp_path)
    assert result.stdout == "model: 1 layer, 2,308 parameters, dialect flashlight\n"
    assert result.stderr.startswith("note: ") and "--dialect rasr" in result.stderr


@needs_shared
@pytest.mark.parametrize("name", ["conformer_ctc", "glu_asg", "tds_ctc"])
def test_trained_models_take_their_tokens(name, tmp_path):
    tokens = SHARED / "digits" / "tokens.txt"
    core_here("import", SHARED / "trained" / name / "001_model_last.bin", "-o", tmp_path, "--tokens", tokens)
    assert layerline.load(tmp_path).tokens == tokens.read_text().split()
