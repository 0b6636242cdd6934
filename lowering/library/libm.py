"""The functions of the C library that kernels call, for WebAssembly, which has none.

Each takes float64 scalars and is within a few ulp. The float32 ones round its result.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from verglas.lowering.llvm.builder import Builder, Value
from verglas.lowering.llvm.transcendental import (
    LARGEST_ANGLE,
    LN2,
    bits_of,
    exp,
    expm1,
    from_bits,
    log,
    log1p,
    polynomial,
    sine,
    tanh,
)

_TURN_WORDS = 20
"""Of 1 / (2 pi), from one before its binary point to beyond what the largest float needs."""


def _turn_table() -> str:
    one = 1 << 64 * (_TURN_WORDS + 1)

    def inverse_tangent(n: int) -> int:
        return sum((-1) ** i * (one // n ** (2 * i + 1)) // (2 * i + 1) for i in range(300))

    full_turn = 32 * inverse_tangent(5) - 8 * inverse_tangent(239)  # by Machin's formula
    bits = (one << 64 * (_TURN_WORDS - 1)) // full_turn
    words = (f"i64 {bits >> 64 * i & 2**64 - 1}" for i in reversed(range(_TURN_WORDS)))
    return f"@turn = internal constant [{_TURN_WORDS} x i64] [{', '.join(words)}], align 8\n"


def _right(x: Value, count: Value | int) -> Value:
    return x.code.binary("lshr", x, count)


def _high_product(a: Value, b: Value) -> Value:
    (a1, a0), (b1, b0) = ((_right(x, 32), x & 2**32 - 1) for x in (a, b))
    middle = a1 * b0 + _right(a0 * b0, 32)
    return a1 * b1 + _right(middle, 32) + _right(a0 * b1 + (middle & 2**32 - 1), 32)


def _periodic(quarter_turns: int, x: Value) -> Value:
    """A large angle is a whole number times 2^e, so only bits from e on of 1 / (2 pi) count."""
    bits = bits_of(x.intrinsic("fabs").intrinsic("maximum", LARGEST_ANGLE))
    whole, start = (bits & 2**52 - 1) | 2**52, (_right(bits, 52) & 0x7FF) - (1075 - 64)
    words = [x.code.symbol("turn").at((start >> 6) + i).load() for i in range(3)]
    high, low = (words[i].intrinsic("fshl", words[i + 1], start) for i in range(2))
    turns = whole * high + _high_product(whole, low)
    quadrant = _right(turns + 2**61, 62)
    rest = (turns - (quadrant << 62)).convert("sitofp", "double")
    rest += (whole * low).convert("uitofp", "double") * 2.0**-64
    angle = rest * (math.pi * 2.0**-63) + (x - x)
    far = sine(
        (x < 0.0).select(angle.unary("fneg"), angle),
        (x < 0.0).select(0 - quadrant, quadrant).convert("trunc", "i32") + quarter_turns,
    )
    return (x.intrinsic("fabs") > LARGEST_ANGLE).select(far, sine(x, quarter_turns))


def _atan2(y: Value, x: Value) -> Value:
    rise, run = y.intrinsic("fabs"), x.intrinsic("fabs")
    is_steep = rise > run
    slope = rise.equals(run).select((rise > 0.0).convert("uitofp", "double"), rise / run)
    slope = is_steep.select(run / rise, slope)
    is_wide = slope > math.tan(math.pi / 8)
    t = is_wide.select((slope - 1.0) / (slope + 1.0), slope)
    series = polynomial(t * t, [(-1) ** i / (2 * i + 1) for i in range(1, 23)])
    angle = t + t * t * t * series
    angle = is_wide.select(angle + math.pi / 4, angle)
    angle = is_steep.select(math.pi / 2 - angle, angle)
    return (bits_of(x) < 0).select(math.pi - angle, angle).intrinsic("copysign", y)


def _other_side(x: Value) -> Value:
    return ((1.0 - x) * (x + 1.0)).intrinsic("sqrt")


def _unless_large(x: Value, usual: Value) -> Value:
    """exp(x) / 2 where exp(-x) no longer counts, without overflowing early."""
    root = exp(x * 0.5)
    return (x > 22.0).select(root * 0.5 * root, usual)


def _sinh(x: Value) -> Value:
    grown = expm1(size := x.intrinsic("fabs"))
    return _unless_large(size, (grown + grown / (grown + 1.0)) * 0.5).intrinsic("copysign", x)


def _cosh(x: Value) -> Value:
    power = exp(size := x.intrinsic("fabs"))
    return _unless_large(size, power * 0.5 + x.code.constant("double", 0.5) / power)


def _area(x: Value, excess: Value) -> Value:
    return (x > 2.0**28).select(log(x) + math.log(2), log1p(excess))


def _asinh(x: Value) -> Value:
    size = x.intrinsic("fabs")
    excess = size + x * x / ((x * x + 1.0).intrinsic("sqrt") + 1.0)
    return _area(size, excess).intrinsic("copysign", x)


def _acosh(x: Value) -> Value:
    excess = (x - 1.0) + ((x - 1.0) * (x + 1.0)).intrinsic("sqrt")
    return (x < 1.0).select(math.nan, _area(x, excess))


def _atanh(x: Value) -> Value:
    size = x.intrinsic("fabs")
    return (log1p(size * 2.0 / (1.0 - size)) * 0.5).intrinsic("copysign", x)


def _fmod(x: Value, y: Value) -> Value:
    """Long division, each of whose subtractions is exact."""
    code, size, divisor = x.code, x.intrinsic("fabs"), y.intrinsic("fabs")
    is_defined = (size < math.inf) & (divisor > 0.0)
    rest, multiple = code.variable(size), code.variable(divisor)
    with code.when(is_defined & (size >= divisor)):
        with code.repeat() as proceed_if:
            proceed_if((doubled := multiple.get() * 2.0) <= size)
            multiple.set(doubled)
        with code.repeat() as proceed_if:
            proceed_if((part := multiple.get()) >= divisor)
            rest.set(((left := rest.get()) >= part).select(left - part, left))
            multiple.set(part * 0.5)
    return is_defined.select(rest.get().intrinsic("copysign", x), math.nan)


class _Precise:
    """A float and its rounding error, which together hold about a hundred bits."""

    def __init__(self, high: Value, low: Value | float = 0.0) -> None:
        self.high = high + low
        self.low = low - (self.high - high)

    @staticmethod
    def of(code: Builder, number: Fraction) -> _Precise:
        high = float(number)
        return _Precise(code.constant("double", high), float(number - Fraction(high)))

    def __add__(self, other: _Precise) -> _Precise:
        total = self.high + other.high
        part = total - self.high
        error = (self.high - (total - part)) + (other.high - part)
        return _Precise(total, error + (self.low + other.low))

    def __mul__(self, other: _Precise) -> _Precise:
        (a1, a0), (b1, b0) = _halves(self.high), _halves(other.high)
        product = self.high * other.high
        error = a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0
        return _Precise(product, error + (self.high * other.low + self.low * other.high))


def _halves(x: Value) -> tuple[Value, Value]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _power_of_two(n: Value) -> Value:
    return from_bits((n.convert("fptosi", "i64").unary("freeze") + 1023) << 52)


def _times_power_of_two(x: Value, n: Value) -> Value:
    half = (n * 0.5).intrinsic("floor")
    return x * _power_of_two(half) * _power_of_two(n - half)


def _precise_power(x: Value, y: Value) -> Value:
    """Rounded so nearly right that a power which a float holds comes out exactly."""
    number = partial(_Precise.of, x.code)
    n = (log(x) * math.log2(math.e)).intrinsic("rint")
    mantissa = _times_power_of_two(x, n.unary("fneg"))
    # log(m) = 2 atanh(s), for s = (m - 1) / (m + 1).
    below, above = _Precise(mantissa - 1.0), _Precise(mantissa) + number(Fraction(1))
    rough = below.high / above.high
    s = _Precise(rough, (below + above * _Precise(rough.unary("fneg"))).high / above.high)
    tail = polynomial(rough * rough, [2 / (2 * i + 5) for i in range(12)]) * rough * rough
    series = number(Fraction(2)) + s * s * (number(Fraction(2, 3)) + _Precise(tail))
    exponent = (number(LN2) * _Precise(n) + s * series) * _Precise(y)
    n = (exponent.high * math.log2(math.e)).intrinsic("rint")
    r = exponent + number(-LN2) * _Precise(n)
    tail = polynomial(r.high, [1 / math.factorial(i) for i in range(3, 16)]) * r.high
    power = number(Fraction(1)) + r + r * r * (number(Fraction(1, 2)) + _Precise(tail))
    return _times_power_of_two(power.high, n)


def _pow(x: Value, y: Value) -> Value:
    size = x.intrinsic("fabs")
    rough = log(size) * y
    power = (rough.intrinsic("fabs") < 750.0).select(_precise_power(size, y), exp(rough))
    power = (size.equals(1.0) & y.equals(y)).select(1.0, power)
    is_whole = y.intrinsic("floor").equals(y)
    is_odd = is_whole & (y * 0.5).intrinsic("floor").differs(y * 0.5)
    power = is_odd.select(power.intrinsic("copysign", x), power)
    is_complex = (x < 0.0) & (x > -math.inf) & (is_whole ^ 1)
    return (y.equals(0.0) | x.equals(1.0)).select(1.0, is_complex.select(math.nan, power))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{function.__name__: function for function in (exp, expm1, log, log1p, tanh)},
    **{f.__name__[1:]: f for f in (_atan2, _sinh, _cosh, _asinh, _acosh, _atanh, _fmod, _pow)},
    "sin": partial(_periodic, 0),
    "cos": partial(_periodic, 1),
    "tan": lambda x: _periodic(0, x) / _periodic(1, x),
    "atan": lambda x: _atan2(x, x.code.constant("double", 1.0)),
    "asin": lambda x: _atan2(x, _other_side(x)),
    "acos": lambda x: _atan2(_other_side(x), x),
}


def define_libm(declarations: set[str]) -> list[str]:
    """Definitions, which take the place of those declarations that are of the C library."""
    definitions = []
    for declaration in sorted(declarations):
        if found := re.fullmatch(r"declare (float|double) @(\w+)\((.*)\)", declaration):
            declarations.remove(declaration)
            element, name, parameters = found.groups()
            code = Builder(declarations, *parameters.split(", "))
            function = _FUNCTIONS[name[:-1] if element == "float" else name]
            result = function(*(x.convert("fpext", "double") for x in code.parameters))
            code.leave(result.convert("fptrunc", element))
            definitions.append(code.definition(f"internal {element} @{name}", "nounwind nobuiltin"))
    return [*definitions, *[_turn_table()] * any("@turn" in text for text in definitions)]
