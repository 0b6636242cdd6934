"""The layers that `optimize_for_mobile` leaves. An XNNPACK object is the tuple that it pickles."""

from __future__ import annotations

from typing import Any

from verglas.operators.aten.comparison import clamp
from verglas.operators.aten.matmul import linear
from verglas.operators.aten.nn.convolution import conv, conv_transpose
from verglas.operators.dtypes import Scalar
from verglas.operators.layout import in_format
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor

_LINEAR = "(Tensor, Tensor?, Scalar?, Scalar?)"
_CONV = "(Tensor, Tensor?, int[], int[], int[], int, Scalar?, Scalar?)"
_TRANSPOSED = "(Tensor, Tensor?, int[], int[], int[], int[], int, Scalar?, Scalar?)"
CONTEXTS = {
    "xnnpack.LinearOpContext": _LINEAR,
    "xnnpack.Conv2dOpContext": _CONV,
    "xnnpack.TransposeConv2dOpContext": _TRANSPOSED,
}


def _bounded(x: Tensor, low: Scalar | None, high: Scalar | None) -> Tensor:
    return x if low is None and high is None else clamp(x, low, high)


@operator(f"prepacked::linear_clamp_run(Tensor X, {_LINEAR} W_prepack) -> Tensor")
def clamped_linear(x: Tensor, context: tuple[Any, ...]) -> Tensor:
    weight, bias, low, high = context
    return _bounded(linear(x, weight, bias), low, high)


@operator(f"prepacked::conv2d_clamp_run(Tensor X, {_CONV} W_prepack) -> Tensor", order=in_format)
def clamped_conv(x: Tensor, context: tuple[Any, ...]) -> Tensor:
    *layer, low, high = context
    return _bounded(conv(2, x, *layer), low, high)


@operator(
    f"prepacked::conv2d_transpose_clamp_run(Tensor X, {_TRANSPOSED} W_prepack) -> Tensor",
    order=in_format,
)
def clamped_conv_transpose(x: Tensor, context: tuple[Any, ...]) -> Tensor:
    weight, bias, stride, padding, extra, dilation, groups, low, high = context
    result = conv_transpose(2, x, weight, bias, stride, padding, extra, groups, dilation)
    return _bounded(result, low, high)
