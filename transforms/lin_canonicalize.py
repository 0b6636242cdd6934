"""Simplifies lin ops. Lowering applies the same rules to each op as it makes it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.dialects.literals import INLINE_BYTES, Dense
from verglas.errors import ProgramError
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Primitive, Spec
from verglas.transforms.interning import folded
from verglas.transforms.lin_gathered_rows import GatheredRows
from verglas.transforms.lin_needed_rows import NeededRows
from verglas.transforms.rewriting import Pattern, insert, sweep

# Beyond this many new elements, computing a constant is cheaper than streaming it from memory.
_MOST_GROWTH = 1 << 16

Operands = Sequence[SSAValue]


class Maker(ABC):
    """Makes ops for the rules."""

    @abstractmethod
    def constant(self, array: Array) -> SSAValue: ...

    @abstractmethod
    def create(self, primitive: Primitive, operands: Operands, spec: Spec) -> SSAValue: ...

    def apply(self, primitive: Primitive, operands: Operands, spec: Spec) -> SSAValue:
        simpler = simplified(self, primitive, operands, spec)
        return self.create(primitive, operands, spec) if simpler is None else simpler


def primitive_of(value: SSAValue) -> tuple[Primitive | None, Operands]:
    op = value.owner
    return (op.primitive, op.operands) if isinstance(op, lin.PrimitiveOp) else (None, ())


def constant_of(value: SSAValue) -> Array | None:
    op = value.owner
    return op.array if isinstance(op, lin.ConstantOp) and isinstance(op.value.data, Dense) else None


def _identity(_: Maker, primitive: Primitive, operands: Operands, spec: Spec) -> SSAValue | None:
    """An op that gives one of its operands as it is."""
    match primitive:
        case p.Reshape() | p.Broadcast() | p.Cast() | p.Pad():
            candidates = operands[:1]
        case p.Concat(axis):
            candidates = [x for x in operands if spec_of(x).shape[axis] != 0]
        case p.Permute(axes) if list(axes) == sorted(axes):
            candidates = operands
        case p.Slice(steps=steps) | p.UpdateSlice(steps=steps) if set(steps) <= {1}:
            candidates = operands[-1:]
        case _:
            return None
    return candidates[0] if len(candidates) == 1 and spec_of(candidates[0]) == spec else None


def _merged_views(
    maker: Maker, primitive: Primitive, operands: Operands, spec: Spec
) -> SSAValue | None:
    """Two views of one kind in a row are one."""
    inner, sources = primitive_of(operands[0]) if primitive.is_view else (None, ())
    match primitive, inner:
        case (p.Reshape(), p.Reshape()) | (p.Broadcast(), p.Broadcast()):
            return maker.apply(primitive, sources, spec)
        case p.Permute(outer), p.Permute(axes):
            return maker.apply(p.Permute(tuple(axes[axis] for axis in outer)), sources, spec)
    return None


def _read_of_update(_: Maker, read: Primitive, operands: Operands, spec: Spec) -> SSAValue | None:
    """Reading just what was written gives the update."""
    if isinstance(read, p.Slice):
        write, sources = primitive_of(operands[0])
        if write == p.UpdateSlice(read.starts, read.steps) and spec_of(sources[1]) == spec:
            return sources[1]
    return None


def _nested_update(
    maker: Maker, outer: Primitive, operands: Operands, spec: Spec
) -> SSAValue | None:
    """Putting back a region in which one part was replaced only replaces that part."""
    if not isinstance(outer, p.UpdateSlice) or set(outer.steps) - {1}:
        return None
    whole, region = operands
    inner, sources = primitive_of(region)
    if not isinstance(inner, p.UpdateSlice):
        return None
    read, read_from = primitive_of(sources[0])
    if read != p.Slice(outer.starts, spec_of(region).shape, outer.steps) or read_from[0] != whole:
        return None
    starts = tuple(a + b for a, b in zip(outer.starts, inner.starts, strict=True))
    return maker.apply(p.UpdateSlice(starts, inner.steps), [whole, sources[1]], spec)


def _squeezed_update(
    maker: Maker, reshape: Primitive, operands: Operands, spec: Spec
) -> SSAValue | None:
    """A reshape that restores axes of size 1 moves before an update, which then meets the next."""
    write, sources = primitive_of(operands[0]) if isinstance(reshape, p.Reshape) else (None, ())
    if not isinstance(write, p.UpdateSlice):
        return None
    before, part = (spec_of(value).shape for value in sources)
    old, new = ([i for i, n in enumerate(shape) if n != 1] for shape in (before, spec.shape))
    if [before[i] for i in old] != [spec.shape[i] for i in new] or len(spec.shape) <= len(before):
        return None
    if any(size != 1 for axis, size in enumerate(part) if axis not in old):
        return None
    axes = dict(zip(new, old, strict=True))
    starts, shape, steps = (
        tuple(field[axes[i]] if i in axes else unit for i in range(len(spec.shape)))
        for field, unit in ((write.starts, 0), (part, 1), (write.steps, 1))
    )
    whole = maker.apply(reshape, sources[:1], spec)
    update = maker.apply(p.Reshape(shape), sources[1:], Spec(shape, spec.dtype))
    return maker.apply(p.UpdateSlice(starts, steps), [whole, update], spec)


def _folded(maker: Maker, primitive: Primitive, operands: Operands, spec: Spec) -> SSAValue | None:
    """An op on constants, unless it would raise or make a much larger constant."""
    arrays = [array for array in map(constant_of, operands) if array is not None]
    if len(arrays) < len(operands) or not sizes.is_static((spec, *vars(primitive).values())):
        return None
    if isinstance(primitive, p.Watch):
        return None
    growth = math.prod(spec.shape) - sum(array.size for array in arrays)
    if growth > _MOST_GROWTH and not primitive.is_view:
        return None
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(primitive.evaluator(*arrays)(*arrays))
    except ProgramError:
        return None
    if result.nbytes <= INLINE_BYTES or any(np.may_share_memory(result, x) for x in arrays):
        return maker.constant(result)
    held = folded(primitive, arrays, result)
    return maker.constant(held.array)


RULES: list[Callable[[Maker, Primitive, Operands, Spec], SSAValue | None]] = [
    _identity,
    _folded,
    _merged_views,
    _read_of_update,
    _nested_update,
    _squeezed_update,
]


def simplified(
    maker: Maker, primitive: Primitive, operands: Operands, spec: Spec
) -> SSAValue | None:
    for rule in RULES:
        if (value := rule(maker, primitive, operands, spec)) is not None:
            return value
    return None


def unmatched(value: SSAValue) -> SSAValue:
    """A tensor as it was before any `lin.match`."""
    while isinstance(op := value.owner, lin.MatchOp):
        value = op.input
    return value


@dataclass
class _BeforeOp(Maker):
    rewriter: PatternRewriter
    op: Operation

    def constant(self, array: Array) -> SSAValue:
        return insert(self.rewriter, lin.ConstantOp.holding(array), self.op).result

    def create(self, primitive: Primitive, operands: Operands, spec: Spec) -> SSAValue:
        return insert(self.rewriter, lin.applying(primitive, operands, spec), self.op).result


@dataclass
class ApplyRule(Pattern[lin.PrimitiveOp]):
    matches = lin.PrimitiveOp
    rule: Callable[[Maker, Primitive, Operands, Spec], SSAValue | None]

    def rewrite(self, op: lin.PrimitiveOp, rewriter: PatternRewriter) -> None:
        value = self.rule(_BeforeOp(rewriter, op), op.primitive, op.operands, spec_of(op.result))
        if value is not None:
            rewriter.replace(op, [], [value])


class DropIdleMatch(Pattern[lin.MatchOp]):
    matches = lin.MatchOp

    def rewrite(self, op: lin.MatchOp, rewriter: PatternRewriter) -> None:
        for source in (op.input, unmatched(op.input)):
            if source.type == op.result.type:
                rewriter.replace(op, [], [source])
                return


def canonicalize(region: Region) -> None:
    sweep(region, *map(ApplyRule, RULES), DropIdleMatch(), NeededRows(), GatheredRows())


@dataclass(frozen=True)
class LinCanonicalize(ModulePass):
    """Folds lin ops on constants, merges views, shortens updates of parts of tensors, and
    multiplies or reduces only the rows that are read."""

    name = "lin-canonicalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        canonicalize(op.body)
