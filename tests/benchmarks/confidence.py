"""How well confidence tells wrong words from right ones, as the area under the ROC curve.

The sentences are heard as they are, and under white noise, so that there are enough wrong words.

python tests/benchmarks/confidence.py [MODEL ...]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from measuring import print_table
from rapidfuzz.distance import Levenshtein

sys.path.insert(0, str(Path(__file__).parent.parent))

from layerline_plugins.speech import Transcriber
from layerline_plugins.speech.spelling.scoring import plain_words
from published import PARAKEET_TDT, WAV2VEC2, sentences

NOISE_LEVELS = 0, 0.5


def rated_words(transcript, reference):
    """The confidence of each word, and whether it is right."""
    pairs = [(plain, word.confidence) for word in transcript.words for plain in plain_words(word.text)]
    edits = Levenshtein.editops(plain_words(reference), [plain for plain, _ in pairs])
    wrong = {edit.dest_pos for edit in edits if edit.tag != "delete"}
    return [(confidence, index not in wrong) for index, (_, confidence) in enumerate(pairs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=[WAV2VEC2, "openai/whisper-tiny", PARAKEET_TDT])
    rng, table = np.random.default_rng(0), []
    rows = [(x + rng.normal(0, level * x.std(), len(x)), text) for level in NOISE_LEVELS for _, x, text in sentences()]
    for name in parser.parse_args().models:
        transcriber = Transcriber(f"hf:{name}", segmenter="none", backend="torch", precision="int8")
        found = transcriber.transcribe([(samples, 16000) for samples, _ in rows])
        words = np.array([pair for one, (_, text) in zip(found, rows, strict=True) for pair in rated_words(one, text)])
        right, wrong = (words[words[:, 1] == is_right, 0] for is_right in (True, False))
        area = (1 + np.sign(right[:, None] - wrong).mean()) / 2
        table.append(
            (name, f"{len(wrong)} of {len(words):,}", f"{right.mean():.2f}", f"{wrong.mean():.2f}", f"{area:.2f}")
        )
    print_table(("", "wrong words", "mean of the right", "mean of the wrong", "area"), table)


if __name__ == "__main__":
    main()
