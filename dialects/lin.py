"""The lin dialect: pure functions of tensor values, an op for each primitive.

A kernel is a `func.func` of these ops. A few more ops connect a kernel to mutable script values.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, Data, Dialect, Operation, OpTraits, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException

from verglas.dialects.literal_syntax import (
    LiteralAttr,
    dtype_name,
    parse_dtype,
    parse_literal,
    parse_number,
    print_literal,
)
from verglas.dialects.literals import Dense, External, leaves
from verglas.dialects.syntax import CallSyntax, Properties, check, parse_operand
from verglas.dialects.types import ir_type, script_type
from verglas.errors import ProgramError
from verglas.operators import primitives, sizes, types
from verglas.operators.primitives import Primitive, Spec

SCRIPT_TENSOR = ir_type(types.TENSOR)


@irdl_attr_definition
class TensorType(Data[Spec], TypeAttribute):
    """`!lin.tensor<f32[2, n0 + 1]>`: an immutable value, with no memory layout."""

    name = "lin.tensor"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Spec:
        with parser.in_angle_brackets():
            dtype, shape = parse_dtype(parser), parse_literal(parser)
        valid = isinstance(shape, list) and all(
            isinstance(size, sizes.Polynomial) or (type(size) is int and size >= 0)
            for size in shape
        )
        return Spec(tuple(shape), dtype) if valid else parser.raise_error("expected sizes")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{dtype_name(self.data.dtype)}{list(self.data.shape)}>")


@irdl_attr_definition
class SizeType(Data[tuple[int, int]], TypeAttribute):
    """`!lin.size<n0 like 17>`: the int that gives `n0` its value in a function, with an example."""

    name = "lin.size"

    @property
    def symbol(self) -> int:
        return self.data[0]

    @property
    def example(self) -> int:
        return self.data[1]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int, int]:
        with parser.in_angle_brackets():
            size = parse_number(parser)
            number = next(sizes.symbols_in(size), 0)
            if size != sizes.symbol(number):
                parser.raise_error("expected a symbol such as n0")
            parser.parse_keyword("like")
            return number, parser.parse_integer()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<n{self.symbol} like {self.example}>")


def spec_of(value: SSAValue) -> Spec:
    if not isinstance(value.type, TensorType):
        raise VerifyException(f"expected a !lin.tensor, not {value.type}")
    return value.type.data


def _respell(value: Any, old: type[Any], new: type) -> Any:
    return new(_respell(item, old, new) for item in value) if isinstance(value, old) else value


class LinOp(CallSyntax):
    """Its properties are literals, written after the operands: `(%x, axes = [0, 1])`."""

    fields: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def of(cls, operands: Sequence[SSAValue], results: Sequence[Attribute], *values: Any) -> Self:
        properties = dict(zip(cls.fields, map(LiteralAttr, values), strict=True))
        return cls.create(operands=operands, result_types=results, properties=properties)

    def field(self, name: str) -> Any:
        value = self.properties.get(name)
        if not isinstance(value, LiteralAttr):
            raise VerifyException(f"{self.name} needs `{name}`")
        return value.data

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        def argument() -> SSAValue | None:
            if (name := parser.parse_optional_keyword_in(set(cls.fields))) is None:
                return parse_operand(parser)
            parser.parse_punctuation("=")
            value = parse_literal(parser)
            is_shape = issubclass(cls, PrimitiveOp | ImportOp)
            properties[name] = LiteralAttr(_respell(value, list, tuple) if is_shape else value)
            return None

        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        return [value for value in arguments if value is not None]

    def print_head(self, printer: Printer) -> None:
        def argument(item: SSAValue | str) -> None:
            if isinstance(item, SSAValue):
                return printer.print_operand(item)
            printer.print_string(f"{item} = ")
            value, is_shape = self.field(item), isinstance(self, PrimitiveOp | ImportOp)
            return print_literal(printer, _respell(value, tuple, list) if is_shape else value)

        with printer.in_parens():
            names = [name for name in self.fields if name in self.properties]
            printer.print_list([*self.operands, *names], argument)

    def verify_types(self, operands: Sequence[Any], results: Sequence[Any]) -> None:
        """Each wanted type is an attribute or a class of attributes."""
        for name in self.fields:
            self.field(name)
        for values, wanted in ((self.operands, operands), (self.results, results)):
            check(len(values) == len(wanted), f"{self.name} has the wrong number of values")
            for value, kind in zip(values, wanted, strict=True):
                fits = (
                    isinstance(value.type, kind) if isinstance(kind, type) else value.type == kind
                )
                check(fits, f"{self.name} cannot take or give {value.type}")


class ConstantOp(LinOp):
    """A tensor known at compile time."""

    name = "lin.constant"
    fields = ("value",)
    traits = OpTraits(lambda: (Pure(),))

    @classmethod
    def holding(cls, array: Any) -> Self:
        return cls.of((), [TensorType(Spec(array.shape, array.dtype))], Dense(array))

    @property
    def array(self) -> Any:
        return self.field("value").array

    def verify_(self) -> None:
        self.verify_types((), [TensorType])
        value = self.field("value")
        check(isinstance(value, Dense | External), "expected a dense literal")
        typed = value.array if isinstance(value, Dense) else value
        check((typed.shape, typed.dtype) == spec_of(self.results[0]), "the types differ")


class PrimitiveOp(LinOp):
    """Applies a primitive. A view primitive may also take a script tensor, and alias it."""

    kind: ClassVar[type[Primitive]]
    traits = OpTraits(lambda: (NoMemoryEffect(),))

    @staticmethod
    def applying(primitive: Primitive, operands: Sequence[SSAValue], type_: Attribute) -> LinOp:
        return PRIMITIVE_OPS[type(primitive)].of(operands, [type_], *vars(primitive).values())

    @property
    def primitive(self) -> Primitive:
        return self.kind(*map(self.field, self.fields))

    def verify_(self) -> None:
        primitive = self.primitive
        if primitive.is_view and self.operand_types == (SCRIPT_TENSOR,):
            return self.verify_types([SCRIPT_TENSOR], [SCRIPT_TENSOR])
        self.verify_types([TensorType] * len(self.operands), [TensorType])
        for field in dataclasses.fields(primitive):
            value = getattr(primitive, field.name)
            wanted = {"str": str, "DType": np.dtype}.get(str(field.type), int | sizes.Polynomial)
            nested = isinstance(value, tuple) == ("Shape" in str(field.type))
            valid = nested and all(isinstance(leaf, wanted) for leaf in leaves(value))
            check(valid, f"`{field.name}` must be a {field.type}")

        # Symbolic sizes are checked at their examples. The caller's guards cover other values.
        def at_examples(value: Any) -> Any:
            return sizes.substitute(value, self.example_of)

        *operands, result = (
            Spec(at_examples(spec.shape), spec.dtype)
            for spec in map(spec_of, (*self.operands, *self.results))
        )
        try:
            inferred = primitive.map_fields(at_examples).infer(*operands)
        except (ProgramError, TypeError, ValueError) as error:
            raise VerifyException(str(error)) from None
        return check(inferred == result, f"the result is a {TensorType(inferred)}")

    def example_of(self, symbol: int) -> int:
        """From an argument of the kernel, or else from the last op before that binds it."""
        op: Operation | None = self
        while op is not None:
            block = op.parent
            for type_ in (*(block.arg_types if block else ()), *op.result_types):
                if isinstance(type_, SizeType) and type_.symbol == symbol:
                    return type_.example
            op = op.prev_op or op.parent_op()
        raise VerifyException(f"no argument of the kernel defines n{symbol}")


def _define(kind: type[Primitive]) -> type[PrimitiveOp]:
    fields = tuple(field.name for field in dataclasses.fields(kind))
    members = {"name": f"lin.{kind.name}", "kind": kind, "fields": fields, "__doc__": kind.__doc__}
    return type(f"{kind.__name__}Op", (PrimitiveOp,), members)


PRIMITIVE_OPS = {kind: _define(kind) for kind in primitives.PRIMITIVES}


class GuardingOp(LinOp):
    """Stops a specialized function, before it changes anything, on inputs it was not made for."""

    traits = OpTraits(lambda: (MemoryReadEffect(), MemoryWriteEffect()))


class GuardOp(GuardingOp):
    """Requires a value to equal a literal, and to have its type."""

    name = "lin.guard"
    fields = ("equals",)

    def verify_(self) -> None:
        self.verify_types([Attribute], ())


class ImportOp(GuardingOp):
    """A script tensor's current value. Requires the result's dtype and shape, and a layout.

    The layout is the `order` of a dense tensor's axes, outermost first, or else its `strides`.
    Where sizes vary, `spacing` numbers the axes from the innermost, and skips a number at each gap.
    Without any it is row-major. A number becomes a 0-d tensor.
    """

    name = "lin.import"
    fields = ("order", "strides", "spacing")

    @classmethod
    def with_layout(cls, value: SSAValue, spec: Spec, layout: dict[str, Any]) -> Self:
        properties = {name: LiteralAttr(axes) for name, axes in layout.items()}
        return cls.create(operands=[value], result_types=[TensorType(spec)], properties=properties)

    def verify_(self) -> None:
        given = [script_type(type_).kind for type_ in self.operand_types]
        valid = given in (["tensor"], ["bool"], ["int"], ["float"], ["complex"])
        check(valid, "expected one script tensor or number")
        check(len(self.results) == 1 and len(self.properties) < 2, "expected one result and layout")
        rank = len(spec_of(self.results[0]).shape)
        for name in self.properties:
            layout = self.field(name)
            valid = isinstance(layout, tuple) and [type(n) for n in layout] == [int] * rank
            check(valid, f"`{name}` needs an int per axis")


class DisjointOp(GuardingOp):
    """Requires the first `written` script tensors to be writable and to overlap no operand."""

    name = "lin.disjoint"
    fields = ("written",)

    def verify_(self) -> None:
        self.verify_types([SCRIPT_TENSOR] * len(self.operands), ())
        check(self.field("written") in range(len(self.operands) + 1), "`written` counts operands")


class BindSizeOp(GuardingOp):
    """Gives a symbol its value. Requires it to be at least `least`, and below 2^31."""

    name = "lin.bind_size"
    fields = ("least",)

    def verify_(self) -> None:
        self.verify_types([i64], [SizeType])
        check(type(self.field("least")) is int, "`least` is an int")


class RequireOp(GuardingOp):
    """Requires a size, made of the symbols bound before it, not to be negative."""

    name = "lin.require"
    fields = ("non_negative",)

    def verify_(self) -> None:
        self.verify_types((), ())
        check(isinstance(self.field("non_negative"), sizes.Size), "expected a size")


class DimOp(GuardingOp):
    """A script tensor's size along an axis, which it is required to have."""

    name = "lin.dim"
    fields = ("axis",)

    def verify_(self) -> None:
        self.verify_types([SCRIPT_TENSOR], [i64])
        check(type(self.field("axis")) is int, "`axis` is an int")


class SizeOp(LinOp):
    """The value of a size, from the symbols bound before it."""

    name = "lin.size"
    fields = ("value",)
    traits = OpTraits(lambda: (MemoryReadEffect(),))

    def verify_(self) -> None:
        self.verify_types((), [i64])
        check(isinstance(self.field("value"), sizes.Size), "expected a size")


class ExportOp(LinOp):
    """A kernel's result as a script tensor. Each result is exported at most once."""

    name = "lin.export"
    traits = OpTraits(lambda: (MemoryWriteEffect(),))

    def verify_(self) -> None:
        self.verify_types([TensorType], [SCRIPT_TENSOR])


class StoreOp(LinOp):
    """Copies a tensor value into a script tensor of the same shape and dtype.

    With index tensors after the value, it writes only where `lin.scatter` would.
    """

    name = "lin.store"
    traits = OpTraits(lambda: (MemoryWriteEffect(),))

    def verify_(self) -> None:
        self.verify_types([SCRIPT_TENSOR, *[TensorType] * max(len(self.operands) - 1, 1)], ())


def is_kernel(op: Operation) -> bool:
    """Whether this is a function of lin values that only applies primitives."""
    if not isinstance(op, func.FuncOp) or not op.body.blocks:
        return False
    inputs, outputs = op.function_type.inputs, op.function_type.outputs
    return (
        all(isinstance(type_, TensorType | SizeType) for type_ in inputs)
        and all(isinstance(type_, TensorType) for type_ in outputs)
        and len(outputs) > 0
        and all(isinstance(x, ConstantOp | PrimitiveOp | func.ReturnOp) for x in op.body.ops)
    )


_CONNECTORS = [
    GuardOp,
    ImportOp,
    DisjointOp,
    DimOp,
    BindSizeOp,
    RequireOp,
    SizeOp,
    ExportOp,
    StoreOp,
]
Lin = Dialect("lin", [ConstantOp, *PRIMITIVE_OPS.values(), *_CONNECTORS], [TensorType, SizeType])
