"""What the processor can do."""

import torch


def has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Others emulate it at a sixth of float32's speed."""
    return _has_any(("avx512_bf16", "amx_bf16", "bf16"), "_is_avx512_bf16_supported")


def has_vnni() -> bool:
    """Whether it is an x86 that sums products of bytes in 32 bits. Others add pairs of them in 16, and may overflow."""
    return has_avx512() and _has_any(("avx512_vnni",), "_is_vnni_supported")


def _has_any(capabilities: tuple[str, ...], older_test: str) -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return any(map(torch.cpu.get_capabilities().get, capabilities))
    return bool(getattr(torch.cpu, older_test, bool)())
