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
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[samples.shape[1]]
    with av.open(Pipe(buffer) if piped else buffer, "w", format=container, options=options) as file:
        streams = [file.add_stream(codec, rate=rate, layout=layout) for _ in range(tracks)]
        for stream in streams:
            stream.codec_context.options = {"strict": "experimental"}
            if codec.startswith("wma"):
                stream.bit_rate = 64000
            if codec in ("tta", "wavpack"):
                stream.format = "s16" if codec == "tta" else "s16p"
        for stream in streams:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "s16", layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    return buffer.getvalue()
