"""Moves explicit state into `ml_program` globals.

IREE and upstream's bufferization both mishandle a loaded global that is used after a store to it,
as in `y2 = y1; y1 = y`. So all state of a dtype lies in one global, which a function loads first
and stores last. What changes its shape has a second one, and its sizes lie among the ints.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, func, ml_program, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, UnitAttr, UnknownLoc, i64
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from verglas.dialects import lin, script, upstream
from verglas.dialects.literal_syntax import dtype_name
from verglas.dialects.locations import described
from verglas.dialects.regions import terminator
from verglas.errors import UsageError
from verglas.lowering.linalg.builder import Value
from verglas.lowering.linalg.constants import constant
from verglas.lowering.linalg.primitives import PrimitiveEmitter
from verglas.operators import dtypes, sizes
from verglas.operators import primitives as p
from verglas.operators.dtypes import INT64, Array, DType
from verglas.operators.primitives import Spec
from verglas.state.heap import elements


class Pack(NamedTuple):
    dtype: DType
    grows: bool


class Variable(NamedTuple):
    op: ml_program.GlobalOp
    initial: Array
    is_set: ml_program.GlobalOp | None
    """For one that grows, as IREE takes no initial value for a global of dynamic size."""


_FLAG = Spec((1,), INT64)
_INTS = Pack(INT64, grows=False)
Piece = tuple[int, int | None]
"""A variable of the state, or its size along an axis."""


def keep_in_globals(
    program: ModuleOp, functions: Mapping[func.FuncOp, func.FuncOp], initial: func.FuncOp
) -> None:
    """`functions` gives each lin function's upstream form, which loses its state."""
    arrays = [_array(value, initial) for value in terminator(initial.body.block).operands]
    shapes = _shapes(functions, initial, arrays)
    packs: dict[Pack, list[Piece]] = {_INTS: []}  # the first to be read, as it holds the sizes
    for index, (array, shape) in enumerate(zip(arrays, shapes, strict=True)):
        packs.setdefault(Pack(array.dtype, None in shape), []).append((index, None))
        packs[_INTS] += [(index, axis) for axis, n in enumerate(shape) if not isinstance(n, int)]
    names, variables = script.SymbolNames(program), dict[Pack, Variable]()
    for pack, pieces in packs.items():
        if pieces:
            parts = [arrays[i] if a is None else np.array(arrays[i].shape[a]) for i, a in pieces]
            name = f"{'growing' if pack.grows else 'state'}_{dtype_name(pack.dtype)}"
            variables[pack] = _variable(names, name, pack, parts)
    for function in functions.values():
        _Mover(function, shapes, packs, variables).move()
    made = [op for x in variables.values() for op in (x.op, x.is_set) if op]
    Rewriter.insert_op(made, InsertPoint.at_start(program.body.block))


def _shapes(
    functions: Iterable[func.FuncOp], initial: func.FuncOp, arrays: Sequence[Array]
) -> list[tuple[int | None, ...]]:
    """A size is None if it can change."""
    shapes: list[tuple[int | None, ...]] = [array.shape for array in arrays]
    kinds = [*map(lin.kind_of_state, initial.function_type.outputs)]
    for function in functions:
        count, type_ = len(lin.marked(function.arg_attrs, lin.STATE)), function.function_type
        if [*map(lin.kind_of_state, type_.inputs.data[-count:])] != kinds:
            raise UsageError(f"{described(function)}: its state is not what @initial_state gives")
        for types in (type_.inputs.data, type_.outputs.data):
            for index, held in enumerate(types[-count:]):
                if isinstance(held, lin.TensorType):
                    pairs = zip(shapes[index], held.data.shape, strict=True)
                    shapes[index] = tuple(a if a == b else None for a, b in pairs)
    return shapes


def _array(value: SSAValue, initial: func.FuncOp) -> Array:
    match op := value.owner:
        case lin.ConstantOp():
            return np.asarray(elements(op.value.data))
        case arith.ConstantOp() if value.type == i64:
            return upstream.array_of(op.value)
    raise UsageError(f"{described(initial)}: it must give constants")


def _stored(dtype: DType) -> DType:
    return dtypes.INT8 if dtype == dtypes.BOOL else dtype


def _global(name: str, type_: Attribute, array: Array | None) -> ml_program.GlobalOp:
    value = None if array is None else upstream.Elements.holding(array, type_)
    return ml_program.GlobalOp(StringAttr(name), type_, UnitAttr(), value, StringAttr("private"))


def _variable(names: script.SymbolNames, name: str, pack: Pack, parts: Sequence[Array]) -> Variable:
    """One that grows has a spare element, so that it is never empty."""
    flat = np.concatenate([*(x.reshape(-1) for x in parts), np.zeros(int(pack.grows), pack.dtype)])
    flat, name = flat.astype(_stored(pack.dtype), copy=False), names.fresh(name)
    if not pack.grows:
        type_ = upstream.tensor_type(Spec(flat.shape, flat.dtype))
        return Variable(_global(name, type_, flat), flat, None)
    type_ = upstream.tensor_type(Spec((None,), flat.dtype))  # type: ignore[arg-type]
    flag = _global(names.fresh(f"{name}_is_set"), upstream.tensor_type(_FLAG), np.zeros(*_FLAG))
    return Variable(_global(name, type_, None), flat, flag)


class _Mover:
    def __init__(
        self,
        function: func.FuncOp,
        shapes: Sequence[Any],
        packs: Mapping[Pack, Sequence[Piece]],
        variables: Mapping[Pack, Variable],
    ) -> None:
        self.function, self.shapes, self.packs, self.variables = function, shapes, packs, variables
        self.block, self.end = function.body.block, terminator(function.body.block)
        builder = Builder(InsertPoint.before(self.block.first_op or self.end))
        self.emitter = PrimitiveEmitter(builder, UnknownLoc(), {})
        self.extents: dict[Piece, Any] = {}

    def move(self) -> None:
        count, emitter = len(self.shapes), self.emitter
        olds, news = self.block.args[-count:], self.end.operands[-count:]
        results = self.end.operands[:-count]
        changed = {i: new for i, new in enumerate(news) if new is not olds[i]}
        self.end.operands = [*results, *changed.values()]
        loaded = {pack: self.load(pack, olds) for pack in self.variables}
        emitter.builder = Builder(InsertPoint.before(self.end))
        changed = dict(zip(changed, self.end.operands[len(results) :], strict=True))
        # A result that is a view of a global would change with it.
        results = [emitter.detached(x) for x in self.end.operands[: len(results)]]
        stores = [
            (variable, self.stored(pack, loaded[pack], changed))
            for pack, variable in self.variables.items()
            if any(index in changed for index, _ in self.packs[pack])
        ]
        for variable, value in stores:
            self.write(variable.op, value)
            if variable.is_set:
                self.write(variable.is_set, emitter.filled(_FLAG, 1))
        self.end.operands = results
        for old in reversed(olds):
            self.block.erase_arg(old)
        self.function.update_function_type()  # type: ignore[no-untyped-call]

    def symbol(self, value: SSAValue) -> Any:
        symbols = self.emitter.symbols
        symbols[len(symbols)] = value
        return sizes.symbol(len(symbols) - 1)

    def read(self, variable: ml_program.GlobalOp) -> Any:
        load = upstream.GlobalLoadOp.create(result_types=[variable.type], properties=_at(variable))
        return self.emitter.emit(load)

    def write(self, variable: ml_program.GlobalOp, value: Value) -> None:
        given = [self.emitter.cast(value.ssa, variable.type)]
        self.emitter.emit(upstream.GlobalStoreOp.create(operands=given, properties=_at(variable)))

    def current(self, variable: Variable) -> Any:
        emitter, type_, arms = self.emitter, variable.op.type, [Block(), Block()]
        if variable.is_set is None:
            return self.read(variable.op)
        flag = emitter.extract(Value(self.read(variable.is_set), *_FLAG), [emitter.constant(0)])
        with emitter.inside(arms[0]):
            emitter.emit(scf.YieldOp(self.read(variable.op)))
        with emitter.inside(arms[1]):
            emitter.emit(scf.YieldOp(emitter.cast(constant(emitter, variable.initial).ssa, type_)))
        is_set = emitter.integer("ne", flag, emitter.constant(0))
        return emitter.emit(scf.IfOp(is_set, [type_], arms[:1], arms[1:]))

    def load(self, pack: Pack, olds: Sequence[SSAValue]) -> dict[Piece | None, Value]:
        """Each piece, flat, and under None the whole."""
        emitter, variable, dtype = self.emitter, self.variables[pack], _stored(pack.dtype)
        shapes = {
            (i, axis): tuple(self.extents.get((i, a), n) for a, n in enumerate(self.shapes[i]))
            if axis is None
            else ()
            for i, axis in self.packs[pack]
        }
        total = sum(map(math.prod, shapes.values())) + int(pack.grows)
        whole, start = Value(self.current(variable), (total,), dtype), 0
        found: dict[Piece | None, Value] = {None: whole}
        for (index, axis), shape in shapes.items():
            length, old = math.prod(shape), olds[index]
            part = emitter.apply(p.Slice((start,), (length,), (1,)), Spec((length,), dtype), whole)
            found[index, axis] = part
            if axis is not None or old.type == i64:
                new = emitter.extract(whole, [emitter.size(start)])
            else:
                value = emitter.reshape(part, shape)
                value = value if dtype == pack.dtype else emitter.converted(value, pack.dtype)
                new = emitter.cast(value.ssa, old.type)
            if axis is None:
                old.replace_all_uses_with(new)
            else:
                self.extents[index, axis] = self.symbol(new)
            start += length
        return found

    def stored(
        self, pack: Pack, loaded: Mapping[Piece | None, Value], changed: Mapping[int, SSAValue]
    ) -> Value:
        emitter, dtype = self.emitter, _stored(pack.dtype)
        parts = [
            self.flat(changed[index], index, axis, pack)
            if index in changed
            else loaded[index, axis]
            for index, axis in self.packs[pack]
        ]
        if pack.grows:
            parts.append(emitter.filled(Spec((1,), dtype), 0))
        if len(parts) == 1:
            # Upstream would store fresh memory, unfilled, in place of a value that it must keep.
            return parts[0]._replace(ssa=emitter.copy_of(parts[0].ssa))
        return emitter.apply(p.Concat(0), Spec((sum(x.shape[0] for x in parts),), dtype), *parts)

    def flat(self, new: SSAValue, index: int, axis: int | None, pack: Pack) -> Value:
        emitter = self.emitter
        if axis is not None or new.type == i64:
            return emitter.filled(
                Spec((1,), INT64), new if axis is None else emitter.extent(new, axis)
            )
        shape = tuple(
            n if isinstance(n, int) else self.symbol(emitter.extent(new, a))
            for a, n in enumerate(self.shapes[index])
        )
        spec = Spec(shape, pack.dtype)
        value = Value(emitter.cast(new, upstream.tensor_type(spec)), *spec)
        if pack.dtype != _stored(pack.dtype):
            value = emitter.converted(value, _stored(pack.dtype))
        return emitter.reshape(value, [math.prod(shape)])


def _at(variable: ml_program.GlobalOp) -> dict[str, Attribute]:
    return {"global": SymbolRefAttr(variable.sym_name)}
