"""Complex tensors enter and leave functions and regions with their parts along a last axis."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.regions import blocks_of, ops_in
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.transforms.lin_canonicalize import primitive_of
from verglas.transforms.rewriting import Pattern


def holds_complex(value: SSAValue) -> bool:
    return isinstance(value.type, lin.TensorType) and dtypes.is_complex(value.type.data.dtype)


def _inserted(op: Operation, point: InsertPoint) -> SSAValue:
    Rewriter.insert_op(op, point)
    return op.results[0]


def _define_as_parts(value: SSAValue, point: InsertPoint) -> None:
    spec, uses = spec_of(value), list(value.uses)
    parts = Rewriter.replace_value_with_new_type(value, lin.tensor_type(p.ToParts().infer(spec)))
    whole = _inserted(lin.applying(p.FromParts(), [parts], spec), point)
    for use in uses:
        use.operation.operands[use.index] = whole


def pass_as_parts(function: func.FuncOp) -> None:
    """Afterwards only primitives take or give complex tensors."""
    for op in [function, *ops_in(function.body)]:
        if isinstance(op, lin.PrimitiveOp):
            continue
        for position, operand in enumerate(op.operands):
            if holds_complex(operand):
                parts = lin.applying(p.ToParts(), [operand], p.ToParts().infer(spec_of(operand)))
                op.operands[position] = _inserted(parts, InsertPoint.before(op))
        for block in blocks_of(op):
            for argument in filter(holds_complex, block.args):
                _define_as_parts(argument, InsertPoint.at_start(block))
        for result in filter(holds_complex, op.results):
            _define_as_parts(result, InsertPoint.after(op))
        if isinstance(op, lin.ConstantOp) and dtypes.is_complex(op.array.dtype):
            Rewriter.replace_op(op, lin.ConstantOp.holding(p.ToParts().evaluator()(op.array)))
    function.update_function_type()  # type: ignore[no-untyped-call]


class CancelParts(Pattern[lin.PrimitiveOp]):
    matches = lin.PRIMITIVE_OPS[p.ToParts]

    def rewrite(self, op: lin.PrimitiveOp, rewriter: PatternRewriter) -> None:
        inner, sources = primitive_of(op.operands[0])
        if isinstance(inner, p.FromParts):
            rewriter.replace(op, [], sources)
