"""Arithmetic on numbers, by TorchScript's rules: ints have 64 bits and floats follow C."""

from __future__ import annotations

import math
import operator as python
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from verglas.errors import ProgramError, require
from verglas.operators.dtypes import wrap
from verglas.operators.table import operator

MIXED = ("int float", "float int")
REALS = ("int int", "float float", *MIXED, "Scalar Scalar")
COMPLEXES = ("complex complex", "int complex", "complex int", "float complex", "complex float")


def binary(name: str, *pairs: str, result: str | None = None) -> list[str]:
    """A schema for each pair of operand types. By default the result has the wider type.

    `Scalar` comes last, because it also matches the types that have overloads of their own.
    """
    width = ["bool", "int", "float", "complex", "Scalar"].index
    return [
        f"{name}({a} a, {b} b) -> {result or max(a, b, key=width)}"
        for a, b in map(str.split, sorted(pairs, key=lambda pair: "Scalar" in pair))
    ]


def unary(name: str, *operands: str, result: str | None = None) -> list[str]:
    return [f"{name}({a} a) -> {result or a}" for a in operands]


def as_in_c(function: Callable[..., Any], *numbers: Any) -> Any:
    """The infinity or NaN that a numpy function gives where Python's raises."""
    with np.errstate(all="ignore"):
        return function(*(n if isinstance(n, complex) else float(n) for n in numbers)).item()


def _either_is_float(a: Any, b: Any) -> bool:
    return isinstance(a, float) or isinstance(b, float)


@operator(*binary("add", *REALS, *COMPLEXES))
def add(a: Any, b: Any) -> Any:
    return wrap(a + b)


@operator(*binary("sub", *REALS, *COMPLEXES))
def sub(a: Any, b: Any) -> Any:
    return wrap(a - b)


@operator(*binary("mul", *REALS, *COMPLEXES))
def mul(a: Any, b: Any) -> Any:
    return wrap(a * b)


@operator(*binary("pow", "complex complex", "float complex", "complex float"))
def complex_power(a: complex, b: complex) -> Any:
    return as_in_c(np.power, a, b)


@operator(*binary("div", "complex complex"))
def complex_div(a: complex, b: complex) -> Any:
    return as_in_c(np.divide, a, b)


@operator(*binary("div", "int int", "float float", "Scalar Scalar", result="float"))
def div(a: Any, b: Any) -> Any:
    return float(a) / float(b) if b != 0 else as_in_c(np.divide, a, b)


@operator(*binary("floordiv", *REALS))
def floordiv(a: Any, b: Any) -> Any:
    if _either_is_float(a, b):
        return float(np.floor(div(a, b)))
    require(b != 0, "division by 0")
    return wrap(a // b)


@operator(*binary("__round_to_zero_floordiv", "int int"))
def truncating_div(a: int, b: int) -> Any:
    return floordiv(a, b) if (a < 0) == (b < 0) else -floordiv(-a, b)


@operator(*binary("fmod", *REALS, result="float"))
def fmod(a: float, b: float) -> Any:
    return math.fmod(a, b) if b and math.isfinite(a) else math.nan


@operator(*binary("remainder", *REALS))
def remainder(a: Any, b: Any) -> Any:
    if _either_is_float(a, b):
        return fmod(b + fmod(a, b), b)
    require(b != 0, "ZeroDivisionError: integer division or modulo by zero")
    return a % b


@operator(
    "divmod(int x, int y) -> (int, int)",
    *(f"divmod({x} x, {y} y) -> (float, float)" for x, y in map(str.split, REALS[1:4])),
)
def divide_with_remainder(a: Any, b: Any) -> tuple[Any, Any]:
    require(b != 0, "ZeroDivisionError: division or modulo by zero")
    if isinstance(a, float) and isinstance(b, float):
        rest = fmod(a, b)
        rest += b if rest and (a < 0) != (b < 0) else 0
        return (a - rest) / b, rest
    quotient = floordiv(a, b)
    return quotient, wrap(a - quotient * b)


@operator(*binary("pow", *REALS, result="float"))
def power(a: float, b: float) -> Any:
    require(a != 0 or not b < 0, "0.0 cannot be raised to a negative power")
    try:
        return math.pow(a, b)
    except (ValueError, OverflowError):
        return as_in_c(np.power, a, b)


@operator(*unary("neg", "int", "float", "complex", "Scalar"))
def neg(a: Any) -> Any:
    return wrap(-a)


@operator("prim::abs(complex a) -> float", *unary("prim::abs", "int", "float", "Scalar"))
def absolute(a: Any) -> Any:
    if isinstance(a, float | complex):
        return abs(a)
    return neg(a) if a < 0 else a


@operator(*binary("prim::min", *REALS))
def minimum(a: Any, b: Any) -> Any:
    least = a if a < b else b
    return float(least) if _either_is_float(a, b) else least


@operator(*binary("prim::max", *REALS))
def maximum(a: Any, b: Any) -> Any:
    greatest = a if a > b else b
    return float(greatest) if _either_is_float(a, b) else greatest


for _name in ("lt", "le", "gt", "ge"):
    operator(*binary(_name, *REALS, result="bool"))(getattr(python, _name))
for _name in ("eq", "ne"):
    _pairs = ("bool bool", "complex complex", "float complex", "complex float", "Device Device")
    operator(*binary(_name, *REALS, *_pairs, "str str", result="bool"))(getattr(python, _name))
for _name in ("__and__", "__or__", "__xor__"):
    operator(*binary(_name, "bool bool", "int int"))(getattr(python, _name))

operator("__not__(bool self) -> bool")(python.not_)
for _name, _function in (("__is__", python.is_), ("__isnot__", python.is_not)):
    operator(
        f"{_name}(t self, NoneType obj) -> bool",
        f"{_name}(NoneType self, t obj) -> bool",
        f"{_name}(bool? self, bool? obj) -> bool",
    )(_function)


@operator(*binary("__lshift__", "int int"))
def shift_left(a: int, b: int) -> Any:
    return wrap(a * (1 << b % 64))


@operator(*binary("__rshift__", "int int"))
def shift_right(a: int, b: int) -> int:
    return a // (1 << b % 64)


@operator("__range_length(int lo, int hi, int step) -> int")
def range_length(start: int, stop: int, step: int) -> int:
    require(step != 0, "range() arg 3 must not be zero")
    return max(-((start - stop) // step), 0)


@operator("__derive_index(int index, int start, int step) -> int")
def derive_index(index: int, start: int, step: int) -> int:
    return start + index * step


@operator(*unary("Bool", "int", "float", result="bool"))
def to_bool(a: float) -> bool:
    return a != 0


@operator(*unary("Int", "bool", "float", "Scalar", result="int"))
def to_int(a: Any) -> Any:
    if isinstance(a, float):
        return int(a) if -(2.0**63) <= a < 2.0**63 else -(2**63)  # as x86 converts
    return a + 0


operator(*unary("Float", "int", "bool", "Scalar", result="float"))(float)


@operator("Int(str a) -> int")
def parse_int(text: str) -> int:
    if not re.fullmatch(r"\s*[-+]?\d+", text, re.ASCII) or wrap(int(text)) != int(text):
        raise ProgramError(f"invalid literal for int() with base 10: '{text}'")
    return int(text)


@operator("Float(str a) -> float")
def parse_float(text: str) -> float:
    plain = text.isascii() and "_" not in text and not text[-1:].isspace()
    require(plain, f"could not convert string to float: '{text}'")
    return float.fromhex(text) if "x" in text.lower() else float(text)


operator(
    "Complex(Scalar a) -> complex",
    *(
        f"Complex({x} x, {y} y) -> complex"
        for x in ("int", "float", "bool")
        for y in ("int", "float", "bool")
    ),
)(complex)
