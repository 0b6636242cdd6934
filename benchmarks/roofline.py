"""The time that numpy's BLAS would need here for a model's matrix products and convolutions."""

import math
import timeit
from functools import cache

import numpy as np

import verglas
from verglas.operators.primitives import Convolution, Matmul
from verglas.operators.tensor import RECORDER, evaluate


def _least_seconds(left: np.ndarray, right: np.ndarray) -> float:
    return min(timeit.repeat(lambda: left @ right, number=1, repeat=30))


@cache
def flops() -> float:
    """What numpy's BLAS reaches on a large product."""
    square = np.ones((1024, 1024), np.float32)
    return 2 * 1024**3 / _least_seconds(square, square)


def reading_seconds(size: int) -> float:
    """To multiply a vector by that many bytes, from whichever cache they fit."""
    weights = np.ones((size // 1024, 256), np.float32)
    return _least_seconds(weights, np.ones(256, np.float32))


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


def blas_microseconds(model: verglas.Module, calls: list[tuple]) -> float:
    """For direct methods, which read each weight once a call."""
    work = Work()
    token = RECORDER.set(work)
    for arguments in calls:
        model(*arguments)
    RECORDER.reset(token)
    computing = work.flops / len(calls) / flops()
    return max(computing, reading_seconds(work.weight_bytes // len(calls))) * 1e6
