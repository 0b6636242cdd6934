"""Decides which values are computed where they are used, and which go through memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects.lin import MatchOp, PrimitiveOp, spec_of
from verglas.dialects.regions import captured
from verglas.lowering.llvm.elements import is_cheap
from verglas.lowering.llvm.fields import (
    Access,
    Apply,
    Buffer,
    Field,
    Sizes,
    apply,
    dense_strides,
    product,
    size_field,
)
from verglas.lowering.llvm.instructions import Instruction, Remember, walk
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.operators import primitives as p
from verglas.operators.dtypes import HALVES, INT32
from verglas.operators.sizes import Size

_EPILOGUE_OPERATIONS = 10
"""An epilogue is repeated for each register of a tile, so a long one gets a nest of its own."""
_INTEGER_EPILOGUE_OPERATIONS = 64
"""Sums of bytes are so quick, and so much wider than their terms, that storing them would show."""


def reused_values(block: Block) -> set[SSAValue]:
    """The values whose elements would be computed more than once if their users absorbed them.

    A reader is a loop nest together with the views on the way to it. Many ops may use a value
    that has one reader, as in `x * sigmoid(x)`.
    """
    readers: dict[SSAValue, set[int]] = defaultdict(set)
    numbers: dict[Hashable, int] = {}
    reused: set[SSAValue] = set()

    def number(*key: Hashable) -> int:
        return numbers.setdefault(key, len(numbers))

    for op in reversed(list(block.ops)):
        primitive = op.primitive if isinstance(op, PrimitiveOp) else None
        own = number(op)
        for result in op.results:
            if len(readers[result]) > 1:
                reused.add(result)
            elif readers[result] and result not in reused:
                (own,) = readers[result]
        if op.regions:
            reused.update(captured(op))
        for position, operand in enumerate(op.operands):
            if isinstance(op, MatchOp):
                readers[operand].add(own)
            elif primitive and _repeats(op, primitive, position):
                reused.add(operand)
            elif primitive and primitive.is_view:
                readers[operand].add(number(own, primitive))
            elif isinstance(primitive, p.Elementwise | p.Select | p.Cast):
                readers[operand].add(own)
            else:
                readers[operand].add(number(op, position))
    return reused


def _repeats(op: Operation, primitive: p.Primitive, position: int) -> bool:
    """Whether the op reads elements of an operand more than once."""
    match primitive:
        case p.Elementwise("quot" | "rem") if position == 1:
            return True
        case p.Elementwise() | p.Select() | p.Broadcast():
            size = product(spec_of(op.operands[position]).shape)
            return size not in (1, product(spec_of(op.results[0]).shape))
        case p.Gather():
            return position > 0
        case p.Scatter():
            return position > 1
    return isinstance(primitive, p.Reindex)


Users = dict[Buffer, list[Instruction | None]]


def _users(schedule: Schedule) -> Users:
    """None stands for a reader beyond the steps: the caller, or what follows a branch."""
    users: Users = defaultdict(list)
    for instruction in walk(schedule.steps):
        for buffer in instruction.buffers:
            users[buffer].append(instruction)
    given_back = {x.buffer for x in schedule.results if isinstance(x, Field)}
    for buffer, found in users.items():
        if (
            buffer.role != "temporary"
            or buffer.home
            or buffer.is_overwritten
            or buffer in given_back
        ):
            found.append(None)
    return users


def fuse_epilogues(schedule: Schedule) -> None:
    """Merge each reduction or product into the map that is the only reader of its result."""
    users = _users(schedule)
    holders = [x for x in walk(schedule.steps) if not isinstance(x, Remember)]
    for block in [schedule.steps, *(block for holder in holders for block in holder.blocks)]:
        position: dict[Instruction | None, int] = {x: index for index, x in enumerate(block)}
        steps: list[Instruction | None] = list(block)
        for index, step in enumerate(block):
            if not isinstance(step, Step) or step.kind != "map" or not _is_plain(step):
                continue
            writers = [users[buffer][0] for buffer in step.buffers if len(users[buffer]) == 2]
            sources = [x for x in writers if isinstance(x, Step) and _takes_epilogue(x, step)]
            for source in sorted(sources, key=lambda source: -position.get(source, 0)):
                if source in position and _can_wait(
                    source, block[position[source] + 1 : index + 1]
                ):
                    if fused := _with_epilogue(schedule, source, step, users):
                        steps[position[source]], steps[index] = None, fused
                        break
        block[:] = filter(None, steps)


def _can_wait(source: Step, until: list[Instruction]) -> bool:
    """Whether nothing meanwhile changes what a step reads."""
    changing = {buffer for buffer in source.buffers if buffer.is_overwritten}
    for instruction in walk(until) if changing else ():
        touched = instruction.buffers
        if isinstance(instruction, Step):
            places = (effect.operands[0] for effect in instruction.effects)
            touched = [
                place.buffer for place in places if isinstance(place, Access) and place.buffer
            ]
        if not changing.isdisjoint(touched):
            return False
    return True


def _is_plain(step: Step) -> bool:
    return len(step.effects) == 1 and not any(
        x.dtype in HALVES or (isinstance(x, Access) and x.operands) for x in step.body.nodes
    )


def _operations(step: Step) -> list[str]:
    functions = (x.function for x in step.body.nodes if isinstance(x, Apply))
    return [name for name in functions if name not in ("total", "store", "all")]


def is_short(step: Step) -> bool:
    """Whether what it does to each element can be written out for every register of a tile."""
    operations = _operations(step)
    return len(operations) <= _EPILOGUE_OPERATIONS and all(map(is_cheap, operations))


def _takes_epilogue(source: Step, reader: Step) -> bool:
    if source.kind not in ("reduce", "contract"):
        return False
    if source.total.dtype == INT32:
        return len(_operations(reader)) <= _INTEGER_EPILOGUE_OPERATIONS
    return is_short(reader)


def _with_epilogue(schedule: Schedule, source: Step, reader: Step, users: Users) -> Step | None:
    place, value = source.effects[0].operands
    assert isinstance(place, Access) and place.buffer
    buffer, body = place.buffer, reader.body
    reads = {(x.offset, x.strides) for x in body.accesses if x.buffer is buffer}
    if len(reads) != 1 or body.size != buffer.size or users[buffer][-1] is not reader:
        return None
    # Both nests must visit each element of the buffer once. Its order in memory aligns them.
    ((offset, strides),) = reads
    order = schedule.order_of(Field(body.shape, Access(buffer, offset, strides)))
    if offset != 0 or strides != dense_strides(body.shape, order):
        return None
    shape, rank = source.body.shape, source.body.rank - source.depth
    written = schedule.order_of(Field(shape, place), range(rank))
    if place.strides[:rank] != dense_strides(shape[:rank], written):
        return None
    aligned = body.permute(order).reshape(tuple(shape[axis] for axis in written))
    if aligned is None:
        return None
    aligned = aligned.unpermute(written)
    if source.tile and any(x.strides[-1] not in (0, 1) for x in aligned.accesses):
        return None
    aligned = aligned.insert(rank, shape[rank:])
    body = aligned.rewrite(shape, lambda x: value if x.buffer is buffer else x)
    return replace(source, body=body, failure=reader.failure)


def shorten_sorts(schedule: Schedule) -> None:
    """Where only the start or the end of each sorted row is read, as by top-k, ask for no more."""
    users = _users(schedule)
    for sort in [x for x in walk(schedule.steps) if isinstance(x, Step) and x.kind == "sort"]:
        keys, result, *spares, _ = sort.effects[0].operands
        assert isinstance(result, Access) and result.buffer
        length = sort.body.shape[-1]
        readers = [x for x in users[result.buffer] if isinstance(x, Step)]
        spans = {
            _span(step.body.shape, access, length)
            for step in readers
            for access in step.body.accesses
            if access.buffer is result.buffer and step is not sort
        }
        if len(readers) == len(users[result.buffer]) and len(spans) == 1 and (span := spans.pop()):
            sort.combine, count = span
            operands = keys, result, *spares, size_field(sort.body.shape, count).expr
            sort.body = apply("all", Field(sort.body.shape, Apply("sort", keys.dtype, operands)))


def _span(shape: Sizes, access: Access, length: Size) -> tuple[str, Size] | None:
    """The end of each row that an access starts from, and how many elements it takes."""
    if access.operands or access.offset not in (0, length - 1):
        return None
    end, direction = ("least", 1) if access.offset == 0 else ("greatest", -1)
    within = [
        (n, step) for n, step in zip(shape, access.strides, strict=True) if step % length != 0
    ]
    if not within:
        return end, 1
    return (end, within[0][0]) if [step for _, step in within] == [direction] else None
