"""The folders of public speech corpora, for `train`, `test` and `transcribe`."""

import json
import shutil

import pytest

from layerline_plugins.readers import read_rows
from support import core_here

COMMON_VOICE = "client_id\tpath\tsentence_id\tsentence\tup_votes\tdown_votes\tage\tgender\tlocale\tsegment\n"
# The table, the folder of its recordings, its header and a row.
LAYOUTS = {
    "audio folder": ("{split}/metadata.csv", "{split}/é 1", "file_name,transcription\n", "é 1/{id}.wav,{text}\n"),
    "json lines": (
        "data/{split}/metadata.jsonl",
        "data/{split}",
        "",
        '{{"file_name": "{id}.wav", "text": "{text}"}}\n',
    ),
    "ljspeech": ("{split}/metadata.csv", "{split}/wavs", "", '{id}|"No.1,{id}|{text}\n'),
    "common voice": ("{split}.tsv", "clips", COMMON_VOICE, "c\t{id}.wav\ts\t{text}\t2\t0\t\t\ten\t\n"),
}


def corpus(work, layout):
    table, sounds, header, row = LAYOUTS[layout]
    for split, source in {"train": "train", "dev": "dev", "test": "dev"}.items():
        (folder := work.path / "corpus" / sounds.format(split=split)).mkdir(parents=True, exist_ok=True)
        lines = [line.split() for line in work.read(f"{source}.lst").splitlines()][: 3 if split == "test" else None]
        for name, path, _, _ in lines:
            shutil.copy(work.path / path, folder / f"c{name}.wav")
        rows = (row.format(id=f"c{name}", text=text) for name, _, _, text in lines)
        work.write(f"corpus/{table.format(split=split)}", header + "".join(rows))
    work.write("test.lst", "".join(work.read("dev.lst").splitlines(keepends=True)[:3]))
    return f"corpus/{table.format(split='test')}"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_corpus_gives_what_its_lists_give(work, layout):
    table = corpus(work, layout)
    work.train("--rundir=lists")
    work.train("--train=corpus", "--valid=dev:corpus")
    assert work.distance("run/last", "lists/last") == 0
    assert work.metrics()[-1]["valid"] == work.metrics("lists")[-1]["valid"]
    expected = json.loads(core_here("test", "run/last", "test.lst", "--json").stdout)
    for path in "corpus", table, table.rpartition("/")[0]:
        assert json.loads(core_here("test", "run/last", path, "--json").stdout) == expected
    lines = core_here("transcribe", "run/last", "test.lst").stdout.splitlines()
    assert core_here("transcribe", "run/last", table).stdout.splitlines() == [f"c{line}" for line in lines]


def test_a_split_that_is_missing_is_not_guessed(work):
    corpus(work, "common voice")
    (work.path / "corpus/dev.tsv").unlink()
    assert "give one of corpus/train.tsv or corpus/test.tsv" in work.refusal("--train=corpus", "--valid=corpus")


def test_a_missing_clip_is_named_where_it_belongs(work):
    corpus(work, "ljspeech")
    (work.path / "corpus/train/wavs/ctrain0.wav").unlink()
    assert "metadata.csv:1: error: column 'path': corpus/train/wavs/ctrain0.wav" in work.refusal("--train=corpus")


@pytest.mark.parametrize(
    "text",
    [
        'a1|He said 1|He said one\na2|"Go, now|\n',
        '\ufeffa1|He said one\r\n\r\na2 | "Go, now\r\n',
        'a1|He said 1|He said one|\na2|"Go, now|"Go, now|\n',
        'wavs/a1.wav|ann|He said one\nwavs/a2.wav|ann|"Go, now\n',
        'wavs/a1.wav|He said one|0\nwavs/a2.wav|"Go, now|1\n',
    ],
)
def test_tables_with_bars_and_no_header(work, text):
    (work.path / "wavs").mkdir()
    work.write("metadata.csv", text)
    assert [(row["id"], row["text"]) for row in read_rows(work.path)] == [("a1", "He said one"), ("a2", '"Go, now')]
