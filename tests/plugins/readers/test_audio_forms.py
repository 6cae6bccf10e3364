"""No header is trusted, and no sound is dropped without a word."""

import io
import os
import random
import socket
import struct
import threading

import av
import numpy as np
import pytest
import soundfile

from layerline_plugins.readers import AudioError, AudioReader, RowError, Stretch, audio_blocks
from layerline_plugins.readers.sound.audio import audio_seconds
from sounds import encoded, noise
from support import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error")

PCM = ["pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le"]
LOSSLESS = {"pcm_s16be", "pcm_s24be", "flac", "alac", "wavpack", "tta", *PCM}
CODECS = {
    "wav": [*PCM, "pcm_u8", "pcm_alaw", "pcm_mulaw", "adpcm_ms", "adpcm_ima_wav", "libmp3lame"],
    "w64": PCM,
    "aiff": ["pcm_s16be", "pcm_s24be", "pcm_s16le", "pcm_s8"],
    "au": ["pcm_s16be", "pcm_mulaw"],
    "caf": ["pcm_s16le", "pcm_s16be", "alac"],
    "flac": ["flac"],
    "wv": ["wavpack"],
    "tta": ["tta"],
    "ogg": ["libopus", "flac", "vorbis"],
    "mp3": ["libmp3lame"],
    "mp2": ["mp2"],
    "ac3": ["ac3"],
    "eac3": ["eac3"],
    "adts": ["aac"],
    "ipod": ["aac", "alac"],
    "mp4": ["aac", "libmp3lame", "libopus", "flac"],
    "mov": ["aac", "pcm_s16le"],
    "3gp": ["aac"],
    "webm": ["libopus", "vorbis"],
    "matroska": ["aac", "flac", "pcm_s16le", "libmp3lame", "ac3"],
    "mpegts": ["aac", "mp2"],
    "asf": ["wmav2"],
    "avi": ["libmp3lame", "pcm_s16le"],
    "flv": ["aac"],
}
FRAGMENTS = {"movflags": "empty_moov", "frag_duration": "200000"}
HEADERS = {
    "wav": [{"rf64": "always"}, {"write_bext": "1"}],
    "mp3": [{"write_xing": "0"}, {"id3v2_version": "0"}],
    "mp4": [FRAGMENTS],
    "webm": [{"live": "1"}],
}


def forms():
    for container, codecs in CODECS.items():
        for codec in codecs:
            for options in [{}, *HEADERS.get(container, [])]:
                # These write their index last, and go back to put it in place.
                needs_seeking = container in ("ipod", "mp4", "mov", "3gp") or codec == "alac"
                for piped in [False] if needs_seeking and options is not FRAGMENTS else [False, True]:
                    name = "-".join([container, codec, *options, *(["piped"] if piped else [])])
                    yield pytest.param(container, codec, options, piped, id=name)


def read(source, rate=None, **options):
    return np.concatenate([np.zeros(0, np.float32), *audio_blocks(source, rate, **options)])


def through_pipe(data):
    reading, writing = os.pipe()

    def write():
        with open(writing, "wb") as file:  # noqa: PTH123
            file.write(data)

    threading.Thread(target=write, daemon=True).start()
    try:
        return read(reading)
    finally:
        os.close(reading)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="sound"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.mark.parametrize(("container", "codec", "options", "piped"), list(forms()))
@pytest.mark.parametrize("seed", range(2))
def test_every_form_is_read_whole(saved, container, codec, options, piped, seed):
    rng = random.Random(f"{container} {codec} {options} {piped} {seed}")
    rate = 48000 if codec == "libopus" else rng.choice([32000, 44100, 48000])
    samples = noise(rng.uniform(0.3, 2) + 2 * seed, rate, 2 if codec == "vorbis" else rng.choice([1, 2]))
    path = saved(encoded(samples, rate, container, codec, piped=piped, options=options))
    found = read(path)
    if codec in LOSSLESS:
        # FFmpeg counts the padding of a Wave64 file, to eight bytes, among its samples.
        padding = (len(found) - len(samples)) % 4 if container == "w64" else 0
        np.testing.assert_array_equal(found, np.pad((samples / np.float32(32768)).mean(axis=1), (0, padding)))
    else:
        # An encoder fills its last frame, and only some containers say by how much. A few leave it out.
        assert (
            -{"wmav2": 2048, "vorbis": 1024, "ac3": 256, "eac3": 256}.get(codec, 0) <= len(found) - len(samples) <= 3000
        )
    assert audio_seconds(path) == pytest.approx(len(found) / rate, abs=0.002 if codec in LOSSLESS else 0.03)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "FLAC", "NIST"])
@pytest.mark.parametrize("channels", [1, 3, 8])
def test_lossless_files_give_the_samples_of_libsndfile(saved, kind, channels):
    samples = np.random.default_rng(0).uniform(-1, 1, (3001, channels))
    subtypes = {"PCM_U8", "PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"}
    for subtype in sorted(subtypes & soundfile.available_subtypes(kind).keys()):
        soundfile.write(path := saved(b""), samples, 8000, subtype, format=kind)
        expected = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(axis=1)
        np.testing.assert_array_equal(read(path), expected, subtype)


JOINABLE = [
    ("wav", "pcm_s16le"), ("aiff", "pcm_s16be"), ("w64", "pcm_s16le"), ("caf", "pcm_s16le"), ("au", "pcm_s16be"),
    ("flac", "flac"), ("ogg", "libopus"), ("ogg", "flac"), ("mp3", "libmp3lame"), ("adts", "aac"), ("ipod", "aac"),
    ("webm", "libopus"),
]  # fmt: skip


@pytest.mark.parametrize(("container", "codec"), JOINABLE)
@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (48000, 2)])
def test_joined_files_are_read_to_the_end(saved, container, codec, rate, channels):
    first = encoded(noise(3, 16000), 16000, container, codec)
    path = saved(first + encoded(noise(4, rate, channels), rate, container, codec) + first)
    assert len(read(path, 8000)) / 8000 == pytest.approx(10, abs=0 if codec in LOSSLESS else 0.35)
    assert audio_seconds(path) == pytest.approx(10, abs=1e-6 if codec in LOSSLESS else 0.35)


@pytest.mark.parametrize("options", [{}, {"write_xing": "0"}, {"id3v2_version": "0"}])
def test_no_sound_is_lost_or_added_where_two_mp3_files_meet(saved, options):
    data = encoded(noise(1, 44100), 44100, "mp3", "libmp3lame", options=options)
    # Without the tag or the frame that tell of it, the silence that an encoder adds stays in.
    assert 0 <= len(read(saved(2 * data))) - 88200 <= (6000 if options else 0)


@pytest.mark.parametrize("size", [0, 2000, 2**31 - 1, 2**32 - 1])
def test_a_wav_header_that_was_never_completed(saved, size):
    samples = noise(1, 8000)
    data = bytearray(encoded(samples, 8000, "wav", "pcm_s16le"))
    struct.pack_into("<I", data, data.index(b"data") + 4, size)
    struct.pack_into("<I", data, 4, min(size + 36, 2**32 - 1))
    assert (read(saved(data)) * 32768).tolist() == samples[:, 0].tolist()
    assert audio_seconds(saved(data)) == 1


@pytest.mark.parametrize("trailer", [b"LIST\x04\0\0\0INFO", b"cue \x04\0\0\0\0\0\0\0", b"TAG" + bytes(125), bytes(500)])
def test_what_follows_the_samples_of_a_wav_is_not_sound(saved, trailer):
    assert len(read(saved(encoded(noise(1, 8000), 8000, "wav", "pcm_s16le") + trailer))) == 8000


@pytest.mark.parametrize("total", [0, 100, 2**35])
def test_the_length_in_a_flac_header_is_not_trusted(saved, total):
    data = bytearray(encoded(noise(5, 8000), 8000, "flac", "flac"))
    data[21:26] = ((data[21] & 0xF0) << 32 | total).to_bytes(5)
    assert audio_seconds(saved(data)) == 5


@pytest.mark.parametrize(("container", "codec"), [form for form in JOINABLE if form[0] not in ("ogg", "ipod")])
def test_a_file_that_is_cut_off_gives_its_sound_and_a_warning(saved, container, codec):
    data = encoded(noise(4, 16000), 16000, container, codec)
    with pytest.warns(UserWarning, match=r"sound: warning: it is cut off.* [12]\.\d\d s"):
        assert 1.5 < len(read(saved(data[: len(data) // 2 + 1]), 8000)) / 8000 < 2.2


@pytest.mark.parametrize(
    ("container", "codec"),
    [("ogg", "libopus"), ("ogg", "vorbis"), ("ogg", "flac"), ("mp3", "libmp3lame"), ("mpegts", "mp2")],
)
@pytest.mark.parametrize("rate", [16000, 48000])
def test_a_file_that_states_no_length_is_noticed_when_it_is_cut_off(saved, container, codec, rate):
    data = encoded(noise(6, rate, 2), rate, container, codec, piped=True)
    ends = [len(data) // 2 + 50, len(data) - 20, *([data.rindex(b"OggS")] if container == "ogg" else [])]
    for end in ends:
        for reading in lambda cut: read(saved(cut)), through_pipe:
            with pytest.warns(UserWarning, match="it is cut off"):
                assert len(reading(data[:end])) > rate


def test_tags_that_are_not_utf_8_do_not_matter(saved):
    data = encoded(noise(1, 8000), 8000, "wav", "pcm_s16le")
    assert len(read(saved(data.replace(b"Lavf", b"L\xe9\xfff")))) == 8000


def test_sound_after_damage_keeps_its_time(saved):
    samples = noise(6, 16000)
    data = bytearray(encoded(samples, 16000, "flac", "flac"))
    data[len(data) // 2 : len(data) // 2 + 200] = b"\xaa" * 200
    with pytest.warns(UserWarning, match="it is damaged at"):
        assert (read(saved(data))[80000:] * 32768).tolist() == samples[80000:, 0].tolist()


@pytest.mark.parametrize("scale", [2**15, 2**23, 2**31])
def test_floats_in_the_range_of_integers_are_scaled_as_those(saved, scale):
    samples = noise(1, 8000)[:, 0] / np.float32(32768)
    soundfile.write(path := saved(b""), samples * scale, 8000, "FLOAT", format="WAV")
    np.testing.assert_array_equal(read(path), samples)


def test_floats_that_are_only_loud_or_have_a_click_stay_as_they_are(saved):
    samples = noise(1, 8000)[:, 0] / np.float32(2048)
    samples[100] = 5000
    soundfile.write(path := saved(b""), samples, 8000, "FLOAT", format="WAV")
    np.testing.assert_array_equal(read(path), samples)


@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("ogg", "libopus"), ("adts", "aac")])
def test_damage_in_the_middle_is_named_and_the_rest_is_read(saved, container, codec):
    data = bytearray(encoded(noise(6, 16000), 16000, container, codec))
    data[len(data) // 2 : len(data) // 2 + 200] = b"\xaa" * 200
    with pytest.warns(
        UserWarning, match=r"it is damaged at [123]\.\d\d s|or damaged, and holds 5\.9\d s of the 6\.00 s"
    ):
        assert 3.9 < len(read(saved(data), 8000)) / 8000 < 6.1


def test_the_reader_refuses_a_flac_file_that_lacks_sound(saved):
    data = encoded(noise(4, 16000), 16000, "flac", "flac")
    with pytest.raises(RowError, match=r"cut off or damaged, and holds 1\.\d\d s of the 4\.00 s"):
        AudioReader("f")({"f": saved(data[: len(data) // 2])})


def test_an_mp4_without_its_index_is_called_unfinished(saved):
    with pytest.raises(AudioError, match="starts as MP4, and is unfinished"):
        read(saved(encoded(noise(2, 16000), 16000, "ipod", "aac")[:3000]))


def test_further_sound_tracks_are_mentioned(saved):
    with pytest.warns(UserWarning, match="2 sound tracks"):
        assert len(read(saved(encoded(noise(1, 8000), 8000, "matroska", "flac", tracks=2)))) == 8000


def test_sound_is_found_beside_a_picture(saved):
    with av.open(buffer := io.BytesIO(), "w", format="mp4") as file:
        video, audio = file.add_stream("mpeg4", rate=5, width=32, height=32), file.add_stream("aac", rate=16000)
        for _ in range(15):
            file.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")))
        frame = av.AudioFrame.from_ndarray(noise(1, 16000).T, "s16", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        file.mux([*audio.encode(frame), *audio.encode(None), *video.encode(None)])
    assert len(read(saved(buffer.getvalue()))) == pytest.approx(16000, abs=1024)


@pytest.mark.parametrize(("container", "codec"), [form for form in JOINABLE if form[0] not in ("aiff", "w64", "ipod")])
def test_a_pipe_carries_what_a_file_does(saved, container, codec):
    data = encoded(noise(2, 16000), 16000, container, codec, piped=True)
    np.testing.assert_array_equal(through_pipe(data), read(saved(data)))


def test_sound_past_the_header_of_a_pipe_is_mentioned():
    with pytest.warns(UserWarning, match=r"ends the sound at 1\.00 s, and 16,0\d\d more bytes follow"):
        assert len(through_pipe(2 * encoded(noise(1, 8000), 8000, "wav", "pcm_s16le"))) == 8000


@pytest.mark.parametrize(("container", "codec"), [*JOINABLE, ("ogg", "vorbis")])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_stretch_is_that_part_of_the_whole(saved, container, codec, copies):
    path = saved(copies * encoded(noise(12 // copies, 48000, 2), 48000, container, codec))
    whole = read(path)
    for offset, duration in (0, 0.5), (0.25, 1), (4.125, 3), (9.5, 0.75), (11, np.inf):
        found, expected = read(path, stretch=Stretch(offset, duration)), whole[round(offset * 48000) :]
        if codec in LOSSLESS:
            np.testing.assert_array_equal(found, expected[: round(min(duration, 9) * 48000)])
        else:
            # Matroska keeps times in milliseconds.
            shifts = range(-48, 49) if container == "webm" else [0]
            places = (round(offset * 48000) + shift for shift in shifts if offset > 1 or not shift)
            assert min(np.abs(found[:20000] - whole[place : place + 20000]).max() for place in places) < 0.02
            assert len(found) == pytest.approx(min(len(expected), duration * 48000), abs=48)


def test_a_stretch_beyond_the_end(saved):
    path = saved(encoded(noise(1, 8000), 8000, "wav", "pcm_s16le"))
    with pytest.raises(AudioError, match=r"it lasts 1\.00 s, and the offset is 500 s"):
        read(path, stretch=Stretch(500, 1))
    with pytest.warns(UserWarning, match=r"it ends at 1\.00 s, and the stretch goes on to 600\.5 s"):
        assert len(read(path, stretch=Stretch(0.5, 600))) == 4000


def test_the_reader_takes_the_stretch_of_a_row(saved):
    row = {"f": saved(encoded(noise(2, 8000), 8000, "flac", "flac")), "offset": "0,5", "duration": 0.25}
    assert (len(AudioReader("f")(row)["f"]), AudioReader("f").seconds(row)) == (2000, 0.25)
    assert len(AudioReader("f", whole=True)(row)["f"]) == 16000
    for cell in {"offset": -1}, {"duration": 0}, {"offset": "0:30"}:
        with pytest.raises(RowError, match=f"column '{next(iter(cell))}'"):
            AudioReader("f")(row | cell)


def test_channels_in_opposite_phase_do_not_cancel_and_one_can_be_picked(saved):
    left = noise(1, 8000)
    path = saved(encoded(np.hstack([left, -left]), 8000, "wav", "pcm_s16le"))
    assert (read(path) * 32768).tolist() == left[:, 0].tolist()
    assert (AudioReader("f", channel=1)({"f": path})["f"] * -32768).tolist() == left[:, 0].tolist()
    with pytest.raises(AudioError, match="there is no channel 2; it has 2"):
        read(path, channel=2)
    assert read(saved(encoded(np.hstack([left, 0 * left]), 8000, "wav", "pcm_s16le"))).any()


def test_a_playlist_opens_nothing_else(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(encoded(noise(1, 16000), 16000, "mpegts", "aac"), "other.ts")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        texts = {
            "a.ffconcat": "ffconcat version 1.0\nfile other.ts\n",
            "b.m3u8": playlist.format("other.ts"),
            "c.m3u8": playlist.format(f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"),
        }
        for name, text in texts.items():
            with pytest.raises(AudioError, match="cannot be read as"):
                read(saved(text.encode(), name))
        with pytest.raises(BlockingIOError):
            server.accept()
    with pytest.raises(AudioError, match="No such file"):
        read("concat:other.ts|other.ts")


@needs_shared
@pytest.mark.parametrize(
    ("name", "seconds"),
    [("vbr_piped.mp3", 10), ("joined_ogg.ogg", 10), ("joined_mp3.mp3", 10), ("unfinished.wav", 0.47),
     ("unknown_length.flac", 0.47), ("seven.m4a", 0.47), ("seven.mp4", 0.47), ("surround.m4a", 5.5)],
)  # fmt: skip
def test_real_recordings(name, seconds):
    path = SHARED / "faults" / name
    assert len(read(path, 8000)) / 8000 == pytest.approx(seconds, rel=0.04)
    assert audio_seconds(path) == pytest.approx(seconds, rel=0.04)
