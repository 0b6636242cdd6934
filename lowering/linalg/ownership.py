"""Which updates may become a `tensor.insert_slice`.

IREE 3.14 inserts in place at what it takes for a tensor's last use. It overlooks the caller, a
loop's next turn, and the other names that a branch or a loop gives the tensor.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from verglas.analysis.graphs import reachable
from verglas.dialects import lin
from verglas.operators import primitives as p
from verglas.transforms.lin_canonicalize import primitive_of


def owns_its_target(update: lin.PrimitiveOp, in_globals: Collection[SSAValue]) -> bool:
    """Only what a loop carries, a global, or a run of updates gains from being written in place.
    Any other tensor has just been made, which cost as much as a copy."""
    target = update.operands[0]
    while isinstance(target.owner, lin.MatchOp) or isinstance(primitive_of(target)[0], p.Reshape):
        target = target.owner.operands[0]  # type: ignore[union-attr]
    if isinstance(owner := target.owner, Block):
        is_ours = target in in_globals or isinstance(owner.parent_op(), scf.ForOp | scf.WhileOp)
        home: Block | None = owner
    else:
        is_updated = isinstance(primitive_of(target)[0], p.UpdateSlice)
        is_ours, home = is_updated or isinstance(owner, lin.UndefinedOp), owner.parent
    if not is_ours or home is not update.parent:
        return False
    users = (use.operation for name in reachable([target], _views) for use in name.uses)
    return not any(user.dialect_name() == "scf" for user in users)


def _views(value: SSAValue) -> Iterator[SSAValue]:
    """All that may turn out to be the same memory, as a scan of one element does."""
    for use in value.uses:
        if _may_pass_on(use.operation):
            yield from use.operation.results


def _may_pass_on(op: Operation) -> bool:
    passing = p.Reshape | p.Slice | p.Permute | p.Broadcast | p.Scan | p.Check
    is_primitive = isinstance(op, lin.PrimitiveOp) and isinstance(op.primitive, passing)
    return is_primitive or isinstance(op, lin.MatchOp)
