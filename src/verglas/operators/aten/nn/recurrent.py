"""LSTM, GRU and Elman cells, and layers of them over padded or packed sequences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from verglas.errors import require
from verglas.operators import primitives as p
from verglas.operators.aten.activations import relu, sigmoid
from verglas.operators.aten.matmul import linear
from verglas.operators.aten.nn.dropout import dropout
from verglas.operators.aten.numerics import tanh
from verglas.operators.layout import Order, row_major
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, concat, full, repeat

State = Sequence[Tensor]
"""The hidden state, and for an LSTM the cell state. Each is `[batch, features]`."""
Linear = Callable[[Tensor], Tensor]
Cell = Callable[[Tensor, Tensor, State], State]
"""Gives the next state from the projected input, the projected hidden state, and the state."""


class Weights(NamedTuple):
    """One direction of one layer."""

    input: Linear
    hidden: Linear
    output: Linear | None = None


def _gates(x: Tensor, count: int, state: State) -> list[Tensor]:
    size = state[-1].shape[-1]
    require(x.shape[-1] == count * size, "the hidden state does not fit the weights")
    return [x.narrow(-1, gate * size, size) for gate in range(count)]


def lstm_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    require(len(state) == 2, "an LSTM expects two hidden states")
    admit, retain, candidate, emit = _gates(from_input + from_hidden, 4, state)
    memory = sigmoid(retain) * state[1] + sigmoid(admit) * tanh(candidate)
    return sigmoid(emit) * tanh(memory), memory


def gru_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    given, recurrent = _gates(from_input, 3, state), _gates(from_hidden, 3, state)
    reset, retain = sigmoid(given[0] + recurrent[0]), sigmoid(given[1] + recurrent[1])
    candidate = tanh(given[2] + reset * recurrent[2])
    return [(state[0] - candidate) * retain + candidate]


def tanh_step(from_input: Tensor, from_hidden: Tensor, _: State) -> State:
    return [tanh(from_input + from_hidden)]


def relu_step(from_input: Tensor, from_hidden: Tensor, _: State) -> State:
    return [relu(from_input + from_hidden)]


def run_cell(cell: Cell, weights: Weights, x: Tensor, state: State) -> State:
    require(x.ndim == 2, "a recurrent cell expects a 2-D input")
    fits = all(part.ndim == 2 and part.shape[0] == x.shape[0] for part in state)
    require(fits, "the input and the hidden state differ in batch size")
    return cell(weights.input(x), weights.hidden(state[0]), state)


class Steps(NamedTuple):
    """How the rows of a sequence divide into time steps."""

    length: int
    rows_at: Callable[[int], tuple[int, int]]
    """The first row of a step, and how many it has."""

    @staticmethod
    def packed(batch_sizes: Tensor) -> Steps:
        require(batch_sizes.ndim == 1, "batch_sizes must be a vector")
        starts = apply(p.Scan("sum", 0), batch_sizes) - batch_sizes
        return Steps(
            batch_sizes.shape[0],
            lambda step: (starts.select(0, step).item(), batch_sizes.select(0, step).item()),
        )


def _run_direction(
    cell: Cell, weights: Weights, rows: Tensor, steps: Steps, initial: State, backward: bool
) -> tuple[Tensor, State]:
    projected, state = weights.input(rows), [part.copy() for part in initial]
    outputs = full((rows.shape[0], state[0].shape[1]), 0, state[0].dtype).copy()

    def advance(turn: int) -> None:
        start, active = steps.rows_at(steps.length - 1 - turn if backward else turn)
        # Sequences that have ended, or have yet to start, keep their state.
        live = [part.narrow(0, 0, active) for part in state]
        new = cell(projected.narrow(0, start, active), weights.hidden(live[0]), live)
        if weights.output is not None:
            new = [weights.output(new[0]), *new[1:]]
        for part, value in zip(
            [outputs.narrow(0, start, active), *live], [new[0], *new], strict=True
        ):
            require(value.shape[1] == part.shape[1], "the hidden state does not fit the weights")
            part.store(value)

    repeat(steps.length, advance)
    return outputs, state


def run_packed(
    cell: Cell,
    weights: Sequence[Weights],
    rows: Tensor,
    steps: Steps,
    initial: State,
    bidirectional: bool,
    dropout_rate: float = 0.0,
) -> tuple[Tensor, ...]:
    """The output rows and final states of a stack of layers.

    `rows` holds the time steps one after another, each with as many rows as `steps` says.
    `weights`, and the first axis of each initial state, go by layer and then by direction.
    """
    require(steps.length > 0, "Expected sequence length to be larger than 0 in RNN")
    expected = (len(weights), steps.rows_at(0)[1])
    fits = all(part.ndim == 3 and part.shape[:2] == expected for part in initial)
    require(fits, "the hidden state does not fit the number of layers and the batch size")
    directions, finals = 1 + bidirectional, []
    for first in range(0, len(weights), directions):
        rows = dropout(rows, dropout_rate, first > 0)
        outputs = []
        for at in range(first, first + directions):
            state: State = [part.select(0, at) for part in initial]
            output, state = _run_direction(cell, weights[at], rows, steps, state, at > first)
            outputs.append(output)
            finals.append([part.unsqueeze(0) for part in state])
        rows = concat(outputs, 1) if bidirectional else outputs[0]
    return rows, *(concat(parts, 0) for parts in zip(*finals, strict=True))


def run_padded(
    cell: Cell,
    weights: Sequence[Weights],
    x: Tensor,
    batch_first: bool,
    initial: State,
    bidirectional: bool,
    dropout_rate: float = 0.0,
) -> tuple[Tensor, ...]:
    """Like `run_packed`, for sequences of one length."""
    require(x.ndim == 3, "a recurrent layer expects a 3-D input")
    x = x.transpose(0, 1) if batch_first else x
    length, batch, features = x.shape
    rows = x.reshape((length * batch, features))
    steps = Steps(length, lambda step: (step * batch, batch))
    rows, *finals = run_packed(cell, weights, rows, steps, initial, bidirectional, dropout_rate)
    output = rows.reshape((length, batch, rows.shape[1]))
    return output.transpose(0, 1) if batch_first else output, *finals


def _output_order(_: Tensor, *arguments: object) -> Order:
    """A layer's output is stored step by step, even where `batch_first` shows it otherwise."""
    return (1, 0, 2) if arguments[8] else None


PADDED_ORDERS = (_output_order, row_major, row_major)


def _dense(weight: Tensor, bias: Tensor | None = None) -> Linear:
    return lambda x: linear(x, weight, bias)


def _group_weights(flat: Sequence[Tensor], has_biases: bool, count: int) -> list[Weights]:
    """Each group has two weights, then perhaps two biases, then perhaps an output projection."""
    plain = 4 if has_biases else 2
    fits = count > 0 and len(flat) in (count * plain, count * (plain + 1))
    require(fits, "got an incorrect number of RNN parameters")
    size = len(flat) // count
    groups = (flat[start : start + size] for start in range(0, len(flat), size))
    return [
        Weights(_dense(*group[0:plain:2]), _dense(*group[1:plain:2]), *map(_dense, group[plain:]))
        for group in groups
    ]


def _define(name: str, cell: Cell, states: int = 1) -> None:
    hidden = "Tensor[] hx" if states > 1 else "Tensor hx"
    stack = (
        f"{hidden}, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, "
        "bool bidirectional"
    )
    results = ", ".join(["Tensor"] * states)
    layer_operator = partial(operator, widen=True, effect=True, effects_if="train")

    def as_state(given: Any) -> State:
        return list(given) if states > 1 else [given]

    def read_stack(*arguments: Any) -> tuple[list[Weights], tuple[State, bool, float]]:
        initial, flat, has_biases, layers, rate, train, bidirectional = arguments
        weights = _group_weights(flat, has_biases, layers * (1 + bidirectional))
        return weights, (as_state(initial), bidirectional, rate if train else 0.0)

    @operator(
        f"{name}_cell(Tensor input, {hidden}, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
        f"Tensor? b_hh=None) -> ({results})",
        widen=True,
    )
    def single(x: Tensor, given: Any, *flat: Tensor) -> Any:
        state = run_cell(cell, _group_weights(flat, True, 1)[0], x, as_state(given))
        return tuple(state) if states > 1 else state[0]

    @layer_operator(
        f"{name}.input(Tensor input, {stack}, bool batch_first) -> (Tensor, {results})",
        order=PADDED_ORDERS,
    )
    def padded(x: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
        weights, options = read_stack(*arguments[:-1])
        return run_padded(cell, weights, x, arguments[-1], *options)

    @layer_operator(
        f"{name}.data(Tensor data, Tensor batch_sizes, {stack}) -> (Tensor, {results})",
    )
    def packed(rows: Tensor, batch_sizes: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
        weights, options = read_stack(*arguments)
        return run_packed(cell, weights, rows, Steps.packed(batch_sizes), *options)


_define("lstm", lstm_step, states=2)
_define("gru", gru_step)
_define("rnn_tanh", tanh_step)
_define("rnn_relu", relu_step)
