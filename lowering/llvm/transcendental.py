"""Functions of floats as vector code, within a few ulp and exact at infinities, NaN and zeros."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from verglas.lowering.llvm.builder import Index, Operand, Value

LN2 = Fraction("0.693147180559945309417232121458176568")
_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687553")
LARGEST_ANGLE = 2.0**20


def _pieces(number: Fraction, *places: int) -> tuple[float, ...]:
    """Floats whose sum is the number. Each but the last ends at a binary place, and so is short
    enough that its product with a whole number of moderate size is exact."""
    if not places:
        return (float(number),)
    head = Fraction(round(number * 2 ** places[0]), 2 ** places[0])
    return float(head), *_pieces(number - head, *places[1:])


class _Format(NamedTuple):
    mantissa: int
    bias: int
    ln2: Sequence[float]
    half_pi: Sequence[float]
    """As float64."""
    exp_tail: Sequence[float]
    """(exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2."""
    log_terms: int
    sine_degree: int

    @property
    def overflow(self) -> int:
        """Where exp has just become infinite."""
        return math.ceil((self.bias + 1) * math.log(2))

    @property
    def saturation(self) -> int:
        """Where exp(-x) no longer counts beside 1."""
        return math.ceil((self.mantissa + 5) * math.log(2))


_FITTED_TAIL = (0.5, 0.166665411, 0.0416663528, 0.00836676592, 0.00139411189)
_TAYLOR_TAIL = [1 / math.factorial(n) for n in range(2, 14)]
_FORMATS = {
    "float": _Format(23, 127, _pieces(LN2, 9), _pieces(_HALF_PI, 30), _FITTED_TAIL, 4, 10),
    "double": _Format(52, 1023, _pieces(LN2, 40), _pieces(_HALF_PI, 32, 65), _TAYLOR_TAIL, 10, 17),
}


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.multiply_add(coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        result = result.multiply_add(x, coefficient)
    return result


def bits_of(x: Value) -> Value:
    return x.convert("bitcast", "i32" if x.element == "float" else "i64")


def from_bits(bits: Value) -> Value:
    return bits.convert("bitcast", "float" if bits.element == "i32" else "double")


def _at_most(x: Value, limit: Operand) -> Value:
    return (x > limit).select(limit, x)


def _less_multiple(x: Value, n: Value, pieces: Sequence[float]) -> Value:
    for piece in pieces:
        x = n.multiply_add(-piece, x)
    return x


def _split_exponential(x: Value, bias: int) -> tuple[Value, Value]:
    """For exp(x) = 2^n (1 + q): an integer whose low bits are n + bias, and the small q."""
    form = _FORMATS[x.element]
    rounder = 1.5 * (1 << form.mantissa) + bias  # adding it leaves an integer in the low bits
    shifted = x.multiply_add(math.log2(math.e), rounder)
    r = _less_multiple(x, shifted - rounder, form.ln2)
    return bits_of(shifted), (r * r).multiply_add(polynomial(r, form.exp_tail), r)


def exp(x: Value) -> Value:
    # 2^n itself may overflow or be subnormal, so it is applied in two halves.
    form = _FORMATS[x.element]
    exponents, q = _split_exponential(_at_most(x, form.overflow), 2 * form.bias)
    first = (exponents << form.mantissa - 1) & (2 * form.bias + 1 << form.mantissa)
    scale, rest = from_bits(first), from_bits((exponents << form.mantissa) - first)
    vanishes = x < math.floor(-(form.bias + form.mantissa) * math.log(2))
    return vanishes.select(0.0, q.multiply_add(scale, scale) * rest)


def expm1(x: Value) -> Value:
    form = _FORMATS[x.element]
    near = _at_most((x < -form.saturation).select(-form.saturation, x), form.overflow)
    exponent, q = _split_exponential(near, form.bias - 1)
    half_scale = from_bits(exponent << form.mantissa)
    is_tiny = x.intrinsic("fabs") < 2.0 ** -(form.mantissa + 3)
    return is_tiny.select(x, q.multiply_add(half_scale, half_scale - 0.5) * 2.0)


def tanh(x: Value) -> Value:
    form = _FORMATS[x.element]
    doubled = _at_most(x.intrinsic("fabs"), form.saturation / 2) * 2.0
    exponent, q = _split_exponential(doubled, form.bias)
    scale = from_bits(exponent << form.mantissa)
    grown = q.multiply_add(scale, scale - 1.0)
    return (grown / (grown + 2.0)).intrinsic("copysign", x)


def _finite_log(x: Value, correction: Value | None = None) -> Value:
    form = _FORMATS[x.element]
    subnormal, lift, (ln2_high, ln2_low) = x < 2.0 ** (1 - form.bias), form.mantissa + 1, form.ln2
    bits = bits_of(subnormal.select(x * 2.0**lift, x))
    # This leaves a mantissa between sqrt(1/2) and sqrt(2).
    exponent = (bits - int((form.bias - 2 + math.sqrt(2)) * 2**form.mantissa)) >> form.mantissa
    f = from_bits(bits - (exponent << form.mantissa)) - 1.0
    n = exponent.convert("trunc", "i32").convert("sitofp", x.element)
    n = subnormal.select(n - lift, n)
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s, series = f / (f + 2.0), [2 / (2 * i + 3) for i in range(form.log_terms)]
    tail = (s * s).multiply_add(polynomial(s * s, series), f.unary("fneg"))
    small = s.multiply_add(tail, n * ln2_low)
    return n.multiply_add(ln2_high, (small + correction if correction else small) + f)


def _with_log_limits(x: Value, result: Value) -> Value:
    result = (x < math.inf).select(result, x)
    return (x < 0.0).select(math.nan, x.equals(0.0).select(-math.inf, result))


def log(x: Value) -> Value:
    return _with_log_limits(x, _finite_log(x))


def log1p(x: Value) -> Value:
    u = x + 1.0
    return u.equals(1.0).select(x, _with_log_limits(u, _finite_log(u, (x - (u - 1.0)) / u)))


def sine(x: Value, quarter_turns: Index) -> Value:
    """sin(x + quarter_turns pi / 2), for |x| below `LARGEST_ANGLE`."""
    form, wide = _FORMATS[x.element], x.convert("fpext", "double")
    n = (wide * (2 / math.pi)).intrinsic("rint")
    r = _less_multiple(wide, n, form.half_pi).convert("fptrunc", x.element)
    quadrant = n.convert("fptosi", "i32").unary("freeze") + quarter_turns
    odd, even = (
        [(-1) ** (i // 2) / math.factorial(i) for i in range(first, form.sine_degree + 1, 2)]
        for first in (3, 2)
    )
    odd_part = r.equals(0.0).select(x, (r * r * r).multiply_add(polynomial(r * r, odd), r))
    result = (quadrant & 1).equals(0).select(odd_part, polynomial(r * r, [1.0, *even]))
    return (quadrant & 2).equals(0).select(result, result.unary("fneg"))


def _unless(is_hard: Value, usual: Value, function: str, *operands: Value) -> Value:
    """The C library is called only for a vector that has a hard case."""
    result = usual.code.variable(usual)
    with usual.code.when(is_hard.any()):
        result.set(is_hard.select(from_libm(function, *operands, pure=False), result.get()))
    return result.get()


def _periodic(name: str, quarter_turns: int, x: Value) -> Value:
    return _unless(x.intrinsic("fabs") > LARGEST_ANGLE, sine(x, quarter_turns), name, x)


def _power(x: Value, y: Value) -> Value:
    """Of float32, with so much to spare that a power which a float holds comes out exactly."""
    base, exponent = (z.convert("fpext", "double") for z in (x, y))
    usual = exp(log(base) * exponent)
    is_hard = (bits_of(x) < 0) | usual.compare("uno", 0.0)
    return _unless(is_hard, usual.convert("fptrunc", "float"), "pow", x, y)


def from_libm(function: str, x: Value, *others: Value, pure: bool = True) -> Value:
    """Call the C library for each lane."""
    operands = x.code.unify(x, *others)
    name, lanes = function + "f" * (x.element == "float"), operands[0].lanes
    results = [
        x.code.call(name, x.element, [operand.lane(lane) for operand in operands], pure=pure)
        for lane in range(lanes)
    ]
    return x.code.vector(results, lanes)


VECTOR_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    **{function.__name__: function for function in (exp, expm1, tanh, log, log1p)},
    **{name: partial(_periodic, name, turns) for turns, name in enumerate(("sin", "cos"))},
}


def transcendental(function: str, x: Value, *others: Value) -> Value:
    if x.element == "float" and function == "pow":
        return _power(*x.code.unify(x, *others))
    # A lone float64 is often a number that the model rounds, so it gets the very bits of torch's.
    if function in VECTOR_FUNCTIONS and (x.element == "float" or x.lanes > 1):
        return VECTOR_FUNCTIONS[function](x)
    return from_libm(function, x, *others)
