"""Products of matrices and vectors."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.activations import gelu, relu
from verglas.operators.aten.arithmetic import scaled
from verglas.operators.aten.complex_numbers import conj
from verglas.operators.aten.numerics import require_same_dtype, same_shape, schemas
from verglas.operators.aten.reductions import total
from verglas.operators.autograd import flat
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import Order, Rule, as_made, elementwise_order, following
from verglas.operators.symbolic import least
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, concat, result_type

_PAIR = "Tensor self, Tensor other"
_FACTORS = "*, Scalar beta=1, Scalar alpha=1"


def _rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.reshape((math.prod(x.shape[:-1]), x.shape[-1]))


@operator(*schemas("matmul linalg_matmul", _PAIR))
def matmul(a: Tensor, b: Tensor) -> Tensor:
    require(a.ndim and b.ndim, "both arguments to matmul need at least one dimension")
    require(a.dtype != dtypes.BOOL, "matmul is not defined for bool")
    if b.ndim == 1:
        return matmul(a, b.unsqueeze(1)).reshape(a.shape[:-1])
    if b.ndim == 2:  # one tall product instead of a batch of short ones
        product = _rows(a) @ b
        return product if a.ndim == 2 else product.reshape((*a.shape[:-1], b.shape[1]))
    if a.ndim == 1:
        return (a.unsqueeze(0) @ b).reshape((*b.shape[:-2], b.shape[-1]))
    return a @ b


@operator("linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", widen=True)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    require(weight.ndim in (1, 2), "linear needs a weight with one or two dimensions")
    product = matmul(x, weight.transpose() if weight.ndim == 2 else weight)
    if bias is None:
        return product
    require_same_dtype("linear", x, bias)
    return _add_broadcast(product, bias)


def _add_broadcast(product: Tensor, addend: Tensor) -> Tensor:
    result = product + addend
    if (fits := same_shape(result.shape, product.shape)) is not True:
        require(fits, f"cannot expand {list(addend.shape)} to {list(product.shape)}")
    return result


def _ranked_product(name: str, ranks: tuple[int, int], a: Tensor, b: Tensor) -> Tensor:
    fits = (a.ndim, b.ndim) == ranks and a.shape[:-2] == b.shape[:-2]
    if not fits:
        require(False, f"{name} cannot multiply shapes {list(a.shape)} and {list(b.shape)}")
    return matmul(a, b)


mm = operator("mm(Tensor self, Tensor mat2) -> Tensor")(partial(_ranked_product, "mm", (2, 2)))
bmm = operator("bmm(Tensor self, Tensor mat2) -> Tensor")(partial(_ranked_product, "bmm", (3, 3)))
mv = operator("mv(Tensor self, Tensor vec) -> Tensor")(partial(_ranked_product, "mv", (2, 1)))
dot = operator("dot(Tensor self, Tensor tensor) -> Tensor")(partial(_ranked_product, "dot", (1, 1)))


@operator(*schemas("vdot", _PAIR))
def vdot(a: Tensor, b: Tensor) -> Tensor:
    return dot(conj(a), b)


@operator("linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor", widen=True)
def vecdot(a: Tensor, b: Tensor, dim: int) -> Tensor:
    require_same_dtype("vecdot", a, b)
    return total(conj(a) * b, dim)


@operator("_int_mm(Tensor self, Tensor mat2) -> Tensor")
def int_mm(a: Tensor, b: Tensor) -> Tensor:
    return mm(cast(a, dtypes.INT32), cast(b, dtypes.INT32))


@operator(*schemas("outer ger", "Tensor self, Tensor vec2"))
def outer(a: Tensor, b: Tensor) -> Tensor:
    require(a.ndim == b.ndim == 1, "outer needs two vectors")
    return a.unsqueeze(1) * b


def _add_product(
    multiply: Callable[[Tensor, Tensor], Tensor],
    x: Tensor,
    a: Tensor,
    b: Tensor,
    beta: Scalar,
    alpha: Scalar,
) -> Tensor:
    product = multiply(a, b)
    if multiply is outer:
        dtype = result_type(x, a, b)
        x, product = cast(x, dtype), cast(product, dtype)
    require_same_dtype("a matrix product", x, product)
    if beta == 0:  # not even NaN comes through
        return flat(scaled(product, alpha), x)
    return _add_broadcast(scaled(product, alpha), scaled(x, beta))


def _sum_order(result: Tensor, x: Tensor, *arguments: object) -> Order:
    """TorchScript splits a plain `addmm` into a product and an addition."""
    return elementwise_order(result.layout.shape, [x]) if arguments[2:] == (1, 1) else None


_ORDERS: dict[object, Rule] = {mm: _sum_order, outer: following(0)}
_ADDED: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "addmm(Tensor self, Tensor mat1, Tensor mat2": mm,
    "addmv(Tensor self, Tensor mat, Tensor vec": mv,
    "addr(Tensor self, Tensor vec1, Tensor vec2": outer,
    "baddbmm(Tensor self, Tensor batch1, Tensor batch2": bmm,
}
for _head, _multiply in _ADDED.items():
    operator(f"{_head}, {_FACTORS}) -> Tensor", widen=True, order=_ORDERS.get(_multiply))(
        partial(_add_product, _multiply)
    )


@operator(f"addbmm(Tensor self, Tensor batch1, Tensor batch2, {_FACTORS}) -> Tensor")
def addbmm(x: Tensor, a: Tensor, b: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    if x.dtype not in dtypes.HALVES or a.ndim != 3 or not a.shape[0]:
        return _add_product(lambda a, b: bmm(a, b).reduce("sum", [0]), x, a, b, beta, alpha)
    require_same_dtype("a matrix product", x, a, b)
    products = bmm(cast(a, dtypes.FLOAT32), cast(b, dtypes.FLOAT32))
    for batch in range(a.shape[0]):  # torch rounds after each
        wide, product = cast(x, dtypes.FLOAT32), products.select(0, batch)
        x = cast(
            _add_product(lambda p, _: p, wide, product, b, 1 if batch else beta, alpha), x.dtype
        )
    return x


@operator(
    f"_addmm_activation(Tensor self, Tensor mat1, Tensor mat2, {_FACTORS}, bool use_gelu=False)"
    " -> Tensor",
    widen=True,
)
def addmm_activation(
    x: Tensor, a: Tensor, b: Tensor, beta: Scalar, alpha: Scalar, use_gelu: bool
) -> Tensor:
    result = _add_product(mm, x, a, b, beta, alpha)
    return gelu(result) if use_gelu else relu(result)


@operator(
    "linalg_multi_dot(Tensor[] tensors) -> Tensor", "chain_matmul(Tensor[] matrices) -> Tensor"
)
def multi_dot(factors: list[Tensor]) -> Tensor:
    require(factors and all(x.ndim <= 2 for x in factors), "expected a list of matrices")
    return reduce(matmul, factors)


@operator(*schemas("kron", _PAIR), order=as_made)
def kron(a: Tensor, b: Tensor) -> Tensor:
    rank = max(a.ndim, b.ndim)
    blocks, inside = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = a.reshape([n for size in blocks for n in (size, 1)])
    b = b.reshape([n for size in inside for n in (1, size)])
    product = a * b
    product = product.owned(elementwise_order(product.layout.shape, [a, b]))
    return product.reshape([m * n for m, n in zip(blocks, inside, strict=True)])


@operator(
    f"cross({_PAIR}, int? dim=None) -> Tensor",
    f"linalg_cross({_PAIR}, *, int dim=-1) -> Tensor",
    widen=True,
)
def cross(a: Tensor, b: Tensor, dim: int | None) -> Tensor:
    require_same_dtype("cross", a, b)
    require(dim is not None or 3 in a.shape, "cross needs a dimension of size 3")
    axis = a.axis(a.shape.index(3) if dim is None else dim)
    fits = a.ndim == b.ndim > 0 and a.shape[axis] == b.shape[axis] == 3
    require(fits, "cross needs tensors of one rank with size 3 in the given dimension")
    u, v = ([x.narrow(axis, i, 1) for i in range(3)] for x in (a, b))
    return concat([u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2] for i in range(3)], axis)


@operator("trace(Tensor self) -> Tensor")
def trace(x: Tensor) -> Tensor:
    require(x.ndim == 2, "trace needs a matrix")
    return total(apply(p.Reindex((least(*x.shape),), ((1, 1),)), x))
