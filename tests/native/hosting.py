"""Runs a function of lin values as it stands, behind a boundary that only passes them on."""

import itertools

import numpy as np

from verglas.dialects import lin
from verglas.errors import ProgramError
from verglas.lowering import boundary as b
from verglas.lowering.llvm.fields import dense_strides
from verglas.operators import sizes
from verglas.runtime.hosting import RAISES, UNFIT, Workspace
from verglas.runtime.native.version import NativeVersion


def expectation(type_, spare):
    if not isinstance(type_, lin.TensorType):
        return b.AnyNumber(int)
    shape, dtype = type_.data
    # A boundary gives each size that varies a symbol of its own.
    shape = tuple(
        n if isinstance(n, int) or sizes.as_symbol(n) is not None else next(spare) for n in shape
    )
    return b.AnyTensor(
        dtype, shape, tuple(range(len(shape))), dense_strides(shape), (), True, False
    )


def output(type_, number):
    if not isinstance(type_, lin.TensorType):
        return b.NewNumber(int, b.Result(None, 0, number))
    return b.NewTensor(b.Result(type_.data.dtype, len(type_.data.shape), number))


def lowered(function):
    """It gives a tuple of the results that overwrite nothing."""
    inputs, outputs = function.function_type.inputs.data, function.function_type.outputs.data
    spare = map(sizes.symbol, itertools.count(10**6))
    expected = {b.Argument(i): expectation(type_, spare) for i, type_ in enumerate(inputs)}
    written = [*map(b.Argument, lin.overwritten(function))]
    made = tuple(output(x, i) for i, x in enumerate(outputs[: len(outputs) - len(written)]))
    way_out = b.Exit([b.NewContainer(tuple, (), made)], {}, {}, {})
    results = {x.result: i for i, x in enumerate(made)}
    parameters = [*map(b.Parameter, expected)]
    return b.Lowered(function, b.Boundary(expected, {}, parameters, [way_out], results, written))


def passed(function, arguments):
    """Tensors become row-major. An int for a tensor is the value of the symbol that it binds."""

    def convert(parameter, value):
        if not isinstance(parameter.type, lin.TensorType):
            return value
        return np.empty((value, 0), bool) if type(value) is int else np.require(value, None, "CAE")

    return [convert(*pair) for pair in zip(function.args, arguments, strict=True)]


class Hosted:
    def __init__(self, function, version):
        self.function, self.version, self.workspace = function, version, Workspace()
        self.bound = version.bind(None, self.workspace)

    def __call__(self, *arguments):
        results = self.workspace.first_result([self.bound], passed(self.function, arguments))
        assert results is not UNFIT, "the call does not fit"
        if results is RAISES:
            raise ProgramError("the kernel failed")
        return results


def compile_kernel(function, threads=1, target=None):
    return Hosted(function, NativeVersion(lowered(function), threads, target))
