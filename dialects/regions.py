"""Questions about values and the regions around them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.ir import Block, Operation, Region, SSAValue


def ops_in(node: Operation | Block | Region) -> list[Operation]:
    """As `walk` gives them, several times faster, and safe to change while iterating."""
    found: list[Operation] = []
    if isinstance(node, Operation):
        found.append(node)
        regions: Sequence[Region] = node.regions
    else:
        regions = (node,) if isinstance(node, Region) else ()
    pending = [node.first_op] if isinstance(node, Block) else _first_ops(regions)
    while pending:
        op = pending.pop()
        while op is not None:
            found.append(op)
            if op.regions:
                pending += [op._next_op, *_first_ops(op.regions)]
                break
            op = op._next_op
    return found


def _first_ops(regions: Sequence[Region]) -> list[Operation | None]:
    """Of each block, from the last."""
    found = []
    for region in reversed(regions):
        block = region._last_block
        while block is not None:
            found.append(block._first_op)
            block = block._prev_block
    return found


def copy_op(op: Operation, values: dict[SSAValue, SSAValue]) -> Operation:
    """`clone` in one pass, as definitions precede uses."""
    regions = []
    for region in op.regions:
        regions.append(Region([Block(arg_types=block.arg_types) for block in region.blocks]))
        for block, new in zip(region.blocks, regions[-1].blocks, strict=True):
            _map(block.args, new.args, values)
            new.add_ops([copy_op(inner, values) for inner in block.ops])
    copy = op.create(
        operands=[values.get(operand, operand) for operand in op._operands],
        result_types=[result.type for result in op.results],
        properties=op.properties,
        attributes=op.attributes,
        location=op.location,
        regions=regions,
    )
    _map(op.results, copy.results, values)
    return copy


def _map(
    old: Sequence[SSAValue], new: Sequence[SSAValue], values: dict[SSAValue, SSAValue]
) -> None:
    for original, copy in zip(old, new, strict=True):
        values[original] = copy
        copy._name = original._name  # the setter would check the name again


def captured(op: Operation) -> list[SSAValue]:
    """The values from outside that an op or its regions use, in order of first use."""
    if not op.regions:
        return list(op._operands)
    used: dict[SSAValue, None] = {}
    defined: set[SSAValue] = set()
    for inner in ops_in(op):
        used.update(dict.fromkeys(inner._operands))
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
