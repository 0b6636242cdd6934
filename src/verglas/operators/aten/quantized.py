"""Dynamically quantized layers, whose weights arrive as the tuples of `frontend/packed.py`.

Inputs are rounded as FBGEMM rounds them. Products of such small integers are exact in float32.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.activations import relu
from verglas.operators.aten.matmul import linear
from verglas.operators.aten.nn import recurrent
from verglas.operators.symbolic import known
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, elementwise, where

Packed = tuple[Tensor, Tensor, Tensor | None]

_PACKED = "(Tensor, Tensor, Tensor?)"
_SMALLEST_SCALE = 6.1e-5


def _clamp(x: Tensor, low: Operand, high: Operand) -> Tensor:
    return elementwise("min", elementwise("max", x, low), high)


def _quantize(x: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Integers, less their zero point, and the scale that spreads `x` and zero over the levels."""
    low, high = (cast(elementwise(end, x.reduce(end), 0), dtypes.FLOAT64) for end in ("min", "max"))
    scale = (high - low) / (levels - 1)
    scale = where(scale < 2.0**-128, 0.1, scale)
    zero = _clamp(elementwise("round", -low / scale), 0, levels - 1)
    scale = cast(elementwise("max", scale, _SMALLEST_SCALE), dtypes.FLOAT32)
    # Rounds once, like a fused multiply-add.
    shifted = cast(x, dtypes.FLOAT64) * cast(1 / scale, dtypes.FLOAT64) + zero
    integers = _clamp(elementwise("round", cast(shifted, dtypes.FLOAT32)), 0, 255)
    return integers - cast(zero, dtypes.FLOAT32), scale


def packed_linear(x: Tensor, packed: Packed, levels: int) -> Tensor:
    """With no levels, the weights are rounded to float16 and the input stays as it is."""
    require(x.ndim >= 2, "The dimension of input tensor should be larger than or equal to 2")
    require(x.dtype == dtypes.FLOAT32, f"a quantized layer takes float32, not {x.dtype}")
    weight, scales, bias = packed
    if not levels or known(x.size == 0):
        return linear(x, weight, bias)
    integers, scale = _quantize(x, levels)
    product = linear(integers, weight) * (scale * scales)
    return product if bias is None else product + bias


@operator(
    f"quantized::linear_dynamic(Tensor X, {_PACKED} W_prepack, bool reduce_range=False) -> Tensor"
)
def linear_dynamic(x: Tensor, packed: Packed, reduce_range: bool) -> Tensor:
    return packed_linear(x, packed, 128 if reduce_range else 256)


@operator(f"quantized::linear_dynamic_fp16(Tensor X, {_PACKED} W_prepack) -> Tensor")
def linear_dynamic_fp16(x: Tensor, packed: Packed) -> Tensor:
    return packed_linear(x, packed, 0)


@operator(
    f"quantized::linear_relu_dynamic(Tensor X, {_PACKED} W_prepack, bool reduce_range=False)"
    " -> Tensor"
)
def linear_relu_dynamic(x: Tensor, packed: Packed, reduce_range: bool) -> Tensor:
    return relu(linear_dynamic(x, packed, reduce_range))


@operator(f"quantized::linear_relu_dynamic_fp16(Tensor X, {_PACKED} W_prepack) -> Tensor")
def linear_relu_dynamic_fp16(x: Tensor, packed: Packed) -> Tensor:
    return relu(linear_dynamic_fp16(x, packed))


def _weights(from_input: Packed, from_hidden: Packed, levels: int) -> recurrent.Weights:
    return recurrent.Weights(
        partial(packed_linear, packed=from_input, levels=levels),
        partial(packed_linear, packed=from_hidden, levels=levels),
    )


def _as_state(given: Tensor | list[Tensor]) -> recurrent.State:
    return [given] if isinstance(given, Tensor) else given


def _define_cell(name: str, cell: recurrent.Cell, hidden: str, bias: str, results: str) -> None:
    @operator(
        f"quantized::quantized_{name}_cell_dynamic(Tensor input, {hidden} hx, {_PACKED} w_ih, "
        f"{_PACKED} w_hh, Tensor {bias}_ih, Tensor {bias}_hh) -> ({results})"
    )
    def single(x: Tensor, given: Any, from_input: Packed, from_hidden: Packed, *_: Tensor) -> Any:
        weights = _weights(from_input, from_hidden, 128)  # these hold the biases too
        state = recurrent.run_cell(cell, weights, x, _as_state(given))
        return tuple(state) if len(state) > 1 else state[0]


def _define_layers(name: str, cell: recurrent.Cell, hidden: str, more: str, results: str) -> None:
    stack = (
        f"{hidden} hx, ({_PACKED}, {_PACKED}, int)[] params, bool has_biases, int num_layers, "
        "float dropout, bool train, bool bidirectional"
    )
    layer_operator = partial(operator, effect=True, effects_if="train")

    def read_stack(*arguments: Any) -> tuple[list[recurrent.Weights], tuple[Any, bool, float]]:
        initial, cells, _, layers, rate, train, bidirectional = arguments[:7]
        require(len(cells) == layers * (1 + bidirectional), "got an incorrect number of parameters")
        options = _as_state(initial), bidirectional, rate if train else 0.0
        return [_weights(*parts) for parts in cells], options

    @layer_operator(
        f"{name}.input(Tensor input, {stack}, bool batch_first{more}) -> ({results})",
        order=recurrent.PADDED_ORDERS,
    )
    def padded(x: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
        weights, options = read_stack(*arguments)
        return recurrent.run_padded(cell, weights, x, arguments[7], *options)

    @layer_operator(f"{name}.data(Tensor data, Tensor batch_sizes, {stack}{more}) -> ({results})")
    def packed(rows: Tensor, batch_sizes: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
        weights, options = read_stack(*arguments)
        return recurrent.run_packed(
            cell, weights, rows, recurrent.Steps.packed(batch_sizes), *options
        )


_define_cell("lstm", recurrent.lstm_step, "Tensor[]", "bias", "Tensor, Tensor")
_define_cell("gru", recurrent.gru_step, "Tensor", "b", "Tensor")
_define_cell("rnn_tanh", recurrent.tanh_step, "Tensor", "b", "Tensor")
_define_cell("rnn_relu", recurrent.relu_step, "Tensor", "b", "Tensor")
_define_layers("quantized_gru", recurrent.gru_step, "Tensor", "", "Tensor, Tensor")
_define_layers(
    "quantized_lstm",
    recurrent.lstm_step,
    "Tensor[]",
    ", *, ScalarType? dtype=None, bool use_dynamic=False",
    "Tensor, Tensor, Tensor",
)
