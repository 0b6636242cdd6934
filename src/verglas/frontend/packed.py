"""Quantized tensors, and the packed weights that torch keeps in C++ objects and we keep in tuples.

The operators in `aten/quantized/` say what each tuple holds.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from verglas.errors import FormatError, ProgramError, UnsupportedError
from verglas.frontend import pickles
from verglas.operators import dtypes, types
from verglas.operators.aten.quantized import convolution, embedding, linear, recurrent
from verglas.operators.dtypes import Array
from verglas.operators.overload import map_tensors
from verglas.operators.quantized import Quantized
from verglas.operators.schema import parse_schema
from verglas.operators.tensor import Tensor
from verglas.operators.types import Type

CUSTOM_PREFIX = "__torch__.torch.classes."

_LINEAR = f"{CUSTOM_PREFIX}quantized.LinearPackedParamsBase"
_CELL = f"{CUSTOM_PREFIX}rnn.CellParamsBase"
_TABLE = f"{CUSTOM_PREFIX}quantized.EmbeddingPackedParamsBase"
_FILTERS = {rank: f"{CUSTOM_PREFIX}quantized.Conv{rank}dPackedParamsBase" for rank in (2, 3)}
PACKED_TYPES = {
    name: parse_schema(f"pack() -> ({text})").results[0].type
    for name, text in {
        _LINEAR: linear.PACKED,
        _CELL: recurrent.CELL,
        _TABLE: embedding.TABLE,
        **{name: convolution.filters_type(rank) for rank, name in _FILTERS.items()},
    }.items()
}
UNPACKERS = {
    PACKED_TYPES[_LINEAR]: "quantized::linear_unpack",
    **{PACKED_TYPES[name]: f"quantized::conv{rank}d_unpack" for rank, name in _FILTERS.items()},
}
"""The operators that are the method `unpack`."""
_EARLY_LAYER = re.compile(
    r"torch\.nn\.(?:_?intrinsic\.)?quantized\..*\.(?:(Linear)\w*|Conv\w*([23])d)"
)

_UNKNOWN = "this layout of quantized weights"

Reader = Callable[[pickles.Tensor], Array]


def field_type(class_name: str, field: str, declared: Type) -> Type:
    """Before torch 1.6, layers declared their packed weights as tensors."""
    layer = (
        field == "_packed_params"
        and declared == types.TENSOR
        and _EARLY_LAYER.fullmatch(class_name)
    )
    if not layer:
        return declared
    return PACKED_TYPES[_LINEAR if layer[1] else _FILTERS[int(layer[2])]]


def grid_of(tensor: pickles.Quantized, read: Reader, path: str) -> tuple[Array, Array, int | None]:
    """The scales, the zero points and their axis."""
    scales, zeros, axis, shape = (
        tensor.scales,
        tensor.zero_points,
        tensor.axis,
        tensor.integers.shape,
    )
    if axis is None:
        if type(scales) is float and type(zeros) is int and abs(zeros) < 2**63:
            return np.array(scales), np.array(zeros, dtypes.INT64), None
    elif type(axis) is int and 0 <= axis < len(shape):
        vectors = [_vector(given, read) for given in (scales, zeros)]
        if all(vector.shape == (shape[axis],) and vector.dtype.kind in "if" for vector in vectors):
            in_floats = vectors[1].dtype.kind == "f"
            wanted = (dtypes.FLOAT32,) * 2 if in_floats else (dtypes.FLOAT64, dtypes.INT64)
            return vectors[0].astype(wanted[0]), vectors[1].astype(wanted[1]), axis
    raise FormatError(f"the scales or zero points of {path!r} do not fit the tensor")


def _vector(given: Any, read: Reader) -> Array:
    """Early versions of torch wrote lists."""
    if isinstance(given, pickles.Tensor):
        return read(given)
    is_list = isinstance(given, list) and all(type(item) in (int, float) for item in given)
    return np.array(given if is_list else None)


def as_tuple(instance: pickles.Instance, read: Reader, path: str) -> tuple[Any, ...]:
    """An object of a C++ class, with arrays and unpickled values as its items."""
    if instance.class_name not in PACKED_TYPES:
        name = instance.class_name.removeprefix(CUSTOM_PREFIX)
        raise UnsupportedError(f"a custom C++ class ({name})")
    try:
        with np.errstate(all="ignore"):
            items = _Packer(read, path).pack(instance.class_name, instance.state)
    except ProgramError as error:
        raise FormatError(f"the packed weights of {path!r} are damaged: {error}") from None
    stored = map_tensors(Quantized.stored, items, Quantized)
    return map_tensors(lambda x: x.owned().numpy(), stored)  # type: ignore[no-any-return]


class _Packer:
    def __init__(self, read: Reader, path: str) -> None:
        self.read, self.path = read, path

    def pack(self, name: str, state: Any) -> tuple[Any, ...]:
        rank = next((rank for rank, known in _FILTERS.items() if known == name), None)
        match state:
            case (pickles.Quantized() as weight, bias) if name == _LINEAR:
                return linear.pack(self.quantized(weight), self.optional(bias))
            case (pickles.Tensor() as halves, bias) if name == _LINEAR:
                return linear.pack_halves(Tensor(self.read(halves)), self.optional(bias))
            case ("quantized_fp16", _, _, _, [from_input, from_hidden]) if name == _CELL:
                return recurrent.pack_halves(from_input, from_hidden)
            case ("quantized_dynamic", _, _, [*flags], [*layers]) if (
                name == _CELL and len(layers) == 2
            ):
                return recurrent.pack(layers[0], layers[1], None, None, any(flags[:1]))
            case (1, [pickles.Quantized() as weight], _, _) if name == _TABLE:
                return self.table(weight)
            case ("2", [pickles.Tensor() as settings, weight], [*biases]) if rank:
                bias = next(iter(biases), None)
                return self.filters(rank, self.read(settings).tolist(), weight, bias)
            case (3, [*settings], [_, weight, bias]) if rank:
                return self.filters(rank, settings, weight, bias)
            case (weight, bias, [*stride], [*padding], [*dilation], groups) if rank:
                numbers = [*map(self.number, (*stride, *padding, *dilation))]
                settings = [rank, *numbers, *[0] * rank, self.number(groups), 0]
                return self.filters(rank, settings, weight, bias)
        raise UnsupportedError(_UNKNOWN)

    def optional(self, tensor: Any) -> Tensor | None:
        if not isinstance(tensor, pickles.Tensor | None):
            raise UnsupportedError(_UNKNOWN)
        return None if tensor is None else Tensor(self.read(tensor)).copy()

    def number(self, tensor: Any) -> Any:
        if (found := self.optional(tensor)) is None or found.size != 1:
            raise UnsupportedError(_UNKNOWN)
        return found.item()

    def quantized(self, tensor: Any) -> Quantized:
        if not isinstance(tensor, pickles.Quantized) or tensor.integers.storage.bits < 8:
            raise UnsupportedError(_UNKNOWN)
        scale, zero, axis = grid_of(tensor, self.read, self.path)
        return Quantized(Tensor(self.read(tensor.integers)), Tensor(scale), Tensor(zero), axis)

    def filters(self, rank: int, settings: Any, weight: Any, bias: Any) -> tuple[Any, ...]:
        fits = isinstance(settings, list) and len(settings) == 4 * rank + 3
        if not fits or any(type(number) is not int for number in settings):
            raise UnsupportedError(_UNKNOWN)
        stride, padding, dilation, extra = (
            settings[at : at + rank] for at in range(1, 4 * rank, rank)
        )
        groups, is_transposed = settings[-2], bool(settings[-1])
        lists = (stride, padding, *[extra] * is_transposed, dilation)
        operands = self.quantized(weight), self.optional(bias)
        return convolution.pack(rank, is_transposed, *operands, *lists, groups)

    def table(self, weight: pickles.Quantized) -> tuple[Any, ...]:
        if (bits := weight.integers.storage.bits) == 8:
            return embedding.pack(self.quantized(weight))
        scales, zeros, axis = grid_of(weight, self.read, self.path)
        shape = weight.integers.shape
        if len(shape) != 2 or axis != 0:
            raise UnsupportedError(_UNKNOWN)
        width = -(-shape[1] * bits // 8)
        data = self.read(pickles.Tensor(weight.integers.storage, 0, (shape[0], width), (width, 1)))
        return embedding.packed_table(Tensor(data), Tensor(scales), Tensor(zeros), bits)
