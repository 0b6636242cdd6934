"""A program with live state, whose functions are translated when first called."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr

from verglas import forks
from verglas.analysis.quantization import may_give_quantized
from verglas.dialects import script
from verglas.errors import UnsupportedError
from verglas.operators.quantized import holds_quantized
from verglas.runtime.hosting import Shortcut, Workspace
from verglas.runtime.interpreter import only_segment, translate
from verglas.runtime.reshaping import Reshaping
from verglas.state.heap import Heap
from verglas.state.objects import Instance
from verglas.transforms.backends import find_backend

if TYPE_CHECKING:
    from verglas.ahead import Preparation
    from verglas.runtime.tape import Tape


class Code:
    """What the copies of a module share. Nothing changes the IR, whose state is only the first."""

    def __init__(self, ir: ModuleOp, threads: int | None) -> None:
        self.ir, self.threads = ir, threads
        self.root = root.symbol if (root := script.find_root(ir)) else None
        self.public = {c.name: c for c in map(script.Callee.of, script.public_functions(ir))}
        self.has_globals = any(op.name == "ml_program.global" for op in ir.ops)
        """An export's state lies in these, and so in the IR itself."""
        self.segments: dict[func.FuncOp, Any] = {}
        """What the backends have made of each."""
        self.lock = forks.new_lock()
        """Held while a segment is compiled."""
        self.is_prepared = False
        """Whether it is compiled at once, for example calls."""

    @cached_property
    def may_give_quantized(self) -> bool:
        return may_give_quantized(self.ir)


def _tape_for(ir: ModuleOp) -> Tape | None:
    if (mode := script.initial_grad_mode(ir)) is None:
        return None
    from verglas.runtime.tape import Tape  # most models never need the rules

    return Tape(mode)


class Program:
    def __init__(self, code: Code, heap: Heap) -> None:
        self.code, self.heap, self.workspace = code, heap, Workspace()
        self.ir, self.threads, self.public = code.ir, code.threads, code.public
        self.root: Instance | None = None if code.root is None else heap.symbols[code.root]
        self.lock = forks.new_lock()
        """Held during a call, so that other threads and forked children see whole states."""
        self.reshaping = Reshaping(code.ir, heap) if heap.reshapes else None
        self.tape = _tape_for(code.ir)
        self.preparation: Preparation | None = None
        self.shortcuts: dict[func.FuncOp, Shortcut] = {}
        self._functions: dict[func.FuncOp, Callable[..., Any]] = {}
        self._methods: dict[str, Callable[..., Any]] = {}
        """By symbol, as each call through an interface asks again."""

    @staticmethod
    def of(ir: ModuleOp, threads: int | None = None) -> Program:
        return Program(Code(ir, threads), Heap(ir))

    def function(self, function: func.FuncOp) -> Callable[..., Any]:
        if function not in self._functions:
            backend = function.attributes.get(script.BACKEND)
            self._functions[function] = (
                self._compiled(function, backend.data)
                if isinstance(backend, StringAttr)
                else translate(function, self)
            )
        return self._functions[function]

    def _compiled(self, segment: func.FuncOp, name: str) -> Callable[..., Any]:
        run = (backend := find_backend(name)).compile(segment, self)

        def refusing(*arguments: Any) -> Any:
            if holds_quantized(arguments):
                raise UnsupportedError(f"the backend {name!r} takes no quantized tensors")
            return run(*arguments)

        return run if backend.takes_quantized else refusing

    def shortcut(self, function: func.FuncOp) -> Shortcut | None:
        segment, order = only_segment(function)
        if segment is None:
            return None
        self.function(segment)
        if (found := self.shortcuts.get(segment)) is None:
            return None
        return Shortcut(
            partial(found.around, order),
            lambda miss, *arguments: found.resume(miss, *(arguments[i] for i in order)),
        )

    def method(self, receiver: Instance, name: str) -> Callable[..., Any]:
        symbol = receiver.cls.methods[name].function_name
        if symbol not in self._methods:
            self._methods[symbol] = self.function(script.symbol(self.ir, symbol, func.FuncOp))
        return self._methods[symbol]

    def forget_functions(self) -> None:
        """They check only the slots that were lacking when they were translated."""
        self._functions.clear()
        self._methods.clear()

    def is_folded(self, instance: Instance, name: str) -> bool:
        owner = script.find_symbol(self.ir, self.heap.names.get(id(instance), ""))
        slot = script.find_member(owner, name, script.SlotOp) if owner else None
        return slot is not None and slot.mark == "folded"
