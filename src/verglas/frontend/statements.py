"""Statements and functions: variables become SSA values, and blocks become regions."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import FunctionType, StringAttr
from xdsl.ir import Block, Region, SSAValue

from verglas.dialects import script
from verglas.dialects.locations import source_location
from verglas.frontend import autocast, library
from verglas.frontend.definitions import PREFIX, Function, Source
from verglas.frontend.emitter import NONE, Display, Item, Value, known, lowered
from verglas.frontend.expressions import Binding, Expressions
from verglas.frontend.operator_calls import Arguments
from verglas.frontend.parser import dotted_name
from verglas.frontend.state import State
from verglas.operators import types
from verglas.operators.types import Type

_QUOTED_CHARACTERS = 200


class FunctionBuilder(Expressions):
    def __init__(self, state: State, source: Source, body: Sequence[ast.stmt] = ()) -> None:
        super().__init__(state)
        self.source = source
        self.in_library = library.is_inside(source)
        self.body = body
        self.shadowed: dict[str, Binding | None] = {}
        """For each name that the current block has set, what it was before."""

    def start(self, function: Function) -> list[Value]:
        """Begins a function with these parameters."""
        self.locate(function.node)
        parameters = self.block_arguments([parameter.type for parameter in function.parameters])
        for parameter, value in zip(function.parameters, parameters, strict=True):
            self.define(parameter.name, value)
        return parameters

    def finish(self, symbol: str, result: Item, type_: Type) -> func.FuncOp:
        self.emit(func.ReturnOp.create(operands=[self.ssa(result, type_)]))
        properties = {
            "sym_name": StringAttr(symbol),
            "function_type": FunctionType.from_lists(self.block.arg_types, [lowered(type_)]),
            "sym_visibility": StringAttr("private"),
        }
        return func.FuncOp.create(properties=properties, regions=[Region(self.block)])

    def block_arguments(self, given: Iterable[Type]) -> list[Value]:
        block = self.block
        return [Value(block.insert_arg(lowered(t), len(block.args)), t) for t in given]

    def locate(self, node: ast.stmt) -> None:
        file, lines = self.source
        text = lines[node.lineno - 1].strip()[:_QUOTED_CHARACTERS]
        printable = text.encode("ascii", "backslashreplace").decode()
        self.location = source_location(file, node.lineno, printable)
        self.place = f"{file}:{node.lineno}"

    def define(self, name: str, binding: Binding) -> None:
        if isinstance(binding, Display):
            binding = self.value(binding)
        is_readable = name.isascii() and name[0] != "_"
        if is_readable and isinstance(binding, Value) and not binding.ssa.name_hint:
            binding.ssa.name_hint = name
        self.shadowed.setdefault(name, self.locals.get(name))
        self.locals[name] = binding

    def define_all(self, names: Iterable[str], bindings: Iterable[Binding]) -> None:
        for name, binding in zip(names, bindings, strict=True):
            self.define(name, binding)

    @contextmanager
    def scope(self, block: Block) -> Iterator[dict[str, Binding]]:
        """Emits into a block. Afterwards the dict has what it set, and the locals are as before."""
        outer, self.shadowed = self.shadowed, {}
        assigned: dict[str, Binding] = {}
        with self.inside(block):
            yield assigned
        for name, before in self.shadowed.items():
            assigned[name] = self.locals.pop(name)
            if before is not None:
                self.locals[name] = before
        self.shadowed = outer

    def run(self, body: Sequence[ast.stmt]) -> Item:
        """The body of a function or a closure, and what it returns."""
        last = body[-1] if body else None
        if not (isinstance(last, ast.Return) and last.value):
            self.statements(body)
            return NONE
        self.statements(body[:-1])
        self.locate(last)
        return self.evaluate(last.value)

    def run_closure(self, closure: ast.FunctionDef) -> Item:
        with self.scope(self.block):
            self.define(closure.name, NONE)
            result = self.run(closure.body)
        self.define(closure.name, NONE)  # each runs once, or nested ones could multiply the code
        return result

    def statements(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            if isinstance(node, ast.Pass):
                continue
            self.locate(node)
            match node:
                case ast.Assign([target], value):
                    self.assignment(target, value)
                case ast.AnnAssign(ast.Name(name), annotation, ast.expr() as value):
                    self.define(name, self.evaluate_as(value, self.definitions.type(annotation)))
                case ast.Expr(value):
                    self.evaluate(value)
                case ast.If():
                    self.conditional(node)
                case ast.For(ast.Name(index), ast.Call(ast.Name("range"), [count], []), inner):
                    self.for_loop(index, count, inner)
                case ast.While(test, inner):
                    self.while_loop(test, inner)
                case ast.With([item], inner):
                    self.with_block(item, inner)
                case ast.FunctionDef(name):
                    self.define(name, node)
                case _:
                    raise self.error("TorchScript does not write such a statement")

    def assignment(self, target: ast.expr, value: ast.expr) -> None:
        name = dotted_name(value)
        function = self.definitions.function(name) if name.startswith(PREFIX) else None
        if function and isinstance(target, ast.Name):
            self.define(target.id, function)
        else:
            self.assign(target, self.evaluate(value))

    def assign(self, target: ast.expr, item: Item) -> None:
        match target:
            case ast.Name(name):
                self.define(name, item)
            case ast.Tuple(targets):
                for inner, part in zip(targets, self.unpack(item, len(targets)), strict=True):
                    self.assign(inner, part)
            case ast.Attribute(owner, name):
                self.set_attribute(self.evaluate(owner), name, item)
            case _:
                raise self.error("expected a variable or an attribute before '='")

    def conditional(self, node: ast.If) -> None:
        test = self.ssa(self.evaluate(node.test), types.BOOL)
        blocks = Block(), Block()
        with self.scope(blocks[0]) as if_true:
            self.statements(node.body)
        with self.scope(blocks[1]) as if_false:
            self.statements(node.orelse)
        names, first, second = [], [], []
        for name in if_true | if_false:
            before = self.locals.get(name)
            one, other = if_true.get(name, before), if_false.get(name, before)
            if isinstance(one, Item) and isinstance(other, Item):
                names.append(name)
                first.append(one)
                second.append(other)
            elif before is not None:
                raise self.error(f"{name!r} names a function on one path only")
        self.define_all(names, self.branch(test, [(blocks[0], first), (blocks[1], second)]))

    def carried(self, body: Sequence[ast.stmt]) -> dict[str, Type]:
        """The variables that a loop passes from one turn to the next."""
        found = {name: self.locals.get(name) for name in _assigned_names(body)}
        return {name: item.type for name, item in found.items() if isinstance(item, Item)}

    def current(self, variables: dict[str, Type]) -> list[SSAValue]:
        return [self.ssa(self.evaluate(ast.Name(name)), t) for name, t in variables.items()]

    def for_loop(self, index: str, count: ast.expr, body: Sequence[ast.stmt]) -> None:
        bounds = [self.ssa(item, types.INT) for item in (known(0), self.evaluate(count), known(1))]
        carried, block = self.carried(body), Block()
        initial = self.current(carried)
        with self.scope(block):
            counter, *arguments = self.block_arguments([types.INT, *carried.values()])
            self.define_all([*carried, index], [*arguments, counter])
            self.statements(body)
            self.emit(scf.YieldOp.create(operands=self.current(carried)))
        operands, results = [*bounds, *initial], list(carried.values())
        self.define_all(carried, self.structured(scf.ForOp, operands, results, [Region(block)]))

    def while_loop(self, test: ast.expr, body: Sequence[ast.stmt]) -> None:
        carried, before, after = self.carried(body), Block(), Block()
        initial = self.current(carried)
        with self.scope(before):
            self.define_all(carried, self.block_arguments(carried.values()))
            condition = self.ssa(self.evaluate(test), types.BOOL)
            self.emit(scf.ConditionOp.create(operands=[condition, *self.current(carried)]))
        with self.scope(after):
            self.define_all(carried, self.block_arguments(carried.values()))
            self.statements(body)
            self.emit(scf.YieldOp.create(operands=self.current(carried)))
        results, regions = list(carried.values()), [Region(before), Region(after)]
        self.define_all(carried, self.structured(scf.WhileOp, initial, results, regions))

    @cached_property
    def mentions(self) -> Counter[str]:
        return _mentions(self.body)

    def with_block(self, item: ast.withitem, body: Sequence[ast.stmt]) -> None:
        def leave() -> None:
            self.call_method(manager, "__exit__", Arguments([NONE] * 3, {}))

        manager, block, handler = self.value(self.evaluate(item.context_expr)), Block(), Block()
        entered = self.call_method(manager, "__enter__", Arguments([], {}))
        if item.optional_vars:
            self.assign(item.optional_vars, entered)
        outside, self.autocast = self.autocast, autocast.dtype_within(self, manager)
        with self.scope(block) as assigned:
            self.statements(body)
        self.autocast = outside
        inside = _mentions(body)
        needed = {
            name: binding
            for name, binding in assigned.items()
            if name in self.locals or self.mentions[name] > inside[name]
        }
        results = {name: b for name, b in needed.items() if isinstance(b, Value)}
        with self.inside(block):
            self.emit(script.YieldOp.create(operands=[value.ssa for value in results.values()]))
        with self.inside(handler):
            leave()
            self.emit(script.YieldOp.create())
        result_types = [value.type for value in results.values()]
        values = self.structured(script.TryOp, (), result_types, [Region(block), Region(handler)])
        needed.update(zip(results, values, strict=True))
        self.define_all(needed, needed.values())
        leave()


def _assigned_names(body: Sequence[ast.stmt]) -> Iterator[str]:
    nodes: list[ast.AST | None] = [*reversed(body)]
    while nodes:
        match nodes.pop():
            case ast.Name(name):
                yield name
            case ast.Assign(inner) | ast.Tuple(inner):
                nodes += reversed(inner)
            case ast.AnnAssign(target):
                nodes.append(target)
            case ast.If(_, first, last) | ast.For(_, _, first, last) | ast.While(_, first, last):
                nodes += reversed(first + last)
            case ast.With([item], first):
                nodes += [*reversed(first), item.optional_vars]


def _mentions(body: Sequence[ast.stmt]) -> Counter[str]:
    return Counter(n.id for node in body for n in ast.walk(node) if isinstance(n, ast.Name))
