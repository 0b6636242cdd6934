"""Compiles models for inputs of every size, and tells how general the code came out."""

import re
from contextlib import contextmanager
from functools import partial
from itertools import product
from unittest import mock

import numpy as np
from xdsl.dialects import cf, scf
from xdsl.dialects.builtin import ModuleOp

from verglas.backends import segments
from verglas.dialects import lin
from verglas.dialects.verification import verify_program
from verglas.lowering.boundary import Argument
from verglas.lowering.history import History


@contextmanager
def every_axis_dynamic():
    """Holds for the segments that are first called within it."""
    declared = set(product(map(Argument, range(32)), range(12)))
    with mock.patch.object(segments, "History", partial(History, declared=declared)):
        yield


def weaknesses(model):
    """Verifies the lowered functions. Gives "pins" and "branches" if they have any."""
    found = set()
    for function in model.kernels():
        verify_program(ModuleOp([function.clone()]))
        for op in function.walk():
            if isinstance(op, scf.IfOp):
                found.add("branches")
            elif isinstance(op, cf.AssertOp) and lin.GUESS in op.attributes:
                found |= set() if re.search("broadcast|too large", op.msg.data) else {"pins"}
    return found


def resized(arrays):
    """Other inputs like these. Axes of one size change together, and repeat their elements."""

    def changed(array, old, new):
        for axis in (axis for axis, size in enumerate(array.shape) if size == old):
            array = array.take(np.arange(new) % old, axis)
        return array

    for old in sorted({size for array in arrays for size in array.shape} - {0}):
        for new in sorted({0, 1, old + 1, 2 * old + 1} - {old}):
            yield [changed(array, old, new) for array in arrays]
