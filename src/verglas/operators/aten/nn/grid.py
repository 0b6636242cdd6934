"""Sampling a signal at the points of a grid, and the grid of an affine map."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.nn.interpolation import Taps, clip, cubic_taps, linear_taps
from verglas.operators.aten.numerics import minimum
from verglas.operators.autograd import flat
from verglas.operators.primitives.base import common_dtype
from verglas.operators.symbolic import greatest
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, concat, elementwise, full, iota, where

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


def _fold_inside(positions: Tensor, size: int, padding: int, align_corners: bool) -> Tensor:
    if padding == _REFLECTION:
        start, span = (0, size - 1) if align_corners else (-0.5, size)
        distance = elementwise("fmod", abs(positions - start), 2 * span)
        positions = minimum(distance, 2 * span - distance) + start
    return positions if padding == _ZEROS else clip(positions, size - 1)


def _taps(points: Tensor, size: int, mode: int, padding: int, align_corners: bool) -> Taps:
    """What to read along one axis, for points that run from -1 to 1 across it."""
    points = (points + 1) / 2 * (size - 1) if align_corners else (points + 1) / 2 * size - 0.5
    if mode == _CUBIC:
        taps = cubic_taps(points)
        return [(_fold_inside(at, size, padding, align_corners), weight) for at, weight in taps]
    points = _fold_inside(points, size, padding, align_corners)
    if mode == _NEAREST:
        return [(elementwise("round", points), cast(1, points.dtype))]
    return linear_taps(points)


@operator(
    *(
        f"{name}(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
        "bool align_corners) -> Tensor"
        for name in ("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
    )
)
def grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    rank, sizes = x.ndim - 2, x.shape[2:]
    fits = rank in (2, 3) and grid.ndim == x.ndim and grid.shape[-1] == rank
    require(fits and grid.shape[0] == x.shape[0], "the grid does not fit the input")
    require(mode != _CUBIC or rank == 2, "bicubic interpolation only supports 4D input")
    common_dtype(x, grid)
    axes = [
        [
            (cast(clip(at, size - 1), dtypes.INT64), (at >= 0) & (at < size), weight)
            for at, weight in _taps(
                grid.select(-1, -1 - axis + rank), size, mode, padding, align_corners
            )
        ]
        for axis, size in enumerate(sizes)
    ]
    channels_last, batch = x.move_axis(1, -1), iota(x.shape[0], 0, rank + 1)
    terms: list[Tensor] = []
    for corner in product(*axes):
        indices, inside, weights = zip(*corner, strict=True)
        values = apply(p.Gather(), channels_last, batch, *indices)
        valid, weight = (reduce(mul, factors).unsqueeze(-1) for factors in (inside, weights))
        # A point that is not finite gives NaN in an image, and nothing in a volume.
        terms.append(where(valid, values, 0) * (weight if rank == 2 else where(valid, weight, 0)))
    return flat(sum(terms[1:], terms[0]).move_axis(-1, 1), grid)


@operator(
    "affine_grid_generator(Tensor theta, int[] size, bool align_corners) -> Tensor", widen=True
)
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    batch, _, *sizes = size
    rank = len(sizes)
    require(theta.shape == (batch, rank, rank + 1), "theta does not fit the size of the grid")
    columns = [full((*sizes, 1), 1, theta.dtype)]
    for axis, n in enumerate(sizes):
        steps = cast(iota(n, axis, rank + 1) * 2 - (n - 1), theta.dtype)
        columns.insert(0, (steps / greatest(n - 1 if align_corners else n, 1)).expand((*sizes, 1)))
    points = concat(columns, -1).reshape((math.prod(sizes), rank + 1))
    return (points @ theta.transpose()).reshape((batch, *sizes, rank))
