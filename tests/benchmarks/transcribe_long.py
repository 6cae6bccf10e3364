"""Time and peak memory of `core transcribe` on long recordings of spoken digits.

Run it as `python tests/benchmarks/transcribe_long.py`. It needs ../shared. It fails if memory grows with the length.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

SHARED = Path(__file__).resolve().parents[3] / "shared"
DIGITS = SHARED / "digits"
BEAM = [f"--lexicon={DIGITS / 'lexicon.txt'}", f"--lm={DIGITS / 'digits.arpa'}", "--lmweight=1", "--beamsize=100"]
# A stream is flat from the start. Pieces differ in length, and PyTorch keeps kernels for each until its cache is full,
# so a model that is cut is held to the hours after its first.
STREAMED, CUT = (6, 60), (6, 60, 120)
RUNS = {
    "tds_ctc": ("tds_ctc", [], STREAMED),
    "tds_ctc, beam": ("tds_ctc", BEAM, STREAMED),
    "tds_ctc, --stream from a pipe": ("tds_ctc", ["--stream"], STREAMED),
    "glu_asg": ("glu_asg", [], CUT),
    "conformer_ctc": ("conformer_ctc", [], CUT),
}
MOST_GROWTH = 1.15


def write_digits(path, minutes):
    with soundfile.SoundFile(path, "w", 8000, 1) as file:
        for recording in itertools.cycle(sorted((DIGITS / "audio").glob("*_[0-4].flac"))):
            file.write(np.concatenate([soundfile.read(recording)[0], np.zeros(1600)]))
            if file.frames >= minutes * 60 * 8000:
                return


def measure(name, options, audio):
    """Seconds on the clock and of the processor, and the peak of resident memory in MiB."""
    checkpoint, piped = SHARED / "trained" / name / "001_model_last.bin", "--stream" in options
    command = [sys.executable, "-m", "layerline", "transcribe", checkpoint, "-" if piped else audio]
    command += ["--tokens", DIGITS / "tokens.txt", *options]
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        source = subprocess.Popen(["cat", audio], stdout=subprocess.PIPE) if piped else None
        process = subprocess.Popen(command, stdin=source and source.stdout, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(output.read())
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    grown = []
    with tempfile.TemporaryDirectory() as folder:
        files = {minutes: Path(folder, f"{minutes}.wav") for minutes in CUT}
        for minutes, path in files.items():
            write_digits(path, minutes)
        print(f"{'':32}" + "".join(f"{f'{minutes} min: clock':>16}{'CPU':>8}{'peak':>10}" for minutes in CUT))
        for title, (name, options, lengths) in RUNS.items():
            results = [measure(name, options, files[minutes]) for minutes in lengths]
            cells = (f"{clock:14.1f} s{cpu:6.1f} s{peak:6.0f} MiB" for clock, cpu, peak in results)
            print(f"{title:32}{''.join(cells)}", flush=True)
            grown += [title] * (results[-1][2] > MOST_GROWTH * results[-2][2])
    if grown:
        sys.exit(f"memory grew with the length: {'; '.join(grown)}")


if __name__ == "__main__":
    main()
