"""The arith and math ops, as functions of whole arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import affine, arith
from xdsl.ir import Operation

from verglas.dialects.upstream import array_of, dtype_of
from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.error_function import erf
from verglas.operators.dtypes import Array, DType
from verglas.operators.primitives.pointwise import FUNCTIONS
from verglas.operators.tensor import Tensor

Function = Callable[..., Any]


def _floor_quotient(a: Array, b: Array) -> Any:
    require(np.all(b), "ZeroDivisionError")
    return np.floor_divide(a, b)


def _round_half_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


_FUNCTIONS: dict[str, Function] = {
    **{name: function.evaluate for name, function in FUNCTIONS.items()},
    "floordiv": _floor_quotient,
    "ceildiv": lambda a, b: _floor_quotient(a, b) + (a % b != 0),
    "maxnum": np.fmax,
    "minnum": np.fmin,
    "roundaway": _round_half_away,
    "select": np.where,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "erf": lambda x: erf(Tensor(np.asarray(x))).numpy(),
    **{name: getattr(np, name) for name in ("cbrt", "exp2", "log2", "log10")},
}
# An op's name is the function's, or that and a suffix for the kind of operands, or one of these.
_RENAMED = {
    "divsi": "quot",
    "divui": "quot",
    "remf": "fmod",
    "maximumf": "max",
    "minimumf": "min",
    "fpowi": "pow",
    "round": "roundaway",
    "roundeven": "round",
}
_CONVERSIONS = ("ext", "trunci", "truncf", "index_cast", "sitofp", "uitofp", "fpto")


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _signed(x: Array) -> Array:
    """As a signed number, a true `i1` is -1."""
    return -x.astype(dtypes.INT8) if x.dtype == dtypes.BOOL else x


def _narrowed(x: Any, dtype: DType) -> Array:
    array = np.asarray(x)
    is_low_bit = dtype == dtypes.BOOL and array.dtype != dtype
    return (array.astype(np.int64) & 1 if is_low_bit else array).astype(dtype, copy=False)


def _comparison(relation: str) -> Function:
    if relation in ("gt", "ge"):
        mirrored = _FUNCTIONS[f"l{relation[1]}"]
        return lambda a, b: mirrored(b, a)
    return _FUNCTIONS[relation]


def _compare_floats(predicate: str, a: Array, b: Array) -> Any:
    unordered = (a != a) | (b != b)
    if predicate in ("true", "false"):
        return np.full_like(unordered, predicate == "true")
    if predicate in ("ord", "uno"):
        return unordered == (predicate == "uno")
    return np.where(unordered, predicate[0] == "u", _comparison(predicate[1:])(a, b))


def function_of(op: Operation) -> Function:
    """Operands are arrays of the op's types that broadcast, and so is the result."""
    if isinstance(op, affine.ApplyOp):
        map_ = op.map.data
        count = map_.num_dims
        return lambda *given: np.asarray(map_.eval(given[:count], given[count:])[0])
    name = op.name.partition(".")[2]
    if op.dialect_name() not in ("arith", "math") or len(op.results) != 1:
        raise UnsupportedError(f"cannot run {op.name} on single elements")
    dtype = dtype_of(op.results[0].type)
    is_unsigned = name.endswith("ui") or name == "uitofp"
    function: Function | None
    match op:
        case arith.ConstantOp():
            constant = array_of(op.value)
            return lambda: constant
        case arith.BitcastOp():
            return lambda x: x.view(dtype)
        case arith.CmpfOp():
            predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
            return partial(_compare_floats, predicate)
        case arith.CmpiOp():
            predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
            function, is_unsigned = _comparison(predicate[-2:]), predicate[0] == "u"
        case arith.FPToUIOp():
            return lambda x: _narrowed(x.astype(np.uint64), dtype)
        case _ if name.startswith(_CONVERSIONS):
            function = np.asarray
        case _:
            stems = (_RENAMED.get(name, name), *map(name.removesuffix, ("f", "i", "si", "ui")))
            function = next((_FUNCTIONS[stem] for stem in stems if stem in _FUNCTIONS), None)
    if function is None:
        raise UnsupportedError(f"cannot run {op.name}")
    is_logic = name in ("select", "andi", "ori", "xori")
    read: Function = _unsigned if is_unsigned else np.asarray if is_logic else _signed
    return lambda *operands: _narrowed(function(*map(read, operands)), dtype)
