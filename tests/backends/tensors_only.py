"""A backend as a third party would write one: it takes and gives only copies of tensors."""

import numpy as np

from verglas.backends import Backend
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.runtime.interpreter import translate

_STRUCTURE = (script.ListOp, script.TupleOp, script.UnpackOp, script.CastOp)


def copied(array):
    """With its strides, even those of axes of size 1, from which torch infers a memory format."""
    if not array.size or min(array.strides, default=0) < 0:
        return array.copy("K")
    reach = sum((n - 1) * step for n, step in zip(array.shape, array.strides, strict=True))
    memory = np.empty(reach + array.itemsize, np.uint8)
    result = np.ndarray(array.shape, array.dtype, memory, 0, array.strides)
    result[...] = array
    return result


class TensorsOnly(Backend):
    def takes(self, op):
        if isinstance(op, AtenOp):
            return op.call.operator.native and not op.has_effect
        return isinstance(op, _STRUCTURE) or op.name in ("scf.if", "scf.for")

    def compile(self, segment, program):
        run = translate(segment, program)

        def on_device(*arguments):
            assert all(isinstance(argument, np.ndarray) for argument in arguments)
            results = run(*map(copied, arguments))
            if isinstance(results, tuple):
                return tuple(map(copied, results))
            return None if results is None else copied(results)

        return on_device


class SharedTensors(TensorsOnly):
    """It too takes only tensors, but works on the caller's own."""

    keeps_aliasing = True

    def compile(self, segment, program):
        return translate(segment, program)


class WithEffects(SharedTensors):
    """It also takes the ops that draw numbers or use autograd."""

    def takes(self, op):
        return op.call.operator.native if isinstance(op, AtenOp) else super().takes(op)
