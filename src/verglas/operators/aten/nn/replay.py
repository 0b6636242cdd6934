"""Makes a function that is called in a long loop cheap to interpret.

For small tensors, promoting types and checking shapes take far longer than numpy does. Neither
changes from one time step to the next, so both are done once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from verglas.operators.dtypes import Array
from verglas.operators.primitives import Primitive
from verglas.operators.tensor import RECORDER, Tensor, evaluate

Function = Callable[..., Sequence[Tensor]]


class _Recording:
    """The numpy calls that a function makes for arguments of certain shapes and dtypes."""

    def __init__(self, function: Function, arguments: Sequence[Tensor]) -> None:
        self._tensors = [Tensor(argument.numpy()) for argument in arguments]
        self._slots = {id(x): slot for slot, x in enumerate(self._tensors)}
        self._varying = set(self._slots)
        self._calls: list[tuple[int, Callable[..., Array], list[int]]] = []
        token = RECORDER.set(self)
        try:
            self._results = [self._slot(x) for x in function(*self._tensors)]
        finally:
            RECORDER.reset(token)
        self._arrays = [x.numpy() for x in self._tensors]

    def _slot(self, x: Tensor) -> int:
        if id(x) not in self._slots:
            self._slots[id(x)] = len(self._tensors)
            self._tensors.append(x)
        return self._slots[id(x)]

    def apply(self, primitive: Primitive, operands: Sequence[Tensor]) -> Tensor:
        result = evaluate(primitive, operands)
        if any(id(x) in self._varying for x in operands):
            self._varying.add(id(result))
            sources = [self._slot(x) for x in operands]
            self._calls.append((self._slot(result), primitive.evaluator(*operands), sources))
        return result

    def __call__(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        arrays = self._arrays
        arrays[: len(arguments)] = map(Tensor.numpy, arguments)
        for target, call, sources in self._calls:
            arrays[target] = call(*[arrays[source] for source in sources])
        return [Tensor(arrays[slot]) for slot in self._results]


def replayed(function: Function) -> Function:
    """`function`, which must be pure and never look at elements, for use within one operator."""
    if RECORDER.get() is not None:
        return function
    recordings: dict[Any, _Recording | None] = {}

    def replay(*arguments: Tensor) -> Sequence[Tensor]:
        types = tuple((x.shape, x.dtype) for x in arguments)
        if types not in recordings:  # a single call is not worth recording
            recordings[types] = None
            return function(*arguments)
        recording = recordings[types] = recordings[types] or _Recording(function, arguments)
        return recording(arguments)

    return replay
