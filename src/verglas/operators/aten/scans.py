"""Running sums, products and extremes."""

from __future__ import annotations

from functools import partial

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.numerics import by_numpy, double_type, isnan, widened
from verglas.operators.aten.reductions import summand
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, full, iota, where


def scan(kind: str, x: Tensor, dim: int) -> Tensor:
    axis = x.axis(dim)
    return apply(p.Scan(kind, axis), x) if x.ndim else x


def accumulate(kind: str, x: Tensor, dim: int, dtype: int | None = None) -> Tensor:
    x = summand(x, dtype)
    # Like torch, carry more bits than the elements have: a long running sum drifts otherwise.
    single = x.dtype in (dtypes.FLOAT32, dtypes.COMPLEX64)
    return cast(scan(kind, cast(x, double_type(x.dtype)) if single else widened(x), dim), x.dtype)


def running_extreme(kind: str, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The last of equal elements wins."""
    values = scan(kind, x, dim)
    if not x.ndim:
        return values, full((), 0, dtypes.INT64)
    positions = iota(x.shape[dim], dim, x.ndim)
    return values, scan("max", where((x == values) | isnan(x), positions, 0), dim)


for _kind in ("sum", "prod"):
    operator(f"cum{_kind}(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor")(
        partial(accumulate, _kind)
    )

for _kind in ("max", "min"):
    operator(f"cum{_kind}(Tensor self, int dim) -> (Tensor values, Tensor indices)")(
        partial(running_extreme, _kind)
    )


@operator(*(f"{x}logcumsumexp(Tensor self, int dim) -> Tensor" for x in ("", "_")), native=False)
def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    axis = x.axis(dim)
    require(not dtypes.is_integral(x.dtype), f"logcumsumexp is not defined for {x.dtype}")
    if dtypes.is_complex(x.dtype):
        raise UnsupportedError("logcumsumexp of complex numbers is not supported")
    return by_numpy(partial(np.logaddexp.accumulate, axis=axis), x) if x.ndim else x
