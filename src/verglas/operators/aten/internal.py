"""torch's internal names for what other families compute.

A model holds them if it was traced from a decomposed graph, such as `torch.export` gives.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten import fourier
from verglas.operators.aten.activations import leaky_relu, log_sigmoid
from verglas.operators.aten.complex_numbers import conj
from verglas.operators.aten.distances import cdist, vector_norm
from verglas.operators.aten.einsum import einsum
from verglas.operators.aten.joining import cat
from verglas.operators.aten.matmul import linear
from verglas.operators.aten.nn.convolution import convolution
from verglas.operators.aten.nn.padding import pad_in_mode
from verglas.operators.aten.numerics import exp
from verglas.operators.aten.options import OPTIONS, chosen_dtype
from verglas.operators.aten.softmax import softmax
from verglas.operators.aten.views import as_strided, narrow, ravel
from verglas.operators.layout import as_made
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, full, where


@operator(f"_efficientzerotensor(int[] size, *, {OPTIONS}) -> Tensor")
def zeros(shape: list[int], *options: Any) -> Tensor:
    return full(shape, 0, chosen_dtype(dtypes.FLOAT32, *options))


def _truth(kind: str, x: Tensor) -> Tensor:
    require(x.dtype == dtypes.BOOL, "expected a bool tensor")
    count = cast(x if kind == "any" else ~x, dtypes.INT64).reduce("sum")
    return count > 0 if kind == "any" else count == 0


for _kind in ("all", "any"):
    operator(f"_is_{_kind}_true(Tensor self) -> Tensor")(partial(_truth, _kind))

operator("_conj_copy(Tensor self) -> Tensor")(conj)
operator("_prelu_kernel(Tensor self, Tensor weight) -> Tensor", pointwise=True, widen=True)(
    leaky_relu
)
operator("_euclidean_dist(Tensor x1, Tensor x2) -> Tensor", widen=True)(
    lambda a, b: cdist(a, b, 2, 1)
)


@operator("log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)", widen=True)
def log_sigmoid_forward(x: Tensor) -> tuple[Tensor, Tensor]:
    return log_sigmoid(x), exp(-abs(x))


@operator("_pad_enum(Tensor self, int[] pad, int mode, float? value=None) -> Tensor")
def pad_by_number(x: Tensor, amounts: list[int], mode: int, value: float | None) -> Tensor:
    require(0 <= mode < 4, f"unknown padding mode {mode}")
    return pad_in_mode(x, amounts, ("reflect", "replicate", "circular", "constant")[mode], value)


@operator("_masked_softmax(Tensor self, Tensor mask, int? dim=None, int? mask_type=None) -> Tensor")
def masked_softmax(x: Tensor, mask: Tensor, dim: int | None, kind: int | None) -> Tensor:
    """A mask of two dimensions is one of `[queries, keys]`, or with kind 1 of `[batch, keys]`."""
    require(mask.dtype == dtypes.BOOL and kind in (0, 1, 2), "expected a bool mask and its type")
    if (mask.ndim, x.ndim, kind) == (2, 4, 1):
        mask = mask.reshape((mask.shape[0], 1, 1, mask.shape[1]))
    return softmax(where(mask, -math.inf, x), -1 if dim is None else dim, None)


@operator("norm_except_dim(Tensor v, int pow=2, int dim=0) -> Tensor")
def norm_except(x: Tensor, order: int, dim: int) -> Tensor:
    if dim == -1:
        return vector_norm(x, order)
    others = [axis for axis in range(x.ndim) if axis != x.axis(dim)]
    return vector_norm(x, order, others, True) if others else abs(x)


@operator("_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)", widen=True)
def weight_norm_and_norm(direction: Tensor, length: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    norm = norm_except(direction, 2, dim)
    return direction * (length / norm), norm


@operator(
    "_trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] expand3, "
    "int[] sumdim, int unroll_dim=1) -> Tensor",
    widen=True,
)
def trilinear(*arguments: Any) -> Tensor:
    factors, missing, summed = arguments[:3], arguments[3:6], arguments[6]
    rank = factors[0].ndim + len(missing[0])
    terms = [
        "".join(chr(97 + axis) for axis in range(rank) if axis not in {n % rank for n in absent})
        for absent in (*missing, summed)
    ]
    return einsum(f"{','.join(terms[:3])}->{terms[3]}", list(factors))


@operator("_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor", widen=True)
def int8_weight_product(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    require(weight.dtype == dtypes.INT8 and x.ndim == weight.ndim == 2, "expected an int8 matrix")
    return linear(x, cast(weight, x.dtype), None) * scales


@operator("flatten_dense_tensors(Tensor(a)[] tensors) -> Tensor(a)")
def flatten_all(tensors: list[Tensor]) -> Tensor:
    flat = [ravel(x) for x in tensors]
    return flat[0] if len(flat) == 1 else cat(flat, 0)


@operator("unflatten_dense_tensors(Tensor(a) flat, Tensor[] tensors) -> Tensor(a)[]")
def unflatten_all(flat: Tensor, likes: list[Tensor]) -> list[Tensor]:
    starts = accumulate((x.size for x in likes), initial=0)
    return [
        narrow(flat, 0, at, x.size).reshape(x.shape) for at, x in zip(starts, likes, strict=False)
    ]


@operator("_reshape_alias(Tensor(a) self, int[] size, int[] stride) -> Tensor(a)")
def reshape_alias(x: Tensor, shape: list[int], strides: list[int]) -> Tensor:
    return as_strided(x, shape, strides, None)


@operator(
    "_pack_sequence(Tensor(a) output, Tensor(b) batch_sizes, Tensor(c)? sorted_indices, "
    "Tensor(d)? unsorted_indices) -> (Tensor(a), Tensor(b), Tensor(c)?, Tensor(d)?)",
    lays_out=True,
)
def pack_sequence(*parts: Tensor | None) -> tuple[Tensor | None, ...]:
    return parts


def _fourier(
    kind: str, x: Tensor, dims: list[int], scaling: int, sizes: Sequence[int] | None = None
) -> Tensor:
    """`scaling` divides by 1, by the root of the number of points, or by that number."""
    modes = ("backward", "ortho", "forward")
    require(0 <= scaling < 3, f"unknown normalization {scaling}")
    mode = modes[2 - scaling if kind in ("ifft", "irfft") else scaling]
    return fourier.transform(kind, x, sizes, dims, mode)


_FOURIER = "Tensor self, int[] dim, int normalization"
operator(f"_fft_c2c({_FOURIER}, bool forward) -> Tensor", order=as_made)(
    lambda x, dims, scaling, forward: _fourier("fft" if forward else "ifft", x, dims, scaling)
)
operator(f"_fft_r2c({_FOURIER}, bool onesided) -> Tensor", order=as_made)(
    lambda x, dims, scaling, onesided: _fourier("rfft" if onesided else "fft", x, dims, scaling)
)
operator(f"_fft_c2r({_FOURIER}, int last_dim_size) -> Tensor", order=as_made)(
    lambda x, dims, scaling, n: _fourier("irfft", x, dims, scaling, [-1] * (len(dims) - 1) + [n])
)


def _convolve(
    x: Tensor, weight: Tensor, _: object, bias: Tensor | None, *options: Any, turned: bool = False
) -> Tensor:
    stride, padding, *rest = options
    extra = rest.pop(0) if turned else [0]
    return convolution(x, weight, bias, stride, padding, rest[0] if rest else [1], turned, extra, 1)


def _kernel(name: str, n: int, *more: str) -> str:
    lists = ", ".join(f"int[{n}] {part}" for part in ("stride=1", "padding=0", *more))
    head = f"Tensor self, Tensor weight, int[{n}] kernel_size, Tensor? bias=None"
    return f"{name}({head}, {lists}) -> Tensor"


operator(
    *(_kernel("thnn_conv2d", 2), _kernel("slow_conv3d", 3)),
    *(_kernel(f"slow_conv_dilated{n}d", n, "dilation=1") for n in (2, 3)),
    *(
        f"{name}(Tensor self, Tensor weight, int[{n}] kernel_size, Tensor? bias, "
        f"int[{n}] stride, int[{n}] padding) -> Tensor"
        for name, n in (("_slow_conv2d_forward", 2), ("slow_conv3d_forward", 3))
    ),
    widen=True,
)(_convolve)
operator(
    *(_kernel(f"slow_conv_transpose{n}d", n, "output_padding=0", "dilation=1") for n in (2, 3))
)(partial(_convolve, turned=True))
