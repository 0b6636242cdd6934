"""Classes and interfaces."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Self

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from verglas.concrete import Concrete
from verglas.dialects.literal_syntax import LiteralAttr, parse_literal, parse_text, print_literal
from verglas.dialects.script.lookup import find_member, find_symbol, member, symbol
from verglas.dialects.syntax import Properties, check
from verglas.dialects.types import ir_type, script_type
from verglas.operators import types
from verglas.operators.types import Type

KINDS = ("parameter", "buffer", "plain")


def flags(**wanted: bool) -> Properties:
    return {name: UnitAttr() for name, on in wanted.items() if on}


def parse_flag(parser: Parser, name: str) -> bool:
    return parser.parse_optional_keyword(name) is not None


def print_flag(printer: Printer, op: Operation, name: str) -> None:
    if name in op.properties:
        printer.print_string(f" {name}")


def parse_members(parser: Parser) -> list[Operation]:
    members = []
    with parser.in_braces():
        while (op := parser.parse_optional_operation()) is not None:
            members.append(op)
    return members


class Scope(IRDLOperation, metaclass=Concrete):
    """A symbol whose body lists named members."""

    sym_name = prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator(), SymbolOpInterface())

    @classmethod
    def holding(cls, name: str, members: Sequence[Operation], properties: Properties) -> Self:
        properties = {"sym_name": StringAttr(name), **properties}
        return cls.create(properties=properties, regions=[Region(Block(members))])

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    def print_name(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)

    def print_members(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)

    def verify_members(self, *kinds: type[Member]) -> None:
        members = [op for op in self.body.ops if isinstance(op, kinds)]
        allowed = " and ".join(kind.name for kind in kinds)
        check(len(members) == len(self.body.ops), f"{self.name} holds only {allowed}")
        for (_, name), count in Counter((type(op), op.key) for op in members).items():
            check(count == 1, f'"{name}" is declared twice in @{self.symbol}')


class Member(IRDLOperation, metaclass=Concrete):
    member_name = prop_def(StringAttr, prop_name="name")

    @property
    def key(self) -> str:
        return self.member_name.data

    def print_name(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_string_literal(self.key)


@irdl_op_definition
class FieldOp(Member):
    """Declares a slot that objects of a class have: a parameter, a buffer or a plain attribute."""

    name = "script.field"
    kind = prop_def(StringAttr)
    declared = prop_def(Attribute, prop_name="type")

    @classmethod
    def of(cls, name: str, type_: Type, kind: str = "plain") -> Self:
        properties = {"name": StringAttr(name), "kind": StringAttr(kind), "type": ir_type(type_)}
        return cls.create(properties=properties)

    @property
    def type(self) -> Type:
        return script_type(self.declared)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = parser.parse_optional_keyword_in(set(KINDS)) or "plain"
        name = parse_text(parser)
        parser.parse_punctuation(":")
        return cls.of(name, script_type(parser.parse_type()), kind)

    def print(self, printer: Printer) -> None:
        if self.kind.data != "plain":
            printer.print_string(f" {self.kind.data}")
        self.print_name(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.declared)

    def verify_(self) -> None:
        kind = self.kind.data
        check(isinstance(self.parent_op(), ClassOp), "a field belongs in a class")
        check(kind in KINDS, f"a field is one of {', '.join(KINDS)}")
        check(
            kind == "plain" or types.is_subtype(self.type, types.optional(types.TENSOR)),
            f'{kind} "{self.key}" must be a tensor or none, not {self.type}',
        )


@irdl_op_definition
class MethodOp(Member):
    """Names the function behind a method, with the parameters and defaults that Python callers use.

    The function takes the object first. A private method of the root is no entry point.
    """

    name = "script.method"
    callee = prop_def(SymbolRefAttr)
    parameters = opt_prop_def(LiteralAttr)
    defaults = opt_prop_def(LiteralAttr)
    private = opt_prop_def(UnitAttr)

    @classmethod
    def of(
        cls,
        name: str,
        function: str,
        parameters: Sequence[str] = (),
        defaults: dict[str, Any] | None = None,
        private: bool = False,
    ) -> Self:
        properties = {"name": StringAttr(name), "callee": SymbolRefAttr(function)}
        given = {"parameters": list(parameters), "defaults": defaults}
        literals = {key: LiteralAttr(value) for key, value in given.items() if value}
        return cls.create(properties={**properties, **literals, **flags(private=private)})

    @property
    def function_name(self) -> str:
        return self.callee.root_reference.data

    @property
    def function(self) -> func.FuncOp:
        return symbol(self, self.function_name, func.FuncOp)

    @property
    def parameter_names(self) -> list[str]:
        return self.parameters.data if self.parameters else []

    @property
    def default_literals(self) -> dict[str, Any]:
        return self.defaults.data if self.defaults else {}

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        defaults = {}

        def parameter() -> str:
            name = parser.parse_identifier_or_str_literal()
            if parser.parse_optional_punctuation("="):
                defaults[name] = parse_literal(parser)
            return name

        private, name = parse_flag(parser, "private"), parse_text(parser)
        names = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parameter)
        parser.parse_punctuation("=")
        return cls.of(name, parser.parse_symbol_name().data, names or (), defaults, private)

    def print(self, printer: Printer) -> None:
        def parameter(name: str) -> None:
            printer.print_identifier_or_string_literal(name)
            if name in self.default_literals:
                printer.print_string(" = ")
                print_literal(printer, self.default_literals[name])

        print_flag(printer, self, "private")
        self.print_name(printer)
        if self.parameters:
            with printer.in_parens():
                printer.print_list(self.parameter_names, parameter)
        printer.print_string(" = ")
        printer.print_attribute(self.callee)

    def verify_(self) -> None:
        owner, inputs = self.parent_op(), self.function.function_type.inputs.data
        check(isinstance(owner, ClassOp), "a method belongs in a class")
        assert isinstance(owner, ClassOp)
        check(
            inputs[:1] == (ir_type(types.object_of(owner.symbol)),),
            f"the first argument of {self.callee} must be an object of @{owner.symbol}",
        )
        check(
            len(self.parameter_names) in (0, len(inputs) - 1),
            f"{self.callee} takes {len(inputs) - 1} arguments after the object",
        )


@irdl_op_definition
class ClassOp(Scope):
    """Declares the fields and methods of a class. `module` marks a `torch.nn.Module`."""

    name = "script.class"
    module = opt_prop_def(UnitAttr)

    @classmethod
    def of(cls, name: str, members: Sequence[Operation], module: bool) -> Self:
        return cls.holding(name, members, flags(module=module))

    def fields(self) -> Iterator[FieldOp]:
        return (op for op in self.body.ops if isinstance(op, FieldOp))

    def methods(self) -> Iterator[MethodOp]:
        return (op for op in self.body.ops if isinstance(op, MethodOp))

    def field(self, name: str) -> FieldOp:
        return member(self, name, FieldOp)

    def method(self, name: str) -> MethodOp:
        return member(self, name, MethodOp)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        module = parse_flag(parser, "module")
        return cls.of(parser.parse_symbol_name().data, parse_members(parser), module)

    def print(self, printer: Printer) -> None:
        print_flag(printer, self, "module")
        self.print_name(printer)
        self.print_members(printer)

    def verify_(self) -> None:
        self.verify_members(FieldOp, MethodOp)


@irdl_op_definition
class SignatureOp(Member):
    """Declares a method of an interface. Its type leaves out the object."""

    name = "script.signature"
    function_type = prop_def(FunctionType)

    @classmethod
    def of(cls, name: str, function_type: FunctionType) -> Self:
        return cls.create(properties={"name": StringAttr(name), "function_type": function_type})

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parse_text(parser)
        parser.parse_punctuation(":")
        return cls.of(name, parser.parse_function_type())

    def print(self, printer: Printer) -> None:
        self.print_name(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.function_type)


@irdl_op_definition
class InterfaceOp(Scope):
    """Declares methods. Any class that has them implements the interface."""

    name = "script.interface"

    @classmethod
    def of(cls, name: str, signatures: Sequence[Operation]) -> Self:
        return cls.holding(name, signatures, {})

    def signatures(self) -> Iterator[SignatureOp]:
        return (op for op in self.body.ops if isinstance(op, SignatureOp))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.of(parser.parse_symbol_name().data, parse_members(parser))

    def print(self, printer: Printer) -> None:
        self.print_name(printer)
        self.print_members(printer)

    def verify_(self) -> None:
        self.verify_members(SignatureOp)


def method_type(owner: Operation | None, name: str) -> tuple[list[Type], list[Type]] | None:
    """The argument types after the object, and the result types, of a class's or an interface's."""
    if isinstance(owner, ClassOp) and (method := find_member(owner, name, MethodOp)):
        found, skipped = method.function.function_type, 1
    elif isinstance(owner, InterfaceOp) and (signature := find_member(owner, name, SignatureOp)):
        found, skipped = signature.function_type, 0
    else:
        return None
    return [*map(script_type, found.inputs.data[skipped:])], [*map(script_type, found.outputs)]


def is_subtype(anchor: Operation, sub: Type, sup: Type) -> bool:
    """Subtyping, with the classes and interfaces of the program that holds `anchor`."""
    return types.is_subtype(sub, sup, lambda *names: _unmet(anchor, *names) is None)


def verify_implements(anchor: Operation, given: Type, wanted: Type) -> None:
    """Names the method at fault, if an object stands for an interface that its class lacks."""
    if (given.kind, wanted.kind) == ("object", "interface"):
        if unmet := _unmet(anchor, given.name, wanted.name):
            raise VerifyException(
                f"@{given} does not implement @{wanted}: "
                f'it has no method "{unmet.key}" of type {unmet.function_type}'
            )


def _unmet(anchor: Operation, name: str, interface: str) -> SignatureOp | None:
    declared = symbol(anchor, interface, InterfaceOp)
    for signature in declared.signatures():
        offered = method_type(find_symbol(anchor, name), signature.key)
        wanted = method_type(declared, signature.key)
        if not (offered and wanted and _accepts(offered[0], wanted[0])):
            return signature
        if not _accepts(wanted[1], offered[1]):
            return signature
    return None


def _accepts(wanted: list[Type], given: list[Type]) -> bool:
    return types.is_subtype(types.tuple_of(*given), types.tuple_of(*wanted))
