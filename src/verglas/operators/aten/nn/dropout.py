"""Dropout, which gives its argument back outside training."""

from __future__ import annotations

from collections.abc import Callable

from verglas.errors import require
from verglas.operators import distributions, dtypes
from verglas.operators.aten.options import axis_order
from verglas.operators.generators import default_generator
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, full, where

Dropout = Callable[[Tensor, float, bool], Tensor]

_SELU_SATURATION = -1.7580993408473766


def _keep_mask(x: Tensor, rate: float, channels: bool = False) -> Tensor:
    """It lies in memory as `x` does, which decides the order of the draws."""
    if channels:
        require(x.ndim >= 2, "Feature dropout requires at least 2 dimensions in the input")
        mask = distributions.empty(x.shape[:2] + (1,) * (x.ndim - 2), dtypes.BOOL)
    else:
        mask = distributions.empty(x.shape, dtypes.BOOL, axis_order(x, None))
    return distributions.bernoulli(mask, default_generator(), 1 - rate)


def _rescaled(x: Tensor, keep: Tensor, rate: float) -> Tensor:
    return x * (cast(keep, x.dtype) * (0 if rate == 1 else 1 / (1 - rate)))


def _saturated(x: Tensor, keep: Tensor, rate: float) -> Tensor:
    """Drop to SELU's lower limit, and restore the mean and variance."""
    scale: float = ((_SELU_SATURATION**2 * rate + 1) * (1 - rate)) ** -0.5
    return (where(keep, x, _SELU_SATURATION) - _SELU_SATURATION * rate) * scale


def _define(name: str, drop: Callable[[Tensor, Tensor, float], Tensor], channels: bool) -> Dropout:
    options = {"effect": True, "effects_if": "train", "pointwise": True}

    @operator(f"{name}(Tensor(a) input, float p, bool train) -> Tensor(a)", **options)
    def pure(x: Tensor, rate: float, train: bool) -> Tensor:
        require(0 <= rate <= 1, f"dropout probability has to be between 0 and 1, but got {rate}")
        if not train or rate == 0 or (x.size == 0 if channels else known(x.size == 0)):
            return x
        return x * 0 if rate == 1 else drop(x, _keep_mask(x, rate, channels), rate)

    @operator(f"{name}_(Tensor(a!) self, float p, bool train) -> Tensor(a!)", **options)
    def in_place(x: Tensor, rate: float, train: bool) -> Tensor:
        result = pure(x, rate, train)
        return x if result is x else x.assign(result)

    return pure


dropout = _define("dropout", _rescaled, channels=False)
_define("feature_dropout", _rescaled, channels=True)
_define("alpha_dropout", _saturated, channels=False)
_define("feature_alpha_dropout", _saturated, channels=True)


@operator("native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)", effect=True)
def native_dropout(x: Tensor, rate: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x, full(x.shape, True, dtypes.BOOL)
    keep = _keep_mask(x, rate)
    return _rescaled(x, keep, rate), keep
