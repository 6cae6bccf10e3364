"""What a training run holds beside its network: the flags and the criterion."""

import contextlib
import datetime
import re
from collections.abc import Callable

import attrs

from .archive import Archive, last_part
from .arrays import Array
from .classes.decoders import StoredDecoder, UnsupportedDecoder, rnn_decoder, transformer_decoder

_SCALES = ("none", "input", "sqrt_input", "target", "sqrt_target")
_FLAG = re.compile(r"--(\w+)=(.*)")
# Flags of the logging and flag libraries, and of the cluster, describe a machine and its user and not the model.
_OF_THE_MACHINE = re.compile(
    r"(also|color)?logto\w+|colorlogto\w+|log_\w+|log(buf|clean|email|file|mail)\w*|drop_log_memory|max_log_size"
    r"|minloglevel|stderrthreshold|stop_logging_if_full_disk|timestamp_in_logfile_name|symbolize_stacktrace|v|vmodule"
    r"|flagfile|(try)?fromenv|undefok|tab_completion_\w+|help\w*|version|rndv_filepath|world_rank"
    r"|flagsfile|rundir|runname|emission_dir|sclite"
)


@attrs.frozen
class Criterion:
    settings: dict[str, str]
    extras: dict[str, Array] = attrs.field(factory=dict)
    decoder: StoredDecoder | None = None


def read_flags(archive: Archive) -> dict[str, str]:
    """The run's flags. The rest of its record (host, user and command line) is not kept."""
    record = dict(archive.many(lambda: (archive.string(), archive.string())))
    with contextlib.suppress(ValueError):
        archive.saved_on = datetime.date.fromisoformat(record.get("timestamp", "")[:10])
    matches = map(_FLAG.fullmatch, record.get("gflags", "").split("\n"))
    return {match[1]: match[2] for match in matches if match and not _OF_THE_MACHINE.fullmatch(match[1])}


def read_criterion(archive: Archive, flags: dict[str, str]) -> Criterion:
    name, named = archive._class_name(None), flags.get("criterion", "ctc")
    archive._inside.append(name)
    try:
        if (reader := _CRITERIA.get(last_part(name))) is None:
            raise UnsupportedDecoder(f"the class {name}")
        return archive._shared_object(last_part(name), lambda: reader(archive))
    except UnsupportedDecoder as kind:
        archive.note(f"only the encoder was imported; the decoder was left out, since {kind} is not supported")
        return Criterion({"name": last_part(name) if named in ("ctc", "asg") else named, "unsupported": str(kind)})


def _with_decoder(decoder: StoredDecoder) -> Criterion:
    return Criterion({"name": decoder.criterion}, decoder=decoder)


def _ctc(archive: Archive) -> Criterion:
    archive.version("ConnectionistTemporalClassificationCriterion")
    archive.exactly(0, _criterion_base(archive))
    return Criterion({"name": "ctc", "scale": archive.choice("scale mode", _SCALES)})


def _asg(archive: Archive) -> Criterion:
    archive.version("AutoSegmentationCriterion")
    (transitions,) = archive.exactly(1, _criterion_base(archive))
    classes = archive.i64()
    settings = {"name": "asg", "scale": archive.choice("scale mode", _SCALES)}
    return Criterion(settings, {"transitions": transitions.shaped(classes, classes)})


def _criterion_base(archive: Archive) -> list[Array]:
    archive.version("SequenceCriterion")
    return archive.container_base()[0]


_CRITERIA: dict[str, Callable[[Archive], Criterion]] = {
    "ConnectionistTemporalClassificationCriterion": _ctc,
    "AutoSegmentationCriterion": _asg,
    "Seq2SeqCriterion": lambda archive: _with_decoder(rnn_decoder(archive)),
    "TransformerCriterion": lambda archive: _with_decoder(transformer_decoder(archive)),
}
