"""A kernel's values, in nested scopes that each run under a condition."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from verglas.lowering.kernel import KernelBuilder, Node
from verglas.lowering.linalg.facts import Domain, Facts
from verglas.lowering.refusal import Refusal
from verglas.lowering.symbolic import Symbolic, Symbols
from verglas.lowering.traced import TensorRecorder
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.primitives import Primitive, Shape, Spec
from verglas.operators.sizes import Size
from verglas.operators.tensor import Tensor

MOST_PATHS = 64


@dataclass(eq=False)
class Argument(Node):
    index: int = 0


@dataclass(eq=False)
class Extent(Node):
    """The size of its operand along an axis."""

    axis: int = 0


@dataclass(eq=False)
class Load(Node):
    """A global's value when the function is called."""

    place: Any = None


@dataclass(eq=False)
class Choice(Node):
    """A result of a branch: the first operand if its condition holds, and otherwise the second."""

    is_number: bool = False


@dataclass(eq=False)
class Scope:
    branch: Branch | None = None
    members: dict[Node | Branch, None] = field(default_factory=dict)
    examples: dict[int, int] = field(default_factory=dict)
    raises: bool = False

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.branch.parent if scope.branch else None

    def add(self, member: Node | Branch) -> None:
        if not any(member in scope.members for scope in self.outwards()):
            self.members[member] = None

    @property
    def sibling(self) -> Scope | None:
        return self.branch.sides[self is self.branch.sides[0]] if self.branch else None


class Branch:
    """Runs its first side if a size is not negative, and its second otherwise."""

    def __init__(self, parent: Scope, condition: Size, location: Any) -> None:
        self.parent, self.condition, self.location = parent, condition, location
        self.sides = Scope(self), Scope(self)
        self.choices: dict[tuple[Node, Node], Choice] = {}

    def choose(self, first: Node, second: Node, spec: Spec, is_number: bool = False) -> Node:
        if first is second:
            return first
        choice = Choice(spec, operands=(first, second), is_number=is_number)
        return self.choices.setdefault((first, second), choice)

    def close(self, first: Facts, second: Facts) -> None:
        """What both sides compute moves in front of the branch."""
        for side, facts in zip(self.sides, (first, second), strict=True):
            side.examples = facts.examples
        for member in [m for m in self.sides[0].members if m in self.sides[1].members]:
            del self.sides[0].members[member], self.sides[1].members[member]
            self.parent.add(member)
        self.parent.add(self)


class Undecided(Exception):
    """Whether this size is negative shows only at run time, so both cases must be traced."""

    def __init__(self, size: Size) -> None:
        self.size = size


class Graph(KernelBuilder):
    """Equal computations are one node, which is a member of each scope that needs it."""

    def __init__(self) -> None:
        super().__init__()
        self.scope = Scope()

    def _add(self, key: Hashable, node: Node) -> Node:
        return self.placed(self._known.setdefault(key, node))

    def placed(self, node: Node) -> Node:
        self.scope.add(node)
        return node

    def apply(self, primitive: Primitive, operands: Sequence[Node], spec: Spec) -> Node:
        if (known := self._known.get((primitive, *operands))) and known.spec != spec:
            del self._known[(primitive, *operands)]  # another path knew more about its sizes
        return self.placed(super().apply(primitive, operands, spec))

    def reshaped(self, node: Node, shape: Shape) -> Node:
        return self.apply(p.Reshape(shape), [node], Spec(shape, node.spec.dtype))

    def of_size(self, size: Size) -> Node:
        iota = self.apply(p.Iota(size, 1), [], Spec((1,), dtypes.INT64))  # type: ignore[arg-type]
        return self.reshaped(iota, ())


class Oracle(Symbols):
    """Answers the comparisons of symbolic ints from the facts of the path being traced."""

    def __init__(self) -> None:
        super().__init__()
        self.facts = Facts()
        self.nodes: list[Node] = []
        """The 0-d int64 value of each symbol."""
        self.axes: set[Size] = set()
        """Sizes of tensors that depend on dynamic dimensions alone."""
        self.assumes_long_axes = False

    def enter(self, facts: Facts) -> None:
        self.facts, self.examples = facts, facts.examples

    def symbol(self, node: Node, domain: Domain, example: int | None = None) -> Any:
        if node not in self.nodes:
            self.nodes.append(node)
        number = self.nodes.index(node)
        if number not in self.facts.domains:
            if example is None:
                example = domain.low if domain.listed is not None else max(domain.low, 0)
            self.enter(self.facts.with_symbol(number, domain, min(example, domain.high)))
        return self.wrap(sizes.symbol(number))

    def is_of_dimensions(self, size: Size) -> bool:
        kinds = {type(self.nodes[number]) for number in sizes.symbols_in(size)}
        return kinds == {Extent}

    def wrap(self, size: Size) -> Any:
        return size if isinstance(size, int) else super().wrap(self.facts.simplified(size))

    def is_non_negative(self, size: Size) -> bool:
        image = self.facts.image(size := self.facts.with_its_sign(size))
        if image.low < 0 <= image.high:
            raise Undecided(size)
        return image.low >= 0

    def is_zero(self, size: Size) -> bool:
        image = self.facts.image(size := self.facts.with_its_sign(size))
        # An operator's general case also serves an axis of size 1, unless that must broadcast.
        is_general = self.assumes_long_axes and bool({size + 1, 1 - size} & self.axes)
        if is_general or not Domain.of(0) <= image:
            return False
        return self.is_non_negative(size) and self.is_non_negative(-size)

    def find_value(self, number: int) -> Undecided:
        """The next question on the way to a symbol's exact value."""
        listed = self.facts.domains[number].listed
        if listed is None or len(listed) > MOST_PATHS:
            kind = "dimension" if isinstance(self.nodes[number], Extent) else "int"
            raise Refusal(f"it needs the exact value of a run-time {kind}")
        return Undecided(sizes.symbol(number) - int(listed[len(listed) // 2]))


class BranchingRecorder(TensorRecorder):
    symbols: Oracle
    kernel: Graph

    def __init__(self) -> None:
        self.symbols, self.kernel = Oracle(), Graph()

    def note_axes(self, shape: Sequence[Any]) -> None:
        for size in shape:
            if isinstance(size, Symbolic) and self.symbols.is_of_dimensions(size.size):
                self.symbols.axes.add(size.size)
            elif isinstance(size, Symbolic):
                bool(size == 1)  # where it is, the axis may broadcast

    def guard_layout(self, primitive: Primitive, operands: Sequence[Tensor], shape: Shape) -> None:
        self.note_axes(shape)
        if isinstance(primitive, p.Concat):  # its upstream form reads from every dynamic part
            for part in operands:
                bool(part.shape[primitive.axis] > 0)
