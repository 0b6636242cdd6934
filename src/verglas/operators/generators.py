"""Where random bits come from: torch's Mersenne Twister, filled by the system until it is seeded.

A generator's whole state is one int64 tensor, so it is copied, saved and lowered as any other.
"""

from __future__ import annotations

import math
import os
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.dtypes import FLOAT64, INT64, Array, DType
from verglas.operators.primitives.composite import TWISTER_WORDS as _WORDS
from verglas.operators.tensor import Tensor, apply, cast, concat, elementwise, floating, take, where

DEFAULT_SEED = 67280421310721
"""Of a `torch.Generator` that is given none."""

# After the twister's words. Normal numbers are made in pairs, and a spare one is kept as its bits.
_POSITION, _SEED, _HAS_SPARE, _SPARE, _LENGTH = range(_WORDS, _WORDS + 5)
_LEAST_EXPONENT = -120
_POWERS = np.ldexp(1.0, np.arange(_LEAST_EXPONENT, 8))
"""They span the magnitudes that a normal number can have."""
_NO_STATE = "the tensor is not the state of a Generator"


def seeded_state(seed: int) -> Array:
    state = np.zeros(_LENGTH, dtypes.INT64)
    _, state[:_WORDS], state[_POSITION], *_ = np.random.RandomState(seed % 2**32).get_state()
    state[_SEED] = seed
    return state


def is_state(array: Array) -> bool:
    is_shaped = (array.dtype, array.shape) == (dtypes.INT64, (_LENGTH,))
    return is_shaped and bool(0 <= array[_POSITION] <= _WORDS)


class Generator:
    """It advances `state` in place."""

    is_seeded = True

    def __init__(self, state: Tensor) -> None:
        require((state.dtype, state.shape) == (INT64, (_LENGTH,)), _NO_STATE)
        self.state = state

    @property
    def seed(self) -> int:
        return int(self.state.numpy()[_SEED])

    def reseed(self, seed: int) -> None:
        self.state.assign(Tensor(seeded_state(seed)))
        self.is_seeded = True

    def as_default(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, with this as the generator of the draws that name none."""

        def run(*arguments: Any) -> Any:
            token = _DEFAULT.set(self)
            try:
                return function(*arguments)
            finally:
                _DEFAULT.reset(token)

        return run

    def unseeded(self, what: str) -> np.random.Generator:
        """For a draw that has torch's distribution, but not its sequence."""
        if self.is_seeded:
            raise UnsupportedError(
                f"{what} is not supported with a seeded generator: its numbers would not be torch's"
            )
        return np.random.default_rng()

    def words(self, count: int, wide: bool = False) -> Tensor:
        """Numbers of 32 random bits, or of 64 if `wide`, as int64."""
        twister, position = self.state.narrow(0, 0, _SEED), self.state.select(0, _POSITION)
        checked = apply(p.Check(_NO_STATE), twister, (position >= 0) & (position <= _WORDS))
        drawn = apply(p.Twister(total := count * 2 if wide else count), checked)
        twister.assign(drawn.narrow(0, 0, _SEED))
        bits = drawn.narrow(0, _SEED, total)
        if not wide:
            return bits
        pairs = bits.reshape((count, 2))
        return elementwise("shl", pairs.select(1, 0), 32) | pairs.select(1, 1)

    def uniform(self, count: int, dtype: DType = FLOAT64) -> Tensor:
        """In [0, 1), with as many bits as float32 or float64 holds."""
        levels, wide = 1 << np.finfo(dtype).nmant + 1, dtype == FLOAT64
        bits = self.words(count, wide) & (levels - 1)
        return cast(bits if wide else cast(bits, dtypes.INT32), dtype) * (1 / levels)

    def normal(self, count: int) -> Tensor:
        """Standard normal numbers, one after another."""
        has_spare, spare = self.state.select(0, _HAS_SPARE), self.state.select(0, _SPARE)
        held = (has_spare != 0).item() + 0
        pairs = (count - held + 1) // 2
        drawn = self.uniform(2 * pairs).reshape((pairs, 2))
        made = box_muller(drawn.narrow(1, 1, 1), drawn.narrow(1, 0, 1)).reshape((2 * pairs,))
        numbers = concat([_from_bits(spare).reshape((1,)), made], 0)
        has_spare.assign(held + 2 * pairs - count)
        spare.assign(_to_bits(numbers.select(0, 2 * pairs)) * has_spare)
        return numbers.narrow(0, 1 - held, count)


def _to_bits(x: Tensor) -> Tensor:
    """Of a float64 normal number."""
    above = cast(Tensor(_POWERS[1:]) <= abs(x), INT64).reduce("sum")
    fraction = cast(abs(x) / take(Tensor(_POWERS), 0, above) * 2.0**52, INT64) - 2**52
    bits = elementwise("shl", above + (_LEAST_EXPONENT + 1023), 52) | fraction
    return where(x == 0, 0, bits | elementwise("shl", cast(x < 0, INT64), 63))


def _from_bits(bits: Tensor) -> Tensor:
    above = ((elementwise("shr", bits, 52) & 2047) - (_LEAST_EXPONENT + 1023)) & (len(_POWERS) - 1)
    size = (cast(bits & (2**52 - 1), FLOAT64) * 2.0**-52 + 1) * take(Tensor(_POWERS), 0, above)
    return where(bits == 0, 0, where(bits < 0, -size, size))


def box_muller(level: Tensor, turn: Tensor) -> Tensor:
    """Two standard normal numbers from two uniform ones, side by side along the last axis."""
    radius, angle = floating("sqrt", floating("log1p", -level) * -2), turn * (2 * math.pi)
    return concat([radius * floating(name, angle) for name in ("cos", "sin")], -1)


class ModuleGenerator(Generator):
    """Its state stays in one place, where compiled code finds it. Until it is seeded, it has no
    sequence to keep, so each copy and each forked child starts anew."""

    def __init__(self, saved: Array | None = None) -> None:
        self.is_seeded = saved is not None
        if saved is not None:
            self.state = Tensor(saved.copy())

    @cached_property
    def state(self) -> Tensor:  # type: ignore[override]
        _STARTED_UNSEEDED.add(self)
        return Tensor(_fresh_state())

    @property
    def saved(self) -> Array | None:
        """What a copy must go on from."""
        return self.state.numpy().copy() if self.is_seeded else None


def _fresh_state() -> Array:
    state = np.zeros(_LENGTH, INT64)
    state[:_WORDS], state[_POSITION] = np.frombuffer(os.urandom(4 * _WORDS), np.uint32), _WORDS
    return state


def _part_from_parent() -> None:
    for generator in _STARTED_UNSEEDED:
        if not generator.is_seeded:
            generator.state.numpy()[:] = _fresh_state()


_STARTED_UNSEEDED: weakref.WeakSet[ModuleGenerator] = weakref.WeakSet()
_DEFAULT: ContextVar[Generator] = ContextVar("generator")

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_part_from_parent)


def default_generator() -> Generator:
    """That of the module whose operator is running."""
    return _DEFAULT.get(None) or ModuleGenerator()
