"""Writes the text of an LLVM function.

A pure instruction is written once, in the outermost loop that defines its operands. With that and
explicit vectors, the code needs almost none of LLVM's optimizer, which is most of compile time.
One that can trap, such as a load or a division, never moves out of the condition that guards it.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

FLOATS = {"float": "f32", "double": "f64"}
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")


def vector_type(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _arithmetic(integer: str, floating: str = "", swap: bool = False) -> Callable[..., Value]:
    def method(self: Value, other: Operand) -> Value:
        opcode = floating if self.element in FLOATS else integer
        return self.code.binary(opcode, *((other, self) if swap else (self, other)))

    return method


def _comparison(integer: str, floating: str) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        return self.compare(floating if self.element in FLOATS else integer, other)

    return method


@dataclass(slots=True, eq=False)
class Value:
    """A scalar or a vector. Operators take integers as signed, and splat scalars as needed."""

    code: Builder
    element: str
    lanes: int
    name: str
    depth: int = 0
    """How many loops and branches enclose its definition."""

    def __str__(self) -> str:
        if self.lanes == 1:
            return f"{self.element} {self.name}"
        return f"<{self.lanes} x {self.element}> {self.name}"

    @property
    def type(self) -> str:
        return vector_type(self.element, self.lanes)

    @property
    def suffix(self) -> str:
        """The type as the names of intrinsics spell it."""
        element = "p0" if self.element == "ptr" else FLOATS.get(self.element, self.element)
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__ = _arithmetic("sub", "fsub")
    __rsub__ = _arithmetic("sub", "fsub", swap=True)
    __truediv__ = _arithmetic("sdiv", "fdiv")
    __and__ = _arithmetic("and")
    __or__ = _arithmetic("or")
    __xor__ = _arithmetic("xor")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("ashr")
    __lt__ = _comparison("slt", "olt")
    __le__ = _comparison("sle", "ole")
    __gt__ = _comparison("sgt", "ogt")
    __ge__ = _comparison("sge", "oge")
    equals = _comparison("eq", "oeq")
    differs = _comparison("ne", "une")

    def __floordiv__(self, other: Operand) -> Value:
        if isinstance(other, int) and other > 0 and other.bit_count() == 1:
            return self >> other.bit_length() - 1
        quotient = self / other
        rounded_up = (quotient * other).differs(self) & ((self ^ other) < 0)
        return quotient + rounded_up.convert("sext", self.element)

    def __rfloordiv__(self, other: int) -> Value:
        return self.code.constant(self.element, other) // self

    def compare(self, predicate: str, other: Operand) -> Value:
        return self.code.binary(
            f"{'f' if self.element in FLOATS else 'i'}cmp {predicate}", self, other, "i1"
        )

    def select(self, chosen: Operand, other: Operand) -> Value:
        a, b = self.code.unify(chosen, other, lanes=self.lanes)
        return self.code.pure(a.element, a.lanes, f"select {self}, {a}, {b}", self, a, b)

    def convert(self, opcode: str, element: str) -> Value:
        if element == self.element:
            return self
        text = f"{opcode} {self} to {vector_type(element, self.lanes)}"
        return self.code.pure(element, self.lanes, text, self)

    def reinterpret(self, element: str, lanes: int) -> Value:
        """The same bits as other elements."""
        if (element, lanes) == (self.element, self.lanes):
            return self
        text = f"bitcast {self} to {vector_type(element, lanes)}"
        return self.code.pure(element, lanes, text, self)

    def unary(self, opcode: str) -> Value:
        return self.code.pure(self.element, self.lanes, f"{opcode} {self}", self)

    def intrinsic(self, name: str, *others: Operand) -> Value:
        operands = self.code.unify(self, *others)
        first = operands[0]
        return self.code.call(
            f"llvm.{name}.{first.suffix}", first.element, operands, first.lanes, pure=True
        )

    def multiply_add(self, factor: Operand, term: Operand) -> Value:
        """Rounded once if the target can. The operators round each result."""
        if self.element not in FLOATS:
            return self * factor + term
        return self.intrinsic("fmuladd", factor, term)

    def any(self) -> Value:
        if self.lanes == 1:
            return self
        return self.code.call(f"llvm.vector.reduce.or.{self.suffix}", "i1", [self], pure=True)

    def lane(self, number: int) -> Value:
        if self.lanes == 1:
            return self
        return self.code.pure(self.element, 1, f"extractelement {self}, i32 {number}", self)

    def shuffle(self, lanes: Sequence[int], other: Value | None = None) -> Value:
        """These lanes of this vector followed by the other."""
        if len(lanes) == 1:
            return self.lane(lanes[0])
        other = other or self
        text = f"shufflevector {self}, {other}, {self.code.sequence('i32', lanes)}"
        return self.code.pure(self.element, len(lanes), text, self, other)

    def splat(self, lanes: int) -> Value:
        if lanes == self.lanes:
            return self
        if not self.name.startswith("%"):
            return Value(self.code, self.element, lanes, f"splat ({self})")
        return self.code.vector([self], lanes).shuffle([0] * lanes)

    def at(self, offset: Index, element: str = "i64") -> Value:
        """This pointer, advanced by a number of elements."""
        if isinstance(offset, int) and not offset:
            return self
        index = self.code.index(offset)
        text = f"getelementptr {element}, {self}, {index}"
        return self.code.pure("ptr", max(self.lanes, index.lanes), text, self, index)

    def load(
        self, element: str = "i64", lanes: int = 1, pure: bool = False, alignment: int = 0
    ) -> Value:
        """`pure` promises that nothing in this function changes the memory."""
        alignment = alignment or _alignment(element)
        text = f"load {vector_type(element, lanes)}, {self}, align {alignment}"
        if pure:
            return self.code.guarded(element, lanes, text, self)
        return self.code.effect(element, lanes, text)

    def entry(self, slot: int, element: str = "i64") -> Value:
        """From a table that is always readable, and that nothing in this function changes."""
        place = self.at(slot)
        return self.code.pure(element, 1, f"load {element}, {place}, align 8", place)

    def store(self, value: Index) -> None:
        value = self.code.index(value)
        self.code.write(f"store {value}, {self}, align {_alignment(value.element)}")


Operand = Value | int | float
Index = Value | int


def _alignment(element: str) -> int:
    return 8 if element == "ptr" else max(int(FLOATS.get(element, element)[1:]) // 8, 1)


def least(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.intrinsic("smin", b)
    return min(a, b) if isinstance(b, int) else least(b, a)


def greatest(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.intrinsic("smax", b)
    return max(a, b) if isinstance(b, int) else greatest(b, a)


def unravel(position: Index, counts: Sequence[Index]) -> list[Index]:
    """The coordinates of a row-major position."""
    coordinates: list[Index] = []
    for count in reversed(counts[1:]):
        if count == 1 or position == 0:
            coordinates.append(0)
            continue
        if isinstance(position, int) and isinstance(count, int):
            outer: Index = position // count
        else:
            code = next(x.code for x in (position, count) if isinstance(x, Value))
            outer = code.binary("udiv", position, count)
        coordinates.append(position - outer * count)
        position = outer
    return [0 if counts[0] == 1 else position, *reversed(coordinates)] if counts else []


@dataclass
class Variable:
    """A value that loops may change."""

    slot: Value
    element: str
    lanes: int

    def get(self) -> Value:
        return self.slot.load(self.element, self.lanes)

    def set(self, value: Operand) -> None:
        if not isinstance(value, Value):
            value = self.slot.code.constant(self.element, value)
        self.slot.store(value.splat(self.lanes))


@dataclass
class _Scope:
    lines: list[str] = field(default_factory=list)
    known: dict[str, Value] = field(default_factory=dict)
    is_conditional: bool = False
    """Whether its next line may be skipped although the scope is reached."""


class Builder:
    def __init__(self, declarations: set[str], *parameters: str) -> None:
        self.declarations = declarations
        """Of the functions that the module calls."""
        self.parameters = [Value(self, kind, 1, f"%a{i}") for i, kind in enumerate(parameters)]
        self._scopes = [_Scope()]
        self._allocas: list[str] = []
        self._count = 0

    def definition(self, head: str, attributes: str = "nounwind") -> str:
        """The finished function. `head` is what precedes the parameters: `void @name`."""
        body = *self._allocas, *self._scopes[0].lines
        self._scopes[0].known.clear()  # or only the cycle collector could free the values
        lines = (line if line[-1] == ":" else f"  {line}" for line in body)
        parameters = ", ".join(map(str, self.parameters))
        return "\n".join([f"define {head}({parameters}) {attributes} {{", *lines, "}\n"])

    def write(self, line: str) -> None:
        self._scopes[-1].lines.append(line)

    def _define(self, element: str, lanes: int, text: str, depth: int) -> Value:
        self._count += 1
        value = Value(self, element, lanes, f"%v{self._count}", depth)
        self._scopes[depth].lines.append(f"{value.name} = {text}")
        return value

    def effect(self, element: str, lanes: int, text: str) -> Value:
        return self._define(element, lanes, text, len(self._scopes) - 1)

    def pure(self, element: str, lanes: int, text: str, *operands: Value) -> Value:
        """An instruction that is harmless wherever its operands are defined."""
        depth = 0
        for operand in operands:
            depth = max(depth, operand.depth)
        return self._shared(element, lanes, text, depth)

    def guarded(self, element: str, lanes: int, text: str, *operands: Value) -> Value:
        """An instruction that can trap. It moves only out of loops that are sure to reach it."""
        depth, earliest = len(self._scopes) - 1, max(operand.depth for operand in operands)
        while depth > earliest and not self._scopes[depth].is_conditional:
            depth -= 1
        for scope in self._scopes[earliest:depth]:
            if text in scope.known:
                return scope.known[text]
        return self._shared(element, lanes, text, depth)

    def _shared(self, element: str, lanes: int, text: str, depth: int) -> Value:
        known = self._scopes[depth].known
        if text not in known:
            known[text] = self._define(element, lanes, text, depth)
        return known[text]

    def constant(self, element: str, number: float) -> Value:
        if element in FLOATS:
            if element == "float":
                (number,) = struct.unpack("f", struct.pack("f", number))
            return Value(self, element, 1, f"0x{struct.pack('>d', number).hex().upper()}")
        return Value(self, element, 1, "null" if element == "ptr" else str(int(number)))

    def index(self, number: Index) -> Value:
        return number if isinstance(number, Value) else self.constant("i64", number)

    def symbol(self, name: str) -> Value:
        return Value(self, "ptr", 1, f"@{name}")

    def sequence(self, element: str, numbers: Sequence[int]) -> Value:
        listed = ", ".join(f"{element} {number}" for number in numbers)
        return Value(self, element, len(numbers), f"<{listed}>")

    def vector(self, scalars: Sequence[Value], lanes: int) -> Value:
        if lanes == 1:
            return scalars[0]
        result = Value(self, scalars[0].element, lanes, "poison")
        for lane, scalar in enumerate(scalars):
            text = f"insertelement {result}, {scalar}, i32 {lane}"
            result = self.pure(result.element, lanes, text, result, scalar)
        return result

    def unify(self, *operands: Operand, lanes: int = 1) -> list[Value]:
        """The operands as values of one type."""
        element = "i64"
        for x in operands:
            if isinstance(x, Value):
                element, lanes = x.element, max(lanes, x.lanes)
        return [
            (x if isinstance(x, Value) else self.constant(element, x)).splat(lanes)
            for x in operands
        ]

    def binary(self, opcode: str, a: Operand, b: Operand, element: str = "") -> Value:
        if isinstance(a, Value) and (opcode, b) in (("add", 0), ("sub", 0), ("mul", 1)):
            return a
        can_trap = opcode in _DIVISIONS and not (isinstance(b, int) and b > 0)
        define = self.guarded if can_trap else self.pure
        a, b = self.unify(a, b)
        return define(element or a.element, a.lanes, f"{opcode} {a}, {b.name}", a, b)

    def call(
        self,
        callee: str | Value,
        element: str,
        arguments: Sequence[Index],
        lanes: int = 1,
        pure: bool = False,
    ) -> Value:
        """Call a function of this module or a pointer, or else declare one by name."""
        values, result = list(map(self.index, arguments)), vector_type(element, lanes)
        if isinstance(callee, str):
            types = ", ".join(value.type for value in values)
            self.declarations.add(f"declare {result} @{callee}({types})")
            callee = self.symbol(callee)
        text = f"call {result} {callee.name}({', '.join(map(str, values))})"
        if element == "void":
            self.write(text)
            return callee
        return (
            self.pure(element, lanes, text, *values) if pure else self.effect(element, lanes, text)
        )

    def copy(self, target: Value, source: Value, count: Index) -> None:
        """Of bytes, which may overlap."""
        self.call("llvm.memmove.p0.p0.i64", "void", [target, source, count, self.constant("i1", 0)])

    def stack(self, count: int, element: str = "i64") -> Value:
        """In the entry block, as LLVM keeps only those in registers."""
        value = self._define("ptr", 1, f"alloca {element}, i32 {count}", 0)
        self._allocas.append(self._scopes[0].lines.pop())
        return value

    def variable(self, initial: Index) -> Variable:
        initial = self.index(initial)
        variable = Variable(self.stack(1, initial.type), initial.element, initial.lanes)
        variable.set(initial)
        return variable

    @contextmanager
    def _scope(self) -> Iterator[str]:
        self._count += 1
        self._scopes.append(_Scope())
        yield f"b{self._count}"
        lines = self._scopes.pop().lines
        self._scopes[-1].lines += lines

    def _jump(self, target: str, following: str) -> None:
        self.write(f"br label %{target}")
        self.write(f"{following}:")

    def _branch(self, condition: Value, taken: str, other: str, following: str) -> None:
        self.write(f"br {condition}, label %{taken}, label %{other}")
        self.write(f"{following}:")

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self._scope() as label:
            self._scopes[-1].is_conditional = True
            self._branch(condition, label, f"{label}.end", label)
            yield
            self._jump(f"{label}.end", f"{label}.end")

    @contextmanager
    def repeat(self) -> Iterator[Callable[[Value], None]]:
        """An endless loop. Gives a function that leaves it unless a condition holds."""
        with self._scope() as label:
            depth = len(self._scopes) - 1

            def proceed_if(condition: Value) -> None:
                for scope in self._scopes[depth:]:
                    scope.is_conditional = True
                self._count += 1
                self._branch(condition, f"b{self._count}", f"{label}.end", f"b{self._count}")

            self._jump(label, label)
            yield proceed_if
            self._jump(label, f"{label}.end")

    def leave(self, result: Index | None = None) -> None:
        """Return from the function."""
        self.write("ret void" if result is None else f"ret {self.index(result)}")
        for scope in self._scopes:
            scope.is_conditional = True
        if len(self._scopes) > 1:  # a block for the rest of the scope, which is never reached
            self._count += 1
            self.write(f"b{self._count}:")

    def range(self, start: Index, stop: Index, step: Index = 1) -> Iterator[Any]:
        """A loop, written by a Python `for` whose body runs once."""
        if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
            if len(range(start, stop, step)) < 2:
                yield from range(start, stop, step)
                return
            yield from self._count_up(start, stop, step)
            return
        with self.when(self.index(start) < stop):
            yield from self._count_up(start, stop, step)

    def _count_up(self, start: Index, stop: Index, step: Index) -> Iterator[Value]:
        counter = self.variable(start)
        with self.repeat() as proceed_if:
            position = counter.get()
            yield position
            following = self.binary("add nsw", position, step)
            counter.set(following)
            proceed_if(following < stop)

    def nest(self, counts: Sequence[Index]) -> Iterator[list[Index]]:
        """Nested loops, from zero to each count."""
        if not counts:
            yield []
            return
        for outer in self.range(0, counts[0]):
            for inner in self.nest(counts[1:]):
                yield [outer, *inner]
