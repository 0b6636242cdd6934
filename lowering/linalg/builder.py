"""Emits upstream tensor and linalg ops for values whose sizes are known as polynomials."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, builtin, cf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, ArrayAttr, IntegerAttr, i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from verglas.dialects import upstream
from verglas.dialects.upstream import element_type, tensor_type
from verglas.operators import dtypes, sizes
from verglas.operators.dtypes import DType, Scalar, wrap
from verglas.operators.primitives import Shape, Spec

INDEX = builtin.IndexType()
_LARGEST_SIZE = 2**40
_ELEMENT_BITS = 56
"""Of a tensor's count of elements, so that the bytes of several still fit an i64."""


class Value(NamedTuple):
    ssa: SSAValue
    shape: Shape
    dtype: DType

    @property
    def spec(self) -> Spec:
        return Spec(self.shape, self.dtype)


Access = tuple[Value, Sequence[AffineExpr]]
"""An operand of a structured op, and its index along each axis."""


def loops(count: int, first: int = 0) -> list[AffineExpr]:
    return [AffineExpr.dimension(first + loop) for loop in range(count)]


def broadcasting(x: Value, indices: Sequence[AffineExpr]) -> Access:
    """The operand's trailing axes follow the indices, except those that it repeats along."""
    trailing = indices[len(indices) - len(x.shape) :]
    pairs = zip(x.shape, trailing, strict=True)
    return x, [AffineExpr.constant(0) if size == 1 else index for size, index in pairs]


def limits_for(shapes: Iterable[Sequence[sizes.Size | None]]) -> dict[sizes.Size, int]:
    """For the dynamic sizes that meet in a shape. If their product could overflow for all that IREE
    knows, it loses a tensor's offset in a buffer on the way into a loop."""
    limits: dict[sizes.Size, int] = {}
    for shape in shapes:
        if len(varying := [n for n in shape if not isinstance(n, int)]) > 1:
            fixed = math.prod(n for n in shape if isinstance(n, int))
            limit = 1 << (_ELEMENT_BITS - (fixed - 1).bit_length()) // len(varying)
            limits |= {n: min(limit, limits.get(n, limit)) for n in varying if n is not None}
    return limits


class Emitter:
    def __init__(self, builder: Builder, location: Any, symbols: dict[int, SSAValue]) -> None:
        self.builder, self.location, self.symbols = builder, location, symbols
        self.limits: dict[sizes.Size, int] = {}
        self._asserted: set[tuple[Block, sizes.Size]] = set()

    def emit(self, op: Operation) -> Any:
        op.location = self.location
        self.builder.insert(op)
        return op.results[0] if op.results else None

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.builder = self.builder, Builder(InsertPoint.at_end(block))
        yield
        self.builder = outer

    def constant(self, number: Any, dtype: DType = dtypes.INT64) -> Any:
        return self.emit(arith.ConstantOp(upstream.scalar_attribute(np.array(number, dtype))))

    def size(self, size: sizes.Size) -> Any:
        """As an i64."""

        def factor(part: sizes.Symbol | sizes.Quotient) -> Any:
            if isinstance(part, sizes.Symbol):
                return self.symbols[part.number]
            # Lowering only divides sizes that it knows not to be negative, but a polynomial
            # may keep part of the dividend outside.
            return self.emit(arith.FloorDivSIOp(self.size(part.dividend), self.size(part.divisor)))

        def term(factors: sizes.Monomial, scale: int) -> Any:
            wrapped = wrap(scale)
            scaled = [] if factors and scale == 1 else [self.constant(wrapped)]
            values = [*map(factor, factors), *scaled]
            return reduce(lambda a, b: self.emit(arith.MuliOp(a, b)), values)

        terms = [term(*pair) for pair in sizes.terms_of(size)]
        return reduce(lambda a, b: self.emit(arith.AddiOp(a, b)), terms)

    def to_index(self, value: SSAValue) -> Any:
        return self.emit(arith.IndexCastOp(value, INDEX))

    def extent(self, value: SSAValue, axis: int) -> Any:
        """A tensor's size along an axis, as an i64."""
        if (size := value.type.get_shape()[axis]) != DYNAMIC_INDEX:  # type: ignore[attr-defined]
            return self.constant(size)
        which = self.emit(arith.ConstantOp(IntegerAttr(axis, INDEX)))
        return self.emit(arith.IndexCastOp(self.emit(tensor.DimOp(value, which)), i64))

    def position(self, loop: int) -> Any:
        """Inside a generic op: a loop's counter, as an i64."""
        return self.emit(arith.IndexCastOp(self.emit(linalg.IndexOp(loop)), i64))

    def dynamic(self, values: Sequence[sizes.Size]) -> list[SSAValue]:
        return [self.to_index(self.limited(n)) for n in values if not isinstance(n, int)]

    def limited(self, size: sizes.Size) -> Any:
        value, limit = self.size(size), self.limits.get(size, _LARGEST_SIZE)
        where = self.builder.insertion_point.block, size
        if size in self.limits and where not in self._asserted:
            self._asserted.add(where)
            fits = self.emit(arith.CmpiOp(value, self.constant(limit), "sle"))
            self.emit(cf.AssertOp(fits, f"a size is above {limit}, the most that was exported"))
        return self.bounded(value, limit)

    def bounded(self, size: SSAValue, limit: int = _LARGEST_SIZE) -> Any:
        """IREE lays memory out wrongly in a branch if it cannot tell that a size is moderate."""
        at_least = self.emit(arith.MaxSIOp(size, self.constant(0)))
        return self.emit(arith.MinSIOp(at_least, self.constant(limit)))

    def made(self, op: Operation, spec: Spec) -> Value:
        return Value(self.emit(op), *spec)

    def cast(self, value: SSAValue, type_: Any) -> Any:
        return value if value.type == type_ else self.emit(tensor.CastOp(value, type_))

    def empty(self, spec: Spec) -> Value:
        return self.made(tensor.EmptyOp(self.dynamic(spec.shape), tensor_type(spec)), spec)

    def filled(self, spec: Spec, value: SSAValue | Scalar) -> Value:
        scalar = value if isinstance(value, SSAValue) else self.constant(value, spec.dtype)
        if all(size == 1 for size in spec.shape):
            return self.made(tensor.FromElementsOp(scalar, result_type=tensor_type(spec)), spec)
        return self.made(linalg.FillOp([scalar], [self.empty(spec).ssa]), spec)

    def extract(self, x: Value, indices: Sequence[SSAValue] = ()) -> Any:
        if (known := scalar_in(x.ssa)) is not None:
            return known
        positions = [*map(self.to_index, indices)]
        return self.emit(tensor.ExtractOp(x.ssa, positions, element_type(x.dtype)))

    def generic(
        self, inputs: Sequence[Access], output: Access, count: int, body: Callable[..., SSAValue]
    ) -> Value:
        """`body` takes an element of each operand, the output last. `count` is that of loops."""
        accesses, start = [*inputs, output], output[0]
        maps = [AffineMap(count, 0, tuple(indices)) for _, indices in accesses]
        block = Block(arg_types=[element_type(x.dtype) for x, _ in accesses])
        with self.inside(block):
            self.emit(linalg.YieldOp(body(*block.args)))
        op = linalg.GenericOp(
            [x.ssa for x, _ in inputs],
            [start.ssa],
            Region(block),
            [*map(AffineMapAttr, maps)],
            upstream.iterator_types(maps[-1]),
            [start.ssa.type],
        )
        return self.made(op, start.spec)

    def mapped(self, spec: Spec, inputs: Sequence[Access], body: Callable[..., SSAValue]) -> Value:
        """A generic op with a loop for each axis of its result. `body` takes only the inputs."""
        rank = len(spec.shape)
        output = self.empty(spec), loops(rank)
        return self.generic(inputs, output, rank, lambda *elements: body(*elements[:-1]))

    def copied(self, value: SSAValue, target: SSAValue) -> Any:
        spec = Spec(value.type.get_shape(), upstream.dtype_of(value.type))  # type: ignore[attr-defined]
        source, start = ((Value(x, *spec), loops(len(spec.shape))) for x in (value, target))
        return self.generic([source], start, len(spec.shape), lambda item, _: item).ssa

    def detached(self, value: SSAValue) -> Any:
        """In memory of its own, once it is bufferized."""
        if not isinstance(value.type, builtin.TensorType):
            return value
        op = value.owner
        if isinstance(op, linalg.GenericOp) and isinstance(op.outputs[0].owner, tensor.EmptyOp):
            return value
        return self.copy_of(value)

    def copy_of(self, value: SSAValue[Any]) -> Any:
        type_ = value.type
        axes = [axis for axis, size in enumerate(type_.get_shape()) if size == DYNAMIC_INDEX]
        dynamic = [self.to_index(self.extent(value, axis)) for axis in axes]
        return self.copied(value, self.emit(tensor.EmptyOp(dynamic, type_)))

    def all_of(self, value: SSAValue[Any]) -> Any:
        """A slice that covers a tensor, which canonicalization cannot tell."""
        shape = value.type.get_shape()
        axes = [axis for axis, size in enumerate(shape) if size == DYNAMIC_INDEX]
        dynamic = [self.to_index(self.bounded(self.extent(value, axis))) for axis in axes]
        ranges = [0] * len(shape), shape, [1] * len(shape)
        op = tensor.ExtractSliceOp.build(
            operands=[value, [], dynamic, []],
            result_types=[value.type],
            properties=_slice_properties(ranges),
        )
        return self.emit(op)

    def pointwise(self, spec: Spec, operands: Sequence[Value], body: Callable[..., Any]) -> Value:
        """Operands broadcast. Arithmetic on mere numbers stays outside of linalg."""
        numbers = [scalar_in(x.ssa) for x in operands]
        if None not in numbers and not spec.shape and spec.dtype not in dtypes.HALVES:
            return self.filled(spec, body(*numbers))
        indices = loops(len(spec.shape))
        inputs = [
            (x, indices) if x.shape == spec.shape else broadcasting(x, indices)
            for x, number in zip(operands, numbers, strict=True)
            if number is None
        ]

        def with_numbers(*elements: SSAValue) -> Any:
            remaining = iter(elements)
            return body(*(next(remaining) if number is None else number for number in numbers))

        return self.mapped(spec, inputs, with_numbers)

    def named(self, kind: Any, inputs: Sequence[Value], start: Value, **steps: Shape) -> Value:
        operands = [x.ssa for x in inputs], [start.ssa]
        properties = {
            name: builtin.DenseIntOrFPElementsAttr.from_list(builtin.TensorType(i64, [len(v)]), v)
            for name, v in steps.items()
        }
        op = kind.build(
            operands=operands,
            result_types=[[start.ssa.type]],
            properties=properties,
            regions=[upstream.named_body(kind, *operands)],
        )
        return self.made(op, start.spec)

    def reshape(self, x: Value, shape: Sequence[sizes.Size]) -> Value:
        spec = Spec(tuple(shape), x.dtype)  # type: ignore[arg-type]
        type_ = tensor_type(spec)
        if x.shape == spec.shape:
            return x
        if (number := scalar_in(x.ssa)) is not None:
            return self.filled(spec, number)
        if not (x.shape and spec.shape):  # xDSL rejects an empty reassociation
            return self.mapped(spec, [(x, [AffineExpr.constant(0)] * len(x.shape))], lambda e: e)
        runs = _matching_runs(x.shape, spec.shape)
        merged = [math.prod(x.shape[axis] for axis in before) for before, _ in runs]
        value = x.ssa
        if len(merged) < len(x.shape):
            collapse = tensor.CollapseShapeOp.build(
                operands=[value],
                result_types=[tensor_type(Spec(tuple(merged), x.dtype))],
                properties={"reassociation": _groups([before for before, _ in runs])},
            )
            value = self.emit(collapse)
        # The sides may disagree on which of their sizes are static.
        merged = [math.prod(spec.shape[axis] for axis in after) for _, after in runs]
        value = self.cast(value, tensor_type(Spec(tuple(merged), x.dtype)))
        if len(merged) < len(spec.shape):
            groups = _groups([after for _, after in runs])
            dynamic = self.dynamic(spec.shape)
            value = self.emit(tensor.ExpandShapeOp(value, dynamic, groups, _static(shape), type_))
        return Value(value, *spec)

    def sliced(
        self, kind: Any, operands: Sequence[Value], spec: Spec, *ranges: Sequence[sizes.Size]
    ) -> Value:
        """An `extract_slice` or `insert_slice`, given offsets, sizes and strides."""
        op = kind.build(
            operands=[*(x.ssa for x in operands), *map(self.dynamic, ranges)],
            result_types=[tensor_type(spec)],
            properties=_slice_properties(ranges),
        )
        return self.made(op, spec)

    def pad(self, x: Value, low: Shape, high: Shape, fill: SSAValue) -> Value:
        """The trailing axes, for which `low` and `high` each have a value."""
        if not any(low + high):
            return x
        leading = (0,) * (len(x.shape) - len(low))
        low, high = leading + low, leading + high
        spec = Spec(tuple(map(sum, zip(x.shape, low, high, strict=True))), x.dtype)
        # MLIR takes a size to be dynamic if any of its parts is.
        parts = zip(spec.shape, x.shape, low, high, strict=True)
        shape = [size if sizes.is_static(tuple(rest)) else DYNAMIC_INDEX for size, *rest in parts]
        body = Region(Block([tensor.YieldOp(fill)], arg_types=[INDEX] * len(low)))
        dynamic, static = [*map(self.dynamic, (low, high))], [*map(_static, (low, high))]
        type_ = builtin.TensorType(fill.type, shape)
        padded = tensor.PadOp(x.ssa, dynamic[0], dynamic[1], body, static[0], static[1], type_)
        return Value(self.cast(self.emit(padded), tensor_type(spec)), *spec)


def scalar_in(value: SSAValue) -> SSAValue | None:
    """The scalar that a tensor of one element was made from."""
    source = value.owner
    is_single = isinstance(source, tensor.FromElementsOp) and len(source.elements) == 1
    return source.operands[0] if is_single else None  # type: ignore[union-attr]


def _static(values: Sequence[sizes.Size]) -> Any:
    known = [n if isinstance(n, int) else DYNAMIC_INDEX for n in values]
    return builtin.DenseArrayBase.from_list(i64, known)


def _slice_properties(ranges: Sequence[Sequence[sizes.Size]]) -> dict[str, Attribute]:
    names = ("static_offsets", "static_sizes", "static_strides")
    return dict(zip(names, map(_static, ranges), strict=True))


def _groups(runs: Sequence[range]) -> ArrayAttr[Any]:
    def group(run: range) -> Attribute:
        return ArrayAttr([IntegerAttr(axis, i64) for axis in run])

    return ArrayAttr([*map(group, runs)])


def _matching_runs(before: Shape, after: Shape) -> list[tuple[range, range]]:
    """Runs of axes that hold the same elements in both shapes, as many as can be told apart."""
    cuts = [(0, 0)]
    for i in range(1, len(before)):
        leading = math.prod(before[:i])
        later = range(cuts[-1][1] + 1, len(after))
        cuts += [(i, j) for j in later if math.prod(after[:j]) == leading][:1]
    ends = [*cuts[1:], (len(before), len(after))]
    return [(range(i, k), range(j, m)) for (i, j), (k, m) in zip(cuts, ends, strict=True)]
