"""The helper through which a family brings its tokenizer."""

from typing import Any

import attrs

from layerline import Error
from layerline.files import read_text
from layerline.typed_json import to_json

from ...training.tasks.tokenizer import TOKENIZER_SETTING, SavedTokenizer
from ..config import Config
from ..repository import Repository
from .classes import TokenizerFiles
from .generation import generation_settings
from .vocabulary import TOKENIZER, names_and_text, tokenizer_settings

_TEMPLATE = "chat_template.jinja"
_MOST_TEMPLATE_BYTES = 2**20
_SAME_CLASSES = {"DistilBert": "Bert"}


@attrs.frozen
class Vocabulary:
    """`tokens` names each id, and `settings` go into those of the model. Without a tokenizer, there are neither."""

    tokens: list[str] | None
    settings: dict[str, Any]


def vocabulary_of(
    repository: Repository,
    size: int,
    *,
    generates: bool = True,
    usual_class: str = "",
    longest: int | None = None,
    truncates: bool = False,
) -> Vocabulary:
    """The tokenizer of a model with `size` ids. One that `generates` also gets its chat template and its sampling.

    `usual_class`, such as "BertTokenizer", holds where the folder names none. `longest` is the most tokens of a text,
    and a model that `truncates` asks for a longer text to be cut.
    """
    files = _files_of(repository, usual_class)
    tokens, text = names_and_text(files.folder, size, files.contents())
    if tokens is None:
        return Vocabulary(None, {})
    saved = SavedTokenizer(text, longest=longest, truncates=truncates)
    if not generates:
        return Vocabulary(tokens, {TOKENIZER_SETTING: to_json(saved)})
    # The config may list several ends, or keep GPT-2's 50256 beside a smaller vocabulary. The tokenizer then decides.
    ends = [index for index in repository.config.ids("eos_token_id") if 0 <= index < size]
    named = [index for index in ends or range(size) if tokens[index] == files.named_tokens.get("eos")]
    saved = attrs.evolve(
        saved,
        end=next(iter(named + ends), None),
        named_tokens=files.named_tokens,
        chat_template=_chat_template(files.folder, files.settings),
    )
    generation = generation_settings(repository, ends or named)
    return Vocabulary(tokens, {TOKENIZER_SETTING: to_json(saved), **generation.as_model_settings()})


def _files_of(repository: Repository, usual_class: str) -> TokenizerFiles:
    folder = repository.tokenizer_folder
    settings, saved = tokenizer_settings(folder), folder.json(TOKENIZER)
    name = settings.get("tokenizer_class", repository.config.get("tokenizer_class", ""))
    kind = (name or usual_class).removesuffix("Fast").removesuffix("Tokenizer")
    is_byte_level = isinstance(splitter := saved.get("pre_tokenizer"), dict) and splitter.get("type") == "ByteLevel"
    if kind == "GPT2" and saved and not (name or is_byte_level):
        kind = ""
    return TokenizerFiles(folder, settings, _SAME_CLASSES.get(kind, kind), saved)


def _chat_template(folder: Repository, settings: Config) -> str | None:
    if path := folder.find(_TEMPLATE, optional=True):
        return read_text(path, max_bytes=_MOST_TEMPLATE_BYTES)
    template = settings.raw("chat_template")
    if isinstance(template, list):
        named = (item for item in template if isinstance(item, dict) and item.get("name") == "default")
        template = next(named, {}).get("template")
    if not isinstance(template, str | None):
        raise Error("the tokenizer's chat_template must be text", place=folder.name)
    return template
