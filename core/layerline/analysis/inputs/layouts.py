"""Finds the axes on which a network takes time, features and the batch. A bare checkpoint does not state them."""

from collections.abc import Sequence

from ...contract.shape import Shape
from ...contract.sizes import B, T
from ...errors import InputError
from ..checker import Checker
from ..report import Report
from ..walk import Walk
from .input_spec import input_error, refuse_mixed_frames


def report_for_sizes(checker: Checker, sizes: Sequence[int]) -> Report | None:
    """The report whose symbolic walk fits an input of these sizes, or None if the network needs fixed sizes."""
    declared = checker.report
    report = declared if declared.symbolic_walk.input.fits(sizes) else checker.report_for(checker.shape(sizes))
    return None if report.errors or report.symbolic_walk.errors else report


def report_for_frames(checker: Checker, features: int) -> Report:
    """The report whose symbolic walk takes frames of `features` values. Raises `InputError` if there is none."""
    declared, described = checker.report.symbolic_walk, f"frames of {features} features"
    x = declared.input
    if not x.known:
        layouts = ((T, features, 1, B), (features, T, B, 1), (features, B, T, 1), (T, 1, features, B))
        reports = [checker.report_for(Shape(sizes)) for sizes in layouts]
        report = _without_errors(next((report for report in reports if report.ok), reports[0]), described)
        refuse_mixed_frames(report.symbolic_walk, declared, described)
        return report
    if x.frame_size == features:
        return _without_errors(checker.report, "a batch of any length")
    described += f"; it takes {x.frame_size}"
    feature_axis = max((axis for axis in range(4) if not x.role(axis)), key=x.at(1, 1).__getitem__)
    walk = checker.walk(x.sized(feature_axis, features))
    refuse_mixed_frames(walk, declared, described)
    raise input_error(described, walk.errors)


def needs_fixed_length(report: Report, features: int) -> bool:
    """Whether the network takes frames of `features` values, but only as many as its input declares."""
    walk = report.symbolic_walk
    return bool(walk.errors) and report.input.time is None and walk.input.frame_size == features


def walk_for_fixed_length(checker: Checker, lengths: Sequence[int]) -> Walk:
    """The walk of a batch of any size through a network that needs a fixed length."""
    if len(set(lengths)) > 1:
        raise InputError(f"the model takes {checker.report.input}, so the rows of a batch must be of one length")
    x = checker.report.symbolic_walk.input
    walk = checker.report_for(x.sized(x.time or 0, lengths[0])).walk
    if walk.errors or not walk.output.separable:
        raise input_error("a batch of any size; call it with four dimensions", walk.errors)
    return walk


def _without_errors(report: Report, described: str) -> Report:
    if errors := report.errors or report.symbolic_walk.errors:
        raise input_error(described, errors)
    return report
