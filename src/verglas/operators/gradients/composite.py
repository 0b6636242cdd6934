"""Rules for the parts of complex numbers, and for Fourier transforms."""

from __future__ import annotations

from verglas.operators import primitives as p
from verglas.operators.gradients.base import Step, rule
from verglas.operators.tensor import Tensor, apply, iota, pad, where

_ADJOINT_NORMS = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


@rule(p.ToParts)
def to_parts(step: Step[p.ToParts], _: int) -> Tensor:
    return apply(p.FromParts(), step.gradient)


@rule(p.FromParts)
def from_parts(step: Step[p.FromParts], _: int) -> Tensor:
    return apply(p.ToParts(), step.gradient)


@rule(p.Fourier)
def fourier(step: Step[p.Fourier], _: int) -> Tensor:
    g, kind, length = step.gradient, step.primitive.kind, step.primitive.length
    adjoint = {"fft": "ifft", "ifft": "fft", "rfft": "ifft", "irfft": "rfft"}[kind]
    if kind == "rfft":
        g = pad(g, [0], [length - g.shape[-1]])
    found = apply(p.Fourier(adjoint, length, _ADJOINT_NORMS[step.primitive.norm]), g)
    if kind != "irfft":
        return found
    bins = iota(found.shape[-1])
    return where((bins > 0) & (bins * 2 < length), found * 2, found)  # these have mirror images
