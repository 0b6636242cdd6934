"""Places all temporary buffers in one block of memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from verglas.lowering.llvm.builder import Index, greatest
from verglas.lowering.llvm.fields import Buffer
from verglas.lowering.llvm.packing import ALIGNMENT
from verglas.lowering.llvm.schedule import Schedule
from verglas.operators.sizes import Size


def _bytes(buffer: Buffer) -> Size:
    return buffer.size * buffer.dtype.itemsize


class Arena:
    """Buffers that are never in use together take turns in a slot, as large as the largest."""

    def __init__(self, schedule: Schedule) -> None:
        used = [[x for x in step.buffers if x.role == "temporary"] for step in schedule.steps]
        last_use = {buffer: time for time, buffers in enumerate(used) for buffer in buffers}
        self.slot_of: dict[Buffer, int] = {}
        self.tenants: list[dict[Size, None]] = []
        capacity: list[int] = []
        free: list[int] = []
        for time, buffers in enumerate(used):
            for buffer in buffers:
                if buffer in self.slot_of:
                    continue
                if not free:
                    free.append(len(capacity))
                    capacity.append(0)
                    self.tenants.append({})
                need = schedule.typical(_bytes(buffer))
                # The closest fit, and of those the one freed last, which is likeliest in cache.
                slot = min(
                    reversed(free), key=lambda i: (capacity[i] < need, abs(capacity[i] - need))
                )
                free.remove(slot)
                capacity[slot] = max(capacity[slot], need)
                self.slot_of[buffer] = slot
                self.tenants[slot][_bytes(buffer)] = None
            free += [self.slot_of[buffer] for buffer in buffers if last_use[buffer] == time]

    def offsets(self, evaluate: Callable[[Size], Index]) -> list[Index]:
        """Where each slot starts, in bytes, and then the size of the arena, with some to spare."""
        offsets: list[Index] = [0]
        for tenants in self.tenants:
            size = reduce(greatest, map(evaluate, tenants))
            offsets.append(offsets[-1] + ((size + ALIGNMENT - 1) & -ALIGNMENT))
        return [*offsets[:-1], offsets[-1] + ALIGNMENT]
