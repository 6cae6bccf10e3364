"""Calling a hook's implementations one by one. Through pluggy, the first exception would lose every other answer."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import pluggy

Answers = list[tuple[pluggy.HookImpl, Any]]
Guard = Callable[[pluggy.HookImpl], AbstractContextManager[None]]


def answers_to(implementations: Sequence[pluggy.HookImpl], arguments: Mapping[str, object], guard: Guard) -> Answers:
    """Each answer that is not None, with who gave it. `guard` decides what becomes of an exception.

    Those marked `tryfirst` come first and `trylast` last. The rest are in the order of their plugins.
    """
    ordered = sorted(implementations, key=lambda own: own.trylast - own.tryfirst)
    wrappers = [own for own in ordered if own.wrapper or own.hookwrapper]
    run = partial(_plain_answers, [own for own in ordered if own not in wrappers], arguments, guard)
    for wrapper in reversed(wrappers):
        run = partial(_wrapped_answers, wrapper, run, arguments, guard)
    return run()


def _call(implementation: pluggy.HookImpl, arguments: Mapping[str, object]) -> Any:
    return implementation.function(*(arguments[name] for name in implementation.argnames))


def _plain_answers(
    implementations: Sequence[pluggy.HookImpl], arguments: Mapping[str, object], guard: Guard
) -> Answers:
    answers = []
    for implementation in implementations:
        with guard(implementation):
            if (answer := _call(implementation, arguments)) is not None:
                answers.append((implementation, answer))
    return answers


def _wrapped_answers(
    wrapper: pluggy.HookImpl, inner: Callable[[], Answers], arguments: Mapping[str, object], guard: Guard
) -> Answers:
    """What `wrapper` makes of the list of answers. If it fails, and the guard lets that pass, they stay as they are."""
    generator = None
    with guard(wrapper):
        next(started := _call(wrapper, arguments))
        generator = started
    try:
        answers, failure = inner(), None
    except Exception as error:
        answers, failure = [], error
    if generator is not None:
        with guard(wrapper):
            given = [list(answer) if isinstance(answer, list) else answer for _, answer in answers]
            owners = {id(answer): owner for answer, (owner, _) in zip(given, answers, strict=True)}
            owners |= {id(item): owner for owner, answer in answers if isinstance(answer, list) for item in answer}
            results = _resumed(generator, list(given), failure, old_style=wrapper.hookwrapper)
            return [(_owner_of(result, owners) or wrapper, result) for result in results if result is not None]
    if failure:
        raise failure
    return answers


def _resumed(
    generator: Generator[None, Any, Any], results: list[Any], failure: Exception | None, old_style: bool
) -> Any:
    outcome = pluggy.Result(results, failure)
    try:
        if failure and not old_style:
            generator.throw(failure)
        else:
            generator.send(outcome if old_style else results)
    except StopIteration as end:
        if not isinstance(final := outcome.get_result() if old_style else end.value, list):
            raise TypeError("a wrapper must return the list of answers that its yield gave it") from None
        return final
    raise TypeError("a wrapper must yield only once")


def _owner_of(result: object, owners: Mapping[int, pluggy.HookImpl]) -> pluggy.HookImpl | None:
    """Who gave this answer or, if a wrapper has filtered it, its first item."""
    return owners.get(id(result)) or (owners.get(id(result[0])) if isinstance(result, list) and result else None)
