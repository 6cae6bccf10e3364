import json
import shutil
import sys

import numpy as np
import pytest
import soundfile
import torch

import layerline
from layerline_plugins.speech import Loss, Transcriber, transcribe
from sounds import encoded
from support import core, core_here


def test_files_and_lists_are_printed_in_order(tone_folder, listed):
    result = core("transcribe", tone_folder, listed.parent / "two.wav", listed)
    assert result.stdout == "two\tba cé\n1\tabc\n2\tba cé\n3\ta b c\n"
    assert result.stderr == ""


@pytest.mark.parametrize("criterion", ["ctc", "asg"])
def test_one_call_from_python_takes_files_and_samples(criterion, tones, listed):
    integers = (tones.say("cab", 44100) * 32767).astype(np.int16)
    inputs = listed.parent / "one.wav", (tones.say("b a"), 8000), (np.stack([integers] * 2, axis=1), 44100)
    assert [own.text for own in transcribe(tones.model(criterion), *inputs)] == ["abc", "b a", "cab"]


def test_a_model_in_training_is_run_in_evaluation_and_left_as_it_was(tones):
    model = tones.model(arch="V -1 1 NFEAT 0\nDO 0.9\nC NFEAT NLABEL 3 2 1\nRO 2 0 3 1\n").train()
    assert transcribe(model, (tones.say("abc cba"), 8000))[0].text == "abc cba"
    assert model.training


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("stéréo file.wav", 44100, 2, "PCM_16"),
        ("deep.WAV", 48000, 1, "PCM_24"),
        ("float.wav", 16000, 6, "FLOAT"),
        ("small.flac", 22050, 2, "PCM_24"),
        ("lossy.ogg", 16000, 1, "VORBIS"),
        ("other.aiff", 11025, 1, "PCM_16"),
    ],
)
def test_audio_at_any_rate_depth_and_channel_count(name, rate, channels, subtype, tones, tone_folder, tmp_path):
    soundfile.write(tmp_path / name, np.stack([tones.say("abc é", rate)] * channels, axis=1), rate, subtype)
    assert core_here("transcribe", tone_folder, tmp_path / name).stdout == f"{name.partition('.')[0]}\tabc é\n"


@pytest.mark.parametrize(("samples", "cause"), [(0, "is empty"), (80, "lasts 10 ms")])
def test_audio_without_a_frame_has_no_words_and_says_why(samples, cause, tone_folder, tmp_path):
    soundfile.write(tmp_path / "short.wav", np.zeros(samples), 8000)
    result = core_here("transcribe", tone_folder, tmp_path / "short.wav")
    assert result.stdout == "short\t\n"
    assert f"short.wav: warning: the audio {cause}" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--stream"], ["--pause=0.3"]])
def test_a_word_that_is_shorter_than_the_network_needs_is_heard(tones, tmp_path, flags):
    arch = "V -1 1 NFEAT 0\nC NFEAT NLABEL 3 2 1\n@wide C NLABEL NLABEL 40 1 0\nRO 2 0 3 1\n"
    model = tones.model(arch=arch, localnrmlleftctx=100)
    weight, bias = model["wide"].parameters()
    with torch.no_grad():
        bias.zero_()
        weight.zero_().view(6, 6, 40)[:, :, 1] = torch.eye(6)
    model.save(tmp_path / "model")
    result = core_here("transcribe", tmp_path / "model", tones.write(tmp_path / "x.wav", "b"), *flags)
    assert (result.stdout, result.stderr) == ("x\tb\n", "")


def test_unreadable_files_are_reported_and_the_rest_are_done(tone_folder, listed, tmp_path):
    (tmp_path / "two.wav").write_bytes(b"RIFF\0\0\0\0nonsense")
    (tmp_path / "bad.lst").write_text("only words here\n")
    inputs = tmp_path / "gone.wav", tmp_path / "bad.lst", listed, tmp_path / "none"
    inputs[-1].mkdir()
    result = core_here("transcribe", tone_folder, *inputs, status=1)
    assert result.stdout == "1\tabc\n3\ta b c\n"
    for part in ("gone.wav: error: cannot read it", "bad.lst:1: error", "test.lst:2: error", "4 of 6 recordings"):
        assert part in result.stderr
    with pytest.warns(UserWarning, match="two.wav"):
        assert [bool(own.error) for own in transcribe(tone_folder, listed)] == [False, True, False]


def test_files_of_one_name_keep_their_paths_as_ids(tones, tone_folder, tmp_path):
    (tmp_path / "other").mkdir()
    paths = [tones.write(folder / "x.wav", "a") for folder in (tmp_path, tmp_path / "other")]
    assert [own.id for own in transcribe(tone_folder, paths)] == list(map(str, paths))


def test_timestamps_follow_the_networks_stride(tones, tone_folder, tmp_path):
    path = tones.write(tmp_path / "late.wav", "_____ abc __________ ba")
    lines = [
        line.split("\t") for line in core_here("transcribe", tone_folder, path, "--timestamps").stdout.splitlines()
    ]
    assert [(name, word) for name, _, _, word in lines] == [("late", "abc"), ("late", "ba")]
    assert [float(time) for line in lines for time in line[1:3]] == pytest.approx([0.5, 0.77, 1.9, 2.07], abs=0.035)
    (found,) = json.loads(core_here("transcribe", tone_folder, path, "--json").stdout)
    assert (found["text"], found["words"][1]["start"]) == ("abc ba", float(lines[1][1]))


@pytest.mark.parametrize("flags", [{}, {"localnrmlleftctx": 100}], ids=["cut", "streamed"])
def test_long_audio_keeps_every_word_and_its_time(flags, tones, tmp_path):
    (transcript,) = transcribe(tones.model(**flags), tones.write(tmp_path / "long.wav", "abcab ____ " * 130))
    assert transcript.text.split() == ["abcab"] * 130
    assert [word.start for word in transcript.words] == pytest.approx(range(130), abs=0.035)


def test_pause_makes_an_utterance_of_each_stretch_of_sound(tones, tmp_path):
    tones.model("ce").save(tmp_path / "classifier")
    path = tones.write(tmp_path / "x.wav", "bbb____ aaaa____ bb_")
    assert core_here("transcribe", tmp_path / "classifier", path).stdout == "x\tb\n"
    assert core_here("transcribe", tmp_path / "classifier", path, "--pause=0.3").stdout == "x\tb a b\n"


def test_audio_is_cut_to_what_the_networks_positions_hold(tones):
    model = tones.model(arch="V -1 1 NFEAT 0\nC NFEAT NLABEL 3 2 1\nRO 2 0 3 1\nPOSEMB NLABEL 150\n")
    torch.nn.init.zeros_(list(model.parameters())[-1])
    assert transcribe(model, (tones.say("ab ___ " * 20), 8000))[0].text.split() == ["ab"] * 20


def test_tokens_of_another_model_are_refused(tone_folder, listed, tmp_path):
    (tmp_path / "tokens.txt").write_text("|\na\n")
    result = core_here("transcribe", tone_folder, listed, "--tokens", tmp_path / "tokens.txt", status=1)
    assert "the network has 6 classes, but the 2 lines of" in result.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "no feature settings"),
        ({"flags": []}, "flags must be an object"),
        ({"flags": {"filterbanks": "x"}}, "--filterbanks=x must be a number"),
        ({"flags": {"filterbanks": "40"}, "criterion": {"name": "ctc"}}, "40 features"),
        ({"flags": {}, "criterion": 3}, "criterion must be an object"),
        ({"flags": {}, "criterion": {"name": "seq2seq"}}, "its encoder alone"),
        ({"flags": {"filterbanks": "24", "replabel": "1"}, "criterion": {"name": "asg"}}, 'lacks the "transitions"'),
        ({"flags": {"surround": "@"}, "criterion": {"name": "ctc"}}, "--surround=@ names a token"),
    ],
)
def test_damaged_settings_are_named(settings, message, tone_folder, listed, tmp_path):
    manifest = shutil.copytree(tone_folder, tmp_path / "damaged") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"settings": settings}))
    stderr = core_here("transcribe", manifest.parent, listed, status=1).stderr
    assert stderr.startswith(f"{manifest.parent}: error: ")
    assert message in stderr


def test_weights_that_are_not_finite_give_no_transcript(tones):
    model = tones.model()
    torch.nn.init.constant_(next(model.parameters()), torch.nan)
    (transcript,) = Transcriber(model).transcribe((tones.say("a"), 8000))
    assert "not finite" in str(transcript.error)


@pytest.mark.parametrize("options", [["--backend=numpy"], ["--backend", "torch", "--precision", "bf16"]])
def test_backend_and_precision(options, tone_folder, listed):
    assert core_here("test", tone_folder, listed, *options).stdout.startswith("WER 16.67%")


@pytest.mark.parametrize(("option", "message"), [("--backend=numbpy", "numpy"), ("--precision=int4", "fp32")])
def test_an_unknown_backend_or_precision_is_refused(option, message, tone_folder, listed):
    assert message in core_here("transcribe", tone_folder, listed, option, status=1).stderr


def test_a_plugins_loss_brings_its_own_best_path(tones):
    class Backwards(Loss):
        has_blank = True

        def best_path(self, emissions):
            return super().best_path(emissions)[::-1]

    layerline.register(layerline.Entry("backwards", Backwards), "losses")
    model = tones.model(localnrmlleftctx=100)
    model.settings["criterion"] = {"name": "backwards"}
    assert transcribe(model, (tones.say("abc ab"), 8000))[0].text == "ba cba"


def test_a_classifier_gives_one_label(tones):
    model = tones.model("ce", columns="clip:audio,kind:text")
    model.tokens = ["door", "dog howl", "dog bark", "cat", "car"]
    assert transcribe(model, (tones.say("bbbbabbb_"), 8000))[0].text == "dog bark"


def test_a_model_of_other_inputs_than_audio_is_refused(tones, listed):
    with pytest.raises(layerline.Error, match="does not take audio"):
        transcribe(tones.model(columns="frames:array,said:text"), listed)


def test_samples_need_their_rate(tones, tone_folder):
    with pytest.raises(layerline.Error, match="samples with their rate"):
        transcribe(tone_folder, tones.say("a"))


def test_a_folder_gives_its_recordings_in_sorted_order(tones, tone_folder, tmp_path):
    for name in "b.wav", "a.FLAC", "more/a.wav", ".hidden/c.wav", "more/c.ogg":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tones.write(tmp_path / name, name[name.rfind(".") - 1])
    for name in "._b.wav", "notes.txt", "cover.jpg":
        (tmp_path / name).write_text("no sound")
    (tmp_path / "more/up").symlink_to(tmp_path)
    result = core_here("transcribe", tone_folder, tmp_path)
    assert result.stdout == f"{tmp_path}/a.FLAC\ta\nb\tb\n{tmp_path}/more/a.wav\ta\nc\tc\n"
    assert result.stderr.endswith("left out: .jpg\n")


@pytest.mark.parametrize("flags", [[], ["--stream"], ["--pause=0.2"]])
def test_a_manifest_names_stretches(tones, tone_folder, tmp_path, flags):
    tones.write(tmp_path / "all.wav", "ab _____ ca _____ bc")
    rows = [{"offset": 0.8, "duration": 0.3, "text": "ca"}, {"offset": 0, "duration": 0.3, "text": "ab"}]
    rows += [{"offset": 1.6, "text": "bc"}]
    (manifest := tmp_path / "m.jsonl").write_text("\n".join(json.dumps(row | {"path": "all.wav"}) for row in rows))
    assert core_here("transcribe", tone_folder, manifest, *flags).stdout == "all@0.8\tca\nall@0\tab\nall@1.6\tbc\n"
    starts = core_here("transcribe", tone_folder, manifest, "--timestamps", *flags).stdout.split()[1::4]
    assert list(map(float, starts)) == pytest.approx([0.8, 0, 1.6], abs=0.06)
    assert core_here("test", tone_folder, manifest).stdout.startswith("WER 0.00%")


def test_a_duration_without_an_offset_gets_a_warning_if_the_file_is_longer(tones, tone_folder, tmp_path):
    tones.write(tmp_path / "all.wav", "ab ca bc")
    for duration, warned in (0.3, True), (0.9, False):
        (tmp_path / "m.csv").write_text(f"path,duration\nall.wav,{duration}\n")
        result = core_here("transcribe", tone_folder, tmp_path / "m.csv")
        assert result.stdout == "all\tab ca bc\n" and ("give the row an offset" in result.stderr) == warned


def test_lost_sound_is_explained_and_a_channel_can_be_picked(tones, tone_folder, tmp_path):
    samples = tones.say("ab ca")
    soundfile.write(path := tmp_path / "a.wav", np.stack([samples, -samples], 1), 8000, "FLOAT")
    assert core_here("transcribe", tone_folder, path).stdout == "a\tab ca\n"
    picked = core_here("transcribe", tone_folder, path, "--channel=1")
    assert (picked.stdout, picked.stderr) == ("a\tab ca\n", "")
    path.write_bytes(path.read_bytes()[: -8 * 2400])
    cut = core_here("transcribe", tone_folder, path, "--channel=0")
    assert cut.stdout == "a\tab\n" and "it is cut off, and holds 0.30 s of the 0.60 s" in cut.stderr


@pytest.mark.parametrize(("suffix", "container", "codec"), [("m4a", "ipod", "aac"), ("webm", "webm", "libopus")])
def test_what_phones_and_meetings_record(tones, tone_folder, tmp_path, suffix, container, codec):
    samples = (tones.say("ab ca", 48000) * 32767).astype(np.int16)
    (tmp_path / f"my call.{suffix}").write_bytes(encoded(samples, 48000, container, codec))
    (tmp_path / "a.lst").write_text(f"1 my call.{suffix} 600 ab ca\n")
    assert core_here("transcribe", tone_folder, tmp_path / "a.lst").stdout == "1\tab ca\n"


@pytest.mark.slow
def test_any_script_can_be_printed_where_the_output_is_a_code_page(tones, tone_folder, tmp_path):
    path = tones.write(tmp_path / "семь.wav", "é")
    assert core("transcribe", tone_folder, path, env={"PYTHONIOENCODING": "cp1252"}).stdout == "семь\té\n"


def test_the_hint_for_the_beam_search_knows_where_it_has_no_wheel(tones, tone_folder, tmp_path, monkeypatch):
    arguments = "transcribe", tone_folder, tones.write(tmp_path / "a.wav", "a"), "--decodertype=tkn", "--uselexicon=0"
    core_here(*arguments[:3])
    monkeypatch.setitem(sys.modules, "flashlight.lib.text.decoder", None)
    monkeypatch.setattr(sys, "version_info", (3, 13, 0))
    assert "Python 3.11 or 3.12" in core_here(*arguments, status=1).stderr


def test_an_ideographic_space_can_be_a_token(tones, tmp_path):
    (tmp_path / "tokens.txt").write_text("|\na\n\u3000\nc\u3000\né\n", encoding="utf-8")
    tones.model().save(tmp_path / "model")
    call = [
        "transcribe",
        tmp_path / "model",
        tones.write(tmp_path / "x.wav", "abc"),
        "--tokens",
        tmp_path / "tokens.txt",
    ]
    assert core_here(*call).stdout == "x\ta\u3000c\n"


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("ogg", "libopus")])
def test_each_result_carries_its_own_warnings(tones, tone_folder, tmp_path, container, codec):
    data = encoded((tones.say("ab ca " * 9, 48000) * 32767).astype(np.int16), 48000, container, codec)
    (whole := tmp_path / "whole").write_bytes(data)
    (cut := tmp_path / "cut").write_bytes(data[: len(data) // 2])
    printed = json.loads(core_here("transcribe", tone_folder, whole, cut, whole, "--json").stdout)
    with pytest.warns(UserWarning, match="it is cut off"):
        returned = transcribe(tone_folder, whole, cut, whole)
    assert [row["warnings"] for row in printed] == [list(transcript.warnings) for transcript in returned]
    assert [len(row["warnings"]) for row in printed] == [0, 1, 0] and "cut off" in printed[1]["warnings"][0]


def test_a_table_may_name_files_under_the_working_folder(tones, tone_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lists").mkdir(), (tmp_path / "clips").mkdir()
    tones.write("clips/a.wav", "ab")
    (tmp_path / "lists" / "test.tsv").write_text("path\ttext\nclips/a.wav\tab\n")
    assert core_here("transcribe", tone_folder, "lists/test.tsv").stdout == "a\tab\n"
    assert core_here("test", tone_folder, "lists/test.tsv").stdout.startswith("WER 0.00%")
    assert json.loads(core_here("align", tone_folder, "lists/test.tsv").stdout)[0]["text"] == "ab"
