"""The part of a kernel's entry that makes the results and updates the state."""

from __future__ import annotations

from collections.abc import Sequence
from operator import concat, itemgetter, methodcaller
from typing import Any

from verglas.lowering import boundary as b
from verglas.lowering.boundary import Output
from verglas.lowering.llvm.builder import Index, Value
from verglas.lowering.llvm.program import Program
from verglas.operators.facts import ANY_INT
from verglas.runtime.native.cpython import WRITEABLE, field, words
from verglas.runtime.native.objects import Objects


class Results:
    def __init__(self, objects: Objects, program: Program, table: Value) -> None:
        self.objects, self.program, self.table = objects, program, table
        self.code, self.boundary = objects.code, objects.boundary
        self.allocated: dict[int, Value] = {}
        """By position, the arrays that the kernel writes to directly."""

    def write(self) -> None:
        *others, last = self.boundary.exits
        for number, way_out in enumerate(others):
            with self.code.when(self.result_word(0).equals(number)):
                self.leave_by(way_out)
        self.leave_by(last)

    def result_word(self, position: int, offset: int = 0, element: str = "i64") -> Value:
        return self.table.at(self.program.table.results[position] + offset).load(element)

    def count(self, count: b.Count) -> Index:
        return count if isinstance(count, int) else self.result_word(self.boundary.results[count])

    def leave_by(self, way_out: b.Exit) -> None:
        """Everything is made before anything is stored, which may free what the call found."""
        found, made = dict(self.objects.found), dict[Output, Value]()
        returned = [self.output(output, made) for output in way_out.returned]
        result = returned[0] if len(returned) == 1 else self.container(tuple, (), returned)
        assigned = {place: self.output(output, made) for place, output in way_out.assigned.items()}
        refills = {
            self.objects.fetch(p): (self.output(x, made), x) for p, x in way_out.refilled.items()
        }
        edits = {
            self.objects.fetch(p): (x.dropped, self.output(x.appended, made))
            for p, x in way_out.edited.items()
        }
        for target, (dropped, appended) in edits.items():
            end = int(ANY_INT.high)
            self.objects.api("PyList_SetSlice", target, end, end, appended, gives="i32")
            self.objects.api("PyList_SetSlice", target, 0, dropped, self.objects.null, gives="i32")
        for target in refills:
            self.objects.own(self.objects.referenced(target))
        for place, value in assigned.items():
            self.objects.api(
                "PyList_SetItem",
                self.objects.holder(place),
                self.objects.slot_index(place),
                self.objects.referenced(value),
                gives="i32",
            )
        for target, (contents, output) in refills.items():
            if isinstance(output, b.NewContainer) and output.kind is dict:
                self.objects.api("PyDict_Clear", target, gives="void")
                self.objects.api("PyDict_Update", target, contents, gives="i32")
            else:
                self.objects.api(
                    "PyList_SetSlice", target, 0, int(ANY_INT.high), contents, gives="i32"
                )
        self.objects.leave(result if returned else self.objects.constant(None))
        self.objects.found = found

    def output(self, output: Output, made: dict[Output, Value]) -> Value:
        """A reference that lasts until the call ends."""
        if output not in made:
            made[output] = self._output(output, made)
        return made[output]

    def _output(self, output: Output, made: dict[Output, Value]) -> Value:
        code = self.code
        match output:
            case b.Given(place):
                return self.objects.own(self.objects.referenced(self.objects.fetch(place)))
            case b.Fixed(literal):
                return self.objects.literal(literal)
            case b.NewNumber(kind, result) if kind is float:
                number = self.result_word(self.boundary.results[result], element="ptr").load(
                    "double"
                )
                return self.objects.own(self.objects.api("PyFloat_FromDouble", number))
            case b.NewNumber(kind, result):
                integer = self.objects.own(
                    self.objects.api("PyLong_FromLongLong", self.count(result))
                )
                return integer if kind is int else self.objects.call(bool, integer)
            case b.NewTensor(result):
                return self.tensor(result)
            case b.NewView(base):
                return self.view(output, self.output(base, made))
            case b.NewContainer(kind, keys, items):
                return self.container(kind, keys, [self.output(item, made) for item in items])
            case b.Unstacked(stack, holds_numbers):
                return self.objects.call(
                    methodcaller("tolist") if holds_numbers else list, self.output(stack, made)
                )
            case b.Spliced(base, part, tail):
                front = self.objects.call(itemgetter(part), self.output(base, made))
                return self.objects.call(concat, front, self.output(tail, made))
        assert isinstance(output, b.OneOf)
        chosen, selector = (
            code.variable(self.output(output.otherwise, made)),
            self.count(output.selector),
        )
        for key, option in output.options.items():
            value = self.output(option, made)
            chosen.set(code.index(selector).equals(key).select(value, chosen.get()))
        return chosen.get()

    def tensor(self, result: b.Result) -> Value:
        position = self.boundary.results[result]
        if position in self.allocated:
            return self.allocated[position]
        assert result.dtype is not None
        shape = [self.result_word(position, 1 + axis) for axis in range(result.rank)]
        array, size = (
            self.objects.new_array(result.dtype, shape),
            self.code.index(result.dtype.itemsize),
        )
        for extent in shape:
            size *= extent
        places = [field(array, "data"), self.result_word(position, element="ptr")]
        self.objects.api(
            "llvm.memcpy.p0.p0.i64", *places, size, self.code.constant("i1", 0), gives="void"
        )
        return array

    def view(self, output: b.NewView, base: Value) -> Value:
        width = output.dtype.itemsize
        steps = words(self.code, [self.count(step) * width for step in output.strides])
        start = field(base, "data").at(self.count(output.offset) * width, "i8")
        place = [steps, start, field(base, "flags") & WRITEABLE]
        array = self.objects.new_array(output.dtype, [*map(self.count, output.shape)], place)
        self.objects.api("PyArray_SetBaseObject", array, self.objects.referenced(base), gives="i32")
        return array

    def container(self, kind: type, keys: Sequence[Any], items: Sequence[Value]) -> Value:
        if kind is dict:
            made = self.objects.own(self.objects.api("PyDict_New"))
            for key, item in zip(keys, items, strict=True):
                self.objects.api(
                    "PyDict_SetItem", made, self.objects.constant(key), item, gives="i32"
                )
            return made
        name = f"Py{kind.__name__.title()}"
        made = self.objects.own(self.objects.api(f"{name}_New", len(items)))
        for position, item in enumerate(items):
            self.objects.api(
                f"{name}_SetItem", made, position, self.objects.referenced(item), gives="i32"
            )
        return made
