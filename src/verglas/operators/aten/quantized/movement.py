"""Operators that only move or choose elements, and so work on the integers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators import quantized
from verglas.operators.aten.nn.pooling import max_pool
from verglas.operators.aten.nn.spatial import image_order, spatial_operator
from verglas.operators.aten.numerics import maximum
from verglas.operators.aten.options import CONTIGUOUS, PRESERVE
from verglas.operators.aten.quantized.grids import (
    dequantize,
    per_tensor,
    quantize_like,
)
from verglas.operators.aten.quantized.writes import integers, overwrite
from verglas.operators.layout import in_format, row_major
from verglas.operators.overload import Operator, map_tensors
from verglas.operators.quantized import Quantized, refusal, rule
from verglas.operators.tensor import Operand, Tensor


def sole(overload: Operator, arguments: Sequence[Any]) -> Quantized:
    """The first argument, which must be the only quantized one."""
    x, *others = arguments
    flat = (y for other in others for y in (other if isinstance(other, list) else [other]))
    if not isinstance(x, Quantized) or any(isinstance(y, Quantized) for y in flat):
        raise refusal(overload.schema.name)
    return x


def uniform(overload: Operator, arguments: Sequence[Any]) -> Quantized:
    x = sole(overload, arguments)
    if x.axis is not None:
        raise refusal(overload.schema.name, "a tensor that is quantized per channel")
    return x


@rule(
    "size sym_size dim numel sym_numel len stride storage_offset element_size is_contiguous "
    "is_floating_point is_complex is_same_size get_device is_leaf is_conj is_neg prim::shape "
    "prim::device prim::layout prim::nbytes prim::itemsize prim::requires_grad prim::is_cpu "
    "prim::is_cuda prim::is_meta prim::is_mkldnn prim::is_mps prim::is_nested prim::is_sparse "
    "_shape_as_tensor"
)
def _metadata(overload: Operator, *arguments: Any) -> Any:
    return overload.function(*integers(arguments))


@rule("contiguous detach detach_ alias data prim::data cpu resolve_conj resolve_neg")
def _same_shape(overload: Operator, x: Quantized, *arguments: Any) -> Quantized:
    return x.holding(overload.function(x.values, *arguments))


@rule("clone")
def _clone(overload: Operator, x: Quantized, memory_format: int | None) -> Quantized:
    if memory_format == PRESERVE:
        return x.holding(x.values.copy(in_format(x.values, x.values)))
    return x.holding(overload.function(x.values, memory_format or CONTIGUOUS))


@rule("type_as")
def _type_as(_: Operator, x: Quantized | Tensor, other: Quantized | Tensor) -> Quantized:
    if isinstance(x, Tensor) or isinstance(other, Tensor) or x.values.dtype != other.values.dtype:
        raise refusal("changing the dtype")
    return x


@rule("to")
def _to(overload: Operator, *arguments: Any) -> Quantized:
    x, names = sole(overload, arguments), [p.name for p in overload.schema.parameters]
    given = dict(zip(names, integers(arguments), strict=True))
    if "other" in given or given.get("dtype") not in (None, quantized.CODES[x.values.dtype]):
        raise refusal("changing the dtype")
    return x.holding(overload.function(*(None if k == "dtype" else v for k, v in given.items())))


@rule(
    "permute transpose t numpy_T mT swapaxes swapdims movedim moveaxis expand broadcast_to "
    "as_strided unfold diagonal flip roll repeat tile "
    "index index_select channel_shuffle empty_like max_pool2d max_pool3d "
    "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
    "_upsample_nearest_exact2d _upsample_nearest_exact3d "
    "repeat_interleave sort topk"
)
def moved(overload: Operator, *arguments: Any) -> Any:
    """Any results after the first are indices."""
    x = uniform(overload, arguments)
    result = overload.function(x.values, *arguments[1:])
    if len(overload.schema.results) > 1:
        return x.holding(result[0]), *result[1:]
    if isinstance(result, Tensor) and result.dtype != x.values.dtype:
        raise refusal("changing the dtype")
    return map_tensors(x.holding, result)


@rule("max min")
def _extreme(overload: Operator, *arguments: Any) -> Any:
    if overload.pointwise:  # of two tensors
        raise refusal(overload.schema.name)
    return moved(overload, *arguments)


rule("reflection_pad1d reflection_pad2d pixel_shuffle pixel_unshuffle", order=row_major)(moved)
rule("max_pool1d", order=partial(image_order, 1))(moved)


@rule("dropout dropout_ feature_dropout feature_dropout_ alpha_dropout feature_alpha_dropout")
def _dropout(overload: Operator, x: Quantized, rate: float, train: bool) -> Quantized:
    if train and rate:
        raise refusal(f"{overload.schema.name} in training")
    return x


def _filler(value: Operand | Quantized, like: Quantized) -> Tensor:
    return quantize_like(dequantize(value) if isinstance(value, Quantized) else value, like).values


@rule("constant_pad_nd fill fill_ masked_fill masked_fill_")
def _filled(overload: Operator, x: Any, *arguments: Any) -> Any:
    *others, value = arguments
    return moved(overload, x, *others, _filler(value, uniform(overload, [x])))


@rule("pad", order=lambda result, x, *rest: in_format(result, x) if rest[1] == "constant" else None)
def _pad(overload: Operator, x: Quantized, amounts: list[int], mode: str, value: Any) -> Any:
    if mode == "constant":
        value = _filler(0 if value is None else value, x)
    return moved(overload, x, amounts, mode, value)


@rule("index_put index_put_")
def _index_put(overload: Operator, x: Any, indices: Any, value: Any, accumulate: bool) -> Any:
    if accumulate:
        raise refusal("accumulating into elements")
    return moved(overload, x, indices, _filler(value, uniform(overload, [x])), False)


@rule("copy_")
def _copy(overload: Operator, x: Any, source: Any, *_: object) -> Quantized:
    require(isinstance(x, Quantized), "a quantized tensor cannot be copied to an ordinary one")
    if isinstance(source, Quantized):
        require(x.values.dtype == source.values.dtype, "the quantized dtypes must be the same")
        return overwrite(uniform(overload, [x]), uniform(overload, [source]))
    x.values.assign(_filler(source, uniform(overload, [x])))
    return x  # type: ignore[no-any-return]


def relu(x: Quantized) -> Quantized:
    return x.holding(maximum(x.values, per_tensor(x).zero, dtype=x.values.dtype))


@spatial_operator(
    "quantized_max_pool{n}d(Tensor self, int[{n}] kernel_size, int[{n}] stride=[], "
    "int[{n}] padding=0, int[{n}] dilation=1, bool ceil_mode=False) -> Tensor",
    quantized=(0,),
    order=image_order,
)
@spatial_operator(
    "quantized::max_pool{n}d(Tensor qx, int[] kernel_size, int[] stride, int[] padding, "
    "int[] dilation, bool ceil_mode) -> Tensor",
    ranks=(1, 2),
    quantized=(0,),
    order=image_order,
)
def pool_greatest(rank: int, x: Quantized, *window: Any) -> Quantized:
    return x.holding(max_pool(rank, per_tensor(x).values, *window))
