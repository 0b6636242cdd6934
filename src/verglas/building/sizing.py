"""Finds out how large a stream must be where data or state decide it, by running the examples."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError
from verglas.lowering.library.interface import Function, Status
from verglas.lowering.library.library import Example, Library
from verglas.lowering.library.stream import HELD
from verglas.lowering.llvm.arena import aligned
from verglas.lowering.llvm.packing import aligned_empty
from verglas.operators.dtypes import UINT8, Array
from verglas.runtime.native.jit import Loaded, host_target, loadable, target_machine

_FEWEST_CALLS, _MOST_CALLS = 4, 4096
_EFFORT = 2**32
"""The bytes of weights and stream that all calls of one method may go through."""
_LARGEST = 2**34
_NUMBERS: dict[type, Any] = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}


def measured_size(library: Library, examples: Mapping[str, Example]) -> int:
    """Enough for good if the need levels off, as that of a window does, and else for a start."""
    trial = _Trial(library, examples)
    return max(map(trial.need, examples))


class _Trial:
    def __init__(self, library: Library, examples: Mapping[str, Example]) -> None:
        self.library, self.examples = library, examples
        host = host_target()
        machine = target_machine(host)
        content = loadable(library.text(host, 0), machine)
        self.code = Loaded(bytes(library.weights.filled(content)), machine)
        self.stream: Array = np.empty(0, UINT8)

    def function(self, name: str) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(ctypes.c_int)(self.code.address(name))

    def set_up(self, how: str) -> None:
        function = self.function(f"{self.library.interface.prefix}_{how}")
        status = function(_pointer(self.stream), ctypes.c_size_t(self.stream.size))
        assert status == Status.OK

    def move(self, source: Array, size: int) -> None:
        if size > _LARGEST:
            raise UnsupportedError(f"the example inputs need more than {_LARGEST >> 30} GB")
        self.stream = aligned_empty(size, UINT8)
        # The scratch is left out, so that its pages are never touched.
        held = int(source.view(np.int64)[HELD])
        for part in (
            slice(self.library.layout.room + held),
            slice(source.size - held, source.size),
        ):
            self.stream[part] = source[part]
        self.set_up("resize")

    def call(self, method: str) -> bool:
        """Gives whether it succeeded, once it had room."""
        function = self.library.interface.functions[method]
        arguments = _arguments(function, self.examples[method])
        while True:
            status = self.function(function.name)(_pointer(self.stream), *arguments)
            if status != Status.NO_ROOM:
                return status == Status.OK
            self.move(self.stream, aligned(self.stream.size * 9 // 8))

    def need(self, method: str) -> int:
        """When this method is called again and again, and any other follows."""
        layout = self.library.layout
        self.stream = aligned_empty(layout.room + layout.first_held, UINT8)
        self.set_up("init")
        needs, effort = list[int](), 0
        for count in range(1, _MOST_CALLS + 1):
            has_failed = not self.call(method)
            effort += self.stream.size + self.library.weights.size
            if not layout.state:
                return self.stream.size
            if has_failed or count.bit_count() == 1:
                for other in self.examples:
                    before = self.stream.copy()
                    self.call(other)
                    self.move(before, self.stream.size)
                needs.append(self.stream.size)
                if has_failed or (count >= _FEWEST_CALLS and 2 * effort > _EFFORT):
                    break
        return needs[-1] if has_failed or needs[-1] == needs[-2] else needs[2]


def _pointer(array: Array) -> ctypes.c_void_p:
    """It keeps the array alive."""
    return array.ctypes.data_as(ctypes.c_void_p)


def _arguments(function: Function, example: Example) -> list[Any]:
    words: list[Any] = []
    for passed, value in zip(function.arguments, example, strict=True):
        if passed.form.number:
            words.append(_NUMBERS[passed.form.number](value))
            continue
        words.append(_pointer(np.array(value, order="C")))
        words += [ctypes.c_int64(np.shape(value)[axis]) for axis in passed.axes]
    for result in function.results:
        shape = [size or 0 for size in result.form.shape]
        places = [np.empty(1, np.int64) for _ in range(1 + len(result.axes))]
        words += map(_pointer, places if result.axes else [np.empty(shape, result.form.dtype)])
    return words
