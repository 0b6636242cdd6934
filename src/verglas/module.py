"""The Python face of a program: its methods, attributes and submodules."""

from __future__ import annotations

import os
from _thread import RLock
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from verglas import saved
from verglas.dialects import script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import map_leaves
from verglas.entry import Signature, convert, entry_point
from verglas.errors import FoldedAttributeError, UsageError
from verglas.operators import conjugates
from verglas.operators.dtypes import Array
from verglas.operators.quantized import holds_quantized, map_stored
from verglas.quantized_tensor import QuantizedTensor
from verglas.runtime.program import Program
from verglas.state.copying import copied
from verglas.state.heap import elements
from verglas.state.objects import MISSING, Instance, usable
from verglas.state.snapshot import snapshot

if TYPE_CHECKING:
    from verglas.explanation import Explanation

_LIVE = ("_program", "_instance")
_Scalar = int | float | str
_LEAST_RESTING = 4 << 20
"""Bytes of weights that are worth another copy of the IR."""


class Memory(Enum):
    """Who can reach the memory of a module's tensors."""

    UNTOUCHED = auto()
    """Only the module, which has neither run nor handed anything out."""
    LENT = auto()
    """Also frozen modules, as their constants. It must be copied before it is used."""
    IN_USE = auto()
    """Perhaps the caller, who may write to it at any time."""


class _Resting(NamedTuple):
    """A module without live state, as that would keep its weights from being dropped."""

    ir: ModuleOp
    threads: int | None
    outline: Instance | None
    """The root, with None for all but its numbers and strings."""

    def program(self, lock: RLock) -> Program:
        program = Program.of(self.ir, self.threads)
        program.lock = lock
        return program


class _Call(property):
    """Stands for `Module.__call__` as a function would, but costs a call no Python frame."""

    def __call__(self, module: Module, /, *args: Any, **kwargs: Any) -> Any:
        return module(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (Module, "__call__")


class Module:
    """A model, or one of its submodules. `load`, `freeze` and `compile` make one.

    The model's own methods and attributes are attributes of this object. `module["name"]` reaches
    those that are not identifiers, or that a method of this class hides.
    """

    _program: Program
    _instance: Instance | None
    _lock: RLock
    _memory: Memory
    _methods: dict[str, script.Callee]
    _bound: dict[str, Callable[..., Any]]
    _resting: _Resting | None = None
    """Until `_program` or `_instance` is read, which brings the state back."""

    def __init__(
        self, program: Program, instance: Instance | None, memory: Memory = Memory.IN_USE
    ) -> None:
        vars(self).update(_program=program, _instance=instance, _memory=memory, _bound={})
        vars(self).update(_lock=program.lock, _methods=_callees(program, instance))
        for name in self._methods.keys() & _API:
            vars(self)[name] = self._method(name)

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    else:
        __call__ = _Call(attrgetter("_default_method"))

    def __getattr__(self, name: str) -> Any:
        if name in _LIVE:
            return self._wake()[name]
        if name == "_default_method":
            vars(self)[name] = self[Module.default_method(self)]
        elif name in self._methods:
            vars(self)[name] = self._method(name)
        else:
            return self[name]
        return vars(self)[name]

    def __getitem__(self, key: str | int) -> Any:
        name = str(key)
        if name in self._bound or name in self._methods:
            return self._method(name)
        value = outline.get(name) if (outline := self._outline()) else MISSING
        if value is MISSING:
            raise self._absence(name)
        if self._memory is not Memory.IN_USE and not isinstance(value, _Scalar):
            self._use()
            return self[name]
        return self._to_python(usable(value))

    __iter__ = None  # indexing is by name

    def __setattr__(self, name: str, value: Any) -> None:
        self._use()
        instance = self._instance
        if instance is None or instance.get(name) is MISSING:
            raise self._absence(name)
        type_ = instance.cls.fields[name].type
        if self._program.is_folded(instance, name):
            raise FoldedAttributeError(
                f"{name!r} is Final, or was folded; `preserve` prevents folding"
            )
        value = convert(value, type_, f"attribute {name!r}")
        if holds_quantized(value) and not self._program.code.may_give_quantized:
            raise UsageError(f"{name!r} cannot be quantized, as nothing else in the module is")
        with self._program.lock:
            old, instance.slots[instance.cls.indices[name]] = instance.get(name), value
            if not _is_laid_out_alike(old, value):
                self._cover()

    def __dir__(self) -> list[str]:
        slots = [field.key for field, _ in outline.items()] if (outline := self._outline()) else []
        return [*_API, *self._methods, *slots]

    def __str__(self) -> str:
        """The textual IR with the current state. Tensors above 1 KiB appear by name only."""
        with self._read() as module:
            return saved.to_text(module._snapshot(copy=False))[0]

    def __repr__(self) -> str:
        name = outline.cls.op.symbol if (outline := self._outline()) else "functions"
        return f"<verglas.Module {name}: {', '.join(self._methods)}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Module:
        """An independent stream. It shares the code, and what freezing folded."""
        with self._read() as module:
            program = module._program
            needs_snapshot = conjugates.LINKS or program.code.has_globals
            if module._instance is not program.root or needs_snapshot:
                return _restored(Module.to_ir(module), program.threads, module._preparer())
            twin = Program(program.code, copied(program.heap))
            twin.preparation = program.preparation
        return Module(twin, twin.root)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._read() as module:
            ir, threads, prepare = Module.to_ir(module), module._program.threads, module._preparer()
        return _unpickle, (*saved.to_text(ir), threads, prepare)

    def to_ir(self) -> ModuleOp:
        """The program and its current state as an xDSL module, which the caller owns."""
        with self._read() as module:
            return module._snapshot(copy=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the IR, the weights and the current state, as one file for `verglas.load`.

        It is text, unless the name ends in `.safetensors`: that is half the size, and faster.
        """
        with self._read() as module:
            saved.save(module._snapshot(copy=False), Path(path))

    def signatures(self) -> dict[str, Signature]:
        """Each method that can be called, with its parameters and types."""
        return {name: Signature.of(callee) for name, callee in self._methods.items()}

    def default_method(self) -> str:
        """What calling the module runs. `__call__` is `forward` with the model's hooks."""
        return next((m for m in ("__call__", "forward", "main") if m in self._methods), "forward")

    def named_modules(self) -> Iterator[tuple[str, Module]]:
        self._use()
        return ((name, self._to_python(found)) for name, found in self._modules(set()))

    def named_parameters(self) -> Iterator[tuple[str, Array]]:
        return self._distinct("parameter")

    def named_buffers(self) -> Iterator[tuple[str, Array]]:
        return self._distinct("buffer")

    def state_dict(self) -> dict[str, Array]:
        """Parameters and buffers under every name that they have. The arrays are the live ones."""
        return dict(self._tensors(None, "parameter", "buffer"))

    def extra_files(self) -> dict[str, bytes]:
        files = self._ir().attributes.get("script.extra_files")
        listed = files.data.items() if isinstance(files, LiteralAttr) else ()
        return {name: elements(content).tobytes() for name, content in listed}

    def train(self, mode: bool = True) -> Self:
        """On a frozen module, it can only confirm the mode that the module was frozen in."""
        modes = self._program.ir.attributes.get(script.TRAINING)
        if isinstance(modes, LiteralAttr) and modes.data != [mode]:
            raise FoldedAttributeError("the mode is fixed by freezing; switch it before")
        with self._program.lock:
            for _, module in self._modules(set()):
                if module.get("training") is not MISSING:
                    module.slots[module.cls.indices["training"]] = bool(mode)
            self._cover()
        return self

    def eval(self) -> Self:
        return Module.train(self, False)

    def explain(self) -> Explanation:
        """What was kept as state, what runs where, and why. Print it, or read its fields."""
        from verglas.explanation import Explanation

        with self._program.lock:
            return Explanation.of(self._program)

    def kernels(self) -> list[func.FuncOp]:
        """The functions of the lin dialect that calls so far have been lowered to."""
        segments = list(self._program.code.segments.values())
        return [one.function for segment in segments for one in segment.compiled]

    def _method(self, name: str) -> Callable[..., Any]:
        if name not in self._bound:
            with self._lock:  # so that no fork comes in the middle of generating code
                self._use()
                self._bound[name] = self._bind(self._methods[name])
        return self._bound[name]

    def _bind(self, callee: script.Callee) -> Callable[..., Any]:
        program = self._program
        function = program.function(callee.function)
        if callee.is_method:
            function = partial(function, self._instance)
        shortcut = None if callee.is_method else program.shortcut(callee.function)
        if program.preparation:
            guard = program.preparation.guard(program, callee.function)
            function, shortcut = guard.around(function), guard.around_misses(shortcut)
        return entry_point(program, function, Signature.of(callee), self._to_python, shortcut)

    def _cover(self) -> None:
        """After the state was changed from Python."""
        if self._program.preparation:
            self._program.preparation.cover(self._program)

    def _preparer(self) -> Preparer | None:
        preparation = self._program.preparation
        return preparation.repeated(self._program) if preparation else None

    def _lend(self) -> ModuleOp:
        """As `to_ir`, for a caller who only reads the tensors, and so may not need copies."""
        with self._program.lock:
            if self._memory is Memory.IN_USE or conjugates.LINKS:
                return self._snapshot(copy=True)
            vars(self)["_memory"] = Memory.LENT
            ir, program = self._snapshot(copy=False), self._program
            storages = [x for x in program.heap.symbols.values() if isinstance(x, np.ndarray)]
            if sum(storage.nbytes for storage in storages) >= _LEAST_RESTING:
                outline = program.root and _outline_of(program.root)
                resting = _Resting(self._snapshot(copy=False), program.threads, outline)
                others = {key: value for key, value in vars(self).items() if key not in _LIVE}
                object.__setattr__(self, "__dict__", {**others, "_resting": resting})
            return ir

    def _wake(self) -> dict[str, Any]:
        with self._lock:
            if resting := self._resting:
                program = resting.program(self._lock)
                root, methods = program.root, _callees(program, program.root)
                vars(self).update(_program=program, _instance=root, _methods=methods, _resting=None)
            return vars(self)

    @contextmanager
    def _read(self) -> Iterator[Module]:
        """The module with live state, and locked. One that rests only has a twin woken."""
        with self._lock:
            if resting := self._resting:
                program = resting.program(self._lock)
                yield Module(program, program.root)
            else:
                yield self

    def _outline(self) -> Instance | None:
        return resting.outline if (resting := self._resting) else self._instance

    def _ir(self) -> ModuleOp:
        return resting.ir if (resting := self._resting) else self._program.ir

    def _use(self) -> None:
        """Comes before anything that runs the model, or lets a tensor or submodule in or out."""
        if self._memory is Memory.IN_USE:  # as a submodule always is
            return
        with self._program.lock:
            program = self._program
            if self._memory is Memory.LENT:
                program = Program.of(self._snapshot(copy=True), program.threads)
                program.lock = self._program.lock
            root, methods = program.root, _callees(program, program.root)
            # In one step, so that an interrupt cannot leave a mixture.
            vars(self).update(
                _program=program, _instance=root, _methods=methods, _memory=Memory.IN_USE
            )

    def _to_python(self, value: Any) -> Any:
        def wrap(leaf: Any) -> Any:
            return Module(self._program, leaf) if isinstance(leaf, Instance) else leaf

        return map_leaves(wrap, map_stored(QuantizedTensor.from_stored, value))

    def _absence(self, name: str) -> AttributeError:
        if script.is_frozen(self._ir()) and not name.startswith("__"):
            return FoldedAttributeError(
                f"the frozen module has no attribute {name!r}. Freezing removes what it folds and "
                "what nothing uses; `preserve` keeps attributes, and `methods` chooses methods"
            )
        return AttributeError(f"{self!r} has no attribute {name!r}")

    def _snapshot(self, copy: bool) -> ModuleOp:
        program = self._program
        if self._instance is not program.root and script.is_frozen(program.ir):
            raise UsageError("a submodule of a frozen module has no code of its own")
        return snapshot(program.ir, program.heap, self._instance, copy)

    def _modules(self, seen: set[Instance] | None) -> Iterator[tuple[str, Instance]]:
        """In torch's order. With `seen`, a shared module appears under its first name only."""
        pending = [("", self._instance, ())] if self._instance else []
        above: tuple[Instance, ...]
        while pending:
            name, module, above = pending.pop()
            if module in above or (seen is not None and module in seen):
                continue
            if seen is not None:
                seen.add(module)
            yield name, module
            pending += [
                (_dotted(name, field.key), value, (*above, module))  # type: ignore[misc]
                for field, value in reversed(module.items())
                if isinstance(value, Instance) and value.cls.op.module
            ]

    def _tensors(self, seen: set[Instance] | None, *kinds: str) -> Iterator[tuple[str, Array]]:
        self._use()
        for name, module in self._modules(seen):
            for kind in kinds:
                for field, value in module.items():
                    if field.kind.data == kind and value is not None:
                        value = map_stored(QuantizedTensor.from_stored, value)
                        yield _dotted(name, field.key), value

    def _distinct(self, kind: str) -> Iterator[tuple[str, Array]]:
        first: dict[int, tuple[str, Array]] = {}
        for name, tensor in self._tensors(set(), kind):
            first.setdefault(id(getattr(tensor, "values", tensor)), (name, tensor))
        return iter(first.values())


Preparer = Callable[[Module], Module]
"""Compiles a module at once, for the calls that another was compiled for."""
_API = frozenset(name for name in vars(Module) if not name.startswith("_"))


def module_of(ir: ModuleOp, threads: int | None = None, memory: Memory = Memory.IN_USE) -> Module:
    program = Program.of(ir, threads)
    return Module(program, program.root, memory)


def _callees(program: Program, instance: Instance | None) -> dict[str, script.Callee]:
    found: dict[str, script.Callee] = {}
    if instance is program.root:
        found |= program.public
    # Freezing assumes that only the root's methods are called.
    if instance and (instance is program.root or not script.is_frozen(program.ir)):
        found |= {n: script.Callee.of(m) for n, m in instance.cls.methods.items() if not m.private}
    return found


def _outline_of(instance: Instance) -> Instance:
    outline = Instance(instance.cls)
    outline.slots = [x if x is MISSING or isinstance(x, _Scalar) else None for x in instance.slots]
    return outline


def _dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _is_laid_out_alike(*values: Any) -> bool:
    if not all(isinstance(x, np.ndarray) for x in values):
        return False
    return len({(x.dtype, x.shape, x.strides) for x in values}) == 1


def _restored(ir: ModuleOp, threads: int | None, prepare: Preparer | None) -> Module:
    module = module_of(ir, threads)
    return prepare(module) if prepare else module


def _unpickle(
    text: str, weights: saved.Weights, threads: int | None, prepare: Preparer | None = None
) -> Module:
    # Arrays may arrive in read-only buffers, and state is written.
    owned = {name: np.require(array, requirements="W") for name, array in weights.items()}
    return _restored(saved.from_text(text, "a pickled module", lambda _: owned), threads, prepare)
