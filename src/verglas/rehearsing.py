"""Calls copies of a module in several ways, from which each segment learns what varies."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.ir import BlockArgument, Operation, SSAValue

from verglas.analysis.call_graph import direct_callee
from verglas.backends.segments import Segment
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.regions import ops_in
from verglas.dialects.types import type_of
from verglas.errors import ProgramError, UnsupportedError
from verglas.fitting import repeats_what_matters
from verglas.lowering.boundary import Argument, Item, Place, Slot
from verglas.lowering.methods.exploring import Method
from verglas.module import Module, module_of
from verglas.operators import types
from verglas.operators.dtypes import Array
from verglas.runtime.hosting import holder_of
from verglas.runtime.program import Program
from verglas.state.copying import copied
from verglas.state.heap import Heap
from verglas.state.objects import Instance
from verglas.transforms.rewriting import FALLBACK

_MOST_CALLS = 64
_MOST_ROUNDS = 4
_MOST_MILESTONES = 8
_TESTS = {f"aten::{name}" for name in ("eq", "ne", "lt", "le", "gt", "ge", "remainder")}
_QUIET_CALLS = 3
"""After so many calls in a row that compile nothing, the state is taken to have settled."""


class _Variation(NamedTuple):
    change: Callable[[Any, int | None], Any]
    """Of a dynamic axis or number."""
    gain: float
    """For float elements, on which sizes and branches may depend."""
    noise: float = 0
    """Is added to them, as an example is often all zeros."""
    milestone: int | None = None
    """The state's counters skip to just before it, as to the end of a warm-up."""


_AS_GIVEN = _Variation(lambda x, axis: x, 1)


class _Counter(NamedTuple):
    method: Method
    slots: list[Any]
    position: int
    step: int


class Rehearsal:
    """`settable` holds the slots whose numbers something other than these methods may change."""

    def __init__(
        self, program: Program, methods: Sequence[Method], settable: Collection[Slot]
    ) -> None:
        self.module, self.code = Module(program, program.root), program.code
        self.methods, self.settable = methods, settable
        self.failures: dict[Method, ProgramError] = {}
        self.served: set[Method] = set()
        self.compiled_for: dict[Segment, tuple[Sequence[Any], Heap]] = {}

    def examples(self) -> None:
        """Raises the error of a method that never takes its example."""
        self.settle(_AS_GIVEN)
        for method, error in self.failures.items():
            if method not in self.served:
                raise error

    def variations(self, scene: _Variation = _AS_GIVEN) -> None:
        """An op that needs exact values is left out after some, and the rest must learn anew."""
        variations = _VARIATIONS
        for eighths in range(1, 3 * _MOST_ROUNDS, 3):
            before = self.progress()
            for change, gain, *_ in variations:
                with suppress(UnsupportedError):  # such a call will be refused when it comes
                    self.settle(scene._replace(change=change, gain=gain * scene.gain))
            if self.progress() == before:
                return
            variations = [_Variation(partial(_grown, eighths + n), 1) for n in range(3)]

    def long_stream(self) -> None:
        """Lets lists grow, with items of one size and of several."""
        for variations in ([_AS_GIVEN], _VARIATIONS[:3]):
            twin = self.twin(_AS_GIVEN)
            with suppress(UnsupportedError):
                for variation in islice(cycle(variations), _MOST_CALLS):
                    for method in self.methods:
                        self.call(twin, method, variation)
            if not any(method.dynamic for method in self.methods):
                break

    def other_ways(self) -> None:
        """Through the branches that a short stream of the examples does not take."""
        calls = (op for x in self.methods for op in ops_in(x.function) if direct_callee(op))
        if not all(isinstance(op.parent_op(), func.FuncOp) for op in calls):
            for scene in _OTHER_DATA:
                self.visit(scene)
        with suppress(UnsupportedError):
            if self.counters(self.twin(_AS_GIVEN), _AS_GIVEN):
                for milestone in _compared_ints(self.code.ir)[:_MOST_MILESTONES]:
                    self.visit(_AS_GIVEN._replace(milestone=milestone))

    def visit(self, scene: _Variation) -> None:
        before = self.progress()
        with suppress(UnsupportedError):
            self.settle(scene)
        if self.progress() != before:
            self.variations(scene)

    def count_past(self, milestone: int, twin: Module, variation: _Variation) -> None:
        counters = self.counters(twin, variation)
        for _, slots, position, step in counters:
            slots[position] = max(milestone - step, slots[position])
        for method in dict.fromkeys(x.method for x in counters):
            self.until_quiet(partial(self.call, twin, method, variation), _QUIET_CALLS + 1)

    def counters(self, twin: Module, variation: _Variation) -> list[_Counter]:
        """Calls each method. Gives the ints of the state that one adds to."""
        objects = [x for x in twin._program.heap.symbols.values() if isinstance(x, Instance)]
        found = []
        for method in self.methods:
            before = [(x.slots, i, old) for x in objects for i, old in enumerate(x.slots)]
            self.call(twin, method, variation)
            found += [
                _Counter(method, slots, index, slots[index] - old)
                for slots, index, old in before
                if type(old) is type(slots[index]) is int and slots[index] > old
            ]
        return found

    def generalize(self) -> None:
        """What the interpreter hands to a segment may depend on data in ways not yet seen."""
        for segment, (arguments, heap) in self.compiled_for.items():
            if not segment.partitioned:
                segment.generalize(arguments, heap, _after_fallback(segment.function))

    def progress(self) -> tuple[int, int]:
        """How many versions there are, and how many segments have been split."""
        segments = list(self.code.segments.values())
        return sum(len(x.compiled) for x in segments), sum(bool(x.partitioned) for x in segments)

    def twin(self, variation: _Variation) -> Module:
        """It shares the code, and has no preparation that would keep it from compiling."""
        if self.code.has_globals:  # they lie in the IR
            twin = module_of(Module.to_ir(self.module))
        else:
            program = Program(self.code, copied(self.module._program.heap))
            twin = Module(program, program.root)
        twin._program.workspace.compiled_for = self.compiled_for
        for slot in self.settable:
            slots, index = holder_of(slot, twin._program.heap)
            if isinstance(slots[index], int | float):
                slots[index] = variation.change(slots[index], None)
        return twin

    def call(self, twin: Module, method: Method, variation: _Variation) -> None:
        examples, made = enumerate(method.examples), dict[Hashable, Array]()
        given = [_varied(Argument(i), x, method, variation, made) for i, x in examples]
        try:
            twin[Module.default_method(twin) if method.name == "forward" else method.name](*given)
        except ProgramError as error:  # a model may refuse some variations
            self.failures.setdefault(method, error)
        else:
            self.served.add(method)

    def settle(self, variation: _Variation) -> None:
        twin = self.twin(variation)
        if variation.milestone is not None:
            self.count_past(variation.milestone, twin, variation)

        def each_method() -> None:
            for method in self.methods:
                self.until_quiet(partial(self.call, twin, method, variation), _QUIET_CALLS)

        def in_turns() -> None:
            for method in self.methods:
                self.call(twin, method, variation)

        self.until_quiet(each_method, 1)
        if self.methods[1:]:
            self.until_quiet(in_turns, _QUIET_CALLS)

    def until_quiet(self, action: Callable[[], None], calls: int) -> None:
        quiet = 0
        for _ in range(_MOST_CALLS):
            before = self.progress()
            action()
            quiet = quiet + 1 if self.progress() == before else 0
            if quiet == calls:
                return


def _compared_ints(program: Operation) -> list[int]:
    """In order, and without those that any rehearsal counts up to."""
    tests = (op for op in ops_in(program) if isinstance(op, AtenOp) and op.operator_name in _TESTS)
    on_ints = (op for op in tests if all(type_of(x) == types.INT for x in op.operands))
    literals = (script.literal_of(x) for op in on_ints for x in op.operands)
    return sorted({x for x in literals if type(x) is int and x > _QUIET_CALLS})


def _after_fallback(segment: func.FuncOp) -> Iterator[int]:
    """The positions of the arguments whose sizes or values an interpreted op may decide."""
    has_fallback = False
    for op in ops_in(segment.get_toplevel_object()):
        if isinstance(op, func.FuncOp):
            has_fallback = False
        elif isinstance(op, AtenOp) and op.results and FALLBACK in op.attributes:
            has_fallback |= not (op.call.operator.pointwise or op.call.operator.reads_only_metadata)
        elif has_fallback and direct_callee(op) is segment:
            given = enumerate(op.operands)
            yield from (i for i, x in given if not _is_parameter(x))


def _is_parameter(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), func.FuncOp)


def _varied(
    place: Place, value: Any, method: Method, variation: _Variation, made: dict[Hashable, Array]
) -> Any:
    """With copies of the arrays, as a method may write to them."""
    varied = partial(_varied, method=method, variation=variation, made=made)
    if isinstance(value, dict):
        return {key: varied(Item(place, key), x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(varied(Item(place, i), x) for i, x in enumerate(value))
    if isinstance(value, Instance) and not value.cls.op.module:
        twin = Instance(value.cls)
        twin.slots = varied(place, value.slots)
        return twin
    example = value
    for axis in (axis for where, axis in method.dynamic if where == place):
        value = variation.change(value, axis)
    if not isinstance(value, np.ndarray):
        return value
    value = value.copy("K")
    if value.dtype.kind == "f":
        value *= variation.gain
        if variation.noise:
            value += variation.noise * np.random.default_rng(0).random(value.shape)
    stays_one = repeats_what_matters(method)
    return made.setdefault((id(example), value.shape), value) if stays_one else value


def _resized(x: Array, axis: int, size: int) -> Array:
    """It repeats the example's elements, which may have to be valid indices."""
    resized = np.zeros_like(x, shape=(*x.shape[:axis], size, *x.shape[axis + 1 :]))
    if x.shape[axis]:
        resized[...] = np.take(x, np.arange(size), axis, mode="wrap")
    return resized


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


def _grown(eighths: int, x: Any, axis: int | None) -> Any:
    if axis is None:
        return type(x)(x + 1 + eighths)
    return _resized(x, axis, x.shape[axis] + max(x.shape[axis] * eighths // 8, 1 + eighths))


def _single(x: Any, axis: int | None) -> Any:
    return type(x)(1) if axis is None else _resized(x, axis, 1)


def _emptied(x: Any, axis: int | None) -> Any:
    return type(x)(x + 3) if axis is None else _resized(x, axis, 0)


# Not quite silent, as a loop that normalizes might never end.
_OTHER_DATA = [_AS_GIVEN._replace(noise=1), _AS_GIVEN._replace(gain=1e-6)]
_VARIATIONS = [
    *(_Variation(_doubled, 0.5), _Variation(_halved, 0.25), _Variation(_lengthened, 0.75)),
    *(_Variation(_single, 1), _Variation(_emptied, 1)),
]
