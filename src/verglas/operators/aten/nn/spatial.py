"""What operators over the trailing one, two or three axes of a signal share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any, TypeVar

from verglas.errors import ProgramError, require
from verglas.operators import primitives as p
from verglas.operators.layout import Order, Rule, Strided, channels_last, format_rule, in_format
from verglas.operators.primitives import Shape
from verglas.operators.symbolic import every
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, apply, full, iota, pad

F = TypeVar("F", bound=Callable[..., Any])


def spatial_operator(
    *templates: str, ranks: Sequence[int] = (1, 2, 3), order: Rule | None = None, **options: Any
) -> Callable[[F], F]:
    """Register a function for each rank, which it and `order` take first. Schemas say `{n}`."""

    def register(function: F) -> F:
        for rank in ranks:
            schemas = (template.format(n=rank) for template in templates)
            ranked = update_wrapper(partial(function, rank), function)
            operator(*schemas, order=order and partial(order, rank), **options)(ranked)
        return function

    return register


@format_rule
def image_order(rank: int, result: Tensor, x: Tensor, *_: object) -> Order:
    """For operators that keep a batch of images channels-last. A line is an image of one row."""
    if rank == 1 and x.ndim == 3:
        return channels_last(3) if Strided.of(x).unsqueeze(2).suggests_channels_last() else None
    return in_format(result, x) if rank == 2 else None


def per_axis(values: Sequence[int], rank: int) -> Shape:
    """A value for each spatial axis. A single one stands for all."""
    require(len(values) in (1, rank), f"expected 1 or {rank} values, but got {len(values)}")
    return tuple(values) * (rank // len(values))


def require_signal(x: Tensor, rank: int) -> None:
    """Check for `[batch, channels, ...]` or `[channels, ...]`."""
    if x.ndim - rank not in (1, 2):
        raise ProgramError(
            f"expected a {rank + 1}-D (unbatched) or {rank + 2}-D (batched) input, "
            f"but got one of shape {list(x.shape)}"
        )


def require_filled(sizes: Sequence[int]) -> None:
    """For the sizes after the batch."""
    require(every(size > 0 for size in sizes), "only the batch of the input can be empty")


def require_filled_signal(x: Tensor, rank: int) -> None:
    require_signal(x, rank)
    require_filled(x.shape[-rank - 1 :])


def per_channel(values: Tensor, rank: int) -> Tensor:
    """A vector shaped to broadcast over `rank` axes that follow the channels."""
    return values.reshape((values.size, *[1] * rank))


def windows(x: Tensor, sliding: p.WindowReduce, fill: Operand) -> Tensor:
    """The elements that `sliding` would combine, as `[..., *window, *positions]`."""
    leading = x.ndim - len(sliding.window)
    axes = [*range(x.ndim), *range(leading, x.ndim)]
    moves = (1,) * leading + sliding.dilation + sliding.stride
    steps = tuple(
        tuple(move if other == axis else 0 for other in range(x.ndim))
        for axis, move in zip(axes, moves, strict=True)
    )
    shape = x.shape[:leading] + sliding.window + sliding.positions(x, sliding.window)
    return apply(p.Reindex(shape, steps), pad(x, sliding.low, sliding.high, fill))


def add_windows(x: Tensor, sliding: p.WindowReduce, sizes: Shape) -> Tensor:
    """Add each element of `[..., *window, *positions]` where `windows` would have read it."""
    area, planes = math.prod(sizes), x.shape[: -2 * len(sizes)]
    # Padding is added up in a spare element at the end.
    targets = windows(iota(area).reshape(sizes), sliding, area)
    updates = x.reshape((*planes, targets.size)).move_axis(-1, 0)
    zeros = full((area + 1, *planes), 0, x.dtype)
    total = apply(p.Scatter("sum"), zeros, updates, targets.reshape([targets.size]))
    return total.narrow(0, 0, area).move_axis(0, -1).reshape((*planes, *sizes))


def interleave(x: Tensor, rank: int) -> Tensor:
    """Turn `[..., *phases, *positions]` into `[..., *(positions * phases)]`."""
    leading = x.ndim - 2 * rank
    pairs = [(axis + rank, axis) for axis in range(leading, leading + rank)]
    paired = x.permute([*range(leading), *(axis for pair in pairs for axis in pair)])
    return paired.reshape((*x.shape[:leading], *(x.shape[a] * x.shape[b] for a, b in pairs)))
