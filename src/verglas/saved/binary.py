"""The binary kind of save: a safetensors file of the weights, with the IR as one more tensor."""

from __future__ import annotations

import zlib
from typing import BinaryIO

import numpy as np

from verglas.errors import FormatError
from verglas.saved import container
from verglas.saved.weights import Weights, bytes_of

VERSION, _CHECKSUM = "verglas.format", "verglas.crc32"
_IR = "ir"
_PREFIX = "tensors."
"""It keeps a model's names apart from ours and from the container's."""


def write(text: str, weights: Weights, version: int, stream: BinaryIO) -> None:
    tensors = {_PREFIX + name: array for name, array in weights.items()}
    tensors[_IR] = np.frombuffer(text.encode(), np.uint8)
    container.write({VERSION: str(version), _CHECKSUM: _checksum(tensors)}, tensors, stream)


def split(metadata: dict[str, str], tensors: Weights, name: str) -> tuple[bytes, Weights]:
    """The text and the weights."""
    if VERSION not in metadata or _IR not in tensors:
        raise FormatError(
            f"{name} is a safetensors file of weights with no code; "
            "give a TorchScript archive, or a file that Module.save wrote"
        )
    if metadata.get(_CHECKSUM) != _checksum(tensors):
        raise FormatError(f"{name} fails its checksum: the file is damaged")
    named = (key for key in tensors if key.startswith(_PREFIX))
    return tensors[_IR].tobytes(), {key.removeprefix(_PREFIX): tensors[key] for key in named}


def _checksum(tensors: Weights) -> str:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(name.encode(errors="surrogatepass"), checksum)
        checksum = zlib.crc32(bytes_of(tensors[name]).data, checksum)
    return f"{checksum:08x}"
