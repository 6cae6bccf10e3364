"""The sequence-to-sequence criteria, whose children are the decoder."""

import datetime
from typing import Any, BinaryIO

import attrs

from layerline import Plugins, Saved

from ..archive import Archive, last_part
from ..arrays import Array, tensor_of
from ..decoder_text import DecoderShape
from ..lines import Line

_SCALED_SINCE = datetime.date(2019, 3, 27)
_REFUSED = {
    "NeuralContentAttention": "the attention neural",
    "SimpleLocationAttention": "the attention simpleloc",
    "LocationAttention": "the attention location",
    "NeuralLocationAttention": "the attention neuralloc",
    "MedianWindow": "the window median",
}


class UnsupportedDecoder(Exception):
    """The decoder has this part, which has no counterpart here. The encoder can still be imported."""


@attrs.frozen
class StoredDecoder:
    criterion: str
    shape: DecoderShape
    weights: dict[str, Array]
    start: Array
    settings: dict[str, Any]

    def as_saved(self, file: BinaryIO, plugins: Plugins) -> Saved:
        import torch

        weights = {f"layers.{name}": tensor_of(array, file) for name, array in self.weights.items()}
        weights["layers.tokens.weight"] = torch.cat([weights["layers.tokens.weight"], tensor_of(self.start, file)])
        return Saved(text=self.shape.text(plugins), dialect="flashlight", weights=weights, settings=self.settings)


def rnn_decoder(archive: Archive) -> StoredDecoder:
    version = archive.version("Seq2SeqCriterion", newest=3)
    start, children = _criterion_base(archive)
    end, longest, window, trains_with_window = archive.i32(), archive.i32(), _window(archive), archive.flag()
    archive.i32(), archive.flag(), archive.f64()  # How it was trained is in the flags too.
    feeds_input, classes = archive.flag(), archive.i32()
    for read in (archive.string, archive.f64)[:version]:
        read()
    rounds = archive.i32() if version >= 3 else 1
    tokens, *parts = archive.exactly(2 + 2 * max(1, rounds), children, "part")
    size, (first, *_) = tokens.settings.get("size", 0), parts
    cells: dict[str, Any] = {name: first.settings.get(name, 0) for name in ("layers", "dropout")}
    weights: dict[str, Array] = {}
    for index, (gru, attention) in enumerate(zip(parts[:rounds], parts[rounds + 1 :], strict=False)):
        gru.require("a cell of the decoder", Line("GRU", {"in": size, "hidden": size, "bidirectional": False, **cells}))
        attention.require("an attention of the decoder", parts[-1])
        weights |= gru.weights_under(f"gru_{index}") | attention.weights_under(f"attend_{index}")
    shape = _shape(archive, tokens, parts[rounds], parts[-1], classes, window)
    return StoredDecoder(
        "s2srnn" if _has_padding_class(archive, end, classes) else "seq2seq",
        attrs.evolve(shape, rounds=rounds, feeds_input=feeds_input, **cells),
        weights | tokens.weights_under("tokens") | parts[rounds].weights_under("scores"),
        start.shaped(1, shape.size),
        {"start": classes, "end": end, "longest": longest, "window": window, "trains_with_window": trains_with_window},
    )


def transformer_decoder(archive: Archive) -> StoredDecoder:
    version = archive.version("TransformerCriterion", newest=1)
    start, children = _criterion_base(archive)
    classes, end, longest, count = (archive.i32() for _ in range(4))
    window, trains_with_window = _window(archive), archive.flag()
    for read in (archive.f64, archive.f64, archive.i32)[: 2 + version]:
        read()
    tokens, *blocks, scores, attention = archive.exactly(3 + max(1, count), children, "part")
    shape, weights = _shape(archive, tokens, scores, attention, classes, window), attention.weights_under("attend")
    own: dict[str, Any] = {name: blocks[0].settings.get(name, 0) for name in ("context", "dropout", "layerdrop")}
    usual = {"size": shape.size, "mlp": 4 * shape.size, "heads": 4, "pre_norm": False, "causal": True}
    for index, block in enumerate(blocks):
        block.require("a block of the decoder", Line("TR", {**usual, **own}))
        weights |= block.weights_under(f"block_{index}")
    return StoredDecoder(
        "s2stransformer" if _has_padding_class(archive, end, classes) else "transformer",
        attrs.evolve(shape, blocks=len(blocks), **own),
        weights | tokens.weights_under("tokens") | scores.weights_under("scores"),
        start.shaped(1, shape.size),
        {"start": classes, "end": end, "longest": longest, "window": window, "trains_with_window": trains_with_window},
    )


def _has_padding_class(archive: Archive, end: int, classes: int) -> bool:
    if end < 0 or classes - end not in (1, 2):
        raise archive.damaged(f"the decoder ends a sentence with class {end} of {classes}")
    return classes - end == 2


def _shape(archive: Archive, tokens: Line, scores: Line, attention: Line, classes: int, window: object) -> DecoderShape:
    if (tokens.token, scores.token, attention.token) != ("E", "L", "attention"):
        raise archive.damaged("the parts of the decoder are not in their order")
    kind = str(attention.settings["kind"])
    is_older = archive.saved_on is not None and archive.saved_on < _SCALED_SINCE and not kind.startswith("multi")
    if is_older:
        archive.note(f"the run was saved before {_SCALED_SINCE}, so its attention is taken not to be scaled")
    return DecoderShape(
        size=tokens.number("size"),
        classes=classes,
        attention=kind,
        heads=attention.number("heads"),
        is_scaled=not is_older,
        has_window=window is not None,
    )


def _criterion_base(archive: Archive) -> tuple[Array, list[Line]]:
    """The start vector and the children. Attention is a module that no network holds, so it is read here."""
    for name in "SequenceCriterion", "Container":
        archive.version(name)
    parameters, children = archive.module_base(), archive.many(lambda: _child(archive))
    archive.many(lambda: (archive.i32(), archive.i32(), archive.i32()))
    return archive.exactly(1, parameters[-1:])[0], children


def _child(archive: Archive) -> Line:
    name = archive._class_name(None)
    if (kind := last_part(name)) in _REFUSED:
        raise UnsupportedDecoder(_REFUSED[kind])
    if kind not in ("ContentAttention", "MultiHeadContentAttention"):
        return archive._module(name)
    return archive._shared_object(kind, lambda: _attention(archive, kind))


def _attention(archive: Archive, kind: str) -> Line:
    version = archive.version(kind, newest=int(kind == "ContentAttention"))
    archive.version("AttentionBase")
    maps = archive.container_base()[1]
    if kind == "ContentAttention":
        return Line("attention", {"kind": "keyvalue" if version and archive.flag() else "content", "heads": 1})
    heads, has_values, is_split = archive.i32(), archive.flag(), archive.flag()
    names = ("context",) if is_split else ("query", "key", "value", "context")
    pairs = zip(names, archive.exactly(len(names), maps, "linear map"), strict=True)
    weights = {key: array for name, line in pairs for key, array in line.weights_under(name).items()}
    own = f"multi{'kv' if has_values else ''}{'split' if is_split else ''}"
    return Line("attention", {"kind": own, "heads": heads}, weights)


def _window(archive: Archive) -> dict[str, Any] | None:
    if archive._next_is((bytes(4),)):
        archive.u32()
        return None
    kind = last_part(archive._class_name(None))
    fields: dict[str, dict[str, Any]] = {
        "SoftPretrainWindow": {"deviation": archive.f64},
        "SoftWindow": {"deviation": archive.f64, "rate": archive.f64, "offset": archive.i32},
        "StepWindow": {"first": archive.i32, "end": archive.i32, "slowest": archive.f64, "fastest": archive.f64},
    }
    if kind not in fields:
        raise UnsupportedDecoder(_REFUSED.get(kind, f"the window {kind}"))

    def read() -> dict[str, Any]:
        for name in kind, "WindowBase":
            archive.version(name)
        own = {"SoftPretrainWindow": "diagonal", "SoftWindow": "soft", "StepWindow": "step"}[kind]
        return {"kind": own, **{name: field() for name, field in fields[kind].items()}}

    return archive._shared_object(kind, read)
