"""The nested tensors that `nn.TransformerEncoder` passes between its layers.

Given a padding mask, the encoder nests its input, runs its fused layers and pads the result with
zeros. Here such a tensor is dense, `[batch, length, features + 1]`: the extra feature is 0 for a
token and -inf for padding. So the whole path compiles, and other layers reject the odd width.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.aten.numerics import checked
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply, cast, concat, pad, where


def is_ragged(x: Tensor, features: int) -> bool:
    return x.ndim == 3 and x.shape[2] == features + 1


def join(x: Tensor, padding: Tensor) -> Tensor:
    """Nest `x`, given a `[batch, length]` tensor that is true for padding."""
    padding = padding.unsqueeze(2)
    marks = cast(where(padding, -math.inf, 0.0), x.dtype)
    return concat([where(padding, 0, x), marks], 2)


def split(nested: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse of `join`."""
    features = nested.shape[2] - 1
    marks = nested.select(2, features)
    padding = marks == -math.inf
    message = "the input's last dimension does not match embed_dim"
    return nested.narrow(2, 0, features), checked(padding, padding | (marks == 0), message)


def _leading_run(x: Tensor, mask: Tensor) -> Tensor:
    fits = x.ndim == 3 and mask.shape == x.shape[:2] and mask.dtype == dtypes.BOOL
    require(fits, "expected a 3-D input and a bool mask over its first two dimensions")
    return apply(p.Scan("min", 1), mask)


@operator("_nested_tensor_from_mask_left_aligned(Tensor t, Tensor mask) -> bool")
def is_left_aligned(x: Tensor, mask: Tensor) -> Any:
    return (_leading_run(x, mask) == mask).reduce("min").item()


@operator("_nested_tensor_from_mask(Tensor t, Tensor mask, bool mask_check=True) -> Tensor")
def nest(x: Tensor, mask: Tensor, check_mask: bool) -> Tensor:
    tokens = _leading_run(x, mask)
    if check_mask:
        tokens = checked(tokens, tokens == mask, "Mask must be left-aligned without gaps")
    return join(x, ~tokens)


@operator("to_padded_tensor(Tensor self, float padding, int[]? output_size=None) -> Tensor")
def to_padded(nested: Tensor, fill: float, shape: Sequence[int] | None) -> Tensor:
    if shape is None or len(shape) != 3 or nested.ndim != 3:
        raise UnsupportedError("nested tensors are supported only inside nn.TransformerEncoder")
    x, padding = split(nested)
    extra = [wanted - size for wanted, size in zip(shape, x.shape, strict=True)]
    return pad(where(padding.unsqueeze(2), fill, x), [0, 0, 0], extra, fill)
