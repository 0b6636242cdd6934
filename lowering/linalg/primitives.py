"""Each primitive in upstream ops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce, singledispatchmethod
from typing import Any

from xdsl.dialects import cf, tensor
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr

from verglas.dialects.upstream import NAMED_OPS, indexing_maps, tensor_type
from verglas.errors import UnsupportedError
from verglas.lowering.linalg.arithmetic import COMBINING, compute, convert, select
from verglas.lowering.linalg.builder import Access, Value, broadcasting, loops, scalar_in
from verglas.lowering.linalg.memory import may_read
from verglas.lowering.linalg.ordering import OrderingEmitter
from verglas.lowering.linalg.uniform import disguised, may_be_uniform
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.dtypes import BOOL, INT64
from verglas.operators.primitives import Primitive, Shape, Spec
from verglas.operators.primitives.contraction import Sliding
from verglas.operators.primitives.reduction import identity

_CONVOLUTIONS = {
    1: NAMED_OPS["conv_1d_ncw_fcw"],
    2: linalg.Conv2DNchwFchwOp,
    3: NAMED_OPS["conv_3d_ncdhw_fcdhw"],
}
_POOLS = {
    ("max", 2): linalg.PoolingNchwMaxOp,
    ("sum", 2): NAMED_OPS["pooling_nchw_sum"],
    ("max", 3): NAMED_OPS["pooling_ndhwc_max"],
    ("sum", 3): NAMED_OPS["pooling_ndhwc_sum"],
}
_FEW = 64
"""Up to this length, comparing all pairs at once is faster than many steps."""


class PrimitiveEmitter(OrderingEmitter):
    def apply(self, primitive: Primitive, spec: Spec, *operands: Value) -> Value:
        if 0 in spec.shape and not isinstance(primitive, p.Check):
            return self.empty(spec)
        accumulates = isinstance(primitive, p.Matmul | Sliding | p.Reduce)
        if accumulates and spec.dtype in dtypes.HALVES:
            wide = [self.converted(x, dtypes.FLOAT32) for x in operands]
            result = self.apply(primitive, Spec(spec.shape, dtypes.FLOAT32), *wide)
            return self.converted(result, spec.dtype)
        if accumulates and operands[0].dtype != spec.dtype:
            # Named ops would extend both bytes with their sign.
            operands = tuple(self.converted(x, spec.dtype) for x in operands)
        if accumulates and 0 in operands[0].shape:
            return self.start(spec, getattr(primitive, "kind", "sum"))
        return self.lower(primitive, spec, *operands)

    def converted(self, x: Value, dtype: dtypes.DType) -> Value:
        return self.apply(p.Cast(dtype), Spec(x.shape, dtype), x)

    def start(self, spec: Spec, kind: str) -> Value:
        scalar = self.constant(identity(kind, spec.dtype), spec.dtype)
        return self.made(linalg.FillOp([scalar], [self.empty(spec).ssa]), spec)

    def reduced(
        self, spec: Spec, kind: str, inputs: Sequence[Access], count: int, term: Callable[..., Any]
    ) -> Value:
        """Combines a term of the inputs over the `count` loops that follow the result's."""

        def body(*elements: SSAValue) -> Any:
            return compute(self, COMBINING[kind], spec.dtype, elements[-1], term(*elements[:-1]))

        if may_be_uniform(x.ssa for x, _ in inputs):
            inputs = [(disguised(self, x), indices) for x, indices in inputs]
        rank = len(spec.shape)
        return self.generic(inputs, (self.start(spec, kind), loops(rank)), rank + count, body)

    def named(self, kind: Any, inputs: Sequence[Value], start: Value, **steps: Shape) -> Value:
        if may_be_uniform(x.ssa for x in inputs):
            inputs = [disguised(self, inputs[0]), *inputs[1:]]
        return super().named(kind, inputs, start, **steps)

    @singledispatchmethod
    def lower(self, primitive: Primitive, spec: Spec, *operands: Value) -> Value:
        raise UnsupportedError(f"lin.{primitive.name} has no upstream form")

    @lower.register(p.Elementwise)
    def _elementwise(self, primitive: p.Elementwise, spec: Spec, *operands: Value) -> Value:
        body = partial(compute, self, primitive.function, operands[0].dtype)
        return self.pointwise(spec, operands, body)

    @lower.register(p.Select)
    def _select(self, primitive: p.Select, spec: Spec, *operands: Value) -> Value:
        return self.pointwise(spec, operands, partial(select, self))

    @lower.register(p.Cast)
    def _cast(self, primitive: p.Cast, spec: Spec, x: Value) -> Value:
        return self.pointwise(spec, [x], lambda item: convert(self, item, x.dtype, spec.dtype))

    @lower.register(p.Check)
    def _check(self, primitive: p.Check, spec: Spec, x: Value, condition: Value) -> Value:
        if condition.shape:
            every = p.Reduce("min", tuple(range(len(condition.shape))))
            condition = self.apply(every, Spec((), BOOL), condition)
        self.emit(cf.AssertOp(self.extract(condition), primitive.message))
        return x

    @lower.register(p.Iota)
    def _iota(self, primitive: p.Iota, spec: Spec) -> Value:
        first = self.size(primitive.start)
        if primitive.size == 1:
            return self.filled(spec, first)
        return self.mapped(spec, [], lambda: self.integer("add", self.position(0), first))

    @lower.register(p.Reshape)
    def _reshape(self, primitive: p.Reshape, spec: Spec, x: Value) -> Value:
        return self.reshape(x, spec.shape)

    @lower.register(p.Permute)
    def _permute(self, primitive: p.Permute, spec: Spec, x: Value) -> Value:
        indices = [AffineExpr.dimension(loop) for loop in primitive.inverse().axes]
        return self.mapped(spec, [(x, indices)], _same)

    @lower.register(p.Broadcast)
    def _broadcast(self, primitive: p.Broadcast, spec: Spec, x: Value) -> Value:
        number = scalar_in(x.ssa)
        return self.pointwise(spec, [x], _same) if number is None else self.filled(spec, number)

    def picked(self, spec: Spec, x: Value, starts: Shape, steps: Sequence[Shape]) -> Value:
        """Result axis `i` advances the operand's axis `a` by `steps[i][a]`."""

        def index(axis: int) -> Any:
            moves = (
                self.integer("mul", self.position(loop), self.size(row[axis]))
                for loop, row in enumerate(steps)
                if row[axis]
            )
            return reduce(partial(self.integer, "add"), moves, self.size(starts[axis]))

        return self.mapped(spec, [], lambda: self.extract(x, [*map(index, range(len(starts)))]))

    @lower.register(p.Reindex)
    def _reindex(self, primitive: p.Reindex, spec: Spec, x: Value) -> Value:
        return self.picked(spec, x, (0,) * len(x.shape), primitive.steps)

    @lower.register(p.Slice)
    def _slice(self, primitive: p.Slice, spec: Spec, x: Value) -> Value:
        starts, steps = primitive.starts, primitive.steps
        if _goes_forwards(steps):
            return self.sliced(tensor.ExtractSliceOp, [x], spec, starts, spec.shape, steps)
        axes = range(len(steps))
        return self.picked(
            spec, x, starts, [tuple(steps[i] * (a == i) for a in axes) for i in axes]
        )

    @lower.register(p.UpdateSlice)
    def _update(self, primitive: p.UpdateSlice, spec: Spec, x: Value, update: Value) -> Value:
        starts, steps = primitive.starts, primitive.steps
        # IREE would insert in place, and then read what it has just written.
        if 0 in update.shape or not _goes_forwards(steps) or may_read(update.ssa, x.ssa):
            return self.overlaid(primitive, x, update)
        return self.sliced(tensor.InsertSliceOp, [update, x], spec, starts, update.shape, steps)

    def scattered_slice(self, primitive: p.UpdateSlice, x: Value, update: Value) -> Value:
        starts, steps = primitive.starts, primitive.steps

        def positions(axis: int) -> Value:
            def body() -> Any:
                moved = self.integer("mul", self.position(axis), self.size(steps[axis]))
                return self.integer("add", moved, self.size(starts[axis]))

            return self.mapped(Spec(update.shape, INT64), [], body)

        return self.apply(p.Scatter("set"), x.spec, x, update, *map(positions, range(len(steps))))

    def overlaid(self, primitive: p.UpdateSlice, x: Value, update: Value) -> Value:
        """An update that makes a new tensor."""
        if 0 in update.shape:
            return x
        if not _goes_forwards(primitive.steps):
            return self.scattered_slice(primitive, x, update)
        flat = self.reshape(update, [math.prod(update.shape)])

        def body(old: SSAValue) -> Any:
            tests, index = [self.constant(True, BOOL)], self.constant(0)
            ranges = zip(primitive.starts, update.shape, primitive.steps, strict=True)
            for axis, (start, count, step) in enumerate(ranges):
                offset = self.position(axis)
                if (start, count, step) != (0, x.shape[axis], 1):
                    offset = self.integer("sub", offset, self.size(start))
                    tests.append(self.integer("le", 0, offset))
                    if step > 1:
                        tests.append(self.integer("eq", self.integer("rem", offset, step), 0))
                        offset = self.integer("quot", offset, step)
                    tests.append(self.integer("lt", offset, self.size(count)))
                index = self.integer("add", self.integer("mul", index, self.size(count)), offset)
            is_inside = reduce(partial(self.logic, "and"), tests)
            new = self.item_if_any(flat, 0, [select(self, is_inside, index, self.constant(0))])
            return select(self, is_inside, new, old)

        return self.mapped(x.spec, [(x, loops(len(x.shape)))], body)

    @lower.register(p.Pad)
    def _pad(self, primitive: p.Pad, spec: Spec, x: Value, fill: Value) -> Value:
        if 0 in x.shape:
            return self.filled(spec, self.extract(fill))
        return self.pad(x, primitive.low, primitive.high, self.extract(fill))

    @lower.register(p.Concat)
    def _concat(self, primitive: p.Concat, spec: Spec, *operands: Value) -> Value:
        axis, parts = primitive.axis, [x for x in operands if 0 not in x.shape]
        if sizes.is_static(tuple(x.shape[axis] for x in parts)):
            return self.made(tensor.ConcatOp([x.ssa for x in parts], axis, tensor_type(spec)), spec)

        def body() -> Any:
            """IREE cannot compile every `tensor.concat` or `insert_slice` along a dynamic axis."""
            indices, start, result = [*map(self.position, range(len(spec.shape)))], 0, None
            for x in parts:
                offset = self.integer("sub", indices[axis], self.size(start))
                last = self.integer("min", offset, self.size(x.shape[axis] - 1))
                inside = self.integer("max", last, self.constant(0))
                item = self.item_if_any(x, axis, [*indices[:axis], inside, *indices[axis + 1 :]])
                is_before = self.integer("lt", offset, self.constant(0))
                result = item if result is None else select(self, is_before, result, item)
                start += x.shape[axis]
            return result

        return self.mapped(spec, [], body)

    @lower.register(p.Gather)
    def _gather(self, primitive: p.Gather, spec: Spec, x: Value, *indices: Value) -> Value:
        rank = len(spec.shape)
        indexed = rank - len(x.shape) + len(indices)

        def body(*chosen: SSAValue) -> Any:
            return self.extract(x, [*chosen, *map(self.position, range(indexed, rank))])

        return self.mapped(spec, [broadcasting(index, loops(indexed)) for index in indices], body)

    @lower.register(p.Scatter)
    def _scatter(
        self, primitive: p.Scatter, spec: Spec, x: Value, updates: Value, *indices: Value
    ) -> Value:
        """Linalg writes each element once, so each looks for its own among the updates."""
        if 0 in updates.shape:
            return x
        rank, indexed = len(x.shape), len(indices)
        listed = updates.shape[: len(updates.shape) - rank + indexed]
        flat = [math.prod(listed)]
        spread = partial(self.apply, p.Broadcast(listed), Spec(listed, INT64))
        targets = [self.reshape(spread(index), flat) for index in indices]
        updates = self.reshape(updates, [*flat, *x.shape[indexed:]])
        if not _is_short(flat[0]):

            def row(*parts: SSAValue) -> Any:
                steps = (self.size(math.prod(x.shape[a + 1 : indexed])) for a in range(indexed))
                terms = map(partial(self.integer, "mul"), parts, steps)
                return reduce(partial(self.integer, "add"), terms)

            rows = self.pointwise(targets[0].spec, targets, row)
            table = self.reshape(x, [math.prod(x.shape[:indexed]), *x.shape[indexed:]])
            return self.reshape(self.scattered(table, rows, updates, primitive.combine), x.shape)

        def is_here(wanted: Sequence[SSAValue]) -> Any:
            hits = (self.integer("eq", w, self.position(axis)) for axis, w in enumerate(wanted))
            return reduce(partial(compute, self, "and", BOOL), hits)

        if (kind := primitive.combine) != "set":
            neutral = self.constant(identity(kind, x.dtype), x.dtype)
            inputs: list[Access] = [(target, loops(1, rank)) for target in targets]
            inputs.append((updates, loops(1, rank) + loops(rank)[indexed:]))
            total = self.reduced(
                spec, kind, inputs, 1, lambda *e: select(self, is_here(e[:-1]), e[-1], neutral)
            )
            return self.apply(p.Elementwise(COMBINING[kind]), spec, x, total)

        def number(*wanted: SSAValue) -> Any:
            return select(self, is_here(wanted), self.position(indexed), self.constant(-1))

        inputs = [(target, loops(1, indexed)) for target in targets]
        last = self.reduced(Spec(x.shape[:indexed], INT64), "max", inputs, 1, number)

        def body(old: SSAValue, row: SSAValue) -> Any:
            valid = self.integer("max", row, self.constant(0))
            new = self.extract(updates, [valid, *map(self.position, range(indexed, rank))])
            return select(self, self.integer("eq", row, valid), new, old)

        return self.mapped(spec, [(x, loops(rank)), (last, loops(indexed))], body)

    @lower.register(p.Reduce)
    def _reduce(self, primitive: p.Reduce, spec: Spec, x: Value) -> Value:
        axes = range(len(x.shape))
        order = [axis for axis in axes if axis not in primitive.axes] + sorted(primitive.axes)
        indices = [AffineExpr.dimension(order.index(axis)) for axis in axes]
        return self.reduced(spec, primitive.kind, [(x, indices)], len(primitive.axes), _same)

    @lower.register(p.Scan)
    def _scan(self, primitive: p.Scan, spec: Spec, x: Value) -> Value:
        kind, axis, rank = primitive.kind, primitive.axis, len(x.shape)
        neutral, length = self.constant(identity(kind, x.dtype), x.dtype), x.shape[axis]
        if not sizes.is_static(length):
            return self.scanned(x, axis, kind)
        zeros = (0,) * rank
        for doubling in range((length - 1).bit_length()):
            low = tuple((a == axis) << doubling for a in range(rank))
            padded = self.pad(x, low, zeros, neutral)
            earlier = self.apply(p.Slice(zeros, x.shape, (1,) * rank), spec, padded)
            x = self.apply(p.Elementwise(COMBINING[kind]), spec, earlier, x)
        return x

    @lower.register(p.Argsort)
    def _argsort(self, primitive: p.Argsort, spec: Spec, x: Value) -> Value:
        """Along a short axis, counts the elements that precede each, and inverts that order."""
        axis, rank = primitive.axis, len(x.shape)
        if not _is_short(x.shape[axis]):
            return self.sorted_order(x, axis)

        def precedes(item: SSAValue, other: SSAValue) -> Any:
            is_earlier = self.integer("lt", self.position(rank), self.position(axis))
            return convert(self, self.precedes(x, other, item, is_earlier), BOOL, INT64)

        def source(place: SSAValue) -> Any:
            is_here = self.integer("eq", place, self.position(axis))
            return select(self, is_here, self.position(rank), self.constant(0))

        places = self.reduced(spec, "sum", [(x, loops(rank)), _along(x, axis)], 1, precedes)
        return self.reduced(spec, "sum", [_along(places, axis)], 1, source)

    @lower.register(p.Matmul)
    def _matmul(self, primitive: p.Matmul, spec: Spec, a: Value, b: Value) -> Value:
        if spec.dtype == BOOL:
            raise UnsupportedError("a product of bool matrices has no upstream form")
        *batch, rows, columns = spec.shape
        count, kind = math.prod(batch), NAMED_OPS["matmul"]
        if math.prod(b.shape[:-2]) == 1:
            shape: Shape = (count * rows, columns)
            factors = [self.reshape(a, [shape[0], a.shape[-1]]), self.reshape(b, b.shape[-2:])]
        else:
            shape, kind, factors = (count, rows, columns), NAMED_OPS["batch_matmul"], []
            for x in (a, b):
                full = (*batch, *x.shape[-2:])
                if math.prod(x.shape[:-2]) != count:
                    x = self.apply(p.Broadcast(full), Spec(full, x.dtype), x)
                factors.append(self.reshape(x, [count, *full[-2:]]))
        product = self.named(kind, factors, self.start(Spec(shape, spec.dtype), "sum"))
        return self.reshape(product, spec.shape)

    def slide(
        self, kind: Any, primitive: Sliding, x: Value, window: Value, start: Value, rank: int
    ) -> Value:
        """A named op over `rank` axes, of which the first may be a mere 1."""
        ones = (1,) * (rank - len(primitive.stride))
        strides, dilations = ones + primitive.stride, ones + primitive.dilation
        return self.named(kind, [x, window], start, strides=strides, dilations=dilations)

    def padded(self, primitive: Sliding, x: Value, window: Shape, spec: Spec, kind: str) -> Value:
        if not sizes.is_static((primitive.stride, primitive.dilation)) or len(window) > 3:
            raise UnsupportedError("a window needs fixed strides, and at most three axes")
        neutral = self.constant(identity(kind, x.dtype), x.dtype)
        x, rank = self.pad(x, primitive.low, primitive.high, neutral), len(window)
        # IREE mishandles elements beyond the last window when an axis has only one.
        axes = zip(spec.shape[-rank:], x.shape[-rank:], window, primitive.dilation, strict=True)
        covered = [(taps - 1) * gap + 1 if count == 1 else n for count, n, taps, gap in axes]
        shape, ones = (*x.shape[:-rank], *covered), (1,) * len(x.shape)
        trim = p.Slice((0,) * len(shape), shape, ones)
        return x if shape == x.shape else self.apply(trim, Spec(shape, x.dtype), x)

    @lower.register(p.Convolution)
    def _convolve(self, primitive: p.Convolution, spec: Spec, x: Value, weight: Value) -> Value:
        (batch, filters, *positions), (_, depth, *window) = spec.shape, weight.shape
        x, groups = self.padded(primitive, x, tuple(window), spec, "sum"), primitive.groups
        if groups == 1:
            kind = _CONVOLUTIONS[len(window)]
            return self.slide(kind, primitive, x, weight, self.start(spec, "sum"), len(window))
        is_depthwise = depth == 1 and filters == groups and len(window) < 3
        taken, given = ([], []) if is_depthwise else ([depth], [filters // groups])
        row = [1] * (len(window) == 1)
        x = self.reshape(x, [batch, groups, *taken, *row, *x.shape[2:]])
        weight = self.reshape(weight, [groups, *given, *taken, *row, *window])
        grouped = Spec((batch, groups, *given, *row, *positions), spec.dtype)
        if len(window) == 3:
            formula, term = "ngcXYZ,gfcijk->ngfxyz", partial(compute, self, "mul", x.dtype)
            result = self.by_formula(formula, primitive, grouped, "sum", [x, weight], term)
        else:
            depthwise = NAMED_OPS["depthwise_conv_2d_nchw_chw"]
            kind = depthwise if is_depthwise else linalg.Conv2DNgchwGfchwOp
            result = self.slide(kind, primitive, x, weight, self.start(grouped, "sum"), 2)
        return self.reshape(result, spec.shape)

    def by_formula(
        self,
        formula: str,
        primitive: Sliding,
        spec: Spec,
        kind: str,
        operands: Sequence[Value],
        term: Callable[..., Any],
    ) -> Value:
        *maps, _ = indexing_maps(formula, primitive.stride, primitive.dilation)
        inputs = [(x, map_.results) for x, map_ in zip(operands, maps, strict=True)]
        return self.reduced(spec, kind, inputs, maps[0].num_dims - len(spec.shape), term)

    @lower.register(p.WindowReduce)
    def _pool(self, primitive: p.WindowReduce, spec: Spec, x: Value) -> Value:
        kind, rank = primitive.kind, len(primitive.window)
        x, leading = self.padded(primitive, x, primitive.window, spec, kind), spec.shape[:-rank]
        named = None if x.dtype.kind in "bu" else _POOLS.get((kind, max(rank, 2)))
        row = (1,) * (rank == 1 and named is not None)
        after: Shape
        if named and rank < 3:
            before, after = (*(leading if len(leading) == 2 else (1, math.prod(leading))), *row), ()
        else:
            before, after = (math.prod(leading),), (1,)
        x = self.reshape(x, (*before, *x.shape[-rank:], *after))
        window = self.empty(Spec(row + primitive.window, x.dtype))
        pooled = Spec((*before, *spec.shape[-rank:], *after), x.dtype)
        if named:
            start = self.start(pooled, kind)
            result = self.slide(named, primitive, x, window, start, len(window.shape))
        else:
            formula = f"n{'XYZ'[:rank]}c,{'ijk'[:rank]}->n{'xyz'[:rank]}c"
            result = self.by_formula(formula, primitive, pooled, kind, [x, window], _same)
        return self.reshape(result, spec.shape)


def _same(element: SSAValue, *_: SSAValue) -> SSAValue:
    return element


def _is_short(size: sizes.Size) -> bool:
    return isinstance(size, int) and size <= _FEW


def _goes_forwards(steps: Shape) -> bool:
    return all(isinstance(step, int) and step > 0 for step in steps)


def _along(x: Value, axis: int) -> Access:
    """With one more loop than it has axes, which runs along the given one."""
    *indices, extra = loops(len(x.shape) + 1)
    indices[axis] = extra
    return x, indices
