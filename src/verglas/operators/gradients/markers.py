"""Rules for the markers. `Detach` needs none, as nothing passes it."""

from __future__ import annotations

from verglas.errors import UnsupportedError
from verglas.operators import primitives as p
from verglas.operators import table
from verglas.operators.autograd import OWN_RULES
from verglas.operators.gradients.base import Step, rule
from verglas.operators.tensor import Tensor


@rule(p.Watch, p.Check)
def unchanged(step: Step[p.Watch | p.Check], _: int) -> Tensor:
    return step.gradient


@rule(p.Derived)
def derived(step: Step[p.Derived], position: int) -> Tensor | None:
    name, axes = step.primitive.rule, step.primitive.axes
    table.import_families()
    if name not in OWN_RULES:
        raise UnsupportedError(f"there is no rule {name!r} for a derivative")
    options = {"axes": axes} if axes else {}
    found = OWN_RULES[name](step.gradient, step.result, *step.operands[1:], **options)
    gradients = [found] if found is None or isinstance(found, Tensor) else found
    if position > len(gradients):
        raise UnsupportedError(f"the derivative of {name} by operand {position} is not supported")
    return gradients[position - 1]
