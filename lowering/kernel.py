"""Builds a kernel from primitives, folding constants and merging repeats on the way."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Region, SSAValue

from verglas.analysis.graphs import reachable
from verglas.dialects import lin
from verglas.dialects.literals import Dense
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Primitive, Spec

# Beyond this many new elements, computing a constant is cheaper than streaming it from memory.
_MOST_GROWTH = 1 << 16


@dataclass(eq=False)
class Node:
    """An immutable tensor value: an input, a constant, or a primitive's result."""

    spec: Spec
    constant: Array | None = None
    primitive: Primitive | None = None
    operands: Sequence[Node] = ()
    location: LocationAttr | None = None


class KernelBuilder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.location: LocationAttr = UnknownLoc()
        self._known: dict[Hashable, Node] = {}

    def input(self, spec: Spec) -> Node:
        self.nodes.append(Node(spec))
        return self.nodes[-1]

    def constant(self, array: Array) -> Node:
        return self._add(Dense(array).key, Node(Spec(array.shape, array.dtype), array))

    def apply(self, primitive: Primitive, operands: Sequence[Node], spec: Spec) -> Node:
        if simpler := self._simplified(primitive, operands, spec):
            return simpler
        key = (primitive, *operands)
        if key in self._known:
            return self._known[key]
        arrays = [node.constant for node in operands if node.constant is not None]
        if len(arrays) == len(operands) and sizes.is_static((spec, *vars(primitive).values())):
            growth = math.prod(spec.shape) - sum(array.size for array in arrays)
            if primitive.is_view or growth <= _MOST_GROWTH:
                value = np.asarray(primitive.evaluator(*arrays)(*arrays))
                return self._known.setdefault(key, self.constant(value))
        return self._add(key, Node(spec, None, primitive, operands, self.location))

    def _add(self, key: Hashable, node: Node) -> Node:
        if self._known.setdefault(key, node) is node:
            self.nodes.append(node)
        return self._known[key]

    def _simplified(
        self, primitive: Primitive, operands: Sequence[Node], spec: Spec
    ) -> Node | None:
        if not operands:
            return None
        first = operands[0]
        match primitive, first.primitive:
            case p.Reshape() | p.Broadcast() | p.Cast() | p.Concat(), _ if first.spec == spec:
                return first
            case p.Permute(axes), _ if list(axes) == sorted(axes):
                return first
            case p.Slice(steps=steps), _ if first.spec == spec and set(steps) <= {1}:
                return first
            case p.UpdateSlice(steps=steps), _ if operands[1].spec == spec and set(steps) <= {1}:
                return operands[1]
            case (p.Reshape(), p.Reshape()) | (p.Broadcast(), p.Broadcast()):
                return self.apply(primitive, first.operands, spec)
            case p.Permute(outer), p.Permute(inner):
                return self.apply(p.Permute(tuple(inner[a] for a in outer)), first.operands, spec)
            case p.Slice() as read, p.UpdateSlice(starts, steps):
                before, update = first.operands
                written = p.Slice(starts, update.spec.shape, steps)
                if read == written:
                    return update
                return self.apply(read, [before], spec) if _are_apart(read, written) else None
        return None

    def unchecked(self, results: Sequence[Node]) -> list[Node]:
        """What may raise for some elements, and would be dropped as no result needs it."""
        live = reachable(results, lambda node: node.operands)
        return [node for node in self.nodes if node not in live and _may_raise(node.primitive)]

    def finish(
        self, name: str, symbols: Sequence[Attribute], results: Sequence[Node]
    ) -> tuple[func.FuncOp, list[Node]]:
        """The kernel, and the inputs that it takes after the sizes."""
        live = reachable(results, lambda node: node.operands)
        nodes = [node for node in self.nodes if node in live]
        inputs = [node for node in nodes if node.constant is None and node.primitive is None]
        block = Block(arg_types=[*symbols, *(lin.TensorType(node.spec) for node in inputs)])
        values: dict[Node, SSAValue] = dict(zip(inputs, block.args[len(symbols) :], strict=True))
        for node in (node for node in nodes if node not in values):
            if node.primitive is None:
                op: lin.LinOp = lin.ConstantOp.holding(node.constant)
            else:
                operands = [values[operand] for operand in node.operands]
                op = lin.PrimitiveOp.applying(node.primitive, operands, lin.TensorType(node.spec))
            op.location = node.location or op.location
            block.add_op(op)
            values[node] = op.results[0]
        block.add_op(func.ReturnOp(*(values[node] for node in results)))
        signature = (block.arg_types, [values[node].type for node in results])
        return func.FuncOp(name, signature, Region(block), "private"), inputs


def _may_raise(primitive: Primitive | None) -> bool:
    if isinstance(primitive, p.Elementwise):
        return primitive.function in ("quot", "rem")
    return isinstance(primitive, p.Gather | p.Scatter | p.Check)


def _are_apart(first: p.Slice, second: p.Slice) -> bool:
    if set(first.steps + second.steps) - {1}:
        return False
    gaps = (
        later - (start + size)
        for a, b in ((first, second), (second, first))
        for start, size, later in zip(a.starts, a.sizes, b.starts, strict=True)
    )
    return any(isinstance(gap, int) and gap >= 0 for gap in gaps)
