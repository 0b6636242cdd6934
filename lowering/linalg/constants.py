"""Constant tensors, in forms that every reader of MLIR gets bit for bit."""

from __future__ import annotations

import numpy as np
from xdsl.dialects import arith, builtin, tensor

from verglas.dialects import upstream
from verglas.lowering.linalg.builder import Value
from verglas.lowering.linalg.primitives import PrimitiveEmitter
from verglas.operators import dtypes
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Spec

_LONGEST_LIST = 100
"""xDSL prints a longer tensor as its bytes."""


def constant(emitter: PrimitiveEmitter, array: Array) -> Value:
    spec = Spec(array.shape, array.dtype)
    type_ = upstream.tensor_type(spec)
    if not array.size:
        return emitter.empty(spec)
    bits, first = array.view(f"u{array.itemsize}"), array.flat[0]
    if (bits == bits.flat[0]).all() and not np.isnan(first):
        return emitter.filled(spec, emitter.constant(first, array.dtype))
    if array.dtype == dtypes.BOOL:  # how bits are packed differs between MLIR versions
        return emitter.converted(constant(emitter, array.view(dtypes.INT8)), dtypes.BOOL)
    if dtypes.is_floating(array.dtype) and array.size <= _LONGEST_LIST and _is_misread(array):
        items = [emitter.constant(item, array.dtype) for item in array.flat]
        return emitter.made(tensor.FromElementsOp(*items, result_type=type_), spec)
    content = builtin.BytesAttr(bits.astype(bits.dtype.newbyteorder("<"), copy=False).tobytes())
    return emitter.made(arith.ConstantOp(builtin.DenseIntOrFPElementsAttr(type_, content)), spec)


def _is_misread(array: Array) -> bool:
    """In a list, xDSL prints huge and infinite floats in hexadecimal and reads those as integers.
    It also takes zeros of both signs for one value."""
    wide = array.astype(dtypes.FLOAT64)
    return not (abs(wide) < 1e6).all() or bool(np.signbit(wide[wide == 0]).any())
