"""What a schedule holds beside its steps: numbers, branches, loops and the care of memory.

Every i64 and i1 is a size here. An instruction that makes one defines a symbol.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verglas.lowering.llvm.fields import Buffer, Field
from verglas.operators.sizes import Size


class Failure(NamedTuple):
    message: str
    is_guess: bool = False
    """Whether lowering assumed what failed, and the model itself does not require it."""


class Instruction:
    @property
    def buffers(self) -> Iterable[Buffer]:
        return ()

    @property
    def blocks(self) -> Sequence[list[Instruction]]:
        return ()


@dataclass(eq=False)
class Define(Instruction):
    symbol: int
    function: str
    """`copy`, `select`, `smin`, `smax`, an opcode such as `and`, or a predicate such as `slt`."""
    operands: Sequence[Size]


@dataclass(eq=False)
class Read(Instruction):
    symbol: int
    place: Field

    @property
    def buffers(self) -> Iterable[Buffer]:
        return [self.place.buffer] if self.place.buffer else ()


@dataclass(eq=False)
class Assert(Instruction):
    condition: Size
    failure: Failure


@dataclass(eq=False)
class AssertFits(Instruction):
    """That a product of sizes does not wrap around."""

    size: Size


@dataclass(eq=False)
class Resize(Instruction):
    """Makes room in a buffer that a loop carries, and keeps its first elements."""

    buffer: Buffer
    size: Size
    kept: Size = 0

    @property
    def buffers(self) -> Iterable[Buffer]:
        return [self.buffer]


@dataclass(eq=False)
class Remember(Instruction):
    """Saves the part of an argument that is about to be written. A failure puts it back."""

    save: list[Instruction]
    restore: Instruction
    is_repeated: bool = False
    """Whether it is in a loop, where each turn saves to new memory."""

    @property
    def buffers(self) -> Iterable[Buffer]:
        return self.restore.buffers

    @property
    def blocks(self) -> Sequence[list[Instruction]]:
        return [self.save]


@dataclass(eq=False)
class Branch(Instruction):
    condition: Size
    arms: list[list[Instruction]]
    results: dict[int, Sequence[Size]] = field(default_factory=dict)
    """What each arm gives to a symbol."""

    @property
    def blocks(self) -> Sequence[list[Instruction]]:
        return self.arms


@dataclass(eq=False)
class Loop(Instruction):
    """Runs `test`, and then `body` and all again for as long as the condition holds."""

    initial: dict[int, Size] = field(default_factory=dict)
    """The symbols that it carries, with their first values."""
    following: dict[int, Size] = field(default_factory=dict)
    test: list[Instruction] = field(default_factory=list)
    condition: Size = 0
    body: list[Instruction] = field(default_factory=list)
    results: dict[int, Size] = field(default_factory=dict)
    """Symbols for after the loop, with what they are at the end of its last test."""

    @property
    def blocks(self) -> Sequence[list[Instruction]]:
        return [self.test, self.body]


def walk(instructions: Iterable[Instruction]) -> Iterator[Instruction]:
    """Each before those within it."""
    for instruction in instructions:
        yield instruction
        for block in instruction.blocks:
            yield from walk(block)
