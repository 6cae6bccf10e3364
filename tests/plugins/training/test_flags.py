import re
import shutil

import pytest
from hypothesis import given, settings, strategies as st

import layerline
from layerline_plugins.flashlight.flags.parsing.known_flags import SUPPORTED, UNSUPPORTED
from layerline_plugins.flashlight.flags.parsing.reading import read_flags
from support import ROOT, SHARED, core_here, needs_shared

VALUES = {"lr": "0.5", "sqnorm": "true", "wordseparator": "#", "train": "my lists/a#1.lst", "surround": ""}


@pytest.mark.parametrize(
    "text",
    [
        "--lr=0.5\n--sqnorm\n--wordseparator=#\n--train=my lists/a#1.lst\n--surround=\n",
        "\ufeff# title\r\n\r\n--lr=9\r\n--lr=0.5 \r\n--sqnorm=true\t\r\n--wordseparator=#\r\n"
        "--train=my lists/a#1.lst\r\n--surround=",
        "--lr = 0.5 # a comment\n  --sqnorm  # --lr=3\n--wordseparator=# # it\n"
        "--train=my lists/a#1.lst\n--surround= # no",
        '--lr=0.5 \\\n--sqnorm \\\n--wordseparator=\'#\'\\\n--train="my lists/a#1.lst" \\\n--surround=""',
        "--LR\xa0=\xa00.5\xa0\n\u2013sqnorm\n-wordseparator=#\n--train\tmy lists/a#1.lst\n--surround=\n",
        "--lr 0.5 --sqnorm --wordseparator=# --train=my lists/a#1.lst --surround=\n",
    ],
)
def test_files_as_people_write_them(tmp_path, text):
    (tmp_path / "a.cfg").write_bytes(text.encode())
    assert read_flags(["--flagsfile", str(tmp_path / "a.cfg")]).values == VALUES


def test_the_command_line_wins_wherever_it_stands(tmp_path):
    (tmp_path / "a.cfg").write_text("--lr=1\n--sqnorm\n--iter=5\n")
    flags = read_flags(
        ["train", "--lr", "2", "--seed", "-3", f"--flagsfile={tmp_path}/a.cfg", "--nosqnorm", "--epochs=2"]
    )
    assert flags.values == {"lr": "2", "seed": "-3", "sqnorm": "false", "epochs": "2"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--sfx_config=noise.json", "--sfx_config=noise.json would change the result"),
        ("--batching_strategy=rand", "--batching_strategy=rand "),
        ("--criterion=mmi", "--criterion=mmi "),
        ("--netoptim=novograd", "--netoptim=novograd must be sgd, adam"),
        ("--lr=0,1", "--lr=0,1 must be a number"),
        ("--lr", "--lr needs a value"),
        ("lr=3", "'lr=3' is not a flag"),
        ("--datadir=[DATA_DST]/lists", "--datadir still holds [DATA_DST]"),
        ("--train=gone.lst", "--train=gone.lst names gone.lst, which does not exist"),
    ],
)
def test_a_fault_names_its_line(work, line, message):
    work.append("train.cfg", line)
    assert f"train.cfg:15: error: {message}" in work.refusal()


def test_a_misspelt_flag_in_a_file_is_refused_when_strict(work):
    work.append("train.cfg", "--batchsise=4")
    assert "train.cfg:15: error: there is no flag --batchsise; did you mean --batchsize" in work.refusal("--strict")


def test_several_variables_as_core_check_takes_them():
    assert read_flags(["--set", "A=1", "--set", "B=2"]).values == {"set": "A=1,B=2"}


def test_a_misspelt_flag_on_the_command_line_is_a_wrong_call(work):
    assert "did you mean --warmup" in work.refusal("--warmpu=3", status=2)


def test_flags_that_cannot_matter_get_one_note(work):
    work.append("train.cfg", "--logtostderr\n--input=flac\n--attndim=4\n--linlr=-1.0\n--lm=[...]\n")
    (note,) = [line for line in work.train().stderr.splitlines() if "--attndim" in line]
    assert note == "note: these flags have no effect here: --logtostderr, --input, --attndim, --linlr and --lm"


def test_an_old_file_that_asks_for_less_than_an_epoch_is_questioned(work):
    (work.path / "am").mkdir()
    (work.path / "tokens.txt").rename(work.path / "am/tokens.txt")
    work.append("train.cfg", "--mfsc\n--tokensdir=am\n--runname=old\n--iter=2\n")
    assert re.search(r"train.cfg:18: error: --iter=2 is less than one epoch.*--epochs=2", work.refusal())
    work.train("--epochs=2")
    assert work.metrics("run/old")[-1]["update"] == 12
    work.train("--iter=2", "--runname=updates")
    assert work.metrics("run/updates")[-1]["update"] == 2


def test_an_old_stepsize_counts_epochs_when_iter_does(work):
    work.append("train.cfg", "--mfsc\n--gamma=0.5\n--stepsize=2\n")
    assert "--stepsize=12" in work.refusal()
    work.train("--epochs=1")
    work.train("--epochs=2", "--resume")
    assert work.metrics()[-1]["lr"] == pytest.approx(0.01)


@needs_shared
@pytest.mark.parametrize("name", ["conv_glu_wsj", "streaming_convnets", "transformer_ctc", "tutorial"])
def test_published_files_run_once_they_are_filled_in(work, name):
    path = SHARED / "published" / "flags" / f"{name}.cfg"
    lines = path.read_text().splitlines()
    stderr = core_here("train", "--flagsfile", path, status=1).stderr
    blamed = [int(number) for number in re.findall(r"\.cfg:(\d+): error: --\w+ still holds \[", stderr)]
    assert blamed == [number for number, line in enumerate(lines, 1) if line.startswith("--") and "[" in line]

    work.write("filled.cfg", re.sub(r"\[[.\w]+\]", "files", path.read_text()))
    flags = read_flags(["--flagsfile=filled.cfg"]).values
    separator = flags.get("wordseparator", "|")
    work.write("tokens.txt", f"{separator}\na\nb\nc\n")
    work.write("lexicon.txt", f"ab {separator} a b\n")
    sources = {"arch": "network.arch", "tokens": "tokens.txt", "lexicon": "lexicon.txt"}
    for flag, folder in {
        "arch": "archdir",
        "tokens": "tokensdir",
        "lexicon": "",
        "train": "datadir",
        "valid": "datadir",
    }.items():
        for item in flags[flag].split(","):
            target = work.path / flags.get(folder, "") / item.rpartition(":")[2]
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(work.path / sources.get(flag, "dev.lst"), target)
    core_here("train", "--flagsfile=filled.cfg", "--epochs=1", "--set=DROP=0", "--noplot")
    assert work.metrics(f"files/{flags['runname']}")[0]["loss"] > 0


@needs_shared
def test_every_flag_that_flashlight_saves_is_accepted(tmp_path):
    saved = layerline.load(SHARED / "trained/glu_asg/001_model_last.bin").settings["flags"]
    (tmp_path / "all.cfg").write_text("".join(f"--{name}={value}\n" for name, value in saved.items()))
    assert read_flags([f"--flagsfile={tmp_path}/all.cfg"]).values["replabel"] == "1"


def test_the_manual_names_every_flag():
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("training.md", "decoders.md"))
    named = set(re.findall(r"[`-](\w+)", pages.lower()))
    assert not (SUPPORTED | UNSUPPORTED.keys()) - named


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["--", "lr", "train", "linlr", "no", "sqnorm", *"=#\\\"' \n\t[]/,.1\xa0"]), max_size=16)
)
def test_any_text_gives_flags_or_an_error_with_its_line(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "any.cfg"
    path.write_text("".join(parts))
    try:
        assert read_flags([f"--flagsfile={path}"]).values.keys() <= SUPPORTED
    except layerline.Error as error:
        assert re.match(r":\d+: error: ", str(error).removeprefix(str(path)))
