"""A method as a builtin function, which tries its versions without running any Python.

A kernel's weights push the interpreter out of the caches, so each Python frame around it costs a
small model several percent.
"""

from __future__ import annotations

from _thread import RLock
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from functools import cache
from typing import Any, NoReturn

import numpy as np

from verglas import forks
from verglas.lowering.llvm.builder import Builder, Index, Value
from verglas.operators import dtypes
from verglas.runtime.hosting import UNFIT, Miss
from verglas.runtime.native.cpython import TAKES_KEYWORDS, Method, field
from verglas.runtime.native.jit import Library, host_target

_MOST_PASSED = 32
_LOADING = forks.new_lock()
"""A second library, made by another thread, would be freed while its code is in use."""


class _Word(IntEnum):
    """Of those that the builtin is bound to."""

    COUNT, PASSED, ORDER = 0, auto(), auto()
    METHOD, VERSIONS, ACQUIRE, RELEASE, RESUME = auto(), auto(), auto(), auto(), auto()
    FAIL, MISS, UNFIT, ARRAY, INT = auto(), auto(), auto(), auto(), auto()
    DTYPES, FIRST_TYPE = auto(), auto()


def shortcut(
    versions: list[Callable[..., Any]],
    lock: RLock,
    order: Sequence[int],
    method: Callable[..., Any],
    types: Sequence[type],
    resume: Callable[..., Any],
    fail: Callable[..., NoReturn],
) -> Callable[..., Any]:
    """Leaves a call to `method` unless its arguments need no converting.

    `order` is the positions of the arguments that the versions take. `resume` gets a miss and
    `fail` an exception, each followed by the arguments.
    """
    if max(len(order), len(types)) > _MOST_PASSED:
        return method
    objects = [np.array(order, np.int64), method, versions, lock.acquire, lock.release, resume]
    objects += [fail, Miss, UNFIT, np.ndarray, int, dtypes.CODES, *types]
    with _LOADING:
        address = _library().address("shortcut")
    # `inspect` reads a builtin's signature from the head of its docstring.
    doc = f"{method.__name__}(*args, **kwargs)\n--\n\n{method.__doc__}"
    builtin = Method.at(address, method.__name__, doc, TAKES_KEYWORDS)
    return builtin.bound_to([len(types), len(order)], objects)


@cache
def _library() -> Library:
    declarations = set[str]()
    definition = _Writer(declarations).text()
    return Library("\n".join([*sorted(declarations), definition]), host_target())


class _Writer:
    def __init__(self, declarations: set[str]) -> None:
        self.code = code = Builder(declarations, "ptr", "ptr", "i64", "ptr")
        owner, self.arguments, self.count, self.keywords = code.parameters
        self.words, self.null = field(owner, "data"), code.constant("ptr", 0)

    def object(self, word: _Word) -> Value:
        return self.words.at(word.value).load("ptr")

    def call(self, callee: Value, arguments: Value, count: Index) -> Value:
        given = [callee, arguments, count, self.keywords]
        return self.code.call("PyObject_Vectorcall", "ptr", given)

    def call_after(self, callee: _Word, first: Value) -> Value:
        """With one more argument before those of the call."""
        given = self.code.stack(_MOST_PASSED + 1)
        given.store(first)
        for position in self.code.range(0, self.count):
            given.at(position + 1).store(self.arguments.at(position).load("ptr"))
        return self.call(self.object(callee), given, self.count + 1)

    def defer_if(self, condition: Value) -> None:
        with self.code.when(condition):
            self.code.leave(self.call(self.object(_Word.METHOD), self.arguments, self.count))

    def locking(self, word: _Word) -> None:
        done = self.code.call("PyObject_CallNoArgs", "ptr", [self.object(word)])
        with self.code.when(done.equals(0)):
            self.code.leave(self.null)
        self.code.call("Py_DecRef", "void", [done])

    def text(self) -> str:
        code, versions = self.code, self.object(_Word.VERSIONS)
        self.defer_if(self.keywords.differs(0) | self.count.differs(self.words.load()))
        for position in code.range(0, self.count):
            wanted = self.words.at(position + _Word.FIRST_TYPE.value).load("ptr")
            self.check(self.arguments.at(position).load("ptr"), wanted)
        passed, count = code.stack(_MOST_PASSED), self.words.at(_Word.PASSED.value).load()
        for position in code.range(0, count):
            source = field(self.object(_Word.ORDER), "data").at(position).load()
            passed.at(position).store(self.arguments.at(source).load("ptr"))
        self.locking(_Word.ACQUIRE)
        for position in code.range(0, code.call("PyList_Size", "i64", [versions])):
            result = self.call(
                code.call("PyList_GetItem", "ptr", [versions, position]), passed, count
            )
            with code.when(result.differs(self.object(_Word.UNFIT))):
                self.fail_unless(result)
                with code.when(field(result, "type").equals(self.object(_Word.MISS))):
                    code.call("Py_DecRef", "void", [result])  # its class holds it
                    self.resume(result)
                self.finish(result)
            code.call("Py_DecRef", "void", [result])
        self.resume(self.object(_Word.UNFIT))
        return code.definition("ptr @shortcut")

    def resume(self, miss: Value) -> None:
        result = self.call_after(_Word.RESUME, miss)
        self.fail_unless(result)
        self.finish(result)

    def finish(self, result: Value) -> None:
        self.locking(_Word.RELEASE)
        self.code.leave(result)

    def fail_unless(self, result: Value) -> None:
        with self.code.when(result.equals(0)):
            self.fail()

    def check(self, argument: Value, wanted: Value) -> None:
        """That it needs no converting. A version checks only what it looks at."""
        code = self.code
        self.defer_if(field(argument, "type").differs(wanted))
        with code.when(wanted.equals(self.object(_Word.ARRAY))):
            given = [self.object(_Word.DTYPES), field(argument, "dtype")]
            self.defer_if(code.call("PyDict_Contains", "i32", given).differs(1))
        with code.when(wanted.equals(self.object(_Word.INT))):
            overflow = code.stack(1, "i32")
            code.call("PyLong_AsLongLongAndOverflow", "i64", [argument, overflow])
            self.defer_if(overflow.load("i32").differs(0))

    def fail(self) -> None:
        code = self.code
        parts = [code.stack(1) for _ in ("type", "value", "traceback")]
        code.call("PyErr_Fetch", "void", parts)
        code.call("PyErr_NormalizeException", "void", parts)
        _, error, traceback = (part.load("ptr") for part in parts)
        with code.when(traceback.differs(0)):
            code.call("PyException_SetTraceback", "i32", [error, traceback])
        self.locking(_Word.RELEASE)
        self.call_after(_Word.FAIL, error)
        for part in parts:
            code.call("Py_DecRef", "void", [part.load("ptr")])
        code.leave(self.null)
