"""Dynamically quantized weights, which torch keeps in C++ objects and we keep in tuples."""

from __future__ import annotations

from verglas.operators.types import Type

PACKED_TYPES: dict[str, Type] = {}
