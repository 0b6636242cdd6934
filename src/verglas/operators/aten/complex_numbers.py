"""Complex numbers: their parts, magnitudes and conjugates."""

from __future__ import annotations

import math

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.numerics import (
    isnan,
    require_same_dtype,
    schemas,
    to_floating,
    unary,
)
from verglas.operators.layout import preserved_order
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, concat, elementwise, floating, full, where


def _view(names: str) -> list[str]:
    return schemas(names, "Tensor(a) self", returns="Tensor(a)")


@operator(*_view("real"))
def real(x: Tensor) -> Tensor:
    return view_as_real(x).select(-1, 0) if dtypes.is_complex(x.dtype) else x


@operator(*_view("imag"))
def imag(x: Tensor) -> Tensor:
    require(dtypes.is_complex(x.dtype), "imag needs a complex tensor")
    return view_as_real(x).select(-1, 1)


@operator(*_view("view_as_real"))
def view_as_real(x: Tensor) -> Tensor:
    require(dtypes.is_complex(x.dtype), "view_as_real needs a complex tensor")
    return apply(p.ToParts(), x)


@operator(*_view("view_as_complex"))
def view_as_complex(x: Tensor) -> Tensor:
    if x.dtype == dtypes.FLOAT16:
        raise UnsupportedError("complex32 tensors are not supported")
    paired = x.shape[-1:] == (2,) and (x.strides[-1] == 1 or not x.size)
    require(paired, "view_as_complex needs a last dimension of size 2 and stride 1")
    return apply(p.FromParts(), x)


@operator("complex(Tensor real, Tensor imag) -> Tensor", pointwise=True)
def from_parts(real: Tensor, imag: Tensor) -> Tensor:
    require_same_dtype("complex", real, imag)
    shape = p.broadcast_shapes(real.shape, imag.shape)
    parts = concat([part.expand(shape).unsqueeze(-1) for part in (real, imag)], -1)
    return view_as_complex(parts.owned())


@operator("polar(Tensor abs, Tensor angle) -> Tensor", pointwise=True)
def polar(radius: Tensor, angle: Tensor) -> Tensor:
    require_same_dtype("polar", radius, angle)
    return from_parts(radius * floating("cos", angle), radius * floating("sin", angle))


@operator(*_view("conj_physical"), *unary("_conj_physical"), pointwise=True)
def conj(x: Tensor) -> Tensor:
    return elementwise("conj", x) if dtypes.is_complex(x.dtype) else x


@operator(
    "conj_physical_(Tensor(a!) self) -> Tensor(a!)",
    "conj_physical(Tensor self, *, Tensor(a!) out) -> Tensor(a!)",
)
def write_conj(x: Tensor, out: Tensor | None = None) -> Tensor:
    return (x if out is None else out.resized(x.shape)).assign(conj(x))


@operator(*_view("conj _conj"), lays_out=True)
def conj_view(x: Tensor) -> Tensor:
    return x.conjugated() if dtypes.is_complex(x.dtype) else x


@operator("is_conj(Tensor self) -> bool", reads_only_metadata=True)
def is_conj(x: Tensor) -> bool:
    return dtypes.is_complex(x.dtype) and x.is_inverted


@operator("is_neg(Tensor self) -> bool", native=False)
def is_neg(x: Tensor) -> bool:
    """Only the imaginary part of a conjugate view is."""
    return not dtypes.is_complex(x.dtype) and x.is_inverted


for _name, _is_marked in (("resolve_conj", is_conj), ("resolve_neg", is_neg)):
    operator(*_view(_name), lays_out=True)(
        lambda x, is_marked=_is_marked: x.copy(preserved_order(x)) if is_marked(x) else x
    )


@operator(*_view("positive"))
def positive(x: Tensor) -> Tensor:
    return x


@operator(*unary("abs absolute"), pointwise=True)
def magnitude(x: Tensor) -> Tensor:
    return abs(x)


def squared_magnitude(x: Tensor) -> Tensor:
    return real(x * conj(x))


@operator(*unary("angle"), pointwise=True)
def angle(x: Tensor) -> Tensor:
    if dtypes.is_complex(x.dtype):
        return floating("atan2", imag(x), real(x))
    x = to_floating(x)
    return where(isnan(x), x, cast(x < 0, x.dtype) * math.pi)


@operator(*unary("isreal"), pointwise=True)
def isreal(x: Tensor) -> Tensor:
    return imag(x) == 0 if dtypes.is_complex(x.dtype) else full(x.shape, True, dtypes.BOOL)
