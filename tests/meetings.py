"""Long recordings with known sentences in them, and how a transcript of one is scored."""

from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from layerline_plugins.readers import audio_blocks
from layerline_plugins.speech.spelling.scoring import plain_words
from support import SHARED

RATE = 16000


class Meeting(NamedTuple):
    """Each of `rows` is a start, an end and the text between them, which is empty for music and noise."""

    samples: np.ndarray
    rows: list[tuple[float, float, str]]

    def sentences(self):
        return [(self.samples[round(a * RATE) : round(b * RATE)], RATE) for a, b, text in self.rows if text]

    def errors(self, text):
        """The number of word errors, and how many of those are lost words."""
        edits = Levenshtein.editops(plain_words(" ".join(row[2] for row in self.rows)), plain_words(text))
        return len(edits), sum(edit.tag == "delete" for edit in edits)

    def invented(self, words):
        """The words that lie in music or noise, and not within half a second of its ends."""
        gaps = [(start + 0.5, end - 0.5) for start, end, text in self.rows if not text]
        return [word for word in words if any(start < (word.start + word.end) / 2 < end for start, end in gaps)]


def read(path):
    return np.concatenate(list(audio_blocks(path, RATE)))


def recorded_meeting():
    lines = (SHARED / "sentences" / "meeting.tsv").read_text().splitlines()[1:]
    rows = [(float(start), float(end), text) for start, end, text in (line.split("\t") for line in lines)]
    return Meeting(read(SHARED / "sentences" / "meeting.opus"), rows)


def made_meeting(sentences, seed, music=None):
    """The (samples, text) pairs in a random order and at random distances, some far, echoing or in noise."""
    rng, parts = np.random.default_rng(seed), []
    music = read(SHARED / "faults" / "music.ogg") if music is None else music
    for index in rng.permutation(len(sentences)):
        samples, text = sentences[index]
        level, kind = samples.std(), rng.choice(["near", "near", "far", "echo", "noise"])
        if kind == "echo":
            response = np.r_[1, rng.normal(0, 0.02, 4000) * np.exp(-np.arange(4000) / 900)]
            samples = 0.2 * np.convolve(samples, response)[: len(samples)]
        samples = samples + rng.normal(0, level / 4 if kind == "noise" else 0, len(samples))
        gain = 10 ** (-rng.uniform(20, 36) / 20) if kind == "far" else 1
        parts.append((np.pad(gain * samples, (0, round(RATE * rng.uniform(0.1, 1.5)))), text))
        if rng.random() < 0.12:
            first, length = rng.integers(len(music) - 15 * RATE), round(RATE * rng.uniform(4, 15))
            parts.append((music[first : first + length] if rng.random() < 0.7 else rng.normal(0, 0.02, length), ""))
    ends = np.cumsum([len(samples) for samples, _ in parts]) / RATE
    joined = np.concatenate([samples for samples, _ in parts])
    rows = [(end - len(samples) / RATE, end, text) for end, (samples, text) in zip(ends, parts, strict=True)]
    return Meeting((joined + rng.normal(0, 1e-4, len(joined))).astype(np.float32), rows)
