"""Published models of text and pictures, against transformers. `make test` takes the two smallest."""

import json
import os
import re
from functools import lru_cache

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import layerline
from hub_models import assert_close
from layerline_plugins import text
from layerline_plugins.training import predict, tokenizer_of
from published import MINILM, SMOLLM, published
from support import ROOT, core_here

pytestmark = pytest.mark.slow
exhaustive = pytest.mark.skipif(not os.environ.get("LAYERLINE_EXHAUSTIVE"), reason="`make test-published` runs it")

NER, SENTIMENT = "dslim/bert-base-NER", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    "Angela Merkel met the mayor of São Paulo at the United Nations.",
    "Awful.",
    "  It costs $1,234.50 —  naïve 鷺 🙂,\ttwice\n\nover",
]
QUESTIONS = [
    "What is a heron?",
    "Write a Python function that reverses a string.",
    "What is 127 + 385?",
    "Name three rivers in Europe.",
    "Traduis « bonjour » en anglais.",
    "Why is the sky blue?",
    "Write a short poem about rain.",
    "How do I boil an egg?",
    "Summarise Hamlet in one sentence.",
    "Hi!",
]


@lru_cache(1)
def pair(name, kind):
    model = layerline.load(published(name))
    assert len(model.architecture.text.splitlines()) <= 45
    return model, getattr(transformers, kind).from_pretrained(name, dtype=torch.float32).eval()


def ids_of(name, model):
    theirs = transformers.AutoTokenizer.from_pretrained(name)(TEXTS)["input_ids"]
    assert [tokenizer_of(model).encode(each).ids for each in TEXTS] == theirs
    return list(map(torch.tensor, theirs))


@torch.no_grad()
def assert_alone_and_padded(model, rows, expected_of):
    batch, lengths = model.encode(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), list(map(len, rows)))
    for ids, padded, length in zip(rows, batch, lengths, strict=True):
        expected = expected_of(ids[None])
        assert_close(model.encode(ids[None])[0][0], expected)
        assert_close(padded[:length], expected)


@torch.no_grad()
def test_smollm_scores_alone_padded_and_in_a_stream():
    model, theirs = pair(SMOLLM, "AutoModelForCausalLM")
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}
    rows = ids_of(SMOLLM, model)
    assert_alone_and_padded(model, rows, lambda ids: theirs(ids).logits[0])
    stream = layerline.stream(model)
    assert_close(torch.cat([stream.push(chunk) for chunk in rows[0].split(3)]), theirs(rows[0][None]).logits[0])


@pytest.mark.parametrize("question", [QUESTIONS[0], *(pytest.param(each, marks=exhaustive) for each in QUESTIONS[1:])])
def test_smollm_chats_greedily_as_in_transformers(question):
    model, theirs = pair(SMOLLM, "AutoModelForCausalLM")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
    )
    expected = theirs.generate(**prompt, max_new_tokens=64)[0, prompt["input_ids"].shape[1] :]
    reply = text.generate(model, question, chat=True, max_tokens=64)
    assert reply.tokens == [token for token in expected.tolist() if token != tokenizer.eos_token_id]
    assert reply.text == tokenizer.decode(expected, skip_special_tokens=True)
    assert reply.finish_reason == ("stop" if expected[-1] == tokenizer.eos_token_id else "length")


def test_minilm_gives_the_normalised_mean_of_its_frames():
    model, theirs = pair(MINILM, "AutoModel")

    def vector(ids):
        return torch.nn.functional.normalize(theirs(ids).last_hidden_state.mean(dim=1))

    rows = ids_of(MINILM, model)
    assert_alone_and_padded(model, rows, vector)
    assert_close(torch.from_numpy(text.embed(model, TEXTS)), torch.cat([vector(ids[None]) for ids in rows]).detach())
    long = transformers.AutoTokenizer.from_pretrained(MINILM)(["heron " * 400], truncation=True, max_length=256)
    with pytest.warns(UserWarning, match="only the first 256 tokens"):
        assert_close(torch.from_numpy(text.embed(model, ["heron " * 400])), vector(torch.tensor(long["input_ids"])))


@exhaustive
def test_named_entities():
    model, theirs = pair(NER, "AutoModelForTokenClassification")
    assert_alone_and_padded(model, ids_of(NER, model), lambda ids: theirs(ids).logits[0])
    (cells,) = predict(model, TEXTS[:1])
    found = [(span["text"], span["label"], TEXTS[0][span["start"] : span["end"]]) for span in cells["prediction"]]
    expected = ("Angela Merkel", "PER"), ("São Paulo", "LOC"), ("United Nations", "ORG")
    assert found == [(name, label, name) for name, label in expected]


@exhaustive
def test_sentiment(tmp_path):
    model, theirs = pair(SENTIMENT, "AutoModelForSequenceClassification")
    assert_alone_and_padded(model, ids_of(SENTIMENT, model), lambda ids: theirs(ids).logits)
    (tmp_path / "a.txt").write_text("Awful.\nA joy from start to end.\n")
    rows = json.loads(core_here("predict", published(SENTIMENT), tmp_path / "a.txt", "--json").stdout)
    assert [row["prediction"] for row in rows] == ["NEGATIVE", "POSITIVE"]


@exhaustive
@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"])
def test_encoders_that_were_saved_with_a_head_for_pretraining(name):
    model, theirs = pair(name, "AutoModel")
    assert_alone_and_padded(model, ids_of(name, model), lambda ids: theirs(ids).last_hidden_state[0])


@exhaustive
@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
@torch.no_grad()
def test_pictures(name, tmp_path):
    model, theirs = pair(name, "AutoModelForImageClassification")
    coarse = np.random.default_rng(0).integers(0, 256, (2, 6, 9, 3), np.uint8)
    pictures = [Image.fromarray(each).resize(size) for each, size in zip(coarse, [(333, 251), (180, 400)], strict=True)]
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(pictures, return_tensors="pt")["pixel_values"]
    expected = theirs(pixels).logits
    assert_close(model(pixels).flatten(0, 2), expected)
    for cells, scores in zip(predict(model, pictures), expected, strict=True):
        assert cells["prediction"] == theirs.config.id2label[int(scores.argmax())]
        assert cells["confidence"] == pytest.approx(float(scores.softmax(0).max()), abs=2e-4)


@exhaustive
def test_the_manuals_python_example():
    for name in SMOLLM, MINILM, SENTIMENT:
        published(name)
    (example,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "text.md").read_text("utf-8"), re.M | re.S)
    assert "assert" in example
    exec(example, {})
