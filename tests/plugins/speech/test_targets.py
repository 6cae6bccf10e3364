import random
import unicodedata
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st

import layerline
from layerline_plugins.speech.settings import speech_settings
from layerline_plugins.speech.spelling.scoring import ErrorRates
from layerline_plugins.speech.spelling.targets import SpellingError, Targets
from layerline_plugins.speech.spelling.tokens import read_tokens
from layerline_plugins.speech.spelling.words import PathReader

LETTERS = ["|", "a", "b", "e", "é"]
PIECES = ["_", "_the", "_t", "he", "re", "t", "e"]
CLEAN_TOKENS = "|\na A\nb\nch\né\n"
CLEAN_LEXICON = "ab a b |\nab a a b |\nché ch é |\n"


def targets(criterion="ctc", lines=LETTERS, lexicon=None, **flags):
    settings = speech_settings(SimpleNamespace(settings={"flags": flags | {"criterion": criterion}}))
    return Targets(lines, settings, lexicon=lexicon)


def spelled(own, text, rng=None):
    return " ".join(own.tokens.names[index] for index in own.encode(text, rng))


def written(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    ("criterion", "flags", "text", "expected"),
    [
        ("ctc", {}, "bee a", "b e e | a |"),
        ("ctc", {}, "", ""),
        ("ctc", {"wordseparator": ""}, "ab a", "a b a"),
        ("asg", {}, "bee a", "b e | a |"),
        ("asg", {"surround": "|"}, "a b", "| a | b |"),
        ("asg", {"surround": "|"}, "", "|"),
        ("asg", {"replabel": "1"}, "bee", "b e <1> |"),
        ("asg", {"replabel": "1"}, "eeeee", "e <1> e <1> e |"),
        ("asg", {"replabel": "2"}, "beee aa", "b e <2> | a <1> |"),
    ],
)
def test_targets(criterion, flags, text, expected):
    assert spelled(targets(criterion, **flags), text) == expected


def test_classes_are_the_lines_then_replabels_then_the_blank():
    assert targets(replabel="2").tokens.names == [*LETTERS, "<1>", "<2>", "#"]
    assert targets(lines=[*LETTERS, "#"]).tokens.names == [*LETTERS, "#"]
    assert targets("asg", lines=[*LETTERS, "#"], replabel="1").tokens.names == [*LETTERS, "#", "<1>"]


def test_word_pieces_come_from_the_lexicon_or_from_letters_after_the_separator(tmp_path):
    lexicon = written(tmp_path / "lexicon", "there _the re\nthere _t he re\n")
    own = targets(lines=PIECES, lexicon=lexicon, usewordpiece="true", wordseparator="_", sampletarget="0.5")
    assert spelled(own, "there tee") == "_the re _ t e e"
    assert [word.text for word in PathReader(own).words([1, 1, 4, 7, 2, 6, 7, 6])] == ["there", "tee"]
    rng = random.Random(0)
    assert 200 < [spelled(own, "there", rng) for _ in range(1000)].count("_t he re") < 300


@pytest.mark.parametrize("token_form", ["NFC", "NFD"])
@pytest.mark.parametrize("text_form", ["NFC", "NFD"])
def test_accents_match_in_either_form(token_form, text_form):
    own = targets(lines=[unicodedata.normalize(token_form, token) for token in LETTERS])
    assert own.encode(unicodedata.normalize(text_form, "bé")) == [2, 4, 0]
    assert [word.text for word in PathReader(own).words([2, 4, 0])] == ["bé"]


def test_an_accent_may_be_a_token_of_its_own():
    assert targets(lines=["|", "e", "\u0301"]).encode("é") == [1, 2, 0]


def test_missing_characters_are_named():
    with pytest.raises(SpellingError, match="lack 'x' and 'Z'") as caught:
        targets().encode("ab xaZx")
    assert caught.value.missing == ("x", "Z")


FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "non-breaking spaces": lambda text: text.replace(" ", "\u00a0"),
    "stray spaces": lambda text: " " + text.replace("\n", "  \n "),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last newline": str.rstrip,
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "no final separator": lambda text: text.replace(" |", ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_tokens_and_lexicons_as_people_save_them(form, tmp_path):
    lines = read_tokens(written(tmp_path / "tokens é.txt", FORMS[form](CLEAN_TOKENS)))
    own = targets(lines=lines, lexicon=written(tmp_path / "lexicon é.txt", FORMS[form](CLEAN_LEXICON)))
    assert own.encode("ab ché Ab") == [1, 2, 0, 3, 4, 0, 1, 2, 0]
    assert list(own.lexicon.values()) == [[(1, 2, 0), (1, 1, 2, 0)], [(3, 4, 0)]]
    assert len(own.tokens) == 6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\n\na\n", r"tokens:4: .*'a' is on line 1 too"),
        (b"a\t-1\nb\t-1\n", r"tokens:2: .*no other columns"),
        (b"\n \n", "holds no tokens"),
        ("a\né\n".encode("latin-1"), "tokens:2: .*not UTF-8"),
        ("a\nb\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_tokens_file_names_its_line(content, message, tmp_path):
    (tmp_path / "tokens").write_bytes(content)
    with pytest.raises(layerline.Error, match=message):
        read_tokens(tmp_path / "tokens")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ab a b |\n\nax a x |\n", r"lexicon:3: .*'ax' is spelled with 'x'"),
        ("AB A B |\n", r"lexicon:1: .*though it has 'a'"),
        ("ab;a;b;|\n", r"lexicon:1: .*no spelling"),
        ("word spelling\nab a b |\n", r"lexicon:1: .*'spelling'"),
        ("ab;a b |\nba;b a |\n", "not a comma or semicolon as in 'ab;a'"),
        ("", "holds no words"),
    ],
)
def test_a_bad_lexicon_names_its_line(text, message, tmp_path):
    with pytest.raises(layerline.Error, match=message):
        targets(lexicon=written(tmp_path / "lexicon", text))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    words=st.lists(st.text("abeé", min_size=1, max_size=6), max_size=4),
    criterion=st.sampled_from(["ctc", "asg"]),
    surround=st.sampled_from(["", "|"]),
    held=st.integers(1, 3),
    block=st.integers(1, 9),
)
def test_a_path_that_spells_a_target_reads_as_its_words_in_any_blocks(words, criterion, surround, held, block):
    own = targets(criterion, surround=surround, replabel="2")
    gap = [own.tokens.blank] * (criterion == "ctc")
    path = [frame for index in own.encode(" ".join(words)) for frame in [index] * held + gap]
    reader = PathReader(own)
    found = [word for at in range(0, len(path), block) for word in reader.words(path[at : at + block], last=False)]
    found += reader.words([])
    assert [word.text for word in found] == words
    assert found == PathReader(own).words(path)


def test_a_surround_that_is_no_separator_is_stripped():
    own = targets("asg", surround="é")
    assert [word.text for word in PathReader(own).words([4, 4, 1, 0, 2, 4])] == ["a", "b"]


def test_error_rates_are_summed_over_the_set_and_count_inner_separators():
    rates = ErrorRates(targets())
    rates.add_path("ab ba", [0, 1, 2, 5, 2, 1, 0])
    rates.add_path("e", [3, 0])
    rates.add("xe", ["e"])
    assert (rates.word_errors, rates.words, rates.token_errors, rates.tokens) == (3, 4, 2, 8)
    assert (rates.wer, rates.ter) == (75, 25)
