"""`core generate` and `generate`, on a small random Llama."""

import json
import os
import pty
import subprocess
import sys
from collections import Counter

import pytest
import torch
import transformers

import hub_models
import layerline
from hub_models import edit_json
from layerline_plugins import text
from support import STEPPING_BACKENDS, core, core_here

PROMPT = "the quick brown"


@pytest.fixture
def llama(tmp_path):
    folder = tmp_path / "petit modèle"
    theirs = hub_models.language_model(folder, max_position_embeddings=64)
    return folder, theirs, transformers.AutoTokenizer.from_pretrained(folder)


def expected_for(llama, prompt=PROMPT, **settings):
    _, theirs, tokenizer = llama
    ids = torch.tensor([tokenizer(prompt)["input_ids"]])
    return [token for token in theirs.generate(ids, **settings)[0, ids.shape[1] :].tolist() if token]


@pytest.mark.parametrize("backend", STEPPING_BACKENDS)
def test_greedy_text_is_that_of_transformers_and_comes_in_parts(llama, backend):
    parts = []
    result = text.generate(llama[0], PROMPT, max_tokens=30, backend=backend, on_text=parts.append)
    assert result.tokens == expected_for(llama, max_new_tokens=30)
    assert "".join(parts) == result.text == llama[2].decode(result.tokens) and len(parts) > 5
    assert (result.finish_reason, result.prompt_tokens) == ("length", len(llama[2](PROMPT)["input_ids"]))


@pytest.mark.parametrize(
    "settings",
    [{"repetition_penalty": 1.7}, {"no_repeat_ngram_size": 1}, {"no_repeat_ngram_size": 2}, {"max_new_tokens": 7}],
)
def test_the_models_own_settings_apply(llama, settings):
    edit_json(llama[0] / "generation_config.json", **{"max_new_tokens": 50} | settings)
    expected = expected_for(llama, **{"max_new_tokens": 50} | settings)
    assert text.generate(llama[0], PROMPT).tokens == expected != expected_for(llama, max_new_tokens=50)


def test_any_of_the_end_tokens_ends_the_text(llama):
    plain = expected_for(llama, max_new_tokens=9)
    edit_json(llama[0] / "generation_config.json", eos_token_id=[0, plain[4]])
    result = text.generate(llama[0], PROMPT)
    assert (result.tokens, result.finish_reason) == (plain[: plain.index(plain[4])], "stop")


@pytest.mark.parametrize("options", [{"top_k": 3}, {"top_k": 0, "top_p": 0.2}, {"top_k": 0, "min_p": 0.5}])
def test_draws_have_the_chances_that_transformers_gives_them(llama, options):
    edit_json(llama[0] / "generation_config.json", do_sample=True, temperature=0.6, **options)
    ids, generator = torch.tensor([llama[2](PROMPT)["input_ids"]]), text.Generator(llama[0])
    settings = {"max_new_tokens": 1, "output_scores": True, "return_dict_in_generate": True}
    chances = llama[1].generate(ids, do_sample=True, temperature=0.6, **options, **settings).scores[0][0].softmax(0)
    draws = Counter(generator.generate(PROMPT, max_tokens=1, seed=seed).tokens[0] for seed in range(400))
    assert set(draws) == set(chances.nonzero()[:, 0].tolist())
    assert max(abs(count / 400 - chances[token]) for token, count in draws.items()) < 0.07


def test_a_seed_repeats_the_draws(llama):
    generator = text.Generator(llama[0])
    first, again, other = (generator.generate(PROMPT, temperature=1, max_tokens=20, seed=n).tokens for n in (1, 1, 2))
    assert first == again != other


def test_a_stop_string_is_left_out_also_where_it_spans_tokens(llama):
    whole, parts = text.generate(llama[0], PROMPT, max_tokens=40), []
    start = next(n for n in range(5, 40) if "\ufffd" not in whole.text[n : n + 4])
    stop = whole.text[start : start + 4]
    result = text.generate(llama[0], PROMPT, max_tokens=40, stop=["never said", stop], on_text=parts.append)
    assert result.text == "".join(parts) == whole.text[: whole.text.index(stop)] and result.finish_reason == "stop"


def test_a_chat_goes_through_the_template_and_its_next_turn_reuses_the_state(llama):
    model, pushed = layerline.load(llama[0]), []
    model["tokens"].register_forward_hook(lambda module, inputs, output: pushed.append(inputs[0].numel()))
    generator, chat = text.Generator(model), [{"role": "system", "content": "one"}, {"role": "user", "content": "two"}]
    prompt = llama[2].apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    first = generator.generate(chat, max_tokens=1)
    assert first.tokens == expected_for(llama, prompt, max_new_tokens=1)
    chat += [{"role": "assistant", "content": ""}, {"role": "user", "content": "six"}]
    pushed.clear()
    second = generator.generate(chat, max_tokens=5)
    assert pushed[0] == second.prompt_tokens - first.prompt_tokens
    assert second.tokens == text.generate(llama[0], chat, max_tokens=5).tokens


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ messages.__class__.__mro__[1].__subclasses__() }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'config.json' %}", "no loader"),
        ("{{ 'a' * 10 ** 10 }}", "too large"),
        ("{{ raise_exception('no chat today') }}", "refuses the chat: no chat today"),
        ("{% if %}", "template fails"),
        pytest.param(
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "takes more than",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_template_is_data(llama, template, cause):
    (llama[0] / "chat_template.jinja").write_text(template)
    assert cause in core_here("generate", llama[0], "--chat", "hi", status=1).stderr


def test_the_context_bounds_the_prompt_and_the_text(llama):
    result = text.generate(llama[0], PROMPT)
    assert (result.prompt_tokens + len(result.tokens), result.finish_reason) == (65, "length")
    assert "takes at most 64" in core_here("generate", llama[0], "é" * 40, status=1).stderr


def test_what_cannot_be_generated_is_refused(llama, tmp_path):
    hub_models.encoder(tmp_path / "bert")
    assert "does not score the next token" in core_here("generate", tmp_path / "bert", "a", status=1).stderr
    with pytest.raises(layerline.Error, match="top_p must be at most 1"):
        text.generate(llama[0], PROMPT, top_p=2)
    (llama[0] / "chat_template.jinja").unlink()
    assert "no chat template" in core_here("generate", llama[0], "--chat", "a", status=1).stderr
    edit_json(llama[0] / "generation_config.json", num_beams=4)
    assert "asks for num_beams" in core_here("generate", llama[0], "a", status=1).stderr


def test_the_command_prints_json_or_text_without_control_characters(llama):
    result = json.loads(core_here("generate", llama[0], PROMPT, "--max-tokens", 55, "--json").stdout)
    assert result["tokens"] == expected_for(llama, max_new_tokens=55) and result["tokens_per_second"] > 0
    assert any(ord(letter) < 9 or 13 < ord(letter) < 32 for letter in result["text"]), "the test needs some"
    printed = core_here("generate", llama[0], PROMPT, "--max-tokens", 55).stdout
    assert "\\x" in printed and not any(ord(letter) < 32 for letter in printed.replace("\n", "").replace("\t", ""))


@pytest.mark.slow
def test_the_prompt_comes_from_a_pipe_and_a_terminal_gets_a_conversation(llama):
    options = "--max-tokens", "3"
    piped = core("generate", llama[0], *options, "--json", input=f"\ufeff{PROMPT}\r\n")
    assert json.loads(piped.stdout)["tokens"] == expected_for(llama, max_new_tokens=3)
    ours, theirs = pty.openpty()
    os.write(ours, b"one\n\ntwo\n\x04")
    command = [sys.executable, "-m", "layerline", "generate", llama[0], "--chat", *options]
    printed = subprocess.run(
        command, stdin=theirs, capture_output=True, encoding="utf-8", check=True, timeout=120
    ).stdout
    first = core_here("generate", llama[0], "--chat", "one", *options).stdout
    assert printed.startswith(f"> {first}> > ") and printed.count("> ") == 4
