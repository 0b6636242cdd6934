"""Stable sorts of rows of integer keys, which give their indices."""

from __future__ import annotations

from verglas.lowering.llvm.builder import Builder, Index, Value, least
from verglas.lowering.llvm.fields import Access
from verglas.lowering.llvm.frame import Frame, Point
from verglas.lowering.llvm.schedule import Step

_MOST_INSERTED = 128


def emit_sort(frame: Frame, step: Step) -> None:
    """The operands are the keys, the result, room for a copy of each, and how many are wanted."""
    code, (*rows, size) = frame.code, step.body.shape
    *buffers, limit = (x for x in step.effects[0].operands if isinstance(x, Access))
    count = frame.size(size)
    wanted = code.index(least(frame.size(limit.offset), count))
    for position in frame.tasks(tuple(rows)):
        arrays = list(map(Point(frame, [*position, 0]).address, buffers))
        with code.when((wanted > 0) & (wanted <= _MOST_INSERTED)):
            _insertion_sort(code, arrays, count, wanted, step.combine == "greatest")
        with code.when(wanted > _MOST_INSERTED):
            _merge_sort(code, arrays, count)


def _insertion_sort(
    code: Builder, arrays: list[Value], count: Index, wanted: Value, from_end: bool
) -> None:
    """Keep the best so far in order. Most keys are only compared with the worst of those."""
    keys, result, best, _ = arrays

    def facing(position: Index) -> Index:
        return count - 1 - position if from_end else position

    for seen in code.range(0, count):
        key = keys.at(facing(seen)).load() ^ -from_end
        with code.when((wanted > seen) | (key < best.at(wanted - 1).load())):
            hole = code.variable(least(seen, wanted - 1))
            with code.repeat() as proceed_if:
                place = hole.get()
                proceed_if(place > 0)
                other = best.at(place - 1).load()
                proceed_if(key < other)
                best.at(place).store(other)
                result.at(facing(place)).store(result.at(facing(place - 1)).load())
                hole.set(place - 1)
            best.at(hole.get()).store(key)
            result.at(facing(hole.get())).store(facing(seen))


def _merge_sort(code: Builder, arrays: list[Value], count: Index) -> None:
    result = arrays[1]
    for i in code.range(0, count):
        result.at(i).store(i)
    pointers, width = list(map(code.variable, arrays)), code.variable(1)
    with code.repeat() as proceed_if:
        run, current = width.get(), [pointer.get() for pointer in pointers]
        proceed_if(run < count)
        for start in code.range(0, count, run * 2):
            _merge(code, current, start, least(start + run, count), least(start + run * 2, count))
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
        key_a, key_b = (keys.at(least(x, end - 1)).load() for x in (a, b))
        takes_second = (a >= middle) | ((b < end) & (key_b < key_a))
        taken = takes_second.convert("zext", "i64")
        source = a + (b - a) * taken  # arithmetic, since a branch here would be unpredictable
        merged_keys.at(place).store(keys.at(source).load())
        merged_indices.at(place).store(indices.at(source).load())
        first.set(a + 1 - taken)
        second.set(b + taken)
