"""A constant or a default argument is state if the code changes the shape or storage of a tensor in
it. Tracing makes such constants of attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.analysis.graphs import reachable
from verglas.analysis.points_to import Place, PointsTo
from verglas.analysis.reshaping import reshaping_ops
from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Dense, Ref, View, map_leaves, symbols_in
from verglas.dialects.regions import ops_in
from verglas.dialects.types import ir_type, type_of
from verglas.operators import types
from verglas.operators.quantized import is_quantized
from verglas.operators.types import Type


def move_to_slots(module: ModuleOp, loader: str | None = None) -> None:
    """The slots are those of one new object. The constants of `loader` are state already. Without
    one it is for IR from a file, whose defaults have been replaced when it was imported."""
    functions = (op for op in module.ops if isinstance(op, func.FuncOp))
    constants = [
        op
        for function in functions
        if function.sym_name.data != loader
        for op in ops_in(function)
        if isinstance(op, script.ConstantOp) and any(symbols_in(op.value.data))
    ]
    classes = (op for op in module.ops if loader and isinstance(op, script.ClassOp))
    methods = [m for cls in classes for m in cls.methods()]
    methods = [m for m in methods if any(symbols_in(script.Callee.of(m).defaults))]
    if not (constants or methods):
        return
    holder = _Holder(module, script.SymbolNames(module))
    for op in constants:
        if holder.is_reshaped(op.value.data):
            Rewriter.replace_op(op, holder.read(op.value.data, type_of(op.result), op))
    for method in methods:
        holder.replace_defaults(method)
    holder.declare()


class _Holder:
    def __init__(self, module: ModuleOp, names: script.SymbolNames) -> None:
        self.module, self.names, self.found = module, names, PointsTo(module)
        targets = (value for op in reshaping_ops(module) for value in op.written)
        self.reshaped = {place for x in targets for place in self.found.places.get(x, ())}
        self.cls, self.symbol = names.fresh("Constants"), names.fresh("constants")
        self.slots: list[tuple[Any, Type]] = []

    def is_reshaped(self, literal: Any) -> bool:
        def held(place: Place) -> list[Place]:
            return [] if self.found.class_of(place) else [*self.found.held(place)]

        symbols: list[Place] = [*symbols_in(literal)]
        return not self.reshaped.isdisjoint(reachable(symbols, held))

    def read(self, literal: Any, type_: Type, like: Operation) -> list[Operation]:
        if (literal, type_) not in self.slots:
            self.slots.append((literal, type_))
        owner = script.ConstantOp.of(Ref(self.symbol), types.object_of(self.cls))
        key = f"c{self.slots.index((literal, type_))}"
        read = script.GetAttrOp.of(owner.result, key, results=[type_])
        owner.location = read.location = like.location
        return [owner, read]

    def declare(self) -> None:
        if self.slots:
            fields = [script.FieldOp.of(f"c{n}", x) for n, (_, x) in enumerate(self.slots)]
            slots = [script.SlotOp.of(f"c{n}", x) for n, (x, _) in enumerate(self.slots)]
            cls = script.ClassOp.of(self.cls, fields, False)
            self._add([cls, script.ObjectOp.of(self.symbol, self.cls, slots)])

    def _add(self, ops: Sequence[Operation]) -> None:
        Rewriter.insert_op(ops, InsertPoint.at_start(self.module.body.block))

    def replace_defaults(self, method: script.MethodOp) -> None:
        """A copy becomes the default, and the method takes the slot's tensor in its place."""
        callee = script.Callee.of(method)
        defaults, block = dict(callee.defaults), callee.function.body.block
        for name, argument in zip(callee.parameters, block.args[1:], strict=True):
            if self.is_reshaped(literal := defaults.get(name)):
                uses, ops = list(argument.uses), list[Operation]()
                defaults[name], value = self._replaced(literal, argument, ops, callee.function)
                Rewriter.insert_op(ops, InsertPoint.at_start(block))
                for use in uses:
                    use.operation.operands[use.index] = value
        method.defaults = LiteralAttr(defaults)

    def _replaced(
        self, literal: Any, given: SSAValue, ops: list[Operation], like: Operation
    ) -> tuple[Any, SSAValue]:
        type_ = type_of(given)
        if not self.is_reshaped(literal):
            return literal, given
        if type_.kind == "tuple":
            kinds = [*map(ir_type, type_.args)]
            ops.append(items := script.UnpackOp.create(operands=[given], result_types=kinds))
            pairs = zip(literal, items.results, strict=True)
            copies, values = zip(*(self._replaced(*pair, ops, like) for pair in pairs), strict=True)
            ops.append(script.TupleOp.of(values, type_))
            return copies, ops[-1].results[0]
        is_tensor = is_quantized(literal) or isinstance(literal, Ref | View)
        if not (is_tensor and types.TENSOR in type_.members):
            return literal, given
        copy = map_leaves(self._copied, literal)
        default = script.ConstantOp.of(copy, type_)
        is_default = script.SameOp.create(operands=[given, default.result], result_types=[i1])
        read = self.read(literal, type_, like)
        arms = Block([*read, scf.YieldOp(read[-1])]), Block([scf.YieldOp(given)])
        ops += [default, is_default, scf.IfOp(is_default, [given.type], arms[:1], arms[1:])]
        return copy, ops[-1].results[0]

    def _copied(self, leaf: Any) -> Any:
        if not isinstance(leaf, Ref | View):
            return leaf
        array = script.symbol(self.module, leaf.symbol, script.StorageOp).value.data.array
        array = leaf.within(array) if isinstance(leaf, View) else array
        symbol = self.names.fresh(f"{leaf.symbol}.default")
        self._add([script.StorageOp.of(symbol, Dense(array.copy()))])
        return Ref(symbol)
