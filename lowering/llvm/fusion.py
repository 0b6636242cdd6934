"""Decides which values are computed where they are used, and which go through memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from xdsl.ir import Block, Operation, SSAValue

from verglas.dialects.lin import PrimitiveOp, spec_of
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
from verglas.lowering.llvm.schedule import Schedule, Step
from verglas.operators import primitives as p
from verglas.operators.dtypes import HALVES
from verglas.operators.sizes import Size

_EPILOGUE_OPERATIONS = 10
"""An epilogue is repeated for each register of a tile, so a long one gets a nest of its own."""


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
        for position, operand in enumerate(op.operands):
            if primitive and _repeats(op, primitive, position):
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


def fuse_epilogues(schedule: Schedule) -> None:
    """Merge each reduction or product into the map that is the only reader of its result."""
    users: dict[Buffer, list[Step]] = defaultdict(list)
    for step in schedule.steps:
        for buffer in step.buffers:
            users[buffer].append(step)
    position = {id(step): index for index, step in enumerate(schedule.steps)}
    steps: list[Step | None] = list(schedule.steps)
    for index, step in enumerate(schedule.steps):
        if step.kind != "map" or not _is_short(step):
            continue
        sources = [
            users[buffer][0]
            for buffer in step.buffers
            if buffer.role == "temporary" and len(users[buffer]) == 2
            if users[buffer][0].kind in ("reduce", "contract")
        ]
        for source in sorted(sources, key=lambda source: -position[id(source)]):
            if fused := _with_epilogue(schedule, source, step, users):
                steps[position[id(source)]], steps[index] = None, fused
                break
    schedule.steps = [step for step in steps if step]


def _is_short(step: Step) -> bool:
    nodes = step.body.nodes
    functions = [x.function for x in nodes if isinstance(x, Apply)][:-2]
    return (
        len(step.effects) == 1
        and len(functions) <= _EPILOGUE_OPERATIONS
        and all(map(is_cheap, functions))
        and not any(x.dtype in HALVES or (isinstance(x, Access) and x.operands) for x in nodes)
    )


def _with_epilogue(
    schedule: Schedule, source: Step, reader: Step, users: dict[Buffer, list[Step]]
) -> Step | None:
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
    return replace(
        source, body=aligned.rewrite(shape, lambda x: value if x.buffer is buffer else x)
    )


def shorten_sorts(schedule: Schedule) -> None:
    """Where only the start or the end of each sorted row is read, as by top-k, ask for no more."""
    for sort in (step for step in schedule.steps if step.kind == "sort"):
        keys, result, *spares, _ = sort.effects[0].operands
        assert isinstance(result, Access) and result.buffer
        length = sort.body.shape[-1]
        spans = {
            _span(step.body.shape, access, length)
            for step in schedule.steps
            for access in step.body.accesses
            if access.buffer is result.buffer and step is not sort
        }
        if result.buffer.role == "temporary" and len(spans) == 1 and (span := spans.pop()):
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
