"""MT19937 as vector arithmetic."""

from __future__ import annotations

from verglas.dialects import lin
from verglas.operators import primitives as p
from verglas.operators.dtypes import INT32, INT64
from verglas.operators.primitives.composite import TWISTER_WORDS
from verglas.operators.tensor import Tensor, apply, cast, concat, elementwise, pad
from verglas.transforms.lin_expand.building import Builder, Expansion

_MIDDLE = 397
_SLICES = 3
_SLICE = TWISTER_WORDS // _SLICES
"""A word needs none of the 227 before it, so a slice of this many is computed at once."""


def _word(bits: int) -> int:
    return (bits + 2**31) % 2**32 - 2**31


def _right(x: Tensor, count: int) -> Tensor:
    return elementwise("shr", x, count) & ((1 << 32 - count) - 1)


def _unsigned(x: Tensor) -> Tensor:
    return cast(x, INT64) & (2**32 - 1)


def _twisted(number: int, words: Tensor) -> Tensor:
    start = number * _SLICE
    own, following, far = (words.narrow(0, start + lag, _SLICE) for lag in (0, 1, _MIDDLE))
    mixed = (own & _word(1 << 31)) | (following & (2**31 - 1))
    new = far ^ _right(mixed, 1) ^ (-(following & 1) & _word(0x9908B0DF))
    return apply(p.UpdateSlice((start + TWISTER_WORDS,), (1,)), words, new)


def _tempered(x: Tensor) -> Tensor:
    x ^= _right(x, 11)
    x ^= elementwise("shl", x, 7) & _word(0x9D2C5680)
    x ^= elementwise("shl", x, 15) & _word(0xEFC60000)
    return x ^ _right(x, 18)


class ExpandTwister(Expansion):
    def applies(self, op: lin.PrimitiveOp) -> bool:
        return op.PRIMITIVE is p.Twister

    def expand(self, builder: Builder, primitive: p.Twister, *operands: Tensor) -> Tensor:
        (state,), count = operands, primitive.count
        position = elementwise("max", state.select(0, TWISTER_WORDS), 0)
        position = elementwise("min", position, TWISTER_WORDS)
        start = builder.size(position)
        twists = builder.size(elementwise("quot", position + (count - 1), TWISTER_WORDS))
        room = (count + TWISTER_WORDS - 1) // TWISTER_WORDS * TWISTER_WORDS
        words = pad(cast(state.narrow(0, 0, TWISTER_WORDS), INT32), [0], [room])
        words = builder.loop(twists * _SLICES, words, _twisted)
        key = words.narrow(0, twists * TWISTER_WORDS, TWISTER_WORDS)
        following = (position + (count - twists * TWISTER_WORDS)).reshape((1,))
        numbers = _tempered(words.narrow(0, start, count))
        return concat([_unsigned(key), following, _unsigned(numbers)], 0)
