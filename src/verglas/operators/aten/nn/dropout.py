"""Dropout, which gives its argument back outside training."""

from __future__ import annotations

from collections.abc import Callable

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.random import generator
from verglas.operators.primitives import Shape
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, full, where

Dropout = Callable[[Tensor, float, bool], Tensor]

_SELU_SATURATION = -1.7580993408473766


def _keep_mask(shape: Shape, rate: float) -> Tensor:
    return Tensor(generator().random(shape or 1).reshape(shape)) >= rate


def _rescaled(x: Tensor, keep: Tensor, rate: float) -> Tensor:
    return x * (cast(keep, x.dtype) * (0 if rate == 1 else 1 / (1 - rate)))


def _saturated(x: Tensor, keep: Tensor, rate: float) -> Tensor:
    """Drop to SELU's lower limit, and restore the mean and variance."""
    scale = 0 if rate == 1 else ((_SELU_SATURATION**2 * rate + 1) * (1 - rate)) ** -0.5
    return (where(keep, x, _SELU_SATURATION) - _SELU_SATURATION * rate) * scale


def _define(name: str, drop: Callable[[Tensor, Tensor, float], Tensor], channels: bool) -> Dropout:
    options = {"effect": True, "effects_if": "train"}

    @operator(f"{name}(Tensor(a) input, float p, bool train) -> Tensor(a)", **options)
    def pure(x: Tensor, rate: float, train: bool) -> Tensor:
        require(0 <= rate <= 1, f"dropout probability has to be between 0 and 1, but got {rate}")
        if not train or rate == 0:
            return x
        shape = x.shape[:2] + (1,) * (x.ndim - 2) if channels else x.shape
        return drop(x, _keep_mask(shape, rate), rate)

    @operator(f"{name}_(Tensor(a!) self, float p, bool train) -> Tensor(a!)", **options)
    def in_place(x: Tensor, rate: float, train: bool) -> Tensor:
        result = pure(x, rate, train)
        return x if result is x else x.assign(result)

    return pure


dropout = _define("dropout", _rescaled, channels=False)
_define("feature_dropout", _rescaled, channels=True)
_define("alpha_dropout", _saturated, channels=False)
_define("feature_alpha_dropout", _saturated, channels=True)


@operator(
    "native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)",
    effect=True,
    native=False,
)
def native_dropout(x: Tensor, rate: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x, full(x.shape, True, dtypes.BOOL)
    keep = _keep_mask(x.shape, rate)
    return _rescaled(x, keep, rate), keep
