"""Calls a hook's implementations one by one. In one call of pluggy, an exception would lose every other answer."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pluggy

Answers = list[tuple[pluggy.HookImpl, Any]]
Guard = Callable[[pluggy.HookImpl], AbstractContextManager[None]]


def answers_to(
    hook: str,
    implementations: Sequence[pluggy.HookImpl],
    arguments: Mapping[str, object],
    guard: Guard,
) -> Answers:
    """Each answer that is not None, with who gave it. `guard` decides what becomes of an exception.

    Those marked `tryfirst` come first and `trylast` last. The rest are in the order of their plugins.
    """
    ordered = sorted(implementations, key=lambda each: each.trylast - each.tryfirst)
    wrapper, answers = next((each for each in ordered if each.wrapper or each.hookwrapper), None), Answers()
    if wrapper is None:
        for implementation in ordered:
            with guard(implementation):
                if (answer := implementation.function(*map(arguments.get, implementation.argnames))) is not None:
                    answers.append((implementation, answer))
        return answers
    try:
        answers = answers_to(hook, [each for each in ordered if each is not wrapper], arguments, guard)
    except Exception as error:
        givers = [_giving(None, error)]
    else:
        givers = [_giving(answer) for _, answer in reversed(answers)]
    owners = {id(x): owner for owner, answer in answers for x in (answer if isinstance(answer, list) else [answer])}
    # pluggy runs the wrapper alone, around the answers so far. If the guard lets a failure pass, those stand.
    with guard(wrapper):
        manager = pluggy.PluginManager("layerline")
        manager.register(wrapper.plugin)
        if not isinstance(results := getattr(manager.hook, hook).call_extra(givers, arguments), list):
            raise TypeError("a wrapper must return the list of answers that its yield gave it")
        return [(_owner_of(result, owners) or wrapper, result) for result in results if result is not None]
    return answers


def _giving(answer: object, failure: Exception | None = None) -> Callable[[], object]:
    def give() -> object:
        if failure:
            raise failure
        return list(answer) if isinstance(answer, list) else answer

    return give


def _owner_of(result: object, owners: Mapping[int, pluggy.HookImpl]) -> pluggy.HookImpl | None:
    """Who gave this answer or, if a wrapper has filtered it, its first item."""
    return owners.get(id(result)) or (owners.get(id(result[0])) if isinstance(result, list) and result else None)
