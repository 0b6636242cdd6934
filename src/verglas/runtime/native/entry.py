"""The code by which CPython calls a kernel, as a builtin function with `METH_FASTCALL`."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from verglas.lowering.llvm.builder import Builder, Value
from verglas.lowering.llvm.fields import Buffer
from verglas.lowering.llvm.program import Program

STATUS, CAPACITY, NEEDED, NDARRAY, EMPTY, FIRST_DTYPE = range(6)
"""Slots of `@state`: the last status, the arena's size and the size it needs, numpy's array type
and `PyArray_Empty`, and the dtype of each result."""

# Offsets in the structs of numpy's and CPython's stable interfaces.
_DATA = object.__basicsize__
_TYPE = _DATA - 8
_FLAGS = _DATA + 48
_CONTIGUOUS_AND_ALIGNED = 0x101
_EMPTY_IN_API = 184
_METH_FASTCALL = 0x80


def define_entry(program: Program) -> str:
    """`@entry`, with its `@table` and `@state`.

    It passes the call on to its `self` if an argument or the arena does not suit, or on a status.
    """
    schedule = program.schedule
    code = Builder(program.declarations, "ptr", "ptr", "i64")
    owner, arguments, count = code.parameters
    table, state = code.symbol("table"), code.symbol("state")
    null = code.constant("ptr", 0)

    def delegate() -> Value:
        return code.call("PyObject_Vectorcall", "ptr", [owner, arguments, count, null])

    with code.when(count.differs(len(schedule.arguments))):
        code.leave(delegate())
    tensors = [i for i, key in enumerate(schedule.arguments) if isinstance(key, Buffer)]
    foreign = code.constant("i1", 0)
    for position in tensors:
        type_ = arguments.at(position).load("ptr").at(_TYPE, "i8").load()
        foreign |= type_.differs(state.at(NDARRAY).load())
    with code.when(foreign):
        code.leave(delegate())
    flags = code.constant("i32", _CONTIGUOUS_AND_ALIGNED)
    for position, key in enumerate(schedule.arguments):
        argument = arguments.at(position).load("ptr")
        if isinstance(key, Buffer):
            flags &= argument.at(_FLAGS, "i8").load("i32")
            value = argument.at(_DATA, "i8").load("ptr")
        else:
            value = code.call("PyLong_AsLongLong", "i64", [argument])
        table.at(program.slots[key]).store(value)
    evaluate = program.evaluator(table)
    needed = program.arena.offsets(evaluate)[-1]
    state.at(NEEDED).store(needed)
    with code.when(flags.differs(_CONTIGUOUS_AND_ALIGNED) | (state.at(CAPACITY).load() < needed)):
        code.leave(delegate())

    results = code.call("PyTuple_New", "ptr", [len(schedule.results)])
    with code.when(results.equals(0)):
        code.leave(null)

    dimensions = code.stack(max(len(shape) for _, shape in schedule.results) + 1)
    for position, (buffer, shape) in enumerate(schedule.results):
        for axis, size in enumerate(shape):
            dimensions.at(axis).store(evaluate(size))
        dtype = state.at(FIRST_DTYPE + position).load("ptr")
        code.call("Py_IncRef", "void", [dtype])
        rank, c_order = code.constant("i32", len(shape)), code.constant("i32", 0)
        array = code.call(state.at(EMPTY).load("ptr"), "ptr", [rank, dimensions, dtype, c_order])
        with code.when(array.equals(0)):
            code.call("Py_DecRef", "void", [results])
            code.leave(null)
        code.call("PyTuple_SetItem", "i32", [results, position, array])
        table.at(program.slots[buffer]).store(array.at(_DATA, "i8").load("ptr"))

    thread = code.call("PyEval_SaveThread", "ptr", [])
    status = code.call(code.symbol("kernel"), "i64", [table])
    code.call("PyEval_RestoreThread", "void", [thread])
    state.at(STATUS).store(status)
    with code.when(status.differs(0)):
        code.call("Py_DecRef", "void", [results])
        code.leave(delegate())
    code.leave(results)
    table_slots, state_slots = slot_counts(program)
    return (
        f"@table = dso_local global [{table_slots} x i64] zeroinitializer\n"
        f"@state = dso_local global [{state_slots} x i64] zeroinitializer\n\n"
        + code.definition("ptr @entry", "noinline optnone")
    )


def slot_counts(program: Program) -> tuple[int, int]:
    return max(program.slots.values()) + 1, FIRST_DTYPE + len(program.schedule.results)


@cache
def array_allocator() -> int:
    """The address of `PyArray_Empty`."""
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
    )
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    address: int = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)[
        _EMPTY_IN_API
    ]
    return address


class Method(ctypes.Structure):
    """A `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )

    @staticmethod
    @cache
    def at(address: int) -> Method:
        """Never freed: a builtin reads it as it dies, which may be after its owner was cleared."""
        method = Method(b"kernel", address, _METH_FASTCALL, None)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))
        return method

    def bound_to(self, owner: object) -> Callable[..., Any]:
        """The builtin function. It keeps the owner alive."""
        function: Callable[..., Any] = _new_function(ctypes.addressof(self), owner, None)
        return function


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
