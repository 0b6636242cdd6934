"""One block of constant memory, for the weights of all methods and the first state."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from verglas.lowering.library.names import llvm_bytes
from verglas.lowering.llvm.arena import aligned
from verglas.lowering.llvm.slabs import ALIGNMENT
from verglas.operators.dtypes import Array
from verglas.state.snapshot import extents_of, memory_of


class Weights:
    """LLVM gets zeros after a mark, and the object file is filled in: text would be far slower."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.size = ALIGNMENT
        self._parts: dict[int, Array] = {}
        self._offsets: dict[int, int] = {}
        placed: dict[bytes, int] = {}
        for extent in extents_of([array for array in arrays if array.size]):
            memory = memory_of(extent).view(np.uint8)
            # Views of two dtypes keep their alignment.
            skew = extent.start % max(array.itemsize for array in extent.arrays)
            if (key := hashlib.sha256(memory.data).digest() + bytes([skew])) not in placed:
                placed[key] = self.size + skew
                self._parts[placed[key]] = memory
                self.size += aligned(skew + memory.size)
            for array in extent.arrays:
                self._offsets[id(array)] = placed[key] + array.ctypes.data - extent.start
        self._mark = hashlib.sha256(b"".join([b"weights", *placed])).digest()

    def address(self, array: Array) -> str:
        return f"getelementptr (i8, ptr @weights, i64 {self._offsets.get(id(array), 0)})"

    def definition(self) -> str:
        rest = f"[{self.size - len(self._mark)} x i8]"
        kind = f"<{{[{len(self._mark)} x i8], {rest}}}>"
        value = f"<{{{llvm_bytes(self._mark)}, {rest} zeroinitializer}}>"
        return f"@weights = internal externally_initialized constant {kind} {value}, align 64\n"

    def filled(self, content: bytes) -> bytearray:
        result, start = bytearray(content), content.index(self._mark)
        for offset, memory in self._parts.items():
            result[start + offset : start + offset + memory.size] = memory.data
        return result
