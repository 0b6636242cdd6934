"""The safetensors container, on a stream: the length of a JSON header, the header, the tensors.

Its own library takes a path, which it opens again and replaces through a temporary file, or else
takes bytes, which would hold the weights twice.
"""

from __future__ import annotations

import io
import json
from typing import BinaryIO

import numpy as np

from verglas.errors import FormatError
from verglas.operators import dtypes
from verglas.operators.dtypes import Array
from verglas.saved.weights import Weights, bytes_of

METADATA = "__metadata__"
_LENGTH_BYTES = 8
_CHUNK_BYTES = 1 << 18


def is_container(head: bytes) -> bool:
    return head[4:9] == b"\0\0\0\0{"


def write(metadata: dict[str, str], tensors: Weights, stream: BinaryIO) -> None:
    # Wide elements first, so that each tensor is aligned for readers that map the file.
    ordered = sorted(tensors.items(), key=lambda entry: -entry[1].itemsize)
    header: dict[str, object] = {METADATA: metadata}
    end = 0
    for name, array in ordered:
        start, end = end, end + array.nbytes
        header[name] = {**_description(array), "data_offsets": [start, end]}
    encoded = json.dumps(header, separators=(",", ":")).encode()
    encoded += b" " * (-len(encoded) % _LENGTH_BYTES)
    stream.write(len(encoded).to_bytes(_LENGTH_BYTES, "little") + encoded)
    for _, array in ordered:
        stream.write(bytes_of(array).data)


def _description(array: Array) -> dict[str, object]:
    dtype, shape = array.dtype, array.shape
    if dtypes.is_complex(dtype):
        dtype, shape = array.real.dtype, (*shape, 2)
    if dtype == dtypes.BOOL:
        return {"dtype": "BOOL", "shape": shape}
    kind = "BF" if dtypes.is_bfloat16(dtype) else dtype.kind.upper()
    return {"dtype": f"{kind}{8 * dtype.itemsize}", "shape": shape}


def read(stream: BinaryIO, name: str) -> tuple[dict[str, str], Weights]:
    """The metadata, and each tensor's bytes in memory of their own."""
    start = stream.tell()
    left = stream.seek(0, io.SEEK_END) - start
    stream.seek(start)

    def take(count: int) -> Array:
        nonlocal left
        if not 0 <= count <= left:
            raise ValueError("it ends early")
        left -= count
        data, filled = np.empty(count, np.uint8), 0
        while chunk := stream.read(min(count - filled, _CHUNK_BYTES)):
            data.data[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
        if filled < count:
            raise ValueError("it ends early")
        return data

    try:
        length = int.from_bytes(take(_LENGTH_BYTES).tobytes(), "little")
        header = json.loads(take(length).tobytes())
        metadata = {key: str(value) for key, value in (header.pop(METADATA, None) or {}).items()}
        tensors, position = {}, 0
        for (first, end), key in sorted((e["data_offsets"], key) for key, e in header.items()):
            if first != position:
                raise ValueError(f"the tensor {key!r} does not follow the one before")
            tensors[key], position = take(end - first), end
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise FormatError(f"{name} is truncated or damaged: {error}") from None
    return metadata, tensors
