"""The built-in backends. They lower a segment when it is called, for the inputs that it gets."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Operation

from verglas.backends import Backend
from verglas.dialects import lin, script
from verglas.dialects.aten import display_name
from verglas.dialects.literals import leaves
from verglas.dialects.locations import place
from verglas.errors import UnsupportedError
from verglas.headroom import headroom
from verglas.lowering.refusal import Refusal, WouldRaise
from verglas.lowering.specialize import MOST_UNROLLED, Path, Specialization, can_lower, specialize
from verglas.lowering.symbolic import History
from verglas.operators.types import Type
from verglas.runtime.interpreter import translate
from verglas.runtime.lin_source import MISS
from verglas.runtime.program import Program
from verglas.state.heap import Heap

STATIC_VERSIONS = 2
"""A stream's first call and its steady state get fixed sizes; later, what changed is symbolic."""
MOST_PATHS = 16
"""With more ways through its branches, a segment is split at them."""
MOST_PATHS_BY_STATE = 4
"""The same, for the ways that its state alone decides."""
MOST_VERSIONS = 64
_LONGEST_WAIT = 64
_LASTING = 7
"""The wait after three failures, which are then taken to be the rule."""


class KernelBackend(Backend):
    keeps_aliasing = True

    def takes(self, op: Operation) -> bool:
        return can_lower(op)

    def passes(self, type_: Type) -> bool:
        return True

    def compile(self, segment: func.FuncOp, program: Program) -> Callable[..., Any]:
        return Segment(segment, program, self).call

    def obstacles(self, lowered: Specialization) -> list[Operation]:
        """Ops on complex numbers, if the others are better off without them."""
        return []

    @abstractmethod
    def compile_kernel(self, kernel: func.FuncOp, program: Program) -> Callable[..., Any]: ...


class NumpyBackend(KernelBackend):
    def compile_kernel(self, kernel: func.FuncOp, program: Program) -> Callable[..., Any]:
        return translate(kernel, program)


class NativeBackend(KernelBackend):
    def obstacles(self, lowered: Specialization) -> list[Operation]:
        # A kernel with complex numbers runs on numpy, which suits it only if they are much of it.
        size = len(lowered.kernel.body.ops) if lowered.kernel else 0
        return lowered.on_complex if 8 * len(lowered.on_complex) < size else []

    def compile_kernel(self, kernel: func.FuncOp, program: Program) -> Callable[..., Any]:
        from verglas.runtime.native import compile_kernel

        if any(isinstance(op, lin.PrimitiveOp) for op in kernel.body.ops):
            try:
                return compile_kernel(kernel.clone(), program.threads)
            except UnsupportedError:
                if script.FULLY_COMPILED in program.ir.attributes:
                    raise
        return translate(kernel, program)


@dataclass
class _KernelLinker:
    heap: Heap
    kernel: Any

    def function(self, name: str) -> Any:
        return self.kernel

    def method(self, receiver: Any, name: str) -> Any:
        raise NotImplementedError("a specialized function calls only its kernel")


class Segment:
    """Tries the versions that it has, most recent first, and makes another if none fits."""

    def __init__(self, function: func.FuncOp, program: Program, backend: KernelBackend) -> None:
        self.function, self.program, self.backend = function, program, backend
        self.is_required = script.FULLY_COMPILED in program.ir.attributes
        self.history = History(patience=math.inf) if self.is_required else History()
        self.versions: list[Callable[..., Any]] = []
        self.paths: dict[Hashable, set[Path]] = defaultdict(set)
        self.fallback: Callable[..., Any] | None = None
        self.patience = self.wait = 0.0

    def call(self, *arguments: Any) -> Any:
        versions = self.versions
        for version in versions:
            result = version(*arguments)
            if result is not MISS:
                if version is not versions[0]:
                    versions.insert(0, versions.pop(versions.index(version)))
                return result
        self.wait -= 1
        if self.wait < 0 and (lowered := self.lower(arguments)):
            version = self.compile(lowered)
            result = version(*arguments)
            if result is not MISS:
                self.keep(version, lowered)
                return result
            self.back_off()  # its kernel failed
        if self.fallback is None:
            self.fallback = translate(self.function, self.program)
        return self.fallback(*arguments)

    @headroom()
    def lower(self, arguments: tuple[Any, ...]) -> Specialization | None:
        self.history.generalize = len(self.versions) >= STATIC_VERSIONS
        most = MOST_UNROLLED * (20 if self.is_required else 1)
        try:
            lowered = specialize(self.function, arguments, self.program.heap, self.history, most)
        except WouldRaise:
            return None
        except Refusal as refusal:
            op = refusal.op
            if self.is_required and not (op and op.regions):
                where = f"{display_name(op)} at {place(op)}: " if op else ""
                raise UnsupportedError(f"cannot be fully compiled: {where}{refusal}") from None
            if op:
                self.split([op], str(refusal))
            else:
                self.back_off()
            return None
        if lowered.clashes:
            self.back_off()
            if self.patience >= _LASTING and not self.is_required:
                self.split(lowered.clashes, "it writes to a tensor that has an alias in use")
            return None
        if not self.is_required and (obstacles := self.backend.obstacles(lowered)):
            self.split(obstacles, "it computes with complex numbers")
            return None
        paths = self.paths[tuple(map(_kind, leaves(arguments)))]
        paths.add(lowered.path)
        every_path = set().union(*self.paths.values())
        if len(paths) > MOST_PATHS_BY_STATE or len(every_path) > MOST_PATHS:
            self.versions.clear()  # they would mostly miss
            self.split(_branches_to_open(every_path), "its condition keeps changing")
            return None
        return lowered

    @headroom()
    def compile(self, lowered: Specialization) -> Callable[..., Any]:
        kernel = lowered.kernel and self.backend.compile_kernel(lowered.kernel, self.program)
        linker = _KernelLinker(self.program.heap, kernel)
        return translate(lowered.function, linker, tentative=True)

    def keep(self, version: Callable[..., Any], lowered: Specialization) -> None:
        self.versions.insert(0, version)
        self.program.note_compilation(self.function, lowered.kernel)
        if len(self.versions) > MOST_VERSIONS:
            self.versions.pop()
            self.back_off()

    def back_off(self) -> None:
        """Leave ever more misses to the interpreter, so that lowering cannot dominate."""
        self.wait = self.patience = min(2 * self.patience + 1, _LONGEST_WAIT)

    def split(self, culprits: list[Operation], reason: str) -> None:
        from verglas.transforms.split import split_segment  # spares most runs the passes

        split_segment(self.program.ir, self.function, culprits, reason)
        self.fallback, self.wait = None, math.inf


def _kind(argument: Any) -> Any:
    return getattr(argument, "shape", argument)


def _branches_to_open(paths: set[Path]) -> list[Operation]:
    """All but the largest set that goes one of two ways together, and so costs two versions."""
    outcomes: dict[Operation, list[list[bool]]] = defaultdict(lambda: [[] for _ in paths])
    for number, path in enumerate(paths):
        for branch, taken in path:
            outcomes[branch][number].append(taken)
    groups: dict[tuple[Hashable, ...], list[Operation]] = defaultdict(list)
    for branch, ways in outcomes.items():
        groups[tuple(map(tuple, ways))].append(branch)
    two_way = (group for ways, group in groups.items() if len(set(ways)) == 2 and len(group) > 2)
    kept = max(two_way, key=len, default=[])
    return [branch for branch in outcomes if branch not in kept]
