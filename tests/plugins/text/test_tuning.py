"""`core train --init` on published models of text and pictures, and the way back afterwards."""

import json
import random
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image

import hub_models
import layerline
from hub_models import assert_close
from layerline_plugins import text
from layerline_plugins.training import predict
from support import ROOT, core_here

ANSWERS = {"one": "the fox", "two": "lazy dog", "six": "over nine"}
LORA = "--lora", 4


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(*arguments, status=0):
    return core_here("train", "--rundir", "run é", "--noplot", *arguments, status=status)


def chat(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


def write_chats(path):
    path.write_text("".join(json.dumps({"messages": chat(*pair)}) + "\r\n" for pair in ANSWERS.items()))


def write_reviews(path):
    rng, words = random.Random(0), {"Animal": ["fox", "dog"], "Number": ["one", "two", "six"]}
    rows = [(f"the {rng.choice(words[label])} over", label) for label in [*words] * 8]
    path.write_text("Review;Label\r\n" + "".join(f"{review};{label}\r\n" for review, label in rows))


def weights_in(folder):
    return safetensors.torch.load_file(f"{folder}/weights.safetensors")


def test_chats_are_learned_through_adapters_and_go_back_to_transformers(tmp_path):
    hub_models.language_model(tmp_path / "given", hidden_size=32, tie_word_embeddings=True).bfloat16().save_pretrained(
        "given"
    )
    write_chats(tmp_path / "chats.jsonl")
    core_here("import", "given", "-o", "small")
    train("--init", "small", "--train", "chats.jsonl", "--lora", 8, "--lr", 0.01, "--iter", 120, "--reportiters", 120)
    for question, answer in ANSWERS.items():
        assert core_here("generate", "run é/best", "--chat", question).stdout == f"{answer}\n"
    before, after = weights_in("small"), weights_in("run é/best")
    changed = {name for name in before if not torch.equal(before[name].float(), after[name])}
    assert after.keys() == before.keys() and changed == {n for n in before if before[n].dim() == 2 and "block" in n}
    assert all(torch.linalg.matrix_rank(after[name] - before[name], atol=1e-4) == 8 for name in changed)

    core_here("export", "run é/best", "-o", "out", "--format", "transformers")
    theirs, tokenizer = (
        kind.from_pretrained("out") for kind in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer)
    )
    ids = tokenizer.apply_chat_template(chat("one", "the fox"), return_tensors="pt")["input_ids"]
    assert_close(theirs(ids).logits, layerline.load("run é/best").encode(ids)[0])


def test_the_reported_loss_is_per_token_of_the_replies(tmp_path):
    hub_models.language_model(tmp_path / "given")
    write_chats(tmp_path / "chats.jsonl")
    train("--init", "given", "--train", "chats.jsonl", "--valid", "chats.jsonl", "--lr", 0, "--iter", 1)
    record = json.loads((tmp_path / "run é" / "metrics.jsonl").read_text())
    expected = np.log(text.perplexity("given", [chat(*pair) for pair in ANSWERS.items()]))
    assert (record["loss"], record["valid"]["chats"]["loss"]) == pytest.approx((expected, expected), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.json",
            json.dumps([{"conversations": [{"from": "human", "value": "one"}, {"from": "GPT", "value": "two"}]}]),
        ),
        ("a.csv", "Prompt;Response\none;two\n"),
        ("a.tsv", f"id\tmessages\n1\t{json.dumps(chat('one', 'two'))}\n"),
    ],
)
def test_other_forms_of_a_chat_mean_the_same(tmp_path, name, content):
    hub_models.language_model(tmp_path / "given")
    (tmp_path / name).write_text(content)
    figures = json.loads(core_here("test", "given", name, "--json").stdout)
    assert figures["perplexity"] == pytest.approx(text.perplexity("given", [chat("one", "two")]))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": chat("one", "two")[:1]}, "no reply of the assistant"),
        ({"messages": [{"role": "asistant", "content": "a"}]}, "message 1 has the role 'asistant'"),
        ({"messages": [{"role": "user"}]}, "must have a content"),
    ],
)
def test_a_bad_chat_is_refused_with_its_line(tmp_path, row, cause):
    hub_models.language_model(tmp_path / "given")
    (tmp_path / "a.jsonl").write_text(json.dumps({"messages": chat("a", "b")}) + "\n" + json.dumps(row))
    stderr = train("--init", "given", "--train", "a.jsonl", status=1).stderr
    assert "a.jsonl:2: error" in stderr and cause in stderr


def test_a_run_with_adapters_resumes_as_if_it_had_not_stopped(tmp_path):
    hub_models.encoder(tmp_path / "given")
    write_reviews(tmp_path / "a.csv")
    flags = "--init", "given", "--train", "a.csv", *LORA, "--lr", 0.01
    train(*flags, "--iter", 6)
    shutil.move("run é", "whole")
    train(*flags, "--iter", 3)
    train("--resume", "--iter", 6)
    whole, resumed = weights_in("whole/last"), weights_in("run é/last")
    assert all(torch.allclose(whole[name], resumed[name], atol=1e-5) for name in whole)
    assert "cannot change" in train("--resume", "--lora", 2, status=1).stderr


def test_a_folder_that_was_edited_in_place_is_tuned_and_its_new_line_learns_whole(tmp_path):
    hub_models.language_model(tmp_path / "given")
    (tmp_path / "a.txt").write_text("the quick brown fox\n\none two\n")
    core_here("import", "given", "-o", "small")
    network = tmp_path / "small" / "network.arch"
    edit = "@scale PARAM D initial=1\nMUL @block[0]\n@norm RMS"
    network.write_text(network.read_text().replace("LAYERS 2", "LAYERS 1").replace("@norm RMS", edit))
    assert "core train --init" in core_here("generate", "small", "one", status=1).stderr
    core_here("edit", "small", network, "-o", "edited")
    assert "PARAM D initial=1" in train("--init", "small", "--train", "a.txt", *LORA, "--iter", 2).stderr
    tuned, edited = weights_in("run é/last"), weights_in("edited")
    assert tuned.keys() == edited.keys() and (tuned["layers.scale.weight"] != 1).all()
    assert torch.equal(tuned["layers.norm.weight"], edited["layers.norm.weight"])


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (hub_models.encoder, LORA),
        (lambda folder: (hub_models.encoder(folder, "Roberta"), hub_models.with_pooling(folder)), ()),
        (lambda folder: hub_models.encoder(folder, "DistilBert", "ForTokenClassification", num_labels=5), ()),
        (lambda folder: hub_models.encoder(folder, "Bert", "ForSequenceClassification", num_labels=5), LORA),
        (lambda folder: hub_models.language_model(folder, tie_word_embeddings=True), ()),
        (hub_models.gpt2, ()),
    ],
)
def test_a_text_model_becomes_a_classifier_that_transformers_opens(tmp_path, make, options):
    make(tmp_path / "given")
    write_reviews(tmp_path / "a.csv")
    train("--init", "given", "--train", "a.csv", "--lr", 0.01, "--iter", 60, "--reportiters", 60, *options)
    assert json.loads(core_here("test", "run é/best", "a.csv", "--json").stdout)["error"] == 0
    (tmp_path / "new.txt").write_text("the dog over\nthe six over\n")
    rows = json.loads(core_here("predict", "run é/best", "new.txt", "--json").stdout)
    assert [row["prediction"] for row in rows] == ["Animal", "Number"]
    core_here("export", "run é/best", "-o", "out", "--format", "transformers")
    theirs = transformers.pipeline("text-classification", "out")([row["text"] for row in rows])
    assert [(each["label"], pytest.approx(each["score"], abs=2e-4)) for each in theirs] == [
        (row["prediction"], row["confidence"]) for row in rows
    ]


def test_a_text_model_learns_numbers(tmp_path):
    hub_models.encoder(tmp_path / "given")
    (tmp_path / "a.csv").write_text("text;score\n" + "one;1,5\nsix;60,25\n" * 4)
    train("--init", "given", "--train", "a.csv", "--lr", 0.01, "--iter", 100, "--reportiters", 100)
    low, high = (cells["prediction"] for cells in predict("run é/best", ["one", "six"]))
    assert low < 15 and high > 45
    core_here("export", "run é/best", "-o", "out", "--format", "transformers")
    scores = transformers.pipeline("text-classification", "out")(["one", "six"])
    assert [each["score"] for each in scores] == pytest.approx([low, high], rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("make", [hub_models.vit, hub_models.resnet])
def test_an_image_model_becomes_a_classifier_of_other_pictures(tmp_path, make):
    make(tmp_path / "given")
    if make is hub_models.resnet:
        transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained("given")
    for index in range(8):
        Image.new("RGB", (20 + index, 30), (200, 9 * index, 0) if index % 2 else (0, 9 * index, 200)).save(
            f"é {index}.jpg"
        )
    rows = "".join(f"é {index}.jpg,{'red' if index % 2 else 'blue'}\n" for index in range(8))
    (tmp_path / "a.csv").write_text(f"file,colour\n{rows}", encoding="utf-8")
    train("--init", "given", "--train", "a.csv", "--lr", 0.01, "--iter", 60, "--reportiters", 60)
    rows = json.loads(core_here("predict", "run é/best", "é 0.jpg", "é 1.jpg", "--json").stdout)
    assert [row["prediction"] for row in rows] == ["blue", "red"]
    core_here("export", "run é/best", "-o", "out", "--format", "transformers")
    ((best, _),) = transformers.pipeline("image-classification", "out")(["é 1.jpg"])
    assert (best["label"], best["score"]) == ("red", pytest.approx(rows[1]["confidence"], abs=2e-4))


def test_a_network_learns_pictures_from_nothing(tmp_path):
    for name in "red", "blue":
        Image.new("RGB", (9, 14), name).save(f"{name}.png")
    (tmp_path / "a.csv").write_text("file,colour\n" + "red.png,red\nblue.png,blue\n" * 2)
    (tmp_path / "a.arch").write_text(".input T,8,3,B\nMEAN 0 1\nRO 2 0 3 1\nL 3 NLABEL\n")
    train("--arch", "a.arch", "--train", "a.csv", "--columns", "file:image:size=8,colour:text", "--epochs", 200)
    assert [cells["prediction"] for cells in predict("run é/best", ["blue.png", "red.png"])] == ["blue", "red"]


def test_a_model_without_its_tokenizer_is_not_retrained_on_letters(tmp_path):
    hub_models.language_model(tmp_path / "given")
    (tmp_path / "given" / "tokenizer.json").unlink()
    (tmp_path / "a.csv").write_text("text\none two\n")
    assert "has no tokenizer" in train("--init", "given", "--train", "a.csv", "--columns", "text:text", status=1).stderr


def test_unclear_columns_and_adapters_without_a_model_are_refused(tmp_path):
    hub_models.encoder(tmp_path / "given")
    (tmp_path / "a.csv").write_text("title,summary,stars\na,b,1\n")
    assert "--columns=INPUT:text,LABEL:text" in train("--init", "given", "--train", "a.csv", status=1).stderr
    flags = "--arch", "given/config.json", "--train", "a.csv", "--columns", "title:text", *LORA
    assert "needs a model to start from" in train(*flags, status=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("columns", ["text:text", "text:text:unit=words"])
def test_the_gallerys_hybrid_trains_and_generates(tmp_path, columns):
    (tmp_path / "a.txt").write_text("\n".join(hub_models.TEXT))
    hybrid = ROOT / "docs" / "examples" / "gallery" / "hybrid.arch"
    train("--arch", hybrid, "--set", "D=32", "--train", "a.txt", "--columns", columns, "--epochs", 80)
    for line in hub_models.TEXT:
        start = " ".join(line.split()[:2])
        assert start + core_here("generate", "run é/last", start).stdout == f"{line}\n"
