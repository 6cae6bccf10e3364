"""The info of a loaded model."""

import base64
from contextlib import suppress

import torch

from layerline import Error, Evaluation, Model, device_of

from ...search import on_host
from ...training.tasks.saved import learned_from_columns
from ..features.front_end import FrontEnd
from ..losses.asg import ASG
from ..losses.ctc import CTC
from ..losses.transducer import RNNT
from ..settings import SpeechSettings
from .model_info import DecoderInfo, Lengths, LossTraits, ModelInfo
from .transducer_info import JoinerSettings


def info_of(model: Model, settings: SpeechSettings, front_end: FrontEnd) -> ModelInfo:
    kind, classes, timing, transitions = settings.criterion.loss_class, 0, model.report.timing, None
    with suppress(Error):
        classes = kind.classes_of(model) if issubclass(kind, RNNT) else classes_of(model, front_end)
    # Making the loss checks that the model has the decoder or the transitions that it needs.
    if kind.has_decoder or (classes and kind is ASG):
        transitions = settings.criterion.learned_loss(model, classes).transition_scores()
    decoder = model.decoder if kind.has_decoder else None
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
        transitions=None
        if transitions is None
        else base64.b64encode(on_host(transitions).astype("<f8").tobytes()).decode(),
        classes=classes,
        tokens=model.tokens,
        language=model.settings.get("language"),
        has_head=model.architecture.nlabel != 0,
        decoder=DecoderInfo(decoder.settings, _is_recurrent(decoder)) if decoder else None,
        joiner=JoinerSettings.of(model) if issubclass(kind, RNNT) else None,
        has_columns=learned_from_columns(model),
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
    return emissions_of(model, silence).shape[1]


def emissions_of(model: Model, features: torch.Tensor) -> torch.Tensor:
    """One utterance `(T, NFEAT)` to `(T', NLABEL)`, in evaluation mode."""
    with Evaluation(model) as twin, torch.no_grad():
        return twin.encode(features[None].to(device_of(model)))[0][0]


def _is_recurrent(decoder: Model) -> bool:
    return any(isinstance(module, torch.nn.RNNBase) for module in decoder.modules())
