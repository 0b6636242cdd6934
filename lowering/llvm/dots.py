"""The instruction that adds products to a vector of sums, for floats and for bytes.

For bytes, each lane takes several neighbouring terms at once. Their factors form a word.
"""

from __future__ import annotations

from typing import NamedTuple

from verglas.lowering.llvm.builder import Builder, Value
from verglas.lowering.llvm.elements import cast, stored_type
from verglas.lowering.llvm.target import Target
from verglas.operators.dtypes import FLOAT16, INT8, INT16, INT32, UINT8, DType

SMALL_BYTE = 128
"""Two products of an int8 and a number up to this add up within 16 bits."""


class Dot(NamedTuple):
    left: DType
    """Of the left factors, as they must lie in memory."""
    sums: DType
    terms: int = 1
    intrinsics: tuple[str, ...] = ()
    """For vectors of 4, 8 and 16 lanes."""
    right: str = "i8"
    """The element of an integer product's right factors."""
    stops_halfway: bool = False
    """Whether the instruction adds only pairs, in 16 bits, and leaves the rest to a second."""
    halved: DType | None = None
    """The 16-bit float in which the right factors of a float32 product lie, if they do."""

    @property
    def is_narrow(self) -> bool:
        return self.left != self.sums

    @property
    def accumulates(self) -> bool:
        """Whether the instruction also adds. Otherwise its result needs a register."""
        return self.terms != 2 and not self.stops_halfway

    def load_left(self, place: Value, lanes: int = 1) -> Value:
        if not self.is_narrow:
            return place.load(stored_type(self.left), lanes)
        return place.load(f"i{8 * self.left.itemsize * self.terms}", lanes, alignment=1)

    def load_right(self, place: Value, lanes: int) -> Value:
        if self.halved == FLOAT16:
            return place.load("half", lanes, alignment=2).convert("fpext", "float")
        if self.halved is not None:
            return cast(place.load(stored_type(self.halved), lanes), self.halved, self.sums)
        if not self.is_narrow:
            return place.load(stored_type(self.sums), lanes)
        weights = place.load(self.right, lanes * self.terms)
        return weights.convert("sext", stored_type(self.left))

    def add(self, total: Value, left: Value, right: Value) -> Value:
        if not self.is_narrow:
            return left.multiply_add(right, total)
        left = left.reinterpret(right.element, right.lanes)
        if not self.intrinsics:
            return total + self._products(left, right)
        name = self.intrinsics[(total.lanes // 4).bit_length() - 1]
        if self.stops_halfway:
            pairs = total.code.call(name, "i16", [left, right], 2 * total.lanes, pure=True)
            return _X86_PAIRS.add(total, pairs, total.code.constant("i16", 1).splat(pairs.lanes))
        operands = [total, left, right] if self.accumulates else [left, right]
        result = total.code.call(name, "i32", operands, total.lanes, pure=True)
        return result if self.accumulates else total + result

    def _products(self, left: Value, right: Value) -> Value:
        each = cast(left, self.left, INT32) * right.convert("sext", "i32")
        parts = [each.shuffle(range(n, each.lanes, self.terms)) for n in range(self.terms)]
        return sum(parts[1:], parts[0])

    def stand_in(self, name: str, lanes: int) -> str:
        """A function in plain LLVM that does what an intrinsic does."""
        code, element = Builder(set()), stored_type(self.left)
        total = Value(code, "i32", lanes, "%total")
        left, right = (Value(code, element, lanes * self.terms, x) for x in ("%left", "%right"))
        code.parameters = [total, left, right] if self.accumulates else [left, right]
        if self.stops_halfway:
            result = self._replace(terms=2)._products(left, right).convert("trunc", "i16")
        else:
            result = self._products(left, right)
        code.leave(total + result if self.accumulates else result)
        return code.definition(f"internal {result.type} @{name}")


_VNNI = Dot(UINT8, INT32, 4, tuple(f"llvm.x86.avx512.vpdpbusd.{n}" for n in (128, 256, 512)))
_X86_PAIRS = Dot(
    INT16,
    INT32,
    2,
    ("llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd", "llvm.x86.avx512.pmaddw.d.512"),
)
_X86_SMALL = Dot(
    UINT8,
    INT32,
    4,
    (
        "llvm.x86.ssse3.pmadd.ub.sw.128",
        "llvm.x86.avx2.pmadd.ub.sw",
        "llvm.x86.avx512.pmaddubs.w.512",
    ),
    stops_halfway=True,
)
"""It takes bytes as they are, but would saturate beyond `SMALL_BYTE`."""
_NEON = Dot(INT8, INT32, 4, ("llvm.aarch64.neon.sdot.v4i32.v16i8",))
_WASM = Dot(INT16, INT32, 2, ("llvm.wasm.dot",))
_PLAIN = Dot(INT16, INT32)


def wide_dot(target: Target) -> Dot:
    """For products of two int16."""
    needed = {32: "avx2", 64: "avx512bw"}.get(target.vector_bytes)
    is_plain = target.is_arm or (needed and not target.has(needed))
    return (_WASM if target.is_wasm else _PLAIN if is_plain else _X86_PAIRS)._replace(right="i16")


def narrow_dot(target: Target, is_small: bool = False) -> Dot:
    """For products of uint8 and int8. The former is small if it never exceeds `SMALL_BYTE`."""
    if target.has("dotprod"):
        return _NEON
    if target.has("avx512vnni" if target.vector_bytes == 64 else "avxvnni"):
        return _VNNI
    if is_small and target.has("avx512bw" if target.vector_bytes == 64 else "avx2"):
        return _X86_SMALL
    return wide_dot(target)._replace(right="i8")


def portable(text: str, target: Target) -> str:
    """A module that was written for the target, in a form that any processor can run."""
    dots = narrow_dot(target), narrow_dot(target, is_small=True), wide_dot(target)
    used = {x: (dot, 4 << i) for dot in dots for i, x in enumerate(dot.intrinsics) if x in text}
    for number, (intrinsic, (dot, lanes)) in enumerate(used.items()):
        lines = [x for x in text.split("\n") if not (x.startswith("declare") and intrinsic in x)]
        text = "\n".join([*lines, dot.stand_in(f"dot{number}", lanes)])
        text = text.replace(f"@{intrinsic}(", f"@dot{number}(")
    return text
