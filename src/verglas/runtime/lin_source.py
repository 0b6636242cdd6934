"""Python source for the ops of the lin dialect."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.ir import SSAValue

from verglas.dialects import lin
from verglas.dialects.literals import leaves, literal_key, spacing
from verglas.dialects.types import type_of
from verglas.errors import ProgramError
from verglas.operators import conjugates, sizes, types
from verglas.operators.dtypes import Array
from verglas.operators.primitives import Check, Elementwise, Primitive, Slice, Spec
from verglas.operators.tensor import with_plain_strides
from verglas.runtime.source import Source
from verglas.state.heap import Heap

MISS: Any = object()
"""What a tentative function gives for inputs that it was not specialized for."""


class LinSource:
    def __init__(self, source: Source, tentative: bool) -> None:
        self.source = source
        self.on_miss = f"return {source.refer(MISS)}" if tentative else f"{source.refer(_miss)}()"
        # A size prints as a Python expression in the locals n0, n1 and so on.
        source.namespace["floordiv"] = int.__floordiv__

    def define_sizes(self, values: Iterable[SSAValue]) -> None:
        for value in values:
            if isinstance(value.type, lin.SizeType):
                self.source.line(f"n{value.type.symbol} = {self.source.name(value)}")

    def guard(self, condition: str) -> None:
        self.source.line(f"if not ({condition}): {self.on_miss}")

    def op(self, op: lin.LinOp, heap: Heap) -> None:
        source, refer = self.source, self.source.refer
        listed = source.names(op.operands)
        match op:
            case lin.PrimitiveOp():
                source.assign(op.results, self.application(op, listed))
            case lin.ConstantOp():
                source.bind(op.results[0], heap.value(op.field("value")))
            case lin.GuardOp():
                wanted, type_ = op.field("equals"), type_of(op.operands[0])
                if type_ in (types.BOOL, types.INT, types.STR, types.DEVICE):
                    self.guard(f"{listed} == {refer(wanted)}")
                else:
                    self.guard(f"{refer(literal_key)}({listed}) == {refer(literal_key(wanted))}")
            case lin.ImportOp() if type_of(op.operands[0]) != types.TENSOR:
                dtype = lin.spec_of(op.results[0]).dtype
                source.assign(op.results, f"{refer(np.array)}({listed}, {refer(dtype)})")
            case lin.DimOp():
                source.assign(op.results, f"{listed}.shape[{op.field('axis')}]")
            case lin.RequireOp():
                self.guard(f"{op.field('non_negative')} >= 0")
            case lin.ImportOp():
                self.guard(" and ".join(self.conditions(op, listed)))
                source.assign(op.results, listed)
            case lin.DisjointOp():
                self.guard(self.disjoint([*map(source.name, op.operands)], op.field("written")))
            case lin.BindSizeOp():
                self.guard(f"{op.field('least')} <= {listed} < {2**31}")
                source.assign(op.results, listed)
                self.define_sizes(op.results)
            case lin.SizeOp():
                source.assign(op.results, str(op.field("value")))
            case lin.ExportOp():
                source.assign(op.results, listed)
            case lin.StoreOp():
                target, value, *indices = map(source.name, op.operands)
                source.line(f"{target}[{', '.join(indices) or '...'}] = {value}")

    def application(self, op: lin.PrimitiveOp, operands: str) -> str:
        refer, primitive = self.source.refer, op.primitive
        takes_values = isinstance(op.results[0].type, lin.TensorType)
        specs = [lin.spec_of(value) for value in op.operands] if takes_values else []
        varying = leaves((*vars(primitive).values(), *(spec.shape for spec in specs)))
        polynomials = (size for size in varying if isinstance(size, sizes.Polynomial))
        symbols = sorted({n for size in polynomials for n in sizes.symbols_in(size)})
        if symbols and isinstance(primitive, Slice) and set(primitive.steps) == {1}:
            # Its start may be new on every call, as in a cache that fills up.
            spans = zip(primitive.starts, primitive.sizes, strict=True)
            call = f"{operands}[{', '.join(f'{start}:{start + size}' for start, size in spans)}]"
        elif symbols:
            values = ", ".join(f"n{n}" for n in symbols)
            call = f"{refer(_evaluators(primitive, specs, symbols))}({values})({operands})"
        else:
            evaluator = primitive.evaluator(*specs)
            if isinstance(evaluator, np.ufunc) and (spare := _spare_operand(op)):
                operands += f", out={self.source.name(spare)}"
            call = f"{refer(evaluator)}({operands})"
        is_0d = takes_values and not lin.spec_of(op.results[0]).shape
        return f"{refer(np.asarray)}({call})" if is_0d else call

    def conditions(self, op: lin.ImportOp, array: str) -> Iterable[str]:
        shape, dtype = lin.spec_of(op.results[0])
        yield f"{array}.shape == {shape}"
        yield f"{array}.dtype == {self.source.refer(dtype)}"
        if "strides" in op.properties:
            yield f"{array}.strides == {tuple(n * dtype.itemsize for n in op.field('strides'))}"
        elif "spacing" in op.properties:
            yield f"{self.source.refer(spacing)}({array}) == {op.field('spacing')}"
        elif "order" in op.properties:
            yield f"{array}.transpose({op.field('order')}).flags.c_contiguous"
        elif shape:
            yield f"{array}.flags.c_contiguous"

    def disjoint(self, arrays: list[str], written: int) -> str:
        writable = [f"{array}.flags.writeable" for array in arrays[:written]]
        links, is_linked = map(self.source.refer, (conjugates.LINKS, conjugates.is_linked))
        writable.append(f"not ({links} and {is_linked}({', '.join(arrays[:written])}))")
        if written * len(arrays) > 16:
            apart = [f"{self.source.refer(_disjoint)}({written}, {', '.join(arrays)})"]
        else:
            overlap = self.source.refer(np.may_share_memory)
            pairs = ((arrays[i], other) for i in range(written) for other in arrays[i + 1 :])
            # Two arrays that own their memory are apart, which is much quicker to see.
            own = "{0}.flags.owndata and {1}.flags.owndata and {0} is not {1}"
            apart = [f"({own.format(a, b)} or not {overlap}({a}, {b}))" for a, b in pairs]
        return " and ".join([*writable, *apart]) or "True"

    def owned(self, results: Sequence[SSAValue]) -> str:
        """A kernel's results as a tuple of distinct, writable, row-major arrays."""
        bases, expressions = set(), []
        for result in results:
            base = result
            while isinstance(op := base.owner, lin.PrimitiveOp) and not _is_new(base):
                base = op.operands[0]
            is_new = isinstance(base.owner, lin.PrimitiveOp) and base not in bases
            bases.add(base)
            convert = self.source.refer(np.asarray if is_new else np.array)
            array = f"{convert}({self.source.name(result)}, order='C')"
            if len(shape := lin.spec_of(result).shape) > 2 and 1 in shape:
                array = f"{self.source.refer(with_plain_strides)}({array})"
            expressions.append(f"{array},")
        return " ".join(expressions)


def _spare_operand(op: lin.PrimitiveOp) -> SSAValue | None:
    """A temporary that only this elementwise op reads, and that can therefore take its result."""
    for value in op.operands if op.kind is Elementwise and lin.spec_of(op.results[0]).shape else ():
        if value.type == op.results[0].type and value.has_one_use() and _is_new(value):
            return value
    return None


def _is_new(value: SSAValue) -> bool:
    op = value.owner
    return isinstance(op, lin.PrimitiveOp) and not op.kind.is_view and op.kind is not Check


def _evaluators(primitive: Primitive, specs: list[Spec], symbols: list[int]) -> Callable[..., Any]:
    """From the symbols' values to the primitive's evaluator at those sizes."""

    @lru_cache(maxsize=2048)
    def evaluator(*values: int) -> Callable[..., Array]:
        fixed = partial(sizes.substitute, value_of=dict(zip(symbols, values, strict=True)).get)
        return primitive.map_fields(fixed).evaluator(*(Spec(*fixed(spec)) for spec in specs))

    return evaluator


def _disjoint(written: int, *arrays: Array) -> bool:
    views = [i for i, array in enumerate(arrays) if not array.flags.owndata]
    if len(views) <= 4 and len(set(map(id, arrays))) == len(arrays):
        # Finding bounds is slow, and of distinct arrays only a view can overlap another.
        pairs = ((i, j) for i in views for j in range(len(arrays) if i < written else written))
        return not any(i != j and np.may_share_memory(arrays[i], arrays[j]) for i, j in pairs)
    runs: list[tuple[int, int, bool]] = []
    for start, end, writes in sorted((*byte_bounds(a), i < written) for i, a in enumerate(arrays)):
        if runs and start < runs[-1][1] and not (writes or runs[-1][2]):
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]), False)
        else:
            runs.append((start, end, writes))
    return all(first[1] <= second[0] for first, second in pairwise(runs))


def _miss() -> NoReturn:
    raise ProgramError("the function was lowered for other inputs or another state")
