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

from verglas.lowering.llvm.builder import Builder, Index, Value
from verglas.operators import dtypes
from verglas.runtime.hosting import MISS
from verglas.runtime.native.cpython import TAKES_KEYWORDS, Method, field
from verglas.runtime.native.jit import Library, host_target

_MOST_PASSED = 32


class _Word(IntEnum):
    """Of those that the builtin is bound to."""

    COUNT, PASSED, ORDER = 0, auto(), auto()
    METHOD, VERSIONS, ACQUIRE, RELEASE, FAIL = auto(), auto(), auto(), auto(), auto()
    MISS, ARRAY, INT, DTYPES, FIRST_TYPE = auto(), auto(), auto(), auto(), auto()


def shortcut(
    versions: list[Callable[..., Any]],
    lock: RLock,
    order: Sequence[int],
    method: Callable[..., Any],
    types: Sequence[type],
    fail: Callable[[BaseException], NoReturn],
) -> Callable[..., Any]:
    """Leaves a call to `method` unless its arguments need no converting and a version takes it.

    `order` is the positions of the arguments that the versions take.
    """
    if len(order) > _MOST_PASSED:
        return method
    objects = [np.array(order, np.int64), method, versions, lock.acquire, lock.release, fail]
    objects += [MISS, np.ndarray, int, dtypes.CODES, *types]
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

    def defer(self) -> None:
        self.code.leave(self.call(self.object(_Word.METHOD), self.arguments, self.count))

    def defer_if(self, condition: Value) -> None:
        with self.code.when(condition):
            self.defer()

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
            with code.when(result.equals(0)):
                self.fail()
            with code.when(result.differs(self.object(_Word.MISS))):
                self.locking(_Word.RELEASE)
                code.leave(result)
            code.call("Py_DecRef", "void", [result])
        self.locking(_Word.RELEASE)
        self.defer()
        return code.definition("ptr @shortcut")

    def check(self, argument: Value, wanted: Value) -> None:
        """As `fits_as_it_is`. A version checks only what it looks at."""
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
        self.locking(_Word.RELEASE)
        self.call(self.object(_Word.FAIL), parts[1], 1)
        for part in parts:
            code.call("Py_DecRef", "void", [part.load("ptr")])
        code.leave(self.null)
