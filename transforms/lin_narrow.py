"""Computes the large products with weights in int8, for `precision="int8"`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from verglas.dialects import lin
from verglas.dialects.holding import Held
from verglas.dialects.lin import spec_of
from verglas.dialects.locations import place
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT32, HALVES, INT8, INT32, UINT8, Array, is_complex
from verglas.operators.tensor import Tensor, apply, cast, elementwise, pad
from verglas.transforms.interning import interned
from verglas.transforms.lin_canonicalize import constant_of, primitive_of
from verglas.transforms.lin_dead_code import remove_dead_code
from verglas.transforms.lin_expand.building import Builder, Expansion
from verglas.transforms.rewriting import functions, sweep

_TERMS = range(64, 65537)
"""Fewer do not pay for rescaling their sum, and more could overflow it."""
_LEAST_OUTPUTS = 32
"""That share each input, to pay for quantizing it."""
_LEAST_WEIGHTS = 8192
_LEAST_CHANNELS = 16
"""A convolution with fewer reads a raw signal, or is depthwise."""
_STEPS = 254
"""One less than a byte has, as both ends of the range may round outwards."""
_MIDDLE = 128
_TINY = float(np.finfo(FLOAT32).tiny)
_DEEPEST = 12
_MIXER = np.kron(*[np.eye(4, dtype=FLOAT32) - 0.5] * 2)
"""A Hadamard matrix that is its own inverse. It spreads an outlier over 16 terms, at a quarter of
its size, and so two more bits are left for the rest of the row."""
_LEAST_MIXED_OUTPUTS = 128
_OUTSTANDING_GAIN, _ABSURD_GAIN = 5, 1e4
_MOVED_SHARE = 0.75


class _Quantized(NamedTuple):
    """`(values - zero) * scale`. The last two have size 1 along the axes that share them."""

    values: Tensor
    zero: Tensor
    scale: Tensor


def _mixed(x: Tensor) -> Tensor:
    """Doing this to the terms of both factors leaves their product as it is."""
    blocks = x.reshape((*x.shape[:-1], x.shape[-1] // len(_MIXER), len(_MIXER)))
    return (cast(blocks, FLOAT32) @ Tensor(_MIXER)).reshape(x.shape)


def _gains(value: SSAValue) -> Array | None:
    """The factor of each term by which the value was last multiplied, as by a layer norm."""
    (primitive, operands), length = primitive_of(value), spec_of(value).shape[-1:]
    constants = [x for x in map(constant_of, operands) if x is not None]
    others = [x for x in operands if constant_of(x) is None]
    if len(others) != 1 or spec_of(others[0]).shape[-1:] != length:
        return None
    if (
        primitive == p.Elementwise("mul")
        and constants[0].shape[-1:] == (constants[0].size,) == length
    ):
        return np.asarray(abs(constants[0]), FLOAT32).ravel()
    is_affine = primitive in (p.Elementwise("add"), p.Elementwise("mul"))
    return (
        _gains(others[0])
        if is_affine or isinstance(primitive, p.Cast | p.Reshape | p.Slice)
        else None
    )


def _excess(value: SSAValue) -> Array | None:
    """A factor for each term, to move from the value to the weights, if some gains stand out."""
    if (gains := _gains(value)) is None:
        return None
    usual = np.median(gains)
    if not 0 < usual * _OUTSTANDING_GAIN < gains.max() < usual * _ABSURD_GAIN:
        return None
    excess: Array = np.maximum(gains / usual, 1) ** _MOVED_SHARE
    return excess


def _quantized_weights(weights: Array, excess: Array | None, mixes: bool) -> tuple[Held, Array]:
    """Bytes, and a scale for each position along the first axis."""
    scaled = weights.astype(FLOAT32, order="C")
    if excess is not None:
        scaled *= excess
    if mixes:
        scaled = (scaled.reshape(-1, len(_MIXER)) @ _MIXER).reshape(weights.shape)
    rows = scaled.reshape(len(scaled), -1)
    scales = np.maximum(np.maximum(rows.max(1), -rows.min(1)) / 127, _TINY)
    rows /= scales[:, None]
    return interned(np.rint(scaled, out=scaled).astype(INT8)), scales


def _quantized(x: Tensor, axes: tuple[int, ...], zero: int | None) -> _Quantized:
    """Without a given zero point, the range is the tightest that holds zero exactly."""
    x = cast(x, FLOAT32)
    high = elementwise("max", (abs(x) if zero else x).reduce("max", axes, keep=True), 0.0)
    if zero is None:
        low = elementwise("min", x.reduce("min", axes, keep=True), 0.0)
        step = high / _STEPS - low / _STEPS
    else:
        step = high / (_STEPS // 2 if zero else _STEPS)
    # An infinity makes the scale NaN, as a NaN does, and with it every result that depends on it.
    scale = elementwise("max", step, _TINY) + (step - step)
    inverse = 1.0 / scale
    point = elementwise("round", -low * inverse) if zero is None else cast(zero, FLOAT32)
    values = elementwise("round", x * inverse)
    return _Quantized(cast(values if zero == 0 else values + point, UINT8), point, scale)


def _is_never_negative(value: SSAValue, depth: int = _DEEPEST) -> bool:
    if is_complex(spec_of(value).dtype):  # a product's parts may be negative where no factor's are
        return False
    if (array := constant_of(value)) is not None:
        return bool((array >= 0).all())
    primitive, operands = primitive_of(value)
    answers = (depth > 0 and _is_never_negative(x, depth - 1) for x in reversed(operands))
    match primitive:
        case p.Elementwise("max"):
            return any(answers)
        case p.Elementwise("min" | "add" | "mul") | p.WindowReduce() | p.Concat() | p.Pad():
            return all(answers)
    return primitive is not None and primitive.is_view and all(answers)


def _weights_of(op: lin.PrimitiveOp) -> tuple[int, Array] | None:
    """Which operand the weights are, and those as `[output, *terms]`."""
    if op.PRIMITIVE not in (p.Matmul, p.Convolution):
        return None
    left, right = map(constant_of, op.operands)
    if op.PRIMITIVE is p.Convolution:
        return None if right is None else (1, right)
    position, array = (0, left) if right is None else (1, right)
    if array is None or math.prod(array.shape[:-2]) != 1:
        return None
    matrix = array.reshape(array.shape[-2:])
    return position, matrix.T if position else matrix


def _pays(primitive: p.Primitive, weights: Array) -> bool:
    """The number of rows has no say, so that a row's result does not depend on the others."""
    groups = primitive.groups if isinstance(primitive, p.Convolution) else 1
    return (
        weights.dtype in (FLOAT32, *HALVES)
        and math.prod(weights.shape[1:]) in _TERMS
        and len(weights) // groups >= _LEAST_OUTPUTS
        and weights.size >= _LEAST_WEIGHTS
        and weights.shape[1] >= _LEAST_CHANNELS
        # Weights of one sign select, average or filter, and were not trained to bear noise.
        and bool(-np.inf < weights.min() < 0 < weights.max() < np.inf)
    )


def _mixing_pays(weights: Array, source: SSAValue) -> bool:
    """What a ReLU gives would lose its exact zeros, and a bit for the sign."""
    is_large_matrix = weights.ndim == 2 and len(weights) >= _LEAST_MIXED_OUTPUTS
    has_blocks = weights.shape[-1] % len(_MIXER) == 0
    return is_large_matrix and has_blocks and not _is_never_negative(source)


@dataclass
class _NarrowProduct(Expansion):
    narrowed: list[str] = field(default_factory=list)
    inputs: dict[tuple[SSAValue, Block | None, Any], _Quantized] = field(default_factory=dict)
    """Products of one input, such as attention's three, share its bytes."""

    def applies(self, op: lin.PrimitiveOp) -> bool:
        found = _weights_of(op)
        return found is not None and _pays(op.primitive, found[1])

    def expand(self, builder: Builder, primitive: Any, *operands: Tensor) -> Tensor:
        op = builder.op
        found = _weights_of(op) if isinstance(op, lin.PrimitiveOp) else None
        assert found
        position, weights = found
        self.narrowed.append(f"{primitive.name} by {list(weights.shape)} at {place(op)}")
        source, rank = op.operands[1 - position], len(spec_of(op.results[0]).shape)
        mixes = _mixing_pays(weights, source)
        excess = _excess(source) if position and weights.ndim == 2 else None
        held, scales = _quantized_weights(weights, excess, mixes)
        bytes_ = held.array
        if isinstance(primitive, p.Convolution):
            x, sums = self.convolution(builder, primitive, source, bytes_)
            channels = (-1, *[1] * (rank - 2))
        else:
            x, channels = self.rows(builder, source, not position, excess, mixes), (-1,)
            sums = x.values @ Tensor(bytes_.T.reshape((1,) * (rank - 2) + bytes_.T.shape))
        if x.zero.ndim or x.zero.item():
            totals = bytes_.reshape(len(bytes_), -1).sum(1, INT32).reshape(channels)
            sums = sums - cast(x.zero, INT32) * Tensor(totals)
        result = cast(sums, FLOAT32) * Tensor(scales.reshape(channels)) * x.scale
        return cast(result if position else result.transpose(), weights.dtype)

    def rows(
        self, builder: Builder, source: SSAValue, turns: bool, excess: Array | None, mixes: bool
    ) -> _Quantized:
        if (key := (source, builder.op.parent, (turns, mixes))) not in self.inputs:
            x = builder.tensor(source).transpose() if turns else builder.tensor(source)
            if excess is not None:
                x = cast(x, FLOAT32) * Tensor(1 / excess)
            zero = _MIDDLE if mixes else 0 if _is_never_negative(source) else None
            self.inputs[key] = _quantized(_mixed(x) if mixes else x, (-1,), zero)
        return self.inputs[key]

    def convolution(
        self, builder: Builder, op: p.Convolution, source: SSAValue, weights: Array
    ) -> tuple[_Quantized, Tensor]:
        """A window needs one scale, so only in a pointwise convolution has each pixel its own."""
        rank, is_padded = weights.ndim - 2, any(n != 0 for n in op.low + op.high)
        is_pointwise = not is_padded and set(weights.shape[2:] + op.stride) == {1}
        axes = (1,) if is_pointwise else tuple(range(1, weights.ndim))
        # Padding takes one value, so it needs a zero point that all samples share.
        zero = 0 if _is_never_negative(source) else _MIDDLE if is_padded else None
        if (key := (source, builder.op.parent, (axes, zero))) not in self.inputs:
            self.inputs[key] = _quantized(builder.tensor(source), axes, zero)
        x = self.inputs[key]
        values = x.values
        if is_padded:
            values = pad(values, (0, 0, *op.low), (0, 0, *op.high), cast(x.zero, UINT8))
        unpadded = p.Convolution(op.stride, op.dilation, (0,) * rank, (0,) * rank, op.groups)
        return x, apply(unpadded, values, Tensor(weights))


def narrow(function: func.FuncOp) -> list[str]:
    """Gives a line for each product that it has changed."""
    pattern = _NarrowProduct()
    if sweep(function.body, pattern):
        remove_dead_code(function)
    return pattern.narrowed


@dataclass(frozen=True)
class LinNarrow(ModulePass):
    """Computes large matrix products and convolutions with constant weights in int8.

    Weights get a scale for each output, and the other operand is scaled at run time.
    """

    name = "lin-narrow"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in filter(lin.is_lowered, functions(op)):
            narrow(function)
