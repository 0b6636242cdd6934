"""The least time that one core needs for a model's matrix products and convolutions."""

import math

import verglas
from verglas.operators.primitives import Convolution, Matmul
from verglas.operators.tensor import RECORDER, evaluate

# Measured on the machine of docs/performance.md.
FLOPS = 97e9
BYTES_PER_SECOND = 64e9


class Work:
    """Counts what the interpreter computes."""

    def __init__(self) -> None:
        self.flops = self.weight_bytes = 0

    def apply(self, primitive, operands):
        result = evaluate(primitive, operands)
        if isinstance(primitive, Matmul | Convolution):
            weight = operands[1]
            depth = (
                weight.shape[-2] if isinstance(primitive, Matmul) else math.prod(weight.shape[1:])
            )
            self.flops += 2 * result.size * depth
            self.weight_bytes += weight.layout.nbytes
        return result


def least_microseconds(model: verglas.Module, calls: list[tuple]) -> float:
    """For direct methods, which read each weight once a call."""
    work = Work()
    token = RECORDER.set(work)
    for arguments in calls:
        model(*arguments)
    RECORDER.reset(token)
    return max(work.flops / FLOPS, work.weight_bytes / BYTES_PER_SECOND) / len(calls) * 1e6
