"""`core embed`, `core predict` and `core test` with models that were never tuned here."""

import json
import math
import pickle

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import hub_models
import layerline
from hub_models import assert_close
from layerline_plugins import text
from layerline_plugins.readers import ImageReader
from layerline_plugins.training import predict, tokenizer_of
from support import core_here

TEXTS = ["the quick brown fox", "Zero, one", "seven eight nine over the lazy dog"]


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    (tmp_path / "là bas").mkdir()
    monkeypatch.chdir(tmp_path / "là bas")


@torch.no_grad()
def outputs_of(theirs, folder, texts=TEXTS):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return [theirs(torch.tensor([tokenizer(each)["input_ids"]]))[0][0] for each in texts]


def written(name, content):
    with open(name, "w", encoding="utf-8", newline="") as file:  # noqa: PTH123
        file.write(content)
    return name


def predicted(*arguments, status=0):
    return json.loads(core_here("predict", *arguments, "--json", status=status).stdout)


@pytest.mark.parametrize(
    ("mode", "pooled"),
    [
        (None, lambda frames: frames.mean(0)),
        ("mean_tokens", lambda frames: frames.mean(0) / frames.mean(0).norm()),
        ("cls_token", lambda frames: frames[0] / frames[0].norm()),
        ("lasttoken", lambda frames: frames[-1] / frames[-1].norm()),
    ],
)
def test_a_vector_for_each_text(tmp_path, mode, pooled):
    theirs = hub_models.encoder(tmp_path / "m")
    if mode:
        hub_models.with_pooling(tmp_path / "m", mode)
    expected = torch.stack(list(map(pooled, outputs_of(theirs, tmp_path / "m"))))
    assert_close(torch.from_numpy(text.embed(tmp_path / "m", TEXTS)), expected)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", "\ufeff{}\r\n\r\n{}\r\n  {}\r\n\r\n", []),
        ("a", "{}\n{}\n{}", []),
        ("a.csv", "Our texts\nid;Sentence\n1;{}\n2;{}\n;\n3;{}\n", []),
        ("a.tsv", "title\tbody text\na\t{}\nb\t{}\nc\t{}\n", ["--column", "Body Text"]),
        ("a.jsonl", '{{"note": "{}"}}\n{{"note": "{}"}}\n{{"note": "{}"}}\n', []),
    ],
)
def test_every_form_of_the_texts_gives_the_same_array(tmp_path, name, content, options):
    hub_models.encoder(tmp_path / "m")
    core_here("embed", tmp_path / "m", written(name, content.format(*TEXTS)), "-o", "é.npy", *options)
    assert np.array_equal(np.load("é.npy"), text.embed(tmp_path / "m", TEXTS))


def test_embedding_refuses_what_is_unclear_or_too_long_and_writes_nothing(tmp_path):
    hub_models.encoder(tmp_path / "m")
    hub_models.language_model(tmp_path / "llama")
    for model, name, content, cause in [
        ("m", "a.csv", "title,summary\na,b\n", "name the input with --column"),
        ("m", "a.txt", "one\n" + "two " * 50, "a.txt:2: error: column 'text': the text has 52 tokens"),
        ("m", "a.txt", "\n", "it has no rows"),
        ("llama", "a.txt", "one", "no vector"),
    ]:
        assert cause in core_here("embed", tmp_path / model, written(name, content), "-o", "a.npy", status=1).stderr
    assert not list(tmp_path.rglob("*.npy"))


def test_other_pooling_is_refused(tmp_path):
    hub_models.encoder(tmp_path)
    hub_models.with_pooling(tmp_path, "max_tokens")
    with pytest.raises(layerline.Error, match="pooling_mode_max_tokens=true is not supported"):
        layerline.load(tmp_path)


def test_a_classifier_of_texts_predicts_and_is_tested(tmp_path):
    labels = {0: "bad", 1: "so so", 2: "good"}
    theirs = hub_models.encoder(tmp_path / "m", head="ForSequenceClassification", id2label=labels)
    best = [scores.softmax(0).max(0) for scores in outputs_of(theirs, tmp_path / "m")]
    names = [labels[int(index)] for _, index in best]
    rows = predicted(tmp_path / "m", written("a.txt", "\n".join(TEXTS)))
    assert [(row["text"], row["prediction"]) for row in rows] == list(zip(TEXTS, names, strict=True))
    assert [row["confidence"] for row in rows] == pytest.approx([float(chance) for chance, _ in best], abs=1e-4)
    assert [cells["prediction"] for cells in predict(tmp_path / "m", TEXTS)] == names
    truth = [names[0].upper(), names[1], next(name for name in labels.values() if name != names[2])]
    table = written("a.tsv", "Review\tSentiment\n" + "".join(f"{a}\t{b}\n" for a, b in zip(TEXTS, truth, strict=True)))
    assert json.loads(core_here("test", tmp_path / "m", table, "--json").stdout)["error"] == pytest.approx(100 / 3)


def test_labels_may_be_class_numbers_where_they_surely_count_from_0(tmp_path):
    theirs = hub_models.encoder(tmp_path / "m", head="ForSequenceClassification", id2label={0: "a", 1: "b", 2: "c"})
    best = int(outputs_of(theirs, tmp_path / "m")[0].argmax())
    table = written("a.csv", "text,label\n" + "".join(f"{TEXTS[0]},{label}\n" for label in (0, 1, 2, best)))
    assert json.loads(core_here("test", tmp_path / "m", table, "--json").stdout)["error"] == 50
    unclear = written("b.csv", "text,label\nfox,1\ndog,2\n")
    assert "b.csv:2: error" in core_here("test", tmp_path / "m", unclear, status=1).stderr


def test_an_empty_cell_gets_no_class(tmp_path):
    hub_models.encoder(tmp_path / "m", head="ForSequenceClassification")
    table = written("a.csv", "id,text\n1,fox\n2,\n3,🙂\n4, \n")
    rows = predicted(tmp_path / "m", table, status=1)
    assert [bool(row["prediction"]) for row in rows] == [True, False, True, False]


def test_a_column_of_numbers_is_not_taken_for_the_text(tmp_path):
    hub_models.encoder(tmp_path / "m", head="ForSequenceClassification")
    (row,) = predicted(tmp_path / "m", written("a.csv", "stars,opinion\n5,fox\n"))
    assert row["confidence"] == predict(tmp_path / "m", ["fox"])[0]["confidence"]
    assert "--column" in core_here("predict", tmp_path / "m", written("b.csv", "id,stars\n1,5\n"), status=1).stderr


@pytest.mark.parametrize(
    ("settings", "function"),
    [({"problem_type": "multi_label_classification"}, torch.sigmoid), ({"problem_type": "regression"}, torch.clone)],
)
def test_outputs_that_do_not_rule_one_another_out(tmp_path, settings, function):
    theirs = hub_models.encoder(tmp_path, head="ForSequenceClassification", num_labels=2, **settings)
    (cells,), (scores,) = predict(tmp_path, TEXTS[:1]), outputs_of(theirs, tmp_path, TEXTS[:1])
    assert [cells["LABEL_0"], cells["LABEL_1"]] == pytest.approx(function(scores).tolist(), abs=1e-4)


def test_a_classifier_of_tokens_gives_spans_of_whole_words(tmp_path):
    hub_models.encoder(tmp_path, head="ForTokenClassification", id2label={0: "O", 1: "B-PET", 2: "I-PET"})
    model, sentence = layerline.load(tmp_path), "the lazy dog cats over fox"
    assert tokenizer_of(model).encode(sentence).tokens[3:6] == ["dog", "c", "##a"]
    scores = 9 * torch.eye(3)[[1, 0, 1, 2, 1, 0, 0, 0, 0, 2, 2]]
    model["head"].register_forward_hook(lambda module, inputs, output: scores.expand_as(output))
    spans = predict(model, [sentence])[0]["prediction"]
    assert [(span["text"], span["label"], span["start"]) for span in spans] == [
        ("lazy dog", "PET", 4),
        ("cats", "PET", 13),
        ("fox", "PET", 23),
    ]


def test_perplexity_counts_every_token_and_each_end(tmp_path):
    theirs = hub_models.language_model(tmp_path / "m")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "m")
    rows = [torch.tensor([[0, *tokenizer(each)["input_ids"], 0]]) for each in TEXTS]
    total = sum(theirs(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in rows)
    loss = total / sum(ids.shape[1] - 1 for ids in rows)
    figures = json.loads(core_here("test", tmp_path / "m", written("a.txt", "\r\n".join(TEXTS)), "--json").stdout)
    assert (figures["loss"], figures["perplexity"]) == pytest.approx((loss, math.exp(loss)), rel=1e-4)
    assert text.perplexity(tmp_path / "m", TEXTS) == pytest.approx(math.exp(loss), rel=1e-4)


def test_the_perplexity_of_a_chat_is_that_of_its_replies(tmp_path):
    theirs, ids, labels = hub_models.language_model(tmp_path), [], []
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    pieces = ["user:\none<end>\nassistant:\n", "two<end>", "\nuser:\nsix<end>\nassistant:\n", "the dog<end>"]
    for is_reply, piece in zip([False, True] * 2, tokenizer(pieces)["input_ids"], strict=True):
        ids, labels = ids + piece, labels + (piece if is_reply else [-100] * len(piece))
    turns = zip(["user", "assistant"] * 3, ["one", "two", "six", " the dog ", "nine"], strict=False)
    chat = [{"role": role, "content": content} for role, content in turns]
    expected = theirs(torch.tensor([ids]), labels=torch.tensor([labels])).loss.exp().item()
    assert text.perplexity(tmp_path, [chat]) == pytest.approx(expected, rel=1e-4)


def picture(seed, size=(50, 31)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)).resize(size)


@pytest.mark.parametrize(
    ("make", "processor"),
    [
        (hub_models.vit, lambda: transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})),
        (
            hub_models.vit,
            lambda: transformers.ViTImageProcessorPil(
                size={"shortest_edge": 19}, do_center_crop=True, crop_size=16, do_normalize=False
            ),
        ),
        (
            hub_models.resnet,
            lambda: transformers.ConvNextImageProcessorPil(size={"shortest_edge": 40}, image_mean=[0.4, 0.5, 0.6]),
        ),
        (hub_models.resnet, lambda: transformers.ConvNextImageProcessorPil(resample=2)),
    ],
)
@torch.no_grad()
def test_pictures_are_prepared_as_their_processor_says(tmp_path, make, processor):
    theirs, pictures = make(tmp_path), [picture(0), picture(1, (33, 80))]
    processor().save_pretrained(tmp_path)
    model, seen = layerline.load(tmp_path), []
    model.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0]))
    cells = predict(model, pictures)
    pixels = processor()(pictures, return_tensors="pt")["pixel_values"]
    assert_close(seen[0], pixels)
    assert [each["prediction"] for each in cells] == [f"LABEL_{n}" for n in theirs(pixels).logits.argmax(1).tolist()]


def test_picture_files_folders_and_tables(tmp_path):
    hub_models.vit(tmp_path / "m", id2label={0: "crane", 1: "heron", 2: "crane"})
    (folder := tmp_path / "mes photos").mkdir()
    upright, turned = picture(0), Image.Exif()
    turned[0x0112] = 6
    upright.save(folder / "a é.PNG")
    upright.rotate(90, expand=True).save(folder / "b.png", exif=turned)
    upright.convert("L").save(folder / "c.png")
    Image.fromarray(np.asarray(upright.convert("L")).astype(np.uint16) * 257).save(folder / "d.png")
    a, b, c, d = ((row["prediction"], row["confidence"]) for row in predicted(tmp_path / "m", folder))
    assert a == b != c == d
    (folder / "list.csv").write_text("who,shot\nme,a é.PNG\nyou,list.csv\n", encoding="utf-8")
    result = core_here("predict", tmp_path / "m", folder / "list.csv", "--json", status=1)
    assert [row["confidence"] for row in json.loads(result.stdout)] == [a[1], None]
    assert "list.csv:3: error: column 'shot'" in result.stderr and "no picture" in result.stderr
    assert len(predicted(tmp_path / "m", folder / "b.png", folder / "c.png")) == 2


def test_a_network_for_pictures_of_one_size_is_captured_for_any_batch(tmp_path):
    hub_models.vit(tmp_path)
    model = layerline.load(tmp_path)
    program, sizes = layerline.capture(model), model.report.input.at(1, 1)[2::-1]
    assert program.batch == 0 and all(program.suits((rows, *sizes)) for rows in (1, 2, 5))
    pictures = torch.randn(5, *sizes)
    assert_close(torch.as_tensor(layerline.compile(model, "numpy")(pictures)), model(pictures))


def test_the_reader_of_pictures_can_go_to_a_worker_process(tmp_path):
    picture(0).save(tmp_path / "a.png")
    reader = pickle.loads(pickle.dumps(ImageReader("shot", size=4)))
    assert reader({"shot": str(tmp_path / "a.png")})["shot"].shape == (4, 4, 3)
