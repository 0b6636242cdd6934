"""An op for each primitive. The primitive's class says what it means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, var_operand_def

from verglas.dialects.lin.base import PrimitiveOp
from verglas.dialects.lin.types import (
    DTypeAttr,
    IntsAttr,
    SizeAttr,
    SizeRowsAttr,
    SizesAttr,
    TensorType,
)
from verglas.operators import primitives as p


@irdl_op_definition
class IotaOp(PrimitiveOp):
    name = "lin.iota"
    PRIMITIVE: ClassVar = p.Iota
    start = prop_def(SizeAttr)
    size = prop_def(SizeAttr)


@irdl_op_definition
class ReshapeOp(PrimitiveOp):
    name = "lin.reshape"
    PRIMITIVE: ClassVar = p.Reshape
    input = operand_def(TensorType)
    shape = prop_def(SizesAttr)


@irdl_op_definition
class PermuteOp(PrimitiveOp):
    name = "lin.permute"
    PRIMITIVE: ClassVar = p.Permute
    input = operand_def(TensorType)
    axes = prop_def(IntsAttr)


@irdl_op_definition
class BroadcastOp(PrimitiveOp):
    name = "lin.broadcast"
    PRIMITIVE: ClassVar = p.Broadcast
    input = operand_def(TensorType)
    shape = prop_def(SizesAttr)


@irdl_op_definition
class SliceOp(PrimitiveOp):
    name = "lin.slice"
    PRIMITIVE: ClassVar = p.Slice
    input = operand_def(TensorType)
    starts = prop_def(SizesAttr)
    sizes = prop_def(SizesAttr)
    steps = prop_def(SizesAttr)


@irdl_op_definition
class ReindexOp(PrimitiveOp):
    name = "lin.reindex"
    PRIMITIVE: ClassVar = p.Reindex
    input = operand_def(TensorType)
    shape = prop_def(SizesAttr)
    steps = prop_def(SizeRowsAttr)


@irdl_op_definition
class UpdateSliceOp(PrimitiveOp):
    name = "lin.update_slice"
    PRIMITIVE: ClassVar = p.UpdateSlice
    input = operand_def(TensorType)
    update = operand_def(TensorType)
    starts = prop_def(SizesAttr)
    steps = prop_def(SizesAttr)


@irdl_op_definition
class PadOp(PrimitiveOp):
    name = "lin.pad"
    PRIMITIVE: ClassVar = p.Pad
    input = operand_def(TensorType)
    fill = operand_def(TensorType)
    low = prop_def(SizesAttr)
    high = prop_def(SizesAttr)


@irdl_op_definition
class ConcatOp(PrimitiveOp):
    name = "lin.concat"
    PRIMITIVE: ClassVar = p.Concat
    first = operand_def(TensorType)
    others = var_operand_def(TensorType)
    axis = prop_def(IntegerAttr)


@irdl_op_definition
class GatherOp(PrimitiveOp):
    name = "lin.gather"
    PRIMITIVE: ClassVar = p.Gather
    input = operand_def(TensorType)
    indices = var_operand_def(TensorType)


@irdl_op_definition
class ScatterOp(PrimitiveOp):
    name = "lin.scatter"
    PRIMITIVE: ClassVar = p.Scatter
    input = operand_def(TensorType)
    updates = operand_def(TensorType)
    indices = var_operand_def(TensorType)
    combine = prop_def(StringAttr)


@irdl_op_definition
class ElementwiseOp(PrimitiveOp):
    name = "lin.elementwise"
    PRIMITIVE: ClassVar = p.Elementwise
    inputs = var_operand_def(TensorType)
    function = prop_def(StringAttr)


@irdl_op_definition
class SelectOp(PrimitiveOp):
    name = "lin.select"
    PRIMITIVE: ClassVar = p.Select
    condition = operand_def(TensorType)
    chosen = operand_def(TensorType)
    other = operand_def(TensorType)


@irdl_op_definition
class CastOp(PrimitiveOp):
    name = "lin.cast"
    PRIMITIVE: ClassVar = p.Cast
    input = operand_def(TensorType)
    dtype = prop_def(DTypeAttr)


@irdl_op_definition
class CheckOp(PrimitiveOp):
    name = "lin.check"
    PRIMITIVE: ClassVar = p.Check
    input = operand_def(TensorType)
    condition = operand_def(TensorType)
    message = prop_def(StringAttr)


@irdl_op_definition
class ReduceOp(PrimitiveOp):
    name = "lin.reduce"
    PRIMITIVE: ClassVar = p.Reduce
    input = operand_def(TensorType)
    kind = prop_def(StringAttr)
    axes = prop_def(IntsAttr)


@irdl_op_definition
class ScanOp(PrimitiveOp):
    name = "lin.scan"
    PRIMITIVE: ClassVar = p.Scan
    input = operand_def(TensorType)
    kind = prop_def(StringAttr)
    axis = prop_def(IntegerAttr)


@irdl_op_definition
class ArgsortOp(PrimitiveOp):
    name = "lin.argsort"
    PRIMITIVE: ClassVar = p.Argsort
    input = operand_def(TensorType)
    axis = prop_def(IntegerAttr)


@irdl_op_definition
class MatmulOp(PrimitiveOp):
    name = "lin.matmul"
    PRIMITIVE: ClassVar = p.Matmul
    left = operand_def(TensorType)
    right = operand_def(TensorType)


@irdl_op_definition
class ConvolutionOp(PrimitiveOp):
    name = "lin.convolution"
    PRIMITIVE: ClassVar = p.Convolution
    input = operand_def(TensorType)
    weight = operand_def(TensorType)
    stride = prop_def(SizesAttr)
    dilation = prop_def(SizesAttr)
    low = prop_def(SizesAttr)
    high = prop_def(SizesAttr)
    groups = prop_def(SizeAttr)


@irdl_op_definition
class WindowReduceOp(PrimitiveOp):
    name = "lin.window_reduce"
    PRIMITIVE: ClassVar = p.WindowReduce
    input = operand_def(TensorType)
    stride = prop_def(SizesAttr)
    dilation = prop_def(SizesAttr)
    low = prop_def(SizesAttr)
    high = prop_def(SizesAttr)
    kind = prop_def(StringAttr)
    window = prop_def(SizesAttr)


@irdl_op_definition
class ToPartsOp(PrimitiveOp):
    name = "lin.to_parts"
    PRIMITIVE: ClassVar = p.ToParts
    input = operand_def(TensorType)


@irdl_op_definition
class FromPartsOp(PrimitiveOp):
    name = "lin.from_parts"
    PRIMITIVE: ClassVar = p.FromParts
    input = operand_def(TensorType)


@irdl_op_definition
class FourierOp(PrimitiveOp):
    name = "lin.fourier"
    PRIMITIVE: ClassVar = p.Fourier
    input = operand_def(TensorType)
    kind = prop_def(StringAttr)
    length = prop_def(SizeAttr)
    norm = prop_def(StringAttr)


@irdl_op_definition
class TwisterOp(PrimitiveOp):
    name = "lin.twister"
    PRIMITIVE: ClassVar = p.Twister
    state = operand_def(TensorType)
    count = prop_def(SizeAttr)


@irdl_op_definition
class DetachOp(PrimitiveOp):
    name = "lin.detach"
    PRIMITIVE: ClassVar = p.Detach
    input = operand_def(TensorType)


@irdl_op_definition
class WatchOp(PrimitiveOp):
    name = "lin.watch"
    PRIMITIVE: ClassVar = p.Watch
    input = operand_def(TensorType)
    number = prop_def(IntegerAttr)


@irdl_op_definition
class DerivedOp(PrimitiveOp):
    name = "lin.derived"
    PRIMITIVE: ClassVar = p.Derived
    value = operand_def(TensorType)
    inputs = var_operand_def(TensorType)
    rule = prop_def(StringAttr)
    axes = prop_def(IntsAttr)


PRIMITIVE_OPS: dict[type[p.Primitive], type[PrimitiveOp]] = {
    op.PRIMITIVE: op
    for op in (
        ArgsortOp,
        BroadcastOp,
        CastOp,
        CheckOp,
        ConcatOp,
        ConvolutionOp,
        DerivedOp,
        DetachOp,
        ElementwiseOp,
        FourierOp,
        FromPartsOp,
        GatherOp,
        IotaOp,
        MatmulOp,
        PadOp,
        PermuteOp,
        ReduceOp,
        ReindexOp,
        ReshapeOp,
        ScanOp,
        ScatterOp,
        SelectOp,
        SliceOp,
        ToPartsOp,
        TwisterOp,
        UpdateSliceOp,
        WatchOp,
        WindowReduceOp,
    )
}


def applying(primitive: p.Primitive, operands: Sequence[SSAValue], spec: p.Spec) -> PrimitiveOp:
    return PRIMITIVE_OPS[type(primitive)].applying(primitive, operands, spec)
