"""Lists. Elements have a type variable, so tensors among them arrive as they are stored."""

from __future__ import annotations

import operator as python
from collections.abc import Callable, Iterator
from functools import cmp_to_key
from typing import Any

import numpy as np

from verglas.errors import ProgramError, require
from verglas.operators import primitives as p
from verglas.operators.aten.language import numbers
from verglas.operators.aten.language.encoding import encoded
from verglas.operators.symbolic import Flag, Symbolic
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor

List = list[Any]

operator("len(t[] a) -> int")(len)
operator("list(t[] l) -> t[]", "copy(t[] self) -> t[]", "Size(int[] sizes) -> int[]")(list)
operator("add(t[] a, t[] b) -> t[]")(python.add)
operator("add_(t[](a!) self, t[] b) -> t[](a!)")(python.iadd)
operator("mul(t[] l, int n) -> t[]", "mul(int n, t[] l) -> t[]")(python.mul)
operator("mul_(t[](a!) l, int n) -> t[](a!)")(python.imul)
operator("extend(t[](a!) self, t[] other) -> ()")(list.extend)
operator("insert(t[](a!) self, int idx, t el) -> ()")(list.insert)
operator("clear(t[](a!) self) -> ()")(list.clear)
operator("reverse(t[](a!) self) -> ()")(list.reverse)
operator("pop(t[](a!) self, int idx=-1) -> t")(list.pop)
operator("Delete(t[](a!) self, int idx) -> ()")(python.delitem)
operator("__getitem__(t[] list, int idx) -> t", "select(t[] list, int idx) -> t")(python.getitem)
operator(*(f"all({t}[] self) -> bool" for t in ("int", "float", "bool")))(all)
operator(*(f"any({t}[] self) -> bool" for t in ("int", "float", "bool", "str")))(any)


@operator("append(t[](a!) self, t el) -> t[](a!)")
def append(items: List, item: Any) -> List:
    items.append(item)
    return items


@operator("_set_item(t[](a!) l, int idx, t el) -> t[](a!)")
def set_item(items: List, index: int, item: Any) -> List:
    items[index] = item
    return items


@operator("slice(t[] l, int? start=None, int? end=None, int step=1) -> t[]")
def sliced(items: Any, start: int | None, end: int | None, step: int) -> Any:
    return items[slice_bound(start) : slice_bound(end) : step]


def slice_bound(bound: int | None) -> int | None:
    """Older writers spell a missing bound as the greatest int, whatever the direction."""
    return None if bound == 2**63 - 1 else bound


@operator("prim::rangelist(int n) -> int[]")
def range_list(n: int) -> list[int]:
    return list(range(n))


@operator("_infer_size(int[] a, int[] b) -> int[]", "broadcast_shapes(int[] a, int[] b) -> int[]")
def broadcast_shapes(a: list[int], b: list[int]) -> list[int]:
    return list(p.broadcast_shapes(tuple(a), tuple(b)))


@operator("_unwrap_optional(t? optional) -> t", "prim::unchecked_unwrap_optional(t? optional) -> t")
def unwrap_optional(value: Any) -> Any:
    require(value is not None, "Unwrapping null optional")
    return value


def _holds(relation: Callable[[Any, Any], Any], a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):
        a = Tensor(a)
    if isinstance(b, np.ndarray):
        b = Tensor(b)
    return bool(relation(a, b))


def _positions(items: List, wanted: Any) -> Iterator[int]:
    # Not `list.index`, for which a NaN equals itself.
    return (i for i, item in enumerate(items) if _holds(python.eq, item, wanted))


@operator("eq(t[] a, t[] b) -> bool")
def equal(a: List, b: List) -> bool:
    return len(a) == len(b) and all(_holds(python.eq, x, y) for x, y in zip(a, b, strict=True))


@operator("ne(t[] a, t[] b) -> bool")
def unequal(a: List, b: List) -> bool:
    return not equal(a, b)


@operator("__contains__(t[] l, t item) -> bool")
def contains(items: List, item: Any) -> bool:
    return next(_positions(items, item), None) is not None


@operator("count(t[] self, t el) -> int")
def count(items: List, item: Any) -> int:
    return len(list(_positions(items, item)))


@operator("index(t[] self, t el) -> int")
def index(items: List, item: Any) -> int:
    for position in _positions(items, item):
        return position
    raise ProgramError("the value is not in the list")


@operator("remove(t[](a!) self, t el) -> ()")
def remove(items: List, item: Any) -> None:
    del items[index(items, item)]


def _compare(a: Any, b: Any) -> int:
    if isinstance(a, tuple):
        return next(filter(None, map(_compare, a, b)), 0)
    is_ordered = isinstance(a, str | np.ndarray | Tensor | Symbolic | Flag) or hasattr(
        a, "__float__"
    )
    require(is_ordered, "only tensors, numbers, strings and tuples of those can be sorted")
    a, b = encoded(a), encoded(b)
    return _holds(python.lt, b, a) - _holds(python.lt, a, b)


@operator("sort(t[](a!) self, bool reverse=False) -> ()")
def sort(items: List, reverse: bool) -> None:
    plain = items and isinstance(items[0], int | float | str)
    items.sort(key=encoded if plain else cmp_to_key(_compare), reverse=reverse)


@operator("sorted(t[] self) -> t[]")
def sorted_copy(items: List) -> List:
    items = list(items)
    sort(items, False)
    return items


for _name, _choose in (("prim::min", min), ("prim::max", max)):
    for _type in ("int", "float", "bool"):
        operator(f"{_name}({_type}[] self) -> {_type}")(_choose)
        operator(f"{_name}({_type}[] l, {_type}[] r) -> {_type}[]")(
            lambda a, b, choose=_choose: list(choose(a, b))
        )


@operator("sum(int[] self) -> int", "sum(bool[] self) -> int")
def sum_ints(items: list[int]) -> int:
    """TorchScript adds them in 32 bits."""
    total = sum(items)
    return total if -(2**31) <= total < 2**31 else (total + 2**31) % 2**32 - 2**31


@operator("sum(float[] self) -> float")
def sum_floats(items: list[float]) -> float:
    """TorchScript keeps the total in a float32."""
    total = 0.0
    for item in items:
        total = numbers.as_in_c(np.float32, total + item)
    return total


operator("sum(complex[] self) -> complex")(lambda items: sum(items, 0j))
