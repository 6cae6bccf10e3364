"""Parakeet as a transducer: RNN-T, or TDT, which also scores how many frames each token takes."""

from typing import Any

import attrs

from layerline import Saved

from ...speech import SpeechSettings
from ...speech.emissions.transducer_info import JOINER, PREDICTOR, JoinerSettings
from ...training import Criterion
from ..config import KNOWN_RELEASE
from ..exporting.lines import Lines
from ..family import Family, Written
from ..repository import Repository
from ..template import filled
from ..weights import prefixed, renamed, with_batch_counts
from . import template
from .parakeet import encoder_config, encoder_names, encoder_sizes, features_of, word_pieces

_PROJECTION = {"encoder_projector": "head"}
_PARTS = {
    PREDICTOR: {
        "decoder.embedding": "tokens",
        "decoder.lstm": "lstm.rnn",
        "decoder.decoder_projector": "projection",
    },
    JOINER: {"joint.head": "head"},
}


def read(repository: Repository) -> Saved:
    config = repository.config
    config.require_class("ForTDT", "ForRNNT")
    has_durations = config.raw("model_type") == "parakeet_tdt"
    durations = config.get("durations", [0, 1, 2, 3, 4]) if has_durations else []
    # In transformers, training reads these numbers, and decoding takes each one's place for it.
    if durations != list(range(len(durations))) or (has_durations and len(durations) < 2):
        raise config.error("durations", "must count from 0 to at least 1")
    encoder = encoder_sizes(config.section("encoder_config"))
    values = config.values(vocab_size=8193, decoder_hidden_size=640, num_decoder_layers=2)
    values |= {"hidden_act": config.activation("hidden_act", "relu"), "durations": len(durations)}
    joiner = {"durations": durations, "most_symbols": config.get("max_symbols_per_step", 10)}
    tokens, targets = word_pieces(repository, values["vocab_size"], "blank_token_id", 8192)
    config.ignore_others(up_to=KNOWN_RELEASE)
    speech = SpeechSettings(
        features=features_of(repository.feature_settings(), encoder["num_mel_bins"]),
        criterion=Criterion("speech:tdt" if has_durations else "speech:rnnt"),
        targets=attrs.evolve(targets, punctuates="." in (tokens or ())),
    )
    weights, parts = repository.weights(as_stored=True), dict[str, Any]()
    for name, names in _PARTS.items():
        taken = {key: weights.pop(key) for key in list(weights) if key.startswith(tuple(names))}
        parts[name] = Saved(
            text=filled(template(f"parakeet_{name}"), values),
            dialect="flashlight",
            weights=renamed(taken, names, repository.name),
            settings=joiner if name == JOINER else {},
        )
    head = {"variables": [], "outputs": values["decoder_hidden_size"]}
    return Saved(
        text=filled(template("parakeet"), encoder | head | {"gives": "the frames that the joiner reads"}),
        dialect="flashlight",
        weights=renamed(weights, encoder_names(encoder["further_steps"]) | _PROJECTION, repository.name, "encoder."),
        tokens=tokens,
        settings={**speech.as_model_settings(), "pretrained": {"frozen": ["features"]}},
        **parts,
    )


def write(lines: Lines) -> Written:
    predictor, joiner = lines.part(PREDICTOR), lines.part(JOINER)
    table, saved = predictor.layer("tokens", "E"), JoinerSettings.of(lines.model)
    encoder, names = encoder_config(lines, table.tokens)
    settings = {
        "encoder_config": encoder,
        "vocab_size": table.tokens,
        "decoder_hidden_size": table.size,
        "num_decoder_layers": predictor.layer("lstm", "LSTM").layers,
        "hidden_act": joiner.activation_after("sum", lines.config.get("hidden_act")),
        "max_symbols_per_step": saved.most_symbols,
        **({"durations": list(saved.durations)} if saved.durations else {}),
    }
    weights = lines.weights({**prefixed("encoder.", names), **_PROJECTION})
    weights |= predictor.weights(_PARTS[PREDICTOR]) | joiner.weights(_PARTS[JOINER])
    return Written(settings, with_batch_counts(weights))


FAMILY = Family(read, write)
