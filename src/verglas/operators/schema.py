"""Operator signatures in torch's notation: types, defaults, and what is aliased or written."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from verglas.operators import types
from verglas.operators.types import Type

REQUIRED: Any = object()

_NAMED_TYPES = {
    **dict.fromkeys(
        ["int", "SymInt", "ScalarType", "Layout", "MemoryFormat", "QScheme"], types.INT
    ),
    "Tensor": types.TENSOR,
    "bool": types.BOOL,
    "float": types.FLOAT,
    "complex": types.COMPLEX,
    "Scalar": types.NUMBER,
    "str": types.STR,
    "Device": types.DEVICE,
    "NoneType": types.NONE,
    "Any": types.ANY,
}
_TOKEN = re.compile(r"""\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|->|\.\.\.|[-+\w.:]+|\S)""")


class Alias(NamedTuple):
    """Positions that share a label may hold the same value. Type variables are labels too."""

    label: str
    depth: int
    """0 for the value itself, 1 for what a container holds, and so on."""
    written: bool = False


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    aliases: tuple[Alias, ...] = ()
    default: Any = REQUIRED
    keyword_only: bool = False

    @cached_property
    def written(self) -> bool:
        return any(alias.written for alias in self.aliases)


@dataclass(frozen=True)
class Schema:
    name: str
    """With its namespace and without its overload, as in `aten::add`."""
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    variadic: bool = False

    def index(self, name: str) -> int:
        return [parameter.name for parameter in self.parameters].index(name)


def qualified_name(text: str) -> str:
    """`aten::add` for `add.Tensor(...)`."""
    name = text.partition("(")[0].partition(".")[0].strip()
    return name if "::" in name else f"aten::{name}"


def parse_schema(text: str) -> Schema:
    try:
        return _Reader(text).schema()
    except (IndexError, SyntaxError, ValueError) as error:
        raise ValueError(f"cannot read the schema {text!r}: {error}") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self.name = qualified_name(text)
        self.tokens = ["", *reversed(_TOKEN.findall(text[text.index("(") :]))]

    def accept(self, token: str) -> bool:
        return self.tokens[-1] == token and self.tokens.pop() == token

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"expected {token!r} before {self.tokens[-1]!r}")

    def items(self, closing: str = ")") -> Iterator[None]:
        """Yield once for each item of a comma-separated list."""
        while not self.accept(closing):
            yield
            self.accept(",")

    def schema(self) -> Schema:
        parameters, keyword_only, variadic = [], False, False
        self.expect("(")
        for _ in self.items():
            if self.accept("*"):
                keyword_only = True
            elif self.accept("..."):
                variadic = True
            else:
                parameters.append(self.parameter(keyword_only))
        self.expect("->")
        if self.accept("("):
            results = [self.parameter(False) for _ in self.items()]
        else:
            results = [self.parameter(False)]
        self.expect("")
        return Schema(self.name, tuple(parameters), tuple(results), variadic)

    def parameter(self, keyword_only: bool) -> Parameter:
        type_, aliases, length = self.type()
        name = self.tokens.pop() if self.tokens[-1].isidentifier() else ""
        default = self.literal() if self.accept("=") else REQUIRED
        if length and isinstance(default, int | float):
            default = [default] * length
        elif types.without_none(type_) == types.FLOAT and isinstance(default, int):
            default = float(default)
        return Parameter(name, type_, tuple(aliases), default, keyword_only)

    def literal(self) -> Any:
        if self.accept("["):
            return [self.literal() for _ in self.items("]")]
        return ast.literal_eval(self.tokens.pop())

    def type(self) -> tuple[Type, list[Alias], int]:
        """A type, its alias labels, and the length that a fixed-size list declares."""
        type_, aliases = self.base_type()
        length = 0
        while True:
            if self.accept("?"):
                type_ = types.optional(type_)
            elif self.accept("["):
                length = sum(int(self.tokens.pop()) for _ in self.items("]"))
                type_, aliases = types.list_of(type_), _deeper(aliases)
            elif self.accept("("):
                words = [self.tokens.pop() for _ in self.items()]
                if words[0] != "*":
                    aliases.append(Alias(f"({words[0]})", 0, "!" in words))
            else:
                return type_, aliases, length

    def base_type(self) -> tuple[Type, list[Alias]]:
        word = self.tokens.pop()
        if word in _NAMED_TYPES:
            return _NAMED_TYPES[word], []
        if word == "Generator":  # a tensor of its state, which every draw advances
            return types.TENSOR, [Alias("(generator)", 0, True)]
        if word == "Dict":
            self.expect("(")
        if word in ("Dict", "("):
            inner = [self.type() for _ in self.items()]
            aliases = _deeper([alias for _, labels, _ in inner for alias in labels])
            return Type("dict" if word == "Dict" else "tuple", tuple(t[0] for t in inner)), aliases
        if word.startswith("__torch__."):
            return types.object_of(word.removeprefix("__torch__.")), []
        if not word[:1].islower():
            raise ValueError(f"unknown type {word!r}")
        return Type("variable", name=word), [Alias(word, 0)]


def _deeper(aliases: list[Alias]) -> list[Alias]:
    return [alias._replace(depth=alias.depth + 1) for alias in aliases]
