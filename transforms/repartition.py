"""Partitions a copy of a segment again, once a call has shown that an op does not lower."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from verglas.dialects import script
from verglas.dialects.regions import copy_op, ops_in
from verglas.transforms.outline import outline
from verglas.transforms.partition import partition
from verglas.transforms.rewriting import FALLBACK


def without_op(segment: func.FuncOp, culprit: Operation, reason: str) -> func.FuncOp:
    """A function, in a program of its own, that calls new segments around the culprit."""
    original = segment.get_toplevel_object()
    assert isinstance(original, ModuleOp)
    program = copy_op(original, {})
    assert isinstance(program, ModuleOp)
    function = script.symbol(program, segment.sym_name.data, func.FuncOp)
    parent = culprit.parent_op()
    culprit = parent if parent and culprit.next_op is None else culprit
    ops_in(function)[ops_in(segment).index(culprit)].attributes[FALLBACK] = StringAttr(reason)
    backend = function.attributes.pop(script.BACKEND)
    assert isinstance(backend, StringAttr)
    partition(program, [function], backend.data, None)
    outline(program)
    return function
