"""Bounds on what an archive may ask of us. Real models stay far below them."""

from itertools import islice

from verglas.errors import FormatError, UnsupportedError
from verglas.operators.types import Type

NESTING = 200
"""Levels of blocks, of brackets, or of objects and containers."""

TEXT_BYTES = 64 << 20
"""Source code and pickles together, decompressed."""

DATA_BYTES = 1 << 30
DATA_GROWTH = 20
"""Tensors and extra files may decompress to `DATA_BYTES` plus this many times the file's size."""

TYPE_PARTS = 10_000
"""Types within one type."""

STATE_VALUES = 1 << 16
"""Values in the state, beyond one for each byte of its pickles."""

RANK = 64
"""Dimensions of a tensor, which is numpy's limit."""


class Exceeded(UnsupportedError, FormatError):
    """Reading stops at a limit, so it stays open whether the file is valid."""


def check_type(type_: Type) -> Type:
    """Tuples of tuples can double in size with each line of code."""
    if any(islice(type_.parts(), TYPE_PARTS, None)):
        raise Exceeded(f"a type exceeds the limit of {TYPE_PARTS} parts")
    return type_
