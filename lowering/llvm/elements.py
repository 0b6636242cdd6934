"""The elementwise functions and casts, on LLVM values.

In registers a bool is an `i1`, and a float16 or bfloat16 is the `i16` of its bits.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from verglas.lowering.llvm.builder import Value
from verglas.lowering.llvm.transcendental import bits_of, from_bits, transcendental
from verglas.operators import dtypes
from verglas.operators.dtypes import BOOL, FLOAT32, FLOAT64, HALVES, DType, is_bfloat16

_FLOAT_TYPES = {FLOAT32: "float", FLOAT64: "double"}
_OPERATORS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "eq": Value.equals,
    "ne": Value.differs,
    "multiply_add": Value.multiply_add,
}
_INTRINSICS = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "copysign")},
    **{"abs": "fabs", "round": "rint"},
}
_LOGICAL = {"add": "or", "max": "or", "mul": "and", "min": "and"}


def stored_type(dtype: DType) -> str:
    return _FLOAT_TYPES.get(dtype) or f"i{dtype.itemsize * 8}"


def register_type(dtype: DType) -> str:
    return "i1" if dtype == BOOL else stored_type(dtype)


def is_cheap(function: str) -> bool:
    """Whether it takes no more than a few instructions."""
    others = ("lt", "le", "max", "min", "neg", "not", "select", "cast", "clamp_index", "fma")
    structural = ("all", "store", "total", "require")
    return function in (*_OPERATORS, *_INTRINSICS, *others, *structural)


def compute(function: str, dtype: DType, *operands: Value) -> Value:
    """One of `primitives.pointwise.FUNCTIONS`, on operands of this dtype."""
    if function == "fma":
        a, b, c = (cast(x, dtype, FLOAT64) for x in operands)
        return cast(a * b + c, FLOAT64, dtype)
    if dtype in HALVES:
        result = compute(function, FLOAT32, *(cast(x, dtype, FLOAT32) for x in operands))
        return result if result.element == "i1" else cast(result, FLOAT32, dtype)
    if dtype == BOOL:
        function = _LOGICAL.get(function, function)
    if function in _OPERATORS:
        return _OPERATORS[function](*operands)
    if dtypes.is_floating(dtype):
        return _floating(function, *operands)
    return _integral(function, dtype, *operands)


def _floating(function: str, x: Value, *others: Value) -> Value:
    if function in _INTRINSICS:
        return x.intrinsic(_INTRINSICS[function], *others)
    if function in ("lt", "le"):
        return x.compare(f"o{function}", *others)
    if function in ("max", "min"):
        return _extreme("ogt" if function == "max" else "olt", x, *others)
    if function == "neg":
        return x.unary("fneg")
    return transcendental(function, x, *others)


def _extreme(beats: str, a: Value, b: Value) -> Value:
    if not b.name.startswith("%"):
        a, b = b, a  # LLVM folds the NaN test of a constant, and one instruction remains
    return a.compare("uno", 0.0).select(a, a.compare(beats, b).select(a, b))


def _integral(function: str, dtype: DType, x: Value, *others: Value) -> Value:
    sign = "s" if dtype.kind == "i" else "u"
    if function == "not":
        return x ^ (1 if dtype == BOOL else -1)
    if function == "neg":
        return 0 - x
    if function == "abs":
        return x.intrinsic("smax", 0 - x) if sign == "s" else x
    (y,) = others
    if function in ("lt", "le"):
        return x.compare(sign + function, y)
    if function in ("max", "min"):
        return x.intrinsic(sign + function, y)
    if function == "shr" and sign == "s":
        return x >> y.intrinsic("umin", dtype.itemsize * 8 - 1)
    if function in ("shl", "shr"):
        shifted = x.code.binary("shl" if function == "shl" else "lshr", x, y)
        return y.compare("ult", dtype.itemsize * 8).select(shifted, 0)
    # Dividing by 0, or the least number by -1, would trap. A separate check reports the former.
    negates = y.equals(-1 if sign == "s" else 0)
    divisor = (y.equals(0) | negates).select(1, y).unary("freeze")
    if function == "rem":
        return x.code.binary(f"{sign}rem", x, divisor)
    return negates.select(0 - x, x.code.binary(f"{sign}div", x, divisor))


def cast(x: Value, source: DType, target: DType) -> Value:
    if source == target:
        return x
    if source in HALVES:
        return cast(_widen_half(x, source), FLOAT32, target)
    if source == FLOAT64 and target in HALVES:
        return _narrow_half(_round_to_odd(x), target)
    if target in HALVES:
        return _narrow_half(cast(x, source, FLOAT32), target)
    if target == BOOL:
        return x.differs(0)
    element, signed = register_type(target), source.kind == "i"
    grows = source == BOOL or target.itemsize > source.itemsize
    if dtypes.is_floating(target):
        if dtypes.is_floating(source):
            return x.convert("fpext" if grows else "fptrunc", element)
        return x.convert("sitofp" if signed else "uitofp", element)
    if dtypes.is_floating(source):
        is_wide = element == "i64" or target == dtypes.UINT32
        whole = x.convert("fptosi", "i64" if is_wide else "i32").unary("freeze")
        if target == dtypes.UINT64:
            return (x < 2.0**63).select(whole, x.convert("fptoui", "i64").unary("freeze"))
        return whole.convert("trunc", element)
    return x.convert(("sext" if signed else "zext") if grows else "trunc", element)


def _widen_half(x: Value, dtype: DType) -> Value:
    bits = x.convert("zext", "i32")
    if is_bfloat16(dtype):
        return from_bits(bits << 16)
    magnitude = bits & 0x7FFF
    normal = from_bits(
        (magnitude << 13) + (magnitude >= 0x7C00).convert("zext", "i32") * (112 << 23) + (112 << 23)
    )
    subnormal = magnitude.convert("sitofp", "float") * 2.0**-24
    return (
        (magnitude < 0x400).select(subnormal, normal).intrinsic("copysign", from_bits(bits << 16))
    )


def _narrow_half(x: Value, dtype: DType) -> Value:
    def rounded(bits: Value, dropped: int) -> Value:  # to the nearest, and ties to even
        return (bits + ((1 << dropped - 1) - 1) + ((bits >> dropped) & 1)) >> dropped

    bits, is_nan = bits_of(x), x.compare("uno", 0.0)
    if is_bfloat16(dtype):
        return is_nan.select(0x7FC0, rounded(bits, 16)).convert("trunc", "i16")
    magnitude = bits & 0x7FFFFFFF
    normal = rounded(magnitude - (112 << 23), 13).intrinsic("smin", 0x7C00)
    # Floats just above one half are as far apart as subnormal float16s.
    subnormal = bits_of(from_bits(magnitude) + 0.5) - 0x3F000000
    result = is_nan.select(0x7E00, (magnitude < 113 << 23).select(subnormal, normal))
    return (result | ((bits >> 16) & 0x8000)).convert("trunc", "i16")


def _round_to_odd(x: Value) -> Value:
    """A float32 that rounds to any shorter float as this float64 does."""
    nearest = x.convert("fptrunc", "float")
    back = nearest.convert("fpext", "double")
    overshot = (back.intrinsic("fabs") > x.intrinsic("fabs")).convert("sext", "i32")
    inexact = back.compare("one", x).convert("zext", "i32")
    return from_bits((bits_of(nearest) + overshot) | inexact)
