"""Partitions a segment again, once its calls have shown that some ops are better left out."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from verglas.dialects import script
from verglas.transforms.chunk_recurrent import chunk_layer
from verglas.transforms.outline import outline
from verglas.transforms.partition import partition
from verglas.transforms.rewriting import FALLBACK


def split_segment(
    program: ModuleOp, segment: func.FuncOp, culprits: list[Operation], reason: str
) -> None:
    """It becomes an ordinary function, which calls new segments around the culprits."""
    for op in dict.fromkeys(culprits):
        if not chunk_layer(op, PatternRewriter(op)):
            op.attributes[FALLBACK] = StringAttr(reason)
    backend = segment.attributes.pop(script.BACKEND)
    assert isinstance(backend, StringAttr)
    least = 0 if script.FULLY_COMPILED in program.attributes else None
    partition(program, [segment], backend.data, least)
    outline(program)
