"""Reverse mode for each primitive, in a file named as the primitive's own.

Rules are written in primitives. So the tape runs them on numpy, `lin-differentiate` records them,
and their results can be differentiated again. Only a program that takes a derivative imports this.
"""

from verglas.operators.gradients import (
    composite,
    contraction,
    markers,
    movement,
    pointwise,
    reduction,
)
from verglas.operators.gradients.base import RULES, Step, carriers, pull_back

__all__ = [
    "RULES",
    "Step",
    "carriers",
    "composite",
    "contraction",
    "markers",
    "movement",
    "pointwise",
    "pull_back",
    "reduction",
]
