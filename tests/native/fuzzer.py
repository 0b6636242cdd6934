"""Random graphs of primitives. Elements are small whole numbers, so sums are exact in any order."""

import math
import random

import numpy as np

from tests.native.graphs import EXAMPLES, Graph, at_example
from tests.native.reference import evaluate
from verglas.dialects.lin import ConstantOp, spec_of
from verglas.errors import ProgramError
from verglas.lowering.llvm.fields import put
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.primitives.pointwise import FUNCTIONS

REAL = [dtype for dtype in (dtypes.bfloat16(), *dtypes.CODES) if not dtypes.is_complex(dtype)]
DTYPES = [dtypes.FLOAT32] * 8 + list(dict.fromkeys(REAL))
EXACT = "neg abs not add add add sub mul mul max min and or xor shl shr eq ne lt le floor quot rem"
EXTENTS = [1, 1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 33, 40, 65, 129]
SYMBOL_VALUES = [0, 0, 1, 1, 2, 3, 5, 8, 9, 16, 17, 33, 35]
KINDS = ["sum", "sum", "max", "min"]


def elements(rng, shape, dtype):
    return np.asarray(rng.integers(-3, 4, shape)).astype(dtype)


class Fuzzer:
    def __init__(self, seed, symbols, length=12):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.trials = [EXAMPLES[:symbols]]
        for _ in range(4 * bool(symbols)):
            self.trials.append(tuple(self.pick(SYMBOL_VALUES) for _ in range(symbols)))
        self.graph = Graph(symbols, typical=self.pick(self.trials))
        self.arrays = {}
        """Each value's elements in every trial."""
        self.symbolic_share = self.pick([0.3, 0.7])
        self.pool = [self.fresh(self.shape(), self.pick(DTYPES))]
        makers = [getattr(self, name) for name in dir(self) if name.startswith("make_")]
        makers += [self.make_elementwise] * 5 + [
            self.make_matmul,
            self.make_reshape,
            self.make_rows,
        ]
        # Each graph dwells on one op, most often on those with the most ways to be written.
        makers += [self.pick(makers + [self.make_layer, self.make_convolution] * 10)] * 20
        for _ in range(length * 3):
            if self.chance(0.15):
                self.pool.append(self.fresh(self.shape(), self.pick(DTYPES)))
            x = self.pool[-1] if self.chance(0.7) else self.pick(self.pool)
            try:
                self.pool.append(self.pick(makers)(x, *spec_of(x)))
            except (ProgramError, IndexError):
                continue  # the maker does not suit this operand
            if len(self.pool) > length:
                break
        unused = [x for x in self.pool if x.first_use is None]
        self.kernel = self.graph.kernel(*unused, self.pick(self.pool), self.pool[-1])
        tensors = self.kernel.body.block.args[symbols:]
        self.calls = [
            (*trial, *(self.arrays[x][i] for x in tensors)) for i, trial in enumerate(self.trials)
        ]

    def pick(self, options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def in_trials(self, value):
        return [sizes.substitute(value, trial.__getitem__) for trial in self.trials]

    def extent(self):
        if self.graph.symbols and self.chance(self.symbolic_share):
            return self.pick(self.graph.symbols) + self.pick([0, 0, 1])
        return 0 if self.chance(0.01) else self.pick(EXTENTS)

    def shape(self):
        shape = [self.extent() for _ in range(self.pick([0, 1, 2, 2, 3, 3, 3, 4, 4, 5]))]
        while max(self.in_trials(math.prod(shape))) > 10_000:
            shape[self.pick(range(len(shape)))] = self.pick([1, 2])
        return tuple(shape)

    def fresh(self, shape, dtype, limit=None):
        """With a limit, the elements are indices below it, unless it is 0."""

        def make(shape, limit):
            if limit is None:
                return elements(self.rng, shape, dtype)
            return np.asarray(self.rng.integers(max(limit, 1), size=shape))

        shapes, limits = self.in_trials(shape), self.in_trials(limit)
        if any(min(shape, default=0) < 0 or math.prod(shape) > 200_000 for shape in shapes):
            raise ProgramError
        if sizes.is_static(shape) and self.chance(0.5):
            array = make(shape, limit and min(limits))
            array = array.T.copy().T if self.chance(0.3) else array
            value = self.graph.constant(array)
            self.arrays[value] = [array] * len(self.trials)
            return value
        value = self.graph.argument(shape, dtype)
        self.arrays[value] = list(map(make, shapes, limits))
        return value

    def operand(self, shape, dtype):
        fitting = [x for x in self.pool if spec_of(x) == (shape, dtype)]
        return self.pick(fitting) if fitting and self.chance(0.6) else self.fresh(shape, dtype)

    def broadcastable(self, shape):
        if self.chance(0.5):
            return shape
        return tuple(self.pick([1, n]) for n in shape[self.random.randint(0, len(shape)) :])

    def apply(self, primitive, *operands):
        value = self.graph.apply(primitive, *operands)
        try:
            self.arrays[value] = [self.trial(value, i) for i in range(len(self.trials))]
        except ProgramError:
            self.graph.block.erase_op(value.owner)
            raise
        return value

    def trial(self, value, number):
        op, symbols, shape = value.owner, self.trials[number], spec_of(value).shape
        operands = [self.arrays[x][number] for x in op.operands]
        concrete = op.primitive.map_fields(lambda x: sizes.substitute(x, symbols.__getitem__))
        actual = concrete.infer(*operands).shape
        if actual != self.in_trials(shape)[number] or math.prod(actual) > 60_000 or len(actual) > 6:
            raise ProgramError
        try:
            array = evaluate(op, operands, symbols)
        except ProgramError:
            if not number or self.chance(0.5):
                raise
            return np.zeros(actual, spec_of(value).dtype)  # this call is to fail
        if dtypes.is_floating(array.dtype) and not np.all(np.abs(array) < 200):
            raise ProgramError
        return array

    def make_elementwise(self, x, shape, dtype):
        function = self.pick(EXACT.split())
        others = [self.operand(self.broadcastable(shape), dtype)] * (FUNCTIONS[function].arity - 1)
        return self.apply(
            p.Elementwise(function), *self.random.sample([x, *others], len(others) + 1)
        )

    def make_select(self, x, shape, dtype):
        condition = self.operand(self.broadcastable(shape), np.dtype(bool))
        return self.apply(p.Select(), condition, x, self.operand(self.broadcastable(shape), dtype))

    def cast(self, x, target):
        if dtypes.is_floating(spec_of(x).dtype) and target.kind == "u":
            x = self.apply(p.Elementwise("abs"), x)  # undefined for negative numbers
        return self.apply(p.Cast(target), x)

    def make_cast(self, x, shape, dtype):
        return self.cast(x, self.pick(DTYPES))

    def update(self, shape, dtype):
        """What is written into a tensor often comes from another dtype."""
        if self.chance(0.5):
            return self.operand(shape, dtype)
        return self.cast(self.operand(shape, self.pick(REAL)), dtype)

    def make_check(self, x, shape, dtype):
        return self.apply(p.Check("unequal"), x, self.apply(p.Elementwise("eq"), x, x))

    def make_iota(self, x, shape, dtype):
        numbers = self.apply(p.Cast(dtype), self.apply(p.Iota(self.extent(), shape[-1])))
        return self.apply(p.Elementwise("add"), x, numbers)

    def make_reshape(self, x, shape, dtype):
        factors = []
        for n in shape:
            divisor = self.pick([1, 2, 3, 4])
            factors += [n // divisor, divisor] if n % divisor == 0 and self.chance(0.6) else [n]
        if self.chance(0.2):
            self.random.shuffle(factors)
        merged = []
        for n in factors:
            merged.append(merged.pop() * n if merged and self.chance(0.4) else n)
        return self.apply(p.Reshape(tuple(merged)), x)

    def make_permute(self, x, shape, dtype):
        return self.apply(p.Permute(tuple(self.random.sample(range(len(shape)), len(shape)))), x)

    def make_broadcast(self, x, shape, dtype):
        grown = tuple(self.extent() if n == 1 else n for n in shape)
        return self.apply(p.Broadcast((self.pick([1, 2, 3]), *grown)), x)

    def ranges(self, shape):
        def choose(n):
            half = (n + 1) // 2
            return self.pick(
                [(0, n, 1)] * 4
                + [(1, n - 1, 1), (n - 1, n, -1), (0, half, 2), (n - half, half, 1), (n - 1, 1, 1)]
            )

        return [tuple(column) for column in zip(*map(choose, shape), strict=True)] or [()] * 3

    def make_slice(self, x, shape, dtype):
        return self.apply(p.Slice(*self.ranges(shape)), x)

    def make_update_slice(self, x, shape, dtype):
        starts, extents, steps = self.ranges(shape)
        if any(at_example(n) < 0 for n in extents):
            raise ProgramError
        update = self.update(extents, dtype)
        return self.apply(p.UpdateSlice(starts, steps), x, update)

    def make_reindex(self, x, shape, dtype):
        steps = [tuple(row) for row in np.eye(len(shape), dtype=int).tolist()]
        return self.apply(p.Reindex((*shape[:-1], shape[-1] - 2, 3), (*steps, steps[-1])), x)

    def make_pad(self, x, shape, dtype):
        amounts = [0, 0, 0, 1, 1, 3, *self.graph.symbols[1:]]
        low, high = (tuple(self.pick(amounts) for _ in shape) for _ in range(2))
        return self.apply(p.Pad(low, high), x, self.operand((), dtype))

    def make_concat(self, x, shape, dtype):
        axis = self.pick(range(len(shape)))
        extent = self.pick([shape[axis], self.extent()])
        other = self.operand((*shape[:axis], extent, *shape[axis + 1 :]), dtype)
        return self.apply(p.Concat(axis), *self.pick([(x, other), (other, x, other)]))

    def indices(self, shape):
        outer, extents = self.shape()[:2], shape[: self.pick([1, 1, 2, len(shape)])]
        return [self.fresh(self.broadcastable(outer), "int64", extent) for extent in extents]

    def make_gather(self, x, shape, dtype):
        return self.apply(p.Gather(), x, *self.indices(shape))

    def make_scatter(self, x, shape, dtype):
        indices = self.indices(shape)
        updates = self.update(spec_of(self.apply(p.Gather(), x, *indices)).shape, dtype)
        return self.apply(p.Scatter(self.pick(["set", *KINDS])), x, updates, *indices)

    def make_rows(self, x, shape, dtype):
        """Rows of one element more than some vectors, written from another dtype."""
        width, count = 2 ** self.random.randint(1, 8) + 1, self.extent()
        dtype = self.pick(REAL)
        table = self.fresh((count, width), dtype)
        rows = self.fresh((2,), "int64", count)
        updates = self.cast(self.fresh((2, width), self.pick(REAL)), dtype)
        return self.apply(p.Scatter("set"), table, updates, rows)

    def kind(self, dtype):
        return self.pick(KINDS + ["prod"] * (not dtypes.is_floating(dtype)))

    def make_reduce(self, x, shape, dtype):
        axes = tuple(axis for axis in range(len(shape)) if self.chance(0.4))
        return self.apply(p.Reduce(self.kind(dtype), axes), x)

    def make_scan(self, x, shape, dtype):
        return self.apply(p.Scan(self.kind(dtype), self.pick(range(len(shape)))), x)

    def make_argsort(self, x, shape, dtype):
        axis = self.pick(range(len(shape)))
        order = self.apply(p.Argsort(axis), x)
        if self.chance(0.4):
            return order
        count, step = (
            self.pick([1, 2, 3, (shape[axis] + 1) // 2, self.extent()]),
            self.pick([1, -1]),
        )
        starts = put((0,) * len(shape), axis, 0 if step == 1 else shape[axis] - 1)
        steps = put((1,) * len(shape), axis, step)
        return self.apply(p.Slice(starts, put(shape, axis, count), steps), order)

    def make_matmul(self, x, shape, dtype):
        batch = self.pick([(), self.broadcastable(shape[:-2])])
        if self.chance(0.3):
            return self.apply(
                p.Matmul(), self.operand((*batch, self.extent(), shape[-2]), dtype), x
            )
        return self.apply(p.Matmul(), x, self.operand((*batch, shape[-1], self.extent()), dtype))

    def make_layer(self, x, shape, dtype):
        if self.chance(0.5):
            zero = self.graph.constant(np.zeros((), dtype))
            self.arrays[zero] = [zero.owner.array] * len(self.trials)
            x = self.apply(p.Elementwise("max"), x, zero)
        columns = self.extent()
        result = self.apply(p.Matmul(), x, self.operand((shape[-1], columns), dtype))
        return self.apply(p.Elementwise("add"), result, self.operand((columns,), dtype))

    def sliding(self, rank):
        options = ([1, 1, 2], [1, 1, 1, 2], [0, 1, 1, 2], [0, 1, 1, 3], [1, 2, 3, 3])
        return [tuple(self.pick(values) for _ in range(rank)) for values in options]

    def make_window_reduce(self, x, shape, dtype):
        *geometry, window = self.sliding(self.pick([1, 2]))
        return self.apply(p.WindowReduce(*geometry, self.kind(dtype), window), x)

    def make_convolution(self, x, shape, dtype):
        *geometry, window = self.sliding(len(shape) - 2)
        channels = shape[1]
        groups = self.pick([1, 1, *(n for n in (2, channels) if n != 0 and channels % n == 0)])
        outputs = groups * self.pick([1, 1, 2, 5, 8] if groups != 1 else EXTENTS)
        weight = self.fresh((outputs, channels // groups, *window), dtype)
        result = self.apply(p.Convolution(*geometry, groups), x, weight)
        if isinstance(weight.owner, ConstantOp) and self.chance(0.5):
            bias = self.fresh((outputs, *[1] * len(window)), dtype)
            return self.apply(p.Elementwise("add"), result, bias)
        return result
