"""Dynamically quantized recurrent layers.

One direction of a layer is two packed linear layers, and the levels that their inputs are rounded
to. With no levels, the weights are float16.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from verglas.errors import require
from verglas.operators.aten.nn import recurrent
from verglas.operators.aten.quantized.linear import PACKED, Packed, dynamic, dynamic_halves
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor

CELL = f"({PACKED}, {PACKED}, int)"


@operator(
    f"quantized::make_quantized_cell_params_dynamic({PACKED} w_ih, {PACKED} w_hh, Tensor bias_ih, "
    f"Tensor bias_hh, bool reduce_range=False) -> ({CELL})"
)
def pack(from_input: Packed, from_hidden: Packed, *rest: Any) -> tuple[Packed, Packed, int]:
    return from_input, from_hidden, 128 if rest[2] else 256


@operator(f"quantized::make_quantized_cell_params_fp16({PACKED} w_ih, {PACKED} w_hh) -> ({CELL})")
def pack_halves(from_input: Packed, from_hidden: Packed) -> tuple[Packed, Packed, int]:
    return from_input, from_hidden, 0


def _weights(from_input: Packed, from_hidden: Packed, levels: int) -> recurrent.Weights:
    layer = partial(dynamic, reduce_range=levels == 128) if levels else dynamic_halves
    return recurrent.Weights(partial(layer, packed=from_input), partial(layer, packed=from_hidden))


def _as_state(given: Tensor | list[Tensor]) -> recurrent.State:
    return [given] if isinstance(given, Tensor) else given


def _define_cell(name: str, cell: recurrent.Cell, hidden: str, bias: str, results: str) -> None:
    @operator(
        f"quantized::quantized_{name}_cell_dynamic(Tensor input, {hidden} hx, {PACKED} w_ih, "
        f"{PACKED} w_hh, Tensor {bias}_ih, Tensor {bias}_hh) -> ({results})"
    )
    def single(x: Tensor, given: Any, from_input: Packed, from_hidden: Packed, *_: Tensor) -> Any:
        weights = _weights(from_input, from_hidden, 128)  # these hold the biases too
        state = recurrent.run_cell(cell, weights, x, _as_state(given))
        return tuple(state) if len(state) > 1 else state[0]


def _define_layers(name: str, cell: recurrent.Cell, hidden: str, more: str, results: str) -> None:
    stack = (
        f"{hidden} hx, {CELL}[] params, bool has_biases, int num_layers, "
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
