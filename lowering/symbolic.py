"""Stand-ins for sizes that vary between calls, and the conditions that lowering relies on."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from verglas.operators import sizes
from verglas.operators.sizes import Polynomial, Size

LIMIT = 2**31
"""Every symbol's magnitude is below this."""


class Redefine(Exception):
    """A symbol turned out to equal an expression of earlier ones, so lowering starts again.

    That keeps equal sizes structurally equal, which is what code generation goes by.
    """

    def __init__(self, number: int, definition: Size) -> None:
        self.number, self.definition = number, definition


@dataclass
class Symbols:
    examples: dict[int, int] = field(default_factory=dict)
    least: dict[int, int] = field(default_factory=dict)
    bounds: dict[Size, int] = field(default_factory=dict)
    """What must hold for the kernel to be right: each size is at least its value here."""

    def wrap(self, size: Size) -> Any:
        return size if isinstance(size, int) else Symbolic(size, self)

    def example(self, size: Size) -> int:
        return int(sizes.evaluate(size, self.examples.__getitem__))

    def is_non_negative(self, size: Size) -> bool:
        """Decided by the example, and from then on required."""
        holds = self.example(size) >= 0
        required = size if holds else -size - 1
        if not isinstance(required, int) and not self._is_evident(required):
            constant = dict(required.terms).get((), 0)
            varying = required - constant
            self.bounds[varying] = max(self.bounds.get(varying, -constant), -constant)
        return holds

    def is_zero(self, size: Size) -> bool:
        if isinstance(size, int):
            return size == 0
        if self.example(size) == 0:
            self._solve(size)
        self.is_non_negative(size - 1 if self.example(size) > 0 else size)
        return False

    def _is_evident(self, size: Polynomial) -> bool:
        lowest = 0
        for factors, scale in size.terms:
            for factor in factors:
                if not isinstance(factor, sizes.Symbol) or self.least[factor.number] < 0:
                    return False
                scale *= self.least[factor.number] if scale >= 0 else LIMIT
            lowest += scale
        return lowest >= 0

    def _solve(self, size: Polynomial) -> NoReturn:
        last = max(sizes.symbols_in(size))
        scale = dict(size.terms).get((sizes.Symbol(last),), 0)
        rest = size - sizes.symbol(last) * scale
        if scale and last not in sizes.symbols_in(rest) and rest // scale * scale == rest:
            raise Redefine(last, -(rest // scale))
        raise Redefine(last, self.examples[last])


def _arithmetic(function: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    def method(self: Symbolic, other: Any) -> Any:
        if isinstance(other, float | complex):
            self.pin()
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        pair = (unwrap(other), self.size) if reflected else (self.size, unwrap(other))
        if function in (operator.floordiv, operator.mod):
            # Generated code may then divide without minding signs or zero.
            symbols = self.symbols
            if not (symbols.is_non_negative(pair[0]) and symbols.is_non_negative(pair[1] - 1)):
                return _signed(function, *map(symbols.wrap, pair))
        return self.symbols.wrap(function(*pair))

    return method


def _signed(function: Callable[[Any, Any], Any], dividend: Any, divisor: Any) -> Any:
    if divisor <= 0:
        return function(int(dividend), int(divisor))
    quotient = -((divisor - 1 - dividend) // divisor)
    return quotient if function is operator.floordiv else dividend - quotient * divisor


def _comparison(decide: Callable[[Symbols, Size], bool]) -> Any:
    def method(self: Symbolic, other: Any) -> Any:
        if isinstance(other, float | complex):
            self.pin()
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        return decide(self.symbols, self.size - unwrap(other))

    return method


def _pinning(self: Symbolic, other: Any) -> Any:
    return self.pin() if isinstance(other, int | float | complex | Symbolic) else NotImplemented


class Symbolic:
    """Acts as an int. Comparing it adds a guard, and what needs its very value pins it."""

    __slots__ = ("size", "symbols")

    def __init__(self, size: Polynomial, symbols: Symbols) -> None:
        self.size, self.symbols = size, symbols

    def pin(self, *_: Any, **__: Any) -> NoReturn:
        last = max(sizes.symbols_in(self.size))
        raise Redefine(last, self.symbols.examples[last])

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, True)
    __ge__ = _comparison(lambda symbols, excess: symbols.is_non_negative(excess))
    __gt__ = _comparison(lambda symbols, excess: symbols.is_non_negative(excess - 1))
    __le__ = _comparison(lambda symbols, excess: symbols.is_non_negative(-excess))
    __lt__ = _comparison(lambda symbols, excess: symbols.is_non_negative(-excess - 1))
    __eq__ = _comparison(lambda symbols, excess: symbols.is_zero(excess))
    __ne__ = _comparison(lambda symbols, excess: not symbols.is_zero(excess))
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _pinning
    __index__ = __int__ = __float__ = __hash__ = __array__ = __round__ = pin

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        # Only for messages, which are made before it is known whether they are needed.
        return str(self.symbols.example(self.size))


def unwrap(value: Any) -> Any:
    """Stand-ins as the polynomials that IR holds, also in nested tuples."""
    if isinstance(value, tuple | list):
        return tuple(map(unwrap, value))
    if isinstance(value, Symbolic):
        return value.size
    return int(value) if hasattr(value, "__index__") else value  # numpy's integers too


@dataclass
class History:
    """The values that a function was specialized for, by the input or op that gave them."""

    seen: dict[Hashable, set[Hashable]] = field(default_factory=dict)
    generalize: bool = False
    """Whether a value that has changed is now passed at run time."""
    patience: float = 4
    """An op that needs the exact value of something that has had more values is refused."""

    @staticmethod
    def expecting(dynamic: Iterable[Sequence[int]]) -> History:
        """One in which each `(argument, axis)`, and each int `(argument,)`, already varies."""
        history = History(generalize=True)
        for argument, *axis in dynamic:
            key = ("argument", argument)
            for name in [(key, "size", *axis)] if axis else [key, (key, "operand")]:
                history.count(name, None)
        return history

    @property
    def is_wary(self) -> bool:
        return self.patience < math.inf

    def varies(self, key: Hashable, value: Hashable) -> bool:
        return self.count(key, value) > 1 and self.generalize

    def count(self, key: Hashable, value: Hashable) -> int:
        self.seen.setdefault(key, set()).add(value)
        return len(self.seen[key])
