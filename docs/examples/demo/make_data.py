"""Make this folder's synthetic speech, lists, tokens, lexicon and language model. It needs espeak-ng and soundfile."""

import collections
import io
import itertools
import math
import random
import subprocess
from pathlib import Path

import soundfile
import soxr

HERE = Path(__file__).parent
RATE = 8000
SIZES = {"train": 230, "dev": 10, "test": 10}
VOICES = ["en-us", "en-us+m3", "en-us+f2", "en-us+f4"]
ROOMS = ["kitchen", "garden", "bedroom", "office"]
THINGS = ["light", "fan", "radio"]
DAYS = ["today", "tomorrow", "on monday", "on friday", "on sunday", "tonight"]
NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def sentences(rng):
    """Each sentence is said once, so the held-out ones are new orders of known words."""
    switches = [f"turn {state} the {room} {thing}" for state in ("on", "off") for room in ROOMS for thing in THINGS]
    levels = [f"set the {thing} to {number}" for thing in THINGS for number in NUMBERS]
    pairs = [f"call {first} {second}" for first in NUMBERS for second in NUMBERS]
    checks = [f"{verb} the {room} {thing}" for verb in ("start", "stop", "check") for room in ROOMS for thing in THINGS]
    alarms = [f"wake me at {number} {day}" for number in NUMBERS for day in DAYS]
    plays = [f"play {number} in the {room}" for number in NUMBERS for room in ROOMS]
    return rng.sample(switches + levels + pairs + checks + alarms + plays, sum(SIZES.values()))


def spoken(text, rng):
    voice = ["-v", rng.choice(VOICES), "-s", str(rng.randint(165, 200)), "-p", str(rng.randint(35, 65))]
    wav = subprocess.run(
        ["espeak-ng", *voice, "-g", "1", "-z", "--stdout", text], capture_output=True, check=True
    ).stdout
    samples, rate = soundfile.read(io.BytesIO(wav))
    return soxr.resample(samples, rate, RATE).clip(-1, 1)


def write_language_model(texts):
    """Word frequencies and the word pairs that were seen, in the ARPA format."""
    lines = [["<s>", *text.split(), "</s>"] for text in texts]
    words = collections.Counter(word for line in lines for word in line)
    pairs = collections.Counter(pair for line in lines for pair in itertools.pairwise(line))
    with (HERE / "lm.arpa").open("w") as file:
        print(f"\\data\\\nngram 1={len(words) + 1}\nngram 2={len(pairs)}\n\n\\1-grams:\n-5\t<unk>", file=file)
        for word, count in sorted(words.items()):
            print(f"{math.log10(count / words.total()):.3f}\t{word}" + "\t-1" * (word != "</s>"), file=file)
        print("\n\\2-grams:", file=file)
        for (first, second), count in sorted(pairs.items()):
            print(f"{math.log10(0.9 * count / words[first]):.3f}\t{first} {second}", file=file)
        print("\n\\end\\", file=file)


def main():
    rng = random.Random(0)
    texts = sentences(rng)
    (HERE / "audio").mkdir(exist_ok=True)
    remaining = iter(texts)
    for name, size in SIZES.items():
        with (HERE / f"{name}.lst").open("w") as file:
            for number, text in enumerate(itertools.islice(remaining, size)):
                samples, key = spoken(text, rng), f"{name}_{number:03}"
                # Eight bits halve the files, and the noise that they add does no harm.
                soundfile.write(HERE / "audio" / f"{key}.flac", samples, RATE, subtype="PCM_S8")
                print(key, f"audio/{key}.flac", f"{1000 * len(samples) / RATE:.0f}", text, file=file)
    words = sorted({word for text in texts for word in text.split()})
    (HERE / "tokens.txt").write_text("".join(f"{token}\n" for token in ["|", *sorted(set("".join(words)))]))
    (HERE / "lexicon.txt").write_text("".join(f"{word}\t{' '.join(word)} |\n" for word in words))
    write_language_model(texts[: SIZES["train"]])


if __name__ == "__main__":
    main()
