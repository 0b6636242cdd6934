"""Rules for the primitives that rearrange elements."""

from __future__ import annotations

from collections.abc import Sequence

from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.gradients.base import Step, conjugate, rule, zeros_like
from verglas.operators.symbolic import known
from verglas.operators.tensor import Tensor, apply, cast, full, iota, pad, where


@rule(p.Reshape)
def reshape(step: Step[p.Reshape], _: int) -> Tensor:
    return step.gradient.reshape(step.operands[0].shape)


@rule(p.Permute)
def permute(step: Step[p.Permute], _: int) -> Tensor:
    return apply(step.primitive.inverse(), step.gradient)


@rule(p.Broadcast)
def broadcast(step: Step[p.Broadcast], _: int) -> Tensor:
    return step.gradient


@rule(p.Slice)
def part(step: Step[p.Slice], _: int) -> Tensor | None:
    (x,), g, starts, steps = (
        step.operands,
        step.gradient,
        step.primitive.starts,
        step.primitive.steps,
    )
    if known(g.size == 0):
        return None
    rests = [
        extent - start - size for extent, start, size in zip(x.shape, starts, g.shape, strict=True)
    ]
    # Padding fuses, but an empty slice may start anywhere.
    if all(known(n == 1) for n in steps) and all(known(n >= 0) for n in (*starts, *rests)):
        return pad(g, starts, rests)
    return apply(p.UpdateSlice(starts, steps), zeros_like(x), g)


@rule(p.Reindex)
def reindex(step: Step[p.Reindex], _: int) -> Tensor:
    return unviewed(step.primitive, step.operands[0], step.gradient)


def unviewed(view: p.Reindex, x: Tensor, g: Tensor) -> Tensor:
    """Adds each element of `g` where the view reads it in `x`."""
    places = apply(view, iota(x.size).reshape(x.shape))
    return apply(p.Scatter("sum"), full([x.size], 0, g.dtype), g, places).reshape(x.shape)


@rule(p.UpdateSlice)
def update_slice(step: Step[p.UpdateSlice], position: int) -> Tensor:
    write, update = step.primitive, step.operands[1]
    if position == 0:
        return apply(write, step.gradient, zeros_like(update))
    return apply(p.Slice(write.starts, update.shape, write.steps), step.gradient)


@rule(p.Pad)
def padding(step: Step[p.Pad], position: int) -> Tensor:
    x, low, steps = step.operands[0], step.primitive.low, (1,) * step.result.ndim
    if position == 0:
        return apply(p.Slice(low, x.shape, steps), step.gradient)
    return apply(p.UpdateSlice(low, steps), step.gradient, zeros_like(x))


@rule(p.Concat)
def concat(step: Step[p.Concat], position: int) -> Tensor:
    axis = step.primitive.axis
    *before, size = (x.shape[axis] for x in step.operands[: position + 1])
    return step.gradient.narrow(axis, sum(before), size)


@rule(p.Gather)
def gather(step: Step[p.Gather], _: int) -> Tensor:
    x, *indices = step.operands
    return apply(p.Scatter("sum"), zeros_like(x), step.gradient, *indices)


@rule(p.Scatter)
def scatter(step: Step[p.Scatter], position: int) -> Tensor:
    """As in torch, every update that names a place gets its gradient, though one alone is set."""
    (x, updates, *indices), g, kind = step.operands, step.gradient, step.primitive.combine

    def named(whole: Tensor) -> Tensor:
        return apply(p.Gather(), whole, *indices)

    if kind == "prod":
        return _scattered_product(g, x, updates, indices, position)
    if kind in ("max", "min"):
        wins = [x == step.result, updates == named(step.result)]
        share = g / apply(p.Scatter("sum"), *(cast(won, g.dtype) for won in wins), *indices)
        return where(wins[position], named(share) if position else share, 0)
    if position:
        return named(g)
    return g if kind == "sum" else apply(step.primitive, g, zeros_like(updates), *indices)


def _scattered_product(
    g: Tensor, x: Tensor, updates: Tensor, indices: Sequence[Tensor], position: int
) -> Tensor:
    if position == 0:
        return g * conjugate(apply(p.Scatter("prod"), full(x.shape, 1, x.dtype), updates, *indices))

    def at_places(kind: str, start: Tensor, values: Tensor) -> Tensor:
        return apply(p.Gather(), apply(p.Scatter(kind), start, values, *indices), *indices)

    is_zero = updates == 0
    safe = where(is_zero, 1, updates)
    zeros = at_places("sum", full(x.shape, 0, dtypes.INT64), cast(is_zero, dtypes.INT64))
    alone = where(zeros == 1, at_places("prod", x, safe), 0)
    others = where(is_zero, alone, at_places("prod", x, updates) / safe)
    return apply(p.Gather(), g, *indices) * conjugate(others)
