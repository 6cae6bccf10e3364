"""GPT-2's tokenizer, as the contents of a `tokenizer.json`.

transformers takes only the vocabulary, the merges and the added tokens from that file, or from the older `vocab.json`
and `merges.txt`. All else follows from `tokenizer_config.json`.
"""

from collections.abc import Mapping
from typing import Any

from layerline import Error, Place
from layerline.files import read_text
from layerline.text import shortened

from ..config import Config
from ..repository import Repository
from ..vocabulary import TOKENIZER, added_tokens, token_text

_END = "<|endoftext|>"
_NAMED_TOKENS = {"bos": _END, "eos": _END, "unk": _END, "sep": None, "pad": None, "cls": None, "mask": None}
_MOST_MERGES_BYTES = 2**27


def read_tokenizer(folder: Repository, settings: Config, class_name: str) -> dict[str, Any]:
    """It is empty if the folder has no tokenizer. That of another class than GPT-2's is taken as it was saved."""
    settings.require(split_special_tokens=False, auto_map=None, fast_tokenizer_files=None)
    saved = folder.json(TOKENIZER)
    is_byte_level = _part(saved, "pre_tokenizer").get("type") == "ByteLevel"
    if saved and not (class_name.startswith("GPT2Tokenizer") or (is_byte_level and not class_name)):
        return saved
    if saved:
        vocabulary, merges = _part(saved, "model").get("vocab"), _part(saved, "model").get("merges")
    elif folder.find("vocab.json", optional=True):
        settings.choice("tokenizer_class", "GPT2Tokenizer", ("GPT2Tokenizer", "GPT2TokenizerFast"))
        vocabulary = folder.json("vocab.json")
        merges = _merges(folder, vocabulary)
    else:
        return {}
    if not (isinstance(vocabulary, dict) and isinstance(merges, list)):
        raise Error(f"{TOKENIZER} holds no vocabulary and merges, which GPT2Tokenizer needs", place=folder.name)
    added = _added(folder, settings, saved, vocabulary)
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": settings.get("add_prefix_space", False),
        "trim_offsets": True,
    }
    ids = vocabulary | {token["content"]: token["id"] for token in added}
    return {
        "added_tokens": added,
        "pre_tokenizer": byte_level,
        "post_processor": saved.get("post_processor") if saved else _post_processor(settings, ids),
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }


def named_token(settings: Config, role: str) -> str:
    """The text of a special token such as `eos`, which is empty if there is none."""
    return token_text(settings.raw(f"{role}_token", _NAMED_TOKENS[role]) or "")


def _part(saved: Mapping[str, Any], key: str) -> dict[str, Any]:
    return part if isinstance(part := saved.get(key), dict) else {}


def _merges(folder: Repository, vocabulary: Mapping[str, int]) -> list[str]:
    if (path := folder.find("merges.txt")) is None:
        raise Error("it has vocab.json, and lacks the merges.txt that belongs to it", place=folder.name)
    text, merges = read_text(path, max_bytes=_MOST_MERGES_BYTES), []
    for number, line in enumerate(text.split("\n"), 1):
        if not (pair := line.split()) or line.startswith("#version"):
            continue
        if len(pair) != 2 or any(token not in vocabulary for token in (*pair, "".join(pair))):
            message = f"{shortened(line)!r} is not a pair of tokens of vocab.json that merge into a third"
            raise Error(message, place=Place(path, number))
        merges.append(" ".join(pair))
    if not text.strip():
        raise Error("the file is empty", place=path)
    return merges


def _added(
    folder: Repository, settings: Config, saved: Mapping[str, Any], vocabulary: Mapping[str, int]
) -> list[dict[str, Any]]:
    """The tokens that are never split. Those that the vocabulary lacks are numbered after it, in their order."""
    special = [named_token(settings, role) for role in _NAMED_TOKENS]
    for key in "extra_special_tokens", "additional_special_tokens":
        tokens = settings.raw(key)
        special += map(token_text, tokens.values() if isinstance(tokens, dict) else tokens or ())
    described = settings.get("added_tokens_decoder", dict[str, Any]())
    try:
        by_id = {index: {"content": text} for text, index in added_tokens(folder, settings).items()}
        by_id |= {int(index): token for index, token in described.items()}
        if settings.raw("added_tokens_decoder") is None:
            by_id |= {token["id"]: token for token in saved.get("added_tokens") or ()}
        by_text = {by_id[index]["content"]: by_id[index] for index in sorted(by_id)}
    except (KeyError, TypeError, ValueError):
        raise Error("the tokenizer's added tokens cannot be read", place=folder.name) from None
    by_text |= {text: {"content": text} for text in special if text and text not in by_text}
    new = (text for text in by_text if text not in vocabulary)
    new_ids = {text: index for index, text in enumerate(new, len(vocabulary))}
    usual = {"single_word": False, "lstrip": False, "rstrip": False}
    return [
        usual
        | {"normalized": text not in special, "special": text in special}
        | token
        | {"id": vocabulary.get(text, new_ids.get(text))}
        for text, token in by_text.items()
    ]


def _post_processor(settings: Config, ids: Mapping[str, int]) -> dict[str, Any] | None:
    """What puts a start or an end token around each text, if the settings ask for one."""
    ends = {role: named_token(settings, role) for role in ("bos", "eos") if settings.get(f"add_{role}_token", False)}
    if not (ends := {role: text for role, text in ends.items() if text}):
        return None

    def template(sequence: str) -> list[dict[str, Any]]:
        parts = ("SpecialToken", ends.get("bos")), ("Sequence", sequence), ("SpecialToken", ends.get("eos"))
        return [{kind: {"id": name, "type_id": 0}} for kind, name in parts if name]

    return {
        "type": "TemplateProcessing",
        "single": template("A"),
        "pair": template("A") + template("B"),
        "special_tokens": {text: {"id": text, "ids": [ids[text]], "tokens": [text]} for text in ends.values()},
    }
