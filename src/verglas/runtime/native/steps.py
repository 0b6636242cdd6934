"""Turns kernels into machine code, and compiles a step only once for all of them."""

from __future__ import annotations

from collections.abc import Sequence

from verglas.lowering.llvm.program import Unit
from verglas.lowering.llvm.target import Target
from verglas.runtime.native.jit import Library

LONG_CALLERS = 4000
"""Lines of code around the steps, from which LLVM is slow to allocate their registers well.

Doing so saves a call up to 8% if its steps are tiny. So only later versions go without, as they
compile in the middle of traffic."""


class Steps:
    """Those of one segment's versions, which have many in common."""

    def __init__(self) -> None:
        self._loaded: dict[str, tuple[Library, str]] = {}
        """By its text, the library that has a step and its name there."""

    def link(self, unit: Unit, entry: str, target: Target) -> Library:
        """Gives the library that has the entry."""
        callers = [*unit.definitions, entry]
        if not self._loaded or sum(text.count("\n") for text in callers) < LONG_CALLERS:
            return self._load(unit, callers, target)
        self._load(unit, [], target)
        return self._load(unit, callers, target, opt=0)

    def _load(self, unit: Unit, callers: Sequence[str], target: Target, **options: int) -> Library:
        """With the steps that no library has yet."""
        imports = {name: self._loaded[x] for x, name in unit.steps.items() if x in self._loaded}
        new = {text: name for text, name in unit.steps.items() if name not in imports}
        declared = (f"declare void @{name}(ptr, i64, i64)" for name in imports)
        defined = (x.replace("internal void @step", f"dso_local void @{new[x]}", 1) for x in new)
        module = unit.module(target.triple, *declared, *defined, *callers)
        library = Library(module, target, imports, **options)
        self._loaded |= {text: (library, name) for text, name in new.items()}
        return library
