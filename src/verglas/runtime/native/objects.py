"""How a kernel's entry finds, makes and gives up Python objects."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from verglas.lowering import boundary as b
from verglas.lowering.boundary import Boundary, Place
from verglas.lowering.llvm.builder import Builder, Index, Value
from verglas.operators.dtypes import DType
from verglas.operators.storage import spare_of
from verglas.runtime.hosting import holder_of
from verglas.runtime.native.cpython import field, words
from verglas.state.heap import Heap

ARENA, CONSTANTS, POOL, FIRST_OBJECT = range(4)
"""Of the words that the builtin is bound to. Addresses of Python objects follow."""
_COUNTED_LATER = 1 << 40

Source = Callable[[Heap], Any]


class Objects:
    """`sources` says how to find each object that the code refers to."""

    def __init__(self, code: Builder, boundary: Boundary) -> None:
        self.code, self.boundary = code, boundary
        self.sources: dict[Hashable, tuple[int, Source]] = {}
        self.words, self.null = field(code.parameters[0], "data"), code.constant("ptr", 0)
        self.found: dict[Place, Value] = {}
        self.owned, self.owned_count = code.stack(_COUNTED_LATER), code.variable(0)
        self.most_owned = 0

    def with_room(self, definition: str) -> str:
        """The function's text, once it is known how many references it may own."""
        return definition.replace(f"i32 {_COUNTED_LATER}", f"i32 {self.most_owned + 1}")

    def object(self, key: Hashable, source: Source) -> Value:
        position, _ = self.sources.setdefault(key, (FIRST_OBJECT + len(self.sources), source))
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


def define_release(declarations: set[str]) -> str:
    """`@release(references, count, result)` gives a new reference to the result."""
    code = Builder(declarations, "ptr", "i64", "ptr")
    references, count, result = code.parameters
    code.call("Py_IncRef", "void", [result])
    for position in code.range(0, count):
        code.call("Py_DecRef", "void", [references.at(position).load("ptr")])
    code.leave(result)
    return code.definition("internal ptr @release", "noinline")
