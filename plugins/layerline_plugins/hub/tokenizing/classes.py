"""A tokenizer, as the contents of a `tokenizer.json`.

For the classes here, transformers takes only the vocabulary, the merges and the added tokens from that file, or from
older files such as `vocab.txt`. All else follows from the class and from `tokenizer_config.json`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from layerline import Error, Place
from layerline.files import read_text
from layerline.text import shortened

from ..config import Config
from ..repository import Repository
from .vocabulary import TOKENIZER, added_tokens, token_text

_ROLES = "bos", "eos", "unk", "sep", "pad", "cls", "mask"
_OF_ROBERTA = {"bos": "<s>", "cls": "<s>", "eos": "</s>", "sep": "</s>", "unk": "<unk>", "pad": "<pad>"}
_USUAL_TOKENS = {
    "GPT2": dict.fromkeys(("bos", "eos", "unk"), "<|endoftext|>"),
    "Qwen2": dict.fromkeys(("eos", "unk", "pad"), "<|endoftext|>"),
    "Llama": {"bos": "<s>", "eos": "</s>", "unk": "<unk>"},
    "Bert": {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")},
    "Roberta": _OF_ROBERTA | {"mask": "<mask>"},
    "XLMRoberta": _OF_ROBERTA | {"mask": "<mask>"},
}
_WORD_START = "\u2581"
_MOST_BYTES = 2**27


@attrs.frozen
class TokenizerFiles:
    """`kind` is the tokenizer's class without its ending, such as "Bert", and `saved` its `tokenizer.json`, if any."""

    folder: Repository
    settings: Config
    kind: str
    saved: Mapping[str, Any]

    @property
    def named_tokens(self) -> dict[str, str]:
        """The text of each special token by its role, such as "eos"."""
        usual = _USUAL_TOKENS.get(self.kind, {})
        named = {role: token_text(self.settings.raw(f"{role}_token", usual.get(role)) or "") for role in _ROLES}
        return {role: text for role, text in named.items() if text}

    def contents(self) -> dict[str, Any]:
        """They are empty if the folder has no tokenizer. That of another class is taken as it was saved."""
        self.settings.require(split_special_tokens=False, auto_map=None, fast_tokenizer_files=None)
        if self.kind in _READERS:
            return _READERS[self.kind](self)
        if not self.saved and self.folder.find("vocab.json", "vocab.txt", optional=True):
            raise self.settings.error("tokenizer_class", f"is not supported without a {TOKENIZER}")
        return dict(self.saved)


def _byte_level(files: TokenizerFiles) -> dict[str, Any]:
    folder, settings, saved = files.folder, files.settings, files.saved
    if saved:
        vocabulary, merges = _part(saved, "model").get("vocab"), _part(saved, "model").get("merges")
    elif folder.find("vocab.json", optional=True):
        vocabulary = folder.json("vocab.json")
        merges = _merges(folder, vocabulary)
    else:
        return {}
    if not (isinstance(vocabulary, dict) and isinstance(merges, list)):
        message = f"{TOKENIZER} holds no vocabulary and merges, which {files.kind}Tokenizer needs"
        raise Error(message, place=folder.name)
    added, prefix_space = _added(files, vocabulary), settings.get("add_prefix_space", False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": True}
    if files.kind == "Roberta":
        around = _around_each_text(files, vocabulary, added, "cls", "sep")
    elif saved:
        around = saved.get("post_processor")
    else:
        roles = (role if settings.get(f"add_{role}_token", False) else "" for role in ("bos", "eos"))
        around = _around_each_text(files, vocabulary, added, *roles)
    return {
        "added_tokens": added,
        "pre_tokenizer": byte_level,
        "post_processor": around,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }


def _word_pieces(files: TokenizerFiles) -> dict[str, Any]:
    folder, settings = files.folder, files.settings
    if files.saved:
        vocabulary = _part(files.saved, "model").get("vocab")
    elif path := folder.find("vocab.txt"):
        lines = read_text(path, max_bytes=_MOST_BYTES).removesuffix("\n").split("\n")
        vocabulary = {token: index for index, token in enumerate(lines)}
    else:
        return {}
    if not isinstance(vocabulary, dict) or (unknown := files.named_tokens.get("unk")) not in vocabulary:
        raise Error("the tokenizer has no vocabulary with a token for unknown words", place=folder.name)
    added = _added(files, vocabulary)
    return {
        "added_tokens": added,
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
            "strip_accents": None if settings.raw("strip_accents") is None else settings.get("strip_accents", False),
            "lowercase": settings.get("do_lower_case", True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": _around_each_text(files, vocabulary, added, "cls", "sep"),
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "vocab": vocabulary,
            "unk_token": unknown,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _llama_pieces(files: TokenizerFiles) -> dict[str, Any]:
    """Some folders name this class for a tokenizer of another kind, which is then taken as it was saved."""
    if not _part(files.saved, "model").get("byte_fallback"):
        return dict(files.saved)
    scheme = "always" if files.settings.get("legacy", False) else "first"
    return {**files.saved, "normalizer": None, "pre_tokenizer": _word_starts(files, scheme) | {"split": False}}


def _xlm_pieces(files: TokenizerFiles) -> dict[str, Any]:
    steps = [{"type": "WhitespaceSplit"}, _word_starts(files, "always")]
    return {**files.saved, "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}} if files.saved else {}


def _word_starts(files: TokenizerFiles, scheme: str) -> dict[str, Any]:
    scheme = scheme if files.settings.get("add_prefix_space", True) else "never"
    return {"type": "Metaspace", "replacement": _WORD_START, "prepend_scheme": scheme, "split": True}


_READERS: dict[str, Callable[[TokenizerFiles], dict[str, Any]]] = {
    "GPT2": _byte_level,
    "Roberta": _byte_level,
    "Bert": _word_pieces,
    "Llama": _llama_pieces,
    "XLMRoberta": _xlm_pieces,
}


def _part(saved: Mapping[str, Any], key: str) -> dict[str, Any]:
    return part if isinstance(part := saved.get(key), dict) else {}


def _merges(folder: Repository, vocabulary: Mapping[str, int]) -> list[str]:
    if (path := folder.find("merges.txt")) is None:
        raise Error("it has vocab.json, and lacks the merges.txt that belongs to it", place=folder.name)
    text, merges = read_text(path, max_bytes=_MOST_BYTES), []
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


def _added(files: TokenizerFiles, vocabulary: Mapping[str, int]) -> list[dict[str, Any]]:
    """The tokens that are never split. Those that the vocabulary lacks are numbered after it, in their order."""
    folder, settings, saved = files.folder, files.settings, files.saved
    special = list(files.named_tokens.values())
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


def _around_each_text(
    files: TokenizerFiles, vocabulary: Mapping[str, int], added: list[dict[str, Any]], first_role: str, last_role: str
) -> dict[str, Any] | None:
    """What puts the special tokens of these roles before and after each text."""
    first, last = files.named_tokens.get(first_role), files.named_tokens.get(last_role)
    if not (first or last):
        return None
    ids = {**vocabulary, **{token["content"]: token["id"] for token in added}}

    def template(sequence: str) -> list[dict[str, Any]]:
        parts = ("SpecialToken", first), ("Sequence", sequence), ("SpecialToken", last)
        return [{kind: {"id": name, "type_id": 0}} for kind, name in parts if name]

    return {
        "type": "TemplateProcessing",
        "single": template("A"),
        "pair": template("A") + template("B"),
        "special_tokens": {text: {"id": text, "ids": [ids[text]], "tokens": [text]} for text in (first, last) if text},
    }
