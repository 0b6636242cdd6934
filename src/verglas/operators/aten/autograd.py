"""torch's autograd. A program that uses it has the `autograd` forms of the operators on modes and
flags, which elsewhere do nothing and fold away."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from verglas.errors import UnsupportedError, require
from verglas.operators import dtypes
from verglas.operators.aten.numerics import same_shape
from verglas.operators.autograd import UNUSED, Autograd, Unused
from verglas.operators.overload import tensors_in
from verglas.operators.table import operator
from verglas.operators.tensor import RECORDER, Tensor, cast, full

_stateful = partial(operator, autograd=True, lays_out=True)
_KEEP = "bool? retain_graph=None, bool create_graph=False"
_HINT = "Here only `requires_grad_` in the same call, or `verglas.grad`, starts a history"
_UNTRACKED = f"does not require grad and does not have a grad_fn. {_HINT}"
_UNKNOWN_FLAG = (
    "reading `requires_grad`, `is_leaf` or `.grad` is not supported where it depends on which "
    "parameters are frozen"
)

_SHARED = (
    "a derivative that torch may give in the memory of `grad_outputs` or of another derivative, as "
    "it does through `x + 1`, is not supported where "
)

Check = Callable[[object], None]
Seeds = Sequence[Tensor | None] | None


def _state() -> Autograd:
    if not isinstance(state := RECORDER.get(), Autograd):
        raise UnsupportedError("autograd needs a module with the attribute `script.autograd`")
    return state


@_stateful("autograd::is_grad_enabled() -> bool")
def is_grad_enabled() -> bool:
    return _state().is_enabled


@_stateful("autograd::set_grad_enabled(bool val) -> ()")
def set_grad_enabled(is_enabled: bool) -> None:
    _state().is_enabled = is_enabled


@_stateful("autograd::requires_grad(Tensor a) -> bool")
def requires_grad(x: Tensor) -> bool:
    return _state().requires_grad(x) or _state().seems_tracked(x)


@_stateful("autograd::is_leaf(Tensor self) -> bool")
def is_leaf(x: Tensor) -> bool:
    return _state().is_leaf(x) and not _state().seems_computed(x)


@_stateful("autograd::requires_grad_(Tensor(a!) self, bool requires_grad=True) -> Tensor(a!)")
def set_requires_grad(x: Tensor, is_required: bool) -> Tensor:
    state = _state()
    if is_required:
        problem = "only Tensors of floating point and complex dtype can require gradients"
        require(not dtypes.is_integral(x.dtype), problem)
        state.watch(x)
    elif state.is_leaf(x):
        state.forget(x)
    return x


@_stateful("autograd::watch(Tensor(a!)? self) -> ()")
def watch(x: Tensor | None) -> None:
    """Follows a read of a tensor that requires grad in the archive."""
    if x is not None and not dtypes.is_integral(x.dtype):
        _state().watch(x)


@_stateful(*(f"autograd::flagged({x} self) -> {x}" for x in ("Tensor(a)", "Tensor(a)?")))
def flagged(x: Tensor | None) -> Tensor | None:
    """Likewise, but `x` stays as it is, so that it can be a constant."""
    if x is None or dtypes.is_integral(x.dtype) or _state().may_require_grad(x):
        return x
    return _state().leaf_like(x)


@_stateful(*(f"autograd::flagged({x} self) -> {x}" for x in ("Tensor(a)[]", "Tensor(a)?[]")))
def all_flagged(tensors: list[Tensor | None]) -> list[Tensor | None]:
    return [*map(flagged, tensors)]


@_stateful("autograd::detach_(Tensor(a!) self) -> Tensor(a!)")
def detach_(x: Tensor) -> Tensor:
    _state().forget(x)
    return x


@_stateful("retain_grad(Tensor(a!) self) -> ()")
def retain_grad(x: Tensor) -> None:
    require(
        _state().may_require_grad(x), "can't retain_grad on Tensor that has requires_grad=False"
    )
    _state().retain(x)


@_stateful("prim::grad(Tensor(a) a) -> Tensor(a)")
def grad_of(x: Tensor) -> Tensor | None:
    """It is not `x`, but the schema must say that two readings give one tensor. None stands for
    torch's undefined tensor, which a program can pass on and return, but not compute with."""
    return _state().grad_of(x)


@_stateful("autograd::collect_grad(Tensor self, Tensor(a!)? total) -> Tensor(a!)?")
def collect_grad(x: Tensor, total: Tensor | None) -> Tensor | None:
    """Follows a `backward`: adds what it has given a parameter to the `.grad` that lasts."""
    state = _state()
    if (gradient := state.grad_of(x)) is None:
        return total
    keep(gradient)
    state.set_grad(x, None)
    return gradient if total is None else total.assign(total + gradient)


def _checking(name: str) -> Callable[[Check], Check]:
    kinds = ("Tensor?", "Tensor[]", "Tensor?[]")
    return _stateful(*(f"autograd::{name}({kind} value) -> ()" for kind in kinds))


@_checking("require_flag")
def require_flag(value: object) -> None:
    """Before `requires_grad` is read, where parameters whose flags are not known may decide it."""
    if not all(_state().requires_grad(x) for x in _inexact(value)):
        raise UnsupportedError(_UNKNOWN_FLAG)


@_checking("require_history")
def require_history(value: object) -> None:
    """Likewise, where it matters whether a tensor is a leaf."""
    if any(_state().is_leaf(x) for x in _inexact(value)):
        raise UnsupportedError(_UNKNOWN_FLAG)


def _inexact(value: object) -> list[Tensor]:
    return [x for x in tensors_in(value) if not dtypes.is_integral(x.dtype)]


@_checking("keep_plain")
def keep_plain(value: object) -> None:
    """Follows a write to a part of the state whose flags a later call may read."""
    if any(map(requires_grad, tensors_in(value))):
        raise UnsupportedError(
            "keeping a tensor that requires grad in the state, where a later call may read its "
            "`requires_grad` or `is_leaf`, is not supported (detach the tensor)"
        )


@_checking("keep")
def keep(value: object) -> None:
    """Follows a write to the state, in a program that also differentiates by the state."""
    state = _state()
    if any(state.requires_grad(x) and not state.is_leaf(x) for x in tensors_in(value)):
        raise UnsupportedError(
            "keeping a history in the state for a later call is not supported (detach the tensor)"
        )


@_stateful(
    *(
        f"autograd::require_apart({outputs} outputs, Tensor[]? inputs, {seeds} seeds, "
        "bool mutually) -> ()"
        for outputs, seeds in (("Tensor", "Tensor?"), ("Tensor[]", "Tensor?[]?"))
    )
)
def require_apart(
    outputs: Tensor | list[Tensor],
    inputs: list[Tensor] | None,
    seeds: Tensor | Seeds,
    mutually: bool,
) -> None:
    """Before a derivative, or without `inputs` a `backward`, in a program that may write to its
    results or seeds. With `mutually`, the results must also be apart from each other."""
    state, seeds = _state(), [seeds] if isinstance(seeds, Tensor) else seeds or []
    starts = state.keepers() if inputs is None else [*filter(state.may_require_grad, inputs)]
    given = {n for n, seed in enumerate(seeds) if seed is not None}
    if given or (mutually and len(starts) > 1):
        if inputs is None:  # `retain_grad` always copies
            starts = [*filter(state.is_leaf, starts)]
        found = state.sharing([*tensors_in(outputs)], starts, inputs is None)
        if given & found.seeds or (mutually and found.overlap):
            raise UnsupportedError(f"{_SHARED}the model may write to either (write to a clone)")


def _require_no_history(outputs: list[Tensor], inputs: list[Tensor], seeds: list[Tensor]) -> None:
    """Even without `create_graph`, a seed that torch gives back has its own."""
    tracked = {n for n, seed in enumerate(seeds) if _state().may_require_grad(seed)}
    if tracked and tracked & _state().sharing(outputs, inputs, False).seeds:
        raise UnsupportedError(f"{_SHARED}that requires grad (detach it, or pass `create_graph`)")


def _seeded(outputs: Sequence[Tensor], seeds: Seeds) -> list[Tensor]:
    seeds = seeds or [None] * len(outputs)
    require(len(seeds) == len(outputs), f"got {len(outputs)} tensors and {len(seeds)} gradients")
    found = []
    for y, seed in zip(outputs, seeds, strict=True):
        if seed is None:
            require(y.size == 1, "grad can be implicitly created only for scalar outputs")
            require(not dtypes.is_complex(y.dtype), "grad can be implicit only for real outputs")
            seed = full(y.shape, 1, y.dtype)
        problem = f"a gradient of shape {list(seed.shape)} for an output of shape {list(y.shape)}"
        require(same_shape(seed.shape, y.shape), f"Mismatch in shape: {problem}")
        found.append(cast(seed, y.dtype))
    return found


@_stateful(
    f"grad(Tensor[] outputs, Tensor[] inputs, Tensor?[]? grad_outputs=None, {_KEEP},"
    " bool allow_unused=False) -> Tensor?[]"
)
def grad(
    outputs: list[Tensor],
    inputs: list[Tensor],
    seeds: Seeds,
    _retain_graph: bool | None,
    create_graph: bool,
    allow_unused: bool,
) -> list[Tensor | None]:
    state = _state()
    # Parameters count as constants, so an output that torch tracks may be untracked here.
    is_tracked = allow_unused or any(map(state.may_require_grad, outputs))
    require(is_tracked, f"element 0 of tensors {_UNTRACKED}")
    for x in inputs:
        problem = f"One of the differentiated Tensors does not require grad. {_HINT}"
        require(state.may_require_grad(x), problem)
    unused = Unused.NONE if allow_unused else Unused.RAISES
    given = _seeded(outputs, seeds)
    if not create_graph:
        _require_no_history(outputs, inputs, given)
    found = state.gradients(outputs, given, inputs, create_graph, unused)
    require(allow_unused or all(x is not None for x in found), UNUSED)
    return found


@_stateful(f"backward(Tensor self, Tensor? gradient=None, {_KEEP}) -> ()")
def backward_from(y: Tensor, seed: Tensor | None, retain: bool | None, create_graph: bool) -> None:
    backward([y], [seed], retain, create_graph)


@_stateful(f"backward(Tensor[] tensors, Tensor?[]? grad_tensors=None, {_KEEP}) -> ()")
def backward(outputs: list[Tensor], seeds: Seeds, _retain: bool | None, create_graph: bool) -> None:
    state = _state()
    require(any(map(state.may_require_grad, outputs)), f"element 0 of tensors {_UNTRACKED}")
    keepers = state.keepers()
    found = state.gradients(outputs, _seeded(outputs, seeds), keepers, create_graph, Unused.NONE)
    was_enabled, state.is_enabled = state.is_enabled, create_graph
    for x, gradient in zip(keepers, found, strict=True):
        if gradient is None:
            continue
        if (total := state.grad_of(x)) is None:
            state.set_grad(x, gradient)
        elif create_graph or not state.is_leaf(x):
            state.set_grad(x, total + gradient)
        else:
            total.assign(total + gradient)
    state.is_enabled = was_enabled


@_stateful("autograd::derivatives(Tensor output, Tensor[] inputs) -> Tensor[]")
def derivatives(y: Tensor, inputs: list[Tensor]) -> list[Tensor]:
    """Of the sum of `y`, with zeros for what it does not depend on. `verglas.grad` calls it."""
    require(dtypes.is_floating(y.dtype), f"cannot differentiate a result of dtype {y.dtype}")
    found = _state().gradients([y], [full(y.shape, 1, y.dtype)], inputs, False, Unused.ZEROS)
    pairs = zip(inputs, found, strict=True)
    return [full(x.shape, 0, x.dtype).copy() if g is None else g for x, g in pairs]
