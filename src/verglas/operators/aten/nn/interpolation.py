"""Resizing a signal. Every mode is separable, so the axes are resampled one at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.nn import fixed_point
from verglas.operators.aten.nn.pooling import adaptive_avg_pool
from verglas.operators.aten.nn.spatial import image_order, per_channel, require_filled
from verglas.operators.aten.numerics import as_size, maximum, minimum
from verglas.operators.dtypes import DType
from verglas.operators.layout import Order, in_format
from verglas.operators.symbolic import choose, every, greatest, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import Operand, Tensor, cast, elementwise, floating, iota, take, where

Taps = list[tuple[Tensor, Tensor]]
"""Positions to read, each with its weight."""


class Axis(NamedTuple):
    """One axis to resample."""

    number: int
    size: int
    new_size: int
    factor: float | None
    align_corners: bool
    new_sizes: Sequence[int]
    """Of all the axes that are resampled."""
    ignores_factor: Any = False
    """Torch has shortcuts for some sizes, which go by the sizes alone."""

    @property
    def is_small_image(self) -> Any:
        """Whether torch takes its kernel for small outputs, which finds neighbours differently."""
        return len(self.new_sizes) == 2 and sum(self.new_sizes) <= 128

    def spacing(self, dtype: DType) -> Tensor:
        """The distance between neighbouring outputs, in inputs."""
        if self.align_corners:
            span = cast(choose(self.new_size > 1, self.size - 1, 0), dtype)
            gaps: int = greatest(self.new_size - 1, 1)
            return span / gaps
        ratio = cast(self.size, dtype) / self.new_size
        if self.factor is None or self.factor <= 0:
            return ratio
        return _either(self.ignores_factor, ratio, cast(1 / self.factor, dtype))

    def centers(self, dtype: DType) -> Tensor:
        """The middle of each output, where input `i` spans from `i` to `i + 1`."""
        return (cast(iota(self.new_size), dtype) + 0.5) * self.spacing(dtype)

    def starts(self, dtype: DType) -> Tensor:
        return cast(iota(self.new_size), dtype) * self.spacing(dtype)

    def sources(self, dtype: DType) -> Tensor:
        """Where each output lies, where input `i` lies at `i`."""
        return self.starts(dtype) if self.align_corners else self.centers(dtype) - 0.5

    def read(self, x: Tensor, positions: Tensor) -> Tensor:
        return take(x, self.number, clip(cast(positions, dtypes.INT64), self.size - 1))

    def blend(self, x: Tensor, taps: Taps) -> Tensor:
        if x.dtype == dtypes.UINT8:
            merged, largest = fixed_point.merged([(clip(at, self.size - 1), w) for at, w in taps])
            bits = fixed_point.precision(largest)
            whole = [(at, fixed_point.scaled(weight, bits)) for at, weight in merged]
            return fixed_point.to_bytes(self._weighted_sum(x, whole), bits)
        return self._weighted_sum(x, taps)

    def _weighted_sum(self, x: Tensor, taps: Taps) -> Tensor:
        after = x.ndim - 1 - self.number
        first, *rest = (self.read(x, at) * per_channel(weight, after) for at, weight in taps)
        return sum(rest, first)


Resample = Callable[[Tensor, Axis], Tensor]


def _weight_type(x: Tensor) -> DType:
    return dtypes.FLOAT64 if x.dtype == dtypes.UINT8 else x.dtype


def _either(truth: Any, chosen: Tensor, other: Tensor) -> Tensor:
    return where(cast(truth, dtypes.BOOL), chosen, other)


def clip(positions: Tensor, last: Operand) -> Tensor:
    """Keep positions between 0 and `last`. NaN becomes 0."""
    return minimum(where(positions > 0, positions, 0), last)


def _cubic_kernel(distance: Tensor, sharpness: float) -> Tensor:
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance * distance + 1
    far = (
        (sharpness * distance - 5 * sharpness) * distance + 8 * sharpness
    ) * distance - 4 * sharpness
    return where(distance < 1, near, where(distance >= 2, 0, far))


def linear_taps(sources: Tensor) -> Taps:
    below = elementwise("floor", sources)
    fraction = sources - below
    return [(below, 1 - fraction), (below + 1, fraction)]


def cubic_taps(sources: Tensor) -> Taps:
    below = elementwise("floor", sources)
    fraction = sources - below
    return [(below + i, _cubic_kernel(abs(fraction - i), -0.75)) for i in range(-1, 3)]


def _repeat(x: Tensor, axis: Axis, times: int) -> Tensor:
    before, after = x.shape[: axis.number], x.shape[axis.number + 1 :]
    repeated = x.unsqueeze(axis.number + 1).expand((*before, axis.size, times, *after))
    return repeated.reshape((*before, axis.new_size, *after))


def _nearest(x: Tensor, axis: Axis, exact: bool = False) -> Tensor:
    """Rounds step by step as torch does, since that decides which of two inputs a tie takes."""
    if not exact:
        is_simple = (axis.new_size == axis.size) | (axis.new_size == 2 * axis.size)
        axis = axis._replace(ignores_factor=is_simple & axis.is_small_image)
    for times in (1, 2, 4, 8):  # factors whose inverse is exact
        goes_by_sizes = axis.factor in (None, times) or known(axis.ignores_factor)
        if goes_by_sizes and known(axis.new_size == times * axis.size):
            return _repeat(x, axis, times)
    dtype = x.dtype if x.dtype == dtypes.FLOAT64 else dtypes.FLOAT32
    if exact:
        centers = (cast(iota(axis.new_size), dtypes.FLOAT64) + 0.5) * axis.spacing(dtype)
        small, large = (
            axis.centers(dtypes.FLOAT32),
            cast(cast(centers - 0.5, dtype), dtypes.FLOAT64) + 0.5,
        )
    elif dtype == dtypes.FLOAT64:
        small, large = axis.starts(dtypes.FLOAT32), axis.starts(dtype)
    else:
        return axis.read(x, axis.starts(dtype))
    return axis.read(x, _either(axis.is_small_image, small, cast(large, dtypes.FLOAT32)))


def _nearest_exact(x: Tensor, axis: Axis) -> Tensor:
    return _nearest(x, axis, exact=True)


def _linear(x: Tensor, axis: Axis) -> Tensor:
    axis = axis._replace(ignores_factor=axis.size == axis.new_size)
    if known(axis.ignores_factor):
        return x
    return axis.blend(x, linear_taps(maximum(axis.sources(_weight_type(x)), 0)))


def _cubic(x: Tensor, axis: Axis) -> Tensor:
    if x.dtype == dtypes.UINT8:
        axis = axis._replace(ignores_factor=axis.size == axis.new_size)
    return axis.blend(x, cubic_taps(axis.sources(_weight_type(x))))


def _antialiased(radius: int, kernel: Callable[[Tensor], Tensor]) -> Resample:
    """A kernel that widens when shrinking, and is cut off at the edges."""

    def resample(x: Tensor, axis: Axis) -> Tensor:
        axis = axis._replace(ignores_factor=axis.size == axis.new_size)
        if known(axis.ignores_factor):
            return x
        width = maximum(axis.spacing(_weight_type(x)), 1)
        by_sizes = (2 * radius * axis.size - 1) // greatest(axis.new_size - 1, 1) + 1
        reach = greatest(by_sizes, math.ceil(2 * radius * max(1 / (axis.factor or 1), 1)))
        centers = axis.centers(_weight_type(x)).unsqueeze(1)
        first = elementwise("floor", maximum(centers - width * radius + 0.5, 0))
        positions = first + iota(least(reach + 1, axis.size), 1, 2)
        weights = where(positions < axis.size, kernel(abs(positions + 0.5 - centers) / width), 0)
        total = weights.reduce("sum", [1], keep=True)
        weights = weights / where(total == 0, 1, total)
        weights = weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis.number))

        def weighted_sum(factors: Tensor) -> Tensor:
            return (axis.read(x, positions) * factors).reduce("sum", [axis.number + 1])

        if x.dtype != dtypes.UINT8:
            return weighted_sum(weights)
        bits = fixed_point.precision(weights.reduce("max"))
        return fixed_point.to_bytes(weighted_sum(fixed_point.scaled(weights, bits)), bits)

    return resample


def _lanczos_kernel(distance: Tensor) -> Tensor:
    angle = distance * math.pi
    lobes = 3 * floating("sin", angle) * floating("sin", angle / 3) / (angle * angle)
    return where(distance < 1e-6, 1, where(distance < 3, lobes, 0))


def resize(
    resample: Resample,
    x: Tensor,
    sizes: Sequence[int],
    factors: Sequence[float | None],
    align_corners: bool,
) -> Tensor:
    require(x.ndim == len(sizes) + 2, f"expected a {len(sizes) + 2}-D input, but got {x.ndim}-D")
    positive = every(size > 0 for size in (*x.shape[2:], *sizes))
    require(positive, "Input and output sizes should be greater than 0")
    require_filled(x.shape[1:2])
    can_blend = dtypes.is_floating(x.dtype) or (x.dtype == dtypes.UINT8 and x.ndim == 4)
    is_nearest = resample in (_nearest, _nearest_exact)
    require(can_blend or is_nearest, f"cannot interpolate a {x.ndim}-D tensor of {x.dtype}")
    for number, size, factor in reversed([*zip(range(2, x.ndim), sizes, factors, strict=True)]):
        x = resample(x, Axis(number, x.shape[number], size, factor, align_corners, sizes))
    return x


def _scaled_sizes(x: Tensor, factors: Sequence[float]) -> list[int]:
    require(len(factors) == x.ndim - 2, "expected a scale factor for each spatial dimension")
    return [*map(_scaled_size, x.shape[2:], factors)]


def _scaled_size(size: int, factor: float) -> Any:
    require(math.isfinite(factor), "a scale factor must be finite")
    numerator, denominator = float(factor).as_integer_ratio()
    if max(abs(numerator), denominator) < 2**20:  # the product is exact, so this is the same
        return size * numerator // denominator
    return as_size(cast(size, dtypes.FLOAT64) * factor)


def _define(name: str, rank: int, resample: Resample) -> None:
    align = "" if "nearest" in name else "bool align_corners, "
    scales = ["scales"] if rank == 1 else [f"scales_{axis}" for axis in "dhw"[-rank:]]

    @operator(
        f"{name}(Tensor self, int[{rank}] output_size, {align}"
        f"{', '.join(f'float? {scale}=None' for scale in scales)}) -> Tensor",
        widen=True,
        order=in_format,
    )
    def to_size(x: Tensor, sizes: Sequence[int], *options: Any) -> Tensor:
        require(len(sizes) == rank, f"expected {rank} output sizes, but got {len(sizes)}")
        return resize(resample, x, sizes, options[-rank:], bool(align and options[0]))

    @operator(
        f"{name}.vec(Tensor input, int[]? output_size, {align}float[]? scale_factors) -> Tensor",
        widen=True,
        order=in_format,
    )
    def to_size_or_scale(x: Tensor, sizes: Sequence[int] | None, *options: Any) -> Tensor:
        *alignment, factors = options
        either = (sizes is None) != (factors is None)
        require(either, "Must specify exactly one of output_size and scale_factors")
        sizes = _scaled_sizes(x, factors) if sizes is None else sizes
        return to_size(x, sizes, *alignment, *(factors or [None] * rank))


for _rank, _prefix in enumerate(("", "bi", "tri"), 1):
    _define(f"upsample_nearest{_rank}d", _rank, _nearest)
    _define(f"_upsample_nearest_exact{_rank}d", _rank, _nearest_exact)
    _define(f"upsample_{_prefix}linear{_rank}d", _rank, _linear)
_define("upsample_bicubic2d", 2, _cubic)
_define("_upsample_bilinear2d_aa", 2, _antialiased(1, lambda d: maximum(1 - d, 0)))
_define("_upsample_bicubic2d_aa", 2, _antialiased(2, lambda d: _cubic_kernel(d, -0.5)))
_define("_upsample_lanczos2d_aa", 2, _antialiased(3, _lanczos_kernel))

_MODES: dict[str, Resample] = {
    "nearest": _nearest,
    **dict.fromkeys(["linear", "bilinear", "trilinear"], _linear),
    "bicubic": _cubic,
}


def _order_in_mode(result: Tensor, x: Tensor, *arguments: object) -> Order:
    return image_order(x.ndim - 2, result, x) if arguments[2] == "area" else in_format(result, x)


@operator(
    *(
        f"__interpolate(Tensor input, {size}? size=None, {factor}? scale_factor=None, "
        'str mode="nearest", bool? align_corners=None, bool? recompute_scale_factor=None, '
        "bool antialias=False) -> Tensor"
        for size in ("int", "int[]")
        for factor in ("float", "float[]")
    ),
    widen=True,
    order=_order_in_mode,
)
def interpolate(
    x: Tensor,
    size: int | list[int] | None,
    factor: float | list[float] | None,
    mode: str,
    align_corners: bool | None,
    recompute_factor: bool | None,
    _antialias: bool,  # torch ignores it here
) -> Tensor:
    """`F.interpolate` as older archives call it, where factors are recomputed by default."""
    rank = x.ndim - 2
    factors: Any = factor if isinstance(factor, list) else [factor] * rank
    require(size is not None or factor is not None, "either size or scale_factor should be defined")
    if size is None:
        sizes = _scaled_sizes(x, factors)
    else:
        sizes = size if isinstance(size, list) else [size] * rank
    if mode in ("nearest", "area"):
        require(align_corners is None, "align_corners can only be set with an interpolating mode")
    if mode == "area":
        return adaptive_avg_pool(rank, x, sizes)
    require(mode in _MODES, f"unknown interpolation mode {mode!r}")
    factors = factors if recompute_factor is False else [None] * rank
    return resize(_MODES[mode], x, sizes, factors, bool(align_corners))


def _upsample(mode: str, corners: bool | None, x: Tensor, size: Any, factor: Any) -> Tensor:
    return interpolate(x, size, factor, mode, corners, None, False)


def _old_schemas(name: str, factors: Sequence[str], rest: str = "") -> list[str]:
    return [
        f"{name}(Tensor input, {size}? size=None, {factor}? scale_factor=None{rest}) -> Tensor"
        for size in ("int", "int[]")
        for factor in factors
    ]


# `F.upsample` and its like, as older archives call them.
_old = partial(operator, widen=True, order=in_format)
_old(*_old_schemas("__upsample_nearest", ["int"]))(partial(_upsample, "nearest", None))
_old(*_old_schemas("__upsample_bilinear", ["int", "int[]"]))(partial(_upsample, "bilinear", True))
_old(*_old_schemas("__upsample", ["int"], ', str mode="nearest", bool? align_corners=None'))(
    lambda x, size, factor, mode, corners: _upsample(mode, corners, x, size, factor)
)
