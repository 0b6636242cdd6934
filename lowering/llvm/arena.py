"""Places all temporary buffers in one block of memory.

Buffers that are never in use together take turns in a slot. The slots whose sizes follow from the
arguments are laid out when the call starts. The others take room from the rest as they need it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeVar

from verglas.lowering.llvm.builder import Builder, Index, greatest
from verglas.lowering.llvm.fields import Buffer, Field
from verglas.lowering.llvm.instructions import Instruction, Loop, Remember
from verglas.lowering.llvm.schedule import Schedule
from verglas.lowering.llvm.slabs import ALIGNMENT
from verglas.operators.sizes import Size

MEMORY, CAPACITY, NEEDED = range(3)
"""The words that describe an arena: its address, its size, and how much of it a call takes."""
_Bytes = TypeVar("_Bytes", int, Index)


def size_in_bytes(buffer: Buffer) -> Size:
    return buffer.size * buffer.dtype.itemsize


def aligned(size: _Bytes) -> _Bytes:
    return (size + ALIGNMENT - 1) & -ALIGNMENT


@dataclass(eq=False)
class Slot:
    is_late: bool
    typical: int = 0
    tenants: dict[Size, None] = field(default_factory=dict)
    """Their sizes in bytes."""


class Arena:
    def __init__(self, schedule: Schedule) -> None:
        self.slots: list[Slot] = []
        self.slot_of: dict[Buffer, Slot] = {}
        """By `Buffer.memory`."""
        self._first: dict[Buffer, int] = {}
        self._last: dict[Buffer, float] = {}
        self._members: dict[Buffer, set[Buffer]] = defaultdict(set)
        self._logged: set[Buffer] = set()
        """What each turn of a loop leaves behind. It has a late slot to itself."""
        self._time = 0
        self._visit(schedule.steps)
        self._use(
            (x.buffer for x in schedule.results if isinstance(x, Field) and x.buffer), math.inf
        )
        self._assign(schedule)

    def _use(self, buffers: Iterable[Buffer], until: float) -> None:
        for buffer in buffers:
            if (memory := buffer.memory).role == "temporary":
                self._first.setdefault(memory, self._time)
                self._last[memory] = max(self._last.get(memory, 0), until)
                self._members[memory].add(buffer)

    def _visit(self, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            start = self._time = self._time + 1
            for block in instruction.blocks:
                self._visit(block)
            self._use(
                instruction.buffers, math.inf if isinstance(instruction, Remember) else self._time
            )
            if isinstance(instruction, Remember) and instruction.is_repeated:
                self._logged.update(instruction.buffers)
            if isinstance(instruction, Loop):  # what it takes from outside, each turn needs again
                for memory, first in self._first.items():
                    if first < start <= self._last[memory]:
                        self._last[memory] = max(self._last[memory], self._time)

    def _assign(self, schedule: Schedule) -> None:
        free: list[Slot] = []
        ends = iter(sorted(self._last, key=self._last.__getitem__))
        ending = next(ends, None)
        for memory, first in self._first.items():
            while ending and self._last[ending] < first:
                free.append(self.slot_of[ending])
                ending = next(ends, None)
            wanted = [size_in_bytes(x) for x in self._members[memory] if not x.is_shared]
            is_late = memory.is_resized or not schedule.is_known_at_entry(tuple(wanted))
            need = max(map(schedule.typical, wanted), default=0)
            # The closest fit, and of those the one freed last, which is likeliest in cache.
            fitting = [slot for slot in reversed(free) if slot.is_late == is_late]
            if memory in self._logged:
                is_late, fitting = True, []
            slot = min(
                fitting, key=lambda x: (x.typical < need, abs(x.typical - need)), default=None
            )
            if slot is None:
                self.slots.append(slot := Slot(is_late))
            else:
                free.remove(slot)
            slot.typical = max(slot.typical, need)
            slot.tenants |= dict.fromkeys(sorted(wanted, key=str))
            self.slot_of[memory] = slot

    def offsets(self, evaluate: Callable[[Size], Index]) -> tuple[dict[Slot, Index], Index]:
        """In bytes: where each slot starts that is not late, and their end with some to spare."""
        offsets: dict[Slot, Index] = {}
        end: Index = 0
        for slot in (slot for slot in self.slots if not slot.is_late):
            offsets[slot] = end
            wanted: list[Index] = [0, *map(evaluate, slot.tenants)]
            end += aligned(reduce(greatest, wanted))
        return offsets, end + ALIGNMENT


def define_reserve(declarations: set[str]) -> str:
    """`@reserve(arena, slot, bytes, kept bytes)`, which gives whether there was room.

    A late slot is an offset and a capacity. One that outgrows its place gets room to grow on.
    """
    code = Builder(declarations, "ptr", "ptr", "i64", "i64")
    arena, slot, wanted, kept = code.parameters
    offset, capacity, top = slot.load(), slot.at(1).load(), arena.at(NEEDED).load()
    with code.when(wanted <= capacity):
        code.leave(code.constant("i1", 1))
    larger = code.index(aligned(greatest(wanted, capacity + (capacity >> 1))))
    start = (offset + capacity + ALIGNMENT).equals(top).select(offset, top)
    arena.at(NEEDED).store(end := start + larger + ALIGNMENT)
    with code.when(end > arena.at(CAPACITY).load()):
        code.leave(code.constant("i1", 0))
    memory = arena.at(MEMORY).load("ptr")
    code.copy(memory.at(start, "i8"), memory.at(offset, "i8"), kept)
    slot.store(start)
    slot.at(1).store(larger)
    code.leave(code.constant("i1", 1))
    return code.definition("internal i1 @reserve", "nounwind noinline")
