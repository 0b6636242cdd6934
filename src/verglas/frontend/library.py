"""Operators that are written in TorchScript, because they call methods or compare identities.

Each is compiled once for the types of its operands, so analyses and passes see ordinary code. A
dict whose keys are tensors is a list of pairs, since an array cannot be the key of a Python dict.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from xdsl.ir import Block

from verglas.frontend.definitions import Function, Parameter, Source, as_pairs, has_tensor_keys
from verglas.frontend.emitter import NONE, Item, Value, display, known
from verglas.frontend.operator_calls import Arguments, call_operator
from verglas.frontend.parser import parse_file
from verglas.operators import types
from verglas.operators.types import Type

if TYPE_CHECKING:
    from verglas.frontend.expressions import Expressions

_TEXT = """\
def position(pairs, key):
  at = 0
  while library.differs_at(pairs, at, key):
    at = torch.add(at, 1)
  return at
def differs_at(pairs, at, key):
  differs = False
  if torch.lt(at, torch.len(pairs)):
    differs = torch.__isnot__(pairs[at][0], key)
  return differs
def __contains__(pairs, key):
  return torch.lt(library.position(pairs, key), torch.len(pairs))
def __getitem__(pairs, key):
  if torch.__not__(library.__contains__(pairs, key)):
    ops.prim.RaiseException("the tensor is not a key of the dict", "KeyError")
  return pairs[library.position(pairs, key)][1]
def _set_item(pairs, key, value):
  if library.__contains__(pairs, key):
    torch._set_item(pairs, library.position(pairs, key), (key, value))
  else:
    torch.append(pairs, (key, value))
def get(pairs, key, default):
  if library.__contains__(pairs, key):
    default = library.__getitem__(pairs, key)
  return default
def setdefault(pairs, key, default):
  value = library.get(pairs, key, default)
  library._set_item(pairs, key, value)
  return value
def pop(pairs, key):
  value = library.__getitem__(pairs, key)
  torch.Delete(pairs, library.position(pairs, key))
  return value
def pop_or(pairs, key, default):
  if library.__contains__(pairs, key):
    default = library.pop(pairs, key)
  return default
def update(pairs, others):
  for i in range(torch.len(others)):
    library._set_item(pairs, others[i][0], others[i][1])
def keys(pairs, found):
  for i in range(torch.len(pairs)):
    torch.append(found, pairs[i][0])
  return found
def values(pairs, found):
  for i in range(torch.len(pairs)):
    torch.append(found, pairs[i][1])
  return found
def sort(items, reverse):
  count = torch.len(items)
  width = 1
  while torch.lt(width, count):
    runs = torch.copy(items)
    for k in range(torch.__range_length(0, count, torch.mul(width, 2))):
      start = torch.mul(k, torch.mul(width, 2))
      middle = ops.prim.min(torch.add(start, width), count)
      end = ops.prim.min(torch.add(middle, width), count)
      left, right = start, middle
      for i in range(torch.sub(end, start)):
        takes_right = torch.ge(left, middle)
        if torch.__and__(torch.lt(left, middle), torch.lt(right, end)):
          if reverse:
            takes_right = library.precedes(runs[left], runs[right])
          else:
            takes_right = library.precedes(runs[right], runs[left])
        if takes_right:
          item, right = runs[right], torch.add(right, 1)
        else:
          item, left = runs[left], torch.add(left, 1)
        torch._set_item(items, torch.add(start, i), item)
    width = torch.mul(width, 2)
"""
_SOURCE = Source("<library>", _TEXT.split("\n"))
_AS_FOR_LISTS = {"len": "len", "clear": "clear", "items": "copy", "copy": "copy", "dict": "copy"}


@cache
def _nodes() -> dict[str, ast.FunctionDef]:
    parsed = parse_file(*_SOURCE)
    return {node.name: node for node in parsed if isinstance(node, ast.FunctionDef)}


def _result_type(name: str, given: Sequence[Type]) -> Type:
    match name:
        case "position":
            return types.INT
        case "differs_at" | "__contains__":
            return types.BOOL
        case "__getitem__" | "pop":
            return given[0].args[0].args[1]
        case "get" | "setdefault" | "pop_or" | "keys" | "values":
            return given[-1]
    return types.NONE


def is_inside(source: Source) -> bool:
    return source is _SOURCE


def call(emitter: Expressions, name: str, items: Sequence[Item]) -> Item:
    """A function of the text above."""
    if name == "precedes":
        return _precedes(emitter, *items)
    definitions, given = emitter.definitions, tuple(item.type for item in items)
    if (name, given) not in definitions.instances:
        node = _nodes()[name]
        pairs = zip(node.args.kwonlyargs, given, strict=True)
        parameters = [Parameter(declared.arg, type_, None) for declared, type_ in pairs]
        symbol = definitions.names.fresh(f"library.{name}")
        function = Function(symbol, _SOURCE, node, parameters, _result_type(name, given))
        definitions.instances[name, given] = function
        definitions.pending.append(function)
    return emitter.call_function(definitions.instances[name, given], Arguments([*items], {}))


def call_any_operator(emitter: Expressions, name: str, arguments: Arguments) -> Item:
    """An operator of this library if the operands ask for one, and otherwise one of the table."""
    first, *rest = arguments.items or [NONE]
    short = name.removeprefix("aten::")
    if any(item.type == types.NEVER for item in rest):
        return call_operator(emitter, name, arguments)
    if has_tensor_keys(first.type):
        if (result := _on_pairs(emitter, short, emitter.value(first), rest)) is not None:
            return result
    elif short == "dict" and first.type.kind == "list":
        if has_tensor_keys(type_ := Type("dict", first.type.args[0].args)):
            return from_pairs(emitter, first, type_)
    elif short in ("sort", "sorted") and first.type.kind == "list":
        if any(part.kind == "object" for part in first.type.parts()):
            items = emitter.operator("aten::copy", [first]) if short == "sorted" else first
            call(emitter, "sort", [items, *(rest or [known(False)])][:2])
            return items if short == "sorted" else NONE
    return call_operator(emitter, name, arguments)


def from_pairs(emitter: Expressions, pairs: Item, type_: Type) -> Value:
    """A dict with tensor keys. A later pair replaces an earlier one with its key."""
    made = _empty(emitter, as_pairs(type_))
    call(emitter, "update", [made, emitter.retyped(pairs, as_pairs(type_))])
    return Value(made.ssa, type_)


def _empty(emitter: Expressions, type_: Type) -> Value:
    return Value(emitter.ssa(display("list", []), type_), type_)


def _on_pairs(emitter: Expressions, name: str, entries: Value, rest: list[Item]) -> Item | None:
    pairs, (key, value) = Value(entries.ssa, as_pairs(entries.type)), entries.type.args
    match name, rest:
        case _, [] if name in _AS_FOR_LISTS:
            result = emitter.operator(f"aten::{_AS_FOR_LISTS[name]}", [pairs])
            return Value(emitter.ssa(result), entries.type) if name in ("copy", "dict") else result
        case "popitem", []:
            return emitter.operator("aten::pop", [pairs, known(0)])
        case "keys" | "values", []:
            found = _empty(emitter, types.list_of(key if name == "keys" else value))
            return call(emitter, name, [pairs, found])
        case "update", [other] if other.type == entries.type:
            return call(emitter, name, [pairs, Value(emitter.ssa(other), pairs.type)])
        case "get", [wanted]:
            return call(
                emitter, name, [pairs, wanted, emitter.retyped(NONE, types.optional(value))]
            )
        case "__contains__" | "__getitem__" | "pop" | "Delete", [wanted]:
            return call(emitter, "pop" if name == "Delete" else name, [pairs, wanted])
        case "_set_item" | "get" | "setdefault" | "pop", [wanted, item]:
            operands = [pairs, wanted, emitter.retyped(item, value)]
            return call(emitter, "pop_or" if name == "pop" else name, operands)
    return None


def _precedes(emitter: Expressions, a: Item, b: Item) -> Item:
    """The order of torch's sort. In tuples it looks past an object only if both have that one."""
    if a.type.kind == "tuple":
        count = len(a.type.args)
        return _in_turn(
            emitter, [*zip(emitter.unpack(a, count), emitter.unpack(b, count), strict=True)]
        )
    if a.type.kind != "object":
        return emitter.conversion(emitter.operator("aten::lt", [a, b]), types.BOOL)
    test = emitter.ssa(_equal(emitter, a, b), types.BOOL)
    with emitter.inside(Block()) as different:
        is_less = emitter.call_method(a, "__lt__", Arguments([b], {}))
    return emitter.branch(test, [(Block(), [known(False)]), (different, [is_less])])[0]


def _in_turn(emitter: Expressions, pairs: Sequence[tuple[Item, Item]]) -> Item:
    if len(pairs) < 2:
        return _precedes(emitter, *pairs[0]) if pairs else known(False)
    test = emitter.ssa(_equal(emitter, *pairs[0]), types.BOOL)
    with emitter.inside(Block()) as equal:
        by_the_rest = _in_turn(emitter, pairs[1:])
    with emitter.inside(Block()) as different:
        by_the_first = _precedes(emitter, *pairs[0])
    return emitter.branch(test, [(equal, [by_the_rest]), (different, [by_the_first])])[0]


def _equal(emitter: Expressions, a: Item, b: Item) -> Item:
    if a.type.kind != "tuple":
        name = "aten::__is__" if a.type.kind == "object" else "aten::eq"
        return emitter.conversion(call_operator(emitter, name, Arguments([a, b], {})), types.BOOL)
    equal: Item = known(True)
    for pair in zip(*(emitter.unpack(x, len(x.type.args)) for x in (a, b)), strict=True):
        equal = emitter.operator("aten::__and__", [equal, _equal(emitter, *pair)])
    return equal
