"""Stable sorts of rows of integer keys, which give their indices."""

from __future__ import annotations

from verglas.lowering.llvm.builder import Builder, Index, Value, least, vector_type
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
            _insertion_sort(frame, arrays, count, wanted, step.combine == "greatest")
        with code.when(wanted > _MOST_INSERTED):
            _merge_sort(code, arrays, count)


def _insertion_sort(
    frame: Frame, arrays: list[Value], count: Index, wanted: Value, from_end: bool
) -> None:
    """Keep the best so far in order. Most keys are only compared with the worst of those."""
    code, lanes, (keys, result, *_) = frame.code, max(frame.schedule.lanes // 2, 2), arrays
    tables = [code.stack(_MOST_INSERTED // lanes, vector_type("i64", lanes)) for _ in range(2)]
    best, positions = (table.at(0, "i64") for table in tables)
    zeros, moved_up = code.constant("i64", 0).splat(lanes), range(lanes - 1, 2 * lanes - 1)

    def facing(position: Index) -> Index:
        return count - 1 - position if from_end else position

    for start in code.range(0, wanted, lanes):
        best.at(start).store(zeros)
        positions.at(start).store(zeros)
    for seen in code.range(0, count):
        key = keys.at(facing(seen)).load() ^ -from_end
        with code.when((wanted > seen) | (key < best.at(wanted - 1).load())):
            # Whole vectors make way, since where a search stops would be unpredictable.
            below = [code.variable(zeros) for _ in range(3)]
            for start in code.range(0, least(wanted, seen + 1), lanes):
                old = [table.at(start).load("i64", lanes) for table in (best, positions)]
                is_empty = code.sequence("i64", range(lanes)) >= seen - start
                yields = (old[0] > key) | is_empty
                current = [*old, yields.convert("zext", "i64")]
                *lower, moves = (
                    x.get().shuffle(moved_up, y) for x, y in zip(below, current, strict=True)
                )
                news = key, code.index(facing(seen))
                for table, new, low, same in zip((best, positions), news, lower, old, strict=True):
                    entering = moves.differs(0).select(low, new.splat(lanes))
                    table.at(start).store(yields.select(entering, same))
                for variable, value in zip(below, current, strict=True):
                    variable.set(value)
    for place in code.range(0, wanted):
        result.at(facing(place)).store(positions.at(place).load())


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
