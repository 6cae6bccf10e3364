import numpy as np
import pytest
import soundfile

import layerline
from layerline_plugins.readers import AudioReader
from layerline_plugins.readers.sound.audio import audio_blocks, audio_seconds, read_audio


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.wav", "PCM_16", 16000, 1),
        ("stéréo b.WAV", "PCM_24", 44100, 2),
        ("c.wav", "FLOAT", 8000, 1),
        ("d.flac", "PCM_24", 48000, 6),
    ],
)
def test_every_form_gives_the_same_samples(tmp_path, name, subtype, rate, channels):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, subtype)
    samples = AudioReader("f", root=tmp_path, sample_rate=16000)({"f": name})["f"]
    assert samples.dtype == np.float32 and samples.shape == (16000,)
    assert np.abs(samples - tone(16000))[400:-400].max() < 1e-3
    assert audio_seconds(tmp_path / name) == 1


def test_channels_are_averaged(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.array([[0.5, 0.0]] * 4), 8000)
    assert read_audio(tmp_path / "a.wav").tolist() == [0.25] * 4


@pytest.mark.parametrize("name", ["a.wav", "a.ogg", "a.mp3"])
@pytest.mark.parametrize("rate", [None, 16000])
def test_blocks_join_to_the_whole(tmp_path, name, rate):
    soundfile.write(tmp_path / name, tone(22050), 22050)
    blocks = list(audio_blocks(tmp_path / name, rate, seconds=0.1))
    assert len(blocks) > 5
    np.testing.assert_allclose(np.concatenate(blocks), read_audio(tmp_path / name, rate), atol=1e-5)


def test_faults_name_their_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "page.wav").write_text("<html>")
    soundfile.write(tmp_path / "none.wav", np.zeros(0), 8000)
    soundfile.write(tmp_path / "nan.wav", np.full(9, np.nan), 8000, "FLOAT")
    causes = {
        "empty": "is empty",
        "page": "cannot be read as",
        "none": "no samples",
        "nan": "finite",
        "gone": "No such",
    }
    for name, cause in causes.items():
        with pytest.raises(layerline.Error, match=f"{name}.wav: .*{cause}"):
            AudioReader("f", root=tmp_path)({"f": f"{name}.wav"})
