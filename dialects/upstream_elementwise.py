"""linalg's named elementwise ops that xDSL lacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith, builtin, math
from xdsl.dialects.linalg.abstract_ops import ElementwiseOperation
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import irdl_op_definition

from verglas.dialects.syntax import check

Scalar = Callable[..., Operation]


def _define(
    name: str, arity: int, of_floats: Scalar | None, of_ints: Scalar | None = None
) -> type[Operation]:
    def get_hidden_region(
        cls: type[ElementwiseOperation], inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]
    ) -> Region:
        counts = len(inputs), len(outputs)
        check(counts == (arity, 1), f"linalg.{name} takes {arity} `ins` and 1 `outs`")
        block = Block(arg_types=cls.body_arg_types((*inputs, *outputs)))
        type_, *others = block.arg_types
        check(all(other == type_ for other in others), "the element types must be the same")
        scalar = of_floats if isinstance(type_, builtin.AnyFloat) else of_ints
        check(scalar is not None, f"linalg.{name} does not take {type_}")
        assert scalar
        with ImplicitBuilder(block):
            YieldOp(scalar(*block.args[:arity]))
        return Region(block)

    members = {"name": f"linalg.{name}", "get_hidden_region": classmethod(get_hidden_region)}
    return irdl_op_definition(type("NamedOp", (ElementwiseOperation,), members))


def _reciprocal(x: SSAValue[Any]) -> Operation:
    return arith.DivfOp(arith.ConstantOp(builtin.FloatAttr(1.0, x.type)), x)


ELEMENTWISE_OPS = [
    _define("abs", 1, math.AbsFOp),
    _define("ceil", 1, math.CeilOp),
    _define("erf", 1, math.ErfOp),
    _define("floor", 1, math.FloorOp),
    _define("negf", 1, arith.NegfOp),
    _define("reciprocal", 1, _reciprocal),
    _define("round", 1, math.RoundOp),
    _define("rsqrt", 1, math.RsqrtOp),
    _define("square", 1, lambda x: arith.MulfOp(x, x), lambda x: arith.MuliOp(x, x)),
    _define("tanh", 1, math.TanhOp),
    _define("div", 2, arith.DivfOp, arith.DivSIOp),
    _define("div_unsigned", 2, None, arith.DivUIOp),
    _define("powf", 2, math.PowFOp),
]
