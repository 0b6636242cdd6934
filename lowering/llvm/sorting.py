"""A stable merge sort of rows of integer keys, which gives their indices."""

from __future__ import annotations

from verglas.lowering.llvm.builder import Builder, Index, Value, least
from verglas.lowering.llvm.fields import Access
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.schedule import Step


def emit_sort(frame: Frame, step: Step) -> None:
    """The operands are the keys, the result, and room for a second copy of each."""
    code, (*rows, size) = frame.code, step.body.shape
    count = frame.size(size)
    buffers = [x for x in step.effects[0].operands if isinstance(x, Access)]
    for position in frame.tasks(tuple(rows)):
        addresses = list(map(Point(frame, [*position, 0]).address, buffers))
        result = addresses[1]
        for i in code.range(0, count):
            result.at(i).store(i)
        pointers, width = list(map(code.variable, addresses)), code.variable(1)
        with code.repeat() as proceed_if:
            run, current = width.get(), [pointer.get() for pointer in pointers]
            proceed_if(run < count)
            for start in code.range(0, count, run * 2):
                _merge(
                    code, current, start, least(start + run, count), least(start + run * 2, count)
                )
            for pointer, swapped in zip(pointers, current[2:] + current[:2], strict=True):
                pointer.set(swapped)
            width.set(run * 2)
        for i in code.range(0, count):
            result.at(i).store(pointers[1].get().at(i).load())


def _merge(code: Builder, arrays: list[Value], start: Index, middle: Index, end: Index) -> None:
    keys, indices, merged_keys, merged_indices = arrays
    first, second = code.variable(start), code.variable(middle)
    for place in code.range(start, end):
        a, b = first.get(), second.get()
        key_a, key_b = keys.at(a).load(), keys.at(b).load()  # the arena has room past the end
        takes_second = (a >= middle) | ((b < end) & (key_b < key_a))
        taken = takes_second.convert("zext", "i64")
        source = a + (b - a) * taken  # arithmetic, since a branch here would be unpredictable
        merged_keys.at(place).store(keys.at(source).load())
        merged_indices.at(place).store(indices.at(source).load())
        first.set(a + 1 - taken)
        second.set(b + taken)
