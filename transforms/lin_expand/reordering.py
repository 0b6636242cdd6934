"""A transform ends by putting its bins in order, which a filter bank after it has no need of."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from verglas.dialects import lin
from verglas.dialects.lin import spec_of
from verglas.operators import primitives as p
from verglas.operators.primitives import Shape
from verglas.operators.tensor import Tensor, apply, cast, where
from verglas.transforms.lin_canonicalize import constant_of, primitive_of
from verglas.transforms.lin_expand.building import Builder, Expansion, merged, stand_ins

_MOST_VALUES = 100


class _Reordered:
    """An axis that elementwise ops and views have carried on from one constant gather."""

    def __init__(self) -> None:
        self.axes: dict[SSAValue, int] = {}
        """Where the axis is in each value on the way."""
        self.sizes: Shape = ()
        """Of the axes that are gathered from."""
        self.places: list[int] = []

    def follows(self, value: SSAValue, axis: int) -> bool:
        if value in self.axes or len(self.axes) > _MOST_VALUES:
            return self.axes.get(value) == axis
        self.axes[value], shape = axis, spec_of(value).shape
        primitive, operands = primitive_of(value)
        before = spec_of(operands[0]).shape if operands else ()
        if not isinstance(value.owner, Operation) or lin.may_raise(value.owner):
            return False
        match primitive:
            case p.Gather() if axis == 0:
                return self._is_gathered(before, operands[1:])
            case p.Permute(axes):
                return self.follows(operands[0], axes[axis])
            case p.Slice(_, _, steps) if (before[axis], steps[axis]) == (shape[axis], 1):
                return self.follows(operands[0], axis)
            case p.Reshape():
                inner = [(n, math.prod(before[a + 1 :])) for a, n in enumerate(before)]
                place = shape[axis], math.prod(shape[axis + 1 :])
                return place in inner and self.follows(operands[0], inner.index(place))
            case p.Elementwise() | p.Select() | p.Cast():
                aligned = [(x, axis - len(shape) + len(spec_of(x).shape)) for x in operands]
                varying = [(x, a) for x, a in aligned if spec_of(x).shape]
                return all(a >= 0 and self.follows(x, a) for x, a in varying)
        return False

    def _is_gathered(self, shape: Shape, operands: Sequence[SSAValue]) -> bool:
        """The indices are constants within the shape, as the gather cannot raise."""
        indices: list[Any] = [*map(constant_of, operands)]
        sizes = shape[: len(indices)]
        if any(index.ndim != 1 or index.size < 2 for index in indices):
            return False
        places, is_first = np.ravel_multi_index(indices, sizes).tolist(), not self.sizes
        if is_first:
            self.sizes, self.places = sizes, places
        is_reordering = len(set(places)) == len(places) > 0.8 * math.prod(sizes)
        return is_reordering and (self.sizes, self.places) == (sizes, places)

    def unordered(self, builder: Builder, value: SSAValue, made: dict[SSAValue, Tensor]) -> Tensor:
        """The value with the axes that were gathered from in the place of that axis."""
        if value not in self.axes:
            return builder.tensor(value)
        if value not in made:
            primitive, operands = primitive_of(value)
            if isinstance(primitive, p.Gather):
                return builder.tensor(operands[0])
            given = [self.unordered(builder, x, made) for x in operands]
            made[value] = apply(self._widened(builder.tensor(value), value), *given)
        return made[value]

    def _widened(self, old: Tensor, value: SSAValue) -> p.Primitive:
        axis, count, (primitive, _) = self.axes[value], len(self.sizes), primitive_of(value)

        def put(values: Sequence[Any], new: Sequence[Any]) -> Shape:
            return (*values[:axis], *new, *values[axis + 1 :])

        match primitive:
            case p.Permute(axes):
                moved = [a + (count - 1) * (a > axes[axis]) for a in axes]
                return p.Permute(put(moved, range(axes[axis], axes[axis] + count)))
            case p.Slice(starts, _, steps):
                starts, steps = put(starts, [0] * count), put(steps, [1] * count)
                return p.Slice(stand_ins(starts), put(old.shape, self.sizes), stand_ins(steps))
            case p.Reshape():
                return p.Reshape(put(old.shape, self.sizes))
        assert primitive
        return primitive


def _reordered_terms(op: Operation) -> _Reordered | None:
    """Of a product's left operand, unless something else needs them in their order."""
    terms, shape = _Reordered(), spec_of(op.operands[0]).shape
    if not terms.follows(op.operands[0], len(shape) - 1):
        return None
    users = {use.operation for value in terms.axes for use in value.uses}
    return terms if users <= {op, *(value.owner for value in terms.axes)} else None


class ReorderWeights(Expansion):
    """A product with a constant takes its terms in any order, if the constant's rows follow."""

    def applies(self, op: lin.PrimitiveOp) -> bool:
        has_weights = op.PRIMITIVE is p.Matmul and constant_of(op.operands[1]) is not None
        return has_weights and _reordered_terms(op) is not None

    def expand(self, builder: Builder, primitive: p.Matmul, *operands: Tensor) -> Tensor:
        terms, weights = _reordered_terms(builder.op), constant_of(builder.op.operands[1])
        assert terms and weights is not None
        is_used = np.zeros(terms.sizes, bool)
        is_used.flat[terms.places] = True
        rows = np.zeros((*weights.shape[:-2], is_used.size, weights.shape[-1]), weights.dtype)
        rows[..., terms.places, :] = weights
        left = terms.unordered(builder, builder.op.operands[0], {})
        left = where(Tensor(is_used), left, cast(0, left.dtype))
        return merged(left, operands[0].ndim - 1, left.ndim) @ Tensor(rows)
