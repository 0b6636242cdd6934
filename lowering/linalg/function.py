"""Writes a traced method as a function of lin ops, with upstream types, branches and globals."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.builder import Builder
from xdsl.dialects import arith, func, scf, tensor
from xdsl.dialects.builtin import SymbolRefAttr, TensorType, UnknownLoc, i64
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from verglas.dialects import lin, upstream
from verglas.dialects.literals import leaves
from verglas.lowering.kernel import Node
from verglas.lowering.linalg.builder import Emitter, Value
from verglas.lowering.linalg.graph import Argument, Branch, Choice, Extent, Load, Scope
from verglas.lowering.linalg.lin_to_linalg import as_type
from verglas.lowering.linalg.state import Place
from verglas.operators import sizes
from verglas.operators.primitives import Spec


@dataclass
class Trace:
    scope: Scope
    arguments: list[Argument]
    symbols: list[Node]
    results: list[tuple[Node, bool]]
    """Each with whether it is a number and not a tensor."""
    stores: dict[Place, Node]


def upstream_type(spec: Spec, is_number: bool) -> Any:
    return upstream.element_type(spec.dtype) if is_number else upstream.tensor_type(spec)


def is_number(place: Place) -> bool:
    return isinstance(place.initial, int | float)


class FunctionWriter(Emitter):
    def __init__(self, trace: Trace, names: Mapping[Place, str]) -> None:
        self.block = Block(arg_types=[upstream.tensor_type(x.spec) for x in trace.arguments])
        super().__init__(Builder(InsertPoint.at_end(self.block)), UnknownLoc(), {})
        self.trace, self.names = trace, names
        self.values: ChainMap[Node, SSAValue] = ChainMap()
        self.examples: ChainMap[int, int] = ChainMap()
        self.live: set[Node] = set()

    def function(self, name: str) -> func.FuncOp:
        trace = self.trace
        self.mark([*(node for node, _ in trace.results), *trace.stores.values()], trace.scope)
        self.scope(trace.scope)
        for place, node in trace.stores.items():
            value = self.exported(node, upstream_type(node.spec, is_number(place)))
            self.emit(
                upstream.GlobalStoreOp.create(operands=[value], properties=self.naming(place))
            )
        results = [self.exported(x, upstream_type(x.spec, flag)) for x, flag in trace.results]
        self.emit(func.ReturnOp(*results))
        signature = self.block.arg_types, [result.type for result in results]
        return func.FuncOp(name, signature, Region(self.block))

    def naming(self, place: Place) -> dict[str, Any]:
        return {"global": SymbolRefAttr(self.names[place])}

    def mark(self, roots: Sequence[Node], scope: Scope) -> None:
        """Finds the nodes that matter. Uses follow definitions, so one backward pass is enough."""
        self.live.update(roots)
        for member in reversed(scope.members):
            if isinstance(member, Branch):
                for i, side in enumerate(member.sides if self.choices(member) else ()):
                    self.mark([choice.operands[i] for choice in self.choices(member)], side)
                    self.live.update(self.symbol_nodes(member.condition))
            elif member in self.live:
                self.live.update(member.operands)
                if member.primitive:
                    fields = (*vars(member.primitive).values(), *member.spec.shape)
                    shapes = [operand.spec.shape for operand in member.operands]
                    self.live.update(self.symbol_nodes((fields, shapes)))

    def symbol_nodes(self, value: Any) -> Iterator[Node]:
        polynomials = (leaf for leaf in leaves(value) if isinstance(leaf, sizes.Polynomial))
        return (self.trace.symbols[n] for size in polynomials for n in sizes.symbols_in(size))

    def choices(self, branch: Branch) -> list[Choice]:
        return [choice for choice in branch.choices.values() if choice in self.live]

    def scope(self, scope: Scope) -> None:
        for number, example in dict(self.examples).items():
            if scope.examples.get(number, example) != example:
                self.bind(number, scope)
        for member in scope.members:
            if isinstance(member, Branch):
                self.branch(member, scope)
            elif member in self.live and member not in self.values:
                self.location = member.location or self.location
                self.define(member, self.compute(member), scope)

    def define(self, node: Node, value: SSAValue, scope: Scope) -> None:
        if not isinstance(value.type, lin.TensorType | TensorType):
            value = self.filled(node.spec, value).ssa
        self.values[node] = as_type(self.builder, value, lin.TensorType(node.spec))
        for number, defining in enumerate(self.trace.symbols):
            if defining is node and number in scope.examples:
                self.symbols[number] = self.exported(node, i64)
                self.bind(number, scope)

    def bind(self, number: int, scope: Scope) -> None:
        """Lin ops are verified at example sizes, which differ between the sides of a branch."""
        example = self.examples[number] = scope.examples[number]
        type_ = lin.SizeType((number, example))
        self.emit(lin.BindSizeOp.of([self.symbols[number]], [type_], -(2**63)))

    def compute(self, node: Node) -> Any:
        operands = [self.values[operand] for operand in node.operands]
        match node:
            case Argument():
                return self.block.args[node.index]
            case Extent():
                source = self.exported(
                    node.operands[0], upstream.tensor_type(node.operands[0].spec)
                )
                size = self.emit(tensor.DimOp(source, self.to_index(self.constant(node.axis))))
                return self.emit(arith.IndexCastOp(size, i64))
            case Load():
                types = [upstream_type(node.spec, is_number(node.place))]
                properties = self.naming(node.place)
                return self.emit(
                    upstream.GlobalLoadOp.create(result_types=types, properties=properties)
                )
        if node.primitive is None:
            return self.emit(lin.ConstantOp.holding(node.constant))
        type_ = lin.TensorType(node.spec)
        return self.emit(lin.PrimitiveOp.applying(node.primitive, operands, type_))

    def exported(self, node: Node, type_: Any) -> Any:
        value = as_type(self.builder, self.values[node], upstream.tensor_type(node.spec))
        if isinstance(type_, TensorType):
            return self.cast(value, type_)
        return self.extract(Value(value, *node.spec))

    def branch(self, branch: Branch, scope: Scope) -> None:
        if not (choices := self.choices(branch)):
            return
        self.location = branch.location
        size = self.emit(lin.SizeOp.of((), [i64], branch.condition))
        condition = self.emit(arith.CmpiOp(size, self.constant(0), "sge"))
        types = [upstream_type(choice.spec, choice.is_number) for choice in choices]
        blocks, values, examples = [Block(), Block()], self.values, self.examples
        for i, (side, block) in enumerate(zip(branch.sides, blocks, strict=True)):
            self.values, self.examples = values.new_child(), examples.new_child()
            with self.inside(block):
                self.scope(side)
                yielded = map(self.exported, (choice.operands[i] for choice in choices), types)
                self.emit(scf.YieldOp(*yielded))
        self.values, self.examples, self.location = values, examples, branch.location
        self.emit(op := scf.IfOp(condition, types, blocks[:1], blocks[1:]))
        for choice, result in zip(choices, op.results, strict=True):
            self.define(choice, result, scope)
