"""What a world of values, with no aliasing and no interpreter to fall back on, cannot keep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.dialects import cf

from verglas.dialects import lin
from verglas.dialects.regions import ops_in
from verglas.lowering.boundary import Argument, Place, root_of
from verglas.lowering.methods.exploring import Case, Method, MethodRefusal, Structure
from verglas.lowering.methods.states import name_of
from verglas.lowering.refusal import Refusal
from verglas.lowering.tracing.graph import NO_BROADCAST, TOO_LARGE


def cases_of(structures: Sequence[Structure]) -> Iterator[tuple[Method, Case]]:
    for structure in structures:
        yield from ((method, x) for method, x in structure.cases.items() if isinstance(x, Case))


def needs_layouts(structures: Sequence[Structure]) -> bool:
    """Whether `reshape` and its like give a view shows only once that is written."""
    for _, case in cases_of(structures):
        nodes = dict(case.before.nodes())
        if any(nodes[place].is_irregular for place in case.lowered.boundary.written):
            return True
    return False


def check(structures: Sequence[Structure], root: str | None) -> None:
    for method, case in cases_of(structures):
        for refusal in _refusals(method, case, root):
            raise MethodRefusal(method, refusal)


def _refusals(method: Method, case: Case, root: str | None) -> Iterator[Refusal]:
    shared = shared_writes(case)
    for place, writer in zip(case.lowered.boundary.written, case.lowered.writers, strict=True):
        if isinstance(argument := root_of(place), Argument):
            name = method.parameters[argument.index]
            yield Refusal(f"it writes to the argument {name!r}, which is passed by value", writer)
        elif place in shared:
            problem = "may share its memory with other state"
            yield Refusal(
                f"it writes to the state {name_of(place, root)!r}, which {problem}", writer
            )
    for op in guesses_of(case):
        yield Refusal(f"no one function serves all sizes and states: {op.msg.data}", op)


def shared_writes(case: Case) -> list[Place]:
    """The tensors that it writes, and that may overlap others. Lowering saw them apart."""
    nodes, overlapping = dict(case.before.nodes()), case.before.overlapping()
    return [place for place in case.lowered.boundary.written if nodes.get(place) in overlapping]


def guesses_of(case: Case) -> list[cf.AssertOp]:
    """But for the limits that the manual states."""
    found = (op for op in ops_in(case.lowered.function) if isinstance(op, cf.AssertOp))
    guesses = (op for op in found if lin.GUESS in op.attributes)
    return [op for op in guesses if op.msg.data not in (NO_BROADCAST, TOO_LARGE)]
