"""Passes through which lit reaches the transforms that only a call would start."""

from dataclasses import dataclass

from xdsl.passes import ModulePass
from xdsl.universe import Universe

from verglas.dialects import script
from verglas.dialects.regions import enclosing
from verglas.transforms.repartition import without_op


@dataclass(frozen=True)
class Refuse(ModulePass):
    """Acts as if lowering had refused the op that has the attribute `refused`."""

    name = "test-refuse"

    def apply(self, ctx, op):
        (culprit,) = (inner for inner in op.walk() if "refused" in inner.attributes)
        (segment,) = (outer for outer in enclosing(culprit) if script.BACKEND in outer.attributes)
        copy = without_op(segment, culprit, "it was refused").parent_region()
        op.body.detach_block(op.body.block)
        copy.move_blocks(op.body)


UNIVERSE = Universe(all_passes={Refuse.name: lambda: Refuse})
