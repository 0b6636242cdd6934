"""Primitives of complex tensors, as primitives of their real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from verglas.dialects import lin
from verglas.errors import UnsupportedError
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import DType
from verglas.operators.primitives import Primitive, Typed
from verglas.operators.tensor import Tensor, apply, cast, concat, elementwise, full, where
from verglas.transforms.lin_expand.building import Builder, Expansion


class Pair(NamedTuple):
    real: Tensor
    imag: Tensor

    @staticmethod
    def of(x: Tensor) -> Pair:
        parts = apply(p.ToParts(), x)
        return Pair(parts.select(-1, 0), parts.select(-1, 1))

    def stacked(self, axis: int) -> Tensor:
        return concat([part.unsqueeze(axis) for part in self], axis)

    def each(self, function: Callable[[Tensor], Tensor]) -> Pair:
        return Pair(*map(function, self))

    def times(self, other: Pair, product: Callable[..., Tensor] = Tensor.__mul__) -> Pair:
        (a, b), (c, d) = self, other
        return Pair(product(a, c) - product(b, d), product(a, d) + product(b, c))


def _rescaled(z: Pair) -> tuple[Tensor, Tensor]:
    """The magnitude as two factors, whose squares neither overflow nor vanish."""
    a, b = z.each(abs)
    limits = np.finfo(a.dtype)
    edge, step = 2.0 ** (limits.maxexp // 2 - 24), 2.0 ** (limits.maxexp * 3 // 4 - 8)
    is_large, is_small = a + b > edge, a + b < 1 / edge

    def chosen(large: float) -> Tensor:
        return where(is_large, large, where(is_small, 1 / large, cast(1, a.dtype)))

    x, y = z.each(chosen(1 / step).__mul__)
    length = elementwise("sqrt", x * x + y * y)
    return where((a == math.inf) | (b == math.inf), math.inf, length), chosen(step)


def _magnitude(z: Pair) -> Tensor:
    length, scale = _rescaled(z)
    return length * scale


def _quotient(top: Pair, bottom: Pair) -> Pair:
    """Smith's method, which squares nothing."""
    (a, b), (c, d) = top, bottom
    is_wide, is_zero = abs(c) >= abs(d), (c == 0) & (d == 0)
    large, small = where(is_wide, c, d), where(is_wide, d, c)
    ratio = where(is_zero, 0, small / large)
    scale = where(is_zero, 0, large + small * ratio)
    real = where(is_zero, a, where(is_wide, a + b * ratio, a * ratio + b))
    imag = where(is_zero, b, where(is_wide, b - a * ratio, b * ratio - a))
    return Pair(real / scale, imag / scale)


def _exp(z: Pair) -> Pair:
    # In two halves, as the radius may overflow where a part does not.
    half, turn = elementwise("exp", z.real * 0.5), z.imag
    turn = where((z.real == -math.inf) & ~(abs(turn) < math.inf), 0, turn)
    real, imag = (half * elementwise(name, turn) * half for name in ("cos", "sin"))
    return Pair(real, where(turn == 0, turn, imag))


def _log(z: Pair) -> Pair:
    (a, b), (length, scale) = z.each(abs), _rescaled(z)
    large, small = elementwise("max", a, b), elementwise("min", a, b)
    near_one = elementwise("log1p", (large - 1) * (large + 1) + small * small) * 0.5
    far = elementwise("log", length) + elementwise("log", scale)
    real = where((large > 0.5) & (large < 2), near_one, far)
    return Pair(real, elementwise("atan2", z.imag, z.real))


def _sqrt(z: Pair) -> Pair:
    (a, b), (length, scale) = z, _rescaled(z)
    large = elementwise("sqrt", (length + abs(a) / scale) * 0.5) * elementwise("sqrt", scale)
    large = where(length == math.inf, math.inf, large)
    small = where(abs(b) == math.inf, math.inf, where(large == 0, 0, abs(b) / (large * 2)))
    real, imag = where(a < 0, small, large), where(a < 0, large, small)
    return Pair(where(abs(b) == math.inf, math.inf, real), elementwise("copysign", imag, b))


_FUNCTIONS: dict[str, Callable[..., Pair | Tensor]] = {
    "add": lambda z, w: Pair(z.real + w.real, z.imag + w.imag),
    "sub": lambda z, w: Pair(z.real - w.real, z.imag - w.imag),
    "mul": Pair.times,
    "div": _quotient,
    "neg": lambda z: Pair(-z.real, -z.imag),
    "conj": lambda z: Pair(z.real, -z.imag),
    "abs": _magnitude,
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "eq": lambda z, w: (z.real == w.real) & (z.imag == w.imag),
    "ne": lambda z, w: (z.real != w.real) | (z.imag != w.imag),
}


def can_expand(primitive: Primitive, operands: Sequence[Typed]) -> bool:
    if not any(dtypes.is_complex(x.dtype) for x in operands):
        return True
    match primitive:
        case p.Elementwise(function):
            return function in _FUNCTIONS
        case p.Reduce(kind) | p.Scan(kind) | p.Scatter(kind) | p.WindowReduce(kind=kind):
            return kind in ("sum", "set")
    return not isinstance(primitive, p.Argsort)


def _converted(x: Tensor, dtype: DType) -> Pair | Tensor:
    real = dtypes.real_type(dtype)
    if not dtypes.is_complex(x.dtype):
        return Pair(cast(x, real), full(x.shape, 0, real))
    z = Pair.of(x)
    if dtype == dtypes.BOOL:
        return (z.real != 0) | (z.imag != 0)
    return cast(z.real, dtype) if dtype == real else z.each(lambda part: cast(part, real))


def _in_parts(primitive: Primitive, operands: Sequence[Tensor]) -> Pair | Tensor:
    match primitive:
        case p.Elementwise(function):
            return _FUNCTIONS[function](*map(Pair.of, operands))
        case p.Cast(dtype):
            return _converted(operands[0], dtype)
        case p.Matmul() | p.Convolution():
            left, right = map(Pair.of, operands)
            return left.times(right, lambda a, b: apply(primitive, a, b))
        case p.UpdateSlice(starts, steps):  # with the parts together, it can stay in place
            parts = (apply(p.ToParts(), x) for x in operands)
            return apply(p.FromParts(), apply(p.UpdateSlice((*starts, 0), (*steps, 1)), *parts))
    pairs = [Pair.of(x) if dtypes.is_complex(x.dtype) else (x, x) for x in operands]
    return Pair(*(apply(primitive, *parts) for parts in zip(*pairs, strict=True)))


def joined(z: Pair | Tensor) -> Tensor:
    return apply(p.FromParts(), z.stacked(-1)) if isinstance(z, Pair) else z


class ExpandComplex(Expansion):
    """Gives `lin.from_parts` of the parts, which the expansion of each user looks through."""

    def applies(self, op: lin.PrimitiveOp) -> bool:
        is_complex = (dtypes.is_complex(lin.spec_of(x).dtype) for x in (*op.operands, op.result))
        return any(is_complex) and op.PRIMITIVE not in (p.ToParts, p.FromParts)

    def expand(self, builder: Builder, primitive: Primitive, *operands: Tensor) -> Tensor:
        if not can_expand(primitive, operands):
            raise UnsupportedError(f"{primitive} of complex numbers has no expansion")
        return joined(_in_parts(primitive, operands))
