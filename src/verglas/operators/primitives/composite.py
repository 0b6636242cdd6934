"""Primitives that numpy computes at once, and that `lin-expand` writes in terms of the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from threading import get_ident

import numpy as np

from verglas.errors import require
from verglas.operators import dtypes
from verglas.operators.dtypes import Array
from verglas.operators.primitives.base import Primitive, Spec, Typed

TWISTER_WORDS = 624


@dataclass(frozen=True)
class ToParts(Primitive):
    """Complex numbers as their real and imaginary parts, along a new last axis."""

    name = "to_parts"
    is_view = True

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require(dtypes.is_complex(x.dtype), f"expected complex numbers, but got {x.dtype}")
        return Spec((*x.shape, 2), dtypes.real_type(x.dtype))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return lambda x: x[..., None].view(dtypes.real_type(x.dtype))


@dataclass(frozen=True)
class FromParts(Primitive):
    """Complex numbers from a last axis that holds their real and imaginary parts."""

    name = "from_parts"
    is_view = True

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require(x.dtype in (dtypes.FLOAT32, dtypes.FLOAT64), f"complex parts cannot be {x.dtype}")
        require(bool(x.shape) and x.shape[-1] == 2, "expected a last dimension of size 2")
        return Spec(x.shape[:-1], dtypes.promote_types(x.dtype, dtypes.COMPLEX64))

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        def from_parts(x: Array) -> Array:
            paired = x if x.strides[-1] == x.itemsize else x.copy()
            return paired.view(dtypes.promote_types(x.dtype, dtypes.COMPLEX64))[..., 0]

        return from_parts


@dataclass(frozen=True)
class Fourier(Primitive):
    """numpy's `fft`, `ifft`, `rfft` or `irfft` of this length, along the last axis."""

    name = "fourier"
    kind: str
    length: int
    norm: str

    def infer(self, *operands: Typed) -> Spec:
        (x,) = operands
        require(self.kind in ("fft", "ifft", "rfft", "irfft"), f"unknown transform {self.kind!r}")
        require(self.norm in ("backward", "forward", "ortho"), f"unknown norm {self.norm!r}")
        require(self.length > 0, f"invalid number of data points ({self.length})")
        real = dtypes.real_type(x.dtype)
        is_typed = real in (dtypes.FLOAT32, dtypes.FLOAT64)
        is_typed &= (x.dtype == real) == (self.kind == "rfft")
        require(is_typed, f"{self.kind} is not defined for {x.dtype}")
        bins = self.length // 2 + 1
        taken = bins if self.kind == "irfft" else self.length
        require(bool(x.shape) and x.shape[-1] == taken, f"expected a last axis of size {taken}")
        dtype = real if self.kind == "irfft" else dtypes.promote_types(real, dtypes.COMPLEX64)
        return Spec((*x.shape[:-1], bins if self.kind == "rfft" else self.length), dtype)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        return partial(getattr(np.fft, self.kind), n=self.length, norm=self.norm)


@lru_cache(maxsize=64)
def _twister(thread: int) -> np.random.MT19937:
    """Making one takes far longer than setting its state."""
    return np.random.MT19937(0)


@dataclass(frozen=True)
class Twister(Primitive):
    """The state of MT19937 after `count` draws, followed by those numbers of 32 bits.

    A state is 624 words and the position of the next, which is clamped to `[0, 624]`.
    """

    name = "twister"
    count: int

    def infer(self, *operands: Typed) -> Spec:
        (state,) = operands
        is_state = (state.shape, state.dtype) == ((TWISTER_WORDS + 1,), dtypes.INT64)
        require(is_state & (self.count >= 0), "expected an i64[625], and no negative count")
        return Spec((TWISTER_WORDS + 1 + self.count,), dtypes.INT64)

    def evaluator(self, *operands: Typed) -> Callable[..., Array]:
        def draw(state: Array) -> Array:
            twister, key = _twister(get_ident()), state[:-1].astype(np.uint32).tolist()
            given = {"key": key, "pos": min(max(int(state[-1]), 0), TWISTER_WORDS)}
            twister.state = {"bit_generator": "MT19937", "state": given}  # type: ignore[typeddict-item]
            numbers, after = twister.random_raw(self.count), twister.state["state"]
            return np.concatenate([after["key"], [after["pos"]], numbers.view(np.int64)])

        return draw
