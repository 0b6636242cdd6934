"""The elementwise functions and conversions, as arith and math ops on scalars."""

from __future__ import annotations

from typing import Any

from xdsl.dialects import arith, math
from xdsl.ir import SSAValue

from verglas.dialects import upstream
from verglas.lowering.linalg.builder import Emitter
from verglas.operators import dtypes
from verglas.operators.dtypes import DType
from verglas.operators.primitives.pointwise import COMPARISONS

_OPS: dict[str, Any] = {op.name: op for op in (*upstream.Arith.operations, *math.Math.operations)}

# Any other float function has a math op of its own name.
_ON_FLOATS = {
    **{name: f"arith.{name}f" for name in ("add", "sub", "mul", "div", "neg")},
    "fmod": "arith.remf",
    "max": "arith.maximumf",
    "min": "arith.minimumf",
    "abs": "math.absf",
    "pow": "math.powf",
    "round": "math.roundeven",
}
_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and"}
_BY_SIGN = {"quot": "div", "rem": "rem", "max": "max", "min": "min", "shr": "shr"}
COMBINING = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}
"""The function of each kind of reduction."""


def _sign(dtype: DType) -> str:
    return "u" if dtype.kind in "bu" else "s"


def select(emitter: Emitter, condition: SSAValue, chosen: SSAValue, other: SSAValue) -> Any:
    return emitter.emit(arith.SelectOp(condition, chosen, other))


def compute(emitter: Emitter, function: str, dtype: DType, *operands: SSAValue) -> Any:
    """One of `primitives.pointwise.FUNCTIONS`."""
    if not dtypes.is_floating(dtype):
        return _on_integers(emitter, function, dtype, *operands)
    if function == "fma":
        a, b, c = (convert(emitter, x, dtype, dtypes.FLOAT64) for x in operands)
        total = emitter.emit(arith.AddfOp(emitter.emit(arith.MulfOp(a, b)), c))
        return convert(emitter, total, dtypes.FLOAT64, dtype)
    if function in COMPARISONS:
        predicate = "une" if function == "ne" else f"o{function}"
        return emitter.emit(arith.CmpfOp(operands[0], operands[1], predicate))
    return emitter.emit(_OPS[_ON_FLOATS.get(function, f"math.{function}")](*operands))


def _on_integers(emitter: Emitter, function: str, dtype: DType, *operands: SSAValue) -> Any:
    emit, sign, first = emitter.emit, _sign(dtype), operands[0]
    if dtype == dtypes.BOOL:
        function = _ON_BOOLS.get(function, function)
    if function in COMPARISONS:
        predicate = function if function in ("eq", "ne") else sign + function
        return emit(arith.CmpiOp(first, operands[1], predicate))
    match function:
        case "neg":
            return emit(arith.SubiOp(emitter.constant(0, dtype), first))
        case "not":
            return emit(arith.XOrIOp(first, emitter.constant(~dtype.type(0), dtype)))
        case "abs":
            return first if sign == "u" else emit(math.AbsIOp(first))
    name = f"{_BY_SIGN[function]}{sign}" if function in _BY_SIGN else function
    kind = _OPS[f"arith.{name}i"]
    if function not in ("shl", "shr"):
        return emit(kind(*operands))
    # A count outside the width is poison in MLIR, and shifts every bit out in torch.
    count, most = operands[1], emitter.constant(8 * dtype.itemsize - 1, dtype)
    shifted = emit(kind(first, emit(arith.MinUIOp(count, most))))
    if name == "shrs":
        return shifted
    fits = emit(arith.CmpiOp(count, most, "ule"))
    return select(emitter, fits, shifted, emitter.constant(0, dtype))


def convert(emitter: Emitter, value: SSAValue, source: DType, target: DType) -> Any:
    type_ = upstream.element_type(target)
    if value.type == type_:
        return value
    if target == dtypes.BOOL:
        return compute(emitter, "ne", source, value, emitter.constant(0, source))
    via = None
    match dtypes.is_floating(source), dtypes.is_floating(target):
        case True, True:
            name = "extf" if target.itemsize > source.itemsize else "truncf"
            via = dtypes.FLOAT32 if target.itemsize == source.itemsize else None
        case True, False:  # through a wide integer, so that a narrow one wraps
            name = "fptoui" if target == dtypes.UINT64 else "fptosi"
            via = dtypes.INT32 if target.itemsize < 4 else None
            via = dtypes.INT64 if target == dtypes.UINT32 else via
        case False, True:
            name = f"{_sign(source)}itofp"
        case _:
            widens = source == dtypes.BOOL or target.itemsize > source.itemsize
            name = f"ext{_sign(source)}i" if widens else "trunci"
    if via is not None:
        return convert(emitter, convert(emitter, value, source, via), via, target)
    return emitter.emit(_OPS[f"arith.{name}"](value, type_))
