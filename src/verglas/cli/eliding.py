"""`verglas-opt --elide-weights`."""

from __future__ import annotations

import math

from xdsl.dialects.builtin import DenseResourceAttr, ModuleOp, StringAttr, TensorType

from verglas import saved
from verglas.dialects.literals import INLINE_BYTES
from verglas.dialects.regions import ops_in


def elide_weights(program: ModuleOp) -> None:
    """Ours keep a name, and upstream ones become what `mlir-opt` prints in their place."""
    saved.take_weights(program)
    for op in ops_in(program):
        if op.name in ("arith.constant", "ml_program.global") and "value" in op.properties:
            type_ = op.results[0].type if op.results else op.properties["type"]
            if isinstance(type_, TensorType):
                width = getattr(type_.element_type, "compile_time_size", 8)
                if math.prod(type_.get_shape()) * width > INLINE_BYTES:
                    op.properties["value"] = DenseResourceAttr(StringAttr("__elided__"), type_)
