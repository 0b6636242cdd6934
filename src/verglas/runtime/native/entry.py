"""The code by which CPython calls a kernel, as a builtin function with `METH_FASTCALL`.

It does all that a boundary asks for without returning to Python, so no signal cuts a call in two.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from operator import concat, itemgetter, methodcaller
from typing import Any

import numpy as np

from verglas.dialects.literals import Ref
from verglas.lowering import boundary as b
from verglas.lowering.boundary import Boundary, Output, Place
from verglas.lowering.llvm.arena import NEEDED
from verglas.lowering.llvm.builder import Builder, Index, Value, greatest, least
from verglas.lowering.llvm.fields import Buffer, Field
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.sequence import FIRST_FAILURE, NO_ROOM, SHARE, Evaluator
from verglas.operators import conjugates, dtypes, sizes
from verglas.operators.dtypes import DType
from verglas.operators.facts import ANY_EXTENT, ANY_INT
from verglas.operators.storage import spare_of
from verglas.runtime.hosting import MISS, holder_of
from verglas.runtime.native.cpython import ALIGNED, WRITEABLE, field, words
from verglas.state.heap import Heap

STOPPED, WANTED = NEEDED + 1, NEEDED + 2
"""The words after those that describe the arena: why calls missed, and the most they needed."""
RAISED = -1
ARENA, CONSTANTS, POOL, FIRST_OBJECT = range(4)
"""Of the words that the builtin is bound to. Addresses of Python objects follow."""
_COUNTED_LATER = 1 << 40

Source = Callable[[Heap], Any]


class Entry:
    """Writes `@entry`. `objects` says how to find each Python object that it refers to."""

    def __init__(self, program: Program, boundary: Boundary) -> None:
        self.program, self.boundary = program, boundary
        self.code = code = Builder(program.declarations, "ptr", "ptr", "i64")
        self.objects: dict[Hashable, tuple[int, Source]] = {}
        self.words = field(code.parameters[0], "data")
        self.null, self.evaluate = code.constant("ptr", 0), Evaluator(code)
        self.table = code.stack(program.table.length)
        self.found: dict[Place, Value] = {}
        self.copies: dict[Place, Value] = {}
        self.allocated: dict[int, Value] = {}
        self.owned, self.owned_count = code.stack(_COUNTED_LATER), code.variable(0)
        self.most_owned = 0

    def text(self) -> str:
        code, boundary = self.code, self.boundary
        for place, expectation in boundary.expected.items():
            self.check(self.fetch(place), expectation)
        for (first, second), is_same in boundary.identities.items():
            self.miss_if(self.fetch(first).compare("ne" if is_same else "eq", self.fetch(second)))
        self.check_written()
        self.pass_arguments()
        self.run()
        for place in boundary.written:
            if place in self.copies:
                view = self.in_memory_order(place)
                code.call("PyObject_SetItem", "i32", [view, self.constant(...), self.copies[place]])
        for number, way_out in enumerate(boundary.exits[:-1]):
            with code.when(self.result_word(0).equals(number)):
                self.leave_by(way_out)
        self.leave_by(boundary.exits[-1])
        entry = code.definition("ptr @entry", "noinline optnone")
        helpers = (
            define(code.declarations)
            for define in (_define_release, _define_is_array, _define_overlap)
        )
        return "\n".join(
            [*helpers, entry.replace(f"i32 {_COUNTED_LATER}", f"i32 {self.most_owned + 1}")]
        )

    # Python objects.

    def object(self, key: Hashable, source: Source) -> Value:
        position, _ = self.objects.setdefault(key, (FIRST_OBJECT + len(self.objects), source))
        return self.words.at(position).load("ptr")

    def constant(self, value: Any) -> Value:
        # Equal dtypes need not be one object, and the cache wants the same text each time.
        return self.object(value if isinstance(value, np.dtype) else id(value), lambda _: value)

    def literal(self, literal: Any) -> Value:
        return self.object(("literal", id(literal)), lambda heap: heap.value(literal))

    def own(self, made: Value) -> Value:
        """A new reference, which is given up when the call ends. Null is an exception."""
        with self.code.when(made.equals(0)):
            self.leave(self.null)
        count, self.most_owned = self.owned_count.get(), self.most_owned + 1
        self.owned.at(count).store(made)
        self.owned_count.set(count + 1)
        return made

    def leave(self, result: Value) -> None:
        given = [self.owned, self.owned_count.get(), result]
        self.code.leave(self.code.call(self.code.symbol("release"), "ptr", given))

    def api(self, name: str, *arguments: Index, gives: str = "ptr") -> Value:
        return self.code.call(name, gives, arguments)

    def referenced(self, value: Value) -> Value:
        self.api("Py_IncRef", value, gives="void")
        return value

    def call(self, function: Any, *arguments: Value) -> Value:
        """Once the kernel has run, only of a function that is written in C."""
        callee, given = self.constant(function), words(self.code, arguments)
        return self.own(self.api("PyObject_Vectorcall", callee, given, len(arguments), self.null))

    # Checks.

    def miss_if(self, condition: Value) -> None:
        with self.code.when(condition):
            self.leave(self.constant(MISS))

    def holder(self, place: b.Named | b.Slot) -> Value:
        return self.object(place, lambda heap: holder_of(place, heap)[0])

    def slot_index(self, place: b.Slot) -> Value:
        index = self.object((place, int), lambda heap: holder_of(place, heap)[1])
        return self.api("PyLong_AsLongLong", index, gives="i64")

    def fetch(self, place: Place) -> Value:
        """A borrowed reference."""
        if place not in self.found:
            match place:
                case b.Argument(index):
                    found = self.code.parameters[1].at(index).load("ptr")
                case b.Named():
                    found = self.holder(place)
                case b.Slot():
                    found = self.api("PyList_GetItem", self.holder(place), self.slot_index(place))
                case b.Stacked(container):
                    found = self.call(b.stacked, self.fetch(container))
                case b.Spare(tensor):
                    found = self.call(spare_of, self.fetch(tensor))
                case b.Item(container, key) if isinstance(
                    self.boundary.expected[container], b.AnyList
                ):
                    found = self.own(self.api("PySequence_GetItem", self.fetch(container), key))
                case b.Item(container, key):
                    form = self.boundary.expected[container]
                    assert isinstance(form, b.AnyContainer)
                    item = self.constant(key) if form.kind is dict else key
                    found = self.api(
                        f"Py{form.kind.__name__.title()}_GetItem", self.fetch(container), item
                    )
            self.found[place] = found
        return self.found[place]

    def check_type(self, value: Value, kind: type) -> None:
        self.miss_if(field(value, "type").differs(self.constant(kind)))

    def check_equal(self, value: Value, wanted: Any) -> None:
        is_equal = self.api(
            "PyObject_RichCompareBool",
            value,
            self.constant(wanted),
            self.code.constant("i32", 2),
            gives="i32",
        )
        self.miss_if(is_equal.differs(1))

    def check(self, value: Value, expectation: b.Expectation) -> None:
        match expectation:
            case b.Exactly(None | bool() | Ref() as wanted):
                self.miss_if(value.differs(self.literal(wanted)))
            case b.Exactly(float(wanted)):
                self.check_type(value, float)
                bits = self.api("PyFloat_AsDouble", value, gives="double").convert("bitcast", "i64")
                self.miss_if(bits.differs(int(np.float64(wanted).view(np.int64))))
            case b.Exactly(wanted):
                self.check_type(value, type(wanted))
                self.check_equal(value, wanted)
            case b.AnyNumber(kind):
                self.check_type(value, kind)
            case b.AnyContainer(kind, keys):
                self.check_type(value, kind)
                self.miss_if(self.api("PyObject_Size", value, gives="i64").differs(len(keys)))
                if kind is dict:
                    self.check_equal(self.own(self.api("PyDict_Keys", value)), list(keys))
            case b.AnyList(shortest):
                self.check_type(value, list)
                self.miss_if(self.api("PyObject_Size", value, gives="i64") < shortest)
            case b.AnyTensor():
                self.check_tensor(value, expectation)

    def check_tensor(self, array: Value, form: b.AnyTensor) -> None:
        code, evaluate, width = self.code, self.evaluate, form.dtype.itemsize
        wanted = (array, self.constant(np.ndarray), self.constant(form.dtype), len(form.shape))
        self.miss_if(code.call(code.symbol("is_array"), "i1", wanted) ^ 1)
        shape, strides, wrong = (
            field(array, "shape"),
            field(array, "strides"),
            code.constant("i1", 0),
        )
        is_empty = code.constant("i1", 0 in form.shape)
        for axis, size in enumerate(form.shape):
            found = shape.at(axis).load()
            if (symbol := sizes.as_symbol(size)) is None:
                wrong |= found.differs(evaluate(size))
            else:
                wrong, is_empty = wrong | (found > int(ANY_EXTENT.high)), is_empty | found.equals(0)
                evaluate.symbols[symbol] = found
        misplaced, gaps = code.constant("i1", 0), dict(form.gaps)
        for axis in reversed(form.order):
            if form.shape[axis] == 1 and not form.checks_every_stride:
                continue
            found, counts = strides.at(axis).load(), code.index(evaluate(form.shape[axis])) > 1
            if axis in gaps:
                step, least_step = found // width, evaluate(gaps[axis])
                misplaced |= counts & (step < least_step)
                (symbol,) = sizes.symbols_in(form.strides[axis])
                evaluate.symbols[symbol] = (counts & (is_empty ^ 1)).select(step, least_step)
            differs = found.differs(evaluate(form.strides[axis]) * width)
            misplaced |= differs if form.checks_every_stride else counts & differs
        if form.excluded:
            is_other, is_own = code.constant("i1", 1), code.constant("i1", 1)
            for axis, other in enumerate(form.excluded, 1):
                found = strides.at(axis).load()
                is_other &= found.equals(evaluate(other) * width)
                is_own &= found.equals(evaluate(form.strides[axis]) * width)
            misplaced |= is_other & (is_own ^ 1)
        self.miss_if(wrong | (misplaced & (is_empty ^ 1)))

    def check_written(self) -> None:
        """What is written must be writable, and share no memory with any other tensor."""
        code, written, tensors = self.code, self.boundary.written, self.boundary.tensors
        if not written:
            return
        if not all(dtypes.is_integral(tensors[place].dtype) for place in written):
            # Only the interpreter keeps a conjugate view in step with its source.
            self.miss_if(
                self.api("PyObject_Size", self.constant(conjugates.LINKS), gives="i64") > 0
            )
        flags, bounds = code.constant("i32", WRITEABLE), list[Index]()
        for place in dict.fromkeys([*written, *tensors]):
            form, array = tensors[place], self.fetch(place)
            flags = flags & field(array, "flags") if place in written else flags
            low = field(array, "data").convert("ptrtoint", "i64")
            high, width = low + form.dtype.itemsize, form.dtype.itemsize
            for size, step in zip(form.shape, form.strides, strict=True):
                reach = self.evaluate((size - 1) * step * width)
                low, high = low + least(reach, 0), high + greatest(reach, 0)
            is_empty = code.index(self.evaluate(math.prod(form.shape))).equals(0)
            bounds += [is_empty.select(0, low), is_empty.select(0, high)]
        overlap = code.call(
            code.symbol("overlap"), "i1", [words(code, bounds), len(written), len(tensors)]
        )
        self.miss_if(flags.equals(0) | overlap)

    # The call.

    def in_memory_order(self, place: Place) -> Value:
        order = self.boundary.tensors[place].order
        return self.call(np.ndarray.transpose, self.fetch(place), self.constant(order))

    def argument(self, place: Place, stride: int | None) -> Value:
        form, value, code = self.boundary.expected[place], self.fetch(place), self.code
        if isinstance(form, b.AnyTensor):
            if stride is not None:
                return code.index(self.evaluate(form.strides[stride]))
            if not form.is_dense:
                value = self.copies[place] = self.call(np.ndarray.copy, self.in_memory_order(place))
            return field(value, "data")
        if isinstance(form, b.AnyList):
            return self.api("PyObject_Size", value, gives="i64")
        assert isinstance(form, b.AnyNumber)
        if form.kind is float:
            return words(code, [self.api("PyFloat_AsDouble", value, gives="double")])
        number = self.api("PyLong_AsLongLong", value, gives="i64")
        if not ANY_INT.within(form.limits):
            self.miss_if((number < int(form.limits.low)) | (number > int(form.limits.high)))
        return number

    def pass_arguments(self) -> None:
        program, slots, symbols = self.program, self.program.table.slots, self.evaluate.symbols
        for key, parameter in zip(
            program.schedule.arguments, self.boundary.parameters, strict=True
        ):
            self.table.at(slots[key]).store(value := self.argument(*parameter))
            if not isinstance(key, Buffer):
                symbols[key] = value
        for symbol in program.schedule.symbols:
            self.table.at(slots[symbol]).store(symbols[symbol])
        kinds = {position: kind for kind, position in self.boundary.results.items()}
        for position, result in enumerate(program.schedule.results):
            if isinstance(result, Field) and result.buffer in slots:
                # A negative size fails a check in the kernel, which says why.
                shape = [greatest(self.evaluate(size), 0) for size in result.shape]
                if (is_huge := self.evaluate.may_be_huge(result.size)) is not None:
                    self.miss_if(is_huge)
                kind = kinds[position]  # the kernel sees a complex tensor as its parts
                assert kind.dtype is not None
                self.allocated[position] = array = self.new_array(kind.dtype, shape[: kind.rank])
                self.table.at(slots[result.buffer]).store(field(array, "data"))
        self.table.at(SHARE).store(self.words.at(POOL).load())

    def run(self) -> None:
        code, arena = self.code, self.words.at(ARENA).load("ptr")
        given = [self.table, arena, self.words.at(CONSTANTS).load("ptr")]
        thread = self.api("PyEval_SaveThread")
        status = code.call(code.symbol("kernel"), "i64", given)
        self.api("PyEval_RestoreThread", thread, gives="void")
        with code.when(status.differs(0)):
            is_ours = status < FIRST_FAILURE
            for number, failure in enumerate(self.program.failures, FIRST_FAILURE):
                is_ours = is_ours | status.equals(number) if failure.is_guess else is_ours
            stopped = is_ours.select(status, RAISED)
            earlier = arena.at(STOPPED).load()  # a want of room is not to be forgotten
            arena.at(STOPPED).store(earlier.equals(NO_ROOM).select(earlier, stopped))
            wanted = greatest(arena.at(WANTED).load(), arena.at(NEEDED).load())
            arena.at(WANTED).store(wanted)
            self.leave(self.constant(MISS))

    # Results.

    def result_word(self, position: int, offset: int = 0, element: str = "i64") -> Value:
        return self.table.at(self.program.table.results[position] + offset).load(element)

    def count(self, count: b.Count) -> Index:
        return count if isinstance(count, int) else self.result_word(self.boundary.results[count])

    def new_array(
        self, dtype: DType, shape: Sequence[Index], view: Sequence[Value] | None = None
    ) -> Value:
        """`view` is the strides, the address and the flags of one that has no memory of its own."""
        code = self.code
        descriptor = self.referenced(self.constant(dtype))
        head = [
            self.constant(np.ndarray),
            descriptor,
            code.constant("i32", len(shape)),
            words(code, shape),
        ]
        rest = view or [self.null, self.null, code.constant("i32", 0)]
        return self.own(self.api("PyArray_NewFromDescr", *head, *rest, self.null))

    def leave_by(self, way_out: b.Exit) -> None:
        """Everything is made before anything is stored, which may free what the call found."""
        found, made = dict(self.found), dict[Output, Value]()
        returned = [self.output(output, made) for output in way_out.returned]
        result = returned[0] if len(returned) == 1 else self.container(tuple, (), returned)
        assigned = {place: self.output(output, made) for place, output in way_out.assigned.items()}
        refills = {self.fetch(p): (self.output(x, made), x) for p, x in way_out.refilled.items()}
        edits = {
            self.fetch(p): (x.dropped, self.output(x.appended, made))
            for p, x in way_out.edited.items()
        }
        for target, (dropped, appended) in edits.items():
            end = int(ANY_INT.high)
            self.api("PyList_SetSlice", target, end, end, appended, gives="i32")
            self.api("PyList_SetSlice", target, 0, dropped, self.null, gives="i32")
        for target in refills:
            self.own(self.referenced(target))
        for place, value in assigned.items():
            self.api(
                "PyList_SetItem",
                self.holder(place),
                self.slot_index(place),
                self.referenced(value),
                gives="i32",
            )
        for target, (contents, output) in refills.items():
            if isinstance(output, b.NewContainer) and output.kind is dict:
                self.api("PyDict_Clear", target, gives="void")
                self.api("PyDict_Update", target, contents, gives="i32")
            else:
                self.api("PyList_SetSlice", target, 0, int(ANY_INT.high), contents, gives="i32")
        self.leave(result if returned else self.constant(None))
        self.found = found

    def output(self, output: Output, made: dict[Output, Value]) -> Value:
        """A reference that lasts until the call ends."""
        if output not in made:
            made[output] = self._output(output, made)
        return made[output]

    def _output(self, output: Output, made: dict[Output, Value]) -> Value:
        code = self.code
        match output:
            case b.Given(place):
                return self.own(self.referenced(self.fetch(place)))
            case b.Fixed(literal):
                return self.literal(literal)
            case b.NewNumber(kind, result) if kind is float:
                number = self.result_word(self.boundary.results[result], element="ptr").load(
                    "double"
                )
                return self.own(self.api("PyFloat_FromDouble", number))
            case b.NewNumber(kind, result):
                integer = self.own(self.api("PyLong_FromLongLong", self.count(result)))
                return integer if kind is int else self.call(bool, integer)
            case b.NewTensor(result):
                return self.tensor(result)
            case b.NewView(base):
                return self.view(output, self.output(base, made))
            case b.NewContainer(kind, keys, items):
                return self.container(kind, keys, [self.output(item, made) for item in items])
            case b.Unstacked(stack, holds_numbers):
                return self.call(
                    methodcaller("tolist") if holds_numbers else list, self.output(stack, made)
                )
            case b.Spliced(base, part, tail):
                front = self.call(itemgetter(part), self.output(base, made))
                return self.call(concat, front, self.output(tail, made))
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
        array, size = self.new_array(result.dtype, shape), self.code.index(result.dtype.itemsize)
        for extent in shape:
            size *= extent
        places = [field(array, "data"), self.result_word(position, element="ptr")]
        self.api("llvm.memcpy.p0.p0.i64", *places, size, self.code.constant("i1", 0), gives="void")
        return array

    def view(self, output: b.NewView, base: Value) -> Value:
        width = output.dtype.itemsize
        steps = words(self.code, [self.count(step) * width for step in output.strides])
        start = field(base, "data").at(self.count(output.offset) * width, "i8")
        place = [steps, start, field(base, "flags") & WRITEABLE]
        array = self.new_array(output.dtype, [*map(self.count, output.shape)], place)
        self.api("PyArray_SetBaseObject", array, self.referenced(base), gives="i32")
        return array

    def container(self, kind: type, keys: Sequence[Any], items: Sequence[Value]) -> Value:
        if kind is dict:
            made = self.own(self.api("PyDict_New"))
            for key, item in zip(keys, items, strict=True):
                self.api("PyDict_SetItem", made, self.constant(key), item, gives="i32")
            return made
        name = f"Py{kind.__name__.title()}"
        made = self.own(self.api(f"{name}_New", len(items)))
        for position, item in enumerate(items):
            self.api(f"{name}_SetItem", made, position, self.referenced(item), gives="i32")
        return made


def _define_release(declarations: set[str]) -> str:
    """`@release(references, count, result)` gives a new reference to the result."""
    code = Builder(declarations, "ptr", "i64", "ptr")
    references, count, result = code.parameters
    code.call("Py_IncRef", "void", [result])
    for position in code.range(0, count):
        code.call("Py_DecRef", "void", [references.at(position).load("ptr")])
    code.leave(result)
    return code.definition("internal ptr @release", "noinline")


def _define_is_array(declarations: set[str]) -> str:
    """`@is_array(value, ndarray, dtype, rank)`. It must be aligned too."""
    code = Builder(declarations, "ptr", "ptr", "ptr", "i64")
    value, ndarray, dtype, rank = code.parameters
    no = code.constant("i1", 0)
    with code.when(field(value, "type").differs(ndarray)):
        code.leave(no)
    with code.when(field(value, "dtype").differs(dtype)):  # as after unpickling
        is_alike = code.call("PyArray_EquivTypes", "i8", [field(value, "dtype"), dtype])
        with code.when(is_alike.equals(0)):
            code.leave(no)
    is_aligned = (field(value, "flags") & ALIGNED).differs(0)
    code.leave(is_aligned & field(value, "rank").convert("sext", "i64").equals(rank))
    return code.definition("internal i1 @is_array", "noinline")


def _define_overlap(declarations: set[str]) -> str:
    """`@overlap(bounds, written, count)`: whether one of the first spans meets any other."""
    code = Builder(declarations, "ptr", "i64", "i64")
    bounds, written, count = code.parameters
    for first in code.range(0, written):
        low, high = bounds.at(first * 2).load(), bounds.at(first * 2 + 1).load()
        for other in code.range(first + 1, count):
            meets = (bounds.at(other * 2).load() < high) & (low < bounds.at(other * 2 + 1).load())
            with code.when(meets):
                code.leave(code.constant("i1", 1))
    code.leave(code.constant("i1", 0))
    return code.definition("internal i1 @overlap", "noinline")
