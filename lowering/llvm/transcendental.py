"""Float32 functions as vector code, within a few ulp and exact at infinities, NaN and zeros."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from verglas.lowering.llvm.builder import Operand, Value

# ln 2 in two parts. The first is short enough that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
# Likewise pi / 2, as float64.
_HALF_PI_HIGH = round(math.pi * 2**29) / 2**30
_HALF_PI_LOW = math.pi / 2 - _HALF_PI_HIGH + math.cos(math.pi / 2)
_LARGEST_ANGLE = 2.0**20
_ROUNDER = 1.5 * 2**23
"""Adding it rounds to an integer, and leaves that in the low bits."""
_EXP_TAIL = (0.5, 0.166665411, 0.0416663528, 0.00836676592, 0.00139411189)
"""A least-squares fit of (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2."""


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.multiply_add(coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        result = result.multiply_add(x, coefficient)
    return result


def bits_of(x: Value) -> Value:
    return x.convert("bitcast", "i32")


def from_bits(bits: Value) -> Value:
    return bits.convert("bitcast", "float")


def _at_most(x: Value, limit: Operand) -> Value:
    return (x > limit).select(limit, x)


def _split_exponential(x: Value, bias: int) -> tuple[Value, Value]:
    """For exp(x) = 2^n (1 + q): an integer whose low bits are n + bias, and the small q."""
    shifted = x.multiply_add(math.log2(math.e), _ROUNDER + bias)
    n = shifted - (_ROUNDER + bias)
    r = n.multiply_add(-_LN2_LOW, n.multiply_add(-_LN2_HIGH, x))
    return bits_of(shifted), (r * r).multiply_add(_polynomial(r, _EXP_TAIL), r)


def exp(x: Value) -> Value:
    # 2^n itself may overflow or be subnormal, so it is applied in two halves.
    exponents, q = _split_exponential(_at_most(x, 89.0), 2 * 127)
    first = (exponents << 22) & 0x7F800000
    scale, rest = from_bits(first), from_bits((exponents << 23) - first)
    return (x < -104.0).select(0.0, q.multiply_add(scale, scale) * rest)


def expm1(x: Value) -> Value:
    exponent, q = _split_exponential(_at_most((x < -20.0).select(-20.0, x), 89.0), 126)
    half_scale = from_bits(exponent << 23)
    return (x.intrinsic("fabs") < 1e-8).select(
        x, q.multiply_add(half_scale, half_scale - 0.5) * 2.0
    )


def tanh(x: Value) -> Value:
    exponent, q = _split_exponential(_at_most(x.intrinsic("fabs"), 10.0) * 2.0, 127)
    scale = from_bits(exponent << 23)
    grown = q.multiply_add(scale, scale - 1.0)
    return (grown / (grown + 2.0)).intrinsic("copysign", x)


def _finite_log(x: Value, correction: Value | None = None) -> Value:
    subnormal = x < 2.0**-126
    bits = bits_of(subnormal.select(x * 2.0**24, x))
    exponent = (bits - 0x3F3504F3) >> 23  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    f = from_bits(bits - (exponent << 23)) - 1.0
    n = exponent.convert("sitofp", "float")
    n = subnormal.select(n - 24.0, n)
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (f + 2.0)
    tail = (s * s).multiply_add(_polynomial(s * s, (2 / 3, 2 / 5, 2 / 7, 2 / 9)), f.unary("fneg"))
    small = s.multiply_add(tail, n * _LN2_LOW)
    return n.multiply_add(_LN2_HIGH, (small + correction if correction else small) + f)


def _with_log_limits(x: Value, result: Value) -> Value:
    result = (x < math.inf).select(result, x)
    return (x < 0.0).select(math.nan, x.equals(0.0).select(-math.inf, result))


def log(x: Value) -> Value:
    return _with_log_limits(x, _finite_log(x))


def log1p(x: Value) -> Value:
    u = x + 1.0
    return u.equals(1.0).select(x, _with_log_limits(u, _finite_log(u, (x - (u - 1.0)) / u)))


def _sine(x: Value, quarter_turns: int) -> Value:
    """sin(x + quarter_turns pi / 2), for |x| below `_LARGEST_ANGLE`."""
    wide = x.convert("fpext", "double")
    n = (wide * (2 / math.pi)).intrinsic("rint")
    r = n.multiply_add(-_HALF_PI_LOW, n.multiply_add(-_HALF_PI_HIGH, wide))
    r = r.convert("fptrunc", "float")
    quadrant = n.convert("fptosi", "i32").unary("freeze") + quarter_turns
    odd, even = ([(-1) ** (i // 2) / math.factorial(i) for i in range(j, 11, 2)] for j in (3, 2))
    sine = r.equals(0.0).select(x, (r * r * r).multiply_add(_polynomial(r * r, odd), r))
    result = (quadrant & 1).equals(0).select(sine, _polynomial(r * r, [1.0, *even]))
    return (quadrant & 2).equals(0).select(result, result.unary("fneg"))


def _periodic(name: str, quarter_turns: int, x: Value) -> Value:
    result = x.code.variable(_sine(x, quarter_turns))
    with x.code.when((x.intrinsic("fabs") > _LARGEST_ANGLE).any()):
        exact = from_libm(name, x, pure=False)
        result.set((x.intrinsic("fabs") > _LARGEST_ANGLE).select(exact, result.get()))
    return result.get()


def from_libm(function: str, x: Value, *others: Value, pure: bool = True) -> Value:
    """Call the C library for each lane."""
    operands = x.code.unify(x, *others)
    name, lanes = function + "f" * (x.element == "float"), operands[0].lanes
    results = [
        x.code.call(name, x.element, [operand.lane(lane) for operand in operands], pure=pure)
        for lane in range(lanes)
    ]
    return x.code.vector(results, lanes)


FLOAT32_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    **{function.__name__: function for function in (exp, expm1, tanh, log, log1p)},
    **{name: partial(_periodic, name, turns) for turns, name in enumerate(("sin", "cos"))},
}
