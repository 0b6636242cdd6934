"""Parses TorchScript's printed code into `ast` nodes.

Python's own parser will not do: it refuses keywords as attribute names, numbers such as `1.+infj`,
and a hundred levels of indentation. The printed language is small, and has no infix operators.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from typing import NoReturn, TypeVar

from verglas.errors import FormatError
from verglas.frontend import limits

T = TypeVar("T")

_REAL = r"(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|inf|nan)"
_NUMBER = re.compile(rf"-?{_REAL}(?:(?:[-+]{_REAL})?j)?(?!\w)", re.ASCII)
_TOKEN = re.compile(rf'[(),=:.\[\]]|{_NUMBER.pattern}|\w+|"(?:[^"\\]|\\.)*+"?|->|\S')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_KEYWORDS = {"None": None, "True": True, "False": False}


def parse_file(file: str, lines: list[str]) -> list[ast.stmt]:
    return _Parser(file, lines).block(0, 0)


def parse_annotation(text: str) -> ast.expr:
    parser = _Parser("a pickled type", [text])
    return parser.expression(0)


def dotted_name(node: ast.expr) -> str:
    """`a.b.c` for such an expression, or else nothing."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else ""


def _logical_lines(lines: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """The number, indentation and tokens of each. Only a `def` continues over several lines."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        tokens = _TOKEN.findall(line)
        while tokens[:1] == ["def"] and tokens[-1] in ("(", ","):
            tokens += _TOKEN.findall(next(numbered, (0, "?"))[1])
        is_import = tokens[:2] == ["import", "__torch__"]  # torch 1.3 writes these
        if tokens and tokens[0] != "#" and not is_import:
            yield number, len(line) - len(line.lstrip()), tokens


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPED.get(code[0], code[0])])


class _Parser:
    def __init__(self, file: str, lines: list[str]) -> None:
        self.file = file
        self.lines = _logical_lines(lines)
        self.number = 0
        self.next_line()

    def next_line(self) -> None:
        self.number, self.indent, tokens = next(self.lines, (self.number, -1, []))
        self.tokens: list[str] = ["", "", *reversed(tokens)]

    def fail(self, message: str) -> NoReturn:
        raise FormatError(f"{self.file}:{self.number}: {message}")

    def fail_expecting(self, what: str) -> NoReturn:
        found = repr(self.tokens[-1][:40]) if self.tokens[-1] else "the end of the line"
        self.fail(f"expected {what}, not {found}")

    def accept(self, token: str) -> bool:
        return self.tokens[-1] == token and self.tokens.pop() == token

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail_expecting(repr(token))

    def end_line(self) -> None:
        if self.tokens[-1]:
            self.fail_expecting("the end of the line")
        self.next_line()

    def name(self) -> str:
        if not self.tokens[-1].isidentifier():
            self.fail_expecting("a name")
        return self.tokens.pop()

    def listed(self, closing: str, item: Callable[[], T]) -> list[T]:
        items = []
        while not self.accept(closing):
            items.append(item())
            if self.tokens[-1] != closing:
                self.expect(",")
        return items

    def deeper(self, depth: int) -> int:
        if depth >= limits.NESTING:
            message = f"the code is nested beyond the limit of {limits.NESTING} levels"
            raise limits.Exceeded(f"{self.file}:{self.number}: {message}")
        return depth + 1

    def block(self, indent: int, depth: int) -> list[ast.stmt]:
        statements = []
        while self.indent == indent:
            number = self.number
            statements.append(self.statement(depth))
            statements[-1].lineno = number
        if self.indent > indent:
            self.fail("unexpected indentation")
        return statements

    def body(self, depth: int) -> list[ast.stmt]:
        """The end of a heading, and the block under it. A class may have an empty one."""
        outer = self.indent
        self.expect(":")
        self.end_line()
        return self.block(self.indent, self.deeper(depth)) if self.indent > outer else []

    def statement(self, depth: int) -> ast.stmt:
        indent = self.indent
        word = "" if self.tokens[-2] in (":", "=") else self.tokens[-1]  # a field may be `class`
        if word not in ("if", "for", "while", "with", "def", "class"):
            statement = self.simple_statement(word)
            self.end_line()
            return statement
        self.tokens.pop()
        match word:
            case "if":
                test, then = self.expression(0), self.body(depth)
                has_else = self.indent == indent and self.accept("else")
                return ast.If(test, then, self.body(depth) if has_else else [])
            case "for":
                target = ast.Name(self.name())
                self.expect("in")
                return ast.For(target, self.expression(0), self.body(depth), [])
            case "while":
                return ast.While(self.expression(0), self.body(depth), [])
            case "with":
                manager = self.expression(0)
                item = ast.withitem(manager, ast.Name(self.name()) if self.accept("as") else None)
                return ast.With([item], self.body(depth))
            case "def":
                name, arguments = self.name(), self.parameters()
                returns = self.expression(0) if self.accept("->") else None
                return ast.FunctionDef(name, arguments, self.body(depth), [], returns)
        name = self.name()
        bases = self.listed(")", lambda: self.expression(0)) if self.accept("(") else []
        return ast.ClassDef(name, bases, [], self.body(depth), [])

    def parameters(self) -> ast.arguments:
        """All count as keyword-only, since only those may have defaults in any order."""

        def parameter() -> tuple[ast.arg, ast.expr | None]:
            declared = ast.arg(self.name(), self.expression(0) if self.accept(":") else None)
            return declared, self.expression(0) if self.accept("=") else None

        self.expect("(")
        pairs = self.listed(")", parameter)
        return ast.arguments([], [], None, [p for p, _ in pairs], [d for _, d in pairs], None, [])

    def simple_statement(self, word: str) -> ast.stmt:
        if word == "pass" and self.accept(word):
            return ast.Pass()
        if word == "return" and self.accept(word):
            return ast.Return(self.expressions())
        if self.tokens[-2] == ":":
            target = ast.Name(self.name())
            self.expect(":")
            annotation = self.expression(0)
            value = self.expressions() if self.accept("=") else None
            return ast.AnnAssign(target, annotation, value, 1)
        if self.tokens[-1] == "=" or self.tokens[-2:] == ["=", ","]:  # unpacks an empty tuple
            self.accept(",")
            first: ast.expr = ast.Tuple([])
        else:
            first = ast.Name(self.name()) if self.tokens[-2] == "=" else self.expressions()
        return ast.Assign([first], self.expressions()) if self.accept("=") else ast.Expr(first)

    def expressions(self, depth: int = 0) -> ast.expr:
        """One expression, or a tuple without its brackets."""
        first = self.expression(depth)
        if self.tokens[-1] != ",":
            return first
        items = [first]
        while self.accept(",") and self.tokens[-1] not in ("", "=", ")", "]"):
            items.append(self.expression(depth))
        return ast.Tuple(items)

    def expression(self, depth: int) -> ast.expr:
        depth = self.deeper(depth)
        node = self.atom(depth)
        while self.tokens[-1] in (".", "(", "["):
            depth = self.deeper(depth) if self.tokens[-1] == "[" else depth
            match self.tokens.pop():
                case ".":
                    node = ast.Attribute(node, self.name())
                case "(":
                    node = self.call(node, depth)
                case _:
                    node = ast.Subscript(node, self.index(depth))
        return node

    def call(self, function: ast.expr, depth: int) -> ast.Call:
        call = ast.Call(function, [], [])
        while not self.accept(")"):
            if self.tokens[-2] == "=":
                keyword = self.name()
                self.expect("=")
                call.keywords.append(ast.keyword(keyword, self.expression(depth)))
            else:
                call.args.append(self.expression(depth))
            if self.tokens[-1] != ")":
                self.expect(",")
        return call

    def index(self, depth: int) -> ast.expr:
        index = ast.Tuple([]) if self.tokens[-1] == "]" else self.expressions(depth)
        if self.accept(":"):
            index = ast.Slice(index, self.expression(depth))
        self.expect("]")
        return index

    def atom(self, depth: int) -> ast.expr:
        def entry() -> tuple[ast.expr, ast.expr]:
            key = self.expression(depth)
            self.expect(":")
            return key, self.expression(depth)

        token = self.tokens[-1]
        if token in _KEYWORDS:
            return ast.Constant(_KEYWORDS[self.tokens.pop()])
        if _NUMBER.fullmatch(token):
            return ast.Constant(self.numeral(self.tokens.pop()))
        if token.isidentifier():
            return ast.Name(self.tokens.pop())
        if len(token) > 1 and token[0] == token[-1] == '"':
            text = _ESCAPE.sub(_unescape, self.tokens.pop()[1:-1].encode(errors="surrogateescape"))
            return ast.Constant(text.decode(errors="surrogateescape"))
        if self.accept("("):
            inner = ast.Tuple([]) if self.tokens[-1] == ")" else self.expressions(depth)
            self.expect(")")
            return inner
        if self.accept("["):
            return ast.List(self.listed("]", lambda: self.expression(depth)))
        if not self.accept("{"):
            self.fail_expecting("an expression")
        entries = self.listed("}", entry)
        return ast.Dict([key for key, _ in entries], [value for _, value in entries])

    def numeral(self, token: str) -> int | float | complex:
        if not token.removeprefix("-").isdigit():
            return complex(token) if token.endswith("j") else float(token)
        if len(token) > 20 or not -(2**63) <= int(token) < 2**63:
            self.fail("an int has 64 bits")
        return int(token)
