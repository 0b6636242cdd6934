"""Tensors as text, in the format of torch's C++ library, which TorchScript uses."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from verglas.operators import dtypes
from verglas.operators.dtypes import Array

_LINE_WIDTH = 80
TYPE_NAMES = {
    **dict(enumerate(["Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"])),
    **{9: "ComplexFloat", 10: "ComplexDouble", 11: "Bool", 15: "BFloat16"},
    **{27: "UInt16", 28: "UInt32", 29: "UInt64"},
}


class _Style(NamedTuple):
    width: int
    notation: str
    scale: float = 1

    def row(self, values: Array) -> str:
        return " ".join(f"{x / self.scale:{self.width}{self.notation}}" for x in values) + "\n"

    def heading(self, indent: str) -> str:
        return "" if self.scale == 1 else f"{_shortest(self.scale)} *\n{indent}"


def _shortest(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _style_of(values: Array) -> _Style:
    finite = np.abs(values[np.isfinite(values)])
    extremes = (finite.min(), finite.max()) if finite.size else (0, 0)
    fewest, most = (math.floor(math.log10(x)) + 1 if x else 1 for x in extremes)  # digits
    if (finite == np.ceil(finite)).all():
        return _Style(11, ".4e") if most > 9 else _Style(most + 1, "g")
    if most - fewest > 4:
        return _Style(11 + (max(abs(most), abs(fewest)) > 99), ".4e")
    return (
        _Style(max(most, 1) + 6, ".4f") if 0 <= most <= 5 else _Style(7, ".4f", 10.0 ** (most - 1))
    )


def _matrix_text(matrix: Array, indent: str) -> str:
    style, columns = _style_of(matrix), matrix.shape[1]
    per_line = (_LINE_WIDTH - len(indent)) // (style.width + 1)
    margin = indent + " " * (style.scale != 1)
    blocks = []
    for first in range(0, columns, per_line):
        stop = min(first + per_line, columns)
        title = f"Columns {first + 1} to {stop}{indent}" if per_line < columns else ""
        rows = margin.join(map(style.row, matrix[:, first:stop]))
        blocks.append(title + style.heading(indent) + rows)
    return "\n".join(blocks)


def _body(values: Array) -> str:
    if values.ndim == 0:
        return f"{_shortest(values.item())}\n"
    if values.ndim == 1:
        style = _style_of(values)
        return style.heading("") + "".join(map(style.row, values[:, None]))
    if values.ndim == 2:
        return _matrix_text(values, "")
    positions = (at[::-1] for at in np.ndindex(values.shape[-3::-1]))  # the first axis runs fastest
    return "\n".join(
        f"({''.join(f'{i + 1},' for i in at)}.,.) = \n{_matrix_text(values[at], ' ')}"
        for at in positions
    )


def tensor_text(array: Array) -> str:
    body = _body(array.real.astype(dtypes.FLOAT64)) if array.size else ""
    name, sizes = TYPE_NAMES[dtypes.CODES[array.dtype]], ",".join(map(str, array.shape))
    return f"{body}[ CPU{name}Type{{{sizes}}} ]"
