"""TorchScript's types in IR. `bool`, `int` and `float` are `i1`, `i64` and `f64`."""

from __future__ import annotations

from functools import cache
from typing import ClassVar

from xdsl.dialects.builtin import f64, i1, i64
from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from verglas.concrete import Concrete
from verglas.operators import types
from verglas.operators.types import Type

_BUILTIN: dict[Type, Attribute] = {types.BOOL: i1, types.INT: i64, types.FLOAT: f64}
_FROM_BUILTIN = {attribute: type_ for type_, attribute in _BUILTIN.items()}
_ARITIES = {"list": 1, "optional": 1, "dict": 2, "tuple": None, "union": None}


class ScriptType(Data[Type], TypeAttribute, metaclass=Concrete):
    """`!script.list<optional<int>>`: nested types drop the dialect's prefix."""

    keyword: ClassVar[str]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Type:
        type_ = _parse_rest(parser, cls.keyword)
        if _keyword(type_) != cls.keyword:
            parser.raise_error(f"write this type as {ir_type(type_)}")
        return type_

    def print_parameter(self, printer: Printer) -> None:
        _print_rest(printer, self.data)


def _define(keyword: str) -> type[ScriptType]:
    members = {"name": f"script.{keyword}", "keyword": keyword}
    return irdl_attr_definition(type(f"{keyword.title()}Type", (ScriptType,), members))


TYPES = {
    keyword: _define(keyword)
    for keyword in (*types.ATOMS, *_ARITIES, "object", "interface")
    if Type(keyword) not in _BUILTIN
}


@cache
def ir_type(type_: Type) -> Attribute:
    return _BUILTIN.get(type_) or TYPES[_keyword(type_)].new(type_)


def script_type(attribute: Attribute) -> Type:
    if isinstance(attribute, ScriptType):
        return attribute.data
    if attribute is i64:  # hashing a builtin type is slow
        return types.INT
    if attribute not in _FROM_BUILTIN:
        raise VerifyException(f"{attribute} is not a TorchScript type")
    return _FROM_BUILTIN[attribute]


def type_of(value: SSAValue) -> Type:
    return script_type(value.type)


def has_script_type(value: SSAValue) -> bool:
    return isinstance(value.type, ScriptType) or value.type is i64 or value.type in _FROM_BUILTIN


def is_mutable(value: SSAValue) -> bool:
    return isinstance(value.type, ScriptType) and types.is_mutable(value.type.data)


def may_hold_tensors(value: SSAValue) -> bool:
    return isinstance(value.type, ScriptType) and types.may_hold_tensors(value.type.data)


def _keyword(type_: Type) -> str:
    is_optional = type_.kind == "union" and len(type_.args) == 2 and types.NONE in type_.args
    return "optional" if is_optional else type_.kind


def _parse(parser: AttrParser) -> Type:
    return _parse_rest(parser, parser.parse_identifier(context_msg=" as a type"))


def _parse_rest(parser: AttrParser, keyword: str) -> Type:
    if keyword in types.ATOMS:
        return types.ATOMS[keyword]
    if keyword in ("object", "interface"):
        with parser.in_angle_brackets():
            return Type(keyword, name=parser.parse_symbol_name().data)
    if keyword not in _ARITIES:
        parser.raise_error(f"unknown type '{keyword}'")
    args = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, lambda: _parse(parser))
    if _ARITIES[keyword] not in (None, len(args)):
        parser.raise_error(f"{keyword} takes {_ARITIES[keyword]} types")
    if keyword in ("optional", "union"):
        return types.union_of(*args, *[types.NONE] * (keyword == "optional"))
    return Type(keyword, tuple(args))


def _print(printer: Printer, type_: Type) -> None:
    printer.print_string(_keyword(type_))
    _print_rest(printer, type_)


def _print_rest(printer: Printer, type_: Type) -> None:
    if type_.kind in types.ATOMS:
        return
    with printer.in_angle_brackets():
        if type_.kind in ("object", "interface"):
            printer.print_symbol_name(type_.name)
        else:
            args = (types.without_none(type_),) if _keyword(type_) == "optional" else type_.args
            printer.print_list(args, lambda arg: _print(printer, arg))
