"""Finds symbols and members by name in constant time. xDSL's own lookup is a linear scan."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation
from xdsl.utils.exceptions import VerifyException

from verglas.errors import suggestion

Op = TypeVar("Op", bound=Operation)


@lru_cache(maxsize=4096)
def name_attr(name: str) -> StringAttr:
    """Thousands of objects repeat a few member names, and attributes are slow to make."""
    return StringAttr(name)


def _name(op: Operation, key: str) -> str | None:
    name = op.properties.get(key)
    return name.data if type(name) is StringAttr else None


def _find(block: Block, key: str, name: str, kind: type[Operation]) -> Any:
    # The index is only a cache: a hit is checked against the block, and a miss rebuilds it.
    indices: dict[type, dict[str | None, Operation]] = vars(block).setdefault("indices", {})
    found = indices.get(kind, {}).get(name)
    if found is None or found.parent is not block or _name(found, key) != name:
        indices[kind] = {_name(op, key): op for op in block.ops if isinstance(op, kind)}
        found = indices[kind].get(name)
    return found


def program_of(op: Operation) -> ModuleOp:
    inner: Operation | None = op
    while type(inner) is not ModuleOp:
        if inner is None:
            raise VerifyException(f"{op.name} is not in a module")
        inner = inner.parent_op()
    return inner


def find_symbol(anchor: Operation, name: str) -> Operation | None:
    found: Operation | None = _find(program_of(anchor).body.block, "sym_name", name, Operation)
    return found


def symbol(anchor: Operation, name: str, kind: type[Op]) -> Op:
    found = find_symbol(anchor, name)
    if not isinstance(found, kind):
        raise VerifyException(f"@{name} is not a {kind.name} of this module")
    return found


def find_member(scope: Operation, name: str, kind: type[Op]) -> Op | None:
    found: Op | None = _find(scope.regions[0].block, "name", name, kind)
    return found


def member(scope: Operation, name: str, kind: type[Op]) -> Op:
    found = find_member(scope, name, kind)
    if found is None:
        what = kind.name.removeprefix("script.")
        known = (_name(op, "name") or "" for op in scope.regions[0].ops if isinstance(op, kind))
        hint = suggestion(name, known)
        raise VerifyException(f'@{_name(scope, "sym_name")} has no {what} "{name}"{hint}')
    return found


class SymbolNames:
    """Hands out names that no symbol has yet."""

    def __init__(self, program: ModuleOp | None = None) -> None:
        self.taken = {_name(op, "sym_name") for op in program.ops} if program else set()
        self.next_suffix: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self.next_suffix[stem] = self.next_suffix.get(stem, 0) + 1
            name = f"{stem}_{self.next_suffix[stem]}"
        self.taken.add(name)
        return name
