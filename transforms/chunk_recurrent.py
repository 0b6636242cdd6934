"""Turns a recurrent layer into loops whose bodies do not depend on the sequence's length."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.types import ir_type, type_of
from verglas.operators import types
from verglas.transforms.rewriting import FALLBACK, Pattern, replace, sweep

STEPS = 8
"""Enough to hide the cost of a call and to batch the input's product, yet quick to compile."""

_LAYERS = ("aten::lstm", "aten::gru", "aten::rnn_tanh", "aten::rnn_relu")
_CHUNK = "chunk"
"""Marks the ops that this pass makes, so that it leaves them alone."""
_REASON = StringAttr("it feeds a recurrent layer in chunks")
_TENSORS, _INTS = (types.Type("list", (item,)) for item in (types.TENSOR, types.INT))


class _Builder:
    """Appends to a block, at the place of the layer that it replaces."""

    def __init__(self, layer: AtenOp, block: Block) -> None:
        self.layer, self.block = layer, block

    def add(self, op: Operation) -> Sequence[SSAValue]:
        op.location = self.layer.location
        self.block.add_op(op)
        return op.results

    def glue(self, op: Operation) -> Sequence[SSAValue]:
        """In a segment, this op would bring the length back into the kernel."""
        op.attributes[FALLBACK] = _REASON
        return self.add(op)

    def value(self, given: SSAValue | int) -> SSAValue:
        if isinstance(given, SSAValue):
            return given
        type_ = types.BOOL if isinstance(given, bool) else types.INT
        return self.add(script.ConstantOp.of(given, type_))[0]

    def ints(self, *items: int) -> SSAValue:
        return self.add(script.ConstantOp.of(list(items), _INTS))[0]

    def aten(self, name: str, *operands: SSAValue | int) -> SSAValue:
        return self.glue(AtenOp.of(f"aten::{name}", [*map(self.value, operands)]))[0]

    def cat(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        if len(parts) == 1:
            return parts[0]
        return self.aten("cat", *self.glue(script.ListOp.of(parts, _TENSORS)), axis)

    def stack(self, weights: list[Operation], directions: int) -> list[SSAValue]:
        """What the layer gives. `weights` go by layer and then by direction."""
        x, hidden = self.layer.operands[:2]
        is_batch_first = self.layer.literal("batch_first")
        x = self.aten("contiguous", self.aten("transpose", x, 0, 1) if is_batch_first else x)
        length = self.aten("size", x, 0)
        whole = self.aten("mul", self.ints(STEPS), self.aten("floordiv", length, STEPS))
        rest = self.aten("mul", self.ints(1), self.aten("remainder", length, STEPS))
        sizes = self.aten("add", whole, rest)
        initial, finals = self.initial_states(hidden, len(weights)), []
        for first in range(0, len(weights), directions):
            outputs = []
            for at in range(first, first + directions):
                given = self.aten("flip", x, self.ints(0)) if at > first else x
                y, *state = self.direction(given, sizes, initial[at], weights[at])
                outputs.append(self.aten("flip", y, self.ints(0)) if at > first else y)
                finals.append(state)
            x = self.cat(outputs, 2)
        output = self.aten("transpose", x, 0, 1) if is_batch_first else x
        return [output, *(self.cat(parts, 0) for parts in zip(*finals, strict=True))]

    def initial_states(self, hidden: SSAValue, count: int) -> list[Sequence[SSAValue]]:
        """Unpacking raises, as the layer does, unless there is one for each set of weights."""
        is_pair = type_of(hidden) == _TENSORS
        parts = self.glue(script.UnpackOp.of(hidden, 2)) if is_pair else [hidden]
        rows = (self.aten("split", self.aten("contiguous", part), 1) for part in parts)
        return list(zip(*(self.glue(script.UnpackOp.of(row, count)) for row in rows), strict=True))

    def direction(
        self, x: SSAValue, sizes: SSAValue, state: Sequence[SSAValue], weights: Operation
    ) -> list[SSAValue]:
        chunks = self.aten("split_with_sizes", x, sizes)
        [outputs] = self.glue(script.ListOp.of([], _TENSORS))
        state_types = [part.type for part in state]
        body = _Builder(self.layer, Block(arg_types=[ir_type(types.INT), *state_types]))
        index, *carried = body.block.args
        y, *advanced = body.advance(body.aten("__getitem__", chunks, index), carried, weights)
        body.aten("append", outputs, y)
        body.add(scf.YieldOp.create(operands=advanced))
        bounds = [self.value(0), self.aten("len", chunks), self.value(1)]
        loop = scf.ForOp.create(
            operands=[*bounds, *state], result_types=state_types, regions=[Region(body.block)]
        )
        final = self.glue(loop)
        return [self.aten("cat", outputs, 0), *final]

    def advance(
        self, chunk: SSAValue, state: Sequence[SSAValue], weights: Operation
    ) -> Sequence[SSAValue]:
        """The same operator, for one layer that runs forward."""
        [hidden] = self.add(script.ListOp.of(state, _TENSORS)) if len(state) > 1 else state
        has_biases, _, rate = self.layer.operands[3:6]
        operands = [chunk, hidden, *self.add(weights), has_biases, 1, rate, False, False, False]
        op = AtenOp.of(self.layer.operator_name, [*map(self.value, operands)])  # type: ignore[arg-type]
        op.attributes[_CHUNK] = UnitAttr()
        return self.add(op)


def _grouped(params: SSAValue, count: int) -> list[Operation]:
    """A list for each layer and direction, or nothing if the items are not known."""
    items: Any = script.literal_of(params)
    make: Any = script.ConstantOp.of
    if isinstance(params.owner, script.ListOp) and params.has_one_use():
        items, make = list(params.owner.items), script.ListOp.of
    if not isinstance(items, list) or not 0 < count <= len(items) or len(items) % count:
        return []
    size = len(items) // count
    return [make(items[start : start + size], _TENSORS) for start in range(0, len(items), size)]


def chunk_layer(op: Operation, rewriter: PatternRewriter) -> bool:
    """Whether the op was a layer that could be replaced."""
    if not isinstance(op, AtenOp) or op.operator_name not in _LAYERS or op.keywords:
        return False
    is_packed = not op.call.operator.native
    if is_packed or op.has_effect or FALLBACK in op.attributes or _CHUNK in op.attributes:
        return False
    layers, is_two_way = op.literal("num_layers"), op.literal("bidirectional")
    if not isinstance(layers, int) or script.UNKNOWN in (is_two_way, op.literal("batch_first")):
        return False
    directions = 2 if is_two_way else 1
    if not (weights := _grouped(op.operands[2], layers * directions)):
        return False
    builder = _Builder(op, Block())
    results = builder.stack(weights, directions)
    rewriter.inline_block(builder.block, InsertPoint.before(op))
    replace(rewriter, op, results)
    return True


class ChunkLayer(Pattern[AtenOp]):
    matches = AtenOp

    def rewrite(self, op: AtenOp, rewriter: PatternRewriter) -> None:
        chunk_layer(op, rewriter)


@dataclass(frozen=True)
class ChunkRecurrent(ModulePass):
    """Runs each layer and direction of an LSTM, GRU or RNN as a loop over the same operator.

    The loop takes eight steps at a time and the rest singly, so two kernels serve every length.
    A segment does this by itself to a layer whose sequences are long, or keep changing in length.
    """

    name = "aten-chunk-recurrent"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(op.body, ChunkLayer())
