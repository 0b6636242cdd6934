"""Random functions of matrices with branches, loops, updates and overwritten arguments.

Every op is valid at every size. A call fails only by an assertion or an index.
"""

import random
from contextlib import contextmanager

import numpy as np
from xdsl.dialects import arith, cf, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Region

from tests.native.graphs import Graph
from verglas.dialects import lin
from verglas.lowering.llvm.fields import put
from verglas.operators import primitives as p
from verglas.operators import sizes
from verglas.operators.dtypes import FLOAT32, INT64


def shape_of(value):
    return lin.spec_of(value).shape


class FlowFuzzer:
    def __init__(self, seed):
        self.random, rng = random.Random(seed), np.random.default_rng(seed)
        self.graph = graph = Graph(symbols=1, typical=[self.pick([2, 30])])
        self.dtype = self.pick([FLOAT32, INT64])
        (n,), width = graph.symbols, self.pick([2, 4, 9])
        forms = [(n, width), (n + 1, width), (width, width), (6, width), (width, n + 1)]
        forms = self.random.sample(forms, 2)
        tensors = [graph.argument(self.pick(forms), self.dtype) for _ in range(3)]
        self.indices = graph.argument((3,), INT64)
        self.numbers = [graph.block.insert_arg(i64, len(graph.block.args)) for _ in range(2)]
        self.pool, self.visible, self.symbol_count, self.depth = list(tensors), {0}, 1, 0
        self.makers = [getattr(self, name) for name in dir(self) if name.startswith("make_")]
        self.makers += [self.make_update, self.make_branch, self.pick(self.makers)] * 3
        if self.chance(0.3):
            self.step(self.make_loop, tensors[0])
        self.ops(self.pick([2, 4, 7]))
        targets = self.random.sample(tensors, self.pick([0, 1, 2, 3]))
        results = [self.opened(x, self.hidden_axes(x, {0})) for x in self.pool[-2:]]
        results += [self.numbers[-1], *(self.fit(shape_of(x)) for x in targets)]
        self.kernel = graph.kernel(*results[self.pick([0, 1, 2]) :])
        self.kernel.attributes[lin.OVERWRITES] = lin.IntsAttr(tuple(x.index for x in targets))
        self.calls = []
        for size in (3, 0, 1, 5, 2, 18):
            shapes = (sizes.substitute(shape_of(x), [size].__getitem__) for x in tensors)
            arrays = [rng.integers(-5, 6, shape).astype(self.dtype) for shape in shapes]
            numbers = rng.integers(0, 5, 2).tolist()
            self.calls.append((size, *arrays, rng.integers(0, 4, 3), *numbers))

    def pick(self, options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def recent(self, values):
        return values[-1] if self.chance(0.5) else self.pick(values)

    def add(self, op):
        self.graph.block.add_op(op)
        return op.results[0] if len(op.results) == 1 else None

    def apply(self, primitive, shape, *operands, dtype=None):
        return self.add(lin.applying(primitive, operands, p.Spec(shape, dtype or self.dtype)))

    def map(self, function, x, *others):
        return self.apply(p.Elementwise(function), shape_of(x), x, *others, dtype=x.type.data.dtype)

    def ops(self, count):
        for _ in range(count):
            self.step(self.pick(self.makers), self.recent(self.pool))

    def step(self, maker, x):
        """An operand that leaves the pool is not read again, and so may be written in place."""
        made = maker(x, *shape_of(x))
        if made and x in self.pool and self.chance(0.6):
            self.pool.remove(x)
        self.pool += made
        return made

    # Numbers.

    def integer(self, value):
        return self.add(arith.ConstantOp.from_int_and_width(value, 64))

    def size(self, size):
        return self.add(lin.SizeOp.of((), [i64], value=size))

    def number(self, most):
        at_least_0 = self.add(arith.MaxSIOp(self.recent(self.numbers), self.integer(0)))
        return self.add(arith.MinSIOp(at_least_0, self.size(most)))

    def bound(self, number):
        symbol = sizes.symbol(self.symbol_count)
        self.add(lin.BindSizeOp.of([number], (), symbol=symbol))
        self.visible = self.visible | {self.symbol_count}
        self.symbol_count += 1
        return symbol

    def condition(self, predicates=("slt", "sge")):
        limit = self.integer(self.pick([1, 2, 3]))
        return self.add(arith.CmpiOp(self.recent(self.numbers), limit, self.pick(predicates)))

    def make_item(self, x, rows, columns):
        total = self.apply(p.Reduce("sum", (0, 1)), (), x)
        whole = self.apply(p.Cast(INT64), (), total, dtype=INT64)
        self.numbers.append(self.add(lin.ItemOp.of([whole], [i64])))
        return []

    def make_assertion(self, x, rows, columns):
        self.add(cf.AssertOp(self.condition(["ne"]), "it is that number"))
        return []

    # Tensors.

    def fit(self, shape):
        """A tensor of that shape, where None is any size."""
        fitting = [
            x
            for x in self.pool
            if all(n in (None, m) for n, m in zip(shape, shape_of(x), strict=True))
        ]
        if fitting and self.chance(0.9):
            return self.recent(fitting)
        shape = tuple(self.extent() if n is None else n for n in shape)
        count = shape[0] * shape[1]
        if sizes.is_static(shape) and self.chance(0.3):
            return self.graph.constant(
                (np.arange(count) % self.pick([1, 5])).astype(self.dtype).reshape(shape)
            )
        numbers = self.apply(p.Iota(-3, count), (count,), dtype=INT64)
        numbers = self.apply(
            p.Reshape(shape), shape, self.apply(p.Cast(self.dtype), (count,), numbers)
        )
        if self.chance(0.6):
            total = self.apply(p.Reduce("sum", (0, 1)), (), self.recent(self.pool))
            numbers = self.map("sub", numbers, total)
        return self.small(numbers)

    def small(self, x):
        """Integers wrap around, and floats must stay exact."""
        for function, limit in [("min", 20), ("max", -20)] * (self.dtype == FLOAT32):
            x = self.map(function, x, self.graph.constant(np.float32(limit)))
        return x

    def extent(self):
        return self.bound(self.number(3)) if self.chance(0.3) else self.pick([1, 1, 1, 2, 2, 0])

    def part(self, shape):
        def choose(n):
            size = 1 if isinstance(n, int) and n else n // 2
            if self.chance(0.25):
                return self.bound(self.number(n - size)), size, 1
            options = [(0, n, 1), (n - 1, n, -1), (n - size, size, 1), (0, (n + 1) // 2, 2)]
            return self.pick([*options, (0, n, 1), (0, size, 1)])

        return tuple(zip(*map(choose, shape), strict=True))

    def make_filling(self, x, *shape):
        return [self.apply(p.Broadcast(shape), shape, self.graph.constant(np.ones((), self.dtype)))]

    def make_negation(self, x, rows, columns):
        return [self.map("neg", x)]

    def make_arithmetic(self, x, rows, columns):
        return [self.small(self.map(self.pick(["add", "sub"]), x, self.fit((rows, columns))))]

    def make_view(self, x, rows, columns):
        turned, both = (columns, rows), (rows, columns)
        flip = p.Slice((rows - 1, 0), both, (-1, 1))
        primitive, shape = self.pick(
            [(p.Permute((1, 0)), turned), (p.Reshape(turned), turned), (flip, both)]
        )
        return [self.apply(primitive, shape, x)]

    def make_slice(self, x, *shape):
        starts, extents, steps = self.part(shape)
        self.pool.insert(0, self.apply(p.Slice(starts, extents, steps), extents, x))
        return self.pool[:1] * self.chance(0.3)

    def make_broadcast(self, x, rows, columns):
        total = self.small(self.apply(p.Reduce("sum", (0,)), (columns,), x))
        return [self.apply(p.Broadcast((rows, columns)), (rows, columns), total)]

    def make_product(self, x, rows, columns):
        return [
            self.small(self.apply(p.Matmul(), (rows, columns), x, self.fit((columns, columns))))
        ]

    def make_scan(self, x, *shape):
        return [self.apply(p.Scan("max", self.pick([0, 1])), shape, x)]

    def make_update(self, x, *shape):
        starts, extents, steps = self.part(shape)
        if self.chance(0.4):
            update = self.apply(p.Slice((0, 0), extents, (1, 1)), extents, x)
            update = self.map("neg", update) if self.chance(0.5) else update
        else:
            update = self.fit(extents)
        return [self.apply(p.UpdateSlice(starts, steps), shape, x, update)]

    def rows_of(self, rows):
        if self.chance(0.15):
            return self.indices
        return self.map("min", self.indices, self.apply(p.Iota(rows - 1, 1), (1,), dtype=INT64))

    def make_gather(self, x, rows, columns):
        self.pool.insert(0, self.apply(p.Gather(), (3, columns), x, self.rows_of(rows)))
        return self.pool[:1] * self.chance(0.3)

    def make_scatter(self, x, rows, columns):
        scatter, updates = p.Scatter(self.pick(["set", "max"])), self.fit((3, columns))
        return [self.apply(scatter, (rows, columns), x, updates, self.rows_of(rows))]

    def make_append(self, x, *shape, axis=None):
        axis = self.pick([0, 0, 1]) if axis is None else axis
        extent = self.extent()
        part = put(shape, axis, extent)
        if extent == 1 and self.chance(0.3):
            total = self.small(self.apply(p.Reduce("sum", (axis,)), (shape[1 - axis],), x))
            other = self.apply(p.Reshape(part), part, total)
        else:
            other = self.fit(part)
        parts = self.pick([(x, other)] * 4 + [(other, x)])
        return [self.apply(p.Concat(axis), put(shape, axis, shape[axis] + extent), *parts)]

    # Regions.

    def matched(self, x, shape):
        if shape == shape_of(x):
            return x
        return self.add(lin.MatchOp.of([x], [lin.tensor_type(p.Spec(shape, self.dtype))]))

    def hidden_axes(self, x, visible):
        return [axis for axis, n in enumerate(shape_of(x)) if sizes.symbols_in(n) - visible]

    def opened(self, x, axes):
        return self.matched(x, tuple(None if a in axes else n for a, n in enumerate(shape_of(x))))

    def named(self, x):
        def size(axis, n):
            return self.bound(self.add(lin.DimOp.of([x], [i64], axis=axis))) if n is None else n

        return self.matched(x, tuple(size(*pair) for pair in enumerate(shape_of(x))))

    def make_respelling(self, x, *shape):
        """The sizes get other names for a while."""
        renamed = self.named(self.opened(x, self.pick([(0,), (1,), (0, 1)])))
        made = self.step(self.pick([self.make_update, self.make_branch, self.make_view]), renamed)
        is_alike = made and shape_of(made[0]) == shape_of(renamed)
        return [self.matched(made[0] if is_alike else renamed, shape)]

    @contextmanager
    def region(self, *types):
        outer = self.graph.block, self.pool, self.numbers, self.visible
        self.graph.block = Block(arg_types=types)
        self.pool, self.numbers, self.depth = list(self.pool), list(self.numbers), self.depth + 1
        yield self.graph.block
        self.graph.block, self.pool, self.numbers, self.visible = outer
        self.depth -= 1

    def successor(self, x, declared):
        """What a region gives in the place of `x`."""
        open_axes = [axis for axis, n in enumerate(declared) if n is None]
        if open_axes and self.chance(0.6):
            (x,) = self.make_append(x, *shape_of(x), axis=self.pick(open_axes))
        elif self.chance(0.5):
            makers = [self.make_update, self.make_scatter, self.make_branch, self.make_loop]
            made = self.step(self.pick([self.make_update, *makers]), x)
            x = made[0] if made and shape_of(made[0]) == shape_of(x) else x
        elif self.chance(0.7):
            x = self.fit(declared)
        self.pool.append(x)
        return self.matched(self.opened(x, open_axes), declared)

    def crossing(self, x):
        """Some tensors to pass through a region, and their shapes on the way."""
        values = [x, *(self.pick(self.pool) for _ in range(self.pick([0, 0, 1, 2])))]
        axes = [self.pick([()] * 5 + [(0,), (0,), (1,), (0, 1)]) for _ in values]
        return values, [self.opened(*pair) for pair in zip(values, axes, strict=True)]

    def results_of(self, op):
        self.add(op)
        self.numbers += [x for x in op.results if x.type == i64]
        return [self.named(x) for x in op.results if x.type != i64]

    def make_branch(self, x, rows, columns):
        if self.depth > 2:
            return []
        condition, (values, given), arms = self.condition(), self.crossing(x), []
        for _ in range(2):
            with self.region() as block:
                results = given
                if self.chance(0.75):
                    self.ops(self.pick([0, 0, 1, 2]))
                    results = [*map(self.successor, values, map(shape_of, given))]
                self.add(scf.YieldOp(*results, self.recent(self.numbers)))
            arms.append(Region(block))
        return self.results_of(scf.IfOp(condition, [*(x.type for x in given), i64], *arms))

    def make_fitting_branch(self, x, *shape):
        """One arm gives `x` a shape that it has, or that fits in it, only if that arm is taken."""
        axis = self.pick([0, 0, 1])
        size = self.bound(self.number(40)) * self.pick([1, 1, 9])
        wanted, is_part = put(shape, axis, size), self.chance(0.5)
        sides, arms = (self.size(size), self.size(shape[axis])), []
        is_swapped = self.chance(0.5)
        predicate = [["eq", "ne"], ["sle", "sgt"]][is_part][is_swapped]
        condition = self.add(arith.CmpiOp(*sides, predicate))
        for keeps in (not is_swapped, is_swapped):
            with self.region() as block:
                if not keeps:
                    given = self.fit(wanted)
                elif is_part:
                    given = self.apply(p.Slice((0, 0), wanted, (1, 1)), wanted, x)
                else:
                    given = self.matched(x, wanted)
                self.add(scf.YieldOp(given))
            arms.append(Region(block))
        return self.results_of(scf.IfOp(condition, [given.type], *arms))

    def turn(self, index, *carried):
        self.numbers.append(index)
        named = [*map(self.named, carried)]
        self.pool = self.pool[: self.pick([0, 9])] + named
        self.ops(self.pick([0, 0, 1, 2]))
        return [*map(self.successor, named, map(shape_of, carried))]

    def make_loop(self, x, rows, columns):
        if self.depth > 2:
            return []
        (_, first), count = self.crossing(x), self.number(4)
        zero, one, types = self.integer(0), self.integer(1), [i64, *(x.type for x in first)]
        if self.chance(0.5):
            with self.region(*types) as body:
                self.add(scf.YieldOp(*self.turn(*body.args)))
            return self.results_of(scf.ForOp(zero, count, one, first, body))
        with self.region(*types) as test:
            self.pool += map(self.named, test.args[1:])
            self.ops(self.pick([0, 0, 1]))
            self.add(
                scf.ConditionOp(self.add(arith.CmpiOp(test.args[0], count, "slt")), *test.args)
            )
        with self.region(*types) as body:
            following = self.turn(*body.args)
            self.add(scf.YieldOp(self.add(arith.AddiOp(body.args[0], one)), *following))
        return self.results_of(scf.WhileOp([zero, *first], types, Region(test), Region(body)))
