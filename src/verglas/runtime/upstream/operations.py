"""A numpy function for each upstream op."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    TensorType,
    UnrealizedConversionCastOp,
)
from xdsl.ir import Attribute, Operation

from verglas.dialects import lin
from verglas.dialects.regions import captured
from verglas.dialects.upstream import (
    Elements,
    GlobalAccess,
    array_of,
    as_signed,
    dtype_of,
    unsigned_results,
)
from verglas.dialects.upstream_mapping import SoftmaxOp
from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import Array
from verglas.runtime.upstream.scalars import function_of
from verglas.runtime.upstream.structured import Body, Structured, Values, extract, run

# Scalars of these types are Python numbers, as in script code.
_PYTHON = (dtypes.BOOL, dtypes.INT64, dtypes.FLOAT64)


def runner(op: Operation) -> Callable[..., Any]:
    if isinstance(op, UnrealizedConversionCastOp):
        return _reinterpreting(op)
    inputs, evaluate = captured(op), _evaluator(op)
    given = [dtype_of(value.type) for value in inputs]
    as_python = [
        not isinstance(type_, TensorType) and dtype_of(type_) in _PYTHON
        for type_ in op.result_types
    ]

    @np.errstate(all="ignore")
    def run_op(*arguments: Any) -> Any:
        arrays = evaluate(dict(zip(inputs, map(np.asarray, arguments, given), strict=True)))
        results = [
            x.item() if is_number else np.asarray(x)
            for x, is_number in zip(arrays, as_python, strict=True)
        ]
        return results[0] if len(results) == 1 else results

    return run_op


def _reinterpreting(op: UnrealizedConversionCastOp) -> Callable[[Array], Array]:
    """Between a lin tensor and an upstream one, which differ at most in the sign of integers."""
    (type_,) = op.result_types
    dtype = type_.data.dtype if isinstance(type_, lin.TensorType) else dtype_of(type_)
    return lambda x: x.view(dtype)


def _evaluator(op: Operation) -> Callable[[Values], Sequence[Array]]:
    match op.dialect_name():
        case "linalg" if isinstance(op, SoftmaxOp):
            return lambda values: [_softmax(values[op.input], op.dimension.value.data)]
        case "linalg":
            return Structured(op)
        case "affine" | "arith" | "math":
            function = function_of(op)
            return lambda values: [function(*(values[operand] for operand in op.operands))]
        case "ml_program":
            return _accessing_global(op)
    return lambda values: [_tensor_op(op, values)]


def _softmax(x: Array, axis: int) -> Array:
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    shares: Array = powers / powers.sum(axis, keepdims=True)
    return shares


def _accessing_global(op: Operation) -> Callable[[Values], Sequence[Array]]:
    """A global op holds its current value, so that saving or copying the program keeps it."""
    assert isinstance(op, GlobalAccess)
    variable = op.variable

    def load(values: Values) -> Sequence[Array]:
        require(variable.value is not None, f"@{variable.sym_name.data} has no value yet")
        return [array_of(variable.value)]  # type: ignore[arg-type]

    def store(values: Values) -> Sequence[Array]:
        variable.value = Elements.holding(np.array(values[op.operands[0]]), variable.type)
        return []

    return load if op.results else store


def _mixed(static: Sequence[int] | DenseArrayBase[Any], rest: Any, values: Values) -> p.Shape:
    """A list that an op gives partly in an attribute, and partly as operands."""
    dynamic = (int(values[value]) for value in rest)
    known = static.get_values() if isinstance(static, DenseArrayBase) else static
    return tuple(next(dynamic) if n == DYNAMIC_INDEX else int(n) for n in known)


def _ranges(op: tensor.ExtractSliceOp | tensor.InsertSliceOp, values: Values) -> p.Slice:
    return p.Slice(
        _mixed(op.static_offsets, op.offsets, values),
        _mixed(op.static_sizes, op.sizes, values),
        _mixed(op.static_strides, op.strides, values),
    )


def _tensor_op(op: Operation, values: Values) -> Any:
    operands, type_ = [values[operand] for operand in op.operands], op.results[0].type
    declared = type_.get_shape() if isinstance(type_, TensorType) else ()
    match op:
        case tensor.EmptyOp():
            return np.zeros(_mixed(declared, op.operands, values), dtype_of(type_))
        case tensor.SplatOp():
            return np.full(_mixed(declared, op.operands[1:], values), operands[0])
        case tensor.FromElementsOp():
            return np.stack(operands).reshape(declared)
        case tensor.DimOp():
            return np.array(operands[0].shape[int(operands[1])])
        case tensor.CastOp():
            return _conforming(operands[0], type_, "the operand of tensor.cast")
        case tensor.ExtractOp():
            return extract(*operands)
        case tensor.InsertOp():
            scalar, target, *indices = operands
            return run(p.Scatter("set"), target, scalar, *indices) if indices else scalar
        case tensor.ConcatOp():
            return run(p.Concat(op.dim.value.data), *operands)
        case tensor.ReshapeOp():
            return run(p.Reshape(tuple(operands[1].tolist())), operands[0])
        case tensor.ExpandShapeOp():
            shape = _mixed(op.static_output_shape, op.dynamic_output_shape, values)
            return run(p.Reshape(shape), operands[0])
        case tensor.CollapseShapeOp():
            x, groups = operands[0], op.reassociation
            return x.reshape([math.prod(x.shape[i.value.data] for i in axes) for axes in groups])
        case tensor.ExtractSliceOp():
            return _without_units(run(_ranges(op, values), operands[0]), op, declared)
        case tensor.InsertSliceOp():
            part = _ranges(op, values)
            update = run(p.Reshape(part.sizes), operands[0])
            return run(p.UpdateSlice(part.starts, part.steps), operands[1], update)
        case tensor.PadOp():
            return _padded(op, values)
    raise UnsupportedError(f"cannot run {op.name}")


def _without_units(x: Array, op: tensor.ExtractSliceOp, declared: Sequence[int]) -> Array:
    """The result type may leave out axes whose size is a constant 1."""
    kept: list[int] = []
    for size, static in zip(x.shape, op.static_sizes.get_values(), strict=True):
        if static != 1 or tuple(declared[len(kept) :][:1]) == (1,):
            kept.append(size)
    return x.reshape(kept)


def _padded(op: tensor.PadOp, values: Values) -> Array:
    x, body = values[op.source], Body(op.region.block)
    low, high = _mixed(op.static_low, op.low, values), _mixed(op.static_high, op.high, values)
    shape = tuple(map(sum, zip(x.shape, low, high, strict=True)))
    values.update(zip(body.block.args, np.ix_(*map(np.arange, shape)), strict=True))
    body.evaluate(values, ())
    fill = np.broadcast_to(values[body.yielded[0]], shape)
    return run(p.UpdateSlice(low, (1,) * x.ndim), fill, x)


def _conforming(value: Any, type_: Attribute, what: str) -> Any:
    if not isinstance(type_, TensorType):
        return value
    dtype, shape = dtype_of(type_), type_.get_shape()
    value = as_signed(value)
    pairs = zip(shape, value.shape, strict=False)
    fits = len(shape) == value.ndim and all(n in (size, DYNAMIC_INDEX) for n, size in pairs)
    given = f"{value.dtype}{list(value.shape)}"
    require(fits and value.dtype == dtype, f"{what} must be a {type_}, not {given}")
    return value


def at_boundary(function: func.FuncOp, run_body: Callable[..., Any]) -> Callable[..., Any]:
    types = function.function_type.inputs.data
    names = [f"argument {i} of @{function.sym_name.data}" for i in range(len(types))]

    unsigned = unsigned_results(function)

    def owned(result: Any, position: int = 0) -> Any:
        if not isinstance(result, np.ndarray):
            return result
        is_unsigned = position in unsigned and result.dtype.kind == "i"
        return np.array(result, f"u{result.itemsize}" if is_unsigned else None, order="C")

    def call(*arguments: Any) -> Any:
        results = run_body(*map(_conforming, arguments, types, names))
        return tuple(map(owned, results, count())) if isinstance(results, tuple) else owned(results)

    return call
