"""A program with live state, whose functions are translated when first called."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr

from verglas import forks
from verglas.backends import find_backend
from verglas.dialects import script
from verglas.runtime.interpreter import translate
from verglas.state.heap import Heap
from verglas.state.objects import Instance


class Program:
    def __init__(self, ir: ModuleOp, threads: int | None = None) -> None:
        self.ir, self.threads = ir, threads
        self.compilations: Counter[func.FuncOp] = Counter()
        self.kernels: deque[func.FuncOp] = deque(maxlen=64)
        """The latest, for inspection."""
        self.heap = Heap(ir)
        root = script.find_root(ir)
        self.root: Instance | None = self.heap.symbols[root.symbol] if root else None
        self.public = {c.name: c for c in map(script.Callee.of, script.public_functions(ir))}
        self.lock = forks.new_lock()
        """Held during a call, so that other threads and forked children see whole states."""
        self._functions: dict[str, Callable[..., Any]] = {}

    def function(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            self._functions[name] = self.link(script.symbol(self.ir, name, func.FuncOp))
        return self._functions[name]

    def method(self, receiver: Instance, name: str) -> Callable[..., Any]:
        return self.function(receiver.cls.methods[name].function_name)

    def link(self, function: func.FuncOp) -> Callable[..., Any]:
        if isinstance(backend := function.attributes.get(script.BACKEND), StringAttr):
            return find_backend(backend.data).compile(function, self)
        return translate(function, self)

    def note_compilation(self, segment: func.FuncOp, kernel: func.FuncOp | None) -> None:
        if kernel is not None:
            self.compilations[segment] += 1
            self.kernels.append(kernel)

    def is_folded(self, instance: Instance, name: str) -> bool:
        owner = script.find_symbol(self.ir, self.heap.names.get(id(instance), ""))
        slot = script.find_member(owner, name, script.SlotOp) if owner else None
        return slot is not None and slot.mark == "folded"
