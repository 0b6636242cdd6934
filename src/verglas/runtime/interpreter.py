"""Runs a function by translating it, once, into straight Python over numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np
from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects import lin, script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, is_table, leaves
from verglas.dialects.locations import described
from verglas.dialects.regions import blocks_of, body_of, captured, terminator
from verglas.dialects.types import may_hold_tensors, type_of
from verglas.errors import ProgramError, UnsupportedError
from verglas.operators.quantized import integers_of
from verglas.operators.types import BOOL, INT
from verglas.runtime import upstream
from verglas.runtime.lin_source import LinSource
from verglas.runtime.reshaping import Reshaping
from verglas.runtime.source import Source
from verglas.state.heap import Heap
from verglas.state.objects import Instance, type_test, usable

if TYPE_CHECKING:
    from verglas.runtime.tape import Tape

# CPython allows 20 nested loops and 100 indents; deeper regions get a function of their own.
_DEEPEST = 16


class Linker(Protocol):
    heap: Heap
    reshaping: Reshaping | None
    tape: Tape | None

    def function(self, function: func.FuncOp) -> Callable[..., Any]: ...

    def method(self, receiver: Instance, name: str) -> Callable[..., Any]: ...


def translate(function: func.FuncOp, linker: Linker) -> Callable[..., Any]:
    """Several results come back as a tuple."""
    if not function.body.blocks:
        raise UnsupportedError(f"cannot run {described(function)}: it has no body")
    if segment := forwarded(function):
        return linker.function(segment)
    run = _Translator(function, linker).translated()
    run = linker.reshaping.around(run) if linker.reshaping else run
    run = linker.tape.around(run) if linker.tape else run
    return upstream.at_boundary(function, run) if upstream.has_tensor_signature(function) else run


def translate_lowered(function: func.FuncOp) -> Callable[..., Any]:
    """For a host, which always gets a tuple. `LinSource` says what a host has to do."""
    return _Translator(function, None).translated()


def forwarded(function: func.FuncOp) -> func.FuncOp | None:
    """The only segment of a function, if it takes the same arguments."""
    segment, order = only_segment(function)
    return segment if order == [*range(len(function.args))] else None


def only_segment(function: func.FuncOp) -> tuple[func.FuncOp | None, list[int]]:
    """The segment that a function does nothing but call, as a fully compiled method does, and the
    positions of the arguments that it passes."""
    call, end = function.body.block.first_op, terminator(function.body.block)
    if isinstance(call, func.CallOp) and (call.next_op, *call.results) == (end, *end.operands):
        callee = script.symbol(function, call.callee.root_reference.data, func.FuncOp)
        if script.BACKEND in callee.attributes and callee is not function:
            return callee, [*map(list[SSAValue](function.args).index, call.operands)]
    return None, []


class _Translator:
    def __init__(self, function: func.FuncOp, linker: Linker | None) -> None:
        self.function, self._linker = function, linker
        self.source = Source()
        self.lin = LinSource(self.source, function, is_hosted=linker is None)
        self.outlined: list[Operation] = []
        self.computes = False

    @property
    def linker(self) -> Linker:
        assert self._linker, "a lowered function refers to nothing outside it"
        return self._linker

    def translated(self) -> Callable[..., Any]:
        source, block, is_hosted = self.source, self.function.body.block, self.lin.is_hosted
        parameters = ", ".join([*self.lin.context, *map(source.name, block.args)])
        with source.suite(f"def main({parameters})"):
            self.lin.begin()
            self.ops(body_of(block), _last_uses(block))
            results = self.lin.end()
            source.line(
                f"return ({', '.join(results)}{',' * (is_hosted and len(results) == 1)})"
                if results or is_hosted
                else "return"
            )
        for number, op in enumerate(self.outlined):
            with source.suite(f"def region{number}({self.inputs(op)})"):
                self.op(op)
                source.line(f"return {source.names(op.results)}")
        main = source.build("main")
        # Overflow, and division by zero, are ordinary in torch.
        return np.errstate(all="ignore")(main) if self.computes else main

    def inputs(self, op: Operation) -> str:
        values = [self.source.name(v) for v in captured(op) if not self.source.is_bound(v)]
        symbols = (f"n{n}" for n in lin.free_symbols(op))
        return ", ".join([*self.lin.context, *dict.fromkeys(values), *symbols])

    def ops(self, ops: Sequence[Operation], dying: dict[Operation, list[SSAValue]]) -> None:
        source = self.source
        for op in ops:
            source.location = op.location
            if op.regions and source.depth > _DEEPEST:
                source.location = None
                call = f"region{len(self.outlined)}({self.inputs(op)})"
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
        self.source.move(targets, terminator(block).operands)
        return self.lin.take_over(terminator(block), targets)

    def op(self, op: Operation) -> None:
        source = self.source
        if isinstance(op, script.ConstantOp):
            self.constant(op)
        elif self.lin.takes(op):
            self.computes |= isinstance(op, lin.PrimitiveOp)
            self.lin.op(op)
        elif upstream.is_upstream(op):
            try:
                run = upstream.runner(op)
            except UnsupportedError as error:
                raise UnsupportedError(f"{described(op)}: {error}") from None
            source.assign(op.results, f"{source.refer(run)}({source.names(captured(op))})")
        elif op.regions:
            self.control(op)
        elif isinstance(op, script.SetAttrOp):
            source.line(f"{self.slot(op)} = {source.name(op.value)}")
        elif isinstance(op, script.UnpackOp):
            source.line(f"[{source.names(op.items)}] = {source.name(op.container)}")
        else:
            source.assign(op.results, self.expression(op, self.operands(op)))

    def constant(self, op: script.ConstantOp) -> None:
        """A weight may have to be restored, so a call that raises early reads few of them."""
        literal, heap = op.value.data, self.linker.heap
        items = () if is_table(literal) else leaves(literal)
        if any(isinstance(item, Dense) and item.allocation for item in items):
            self.source.bind_late(op.result, partial(heap.value, literal))
        else:
            self.source.bind(op.result, heap.value(literal))

    def operands(self, op: Operation) -> list[str]:
        """Where shapes change in place, an op that looks at a tensor needs its latest array."""
        source, reshaping = self.source, self.linker.reshaping
        names = [source.name(value) for value in op.operands]
        if reshaping is None:
            return names
        pairs = [*zip(names, map(may_hold_tensors, op.operands), strict=True)]
        if isinstance(op, func.CallOp | script.MemberCallOp) and self.has_segments:
            stale = ", ".join(x if may else "None" for x, may in pairs)
            source.line(f"given = {source.refer(reshaping.settled)}({stale})")
            return [f"given[{at}]" if may else x for at, (x, may) in enumerate(pairs)]
        if isinstance(op, AtenOp) and op.operator_name in _BLIND_TO_ITEMS:
            if type_of(op.operands[0]).kind in ("list", "dict"):
                return names
        if not isinstance(op, AtenOp | script.SameOp):
            return names
        return [f"{source.refer(reshaping.updated)}({x})" if may else x for x, may in pairs]

    @cached_property
    def has_segments(self) -> bool:
        program = self.function.parent
        return program is not None and any(script.BACKEND in op.attributes for op in program.ops)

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
                tape = self.linker.tape
                run = tape.runner(call.operator) if tape else call.operator.run
                if op.may_draw:
                    run = self.linker.heap.generator.as_default(run)
                general = f"{refer(run)}({', '.join(arguments)})"
                shortcut = _SHORTCUTS.get((op.operator_name, *map(type_of, op.operands)))
                return (
                    shortcut.format(*operands, general=general)
                    if shortcut and not op.keywords
                    else general
                )
            case script.GetAttrOp():
                may_lack = op.key in self.linker.heap.classes[type_of(op.receiver).name].lacking
                return f"{refer(usable)}({self.slot(op)})" if may_lack else self.slot(op)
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
                return " is ".join(f"{refer(integers_of)}({x})" for x in operands)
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
                return f"{self.callee(op, op.callee.root_reference.data)}({listed})"
            case script.CallMethodOp():
                method = self.linker.heap.classes[type_of(op.receiver).name].methods[op.key]
                return f"{self.callee(op, method.function_name)}({listed})"
            case script.CallInterfaceOp():
                return f"{refer(self.linker.method)}({operands[0]}, {refer(op.key)})({listed})"
        raise UnsupportedError(f"cannot run {described(op)}")

    def slot(self, op: script.GetAttrOp | script.SetAttrOp) -> str:
        index = self.linker.heap.classes[type_of(op.receiver).name].indices[op.key]
        return f"{self.source.name(op.receiver)}.slots[{index}]"

    def callee(self, caller: Operation, symbol: str) -> str:
        """A global that links the function on its first call."""
        namespace, linker = self.source.namespace, self.linker

        def link(*arguments: Any) -> Any:
            namespace[name] = linker.function(script.symbol(caller, symbol, func.FuncOp))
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
                self.lin.take_over(op, op.results)
                bounds = source.names([op.lb, op.ub, op.step])
                with source.suite(f"for {source.name(index)} in range({bounds})"):
                    source.move(carried, op.results)
                    self.block(blocks[0], op.results)
            case scf.WhileOp():
                before, after = blocks
                condition, *passed = terminator(before).operands
                source.move(before.args, op.arguments)
                self.lin.take_over(op, before.args)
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
                raise UnsupportedError(f"cannot run {described(op)}")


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
_BLIND_TO_ITEMS = {
    f"aten::{name}" for name in ("append", "__getitem__", "_set_item", "len", "pop", "get")
}
_HOLDS_MEMORY = ("script.tensor", "lin.tensor", "tensor")


def _is_constant(value: SSAValue) -> bool:
    return isinstance(value.owner, script.ConstantOp | lin.ConstantOp)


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
