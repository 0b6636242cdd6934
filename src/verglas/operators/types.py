"""TorchScript's static types."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple


class Type(NamedTuple):
    kind: str
    args: tuple[Type, ...] = ()
    name: str = ""
    """Of a class, an interface or a schema's type variable."""

    def __str__(self) -> str:
        if self.kind == "union" and len(self.args) == 2 and NONE in self.args:
            return f"optional<{without_none(self)}>"
        if self.kind in ("list", "dict", "tuple", "union"):
            return f"{self.kind}<{', '.join(map(str, self.args))}>"
        return self.name or self.kind

    def parts(self) -> Iterator[Type]:
        """This type and every type nested in it."""
        yield self
        for arg in self.args:
            yield from arg.parts()

    @property
    def members(self) -> tuple[Type, ...]:
        return self.args if self.kind == "union" else (self,)


TENSOR = Type("tensor")
BOOL = Type("bool")
INT = Type("int")
FLOAT = Type("float")
COMPLEX = Type("complex")
NUMBER = Type("number")
STR = Type("str")
DEVICE = Type("device")
NONE = Type("none")
ANY = Type("any")
NEVER = Type("never")
"""The type of a value that is never computed, because what comes before it raises."""

ATOMS = {
    t.kind: t for t in (TENSOR, BOOL, INT, FLOAT, COMPLEX, NUMBER, STR, DEVICE, NONE, ANY, NEVER)
}

Implements = Callable[[str, str], bool]
"""Whether the class or interface named first offers the interface named second."""


def list_of(element: Type) -> Type:
    return Type("list", (element,))


def dict_of(key: Type, value: Type) -> Type:
    return Type("dict", (key, value))


def tuple_of(*items: Type) -> Type:
    return Type("tuple", items)


def object_of(class_name: str) -> Type:
    return Type("object", name=class_name)


def interface_of(name: str) -> Type:
    return Type("interface", name=name)


def union_of(*options: Type) -> Type:
    members = sorted({member for option in options for member in option.members} - {NEVER})
    if ANY in members:
        return ANY
    return Type("union", tuple(members)) if len(members) > 1 else (*members, NEVER)[0]


def optional(inner: Type) -> Type:
    return union_of(inner, NONE)


def without_none(type_: Type) -> Type:
    return union_of(*(member for member in type_.members if member != NONE))


@cache
def is_mutable(type_: Type) -> bool:
    """Whether a value of this type can be written to, or hold something that can."""
    kinds = ("tensor", "list", "dict", "object", "interface", "any")
    return any(part.kind in kinds for part in type_.parts())


@cache
def holds_tensors(type_: Type) -> bool:
    return TENSOR in type_.parts()


@cache
def may_hold_tensors(type_: Type) -> bool:
    """Also where the type does not say so, as inside an object."""
    return any(part.kind in ("tensor", "any", "object", "interface") for part in type_.parts())


def is_subtype(sub: Type, sup: Type, implements: Implements = lambda *_: True) -> bool:
    if sub in (sup, NEVER) or sup == ANY:
        return True
    if sub.kind == "union":
        return all(is_subtype(member, sup, implements) for member in sub.args)
    match sup.kind:
        case "union":
            return any(is_subtype(sub, member, implements) for member in sup.args)
        case "number":
            return sub in (INT, FLOAT, COMPLEX)
        case "tuple":
            return (sub.kind, len(sub.args)) == ("tuple", len(sup.args)) and all(
                is_subtype(a, b, implements) for a, b in zip(sub.args, sup.args, strict=True)
            )
        case "interface":
            return sub.kind in ("object", "interface") and implements(sub.name, sup.name)
    return False
