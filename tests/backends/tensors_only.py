"""A backend as a third party would write one: it takes and gives only copies of tensors."""

import numpy as np

from verglas.backends import Backend
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.runtime.interpreter import translate

_STRUCTURE = (script.ListOp, script.TupleOp, script.UnpackOp, script.CastOp)


class TensorsOnly(Backend):
    def takes(self, op):
        if isinstance(op, AtenOp):
            return op.call.operator.native and not op.has_effect
        return isinstance(op, _STRUCTURE) or op.name in ("scf.if", "scf.for")

    def compile(self, segment, program):
        run = translate(segment, program)

        def on_device(*arguments):
            assert all(isinstance(argument, np.ndarray) for argument in arguments)
            results = run(*(argument.copy("K") for argument in arguments))
            if isinstance(results, tuple):
                return tuple(result.copy("K") for result in results)
            return None if results is None else results.copy("K")

        return on_device
