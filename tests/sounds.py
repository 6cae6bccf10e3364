"""Sound files in the forms that PyAV can write."""

import io

import av
import numpy as np


class Pipe:
    """An output that cannot seek, so that a header is never completed."""

    def __init__(self, buffer):
        self.write = buffer.write


def noise(seconds, rate, channels=1, seed=0):
    """16-bit samples `(N, channels)` that never repeat, and that a lossy codec keeps."""
    rng, times = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    sweep = np.sin(2 * np.pi * (200 * times + 20 * times**2))[:, None]
    return (8000 * sweep + rng.normal(0, 50, (len(times), channels))).astype(np.int16)


def encoded(samples, rate, container, codec, *, piped=False, options=None, tracks=1):
    """The bytes of a file that holds 16-bit `samples`, `(N,)` or `(N, channels)`."""
    samples, buffer = samples.reshape(len(samples), -1), io.BytesIO()
    if codec == "libmp3lame" and samples.shape[1] == 2 and 0 < len(samples) % 1152 < 256:
        # PyAV 19.2 cannot encode a last stereo frame that is this short.
        samples = np.pad(samples, ((0, 256), (0, 0)))
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[samples.shape[1]]
    with av.open(Pipe(buffer) if piped else buffer, "w", format=container, options=options) as file:
        streams = [file.add_stream(codec, rate=rate, layout=layout) for _ in range(tracks)]
        for stream in streams:
            stream.codec_context.options = {"strict": "experimental"}
            if codec.startswith("wma"):
                stream.codec_context.bit_rate = 64000
            if codec in ("tta", "wavpack"):
                stream.codec_context.format = "s16" if codec == "tta" else "s16p"
        for stream in streams:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "s16", layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    return buffer.getvalue()


def film(container, codec, sounds, seconds, *, rate=48000, start=0, default=0):
    """The bytes of a video of this length. Each of `sounds` is a track, as a list of (seconds, 16-bit samples).

    The clock reads `start` at the first picture.
    """
    with av.open(buffer := io.BytesIO(), "w", format=container) as file:
        pictures = {"webm": "libvpx", "flv": "flv", "mpeg": "mpeg2video", "mpegts": "mpeg2video", "asf": "wmv2"}
        video = file.add_stream(pictures.get(container, "mpeg4"), rate=25, width=32, height=32)
        tracks = [file.add_stream(codec, rate=rate, layout="mono") for _ in sounds]
        for number, track in enumerate(tracks):
            track.codec_context.bit_rate = 64000
            track.disposition = av.stream.Disposition.default.value * (number == default)
        file.start_encoding()
        packets = []
        for number in range(25 * seconds):
            picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            picture.pts = 25 * start + number
            packets += video.encode(picture)
        packets += video.encode(None)
        for track, parts in zip(tracks, sounds, strict=True):
            packets += _placed_packets(track, parts, rate, start)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return buffer.getvalue()


def _placed_packets(track, parts, rate, start):
    """The parts are encoded as one sound, and then the packets of each are moved to its time."""
    frame = av.AudioFrame.from_ndarray(np.concatenate([samples for _, samples in parts]).reshape(1, -1), "s16", "mono")
    frame.sample_rate, frame.pts = rate, 0
    firsts = np.cumsum([0, *(len(samples) for _, samples in parts[:-1])]) / rate
    packets = [*track.encode(frame), *track.encode(None)]
    for packet in packets:
        part = max(0, np.searchsorted(firsts, float(packet.pts * packet.time_base), "right") - 1)
        packet.pts = packet.dts = packet.pts + round((start + parts[part][0] - firsts[part]) / packet.time_base)
    return packets
