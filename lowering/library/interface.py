"""The names and parameters of a library's C functions, on which its code and header agree."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from verglas.lowering.library.names import Scope, word
from verglas.lowering.llvm import sequence
from verglas.lowering.methods.linking import Form, Linked, LinkedMethod


class Status(IntEnum):
    """The model's own failures follow these."""

    OK = 0
    NO_ROOM = sequence.NO_ROOM
    BAD_STREAM = 2
    BAD_SIZE = 3
    BAD_CPU = 4
    BAD_ARGUMENT = 5


MESSAGES = {
    Status.OK: "no error",
    Status.NO_ROOM: "the stream has too little room",
    Status.BAD_STREAM: "the stream is not aligned to 64 bytes, or is not one of this model",
    Status.BAD_SIZE: "a size of an argument is negative or too large",
    Status.BAD_CPU: "this processor lacks instructions that the library was built for",
    Status.BAD_ARGUMENT: "an argument lies in the stream: copy a result before passing it back",
}


class Passed(NamedTuple):
    """An argument or a result, which is followed by the sizes that vary."""

    name: str
    form: Form
    origin: str = ""
    """Of a result within a tuple, list or dict."""

    @property
    def axes(self) -> list[int]:
        return open_axes(self.form)


def open_axes(form: Form) -> list[int]:
    return [axis for axis, size in enumerate(form.shape) if size is None]


class Function(NamedTuple):
    name: str
    parallel_name: str | None
    """Of its twin that takes a parallel-for."""
    arguments: list[Passed]
    results: list[Passed]


@dataclass
class Interface:
    prefix: str
    functions: dict[str, Function]
    """By method."""

    @staticmethod
    def of(name: str, linked: Linked, threads: int) -> Interface:
        prefix = word(name)
        prefix = prefix if prefix[:1].isalpha() else word(f"model {prefix}")
        own = ("size", "init", "resize", "error", "parallel_for", "H", *Status.__members__)
        scope = Scope(*(f"{prefix}_{x}" for x in own))
        # A name that needs no change comes first, so that it gets none.
        methods = sorted(linked.methods, key=lambda method: word(method) != method)
        names = {x: scope.claim(f"{prefix}_{word(x) or 'method'}") for x in methods}
        twins = {x: scope.claim(f"{names[x]}_parallel") for x in methods if threads > 1}
        functions = {
            x: Function(names[x], twins.get(x), *_parameters(method))
            for x, method in linked.methods.items()
        }
        return Interface(prefix, functions)


def _parameters(method: LinkedMethod) -> tuple[list[Passed], list[Passed]]:
    scope, arguments = Scope("stream", "parallel_for", "context"), []
    for form in method.arguments:
        name = word(form.name)
        # A macro's name could be one in capitals.
        if not re.match("[a-z]", name) or re.match(r"out\d", name):
            name = word(f"arg {name}")
        arguments.append(Passed(scope.claim(name + "_" * bool(re.search(r"_dim\d+$", name))), form))
    results = zip(method.results, method.origins, strict=True)
    return arguments, [Passed(form.name, form, origin) for form, origin in results]
