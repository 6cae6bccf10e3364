"""Each form of a tokenizer's files gives the ids that transformers gives."""

import json

import pytest
import tokenizers
import transformers

import hub_models
import layerline
from hub_models import edit_json
from layerline_plugins.training import tokenizer_of
from support import core_here

TEXTS = ["the quick brown fox jumps over the lazy dog", "one", "Two  é\n<end> <|endoftext|>x [new] # #"]


def as_vocabulary_and_merges(folder):
    tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).model.save(str(folder))
    (folder / "tokenizer.json").unlink()


def assert_same_ids(folder):
    ours, theirs = tokenizer_of(layerline.load(folder)), transformers.AutoTokenizer.from_pretrained(folder)
    assert [ours.encode(text).ids for text in TEXTS] == theirs(TEXTS).input_ids
    assert ours.decode(theirs(TEXTS[0]).input_ids) == theirs.decode(
        theirs(TEXTS[0]).input_ids, skip_special_tokens=True
    )


@pytest.mark.parametrize("form", ["tokenizer.json", "vocab.json"])
@pytest.mark.parametrize(
    "files",
    [
        {},
        {"tokenizer_config": {"add_prefix_space": True, "tokenizer_class": "GPT2TokenizerFast"}},
        {"tokenizer_config": {"add_bos_token": True, "bos_token": "<end>", "additional_special_tokens": ["[new]"]}},
        {"tokenizer_config": {"added_tokens_decoder": {"280": {"content": "[new]", "lstrip": True}}}},
        {"added_tokens": {"[new]": 280}, "special_tokens_map": {"eos_token": {"content": "<end>"}}},
    ],
)
def test_gpt2s_tokenizer(tmp_path, form, files):
    hub_models.gpt2(tmp_path, vocab_size=284)
    if form == "vocab.json":
        as_vocabulary_and_merges(tmp_path)
    for name, values in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(values))
    assert_same_ids(tmp_path)


@pytest.mark.parametrize("kind", ["GPT2Tokenizer", "PreTrainedTokenizerFast"])
def test_the_class_decides_whether_a_saved_normaliser_counts(tmp_path, kind):
    hub_models.gpt2(tmp_path)
    edit_json(tmp_path / "tokenizer.json", normalizer={"type": "Lowercase"})
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind}))
    assert_same_ids(tmp_path)


def test_merges_that_do_not_fit_are_refused(tmp_path):
    hub_models.gpt2(folder := tmp_path / "model")
    as_vocabulary_and_merges(folder)
    (folder / "merges.txt").write_text("#version: 0.2\nq q\n")
    assert "merges.txt:2: error: 'q q'" in core_here("import", folder, "-o", tmp_path / "out", status=1).stderr
    (folder / "merges.txt").write_text("")
    assert (
        "merges.txt: error: the file is empty" in core_here("import", folder, "-o", tmp_path / "out", status=1).stderr
    )
    (folder / "merges.txt").unlink()
    assert "lacks the merges.txt" in core_here("import", folder, "-o", tmp_path / "out", status=1).stderr


def test_saved_padding_and_truncation_do_not_reach_training(tmp_path):
    (tmp_path / "a.csv").write_text("text\nthe quick brown fox jumps\none\n")
    weights = []
    for name in "plain", "padded":
        hub_models.gpt2(folder := tmp_path / name)
        (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
        if name == "padded":
            pieces = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
            pieces.enable_padding(length=6)
            pieces.enable_truncation(6)
            pieces.save(str(folder / "tokenizer.json"))
        assert_same_ids(folder)
        flags = [f"--train={tmp_path / 'a.csv'}", "--columns=text:text", "--iter=2", f"--rundir={folder}.run"]
        core_here("train", f"--init={folder}", *flags)
        weights.append(layerline.load(f"{folder}.run/last")["tokens"].weight)
    assert weights[0].equal(weights[1])


@pytest.mark.parametrize(
    ("ends", "named", "expected"),
    [([7, 0], "<end>", 0), ([7, 0], "<other>", 7), ([3], "<end>", 3), (50256, "<end>", 0), (None, "<end>", 0)],
)
def test_the_end_token(tmp_path, ends, named, expected):
    hub_models.gpt2(tmp_path)
    edit_json(tmp_path / "config.json", eos_token_id=ends)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"eos_token": named}))
    assert layerline.load(tmp_path).settings["tokenizer"]["end"] == expected


def test_the_map_of_special_tokens_names_the_blank(tmp_path):
    hub_models.wav2vec2(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text("{}")
    (tmp_path / "special_tokens_map.json").write_text('{"pad_token": "<s>"}')
    blank = transformers.AutoTokenizer.from_pretrained(tmp_path).pad_token
    assert layerline.load(tmp_path).settings["speech_settings"]["targets"]["blank"] == blank == "<s>"
