"""The part of a kernel's entry that finds out whether a call is one for it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from verglas.dialects.literals import Ref
from verglas.lowering import boundary as b
from verglas.lowering.llvm.builder import Builder, Index, Value, greatest, least
from verglas.lowering.llvm.sequence import Evaluator
from verglas.operators import conjugates, dtypes, sizes
from verglas.operators.facts import ANY_EXTENT
from verglas.runtime.hosting import UNFIT
from verglas.runtime.native.cpython import ALIGNED, WRITEABLE, field, words
from verglas.runtime.native.objects import Objects


class Checks:
    """They leave the sizes and strides that they find with the evaluator."""

    def __init__(self, objects: Objects, evaluate: Evaluator) -> None:
        self.objects, self.evaluate = objects, evaluate
        self.code, self.boundary = objects.code, objects.boundary

    def write(self) -> None:
        fetch = self.objects.fetch
        for place, expectation in self.boundary.expected.items():
            self.check(fetch(place), expectation)
        for (first, second), is_same in self.boundary.identities.items():
            self.miss_if(fetch(first).compare("ne" if is_same else "eq", fetch(second)))
        self.check_written()

    def miss_if(self, condition: Value) -> None:
        with self.code.when(condition):
            self.objects.leave(self.objects.constant(UNFIT))

    def check_type(self, value: Value, kind: type) -> None:
        self.miss_if(field(value, "type").differs(self.objects.constant(kind)))

    def check_equal(self, value: Value, wanted: Any) -> None:
        is_equal = self.objects.api(
            "PyObject_RichCompareBool",
            value,
            self.objects.constant(wanted),
            self.code.constant("i32", 2),
            gives="i32",
        )
        self.miss_if(is_equal.differs(1))

    def check(self, value: Value, expectation: b.Expectation) -> None:
        match expectation:
            case b.Exactly(None | bool() | Ref() as wanted):
                self.miss_if(value.differs(self.objects.literal(wanted)))
            case b.Exactly(float(wanted)):
                self.check_type(value, float)
                bits = self.objects.api("PyFloat_AsDouble", value, gives="double").convert(
                    "bitcast", "i64"
                )
                self.miss_if(bits.differs(int(np.float64(wanted).view(np.int64))))
            case b.Exactly(wanted):
                self.check_type(value, type(wanted))
                self.check_equal(value, wanted)
            case b.AnyNumber(kind):
                self.check_type(value, kind)
            case b.AnyContainer(kind, keys):
                self.check_type(value, kind)
                self.miss_if(
                    self.objects.api("PyObject_Size", value, gives="i64").differs(len(keys))
                )
                if kind is dict:
                    self.check_equal(
                        self.objects.own(self.objects.api("PyDict_Keys", value)), list(keys)
                    )
            case b.AnyList(shortest):
                self.check_type(value, list)
                self.miss_if(self.objects.api("PyObject_Size", value, gives="i64") < shortest)
            case b.AnyTensor():
                self.check_tensor(value, expectation)

    def check_tensor(self, array: Value, form: b.AnyTensor) -> None:
        code, evaluate, width = self.code, self.evaluate, form.dtype.itemsize
        wanted = (
            array,
            self.objects.constant(np.ndarray),
            self.objects.constant(form.dtype),
            len(form.shape),
        )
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
            second, last = (strides.at(axis).load() for axis in (1, len(form.shape) - 1))
            misplaced |= (is_other & (is_own ^ 1)) | ((second > 0) & (last > second))
        self.miss_if(wrong | (misplaced & (is_empty ^ 1)))

    def check_written(self) -> None:
        """What is written must be writable, and share no memory with any other tensor."""
        code, written, tensors = self.code, self.boundary.written, self.boundary.tensors
        if not written:
            return
        if not all(dtypes.is_integral(tensors[place].dtype) for place in written):
            # Only the interpreter keeps a conjugate view in step with its source.
            self.miss_if(
                self.objects.api(
                    "PyObject_Size", self.objects.constant(conjugates.LINKS), gives="i64"
                )
                > 0
            )
        flags, bounds = code.constant("i32", WRITEABLE), list[Index]()
        for place in dict.fromkeys([*written, *tensors]):
            form, array = tensors[place], self.objects.fetch(place)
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


def define_is_array(declarations: set[str]) -> str:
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


def define_overlap(declarations: set[str]) -> str:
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
