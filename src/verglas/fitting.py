"""Tells the calls that a module was compiled for at once from all others."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation

from verglas.analysis.call_graph import direct_callee
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import literal_key
from verglas.dialects.regions import ops_in
from verglas.dialects.types import type_of
from verglas.errors import ProgramError
from verglas.lowering.boundary import Argument, Place
from verglas.lowering.methods.exploring import Method
from verglas.lowering.methods.states import mapped, within
from verglas.lowering.tracing.strides import order_of
from verglas.operators import types
from verglas.operators.overload import FAILURES
from verglas.runtime.hosting import Miss, Shortcut
from verglas.runtime.interpreter import only_segment
from verglas.runtime.program import Program
from verglas.state.objects import Instance

_MOST_OUTLINES = 64
"""After so many different states, all that a method changes has been seen to change."""


class Guard:
    """Around a method's calls. It lets a segment that has no version for one ask whether it fits,
    and has the state that any other call leaves covered with code.

    `method` is None for one without an example.
    """

    def __init__(
        self,
        program: Program,
        function: func.FuncOp,
        method: Method | None,
        cover: Callable[[], None],
    ) -> None:
        self.program, self.method, self.cover = program, method, cover
        self.is_required = script.FULLY_COMPILED in program.ir.attributes
        self.is_watched = _may_go_unnoticed(function, method is not None)
        self.minds_identity = _asks_for_identity(function)
        self.outlines: set[Hashable] = set()
        # The interpreter may change them before a segment asks.
        self.copies_lists = only_segment(function)[0] is None and any(
            isinstance(x, list | tuple | dict) for x in (method.examples if method else ())
        )
        self.arguments: Sequence[Any] = ()
        self.answer: bool | None = None

    def around(self, run: Callable[..., Any]) -> Callable[..., Any]:
        return partial(self.call, run)

    def around_misses(self, shortcut: Shortcut | None) -> Shortcut | None:
        if shortcut is None or self.is_watched:
            return None

        def resume(miss: Miss, *arguments: Any) -> Any:
            return self.call(partial(shortcut.resume, miss), *arguments)

        return shortcut._replace(resume=resume)

    def call(self, run: Callable[..., Any], *arguments: Any) -> Any:
        workspace = self.program.workspace
        try:
            self.arguments = mapped(arguments, lambda x: x, {}) if self.copies_lists else arguments
            self.answer, workspace.call_fits = None, self.fits
            result = run(*arguments)
        except (ProgramError, *FAILURES):
            # Otherwise the interpreter takes the next call, which usually mends the state.
            if self.is_required and self.answer is False:
                self.cover()
            raise
        else:
            if self.answer is False or (self.is_watched and self.has_strayed()):
                self.cover()
            return result
        finally:
            self.arguments, workspace.call_fits = (), None

    def fits(self) -> bool:
        if self.answer is None:
            self.answer = self.method is not None and _fits(
                self.method, self.arguments, self.minds_identity
            )
        return self.answer

    def has_strayed(self) -> bool:
        """Whether the call may have left a state that has no code. This is the cheap test."""
        if len(self.outlines) >= _MOST_OUTLINES:
            return False
        objects = (x for x in self.program.heap.symbols.values() if isinstance(x, Instance))
        outline = tuple([_outline(x.slots) for x in objects])
        if outline in self.outlines or self.fits():
            return False
        self.outlines.add(outline)
        return True


def _outline(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.strides
    if isinstance(value, dict):
        return _outline([*value.items()])
    if isinstance(value, list | tuple):
        return tuple(map(_outline, value))
    return value, type(value).__name__


def _may_go_unnoticed(function: func.FuncOp, has_example: bool) -> bool:
    """Whether a call that does not fit may change the state, and yet miss no version."""
    _, *callees = _with_callees(function)
    if not any(_stores(op) for part in (function, *callees) for op in ops_in(part)):
        return False
    # A version does not check what it only passes on.
    uses = ([use.operation for use in x.uses] for part in (function, *callees) for x in part.args)
    passes_on = any(
        users and all(_stores(op) or isinstance(op, script.CastOp) for op in users)
        for users in uses
    )
    return passes_on or not (has_example and callees)


def _stores(op: Operation) -> bool:
    if isinstance(op, AtenOp):
        return any(type_of(x) != types.TENSOR for x in op.written)
    return isinstance(op, script.SetAttrOp)


def repeats_what_matters(method: Method) -> bool:
    """Whether the example gives an array twice, to a method that can tell."""
    return bool(_repeats_in(method.examples)) and _asks_for_identity(method.function)


def _asks_for_identity(function: func.FuncOp) -> bool:
    """Whether it tests if two tensors are one, as `nn.MultiheadAttention` does."""
    tests = (op for x in _with_callees(function) for op in ops_in(x) if type(op) is script.SameOp)
    return any(all(types.TENSOR in type_of(x).parts() for x in op.operands) for op in tests)


def _repeats_in(arguments: Sequence[Any]) -> dict[Place, Place]:
    """For each further place of an array, its first."""
    first: dict[int, Place] = {}
    held = (pair for index, x in enumerate(arguments) for pair in within(Argument(index), x))
    found = {at: first.setdefault(id(x), at) for at, x in held if isinstance(x, np.ndarray)}
    return {at: earlier for at, earlier in found.items() if at != earlier}


def _with_callees(function: func.FuncOp) -> list[func.FuncOp]:
    return [function, *filter(None, map(direct_callee, ops_in(function)))]


def _fits(method: Method, arguments: Sequence[Any], minds_identity: bool) -> bool:
    """Whether a call differs from the example only in elements, gaps and what is dynamic."""
    wanted, given = (
        {at: x for index, value in enumerate(values) for at, x in within(Argument(index), value)}
        for values in (method.examples, arguments)
    )
    if [*wanted] != [*given]:
        return False
    if minds_identity and _repeats_in(arguments) != _repeats_in(method.examples):
        return False
    is_alike = all(_is_alike(x, given[at], at, method) for at, x in wanted.items())
    return is_alike and not _may_stretch(method, wanted, given)


def _is_alike(example: Any, value: Any, place: Place, method: Method) -> bool:
    if type(value) is not type(example):
        return False
    if isinstance(example, np.ndarray):
        if (value.dtype, value.ndim) != (example.dtype, example.ndim):
            return False
        sizes, (_, advancing) = (
            enumerate(zip(example.shape, value.shape, strict=True)),
            order_of(value),
        )
        is_sized = all(a == b or (place, axis) in method.dynamic for axis, (a, b) in sizes)
        broadcast = {a for a, n in enumerate(example.shape) if n > 1 and not example.strides[a]}
        expected = (axis for axis in order_of(example)[0] if value.shape[axis] > 1)
        ordered = tuple(axis for axis in expected if axis not in broadcast or not example.size)
        return is_sized and (advancing == ordered or not value.size)
    if isinstance(example, Instance):
        return bool(value.cls is example.cls)
    is_open = isinstance(example, list | tuple | dict) or (place, None) in method.dynamic
    return is_open or bool(literal_key(value) == literal_key(example))


def _may_stretch(method: Method, wanted: dict[Place, Any], given: dict[Place, Any]) -> bool:
    """Whether a size that two tensors have in common in the example is 1 in only one of them."""
    singles: dict[int, dict[Place, bool]] = {}
    for place, axis in method.dynamic:
        if axis is not None:
            tensors = singles.setdefault(wanted[place].shape[axis], {})
            tensors[place] = tensors.get(place, False) or given[place].shape[axis] == 1
    return any(len(set(tensors.values())) > 1 for tensors in singles.values())
