"""Turns kernels into machine code, and compiles a step only once for all of them."""

from __future__ import annotations

from collections.abc import Sequence

from verglas.lowering.llvm.program import Unit
from verglas.lowering.llvm.target import Target
from verglas.runtime.native.jit import Library

LONG_CALLERS = 4000
"""From this many lines around the steps, optimizing is slow, and gains a call little."""


class Steps:
    """The compiled steps of one segment, whose versions have many in common."""

    def __init__(self, compiles_in_calls: bool = False) -> None:
        self._compiles_in_calls = compiles_in_calls
        self._loaded: dict[str, tuple[Library, str]] = {}
        """By its text, the library that has a step and its name there."""

    def link(self, unit: Unit, entry: str, target: Target) -> Library:
        """Gives the library that has the entry."""
        callers = [*unit.definitions, entry]
        stalls_traffic = self._compiles_in_calls and bool(self._loaded)
        if not stalls_traffic or sum(text.count("\n") for text in callers) < LONG_CALLERS:
            return self._load(unit, callers, target)
        if unit.steps.keys() - self._loaded.keys():
            self._load(unit, [], target)
        return self._load(unit, callers, target, opt=0)

    def _load(self, unit: Unit, callers: Sequence[str], target: Target, **options: int) -> Library:
        """With the steps that no library has yet."""
        imports = {name: self._loaded[x] for x, name in unit.steps.items() if x in self._loaded}
        new = {text: name for text, name in unit.steps.items() if name not in imports}
        steps = (unit.defined(x, "dso_local") if x in new else unit.declared(x) for x in unit.steps)
        module = unit.module(target.triple, *steps, *callers)
        library = Library(module, target, imports, **options)
        self._loaded |= {text: (library, name) for text, name in new.items()}
        return library
