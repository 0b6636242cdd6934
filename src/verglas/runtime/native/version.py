"""A lowered function as machine code, and the memory that a stream gives it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from verglas.dialects.holding import drop_originals
from verglas.lowering.boundary import Lowered
from verglas.lowering.llvm.arena import CAPACITY, MEMORY, NEEDED
from verglas.lowering.llvm.packing import aligned_empty
from verglas.lowering.llvm.program import Program
from verglas.lowering.llvm.target import Target
from verglas.operators.dtypes import UINT8
from verglas.runtime.hosting import Version, Workspace
from verglas.runtime.native import pool
from verglas.runtime.native.cores import usable_cores
from verglas.runtime.native.cpython import Method
from verglas.runtime.native.entry import Entry
from verglas.runtime.native.jit import host_target
from verglas.runtime.native.steps import Steps
from verglas.state.heap import Heap


class Arena:
    """A stream's scratch memory, as large as its largest call has needed."""

    def __init__(self) -> None:
        self.header = np.zeros(NEEDED + 1, np.int64)
        self.memory = np.empty(0, UINT8)

    def grow(self) -> bool:
        """To what the last call wanted. Gives whether there is that much memory."""
        header, wanted = self.header, int(self.header[NEEDED])
        # Pages that are never touched cost nothing, so there is room to spare.
        size, header[CAPACITY] = max(wanted + wanted // 2, 2 * self.memory.size), 0
        self.memory = np.empty(0, UINT8)
        try:
            self.memory = aligned_empty(size, UINT8)
        except (MemoryError, ValueError):
            return False
        header[MEMORY] = self.memory.ctypes.data
        header[CAPACITY] = size
        return True


class NativeVersion(Version):
    def __init__(
        self,
        lowered: Lowered,
        threads: int | None,
        target: Target | None = None,
        steps: Steps | None = None,
    ) -> None:
        threads, target = threads or usable_cores(), target or host_target()
        program = Program(lowered.function, target, threads)
        drop_originals(program.constants)
        entry = Entry(program, lowered.boundary)
        self.library = (steps or Steps()).link(program.unit, entry.text(), target)
        self.sources = [source for _, source in entry.objects.sources.values()]
        self.constants, self.held = program.constants, program.schedule.held
        self.addresses = np.array([array.ctypes.data for array in self.constants], np.int64)
        self.share = pool.start(threads - 1) if program.uses_threads else 0

    def bind(self, heap: Heap, workspace: Workspace) -> Callable[..., Any]:
        arena = workspace.native = workspace.native or Arena()
        objects = [source(heap) for source in self.sources]
        head = [arena.header.ctypes.data, self.addresses.ctypes.data, self.share]
        return Method.at(self.library.address("entry")).bound_to(head, [*objects, self, arena])
