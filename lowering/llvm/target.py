"""The processors that code is generated for."""

from __future__ import annotations

from dataclasses import dataclass

from verglas.errors import UsageError

_X86 = "x86_64-unknown-linux-gnu"


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    """In LLVM's notation: `+avx2,-avx512f`."""

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def is_wasm(self) -> bool:
        return self.triple.startswith("wasm32")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def registers(self) -> int:
        """How many vectors a loop can keep. Without FMA, a product needs one of its own."""
        return 32 if self.is_arm or self.has("avx512f") else 16 if self.has("fma") else 15


NAMED_TARGETS = {
    target.cpu: target
    for target in (
        Target(_X86, "x86-64", ""),
        Target(_X86, "x86-64-v3", "+avx,+avx2,+fma"),
        Target(_X86, "x86-64-v4", "+avx,+avx2,+fma,+avx512f"),
        Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"),
    )
}


def named_target(cpu: str) -> Target:
    if cpu not in NAMED_TARGETS:
        raise UsageError(f"unknown CPU {cpu!r}; choose from {', '.join(NAMED_TARGETS)}")
    return NAMED_TARGETS[cpu]
