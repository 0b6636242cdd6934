"""Ops on objects: attributes and method calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import (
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
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

from verglas.dialects.literal_syntax import parse_text
from verglas.dialects.script.declarations import ClassOp, FieldOp, is_subtype, method_type
from verglas.dialects.script.lookup import find_symbol, symbol
from verglas.dialects.script.values import ScriptOp, ValueOp
from verglas.dialects.syntax import (
    AllocatesResults,
    Properties,
    check,
    parse_operand,
    parse_operands,
)
from verglas.dialects.types import ir_type, type_of
from verglas.operators import types
from verglas.operators.types import Type


def class_of(anchor: ScriptOp, receiver: SSAValue) -> ClassOp:
    type_ = type_of(receiver)
    check(type_.kind == "object", f"expected an object of a class, not {type_}")
    return symbol(anchor, type_.name, ClassOp)


class MemberOp(ScriptOp):
    """Starts with `%object["name"]`."""

    member_name = prop_def(StringAttr, prop_name="name")

    @classmethod
    def of(
        cls,
        receiver: SSAValue,
        name: str,
        operands: Sequence[SSAValue] = (),
        results: Sequence[Type] = (),
    ) -> Self:
        return cls.create(
            operands=[receiver, *operands],
            result_types=[ir_type(result) for result in results],
            properties={"name": StringAttr(name)},
        )

    @property
    def receiver(self) -> SSAValue:
        # Each subclass declares the operand, as IRDL would put an inherited one last.
        return self._operands[0]

    @property
    def key(self) -> str:
        return self.member_name.data

    @property
    def field(self) -> FieldOp:
        return class_of(self, self.receiver).field(self.key)

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        receiver = parse_operand(parser)
        with parser.in_square_brackets():
            properties["name"] = StringAttr(parse_text(parser))
        return [receiver, *cls.parse_tail(parser)]

    def print_head(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.receiver)
        with printer.in_square_brackets():
            printer.print_string_literal(self.key)
        self.print_tail(printer)

    @classmethod
    def parse_tail(cls, parser: Parser) -> Sequence[SSAValue]:
        return ()

    def print_tail(self, printer: Printer) -> None:
        return


@irdl_op_definition
class GetAttrOp(MemberOp):
    """Reads a slot."""

    name = "script.getattr"
    instance = operand_def()
    result = result_def()
    traits = traits_def(MemoryReadEffect())

    def verify_(self) -> None:
        declared = self.field.type
        check(type_of(self.result) == declared, f'"{self.key}" is of type {declared}')


@irdl_op_definition
class SetAttrOp(MemberOp):
    """Makes a slot refer to another value."""

    name = "script.setattr"
    instance = operand_def()
    value = operand_def()
    traits = traits_def(MemoryWriteEffect())

    @classmethod
    def parse_tail(cls, parser: Parser) -> Sequence[SSAValue]:
        parser.parse_punctuation("=")
        return [parse_operand(parser)]

    def print_tail(self, printer: Printer) -> None:
        printer.print_string(" = ")
        printer.print_operand(self.value)

    def verify_(self) -> None:
        self.verify_operand(self.value, self.field.type)


class MemberCallOp(MemberOp):
    RECEIVER_KIND: ClassVar[str]
    instance = operand_def()
    arguments = var_operand_def()
    outputs = var_result_def()

    @classmethod
    def parse_tail(cls, parser: Parser) -> Sequence[SSAValue]:
        return parse_operands(parser)

    def print_tail(self, printer: Printer) -> None:
        printer.print_operands(self.operands[1:])

    def verify_(self) -> None:
        owner = type_of(self.receiver)
        check(owner.kind == self.RECEIVER_KIND, f"the receiver must be an {self.RECEIVER_KIND}")
        found = method_type(find_symbol(self, owner.name), self.key)
        check(found, f'@{owner} has no method "{self.key}"')
        assert found
        inputs, outputs = (types.tuple_of(*part) for part in found)
        given = types.tuple_of(*map(type_of, self.arguments))
        check(is_subtype(self, given, inputs), f'"{self.key}" takes {inputs}, not {given}')
        check(tuple(map(type_of, self.outputs)) == outputs.args, f'"{self.key}" gives {outputs}')


@irdl_op_definition
class CallMethodOp(MemberCallOp):
    """Calls a method of an object whose class is known."""

    name = "script.call_method"
    RECEIVER_KIND: ClassVar[str] = "object"


@irdl_op_definition
class CallInterfaceOp(MemberCallOp):
    """Calls the method that the receiver's class has at run time."""

    name = "script.call_interface"
    RECEIVER_KIND: ClassVar[str] = "interface"


@irdl_op_definition
class NewOp(ValueOp):
    """A new object whose slots are not yet set."""

    name = "script.new"
    traits = traits_def(AllocatesResults())

    def verify_(self) -> None:
        class_of(self, self.result)


@irdl_op_definition
class SubmoduleOp(ValueOp):
    """The entry of a ModuleList or ModuleDict that a run-time int or string names."""

    name = "script.submodule"
    receiver = operand_def()
    key = operand_def()
    traits = traits_def(MemoryReadEffect())

    def verify_(self) -> None:
        class_of(self, self.receiver)
        self.verify_operand(self.key, types.union_of(types.INT, types.STR))
        check(type_of(self.result).kind == "interface", "the result must be an interface")
