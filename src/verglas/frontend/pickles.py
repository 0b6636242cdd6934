"""A stack machine for the pickles in an archive. It builds inert records, and imports nothing."""

from __future__ import annotations

import io
import pickletools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from verglas.dialects.literals import Lacking
from verglas.errors import Error, FormatError
from verglas.frontend import limits
from verglas.operators import dtypes, quantized
from verglas.operators.dtypes import DType


class Global(NamedTuple):
    name: str


@dataclass(frozen=True)
class Storage:
    record: str
    dtype: DType
    count: int
    bits: int = 8
    """If fewer than 8, several elements share each byte."""


@dataclass(frozen=True, eq=False)
class Tensor:
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    conjugated: bool = False
    negated: bool = False
    requires_grad: bool = False


@dataclass(frozen=True, eq=False)
class Quantized:
    """Integers, with one scale and zero point or with one of each along an axis."""

    integers: Tensor
    scales: Any
    zero_points: Any
    axis: int | None = None


@dataclass(eq=False)
class Instance:
    class_name: str
    state: Any = None
    finished_at: tuple[str, int] | None = None
    """The pickle and the place in it where the state was given."""


class Device(str):
    """Every device is read as the CPU."""


class List(list[Any]):
    annotation: str | None = None


class Dict(dict[Any, Any]):
    annotation: str | None = None


_STORAGES = {
    f"torch.{name}Storage": dtype
    for name, dtype in {
        "Bool": dtypes.BOOL,
        "Byte": dtypes.UINT8,
        "Char": dtypes.INT8,
        "UInt16": dtypes.UINT16,
        "UInt32": dtypes.UINT32,
        "UInt64": dtypes.UINT64,
        "Short": dtypes.INT16,
        "Int": dtypes.INT32,
        "Long": dtypes.INT64,
        "Half": dtypes.FLOAT16,
        "BFloat16": None,  # loaded when a file needs it
        "Float": dtypes.FLOAT32,
        "Double": dtypes.FLOAT64,
        "ComplexFloat": dtypes.COMPLEX64,
        "ComplexDouble": dtypes.COMPLEX128,
        "QUInt8": dtypes.UINT8,
        "QInt8": dtypes.INT8,
        "QInt32": dtypes.INT32,
        "QUInt4x2": dtypes.UINT8,
    }.items()
}
_SCHEMES = ("per_tensor_affine", "per_channel_affine", "per_channel_affine_float_qparams")
_LISTS = {"int": "int", "double": "float", "bool": "bool", "tensor": "Tensor"}


def _expect(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"expected {what}")


def _are_counts(values: Any) -> bool:
    return type(values) is tuple and all(type(value) is int and value >= 0 for value in values)


def _tensor(storage: Any, offset: Any, shape: Any, strides: Any, *rest: Any) -> Tensor | Lacking:
    if isinstance(storage, Lacking):
        return storage
    _expect(isinstance(storage, Storage), "a storage")
    _expect(all(map(_are_counts, [(offset,), shape, strides])), "sizes that are not negative")
    _expect(len(shape) == len(strides), "one stride for each dimension")
    if len(shape) > limits.RANK:
        return Lacking(f"a tensor of more than {limits.RANK} dimensions")
    marks = rest[2] if len(rest) > 2 else Dict()
    _expect(isinstance(marks, Dict) and set(marks) <= {"conj", "neg"}, "known marks on a tensor")
    _expect(not marks or storage.dtype != dtypes.BOOL, "no marks on a bool tensor")
    flags = bool(marks.get("conj")), bool(marks.get("neg")), bool(rest) and rest[0] is True
    return Tensor(storage, offset, shape, strides, *flags)


def _quantized(storage: Any, offset: Any, shape: Any, strides: Any, scheme: Any, *_: Any) -> Any:
    if type(scheme) in (int, float):  # the weeks before torch 1.3 had other arguments here
        return Lacking("this layout of a quantized tensor")
    _expect(type(scheme) is tuple and len(scheme) in (3, 4), "a quantization scheme")
    if isinstance(integers := _tensor(storage, offset, shape, strides), Lacking):
        return integers
    _expect(storage.dtype in quantized.CODES, "the storage of a quantized tensor")
    return Quantized(integers, *scheme[1:])


def _tagged(container: Any, annotation: Any) -> Any:
    _expect(isinstance(container, List | Dict) and type(annotation) is str, "a container's type")
    container.annotation = annotation
    return container


def _list_builder(element: str) -> Callable[[Any], Any]:
    return lambda items: _tagged(items, f"List[{element}]")


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_qtensor": _quantized,
    "torch._utils._rebuild_sparse_tensor": lambda *_: Lacking("a sparse tensor"),
    "torch.jit._pickle.restore_type_tag": _tagged,
    "torch.device": lambda _: Device("cpu"),
    "collections.OrderedDict": lambda: Dict(),
    "builtins.complex": lambda real, imaginary: complex(real, imaginary),
    **{f"torch.jit._pickle.build_{key}list": _list_builder(name) for key, name in _LISTS.items()},
}
_GLOBALS = {*_FUNCTIONS, *_STORAGES, *(f"torch.{scheme}" for scheme in _SCHEMES)}
_ANY_STORAGE = re.compile(r"torch\.(\w+)Storage", re.ASCII)
_OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE"}
_SINGLETONS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


def _global(name: str) -> Global:
    if name in _GLOBALS or name.startswith("__torch__.") or _ANY_STORAGE.fullmatch(name):
        return Global(name)
    raise FormatError(f"unknown pickle global {name!r}, which verglas will not import")


def _operations(data: bytes) -> Iterator[tuple[str, Any, int]]:
    """As `pickletools.genops`, except that a string may be any bytes."""
    stream, name = io.BytesIO(data), ""
    while name != "STOP":
        position, code = stream.tell(), stream.read(1)
        _expect(code and code[0] in _OPCODES, f"an opcode at byte {position}")
        name, argument = _OPCODES[code[0]].name, _OPCODES[code[0]].arg
        if name == "BINUNICODE":
            yield name, pickletools.read_bytes4(stream).decode(errors="surrogateescape"), position
        else:
            yield name, argument.reader(stream) if argument else None, position


class _Machine:
    def __init__(self, name: str) -> None:
        self.name = name
        self.stack: list[Any] = []
        self.marked: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def run(self, data: bytes) -> Any:
        for opcode, argument, position in _operations(data):
            if opcode in _LITERALS:
                self.stack.append(argument)
            elif opcode in _SINGLETONS:
                self.stack.append(_SINGLETONS[opcode])
            else:
                self.step(opcode, argument, position)
        _expect(len(self.stack) == 1 and not self.marked, "one value")
        return self.stack[0]

    def step(self, opcode: str, argument: Any, position: int) -> None:
        stack = self.stack
        match opcode:
            case "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case "BINPUT" | "LONG_BINPUT":
                self.memo[argument] = stack[-1]
            case "MARK":
                self.marked.append(stack)
                self.stack = []
            case "TUPLE":
                self.stack = self.marked.pop()
                self.stack.append(tuple(stack))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(reversed([stack.pop() for _ in range(int(opcode[-1]))])))
            case "EMPTY_LIST":
                stack.append(List())
            case "EMPTY_DICT":
                stack.append(Dict())
            case "APPENDS":
                self.container(List).extend(stack)
            case "SETITEMS":
                keys = stack[::2]
                _expect(not any(isinstance(key, tuple) for key in keys), "plain dict keys")
                self.container(Dict).update(zip(keys, stack[1::2], strict=True))
            case "GLOBAL":
                stack.append(_global(argument.replace(" ", ".")))
            case "BINPERSID":
                stack.append(self.storage(*stack.pop()))
            case "REDUCE":
                arguments, function = stack.pop(), stack.pop()
                _expect(isinstance(function, Global), "a function")
                if function.name.startswith("__torch__."):  # an enum, which is its value
                    stack.append(arguments)
                else:
                    stack.append(_FUNCTIONS[function.name](*arguments))
            case "NEWOBJ":
                _, cls = stack.pop(), stack.pop()
                _expect(isinstance(cls, Global) and cls.name.startswith("__torch__."), "a class")
                stack.append(Instance(cls.name))
            case "BUILD":
                state, instance = stack.pop(), stack[-1]
                _expect(isinstance(instance, Instance), "an object")
                instance.state, instance.finished_at = state, (self.name, position)
            case _:
                _expect(opcode in ("PROTO", "STOP"), f"an opcode that torch writes, not {opcode}")

    def container(self, kind: type) -> Any:
        self.stack = self.marked.pop()
        _expect(isinstance(self.stack[-1], kind), f"a {kind.__name__.lower()}")
        return self.stack[-1]

    def storage(
        self, tag: Any, kind: Any, key: Any, device: Any, count: Any, *_: Any
    ) -> Storage | Lacking:
        named = isinstance(kind, Global) and type(key) is str
        _expect(tag == "storage" and named and _are_counts((count,)), "a storage's id")
        if device == "meta":
            return Lacking("a meta tensor")
        if kind.name not in _STORAGES and (other := _ANY_STORAGE.fullmatch(kind.name)):
            return Lacking(f"a tensor of {other[1]}")
        return Storage(
            f"{self.name}/{key}",
            dtypes.bfloat16() if (dtype := _STORAGES[kind.name]) is None else dtype,
            count,
            4 if kind.name == "torch.QUInt4x2Storage" else 8,
        )


def unpickle(data: bytes, name: str) -> Any:
    """The value in the record `NAME.pkl`, whose storages are in the folder `NAME`."""
    try:
        return _Machine(name).run(data)
    except Error:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise FormatError(f"the pickle {name}.pkl is damaged: {error}") from None
