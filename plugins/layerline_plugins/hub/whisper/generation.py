"""The settings that transformers' `generate` would follow, as those of Whisper's decoder."""

from typing import Any

from layerline import Error
from layerline.text import shortened

from ..config import KNOWN_RELEASE, Config
from ..repository import Repository
from .languages import language_code

_FILE = "generation_config.json"
# What changes the text, and is not reproduced, with the value that turns it off.
_UNSUPPORTED = {
    **dict.fromkeys(("repetition_penalty", "encoder_repetition_penalty", "guidance_scale", "num_beam_groups"), 1),
    **dict.fromkeys(("no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "min_length", "min_new_tokens"), 0),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "force_words_ids", "constraints", "sequence_bias")),
    **dict.fromkeys(("exponential_decay_length_penalty", "watermarking_config", "stop_strings", "max_time")),
    **dict.fromkeys(("no_speech_threshold", "dola_layers")),
    **dict.fromkeys(("do_sample", "token_healing", "return_timestamps"), False),
    "penalty_alpha": 0,
}
# These are for sampling, for timestamps, or for a search or a length of audio that is not used.
_WITHOUT_EFFECT = """max_initial_timestamp_index prev_sot_token_id length_penalty early_stopping logprob_threshold
    compression_ratio_threshold condition_on_prev_tokens output_scores return_dict_in_generate cache_implementation
    num_return_sequences remove_invalid_values typical_p epsilon_cutoff eta_cutoff diversity_penalty
    num_assistant_tokens num_assistant_tokens_schedule assistant_confidence_threshold assistant_lookbehind
    target_lookbehind"""


def decoder_settings(repository: Repository, tokens: list[str] | None) -> dict[str, Any]:
    """As in transformers, `config.json` holds the settings if there is no `generation_config.json`."""
    config = repository.config
    generation = repository.settings(_FILE) if repository.find(_FILE, optional=True) else config
    generation.require(**_UNSUPPORTED)
    classes = config.get("vocab_size", 51865)
    start = generation.get("decoder_start_token_id", config.get("decoder_start_token_id", 50257))
    ends = generation.ids("eos_token_id") or config.ids("eos_token_id") or [50256]
    bad_words = _bad_words(generation, ends, classes)
    is_multilingual = generation.get("is_multilingual", classes >= 51865)
    settings = {
        "start": start,
        "end": ends[0],
        "further_ends": ends[1:],
        "suppressed": generation.ids("suppress_tokens") + [ids[0] for ids in bad_words if len(ids) == 1],
        "suppressed_first": generation.ids("begin_suppress_tokens"),
        "bad_words": [ids for ids in bad_words if len(ids) > 1],
        "forced": _forced(config if generation.raw("forced_decoder_ids") is None else generation, classes),
        "most_tokens": generation.get("max_new_tokens", generation.get("max_length", 0)),
        "beams": generation.get("num_beams", 1),
        "is_multilingual": is_multilingual,
        "alignment_heads": generation.get("alignment_heads", [[0]]) if generation.raw("alignment_heads") else [],
    }
    settings |= _language_and_task(repository, generation, is_multilingual)
    _check_ids(generation, tokens)
    if generation is not config:
        generation.ignore(_WITHOUT_EFFECT)
        generation.ignore_others(up_to=KNOWN_RELEASE)
        generation.refuse_unread()
    return settings


def _bad_words(generation: Config, ends: list[int], classes: int) -> list[list[int]]:
    """The sequences of tokens that a text must not hold. As in transformers, an end by itself is never one."""
    words = generation.raw("bad_words_ids") or []
    if not (isinstance(words, list) and all(ids and _are_ids(ids, classes) for ids in words)):
        raise generation.error("bad_words_ids", f"must hold lists of ids below {classes:,}")
    return [ids for ids in words if len(ids) > 1 or ids[0] not in ends]


def _forced(settings: Config, classes: int) -> list[int | None]:
    """The tokens of the prompt after its start. The first is None if the language is to be detected."""
    pairs = settings.raw("forced_decoder_ids") or []
    if not (
        isinstance(pairs, list)
        and all(isinstance(pair, list) and pair[:-1] == [place] for place, pair in enumerate(pairs, 1))
        and _are_ids([token for _, token in pairs if token is not None], classes)
    ):
        raise settings.error("forced_decoder_ids", "must hold a pair of a place and an id for each place from 1 on")
    return [token for place, token in pairs if token is not None or place == 1]


def _are_ids(ids: object, classes: int) -> bool:
    return isinstance(ids, list) and all(type(index) is int and 0 <= index < classes for index in ids)


def _language_and_task(repository: Repository, generation: Config, is_multilingual: bool) -> dict[str, Any]:
    codes = sorted(name.strip("<|>") for name in generation.get("lang_to_id", dict[str, int]()))
    known = codes if is_multilingual else ["en"]
    task = generation.raw("task") and generation.choice("task", "", ("transcribe", "translate")[: 1 + is_multilingual])
    saved = generation.raw("language") or ""
    if isinstance(saved, list) and len(saved) == 1:
        (saved,) = saved
    language = language_code(repository.language or str(saved))
    if language and known and language not in known:
        advice = "give a code such as en or es" if is_multilingual else "it knows only English"
        if repository.language:
            raise Error(f"the model has no language {shortened(language)!r}", place=repository.name, help=advice)
        raise generation.error("language", "is none of the model's languages", help=advice)
    return {"languages": codes, "language": language or None, "task": task or None}


def _check_ids(generation: Config, tokens: list[str] | None) -> None:
    """The prompt is put together from the names of its tokens, so the settings must give those names the same ids."""
    tasks = generation.get("task_to_id", dict[str, int]())
    no_timestamps = generation.ids("no_timestamps_token_id")
    ids_by_key = {
        "lang_to_id": generation.get("lang_to_id", dict[str, int]()),
        "task_to_id": {f"<|{task}|>": index for task, index in tasks.items()},
        "no_timestamps_token_id": {"<|notimestamps|>": no_timestamps[0]} if no_timestamps else {},
    }
    actual = {name: index for index, name in enumerate(tokens or ())}
    for key, ids in ids_by_key.items():
        for name, index in ids.items():
            if actual.get(name, index) != index:
                raise generation.error(key, f"does not fit the tokenizer, in which {name} is {actual[name]}")
