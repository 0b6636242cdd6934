"""Dictionaries. One with tensors as keys is a list of pairs: see `frontend/library.py`."""

from __future__ import annotations

import operator as python
from typing import Any

from verglas.errors import require
from verglas.operators.table import operator

Dict = dict[Any, Any]


def _keyed(*schemas: str) -> list[str]:
    """The schemas with each type of key in the place of `K`."""
    keys = ("str", "int", "bool", "float", "complex")
    return [schema.replace("K", key) for schema in schemas for key in keys]


operator(*_keyed("len(Dict(K, t) self) -> int"))(len)
operator(*_keyed("__getitem__(Dict(K, t) self, K key) -> t"))(python.getitem)
operator(*_keyed("__contains__(Dict(K, t) dict, K key) -> bool"))(python.contains)
operator(*_keyed("_set_item(Dict(K, t)(a!) l, K idx, t v) -> ()"))(python.setitem)
operator(*_keyed("Delete(Dict(K, t)(a!) self, K key) -> ()"))(python.delitem)
operator(*_keyed("clear(Dict(K, t)(a!) self) -> ()"))(dict.clear)
operator(*_keyed("update(Dict(K, t)(a!) self, Dict(K, t) to_add) -> ()"))(dict.update)
operator(*_keyed("setdefault(Dict(K, t)(a!) self, K key, t default_value) -> t"))(dict.setdefault)
operator(*_keyed("keys(Dict(K, t) self) -> K[]"))(list)
operator(
    *_keyed(
        "get(Dict(K, t) self, K key) -> t?",
        "get(Dict(K, t) self, K key, t default_value) -> t",
    )
)(dict.get)
operator(
    *_keyed(
        "pop(Dict(K, t)(a!) self, K key) -> t",
        "pop(Dict(K, t)(a!) self, K key, t default_value) -> t",
    )
)(dict.pop)
operator(
    "dict() -> Dict(str, Tensor)",
    *_keyed(
        "dict((K, t)[] inputs) -> Dict(K, t)",
        "dict(Dict(K, t) self) -> Dict(K, t)",
        "copy(Dict(K, t) self) -> Dict(K, t)",
    ),
)(dict)


@operator(*_keyed("values(Dict(K, t) self) -> t[]"))
def values(entries: Dict) -> list[Any]:
    return list(entries.values())


@operator(*_keyed("items(Dict(K, t) self) -> ((K, t)[])"))
def items(entries: Dict) -> list[tuple[Any, Any]]:
    return list(entries.items())


@operator(*_keyed("popitem(Dict(K, t)(a!) self) -> ((K, t))"))
def pop_item(entries: Dict) -> tuple[Any, Any]:
    """Removes the oldest entry, where Python removes the newest."""
    require(entries, "popitem(): dictionary is empty")
    key = next(iter(entries))
    return key, entries.pop(key)
