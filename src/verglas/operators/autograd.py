"""What operators know of autograd: their own rules, and the recorder that keeps a history.

Nothing here costs more than a look at the recorder, unless the program takes a derivative.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import wraps
from typing import Any, NamedTuple, TypeVar

from verglas.errors import ProgramError, UnsupportedError, require
from verglas.operators import dtypes, types
from verglas.operators import primitives as p
from verglas.operators.overload import Operator
from verglas.operators.symbolic import known
from verglas.operators.tensor import RECORDER, Tensor, apply, cast

F = TypeVar("F", bound=Callable[..., Tensor])
OwnRule = Callable[..., Tensor | Sequence[Tensor | None] | None]
"""From the result's gradient, the result, the operands and any `axes`, to the operands' gradients.

None is zero. A rule may leave out the last operands, which then have no derivative.
"""

OWN_RULES: dict[str, OwnRule] = {}
WRITE_TO_LEAF = "a leaf Variable that requires grad is being used in an in-place operation"
UNUSED = (
    "One of the differentiated Tensors appears to not have been used in the graph. "
    "Set allow_unused=True if this is the desired behavior."
)
_COMPARING_IN_PLACE = {
    f"aten::{name}_"
    for names in ("eq ne lt le gt ge", "not_equal less less_equal greater greater_equal")
    for name in names.split()
}


# In torch the slope of these is a function of the operand, though its own derivative is zero.
_FLAT_SLOPE = re.compile(
    r"aten::(abs(olute)?|(p|leaky_)?relu6?|threshold|hardtanh|(hard|soft)shrink|l1_loss|nll_loss.*"
    r"|(linalg_(vector_)?)?norm|_?(adaptive_|fractional_)?(max|avg)_pool.d(_with_indices)?"
    r"|(reflection|replication)_pad.d)_?"
)
_SLOPE_OF_ALL = re.compile(r"aten::(_?conv.*|batch_norm)")


class Unused(Enum):
    """What the program makes of an input that no output depends on."""

    NONE = auto()
    ZEROS = auto()
    RAISES = auto()


class Sharing(NamedTuple):
    """Where torch may give derivatives without copying them."""

    seeds: set[int]
    """The numbers of the seeds in whose memory it may give one."""
    overlap: bool
    """Whether two of them may be in the same memory."""


class Differentiating:
    """A recorder whose results may be differentiated, so that it needs the markers."""


class Autograd(Differentiating, ABC):
    """The state of torch's autograd during one call, on numpy or while lowering."""

    is_enabled: bool
    """Grad mode."""
    knows_elements = False
    has_made_open_choice = False
    """Whether this call has made a choice that compiled code may leave to it: among equal floats,
    or whether a derivative uses an input."""

    @abstractmethod
    def requires_grad(self, x: Tensor) -> bool: ...

    @abstractmethod
    def may_require_grad(self, x: Tensor) -> bool:
        """Lowering can answer this where only the run time decides `requires_grad`."""

    @abstractmethod
    def is_leaf(self, x: Tensor) -> bool: ...

    @abstractmethod
    def seems_tracked(self, x: Tensor) -> bool:
        """In torch a view that is made without grad mode has its base's flag and hands it on to
        what is computed from it, though no derivative passes."""

    def seems_computed(self, x: Tensor) -> bool:
        """Whether it is such a result, and so no leaf."""
        return self.seems_tracked(x)

    @abstractmethod
    def watch(self, x: Tensor) -> None:
        """Makes a tensor require grad."""

    @abstractmethod
    def leaf_like(self, x: Tensor) -> Tensor:
        """A leaf that gets no `.grad`, with the elements of a tensor that nothing writes."""

    @abstractmethod
    def forget(self, x: Tensor) -> None:
        """Drops a tensor's history."""

    @abstractmethod
    def gradients(
        self,
        outputs: Sequence[Tensor],
        seeds: Sequence[Tensor],
        inputs: Sequence[Tensor],
        create_graph: bool,
        unused: Unused,
    ) -> list[Tensor | None]:
        """New tensors, or None for an input that no output depends on.

        For one that only some ways use, lowering itself gives zeros or raises on the others.
        """

    @abstractmethod
    def sharing(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], are_kept: bool
    ) -> Sharing:
        """With `are_kept`, of the `.grad`s that `backward` gives."""

    @abstractmethod
    def retain(self, x: Tensor) -> None: ...

    @abstractmethod
    def keepers(self) -> list[Tensor]:
        """The tensors that `backward` gives a `.grad`."""

    @abstractmethod
    def grad_of(self, x: Tensor) -> Tensor | None: ...

    @abstractmethod
    def set_grad(self, x: Tensor, grad: Tensor | None) -> None: ...

    def admit(self, operator: Operator, arguments: Sequence[Any]) -> None:
        """Raises for a call that torch forbids, or through which no history can be kept."""
        for position in operator.tensor_parameters:
            x, parameter = arguments[position], operator.schema.parameters[position]
            if x is None and parameter.type == types.TENSOR:
                raise ProgramError("Expected a proper Tensor but got None, such as a missing .grad")
            is_moved = operator.reshapes and parameter.written and isinstance(x, Tensor)
            if is_moved and self.may_require_grad(x):
                if operator.resizes or operator.adopts or not self.is_enabled:
                    name = operator.schema.name
                    raise UnsupportedError(
                        f"{name} of a tensor that requires grad is not supported"
                    )
                require(not self.is_leaf(x), WRITE_TO_LEAF)

    def finish(self, operator: Operator, arguments: Sequence[Any]) -> None:
        """In torch, the floats that a comparison writes depend on both of its sides."""
        if operator.schema.name in _COMPARING_IN_PLACE and self.is_enabled:
            x, other = arguments
            if isinstance(other, Tensor) and not dtypes.is_integral(x.dtype):
                x.assign(flat(x, other))


def is_differentiating() -> bool:
    return isinstance(RECORDER.get(), Differentiating)


def is_lowering() -> bool:
    state = RECORDER.get()
    return state is not None and not (isinstance(state, Autograd) and state.knows_elements)


def constant(x: Tensor) -> Tensor:
    """`x` without a derivative."""
    return apply(p.Detach(), x) if is_differentiating() and x.dtype.kind not in "biu" else x


def derivative(rule: OwnRule, broadcasts: bool = False) -> Callable[[F], F]:
    """Gives a function of tensors a rule, in place of what follows from its primitives.

    Numbers among its operands reach the rule as tensors. Its only other parameter may be `axes`.
    With `broadcasts`, the rule gets its operands in the shape of the result.
    """

    def decorate(function: F) -> F:
        name = function.__name__.strip("_")
        assert name not in OWN_RULES, f"two rules are called {name}"
        OWN_RULES[name] = rule

        @wraps(function)
        def derived(*operands: Any, **options: Any) -> Tensor:
            if not is_differentiating():
                return function(*operands, **options)
            inert = (constant(x) if _is_strong(x) else x for x in operands)
            value = function(*inert, **options)
            if value.dtype.kind in "biu":
                return value
            given = (x if _is_strong(x) else cast(x, value.dtype) for x in operands)
            given = (x.expand(value.shape) if broadcasts and x.ndim else x for x in given)
            return apply(p.Derived(name, tuple(options.get("axes", ()))), value, *given)

        return derived  # type: ignore[return-value]

    return decorate


def _is_strong(x: Any) -> bool:
    return isinstance(x, Tensor) and x.weak is None


@derivative(lambda g, y, value, *others: [g, *[None] * len(others)])
def flat(value: Tensor, *others: Tensor) -> Tensor:
    """`value`, which counts as depending on the others too, with a derivative of zero."""
    return value


@derivative(lambda g, y, value: flat(g, y))
def flat_slope(value: Tensor) -> Tensor:
    """`value`, on which the gradient that passes through it counts as depending."""
    return value


@derivative(lambda g, y, value, model: (None, g))
def following(value: Tensor, model: Tensor) -> Tensor:
    """`value`, with the derivative of another tensor of its shape."""
    return value


@derivative(lambda g, y, value, share: (g * share, None))
def scaling_gradient(value: Tensor, share: Tensor) -> Tensor:
    return value


@derivative(lambda g, y, value, x, slope: (None, g * slope, None))
def sloped(value: Tensor, x: Tensor, slope: Tensor) -> Tensor:
    """`value`, whose derivative by `x` is given. A second derivative goes through `slope`."""
    return value


def has_flat_slope(operator: Operator, arguments: Sequence[Any]) -> bool:
    """Whether a second derivative through a call is at least zeros, and never None."""
    name = operator.schema.name
    if name in ("aten::pow", "aten::pow_"):
        return not isinstance(arguments[1], Tensor) and arguments[1] == 1
    if name == "aten::pad":
        return arguments[2] in ("reflect", "replicate")
    return bool(_FLAT_SLOPE.fullmatch(name))


def has_tracked_slope(operator: Operator) -> bool:
    """Whether torch's slope requires grad even where it does not depend on any such operand."""
    return bool(_SLOPE_OF_ALL.fullmatch(operator.schema.name))


def passes_history(operator: Operator) -> bool:
    name = operator.schema.name
    return not (name.endswith(("_like", "::data")) or "::new_" in name or "detach" in name)


def skips_inputs(operator: Operator, tensors: Sequence[Tensor]) -> bool:
    """Whether a call may have taken a short cut for tensors without elements, such as a lone atom's
    list of neighbours. In torch its results would still depend on its inputs."""
    is_computed = passes_history(operator) and not operator.schema.results[0].aliases
    return is_computed and any(known(x.size == 0) for x in tensors)
