"""What a program can tell of the memory order of tensors that a function finds, and does not make.

Those are arguments, state, and what other segments give. What cannot be followed counts as found.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from functools import cache
from itertools import starmap

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from verglas.analysis.aliasing import Aliasing
from verglas.analysis.graphs import reachable
from verglas.analysis.reshaping import is_whole_method, program_of
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense
from verglas.dialects.regions import blocks_of, ops_in, terminator
from verglas.dialects.types import may_hold_tensors
from verglas.operators.aten.options import PRESERVE
from verglas.operators.layout import is_format_rule

_RESHAPES = "reshape reshape_as _reshape_from_tensor _unsafe_view flatten ravel"
_VIEW_OR_COPY = {f"aten::{name}" for name in (*_RESHAPES.split(), "contiguous")}
_VIEW_OR_ERROR = {"aten::view", "aten::view_as", "aten::view_as_complex"}


class Telling(IntEnum):
    NOTHING = 0
    ERRORS = 1
    """By whether a `view` raises. One that only a method's arguments bear on does not count."""
    SHARING = 2
    """By whether two tensors that outlive the call share memory."""
    VALUES = 3


def telling(function: func.FuncOp, sees_strides: Callable[[AtenOp], bool]) -> Telling:
    """The most that any op of its program can tell."""
    program = program_of(function)
    aliasing, is_method = cache(lambda: Aliasing(program)), cache(is_whole_method)

    def is_argument(value: SSAValue) -> bool:
        holder = value.owner.parent_op() if isinstance(value.owner, Block) else None
        return isinstance(holder, func.FuncOp) and is_method(holder)

    def told_by(op: AtenOp) -> Telling:
        if sees_strides(op):
            return Telling.VALUES if any(_found_before(op)) else Telling.NOTHING
        if op.operator_name in _VIEW_OR_ERROR and not all(map(is_argument, _found_before(op))):
            return Telling.ERRORS
        if _may_copy(op) and any(_found_before(op)):
            return _told_by_copy(op, aliasing)
        return Telling.NOTHING

    ops = (op for op in ops_in(program) if isinstance(op, AtenOp))
    return max(map(told_by, ops), default=Telling.NOTHING)


def asks_for_format(op: AtenOp) -> bool:
    """`to` copies unless the strides suggest the format, even those of axes of size 1."""
    parameters = op.call.operator.schema.parameters
    has_format = op.operator_name == "aten::to" and parameters[-1].name == "memory_format"
    return has_format and op.literal("memory_format") not in (None, PRESERVE)


def _may_copy(op: AtenOp) -> bool:
    """Whether strides decide between a view and a copy. An image's pixels are a view anyway."""
    if op.operator_name == "aten::flatten" and op.literal("start_dim") == 2:
        *_, source = reachable([op.subject], lambda x: _operands_if(x, _is_unary_pointwise))
        maker = source.owner
        return not (isinstance(maker, AtenOp) and is_format_rule(maker.call.operator.order))
    return op.operator_name in _VIEW_OR_COPY or asks_for_format(op)


def _told_by_copy(op: AtenOp, aliasing: Callable[[], Aliasing]) -> Telling:
    if _is_temporary(op.subject, op):
        return Telling.NOTHING
    sources, (result,) = _sources([op.subject]), op.results
    if not all(_is_over_before(x, op) for x in aliasing().element_writers(result)):
        return Telling.VALUES
    source_stays = any(map(_is_found, sources)) or _may_outlive(sources, but_through=op)
    is_shared = any(place in aliasing().shared for place in aliasing().places_of(result))
    is_seen = source_stays and is_shared and _may_outlive([result])
    return Telling.SHARING if is_seen else Telling.NOTHING


def _is_over_before(writer: AtenOp, op: AtenOp) -> bool:
    """Whether it writes only new memory, before `op` gets to see that, as an in-place ReLU does."""
    makers = (x.owner for x in _sources(writer.written))
    is_new = all(isinstance(x, AtenOp) and x.parent is op.parent for x in makers)
    return is_new and writer.parent is op.parent and writer.is_before_in_block(op)


def _found_before(op: AtenOp) -> Iterator[SSAValue]:
    """The found tensors whose order may bear on that of its operands."""

    def passes_order(maker: AtenOp) -> bool:
        return maker.call.operator.passes_order or _may_alias(maker)

    tensors = filter(may_hold_tensors, op.operands)
    return filter(_is_found, reachable(tensors, lambda x: _operands_if(x, passes_order)))


def _is_found(value: SSAValue) -> bool:
    return not isinstance(value.owner, AtenOp) and not isinstance(script.literal_of(value), Dense)


def _operands_if(value: SSAValue, test: Callable[[AtenOp], bool]) -> Iterator[SSAValue]:
    op = value.owner
    return filter(may_hold_tensors, op.operands if isinstance(op, AtenOp) and test(op) else ())


def _may_alias(op: AtenOp) -> bool:
    types = (part for result in op.call.operator.schema.results for part in result.type.parts())
    is_generic = any(type_.kind == "variable" for type_ in types)
    return is_generic or any(result.aliases for result in op.call.operator.schema.results)


def _sources(values: Iterable[SSAValue]) -> Iterable[SSAValue]:
    """They, and what they may be views of."""
    return reachable(values, lambda x: _operands_if(x, _may_alias))


def _is_unary_pointwise(op: AtenOp) -> bool:
    return op.call.operator.pointwise and len(op.call.operator.tensor_parameters) == 1


def _readers(values: Iterable[SSAValue]) -> list[Operation]:
    users = (use.operation for value in values for use in value.uses)
    return [x for x in users if not (isinstance(x, AtenOp) and x.call.operator.reads_only_metadata)]


def _is_temporary(value: SSAValue, user: Operation) -> bool:
    """Whether it is made for one use, so that a view of it is as good as a copy."""

    def is_so(x: SSAValue) -> bool:
        maker = x.owner
        if isinstance(maker, script.UndefinedOp):
            return True
        if not isinstance(maker, AtenOp | scf.IfOp) or maker.parent is not user.parent:
            return False
        ends = map(terminator, blocks_of(maker))
        given = ((y, end) for end in ends for y in filter(may_hold_tensors, end.operands))
        return len(_readers(maker.results)) == 1 and all(starmap(_is_temporary, given))

    return all(map(is_so, _sources([value])))


def _may_outlive(values: Iterable[SSAValue], but_through: AtenOp | None = None) -> bool:
    """Whether they, or views of them, are returned or put anywhere."""

    def views(value: SSAValue) -> Iterator[SSAValue]:
        ops = (op for op in _readers([value]) if isinstance(op, AtenOp) and op is not but_through)
        return (result for op in ops if _may_alias(op) for result in op.results)

    return any(not isinstance(x, AtenOp) or x.written for x in _readers(reachable(values, views)))
