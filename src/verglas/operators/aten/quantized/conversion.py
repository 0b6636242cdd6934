"""Making quantized tensors, asking about them, and turning them into ordinary ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from verglas.errors import require
from verglas.operators import dtypes, quantized
from verglas.operators.aten.numerics import checked
from verglas.operators.aten.options import PLACEMENT, axis_order
from verglas.operators.aten.quantized import grids
from verglas.operators.aten.quantized.grids import (
    along,
    dequantize,
    double,
    on_grid,
    per_tensor,
    single,
    sole_element,
    static_operator,
    storage_of,
)
from verglas.operators.dtypes import FLOAT32, INT64, DType
from verglas.operators.layout import in_format
from verglas.operators.overload import Operator
from verglas.operators.quantized import Quantized, rule
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, full

_OUT_OF_RANGE = "zero_point is out of the range of the quantized dtype"
_PER_TENSOR, _PER_CHANNEL, _PER_CHANNEL_IN_FLOATS = 0, 1, 4


def _require_floats(x: Tensor) -> None:
    require(x.dtype == FLOAT32, f"only float32 can be quantized, not {x.dtype}")


def _in_range(zero: Tensor, dtype: DType) -> Tensor:
    low, high = grids.limits(dtype)
    return checked(zero, (zero >= low) & (zero <= high), _OUT_OF_RANGE)


@static_operator(
    "quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor",
    "quantize_per_tensor(Tensor self, Tensor scale, Tensor zero_point, ScalarType dtype) -> Tensor",
    quantized=(),
    order=in_format,
)
def quantize_per_tensor(x: Tensor, scale: Operand, zero: Operand, code: int) -> Quantized:
    _require_floats(x)
    dtype = storage_of(code)
    return grids.quantize(
        x, sole_element(scale), _in_range(cast(sole_element(zero), INT64), dtype), dtype
    )


@operator(
    "quantize_per_tensor(Tensor[] tensors, Tensor scales, Tensor zero_points, ScalarType dtype)"
    " -> Tensor[]",
    quantized=(),
)
def quantize_each(tensors: list[Tensor], scales: Tensor, zeros: Tensor, code: int) -> list[Any]:
    return [
        quantize_per_tensor(x, scales.select(0, at), zeros.select(0, at), code)
        for at, x in enumerate(tensors)
    ]


@operator(
    "quantize_per_tensor_dynamic(Tensor self, ScalarType dtype, bool reduce_range) -> Tensor",
    quantized=(),
)
def quantize_dynamic(x: Tensor, code: int, reduce_range: bool) -> Quantized | Tensor:
    if code == dtypes.CODES[dtypes.FLOAT16]:
        return cast(x, dtypes.FLOAT16)
    _require_floats(x)
    dtype = storage_of(code)
    require(dtype.itemsize == 1, "dynamic quantization gives quint8, qint8 or float16")
    return grids.quantize(x, *grids.fitting_grid(x, dtype, reduce_range), dtype)


@operator("_choose_qparams_per_tensor(Tensor self, bool reduce_range=False) -> (float, int)")
def choose_grid(x: Tensor, reduce_range: bool) -> tuple[Any, Any]:
    scale, zero = grids.fitting_grid(single(x), dtypes.UINT8, reduce_range)
    return scale.item(), cast(zero, INT64).item()


def _per_channel(values: Tensor, scales: Tensor, zeros: Tensor, axis: int) -> Quantized:
    require(0 <= axis < values.ndim, f"the channel axis {axis} is out of range")
    fits = scales.ndim == zeros.ndim == 1 and scales.size == zeros.size == values.shape[axis]
    require(fits, "expected one scale and one zero point for each channel")
    require(dtypes.is_floating(scales.dtype), "the scales must be floats")
    if dtypes.is_floating(zeros.dtype):
        return Quantized(values, single(scales), single(zeros), axis)
    return Quantized(values, double(scales), cast(zeros, INT64), axis)


@operator(
    "quantize_per_channel(Tensor self, Tensor scales, Tensor zero_points, int axis, "
    "ScalarType dtype) -> Tensor",
    quantized=(),
    order=in_format,
)
def quantize_per_channel(
    x: Tensor, scales: Tensor, zeros: Tensor, axis: int, code: int
) -> Quantized:
    _require_floats(x)
    dtype, grid = storage_of(code), _per_channel(x, scales, zeros, axis)
    scale, zero = (along(y, axis, x.ndim) for y in (grid.scale, _in_range(grid.zero, dtype)))
    inverse = 1 / (single(scale) if zero.dtype == INT64 else scale + (scale == 0))
    return grid.holding(grids.closest(x * inverse + single(zero), dtype))


def _integers(x: Tensor) -> Tensor:
    require(x.dtype in quantized.CODES, f"a quantized tensor cannot hold {x.dtype}")
    return x


@static_operator(
    "_make_per_tensor_quantized_tensor(Tensor self, float scale, int zero_point) -> Tensor",
    quantized=(),
    order=in_format,
)
def make_per_tensor(values: Tensor, scale: Operand, zero: int) -> Quantized:
    return on_grid(_integers(values), scale, zero)


@operator(
    "_make_per_channel_quantized_tensor(Tensor self, Tensor scale, Tensor zero_point, int axis)"
    " -> Tensor",
    quantized=(),
)
def make_per_channel(values: Tensor, scales: Tensor, zeros: Tensor, axis: int) -> Quantized:
    return _per_channel(_integers(values), scales, zeros, axis)


@static_operator(
    f"_empty_affine_quantized(int[] size, *, ScalarType? dtype=None, {PLACEMENT}, float scale=1., "
    "int zero_point=0, MemoryFormat? memory_format=0) -> Tensor",
    quantized=(),
    order=lambda result, *arguments: axis_order(result, arguments[-1]),
)
def empty_per_tensor(shape: Sequence[int], code: int | None, *options: Any) -> Quantized:
    return on_grid(full(shape, 0, storage_of(code or 0)), *options[3:5])


operator("dequantize(Tensor(a) self) -> Tensor(a)", order=in_format)(single)
operator("dequantize(Tensor[] tensors) -> Tensor[]")(lambda tensors: [*map(single, tensors)])


@rule("dequantize")
def _dequantize(_: Operator, given: Any) -> Any:
    if isinstance(given, list):
        return [_dequantize(_, x) for x in given]
    return dequantize(given) if isinstance(given, Quantized) else single(given)


def _channels(x: Quantized) -> Quantized:
    require(x.axis is not None, "expected a tensor that is quantized per channel")
    return x


@operator("qscheme(Tensor self) -> QScheme", quantized=(0,))
def scheme(x: Quantized) -> int:
    if x.axis is None:
        return _PER_TENSOR
    return _PER_CHANNEL if x.zero.dtype == INT64 else _PER_CHANNEL_IN_FLOATS


operator("int_repr(Tensor self) -> Tensor", quantized=(0,), order=in_format)(lambda x: x.values)
for _schema, _answer in {
    "q_scale(Tensor self) -> float": lambda x: per_tensor(x).scale.item(),
    "q_zero_point(Tensor self) -> int": lambda x: per_tensor(x).zero.item(),
    "q_per_channel_axis(Tensor self) -> int": lambda x: _channels(x).axis,
    "q_per_channel_scales(Tensor self) -> Tensor": lambda x: _channels(x).scale.copy(),
    "q_per_channel_zero_points(Tensor self) -> Tensor": lambda x: _channels(x).zero.copy(),
}.items():
    operator(_schema, quantized=(0,))(_answer)

rule("prim::is_quantized")(lambda *_: True)
rule("prim::dtype")(lambda _, x: quantized.CODES[x.values.dtype])


@rule("item Float Int Bool is_nonzero ScalarImplicit FloatImplicit")
def _number_in(overload: Operator, x: Quantized) -> Any:
    return overload.function(dequantize(x))
