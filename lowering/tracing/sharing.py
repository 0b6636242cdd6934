"""The uses of values in lowered code, for finding the derivatives that torch does not copy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from xdsl.ir import Block, Operation, SSAValue

from verglas.analysis.graphs import reachable
from verglas.analysis.points_to import region_edges
from verglas.analysis.sharing import Use, Way, way_back
from verglas.dialects import lin
from verglas.dialects.regions import ops_in
from verglas.operators.gradients import carriers


def uses_before(ends: Sequence[SSAValue], blocks: Sequence[Block]) -> list[tuple[SSAValue, Use]]:
    """`blocks` are those around the ends. Only what surely leads to an end is a certain use."""
    sources = defaultdict[SSAValue, list[tuple[SSAValue, Use]]](list)
    for op in (op for block in blocks for op in ops_in(block)):
        for value, result, use in _uses_by(op):
            sources[result].append((value, use))
    certain = reachable(ends, lambda x: (value for value, use in sources[x] if use.is_certain))
    return [
        (value, use._replace(is_certain=use.is_certain and result in certain))
        for result in reachable(ends, lambda x: (value for value, _ in sources[x]))
        for value, use in sources[result]
    ]


def _uses_by(op: Operation) -> Iterator[tuple[SSAValue, SSAValue, Use]]:
    if isinstance(op, lin.PrimitiveOp):
        shape, dtype = lin.spec_of(op.result)
        for at in carriers(op.primitive, len(op.operands), dtype):
            if isinstance((x := op.operands[at]).type, lin.TensorType):
                way = way_back(op.primitive, at, lin.spec_of(x).shape, shape)
                yield x, op.result, Use(op.result, at, way)
    elif isinstance(op, lin.MatchOp):
        yield op.input, op.result, Use(op.result, 0, Way.SAME)
    elif isinstance(op, lin.GradientOp):
        for result in op.results:
            for at, x in enumerate((*op.outputs, *op.seeds)):
                yield x, result, Use(result, at, Way.VIEW, False)
    elif op.regions:
        for at, (values, results) in enumerate(region_edges(op)):
            for x, given in zip(values, results, strict=True):
                yield x, given, Use(given, at, Way.SAME, False)
