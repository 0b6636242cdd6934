"""Builds a kernel from primitives, folding constants and merging repeats on the way."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Region, SSAValue

from verglas.analysis.graphs import reachable
from verglas.dialects import lin
from verglas.dialects.literals import Dense
from verglas.lowering.refusal import Refusal
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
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

    @property
    def is_on_complex(self) -> bool:
        involved = (self, *self.operands) if self.primitive else ()
        return any(dtypes.is_complex(node.spec.dtype) for node in involved)


class KernelBuilder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.location: LocationAttr = UnknownLoc()
        self._known: dict[Hashable, Node] = {}
        self._most = math.inf

    @contextmanager
    def at_most(self, count: int) -> Iterator[None]:
        """Refuses as soon as there are more new nodes, since a sequence may be very long."""
        self._most = len(self.nodes) + count
        try:
            yield
        finally:
            self._most = math.inf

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
            if len(self.nodes) > self._most:
                raise Refusal("it unrolls into too many primitives")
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
            case p.UpdateSlice() as write, _ if operands[1].primitive:
                return self._nested_update(write, *operands)
            case p.Reshape(), p.UpdateSlice() as write if _is_as_given(first.operands[0]):
                return self._squeezed_update(write, first, spec)
            case p.Slice() as read, p.UpdateSlice(starts, steps):
                before, update = first.operands
                written = p.Slice(starts, update.spec.shape, steps)
                if read == written:
                    return update
                if _are_apart(read, written):
                    return self.apply(read, [before], spec)
                if _contains(read, written, before.spec) and _is_as_given(before, read):
                    # Only what is read need be copied.
                    moved = tuple(a - b for a, b in zip(starts, read.starts, strict=True))
                    part = self.apply(read, [before], spec)
                    return self.apply(p.UpdateSlice(moved, steps), [part, update], spec)
        return None

    def _nested_update(self, outer: p.UpdateSlice, whole: Node, region: Node) -> Node | None:
        """Putting back a region in which one part was replaced only replaces that part."""
        inner = region.primitive
        if not isinstance(inner, p.UpdateSlice) or set(outer.steps) - {1}:
            return None
        before, part = region.operands
        read = p.Slice(outer.starts, region.spec.shape, outer.steps)
        if before is not self.apply(read, [whole], region.spec):
            return None
        starts = tuple(a + b for a, b in zip(outer.starts, inner.starts, strict=True))
        return self.apply(p.UpdateSlice(starts, inner.steps), [whole, part], whole.spec)

    def _squeezed_update(self, write: p.UpdateSlice, written: Node, spec: Spec) -> Node | None:
        """Axes of size 1 come and go before an update, so that it meets the slices around it."""
        before, part = written.operands
        old, new = ([i for i, n in enumerate(s.shape) if n != 1] for s in (before.spec, spec))
        is_squeeze = [before.spec.shape[i] for i in old] == [spec.shape[i] for i in new]
        if not is_squeeze or 0 in part.spec.shape:
            return None
        sources = dict(zip(new, old, strict=True))
        starts, shape, steps = (
            tuple(field[sources[i]] if i in sources else unit for i in range(len(spec.shape)))
            for field, unit in ((write.starts, 0), (part.spec.shape, 1), (write.steps, 1))
        )
        before = self.apply(p.Reshape(spec.shape), [before], spec)
        part = self.apply(p.Reshape(shape), [part], Spec(shape, spec.dtype))
        return self.apply(p.UpdateSlice(starts, steps), [before, part], spec)

    def unchecked(self, results: Sequence[Node]) -> list[Node]:
        """What may raise for some elements, and would be dropped as no result needs it."""
        live = reachable(results, lambda node: node.operands)
        dropped = [node for node in self.nodes if node not in live and _may_raise(node.primitive)]
        return [
            self._probe(node) if isinstance(node.primitive, p.Scatter) else node for node in dropped
        ]

    def _probe(self, scatter: Node) -> Node:
        """A gather that fails for the same indices, and copies far less."""
        target, updates, *indices = scatter.operands
        shape, dtype = target.spec.shape[: len(indices)], updates.spec.dtype
        zero = self.constant(np.zeros((), dtype))
        indexed = self.apply(p.Broadcast(shape), [zero], Spec(shape, dtype))
        rank = len(updates.spec.shape) - len(target.spec.shape) + len(indices)
        return self.apply(p.Gather(), [indexed, *indices], Spec(updates.spec.shape[:rank], dtype))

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


def _is_as_given(node: Node, read: p.Slice | None = None) -> bool:
    """Whether a value, or the part of it that is read, is a view of an input."""
    while read and isinstance(write := node.primitive, p.UpdateSlice):
        if not _are_apart(read, p.Slice(write.starts, node.operands[1].spec.shape, write.steps)):
            return False
        node = node.operands[0]
    while node.primitive and node.primitive.is_view:
        node = node.operands[0]
    return node.primitive is None and node.constant is None


def _contains(outer: p.Slice, inner: p.Slice, whole: Spec) -> bool:
    if set(outer.steps + inner.steps) - {1} or 0 in inner.sizes:
        return False
    axes = zip(outer.starts, outer.sizes, inner.starts, inner.sizes, whole.shape, strict=True)
    return all(
        (start == 0 or _is_not_negative(at - start))
        and (start + size == extent or _is_not_negative(start + size - at - length))
        for start, size, at, length, extent in axes
    )


def _is_not_negative(size: sizes.Size) -> bool:
    return isinstance(size, int) and size >= 0


def _are_apart(first: p.Slice, second: p.Slice) -> bool:
    if set(first.steps + second.steps) - {1}:
        return False
    gaps = (
        later - (start + size)
        for a, b in ((first, second), (second, first))
        for start, size, later in zip(a.starts, a.sizes, b.starts, strict=True)
    )
    return any(map(_is_not_negative, gaps))
