"""Expressions: names, attributes, indexing and calls."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import SymbolRefAttr

from verglas.dialects import script
from verglas.dialects.literals import Lacking
from verglas.dialects.script import UNKNOWN
from verglas.frontend import autocast, library
from verglas.frontend.definitions import PREFIX, Function, erased, has_tensor_keys
from verglas.frontend.emitter import UNREACHED, Emitter, Item, Known, display, known, lowered
from verglas.frontend.library import call_any_operator
from verglas.frontend.operator_calls import Arguments, cast, enum_label
from verglas.frontend.packed import CUSTOM_PREFIX, UNPACKERS
from verglas.frontend.parser import dotted_name
from verglas.frontend.state import State
from verglas.operators import types
from verglas.operators.types import Type

Binding = Item | Function | ast.FunctionDef
"""A local names a value, a function of the archive, or a closure."""

_LIST_ELEMENTS = (types.INT, types.FLOAT, types.BOOL, types.COMPLEX)


class Expressions(Emitter):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.definitions = state.definitions
        self.locals: dict[str, Binding] = {}
        self.callees: set[Function] = set()
        self.in_library = False

    def run_closure(self, closure: ast.FunctionDef) -> Item:
        raise self.error("a closure cannot be used here")

    def evaluate(self, node: ast.expr) -> Item:
        match node:
            case ast.Name(name):
                found = self.locals.get(name)
                if not isinstance(found, Item):
                    raise self.error(f"{name!r} is not a value that is defined here")
                return found
            case ast.Constant(value):
                return known(value)
            case ast.Call():
                return self.call(node)
            case ast.Attribute(ast.Name("CONSTANTS"), name):
                value, type_ = self.state.constant(name)
                is_lacking = isinstance(value, Lacking)
                return self.unsupported(value.what) if is_lacking else Known(value, type_)
            case ast.Attribute(owner, name):
                if (qualified := dotted_name(owner)).startswith(PREFIX):
                    return self.enum_member(qualified, name)
                return self.attribute(self.evaluate(owner), name)
            case ast.List(items) | ast.Tuple(items):
                kind = "list" if isinstance(node, ast.List) else "tuple"
                return display(kind, [self.evaluate(item) for item in items])
            case ast.Dict():
                return self.dictionary(node)
            case ast.Subscript(container, index):
                return self.subscript(self.evaluate(container), index)
        raise self.error("expected a value")

    def dictionary(self, node: ast.Dict, wanted: Type | None = None) -> Item:
        entries = zip(node.keys, node.values, strict=True)
        parts = [self.evaluate(part) for entry in entries for part in entry if part]
        made = display("dict", parts)
        options = [option for option in (wanted or made.type).members if option.kind == "dict"]
        if len(options) != 1 or not has_tensor_keys(options[0]) or made is UNREACHED:
            return made
        pairs = [display("tuple", parts[i : i + 2]) for i in range(0, len(parts), 2)]
        return library.from_pairs(self, display("list", pairs), options[0])

    def evaluate_as(self, node: ast.expr, wanted: Type) -> Item:
        """An expression under an annotation, which some forms need in order to mean anything."""
        match node:
            case ast.Constant(None):  # old tracers wrote `annotate(Tensor, None)`
                return Known(None, types.optional(wanted))
            case ast.Call(ast.Attribute(owner, "tolist"), [], []):
                receiver = self.evaluate(owner)
                if receiver.type == types.TENSOR:
                    return self.to_list(receiver, wanted)
                item = self.call_method(receiver, "tolist", Arguments([], {}))
            case ast.Subscript(owner, index) if wanted.kind == "interface":
                container = self.evaluate(owner)
                if container.type.kind == "object":
                    return self.submodule(container, self.evaluate(index), wanted)
                item = self.subscript(container, index)
            case ast.Dict():
                item = self.dictionary(node, wanted)
            case _:
                item = self.evaluate(node)
        return self.retyped(item, wanted)

    def submodule(self, container: Item, key: Item, wanted: Type) -> Item:
        operands = [
            self.ssa(container),
            self.ssa(key, key.type if key.type == types.STR else types.INT),
        ]
        return self.result(script.SubmoduleOp.of(operands, wanted), wanted)

    def to_list(self, tensor: Item, wanted: Type) -> Item:
        *lists, element = wanted.parts()
        if element not in _LIST_ELEMENTS or any(part.kind != "list" for part in lists):
            raise self.error(f"tolist cannot give a {erased(wanted)}")
        operands = [tensor, known(len(lists)), known(_LIST_ELEMENTS.index(element))]
        return cast(self, self.operator("prim::tolist", operands), wanted)

    def enum_member(self, enum: str, name: str) -> Item:
        type_ = self.definitions.named_type(enum)
        if name not in self.definitions.enums.get(enum, ()):
            raise self.error(f"{enum} has no member {name!r}")
        return Known(self.definitions.enums[enum][name], type_)

    def attribute(self, owner: Item, name: str) -> Item:
        match owner.type.kind, name:
            case "object", _:
                type_ = self.field_type(owner, name)
                op = script.GetAttrOp.of(self.ssa(owner), name, results=[erased(type_)])
                return self.result(op, type_)
            case "enum", "value":
                return self.retyped(owner, erased(owner.type))
            case "enum", "name":
                return enum_label(self, owner)
            case "never", _:
                return UNREACHED
        return self.unsupported(f"the attribute {name} of {erased(owner.type)}")

    def set_attribute(self, owner: Item, name: str, item: Item) -> None:
        if owner.type.kind == "object":
            autocast.note_setting(owner, name, item)
            value = self.ssa(item, self.field_type(owner, name))
            self.emit(script.SetAttrOp.of(self.ssa(owner), name, [value]))
        elif owner.type != types.NEVER:
            self.unsupported(f"setting the attribute {name} of {erased(owner.type)}")

    def field_type(self, owner: Item, name: str) -> Type:
        fields = self.definitions.class_of(owner.type).fields
        if name not in fields:
            raise self.error(f"{owner.type} has no attribute {name!r}")
        return fields[name]

    def subscript(self, container: Item, index: ast.expr) -> Item:
        if container.type.kind != "tuple":
            key = self.evaluate(index)
            return call_any_operator(self, "aten::__getitem__", Arguments([container, key], {}))
        items = self.unpack(container, len(container.type.args))
        match index:
            case ast.Slice(ast.Constant(int(start)), ast.Constant(int(stop))):
                return display("tuple", items[start:stop])
            case ast.Constant(int(position)) if -len(items) <= position < len(items):
                return items[position]
        return self.operator("aten::__getitem__", [display("list", items), self.evaluate(index)])

    def arguments(self, node: ast.Call) -> Arguments:
        positional = [self.evaluate(argument) for argument in node.args]
        return Arguments(positional, {k.arg or "": self.evaluate(k.value) for k in node.keywords})

    def call(self, node: ast.Call) -> Item:
        name = dotted_name(node.func)
        match name.split("."), node.func:
            case ((["torch", operator] | ["torch", "autograd", operator]), _):
                return call_any_operator(self, f"aten::{operator}", self.arguments(node))
            case ["ops", namespace, operator], _:
                return call_any_operator(self, f"{namespace}::{operator}", self.arguments(node))
            case ["torch", _, _, *_], _:
                return self.unsupported(name)
            case ["library", member], _ if self.in_library:
                return library.call(self, member, self.arguments(node).items)
            case ["__torch__", *_], _:
                return self.call_qualified(name, node)
            case _, ast.Attribute(owner, method):
                return self.call_method(self.evaluate(owner), method, self.arguments(node))
            case _, ast.Name():
                if isinstance(function := self.locals.get(name), Function):
                    return self.call_function(function, self.arguments(node))
                return self.call_builtin(name, node)
        raise self.error("expected a function")

    def call_builtin(self, name: str, node: ast.Call) -> Item:
        match name, node.args:
            case "annotate", [annotation, value]:
                return self.evaluate_as(value, self.definitions.type(annotation))
            case "unchecked_cast", [annotation, value]:
                return cast(self, self.evaluate(value), self.definitions.type(annotation))
            case "uninitialized", [annotation]:
                return Known(UNKNOWN, self.definitions.type(annotation))
            case "getattr", [owner, ast.Constant(str(attribute))]:
                return self.attribute(self.evaluate(owner), attribute)
            case "setattr", [owner, ast.Constant(str(attribute)), value]:
                self.set_attribute(self.evaluate(owner), attribute, self.evaluate(value))
                return known(None)
            case "isinstance", [value, tested]:
                options = tested.elts if isinstance(tested, ast.Tuple) else [tested]
                return self.is_instance(self.evaluate(value), options)
            case "int" | "float" | "bool" | "complex", [value]:
                return self.conversion(self.evaluate(value), types.ATOMS[name])
            case "rpc_async" | "rpc_sync" | "rpc_remote", _:
                return self.unsupported(name)
            case "fork" | "awaitable", [ast.Name(local)]:
                if isinstance(closure := self.locals.get(local), ast.FunctionDef):
                    return self.run_closure(closure)
        operator = "prim::Print" if name == "print" else f"aten::{name}"
        return call_any_operator(self, operator, self.arguments(node))

    def is_instance(self, item: Item, options: Sequence[ast.expr]) -> Item:
        tested = []
        for option in options:
            if (kind := dotted_name(option)) not in ("list", "tuple"):
                tested.append(self.definitions.type(option))
            elif item.type != types.ANY:
                tested += [member for member in item.type.members if member.kind == kind]
            elif kind == "list":
                tested.append(types.list_of(types.ANY))
            else:
                return self.unsupported("isinstance of Any against tuples of every length")
        wanted, members = types.union_of(*tested), item.type.members
        if wanted == types.NEVER:
            return known(False)
        if types.ANY in item.type.parts() and any(map(has_tensor_keys, wanted.parts())):
            return self.unsupported("isinstance of Any against a dict with tensor keys")
        matching = {erased(member) for member in members if member in wanted.members}
        if any(erased(member) in matching for member in members if member not in wanted.members):
            return self.unsupported("isinstance between an enum and the type of its values")
        return self.result(script.IsInstanceOp.of(self.ssa(item), erased(wanted)), types.BOOL)

    def call_qualified(self, name: str, node: ast.Call) -> Item:
        if name.startswith(CUSTOM_PREFIX):
            custom = name.removeprefix(CUSTOM_PREFIX).removesuffix(".__new__")
            return self.unsupported(f"the custom C++ class {custom}")
        if function := self.definitions.function(name):
            return self.call_function(function, self.arguments(node))
        type_ = self.definitions.named_type(name.removesuffix(".__new__"))
        if type_.kind == "object" and name.endswith(".__new__"):
            return self.result(script.NewOp.of((), type_), type_)
        if type_.kind != "tuple":
            raise self.error(f"{name} is not a function")
        return self.retyped(display("tuple", self.arguments(node).items), type_)

    def call_function(self, function: Function, arguments: Arguments) -> Item:
        function = self.definitions.under_autocast(function, self.autocast)
        self.callees.add(function)
        op = func.CallOp.create(
            operands=[*map(self.ssa, *self.bind(function, arguments))],
            result_types=[lowered(function.result)],
            properties={"callee": SymbolRefAttr(function.symbol)},
        )
        return self.result(op, function.result)

    def call_method(self, receiver: Item, name: str, arguments: Arguments) -> Item:
        if receiver.type == types.NEVER:
            return UNREACHED
        if name == "unpack" and receiver.type in UNPACKERS:
            return self.operator(UNPACKERS[receiver.type], [receiver, *arguments.items])
        if receiver.type.kind not in ("object", "interface"):
            return self.unsupported(f"the method {name} of {erased(receiver.type)}")
        method = self.definitions.class_of(receiver.type).methods.get(name)
        if method is None:
            raise self.error(f"{receiver.type} has no method {name!r}")
        arguments = Arguments([receiver, *arguments.positional], arguments.named)
        items, parameter_types = self.bind(method, arguments)
        for parameter, item in zip(method.parameters, items, strict=True):
            autocast.note_setting(receiver, parameter.name, item)
        if self.autocast is not None:
            if receiver.type.kind == "interface":
                return self.unsupported("a call through an interface under autocast")
            return self.call_function(method, Arguments(items, {}))
        self.callees.add(method)
        instance, *operands = map(self.ssa, items, parameter_types)
        kind = script.CallMethodOp if receiver.type.kind == "object" else script.CallInterfaceOp
        return self.result(
            kind.of(instance, name, operands, [erased(method.result)]), method.result
        )

    def bind(self, function: Function, arguments: Arguments) -> tuple[list[Item], list[Type]]:
        """An item and a type for each of a function's parameters."""
        items, named = list(arguments.positional), dict(arguments.named)
        for name, _, default in function.parameters[len(items) :]:
            if name in named:
                items.append(named.pop(name))
            elif default:
                items.append(self.evaluate(default))
        if named or len(items) != len(function.parameters):
            raise self.error(f"the arguments do not match the parameters of {function.symbol}")
        return items, [parameter.type for parameter in function.parameters]
