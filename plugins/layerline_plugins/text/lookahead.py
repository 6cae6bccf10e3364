"""A network that predicts the next token must not read it. One that does scores no errors, and learns nothing."""

import torch

from layerline import Error, Evaluation, Model, Place, device_of

_PROBE_TOKENS = 12
_TOLERANCE = 1e-4
_ADVICE = (
    "make each line read only the past: causal=1 for attention, an RNN of one direction, a norm over features alone, "
    "and for a convolution of K frames, PD 0 K-1 0 in place of its own padding"
)


def refuse_lookahead(model: Model) -> None:
    """Raise an `Error` that names the line, if an output frame depends on a later input frame."""
    report = model.report
    if report.streamable and not report.lookahead:
        return
    lead, unknown = 0, None
    for step in report.symbolic_walk.needed:
        reach = step.reach
        lead += reach.window.span - 1 - reach.window.pads(1)[0]
        if reach.kind == "utterance":
            raise _error(step.place, f"{step.token} {reach.reason}")
        if lead > 0 and report.lookahead:
            raise _error(step.place, f"{step.token} reads later frames")
        unknown = unknown or (step if reach.kind == "unknown" else None)
    if report.lookahead or _looks_ahead(model):
        place = unknown.place if unknown else Place(model.architecture.name)
        raise _error(place, f"{unknown.token if unknown else 'a line'} reads later frames")


@torch.no_grad()
def _looks_ahead(model: Model) -> bool:
    """Whether changing the end of a text changes any output before it. This is for layers that state no reach."""
    timing, tokens = model.report.timing, len(model.tokens or ())
    length = min(max(_PROBE_TOKENS, timing.shortest or 1), timing.longest or 2**31)
    ids = torch.randint(tokens, (1, length, 1), generator=torch.Generator().manual_seed(0)).to(device_of(model))
    with Evaluation(model) as twin:
        expected = twin.encode(ids)[0]
        for start in range(1, length):
            changed = torch.cat([ids[:, :start], (ids[:, start:] + 1) % tokens], dim=1)
            gap = (twin.encode(changed)[0] - expected)[:, :start].abs().max()
            if gap > _TOLERANCE * expected.abs().max():
                return True
    return False


def _error(place: Place, cause: str) -> Error:
    return Error(
        f"the network looks ahead, and so sees the tokens that it is to predict: {cause}", place=place, help=_ADVICE
    )
