"""Does all of a module's compiling at once, for calls like some examples."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import func

from verglas.backends.segments import Segment
from verglas.dialects.regions import ops_in
from verglas.errors import ProgramError
from verglas.examples import Dynamic, Inputs, methods_of
from verglas.lowering.boundary import Argument, Item, Place, root_of
from verglas.lowering.methods.checks import cases_of
from verglas.lowering.methods.exploring import Explorer, Method, MethodRefusal
from verglas.lowering.methods.linking import explained
from verglas.lowering.refusal import WouldRaise
from verglas.module import Module
from verglas.operators.dtypes import Array
from verglas.runtime.interpreter import only_segment
from verglas.runtime.program import Program
from verglas.state.objects import Instance

_MOST_CALLS = 64
_QUIET_CALLS = 3
"""After so many calls in a row that compile nothing, the state is taken to have settled."""


def compile_ahead(module: Module, inputs: Inputs, dynamic: Dynamic) -> None:
    """The module's state stays as it is."""
    program = module._program
    methods = methods_of(program, inputs, dynamic)
    whole, segments = [], dict[Method, Segment]()
    for method in methods:
        function, order = only_segment(method.function)
        if function is not None:
            program.function(function)
            if function in program.code.segments:
                whole.append(_as_segment(method, function, order))
                segments[whole[-1]] = program.code.segments[function]
        elif all(op.name != "func.call" for op in ops_in(method.function)):
            whole.append(method)  # it is too small to compile, but may change the state
    if len(whole) < len(methods) or not _explored(program, whole, segments):
        _rehearse(module, methods)


def _as_segment(method: Method, segment: func.FuncOp, order: Sequence[int]) -> Method:
    """A segment takes only the arguments that it uses, in an order of its own."""

    def moved(place: Place, position: int) -> Place:
        if isinstance(place, Item):
            return Item(moved(place.container, position), place.key)
        return Argument(position)

    dynamic = {
        (moved(place, position), axis)
        for position, source in enumerate(order)
        for place, axis in method.dynamic
        if root_of(place) == Argument(source)
    }
    examples, names = [method.examples[i] for i in order], [method.parameters[i] for i in order]
    return Method(method.name, segment, examples, dynamic, names)


def _explored(program: Program, methods: Sequence[Method], segments: dict[Method, Segment]) -> bool:
    """Compiles each method for every structure of the state, if they all lower as a whole.

    Gives whether that is sure to be enough. Of a list that grows, it has seen only the ends.
    """
    explorer = Explorer(program.ir, program.heap, methods, by_value=False, with_layouts=True)
    try:
        structures = explorer.explore()
    except MethodRefusal as failure:
        if isinstance(failure.refusal, WouldRaise):
            raise explained(failure, "compile") from None
        return False
    made = []
    for method, case in cases_of(structures):
        # Structures that differ only in what a method never looks at share its code.
        key = method, case.lowered.boundary.expected, case.lowered.boundary.identities
        if method in segments and key not in made:
            made.append(key)
            segments[method].history.declared |= method.dynamic
            segments[method].history.prunes = False
            segments[method].add(case.lowered)
            segments[method].is_prepared = not segments[method].is_required
    return not explorer.growing


def _rehearse(module: Module, methods: Sequence[Method]) -> None:
    """Calls copies of the module with several sizes, from which each segment learns what varies."""
    for failure in _settle(module, methods, lambda x, axis: x):
        raise failure
    if any(method.dynamic for method in methods):
        for change in (_doubled, _halved, _lengthened):  # a model may refuse some
            _settle(module, methods, change)


def _settle(
    module: Module, methods: Sequence[Method], change: Callable[[Any, int | None], Any]
) -> list[ProgramError]:
    """Gives the error of each method that never took its arguments."""
    twin, failures, served = copy.deepcopy(module), dict[Method, ProgramError](), set[Method]()

    def call(method: Method) -> None:
        given = [_varied(Argument(i), x, method, change) for i, x in enumerate(method.examples)]
        try:
            twin[Module.default_method(twin) if method.name == "forward" else method.name](*given)
        except ProgramError as error:
            failures.setdefault(method, error)
        else:
            served.add(method)

    def until_quiet(action: Callable[[], None], calls: int) -> None:
        quiet = 0
        for _ in range(_MOST_CALLS):
            before = Module.explain(twin).compilations
            action()
            quiet = quiet + 1 if Module.explain(twin).compilations == before else 0
            if quiet == calls:
                return

    def each_method() -> None:
        for method in methods:
            until_quiet(partial(call, method), _QUIET_CALLS)

    until_quiet(each_method, 1)
    return [error for method, error in failures.items() if method not in served]


def _varied(
    place: Place, value: Any, method: Method, change: Callable[[Any, int | None], Any]
) -> Any:
    """With copies of the arrays, as a method may write to them."""
    if isinstance(value, dict):
        return {key: _varied(Item(place, key), x, method, change) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_varied(Item(place, i), x, method, change) for i, x in enumerate(value))
    if isinstance(value, Instance) and not value.cls.op.module:
        twin = Instance(value.cls)
        twin.slots = _varied(place, value.slots, method, change)
        return twin
    for axis in (axis for where, axis in method.dynamic if where == place):
        value = change(value, axis)
    return value.copy("K") if isinstance(value, np.ndarray) else value


def _resized(x: Array, axis: int, size: int) -> Array:
    """It repeats the example's elements, which may have to be valid indices."""
    if not x.shape[axis]:
        return np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
    return np.take(x, np.arange(size), axis, mode="wrap")


def _doubled(x: Any, axis: int | None) -> Any:
    if axis is not None:
        return _resized(x, axis, 2 * x.shape[axis])
    return not x if isinstance(x, bool) else x * 2


def _halved(x: Any, axis: int | None) -> Any:
    if axis is not None:
        return _resized(x, axis, (x.shape[axis] + 1) // 2)
    return x / 2 if isinstance(x, float) else type(x)(x // 2)


def _lengthened(x: Any, axis: int | None) -> Any:
    return type(x)(x + 1) if axis is None else _resized(x, axis, x.shape[axis] + 1)
