"""Discrete Fourier transforms, whole and short-time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.aten.complex_numbers import conj, view_as_complex, view_as_real
from verglas.operators.aten.joining import roll
from verglas.operators.aten.nn.padding import pad_in_mode
from verglas.operators.aten.numerics import require_inexact, to_floating
from verglas.operators.aten.options import chosen_dtype
from verglas.operators.aten.views import distinct_axes, unfold
from verglas.operators.dtypes import Array
from verglas.operators.layout import Strided, as_made, in_format, preserved_order
from verglas.operators.primitives import Shape
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, cast, full, iota, pad, where

_OPPOSITE: dict[str, Literal["backward", "forward", "ortho"]] = {
    "backward": "forward",
    "forward": "backward",
    "ortho": "ortho",
}
_FRAMES = "Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None"
_SPECTRUM = (
    "bool normalized=False, bool? onesided=None, bool? return_complex=None,"
    " bool? align_to_window=None"
)


def _transformed_order(kind: str, x: Tensor, axes: list[int], lengths: list[int]) -> Shape:
    """As torch has it with MKL: the batch axes as they were, and then the transformed ones."""
    source = Strided.of(x)
    if any(n > x.shape[axis] for axis, n in zip(axes, lengths, strict=True)):  # it pads a copy
        source = Strided.dense(x.shape, in_format(x, x))
    order = source.by_stride()
    # A real transform is a step of its own, along the last of the axes.
    stages = {"ihfft": [axes[-1:], axes[:-1]], "irfft": [axes[:-1], axes[-1:]]}.get(kind, [axes])
    for stage in stages:
        fixed = stage[-1:] if kind == "rfft" else []
        moved = [axis for axis in order if axis in stage and axis not in fixed]
        order = (*(axis for axis in order if axis not in stage), *moved, *fixed)
    return order


def transform(
    kind: str, x: Tensor, sizes: Sequence[int] | None, dims: Sequence[int] | None, norm: str | None
) -> Tensor:
    """`kind` is fft, ifft, rfft, irfft, hfft or ihfft. A size of -1 means the input's."""
    norm = norm or "backward"
    require(norm in _OPPOSITE, f"invalid normalization mode {norm!r}")
    if kind == "hfft":
        return transform("irfft", conj(x), sizes, dims, _OPPOSITE[norm])
    require(x.dtype not in dtypes.HALVES, "fft is not defined for 16-bit floats")
    takes_real = kind in ("rfft", "ihfft")
    require(not (takes_real and dtypes.is_complex(x.dtype)), f"{kind} needs a real input")
    if dims is None:
        dims = range(x.ndim) if sizes is None else range(-len(sizes), 0)
    axes = distinct_axes(x, dims)
    lengths = [x.shape[axis] for axis in axes]
    if kind == "irfft":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if sizes is not None:
        lengths = [own if n == -1 else n for n, own in zip(sizes, lengths, strict=True)]
    needed = [*lengths[:-1], lengths[-1] // 2 + 1] if kind == "irfft" else lengths
    order = _transformed_order(kind, x, axes, needed)
    x = to_floating(x)
    if not takes_real:
        x = cast(x, dtypes.promote_types(x.dtype, dtypes.COMPLEX64))
    if kind == "ihfft":
        return conj(Tensor(np.fft.rfftn(x.numpy(), lengths, axes, _OPPOSITE[norm]))).owned(order)
    return Tensor(getattr(np.fft, f"{kind}n")(x.numpy(), lengths, axes, norm)).owned(order)


def transform_one(kind: str, x: Tensor, size: int | None, dim: int, norm: str | None) -> Tensor:
    require(size is None or size > 0, f"invalid number of data points ({size})")
    return transform(kind, x, None if size is None else [size], [dim], norm)


for _kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    operator(
        f"fft_{_kind}(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
        native=False,
        order=as_made,
    )(partial(transform_one, _kind))
    operator(
        *(
            f"fft_{_kind}{end}(Tensor self, SymInt[1]? s=None, {dim}, str? norm=None) -> Tensor"
            for end, dim in {"2": "int[1] dim=[-2, -1]", "n": "int[1]? dim=None"}.items()
        ),
        native=False,
        order=as_made,
    )(partial(transform, _kind))


def _shift(direction: int, x: Tensor, dims: list[int] | None) -> Tensor:
    axes = list(range(x.ndim)) if dims is None else [x.axis(dim) for dim in dims]
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes) if axes else x


def _frequencies(onesided: bool, size: int, spacing: float, *options: Any) -> Tensor:
    bins = iota(size // 2 + 1 if onesided else size)
    if not onesided:
        bins = where(bins < (size + 1) // 2, bins, bins - size)
    return cast(bins, chosen_dtype(dtypes.FLOAT32, *options)) * (
        1 / (cast(size, dtypes.FLOAT64) * spacing)
    )


for _name, _direction in {"fftshift": 1, "ifftshift": -1}.items():
    operator(f"fft_{_name}(Tensor self, int[1]? dim=None) -> Tensor", order=in_format)(
        partial(_shift, _direction)
    )

for _name in ("fftfreq", "rfftfreq"):
    operator(
        f"fft_{_name}(int n, float d=1, *, ScalarType? dtype=None, Layout? layout=None,"
        " Device? device=None, bool? pin_memory=None) -> Tensor"
    )(partial(_frequencies, _name == "rfftfreq"))


def _framing(
    size: int, hop: int | None, width: int | None, window: Tensor | None
) -> tuple[int, Tensor]:
    """The hop, and the window centred in a frame of `size` samples."""
    hop, width = size // 4 if hop is None else hop, size if width is None else width
    require(hop > 0 and 0 < width <= size, "expected hop_length > 0 and 0 < win_length <= n_fft")
    window = full([width], 1, dtypes.FLOAT32) if window is None else window
    require(window.shape == (width,), f"expected a 1-D window of size {width}")
    margin = (size - width) // 2
    return hop, pad(window, [margin], [size - width - margin])


@operator(f"stft({_FRAMES}, {_SPECTRUM}) -> Tensor", native=False, order=as_made)
def stft(
    x: Tensor,
    size: int,
    hop: int | None,
    width: int | None,
    window: Tensor | None,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
    align_to_window: bool | None,
) -> Tensor:
    require_inexact("stft", x)
    require(x.ndim in (1, 2), "stft needs a 1-D or 2-D signal")
    require(size <= x.shape[-1], "stft needs a signal of at least n_fft samples")
    hop, window = _framing(size, hop, width, window)
    if align_to_window and width is not None:
        x = pad(x, [(size - width) // 2], [(size - width) // 2])
    frames = unfold(x, -1, size, hop)
    frames = (frames * window).owned(preserved_order(frames))
    is_complex = dtypes.is_complex(frames.dtype)
    kind = "rfft" if (not is_complex if onesided is None else onesided) else "fft"
    spectrum = transform_one(kind, frames, None, -1, "ortho" if normalized else None).transpose()
    if is_complex if return_complex is None else return_complex:
        return spectrum
    return view_as_real(spectrum)


@operator(
    f'stft({_FRAMES}, bool center=True, str pad_mode="reflect", {_SPECTRUM}) -> Tensor',
    order=as_made,
    native=False,
)
def centred_stft(
    x: Tensor,
    size: int,
    hop: int | None,
    width: int | None,
    window: Tensor | None,
    center: bool,
    mode: str,
    *options: Any,
) -> Tensor:
    if center:
        x = pad_in_mode(x.unsqueeze(0), [size // 2] * 2, mode, None).owned().select(0, 0)
    return stft(x, size, hop, width, window, *options)


def _overlap_add(frames: Array, hop: int) -> Array:
    *batch, count, size = frames.shape
    pieces = -(-size // hop)
    blocks = np.zeros((*batch, count + pieces - 1, hop), frames.dtype)
    for piece in range(pieces):
        part = frames[..., piece * hop : (piece + 1) * hop]
        blocks[..., piece : piece + count, : part.shape[-1]] += part
    return blocks.reshape(*batch, -1)[..., : size + hop * (count - 1)]


@operator(
    f"istft({_FRAMES}, bool center=True, bool normalized=False, bool? onesided=None,"
    " int? length=None, bool return_complex=False) -> Tensor",
    native=False,
)
def istft(
    x: Tensor,
    size: int,
    hop: int | None,
    width: int | None,
    window: Tensor | None,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: int | None,
    return_complex: bool,
) -> Tensor:
    if not dtypes.is_complex(x.dtype):  # models from before torch 2 pass pairs of floats
        x = view_as_complex(x.copy())
    require(x.ndim in (2, 3) and x.size, "istft needs a non-empty 2-D or 3-D spectrum")
    onesided = x.shape[-2] != size if onesided is None else onesided
    require(x.shape[-2] == (size // 2 + 1 if onesided else size), "wrong number of frequencies")
    require(not (onesided and return_complex), "a one-sided spectrum has no complex signal")
    hop, window = _framing(size, hop, width, window)
    kind, norm = "ifft" if return_complex else "irfft", "ortho" if normalized else None
    frames = transform_one(kind, x.transpose(), size, -1, norm) * window
    start = size // 2 if center else 0
    kept = slice(start, -start or None if length is None else start + length)
    envelope = _overlap_add((window * window).expand(frames.shape[-2:]).numpy(), hop)[kept]
    require(np.all(abs(envelope) >= 1e-11), "istft: the windows do not overlap enough")
    signal = Tensor(_overlap_add(frames.numpy(), hop)[..., kept] / envelope)
    return signal if length is None else pad(signal, [0], [length - signal.shape[-1]])
