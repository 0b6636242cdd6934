"""The code by which CPython calls a kernel, as a builtin function with `METH_FASTCALL`.

It does all that a boundary asks for without returning to Python, so no signal cuts a call in two.
"""

from __future__ import annotations

import numpy as np

from verglas.lowering import boundary as b
from verglas.lowering.boundary import Boundary, Place
from verglas.lowering.llvm.builder import Builder, Value, greatest
from verglas.lowering.llvm.fields import Buffer, Field
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.sequence import FIRST_FAILURE, NO_ROOM, SHARE, Evaluator
from verglas.operators.facts import ANY_INT
from verglas.runtime.hosting import CRAMPED, RAISES, UNFIT
from verglas.runtime.native.checks import Checks, define_is_array, define_overlap
from verglas.runtime.native.cpython import field, words
from verglas.runtime.native.objects import ARENA, CONSTANTS, POOL, Objects, define_release
from verglas.runtime.native.results import Results


class Entry:
    """Writes `@entry`."""

    def __init__(self, program: Program, boundary: Boundary) -> None:
        self.program, self.boundary = program, boundary
        self.code = code = Builder(program.declarations, "ptr", "ptr", "i64")
        self.objects, self.evaluate = Objects(code, boundary), Evaluator(code)
        self.table = code.stack(program.table.length)
        self.checks = Checks(self.objects, self.evaluate)
        self.results = Results(self.objects, program, self.table)
        self.copies: dict[Place, Value] = {}

    def text(self) -> str:
        code, objects = self.code, self.objects
        self.checks.write()
        self.pass_arguments()
        self.run()
        for place in self.boundary.written:
            if place in self.copies:
                given = self.in_memory_order(place), objects.constant(...), self.copies[place]
                objects.api("PyObject_SetItem", *given, gives="i32")
        self.results.write()
        entry = objects.with_room(code.definition("ptr @entry", "noinline optnone"))
        helpers = (define_release, define_is_array, define_overlap)
        return "\n".join([*(define(code.declarations) for define in helpers), entry])

    def in_memory_order(self, place: Place) -> Value:
        order = self.boundary.tensors[place].order
        return self.objects.call(
            np.ndarray.transpose, self.objects.fetch(place), self.objects.constant(order)
        )

    def argument(self, place: Place, stride: int | None) -> Value:
        form, value, code = self.boundary.expected[place], self.objects.fetch(place), self.code
        if isinstance(form, b.AnyTensor):
            if stride is not None:
                return code.index(self.evaluate(form.strides[stride]))
            if not form.is_dense:
                value = self.copies[place] = self.objects.call(
                    np.ndarray.copy, self.in_memory_order(place)
                )
            return field(value, "data")
        if isinstance(form, b.AnyList):
            return self.objects.api("PyObject_Size", value, gives="i64")
        assert isinstance(form, b.AnyNumber)
        if form.kind is float:
            return words(code, [self.objects.api("PyFloat_AsDouble", value, gives="double")])
        number = self.objects.api("PyLong_AsLongLong", value, gives="i64")
        if not ANY_INT.within(form.limits):
            self.checks.miss_if((number < int(form.limits.low)) | (number > int(form.limits.high)))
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
                    self.checks.miss_if(is_huge)
                kind = kinds[position]  # the kernel sees a complex tensor as its parts
                assert kind.dtype is not None
                self.results.allocated[position] = array = self.objects.new_array(
                    kind.dtype, shape[: kind.rank]
                )
                self.table.at(slots[result.buffer]).store(field(array, "data"))
        self.table.at(SHARE).store(self.objects.words.at(POOL).load())

    def run(self) -> None:
        code, arena = self.code, self.objects.words.at(ARENA).load("ptr")
        constant = self.objects.constant
        given = [self.table, arena, self.objects.words.at(CONSTANTS).load("ptr")]
        thread = self.objects.api("PyEval_SaveThread")
        status = code.call(code.symbol("kernel"), "i64", given)
        self.objects.api("PyEval_RestoreThread", thread, gives="void")
        with code.when(status.differs(0)):
            miss = status.equals(NO_ROOM).select(constant(CRAMPED), constant(RAISES))
            for number, failure in enumerate(self.program.failures, FIRST_FAILURE):
                miss = (
                    status.equals(number).select(constant(UNFIT), miss)
                    if failure.is_guess
                    else miss
                )
            self.objects.leave(miss)
