"""The built-in backends. They take what lowers to lin, and differ in how they run that."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from xdsl.dialects import func
from xdsl.ir import Operation

from verglas.backends import Backend
from verglas.backends.segments import Engine, Segment, Stream
from verglas.lowering.tracing import can_lower
from verglas.operators.types import Type
from verglas.runtime.hosting import Shortcut

if TYPE_CHECKING:
    from verglas.runtime.program import Code, Program


class LoweringBackend(Backend):
    keeps_aliasing = has_int8 = takes_quantized = skips_branches = True

    def takes(self, op: Operation) -> bool:
        return can_lower(op)

    def passes(self, type_: Type) -> bool:
        return True

    def compile(self, segment: func.FuncOp, program: Program) -> Callable[..., Any]:
        return self.stream(segment, program).call

    def stream(self, segment: func.FuncOp, program: Program) -> Stream:
        return Stream(Segment.of(segment, program.code, self.engine), program)

    @abstractmethod
    def engine(self, code: Code) -> Engine:
        """What makes the versions of one segment."""


class NumpyBackend(LoweringBackend):
    def engine(self, code: Code) -> Engine:
        from verglas.runtime.numpy_version import NumpyVersion

        return lambda lowered, _: NumpyVersion(lowered)


class NativeBackend(LoweringBackend):
    def stream(self, segment: func.FuncOp, program: Program) -> Stream:
        from verglas.runtime.native import shortcut

        stream = super().stream(segment, program)
        around = partial(shortcut, stream.versions, program.lock)
        program.shortcuts[segment] = Shortcut(around, stream.resume)
        return stream

    def engine(self, code: Code) -> Engine:
        from verglas.runtime.native import NativeVersion, Steps

        return partial(NativeVersion, steps=Steps(compiles_in_calls=not code.is_prepared))
