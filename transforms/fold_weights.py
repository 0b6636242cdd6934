"""Folds a per-channel scale and shift into the convolution or linear layer before it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.analysis.ranks import rank_at
from verglas.analysis.reshaping import reshaped_values
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, stored_order
from verglas.dialects.script import literal_of
from verglas.dialects.types import ir_type
from verglas.operators import dtypes, types
from verglas.operators.dtypes import Array
from verglas.operators.tensor import Tensor
from verglas.transforms.rewriting import FALLBACK, Pattern, constant, insert, replace, sweep

_CONVOLUTIONS = ("aten::conv1d", "aten::conv2d", "aten::conv3d")
_GENERAL_CONVOLUTIONS = ("aten::_convolution", "aten::convolution")


@dataclass
class Layer:
    """A convolution or linear op with constant weights, whose values only one op reads."""

    op: AtenOp
    weight: Array
    bias: Array

    @staticmethod
    def before(user: AtenOp) -> Layer | None:
        op = user.operands[0].owner
        if not isinstance(op, AtenOp) or op.parent is not user.parent or op.keywords:
            return None
        if op.operator_name in _GENERAL_CONVOLUTIONS:
            if op.literal("transposed") is not False:
                return None
        elif op.operator_name not in (*_CONVOLUTIONS, "aten::linear"):
            return None
        readers = [use.operation for use in op.results[0].uses if _reads_values(use.operation)]
        weight, bias = op.literal("weight"), op.literal("bias")
        if readers != [user] or not isinstance(weight, Dense) or weight.array.ndim < 2:
            return None
        if weight.array.dtype not in (dtypes.FLOAT32, dtypes.FLOAT64):
            return None
        if (FALLBACK in op.attributes) != (FALLBACK in user.attributes):
            return None
        layer = Layer(op, weight.array, np.zeros(len(weight.array)))
        if (vector := layer.per_channel(bias, 0)) is not None:
            layer.bias = vector
        return layer if bias is None or layer.bias is vector else None

    @property
    def trailing(self) -> int:
        """How many axes of the result follow the channels."""
        return self.weight.ndim - 2

    def per_channel(self, literal: Any, trailing: int) -> Array | None:
        """A constant of the weight's dtype and of shape `[channels, 1, ...]`, as a vector."""
        shape = (len(self.weight), *[1] * trailing)
        if isinstance(literal, Dense) and literal.array.dtype == self.weight.dtype:
            if literal.array.shape == shape:
                return literal.array.reshape(-1).astype(np.float64)
        return None

    def absorb(self, user: AtenOp, scale: Any, shift: Any, rewriter: PatternRewriter) -> None:
        dtype, op = self.weight.dtype, self.op
        scales = np.broadcast_to(scale, len(self.weight)).reshape(-1, *[1] * (self.weight.ndim - 1))
        with np.errstate(all="ignore"):
            # The weight's memory order decides that of a convolution's result.
            scaled = Tensor((self.weight * scales).astype(dtype)).owned(stored_order(self.weight))
            folded = scaled.numpy(), (self.bias * scale + shift).astype(dtype)
        if not all(np.isfinite(array).all() for array in folded):
            return
        tensor = ir_type(types.TENSOR)
        weight, bias = (constant(rewriter, Dense(array), tensor, op) for array in folded)
        fused = AtenOp.of(op.operator_name, [op.operands[0], weight, bias, *op.operands[3:]])
        replace(rewriter, op, insert(rewriter, fused, op).results)
        replace(rewriter, user, fused.results)


def _reads_values(op: Operation) -> bool:
    return not (isinstance(op, AtenOp) and op.call.operator.reads_only_metadata)


@dataclass
class FoldIntoLayer(Pattern[AtenOp]):
    matches = AtenOp
    reshaped: Container[SSAValue]
    """The tensors whose shape may change in place. No fold involves one, so none makes one."""

    def layer_before(self, op: AtenOp) -> Layer | None:
        """Its result and the op's become one tensor, whose shape the layer's other users see."""
        return None if op.results[0] in self.reshaped else Layer.before(op)

    def rank_of_input(self, op: AtenOp) -> int | None:
        return rank_at(op.operands[0], op, self.reshaped)


class FoldBatchNorm(FoldIntoLayer):
    """Batch norm scales axis 1, which is the layer's channels only at one rank."""

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        if op.operator_name != "aten::batch_norm" or op.literal("training") is not False:
            return
        layer, epsilon = self.layer_before(op), op.literal("eps")
        if not layer or not isinstance(epsilon, float):
            return
        if self.rank_of_input(op) != layer.weight.ndim:
            return
        vectors: list[Any] = []
        for name, absent in (
            ("running_mean", None),
            ("running_var", None),
            ("weight", 1),
            ("bias", 0),
        ):
            literal = op.literal(name)
            vectors.append(absent if literal is None else layer.per_channel(literal, 0))
        if all(vector is not None for vector in vectors):
            mean, variance, gain, offset = vectors
            with np.errstate(all="ignore"):
                scale = gain / np.sqrt(variance + epsilon)
                layer.absorb(op, scale, offset - mean * scale, rewriter)


class FoldArithmetic(FoldIntoLayer):
    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        name = op.operator_name.removeprefix("aten::")
        if name not in ("add", "sub", "mul", "div") or op.keywords or len(op.operands) != 2:
            return
        if not (layer := self.layer_before(op)):
            return
        literal = literal_of(op.operands[1])
        other: Any = literal if type(literal) in (int, float) else None
        if other is None:
            other = layer.per_channel(literal, layer.trailing)
        if other is None and self.rank_of_input(op) == layer.weight.ndim:
            batched = isinstance(literal, Dense) and literal.array.shape[:1] == (1,)
            other = layer.per_channel(Dense(literal.array[0]), layer.trailing) if batched else None
        if other is not None and (name != "div" or np.all(other)):
            scale = other if name == "mul" else 1 / other if name == "div" else 1.0
            shift = other if name == "add" else -other if name == "sub" else 0.0
            layer.absorb(op, scale, shift, rewriter)


@dataclass(frozen=True)
class FoldWeights(ModulePass):
    """Folds batch norm and constant add, sub, mul or div into constant weights, where provable.

    A folded weight is a copy, so a model with over `most_bytes` of convolutions is left as it is.
    """

    name = "aten-fold-weights"
    most_bytes: int = 96 << 20

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names = (*_CONVOLUTIONS, *_GENERAL_CONVOLUTIONS)
        layers = (x for x in op.walk() if isinstance(x, AtenOp) and x.operator_name in names)
        weights = (layer.literal("weight") for layer in layers)
        distinct = {id(x.array): x.array.nbytes for x in weights if isinstance(x, Dense)}
        # With autograd, grad mode may differ between the two ops.
        if sum(distinct.values()) <= self.most_bytes and script.AUTOGRAD not in op.attributes:
            reshaped = reshaped_values(op)
            sweep(op.body, FoldBatchNorm(reshaped), FoldArithmetic(reshaped))
