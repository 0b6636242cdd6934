"""How literals read and print, and the attribute that holds one."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from verglas.dialects.literals import (
    Dense,
    External,
    Lacking,
    Ref,
    View,
    from_memory,
    leaves,
    literal_key,
    stored_order,
)
from verglas.operators import dtypes, sizes
from verglas.operators.dtypes import Array, DType
from verglas.operators.primitives import Shape

_DTYPES = {
    "i1": dtypes.BOOL,
    "ui8": dtypes.UINT8,
    "ui16": dtypes.UINT16,
    "ui32": dtypes.UINT32,
    "ui64": dtypes.UINT64,
    "i8": dtypes.INT8,
    "i16": dtypes.INT16,
    "i32": dtypes.INT32,
    "i64": dtypes.INT64,
    "f16": dtypes.FLOAT16,
    "f32": dtypes.FLOAT32,
    "f64": dtypes.FLOAT64,
    "c64": dtypes.COMPLEX64,
    "c128": dtypes.COMPLEX128,
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_WORDS = {"none": None, "true": True, "false": False, "inf": math.inf, "nan": math.nan}
_MOST_LISTED = 32
_CHUNK_BYTES = 1 << 17


@irdl_attr_definition
class LiteralAttr(Data[Any]):
    name = "script.literal"

    def __post_init__(self) -> None:
        """Any literal is valid, so xDSL's costly check is skipped."""

    @cached_property
    def key(self) -> Hashable:
        return literal_key(self.data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LiteralAttr) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        with parser.in_angle_brackets():
            return parse_literal(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_literal(printer, self.data)


def print_literal(printer: Printer, value: Any) -> None:
    def items(brackets: Sequence[str], values: Any, separator: str = ", ") -> None:
        with printer.delimited(brackets[0], brackets[1]):
            printer.print_list(values, lambda item: print_literal(printer, item), separator)

    match value:
        case None | bool():
            printer.print_string(str(value).lower())
        case float():
            # MLIR needs a decimal point before an exponent.
            printer.print_string(re.sub(r"^(-?\d+)e", r"\1.0e", repr(value)))
        case complex():
            printer.print_string("complex")
            items("()", [value.real, value.imag])
        case str():
            printer.print_bytes_literal(value.encode(errors="surrogateescape"))
        case tuple():
            items("()", value)
        case list():
            items("[]", value)
        case dict():
            with printer.in_braces():
                printer.print_list(value.items(), lambda pair: items(("", ""), pair, " = "))
        case Ref():
            printer.print_symbol_name(value.symbol)
        case View():
            printer.print_string("view")
            layout = [value.offset, list(value.shape), list(value.strides)]
            items("<>", [Ref(value.symbol), value.dtype, *layout, *[value.twin] * bool(value.twin)])
        case Dense(array):
            order = stored_order(array)
            _print_tensor(printer, array.dtype, array.shape, order, "=", _elements(array, order))
        case External():
            _print_tensor(printer, value.dtype, value.shape, value.order, "from", value.name)
        case Lacking():
            printer.print_string("lacking")
            items("<>", [value.what])
        case memoryview():
            printer.print_string('"0x')
            for start in range(0, len(value), _CHUNK_BYTES):
                printer.print_string(value[start : start + _CHUNK_BYTES].hex())
            printer.print_string('"')
        case np.dtype():
            printer.print_string(dtype_name(value))
        case _:
            printer.print_string(str(value))


def _elements(array: Array, order: Shape) -> list[Any] | memoryview:
    """As numbers if they are few and read back to the same bits, and otherwise as bytes."""
    flat = array.transpose(order).reshape(-1)
    if flat.size <= _MOST_LISTED:
        listed = flat.tolist() if flat.dtype.kind in "biu" else [*map(_as_read, flat)]
        if np.array(listed, flat.dtype).tobytes() == flat.tobytes():
            return listed
    return np.ascontiguousarray(flat).view(np.uint8).data


def _as_read(element: Any) -> float | complex:
    """What the shortest spelling of a floating-point element parses to."""
    if np.iscomplexobj(element):
        return complex(float(str(element.real)), float(str(element.imag)))
    return float(str(element))


def _print_tensor(
    printer: Printer, dtype: DType, shape: Shape, order: Shape, link: str, content: Any
) -> None:
    layout = "" if list(order) == sorted(order) else f" order {list(order)}"
    printer.print_string(f"dense<{dtype_name(dtype)}{list(shape)}{layout} {link} ")
    print_literal(printer, content)
    printer.print_string(">")


def parse_literal(parser: AttrParser) -> Any:
    def item() -> Any:
        return parse_literal(parser)

    def entry() -> tuple[Any, Any]:
        key = item()
        try:
            hash(key)
        except TypeError:
            parser.raise_error("a list or dict cannot be a key")
        parser.parse_punctuation("=")
        return key, item()

    delimited, delimiter = parser.parse_optional_comma_separated_list, parser.Delimiter
    if (text := parse_optional_text(parser)) is not None:
        return text
    if (symbol := parser.parse_optional_symbol_name()) is not None:
        return Ref(symbol.data)
    if parser.lexer.input.slice(parser.pos, parser.pos + 1) in ("#", b"#"):
        if isinstance(alias := parser.parse_attribute(), LiteralAttr):
            return alias.data
        parser.raise_error("expected an alias of a #script.literal")
    if (items := delimited(delimiter.SQUARE, item)) is not None:
        return items
    if (items := delimited(delimiter.PAREN, item)) is not None:
        return tuple(items)
    if (entries := delimited(delimiter.BRACES, entry)) is not None:
        return dict(entries)
    if (word := parser.parse_optional_keyword_in(_WORDS.keys())) is not None:
        return _WORDS[word]
    if (dtype := _parse_optional_dtype(parser)) is not None:
        return dtype
    match parser.parse_optional_keyword_in({"complex", "view", "dense", "lacking"}):
        case "lacking":
            with parser.in_angle_brackets():
                return Lacking(parse_text(parser))
        case "complex":
            match item():
                case (int() | float() as real, int() | float() as imaginary):
                    return complex(real, imaginary)
            parser.raise_error("expected complex(real, imaginary)")
        case "view":
            match parser.parse_comma_separated_list(delimiter.ANGLE, item):
                case [
                    Ref(name),
                    np.dtype() as dtype,
                    int(offset),
                    list(shape),
                    list(strides),
                    *twin,
                ]:
                    if len(twin) < 2 and all(type(n) is int for n in shape + strides + twin):
                        return View(name, dtype, offset, tuple(shape), tuple(strides), *twin)
            parser.raise_error("expected view<@storage, dtype, offset, [sizes], [strides]>")
        case "dense":
            with parser.in_angle_brackets():
                return _parse_tensor(parser)
    return parse_number(parser)


def parse_optional_text(parser: AttrParser) -> str | None:
    # xDSL reads a string that is not ASCII as bytes.
    encoded = parser.parse_optional_bytes_literal()
    if encoded is None:
        return parser.parse_optional_str_literal()
    return encoded.decode(errors="surrogateescape")


def parse_text(parser: AttrParser) -> str:
    return parser.expect(lambda: parse_optional_text(parser), "expected a string")


def parse_number(parser: AttrParser) -> Any:
    """A float, an int, or a polynomial in the symbols `n0`, `n1` and so on."""

    def factor() -> Any:
        if parser.parse_optional_punctuation("-"):
            return -factor()
        if (number := parser.parse_optional_number()) is not None:
            return number
        word = parser.parse_optional_identifier() or ""
        if word == "floordiv":
            match parse_literal(parser):
                case (sizes.Polynomial() | int() as a, sizes.Polynomial() | int() as b) if b:
                    return a // b
        if re.fullmatch(r"n\d+", word):
            return sizes.symbol(int(word[1:]))
        return math.inf if word == "inf" else parser.raise_error("expected a literal")

    def product() -> Any:
        value = factor()
        while parser.parse_optional_punctuation("*"):
            value *= factor()
        return value

    value = product()
    while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
        value = value + product() if sign == "+" else value - product()
    return value


def parse_dtype(parser: AttrParser) -> DType:
    return parser.expect(lambda: _parse_optional_dtype(parser), "expected an element type")


def _parse_optional_dtype(parser: AttrParser) -> DType | None:
    name = parser.parse_optional_keyword_in({*_DTYPES, "bf16"})
    return dtypes.bfloat16() if name == "bf16" else _DTYPES.get(name or "")


def dtype_name(dtype: DType) -> str:
    return "bf16" if dtypes.is_bfloat16(dtype) else _DTYPE_NAMES[dtype]


def _parse_tensor(parser: AttrParser) -> Dense | External:
    def counts() -> Shape:
        count = lambda: parser.parse_integer(False, False)  # noqa: E731
        return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, count))

    dtype, shape = parse_dtype(parser), counts()
    order = counts() if parser.parse_optional_keyword("order") else tuple(range(len(shape)))
    if sorted(order) != list(range(len(shape))):
        parser.raise_error("the order must name each axis once")
    if parser.parse_optional_keyword("from"):
        return External(parser.parse_str_literal(), dtype, shape, order)
    parser.parse_punctuation("=")
    start = parser.pos
    content = parse_literal(parser)
    if dtype.kind not in "biu" and not isinstance(content, str):
        if "0x" in parser.lexer.input.content[start : parser.pos].lower():
            parser.raise_error('write floats as numbers, inf or nan, or as bytes in "0x..."', start)
    try:
        if dtype.kind in "biu" and any(isinstance(leaf, float) for leaf in leaves(content)):
            raise TypeError("a float would be truncated")
        if isinstance(content, str):
            flat = np.frombuffer(bytearray.fromhex(content.removeprefix("0x")), dtype)
        elif isinstance(content, list):
            flat = np.array(content, dtype)
        else:
            flat = np.full(math.prod(shape), content, dtype)
        return Dense(from_memory(flat, shape, order))
    except (OverflowError, TypeError, ValueError) as error:
        parser.raise_error(f"the elements do not fit {dtype_name(dtype)}{list(shape)}: {error}")
