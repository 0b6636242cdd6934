"""Stand-ins for the ints and bools that are known only at run time.

Operators compute with them as with numbers. Asking for a truth that the facts leave open makes
lowering trace both answers, so the functions at the end say the usual things without asking.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from verglas.errors import ProgramError
from verglas.operators.conditions import Comparison, Condition, Relation, junction, negation
from verglas.operators.facts import Facts
from verglas.operators.sizes import Polynomial, Size


class Solver(ABC):
    """Where stand-ins take their questions."""

    facts: Facts

    def size(self, size: Size) -> Any:
        """An int, or a stand-in for one."""
        size = self.facts.simplified(size)
        return size if isinstance(size, int) else Symbolic(size, self)

    def truth(self, condition: Condition) -> Any:
        """A bool, or a stand-in for one."""
        condition = self.facts.decided(condition)
        return condition if isinstance(condition, bool) else Flag(condition, self)

    def describe(self, size: Size) -> str:
        """For messages, which are made before it is known whether they are needed."""
        return "?"

    @abstractmethod
    def ask(self, condition: Condition) -> bool:
        """The answer to a question that the facts leave open."""

    @abstractmethod
    def require(self, condition: Condition, message: str) -> None:
        """From here on the condition holds, or else the program has raised."""

    @abstractmethod
    def pin(self, size: Size) -> int:
        """The exact value, for an operator that cannot do without it."""

    @abstractmethod
    def choose(self, condition: Condition, chosen: Size, other: Size) -> Size: ...

    @abstractmethod
    def extreme(self, first: Size, second: Size, is_least: bool) -> Size: ...

    @abstractmethod
    def broadcast(self, first: Size, second: Size) -> Size:
        """The size of two axes that broadcast, of which neither is known to be 1 or the other."""


class Flag:
    """Acts as a bool. `&`, `|` and `~` keep it open."""

    __slots__ = ("condition", "solver")

    def __init__(self, condition: Condition, solver: Solver) -> None:
        self.condition, self.solver = condition, solver

    def __bool__(self) -> bool:
        condition = self.solver.facts.decided(self.condition)
        return condition if isinstance(condition, bool) else self.solver.ask(condition)

    def require(self, message: str) -> None:
        self.solver.require(self.condition, message)

    def __and__(self, other: Any) -> Any:
        return self._joined(True, other)

    def __or__(self, other: Any) -> Any:
        return self._joined(False, other)

    def _joined(self, needs_all: bool, other: Any) -> Any:
        if not isinstance(other, Flag | int):
            return NotImplemented
        return self.solver.truth(junction(needs_all, self.condition, condition_of(other)))

    def __invert__(self) -> Any:
        return self.solver.truth(negation(self.condition))

    def __index__(self) -> int:
        return int(bool(self))

    def as_number(self) -> Any:
        return self.solver.size(self.solver.choose(self.condition, 1, 0))

    def __eq__(self, other: object) -> bool:
        return bool(self) == other

    def __hash__(self) -> int:
        return hash(bool(self))

    def __add__(self, other: Any) -> Any:
        return self.as_number() + other

    def __sub__(self, other: Any) -> Any:
        return self.as_number() - other

    def __rsub__(self, other: Any) -> Any:
        return other - self.as_number()

    def __mul__(self, other: Any) -> Any:
        return self.as_number() * other

    def __repr__(self) -> str:
        return "?"

    __rand__, __ror__, __radd__, __rmul__ = __and__, __or__, __add__, __mul__


def _binary(function: Callable[[Symbolic, Any, Any], Any], plain: Any, swap: bool = False) -> Any:
    """`plain` is the operation on ints, for a float on the other side."""

    def method(self: Symbolic, other: Any) -> Any:
        if isinstance(other, float | complex):
            return plain(*(other, int(self))[:: 1 if swap else -1])
        if isinstance(other, Flag):
            other = other.as_number()
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        own, other = self.solver.facts.simplified(self.size), unwrap(other)
        return function(self, other, own) if swap else function(self, own, other)

    return method


def _ring(function: Callable[[Any, Any], Any], swap: bool = False) -> Any:
    return _binary(lambda self, a, b: self.solver.size(function(a, b)), function, swap)


def _division(function: Callable[[Any, Any], Any], swap: bool = False) -> Any:
    def divide(self: Symbolic, dividend: Size, divisor: Size) -> Any:
        solver = self.solver
        if solver.size(divisor) > 0:
            return solver.size(function(dividend, divisor))
        if solver.size(divisor) == 0:
            raise ProgramError("ZeroDivisionError: integer division or modulo by zero")
        return solver.size(function(-dividend, -divisor) * (-1 if function is operator.mod else 1))

    return _binary(divide, function, swap)


def _comparison(relation: Relation, swap: bool = False) -> Any:
    def compare(self: Symbolic, left: Size, right: Size) -> Any:
        return self.solver.truth(Comparison(relation, left, right))

    return _binary(compare, getattr(operator, relation), swap)


def _pinning(function: Callable[[Any, Any], Any], swap: bool = False) -> Any:
    return _binary(lambda self, a, b: function(*map(self.solver.pin, (a, b))), function, swap)


class Symbolic:
    """Acts as an int. `+ - * // %` and comparisons keep it open, and anything else pins it."""

    __slots__ = ("size", "solver")

    def __init__(self, size: Polynomial, solver: Solver) -> None:
        self.size, self.solver = size, solver

    __add__ = __radd__ = _ring(operator.add)
    __mul__ = __rmul__ = _ring(operator.mul)
    __sub__, __rsub__ = _ring(operator.sub), _ring(operator.sub, True)
    __mod__, __rmod__ = _division(operator.mod), _division(operator.mod, True)
    __floordiv__, __rfloordiv__ = _division(operator.floordiv), _division(operator.floordiv, True)
    __le__, __ge__ = _comparison("le"), _comparison("le", True)
    __lt__, __gt__ = _comparison("lt"), _comparison("lt", True)
    __eq__, __ne__ = _comparison("eq"), _comparison("ne")
    __truediv__, __rtruediv__ = _pinning(operator.truediv), _pinning(operator.truediv, True)
    __pow__, __rpow__ = _pinning(operator.pow), _pinning(operator.pow, True)

    def __index__(self) -> int:
        return self.solver.pin(self.size)

    def __hash__(self) -> int:
        return hash(int(self))

    def __round__(self) -> Any:
        return self

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return greatest(self, -self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __repr__(self) -> str:
        return self.solver.describe(self.size)

    @property
    def real(self) -> Symbolic:
        return self

    imag = 0


def unwrap(value: Any) -> Any:
    """Stand-ins as the polynomials that IR holds, also in nested tuples."""
    if type(value) is int:
        return value
    if isinstance(value, Symbolic):
        return value.solver.facts.simplified(value.size)
    if isinstance(value, tuple | list):
        return tuple(map(unwrap, value))
    return int(value) if hasattr(value, "__index__") else value  # numpy's integers too


def condition_of(truth: Any) -> Condition:
    return truth.condition if isinstance(truth, Flag) else bool(truth)


def known(truth: Any) -> bool:
    """Whether it is sure to hold. For a shortcut, where the general way is right too."""
    return not isinstance(truth, Flag) and bool(truth)


def every(truths: Iterable[Any]) -> Any:
    """`all`, without asking."""
    return reduce(operator.and_, truths, True)


def choose(truth: Any, chosen: Any, other: Any) -> Any:
    """One of two ints, without asking."""
    if not isinstance(truth, Flag):
        return chosen if truth else other
    return truth.solver.size(truth.solver.choose(truth.condition, unwrap(chosen), unwrap(other)))


def _solver(first: Any, second: Any) -> Solver | None:
    return next((x.solver for x in (first, second) if isinstance(x, Symbolic)), None)


def least(first: Any, second: Any) -> Any:
    """`min` of two ints, without asking."""
    if (solver := _solver(first, second)) is None:
        return min(first, second)
    return solver.size(solver.extreme(unwrap(first), unwrap(second), is_least=True))


def greatest(first: Any, second: Any) -> Any:
    """`max` of two ints, without asking."""
    if (solver := _solver(first, second)) is None:
        return max(first, second)
    return solver.size(solver.extreme(unwrap(first), unwrap(second), is_least=False))


def broadcast_size(first: Any, second: Any) -> Any:
    """The size that two axes broadcast to, or None if they do not."""
    if type(first) is int and first == 1:  # the usual cases need no proof
        return second
    if unwrap(second) in (1, unwrap(first)) or known(second == 1) or known(first == second):
        return first
    if known(first == 1):
        return second
    solver = _solver(first, second)
    return solver and solver.size(solver.broadcast(unwrap(first), unwrap(second)))
