"""Fuses a matrix product with the addition after it."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense
from verglas.dialects.script import literal_of
from verglas.transforms.rewriting import FALLBACK, Pattern, constant, insert, replace, sweep


class FuseMatmulAdd(Pattern[AtenOp]):
    """`x @ weight + bias` with constant weight and bias is a linear layer, at any rank of `x`."""

    matches = AtenOp

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        if op.operator_name != "aten::add" or len(op.operands) != 2:
            return
        for product, addend in (op.operands, op.operands[::-1]):
            matmul = product.owner
            if not isinstance(matmul, AtenOp) or matmul.operator_name != "aten::matmul":
                continue
            if matmul.parent is not op.parent or not product.has_one_use() or matmul.keywords:
                continue
            weight, bias = literal_of(matmul.operands[1]), literal_of(addend)
            if not (isinstance(weight, Dense) and isinstance(bias, Dense)):
                continue
            fits = weight.array.ndim == 2 and weight.array.shape[1:] == bias.array.shape
            forced = FALLBACK in op.attributes or FALLBACK in matmul.attributes
            if fits and weight.array.dtype == bias.array.dtype and not forced:
                # In the product's place, as its input may be written before the addition.
                parameters = (Dense(weight.array.T), bias)
                operands = [constant(rewriter, value, addend.type, matmul) for value in parameters]
                linear = AtenOp.of("aten::linear", [matmul.operands[0], *operands])
                replace(rewriter, op, insert(rewriter, linear, matmul).results)
                rewriter.erase(matmul)
                return


@dataclass(frozen=True)
class FuseLinear(ModulePass):
    """Turns a product with a constant matrix, plus a constant vector, into `aten.linear`."""

    name = "aten-fuse-linear"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if script.AUTOGRAD not in op.attributes:  # grad mode may differ between the two ops
            sweep(op.body, FuseMatmulAdd())
