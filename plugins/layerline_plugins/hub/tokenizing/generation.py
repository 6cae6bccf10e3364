"""How a language model asks to be sampled."""

from ...text.settings import GenerationSettings
from ..repository import Repository

GENERATION = "generation_config.json"
# Settings that would change the text and are not reproduced, each with the value that changes nothing.
_NOT_REPRODUCED = {
    **dict.fromkeys(("num_beams", "typical_p", "guidance_scale", "encoder_repetition_penalty"), 1),
    **dict.fromkeys(("min_length", "min_new_tokens", "epsilon_cutoff", "eta_cutoff", "penalty_alpha", "top_h"), 0),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "sequence_bias", "watermarking_config")),
    **dict.fromkeys(("exponential_decay_length_penalty", "force_words_ids", "dola_layers", "token_healing")),
}


def generation_settings(repository: Repository, usual_ends: list[int]) -> GenerationSettings:
    """Those of `generation_config.json` or, where that is missing, of the config."""
    has_file = repository.find(GENERATION, optional=True)
    config = repository.settings(GENERATION) if has_file else repository.config
    stops, words = (
        config.raw("stop_strings") or [],
        config.get("bad_words_ids", [[0]]) if config.raw("bad_words_ids") else [],
    )
    return GenerationSettings(
        temperature=config.get("temperature", 1.0) if config.get("do_sample", False) else 0,
        top_k=0 if config.raw("top_k") == -1 else config.get("top_k", 50),
        top_p=min(config.get("top_p", 1.0), 1),
        min_p=min(config.get("min_p", 0.0), 1),
        repetition_penalty=config.get("repetition_penalty", 1.0) or 1,
        no_repeat_ngram=config.get("no_repeat_ngram_size", 0),
        max_tokens=config.get("max_new_tokens", 0) or None,
        ends=config.ids("eos_token_id") or usual_ends,
        stop=list(map(str, stops if isinstance(stops, list) else [stops])),
        suppressed=config.ids("suppress_tokens"),
        suppressed_first=config.ids("begin_suppress_tokens"),
        bad_words=words,
        unsupported=[key for key, plain in _NOT_REPRODUCED.items() if config.raw(key) not in (None, plain, False)],
    )
