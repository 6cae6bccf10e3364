import json
import re

import numpy as np
import pytest
import soundfile

from support import core_here


@pytest.mark.parametrize("cache", ["--cachemb=100", "--cachemb=0"])
def test_each_kind_of_fault_is_reported_once_and_all_together(work, cache):
    work.write("page.wav", "<html>")
    work.append("train.lst", "x gone.wav 300 ab\ny gone2.wav 300 ab\nz train0.wav 350 Xb\nw train0.wav 350 bé\n")
    work.append("dev.lst", "v page.wav 300 ab\n")
    stderr = work.refusal(cache)
    assert re.findall(r"^(\S+): error", stderr, re.M) == ["train.lst:23", "train.lst:25", "dev.lst:6"]
    assert "gone.wav" in stderr and "and 1 more row: train.lst:24" in stderr
    assert "add 'X' and 'é' to the tokens" in stderr
    assert "22 rows" in work.train("--skipbad", cache).stderr


def test_durations_in_seconds_are_named_and_never_filtered_on(work):
    work.write("train.lst", re.sub(r" ([\d.]+) ", lambda match: f" {float(match[1]) / 1000} ", work.read("train.lst")))
    stderr = work.train("--minisz=200").stderr
    assert len(re.findall(r"train.lst:1: warning: the duration .* is in seconds", stderr)) == 1
    assert "22 rows" in stderr


def test_filters(work):
    assert "the filters drop 7 of 22 rows" in work.train("--maxtsz=3", "--rundir=short").stderr
    stderr = work.refusal("--maxisz=30")
    assert "train.lst:1: error: --maxisz=30 drops this row" in stderr and "22 of 22" in stderr


def test_targets_longer_than_the_output_are_left_out(work):
    soundfile.write("click.wav", np.ones(100), 8000)
    work.append("train.lst", f"long train0.wav 350 {'ab' * 20}\nshort click.wav 12 a\n")
    stderr = work.train().stderr
    assert re.search(r"train.lst:23: warning: the target needs 41 output frames, and the network gives \d+", stderr)
    assert "train.lst:24: warning: the input has 0 frames" in stderr
    assert work.metrics()[0]["skipped"] == 0


def test_a_stride_too_large_for_most_rows_is_an_error(work):
    work.write("network.arch", work.read("network.arch").replace("16 5 2 -1", "16 21 20 10"))
    assert re.search(r"train.lst:1: error: the target needs 3 .*stride is 20", work.refusal(), re.S)


def test_a_network_that_does_not_fit_the_data(work):
    network = work.read("network.arch")
    work.write("network.arch", network.replace("NLABEL", "29"))
    assert re.search(r"network.arch:9: error: .*29 values a frame.*NLABEL 5", work.refusal())
    work.write("network.arch", network.replace("C NFEAT", "C 80"))
    assert re.search(r"network.arch:3:3: error: .*the data gives NFEAT 12", work.refusal(), re.S)


def test_an_empty_list(work):
    work.write("train.lst", "\n")
    assert "train.lst: error: it has no rows" in work.refusal()


def test_a_list_without_transcripts(work):
    work.write("train.lst", re.sub(r" [abc]+$", "", work.read("train.lst"), flags=re.M))
    assert "has no transcripts to learn from" in work.refusal()


def test_transcripts_as_people_type_them_train_as_plain_ones_do(work):
    work.train("--rundir=plain")
    lines = [line.rpartition(" ") for line in work.read("train.lst").splitlines()]
    work.write("train.lst", "".join(f"{head} \u201c{word.title()}\u201d \u2014.\n" for head, _, word in lines))
    work.train("--rundir=typed")
    assert work.distance("typed/last", "plain/last") == 0
    work.write("train.lst", work.read("train.lst").replace("\u2014", "[ab]", 1))
    assert "the tokens lack '[' and ']'" in work.refusal()


def test_the_lexicon_stays_with_the_model(work):
    work.write("words.txt", "".join(f"{word} {' '.join(word)} |\n" for word in ("ab", "ba")) + "hello c a b |\n")
    work.train("--lexicon=words.txt")
    work.write("words.txt", "other a |\n")
    for model in "run/last", "run/best":
        assert json.loads(core_here("align", model, "train2.wav", "hello").stdout)[0]["text"] == "hello"
