"""Losses whose targets name classes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.nn.losses import MEAN, NONE, SUM, hinge, reduced, weighted
from verglas.operators.aten.nn.spatial import per_channel
from verglas.operators.aten.softmax import log_softmax
from verglas.operators.dtypes import Array, Scalar
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, along_axis, apply, cast, full, iota, take, where

_LABELLED = (
    "Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100"
)


def _class_axis(x: Tensor) -> int:
    require(x.ndim > 0, "expected an input with a class dimension")
    return min(x.ndim - 1, 1)


def _pick(x: Tensor, labels: Tensor) -> Tensor:
    """For each label, the score of its class."""
    axis = _class_axis(x)
    labels = labels.reshape(()) if x.ndim == 1 and labels.size == 1 else labels
    require(labels.shape == x.shape[:axis] + x.shape[axis + 1 :], "the target has the wrong shape")
    require(dtypes.is_integral(labels.dtype), "expected class indices as the target")
    return apply(p.Gather(), x, *along_axis(labels.unsqueeze(axis), axis)).select(axis, 0)


def _class_weights(x: Tensor, weight: Tensor | None) -> Tensor:
    classes = x.shape[_class_axis(x)]
    require(weight is None or weight.shape == (classes,), "expected a weight for each class")
    return full([classes], 1, x.dtype) if weight is None else weight


def _mix(x: Tensor, weight: Tensor | None) -> Tensor:
    """The weighted sum over classes."""
    axis = _class_axis(x)
    return (x * per_channel(_class_weights(x, weight), x.ndim - axis - 1)).reduce("sum", [axis])


@operator(
    *(f"{name}({_LABELLED}) -> Tensor" for name in ("nll_loss", "nll_loss2d", "nll_loss_nd")),
    widen=True,
)
def nll_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    smoothing: float = 0.0,
) -> Tensor:
    counted = cast(target, dtypes.INT64) != ignored
    labels = where(counted, target, 0)
    shares = where(counted, take(_class_weights(x, weight), 0, labels), 0)
    scores = _pick(x, labels)
    losses = -scores * shares
    if smoothing > 0:
        losses = losses * (1 - smoothing) - _mix(x, weight) * smoothing / x.shape[_class_axis(x)]
    losses = where(counted, losses, 0).reshape(scores.shape)
    total = reduced(losses, NONE if reduction == NONE else SUM)
    return total / shares.reduce("sum") if reduction == MEAN else total


@operator(
    *(
        f"{name}_forward(Tensor self, Tensor target, Tensor? weight, int reduction, "
        "int ignore_index) -> (Tensor output, Tensor total_weight)"
        for name in ("nll_loss", "nll_loss2d")
    ),
    widen=True,
)
def nll_loss_and_weight(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> tuple[Tensor, Tensor]:
    total = -nll_loss(full(x.shape, 1, x.dtype), target, weight, SUM, ignored)
    is_counted = reduction != NONE or x.ndim == 1
    return nll_loss(x, target, weight, reduction, ignored), total * is_counted


@operator(f"cross_entropy_loss({_LABELLED}, float label_smoothing=0.) -> Tensor", widen=True)
def cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int, smoothing: float
) -> Tensor:
    require(smoothing <= 1, "label_smoothing must be between 0.0 and 1.0")
    axis = _class_axis(x)
    x = log_softmax(x, axis, None)
    if x.shape != target.shape:
        return nll_loss(x, target, weight, reduction, ignored, smoothing)
    require(dtypes.is_floating(target.dtype), "expected class probabilities as the target")
    if smoothing > 0:
        target = target * (1 - smoothing) + cast(smoothing, target.dtype) / x.shape[axis]
    return reduced(-_mix(x * target, weight), reduction)


def _as_rows(x: Tensor) -> Tensor:
    require(x.ndim <= 2, "expected a scalar, a vector or a matrix")
    return x.reshape((1,) * (2 - x.ndim) + x.shape)


@operator(
    "multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, "
    "Tensor? weight=None, int reduction=1) -> Tensor",
    widen=True,
)
def multi_margin_loss(
    x: Tensor, target: Tensor, power: Scalar, margin: Scalar, weight: Tensor | None, reduction: int
) -> Tensor:
    require(power in (1, 2), "only p == 1 and p == 2 supported")
    rows = _as_rows(x)
    labels = target.reshape(rows.shape[:1])
    gaps = hinge(margin - _pick(rows, labels).unsqueeze(1) + rows)
    gaps = where(iota(rows.shape[1]) == labels.unsqueeze(1), 0, gaps if power == 1 else gaps * gaps)
    shares = None if weight is None else take(weight, 0, labels)
    losses = weighted(gaps.reduce("sum", [1]), shares) / rows.shape[1]
    return reduced(losses.reshape(target.shape), reduction)


@operator(
    "multilabel_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor", widen=True
)
def multilabel_margin_loss(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    rows = _as_rows(x)
    labels = target.reshape(rows.shape)
    listed = apply(p.Scan("min", 1), labels >= 0)  # a negative label ends the list
    indices = along_axis(where(listed, labels, 0), 1)
    is_label = apply(p.Scatter("max"), full(rows.shape, False, dtypes.BOOL), listed, *indices)
    gaps = hinge(1 - apply(p.Gather(), rows, *indices).unsqueeze(2) + rows.unsqueeze(1))
    losses = where(listed.unsqueeze(2) & ~is_label.unsqueeze(1), gaps, 0).reduce("sum", [1, 2])
    return reduced((losses / rows.shape[1]).reshape(x.shape[:-1]), reduction)


def _alignment_loss(log_probabilities: Array, labels: Array, blank: int) -> float:
    """The negative log probability of all ways to spell `labels` with repeats and blanks."""
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    may_skip = np.r_[False, False, states[2:] != states[:-2]][: len(states)]
    reached = np.r_[0.0, np.full(len(states) - 1, -np.inf)]
    for step in log_probabilities[:, states]:
        earlier = np.r_[-np.inf, -np.inf, reached]
        moved = np.logaddexp(earlier[1:-1], np.where(may_skip, earlier[:-2], -np.inf))
        reached = np.logaddexp(reached, moved) + step
    return -float(np.logaddexp.reduce(reached[-2:]))


@operator(
    *(
        f"ctc_loss(Tensor log_probs, Tensor targets, {kind} input_lengths, {kind} target_lengths, "
        "int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor"
        for kind in ("int[]", "Tensor")
    ),
    native=False,
)
def ctc_loss(
    x: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int,
    reduction: int,
    zero_infinity: bool,
) -> Tensor:
    steps, counts = (
        np.ravel(given.numpy() if isinstance(given, Tensor) else given)
        for given in (input_lengths, target_lengths)
    )
    require(x.ndim in (2, 3) and steps.max() <= x.shape[0], "input_lengths do not fit log_probs")
    batch = (x if x.ndim == 3 else x.unsqueeze(1)).numpy().swapaxes(0, 1)
    spellings = targets.numpy() if targets.ndim == 2 else np.split(targets.numpy(), counts.cumsum())
    losses = np.array(
        [
            _alignment_loss(batch[i, :length], spellings[i][:count], blank)
            for i, (length, count) in enumerate(zip(steps, counts, strict=True))
        ]
    )
    losses = np.where(zero_infinity & (losses == np.inf), 0, losses)
    losses = losses / np.maximum(counts, 1) if reduction == MEAN else losses
    return cast(reduced(Tensor(losses).reshape(x.shape[1:-1]), reduction), x.dtype)
