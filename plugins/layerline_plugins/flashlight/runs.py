"""What a training run holds beside its network: the flags and the criterion."""

import contextlib
import datetime
import re

from .archive import Archive, last_part
from .arrays import Array

_SCALES = ("none", "input", "sqrt_input", "target", "sqrt_target")
_FLAG = re.compile(r"--(\w+)=(.*)")
# Flags of the logging and flag libraries, and of the cluster, describe a machine and its user and not the model.
_OF_THE_MACHINE = re.compile(
    r"(also|color)?logto\w+|colorlogto\w+|log_\w+|log(buf|clean|email|file|mail)\w*|drop_log_memory|max_log_size"
    r"|minloglevel|stderrthreshold|stop_logging_if_full_disk|timestamp_in_logfile_name|symbolize_stacktrace|v|vmodule"
    r"|flagfile|(try)?fromenv|undefok|tab_completion_\w+|help\w*|version|rndv_filepath|world_rank"
    r"|flagsfile|rundir|runname|emission_dir|sclite"
)


def read_flags(archive: Archive) -> dict[str, str]:
    """The run's flags. The rest of its record (host, user and command line) is not kept."""
    record = dict(archive.many(lambda: (archive.string(), archive.string())))
    with contextlib.suppress(ValueError):
        archive.saved_on = datetime.date.fromisoformat(record.get("timestamp", "")[:10])
    matches = map(_FLAG.fullmatch, record.get("gflags", "").split("\n"))
    return {match[1]: match[2] for match in matches if match and not _OF_THE_MACHINE.fullmatch(match[1])}


def read_criterion(archive: Archive, flags: dict[str, str]) -> tuple[dict[str, str], dict[str, Array]]:
    """The criterion's settings, and its weights."""
    name = archive._class_name(None)
    reader = _CRITERIA.get(last_part(name))
    if reader is None:
        archive.note(f"only the encoder was imported; the decoder, {name}, was left out")
        named = flags.get("criterion", "ctc")
        return {"name": last_part(name) if named in ("ctc", "asg") else named}, {}
    archive._inside.append(name)
    criterion = archive._shared_object(last_part(name), lambda: reader(archive))
    archive._inside.pop()
    return criterion


def _ctc(archive: Archive) -> tuple[dict[str, str], dict[str, Array]]:
    archive.version("ConnectionistTemporalClassificationCriterion")
    archive.exactly(0, _criterion_base(archive))
    return {"name": "ctc", "scale": archive.choice("scale mode", _SCALES)}, {}


def _asg(archive: Archive) -> tuple[dict[str, str], dict[str, Array]]:
    archive.version("AutoSegmentationCriterion")
    (transitions,) = archive.exactly(1, _criterion_base(archive))
    classes = archive.i64()
    settings = {"name": "asg", "scale": archive.choice("scale mode", _SCALES)}
    return settings, {"transitions": transitions.shaped(classes, classes)}


def _criterion_base(archive: Archive) -> list[Array]:
    archive.version("SequenceCriterion")
    return archive.container_base()[0]


_CRITERIA = {"ConnectionistTemporalClassificationCriterion": _ctc, "AutoSegmentationCriterion": _asg}
