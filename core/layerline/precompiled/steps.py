"""A stepper from the programs in an entry of the cache."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ..caching.programs import Contents, ProgramCache
from ..runner.target import Target
from ..streaming.compiled import CompiledStage, StateSpec, Variant
from ..streaming.plan import Plan
from ..streaming.stepper import Stepper
from ..typed_json import from_json

if TYPE_CHECKING:
    from ..model.model import Model


def stored_stepper(entry: ProgramCache, steps: Contents, target: Target, load: "Callable[[], Model]") -> Stepper | None:
    """`steps` is what `write_steps` gave for the part that `load` gives. The result is None for a damaged entry."""
    plan, functions = from_json(Plan, steps["plan"], "the cache"), []

    @cache
    def capturing() -> Callable[..., Variant]:
        from ..streaming.preparing import variants_of

        return variants_of(load(), list(plan.outputs)[1:], target)

    def another(index: int, *sizes: Any) -> Variant:
        return capturing()(index, *sizes)

    for index, (stage, written) in enumerate(zip(plan.stages, steps["stages"], strict=True)):
        start, step = entry.open(written["start"]), entry.open(written["step"])
        if step is None:
            return None
        state = from_json(dict[str, StateSpec], written["state"], "the cache")
        usual = Variant(step.conditions, state, step.function, start.function if start else None)
        functions.append(CompiledStage(stage, usual, partial(another, index)))
    return Stepper(plan, functions, None)
