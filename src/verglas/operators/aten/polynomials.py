"""The classical orthogonal polynomials, by their three-term recurrences."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.numerics import as_size, in_double, maximum, schemas
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, full, repeat, where

First = Callable[[Tensor], Tensor]
"""The polynomial of degree 1. That of degree 0 is 1."""
Step = Callable[[Tensor, int, Tensor, Tensor], Tensor]
"""The polynomial of degree `k + 1`, from `x`, `k`, and those of degrees `k` and `k - 1`."""

_SIGNATURES = ("Tensor x, Tensor n", "Scalar x, Tensor n", "Tensor x, Scalar n")


def _chebyshev(x: Tensor, _: int, last: Tensor, before: Tensor) -> Tensor:
    return 2 * x * last - before


_FAMILIES: dict[str, tuple[First, Step]] = {
    "chebyshev_polynomial_t": (lambda x: x, _chebyshev),
    "chebyshev_polynomial_u": (lambda x: 2 * x, _chebyshev),
    "chebyshev_polynomial_v": (lambda x: 2 * x - 1, _chebyshev),
    "chebyshev_polynomial_w": (lambda x: 2 * x + 1, _chebyshev),
    "hermite_polynomial_h": (lambda x: 2 * x, lambda x, k, a, b: 2 * (x * a - b * k)),
    "hermite_polynomial_he": (lambda x: x, lambda x, k, a, b: x * a - b * k),
    "laguerre_polynomial_l": (
        lambda x: 1 - x,
        lambda x, k, a, b: ((-x + (2 * k + 1)) * a - b * k) / (k + 1),
    ),
    "legendre_polynomial_p": (
        lambda x: x,
        lambda x, k, a, b: (x * a * (2 * k + 1) - b * k) / (k + 1),
    ),
}


def _evaluate(first: First, step: Step, shifted: bool, x: Operand, degree: Operand) -> Tensor:
    def formula(x: Tensor, degree: Tensor) -> Tensor:
        x, degree = 2 * x - 1 if shifted else x, cast(degree, dtypes.INT64)
        shape = p.broadcast_shapes(x.shape, degree.shape)
        before, last = (full(shape, start, x.dtype).copy() for start in (1, first(x)))

        def advance(turn: int) -> None:
            following = where(degree > turn + 1, step(x, turn + 1, last, before), last)
            before.store(last)
            last.store(following)

        repeat(as_size(maximum(degree.reduce("max"), 1) - 1), advance)
        return where(degree < 0, 0, where(degree == 0, 1, last))

    return in_double(formula, x, degree)


for _name, _family in _FAMILIES.items():
    for _prefix in ("", "shifted_") if "chebyshev" in _name else ("",):
        operator(*schemas(f"special_{_prefix}{_name}", *_SIGNATURES), pointwise=True)(
            partial(_evaluate, *_family, bool(_prefix))
        )
