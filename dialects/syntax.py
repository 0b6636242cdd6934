"""The call-like syntax that most of our ops share: `name(%a, %b) : result types`.

Operands are defined before they are used, so their types need no spelling out.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Self

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind
from xdsl.utils.exceptions import VerifyException

from verglas.concrete import Concrete

Properties = dict[str, Attribute]


class CallSyntax(Operation, metaclass=Concrete):
    """Subclasses change what stands between the op's name and its result types."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # as xDSL's, but not in Python

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        return parse_operands(parser)

    def print_head(self, printer: Printer) -> None:
        printer.print_operands(self.operands)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: Properties = {}
        operands = cls.parse_head(parser, properties)
        attributes = parser.parse_optional_attr_dict()
        return cls.create(
            operands=operands,
            result_types=parse_result_types(parser),
            properties=properties,
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        printer.print_op_attributes(self.attributes)
        print_result_types(printer, self.result_types)


def parse_operands(parser: Parser) -> list[SSAValue]:
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_operand(parser))


def parse_operand(parser: Parser) -> SSAValue:
    operand = parser.parse_unresolved_operand("expected a value")
    defined = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(defined):
        parser.raise_error("SSA value used before assignment", operand.span)
    return defined[operand.index]


def parse_result_types(parser: Parser) -> list[Attribute]:
    if not parser.parse_optional_punctuation(":"):
        return []
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def print_result_types(printer: Printer, types: Sequence[Attribute]) -> None:
    if types:
        printer.print_string(" : ")
        printer.print_list(types, printer.print_attribute)


def check(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def allocations(values: Iterable[SSAValue]) -> set[EffectInstance]:
    return {EffectInstance(MemoryEffectKind.ALLOC, value) for value in values}


class AllocatesResults(MemoryEffect):
    """Two such ops are never merged, but an unused one may be dropped."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return allocations(op.results)
