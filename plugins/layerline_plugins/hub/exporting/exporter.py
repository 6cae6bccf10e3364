"""`core export --format transformers`."""

import json
from collections import Counter
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import attrs
import safetensors.torch
import torch

import layerline
from layerline import Entry, Error, Model, Reference, Report, Saved, Step
from layerline.analysis.pairing.dataflow import first_difference
from layerline.files import StrPath, writing_folder
from layerline.language.parser import parse_text
from layerline.text import counted, listed, shortened

from ...training.tasks.tokenizer import SavedTokenizer, has_tokenizer, tokenizer_from
from ..config import CONFIG
from ..family import Family
from ..importer import read_repository
from ..origin import original_files
from ..repository import Repository
from ..tokenizing.vocabulary import TOKENIZER
from .lines import Lines, activation_of, spelled_out

_WEIGHTS, _TOKENIZER_SETTINGS = "model.safetensors", "tokenizer_config.json"
# These arguments matter only in training.
_FOR_TRAINING = ("dropout", "momentum", "initial", "deviation")
# Files that an earlier model may have left in the folder, and that transformers would read beside the new ones.
_READ_IF_PRESENT = """added_tokens.json adapter_config.json chat_template.jinja generation_config.json modules.json
    preprocessor_config.json processor_config.json special_tokens_map.json tokenizer.json tokenizer_config.json"""


def export_to_transformers(model: Model, folder: StrPath, *, overwrite: bool = False) -> str:
    """Write a folder that transformers' `from_pretrained` opens, and give a line that describes it.

    The files get their names only after they have been imported again, and gave the model's network and weights.
    """
    files, plugins = original_files(model), model.architecture.plugins
    kind = str(files[CONFIG].get("model_type"))
    if not isinstance(family := plugins.registry("hub_families")[kind], Family):
        raise Error(f"the family {shortened(kind)} can be imported, and has no way back")
    lines = Lines(_without_scaling(model), files[CONFIG], files)
    written = family.write(lines)
    files |= _tokenizer_files(model, files) | {CONFIG: _config(files[CONFIG], written.settings, written.weights)}
    files = {name: contents for name, contents in {**files, **written.files}.items() if contents is not None}
    stale = [name for name in _READ_IF_PRESENT.split() if name not in files and Path(folder, name).exists()]
    if stale and overwrite:
        raise Error(f"transformers would read its {listed(stale)} too; choose an empty folder", place=folder)
    with writing_folder(folder, overwrite=overwrite) as staging:
        for name, contents in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(json.dumps(contents, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        tensors = {name: tensor.cpu().contiguous() for name, tensor in written.weights.items()}
        safetensors.torch.save_file(tensors, staging / _WEIGHTS, {"format": "pt"})
        (staging / _WEIGHTS).chmod((staging / CONFIG).stat().st_mode)
        _check(lines, _imported(staging, model))
    classes = listed(files[CONFIG].get("architectures") or [kind])
    return f"{folder}: {classes}, with {counted(len(tensors), 'tensor')} that were read again and compared"


def _without_scaling(model: Model) -> Model:
    """A model that learned numbers scales its output back, which its head can do as well."""
    if model.scaling is None:
        return model
    scaling, weights = model.scaling.state_dict(), model.layers.state_dict(prefix="layers.")
    last = model.report.walk.needed[-1]
    weight, bias = (f"layers.{last.module}.{name}" for name in ("weight", "bias"))
    if "input.mean" in scaling or last.token != "L" or bias not in weights:
        raise Error("the model standardises its numbers, and transformers can do that only in a head with a bias")
    mean, deviation = scaling["output.mean"].flatten(), scaling["output.deviation"].flatten()
    weights |= {weight: weights[weight] * deviation[:, None], bias: weights[bias] * deviation + mean}
    plain = layerline.build(model.architecture, weights=weights)
    plain.settings, plain.tokens = model.settings, model.tokens
    return plain


def _config(
    original: dict[str, Any], settings: Mapping[str, Any], weights: Mapping[str, torch.Tensor]
) -> dict[str, Any]:
    sizes = Counter[str]()
    for tensor in weights.values():
        sizes[str(tensor.dtype).removeprefix("torch.")] += tensor.numel()
    types = dict.fromkeys({"dtype", "torch_dtype"} & original.keys() or ["dtype"], sizes.most_common(1)[0][0])
    # A count of labels would override the new names.
    config = {key: value for key, value in original.items() if key not in ("num_labels", "transformers_weights")}
    return {**config, **types, **settings}


def _tokenizer_files(model: Model, files: dict[str, Any]) -> dict[str, Any]:
    if not has_tokenizer(model):
        return {}
    saved = SavedTokenizer.of(model)
    settings = files.get(_TOKENIZER_SETTINGS, {})
    has_template = saved.chat_template and not isinstance(settings.get("chat_template"), list)
    return {
        TOKENIZER: json.loads(tokenizer_from(saved.text).to_str()),
        _TOKENIZER_SETTINGS: settings | ({"chat_template": saved.chat_template} if has_template else {}),
    }


def _imported(folder: Path, model: Model) -> Saved:
    try:
        return read_repository(Repository(folder), model.architecture.plugins)
    except Error as error:
        raise Error(
            f"nothing was written, since transformers cannot hold the model: {error.diagnostic.message}"
        ) from None


def _check(lines: Lines, saved: Saved) -> None:
    """Raise an `Error` unless the imported network computes what the model does, from the same weights."""
    model = lines.model
    if step := first_difference(model.report.walk, _report_of(saved, model).walk, _computation):
        raise lines.error(step, "has no setting that gives this line here")
    for name, (step, tensor) in lines.own_weights.items():
        again = saved.weights.get(name, torch.empty(0)).to(tensor.device)
        # Splitting a weight into its direction and its length rounds it.
        if again.shape != tensor.shape or not (again.equal(tensor) or torch.allclose(again, tensor, 1e-6, 0)):
            raise lines.error(step, f"does not give the weight {name} back as it was written")
    for name, part in saved.parts.items():
        _check(lines.part(name), part)
    if model.parts.keys() - saved.parts.keys():
        raise Error(f"transformers has no place for the model's {listed(model.parts.keys() - saved.parts.keys())}")


def _report_of(saved: Saved, model: Model) -> Report:
    options: dict[str, Any] = {"dialect": saved.dialect, "input": saved.input, "plugins": model.architecture.plugins}
    report = layerline.check(parse_text(saved.text, name=CONFIG, variables={}, prefer=saved.providers, **options))
    if report.errors:
        message = (
            f"nothing was written, since the network that its config says is not valid: {report.errors[0].message}"
        )
        raise Error(message, place=model.architecture.name)
    return report


def _computation(step: Step) -> Hashable | None:
    """What a layer computes in evaluation mode. Where it has weights, their name is part of that."""
    if getattr(step.layer, "token", None) == "DO":
        return None
    if activation := activation_of(step):
        return activation
    layer = spelled_out(step.layer)
    fields = (field for field in attrs.fields(type(layer)) if field.eq and field.name not in _FOR_TRAINING)
    values = (getattr(layer, field.name) for field in fields)
    arguments = (
        value.name if isinstance(value, Entry) else value for value in values if not isinstance(value, Reference)
    )
    computation: tuple[Any, ...] = type(layer), *arguments, step.tie, step.module if step.params or step.tie else None
    return computation
