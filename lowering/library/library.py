"""The LLVM module of a library."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from verglas.errors import UnsupportedError
from verglas.lowering.library.calls import Call, Kernel, define_share, symbols_of
from verglas.lowering.library.interface import MESSAGES, Interface, open_axes
from verglas.lowering.library.libm import define_libm
from verglas.lowering.library.names import llvm_bytes
from verglas.lowering.library.stream import Layout
from verglas.lowering.library.targets import baseline_attributes, define_processor_check
from verglas.lowering.library.weights import Weights
from verglas.lowering.llvm.arena import aligned, size_in_bytes
from verglas.lowering.llvm.builder import Builder
from verglas.lowering.llvm.dots import portable
from verglas.lowering.llvm.fields import Field
from verglas.lowering.llvm.program import Program, Unit
from verglas.lowering.llvm.target import Target
from verglas.lowering.methods.linking import Linked
from verglas.operators import sizes
from verglas.operators.dtypes import Array

Example = Sequence[Array | bool | int | float]
"""A value for each argument of a linked method."""
_MOST_WEIGHTS = 2**31 - 2**26
"""Code reaches its data by offsets of 32 bits."""


class Library:
    def __init__(self, name: str, linked: Linked, target: Target, threads: int) -> None:
        self.interface, self.unit = Interface.of(name, linked, threads), Unit()
        self.target = target
        self.layout = Layout(self.interface.prefix, linked.state, linked.initial)
        self.messages = [*MESSAGES.values()]
        self.kernels: dict[str, Kernel] = {}
        for number, (key, method) in enumerate(linked.methods.items()):
            head = f"internal i64 @kernel{number}"
            try:
                program = Program(method.function, target, threads, self.unit, head)
            except UnsupportedError as error:
                raise UnsupportedError(f"cannot build {key}: {error}") from None
            self.kernels[key] = Kernel(number, method, program, len(self.messages))
            self.messages += [failure.message for failure in program.failures]
        constants = [x for kernel in self.kernels.values() for x in kernel.program.constants]
        self.weights = Weights([*constants, *self.layout.copied])
        if self.weights.size > _MOST_WEIGHTS:
            raise UnsupportedError("a library cannot hold 2 GB of weights or more")

    @property
    def exported(self) -> list[str]:
        prefix, functions = self.interface.prefix, self.interface.functions.values()
        methods = [name for x in functions for name in (x.name, x.parallel_name) if name]
        return [f"{prefix}_{name}" for name in ("size", "init", "resize", "error")] + methods

    def fixed_size(self, examples: Mapping[str, Example]) -> int | None:
        """The bytes of a stream, if the arguments alone decide them."""
        if any(map(open_axes, self.layout.state)):
            return None
        needs = [_need(kernel, examples[name]) for name, kernel in self.kernels.items()]
        return None if None in needs else self.layout.room + max(filter(None, needs))

    def text(self, target: Target, size: int) -> str:
        """The kernels can also run on a target that they are not tuned for."""
        declarations, functions = self.unit.declarations, self.interface.functions
        definitions = [self.weights.definition(), define_processor_check(declarations, target)]
        if any(kernel.program.uses_threads for kernel in self.kernels.values()):
            definitions.append(define_share(declarations))
        for method, kernel in self.kernels.items():
            definitions.append(self._constants(kernel, target))
            for name in filter(None, (functions[method].name, functions[method].parallel_name)):
                call = Call(kernel, functions[method], self.layout, name != functions[method].name)
                definitions.append(call.code.definition(f"i32 @{name}"))
        definitions += self._stream_functions(target, size)
        unit = replace(self.unit, declarations=set(declarations))
        if target.is_wasm:
            definitions += define_libm(unit.declarations)
        text = unit.text(target.triple, *definitions)
        return text if target == self.target else portable(text, self.target)

    def _constants(self, kernel: Kernel, target: Target) -> str:
        """Each address takes 64 bits."""
        kind, rest = ("{ptr, i32}", ", i32 0") if target.is_wasm else ("{ptr}", "")
        items = [
            f"{kind} {{ptr {self.weights.address(x)}{rest}}}" for x in kernel.program.constants
        ]
        table = f"[{len(items)} x {kind}] [{', '.join(items)}]"
        return f"@constants{kernel.number} = internal constant {table}, align 8\n"

    def _stream_functions(self, target: Target, size: int) -> Iterator[str]:
        declarations, prefix = self.unit.declarations, self.interface.prefix
        size_t, attributes = "i32" if target.is_wasm else "i64", baseline_attributes(target)
        code = Builder(declarations)
        code.leave(code.constant(size_t, size))
        yield code.definition(f"{size_t} @{prefix}_size", attributes)
        self.layout.write_init(code := Builder(declarations, "ptr", size_t), self.weights)
        yield code.definition(f"i32 @{prefix}_init", attributes)
        self.layout.write_resize(code := Builder(declarations, "ptr", size_t))
        yield code.definition(f"i32 @{prefix}_resize", attributes)

        messages = [*self.messages, "there is no such status"]
        texts = [x.replace("\0", "\\0").encode(errors="backslashreplace") + b"\0" for x in messages]
        starts = ", ".join(f"i64 {start}" for start in accumulate(map(len, texts[:-1]), initial=0))
        yield f"@messages = internal constant {llvm_bytes(b''.join(texts))}\n"
        yield f"@starts = internal constant [{len(texts)} x i64] [{starts}], align 8\n"
        code = Builder(declarations, "i32")
        status = code.parameters[0].intrinsic("umin", len(self.messages)).convert("zext", "i64")
        code.leave(code.symbol("messages").at(code.symbol("starts").at(status).load(), "i8"))
        yield code.definition(f"ptr @{prefix}_error", attributes)


def _need(kernel: Kernel, example: Example) -> int | None:
    schedule, arena = kernel.program.schedule, kernel.program.arena
    known: dict[int, int] = {}
    for position, (form, value) in enumerate(zip(kernel.method.arguments, example, strict=True)):
        if isinstance(key := schedule.arguments[position], int):
            known[key] = int(value)
        symbols = symbols_of(kernel.method.function.args[position], form)
        known |= zip(symbols, (np.shape(value)[axis] for axis in open_axes(form)), strict=True)

    def evaluate(size: sizes.Size) -> int:
        return int(sizes.evaluate(size, known.__getitem__))

    if any(slot.is_late for slot in arena.slots):
        return None
    results = [x.buffer for x in schedule.results if isinstance(x, Field) and x.buffer]
    try:
        _, scratch = arena.offsets(evaluate)
        assert isinstance(scratch, int)
        return scratch + sum(aligned(max(evaluate(size_in_bytes(x)), 0)) for x in results)
    except (KeyError, ZeroDivisionError):  # a number of the state takes part
        return None
