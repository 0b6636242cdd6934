"""What the ops of the lin dialect share: their syntax, and for primitives their type rule."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar, NoReturn, Self

from xdsl.dialects.builtin import IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import BaseAttr, IRDLOperation, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from verglas.dialects.lin.types import Plain, TensorType, spec_of, tensor_type
from verglas.dialects.literal_syntax import LiteralAttr, parse_literal, print_literal
from verglas.dialects.syntax import CallSyntax, Properties, check, parse_operand
from verglas.errors import ProgramError
from verglas.operators.conditions import Comparison, Condition
from verglas.operators.facts import Facts
from verglas.operators.primitives import Primitive, Spec
from verglas.operators.sizes import Size
from verglas.operators.symbolic import Solver, unwrap


class LinOp(CallSyntax, IRDLOperation):
    """Its properties are written after the operands: `(%x, axes = [0, 1])`."""

    @classmethod
    @cache
    def property_kinds(cls) -> dict[str, Any]:
        """The class of attribute that each property is declared with."""
        declared = cls.get_irdl_definition().properties.items()
        return {
            name: prop.constr.attr if isinstance(prop.constr, BaseAttr) else IntegerAttr
            for name, prop in declared
        }

    @classmethod
    def of(cls, operands: Sequence[SSAValue], results: Sequence[Attribute], **values: Any) -> Self:
        """With properties from plain Python values."""
        return cls.create(operands=operands, result_types=results, properties=cls.wrapped(values))

    @classmethod
    def wrapped(cls, values: Mapping[str, Any]) -> Properties:
        kinds = cls.property_kinds()
        return {
            name: IntegerAttr(value, i64) if kinds[name] is IntegerAttr else kinds[name](value)
            for name, value in values.items()
        }

    def plain(self, name: str) -> Any:
        held: Any = self.properties[name]
        return held.value.data if isinstance(held, IntegerAttr) else held.data

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        def argument() -> SSAValue | None:
            if (name := parser.parse_optional_keyword_in(cls.property_kinds().keys())) is None:
                return parse_operand(parser)
            if name in properties:
                parser.raise_error(f"`{name}` is given twice")
            parser.parse_punctuation("=")
            kind = cls.property_kinds()[name]
            if kind is IntegerAttr:
                properties[name] = IntegerAttr(parser.parse_integer(allow_boolean=False), i64)
            elif kind is StringAttr:
                properties[name] = StringAttr(parser.parse_str_literal())
            else:
                parse = parse_literal if kind is LiteralAttr else kind.parse_bare
                properties[name] = kind(parse(parser))
            return None

        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        return [value for value in arguments if value is not None]

    def print_head(self, printer: Printer) -> None:
        def argument(item: SSAValue | str) -> None:
            if isinstance(item, SSAValue):
                return printer.print_operand(item)
            printer.print_string(f"{item} = ")
            if isinstance(held := self.properties[item], Plain):
                return printer.print_string(held.bare())
            return print_literal(printer, self.plain(item))

        with printer.in_parens():
            names = [name for name in self.property_kinds() if name in self.properties]
            printer.print_list([*self.operands, *names], argument)


class PrimitiveOp(LinOp):
    """Applies a primitive, whose fields are the op's properties.

    Sizes that the primitive needs equal must be the same polynomial. What it needs beyond that,
    such as a slice within its tensor, the ops before it must have asserted.
    """

    PRIMITIVE: ClassVar[type[Primitive]]
    result = result_def(TensorType)
    traits = traits_def(NoMemoryEffect())

    @classmethod
    def applying(cls, primitive: Primitive, operands: Sequence[SSAValue], spec: Spec) -> Self:
        primitive, properties = cls._described(primitive)
        op = cls.create(operands=operands, result_types=[tensor_type(spec)], properties=properties)
        vars(op)["_primitive"] = primitive
        return op

    @classmethod
    @lru_cache(maxsize=4096)
    def _described(cls, primitive: Primitive) -> tuple[Primitive, Properties]:
        """Shared among ops, as the layers of a model repeat."""
        return primitive, cls.wrapped(vars(primitive))

    @property
    def primitive(self) -> Primitive:
        if "_primitive" not in vars(self):
            fields = dataclasses.fields(self.PRIMITIVE)
            vars(self)["_primitive"] = self.PRIMITIVE(*(self.plain(x.name) for x in fields))
        primitive: Primitive = vars(self)["_primitive"]
        return primitive

    def verify_(self) -> None:
        *operands, result = map(spec_of, (*self.operands, self.result))
        named = all(None not in spec.shape for spec in (*operands, result))
        check(named, "every size must be known; `lin.match` names a `?`")
        solver = Structural()
        given = [Spec(solver.stand_ins(shape), dtype) for shape, dtype in operands]
        try:
            shape, dtype = self.primitive.map_fields(solver.stand_ins).infer(*given)
        except ProgramError as error:
            raise VerifyException(str(error)) from None
        inferred = Spec(unwrap(shape), dtype)
        check(inferred == result, f"the result is a {TensorType(inferred)}")


class Structural(Solver):
    """Takes sizes for equal only if they look it, and an open inequality for asserted."""

    facts = Facts({})

    def stand_ins(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.stand_ins, value))
        return self.size(value) if isinstance(value, Size) else value

    def truth(self, condition: Condition) -> Any:
        if isinstance(condition, Comparison) and condition.relation in ("eq", "ne"):
            return (condition.left == condition.right) == (condition.relation == "eq")
        return super().truth(condition)

    def describe(self, size: Size) -> str:
        return str(size)

    def ask(self, condition: Condition) -> bool:
        return True

    def require(self, condition: Condition, message: str) -> None:
        """An open condition is the program's to assert."""

    def broadcast(self, first: Size, second: Size) -> NoReturn:
        raise ProgramError(f"the sizes {first} and {second} do not broadcast")

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise ProgramError("expected a constant")

    pin = choose = extreme = _refuse
