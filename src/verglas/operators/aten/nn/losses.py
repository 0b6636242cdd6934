"""Losses that compare tensors element by element, or by the distance between their rows."""

from __future__ import annotations

import math

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import magnitude
from verglas.operators.aten.distances import pairwise_distance
from verglas.operators.aten.numerics import (
    checked,
    exp,
    log,
    log1p,
    maximum,
    minimum,
    sqrt,
    widened,
)
from verglas.operators.layout import following, like_input
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, floating_type, where

NONE, MEAN, SUM = range(3)
_PAIR = "Tensor self, Tensor target"


def reduced(losses: Tensor, reduction: int) -> Tensor:
    if reduction == NONE:
        return losses
    total = widened(losses).reduce("sum")
    return (
        cast(total / losses.size, floating_type(losses))
        if reduction == MEAN
        else cast(total, losses.dtype)
    )


def hinge(x: Tensor) -> Tensor:
    return maximum(x, 0)


def weighted(x: Tensor, weight: Operand | None) -> Tensor:
    return x if weight is None else x * weight


@operator(f"l1_loss({_PAIR}, int reduction=1) -> Tensor", widen=True, pointwise=True)
def l1_loss(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return reduced(magnitude(x - target), reduction)


@operator(f"mse_loss({_PAIR}, int reduction=1) -> Tensor", widen=True, pointwise=True)
def mse_loss(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    error = x - target
    return reduced(error * error, reduction)


@operator(
    f"smooth_l1_loss({_PAIR}, int reduction=1, float beta=1.) -> Tensor", widen=True, pointwise=True
)
def smooth_l1_loss(x: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    require(beta >= 0, "smooth_l1_loss does not support negative values for beta")
    error = abs(x - target)
    return reduced(where(error < beta, 0.5 * error * error / beta, error - 0.5 * beta), reduction)


@operator(
    f"huber_loss({_PAIR}, int reduction=1, float delta=1.) -> Tensor", widen=True, order=like_input
)
def huber_loss(x: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    require(delta > 0, "huber_loss does not support non-positive values for delta")
    return smooth_l1_loss(x, target, reduction, delta) * delta


@operator(
    f"binary_cross_entropy({_PAIR}, Tensor? weight=None, int reduction=1) -> Tensor",
    widen=True,
    order=like_input,
)
def binary_cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> Tensor:
    target = target.reshape(x.shape)
    inside = (x >= 0) & (x <= 1) & (target >= 0) & (target <= 1)
    x = checked(x, inside, "all elements of input and target should be between 0 and 1")
    yes, no = (maximum(term, -100) for term in (log(x), log1p(-x)))
    return reduced(weighted((target - 1) * no - target * yes, weight), reduction)


@operator(
    f"binary_cross_entropy_with_logits({_PAIR}, Tensor? weight=None, Tensor? pos_weight=None, "
    "int reduction=1) -> Tensor",
    widen=True,
    order=following(1),
)
def binary_cross_entropy_with_logits(
    x: Tensor, target: Tensor, weight: Tensor | None, positive: Tensor | None, reduction: int
) -> Tensor:
    surprise = hinge(-x) + log1p(exp(-abs(x)))
    if positive is not None:
        surprise = surprise * ((positive - 1) * target + 1)
    return cast(reduced(weighted((1 - target) * x + surprise, weight), reduction), target.dtype)


@operator(
    f"kl_div({_PAIR}, int reduction=1, *, bool log_target=False) -> Tensor",
    widen=True,
    order=following(1, 0),
)
def kl_divergence(x: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    if log_target:
        return reduced(exp(target) * (target - x), reduction)
    return reduced(where(target == 0, 0, target * log(target)) - target * x, reduction)


@operator(
    "poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, "
    "int reduction) -> Tensor",
    widen=True,
    pointwise=True,
)
def poisson_nll_loss(
    x: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int
) -> Tensor:
    rate, log_rate = (exp(x), x) if log_input else (x, log(x + eps))
    losses = rate - target * log_rate
    if full:
        stirling = target * log(target) - target
        stirling = stirling + 0.5 * log(2 * math.pi * target)
        losses = losses + where(target <= 1, 0, stirling)
    return reduced(losses, reduction)


@operator(f"soft_margin_loss({_PAIR}, int reduction=1) -> Tensor", order=like_input)
def soft_margin_loss(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return reduced(log1p(exp(-x * cast(target, x.dtype))), reduction)


@operator(
    f"hinge_embedding_loss({_PAIR}, float margin=1., int reduction=1) -> Tensor",
    widen=True,
    order=following(1, 0),
)
def hinge_embedding_loss(x: Tensor, target: Tensor, margin: float, reduction: int) -> Tensor:
    return reduced(where(target != 1, hinge(margin - x), 0) + where(target != -1, x, 0), reduction)


_SIAMESE = "Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1"


@operator(f"margin_ranking_loss({_SIAMESE}) -> Tensor", widen=True, order=following(2, 0, 1))
def margin_ranking_loss(
    a: Tensor, b: Tensor, target: Tensor, margin: float, reduction: int
) -> Tensor:
    return reduced(hinge(-target * (a - b) + margin), reduction)


@operator(f"cosine_embedding_loss({_SIAMESE}) -> Tensor")
def cosine_embedding_loss(
    a: Tensor, b: Tensor, target: Tensor, margin: float, reduction: int
) -> Tensor:
    require(a.ndim == b.ndim == target.ndim + 1 <= 2, "expected a target for each pair of rows")
    dot, a_squared, b_squared = (_row_sum(x * y) for x, y in ((a, b), (a, a), (b, b)))
    cosine = dot / sqrt((a_squared + 1e-12) * (b_squared + 1e-12))
    losses = where(target == 1, 1 - cosine, where(target == -1, hinge(cosine - margin), 0))
    return reduced(losses, reduction)


def _row_sum(x: Tensor) -> Tensor:
    dtype = dtypes.INT64 if dtypes.is_integral(x.dtype) else x.dtype
    return cast(widened(cast(x, dtype)).reduce("sum", [-1]), dtype)


@operator(
    "triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1., "
    "float p=2., float eps=1e-06, bool swap=False, int reduction=1) -> Tensor",
    widen=True,
)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float,
    order: float,
    eps: float,
    swap: bool,
    reduction: int,
) -> Tensor:
    def distance(a: Tensor, b: Tensor) -> Tensor:
        return pairwise_distance(a, b, order, eps, False)

    far = distance(anchor, negative)
    far = minimum(far, distance(positive, negative)) if swap else far
    return reduced(hinge(margin + distance(anchor, positive) - far), reduction)
