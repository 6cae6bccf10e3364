"""Runs that would give a wrong model, or a wrong figure, and are refused."""

import json

import numpy as np
import pytest

import layerline
from support import SHARED, Environment, core_here, needs_shared, write_plugin

TABLE = ["train", "--arch=own.arch", "--train=t.csv", "--rundir=run", "--noplot"]
LINEAR = "RO 1 0 3 2\nL NFEAT NLABEL\n"


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("vaild", "valid"), ("validation", "valid"), ("dev_set", "valid"), ("learningrate", "lr"),
        ("learning-rate", "lr"), ("max_lr", "lr"), ("batch_size", "batchsize"), ("num_epochs", "epochs"),
        ("epoch", "epochs"), ("optimizer", "netoptim"), ("weight_decay", "weightdecay"), ("lrdecay", "lr_decay"),
        ("warmup_steps", "warmup"), ("max_steps", "iter"), ("momentun", "momentum"), ("grad_clip", "maxgradnorm"),
        ("saug_fmask", "saug_fmaskf"), ("sample_rate", "samplerate"), ("unsuptrain", "unsup_train"),
    ],
)  # fmt: skip
def test_a_name_that_looks_like_a_flag_of_the_run(work, name, meant):
    work.append("train.cfg", f"--{name}=1\n")
    written = name.replace("-", "_")
    assert f"train.cfg:15: error: there is no flag --{written}; did you mean --{meant}?" in work.refusal()


def test_stray_names_that_change_nothing_pass(work):
    names = ["wnorm", "max_load", "sil_weight", "smoothing_temperature", "slimIPL_start"]
    names += ["slimIPL_sup_updates", "beamsise", "comment"]
    work.append("train.cfg", "".join(f"--{name}=1\n" for name in names))
    assert work.train("--iter=1").stderr.count("it is skipped, as in Flashlight") == len(names)


def test_a_decoders_file_is_held_to_the_flags_of_decoding(work):
    work.train("--iter=1")
    work.write("decode.cfg", "--max_load=-1\n--sil_weight=0\n--smoothing_temperature=1\n--vaild=x\n")
    command = ["transcribe", "run/last", "dev0.wav", "--flagsfile=decode.cfg", "--greedy"]
    assert core_here(*command).stderr.count("it is skipped") == 4
    work.append("decode.cfg", "--lm_weight=2\n")
    assert (
        "cfg:5: error: there is no flag --lm_weight; did you mean --lmweight?" in core_here(*command, status=1).stderr
    )


def test_unlabelled_audio_is_not_dropped(work):
    work.append("train.cfg", "--trainaudio=dev.lst\n")
    assert "train.cfg:15: error: --trainaudio=dev.lst would change the result" in work.refusal()


def test_a_decoder_that_cannot_learn(work):
    work.write("network.arch", work.read("network.arch").replace("NLABEL", "8"))
    decoder = ["--criterion=s2srnn", "--encoderdim=8", "--maxdecoderoutputlen=6", "--iter=1"]
    assert "--lrcrit must give the new decoder a rate above 0" in work.refusal(*decoder)
    work.train(*decoder, "--lrcrit=0.1", "--rundir=first")
    work.write("more.txt", "|\na\nb\nc\nd\n")
    assert "cannot learn the new tokens" in work.refusal(
        *decoder, "--init=first/last", "--lrcrit=0", "--tokens=more.txt"
    )
    assert "so it stays as it is" in work.train(*decoder, "--init=first/last", "--lrcrit=0").stderr


def next_letter(work, middle, status, run=core_here):
    work.write("t.csv", "line\nabcabbac\ncabbacab\n")
    work.write("own.arch", f"E 8 NTOKEN\n{middle}\nL 8 NLABEL\n")
    return run(*TABLE, "--columns=line:text", "--criterion=ce", "--iter=1", status=status).stderr


@pytest.mark.parametrize(
    ("middle", "line", "cause"),
    [
        ("RO 0 2 1 3\nGRU 8 4 1 1", 3, "GRU is bidirectional"),
        ("MHA 8 2 causal=1\nMHA 8 2", 3, "MHA "),
        ("LN 0 1", 2, "LN normalises over time"),
        ("RO 1 3 0 2\nPD 0 2 0\nC 8 8 3 1\nC 8 8 3 1 1\nRO 2 0 3 1", 5, "C reads later frames"),
    ],
)
def test_a_language_model_that_looks_ahead(work, middle, line, cause):
    stderr = next_letter(work, middle, status=1)
    assert f"own.arch:{line}:1: error: the network looks ahead" in stderr and cause in stderr


SHIFT = """
import attrs, torch
from layerline import Layer, hookimpl

class Shifted(torch.nn.ZeroPad2d):
    def forward(self, x):
        return x + super().forward(x)

@attrs.frozen
class Shift(Layer):
    "Add an earlier frame, or a later one."

    token = "SHIFT"
    frames: int

    def build(self):
        return Shifted((0, 0, self.frames, -self.frames))

@hookimpl
def layerline_layers():
    return [Shift]
"""


@pytest.mark.slow
def test_a_layer_that_states_no_reach_is_tried(work):
    environment = Environment(work.path / "venv")
    environment.install(write_plugin(work.path, "shift", __init__=SHIFT))
    stderr = next_letter(work, "SHIFT -1", status=1, run=environment.core)
    assert "own.arch:2:1: error: the network looks ahead" in stderr
    next_letter(work, "SHIFT 1", status=0, run=environment.core)


def test_an_edit_that_looks_ahead_gets_no_score(work):
    next_letter(work, "MHA 8 2 causal=1", status=0)
    work.write("run/last/network.arch", work.read("own.arch").replace(" causal=1", ""))
    assert "looks ahead" in core_here("test", "run/last", "t.csv", status=1).stderr


@pytest.fixture
def line(work):
    work.write("t.csv", "x,y\n" + "".join(f"{x},{2 * x + 1}\n" for x in range(16)))
    work.write("own.arch", LINEAR)
    return [*TABLE, "--columns=x:scalar,y:scalar", "--criterion=mse", "--netoptim=sgd", "--batchsize=16"]


@pytest.mark.parametrize(("rate", "updates"), [(2, 30), (1e9, 1), (1.01, 150)])
def test_a_run_that_diverges_saves_nothing(work, line, rate, updates):
    stderr = core_here(*line, f"--lr={rate}", f"--iter={updates}", "--reportiters=999", status=1).stderr
    assert "training stops: the loss has grown from" in stderr and not (work.path / "run/last").exists()


def test_a_run_that_diverges_keeps_its_last_save(work, line):
    core_here(*line, "--lr=0.1", "--iter=5", "--reportiters=999")
    before = work.weights()
    assert "keeps the last save" in core_here("train", "continue", "run", "--lr=2", "--iter=35", status=1).stderr
    assert all(tensor.equal(before[name]) for name, tensor in work.weights().items())


def test_one_row_with_a_huge_loss_is_no_divergence(work):
    for name, value in ("x", 1), ("y", 1), ("huge", 1e4):
        np.save(f"{name}.npy", np.full((1, 1), value, np.float32))
    work.write("t.csv", "x,y\n" + "x.npy,y.npy\n" * 19 + "x.npy,huge.npy\n")
    work.write("own.arch", LINEAR)
    core_here(*TABLE, "--columns=x:array,y:array", "--batchsize=1", "--epochs=2")
    assert work.metrics()[-1]["loss"] > 1e6


def test_a_model_without_tokens_needs_their_order(work):
    work.train("--rundir=first")
    model = layerline.load("first/last")
    model.tokens = None
    model.save("bare")
    work.write("other.txt", "c\nb\na\n|\n")
    assert "--inittokens must name the tokens of the model" in work.refusal("--init=bare", "--tokens=other.txt")
    assert "--inittokens must name" in work.refusal("--init=bare")
    fork = ["train", "fork", "bare", "--flagsfile=train.cfg", "--lr=0"]
    assert "--inittokens must name" in core_here(*fork, "--tokens=other.txt", status=1).stderr
    core_here(*fork)
    assert work.distance("run/last", "first/last") == 0


@needs_shared
@pytest.mark.filterwarnings("ignore::layerline.ImportNote")
def test_a_checkpoint_needs_the_order_of_its_tokens(work):
    work.write("tokens.txt", "\n".join(reversed((SHARED / "digits/tokens.txt").read_text().split())))
    flags = [f"--init={SHARED}/trained/tds_ctc/001_model_last.bin", "--tokens=tokens.txt", "--train=train.lst"]
    assert "--inittokens must name" in core_here("train", *flags, "--iter=1", "--rundir=run", status=1).stderr


def test_many_rows_that_do_not_fit_are_not_dropped_unasked(work):
    work.append("train.lst", f"long train0.wav 325 {'abc' * 20}\n" * 11)
    assert "11 of 33 rows do not fit the network; --skipbad" in work.refusal()
    assert "22 rows" in work.train("--skipbad").stderr


def test_two_columns_that_could_be_the_text(work):
    work.write("t.csv", "path,file,text,label\n./train0.wav,train0.wav,ab,AB\ntrain1.wav,train1.wav,ba,happy\n")
    assert "t.csv:3: error: the columns 'text' and 'label' differ" in work.refusal("--train=t.csv", "--valid=")
    work.write("t.csv", work.read("t.csv").replace("happy", ""))
    assert "2 rows" in work.train("--train=t.csv", "--valid=").stderr


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(["Yes", "yes ", "Yes", "NO", "no", "no"], ["Yes", "no"]), (["1", "1.0", "1", "2", "2", "2.0"], ["1", "2"])],
)
def test_spellings_of_a_label_are_one_class(work, labels, classes):
    work.write("own.arch", LINEAR)
    work.write("t.csv", "x,kind\n" + "".join(f'{x // 3},"{label}"\n' for x, label in enumerate(labels)))
    core_here(*TABLE, "--columns=x:scalar,kind:text", "--criterion=ce", "--iter=100", "--reportiters=100")
    assert layerline.load("run/last").tokens == classes
    work.write("new.csv", work.read("t.csv").upper())
    assert json.loads(core_here("test", "run/last", "new.csv", "--json").stdout)["error"] == 0


@pytest.mark.parametrize(("listed", "classes"), [("A\na\n", ["A", "a"]), ("A\n", ["A"])])
def test_single_letters_in_both_cases_need_a_tokens_file(work, listed, classes):
    work.write("own.arch", LINEAR)
    work.write("t.csv", "x,kind\n0,A\n1,a\n")
    command = [*TABLE, "--columns=x:scalar,kind:text", "--criterion=ce", "--iter=100", "--reportiters=100"]
    assert "t.csv:3: error: column 'kind': the letters 'A' and 'a'" in core_here(*command, status=1).stderr
    work.write("classes.txt", listed)
    core_here(*command, "--tokens=classes.txt")
    assert layerline.load("run/last").tokens == classes
    assert json.loads(core_here("test", "run/last", "t.csv", "--json").stdout)["error"] == 0


def test_an_empty_file_of_classes(work):
    work.write("tokens.txt", "\n")
    assert "tokens.txt: error: it lists no classes" in work.refusal("--criterion=ce")
