"""Replaces lin ops with upstream ones.

As in MLIR's conversions, each pattern casts between old and new types, and the casts then cancel.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects import func, ml_program, tensor
from xdsl.dialects.builtin import (
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    UnrealizedConversionCastOp,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.traits import is_side_effect_free

from verglas.dialects import lin, script, upstream
from verglas.dialects.literals import Dense
from verglas.dialects.locations import place
from verglas.dialects.regions import terminator
from verglas.errors import UnsupportedError
from verglas.lowering.linalg.builder import Value, scalar_in
from verglas.lowering.linalg.primitives import PrimitiveEmitter
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Spec
from verglas.state.heap import elements
from verglas.transforms.rewriting import Pattern, sweep


def converted(type_: Attribute) -> Attribute:
    if isinstance(type_, lin.TensorType):
        return upstream.tensor_type(type_.data)
    return i64 if isinstance(type_, lin.SizeType) else type_


def as_type(builder: Any, value: SSAValue, type_: Attribute) -> Any:
    """Through a cast, unless that would only undo one."""
    source = value.owner
    if isinstance(source, UnrealizedConversionCastOp) and source.operand_types == (type_,):
        return source.operands[0]
    if value.type == type_:
        return value
    cast = UnrealizedConversionCastOp.get([value], [type_])
    builder.insert(cast)
    return cast.outputs[0]


def define_global(name: str, array: Array, type_: Attribute, mutable: bool) -> ml_program.GlobalOp:
    flag, value = UnitAttr() if mutable else None, upstream.Elements.holding(array, type_)
    return ml_program.GlobalOp(StringAttr(name), type_, flag, value, StringAttr("private"))


@dataclass
class ConvertKernelSignature(Pattern[func.FuncOp]):
    matches = func.FuncOp
    symbols: dict[int, SSAValue]

    def rewrite(self, op: func.FuncOp, rewriter: PatternRewriter) -> None:
        self.symbols.clear()
        if not lin.is_kernel(op):
            return
        block, end = op.body.block, terminator(op.body.block)
        rewriter.insertion_point = InsertPoint.before(end)
        end.operands = [as_type(rewriter, value, converted(value.type)) for value in end.operands]
        rewriter.insertion_point = InsertPoint.at_start(block)
        for old in block.args:
            new = block.insert_arg(converted(old.type), old.index)
            if isinstance(old.type, lin.SizeType):
                self.symbols[old.type.symbol] = new
            rewriter.replace_all_uses_with(old, as_type(rewriter, new, old.type))
            block.erase_arg(old)
        op.update_function_type()  # type: ignore[no-untyped-call]


@dataclass
class ConvertLinOp(Pattern[lin.LinOp]):
    matches = lin.LinOp
    symbols: dict[int, SSAValue]
    names: script.SymbolNames
    weights: dict[Hashable, ml_program.GlobalOp] = field(default_factory=dict)

    def rewrite(self, op: lin.LinOp, rewriter: PatternRewriter) -> None:
        rewriter.insertion_point = InsertPoint.before(op)
        try:
            new = self.lower(op, PrimitiveEmitter(rewriter, op.location, self.symbols))
        except UnsupportedError as error:
            raise UnsupportedError(f"cannot export {op.name} at {place(op)}: {error}") from None
        rewriter.replace(op, [], [as_type(rewriter, new, op.results[0].type)])

    def lower(self, op: lin.LinOp, emitter: PrimitiveEmitter) -> Any:
        match op:
            case lin.BindSizeOp(result_types=[lin.SizeType() as size]):
                self.symbols[size.symbol] = op.operands[0]
                return op.operands[0]
            case lin.SizeOp():
                return emitter.size(op.field("value"))
            case lin.ConstantOp():
                return self.constant(elements(op.field("value")), emitter)
            case lin.PrimitiveOp(result_types=[lin.TensorType() as result]):
                operands = [
                    Value(as_type(emitter.builder, x, converted(x.type)), *lin.spec_of(x))
                    for x in op.operands
                ]
                value = emitter.apply(op.primitive, result.data, *operands)
                return emitter.cast(value.ssa, converted(result))
        raise UnsupportedError("it works on script values; run `script-to-globals` first")

    def constant(self, array: Array, emitter: PrimitiveEmitter) -> Any:
        spec = Spec(array.shape, array.dtype)
        type_ = upstream.tensor_type(spec)
        if not array.size:
            return emitter.empty(spec).ssa
        bits, first = array.view(f"u{array.itemsize}"), array.flat[0]
        if (bits == bits.flat[0]).all() and not np.isnan(first):
            return emitter.filled(spec, emitter.constant(first, array.dtype)).ssa
        key = Dense(array).key
        if key not in self.weights:
            name = self.names.fresh("constant")
            self.weights[key] = define_global(name, array, type_, mutable=False)
        reference = SymbolRefAttr(self.weights[key].sym_name)
        return emitter.emit(ml_program.GlobalLoadConstantOp(reference, type_))


class CancelCasts(Pattern[UnrealizedConversionCastOp]):
    matches = UnrealizedConversionCastOp

    def rewrite(self, op: UnrealizedConversionCastOp, rewriter: PatternRewriter) -> None:
        source = op.operands[0].owner
        if isinstance(source, type(op)) and source.operand_types == op.result_types:
            rewriter.replace(op, [], source.operands)


class ExtractKnownScalar(Pattern[tensor.ExtractOp]):
    matches = tensor.ExtractOp

    def rewrite(self, op: tensor.ExtractOp, rewriter: PatternRewriter) -> None:
        if (scalar := scalar_in(op.tensor)) is not None:
            rewriter.replace(op, [], [scalar])


class RemoveUnused(Pattern[Operation]):
    """xDSL does not know that linalg ops on tensors and constant globals have no effects."""

    matches = Operation

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.results and not any(result.uses for result in op.results):
            is_pure = op.dialect_name() in ("linalg", "ml_program") or is_side_effect_free(op)
            if is_pure:
                rewriter.erase(op)


@dataclass(frozen=True)
class LinToLinalg(ModulePass):
    """Turns lin ops into linalg, tensor, arith and math ops. Weights become constant globals."""

    name = "lin-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        symbols: dict[int, SSAValue] = {}
        convert = ConvertLinOp(symbols, script.SymbolNames(op))
        sweep(op.body, ConvertKernelSignature(symbols), convert)
        sweep(op.body, CancelCasts(), ExtractKnownScalar())
        sweep(op.body, RemoveUnused(), backwards=True)
        op.body.block.add_ops(convert.weights.values())
