"""Contractions of any axes, each as a chain of matrix products."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from verglas.errors import ProgramError, require
from verglas.operators import primitives as p
from verglas.operators.aten.numerics import require_same_dtype
from verglas.operators.aten.reductions import total
from verglas.operators.aten.views import distinct_axes
from verglas.operators.layout import Order, Strided, strided_order
from verglas.operators.table import operator
from verglas.operators.tensor import Tensor, apply

Label = str | int
"""A letter, or for an axis under an ellipsis its place counted from the ellipsis's end."""

_SUBSCRIPTS = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Term(NamedTuple):
    tensor: Tensor
    labels: list[Label]

    def sizes(self, labels: Sequence[Label]) -> list[int]:
        return [self.tensor.shape[self.labels.index(label)] for label in labels]

    def ordered(self, labels: Sequence[Label]) -> Tensor:
        return self.tensor.permute([self.labels.index(label) for label in labels])

    def matrices(self, batch: list[Label], rows: list[Label], columns: list[Label]) -> Tensor:
        shape = [*self.sizes(batch), math.prod(self.sizes(rows)), math.prod(self.sizes(columns))]
        return self.ordered(batch + rows + columns).reshape(shape)

    def summed(self, keep: Collection[Label]) -> _Term:
        axes = [axis for axis, label in enumerate(self.labels) if label not in keep]
        kept = [label for label in self.labels if label in keep]
        return _Term(total(self.tensor, axes), kept) if axes else self


def _term(x: Tensor, labels: list[Label]) -> _Term:
    """A term with distinct labels: a repeated one takes the diagonal."""
    term, distinct = _Term(x, labels), list(dict.fromkeys(labels))
    if len(distinct) == len(labels):
        return term
    require(tuple(term.sizes(labels)) == x.shape, "a repeated subscript has different sizes")
    steps = tuple(tuple(int(label == other) for other in labels) for label in distinct)
    return _Term(apply(p.Reindex(tuple(term.sizes(distinct)), steps), x), distinct)


def _multiply(a: _Term, b: _Term, keep: Collection[Label]) -> _Term:
    # A summed axis of size 1 broadcasts, so each side can be summed on its own.
    paired = [x for x in a.labels if x in b.labels and (a.sizes([x]) == b.sizes([x]))]
    a, b = a.summed([*keep, *paired]), b.summed([*keep, *paired])
    batch = [x for x in a.labels if x in b.labels and x in keep]
    inner = [x for x in paired if x not in keep]
    rows = [x for x in a.labels if x not in b.labels]
    columns = [x for x in b.labels if x not in a.labels]
    left, right = a.matrices(batch, rows, inner), b.matrices(batch, inner, columns)
    product = left @ right if inner else left * right
    shape = [*product.shape[:-2], *a.sizes(rows), *b.sizes(columns)]
    return _Term(product.reshape(shape), batch + rows + columns)


def _contract(terms: list[_Term], output: list[Label]) -> Tensor:
    for label in dict.fromkeys(label for term in terms for label in term.labels):
        p.broadcast_shapes(*(tuple(t.sizes([label])) for t in terms if label in t.labels))
    result, *rest = terms
    while rest:
        # A term with no label in common would make an outer product, so it waits.
        at = next((i for i, t in enumerate(rest) if set(t.labels) & set(result.labels)), 0)
        term = rest.pop(at)
        result = _multiply(result, term, [*output, *(x for t in rest for x in t.labels)])
    return result.summed(output).ordered(output)


def _labels(subscripts: str, rank: int | None, hidden: int = 0) -> list[Label]:
    """The labels of an operand of some rank, or of a result whose ellipsis hides `hidden` axes."""
    match = _SUBSCRIPTS.fullmatch(subscripts)
    if match is None:
        raise ProgramError(f"einsum: invalid subscripts {subscripts!r}")
    before, ellipsis, after = match.groups()
    if rank is not None:
        hidden = rank - len(before + after)
        require(hidden >= 0 if ellipsis else hidden == 0, "einsum: subscripts and rank differ")
    return [*before, *range(-hidden if ellipsis else 0, 0), *after]


def _parsed(equation: str, operands: Sequence[Tensor]) -> tuple[list[list[Label]], list[Label]]:
    """The labels of each operand, and of the result."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    require(len(inputs.split(",")) == len(operands), "einsum: operands and subscripts differ")
    pairs = zip(operands, inputs.split(","), strict=True)
    given = [_labels(subscripts, x.ndim) for x, subscripts in pairs]
    known = {label for labels in given for label in labels}
    if not arrow:
        output = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    labels = _labels(output, None, sum(isinstance(label, int) for label in known))
    valid = len(set(labels)) == len(labels) and known.issuperset(labels)
    require(valid, "einsum: an output subscript is repeated, or is in no input")
    return given, labels


def _aligned(x: Tensor, labels: list[Label], everything: list[Label]) -> Strided:
    """The layout of an operand with an axis for every label."""
    shape, strides = [1] * len(everything), [int(label not in labels) for label in everything]
    for label, size, step in zip(labels, *Strided.of(x), strict=True):
        shape[everything.index(label)] = size
        strides[everything.index(label)] += step
    return Strided(tuple(shape), tuple(strides))


def _product_layout(a: Strided, b: Strided, finished: Collection[int]) -> Strided:
    """That of torch's product of two aligned terms, summed over the axes that no other has."""

    def summed(x: Strided, other: Strided) -> Strided:
        alone = [axis for axis in finished if x.shape[axis] > 1 == other.shape[axis]]
        shape = tuple(1 if axis in alone else n for axis, n in enumerate(x.shape))
        return Strided.dense(shape, None) if alone else x

    a, b = summed(a, b), summed(b, a)
    shape = tuple(1 if i in finished else max(a.shape[i], b.shape[i]) for i in range(len(a.shape)))
    if not (inner := [axis for axis in finished if a.shape[axis] > 1]):
        return Strided.dense(shape, strided_order(shape, (a, b)))
    free = [axis for axis in range(len(shape)) if axis not in inner]
    batch = [axis for axis in free if a.shape[axis] > 1 and b.shape[axis] > 1]
    rows = [axis for axis in free if a.shape[axis] > 1 and axis not in batch]
    columns = [axis for axis in free if a.shape[axis] <= 1]
    if rows and columns and columns[-1] < rows[0]:
        rows, columns = columns, rows
    return Strided.dense(shape, (*batch, *rows, *inner, *columns))


def _contracted_order(
    result: Tensor, equation: str, operands: list[Tensor], path: list[int] | None
) -> Order:
    """Torch multiplies pairs along the path, and gives a view of the last batch of matrices."""
    if len(operands) == 1 or result.ndim < 2 or not all(x.layout.size for x in operands):
        return None
    given, output = _parsed(equation, operands)
    summed = {label for labels in given for label in labels}.difference(output)
    everything = [*output, *sorted(summed, key=lambda label: (isinstance(label, str), label))]
    terms = [_aligned(x, labels, everything) for x, labels in zip(operands, given, strict=True)]
    steps = iter(path or ())
    while len(terms) > 1:
        first, second = sorted((next(steps, 0), next(steps, 1)))
        b, a = terms.pop(second), terms.pop(first)
        inner = range(len(output), len(everything))
        finished = [axis for axis in inner if all(term.shape[axis] == 1 for term in terms)]
        terms.insert(len(terms) if path else 0, _product_layout(a, b, finished))
    return tuple(axis for axis in terms[0].by_stride() if axis < len(output))


# The result is a view of a lone operand when nothing is summed.
@operator(
    "einsum(str equation, Tensor(a)[] tensors, *, int[]? path=None) -> Tensor(a)",
    widen=True,
    order=_contracted_order,
)
def einsum(equation: str, operands: list[Tensor], path: list[int] | None = None) -> Tensor:
    given, output = _parsed(equation, operands)
    return _contract([*map(_term, operands, given)], output)


@operator("tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor")
def tensordot(a: Tensor, b: Tensor, dims_a: list[int], dims_b: list[int]) -> Tensor:
    require_same_dtype("tensordot", a, b)
    require(len(dims_a) == len(dims_b), "tensordot needs as many dimensions of each tensor")
    partner = dict(zip(distinct_axes(b, dims_b), distinct_axes(a, dims_a), strict=True))
    left: list[Label] = list(range(a.ndim))
    right: list[Label] = [partner.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    free = [label for label in left + right if label not in partner.values()]
    return _contract([_Term(a, left), _Term(b, right)], free)


@operator("inner(Tensor self, Tensor other) -> Tensor")
def inner(a: Tensor, b: Tensor) -> Tensor:
    if not a.ndim or not b.ndim:
        return a * b
    require(a.shape[-1] == b.shape[-1], "inner needs the last dimensions to match")
    return tensordot(a, b, [-1], [-1])


@operator(
    "bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor", widen=True
)
def bilinear(a: Tensor, b: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    fits = a.shape[:-1] == b.shape[:-1] and weight.shape[1:] == a.shape[-1:] + b.shape[-1:]
    require(fits, "bilinear: the shapes of the inputs and the weight do not fit")
    product = einsum("...i,oij,...j->...o", [a, weight, b])
    return product if bias is None else product + bias
