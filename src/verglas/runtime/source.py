"""Builds a Python function from lines.

Only names made here and integers enter the text. Everything from a model is passed by reference.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from types import CodeType, TracebackType
from typing import Any

from xdsl.ir import Attribute, SSAValue

from verglas.dialects import locations

_LOCATIONS = "__model_locations__"


class _Late:
    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make

    @cached_property
    def value(self) -> Any:
        return self.make()


class Source:
    def __init__(self) -> None:
        self.lines: list[tuple[str, Attribute | None]] = []
        self.namespace: dict[str, Any] = {}
        self.depth = 0
        self.location: Attribute | None = None
        self._names: dict[SSAValue, str] = {}
        self._globals: dict[int, str] = {}

    def name(self, value: SSAValue) -> str:
        if value not in self._names:
            self._names[value] = f"v{len(self._names)}"
        return self._names[value]

    def names(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(map(self.name, values))

    def bind(self, value: SSAValue, constant: Any) -> None:
        self._names[value] = self.refer(constant)

    def bind_late(self, value: SSAValue, make: Callable[[], Any]) -> None:
        """To a constant that is made when a line first reads it."""
        self._names[value] = f"{self.refer(_Late(make))}.value"

    def is_bound(self, value: SSAValue) -> bool:
        return self.name(value).removesuffix(".value") in self.namespace

    def refer(self, value: Any) -> str:
        name = self._globals.setdefault(id(value), f"g{len(self._globals)}")
        self.namespace[name] = value
        return name

    def line(self, text: str) -> None:
        self.lines.append((" " * self.depth + text, self.location))

    def assign(self, targets: Iterable[SSAValue], expression: str) -> None:
        """Several targets unpack the expression."""
        names = self.names(targets)
        self.line(f"{names} = {expression}" if names else expression)

    def move(self, targets: Iterable[SSAValue], values: Iterable[SSAValue]) -> None:
        self.assign(targets, self.names(values) or "pass")

    @contextmanager
    def suite(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self.depth += 1
        yield
        self.depth -= 1

    def build(self, name: str) -> Callable[..., Any]:
        self.namespace[_LOCATIONS] = [location for _, location in self.lines]
        text = "\n".join(line for line, _ in self.lines)
        exec(_compiled(text), self.namespace)
        function: Callable[..., Any] = self.namespace.pop(name)  # which would be a cycle
        return function


@lru_cache(maxsize=256)
def _compiled(text: str) -> CodeType:
    """Each copy of a module writes the same text."""
    return compile(text, "<model>", "exec")


def model_frames(traceback: TracebackType | None) -> Iterator[str]:
    """The model's own call stack within a Python traceback, outermost first."""
    while traceback is not None:
        table = traceback.tb_frame.f_globals.get(_LOCATIONS)
        if table and (location := table[traceback.tb_lineno - 1]) is not None:
            yield from locations.frames(location)
        traceback = traceback.tb_next
