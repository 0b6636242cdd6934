"""Textual IR with its weights inside, read and written without ever holding all their digits."""

from __future__ import annotations

import binascii
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp
from xdsl.ir import Attribute
from xdsl.printer import Printer

from verglas import writing
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import INLINE_BYTES, Dense, External
from verglas.errors import FormatError
from verglas.saved.weights import Weights, map_tensors

_START = re.compile(rb'(\xef\xbb\xbf)?\s*(//|[#!]\w|"?(builtin|script|func|ml_program)\.|module\b)')
# A quote within a string is escaped, so this cannot match a model's own text.
_LARGE_TENSOR = re.compile(
    rb'(dense<\w+\[[\d, ]*\](?: order \[[\d, ]*\])?) = "0x(?=[0-9a-fA-F]{%d})' % (2 * INLINE_BYTES)
)
_LONGEST_MATCH = 4 * INLINE_BYTES
_CHUNK_BYTES = 1 << 18
_WIDEST_ELEMENT = 16


def is_text(head: bytes) -> bool:
    return bool(_START.match(head))


@dataclass(frozen=True)
class _Alias:
    number: int

    def __str__(self) -> str:
        return f"#tensor{self.number}"


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        """To see whether a tensor is a splat, xDSL makes a Python number of every element."""
        data = attribute.data.data if isinstance(attribute, DenseIntOrFPElementsAttr) else b""
        head = data[:_CHUNK_BYTES]
        if len(head) < _CHUNK_BYTES or head[_WIDEST_ELEMENT:] == head[:-_WIDEST_ELEMENT]:
            return super().print_attribute(attribute)
        assert isinstance(attribute, DenseIntOrFPElementsAttr)
        self.print_string('dense<"0x')
        for start in range(0, len(data), _CHUNK_BYTES):
            self.print_string(data[start : start + _CHUNK_BYTES].hex().upper())
        self.print_string('"> : ')
        return self.print_attribute(attribute.type)


def write(ir: ModuleOp, stream: BinaryIO) -> None:
    """A large constant that several ops hold is written once, as an alias. Consumes the IR."""
    uses: Counter[Hashable] = Counter()
    aliases: dict[Hashable, _Alias] = {}
    printer = _Printer(writing.as_text(stream))

    def count(storage: str | None, tensor: Dense | External) -> object:
        if storage is None and isinstance(tensor, Dense) and tensor.array.nbytes > INLINE_BYTES:
            uses[tensor.key] += 1
        return tensor

    def share(storage: str | None, tensor: Dense | External) -> object:
        if storage is not None or isinstance(tensor, External) or uses[tensor.key] < 2:
            return tensor
        if tensor.key not in aliases:
            aliases[tensor.key] = _Alias(len(aliases))
            printer.print_string(f"{aliases[tensor.key]} = ")
            printer.print_attribute(LiteralAttr(tensor))
            printer.print_string("\n")
        return aliases[tensor.key]

    map_tensors(ir, count)
    map_tensors(ir, share)
    printer.print_op(ir)
    printer.print_string("\n")


def read(stream: BinaryIO, name: str) -> tuple[bytes, Weights]:
    """The text, with a name in place of each large tensor's digits, and those tensors."""
    kept, pending, line, counted = bytearray(), b"", 1, 0
    weights: Weights = {}
    while True:
        if found := _LARGE_TENSOR.search(pending):
            kept += pending[: found.end(1)]
            line, counted = line + kept.count(b"\n", counted), len(kept)
            try:
                data, pending = _decode(pending[found.end() :], stream)
            except (binascii.Error, EOFError):
                raise FormatError(
                    f"{name}:{line}: a tensor's elements are cut short or not hexadecimal"
                ) from None
            key = f"#{len(weights)} on line {line}"
            weights[key] = np.frombuffer(data, np.uint8)
            kept += f' from "{key}"'.encode()
        elif chunk := stream.read(_CHUNK_BYTES):
            kept += pending[:-_LONGEST_MATCH]
            pending = pending[-_LONGEST_MATCH:] + chunk
        else:
            return bytes(kept + pending), weights


def _decode(digits: bytes, stream: BinaryIO) -> tuple[bytearray, bytes]:
    """The bytes up to the closing quote, and what has been read beyond it."""
    data = bytearray()
    while (end := digits.find(b'"')) < 0:
        even = len(digits) & ~1
        data += binascii.unhexlify(digits[:even])
        if not (chunk := stream.read(_CHUNK_BYTES)):
            raise EOFError
        digits = digits[even:] + chunk
    data += binascii.unhexlify(digits[:end])
    return data, digits[end + 1 :]
