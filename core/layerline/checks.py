"""Checks on dtypes and shapes that refuse a wrong tensor by name."""

from collections.abc import Collection, Iterable

import torch

from .errors import DtypeError, Error

__all__ = [
    "assert_same_dtype_in",
    "assert_same_float_dtype",
    "assert_same_log_float_dtype",
    "can_read",
    "check_broadcast",
    "floating_dtypes",
    "int2float_mapping",
    "integer_dtypes",
    "log_floating_dtypes",
]

floating_dtypes = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
log_floating_dtypes = (torch.float32, torch.float64)
integer_dtypes = (torch.int16, torch.int32, torch.int64)
int2float_mapping = {torch.int16: torch.float16, torch.int32: torch.float32, torch.int64: torch.float64}


class BroadcastError(Error, RuntimeError):
    """Two shapes do not broadcast."""


def assert_same_dtype_in(
    tensors_with_name: Iterable[tuple[torch.Tensor, str]], dtypes: Collection[torch.dtype] | None = None
) -> torch.dtype | None:
    """The dtype that the `(tensor, name)` pairs share, or None for no pairs.

    Raises `TypeError` if they differ, or if theirs is not among `dtypes`. Only None allows every dtype.
    """
    common, first = None, ""
    for tensor, name in tensors_with_name:
        shown = f"{name}({tensor.dtype})"
        if dtypes is not None and tensor.dtype not in dtypes:
            allowed = ", ".join(map(str, dtypes))
            raise DtypeError(
                f"{shown} must have " + (f"dtype {allowed}" if len(dtypes) == 1 else f"a dtype in ({allowed})")
            )
        if common is None:
            common, first = tensor.dtype, shown
        elif tensor.dtype != common:
            raise DtypeError(f"{shown} must have the same dtype as {first}")
    return common


def assert_same_float_dtype(tensors_with_name: Iterable[tuple[torch.Tensor, str]]) -> torch.dtype | None:
    """`assert_same_dtype_in` for `floating_dtypes`."""
    return assert_same_dtype_in(tensors_with_name, floating_dtypes)


def assert_same_log_float_dtype(tensors_with_name: Iterable[tuple[torch.Tensor, str]]) -> torch.dtype | None:
    """`assert_same_dtype_in` for `log_floating_dtypes`, which are wide enough for log probabilities."""
    return assert_same_dtype_in(tensors_with_name, log_floating_dtypes)


def check_broadcast(a: torch.Tensor, b: torch.Tensor) -> None:
    """Raise `RuntimeError` unless the two tensors' shapes broadcast. Nothing is allocated."""
    if any(m != n and 1 not in (m, n) for m, n in zip(reversed(a.shape), reversed(b.shape), strict=False)):
        raise BroadcastError(f"shapes {tuple(a.shape)} and {tuple(b.shape)} do not broadcast")


def can_read(x: torch.Tensor) -> bool:
    """Whether a tensor's values can be looked at: not if it has none, or while a graph is traced or recorded."""
    if torch.compiler.is_compiling():
        return False
    has_values = not (x.is_meta or x.untyped_storage().device.type == "meta")
    return has_values and not (x.is_cuda and torch.cuda.is_current_stream_capturing())
