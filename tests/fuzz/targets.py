"""Each target writes one damaged input into a folder, and then does with it what a user would."""

import contextlib
import gzip
import io
import json
import math
import re
import shutil
import struct
import tempfile
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import attrs
import numpy as np
import soundfile
import torch

import checkpoint_writer as writer
import layerline
from fuzz.mutations import NUMBERS, ODD_WORDS, WIDE_NUMBERS, damaged_bytes, damaged_json, damaged_text
from layerline.drawing.svg import svg_of
from layerline_plugins.flashlight.flags.parsing.known_flags import KNOWN, SUPPORTED
from support import CASES, DATA, ROOT, options_of

SMALL = 200_000
NAMES = sorted(CASES)
SPEECH = "net_conv_glu"
FLAGS = [
    *["# A comment", "--arch=network.arch", "--train=train.lst", "--valid=dev:train.lst", "--tokens=tokens.txt"],
    *["--lexicon=lexicon.txt", "--samplerate=8000", "--filterbanks=8", "--batchsize=2", "--lr=0.01", "--sqnorm"],
]
WORDS_OF_FLAGS = [
    *["true", "false", "0.5", "1e-3", "1e30", "adam", "adadelta", "rmsprop", "mfcc", "pow", "raw", "ce", "target"],
    *["|", "a", ".", "train.lst", "T,8,1,B", "X=1"],
]
WORDS_OF_DIRECTIVES = [
    *[".let", ".def", ".for", ".if", ".else", ".end", ".input", ".output", "@in", "@", "@a[", "@a[i-1]", "@a.b", "_"],
    *["(", ")", "]", "**", "9**9**9", "1/0", "min(", "max(1,2)", "i", "S", "tie=@in", "tie=@a", "crop=1", "i==0", "-i"],
]
COMPOSED = """\
.let N 3
.input 8,T,B,1
.input @memory 8,S,B,1
.def PAIR d other act=relu
  @b L _ d
  ACT act
  MHA d 2 memory=other
  ADD @in @b
.end
.for i N
  .if i
    @a PAIR 8 @a[i-1] tie=@a[0]
  .else
    @a PAIR 8 @memory tanh
  .end
.end
RES 2 1 2
  PAIR 8 @memory
  WN 0 L _ 8
  SKIP 0 3
.output @a[1].b
@c RO 1 3 0 2
C _ 8 2 2 1
UP 2
CAT 2 @c crop=1
GN 2 _
"""


@cache
def case_files(suffix):
    return {name: (DATA / "cases" / f"{name}{suffix}").read_bytes() for name in NAMES}


@cache
def vocabulary():
    """Lines of every keyword, and the keywords with their named arguments."""
    layers = list(layerline.layers.values())
    texts = [data.decode() for data in case_files(".arch").values()] + [e for layer in layers for e in layer.examples]
    named = {field.name.strip("_") for layer in layers for field in attrs.fields(layer) if field.init}
    words = [f"{name}={value}" for name in sorted(named) for value in (0, 2)]
    lines = sorted({*texts, *(line for text in texts for line in text.split("\n"))})
    return lines, [*words, *list(layerline.layers) * 3, "NFEAT", "NLABEL", "standard:C", "T", "B"]


def is_small(report):
    leaves = [leaf for step in report.layers for leaf in step.leaves()]
    sizes = [math.prod(step.shape.at(20, 2)) for step in leaves if step.shape.known]
    return report.ok and report.params < SMALL and len(leaves) < 300 and max(sizes, default=0) < SMALL


def run_if_small(model, name):
    """A small file may well describe a vast computation, which is no fault of its parser."""
    report = layerline.check(model.architecture, input=CASES[name]["input"])
    if small := is_small(report):
        with torch.no_grad():
            y = model(torch.from_numpy(np.load(DATA / "cases" / f"{name}.npz")["x"]))
        assert tuple(y.shape)[::-1] == report.output.sizes
    return small


def run_command(name, *arguments):
    command = layerline.default_plugins().registry("commands")[name]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        command.main(list(map(str, arguments)), standalone_mode=False)


def architecture(rng, folder):
    name, path = rng.choice(NAMES), folder / "network.arch"
    path.write_bytes(damaged_text(rng, case_files(".arch")[name].decode(), *vocabulary()))
    options = options_of(CASES[name])
    if rng.random() < 0.5:
        free = list(options["input"])
        for symbol, axis in zip("TB", rng.choice([(0, 3), (0, 3), (1, 2), (2, 1), (0, 1)]), strict=True):
            free[axis] = symbol
        options["input"] = rng.choice([free, free, None])
    (folder / "options.json").write_text(json.dumps(options))
    report = layerline.check(path, **options)
    json.dumps(report.as_json())
    report.raise_errors()
    assert layerline.parse(str(report.architecture), **options) == report.architecture
    ElementTree.fromstring(svg_of(report))
    if is_small(report):
        run_if_small(layerline.build(report.architecture).eval(), name)


@cache
def composed_texts():
    return [path.read_text() for path in sorted((ROOT / "docs" / "examples" / "gallery").glob("*.arch"))] + [
        COMPOSED
    ] * 6


def composition(rng, folder):
    """Blocks, loops, names and expressions. What checks must print, draw, build, run and be rebuilt."""
    path, lines = folder / "network.arch", [line for text in composed_texts() for line in text.split("\n")]
    text = rng.choice(composed_texts())
    words = [*re.findall(r"\S+", text), *WORDS_OF_DIRECTIVES * 3]
    path.write_bytes(damaged_text(rng, text, lines, words, rng.choice("  *[,")))
    variables = {"D": 64, "LAYERS": 2, "W": 2, "NLABEL": 5}
    report = layerline.check(path, variables=variables)
    json.dumps(report.as_json())
    report.raise_errors()
    assert report.table() and report.table(expand=True)
    assert layerline.parse(str(report.architecture)) == report.architecture
    ElementTree.fromstring(svg_of(report))
    if not (report.input.known and is_small(report) and (length := (report.timing.shortest or 1) + 9) < 200):
        return
    model = layerline.build(report.architecture).eval()
    assert report.params == sum(own.numel() for own in model.parameters())
    assert not layerline.rebuild(model, report.architecture).changes.fresh
    x, *further = (
        torch.zeros(own.at(length, 2)[::-1], dtype=torch.int64 if own.values == "integers" else None)
        for own in (report.input, *report.inputs.values())
    )
    with torch.no_grad():
        y = model(x, inputs=dict(zip(report.inputs, further, strict=True)))
    assert tuple(y.shape)[::-1] == report.output.at(length, 2)


@cache
def training_run():
    """A small acoustic model with its flags and an ASG criterion."""
    record = writer.run_record(features_type="mfsc", filterbanks=8, devwin=0, criterion="asg", replabel=1)
    asg = writer.criterion("w2l::AutoSegmentationCriterion", writer.pack("qi", 7, 4), parameters=(writer.values(7, 7),))
    front = (
        writer.plain("View", "4q", -1, 1, 8, 0),
        writer.convolution(8, 4, 3),
        writer.plain("Reorder", "4i", 2, 0, 3, 1),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.bin")
        return writer.save(path, writer.sequential(*front, writer.linear(4, 7)), asg, record=record).read_bytes()


def checkpoint(rng, folder):
    files, name = case_files(".bin"), rng.choice(NAMES)
    name, data = (SPEECH, training_run()) if rng.random() < 0.1 else (name, files[name])
    (folder / "model.bin").write_bytes(damaged_bytes(rng, data, list(files.values())))
    model = layerline.load(folder / "model.bin")
    model.save(folder / "saved")
    run_if_small(model, name)


@cache
def other_checkpoints():
    paths = [*(DATA / "generations").rglob("*.bin"), *(DATA / "seq2seq").glob("*.bin")]
    return [path.read_bytes() for path in sorted(paths)]


def generations(rng, folder):
    """Checkpoints of the other releases, and those with a decoder or a ConvLM. What loads must save and load again."""
    (folder / "model.bin").write_bytes(damaged_bytes(rng, rng.choice(other_checkpoints()), other_checkpoints()))
    layerline.load(folder / "model.bin").save(folder / "saved")
    layerline.load(folder / "saved")


def runtime(rng, folder):
    source = DATA / "generations" / "0.2" / "runtime"
    files = {name: (source / name).read_bytes() for name in ("feature_extractor.bin", "tokens.txt")}
    files["acoustic_model.bin"] = gzip.decompress((source / "acoustic_model.bin.gz").read_bytes())
    victim = rng.choice(sorted(files))
    files[victim] = damaged_bytes(rng, files[victim])
    for name, data in files.items():
        (folder / name).write_bytes(data)
    layerline.load(folder / "acoustic_model.bin").save(folder / "saved")
    layerline.load(folder / "saved")


def decoder_folder(rng, folder):
    shutil.copytree(DATA / "format_2" / "model", folder / "model")
    victim = rng.choice(sorted(path for path in (folder / "model").rglob("*") if path.is_file()))
    data = victim.read_bytes()
    if rng.random() < 0.1:
        victim.unlink()
    elif victim.suffix == ".json":
        victim.write_text(json.dumps(damaged_json(rng, json.loads(data))))
    elif victim.suffix == ".arch":
        victim.write_bytes(damaged_text(rng, data.decode(), *vocabulary()))
    else:
        victim.write_bytes(damaged_header(rng, data) if victim.suffix == ".safetensors" else damaged_bytes(rng, data))
    layerline.load(folder / "model").save(folder / "saved")
    write_corpus(folder)
    run_command("transcribe", folder / "saved", folder / "ab.wav", "--backend=torch")


@cache
def folder_files(name):
    entry = CASES[name]
    model = layerline.build(DATA / "cases" / f"{name}.arch", **options_of(entry))
    model.tokens, model.extras = list("|abcde"), {"transitions": torch.zeros(7, 7)}
    run = {"features_type": "mfsc", "filterbanks": "8", "samplerate": "8000", "replabel": "1", "surround": "|"}
    model.settings = {"flags": run, "criterion": {"name": "asg", "scale": "none"}}
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def damaged_header(rng, data):
    end = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:end])
    if rng.random() < 0.5:
        header = damaged_json(rng, header)
    else:
        tensor = header[rng.choice(sorted(header.keys() - {"__metadata__"}))]
        types = [("I32", 1), ("U32", 1), ("F16", 2), ("BF16", 2), ("BOOL", 4), ("F8_E4M3", 4), ("F64", 1)]
        tensor["dtype"], factor = rng.choice(types)
        tensor["shape"] = [*tensor["shape"][:-1], factor * math.prod(tensor["shape"][-1:])]
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data[end:]


def model_folder(rng, folder):
    name = rng.choice([*NAMES, *[SPEECH] * 60])
    files = dict(folder_files(name))
    match rng.randrange(8):
        case 0:
            del files[rng.choice(sorted(files))]
        case 1:
            victim = rng.choice(sorted(files))
            files[victim] = damaged_bytes(rng, files[victim])
        case 2:
            files["network.arch"] = damaged_text(rng, files["network.arch"].decode(), *vocabulary())
        case 3:
            files["weights.safetensors"] = damaged_header(rng, files["weights.safetensors"])
        case _:
            files["model.json"] = json.dumps(damaged_json(rng, json.loads(files["model.json"]))).encode()
    for file, data in files.items():
        (folder / file).write_bytes(data)
    model = layerline.load(folder)
    model.save(folder / "saved")
    if run_if_small(model, name) and name == SPEECH:
        write_corpus(folder / "saved")
        run_command("transcribe", folder, folder / "saved" / "ab.wav")


@cache
def hub_files(family):
    import hub_models  # transformers takes seconds to import, and no other target needs it

    with tempfile.TemporaryDirectory() as folder:
        getattr(hub_models, family)(Path(folder))
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def hub_folder(rng, folder):
    family = rng.choice(["wav2vec2", "wav2vec2", "parakeet", "whisper", "gpt2", "resnet"])
    files = dict(hub_files(family))
    victim = rng.choice([*files, "config.json", "config.json"])
    if rng.random() < 0.05:
        del files[victim]
    elif victim.endswith(".json"):
        files[victim] = json.dumps(damaged_json(rng, json.loads(files[victim]))).encode()
    else:
        files[victim] = damaged_header(rng, files[victim])
    for name, data in files.items():
        (folder / name).write_bytes(data)
    layerline.load(folder).save(folder / "saved")
    write_corpus(folder)
    if family not in ("gpt2", "resnet"):
        run_command("transcribe", folder / "saved", folder / "ab.wav", "--backend=torch")


def write_corpus(folder):
    for word in ("ab", "ba"):
        soundfile.write(folder / f"{word}.wav", np.sin(np.arange(2400) * ord(word[0])), 8000)
    (folder / "train.lst").write_text("1 ab.wav 300 ab\n2 ba.wav 300 ba\n")
    (folder / "tokens.txt").write_text("|\na\nb\n")
    (folder / "lexicon.txt").write_text("ab a b |\nba b a |\n")
    (folder / "network.arch").write_text("RO 1 0 3 2\nL NFEAT NLABEL\n")


def flags(rng, folder):
    """A flags file that is accepted trains for two updates."""
    write_corpus(folder)
    values = [*NUMBERS[:11], *WORDS_OF_FLAGS, rng.choice(NUMBERS + WIDE_NUMBERS), *rng.sample(ODD_WORDS, 6)]
    donors = [f"--{name}={rng.choice(values)}" for name in rng.choices(sorted(rng.choice([SUPPORTED, KNOWN])), k=8)]
    text = "\n".join([*FLAGS, f"--criterion={rng.choice(['ctc', 'asg'])}", *donors[: rng.randrange(4)]])
    damaged = damaged_text(rng, text, donors, values, "=") if rng.random() < 0.6 else text.encode()
    (folder / "train.cfg").write_bytes(damaged)
    # The command line wins, so no input can write outside its folder, start workers or train for long.
    fixed = ["--rundir=run", "--runname=", "--nthread=0", "--iter=2", "--plot=false"]
    with contextlib.chdir(folder):
        run_command("train", "--flagsfile=train.cfg", *fixed)


TARGETS = {
    "architecture": architecture,
    "composition": composition,
    "checkpoint": checkpoint,
    "generations": generations,
    "folder": model_folder,
    "decoder": decoder_folder,
    "hub": hub_folder,
    "runtime": runtime,
    "flags": flags,
}
