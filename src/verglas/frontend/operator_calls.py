"""Calls of operators: those that are really language features, and those with older meanings."""

from __future__ import annotations

from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from xdsl.ir import Block

from verglas.dialects import script
from verglas.dialects.literals import Ref
from verglas.frontend import autocast
from verglas.frontend.definitions import erased
from verglas.frontend.emitter import NONE, Emitter, Item, Known, display, known, literal
from verglas.operators import dtypes, types
from verglas.operators.aten.language.modes import autocast_dtype
from verglas.operators.generators import DEFAULT_SEED, seeded_state

_ARITHMETIC = ("aten::add", "aten::sub", "aten::mul", "aten::div")
_FORMATTING = ("aten::str", "aten::format", "aten::percentFormat")


@dataclass
class Arguments:
    positional: list[Item]
    named: dict[str, Item]

    @property
    def items(self) -> list[Item]:
        return [*self.positional, *self.named.values()]


def call_operator(emitter: Emitter, name: str, arguments: Arguments) -> Item:
    match name, arguments.items:
        case "prim::RaiseException", [message, *rest]:
            cls = rest[0].literal if rest and isinstance(rest[0], Known) else None
            label = cls.removeprefix("builtins.") if isinstance(cls, str) else "Exception"
            emitter.emit(script.RaiseOp.of(label, [emitter.ssa(message, types.STR)]))
            return NONE
        case "aten::wait" | "prim::awaitable_wait" | "prim::awaitable_nowait", [result]:
            return result
        case "profiler::_record_function_enter_new", _:
            return known(0)
        case "profiler::_record_function_enter", _:
            return emitter.operator("aten::scalar_tensor", [known(0)])
        case "profiler::_record_function_exit", _:
            return NONE
        case "profiler::_call_end_callbacks_on_jit_fut", [_, future]:
            return future
        case "prim::unchecked_unwrap_optional", [item]:
            return cast(emitter, item, types.without_none(item.type))
        case "aten::device", [Known(str(device))]:
            return Known(device, types.DEVICE)
        case "aten::Generator", items if all(isinstance(item, Known) for item in items):
            return _constant_generator(emitter, arguments.named.get("seed", NONE))
        case "aten::get_autocast_dtype", [Known(str(device))]:
            return known(autocast_dtype(device))
        case "aten::is_autocast_cpu_enabled", [] if emitter.autocast is not None:
            return known(True)
        case "aten::binary_cross_entropy", _ if emitter.autocast is not None:
            return emitter.unsupported("binary_cross_entropy under autocast, which torch bans too,")
        case "aten::__is__" | "aten::__isnot__", [left, right] if _have_identity(left, right):
            op = script.SameOp.of([emitter.ssa(left), emitter.ssa(right)], types.BOOL)
            same = emitter.result(op, types.BOOL)
            return same if name == "aten::__is__" else emitter.operator("aten::__not__", [same])
        case "aten::einsum", items if items and (equation := _equation(items)):
            return emitter.operator(name, [known(equation), display("list", items[:-1:2])])
        case _, items if name in _FORMATTING and any(erased(i.type) != i.type for i in items):
            shown = [_with_enums_as_text(emitter, item) for item in items]
            if hidden := [item.type for item in shown if erased(item.type) != item.type]:
                return emitter.unsupported(f"{name} of a {hidden[0]}")
            return emitter.operator(name, shown)
        case "aten::hash", [item] if item.type.kind == "tuple" and types.holds_tensors(item.type):
            # An int is its own hash, and passes keep the identity of a tensor that stands alone.
            parts = emitter.unpack(item, len(item.type.args))
            hashes = [call_operator(emitter, name, Arguments([part], {})) for part in parts]
            return emitter.operator(name, [display("tuple", hashes)])
        case "aten::hash", [item] if not _hashes_as_in_torch(item.type):
            return emitter.unsupported(f"aten::hash of {erased(item.type)}")
    _unwrap_traced_number(emitter, name, arguments)
    _keep_old_meaning(emitter, name, arguments)
    operands, keywords = arguments.items, list(arguments.named)
    if emitter.autocast is not None:
        operands = autocast.operands(emitter, name, operands, keywords)
    return emitter.operator(name, operands, keywords)


def cast(emitter: Emitter, item: Item, type_: types.Type) -> Item:
    """The item under a type that it is known to have."""
    if types.is_subtype(item.type, type_):
        return emitter.retyped(item, type_)
    return emitter.result(script.CastOp.of([emitter.ssa(item)], erased(type_)), type_)


def _constant_generator(emitter: Emitter, seed: Item) -> Item:
    """torch makes it once, as it compiles the function, so it goes on from call to call."""
    number = literal(seed)
    if number is not None and type(number) is not int:
        raise emitter.error("the seed of a Generator must be an int")
    state = seeded_state(DEFAULT_SEED if number is None else number)
    return Known(emitter.state.new_storage(state, "generator"), types.TENSOR)


def _equation(items: list[Item]) -> str | None:
    """Of an `einsum` in which each tensor is followed by a constant list that numbers its axes."""
    lists = [*items[1::2], *items[-1:] * (len(items) % 2)]
    axes: list[Any] = [*map(literal, lists)]
    if any(item.type != types.TENSOR for item in items[:-1:2]) or len(items) < 2:
        return None
    if not all(isinstance(x, list) and all(n in range(52) for n in x) for x in axes):
        return None
    terms = ["".join((ascii_uppercase + ascii_lowercase)[n] for n in x) for x in axes]
    return f"{','.join(terms[:-1])}->{terms[-1]}" if len(items) % 2 else ",".join(terms)


def _have_identity(*items: Item) -> bool:
    kinds = [{member.kind for member in types.without_none(item.type).members} for item in items]
    return all(found <= {"tensor", "list", "dict", "object", "interface"} for found in kinds)


def enum_label(emitter: Emitter, member: Item, template: str = "{}") -> Item:
    """The name of a member that is known only at run time."""
    members = emitter.state.definitions.enums[member.type.name]
    labels = {value: template.format(name) for name, value in reversed(members.items())}
    table = Known(labels, types.dict_of(erased(member.type), types.STR))
    return emitter.operator("aten::__getitem__", [table, member])


def _with_enums_as_text(emitter: Emitter, item: Item) -> Item:
    if item.type.kind == "enum":
        return enum_label(emitter, item, f"Enum<{item.type.name.rpartition('.')[2]}.{{}}>")
    if item.type.kind != "tuple":
        return item
    parts = emitter.unpack(item, len(item.type.args))
    return display("tuple", [_with_enums_as_text(emitter, part) for part in parts])


def _hashes_as_in_torch(type_: types.Type) -> bool:
    """A device is a string here, and passes do not keep the identity of a tensor in a tuple."""
    kinds = {part.kind for part in type_.parts()}
    return kinds.isdisjoint({"device", "any"}) and not {"tensor", "tuple"} <= kinds


def _unwrap_traced_number(emitter: Emitter, name: str, arguments: Arguments) -> None:
    """Tracing stores the 0.5 of `mask * 0.5` as a float64 tensor. Torch reads it as a number."""
    if name in _ARITHMETIC and "rounding_mode" not in arguments.named:
        match arguments.positional:
            case [first, Known(Ref(symbol))] if first.type == types.TENSOR:
                if (number := emitter.state.number_in(symbol)) is not None:
                    arguments.positional[1] = known(number)


def _keep_old_meaning(emitter: Emitter, name: str, arguments: Arguments) -> None:
    """Spells out the arguments that an archive of this version leaves implied."""
    version, positional, named = (
        emitter.state.archive.version,
        arguments.positional,
        arguments.named,
    )
    if version < 4 and name in ("aten::div", "aten::div_") and "rounding_mode" not in named:
        given = [item.type for item in positional]
        if given[:1] == [types.TENSOR] and len(given) == 2 and given[1] != types.FLOAT:
            others = [positional[1], *([named["out"]] if "out" in named else [])]
            named["rounding_mode"] = _old_rounding(emitter, positional[0], others)
    elif version < 5 and name == "aten::full" and "out" not in named:
        named["dtype"] = _or_else(emitter, named.get("dtype", NONE), dtypes.CODES[dtypes.FLOAT32])
    elif version < {"aten::linspace": 8, "aten::logspace": 9}.get(name, 0):
        positional[2:3] = [_or_else(emitter, positional[2] if len(positional) > 2 else NONE, 100)]


def _old_rounding(emitter: Emitter, dividend: Item, others: list[Item]) -> Item:
    """Division truncated unless an operand, or the `out=` tensor, was floating."""
    floating = emitter.operator("aten::is_floating_point", [dividend])
    for other in others:
        if other.type == types.TENSOR:
            also = emitter.operator("aten::is_floating_point", [other])
        elif other.type == types.NUMBER:
            test = script.IsInstanceOp.of(emitter.ssa(other), types.FLOAT)
            also = emitter.result(test, types.BOOL)
        else:
            continue
        floating = emitter.operator("aten::__or__", [floating, also])
    arms = [(Block(), [NONE]), (Block(), [known("trunc")])]
    return emitter.branch(emitter.ssa(floating, types.BOOL), arms)[0]


def _or_else(emitter: Emitter, item: Item, default: int) -> Item:
    """An optional int, with a default in the place of None."""
    if item.type != types.optional(types.INT):
        return known(default) if item.type == types.NONE else item
    is_none = emitter.ssa(emitter.operator("aten::__is__", [item, NONE]), types.BOOL)
    with emitter.inside(Block()) as given:
        number = cast(emitter, item, types.INT)
    return emitter.branch(is_none, [(Block(), [known(default)]), (given, [number])])[0]
