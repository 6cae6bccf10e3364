"""The facts of a loaded model."""

from contextlib import suppress

import torch

from layerline import Error, Model

from ..arrays import as_array
from ..features.front_end import FrontEnd
from ..losses.asg import ASG
from ..losses.ctc import CTC
from ..settings import SpeechSettings
from .encoder import Encoder
from .model_info import Lengths, LossTraits, ModelInfo


def facts_of(model: Model, settings: SpeechSettings, front_end: FrontEnd) -> ModelInfo:
    kind, classes, timing, transitions = settings.criterion.loss_class, 0, model.report.timing, None
    with suppress(Error):
        classes = classes_of(model, front_end)
    if classes and kind is ASG:
        transitions = settings.criterion.learned_loss(model, classes).transition_scores()
    lengths = Lengths(
        rate=front_end.rate,
        hop=front_end.hop,
        padded_to=front_end.padded_to,
        stride=float(model.report.stride) if model.report.stride else None,
        fewest=front_end.samples(timing.shortest or 1),
        most=front_end.samples(timing.longest) if timing.longest else None,
        can_stream=front_end.stream() is not None and timing.streamable and not (timing.longest or model.decoder),
    )
    return ModelInfo(
        settings=settings,
        lengths=lengths,
        loss=LossTraits.of(kind),
        is_plain=kind in (CTC, ASG),
        transitions=None if transitions is None else as_array(transitions),
        classes=classes,
        tokens=model.tokens,
        language=model.settings.get("language"),
        has_head=model.architecture.nlabel != 0,
        has_decoder=model.decoder is not None,
        has_columns="columns" in model.settings,
        is_pretrained="pretrained" in model.settings or bool(front_end.padded_to),
    )


def usual_samples(model: Model, front_end: FrontEnd) -> int | None:
    """A length at which to capture the model behind its front end, or None if one program cannot stand for both."""
    report, timing = model.report, model.report.timing
    has_own_features = type(front_end).features_of is not FrontEnd.features_of
    if has_own_features or not (report.stride and report.input.known and report.input.frame_size == front_end.nfeat):
        return None
    usual = max(200, 4 * (timing.shortest or 1), 8 * round(report.stride))
    return front_end.samples(min(usual, (timing.longest or usual + 1) - 1))


def classes_of(model: Model, front_end: FrontEnd) -> int:
    report = (model.decoder or model).report
    if model.decoder or (report.output.known and report.input.frame_size == front_end.nfeat):
        return report.output.frame_size
    # A layer that states no reach may need more frames than the report knows of.
    timing, usual = model.report.timing, front_end.frames(front_end.rate // 2)
    silence = torch.zeros(max(timing.shortest or 1, min(usual, timing.longest or usual)), front_end.nfeat)
    return Encoder(model, "torch", "fp32", 1, 1).emissions([silence])[0].shape[1]
