"""What a tensor tells about itself, and its elements as Python values."""

from __future__ import annotations

from functools import partial
from typing import Any

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.language import modes
from verglas.operators.aten.numerics import same_shape
from verglas.operators.aten.options import CONTIGUOUS, OVERFLOW, has_format
from verglas.operators.autograd import constant
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, result_type, where

_ELSEWHERE = "cuda ipu maia meta mkldnn mps mtia nested quantized sparse sparse_csr vulkan xla xpu"

query = partial(operator, reads_only_metadata=True)

query("prim::device(Tensor a) -> Device")(lambda _: modes.CPU)
query("prim::is_cpu(Tensor a) -> bool", "is_leaf(Tensor self) -> bool")(modes.always)
query(
    *(f"prim::is_{kind}(Tensor a) -> bool" for kind in _ELSEWHERE.split()),
    *(f"is_{kind}(Tensor self) -> bool" for kind in ("distributed", "inference")),
    "is_pinned(Tensor self, Device? device=None) -> bool",
    "prim::requires_grad(Tensor a) -> bool",
)(modes.never)
query("prim::name(Tensor a) -> str?")(modes.nothing)
query("get_device(Tensor self) -> int")(lambda x: -1)
query("prim::layout(Tensor a) -> Layout")(lambda x: 0)
query("dim(Tensor self) -> int", "dense_dim(Tensor self) -> int")(lambda x: x.ndim)
query("sparse_dim(Tensor self) -> int")(lambda x: 0)
query("numel(Tensor self) -> int", "sym_numel(Tensor self) -> int")(lambda x: x.size)
query("prim::dtype(Tensor a) -> int")(lambda x: dtypes.CODES[x.dtype])
query("prim::nbytes(Tensor a) -> int")(lambda x: x.size * x.dtype.itemsize)
query("is_floating_point(Tensor self) -> bool")(lambda x: dtypes.is_floating(x.dtype))
query("is_complex(Tensor self) -> bool")(lambda x: dtypes.is_complex(x.dtype))
query("is_signed(Tensor self) -> bool")(lambda x: x.dtype.kind not in "bu")
operator("is_same_size(Tensor self, Tensor other) -> bool")(
    lambda x, y: same_shape(x.shape, y.shape)
)


@query("element_size(Tensor self) -> int", "prim::itemsize(Tensor a) -> int")
def element_size(x: Tensor) -> int:
    return x.dtype.itemsize


@query(
    "size(Tensor self) -> int[]",
    "sym_size(Tensor self) -> int[]",
    "prim::shape(Tensor self) -> int[]",
)
def shape(x: Tensor) -> list[int]:
    return list(x.shape)


@query("size(Tensor self, int dim) -> int", "sym_size(Tensor self, int dim) -> int")
def size(x: Tensor, dim: int) -> int:
    require(x.shape, "Dimension specified, but the tensor has no dimensions")
    return x.shape[x.axis(dim)]


@query("len(Tensor t) -> int")
def length(x: Tensor) -> int:
    require(x.shape, "len() of a 0-d tensor")
    return x.shape[0]


@query(
    "is_contiguous(Tensor self) -> bool",
    "is_contiguous(Tensor self, MemoryFormat memory_format) -> bool",
    sees_strides=True,
)
def is_contiguous(x: Tensor, memory_format: int = CONTIGUOUS) -> bool:
    return has_format(x, memory_format)


@operator(*(f"{x}stride(Tensor self, int dim) -> int" for x in ("", "sym_")), native=False)
def stride(x: Tensor, dim: int) -> int:
    step, axis = x.strides[dim], x.axis(dim)
    # An axis of size 1 may have any stride, and numpy and torch agree only on the dense one.
    dense = x.shape[axis + 1] * x.strides[axis + 1] if axis + 1 < x.ndim else 1
    if step < 0 or not x.size or (x.shape[axis] == 1 and step != dense):
        raise UnsupportedError("the stride of an empty, reversed or single-element axis is unknown")
    return step


@operator(*(f"{x}stride(Tensor self) -> int[]" for x in ("", "sym_")), native=False)
def strides(x: Tensor) -> list[int]:
    return [stride(x, axis) for axis in range(x.ndim)]


@operator("storage_offset(Tensor self) -> int", native=False)
def storage_offset(x: Tensor) -> int:
    if Tensor(constant(x).numpy()).may_start_inside:
        raise UnsupportedError("where a view starts in its storage is unknown")
    return 0


@operator(
    "result_type(Tensor tensor, Tensor other) -> ScalarType",
    "result_type(Tensor tensor, Scalar other) -> ScalarType",
    "result_type(Scalar scalar, Tensor tensor) -> ScalarType",
    "result_type(Scalar scalar1, Scalar scalar2) -> ScalarType",
)
def result_code(a: Operand, b: Operand) -> int:
    return dtypes.CODES[result_type(a, b)]


@operator("promote_types(ScalarType type1, ScalarType type2) -> ScalarType")
def promote_codes(a: int, b: int) -> int:
    return dtypes.CODES[dtypes.promote_types(dtypes.from_code(a), dtypes.from_code(b))]


@operator("can_cast(ScalarType from_, ScalarType to) -> bool")
def can_cast(source: int, target: int) -> bool:
    return dtypes.category(dtypes.from_code(source)) <= dtypes.category(dtypes.from_code(target))


@operator("item(Tensor self) -> Scalar", "_local_scalar_dense(Tensor self) -> Scalar")
def item(x: Tensor) -> Any:
    require(x.size == 1, f"a Tensor with {x.size} elements cannot be converted to Scalar")
    return x.item()


operator("Bool(Tensor a) -> bool", "is_nonzero(Tensor self) -> bool")(Tensor.truth)


def _real(x: Tensor, wanted: str) -> Tensor:
    if dtypes.is_complex(x.dtype):
        require(not item(x).imag, OVERFLOW.format(wanted))
    return cast(x, dtypes.FLOAT64)


@operator("Float(Tensor a) -> float")
def to_float(x: Tensor) -> Any:
    return item(_real(x, "double"))


@operator("Int(Tensor a) -> int")
def to_int(x: Tensor) -> Any:
    if dtypes.is_integral(x.dtype):
        return item(x) + 0
    x = _real(x, "int64_t")
    require(item((x >= -(2.0**63)) & (x <= 2.0**63)), OVERFLOW.format("int64_t"))
    return item(where(x < 2.0**63, cast(x, dtypes.INT64), -(2**63)))  # as x86 converts


@operator("ScalarImplicit(Tensor a) -> Scalar")
def implicit_scalar(x: Tensor) -> Any:
    require(not x.shape, "Cannot input a tensor of dimension other than 0 as a scalar argument")
    return item(x)


@operator("IntImplicit(Tensor a) -> int")
def implicit_int(x: Tensor) -> Any:
    integer = dtypes.category(x.dtype) == 1
    require(integer, f"Cannot input a tensor of type {x.dtype} as an integral argument")
    return implicit_scalar(x)


@operator("FloatImplicit(Tensor a) -> float")
def implicit_float(x: Tensor) -> Any:
    implicit_scalar(x)
    return to_float(x)


@operator("ComplexImplicit(Tensor a) -> complex", native=False)
def implicit_complex(x: Tensor) -> complex:
    return complex(implicit_scalar(x))


@operator(
    "Complex(Tensor a, Tensor b) -> complex",
    *(f"Complex(Tensor x, {other} y) -> complex" for other in ("float", "int", "bool")),
    *(f"Complex({other} x, Tensor y) -> complex" for other in ("float", "int", "bool")),
    native=False,
)
def to_complex(*parts: Any) -> complex:
    return complex(*(to_float(part) if isinstance(part, Tensor) else part for part in parts))


@operator("prim::tolist(Tensor self, int dim, int element) -> Any")
def to_list(x: Tensor, depth: int, element: int) -> Any:
    """`element` is the type that the model expects: 0 int, 1 float, 2 bool or 3 complex."""
    wanted = (dtypes.INT64, dtypes.FLOAT64, dtypes.BOOL, dtypes.COMPLEX128)[element]
    require(
        x.dtype in (wanted, {1: dtypes.FLOAT32, 3: dtypes.COMPLEX64}.get(element, wanted)),
        "Output annotation element type and runtime tensor element type must match for tolist()",
    )
    require(
        x.ndim == depth,
        "Output annotation list dimension and runtime tensor dimension must match for tolist()",
    )
    return cast(x, wanted).tolist()


@operator("_tensor_to_list(Tensor self) -> int[]")
def to_int_list(x: Tensor) -> Any:
    return to_list(cast(x, dtypes.INT64), 1, 0)


@operator(
    "_assert_async(Tensor self) -> ()",
    "_assert_async(Tensor self, str assert_msg) -> ()",
    native=False,
    effect=True,
)
def assert_nonzero(x: Tensor, message: str = "Expected a nonzero value, but got zero") -> None:
    require(x, message)
