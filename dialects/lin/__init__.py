"""The lin dialect: pure functions of tensor values, whose sizes may be symbolic.

A lowered function mixes these ops with `scf`, `cf.assert`, and `arith` on i64 and i1.
"""

from xdsl.ir import Dialect

from verglas.dialects.lin.base import LinOp, PrimitiveOp
from verglas.dialects.lin.functions import (
    GUESS,
    INITIAL_STATE,
    OVERWRITES,
    SCALAR,
    STATE,
    TYPICAL,
    argument_symbols,
    free_symbols,
    is_lowered,
    kind_of_state,
    marked,
    may_raise,
    overwritten,
    symbol_faults,
    symbols_of_type,
    symbols_used,
    typical_sizes,
    typical_spec,
    verify_function,
    verify_marks,
)
from verglas.dialects.lin.gradient import GradientOp
from verglas.dialects.lin.primitives import PRIMITIVE_OPS, DerivedOp, applying
from verglas.dialects.lin.types import (
    DTypeAttr,
    IntsAttr,
    SizeAttr,
    SizeRowsAttr,
    SizesAttr,
    TensorType,
    spec_of,
    tensor_type,
)
from verglas.dialects.lin.values import (
    BindSizeOp,
    ConstantOp,
    DimOp,
    ItemOp,
    MatchOp,
    SizeOp,
    UndefinedOp,
)

__all__ = [
    "GUESS",
    "INITIAL_STATE",
    "OVERWRITES",
    "PRIMITIVE_OPS",
    "SCALAR",
    "STATE",
    "TYPICAL",
    "BindSizeOp",
    "ConstantOp",
    "DerivedOp",
    "DimOp",
    "GradientOp",
    "IntsAttr",
    "ItemOp",
    "Lin",
    "LinOp",
    "MatchOp",
    "PrimitiveOp",
    "SizeOp",
    "TensorType",
    "UndefinedOp",
    "applying",
    "argument_symbols",
    "free_symbols",
    "is_lowered",
    "kind_of_state",
    "marked",
    "may_raise",
    "overwritten",
    "spec_of",
    "symbol_faults",
    "symbols_of_type",
    "symbols_used",
    "tensor_type",
    "typical_sizes",
    "typical_spec",
    "verify_function",
    "verify_marks",
]

Lin = Dialect(
    "lin",
    [
        ConstantOp,
        UndefinedOp,
        *PRIMITIVE_OPS.values(),
        MatchOp,
        DimOp,
        ItemOp,
        BindSizeOp,
        SizeOp,
        GradientOp,
    ],
    [TensorType, SizeAttr, SizesAttr, SizeRowsAttr, IntsAttr, DTypeAttr],
)
