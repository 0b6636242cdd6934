"""A tensor that tracing made a constant is state if the code changes its shape or storage."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.analysis.points_to import PointsTo
from verglas.analysis.reshaping import reshaping_ops
from verglas.dialects import script
from verglas.dialects.literals import Ref, View
from verglas.dialects.regions import ops_in
from verglas.dialects.types import type_of
from verglas.operators import types


def move_to_slots(module: ModuleOp, names: script.SymbolNames, loader: str) -> None:
    """The slots are those of one new object. The constants of `loader` are state already."""
    functions = (op for op in module.ops if isinstance(op, func.FuncOp))
    constants = [
        op
        for function in functions
        if function.sym_name.data != loader
        for op in ops_in(function)
        if isinstance(op, script.ConstantOp) and isinstance(op.value.data, Ref | View)
        if type_of(op.result) == types.TENSOR
    ]
    if not constants:
        return
    places = PointsTo(module).places
    targets = (value for op in reshaping_ops(module) for value in op.written)
    reshaped = {place for value in targets for place in places.get(value, ())}
    constants = [op for op in constants if op.value.data.symbol in reshaped]
    if not constants:
        return
    keys = {x: f"c{n}" for n, x in enumerate(dict.fromkeys(op.value.data for op in constants))}
    cls, holder = names.fresh("Constants"), names.fresh("constants")
    fields = [script.FieldOp.of(key, types.TENSOR) for key in keys.values()]
    slots = [script.SlotOp.of(key, literal) for literal, key in keys.items()]
    declarations = [script.ClassOp.of(cls, fields, False), script.ObjectOp.of(holder, cls, slots)]
    Rewriter.insert_op(declarations, InsertPoint.at_start(module.body.block))
    for op in constants:
        owner = script.ConstantOp.of(Ref(holder), types.object_of(cls))
        read = script.GetAttrOp.of(owner.result, keys[op.value.data], results=[types.TENSOR])
        owner.location = read.location = op.location
        Rewriter.replace_op(op, [owner, read])
