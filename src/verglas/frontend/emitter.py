"""What an expression stands for, and how it becomes an SSA value of the type that its user wants.

Literals stay as they are until they are used, so that each is made once, with the right type.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from itertools import cycle
from typing import Any, TypeVar

from xdsl.dialects import scf
from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.script import UNKNOWN
from verglas.dialects.types import ir_type
from verglas.errors import FormatError
from verglas.frontend import limits
from verglas.frontend.definitions import erased, has_tensor_keys
from verglas.frontend.state import State
from verglas.operators import dtypes, table, types
from verglas.operators.types import Type

Op = TypeVar("Op", bound=Operation)


@dataclass(eq=False, slots=True)
class Value:
    ssa: SSAValue
    type: Type
    settings: dict[str, object] | None = None
    """For an autocast manager that this function made, the literals that it was given."""


@dataclass(frozen=True, slots=True)
class Known:
    """A literal, or a placeholder if that is `UNKNOWN`."""

    literal: Any
    type: Type


@dataclass(frozen=True, slots=True)
class Display:
    """A tuple, list or dict that is not yet made. A dict's keys and values alternate."""

    items: Sequence[Item]
    type: Type


Item = Value | Known | Display

NONE = Known(None, types.NONE)
UNREACHED = Known(UNKNOWN, types.NEVER)
"""What follows from an unsupported op."""

_DISPLAYS: dict[str, Any] = {"tuple": script.TupleOp, "list": script.ListOp, "dict": script.DictOp}
_CONVERSIONS = {
    types.BOOL: "aten::Bool",
    types.INT: "aten::Int",
    types.FLOAT: "aten::Float",
    types.COMPLEX: "aten::Complex",
    types.NUMBER: "aten::ScalarImplicit",
}
_IMPLICIT = {types.INT: "aten::IntImplicit", types.FLOAT: "aten::FloatImplicit"}
"""Unlike `int(x)`, these want a 0-d tensor."""
_OUT_OF_SCOPE = {
    "sparse tensors": re.compile("sparse|coalesce"),
}


def known(literal: Any) -> Known:
    return NONE if literal is None else Known(literal, types.ATOMS[type(literal).__name__])


@cache
def lowered(type_: Type) -> Attribute:
    return ir_type(erased(type_))


def unify(first: Type, second: Type) -> Type:
    """The type of a variable that has either."""
    if types.is_subtype(first, second):
        return second
    if types.is_subtype(second, first):
        return first
    if first.kind == second.kind == "tuple" and len(first.args) == len(second.args):
        return types.tuple_of(*map(unify, first.args, second.args))
    return types.union_of(first, second)


def display(kind: str, items: Sequence[Item]) -> Item:
    """A container with the type that TorchScript infers from its items."""
    given = [item.type for item in items]
    if types.NEVER in given:
        return UNREACHED
    if kind == "tuple":
        type_ = types.tuple_of(*given)
    elif kind == "list":
        type_ = types.list_of(reduce(unify, given or [types.TENSOR]))
    else:
        given = given or [types.STR, types.TENSOR]
        type_ = types.dict_of(reduce(unify, given[::2]), reduce(unify, given[1::2]))
    if any(arg.args for arg in type_.args):
        limits.check_type(type_)
    return Display(items, type_)


def literal(item: Item) -> Any:
    """The literal that an item spells out, or `UNKNOWN`."""
    if not isinstance(item, Display):
        return item.literal if isinstance(item, Known) else UNKNOWN
    parts = [literal(part) for part in item.items]
    if any(part is UNKNOWN for part in parts):
        return UNKNOWN
    if item.type.kind != "dict":
        return tuple(parts) if item.type.kind == "tuple" else parts
    has_plain_keys = all(isinstance(key, Known) for key in item.items[::2])
    return dict(zip(parts[::2], parts[1::2], strict=True)) if has_plain_keys else UNKNOWN


class Emitter:
    def __init__(self, state: State) -> None:
        self.state = state
        self.autocast: int | None = None
        """Under autocast for the CPU, the code of its dtype."""
        self.block = Block()
        self.location: LocationAttr = UnknownLoc()
        self.place = "the archive"

    def error(self, message: str) -> FormatError:
        return FormatError(f"{self.place}: {message}")

    def emit(self, op: Op) -> Op:
        op.location = self.location
        self.block.add_op(op)
        return op

    def result(self, op: Operation, type_: Type) -> Value:
        return Value(self.emit(op).results[0], type_)

    def unsupported(self, what: str) -> Item:
        self.emit(script.UnsupportedOp.of(what))
        return UNREACHED

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer = self.block, self.location, self.place
        self.block = block
        yield block
        self.block, self.location, self.place = outer

    def value(self, item: Item) -> Value:
        return item if isinstance(item, Value) else Value(self.ssa(item), item.type)

    def ssa(self, item: Item, wanted: Type | None = None) -> SSAValue:
        """The item as a value of exactly the wanted type, which is by default its own."""
        wanted = wanted or item.type
        item, target = self.converted(item, wanted), erased(wanted)
        if isinstance(item, Known):
            if item.literal is UNKNOWN:
                return self.emit(script.UndefinedOp.of((), target)).results[0]
            return self.emit(script.ConstantOp.of(item.literal, target)).results[0]
        if isinstance(item, Display):
            parts = list(map(self.ssa, item.items, cycle(item.type.args)))
            item = self.result(_DISPLAYS[item.type.kind].of(parts, erased(item.type)), item.type)
        if item.type == wanted or erased(item.type) == target:
            return item.ssa
        return self.emit(script.CastOp.of([item.ssa], target)).results[0]

    def converted(self, item: Item, wanted: Type) -> Item:
        """The item with a subtype of the wanted type, by TorchScript's implicit conversions."""
        if item.type == wanted:
            return item
        if wanted == types.NEVER or (isinstance(item, Known) and item.literal is UNKNOWN):
            return UNREACHED
        if types.ANY in wanted.parts() and any(map(has_tensor_keys, item.type.parts())):
            return self.unsupported("a dict with tensor keys as Any")  # it would pass for a list
        if isinstance(item, Display):
            options = [option for option in wanted.members if option.kind == item.type.kind]
            if len(options) == 1 and (item.type.kind != "tuple" or _same_arity(item, options[0])):
                parts = map(self.converted, item.items, cycle(options[0].args))
                return Display(list(parts), options[0])
        if self.state.is_subtype(erased(item.type), erased(wanted)):
            return item
        target = types.without_none(wanted)
        if (item.type, target) == (types.STR, types.DEVICE):
            return Known(item.literal if isinstance(item, Known) else "cpu", target)
        if (item.type, target) == (types.INT, types.FLOAT) and isinstance(item, Known):
            return known(float(item.literal))
        if target in _CONVERSIONS and item.type in (types.TENSOR, *_CONVERSIONS):
            if item.type == types.TENSOR and target in _IMPLICIT:
                return self.operator(_IMPLICIT[target], [item])
            return self.conversion(item, target)
        return self.unsupported(f"conversion from {erased(item.type)} to {erased(wanted)}")

    def conversion(self, item: Item, target: Type) -> Item:
        """`int(x)` and its like."""
        if item.type == target:
            return item
        if (item.type, target) == (types.BOOL, types.NUMBER):
            return self.result(script.CastOp.of([self.ssa(item)], target), target)
        return self.operator(_CONVERSIONS[target], [item])

    def operator(self, name: str, operands: Sequence[Item], keywords: Sequence[str] = ()) -> Item:
        """A call of the overload for these operands. Several results make a tuple."""
        if not table.overloads(name):
            notes = (f" ({what})" for what, names in _OUT_OF_SCOPE.items() if names.search(name))
            return self.unsupported(name + next(notes, ""))
        self.state.operators.add(name)
        given = tuple(operand.type for operand in operands)
        if types.NEVER in given:
            return UNREACHED
        plain, keywords = tuple(map(erased, given)), tuple(keywords)
        call = table.resolve(name, plain, keywords)
        if call is None:
            labels = [""] * (len(plain) - len(keywords)) + [f"{word}=" for word in keywords]
            listed = ", ".join(f"{label}{t}" for label, t in zip(labels, plain, strict=True))
            return self.unsupported(f"{name}({listed})")
        if missing := _missing_kind_of_tensor(call, operands):
            return self.unsupported(f"{name} with {missing}")
        self.state.reshapes |= call.operator.reshapes
        only_read = _lists_only_read(call)
        values = [self.operand(item, i in only_read) for i, item in enumerate(operands)]
        op = self.emit(AtenOp.of(name, values, keywords))
        result_types = call.result_types
        if given != plain and (with_enums := table.resolve(name, given, keywords)):
            fits = tuple(map(erased, with_enums.result_types)) == result_types
            result_types = with_enums.result_types if fits else result_types
        results = [Value(*pair) for pair in zip(op.results, result_types, strict=True)]
        if len(results) > 1:
            return display("tuple", results)
        return results[0] if results else NONE

    def operand(self, item: Item, only_read: bool) -> SSAValue:
        """A list of numbers that its operator only reads need not be made anew on each run."""
        if only_read and isinstance(item, Display):
            (element,) = item.type.args
            numbers = element in _CONVERSIONS and all(part.type == element for part in item.items)
            if numbers and (spelled := literal(item)) is not UNKNOWN:
                item = Known(spelled, item.type)
        return self.ssa(item)

    def branch(self, test: SSAValue, arms: Sequence[tuple[Block, Sequence[Item]]]) -> list[Value]:
        """An `scf.if` of two blocks that are complete except for yielding their items."""
        results = [unify(a.type, b.type) for a, b in zip(arms[0][1], arms[1][1], strict=True)]
        for block, items in arms:
            with self.inside(block):
                self.emit(scf.YieldOp.create(operands=[*map(self.ssa, items, results)]))
        regions = [Region(block) for block, _ in arms]
        return self.structured(scf.IfOp, [test], results, regions)

    def structured(
        self,
        kind: type[Operation],
        operands: Sequence[SSAValue],
        results: Sequence[Type],
        regions: Sequence[Region],
    ) -> list[Value]:
        op = kind.create(operands=operands, result_types=[*map(lowered, results)], regions=regions)
        return [Value(*pair) for pair in zip(self.emit(op).results, results, strict=True)]

    def unpack(self, item: Item, count: int) -> Sequence[Item]:
        type_ = item.type
        if type_ == types.NEVER:
            return [UNREACHED] * count
        if type_.kind != "list" and (type_.kind, len(type_.args)) != ("tuple", count):
            return [self.unsupported(f"unpacking {count} values from {erased(type_)}")] * count
        if isinstance(item, Display) and len(item.items) == count and type_.kind == "tuple":
            return [*map(self.retyped, item.items, type_.args)]
        op = self.emit(script.UnpackOp.of(self.ssa(item), count))
        return list(map(Value, op.results, cycle(type_.args)))

    def retyped(self, item: Item, wanted: Type) -> Item:
        """The item under a declared type."""
        item = self.converted(item, wanted)
        if isinstance(item, Known):
            return Known(item.literal, wanted)
        return item if item.type == wanted else Value(self.ssa(item, wanted), wanted)


def _missing_kind_of_tensor(call: table.Call, operands: Sequence[Item]) -> str | None:
    """The operator would refuse it too, but only once it runs."""
    for parameter, source in zip(call.operator.schema.parameters, call.sources, strict=False):
        code = None if source is None else literal(operands[source])
        if type(code) is int and parameter.name == "dtype" and code in dtypes.LACKING:
            return f"the dtype {dtypes.LACKING[code]}"
        if type(code) is int and parameter.name == "layout" and code:
            return "a sparse or MKLDNN layout"
    return None


def _same_arity(item: Display, wanted: Type) -> bool:
    return len(item.items) == len(wanted.args)


@cache
def _lists_only_read(call: table.Call) -> frozenset[int | None]:
    return frozenset(
        source
        for parameter, source in zip(call.operator.schema.parameters, call.sources, strict=False)
        if types.without_none(parameter.type).kind == "list" and not parameter.aliases
    )
