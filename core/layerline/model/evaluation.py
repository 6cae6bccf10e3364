"""Running a model in evaluation mode, from any number of threads."""

import threading
import types
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Generic, TypeVar

import torch

M = TypeVar("M", bound=torch.nn.Module)

# The state of every module, and the parts of a model, which its own call does not run.
_NOT_RUN = frozenset(vars(torch.nn.Module())) | {"_compiled_call_impl", "_parts"}
_mode_lock = threading.Lock()
_holders: Counter[int] = Counter()


def _hold(roots: list[torch.nn.Module]) -> list[torch.nn.Module]:
    with _mode_lock:
        held = [module for root in roots for module in root.modules() if module.training or id(module) in _holders]
        for module in held:
            _holders[id(module)] += 1
            module.training = False
    return held


def _release(held: list[torch.nn.Module]) -> None:
    with _mode_lock:
        for module in held:
            _holders[id(module)] -= 1
            if not _holders[id(module)]:
                del _holders[id(module)]
                module.training = True


class Evaluation(Generic[M]):
    """A module's twin in evaluation mode, with the same weights. The module keeps its mode, and may go on training.

    Run the twin inside `with evaluation as twin`, from any number of threads.
    """

    def __init__(self, module: M) -> None:
        self._uncopied: list[torch.nn.Module] = []
        self.module = self._twin(module, {})
        self._local = threading.local()

    def __enter__(self) -> M:
        _tracing.share()
        if self._uncopied:
            vars(self._local).setdefault("held", []).append(_hold(self._uncopied))
        return self.module

    def __exit__(self, *_: object) -> None:
        if self._uncopied:
            _release(self._local.held.pop())
        _tracing.unshare()

    def _twin(self, module: M, twins: dict[int, M]) -> M:
        if id(module) in twins:
            return twins[id(module)]
        # A closure would still lead to the original, so such a module has its own mode switched instead.
        if any(_may_lead_to_a_module(value) for name, value in vars(module).items() if name not in _NOT_RUN):
            self._uncopied.append(module)
            return module
        twin = twins[id(module)] = shallow_copy(module)
        twin.training = False
        for name, child in module._modules.items():
            twin._modules[name] = None if child is None else self._twin(child, twins)  # type: ignore[arg-type]
        return twin


def shallow_copy(module: M) -> M:
    """A module with the same weights and children, which can be replaced in it without touching the original."""
    twin = object.__new__(type(module))
    tables = {name: dict(vars(module)[name]) for name in ("_parameters", "_buffers", "_modules")}
    vars(twin).update(vars(module), **tables, _compiled_call_impl=None)
    return twin


def _may_lead_to_a_module(value: object) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(_may_lead_to_a_module, value.values() if isinstance(value, dict) else value))
    if isinstance(value, types.FunctionType):
        return bool(value.__closure__)
    return isinstance(value, torch.nn.Module | types.MethodType | partial | torch.ScriptModule)


class _TracingLock:
    """Many threads may run modules, or one may trace: torch.export patches every module's class while it works.

    One layer is traced at a time, and threads that wait to run go before the next.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: Counter[int] = Counter()
        self._tracer: int | None = None
        self._waiting = 0

    def share(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            if self._tracer not in (None, thread) and thread not in self._running:
                self._waiting += 1
                try:
                    self._changed.wait_for(lambda: self._tracer is None)
                finally:
                    self._waiting -= 1
                    self._changed.notify_all()
            self._running[thread] += 1

    def unshare(self) -> None:
        with self._changed:
            self._running -= Counter([threading.get_ident()])
            self._changed.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            # A thread that waits to trace runs no module, and must not hold up the one that traces.
            shares = self._running.pop(thread, 0)
            self._changed.notify_all()
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._tracer is None and not self._waiting)
                self._tracer = thread
                self._changed.wait_for(lambda: not self._running)
            yield
        finally:
            with self._changed:
                self._tracer = None if self._tracer == thread else self._tracer
                self._running += Counter({thread: shares})
                self._changed.notify_all()


_tracing = _TracingLock()
tracing = _tracing.exclusive
