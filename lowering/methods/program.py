"""Linked methods as a program of their own, which prints and parses."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr, f64, i1
from xdsl.ir import Attribute, Region

from verglas.dialects import lin
from verglas.errors import UnsupportedError
from verglas.lowering.methods.inlining import Builder
from verglas.lowering.methods.linking import Form, Linked

_SCALARS: dict[type | None, Attribute] = {bool: i1, float: f64}


def functions_of(linked: Linked) -> list[func.FuncOp]:
    """The methods, and a function that gives the first state if there is any."""
    functions = []
    for function, arguments, results, _ in linked.methods.values():
        function.arg_attrs = _marks(arguments, linked.state)
        function.res_attrs = _marks(results, [x._replace(name="") for x in linked.state])
        functions.append(function)
    if not linked.state:
        return functions
    if lin.INITIAL_STATE in linked.methods:
        raise UnsupportedError(
            f"a method of a model with state cannot be named {lin.INITIAL_STATE}"
        )
    builder = Builder()
    values = [
        builder.integer(int(array)) if form.is_integer else builder.constant(array)
        for form, array in zip(linked.state, linked.initial, strict=True)
    ]
    builder.emit(func.ReturnOp(*values))
    types = (), [value.type for value in values]
    return [*functions, func.FuncOp(lin.INITIAL_STATE, types, Region(builder.entry))]


def _marks(own: Sequence[Form], state: Sequence[Form]) -> ArrayAttr[DictionaryAttr] | None:
    marks = [{lin.SCALAR: _SCALARS[x.number]} if x.number in _SCALARS else {} for x in own]
    marks += [{lin.STATE: StringAttr(x.name)} if x.name else {} for x in state]
    return ArrayAttr(map(DictionaryAttr, marks)) if any(marks) else None
