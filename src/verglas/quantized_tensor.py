"""A quantized tensor as Python passes and receives it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from verglas.errors import UsageError
from verglas.operators import dtypes, quantized
from verglas.operators.aten.quantized import grids
from verglas.operators.dtypes import Array
from verglas.operators.tensor import Tensor


@dataclass(frozen=True, eq=False)
class QuantizedTensor:
    """Integers that stand for `(values - zero_point) * scale`.

    `values` is uint8, int8 or int32. The scale and the zero point are numbers, or with an `axis`
    vectors along it. Both are kept as arrays.
    """

    values: Array
    scale: Any
    zero_point: Any
    axis: int | None = None

    def __post_init__(self) -> None:
        values, axis = np.asarray(self.values), self.axis
        scale, zero = np.asarray(self.scale), np.asarray(self.zero_point)
        if values.dtype not in quantized.CODES:
            raise UsageError(f"a quantized tensor holds uint8, int8 or int32, not {values.dtype}")
        if axis is not None and not (type(axis) is int and 0 <= axis < values.ndim):
            raise UsageError(f"a tensor of shape {list(values.shape)} has no axis {axis!r}")
        shape = () if axis is None else (values.shape[axis],)
        if not all(x.shape == shape and x.dtype.kind in "iuf" for x in (scale, zero)):
            raise UsageError(f"the scale and the zero point must be numbers of shape {list(shape)}")
        in_floats = zero.dtype.kind == "f"
        if in_floats and axis is None:
            raise UsageError("the zero point of a whole tensor must be an int")
        vars(self).update(
            values=values,
            scale=scale.astype(dtypes.FLOAT32 if in_floats else dtypes.FLOAT64, copy=False),
            zero_point=zero.astype(dtypes.FLOAT32 if in_floats else dtypes.INT64, copy=False),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def dequantize(self) -> Array:
        """The float32 numbers that it stands for."""
        values, scale, zero = map(Tensor, (self.values, self.scale, self.zero_point))
        return grids.dequantize(quantized.Quantized(values, scale, zero, self.axis)).numpy()

    def stored(self) -> tuple[Any, ...]:
        """As a program holds it."""
        return quantized.MARK, self.values, self.scale, self.zero_point, self.axis

    @staticmethod
    def from_stored(values: Array, scale: Array, zero: Array, axis: int | None) -> QuantizedTensor:
        """Unchecked: after a change of shape, a model's scales may no longer fit their axis."""
        made = object.__new__(QuantizedTensor)
        vars(made).update(values=values, scale=scale, zero_point=zero, axis=axis)
        return made

    @staticmethod
    def copied_from(tensor: Any) -> QuantizedTensor:
        """From one of torch's, which does not share its memory. So the copy cannot be written."""
        values = np.from_dlpack(tensor.int_repr()).copy("K")
        values.flags.writeable = False
        if "per_tensor" in str(tensor.qscheme()):
            return QuantizedTensor(values, tensor.q_scale(), tensor.q_zero_point())
        vectors = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
        scale, zero = (np.from_dlpack(vector).copy() for vector in vectors)
        return QuantizedTensor.from_stored(values, scale, zero, tensor.q_per_channel_axis())
