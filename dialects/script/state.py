"""A module's state, as flat symbols that refer to each other, so sharing needs no special case."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_prop_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolOpInterface

from verglas.concrete import Concrete
from verglas.dialects.literal_syntax import LiteralAttr, parse_literal, parse_text, print_literal
from verglas.dialects.literals import Dense, External, Lacking, Ref, View, stored_order
from verglas.dialects.script.declarations import (
    ClassOp,
    Member,
    Scope,
    flags,
    is_subtype,
    parse_flag,
    parse_members,
    print_flag,
    verify_implements,
)
from verglas.dialects.script.lookup import find_symbol, name_attr, symbol
from verglas.dialects.syntax import check
from verglas.dialects.types import ir_type, script_type
from verglas.operators import types
from verglas.operators.quantized import STORED_TYPE, is_quantized
from verglas.operators.types import Type


def _parse_value(parser: Parser) -> Any:
    parser.parse_punctuation("=")
    return parse_literal(parser)


def _print_value(printer: Printer, value: LiteralAttr) -> None:
    printer.print_string(" = ")
    print_literal(printer, value.data)


@irdl_op_definition
class SlotOp(Member):
    """The current value of an object's field.

    A `preserved` slot is never folded. A `folded` one is read-only, as code holds its value.
    After `because`, freezing notes why it kept the slot.
    """

    name = "script.slot"
    value = prop_def(LiteralAttr)
    marked = opt_prop_def(StringAttr, prop_name="mark")
    reason = opt_prop_def(LiteralAttr)

    @classmethod
    def of(cls, name: str, value: Any, mark: str | None = None, reason: Any = None) -> Self:
        op = cls.create(properties={"name": name_attr(name), "value": LiteralAttr(value)})
        if mark:
            op.marked = StringAttr(mark)
        if reason:
            op.reason = LiteralAttr(reason)
        return op

    @property
    def mark(self) -> str | None:
        return self.marked.data if self.marked else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        mark = parser.parse_optional_keyword_in({"preserved", "folded"})
        name, value = parse_text(parser), _parse_value(parser)
        reason = parse_text(parser) if parser.parse_optional_keyword("because") else None
        return cls.of(name, value, mark, reason)

    def print(self, printer: Printer) -> None:
        if self.mark:
            printer.print_string(f" {self.mark}")
        self.print_name(printer)
        _print_value(printer, self.value)
        if self.reason:
            printer.print_string(" because ")
            print_literal(printer, self.reason.data)

    def verify_(self) -> None:
        owner = self.parent_op()
        check(isinstance(owner, ObjectOp), "a slot belongs in an object")
        assert isinstance(owner, ObjectOp)
        declared = owner.cls.field(self.key).type
        if not isinstance(self.value.data, Lacking):
            verify_literal(self, self.value.data, declared, inline=False)


@irdl_op_definition
class ObjectOp(Scope):
    """An instance of a class. It lists only the slots it has; freezing removes the others.

    The methods of the one `root` object are the module's entry points.
    """

    name = "script.object"
    class_name = prop_def(SymbolRefAttr, prop_name="class")
    root = opt_prop_def(UnitAttr)

    @classmethod
    def of(cls, name: str, class_name: str, slots: Sequence[Operation], root: bool = False) -> Self:
        return cls.holding(name, slots, {"class": SymbolRefAttr(class_name), **flags(root=root)})

    @property
    def type(self) -> Type:
        return types.object_of(self.class_name.root_reference.data)

    @property
    def cls(self) -> ClassOp:
        return symbol(self, self.type.name, ClassOp)

    def slots(self) -> Iterator[SlotOp]:
        return (op for op in self.body.ops if isinstance(op, SlotOp))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        root, name = parse_flag(parser, "root"), parser.parse_symbol_name().data
        parser.parse_punctuation(":")
        return cls.of(name, parser.parse_symbol_name().data, parse_members(parser), root)

    def print(self, printer: Printer) -> None:
        print_flag(printer, self, "root")
        self.print_name(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.class_name)
        self.print_members(printer)

    def verify_(self) -> None:
        symbol(self, self.type.name, ClassOp)
        self.verify_members(SlotOp)
        check(not self.root or find_root(self.parent_op()) is self, "a module has one root")


class Global(IRDLOperation, metaclass=Concrete):
    sym_name = prop_def(StringAttr)
    value = prop_def(LiteralAttr)
    traits = traits_def(SymbolOpInterface())

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        _print_value(printer, self.value)


@irdl_op_definition
class ContainerOp(Global):
    """A list or dict that slots and other containers refer to."""

    name = "script.container"
    declared = prop_def(Attribute, prop_name="type")

    @classmethod
    def of(cls, name: str, value: Any, type_: Type) -> Self:
        properties = {"sym_name": StringAttr(name), "value": LiteralAttr(value)}
        return cls.create(properties={**properties, "type": ir_type(type_)})

    @property
    def type(self) -> Type:
        return script_type(self.declared)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, value = parser.parse_symbol_name().data, _parse_value(parser)
        parser.parse_punctuation(":")
        return cls.of(name, value, script_type(parser.parse_type()))

    def print(self, printer: Printer) -> None:
        Global.print(self, printer)
        printer.print_string(" : ")
        printer.print_attribute(self.declared)

    def verify_(self) -> None:
        value = self.value.data
        check(type(value).__name__ == self.type.kind in ("list", "dict"), f"not a {self.type}")
        for item, type_ in items_with_types(value, self.type):
            verify_literal(self, item, type_, inline=False)


@irdl_op_definition
class StorageOp(Global):
    """Memory that tensors view and may write. Its name alone stands for all of it as a tensor."""

    name = "script.storage"

    @classmethod
    def of(cls, name: str, value: Dense | External) -> Self:
        return cls.create(properties={"sym_name": StringAttr(name), "value": LiteralAttr(value)})

    @property
    def nbytes(self) -> int:
        value = self.value.data
        typed = value.array if isinstance(value, Dense) else value
        return int(math.prod(typed.shape) * typed.dtype.itemsize)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.of(parser.parse_symbol_name().data, _parse_value(parser))

    def verify_(self) -> None:
        value = self.value.data
        check(isinstance(value, Dense | External), "a storage holds a dense literal")
        order = stored_order(value.array) if isinstance(value, Dense) else value.order
        check(list(order) == sorted(order), "a storage is row-major; use a view to permute it")


def find_root(program: Operation | None) -> ObjectOp | None:
    ops = program.ops if isinstance(program, ModuleOp) else ()
    return next((op for op in ops if isinstance(op, ObjectOp) and op.root), None)


def items_with_types(container: Any, type_: Type) -> Iterator[tuple[Any, Type]]:
    """What a tuple, list or dict holds (keys too), each with its declared type."""
    if is_quantized(container):
        type_ = STORED_TYPE
    if isinstance(container, tuple):
        return zip(container, type_.args, strict=True)
    groups = (container, container.values()) if isinstance(container, dict) else (container,)
    return ((item, arg) for group, arg in zip(groups, type_.args, strict=True) for item in group)


def verify_literal(anchor: Operation, value: Any, type_: Type, inline: bool) -> None:
    """`inline` allows the lists, dicts and tensors that only a constant may spell out."""
    if isinstance(value, Ref) and isinstance(target := find_symbol(anchor, value.symbol), ObjectOp):
        verify_implements(anchor, target.type, type_)
    check(literal_fits(anchor, value, type_, inline), f"the value is not of type {type_}")


def literal_fits(anchor: Operation, value: Any, type_: Type, inline: bool = True) -> bool:
    if isinstance(value, list | dict | Dense | External):
        check(inline, "state refers to lists, dicts and tensors by their symbols")
    check(not isinstance(value, Lacking), "only the whole value of a slot can be lacking")
    match value:
        case tuple() if is_quantized(value) and is_subtype(anchor, types.TENSOR, type_):
            return all(literal_fits(anchor, *x, inline) for x in items_with_types(value, type_))
        case tuple() | list() | dict():
            kind = type(value).__name__
            return type_ == types.ANY or any(
                option.kind == kind
                and (kind != "tuple" or len(value) == len(option.args))
                and all(
                    literal_fits(anchor, *pair, inline) for pair in items_with_types(value, option)
                )
                for option in type_.members
            )
        case View():
            storage = symbol(anchor, value.symbol, StorageOp)
            check(value.fits(storage.nbytes), f"a tensor reaches outside @{value.symbol}")
            actual = types.TENSOR
        case Ref():
            target = find_symbol(anchor, value.symbol)
            check(
                isinstance(target, ObjectOp | Global), f"@{value.symbol} is not part of the state"
            )
            actual = target.type if isinstance(target, ObjectOp | ContainerOp) else types.TENSOR
        case Dense() | External():
            actual = types.TENSOR
        case str() if types.DEVICE in type_.members:
            actual = types.DEVICE
        case bool() if types.NUMBER in type_.members:
            actual = types.NUMBER
        case _:
            check(type(value) is not int or -(2**63) <= value < 2**63, "an int has 64 bits")
            actual = types.ATOMS.get("none" if value is None else type(value).__name__, types.ANY)
    return is_subtype(anchor, actual, type_)
