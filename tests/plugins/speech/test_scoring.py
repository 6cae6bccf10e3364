"""`core test`: error rates, and how references are read and spelled."""

import json

import pytest

from support import core_here


def test_error_rates(tone_folder, listed):
    figures = json.loads(core_here("test", tone_folder, listed, "--json").stdout)
    assert (figures["wer"], figures["ter"]) == pytest.approx((100 / 6, 100 / 13))
    assert core_here("test", tone_folder, listed, "--show").stdout.splitlines() == [
        "3\ta b b\ta b c",
        "WER 16.67%  (1 error in 6 words)",
        "TER 7.69%  (1 error in 13 tokens)",
    ]


def test_a_table_in_capitals_scores_like_the_list(tone_folder, listed):
    table = listed.with_name("test.csv")
    table.write_text("Path;Sentence\r\none.wav;ABC\r\ntwo.wav;Ba Ce\u0301\r\nthree.wav;a b b\r\n", "utf-8-sig")
    assert core_here("test", tone_folder, table).stdout == core_here("test", tone_folder, listed).stdout


def test_a_table_may_have_the_columns_that_the_model_was_trained_on(tones, listed, tmp_path):
    tones.model(columns="clip:audio,said:text").save(tmp_path / "model")
    (tmp_path / "own.csv").write_text("said,clip\nabc,one.wav\n")
    assert core_here("test", tmp_path / "model", tmp_path / "own.csv").stdout.startswith("WER 0.00%")
    assert core_here("transcribe", tmp_path / "model", tmp_path / "own.csv").stdout == "one\tabc\n"


def test_a_test_reports_what_it_cannot_score(tone_folder, listed):
    listed.write_text("1 one.wav 400 abc7\n2 gone.wav 600 ba\n")
    result = core_here("test", tone_folder, listed, "--json", status=1)
    assert {"wer": 100, "utterances": 1, "failed": 1}.items() <= json.loads(result.stdout).items()
    assert "test.lst:1: warning: the tokens lack '7'" in result.stderr
    listed.write_text("1 one.wav 400\n")
    assert "no transcripts" in core_here("test", tone_folder, listed, status=1).stderr


def test_a_lexicon_in_the_working_folder_is_not_the_models_own(tones, tmp_path, monkeypatch):
    tones.model(lexicon="lexicon.txt").save(folder := tmp_path / "models" / "deep" / "model")
    monkeypatch.chdir(tmp_path)
    tones.write("a.wav", "ab")
    (tmp_path / "lexicon.txt").write_text("word c c c |\n")
    (tmp_path / "a.lst").write_text("a a.wav 300 word\n")
    assert "no word that the model's tokens can spell" in core_here("align", folder, "a.lst", status=1).stderr
    (folder.parent / "lexicon.txt").write_text("word a b |\n")
    assert json.loads(core_here("test", folder, "a.lst", "--json").stdout)["ter"] == 0


@pytest.mark.parametrize(
    ("tokens", "said", "reference"),
    [
        (["a", "b", "'", "s"], "abcé", "Ab\u2019s"),
        (["a", "b", "\u2019", "s"], "abcé", "ab's"),
        (["a", "b", "c", "s"], "abé ca ba", "\u201cAb\u2019s\u201d \u2014 ca-ba."),
        (["i", "\u0131", "k", "l"], "bébc aéac", "ILIK \u0130L\u0130K"),
        (["i", "a", "k", "l"], "aéac", "ILIK"),
        (["<unk>", "i\u02d0", "i", "s"], "a ébc", "<unk>, si\u02d0i"),
    ],
)
def test_a_reference_as_people_type_it_has_no_errors(tones, tmp_path, tokens, said, reference):
    model = tones.model()
    model.tokens = ["|", *tokens]
    model.save(tmp_path / "model")
    tones.write(tmp_path / "a.wav", said)
    (tmp_path / "a.lst").write_text(f"a a.wav 500 {reference}\n", encoding="utf-8")
    result = core_here("test", tmp_path / "model", tmp_path / "a.lst", "--json")
    figures = json.loads(result.stdout)
    assert (figures["wer"], figures["ter"], figures["tokens"]) == (0, 0, len(said)) and "warning" not in result.stderr
