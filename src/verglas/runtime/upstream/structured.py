"""Runs linalg's structured ops on whole arrays.

Each operand is viewed with an axis for every loop, of size 1 where it does not vary, so the body's
ops broadcast as they would in numpy.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)

from verglas.dialects.regions import blocks_of, body_of, terminator
from verglas.dialects.upstream import named_body
from verglas.errors import UnsupportedError, require
from verglas.operators import primitives as p
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Primitive
from verglas.operators.tensor import Tensor, evaluate
from verglas.runtime.upstream.scalars import function_of

Values = dict[SSAValue, Array]

_AFFINE: dict[AffineBinaryOpKind, Callable[[Any, Any], Any]] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: lambda a, b: -(-a // b),
}
_REDUCTIONS = {
    **dict.fromkeys(["arith.addf", "arith.addi"], "sum"),
    **dict.fromkeys(["arith.mulf", "arith.muli"], "prod"),
    **dict.fromkeys(["arith.maximumf", "arith.maxsi"], "max"),
    **dict.fromkeys(["arith.minimumf", "arith.minsi"], "min"),
}
_BOOL_REDUCTIONS = {"arith.ori": "max", "arith.andi": "min"}


def run(primitive: Primitive, *arrays: Array) -> Array:
    return evaluate(primitive, [*map(Tensor, arrays)]).numpy()


def extract(x: Array, *indices: Array) -> Array:
    return run(p.Gather(), x, *indices) if indices else x


class Body:
    """A region's scalar ops, applied to arrays. `counters` are the values of `linalg.index`."""

    def __init__(self, block: Block) -> None:
        self.block, self.yielded = block, terminator(block).operands
        self.functions = {
            op: extract if isinstance(op, tensor.ExtractOp) else function_of(op)
            for op in body_of(block)
            if not isinstance(op, linalg.IndexOp | scf.IfOp)
        }
        branches = (op for op in block.ops if isinstance(op, scf.IfOp))
        self.arms = {op: [*map(Body, blocks_of(op))] for op in branches}

    def evaluate(self, values: Values, counters: Sequence[Array], skip: Any = ()) -> None:
        for op in body_of(self.block):
            if isinstance(op, linalg.IndexOp):
                values[op.result] = counters[op.dim.value.data]
            elif isinstance(op, scf.IfOp):
                if (condition := np.asarray(values[op.cond])).size > 1 or not op.results:
                    raise UnsupportedError("cannot run an scf.if that differs between elements")
                arm = self.arms[op][not condition.item()]
                arm.evaluate(values, counters)
                values.update(zip(op.results, [values[x] for x in arm.yielded], strict=True))
            elif op not in skip:
                values[op.results[0]] = self.functions[op](*(values[x] for x in op.operands))


class _Accumulation(NamedTuple):
    """`total = combiner(total, term)`. The term of a contraction is `product`."""

    kind: str
    combiner: Operation
    term: SSAValue
    product: Operation | None


def _accumulation(total: SSAValue, yielded: SSAValue) -> _Accumulation | None:
    combiner = yielded.owner
    if not (isinstance(combiner, Operation) and total.has_one_use() and yielded.has_one_use()):
        return None
    is_bool = str(total.type) == "i1"
    kind = (_BOOL_REDUCTIONS if is_bool else _REDUCTIONS).get(combiner.name)
    if kind is None or total not in combiner.operands:
        return None
    (term,) = (operand for operand in combiner.operands if operand is not total)
    product = term.owner
    if kind == "sum" and isinstance(product, arith.MulfOp | arith.MuliOp) and term.has_one_use():
        if product.parent is combiner.parent:
            return _Accumulation(kind, combiner, term, product)
    return _Accumulation(kind, combiner, term, None)


def _index(expression: AffineExpr, counters: Any) -> Any:
    match expression:
        case AffineDimExpr(position):
            return counters[position]
        case AffineConstantExpr(value):
            return np.int64(value)
        case AffineBinaryOpExpr(kind, left, right):
            return _AFFINE[kind](_index(left, counters), _index(right, counters))
    raise UnsupportedError("an indexing map cannot have symbols")


class _Indexing:
    def __init__(self, map_: AffineMap) -> None:
        self.map, self.used = map_, map_.used_dims()
        units = np.eye(map_.num_dims + 1, dtype=np.int64)
        at_units = [np.broadcast_to(_index(e, units), len(units)) for e in map_.results]
        self.starts = tuple(int(index[-1]) for index in at_units)
        self.steps = tuple(
            tuple(int(index[loop] - index[-1]) for index in at_units)
            for loop in range(map_.num_dims)
        )
        parts = (part for result in map_.results for part in result.dfs())
        kinds = {part.kind.name for part in parts if isinstance(part, AffineBinaryOpExpr)}
        goes_forwards = min(sum(self.steps, self.starts), default=0) >= 0
        self.is_strided = kinds <= {"Add", "Mul"} and goes_forwards

    def view(self, x: Array, counters: Sequence[Array]) -> Array:
        if not self.is_strided:
            return extract(x, *(np.asarray(_index(e, counters)) for e in self.map.results))
        shape = tuple(c.size if loop in self.used else 1 for loop, c in enumerate(counters))
        corner: Any = (*(slice(start, None) for start in self.starts), ...)
        return run(p.Reindex(shape, self.steps), x[corner])


def _maps_of(op: Any) -> list[AffineMap]:
    if not isinstance(op, linalg.ReduceOp | linalg.BroadcastOp):
        return [map_.data for map_ in op.get_indexing_maps()]
    is_reduce = isinstance(op, linalg.ReduceOp)
    larger: Any = op.input if is_reduce else op.init
    whole = AffineMap.identity(larger.type.get_num_dims())
    extra = op.dimensions.get_values()
    fewer = tuple(index for axis, index in enumerate(whole.results) if axis not in extra)
    part = AffineMap(whole.num_dims, 0, fewer)
    return [whole, part] if is_reduce else [part, whole]


class Structured:
    def __init__(self, op: Operation) -> None:
        is_pool = isinstance(op, linalg.PoolingNchwMaxOp)
        region = (
            named_body(type(op), op.operands[:2], op.operands[2:]) if is_pool else op.regions[0]
        )
        self.op, self.body = op, Body(region.block)
        self.indexings = [*map(_Indexing, _maps_of(op))]
        self.first_output = len(op.operands) - len(op.results)
        written = self.indexings[self.first_output :]
        indices = [index for indexing in written for index in indexing.map.results]
        if not op.results or not isinstance(op.results[0].type, TensorType):
            raise UnsupportedError(f"{op.name} runs only on tensors")
        if any(isinstance(index, AffineBinaryOpExpr) for index in indices):
            raise UnsupportedError(f"{op.name} cannot compute the indices of its results")
        self.loops = range(written[0].map.num_dims)
        self.reduced = tuple(n for n in self.loops if any(n not in w.used for w in written))
        totals = self.body.block.args[self.first_output :]
        found = [*map(_accumulation, totals, self.body.yielded)]
        in_step = bool(self.reduced) and all(w.used == written[0].used for w in written)
        self.accumulations = [a for a in found if a] if in_step and all(found) else []

    def extents(self, arrays: Sequence[Array]) -> list[int]:
        found: dict[int, int] = {}
        for array, indexing in zip(arrays, self.indexings, strict=True):
            for size, index in zip(array.shape, indexing.map.results, strict=True):
                if isinstance(index, AffineDimExpr):
                    known = found.setdefault(index.position, size)
                    require(known == size, f"a loop of {self.op.name} has sizes {known} and {size}")
        return [found[loop] for loop in self.loops]

    def __call__(self, values: Values) -> list[Array]:
        arrays, first = [values[operand] for operand in self.op.operands], self.first_output
        extents = self.extents(arrays)
        if 0 in extents:
            return arrays[first:]
        counters = np.ix_(*map(np.arange, extents))
        arrays[first:] = results = [np.array(start) for start in arrays[first:]]
        views = [i.view(array, counters) for i, array in zip(self.indexings, arrays, strict=True)]
        values.update(zip(self.body.block.args, views, strict=False))
        if self.accumulations:
            skipped = {op for a in self.accumulations for op in (a.combiner, a.product)}
            self.body.evaluate(values, counters, skipped)
            for total, accumulation in zip(views[first:], self.accumulations, strict=True):
                combine = self.body.functions[accumulation.combiner]
                total[...] = combine(total, self.total(accumulation, values, extents))
        else:
            self.step_by_step(values, views, counters, extents)
        return results

    def total(self, accumulation: _Accumulation, values: Values, extents: list[int]) -> Array:
        def spread(value: SSAValue) -> Array:
            """With every loop's axis, and the full length of those to reduce."""
            wanted = [n if loop in self.reduced else 1 for loop, n in enumerate(extents)]
            return np.broadcast_to(values[value], np.broadcast_shapes(values[value].shape, wanted))

        if accumulation.product:
            left, right = map(spread, accumulation.product.operands)
            return _contract(left, right, self.reduced)
        total = run(p.Reduce(accumulation.kind, self.reduced), spread(accumulation.term))
        return np.expand_dims(total, self.reduced)

    def step_by_step(
        self, values: Values, views: list[Array], counters: Sequence[Array], extents: list[int]
    ) -> None:
        """Iterates over the reduction's loops, if any. The others still run all at once."""
        rank = len(extents)
        views, counters = (
            [x.reshape((1,) * (rank - x.ndim) + x.shape) for x in group]
            for group in (views, counters)
        )
        for point in np.ndindex(*(extents[loop] for loop in self.reduced)):
            ranges = {loop: slice(i, i + 1) for loop, i in zip(self.reduced, point, strict=True)}
            current, at = ([_within(x, ranges) for x in group] for group in (views, counters))
            values.update(zip(self.body.block.args, current, strict=False))
            self.body.evaluate(values, at)
            yielded = [values[value] for value in self.body.yielded]
            if len(yielded) > 1:  # one may be a view of another's target
                yielded = [np.array(x) for x in yielded]
            for target, new in zip(current[self.first_output :], yielded, strict=True):
                target[...] = new


def _within(x: Array, ranges: dict[int, slice]) -> Array:
    index: Any = (ranges.get(axis) if n > 1 else None for axis, n in enumerate(x.shape))
    return np.asarray(x[tuple(part or slice(None) for part in index)]) if x.ndim else x


def _contract(a: Array, b: Array, reduced: Sequence[int]) -> Array:
    """The sum of `a * b` over axes, which remain with size 1, as one batch of matrix products."""
    shape = np.broadcast_shapes(a.shape, b.shape)
    kept = [axis for axis in range(a.ndim) if axis not in reduced]
    batch = [axis for axis in kept if a.shape[axis] == b.shape[axis]]
    rows = [axis for axis in kept if a.shape[axis] > b.shape[axis]]
    columns = [axis for axis in kept if a.shape[axis] < b.shape[axis]]

    def grouped(x: Array, *groups: Sequence[int]) -> Array:
        merged = [math.prod(x.shape[axis] for axis in group) for group in groups]
        return x.transpose([axis for group in groups for axis in group]).reshape(merged[:3])

    left, right = (
        grouped(a, batch, rows, reduced, columns),
        grouped(b, batch, reduced, columns, rows),
    )
    order = [*batch, *rows, *columns]
    product = run(p.Matmul(), left, right).reshape([shape[axis] for axis in order])
    return np.expand_dims(product.transpose(np.argsort(order)), tuple(reduced))
