"""Mutations that each drop one condition, which mutmut only inverts.

Any test of a rewrite notices an inverted condition. A dropped one takes a test in which that
condition alone decides.
"""

from collections.abc import Iterator

import libcst
from libcst import matchers as m
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.data import SourceSpan
from mutmut.mutation.file_mutation import Mutation, OuterFunctionProvider

_REPLACEABLE = m.FunctionDef(decorators=[m.ZeroOrOne(m.Decorator(m.Name("staticmethod")))])
_NOTHING = m.Name("None") | m.Name("False") | m.List([])
_GIVES_UP = m.SimpleStatementLine(
    [m.Continue() | m.Break() | m.Raise() | m.Return(m.MatchIfTrue(lambda x: not x) | _NOTHING)]
)


def dropped_conditions(module: libcst.Module) -> Iterator[Mutation]:
    """A condition is still evaluated, as it may bind a name."""
    wrapper = MetadataWrapper(module, unsafe_skip_copy=True)
    functions = wrapper.resolve(OuterFunctionProvider)
    positions = wrapper.resolve(PositionProvider)
    for node, function in functions.items():
        if isinstance(function, libcst.FunctionDef) and m.matches(function, _REPLACEABLE):
            for condition, answer in _conditions(node):
                if not isinstance(condition, libcst.BooleanOperation):  # its operands have a turn
                    code, at = module.code_for_node(condition), positions[condition]
                    new = f"(({code}) {'or True' if answer else 'and False'})"
                    span = SourceSpan(at.start.line, at.start.column, at.end.line, at.end.column)
                    yield Mutation(condition, libcst.parse_expression(new), function, span)


def _conditions(node: libcst.CSTNode) -> list[tuple[libcst.BaseExpression, bool]]:
    """Each with the answer with which it stops nothing."""
    match node:
        case libcst.BooleanOperation(left=left, operator=operator, right=right):
            return [(operand, isinstance(operator, libcst.And)) for operand in (left, right)]
        case libcst.If(test=test, body=body):
            return [(test, not m.matches(body.body[-1], _GIVES_UP))]
        case libcst.CompIf(test=test) | libcst.MatchCase(guard=test) if test:
            return [(test, True)]
    return []
