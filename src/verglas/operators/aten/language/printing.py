"""Values as text, the way TorchScript prints them."""

from __future__ import annotations

import math
import operator as python
import re
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators.aten.language import numbers
from verglas.operators.aten.language.encoding import decoded, encoded, rejoined
from verglas.operators.aten.language.tensor_text import tensor_text
from verglas.operators.quantized import is_quantized, refusal
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor


def _float_text(value: float) -> str:
    if value.is_integer() and -(2**63) <= value < 2**63:
        return f"{int(value)}."
    return "-nan" if math.isnan(value) and math.copysign(1, value) < 0 else f"{value:.17g}"


@operator("str(t elem) -> str")
def text(value: Any) -> str:
    match value:
        case str() | int() | None:
            return str(value)
        case float():
            return _float_text(value)
        case complex():
            return f"{text(value.real)}{'+' if value.imag >= 0 else '-'}{text(abs(value.imag))}j"
        case list():
            return f"[{', '.join(map(text, value))}]"
        case tuple() if is_quantized(value):
            raise refusal("the text")
        case tuple():
            return f"({', '.join(map(text, value))}{',' * (len(value) == 1)})"
        case dict():
            return "{" + ", ".join(f"{text(k)}: {text(v)}" for k, v in value.items()) + "}"
        case np.ndarray():
            return tensor_text(value)
        case Tensor():
            return text(value.numpy())
    if hasattr(value, "__index__"):  # a symbolic size
        return str(python.index(value))
    raise UnsupportedError("turning an object into text is not supported")


@operator("format(str self, ...) -> str")
def format_braces(template: str, *values: Any) -> str:
    first, *rest = template.split("{}")
    require(len(rest) <= len(values), f"Too few arguments for format string: {template}")
    parts = (text(value) + after for value, after in zip(values, rest, strict=False))
    return rejoined(first + "".join(parts))


def _convert(specifier: str, value: Any) -> str:
    if specifier == "s":
        return text(value)
    if specifier == "c":
        fits = type(value) is int or (isinstance(value, str) and len(encoded(value)) == 1)
        require(fits, "%c requires an int or char for formatting")
        return value if isinstance(value, str) else str(decoded(bytes([value % 256])))
    require(specifier in "dieEfF", f"The specifier %{specifier} is not supported in format strings")
    is_number = hasattr(value, "__float__") and not isinstance(value, bool | np.ndarray | Tensor)
    require(is_number, f"%{specifier} requires a number for formatting")
    if specifier in "di":
        return str(numbers.to_int(value))
    return format(numbers.as_in_c(np.float32, value), specifier.replace("F", "f"))


@operator("percentFormat(str self, ...) -> str")
def format_percent(template: str, *values: Any) -> str:
    remaining = list(values[0] if len(values) == 1 and isinstance(values[0], tuple) else values)

    def replace(match: re.Match[str]) -> str:
        if match[1] == "%":
            return "%"
        require(match[1], "Incomplete format specifier")
        require(remaining, "Too few arguments for format string")
        return _convert(match[1], remaining.pop(0))

    result = re.sub("%(.?)", replace, template, flags=re.DOTALL)
    require(not remaining, "Too many arguments for format string")
    return rejoined(result)


@operator("prim::Print(...) -> ()", "_print(str s) -> ()", native=False, effect=True)
def print_line(*values: Any) -> None:
    print(*(encoded(text(value)).decode(errors="backslashreplace") for value in values))
