"""Puts an archive's classes, state and functions together as one module."""

from __future__ import annotations

import ast
import graphlib
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Operation

from verglas.analysis.conjugate_state import require_unwritten
from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import Dense
from verglas.errors import FormatError
from verglas.frontend import limits, reshaped_constants
from verglas.frontend.archive import Archive
from verglas.frontend.autograd import enable_if_observed
from verglas.frontend.definitions import Class, Definitions, Function, erased
from verglas.frontend.emitter import NONE, Item, Known, display, literal, lowered
from verglas.frontend.expressions import Expressions
from verglas.frontend.operator_calls import Arguments
from verglas.frontend.state import ROOT, State
from verglas.frontend.statements import FunctionBuilder
from verglas.operators import types
from verglas.operators.types import Type

LOAD_FUNCTION = "__load__"
"""Finishes loading by calling each `__setstate__`. It exists only if there is one."""

_HOOKS = ("__forward_pre_hooks__", "__forward_hooks__")


def import_archive(source: str | os.PathLike[str] | BinaryIO) -> ModuleOp:
    """The program and state in a TorchScript archive, given as a path or a binary file."""
    try:
        if not isinstance(source, str | os.PathLike):
            return _Importer(Archive(source)).module()
        with open(source, "rb") as file:
            return _Importer(Archive(file)).module()
    except RecursionError:
        raise limits.Exceeded("the archive's code or state is nested too deeply") from None


class _Importer:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.names = script.SymbolNames()
        self.names.fresh(LOAD_FUNCTION)
        self.definitions = Definitions(archive, self.names)
        self.state = State(self.definitions, self.finals)
        self.final_values: dict[Class, dict[str, Any]] = {}
        self.declarations: list[Operation] = []
        self.functions: list[Operation] = []
        self.callees: dict[Function, set[Function]] = {}

    def module(self) -> ModuleOp:
        _, root = self.state.convert(self.state.root, types.ANY, ROOT)
        while self.definitions.pending:
            match self.definitions.pending.popleft():
                case Function() as function:
                    self.add_function(function)
                case Class(type=type_) if type_.kind == "interface":
                    self.add_interface(self.definitions.class_of(type_))
                case Class(type=type_):
                    self.add_class(self.definitions.class_of(type_), type_ == root)
        self.add_load_function()
        module = ModuleOp([*self.declarations, *self.state.ops(), *self.functions])
        extra = [name for name in self.archive.records if name.startswith("extra/")]
        if files := {
            name.removeprefix("extra/"): Dense(self.archive.array(name)) for name in extra
        }:
            module.attributes["script.extra_files"] = LiteralAttr(files)
        self.check(module)
        if self.state.reshapes:
            reshaped_constants.move_to_slots(module, LOAD_FUNCTION)
        enable_if_observed(module, self.state.operators, self.state.flags)
        require_unwritten(module, self.state.separated())
        return module

    def check(self, module: ModuleOp) -> None:
        for given, wanted in self.state.conformances:
            if not script.is_subtype(module, given, wanted):
                raise FormatError(f"{given} does not implement the interface {wanted}")
        try:
            graphlib.TopologicalSorter(self.callees).prepare()
        except graphlib.CycleError as error:
            name = error.args[1][0].symbol
            raise FormatError(f"{name} calls itself, which TorchScript does not allow") from None

    def constant(self, node: ast.expr, type_: Type) -> Any:
        """The literal that an expression spells out, or `UNKNOWN`."""
        scratch = Expressions(self.state)
        return literal(scratch.converted(scratch.evaluate(node), type_))

    def finals(self, cls: Class) -> dict[str, Any]:
        """The constants of a class that slots can hold. Its code has their values spelled out."""
        if cls not in self.final_values:
            values = {
                name: self.constant(node, cls.fields[name])
                for name, node in cls.finals.items()
                if not types.is_mutable(cls.fields[name])
            }
            self.final_values[cls] = {k: v for k, v in values.items() if v is not script.UNKNOWN}
        return self.final_values[cls]

    def add_function(self, function: Function) -> None:
        builder = FunctionBuilder(self.state, function.source, function.node.body)
        builder.autocast = function.autocast
        builder.start(function)
        result = builder.run(function.node.body)
        self.functions.append(builder.finish(function.symbol, result, function.result))
        self.callees[function] = builder.callees

    def add_interface(self, cls: Class) -> None:
        signatures = []
        for name, method in cls.methods.items():
            inputs = [lowered(parameter.type) for parameter in method.parameters[1:]]
            type_ = FunctionType.from_lists(inputs, [lowered(method.result)])
            signatures.append(script.SignatureOp.of(name, type_))
        self.declarations.append(script.InterfaceOp.of(cls.type.name, signatures))

    def add_class(self, cls: Class, is_root: bool) -> None:
        kinds = {
            name: kind
            for kind in ("buffer", "parameter")
            for name in cls.lists.get(f"__{kind}s__", ())
        }
        members: list[Operation] = []
        for name, type_ in cls.fields.items():
            if name in kinds and not types.is_subtype(type_, types.optional(types.TENSOR)):
                raise FormatError(f"the {kinds[name]} {name!r} of {cls.type} is not a tensor")
            if name not in cls.finals or name in self.finals(cls):
                members.append(script.FieldOp.of(name, erased(type_), kinds.get(name, "plain")))
        hooks = {name for key in _HOOKS for name in cls.lists.get(key, ())}
        for name, method in cls.methods.items():
            self.add_function(method)
            private = name in hooks or name in ("__getstate__", "__setstate__")
            members.append(self.method(name, method.symbol, method, private))
        if is_root and hooks and "forward" in cls.methods and "__call__" not in cls.methods:
            members.append(
                self.method("__call__", self.add_hooked_call(cls), cls.methods["forward"])
            )
        self.declarations.append(script.ClassOp.of(cls.type.name, members, cls.is_module))

    def method(self, name: str, symbol: str, like: Function, private: bool = False) -> Operation:
        parameters = like.parameters[1:]
        values = {p.name: self.constant(p.default, p.type) for p in parameters if p.default}
        defaults = {key: value for key, value in values.items() if value is not script.UNKNOWN}
        return script.MethodOp.of(name, symbol, [p.name for p in parameters], defaults, private)

    def add_hooked_call(self, cls: Class) -> str:
        """What calling the root does: `forward`, between its hooks."""

        def call(name: str, *arguments: Item) -> Item:
            return builder.call_method(instance, name, Arguments(list(arguments), {}))

        builder = FunctionBuilder(self.state, cls.source)
        instance, *parameters = builder.start(cls.methods["forward"])
        inputs: Sequence[Item] = parameters
        before, after = (cls.lists.get(key, ()) for key in _HOOKS)
        for hook in before:
            changed = call(hook, display("tuple", inputs))
            if changed.type.kind == "tuple":
                inputs = builder.unpack(changed, len(changed.type.args))
            elif changed.type != types.NONE:
                inputs = [changed]
        output = call("forward", *inputs)
        for hook in after:
            changed = call(hook, display("tuple", inputs), output)
            output = output if changed.type == types.NONE else changed
        symbol = self.names.fresh(f"{cls.type.name}.__call__")
        self.functions.append(builder.finish(symbol, output, output.type))
        return symbol

    def add_load_function(self) -> None:
        restorations = sorted(self.state.restorations, key=lambda restoration: restoration.order)
        if not restorations:
            return
        builder = FunctionBuilder(self.state, restorations[0].cls.source)
        for _, instance, cls, state in restorations:
            method = cls.methods["__setstate__"]
            builder.source = cls.source
            builder.locate(method.node)
            arguments = Arguments([Known(state, method.parameters[1].type)], {})
            builder.call_method(Known(instance, cls.type), "__setstate__", arguments)
        self.functions.append(builder.finish(LOAD_FUNCTION, NONE, types.NONE))
