"""Ways to damage bytes, text and JSON. Each takes a `random.Random`."""

import re
import struct

NUMBERS = [0, 1, 2, 3, 4, 5, 7, 8, 16, -1, -2, 255, 4096, 65536, 10**6, 2**31 - 1, -(2**31)]
WIDE_NUMBERS = [2**31, 0x40000000, 0x80000001, 2**32, 2**40, 2**62, 2**63 - 1]
ODD_WORDS = [
    *["", "nan", "inf", "-inf", "1e308", "1e999", "1e-320", "-0", "0.5", "0.999999999", "3.5", "0,2", "1,2,3", ","],
    *["9" * 30, "9" * 5000, "0x10", "1_000", "\u0663", "\u00b2", "\u22121", "\u00a0", "\ufeff", "\u2028", "\x1b[2J"],
    *["\x00", "\x0c", "\r", "\n", "#", "=", "==", ":", "\\", '"', "[...]", "<b>", "{0}", "%s", "\u00df", "\u0130"],
]
ODD_JSON = [None, True, 0, -1, 2, 1.5, 10**30, float("nan"), "", "x", "T", "\ud800", "\x00", [], [[]], [None], {}]


def damaged_bytes(rng, data, others=()):
    data = bytearray(data)
    # Weights are most of a file, and any value will do for them. Sizes and settings have zero bytes.
    fields = [match.start() for match in re.finditer(rb"(?s).(?=\x00\x00)", data[:200_000])] or [0]
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        at = rng.choice(fields) if rng.random() < 0.7 else rng.randrange(len(data) + 1)
        length = rng.choice([1, 4, 8, 64])
        match rng.randrange(10):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                donor = rng.choice([*others, data])
                start = rng.randrange(len(donor) + 1)
                data[at:at] = donor[start : start + rng.choice([length, 500])]
            case 3:
                data[at : at + length] = rng.randbytes(length)
            case 4:
                data[at : at + 8] = struct.pack("<q", rng.choice(NUMBERS + WIDE_NUMBERS))
            case 5:
                data[at : at + 4] = struct.pack("<i", rng.choice(NUMBERS))
            case 6:
                data[at : at + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])
            case _:
                data[at : at + 1] = bytes([rng.choice([0, 1, 2, 3, 4, 5, 8, 255])])
    return bytes(data)


def damaged_text(rng, text, donors, words=(), separator=" "):
    """`donors` are lines to put in, and `words` what the format gives a meaning to."""
    lines = text.split("\n")
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        at = rng.randrange(len(lines))
        own = lines[at].split(separator)
        place = rng.randrange(len(own))
        word = str(rng.choice(rng.choice([NUMBERS[:9], NUMBERS, WIDE_NUMBERS, ODD_WORDS, words or NUMBERS])))
        match rng.randrange(9):
            case 0:
                lines[at] = ""
            case 1 | 2:
                lines.insert(at, rng.choice(donors))
            case 3:
                lines[at:at] = lines[at : at + rng.randint(1, 4)] * rng.choice([1, 1, 2, 40])
            case 4:
                lines[at] = separator.join(own[:place] + own[place + 1 :])
            case 5:
                lines[at] = separator.join([*own[: place + 1], word, *own[place + 1 :]])
            case _:
                lines[at] = separator.join([*own[:place], word, *own[place + 1 :]])
    data = "\n".join(lines).encode()
    return damaged_bytes(rng, data) if rng.random() < 0.03 else data


def damaged_json(rng, value):
    """`value` with one thing, at any depth, replaced, dropped or renamed."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice([*ODD_JSON, rng.choice(NUMBERS), rng.choice(ODD_WORDS), [value], {"x": value}])
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.8:
        copy[key] = damaged_json(rng, value[key])
    elif isinstance(value, dict) and rng.random() < 0.5:
        copy[rng.choice([*ODD_WORDS, "\ud800", "commands", "hookspecs", "install_hint"])] = copy.pop(key)
    else:
        del copy[key]
    return copy
