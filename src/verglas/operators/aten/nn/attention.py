"""Scaled dot-product attention, and the fused inference paths of `nn.Transformer` layers."""

from __future__ import annotations

import math
from typing import Any

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.activations import gelu, relu
from verglas.operators.aten.matmul import linear
from verglas.operators.aten.nn import ragged
from verglas.operators.aten.nn.dropout import dropout
from verglas.operators.aten.nn.normalization import layer_norm
from verglas.operators.aten.nn.tiling import Tile, in_tiles
from verglas.operators.aten.numerics import exp, maximum, sqrt, widened
from verglas.operators.aten.softmax import logsumexp, softmax
from verglas.operators.layout import Order, like_input, preserved_order, row_major
from verglas.operators.symbolic import greatest
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, iota, where

_PROJECTIONS = "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias"
_KEY_PADDING = 1
"""The `mask_type` of a `[batch, keys]` mask. Other masks broadcast to the scores as they are."""


def _share_heads(x: Tensor, heads: int) -> Tensor:
    *batch, groups, length, features = x.shape
    require(heads % groups == 0, "the key and value heads must divide the query heads")
    repeated = x.unsqueeze(-3).expand((*batch, groups, heads // groups, length, features))
    return repeated.reshape((*batch, heads, length, features))


def _scores(query: Tensor, key: Tensor, scale: Operand | None = None) -> Tensor:
    features = cast(greatest(query.shape[-1], 1), dtypes.FLOAT64)
    return (query @ key.transpose()) * (1 / sqrt(features) if scale is None else scale)


def _masked(scores: Tensor, mask: Tensor | None, is_causal: bool, first_query: int) -> Tensor:
    if mask is not None:
        bias = where(mask, 0.0, -math.inf) if mask.dtype == dtypes.BOOL else mask
        scores = scores + cast(bias, scores.dtype)
    if is_causal:
        last_visible = iota(scores.shape[-2], 0, 2) + first_query
        scores = where(iota(scores.shape[-1], 1, 2) <= last_visible, scores, -math.inf)
    return scores


def _attended_order(
    _: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, *options: Any
) -> Order:
    """That of the query where torch's fused kernel applies. Otherwise it comes from a product."""
    dropout_rate, *_others, grouped = options
    if (order := preserved_order(query)) is None or dropout_rate != 0:
        return None
    if mask is not None and mask.ndim not in (2, 4):
        return None
    if not all(x.ndim == 4 and x.strides[-1] == 1 for x in (query, key, value)):
        return None
    # The batches and heads are equal or 1, which is never symbolic, so no guard is needed.
    q, k, v = (x.layout.shape for x in (query, key, value))
    fits = q[0] == k[0] == v[0] and k[1] == v[1] and (grouped or q[1] == k[1])
    return order if fits and query.shape[-1] == value.shape[-1] else None


@operator(
    "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
    "float dropout_p=0., bool is_causal=False, *, float? scale=None, bool enable_gqa=False)"
    " -> Tensor",
    widen=True,
    effect=True,
    effects_if="dropout_p",
    order=_attended_order,
    operands=("scale",),
)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout_rate: float,
    is_causal: bool,
    scale: Operand | None,
    grouped: bool,
) -> Tensor:
    require(min(query.ndim, key.ndim, value.ndim) >= 2 + grouped, "too few dimensions to attend")
    if grouped:
        key, value = (_share_heads(x, query.shape[-3]) for x in (key, value))
    is_plain = mask is None or mask.dtype == dtypes.BOOL or dtypes.is_floating(mask.dtype)
    require(is_plain, "attn_mask must be bool or floating point")

    def attend(tile: Tile) -> Tensor:
        scores = _scores(tile.of(query), tile.of(key, has_queries=False), scale)
        scores = _masked(
            scores, None if mask is None else tile.of(mask), is_causal, tile.first_query
        )
        # Unlike softmax, this gives zeros for a query that may see no key.
        peak = scores.reduce("max", [-1], keep=True)
        weights = exp(scores - where(peak == -math.inf, 0, peak))
        total = maximum(weights.reduce("sum", [-1], keep=True), 1)
        return (dropout(weights, dropout_rate, True) @ tile.of(value, has_queries=False)) / total

    shapes = (*query.shape[:-1], 1), (*key.shape[:-2], 1, key.shape[-2]), (*value.shape[:-2], 1, 1)
    whole = p.broadcast_shapes(*shapes, () if mask is None else mask.shape)
    # Tiles would draw their random numbers in another order than torch does.
    return attend(Tile(whole, {})) if dropout_rate else in_tiles(whole, value, attend)


@operator(
    "_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, "
    "float dropout_p=0., bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None)"
    " -> (Tensor output, Tensor logsumexp)",
    order=(like_input, row_major),
)
def flash_attention(
    query: Tensor, key: Tensor, value: Tensor, rate: float, is_causal: bool, *options: Any
) -> tuple[Tensor, Tensor]:
    require(query.ndim == 4 and rate == 0, "flash attention takes 4-D inputs, and no dropout")
    (mask, scale), dtype = options, query.dtype
    query, key, value = map(widened, (query, key, value))
    result = scaled_dot_product_attention(query, key, value, mask, 0.0, is_causal, scale, True)
    scores = _masked(_scores(query, _share_heads(key, query.shape[1]), scale), mask, is_causal, 0)
    total = logsumexp(scores, [-1], False)
    return cast(result, dtype), where(total == -math.inf, 0, total)


@operator(
    "_scaled_dot_product_attention_math(Tensor query, Tensor key, Tensor value, "
    "Tensor? attn_mask=None, float dropout_p=0., bool is_causal=False, Tensor? dropout_mask=None, "
    "*, float? scale=None, bool enable_gqa=False) -> (Tensor, Tensor)",
    widen=True,
    effect=True,
    effects_if="dropout_p",
)
def attention_and_weights(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, rate: float, *options: Any
) -> tuple[Tensor, Tensor]:
    is_causal, kept, scale, grouped = options
    if kept is not None:
        raise UnsupportedError("a dropout_mask, which only torch's tests give, is not supported")
    if grouped:
        key, value = (_share_heads(x, query.shape[-3]) for x in (key, value))
    # Here even a bool mask is added.
    bias = None if mask is None else cast(mask, query.dtype)
    scores = _masked(_scores(query, key, scale), bias, is_causal, 0)
    is_blind = scores.reduce("max", [-1], keep=True) == -math.inf
    weights = dropout(where(is_blind, 0, softmax(scores, -1, None)), rate, True)
    return weights @ value, weights


def _attend(
    inputs: tuple[Tensor, Tensor, Tensor],
    heads: int,
    projections: list[Tensor],
    mask: Tensor | None,
    mask_type: int | None,
    need_weights: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Multi-head attention over `[batch, length, features]`, and perhaps each head's weights."""
    in_weight, in_bias, out_weight, out_bias = projections
    shape = inputs[0].shape
    require(len(shape) == 3 and all(x.shape == shape for x in inputs), "expected equal 3-D shapes")
    batch, length, width = shape
    require(width % heads == 0, "`embed_dim` must divide evenly by `num_heads`")

    def project(part: int) -> Tensor:
        weight, bias = (x.narrow(0, part * width, width) for x in (in_weight, in_bias))
        projected = linear(inputs[part], weight, bias)
        return projected.reshape((batch, length, heads, width // heads)).transpose(1, 2)

    query, key, value = map(project, range(3))
    if mask is not None and mask_type == _KEY_PADDING and mask.ndim == 2:
        mask = mask.reshape((batch, 1, 1, length))

    def weigh(tile: Tile) -> Tensor:
        scores = _scores(tile.of(query), tile.of(key, has_queries=False))
        if mask is not None:
            # The fused kernel does not add a float mask: it hides whatever is not zero.
            scores = where(cast(tile.of(mask), dtypes.BOOL), -math.inf, scores)
        return softmax(scores, -1, None)

    whole = (batch, heads, length, length)
    if need_weights:
        weights = weigh(Tile(whole, {}))
        mixed = weights @ value
    else:
        weights = None  # stands for an undefined tensor, which nothing may read
        mixed = in_tiles(whole, value, lambda tile: weigh(tile) @ tile.of(value, has_queries=False))
    return linear(mixed.transpose(1, 2).reshape(shape), out_weight, out_bias), weights


@operator(
    "_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, "
    f"int num_head, {_PROJECTIONS}, Tensor? mask=None, bool need_weights=True, "
    "bool average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor)",
    widen=True,
)
def multi_head_attention(
    query: Tensor, key: Tensor, value: Tensor, width: int, heads: int, *arguments: Any
) -> tuple[Tensor, Tensor | None]:
    *projections, mask, need_weights, average, mask_type = arguments
    if ragged.is_ragged(query, width):
        raise UnsupportedError("nested tensors are supported only inside nn.TransformerEncoder")
    inputs = query, key, value
    result, weights = _attend(inputs, heads, projections, mask, mask_type, need_weights)
    return result, weights.reduce(
        "sum", [1]
    ) / heads if average and weights is not None else weights


@operator(
    f"_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, {_PROJECTIONS}, "
    "bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, Tensor norm_bias_1, "
    "Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, "
    "Tensor ffn_weight_2, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> Tensor",
    widen=True,
)
def encoder_layer(x: Tensor, width: int, heads: int, *arguments: Any) -> Tensor:
    *projections, use_gelu, norm_first, eps = arguments[:7]
    gain1, shift1, gain2, shift2, weight1, bias1, weight2, bias2, mask, mask_type = arguments[7:]
    padding = None
    if ragged.is_ragged(x, width):
        x, padding = ragged.split(x)
        mask, mask_type = padding, _KEY_PADDING

    def attend(x: Tensor) -> Tensor:
        return _attend((x, x, x), heads, projections, mask, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = linear(x, weight1, bias1)
        return linear(gelu(hidden, "none") if use_gelu else relu(hidden), weight2, bias2)

    for block, gain, shift in ((attend, gain1, shift1), (feed_forward, gain2, shift2)):
        if norm_first:
            x = x + block(layer_norm(x, [width], gain, shift, eps))
        else:
            x = layer_norm(x + block(x), [width], gain, shift, eps)
    return x if padding is None else ragged.join(x, padding)
