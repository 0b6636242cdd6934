"""Turns unpickled values into objects, containers and storages."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from verglas.dialects import script
from verglas.dialects.literals import Dense, Lacking, Ref, View, is_plain
from verglas.errors import FormatError, UnsupportedError
from verglas.frontend import limits, packed, pickles
from verglas.frontend.definitions import MOBILE_TYPES, Class, Definitions, erased
from verglas.frontend.parser import parse_annotation
from verglas.operators import dtypes, quantized, types
from verglas.operators.dtypes import Array
from verglas.operators.types import Type

ROOT = "self"

_SCALARS: dict[type, Type] = {
    **{kind: types.ATOMS[kind.__name__] for kind in (bool, int, float, complex, str)},
    type(None): types.NONE,
    pickles.Device: types.DEVICE,
}


class Restoration(NamedTuple):
    """A call of `__setstate__` that loading has to make."""

    order: tuple[str, int]
    instance: Ref
    cls: Class
    state: Any


@dataclass
class _Storage:
    symbol: str
    array: Array
    is_whole_tensor: bool = False


class State:
    def __init__(self, definitions: Definitions, finals: Callable[[Class], dict[str, Any]]) -> None:
        self.definitions = definitions
        self.finals = finals
        self.archive = definitions.archive
        self.names = definitions.names
        self.budget = limits.STATE_VALUES
        self.depth = 0
        self.storages: dict[str, _Storage] = {}
        self.shared: dict[int, tuple[Any, Type] | None] = {}
        """By identity, the literal and type of each finished object, container and tensor."""
        self.views: Counter[View] = Counter()
        self.scalars: dict[str, Array] = {}
        self.copies: dict[str, list[str]] = {}
        """By record, the storages made for its conjugated or negated views."""
        self.flags: dict[str, set[bool]] = defaultdict(set)
        """By storage, the `requires_grad` of the tensors in it."""
        self.holders: list[Operation] = []
        self.restorations: list[Restoration] = []
        self.operators: set[str] = set()
        """The names of those that the code calls."""
        self.reshapes = False
        """Whether one of them may change a shape in place."""
        self.conformances: set[tuple[Type, Type]] = set()
        """Pairs of types, taken to be subtypes, that involve an interface."""
        self.constants = self.unpickle("constants")
        self.root = self.unpickle("data")
        if type(self.constants) is not tuple or not isinstance(self.root, pickles.Instance):
            raise FormatError("the archive's pickles do not hold a module and its constants")

    def unpickle(self, name: str) -> Any:
        data = self.archive.read(f"{name}.pkl")
        self.budget += len(data)
        return pickles.unpickle(data, name)

    def ops(self) -> list[Operation]:
        storages = [script.StorageOp.of(s.symbol, Dense(s.array)) for s in self.storages.values()]
        return [*storages, *self.holders]

    def separated(self) -> list[str]:
        """The storages that are one piece of memory in torch, and here are not."""
        found = []
        for record, copies in self.copies.items():
            parts = [*copies, self.storages[record].symbol] if record in self.storages else copies
            found += parts if len(parts) > 1 else []
        return found

    def constant(self, name: str) -> tuple[Any, Type]:
        """The literal and type of `CONSTANTS.c0`, say."""
        index = int(name[1:]) if name[1:].isdecimal() and len(name) < 12 else len(self.constants)
        if index >= len(self.constants):
            raise FormatError(f"the archive has no constant {name!r}")
        return self.convert_or_lack(self.constants[index], types.ANY, name)

    def number_in(self, symbol: str) -> int | float | None:
        """The value of a storage that is one 0-d tensor of int64 or float64."""
        array = self.scalars.get(symbol)
        return None if array is None else array.item()

    def is_subtype(self, given: Type, wanted: Type) -> bool:
        """Interfaces are checked once all classes are known."""

        def implements(name: str, interface: str) -> bool:
            self.conformances.add(
                (self.definitions.classes[name].type, types.interface_of(interface))
            )
            return True

        return given in wanted.members or types.is_subtype(given, wanted, implements)

    def convert_or_lack(self, value: Any, wanted: Type, path: str) -> tuple[Any, Type]:
        """What verglas cannot hold matters only to code that reads it."""
        depth = self.depth
        try:
            return self.convert(value, wanted, path)
        except limits.Exceeded:
            raise
        except UnsupportedError as error:
            self.depth = depth
            return Lacking(str(error)), types.NEVER

    def convert(self, value: Any, wanted: Type, path: str) -> tuple[Any, Type]:
        """The literal for an unpickled value, and its own type, which fits the wanted one.

        The message of an `UnsupportedError` only names what the value is, as in "a meta tensor".
        """
        self.budget -= 1
        self.depth += 1
        if self.budget < 0 or self.depth > limits.NESTING:
            raise limits.Exceeded(
                f"the state exceeds the limits on nesting or size at {path[:80]!r}"
            )
        if isinstance(value, pickles.Instance | pickles.Tensor | pickles.Quantized | list | dict):
            if id(value) not in self.shared:
                self.shared[id(value)] = None
                try:
                    self.shared[id(value)] = self.mutable(value, wanted, path)
                except UnsupportedError:
                    del self.shared[id(value)]
                    raise
            found = self.shared[id(value)]
            if found is None:
                raise FormatError(f"{path!r} contains itself")
        elif quantized.is_quantized(value) and isinstance(value[1], np.ndarray):
            found = self.items(value, quantized.STORED_TYPE, path)[0], types.TENSOR
        elif type(value) is tuple:
            found = self.items(value, wanted, path)
        elif isinstance(value, np.ndarray):
            found = self.new_storage(value, path), types.TENSOR
        else:
            found = _scalar(value, erased(wanted), path)
        self.depth -= 1
        if found[1] != wanted and not self.is_subtype(erased(found[1]), erased(wanted)):
            raise FormatError(f"{path!r} is declared as {erased(wanted)}, but is {found[1]}")
        return found

    def items(self, value: tuple[Any, ...], wanted: Type, path: str) -> tuple[Any, Type]:
        options = [
            t.args for t in wanted.members if t.kind == "tuple" and len(t.args) == len(value)
        ]
        declared = options[0] if len(options) == 1 else (types.ANY,) * len(value)
        items = [self.convert(item, declared[i], f"{path}.{i}") for i, item in enumerate(value)]
        return tuple(item for item, _ in items), types.tuple_of(*(type_ for _, type_ in items))

    def mutable(self, value: Any, wanted: Type, path: str) -> tuple[Any, Type]:
        if isinstance(value, pickles.Tensor):
            tensor = self.tensor(value, path)
            self.flags[tensor.symbol].add(
                value.requires_grad and not dtypes.is_integral(value.storage.dtype)
            )
            return tensor, types.TENSOR
        if isinstance(value, pickles.Quantized):
            return self.quantized(value, path), types.TENSOR
        if isinstance(value, pickles.Instance):
            return self.instance(value, path)
        return self.container(value, wanted, path)

    def container(self, value: Any, wanted: Type, path: str) -> tuple[Ref, Type]:
        kind = "list" if isinstance(value, list) else "dict"
        options = [option for option in wanted.members if option.kind == kind]
        if len(options) != 1 and value.annotation:
            options = [self.definitions.type(parse_annotation(value.annotation))]
        if len(options) != 1 or options[0].kind != kind:
            raise FormatError(f"{path!r} is declared as {erased(wanted)}, but is a {kind}")
        type_, symbol = options[0], self.names.fresh(path)

        def item(value: Any, position: int, name: object) -> Any:
            return self.convert(value, type_.args[position], f"{path}.{name}")[0]

        literal: Any
        if kind == "list":
            literal = [item(element, 0, i) for i, element in enumerate(value)]
        elif type_.args[0] == types.TENSOR:
            pairs = enumerate(value.items())
            literal = [(item(key, 0, i), item(element, 1, i)) for i, (key, element) in pairs]
        else:
            pairs = enumerate(value.items())
            literal = {item(key, 0, i): item(element, 1, i) for i, (key, element) in pairs}
        self.holders.append(script.ContainerOp.of(symbol, literal, erased(type_)))
        return Ref(symbol), type_

    def instance(self, value: pickles.Instance, path: str) -> tuple[Any, Type]:
        if declared := MOBILE_TYPES.get(value.class_name):
            return self.convert(value.state, declared, path)[0], declared
        if value.class_name.startswith(packed.CUSTOM_PREFIX):
            items = packed.as_tuple(value, partial(self.separate, path=path), path)
            return self.convert(items, packed.PACKED_TYPES[value.class_name], path)
        type_ = self.definitions.named_type(value.class_name)
        if type_.kind != "object" or value.finished_at is None:
            raise FormatError(f"{path!r} is not a whole object of a class")
        cls, is_root = self.definitions.class_of(type_), value is self.root
        symbol, prefix = self.names.fresh(path), "" if is_root else f"{path}."
        slots = dict(self.finals(cls))
        if restore := cls.methods.get("__setstate__"):
            if len(restore.parameters) != 2:
                raise FormatError(f"__setstate__ of {type_} must take one argument")
            wanted = restore.parameters[1].type
            state, _ = self.convert_or_lack(value.state, wanted, f"{prefix}state")
            if isinstance(state, Lacking):
                slots |= {name: state for name in cls.fields if name not in cls.finals}
            else:
                self.restorations.append(Restoration(value.finished_at, Ref(symbol), cls, state))
        else:
            for name, declared in cls.fields.items():
                if name in cls.finals:
                    continue
                if not isinstance(value.state, dict) or name not in value.state:
                    raise FormatError(f"the attribute {prefix + name!r} is missing")
                slots[name], _ = self.convert_or_lack(value.state[name], declared, prefix + name)
        marks = dict.fromkeys(cls.finals, "folded")  # the code holds their values
        members = [script.SlotOp.of(n, slots[n], marks.get(n)) for n in cls.fields if n in slots]
        self.holders.append(script.ObjectOp.of(symbol, type_.name, members, is_root))
        return Ref(symbol), type_

    def tensor(self, value: pickles.Tensor, path: str) -> Ref | View:
        if value.conjugated or value.negated:  # torch puts these off, and numpy cannot
            array = self.separate(value, path)
            array = np.conjugate(array) if value.conjugated else array
            copy = self.new_storage(np.array(-array if value.negated else array, order="C"), path)
            self.copies.setdefault(value.storage.record, []).append(copy.symbol)
            return copy
        storage = self.storage(value.storage, path)
        view = _view(value, storage.symbol, storage.array, path)
        same_type = view.dtype == storage.array.dtype
        if storage.is_whole_tensor or not (same_type and _covers(view, storage.array)):
            return view.distinct(self.views)
        storage.array, storage.is_whole_tensor = storage.array.reshape(value.shape), True
        if not value.shape and view.dtype in (dtypes.INT64, dtypes.FLOAT64):
            self.scalars[storage.symbol] = storage.array
        return Ref(storage.symbol)

    def quantized(self, value: pickles.Quantized, path: str) -> tuple[Any, ...]:
        if value.integers.storage.bits < 8:
            raise UnsupportedError("a tensor of 4 bits outside a packed embedding")
        scale, zero, axis = packed.grid_of(value, partial(self.separate, path=path), path)
        grid = self.new_storage(scale, f"{path}.scale"), self.new_storage(zero, f"{path}.zero")
        return quantized.MARK, self.tensor(value.integers, path), *grid, axis

    def separate(self, value: pickles.Tensor, path: str) -> Array:
        """A tensor's elements, for making another tensor from."""
        elements = self.elements(value.storage)
        array = _view(value, path, elements, path).within(elements)
        if array.size > elements.size:
            raise UnsupportedError("an expanded tensor that would have to be copied")
        return array

    def new_storage(self, array: Array, path: str) -> Ref:
        symbol = self.names.fresh(path)
        self.holders.append(script.StorageOp.of(symbol, Dense(array)))
        return Ref(symbol)

    def storage(self, value: pickles.Storage, path: str) -> _Storage:
        if value.record not in self.storages:
            self.storages[value.record] = _Storage(self.names.fresh(path), self.elements(value))
        return self.storages[value.record]

    def elements(self, value: pickles.Storage) -> Array:
        data, needed = self.archive.array(value.record), value.count * value.dtype.itemsize
        if data.size < needed:
            raise FormatError(
                f"the record {value.record!r} is short: {data.size} of {needed} bytes"
            )
        if self.archive.big_endian:
            width = value.dtype.itemsize // (2 if dtypes.is_complex(value.dtype) else 1)
            data[:needed].view(f"u{width}").byteswap(inplace=True)
        return data[:needed].view(value.dtype)


def _scalar(value: Any, wanted: Type, path: str) -> tuple[Any, Type]:
    if isinstance(value, Lacking):
        raise UnsupportedError(value.what)
    if type(value) not in _SCALARS or (type(value) is int and not -(2**63) <= value < 2**63):
        raise FormatError(f"{path!r} is not a TorchScript value")
    if type(value) is bool and types.NUMBER in wanted.members:
        return value, types.NUMBER
    return str(value) if isinstance(value, str) else value, _SCALARS[type(value)]


def _view(value: pickles.Tensor, symbol: str, storage: Array, path: str) -> View:
    dtype = value.storage.dtype
    view = View(symbol, dtype, value.offset, value.shape, value.strides)
    if not view.fits(storage.nbytes):
        raise FormatError(f"the tensor {path!r} reaches outside its storage")
    if (
        max(math.prod(filter(None, view.shape)), view.offset, *view.strides) * dtype.itemsize
        >= 2**63
    ):
        raise FormatError(f"the tensor {path!r} is too large")
    return view


def _covers(view: View, storage: Array) -> bool:
    """Whether a tensor is all of its storage, in row-major order."""
    return math.prod(view.shape) == storage.size and is_plain(view.within(storage))
