"""Lowers a function for the kind of inputs that it is called with.

It runs the function on stand-ins. Branches are taken, loops unrolled and containers dissolved, so
what remains is one pure kernel, inside a function that guards its inputs and applies its effects.
Nothing is changed before the kernel has succeeded, so the original can always run instead.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, Ref, View, leaves, literal_key, map_leaves
from verglas.dialects.regions import blocks_of, body_of, terminator
from verglas.dialects.types import is_mutable, script_type, type_of
from verglas.errors import ProgramError, UnsupportedError
from verglas.lowering.inputs import Input, Inputs, Scalar
from verglas.lowering.outputs import Outputs
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.symbolic import LIMIT, History, Redefine, Symbolic, unwrap
from verglas.lowering.traced import Cell, Traced
from verglas.operators import sizes, types
from verglas.operators.overload import FAILURES, map_tensors
from verglas.operators.tensor import RECORDER
from verglas.state.heap import Heap
from verglas.state.objects import Instance, type_test

MOST_UNROLLED = 600
"""Of ops in the iterations of a loop, and of primitives in one operator such as an RNN."""
_MOST_NUMBERS = 16
"""In a list that becomes a tensor. Each that varies is an argument of the kernel."""

_RING: dict[str, Callable[..., Any]] = {
    f"aten::{name}": getattr(operator, name) for name in ("add", "sub", "mul", "neg")
}
_ON_SIZES: dict[str, Callable[..., Any]] = {
    **_RING,
    **{
        f"aten::{n}": getattr(operator, n) for n in ("floordiv", "eq", "ne", "lt", "le", "gt", "ge")
    },
    "aten::remainder": operator.mod,
    "aten::Bool": bool,
}
_LOWERED = (
    scf.IfOp,
    scf.ForOp,
    scf.WhileOp,
    scf.YieldOp,
    scf.ConditionOp,
    script.TryOp,
    script.YieldOp,
    script.RaiseOp,
    script.ConstantOp,
    script.UndefinedOp,
    script.CastOp,
    script.ListOp,
    script.DictOp,
    script.TupleOp,
    script.UnpackOp,
    script.IsInstanceOp,
    script.SameOp,
)


def can_lower(op: Operation) -> bool:
    """Whether an op lowers for some inputs, its regions aside."""
    if isinstance(op, AtenOp):
        return op.call.operator.native and not op.has_effect
    if isinstance(op, script.GetAttrOp | script.SetAttrOp):
        return isinstance(script.literal_of(op.receiver), Ref)
    return isinstance(op, _LOWERED)


Path = tuple[tuple[Operation, bool], ...]
"""Which way each branch on a run-time scalar went."""


@dataclass
class Specialization:
    function: func.FuncOp
    """Has the original's signature, and calls the kernel."""
    kernel: func.FuncOp | None
    path: Path
    clashes: list[Operation]
    """The ops that write to an input which overlaps another, so that the guards will fail."""
    on_complex: list[Operation]


def specialize(
    function: func.FuncOp,
    arguments: Sequence[Any],
    heap: Heap,
    history: History,
    most_unrolled: int = MOST_UNROLLED,
    kernel_name: str = "kernel",
) -> Specialization:
    """For these arguments and the heap's current state. Raises `Refusal` if it cannot."""
    numbers: dict[Hashable, int] = {}
    definitions: dict[int, sizes.Size] = {}
    while True:
        inputs = Inputs(function.function_type.inputs.data, heap, history, numbers, definitions)
        tracer = Tracer(inputs, most_unrolled)
        token = RECORDER.set(inputs.recorder)
        try:
            with np.errstate(all="ignore"):
                return tracer.function(function, arguments, kernel_name)
        except Redefine as found:
            definitions[found.number] = found.definition
            if isinstance(found.definition, int):
                key = next(key for key, number in numbers.items() if number == found.number)
                if history.count((key, "pinned"), found.definition) > history.patience:
                    raise Refusal("it needs an exact size that keeps changing", tracer.op) from None
        except Refusal as refusal:
            refusal.op = refusal.op or tracer.op
            raise
        except (ProgramError, UnsupportedError, TypeError, *FAILURES) as error:
            if not inputs.symbols.examples:
                kind = Refusal if isinstance(error, UnsupportedError | TypeError) else WouldRaise
                raise kind(str(error), tracer.op) from error
            definitions |= inputs.symbols.examples  # an operator may not cope with stand-ins
        finally:
            RECORDER.reset(token)


class Tracer:
    def __init__(self, inputs: Inputs, most_unrolled: int) -> None:
        self.inputs, self.most_unrolled = inputs, most_unrolled
        self.values: dict[SSAValue, Any] = {}
        self.state: dict[Hashable, Any] = {}
        self.assigned: dict[tuple[Ref, str], script.SetAttrOp] = {}
        self.visits: Counter[Operation] = Counter()
        self.path: list[tuple[Operation, bool]] = []
        self.writers: dict[Cell, Operation] = {}
        self.on_complex: list[Operation] = []
        self.op: Operation | None = None

    def function(
        self, function: func.FuncOp, arguments: Sequence[Any], name: str
    ) -> Specialization:
        inputs = self.inputs
        pairs = enumerate(zip(inputs.block.args, arguments, strict=True))
        given = [Input(ssa, example, ("argument", i)) for i, (ssa, example) in pairs]
        results = self.block(function.body.block, given)
        self.op = None
        inputs.close()
        outputs, stored = Outputs(inputs), [self.state[slot] for slot in self.assigned]
        kernel = outputs.call_kernel(name, [*results, *stored])
        outputs.write_containers()
        for ((owner, key), op), value in zip(self.assigned.items(), stored, strict=True):
            receiver = inputs.constant(owner, type_of(op.receiver))
            inputs.emit(script.SetAttrOp.of(receiver, key, [outputs.value(value, op.field.type)]))
        wanted = map(script_type, function.function_type.outputs)
        inputs.emit(func.ReturnOp(*map(outputs.value, results, wanted)))
        lowered = func.FuncOp(function.sym_name.data, function.function_type, Region(inputs.block))
        clashes = [op for cell, op in self.writers.items() if inputs.overlaps(cell)]
        return Specialization(lowered, kernel, tuple(self.path), clashes, self.on_complex)

    def block(self, block: Block, arguments: Sequence[Any] = ()) -> list[Any]:
        values = self.values
        values.update(zip(block.args, arguments, strict=True))
        for op in body_of(block):
            self.op = op
            self.visits[op] += 1
            if not can_lower(op):
                raise Refusal(f"{op.name} has no lowering")
            results = self.step(op, [values[operand] for operand in op.operands])
            values.update(zip(op.results, results, strict=True))
        return [values[operand] for operand in terminator(block).operands]

    def step(self, op: Operation, operands: list[Any]) -> Sequence[Any]:
        inputs = self.inputs
        match op:
            case AtenOp():
                return self.operator(op, [*map(inputs.open, operands)])
            case script.ConstantOp():
                return [self.constant(op)]
            case script.UndefinedOp():
                return [Input(inputs.emit(op.clone()), None, "undefined", opened=None)]
            case script.CastOp():
                return operands
            case script.GetAttrOp():
                return [self.slot(op)]
            case script.SetAttrOp():
                slot = (script.literal_of(op.receiver), op.key)
                self.state[slot], self.assigned[slot] = operands[1], op
                return ()
            case script.TupleOp():
                return [tuple(map(inputs.open, operands))]
            case script.ListOp():
                return [[*map(inputs.open, operands)]]
            case script.DictOp():
                keys, items = map(self.pinned, operands[::2]), map(inputs.open, operands[1::2])
                return [dict(zip(keys, items, strict=True))]
            case script.UnpackOp():
                return list(inputs.open(operands[0]))
            case script.SameOp():
                return [inputs.same(*map(inputs.open, operands))]
            case script.IsInstanceOp():
                example = map_leaves(self.example, inputs.open(operands[0]))
                return [type_test(type_of(op.input), op.type)(example)]
            case script.RaiseOp():
                raise WouldRaise("the model raises")
        return self.control(op, operands)

    def example(self, value: Any) -> Any:
        match value:
            case Scalar():
                return value.example
            case Symbolic():
                return value.symbols.example(value.size)
            case Traced():
                return value.layout
        return self.inputs.heap.value(value)

    def constant(self, op: script.ConstantOp) -> Any:
        inputs, literal = self.inputs, op.value.data
        named = [leaf for leaf in leaves(literal) if isinstance(leaf, Ref | View)]
        if all(isinstance(inputs.heap.value(leaf), Instance) for leaf in named):
            lift = inputs.recorder.constant
            return map_leaves(lambda x: lift(x.array) if isinstance(x, Dense) else x, literal)
        key = literal_key(literal)
        if key not in self.state:
            self.state[key] = Input(inputs.emit(op.clone()), inputs.heap.value(literal), key)
        return self.state[key]

    def slot(self, op: script.GetAttrOp) -> Any:
        inputs, owner = self.inputs, script.literal_of(op.receiver)
        slot = (owner, op.key)
        if slot not in self.state:
            receiver = inputs.constant(owner, type_of(op.receiver))
            read = inputs.emit(script.GetAttrOp.of(receiver, op.key, (), [type_of(op.result)]))
            self.state[slot] = Input(read, inputs.heap.value(owner).get(op.key), slot)
        return self.state[slot]

    def pinned(self, value: Any) -> Any:
        def pin(leaf: Any) -> Any:
            if isinstance(leaf, Symbolic):
                leaf.pin()
            return self.inputs.pin(leaf) if isinstance(leaf, Scalar) else leaf

        return map_leaves(pin, self.inputs.open(value))

    def condition(self, op: Operation, value: Any) -> bool:
        taken = bool(self.pinned(value))
        if isinstance(self.inputs.open(value), Scalar):
            self.path.append((op, taken))
        return taken

    def control(self, op: Operation, operands: list[Any]) -> Sequence[Any]:
        blocks = blocks_of(op)
        if isinstance(op, script.TryOp):  # the handler runs only in the interpreter
            return self.block(blocks[0])
        if isinstance(op, scf.IfOp):
            taken = blocks[not self.condition(op, operands[0]) :]
            return self.block(taken[0]) if taken and taken[0].last_op else ()
        most = self.most_unrolled // sum(1 for _ in op.walk())
        too_long = Refusal("the loop is too long, or its length varies", op)
        if isinstance(op, scf.ForOp):
            bounds = [self.inputs.as_size(self.inputs.open(bound)) for bound in operands[:3]]
            if any(isinstance(bound, Symbolic) for bound in bounds) and self.inputs.history.is_wary:
                raise too_long
            indices, carried = range(*bounds), operands[3:]
            if len(indices) * self.visits[op] > max(most, 1):
                raise too_long
            for index in indices:
                carried = self.block(blocks[0], [index, *carried])
            return carried
        for trips in count():
            go_on, *operands = self.block(blocks[0], operands)
            if not self.condition(op, go_on):
                break
            if trips * self.visits[op] > most:
                raise too_long
            operands = self.block(blocks[1], operands)
        return operands

    def operator(self, op: AtenOp, operands: list[Any]) -> Sequence[Any]:
        if not any(map(is_mutable, (*op.operands, *op.results))):
            return self.scalar_operator(op, operands)
        call, inputs = op.call, self.inputs
        overload, kernel = call.operator, inputs.recorder.kernel
        for mirror in inputs.mirrors.values():
            mirror.written |= any(operands[source] is mirror.items for source in call.written)
        arguments = [
            self.argument(op, i, value) for i, value in enumerate(call.arguments(operands))
        ]
        kernel.location, before = op.location, len(kernel.nodes)
        with kernel.at_most(self.most_unrolled + 4 * len([*leaves(operands)])):
            results = call.results(overload.apply(*arguments))
        if any(node.is_on_complex for node in kernel.nodes[before:]):
            self.on_complex.append(op)
        for target in leaves([operands[source] for source in call.written]):
            if isinstance(target, Traced) and target.cell.written:
                self.writers[target.cell] = op
        if overload.gives_tensors:
            return [
                result
                if any(result is x for x in arguments)
                else map_tensors(inputs.recorder.lift, result)
                for result in results
            ]
        return results

    def argument(self, op: AtenOp, index: int, value: Any) -> Any:
        """Run-time scalars stay so where the operator allows it, and are pinned elsewhere."""
        overload, inputs = op.call.operator, self.inputs
        parameters = overload.schema.parameters
        if not any(isinstance(leaf, Scalar | Symbolic) for leaf in leaves(value)):
            return value
        if index >= len(parameters):
            return self.pinned(value)
        parameter = parameters[index]
        kinds = {part.kind for part in parameter.type.parts()}
        container = parameters[0].type
        is_key = container.kind == "dict" and parameter.type == container.args[0]
        if "variable" in kinds and not is_key:
            return value
        is_kept = parameter.aliases and any(result.aliases for result in overload.schema.results)
        if parameter.written or is_kept:
            raise Refusal("it changes a container of run-time scalars")
        if index in overload.takes_tensors_for and len([*leaves(value)]) <= _MOST_NUMBERS:
            return map_leaves(lambda x: inputs.as_operand(x) if isinstance(x, Scalar) else x, value)
        if overload.tensor_parameters or overload.gives_tensors:
            if kinds & {"int", "number"}:
                return map_leaves(self.size_or_pinned, value)
        return self.pinned(value)

    def size_or_pinned(self, value: Any) -> Any:
        is_int = isinstance(value, Symbolic) or type(self.example(value)) is int
        return self.inputs.as_size(value) if is_int else self.pinned(value)

    def scalar_operator(self, op: AtenOp, operands: list[Any]) -> Sequence[Any]:
        """Folded if it can be, and otherwise left for the guarding function to compute."""
        call, inputs, name = op.call, self.inputs, op.operator_name
        operands = [x.example if isinstance(x, Scalar) and x.pinned else x for x in operands]
        varying = [leaf for leaf in leaves(operands) if isinstance(leaf, Scalar | Symbolic)]
        on_ints = all(type_of(operand) == types.INT for operand in op.operands)
        if varying and on_ints and name in _ON_SIZES and all(type(v) is Symbolic for v in varying):
            result = _ON_SIZES[name](*operands)
            # With larger factors it could wrap around, which only the real operator does.
            if all(abs(scale) < LIMIT for _, scale in sizes.terms_of(unwrap(result))):
                return [result]
        examples = map_leaves(self.example, operands)
        results = call.results(call.operator.run(*call.arguments(examples)))
        if not varying:
            for index, result in enumerate(results):  # they may follow from a pinned input
                inputs.note_number((op, self.visits[op], index), result)
            return results
        emitted = map(Outputs(inputs).value, operands, map(type_of, op.operands))
        residue = AtenOp.of(name, list(emitted), op.keywords)
        inputs.emit(residue)
        opened = [
            inputs.open(Input(ssa, example, (op, self.visits[op], ssa.index)))
            for ssa, example in zip(residue.results, results, strict=True)
        ]
        if on_ints and name in _RING:
            opened[0].formula = (_RING[name], operands)
        if on_ints and name in ("aten::eq", "aten::ne") and len(varying) == 1:
            if examples[0] == examples[1]:
                opened[0].implies = varying[0]
        return opened
