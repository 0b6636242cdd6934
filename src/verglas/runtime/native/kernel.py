"""A compiled kernel: its code, its memory, and the slow paths of a call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

import numpy as np
from xdsl.dialects import func

from verglas.errors import ProgramError
from verglas.lowering.llvm import program as slots
from verglas.lowering.llvm.packing import aligned_empty
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import Target
from verglas.operators.dtypes import UINT8, Array
from verglas.runtime.native import entry, pool
from verglas.runtime.native.cores import usable_cores
from verglas.runtime.native.jit import Library, host_target

Runner = Callable[..., tuple[Array, ...]]


def compile_kernel(
    kernel: func.FuncOp, threads: int | None, target: Target | None = None
) -> Runner:
    """A builtin function from the kernel's arguments to a tuple of new arrays.

    It trusts their types, shapes and dtypes, and must not be called from two threads at once.
    """
    return _Kernel(kernel, target or host_target(), threads or usable_cores()).function()


class _Kernel:
    def __init__(self, kernel: func.FuncOp, target: Target, threads: int) -> None:
        program = Program(kernel, target, threads)
        self.library = Library(program.text(entry.define_entry(program)), target)
        self.method = entry.Method.at(self.library.address("entry"))
        self.table, self.state = (
            (ctypes.c_int64 * count).from_address(self.library.address(name))
            for name, count in zip(("table", "state"), entry.slot_counts(program), strict=True)
        )
        self.are_tensors = [not isinstance(key, int) for key in program.schedule.arguments]
        self.constants = program.constants
        for slot, array in self.constants.items():
            self.table[slot] = array.ctypes.data
        self.dtypes = [buffer.dtype for buffer, _ in program.schedule.results]
        for slot, dtype in enumerate(self.dtypes, entry.FIRST_DTYPE):
            self.state[slot] = id(dtype)
        self.state[entry.NDARRAY] = id(np.ndarray)
        self.state[entry.EMPTY] = entry.array_allocator()
        if program.uses_threads:
            self.table[slots.SHARE] = pool.start(threads - 1)

    def function(self) -> Runner:
        return self.method.bound_to(self)

    def __call__(self, *arguments: Array | int) -> tuple[Array, ...]:
        """Deal with whatever stopped the entry."""
        status, self.state[entry.STATUS] = self.state[entry.STATUS], 0
        if len(arguments) != (arity := len(self.are_tensors)):
            raise TypeError(f"the kernel takes {arity} arguments, not {len(arguments)}")
        if status:
            raise ProgramError("an index is out of bounds, a divisor is zero, or a check failed")
        if (needed := self.state[entry.NEEDED]) > self.state[entry.CAPACITY]:
            self.arena = aligned_empty(max(needed, self.state[entry.CAPACITY] * 3 // 2), UINT8)
            self.table[slots.ARENA] = self.arena.ctypes.data
            self.state[entry.CAPACITY] = self.arena.size
        return self.function()(*map(_plain, arguments, self.are_tensors))


def _plain(argument: Array | int, is_tensor: bool) -> Array | int:
    if not is_tensor:
        return argument
    array = np.asarray(argument, order="C")
    return array if array.flags.aligned else array.copy()
