"""Sound files to text with the published models, here and in other libraries, with word error beside each time.

    python tests/benchmarks/published_speed.py [MODEL ...] [--only NAME ...] [--keep FOLDER]

Every runner has a process of its own, and they take turns on ten sentences at a time. The peers need
`pip install ctranslate2`. A peer that fails is named, with its error.
"""

import argparse
import re
import tempfile
from pathlib import Path

import peers
import soundfile
from measuring import SHARED, Worker, heading, print_table, use_threads
from rapidfuzz.distance import Levenshtein

LIBRARIES = {
    "transformers": peers.with_transformers,
    "export": peers.with_plain_export,
    "ctranslate2": peers.with_ctranslate2,
    "layerline": peers.with_layerline,
}
CTC = "transformers:fp32 export:fp32 export:int8 layerline:fp32 layerline:bf16 layerline:int8"
WHISPER = "transformers:fp32 ctranslate2:int8 layerline:fp32 layerline:int8"
MODELS = {
    "facebook/wav2vec2-base-960h": f"{CTC} ctranslate2:int8",
    "nvidia/parakeet-ctc-0.6b": CTC,
    "openai/whisper-tiny": WHISPER,
    "openai/whisper-base": WHISPER,
}
TURN = 10


def words(text):
    return re.findall(r"[\w']+", text.lower())


def word_error(references, texts):
    pairs = [(words(reference), words(text)) for reference, text in zip(references, texts, strict=True)]
    return 100 * sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(own) for own, _ in pairs)


def compare(model, runners, folder, count):
    rows = [line.split(maxsplit=3) for line in (SHARED / "sentences" / "en.lst").read_text().splitlines()][:count]
    paths, workers = [SHARED / "sentences" / row[1] for row in rows], {}
    for runner in runners:
        library, precision = runner.split(":")
        try:
            workers[runner] = worker = Worker(LIBRARIES[library], model, folder, precision)
            worker.run(paths[:2])
            worker.seconds.clear()
        except EOFError:
            workers.pop(runner, None)
            print(f"{runner} fails on {model}")
    texts = {runner: [] for runner in workers}
    for start in range(0, len(paths), TURN):
        for runner, worker in workers.items():
            texts[runner] += worker.run(paths[start : start + TURN])
    first = sum(next(iter(workers.values())).seconds)
    audio = sum(soundfile.info(path).duration for path in paths)
    table = [
        (runner, f"{sum(own.seconds):.2f}", f"{first / sum(own.seconds):.2f}", f"{error:.1f}")
        for runner, own in workers.items()
        for error in [word_error([row[3] for row in rows], texts[runner])]
    ]
    print_table((f"{model}, {audio:.0f} s of speech", "seconds", "times the first", "word error, %"), table)
    for worker in workers.values():
        worker.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--only", nargs="+", metavar="LIBRARY:PRECISION")
    parser.add_argument("--sentences", type=int, default=60)
    parser.add_argument("--keep", type=Path, help="a folder for the converted models, which are several GB")
    options = parser.parse_args()
    use_threads(2)
    print(f"{heading(2)}\n")
    for model in options.models:
        with tempfile.TemporaryDirectory() as folder:
            compare(model, options.only or MODELS[model].split(), options.keep or Path(folder), options.sentences)


if __name__ == "__main__":
    main()
