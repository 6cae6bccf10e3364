"""Sound is read at its time on the video's clock, in every container."""

import re

import numpy as np
import pytest

from layerline_plugins.readers import Stretch, audio_blocks
from layerline_plugins.readers.sound.audio import audio_seconds
from sounds import film

pytestmark = pytest.mark.filterwarnings("ignore:.*it is damaged at")

RATE = 48000
FORMS = [
    ("mp4", "aac"), ("mov", "aac"), ("matroska", "flac"), ("matroska", "aac"), ("webm", "libopus"), ("mpegts", "aac"),
    ("mpegts", "mp2"), ("mpeg", "mp2"), ("flv", "aac"), ("asf", "wmav2"),
]  # fmt: skip


def beep(before=0.5, after=0.5):
    tone = 8000 * np.sin(np.arange(RATE // 2) / 10)
    return np.pad(tone, (round(before * RATE), round(after * RATE))).astype(np.int16)


def beeps_in(path, **options):
    """The seconds at which a beep starts."""
    loud = np.flatnonzero(np.abs(np.concatenate(list(audio_blocks(path, 8000, **options)))) > 0.1)
    return (loud[np.diff(loud, prepend=-8000) > 1600] / 8000).tolist()


@pytest.mark.parametrize(("container", "codec"), FORMS)
@pytest.mark.parametrize("start", [0, 100])
def test_sound_that_starts_late_and_has_a_gap(tmp_path, container, codec, start):
    start = 0 if container == "asf" else start  # Its clock always starts at 0.
    (path := tmp_path / "film").write_bytes(film(container, codec, [[(3, beep()), (8, beep())]], 11, start=start))
    assert beeps_in(path) == pytest.approx([3.5, 8.5], abs=0.1)
    assert beeps_in(path, stretch=Stretch(7, 2.2)) == pytest.approx([1.5], abs=0.1)
    assert audio_seconds(path) == pytest.approx(9.5, abs=0.1)


def test_sound_that_drifts_ahead_of_the_picture_keeps_to_it(tmp_path):
    # Each part lasts 1.5 s, and the clock gives it 1.49.
    parts = [(1.49 * number, beep()) for number in range(60)]
    (path := tmp_path / "film").write_bytes(film("matroska", "aac", [parts], 90))
    assert beeps_in(path) == pytest.approx([time + 0.5 for time, _ in parts], abs=0.2)


def test_a_clock_that_starts_again_loses_no_sound(tmp_path):
    (path := tmp_path / "film").write_bytes(2 * film("mpegts", "mp2", [[(0, beep(0.5, 2))]], 3))
    assert beeps_in(path) == pytest.approx([0.5, 3.5], abs=0.1)


@pytest.mark.parametrize("flipped", [0x10, 0x80])
def test_one_damaged_timestamp_moves_nothing(tmp_path, flipped):
    data = bytearray(film("mpegts", "mp2", [[(0, beep()), (4, beep())]], 6, start=600))
    # The second byte of the timestamp of the third packet of sound, whose bits count minutes.
    data[[match.start() for match in re.finditer(b"\0\0\x01\xc0", data)][2] + 10] ^= flipped
    (path := tmp_path / "film").write_bytes(data)
    assert beeps_in(path) == pytest.approx([0.5, 4.5], abs=0.1)


def test_a_gap_of_days_is_taken_for_damage(tmp_path):
    (path := tmp_path / "film").write_bytes(film("matroska", "flac", [[(0, beep()), (500_000, beep())]], 1))
    with pytest.warns(UserWarning, match=r"damaged at 1\.5\d s"):
        assert beeps_in(path) == pytest.approx([0.5, 2], abs=0.1)


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_the_default_sound_track_is_read(tmp_path, container):
    tracks = [[(0, beep(0.5))], [(0, beep(2))]]
    (path := tmp_path / "film").write_bytes(film(container, "aac", tracks, 3, default=1))
    with pytest.warns(UserWarning, match="2 sound tracks, and only the default one, number 2, is read"):
        assert beeps_in(path) == pytest.approx([2], abs=0.1)
