"""How sentence-transformers turns a text's frames into one vector."""

from typing import Any

import attrs

from layerline import Error
from layerline.text import shortened

from ..exporting.lines import Lines
from ..repository import Repository

_MODULES, _SETTINGS, _PROMPTS = "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"
_LINES = {"cls": "FIRST", "mean": "MEAN 1", "lasttoken": "LAST"}
_SWITCHES = {"cls": "pooling_mode_cls_token", "mean": "pooling_mode_mean_tokens", "lasttoken": "pooling_mode_lasttoken"}
_POOLING_FOLDER = "1_Pooling"


@attrs.frozen
class Pooling:
    """The last `lines` of the network, and the number of tokens to which a text is cut."""

    lines: list[str] = attrs.Factory(list)
    longest: int | None = None


def pooling_of(repository: Repository) -> Pooling:
    """It is empty for a model that sentence-transformers did not save."""
    if (modules := repository.json_value(_MODULES, optional=True)) is None:
        return Pooling()
    if not (isinstance(modules, list) and all(isinstance(module, dict) for module in modules)):
        raise Error(f"{_MODULES} must hold a list of modules", place=repository.name)
    kinds = [str(module.get("type")).rpartition(".")[2] for module in modules]
    is_usual = [module.get("path") for module in modules[:2]] == ["", _POOLING_FOLDER]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]) or not is_usual:
        message = f"{_MODULES} has {shortened(', '.join(kinds), 80)}, and only pooling and normalising are supported"
        raise Error(message, place=repository.name)
    settings, pooling = repository.settings(_SETTINGS), repository.settings(f"{_POOLING_FOLDER}/config.json")
    if not pooling.as_dict():
        raise Error(f"it lacks {_POOLING_FOLDER}/config.json, which {_MODULES} names", place=repository.name)
    settings.require(do_lower_case=False)
    repository.settings(_PROMPTS, optional=True).require(default_prompt_name=None, truncate_dim=None)
    chosen = [key for key, value in pooling.as_dict().items() if key.startswith("pooling_mode_") and value]
    if pooling.raw("pooling_mode") is not None:
        mode = pooling.choice("pooling_mode", "mean", _LINES)
    elif (mode := next((name for name, key in _SWITCHES.items() if chosen == [key]), "")) == "":
        raise pooling.error(chosen[-1] if chosen else "pooling_mode", "is not supported, only one of cls, mean or last")
    longest = settings.get("max_seq_length", 0) or None
    return Pooling([f"@pooled {_LINES[mode]}", *(["L2NORM"] if kinds[2:] else [])], longest)


def pooling_files(lines: Lines, size: int) -> dict[str, Any]:
    """The files of sentence-transformers for the line `@pooled`. Without that line, they are removed."""
    pooling = f"{_POOLING_FOLDER}/config.json"
    if "pooled" not in lines:
        return dict.fromkeys((_MODULES, _SETTINGS, _PROMPTS, pooling))
    keyword = lines.layer("pooled", "FIRST", "MEAN", "LAST").token
    parts = [("", "Transformer"), (_POOLING_FOLDER, "Pooling")]
    parts += [("2_Normalize", "Normalize")] if lines.after("pooled") else []
    return {
        _MODULES: [
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for index, (path, kind) in enumerate(parts)
        ],
        pooling: {"word_embedding_dimension": size}
        | {key: _LINES[mode].split()[0] == keyword for mode, key in _SWITCHES.items()},
    }
