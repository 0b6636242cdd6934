"""The few pure tensor functions that every operator is written in."""

from verglas.operators.primitives.base import Primitive, Shape, Spec, Typed, broadcast_shapes
from verglas.operators.primitives.composite import Fourier, FromParts, ToParts, Twister
from verglas.operators.primitives.contraction import Convolution, Matmul, WindowReduce
from verglas.operators.primitives.markers import Derived, Detach, Watch
from verglas.operators.primitives.movement import (
    Broadcast,
    Concat,
    Gather,
    Iota,
    Pad,
    Permute,
    Reindex,
    Reshape,
    Scatter,
    Slice,
    UpdateSlice,
)
from verglas.operators.primitives.pointwise import Cast, Check, Elementwise, Select
from verglas.operators.primitives.reduction import Argsort, Reduce, Scan

__all__ = [
    "Argsort",
    "Broadcast",
    "Cast",
    "Check",
    "Concat",
    "Convolution",
    "Derived",
    "Detach",
    "Elementwise",
    "Fourier",
    "FromParts",
    "Gather",
    "Iota",
    "Matmul",
    "Pad",
    "Permute",
    "Primitive",
    "Reduce",
    "Reindex",
    "Reshape",
    "Scan",
    "Scatter",
    "Select",
    "Shape",
    "Slice",
    "Spec",
    "ToParts",
    "Twister",
    "Typed",
    "UpdateSlice",
    "Watch",
    "WindowReduce",
    "broadcast_shapes",
]

PRIMITIVES: list[type[Primitive]] = [
    kind for kind in map(globals().get, __all__) if isinstance(kind, type) and "name" in vars(kind)
]
