"""JAX."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import torch

from layerline import ArrayBackend
from layerline.extras import import_extra

if TYPE_CHECKING:
    import jax
else:
    jax = import_extra("jax", "jax")

_MOST_SHAPES = 16


class JaxBackend(ArrayBackend):
    name = "jax"
    xp = jax.numpy

    def computing(self) -> AbstractContextManager[Any]:
        # JAX otherwise narrows int64 and float64 without a word. The rest of the process keeps its own setting.
        context: AbstractContextManager[Any] = jax.enable_x64(True)
        return context

    def from_numpy(self, array: Any) -> Any:
        return jax.device_put(array)

    def native_dtype(self, dtype: torch.dtype) -> Any:
        return jax.numpy.dtype(str(dtype).removeprefix("torch."))

    def jit(self, function: Callable[..., Any]) -> Callable[..., Any]:
        # JAX keeps a function's code for every shape as long as the function lives, so each shape gets its own.
        @lru_cache(maxsize=_MOST_SHAPES)
        def compiled_for(*shapes: tuple[int, ...]) -> Callable[..., Any]:
            def exact(weights: list[Any], *inputs: Any) -> Any:
                with jax.default_matmul_precision("highest"):
                    return function(weights, *inputs)

            return jax.jit(exact)

        return lambda weights, *inputs: compiled_for(*(x.shape for x in inputs))(weights, *inputs)

    def convolve(self, x: Any, weight: Any, stride: Sequence[int], dilation: Sequence[int], groups: int) -> Any:
        return jax.lax.conv_general_dilated(
            x, weight, stride, "VALID", rhs_dilation=dilation, feature_group_count=groups
        )

    def scan(self, step: Callable[..., Any], state: tuple[Any, ...], x: Any, reverse: bool) -> Any:
        return jax.lax.scan(step, state, x, reverse=reverse)

    def erf(self, x: Any) -> Any:
        return jax.lax.erf(x)
