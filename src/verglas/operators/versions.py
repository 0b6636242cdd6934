"""What torch keeps for a derivative, and the writes to it that torch does not notice.

torch keeps tensors by reference, and raises if their count of writes has changed. `.data` and a few
other aliases have a counter of their own, so after a write through one torch differentiates with
the new elements. Which those are depends on its formulas, so such a derivative is refused.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from verglas.operators import dtypes
from verglas.operators.overload import Operator, tensors_in
from verglas.operators.tensor import Tensor

OVERWRITTEN = (
    "a derivative that may need a tensor whose elements have since been changed through `.data`, "
    "or another alias that autograd does not follow, is not supported (write to a clone)"
)


def _names(*lines: str) -> frozenset[str]:
    return frozenset(name for line in lines for name in line.split())


_OWN_COUNTER = _names("data _unsafe_view unsafe_chunk unsafe_split unsafe_split_with_sizes")
# Any operator that is not listed counts as keeping all of its operands and results.
_KEEPING_INDICES = _names(
    "add sub rsub neg sum mean cumsum clone contiguous to _to_copy type_as copy fill zero reshape",
    "flatten cat concat stack flip roll repeat tile tril triu pad constant_pad_nd where dropout",
    "masked_fill index index_select index_put embedding sign round floor ceil trunc",
)
_KEEPING_FACTORS = _names(
    "mul div matmul mm bmm mv dot outer linear conv1d conv2d conv3d convolution _convolution"
)
_KEEPING_RESULTS = _names("exp expm1 sqrt rsqrt reciprocal tan tanh sigmoid relu softmax")
_KEEPING_OPERANDS = _names(
    "sin cos log log1p abs erf clamp clamp_min clamp_max hardtanh leaky_relu gelu silu softplus",
    "maximum minimum gather layer_norm batch_norm",
)


class Kept(NamedTuple):
    tensor: Tensor
    needed_by: Sequence[Tensor]
    """The operands whose derivatives use it."""
    is_result: bool


def _name(operator: Operator) -> str:
    return operator.schema.name.partition("::")[2]


def gives_own_counter(operator: Operator) -> bool:
    """Whether its results are aliases whose writes are not counted for its operand."""
    return _name(operator) in _OWN_COUNTER


def writes_uncounted(operator: Operator) -> bool:
    return _name(operator) == "set_data" or operator.effects_if in ("training", "use_input_stats")


def may_hide_writes(operator: Operator, writes: bool) -> bool:
    is_uncounted = writes and writes_uncounted(operator)
    return is_uncounted or gives_own_counter(operator) or bool(operator.adopts)


def _written_positions(operator: Operator, arguments: Sequence[Any]) -> list[int]:
    parameters = operator.schema.parameters
    pairs = zip(parameters, arguments, strict=False)
    if any(parameter.name == operator.effects_if and not x for parameter, x in pairs):
        return []
    return [i for i in operator.tensor_parameters if parameters[i].written]


def overwritten(operator: Operator, arguments: Sequence[Any]) -> list[Tensor]:
    """The operands that may have other elements after a call."""
    if operator.reshapes and not operator.resizes:
        return [arguments[0]] if writes_uncounted(operator) else []
    return [x for i in _written_positions(operator, arguments) for x in tensors_in(arguments[i])]


def kept(operator: Operator, arguments: Sequence[Any], value: Any) -> Iterator[Kept]:
    """At least what torch keeps of a call. It copies an operand that the operator itself writes."""
    written, parameters = _written_positions(operator, arguments), operator.schema.parameters
    given = [(i, x) for i in operator.tensor_parameters for x in tensors_in(arguments[i])]
    operands, name = [x for _, x in given], _name(operator).removesuffix("_")
    for at, x in given:
        if at in written or name in _KEEPING_RESULTS:
            continue
        if name in _KEEPING_FACTORS:
            if parameters[at].name != "bias":
                others = [y for i, y in given if i != at or (name, at) == ("div", 1)]
                yield Kept(x, others, False)
        elif name not in _KEEPING_INDICES or dtypes.is_integral(x.dtype):
            yield Kept(x, operands, False)
    # In place, an activation goes by its result.
    is_in_place = 0 in written
    if name not in _KEEPING_INDICES and name not in _KEEPING_FACTORS:
        if is_in_place or name not in _KEEPING_OPERANDS:
            yield from (Kept(y, operands, True) for y in tensors_in(value))
