"""Word error of the published speech models on separate sentences, on long recordings, and after fine-tuning.

python tests/benchmarks/published_accuracy.py [--parts long meetings hour tuning]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from measuring import SHARED, heading, print_table, use_threads
from scaling import CORE, DIGITS, cost

MODELS = "hf:facebook/wav2vec2-base-960h", "hf:nvidia/parakeet-ctc-0.6b"
SENTENCES = SHARED / "sentences"
TUNING = (
    "--epochs=3",
    "--lr=0.0002",
    "--batchsize=10",
    "--freeze=feature_norm,projection,positions,norm,block[0-2]",
    "--fl_amp_use_mixed_precision",
    "--skipbad",
    "--noplot",
)


def word_error(model, path, *options):
    command = [*CORE, "test", model, path, "--json", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return f"{json.loads(result.stdout)['wer']:.2f}"


def joined(folder, gap, times=1):
    """A list with one recording of all the sentences, with `gap` seconds of faint noise after each."""
    rows = [line.split(maxsplit=3) for line in (SENTENCES / "en.lst").read_text().splitlines()] * times
    noise = np.random.default_rng(0).normal(0, 3e-4, round(16000 * gap))
    with soundfile.SoundFile(folder / "long.wav", "w", 16000, 1) as file:
        for row in rows:
            file.write(np.concatenate([soundfile.read(SENTENCES / row[1])[0], noise]))
        length = file.frames / 16
    (folder / "long.lst").write_text(f"long long.wav {length} {' '.join(row[3] for row in rows)}\n")
    return folder / "long.lst", length / 1000


def long(folder):
    rows = [
        (
            model,
            word_error(model, SENTENCES / "en.lst", "--segmenter=none"),
            word_error(model, SENTENCES / "en.lst"),
            *(word_error(model, joined(folder, gap)[0]) for gap in (0, 0.6)),
        )
        for model in MODELS
    ]
    print_table(("word error, %", "separate and whole", "separate", "joined", "joined with pauses"), rows)


def meetings(_):
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from layerline_plugins.speech import Transcriber
    from meetings import RATE, made_meeting, read, recorded_meeting

    lines = [line.split(maxsplit=3) for line in (SENTENCES / "en.lst").read_text().splitlines()]
    sentences, rows = [(read(SENTENCES / path), text) for _, path, _, text in lines], []
    # The segmenter's margins were chosen on the seeds below 7.
    cases = {"meeting.opus": recorded_meeting(), **{f"seed {n}": made_meeting(sentences, n) for n in (10, 11, 12)}}
    for model in "hf:openai/whisper-base", *MODELS:
        voice, pauses, none = (Transcriber(model, precision="int8", segmenter=n) for n in ("voice", "pauses", "none"))
        for name, meeting in cases.items():
            cells = []
            for transcriber in voice, pauses:
                (found,) = transcriber.transcribe((meeting.samples, RATE))
                cells.append((*meeting.errors(found.text), len(meeting.invented(found.words))))
            cells.append(meeting.errors(" ".join(found.text for found in none.transcribe(meeting.sentences()))))
            rows.append((model, name, *(", ".join(map(str, cell)) for cell in cells)))
    print_table(("errors, lost, invented", "", "voice", "pauses", "true cuts"), rows)


def hour(folder):
    use_threads(1)
    rows = []
    # The first run fills the cache.
    for times in 1, 1, round(3600 / joined(folder, 0.6)[1]):
        path, seconds = joined(folder, 0.6, times)
        spent, peak, _ = cost(*CORE, "align", MODELS[0], path, "--precision=int8")
        rows.append((f"{seconds / 60:.0f}", f"{spent:.0f}", f"{peak:.0f}"))
    print_table(("core align on one thread: minutes of audio", "processor seconds", "peak, MiB"), rows[1:])
    use_threads(2)


def tuning(folder):
    run = f"--init={MODELS[0]}", f"--train={DIGITS / 'train.lst'}", f"--rundir={folder / 'run'}", *TUNING
    seconds = cost(*CORE, "train", *run)[2]
    errors = (word_error(model, DIGITS / "test.lst") for model in (MODELS[0], folder / "run" / "last"))
    (folder / "lexicon.txt").write_text((DIGITS / "lexicon.txt").read_text().upper())
    searched = word_error(folder / "run" / "last", DIGITS / "test.lst", f"--lexicon={folder / 'lexicon.txt'}")
    header = "word error before, %", "after", "after, with the lexicon", "seconds"
    print_table(header, [(*errors, searched, f"{seconds:.0f}")])


def main():
    parts = {part.__name__: part for part in (long, meetings, hour, tuning)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    use_threads(2)
    print(f"{heading(2)}\n", file=sys.stderr)
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
