"""Runs a function by translating it, once, into straight Python over numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np
from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp, element_reader
from verglas.dialects.regions import blocks_of, body_of, captured, terminator
from verglas.dialects.types import type_of
from verglas.errors import ProgramError, UnsupportedError
from verglas.operators.types import BOOL, INT
from verglas.runtime import upstream
from verglas.runtime.lin_source import MISS, LinSource
from verglas.runtime.source import Source
from verglas.state.heap import Heap
from verglas.state.objects import PYTHON_TYPES, Instance, type_test

# CPython allows 20 nested loops and 100 indents; deeper regions get a function of their own.
_DEEPEST = 16


class Linker(Protocol):
    heap: Heap

    def function(self, name: str) -> Callable[..., Any]: ...

    def method(self, receiver: Instance, name: str) -> Callable[..., Any]: ...


def translate(function: func.FuncOp, linker: Linker, tentative: bool = False) -> Callable[..., Any]:
    """Several results come back as a tuple, and so do a kernel's.

    A tentative function gives `MISS` if a guard fails, or if anything before its effects raises.
    """
    if not function.body.blocks:
        raise UnsupportedError(f"@{function.sym_name.data} has no body")
    run = _Translator(linker, tentative).function(function)
    return upstream.at_boundary(function, run) if upstream.has_tensor_signature(function) else run


class _Translator:
    def __init__(self, linker: Linker, tentative: bool) -> None:
        self.linker = linker
        self.tentative = tentative
        self.source = Source()
        self.lin = LinSource(self.source, tentative)
        self.outlined: list[Operation] = []
        self.computes = False

    def function(self, function: func.FuncOp) -> Callable[..., Any]:
        source, block = self.source, function.body.block
        ops, results = body_of(block), terminator(block).operands
        with source.suite(f"def main({source.names(block.args)})"):
            self.lin.define_sizes(block.args)
            dying = _last_uses(block)
            if self.tentative:
                checks = [i for i, op in enumerate(ops) if _may_miss(op)]
                count = checks[-1] + 1 if checks else 0
                with source.suite("try"):
                    self.ops(ops[:count], dying)
                    source.line("pass")
                with source.suite(f"except {source.refer(Exception)}"):
                    source.line(f"return {source.refer(MISS)}")
                ops = ops[count:]
            self.ops(ops, dying)
            is_kernel = lin.is_kernel(function)
            source.line(f"return {self.lin.owned(results) if is_kernel else source.names(results)}")
        for number, op in enumerate(self.outlined):
            with source.suite(f"def region{number}({source.names(self.inputs(op))})"):
                self.op(op)
                source.line(f"return {source.names(op.results)}")
        main = source.build("main")
        # Overflow, and division by zero, are ordinary in torch.
        return np.errstate(all="ignore")(main) if self.computes else main

    def inputs(self, op: Operation) -> list[SSAValue]:
        return [v for v in dict.fromkeys(captured(op)) if not _is_constant(v)]

    def ops(self, ops: Sequence[Operation], dying: dict[Operation, list[SSAValue]]) -> None:
        source = self.source
        for op in ops:
            source.location = op.location
            if op.regions and source.depth > _DEEPEST:
                source.location = None
                call = f"region{len(self.outlined)}({source.names(self.inputs(op))})"
                source.assign(op.results, call)
                self.outlined.append(op)
            else:
                self.op(op)
            if op in dying:
                source.line(f"del {source.names(dying[op])}")

    def block(self, block: Block, targets: Sequence[SSAValue]) -> None:
        if block.last_op is None:
            return self.source.line("pass")
        self.ops(body_of(block), _last_uses(block))
        return self.source.move(targets, terminator(block).operands)

    def op(self, op: Operation) -> None:
        source = self.source
        if isinstance(op, script.ConstantOp):
            source.bind(op.result, self.linker.heap.value(op.value.data))
        elif reader := element_reader(op):
            self.read_element(op, reader)
        elif isinstance(op, AtenOp) and op.prev_op and element_reader(op.prev_op):
            pass  # read with the op before
        elif isinstance(op, lin.LinOp):
            self.computes |= isinstance(op, lin.PrimitiveOp) and not op.kind.is_view
            self.lin.op(op, self.linker.heap)
        elif upstream.is_upstream(op):
            call = f"{source.refer(upstream.runner(op))}({source.names(captured(op))})"
            source.assign(op.results, call)
        elif op.regions:
            self.control(op)
        elif isinstance(op, script.SetAttrOp):
            source.line(f"{self.slot(op)} = {source.name(op.value)}")
        elif isinstance(op, script.UnpackOp):
            source.line(f"[{source.names(op.items)}] = {source.name(op.container)}")
        else:
            expression = self.expression(op, [source.name(value) for value in op.operands])
            is_tuple_of_one = isinstance(op, func.CallOp) and _gives_one_lin_value(op)
            source.assign(op.results, expression + "[0]" * is_tuple_of_one)

    def read_element(self, select: Any, reader: AtenOp) -> None:
        """`bool(mask[i])` and its kin drive loops, so they skip making a tensor where they can."""
        source = self.source
        operands = [source.name(value) for value in select.operands]
        tensor, _, index = operands
        general = self.expression(reader, [self.expression(select, operands)])
        wanted = source.refer(PYTHON_TYPES[type_of(reader.results[0]).kind])
        source.assign(reader.results, f"{tensor}.item({index}) if {tensor}.ndim == 1 else None")
        with source.suite(f"if type({source.name(reader.results[0])}) is not {wanted}"):
            source.assign(reader.results, general)
        source.assign(select.results, "None")

    def expression(self, op: Operation, operands: list[str]) -> str:
        refer, listed = self.source.refer, ", ".join(operands)
        match op:
            case AtenOp():
                call = op.call
                self.computes |= call.operator.gives_tensors and op.operator_name != "aten::select"
                parameters = call.operator.schema.parameters
                arguments = (
                    refer(parameters[i].default) if source is None else operands[source]
                    for i, source in enumerate(call.sources)
                )
                run = call.operator.run
                if op.has_effect:
                    run = self.linker.heap.generator.as_default(run)
                general = f"{refer(run)}({', '.join(arguments)})"
                shortcut = _SHORTCUTS.get((op.operator_name, *map(type_of, op.operands)))
                return (
                    shortcut.format(*operands, general=general)
                    if shortcut and not op.keywords
                    else general
                )
            case script.GetAttrOp():
                return self.slot(op)
            case script.CastOp():
                return listed
            case script.UndefinedOp():
                return "None"
            case script.ListOp():
                return f"[{listed}]"
            case script.TupleOp():
                return f"({listed}{',' * (len(operands) == 1)})"
            case script.DictOp():
                pairs = zip(operands[::2], operands[1::2], strict=True)
                return f"{{{', '.join(f'{key}: {value}' for key, value in pairs)}}}"
            case script.IsInstanceOp():
                return f"{refer(type_test(type_of(op.input), op.type))}({listed})"
            case script.SameOp():
                return " is ".join(operands)
            case script.NewOp():
                cls = self.linker.heap.classes[type_of(op.result).name]
                return f"{refer(Instance)}({refer(cls)})"
            case script.SubmoduleOp():
                return f"{operands[0]}.submodule({operands[1]})"
            case script.RaiseOp():
                return f"{refer(_raise)}({refer(op.label.data)}, {listed})"
            case script.UnsupportedOp():
                return f"{refer(_refuse)}({refer(op.label.data)})"
            case func.CallOp():
                return f"{self.callee(op.callee.root_reference.data)}({listed})"
            case script.CallMethodOp():
                method = self.linker.heap.classes[type_of(op.receiver).name].methods[op.key]
                return f"{self.callee(method.function_name)}({listed})"
            case script.CallInterfaceOp():
                return f"{refer(self.linker.method)}({operands[0]}, {refer(op.key)})({listed})"
        raise UnsupportedError(f"cannot run {op.name}")

    def slot(self, op: script.GetAttrOp | script.SetAttrOp) -> str:
        index = self.linker.heap.classes[type_of(op.receiver).name].indices[op.key]
        return f"{self.source.name(op.receiver)}.slots[{index}]"

    def callee(self, symbol: str) -> str:
        """A global that links the function on its first call."""
        namespace, linker = self.source.namespace, self.linker

        def link(*arguments: Any) -> Any:
            namespace[name] = linker.function(symbol)
            return namespace[name](*arguments)

        name = self.source.refer(link)
        return name

    def control(self, op: Operation) -> None:
        source, blocks = self.source, blocks_of(op)
        match op:
            case scf.IfOp():
                headers = (f"if {source.name(op.cond)}", "else")
                for header, block in zip(headers, blocks, strict=False):
                    with source.suite(header):
                        self.block(block, op.results)
            case scf.ForOp():
                index, *carried = blocks[0].args
                source.move(op.results, op.iter_args)
                bounds = source.names([op.lb, op.ub, op.step])
                with source.suite(f"for {source.name(index)} in range({bounds})"):
                    source.move(carried, op.results)
                    self.block(blocks[0], op.results)
            case scf.WhileOp():
                before, after = blocks
                condition, *passed = terminator(before).operands
                source.move(before.args, op.arguments)
                with source.suite("while True"):
                    self.ops(body_of(before), {})
                    source.line(f"if not {source.name(condition)}: break")
                    source.move(after.args, passed)
                    self.block(after, before.args)
                source.move(op.results, passed)
            case script.TryOp():
                with source.suite("try"):
                    self.block(blocks[0], op.results)
                with source.suite(f"except {source.refer(Exception)}"):
                    self.block(blocks[1], ())
                    source.line("raise")
            case script.SegmentOp():
                self.block(blocks[0], op.results)
            case _:
                raise UnsupportedError(f"cannot run {op.name}")


_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNLESS_IT_WRAPS = "n if -2**63 <= (n := {0} %s {1}) < 2**63 else {general}"
# Counters and flags would spend most of their time in calls. The operator still has the edge cases.
_SHORTCUTS: dict[tuple[object, ...], str] = {
    **{(f"aten::{name}", INT, INT): f"{{0}} {sign} {{1}}" for name, sign in _COMPARISONS.items()},
    ("aten::add", INT, INT): _UNLESS_IT_WRAPS % "+",
    ("aten::sub", INT, INT): _UNLESS_IT_WRAPS % "-",
    ("aten::remainder", INT, INT): "{0} % {1} if {1} else {general}",
    ("aten::Bool", INT): "{0} != 0",
    ("aten::__not__", BOOL): "not {0}",
    ("aten::__and__", BOOL, BOOL): "{0} and {1}",
}
_HOLDS_MEMORY = ("script.tensor", "lin.tensor", "tensor")


def _may_miss(op: Operation) -> bool:
    """Arithmetic on scalars may raise too, and the original makes its earlier writes first."""
    return (
        not op.written if isinstance(op, AtenOp) else isinstance(op, lin.GuardingOp | func.CallOp)
    )


def _is_constant(value: SSAValue) -> bool:
    return isinstance(value.owner, script.ConstantOp | lin.ConstantOp)


def _gives_one_lin_value(call: func.CallOp) -> bool:
    return len(call.results) == 1 and isinstance(call.results[0].type, lin.TensorType)


def _last_uses(block: Block) -> dict[Operation, list[SSAValue]]:
    """The tensors to release after each op, so that memory is reused as the function runs."""

    def tensors(op: Operation) -> Iterator[SSAValue]:
        for value in (*captured(op), *op.results):
            if value.type.name in _HOLDS_MEMORY and value.owner.parent is block:
                yield value

    last = {value: op for op in block.ops for value in tensors(op) if not _is_constant(value)}
    dying: dict[Operation, list[SSAValue]] = {}
    for value, op in last.items():
        dying.setdefault(op, []).append(value)
    return dying


def _raise(kind: str, message: str) -> NoReturn:
    raise ProgramError(f"{kind.removeprefix('builtins.')}: {message}")


def _refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"{what} is not supported")
