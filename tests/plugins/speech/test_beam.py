import importlib.util

import numpy as np
import pytest

from layerline_plugins.speech import Beam, Transcriber, transcribe
from support import DATA, core_here

pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")

ARPA = """\\data\\
ngram 1=6
ngram 2=1

\\1-grams:
-9\t<unk>
-99\t<s>\t0
-1\t</s>
-1\tsea\t0
-3\tsee\t0
-1\ti\t0

\\2-grams:
-0.1\ti see

\\end\\
"""


@pytest.fixture
def lexicon(tmp_path):
    (tmp_path / "lexicon.txt").write_text("sea c b\nsee c b\ni a\n")
    return tmp_path / "lexicon.txt"


@pytest.fixture
def lm(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    return tmp_path / "lm.arpa"


@pytest.mark.parametrize("criterion", ["ctc", "asg"])
def test_the_language_model_chooses_between_words_that_sound_alike(criterion, tones, lexicon, lm):
    beam = Beam(lexicon=lexicon, lm=lm, lmweight=1, smearing="max")
    (transcript,) = transcribe(tones.model(criterion), (tones.say("cb a ___ cb"), 8000), beam=beam)
    assert transcript.text == "sea i see"
    assert [word.start for word in transcript.words] == pytest.approx([0, 0.3, 0.8], abs=0.035)


def test_flags_are_written_as_for_flashlight(tones, tone_folder, lexicon, lm, tmp_path):
    path = tones.write(tmp_path / "x.wav", "a cb")
    flags = [f"--lexicon={lexicon}", "--lm", lm, "--lmweight=2", "--wordscore=-1", "--uselexicon=true", "--logadd"]
    assert core_here("transcribe", tone_folder, *flags, path).stdout == "x\ti see\n"
    assert core_here("transcribe", tone_folder, *flags, path, "--wordscore=-1000").stdout == "x\t\n"
    free = ["--decodertype=tkn", "--uselexicon=false", "--beamsize=20"]
    assert core_here("transcribe", tone_folder, path, *free).stdout == "x\ta cb\n"


def test_a_decoders_flags_file_is_read_and_the_command_line_wins(tones, tone_folder, lexicon, lm, tmp_path):
    flags = tmp_path / "decode.cfg"
    flags.write_text(f"# Decoding\n--am=[...]\n--lexicon={lexicon}\n--lm={lm}\n--lmweight=2 \n--silweight=0\n--show\n")
    call = ["transcribe", tone_folder, tones.write(tmp_path / "x.wav", "a cb"), "--flagsfile", flags]
    result = core_here(*call)
    assert result.stdout == "x\ti see\n"
    assert "no use is made of --am and --show" in result.stderr
    assert core_here(*call, "--lmweight=-1").stdout == "x\ti sea\n"
    flags.write_text("\n--beamsize=wide\n")
    assert "decode.cfg:2: error: --beamsize" in core_here(*call, status=1).stderr


@pytest.mark.parametrize("with_lexicon", [True, False])
def test_a_stream_gives_the_words_of_the_whole_long_before_its_end(with_lexicon, tones, tone_folder, lexicon, lm):
    free = Beam(decodertype="tkn", uselexicon=False, beamsize=20)
    transcriber = Transcriber(tone_folder, beam=Beam(lexicon=lexicon, lm=lm, lmweight=1) if with_lexicon else free)
    samples = tones.say(("cb a cb " + "_" * 50 + " a cb ") * 3)
    blocks = iter(np.array_split(samples, 100))
    words = transcriber.stream(blocks)
    first = next(words)
    assert blocks.__length_hint__() > 70
    (whole,) = transcriber.transcribe((samples, 8000))
    assert len(whole.words) == 15
    assert (first, *words) == whole.words


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--lexicon=x", "--beamsize=0"], "--beamsize must be"),
        (["--lexicon=x", "--smearing=mean"], "none, max or logadd"),
        (["--lexicon=x", "--lmweight=nan"], "finite"),
        (["--lexicon=x", "--lmtype=rnn"], "must be kenlm or convlm"),
    ],
)
def test_a_wrong_flag_is_a_wrong_call(flags, message, tone_folder):
    assert message in core_here("transcribe", tone_folder, "x.wav", *flags, status=2).stderr


def test_a_language_model_has_effect_without_a_weight(tones, tone_folder, lexicon, lm, tmp_path):
    call = ["transcribe", tone_folder, tones.write(tmp_path / "x.wav", "cb"), "--lexicon", lexicon, "--lm", lm]
    for likelier, text in ("sea", ARPA), ("see", ARPA.replace("-3\tsee", "-0.5\tsee")):
        lm.write_text(text)
        assert core_here(*call).stdout == f"x\t{likelier}\n"
        assert transcribe(tone_folder, call[2], beam=Beam(lexicon=lexicon, lm=lm))[0].text == likelier


def test_a_language_model_that_cannot_work_says_why(tones, tone_folder, lexicon, lm, tmp_path):
    call = ["transcribe", tone_folder, tones.write(tmp_path / "x.wav", "a"), "--lexicon", lexicon, "--lm", lm]
    lm.write_text("not a model\n")
    assert "lm.arpa: error: KenLM cannot read it" in core_here(*call, status=1).stderr
    lm.unlink()
    assert "No such file" in core_here(*call, status=1).stderr


@pytest.mark.parametrize("name", ["words.arpa", "words.probing", "words.trie"])
@pytest.mark.parametrize("criterion", ["ctc", "asg"])
def test_without_a_lexicon_the_words_are_those_of_the_language_model(tones, name, criterion):
    beam = Beam(lm=DATA / "lm" / name, lmweight=1)
    with pytest.warns(UserWarning, match="cannot spell 2 of its 5 words"):
        (transcript,) = transcribe(tones.model(criterion), (tones.say("cab bé ab cc"), 8000), beam=beam)
    assert transcript.text.startswith("CAB bé ab") and set(transcript.text.split()) == {"CAB", "bé", "ab"}


def test_a_language_model_that_gives_no_words(tones, tone_folder, lm, tmp_path):
    call = ["transcribe", tone_folder, tones.write(tmp_path / "x.wav", "a"), "--lmweight=1", "--lm"]
    assert "needs --lexicon or --lm" in core_here(*call[:3], "--beamsize=10", status=1).stderr
    assert "spell none of its words" in core_here(*call, lm, status=1).stderr
    assert "neither ARPA text nor" in core_here(*call, tmp_path / "x.wav", status=1).stderr
    lm.write_bytes((DATA / "lm" / "words.trie").read_bytes()[:-9])
    assert "built without its words, or is cut short" in core_here(*call, lm, status=1).stderr


def test_spellings_are_taken_as_written(tones, lexicon):
    audio, beam = (tones.say("cbacb_"), 8000), Beam(lexicon=lexicon, wordscore=-15, silscore=-1000, beamthreshold=100)
    as_written, completed = (transcribe(tones.model(addseparator=own), audio, beam=beam)[0] for own in (False, True))
    assert ([word.text[:2] for word in as_written.words], completed.text) == (["se", "i", "se"], "")


def test_an_unknown_word_is_dropped(tones, lexicon):
    lexicon.write_text("i a |\nsea c b a c a |\n")
    (transcript,) = transcribe(tones.model(), (tones.say("a cb a"), 8000), beam=Beam(lexicon=lexicon, unkscore=-3))
    assert transcript.text == "i i"


@pytest.mark.filterwarnings("ignore:.*it lacks 8 of")
def test_any_number_of_words_may_share_a_spelling(tones, lexicon, lm):
    lexicon.write_text("".join(f"{word} a |\n" for word in [*"klmnopqr", "sea"]))
    assert transcribe(tones.model(), (tones.say("a"), 8000), beam=Beam(lexicon=lexicon, lm=lm))[0].text == "sea"


def test_a_language_model_in_another_letter_case_still_decides(tones, tone_folder, lexicon, lm, tmp_path):
    lexicon.write_text("SEA c b\nSEE c b\nI a\n")
    files = [tones.write(tmp_path / f"{name}.wav", said) for name, said in (("x", "a cb"), ("y", "cb"))]
    result = core_here("transcribe", tone_folder, *files, "--lexicon", lexicon, "--lm", lm)
    assert (result.stdout, result.stderr) == ("x\tI SEE\ny\tSEA\n", "")


def test_a_language_model_that_knows_no_word_of_the_lexicon_is_refused(tones, tone_folder, lexicon, lm, tmp_path):
    lexicon.write_text("mer c b\nje a\n")
    call = ["transcribe", tone_folder, tones.write(tmp_path / "x.wav", "a"), "--lexicon", lexicon, "--lm", lm]
    assert "lm.arpa: error: it knows none of the lexicon's words" in core_here(*call, status=1).stderr


def test_a_file_for_flashlights_test_and_one_with_placeholders(tones, tone_folder, lexicon, tmp_path):
    tones.write(tmp_path / "x.wav", "a")
    (tmp_path / "x.lst").write_text("x x.wav 200 a\n")
    (flags := tmp_path / "test.cfg").write_text("--lexicon=[DATA]/lexicon.txt\n--maxword=3\n--eostoken\n--wnorm=1\n")
    call = ["test", tone_folder, tmp_path / "x.lst", "--flagsfile", flags]
    assert "test.cfg:1: error: --lexicon still holds [DATA]" in core_here(*call, status=1).stderr
    result = core_here(*call, "--lexicon", lexicon)
    assert "decoder: the beam search" in result.stderr and "WER 100" in result.stdout
    for option in "--greedy", "--uselexicon=false":
        result = core_here(*call, "--lexicon", lexicon, option)
        assert "decoder: greedy" in result.stderr and "WER 0" in result.stdout


def test_replabels_without_brackets_in_a_language_model(tones, tmp_path):
    model = tones.model("asg", replabel=1)
    model.tokens = model.tokens[:-1]

    def text(name):
        (tmp_path / "lm.arpa").write_text(
            ARPA.replace("sea", name)
            .replace("\tsee\t", "\t|\t")
            .replace("i see", "a |")
            .replace("\ti\t", "\ta\t")
            .replace("-9\t", "-90\t")
        )
        beam = Beam(lm=tmp_path / "lm.arpa", lmweight=1, decodertype="tkn", uselexicon=False)
        return transcribe(model, (tones.say("aé"), 8000), beam=beam)[0].text

    assert text("1") == text("<1>") != text("z")


def test_an_order_beyond_the_wheels(tones, tone_folder, tmp_path):
    counts = "".join(f"ngram {order}=1\n" for order in range(2, 8))
    grams = "".join(f"\\{n}-grams:\n-1\t{' '.join('a' * n)}{chr(9) + '0' if n < 7 else ''}\n\n" for n in range(2, 8))
    unigrams = "\\1-grams:\n-1\t<s>\t0\n-1\t</s>\n-1\t<unk>\n-1\ta\t0\n\n"
    (tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=4\n{counts}\n{unigrams}{grams}\\end\\\n")
    call = [
        "transcribe",
        tone_folder,
        tones.write(tmp_path / "x.wav", "a a"),
        "--lm",
        tmp_path / "lm.arpa",
        "--lmweight=1",
    ]
    if importlib.util.find_spec("kenlm"):
        assert core_here(*call).stdout == "x\ta a\n"
    else:
        assert "has order 7" in (stderr := core_here(*call, status=1).stderr) and "MAX_ORDER=20 pip install" in stderr
