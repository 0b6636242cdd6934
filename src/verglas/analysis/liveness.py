"""Whether a value is still needed, which says whether its memory may be written."""

from __future__ import annotations

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from verglas.dialects.regions import enclosing, ops_in


class Liveness:
    def __init__(self, function: func.FuncOp) -> None:
        self._position = {op: number for number, op in enumerate(ops_in(function))}

    def is_defined_before(self, value: SSAValue, op: Operation) -> bool:
        """Whether the op could use the value."""
        owner = value.owner
        if not isinstance(owner, Operation):
            return owner.is_ancestor(op)
        is_earlier = self._position[owner] < self._position[op] and not owner.is_ancestor(op)
        return is_earlier and owner.parent is not None and owner.parent.is_ancestor(op)

    def is_used_after(self, value: SSAValue, op: Operation) -> bool:
        """On some way on from the op's end. The next turn of a loop around it does not count."""
        position = self._position
        later = (use.operation for use in value.uses if position[use.operation] > position[op])
        return any(not op.is_ancestor(user) and not _are_exclusive(op, user) for user in later)


def _are_exclusive(first: Operation, second: Operation) -> bool:
    """Whether two ops are in different arms of one branch."""
    return any(
        isinstance(branch, scf.IfOp)
        and branch.true_region.is_ancestor(first)
        and branch.false_region.is_ancestor(second)
        for branch in enclosing(first)
    )
