"""The processors that code is generated for."""

from __future__ import annotations

from dataclasses import dataclass

from verglas.errors import UsageError

_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
_V3 = "+avx,+avx2,+fma,+f16c"
_V4 = f"{_V3},+avx512f,+avx512bw"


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
    def has_fma(self) -> bool:
        return self.is_arm or self.has("fma")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def registers(self) -> int:
        """How many vectors a loop can keep. Without FMA, a product needs one of its own."""
        return 32 if self.is_arm or self.has("avx512f") else 16 if self.has("fma") else 15


NAMED_TARGETS = {
    "x86-64": Target(_X86, "x86-64", ""),
    "x86-64-v3": Target(_X86, "x86-64-v3", _V3),
    "x86-64-v4": Target(_X86, "x86-64-v4", _V4),
    "neoverse-n1": Target(_ARM, "neoverse-n1", "+neon,+dotprod"),
}
INT8_TARGETS = {
    "x86-64-v3+vnni": Target(_X86, "x86-64-v3", f"{_V3},+avxvnni"),
    "x86-64-v4+vnni": Target(_X86, "x86-64-v4", f"{_V4},+avx512vnni"),
    "cortex-a53": Target(_ARM, "cortex-a53", "+neon"),
}
"""They differ from one of the former only in how they multiply bytes."""


def named_target(cpu: str) -> Target:
    targets = NAMED_TARGETS | INT8_TARGETS
    if cpu not in targets:
        raise UsageError(f"unknown CPU {cpu!r}; choose from {', '.join(targets)}")
    return targets[cpu]
