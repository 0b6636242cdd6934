"""Reads textual IR so that every op knows its file and line, as in MLIR."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    AnyFloat,
    ComplexType,
    DenseIntOrFPElementsAttr,
    FileLineColLoc,
    IntAttr,
    StringAttr,
)
from xdsl.ir import Operation, Region
from xdsl.parser import AttrParser, Parser, ParserState
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRLexer

from verglas.errors import suggestion

_UPSTREAM = ("affine", "arith", "bufferization", "linalg", "math", "ml_program", "scf", "tensor")


class UnknownUpstreamOpError(ParseError):
    """The text may well be valid MLIR."""


class _Lexer(MLIRLexer):
    # Possessive: on a string that never ends, as in a truncated file, xDSL's backtracks for ever.
    _unescaped_characters_regex = re.compile(
        MLIRLexer._unescaped_characters_regex.pattern.replace("]+", "]++")
    )


class LocatingParser(Parser):
    """An op without a `loc(...)` gets its place in the text."""

    class _TensorLiteralElement(Parser._TensorLiteralElement):
        """A float in hexadecimal is its bits, which xDSL would take for an int."""

        def to_type(self, parser: AttrParser, type: Any) -> Any:
            is_complex = isinstance(type, ComplexType)
            part = type.element_type if is_complex else type
            value = super().to_type(parser, type)
            if not isinstance(part, AnyFloat):
                return value

            def read(text: str, number: float) -> float:
                if "0x" not in text.lower():
                    return number
                if "-" in text or int(text, 16) >> part.bitwidth:
                    parser.raise_error(f"these are not the bits of an {part}", self.span)
                return part.unpack(int(text, 16).to_bytes(part.compile_time_size, "little"), 1)[0]

            texts = self.span.text.strip("()").split(",")
            return tuple(map(read, texts, value)) if is_complex else read(texts[0], value)

    def __init__(self, ctx: Context, text: str | bytes, name: str, first_line: int = 1) -> None:
        super().__init__(ctx, "", name)
        content = text.decode() if isinstance(text, bytes) else text
        self._parser_state = ParserState(_Lexer(Input(content, name)))
        self.file = StringAttr(name)
        self.line, self.counted = first_line, 0

    def parse_operation(self) -> Operation:
        start, source = self.pos, self.lexer.input
        self.line += source.content.count(source.newline, self.counted, start)
        self.counted = start
        line, column = self.line, start - source.get_start_of_line(start) + 1
        try:
            op = super().parse_operation()
        except VerifyException as error:
            self.raise_error(str(error), start)
        if op.location is UNKNOWN_LOC:
            op.location = FileLineColLoc(self.file, IntAttr(line), IntAttr(column))
        if op.name == "ml_program.global":
            import_module("verglas.dialects.upstream").keep_exact(op)
        return op

    def parse_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region:
        self.parse_optional_location()  # xDSL prints that of an `scf.while` here too
        return super().parse_region(arguments)

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        dense = super().parse_dense_int_or_fp_elements_attr(type)
        data, width = dense.data.data, dense.get_element_type().compile_time_size
        if data[width:] != data[:-width]:
            # xDSL's own test compares values, and so would print [0.0, -0.0] as a splat of 0.0.
            vars(dense)["is_splat"] = bool
        return dense

    def _parse_optional_complex(self) -> tuple[tuple[float, float], Span] | None:
        # xDSL prints an infinite part in hexadecimal, but cannot read that beside a decimal one.
        opening = self._current_token.span
        if not self.parse_optional_punctuation("("):
            return None
        real, _ = self._parse_bool_int_or_float()
        self.parse_punctuation(",")
        imaginary, _ = self._parse_bool_int_or_float()
        end = self._current_token.span.end
        self.parse_punctuation(")")
        return (real, imaginary), Span(opening.start, end, opening.input)

    def _get_op_by_name(self, name: str) -> type[Operation]:
        try:
            return super()._get_op_by_name(name)
        except ParseError as error:
            error.msg += suggestion(name, (op.name for op in self.ctx.loaded_ops))
            if name.partition(".")[0] in _UPSTREAM:
                raise UnknownUpstreamOpError(error.span, error.msg) from None
            raise

    def parse_comma_separated_list(
        self, delimiter: Any, parse: Callable[[], Any], context_msg: str = ""
    ) -> list[Any]:
        # xDSL prints several results of a `linalg.generic` in parentheses, but cannot read those.
        is_bare = delimiter is self.Delimiter.NONE and parse == self.parse_attribute
        if is_bare and self._current_token.text == "(":
            delimiter = self.Delimiter.PAREN
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def parse_optional_str_literal(self) -> str | None:
        # xDSL prints a name that is not ASCII, but reads it back as bytes.
        start = self.pos
        if (encoded := self.parse_optional_bytes_literal()) is None:
            return super().parse_optional_str_literal()
        try:
            return encoded.decode()
        except UnicodeDecodeError:
            self._resume_from(start)
            return None
