"""Ops that make, take apart and retype values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, NoMemoryEffect, Pure

from verglas.dialects.literal_syntax import LiteralAttr, parse_literal, print_literal
from verglas.dialects.script.declarations import is_subtype, verify_implements
from verglas.dialects.script.state import verify_literal
from verglas.dialects.syntax import AllocatesResults, CallSyntax, Properties, check, parse_operand
from verglas.dialects.types import ir_type, script_type, type_of
from verglas.operators.types import Type

UNKNOWN: Any = object()


class ScriptOp(CallSyntax, IRDLOperation):
    def verify_operand(self, operand: SSAValue, wanted: Type) -> None:
        given = type_of(operand)
        verify_implements(self, given, wanted)
        check(is_subtype(self, given, wanted), f"expected a value of type {wanted}, not {given}")


class ValueOp(ScriptOp):
    result = result_def()

    @classmethod
    def of(cls, operands: Sequence[SSAValue], type_: Type) -> Self:
        return cls.create(operands=operands, result_types=[ir_type(type_)])


@irdl_op_definition
class ConstantOp(ScriptOp):
    """A literal. Symbols name live state.

    A program is invalid if it may write to a list, dict or tensor that is spelled out.
    """

    name = "script.constant"
    value = prop_def(LiteralAttr)
    result = result_def()
    traits = traits_def(Pure())

    @classmethod
    def of(cls, value: Any, type_: Type) -> Self:
        return cls.create(result_types=[ir_type(type_)], properties={"value": LiteralAttr(value)})

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        properties["value"] = LiteralAttr(parse_literal(parser))
        return ()

    def print_head(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_literal(printer, self.value.data)

    def verify_(self) -> None:
        verify_literal(self, self.value.data, type_of(self.result), inline=True)


def literal_of(value: SSAValue) -> Any:
    """The literal that a constant gives, or `UNKNOWN`."""
    owner = value.owner
    if type(owner) is ConstantOp:
        return owner.value.data
    return UNKNOWN


@irdl_op_definition
class UndefinedOp(ValueOp):
    """A placeholder that is passed along but never used, as on a path that has returned."""

    name = "script.undefined"
    traits = traits_def(Pure())


@irdl_op_definition
class ListOp(ValueOp):
    """A new list of the operands. Operators such as `aten.append` change it."""

    name = "script.list"
    items = var_operand_def()
    traits = traits_def(AllocatesResults())

    def verify_(self) -> None:
        check(type_of(self.result).kind == "list", "the result must be a list")
        for item in self.items:
            self.verify_operand(item, type_of(self.result).args[0])


@irdl_op_definition
class DictOp(ValueOp):
    """A new dict of the operands, which are keys and values in turn."""

    name = "script.dict"
    items = var_operand_def()
    traits = traits_def(AllocatesResults())

    def verify_(self) -> None:
        check(type_of(self.result).kind == "dict", "the result must be a dict")
        check(len(self.items) % 2 == 0, "every key needs a value")
        for i, item in enumerate(self.items):
            self.verify_operand(item, type_of(self.result).args[i % 2])


@irdl_op_definition
class TupleOp(ValueOp):
    """A tuple of the operands."""

    name = "script.tuple"
    items = var_operand_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        given = Type("tuple", tuple(map(type_of, self.items)))
        check(type_of(self.result).kind == "tuple", "the result must be a tuple")
        check(is_subtype(self, given, type_of(self.result)), f"the operands make a {given}")


@irdl_op_definition
class UnpackOp(ScriptOp):
    """The items of a tuple or list. It raises if a list has another length."""

    name = "script.unpack"
    container = operand_def()
    items = var_result_def()
    traits = traits_def(MemoryReadEffect())

    @classmethod
    def of(cls, container: SSAValue, count: int) -> Self:
        type_ = type_of(container)
        items = type_.args * count if type_.kind == "list" else type_.args
        return cls.create(operands=[container], result_types=[ir_type(item) for item in items])

    def verify_(self) -> None:
        type_, items = type_of(self.container), tuple(map(type_of, self.items))
        check(type_.kind in ("tuple", "list"), f"cannot unpack a {type_}")
        wanted = type_.args * len(items) if type_.kind == "list" else type_.args
        check(items == wanted, f"the results are not the items of a {type_}")


@irdl_op_definition
class CastOp(ValueOp):
    """The same value under a wider type, or under a narrower one that it is known to have."""

    name = "script.cast"
    input = operand_def()
    traits = traits_def(NoMemoryEffect())

    def verify_(self) -> None:
        # Narrowing is unchecked: code that a test for the type guards may never run.
        verify_implements(self, type_of(self.input), type_of(self.result))


@irdl_op_definition
class IsInstanceOp(ScriptOp):
    """Whether a value has a type at run time."""

    name = "script.isinstance"
    input = operand_def()
    tested = prop_def(Attribute, prop_name="type")
    result = result_def(i1)
    traits = traits_def(MemoryReadEffect())

    @classmethod
    def of(cls, value: SSAValue, type_: Type) -> Self:
        return cls.create(operands=[value], result_types=[i1], properties={"type": ir_type(type_)})

    @property
    def type(self) -> Type:
        return script_type(self.tested)

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        with parser.in_parens():
            value = parse_operand(parser)
            parser.parse_punctuation(",")
            properties["type"] = parser.parse_type()
        return [value]

    def print_head(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_operand(self.input)
            printer.print_string(", ")
            printer.print_attribute(self.tested)


@irdl_op_definition
class SameOp(ValueOp):
    """Whether two values are one object."""

    name = "script.same"
    left = operand_def()
    right = operand_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        check(self.result.type == i1, "the result is an i1")
