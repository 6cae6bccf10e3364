"""Training models with a decoder."""

import json

import pytest
import torch

import layerline
from support import DATA, core_here

ENCODER = "V -1 1 NFEAT 0\nC NFEAT 24 5 4 -1\nR\nRO 2 0 3 1\nSINPOSEMB 24\nL 24 SIZE\n"
DECODER = ["--arch=encoder.arch", "--critoptim=adam", "--lrcrit=0.01", "--lr=0.01", "--maxdecoderoutputlen=8"]
RNN = [*DECODER, "--criterion=s2srnn", "--encoderdim=16", "--attention=keyvalue", "--set=SIZE=32"]
WINDOW = ["--attnWindow=softPretrain", "--softwstd=2", "--trainWithWindow", "--pretrainWindow=4"]


@pytest.fixture(autouse=True)
def encoder(work):
    work.write("encoder.arch", ENCODER)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        [*WINDOW, "--labelsmooth=0.05", "--pctteacherforcing=95"],
        ["--criterion=transformer", "--eostoken", "--attention=multikvsplit", "--numattnhead=2"],
        ["--inputfeeding", "--attention=multikv", "--pctteacherforcing=90", "--samplingstrategy=model"],
    ],
)
def test_it_learns(work, flags):
    work.train(
        *RNN, *flags, "--valid=seen:train.lst", "--iter=300", "--reportiters=300", "--lrcosine", "--maxgradnorm=1"
    )
    assert work.metrics()[-1]["valid"]["seen"]["wer"] == 0
    (found,) = json.loads(core_here("transcribe", "run/last", "train2.wav", "--json").stdout)
    assert found["text"] == "cab" and 0 <= found["words"][0]["start"] < found["words"][0]["end"] < 0.6
    assert json.loads(core_here("test", "run/last", "train.lst", "--beamsize=3", "--json").stdout)["wer"] == 0


def test_resuming_is_exact_and_the_window_goes_for_good(work):
    work.train(*RNN, *WINDOW, "--pctteacherforcing=80", "--iter=3")
    assert layerline.load("run/last").decoder.settings["window"] == {"kind": "diagonal", "deviation": 2}
    core_here("train", "continue", "run", "--iter=7")
    work.train(*RNN, *WINDOW, "--pctteacherforcing=80", "--iter=7", "--rundir=whole")
    assert work.distance("run/last", "whole/last") == 0
    assert layerline.load("run/last").decoder.settings["window"] is None


def test_fine_tuning_a_checkpoint_on_other_tokens(work):
    checkpoint, tokens = DATA / "seq2seq" / "w2l_rnn.bin", DATA / "seq2seq" / "tokens.txt"
    work.write("new.txt", "c\nz\n|\nb\na\n")
    options = ["--train=train.lst", "--tokens=new.txt", "--rundir=run", "--iter=1", "--lr=0", "--lrcrit=0", "--noplot"]
    assert "--lrcrit, which is 0" in core_here("train", "fork", checkpoint, f"--inittokens={tokens}", *options).stderr
    old, new = (layerline.load(path) for path in (checkpoint, "run/last"))
    assert torch.equal(
        new.decoder["tokens"].weight[[0, 2, 3, 4, 5, 6]], old.decoder["tokens"].weight[[3, 0, 2, 1, 9, 10]]
    )
    assert torch.equal(new.decoder["scores"].bias[[0, 5]], old.decoder["scores"].bias[[3, 9]])
    assert torch.equal(new.decoder["gru[1]"].rnn.weight_hh_l2, old.decoder["gru[1]"].rnn.weight_hh_l2)
    assert all(map(torch.equal, new.parameters(), old.parameters()))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--attention=location"], "--attention=location must be content, keyvalue"),
        ([*WINDOW, "--attnWindow=median"], "--attnwindow=median must be"),
        (["--samplingstrategy=gumbel"], "--samplingstrategy=gumbel must be"),
        (["--encoderdim=12"], "needs 24 features a frame for its attention, and the network gives 32"),
        (["--encoderdim=0"], "must give the size of the decoder"),
    ],
)
def test_refusals(work, flags, message):
    assert message in work.refusal(*RNN, *flags)
