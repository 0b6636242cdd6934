"""The classes and functions that an archive defines, read when something first names them."""

from __future__ import annotations

import ast
from collections import deque
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from verglas.dialects.script import SymbolNames
from verglas.errors import FormatError
from verglas.frontend import limits
from verglas.frontend.archive import Archive
from verglas.frontend.packed import CUSTOM_PREFIX, PACKED_TYPES, field_type
from verglas.frontend.parser import dotted_name, parse_file
from verglas.operators import types
from verglas.operators.aten.nn import mobile
from verglas.operators.schema import parse_schema
from verglas.operators.types import Type

PREFIX = "__torch__."

MOBILE_TYPES = {
    CUSTOM_PREFIX + name: parse_schema(f"pack() -> ({text})").results[0].type
    for name, text in mobile.CONTEXTS.items()
}
_PROFILER_RANGE = f"{CUSTOM_PREFIX}profiler._RecordFunction"
_ATOMS = {
    **{name: types.ATOMS[name] for name in ("int", "float", "bool", "str", "complex", "number")},
    **dict.fromkeys(["Any", "list", "tuple", "AnyClassType", "AnyEnumType"], types.ANY),
    **dict.fromkeys(["Capsule", "Stream", "Storage", "QScheme"], types.ANY),
    **dict.fromkeys(["SymInt", "ScalarType", "Layout", "MemoryFormat"], types.INT),
    "Scalar": types.NUMBER,
    "Tensor": types.TENSOR,
    "Device": types.DEVICE,
    "NoneType": types.NONE,
    "Generator": types.TENSOR,  # of its state, as in schemas
}


def has_tensor_keys(type_: Type) -> bool:
    return type_.kind == "dict" and type_.args[:1] == (types.TENSOR,)


def as_pairs(type_: Type) -> Type:
    return types.list_of(types.tuple_of(*type_.args))


@cache
def erased(type_: Type) -> Type:
    """The type in IR, where an enum is its values and a dict with tensor keys is a list."""
    if has_tensor_keys(type_):
        return erased(as_pairs(type_))
    if type_.kind == "enum":
        return type_.args[0]
    args = tuple(map(erased, type_.args))
    return types.union_of(*args) if type_.kind == "union" else type_._replace(args=args)


class Source(NamedTuple):
    file: str
    lines: list[str]


class Parameter(NamedTuple):
    name: str
    type: Type
    default: ast.expr | None


@dataclass(eq=False)
class Function:
    symbol: str
    source: Source
    node: ast.FunctionDef
    parameters: list[Parameter]
    result: Type
    autocast: int | None = None
    """In a copy for calls under autocast, the code of its dtype."""


@dataclass(eq=False)
class Class:
    """A module, a plain class or an interface. Its members are read on first use."""

    type: Type
    source: Source
    node: ast.ClassDef
    is_module: bool
    fields: dict[str, Type] = field(default_factory=dict)
    finals: dict[str, ast.expr] = field(default_factory=dict)
    """The values of the fields that are constants of the class."""
    methods: dict[str, Function] = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=dict)
    """`__parameters__`, `__buffers__`, `__forward_hooks__` and `__forward_pre_hooks__`."""
    is_read: bool = False


class Definitions:
    def __init__(self, archive: Archive, names: SymbolNames) -> None:
        self.archive = archive
        self.names = names
        self.files: dict[str, tuple[Source, dict[str, ast.stmt]]] = {}
        self.types: dict[str, Type] = {**PACKED_TYPES, **MOBILE_TYPES, _PROFILER_RANGE: types.INT}
        self.classes: dict[str, Class] = {}
        """By symbol."""
        self.enums: dict[str, dict[str, Any]] = {}
        self.functions: dict[str, Function] = {}
        self.instances: dict[tuple[str, tuple[Type, ...]], Function] = {}
        """Of the library's functions, by name and the types of the arguments."""
        self._copies: dict[tuple[Function, int], Function] = {}
        self.pending: deque[Class | Function] = deque()
        """What has been named, and is not yet in the IR."""

    def find(self, name: str) -> tuple[Source, ast.stmt] | None:
        module, _, member = name.rpartition(".")
        file = f"code/{module.replace('.', '/')}.py"
        if file not in self.files:
            if file not in self.archive.records:
                return None
            lines = self.archive.read(file).decode(errors="surrogateescape").split("\n")
            nodes = parse_file(file, lines)
            defined = {n.name: n for n in nodes if isinstance(n, ast.ClassDef | ast.FunctionDef)}
            self.files[file] = Source(file, lines), {**defined}
        source, members = self.files[file]
        return (source, members[member]) if member in members else None

    def function(self, name: str) -> Function | None:
        if name not in self.functions:
            source, node = self.find(name) or (None, None)
            if not (source and isinstance(node, ast.FunctionDef)):
                return None
            self.functions[name] = self._function(name.removeprefix(PREFIX), source, node)
            self.pending.append(self.functions[name])
        return self.functions[name]

    def under_autocast(self, function: Function, dtype: int | None) -> Function:
        if dtype is None:
            return function
        if (function, dtype) not in self._copies:
            symbol = self.names.fresh(f"{function.symbol}.autocast")
            self._copies[function, dtype] = replace(function, symbol=symbol, autocast=dtype)
            self.pending.append(self._copies[function, dtype])
        return self._copies[function, dtype]

    def _function(
        self, name: str, source: Source, node: ast.FunctionDef, owner: Type | None = None
    ) -> Function:
        parameters = [
            Parameter(p.arg, self.type(p.annotation) if p.annotation else types.TENSOR, default)
            for p, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        ]
        if not node.returns or (owner and not parameters):
            raise FormatError(f"{source.file}:{node.lineno}: the signature is incomplete")
        if owner:
            parameters[0] = parameters[0]._replace(type=owner)
        return Function(self.names.fresh(name), source, node, parameters, self.type(node.returns))

    def type(self, node: ast.expr) -> Type:
        match node:
            case ast.Constant(None):
                return types.NONE
            case ast.Name(name) if name in _ATOMS:
                return _ATOMS[name]
            case ast.Subscript(ast.Name(name), index):
                arguments = index.elts if isinstance(index, ast.Tuple) else [index]
                return _generic(name, [self.type(argument) for argument in arguments])
        return self.named_type(dotted_name(node))

    def named_type(self, name: str) -> Type:
        if name not in self.types:
            self.types[name] = types.NEVER
            self.types[name] = self._declare(name)
        if self.types[name] == types.NEVER:
            raise FormatError(f"the type {name!r} contains itself")
        return self.types[name]

    def _declare(self, name: str) -> Type:
        if name.startswith(CUSTOM_PREFIX):
            return types.ANY
        source, node = self.find(name) or (None, None)
        if not (source and isinstance(node, ast.ClassDef)):
            raise FormatError(f"the archive's code is missing the type {name!r}")
        base = dotted_name(node.bases[0]) if node.bases else ""
        if base == "NamedTuple":
            fields = (line for line in node.body if isinstance(line, ast.AnnAssign))
            return limits.check_type(types.tuple_of(*(self.type(f.annotation) for f in fields)))
        if base == "Enum":
            return self._enum(name, node)
        symbol = self.names.fresh(name.removeprefix(PREFIX))
        type_ = Type("interface" if base.endswith("Interface") else "object", name=symbol)
        self.classes[symbol] = Class(type_, source, node, is_module=base == "Module")
        self.pending.append(self.classes[symbol])
        return type_

    def _enum(self, name: str, node: ast.ClassDef) -> Type:
        members = self.enums[name] = {}
        for line in node.body:
            match line:
                case ast.Assign([ast.Name(member)], ast.Constant(int() | float() | str() as value)):
                    members[member] = value
        kinds = {type(value).__name__ for value in members.values()}
        if len(kinds) != 1 or len(members) != len(node.body):
            raise FormatError(f"the enum {name!r} must list values of one type")
        return Type("enum", (types.ATOMS[kinds.pop()],), name)

    def class_of(self, type_: Type) -> Class:
        cls = self.classes[type_.name]
        if not cls.is_read:
            cls.is_read = True
            for line in cls.node.body:
                self._read_member(cls, line)
        return cls

    def _read_member(self, cls: Class, line: ast.stmt) -> None:
        match line:
            case ast.AnnAssign(ast.Name(name), annotation, value):
                self._add_field(cls, name, annotation, value)
            case ast.Assign([ast.Subscript(_, ast.Constant(str(name)))], annotation):
                self._add_field(cls, name, annotation, None)
            case ast.Assign([ast.Name(name)], ast.List(items)):
                cls.lists[name] = [str(i.value) for i in items if isinstance(i, ast.Constant)]
            case ast.FunctionDef(name):
                symbol = f"{cls.type.name}.{name}"
                cls.methods[name] = self._function(symbol, cls.source, line, cls.type)
            case ast.Pass():
                pass
            case _:
                raise FormatError(f"{cls.source.file}:{line.lineno}: expected a class's member")

    def _add_field(self, cls: Class, name: str, type_: ast.expr, value: ast.expr | None) -> None:
        cls.fields[name] = field_type(cls.type.name, name, self.type(type_))
        if value:
            cls.finals[name] = value


def _generic(name: str, arguments: list[Type]) -> Type:
    match name, arguments:
        case "List", [element]:
            return types.list_of(element)
        case "Dict", [key, value]:
            return types.dict_of(key, value)
        case "Tuple", _:
            return types.tuple_of(*arguments)
        case "Optional", [inner]:
            return types.optional(inner)
        case "Union", [_, *_]:
            return types.union_of(*arguments)
        case "Final" | "Future" | "Await", [inner]:
            return inner
        case "RRef", _:
            return types.ANY
    raise FormatError(f"unknown type {name!r} with {len(arguments)} arguments")
