"""What a function of lin values means, op by op. Nothing here is written in place."""

import operator

import numpy as np
from xdsl.dialects import arith, cf, scf

from tests.native.hosting import passed
from verglas.dialects import lin
from verglas.dialects.regions import blocks_of
from verglas.errors import require
from verglas.operators import sizes

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
ARITHMETIC = {"arith.addi": operator.add, "arith.minsi": min, "arith.maxsi": max}


def evaluate(op, operands, symbols):
    if isinstance(op, lin.ConstantOp):
        return op.array
    primitive = op.primitive.map_fields(lambda x: sizes.substitute(x, symbols.__getitem__))
    with np.errstate(all="ignore"):
        return np.asarray(primitive.evaluator(*operands)(*operands))


def interpret(function, arguments):
    """All results, those that overwrite arguments included."""
    arguments, values = passed(function, arguments), {}
    bound = lin.argument_symbols(function).items()
    symbols = {n: arguments[argument.index].shape[axis] for n, (argument, axis) in bound}

    def run(block, *given):
        values.update(zip(block.args, given, strict=True))
        *ops, end = block.ops
        for op in ops:
            results = apply(op, *(values[x] for x in op.operands))
            values.update(zip(op.results, results, strict=True))
        return [values[x] for x in end.operands]

    def apply(op, *operands):
        blocks = blocks_of(op)
        match op:
            case scf.IfOp():
                return run(blocks[not operands[0]])
            case scf.ForOp():
                carried = operands[3:]
                for index in range(*operands[:3]):
                    carried = run(blocks[0], index, *carried)
                return carried
            case scf.WhileOp():
                while (given := run(blocks[0], *operands))[0]:
                    operands = run(blocks[1], *given[1:])
                return given[1:]
            case cf.AssertOp():
                require(operands[0], op.msg.data)
                return []
            case lin.BindSizeOp():
                symbols[op.number] = operands[0]
                return []
            case lin.MatchOp():
                shape = sizes.substitute(lin.spec_of(op.result).shape, symbols.__getitem__)
                pairs = zip(shape, operands[0].shape, strict=True)
                require(all(n in (None, found) for n, found in pairs), "the sizes differ")
                return operands
            case lin.SizeOp():
                return [sizes.substitute(op.value.data, symbols.__getitem__)]
            case lin.DimOp():
                return [operands[0].shape[op.plain("axis")]]
            case lin.ItemOp():
                return [int(operands[0])]
            case lin.LinOp():
                return [evaluate(op, operands, symbols)]
            case arith.ConstantOp():
                return [op.value.value.data]
            case arith.CmpiOp():
                return [COMPARISONS[op.predicate.value.data](*operands)]
        return [ARITHMETIC[op.name](*operands)]

    return tuple(run(function.body.block, *arguments))
