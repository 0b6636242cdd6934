"""Builds kernels from primitives, and checks their machine code against the numpy evaluators."""

import operator

import numpy as np
import pytest
from xdsl.dialects import func
from xdsl.ir import Block, Region

from tests.native.hosting import compile_kernel
from tests.native.reference import interpret
from tests.support import difference
from verglas.dialects import lin
from verglas.dialects.lin import ConstantOp, TensorType, spec_of
from verglas.errors import ProgramError
from verglas.operators import primitives as p
from verglas.operators import sizes

EXAMPLES = (13, 6)


class Traced:
    """A symbolic size that a type rule can compare, by its example."""

    def __init__(self, size):
        self.size = size

    def __eq__(self, other):
        return self.size == untraced(other)

    def __hash__(self):
        return hash(self.size)


def traced(value):
    if isinstance(value, tuple):
        return tuple(map(traced, value))
    return Traced(value) if isinstance(value, sizes.Polynomial) else value


def untraced(value):
    if isinstance(value, tuple):
        return tuple(map(untraced, value))
    return value.size if isinstance(value, Traced) else value


def at_example(value):
    return sizes.substitute(untraced(value), EXAMPLES.__getitem__)


for name in ("add", "sub", "mul", "floordiv", "mod"):
    apply = getattr(operator, name)
    setattr(Traced, f"__{name}__", lambda a, b, f=apply: traced(f(a.size, untraced(b))))
    setattr(Traced, f"__r{name}__", lambda a, b, f=apply: traced(f(b, a.size)))
for name in ("lt", "le", "gt", "ge"):
    apply = getattr(operator, name)
    setattr(Traced, f"__{name}__", lambda a, b, f=apply: f(at_example(a), at_example(b)))


class Graph:
    def __init__(self, symbols=0, typical=EXAMPLES):
        """An empty tensor binds each symbol. A call gives the symbol's value in its place."""
        self.block, self.typical = Block(), tuple(typical[:symbols])
        self.symbols = [sizes.symbol(i) for i in range(symbols)]
        for symbol in self.symbols:
            self.argument((symbol, 0), bool)

    def argument(self, shape, dtype="float32"):
        type_ = TensorType(p.Spec(tuple(shape), np.dtype(dtype)))
        return self.block.insert_arg(type_, len(self.block.args))

    def constant(self, array):
        self.block.add_op(op := ConstantOp.holding(np.asarray(array)))
        return op.results[0]

    def apply(self, primitive, *operands):
        specs = [p.Spec(traced(spec.shape), spec.dtype) for spec in map(spec_of, operands)]
        shape, dtype = primitive.map_fields(traced).infer(*specs)
        self.block.add_op(op := lin.applying(primitive, operands, p.Spec(untraced(shape), dtype)))
        return op.results[0]

    def map(self, function, *operands):
        return self.apply(p.Elementwise(function), *operands)

    def kernel(self, *results):
        self.block.add_op(func.ReturnOp(*results))
        signature = self.block.arg_types, [result.type for result in results]
        function = func.FuncOp("kernel", signature, Region(self.block))
        function.attributes[lin.TYPICAL] = lin.IntsAttr(self.typical)
        return function


def single(primitive, *arrays, constants=()):
    """A kernel of one primitive. The operands at the positions in `constants` are constants."""
    graph = Graph()
    operands = [
        graph.constant(x) if i in constants else graph.argument(x.shape, x.dtype)
        for i, x in enumerate(arrays)
    ]
    arguments = [x for i, x in enumerate(arrays) if i not in constants]
    return graph.kernel(graph.apply(primitive, *operands)), arguments


def check(kernel, *calls, tolerance=1e-5, threads=1, target=None):
    run = compile_kernel(kernel, threads, target)
    for arguments in calls:
        try:
            want = interpret(kernel, arguments)
        except ProgramError:
            with pytest.raises(ProgramError):
                run(*arguments)
            continue
        got = run(*arguments)
        fault = difference(got, want, tolerance, scale=lambda largest: largest)
        assert fault is None, fault
        assert all(x.flags.c_contiguous and x.flags.owndata for x in got)
        assert len(set(map(id, (*got, *arguments)))) == len(got) + len(set(map(id, arguments)))
    return run
