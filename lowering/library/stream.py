"""How a stream lies in the caller's memory, and the functions that set one up and resize it.

It starts with words: a header, the numbers of the state, and the offset and sizes of each tensor
whose shape varies. The tensors of fixed shape follow, and the rest is room. The varying tensors
are at one end of the room. A call puts their new values at the other, and its scratch in between,
so nothing is lost if it fails.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from verglas.lowering.library.interface import Status, open_axes
from verglas.lowering.library.weights import Weights
from verglas.lowering.llvm.arena import aligned
from verglas.lowering.llvm.builder import Builder, Index, Value
from verglas.lowering.llvm.slabs import ALIGNMENT
from verglas.lowering.methods.linking import Form
from verglas.operators.dtypes import Array

MARK, END, HELD, IS_AT_END, _HEADER = range(5)
"""What says whose stream it is; its size; the bytes of the varying tensors; and where they are."""


def fail_if(condition: Value, status: Status) -> None:
    with condition.code.when(condition):
        condition.code.leave(condition.code.constant("i32", status))


class Layout:
    def __init__(self, name: str, state: Sequence[Form], initial: Sequence[Array]) -> None:
        self.state, self.initial = state, initial
        self.words: dict[int, int] = {}
        """By position in the state: the word of a number, or the first of a varying tensor."""
        self.offsets: dict[int, int] = {}
        """Of each tensor. That of a varying one counts from the first such, as `init` has it."""
        count = _HEADER
        for position, form in enumerate(state):
            if not form.is_overwritten:
                self.words[position] = count
                count += 1 + len(open_axes(form))
        self.room = aligned(8 * count)
        """Where it starts."""
        self.first_held = 0
        for position, form in enumerate(state):
            size = aligned(initial[position].nbytes)
            if form.is_overwritten:
                self.offsets[position], self.room = self.room, self.room + size
            elif not form.is_integer:
                self.offsets[position], self.first_held = self.first_held, self.first_held + size
        described = repr([name, *((x.name, x.dtype.name, x.shape) for x in state)])
        self.mark = int.from_bytes(hashlib.sha256(described.encode()).digest()[:7])

    @property
    def copied(self) -> list[Array]:
        """The first values that are not all zeros."""
        tensors = (self.initial[position] for position in self.offsets)
        return [array for array in tensors if array.reshape(-1).view(np.uint8).any()]

    def check(self, stream: Value, is_new: bool = False) -> None:
        address = stream.convert("ptrtoint", "i64")
        fail_if(address.equals(0) | (address & ALIGNMENT - 1).differs(0), Status.BAD_STREAM)
        if not is_new:
            fail_if(stream.at(MARK).load().differs(self.mark), Status.BAD_STREAM)

    def held_start(self, stream: Value) -> Value:
        end, held = stream.at(END).load(), stream.at(HELD).load()
        return stream.at(IS_AT_END).load().differs(0).select(end - held, self.room)

    def _end(self, code: Builder, held: Index) -> Value:
        """Of the block that the parameters describe, which must hold the state."""
        fail_if(code.call(code.symbol("fits"), "i1", []) ^ 1, Status.BAD_CPU)
        end = code.parameters[1].convert("zext", "i64") & -ALIGNMENT
        fail_if(end < held + self.room, Status.NO_ROOM)
        return end

    def write_init(self, code: Builder, weights: Weights) -> None:
        stream = code.parameters[0]
        self.check(stream, is_new=True)
        end = self._end(code, self.first_held)
        zeros: list[Index] = [
            code.constant("i8", 0),
            self.room + self.first_held,
            code.constant("i1", 0),
        ]
        code.call("llvm.memset.p0.i64", "void", [stream, *zeros])
        words: dict[int, Index] = {MARK: self.mark, END: end, HELD: self.first_held}
        copied = set(map(id, self.copied))
        for position, (form, array) in enumerate(zip(self.state, self.initial, strict=True)):
            if form.is_integer:
                words[self.words[position]] = int(array)
                continue
            offset = self.offsets[position]
            if not form.is_overwritten:
                described = [offset, *(array.shape[axis] for axis in open_axes(form))]
                words |= dict(enumerate(described, self.words[position]))
                offset += self.room
            if id(array) in copied:
                source = Value(code, "ptr", 1, weights.address(array))
                code.copy(stream.at(offset, "i8"), source, array.nbytes)
        for position, value in words.items():
            stream.at(position).store(value)
        code.leave(code.constant("i32", Status.OK))

    def write_resize(self, code: Builder) -> None:
        stream = code.parameters[0]
        self.check(stream)
        start, held = self.held_start(stream), stream.at(HELD).load()
        end = self._end(code, held)
        # Such a block may have been cut short.
        fail_if(end < start + held, Status.NO_ROOM)
        code.copy(stream.at(self.room, "i8"), stream.at(start, "i8"), held)
        stream.at(END).store(end)
        stream.at(IS_AT_END).store(0)
        code.leave(code.constant("i32", Status.OK))
