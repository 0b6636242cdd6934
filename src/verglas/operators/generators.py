"""Where random bits come from: torch's Mersenne Twister once seeded, and the system's until then.

A seeded generator's whole state is one int64 tensor, so it is copied and saved as any other.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.dtypes import Array, DType

DEFAULT_SEED = 67280421310721
"""Of a `torch.Generator` that is given none."""

_WORDS = 624
# After the twister's words. Normal numbers are made in pairs, and a spare one is kept as its bits.
_POSITION, _SEED, _HAS_SPARE, _SPARE, _LENGTH = range(_WORDS, _WORDS + 5)


def seeded_state(seed: int) -> Array:
    state = np.zeros(_LENGTH, dtypes.INT64)
    _, state[:_WORDS], state[_POSITION], *_ = np.random.RandomState(seed % 2**32).get_state()
    state[_SEED] = seed
    return state


def is_state(array: Array) -> bool:
    is_shaped = (array.dtype, array.shape) == (dtypes.INT64, (_LENGTH,))
    return is_shaped and bool(0 <= array[_POSITION] <= _WORDS)


@cache
def _entropy(process: int) -> np.random.Generator:
    """There is one for each process, so that a fork does not repeat its parent's numbers."""
    return np.random.default_rng()


class Generator:
    """It advances `state` in place. Without one it is unseeded, and has no sequence to keep."""

    def __init__(self, state: Array | None = None) -> None:
        require(state is None or is_state(state), "the tensor is not the state of a Generator")
        self.state = state

    @property
    def seed(self) -> int:
        assert self.state is not None
        return int(self.state[_SEED])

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
        if self.state is not None:
            raise UnsupportedError(
                f"{what} is not supported with a seeded generator: its numbers would not be torch's"
            )
        return _entropy(os.getpid())

    def words(self, count: int, wide: bool = False) -> Array:
        """Numbers of 32 random bits, or of 64 if `wide`, as uint64."""
        if (state := self.state) is None:
            bits = _entropy(os.getpid()).bit_generator.random_raw(count)
            return bits if wide else bits >> 32
        twister = np.random.MT19937(0)
        given = {"key": state[:_WORDS].tolist(), "pos": int(state[_POSITION])}
        twister.state = {"bit_generator": "MT19937", "state": given}  # type: ignore[typeddict-item]
        bits = twister.random_raw(count << wide)
        after = twister.state["state"]
        state[:_WORDS], state[_POSITION] = after["key"], after["pos"]
        return bits[::2] << 32 | bits[1::2] if wide else bits

    def uniform(self, count: int, dtype: DType = dtypes.FLOAT64) -> Array:
        """In [0, 1), with as many bits as float32 or float64 holds."""
        levels = 2 ** (np.finfo(dtype).nmant + 1)
        bits = self.words(count, wide=dtype == dtypes.FLOAT64) & (levels - 1)
        numbers: Array = bits.astype(dtype) / levels
        return numbers

    def normal(self, count: int) -> Array:
        """Standard normal numbers, one after another."""
        state = self.state
        spare = state[_SPARE:][: state[_HAS_SPARE]] if state is not None else np.empty(0)
        pairs = (count - len(spare) + 1) // 2
        turn, level = self.uniform(2 * pairs).reshape(pairs, 2).T
        made = np.stack(box_muller(level, turn), 1).reshape(-1)
        numbers = np.concatenate([spare.view(dtypes.FLOAT64), made])
        if state is not None:
            state[_HAS_SPARE] = len(numbers) - count
            state[_SPARE] = numbers[count:].view(dtypes.INT64).sum()
        return numbers[:count]


def box_muller(level: Array, turn: Array) -> tuple[Array, Array]:
    """Two standard normal numbers from two uniform ones."""
    radius, angle = np.sqrt(-2 * np.log1p(-level)), 2 * np.pi * turn
    return radius * np.cos(angle), radius * np.sin(angle)


_DEFAULT: ContextVar[Generator] = ContextVar("generator")


def default_generator() -> Generator:
    """That of the module whose operator is running."""
    return _DEFAULT.get(Generator())
