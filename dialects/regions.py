"""Questions about values and the regions around them."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue


def captured(op: Operation) -> list[SSAValue]:
    """The values from outside that an op or its regions use, in order of first use."""
    if not op.regions:
        return list(op.operands)
    used: dict[SSAValue, None] = {}
    defined: set[SSAValue] = set()
    for inner in op.walk():
        used.update(dict.fromkeys(inner.operands))
        defined.update(inner.results)
        for region in inner.regions:
            for block in region.blocks:
                defined.update(block.args)
    return [value for value in used if value not in defined]


def enclosing(op: Operation) -> Iterator[Operation]:
    """The ops around an op, innermost first."""
    while (parent := op.parent_op()) is not None:
        yield (op := parent)


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def body_of(block: Block) -> list[Operation]:
    """The ops before the terminator."""
    return list(block.ops)[:-1]
