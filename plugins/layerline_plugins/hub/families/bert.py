"""BERT, RoBERTa, XLM-RoBERTa and DistilBERT, which are one network under several sets of names."""

import re
from functools import partial
from typing import Any

import attrs
import torch

from layerline import Saved

from ..config import KNOWN_RELEASE, Config
from ..exporting.lines import Lines
from ..family import Family, Written
from ..repository import Repository
from ..template import filled
from ..tokenizing.tokenizer import vocabulary_of
from ..tokenizing.vocabulary import label_names
from ..weights import Names, prefixed, renamed, set_aside
from . import template
from .heads import classifier_settings
from .pooling import Pooling, pooling_files, pooling_of

_EMBEDDINGS = {
    "embeddings.word_embeddings": "tokens",
    "embeddings.position_embeddings": "positions",
    "embeddings.LayerNorm": "norm",
    **dict.fromkeys(("embeddings.position_ids", "embeddings.token_type_ids")),
}
_BERT_BLOCKS = {
    **{f"encoder.layer.#.attention.self.{name}": f"block[#].att.{name}" for name in ("query", "key", "value")},
    "encoder.layer.#.attention.output.dense": "block[#].att.output",
    "encoder.layer.#.attention.output.LayerNorm": "block[#].norm1",
    "encoder.layer.#.intermediate.dense": "block[#].up",
    "encoder.layer.#.output.dense": "block[#].down",
    "encoder.layer.#.output.LayerNorm": "block[#].norm2",
}
_DISTILBERT_MAPS = {"q_lin": "query", "k_lin": "key", "v_lin": "value", "out_lin": "output"}
_DISTILBERT_BLOCKS = {
    **{f"transformer.layer.#.attention.{theirs}": f"block[#].att.{ours}" for theirs, ours in _DISTILBERT_MAPS.items()},
    "transformer.layer.#.sa_layer_norm": "block[#].norm1",
    "transformer.layer.#.ffn.lin1": "block[#].up",
    "transformer.layer.#.ffn.lin2": "block[#].down",
    "transformer.layer.#.output_layer_norm": "block[#].norm2",
}
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "num_attention_heads": "n_heads",
    "num_hidden_layers": "n_layers",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
    "hidden_dropout_prob": "dropout",
    "attention_probs_dropout_prob": "attention_dropout",
    "classifier_dropout": "seq_classif_dropout",
}
_FOR_PRETRAINING = dict.fromkeys(("cls", "lm_head", "vocab_transform", "vocab_layer_norm", "vocab_projector"))
_OLD_NORM_NAMES = {"gamma": "weight", "beta": "bias"}
_FOR_TEXTS, _FOR_TOKENS = "ForSequenceClassification", "ForTokenClassification"


@attrs.frozen
class _Kind:
    """`stem` starts the names of its classes. `pooler` and `head` name the two maps of its head for texts."""

    title: str
    stem: str
    prefix: str
    pooler: str
    head: str = "classifier"

    @property
    def is_distilled(self) -> bool:
        return self.stem == "DistilBert"

    def key(self, name: str) -> str:
        """Its config's key for one of BERT's."""
        return _DISTILBERT_KEYS.get(name, name) if self.is_distilled else name

    def body(self, size: int) -> Names:
        types = "types.weight", torch.flatten, partial(torch.reshape, shape=(-1, size))
        blocks = _DISTILBERT_BLOCKS if self.is_distilled else _BERT_BLOCKS
        return {**_EMBEDDINGS, "embeddings.token_type_embeddings.weight": types, **blocks}

    def heads(self, classifies: bool) -> Names:
        return {self.pooler: "pooler", self.head: "head"} if classifies else {"classifier": "head"}


_KINDS = {
    "bert": _Kind("BERT (Devlin et al., 2018)", "Bert", "bert.", "bert.pooler.dense"),
    "distilbert": _Kind("DistilBERT (Sanh et al., 2019)", "DistilBert", "distilbert.", "pre_classifier"),
    "roberta": _Kind("RoBERTa (Liu et al., 2019)", "Roberta", "roberta.", "classifier.dense", "classifier.out_proj"),
    "xlm-roberta": _Kind(
        "XLM-RoBERTa (Conneau et al., 2019)", "XLMRoberta", "roberta.", "classifier.dense", "classifier.out_proj"
    ),
}


def read(repository: Repository) -> Saved:
    config = repository.config
    kind = _KINDS[config.get("model_type", "")]
    config.require_class("Model", "ForMaskedLM", "ForPreTraining", _FOR_TEXTS, _FOR_TOKENS)
    config.require(is_decoder=False, is_causal=False, add_cross_attention=False, position_embedding_type="absolute")
    config.ignore_others(up_to=KNOWN_RELEASE)
    config.ignore("tie_word_embeddings qa_dropout sinusoidal_pos_embds")
    values, classifies = _sizes(config, kind), config.is_class(_FOR_TEXTS)
    weights = {
        re.sub(r"\b(gamma|beta)$", lambda old: _OLD_NORM_NAMES[old[0]], name.removeprefix(kind.prefix)): tensor
        for name, tensor in repository.weights(as_stored=True).items()
    }
    extras = set_aside(weights, *([] if classifies and kind.stem == "Bert" else ["pooler."]))
    heads = {key.removeprefix(kind.prefix): path for key, path in kind.heads(classifies).items()}
    heads = heads if classifies or config.is_class(_FOR_TOKENS) else {}
    weights = renamed(weights, {**kind.body(values["hidden_size"]), **heads, **_FOR_PRETRAINING}, repository.name)
    classes = weights["layers.head.bias"].numel() if "layers.head.bias" in weights else 0
    pooling = Pooling() if classes else pooling_of(repository)
    longest = min(pooling.longest or values["longest"], values["longest"])
    vocabulary = vocabulary_of(
        repository,
        values["vocab_size"],
        generates=False,
        usual_class=f"{kind.stem}Tokenizer",
        longest=longest,
        truncates=bool(pooling.lines),
    )
    ending = ["DO P", "@head L D NLABEL"] if classes and not classifies else pooling.lines
    gives = "scores" if classes else "one vector" if ending else "a vector for each"
    values |= {"title": kind.title, "gives": gives, "classes": classes, "classifies": classifies}
    values["otherwise"] = [".else", *(f"  {line}" for line in ending)] if ending else []
    return Saved(
        text=filled(template("bert"), values),
        dialect="flashlight",
        weights=weights,
        tokens=label_names(config, classes) or None,
        settings={**classifier_settings(config, classes), **vocabulary.settings},
        extras=extras,
    )


def _sizes(config: Config, kind: _Kind) -> dict[str, Any]:
    if kind.is_distilled:
        config.alias(hidden_size="dim", num_attention_heads="n_heads", num_hidden_layers="n_layers")
    is_roberta = kind.prefix == "roberta."
    defaults = {
        "vocab_size": 50265 if kind.stem == "Roberta" else 30522,
        "hidden_size": 768,
        "num_hidden_layers": 6 if kind.is_distilled else 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
        "type_vocab_size": 2,
    }
    values: dict[str, Any] = {name: config.get(kind.key(name), default) for name, default in defaults.items()}
    # RoBERTa counts its positions from after the id of its padding.
    offset = config.get("pad_token_id", 1) + 1 if is_roberta else 0
    usual_dropout = 0.2 if kind.is_distilled else float(values["hidden_dropout_prob"])
    return values | {
        "hidden_act": config.activation(kind.key("hidden_act"), "gelu"),
        "layer_norm_eps": 1e-12 if kind.is_distilled else config.get("layer_norm_eps", 1e-12),
        "classifier_dropout": config.get(kind.key("classifier_dropout"), usual_dropout),
        "longest": config.get("max_position_embeddings", 512) - offset,
        "offset": f" offset={offset}" if offset else "",
        "has_types": not kind.is_distilled,
        "pooler_act": "relu" if kind.is_distilled else "tanh",
    }


def write(lines: Lines) -> Written:
    kind, attention = _KINDS[lines.config["model_type"]], lines.layer("block[0].att", "MHA")
    positions, size, classifies = lines.layer("positions", "POSEMB"), attention.size, "pooler" in lines
    settings: dict[str, Any] = {
        "vocab_size": lines.layer("tokens", "E").tokens,
        "hidden_size": size,
        "num_hidden_layers": lines.count("block[#]"),
        "num_attention_heads": attention.heads,
        "intermediate_size": lines.layer("block[0].up", "L").out,
        "hidden_act": lines.activation_after("block[0].up", lines.config.get(kind.key("hidden_act"))),
        "hidden_dropout_prob": lines.dropout_after("block[0].down"),
        "attention_probs_dropout_prob": attention.dropout,
        "max_position_embeddings": positions.offset + positions.max_length,
    }
    if not kind.is_distilled:
        settings["layer_norm_eps"] = lines.layer("norm", "LN").epsilon
        settings["type_vocab_size"] = lines.layer("types", "PARAM").size // size
    if classifies:
        settings["classifier_dropout"] = lines.dropout_after("pooler", skipped=1)
    # An alias in the original config would override the key.
    aliases = {name: value for name, value in settings.items() if name in lines.config}
    settings = {kind.key(name): value for name, value in settings.items()} | aliases
    if "head" in lines:
        ending = _FOR_TEXTS if classifies else _FOR_TOKENS
        weights = lines.weights({**prefixed(kind.prefix, kind.body(size)), **kind.heads(classifies)})
        settings |= lines.labels()
    else:
        ending, weights = "Model", lines.weights(kind.body(size))
        weights |= lines.set_aside() if size == lines.config.get("hidden_size") else {}
    return Written(settings | {"architectures": [kind.stem + ending]}, weights, pooling_files(lines, size))


FAMILY = Family(read, write)
