"""Padding with a constant, a reflection, the edge or the opposite side. Negative amounts crop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, update_wrapper

from verglas.errors import require
from verglas.operators.aten.nn.spatial import require_filled, require_signal
from verglas.operators.dtypes import FLOAT64
from verglas.operators.layout import Order, in_format, like_input
from verglas.operators.symbolic import every, greatest, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, concat, pad

Margins = Callable[[Tensor, int, int, int], tuple[Tensor, Tensor]]
"""Gives what goes before and after a tensor, from the axis and the two amounts."""


def _sides(x: Tensor, amounts: Sequence[int]) -> list[tuple[int, int, int]]:
    """The axis and both of its amounts, from torch's list, which starts at the last axis."""
    require(len(amounts) % 2 == 0, "Padding length must be divisible by 2")
    require(len(amounts) <= 2 * x.ndim, "Padding length is too large for the input's dimensions")
    return [(x.ndim - 1 - i // 2, amounts[i], amounts[i + 1]) for i in range(0, len(amounts), 2)]


def _crop(x: Tensor, axis: int, low: int, high: int) -> Tensor:
    if known(low >= 0) and known(high >= 0):
        return x
    size = x.shape[axis] + least(low, 0) + least(high, 0)
    require(size >= 0, "negative padding removes more than the input has")
    return x.narrow(axis, -least(low, 0), size)


def _filled_order(result: Tensor, x: Tensor, amounts: Sequence[int], *_: object) -> Order:
    grown, cropped = in_format(result, x), like_input(result, x)
    return grown if grown == cropped or not every(n <= 0 for n in amounts) else cropped


@operator(
    "constant_pad_nd(Tensor self, int[] pad, Scalar value=0) -> Tensor",
    order=_filled_order,
    operands=("value",),
)
def constant_pad(x: Tensor, amounts: Sequence[int], value: Operand = 0) -> Tensor:
    before, after = [0] * x.ndim, [0] * x.ndim
    for axis, low, high in _sides(x, amounts):
        x = _crop(x, axis, low, high)
        before[axis], after[axis] = greatest(low, 0), greatest(high, 0)
    return x if all(known(n == 0) for n in before + after) else pad(x, before, after, value)


def _reflection(x: Tensor, axis: int, low: int, high: int) -> tuple[Tensor, Tensor]:
    size = x.shape[axis]
    require((low < size) & (high < size), "Padding size should be less than the input dimension")
    return x.narrow(axis, low, low, -1), x.narrow(axis, size - 2, high, -1)


def _replication(x: Tensor, axis: int, low: int, high: int) -> tuple[Tensor, Tensor]:
    def repeated(at: int, count: int) -> Tensor:
        return x.narrow(axis, at, 1).expand((*x.shape[:axis], count, *x.shape[axis + 1 :]))

    return repeated(0, low), repeated(x.shape[axis] - 1, high)


def _wraparound(x: Tensor, axis: int, low: int, high: int) -> tuple[Tensor, Tensor]:
    size = x.shape[axis]
    require((low <= size) & (high <= size), "Padding value causes wrapping around more than once")
    return x.narrow(axis, size - low, low), x.narrow(axis, 0, high)


def _extend(margins: Margins, x: Tensor, amounts: Sequence[int]) -> Tensor:
    require_signal(x, len(amounts) // 2)
    for axis, low, high in _sides(x, amounts):
        before, after = margins(x, axis, greatest(low, 0), greatest(high, 0))
        parts = [
            part for part in (before, x, after) if part is x or not known(part.shape[axis] == 0)
        ]
        x = _crop(concat(parts, axis) if len(parts) > 1 else x, axis, low, high)
    return x


def _extend_signal(margins: Margins, x: Tensor, amounts: Sequence[int]) -> Tensor:
    require_filled(x.shape[-1 - len(amounts) // 2 :])
    return _extend(margins, x, amounts)


for _name, _margins in (("reflection", _reflection), ("replication", _replication)):
    operator(
        *(f"{_name}_pad{n}d(Tensor self, int[{2 * n}] padding) -> Tensor" for n in (1, 2, 3)),
        order=in_format,
    )(update_wrapper(partial(_extend_signal, _margins), _extend))


@operator("_pad_circular(Tensor self, int[] pad) -> Tensor")
def circular_pad(x: Tensor, amounts: Sequence[int]) -> Tensor:
    # Unlike the other modes, this one crops first.
    for axis, low, high in _sides(x, amounts):
        x = _crop(x, axis, low, high)
    return _extend(_wraparound, x, [greatest(amount, 0) for amount in amounts])


def _order_in_mode(
    result: Tensor, x: Tensor, amounts: Sequence[int], mode: str, _: object
) -> Order:
    if mode == "constant":
        return _filled_order(result, x, amounts)
    return None if mode == "circular" else in_format(result, x)


@operator(
    'pad(Tensor self, int[] pad, str mode="constant", float? value=None) -> Tensor',
    order=_order_in_mode,
    operands=("value",),
)
def pad_in_mode(x: Tensor, amounts: Sequence[int], mode: str, value: Operand | None) -> Tensor:
    if mode == "constant":
        return constant_pad(x, amounts, 0 if value is None else value)
    is_unset = (cast(value, FLOAT64) == 0).item() if isinstance(value, Tensor) else not value
    require(is_unset, f'Padding mode "{mode}" doesn\'t take in value argument')
    if mode == "circular":
        return circular_pad(x, amounts)
    require(mode in ("reflect", "replicate"), f"Unrecognised padding mode {mode}")
    return _extend_signal(_reflection if mode == "reflect" else _replication, x, amounts)
