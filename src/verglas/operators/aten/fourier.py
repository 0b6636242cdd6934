"""Discrete Fourier transforms, whole and short-time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.complex_numbers import conj, view_as_complex, view_as_real
from verglas.operators.aten.joining import roll
from verglas.operators.aten.nn.padding import pad_in_mode
from verglas.operators.aten.numerics import checked, require_inexact, to_floating
from verglas.operators.aten.options import chosen_dtype
from verglas.operators.aten.views import distinct_axes, unfold
from verglas.operators.layout import Strided, as_made, in_format, preserved_order
from verglas.operators.primitives import Shape
from verglas.operators.symbolic import choose, known, least
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, full, iota, pad, where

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
    order, padded = source.by_stride(), Strided.dense(source.shape, in_format(x, x)).by_stride()
    if padded != order and any(n > x.shape[axis] for axis, n in zip(axes, lengths, strict=True)):
        order = padded  # it pads a copy
    # A real transform is a step of its own, along the last of the axes.
    stages = {"ihfft": [axes[-1:], axes[:-1]], "irfft": [axes[:-1], axes[-1:]]}.get(kind, [axes])
    for stage in stages:
        fixed = stage[-1:] if kind == "rfft" else []
        moved = [axis for axis in order if axis in stage and axis not in fixed]
        order = (*(axis for axis in order if axis not in stage), *moved, *fixed)
    return order


def _fitted(x: Tensor, size: int) -> Tensor:
    """With the last axis cut or padded to a size."""
    kept = least(x.shape[-1], size)
    x = x.narrow(-1, 0, kept)
    return x if known(kept == size) else pad(x, [0], [size - kept])


def _along(x: Tensor, axis: int, kind: str, length: int, norm: str) -> Tensor:
    require(length > 0, f"invalid number of data points ({length})")
    fitted = _fitted(x.move_axis(axis, -1), length // 2 + 1 if kind == "irfft" else length)
    return apply(p.Fourier(kind, length, norm), fitted).move_axis(-1, axis)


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
    require(bool(axes and x.ndim) or (not axes and kind in ("fft", "ifft")), "no axis to transform")
    lengths = [x.shape[axis] for axis in axes]
    if kind == "irfft":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if sizes is not None:
        lengths = [choose(n == -1, own, n) for n, own in zip(sizes, lengths, strict=True)]
    needed = [*lengths[:-1], lengths[-1] // 2 + 1] if kind == "irfft" else lengths
    order = _transformed_order(kind, x, axes, needed)
    x = to_floating(x)
    if not takes_real:
        x = cast(x, dtypes.promote_types(x.dtype, dtypes.COMPLEX64))
    if kind == "ihfft":
        norm = _OPPOSITE[norm]
    last = "rfft" if takes_real else kind
    steps = [*zip(axes, lengths, strict=True)]
    for axis, length in steps if kind == "irfft" else steps[::-1]:
        x = _along(x, axis, last if axis == axes[-1] else last.replace("r", ""), length, norm)
    return (conj(x) if kind == "ihfft" else x).owned(order)


def transform_one(kind: str, x: Tensor, size: int | None, dim: int, norm: str | None) -> Tensor:
    require(size is None or size > 0, f"invalid number of data points ({size})")
    return transform(kind, x, None if size is None else [size], [dim], norm)


for _kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    operator(
        f"fft_{_kind}(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
        order=as_made,
    )(partial(transform_one, _kind))
    operator(
        *(
            f"fft_{_kind}{end}(Tensor self, SymInt[1]? s=None, {dim}, str? norm=None) -> Tensor"
            for end, dim in {"2": "int[1] dim=[-2, -1]", "n": "int[1]? dim=None"}.items()
        ),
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


@operator(f"stft({_FRAMES}, {_SPECTRUM}) -> Tensor", order=as_made)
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


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    """Each stretch of `hop` samples is the sum of one piece of each of the frames that cover it."""
    *batch, count, size = frames.shape
    pieces, rank = (size + hop - 1) // hop, len(batch)
    padded = pad(frames, [pieces - 1, 0], [pieces - 1, pieces * hop - size])
    cut = padded.reshape((*batch, count + 2 * pieces - 2, pieces, hop)).flip(rank + 1)
    units = [tuple(int(i == axis) for i in range(cut.ndim)) for axis in range(cut.ndim)]
    units[rank + 1] = (0,) * rank + (1, 1, 0)
    covering = apply(p.Reindex((*batch, count + pieces - 1, pieces, hop), tuple(units)), cut)
    sums = covering.reduce("sum", [-2]).reshape((*batch, (count + pieces - 1) * hop))
    return sums.narrow(-1, 0, size + hop * (count - 1))


@operator(
    f"istft({_FRAMES}, bool center=True, bool normalized=False, bool? onesided=None,"
    " int? length=None, bool return_complex=False) -> Tensor",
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
    envelope = _overlap_add((window * window).expand(frames.shape[-2:]), hop)
    total = envelope.shape[0]
    kept = total - 2 * start if length is None else least(length, total - start)
    envelope, signal = (y.narrow(-1, start, kept) for y in (envelope, _overlap_add(frames, hop)))
    message = "istft: the windows do not overlap enough"
    signal = checked(signal, abs(envelope) >= 1e-11, message) / envelope
    return signal if length is None else _fitted(signal, length)
