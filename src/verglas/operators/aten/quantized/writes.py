"""Giving a quantized tensor another shape, storage or grid, as `set_` and `out=` do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from verglas.errors import ProgramError, UnsupportedError, require
from verglas.operators import quantized, storage
from verglas.operators.aten.numerics import same_shape
from verglas.operators.aten.quantized.grids import per_tensor
from verglas.operators.autograd import is_lowering
from verglas.operators.overload import Operator, map_tensors
from verglas.operators.quantized import F, Quantized, rule
from verglas.operators.tensor import Tensor


def integers(value: Any) -> Any:
    return map_tensors(lambda x: x.values, value, Quantized)


def overwrite(target: Quantized, source: Quantized) -> Quantized:
    """The target takes the source's grid too. Its views keep their own, as in torch."""
    is_alike = (target.scale.ndim, target.zero.dtype) == (source.scale.ndim, source.zero.dtype)
    require(is_alike, "Quantized Copy only works with same qscheme")
    return _with_grid(target.holding(target.values.assign(source.values)), source)


def _with_grid(x: Quantized, source: Quantized) -> Quantized:
    is_alike = (x.axis, x.zero.dtype) == (source.axis, source.zero.dtype)
    if is_alike and same_shape(x.scale.shape, source.scale.shape):
        return Quantized(x.values, x.scale.assign(source.scale), x.zero.assign(source.zero), x.axis)
    if is_lowering():
        raise UnsupportedError("compiled code cannot give a quantized tensor other channels")
    scale, zero = x.scale.become(source.scale.copy()), x.zero.become(source.zero.copy())
    if moves := storage.MOVES.get():
        moves.note_axis(scale.numpy(), source.axis)
    return Quantized(x.values, scale, zero, source.axis)


def resized(out: Any, result: Any) -> Quantized:
    """An `out=` in the shape of its result."""
    is_alike = type(out) is type(result) and out.values.dtype == result.values.dtype
    require(is_alike, "`out` must have the quantized dtype of the result")
    return out.holding(out.values.resized(result.values.shape))  # type: ignore[no-any-return]


def _result_of(overload: Operator, arguments: Sequence[Any]) -> Any:
    assert overload.functional
    return quantized.adapted(overload.functional, arguments).function(*arguments)


def out_rule(names: str) -> Callable[[F], F]:
    return rule(" ".join(f"{name}.out" for name in names.split()))


@out_rule(
    "relu repeat flip clone constant_pad_nd channel_shuffle pixel_shuffle pixel_unshuffle "
    "fill masked_fill index_put avg_pool1d adaptive_avg_pool1d _adaptive_avg_pool2d "
    "_adaptive_avg_pool3d empty_like"
)
def _into(overload: Operator, *given: Any) -> Quantized:
    """`out` takes the result's shape and grid."""
    result = _result_of(overload, given[:-1])
    return overwrite(resized(given[-1], result), result)


@out_rule("index_select reflection_pad2d")
def _integers_into(overload: Operator, *given: Any) -> Quantized:
    """As in torch, `out` keeps its grid."""
    out = resized(given[-1], result := _result_of(overload, given[:-1]))
    return out.holding(out.values.assign(result.values))


@rule("resize_ resize_as_")
def _resize(overload: Operator, x: Quantized | Tensor, *arguments: Any) -> Any:
    if isinstance(x, Tensor):
        return overload.function(x, *integers(arguments))
    return per_tensor(x).holding(overload.function(x.values, *integers(arguments)))


@rule("set_")
def _set(overload: Operator, x: Quantized | Tensor, *arguments: Any) -> Any:
    """It keeps its grid."""
    if len(arguments) < 2:
        raise ProgramError("set_ of a quantized tensor needs an offset and sizes")
    values = overload.function(*integers((x, *arguments)))
    return x.holding(values) if isinstance(x, Quantized) else values


@rule("set_data")
def _set_data(_: Operator, x: Any, source: Any) -> None:
    require(type(x) is type(source), "set_data of a quantized and an ordinary tensor")
    _with_grid(x.holding(x.values.become(source.values)), source)
