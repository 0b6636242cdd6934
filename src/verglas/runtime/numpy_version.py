"""A lowered function on numpy, behind generated Python that does what its boundary asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from verglas.dialects.literals import Ref, literal_key
from verglas.errors import ProgramError
from verglas.lowering import boundary as b
from verglas.lowering.boundary import Boundary, Lowered, Output, Place
from verglas.operators import conjugates, sizes
from verglas.operators.dtypes import Array, DType
from verglas.operators.facts import ANY_EXTENT, ANY_INT
from verglas.operators.overload import FAILURES
from verglas.operators.storage import empty_view, spare_of
from verglas.runtime.hosting import RAISES, UNFIT, Version, Workspace, holder_of
from verglas.runtime.in_place import restore
from verglas.runtime.interpreter import translate_lowered
from verglas.runtime.lin_source import WrongGuess
from verglas.runtime.source import Source
from verglas.state.heap import Heap


class NumpyVersion(Version):
    def __init__(self, lowered: Lowered) -> None:
        self.boundary, self.function = lowered.boundary, translate_lowered(lowered.function)

    def bind(self, heap: Heap, workspace: Workspace) -> Callable[..., Any]:
        return _Host(self.boundary, heap).write(self.function)


class _Host:
    def __init__(self, boundary: Boundary, heap: Heap) -> None:
        self.boundary, self.heap, self.source = boundary, heap, Source()
        self.refer, self.found = self.source.refer, dict[Place, str]()
        self.count, self.passed = 0, dict[Place, str]()

    def write(self, function: Callable[..., Any]) -> Callable[..., Any]:
        source, boundary, refer = self.source, self.boundary, self.refer
        with source.suite("def main(*given)"):
            for place, expectation in boundary.expected.items():
                self.check(self.fetch(place), expectation)
            for (first, second), is_same in boundary.identities.items():
                self.require(f"({self.fetch(first)} is {self.fetch(second)}) is {is_same}")
            if boundary.written:
                arrays = ", ".join(
                    map(self.fetch, dict.fromkeys([*boundary.written, *boundary.tensors]))
                )
                self.require(f"{refer(_can_write)}({len(boundary.written)}, {arrays})")
            arguments = ", ".join(self.argument(*parameter) for parameter in boundary.parameters)
            source.line("undo = []")
            with source.suite("try"):
                source.line(f"results = {refer(function)}(undo, {arguments})")
                for number, way_out in enumerate(boundary.exits):
                    is_taken = f"results[0] == {number}" if boundary.exits[1:] else "True"
                    with source.suite(f"if {is_taken}"):
                        self.leave_by(way_out)
            with source.suite("except BaseException as error"):
                source.line(f"{refer(restore)}(undo)")
                source.line(f"if not isinstance(error, {refer((ProgramError, *FAILURES))}): raise")
                source.line(f"if type(error) is {refer(WrongGuess)}: return {refer(UNFIT)}")
                source.line(f"return {refer(RAISES)}")
        return source.build("main")

    def local(self, expression: str) -> str:
        self.count += 1
        self.source.line(f"x{self.count} = {expression}")
        return f"x{self.count}"

    def require(self, *conditions: str) -> None:
        self.source.line(f"if not ({' and '.join(conditions)}): return {self.refer(UNFIT)}")

    def where(self, place: Place) -> str:
        if isinstance(place, b.Argument):
            return f"given[{place.index}]"
        if isinstance(place, b.Item):
            return f"{self.fetch(place.container)}[{self.refer(place.key)}]"
        if isinstance(place, b.Stacked):
            return f"{self.refer(b.stacked)}({self.fetch(place.container)})"
        if isinstance(place, b.Spare):
            return f"{self.refer(spare_of)}({self.fetch(place.container)})"
        holder, index = holder_of(place, self.heap)
        return self.refer(holder) + ("" if index is None else f"[{index}]")

    def fetch(self, place: Place) -> str:
        if place not in self.found:
            self.found[place] = self.local(self.where(place))
        return self.found[place]

    def check(self, value: str, expectation: b.Expectation) -> None:
        refer = self.refer
        match expectation:
            case b.Exactly(None | bool() | Ref() as wanted):
                self.require(f"{value} is {refer(self.heap.value(wanted))}")
            case b.Exactly(int() | str() as wanted):
                self.require(
                    f"type({value}) is {refer(type(wanted))}", f"{value} == {refer(wanted)}"
                )
            case b.Exactly(wanted):
                self.require(f"{refer(literal_key)}({value}) == {refer(literal_key(wanted))}")
            case b.AnyNumber(kind, limits):
                within = [f"{limits.low} <= {value} <= {limits.high}"] * (
                    not ANY_INT.within(limits)
                )
                self.require(f"type({value}) is {refer(kind)}", *within)
            case b.AnyContainer(kind, keys):
                held = (
                    f"(*{value},) == {refer(keys)}"
                    if kind is dict
                    else f"len({value}) == {len(keys)}"
                )
                self.require(f"type({value}) is {refer(kind)}", held)
            case b.AnyList(shortest):
                self.require(f"type({value}) is list", f"len({value}) >= {shortest}")
            case b.AnyTensor():
                self.check_tensor(value, expectation)

    def check_tensor(self, array: str, form: b.AnyTensor) -> None:
        source, refer, width = self.source, self.refer, form.dtype.itemsize
        self.require(
            f"type({array}) is {refer(np.ndarray)}", f"{array}.dtype == {refer(form.dtype)}"
        )
        if not sizes.is_static(form.shape):
            self.require(f"{array}.ndim == {len(form.shape)}")
        for axis, size in enumerate(form.shape):
            if not isinstance(size, int):
                self.require(f"({size} := {array}.shape[{axis}]) <= {ANY_EXTENT.high}")
        self.require(f"{array}.shape == {form.shape}")
        for axis, least in form.gaps:
            counts = f"{form.shape[axis]} > 1 and {array}.size"
            step = f"{array}.strides[{axis}] // {width}"
            source.line(f"{form.strides[axis]} = {step} if {counts} else {least}")
            self.require(f"{form.strides[axis]} >= {least}")
        if form.excluded:
            other, own = (tuple(n * width for n in x) for x in (form.excluded, form.strides[1:]))
            self.require(f"not ({array}.size and {array}.strides[1:] == {other} != {own})")
            self.require(f"not ({array}.size and 0 < {array}.strides[1] < {array}.strides[-1])")
        if form.checks_every_stride:
            self.require(f"{array}.strides == {tuple(step * width for step in form.strides)}")
        elif form.is_dense:
            self.require(f"{self.in_memory_order(array, form)}.flags.c_contiguous")
        else:
            axes = enumerate(zip(form.shape, form.strides, strict=True))
            steps = [
                f"({n} < 2 or {array}.strides[{a}] == {step * width})" for a, (n, step) in axes
            ]
            self.require(f"not {array}.size or {' and '.join(steps)}")

    def in_memory_order(self, array: str, form: b.AnyTensor) -> str:
        return (
            array if list(form.order) == sorted(form.order) else f"{array}.transpose({form.order})"
        )

    def argument(self, place: Place, stride: int | None) -> str:
        form, value = self.boundary.expected[place], self.fetch(place)
        if isinstance(form, b.AnyTensor):
            if stride is not None:
                return str(form.strides[stride])
            self.passed[place] = self.local(self.in_memory_order(value, form))
            return self.passed[place]
        if isinstance(form, b.AnyList):
            return f"len({value})"
        assert isinstance(form, b.AnyNumber)
        return f"{self.refer(np.array if form.kind is float else int)}({value})"

    def leave_by(self, way_out: b.Exit) -> None:
        found, made = dict(self.found), dict[Output, str]()
        returned = [self.output(output, made) for output in way_out.returned]
        written, stores = self.boundary.written, []
        for position, place in enumerate(written, -len(written)):
            target, value = self.passed[place], f"results[{position}]"
            stores.append(f"if {value} is not {target}: {target}[...] = {value}")
        for slot, output in way_out.assigned.items():
            stores.append(f"{self.where(slot)} = {self.output(output, made)}")
        for place, contents in way_out.refilled.items():
            target, value = self.fetch(place), self.output(contents, made)
            form = self.boundary.expected[place]
            if isinstance(form, b.AnyContainer) and form.kind is dict:
                stores += [f"del {target}[{self.refer(key)}]" for key in form.keys]
                stores.append(f"{target} |= {value}")
            else:
                stores.append(f"{target}[:] = {value}")
        for place, (dropped, appended) in way_out.edited.items():
            target, value = self.fetch(place), self.output(appended, made)
            stores += [f"{target} += {value}", f"del {target}[:{dropped}]"]
        for store in stores:  # these make no call, so Python handles no signal between them
            self.source.line(store)
        self.source.line(f"return {', '.join(returned)}")
        self.found = found

    def result(self, result: b.Count) -> str:
        return (
            str(result) if isinstance(result, int) else f"results[{self.boundary.results[result]}]"
        )

    def output(self, output: Output, made: dict[Output, str]) -> str:
        if output not in made:
            made[output] = self.local(self._output(output, made))
        return made[output]

    def _output(self, output: Output, made: dict[Output, str]) -> str:
        refer = self.refer
        match output:
            case b.Given(place):
                return self.fetch(place)
            case b.Fixed(literal):
                return refer(self.heap.value(literal))
            case b.NewNumber(kind, result):
                return f"{refer(kind)}({self.result(result)})"
            case b.NewTensor(result):
                return self.result(result)
            case b.NewView(base, dtype, offset, shape, strides):
                layout = ", ".join(
                    f"[{', '.join(map(self.result, counts))}]" for counts in (shape, strides)
                )
                start = f"{self.output(base, made)}, {refer(dtype)}, {self.result(offset)}"
                return f"{refer(_view)}({start}, {layout})"
            case b.NewContainer(kind, keys, items):
                listed = f"[{', '.join(self.output(item, made) for item in items)}]"
                return (
                    f"dict(zip({refer(keys)}, {listed}))"
                    if kind is dict
                    else f"{refer(kind)}({listed})"
                )
            case b.Unstacked(stack, holds_numbers):
                return (
                    f"{self.output(stack, made)}.tolist()"
                    if holds_numbers
                    else f"[*{self.output(stack, made)}]"
                )
            case b.Spliced(base, part, tail):
                return f"{self.output(base, made)}[{refer(part)}] + {self.output(tail, made)}"
        assert isinstance(output, b.OneOf)
        options = ", ".join(f"{n}: {self.output(x, made)}" for n, x in output.options.items())
        otherwise = self.output(output.otherwise, made)
        return f"{{{options}}}.get({self.result(output.selector)}, {otherwise})"


def _view(
    base: Array, dtype: DType, offset: int, shape: list[int], strides: Sequence[int]
) -> Array:
    width = dtype.itemsize
    steps = [step * width for step in strides]
    if 0 in shape:
        return empty_view(base, offset * width, shape, dtype)
    if base.flags.c_contiguous and dtype.kind != "V":
        try:
            return np.ndarray(shape, dtype, base, offset * width, steps)
        except ValueError:  # a view that is one of several, and is not chosen, may be out of bounds
            pass
    return as_strided(base, [2, *shape], [offset * width, *steps])[1, ...]


def _can_write(written: int, *arrays: Array) -> bool:
    """Whether the first arrays are writable, and share no memory with any other."""
    if not all(array.flags.writeable for array in arrays[:written]):
        return False
    if conjugates.LINKS and conjugates.is_linked(*arrays[:written]):
        return False
    views = [i for i, array in enumerate(arrays) if array.base is not None]
    if len(views) <= 4 and len(set(map(id, arrays))) == len(arrays):
        # Finding bounds is slow, and of distinct arrays only a view can overlap another.
        if not views:
            return True
        pairs = ((i, j) for i in views for j in range(len(arrays) if i < written else written))
        return not any(i != j and np.may_share_memory(arrays[i], arrays[j]) for i, j in pairs)
    return all(first[1] <= second[0] for first, second in pairwise(_runs(written, arrays)))


def _runs(written: int, arrays: Sequence[Array]) -> Iterator[tuple[int, int]]:
    """The bounds of the arrays in order. Those that are only read merge where they overlap."""
    runs: list[tuple[int, int, bool]] = []
    spans = ((*byte_bounds(array), i < written) for i, array in enumerate(arrays) if array.size)
    for start, end, writes in sorted(spans):
        if runs and start < runs[-1][1] and not (writes or runs[-1][2]):
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]), False)
        else:
            runs.append((start, end, writes))
    return (run[:2] for run in runs)
