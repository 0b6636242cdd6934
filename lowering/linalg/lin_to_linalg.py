"""Replaces lin ops with upstream ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import arith, func, scf, tensor
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, UnknownLoc, f64, i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import is_side_effect_free

from verglas.dialects import lin, script, upstream
from verglas.dialects.locations import described, place
from verglas.dialects.regions import body_of, ops_in, terminator
from verglas.dialects.verification import require_weights
from verglas.errors import UnsupportedError, UsageError
from verglas.lowering.linalg.builder import Value, limits_for, scalar_in
from verglas.lowering.linalg.constants import constant
from verglas.lowering.linalg.globals import keep_in_globals
from verglas.lowering.linalg.growth import reserve_room
from verglas.lowering.linalg.loops import CountInWhile, MoveFlagLast
from verglas.lowering.linalg.memory import is_allocated, lies_in, separate_results
from verglas.lowering.linalg.ownership import owns_its_target
from verglas.lowering.linalg.primitives import PrimitiveEmitter
from verglas.lowering.linalg.registers import CopyResults, WidenFlags
from verglas.operators import dtypes
from verglas.operators import primitives as p
from verglas.operators.primitives import Spec
from verglas.state.heap import elements
from verglas.transforms.lin_dead_code import remove_dead_code
from verglas.transforms.lin_expand import expand
from verglas.transforms.rewriting import Pattern, sweep


def converted(type_: Attribute) -> Attribute:
    return upstream.tensor_type(type_.data) if isinstance(type_, lin.TensorType) else type_


def _keeps_its_sizes(carried: Attribute) -> bool:
    return isinstance(carried, lin.TensorType) and None not in carried.data.shape


class _Converter:
    def __init__(self, function: func.FuncOp, state: str) -> None:
        self.function, self.entry = function, Block()
        in_globals = lin.marked(function.arg_attrs, lin.STATE) if state == "globals" else ()
        self.globals = {function.args[index] for index in in_globals}
        self.emitter = PrimitiveEmitter(Builder(InsertPoint.at_end(self.entry)), UnknownLoc(), {})
        self.values: dict[SSAValue, SSAValue] = {}
        types = (type_ for op in ops_in(function) for type_ in op.result_types)
        self.emitter.limits = limits_for(
            x.data.shape for x in types if isinstance(x, lin.TensorType)
        )

    def convert(self) -> func.FuncOp:
        function, emitter, block = self.function, self.emitter, self.function.body.block
        scalars = lin.marked(function.arg_attrs, lin.SCALAR)
        for old in function.args:
            new = self.entry.insert_arg(scalars.get(old.index, converted(old.type)), old.index)
            self.values[old] = self.from_scalar(new) if old.index in scalars else new
        for number, (argument, axis) in lin.argument_symbols(function).items():
            emitter.symbols[number] = emitter.extent(self.values[argument], axis)
        self.ops(body_of(block))
        results = [self.values[x] for x in terminator(block).operands]
        for position, type_ in lin.marked(function.res_attrs, lin.SCALAR).items():
            results[position] = self.to_scalar(results[position], type_)
        emitter.emit(func.ReturnOp(*results))
        types = self.entry.arg_types, [x.type for x in results]
        name, visibility = function.sym_name.data, function.sym_visibility
        made = func.FuncOp(name, types, Region(self.entry), visibility)
        made.location = function.location
        return made

    def from_scalar(self, value: SSAValue) -> Any:
        if value.type == f64:
            return self.emitter.filled(Spec((), dtypes.FLOAT64), value).ssa
        return self.emitter.emit(arith.ExtUIOp(value, i64))

    def to_scalar(self, value: SSAValue, type_: Attribute) -> Any:
        if type_ == f64:
            return self.emitter.extract(Value(value, (), dtypes.FLOAT64))
        return self.emitter.emit(arith.CmpiOp(value, self.emitter.constant(0), "ne"))

    def ops(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self.emitter.location = op.location
            try:
                results = self.lin_op(op) if isinstance(op, lin.LinOp) else self.other_op(op)
            except UnsupportedError as error:
                if op.regions:
                    raise
                raise UnsupportedError(f"cannot export {op.name} at {place(op)}: {error}") from None
            self.values.update(zip(op.results, results, strict=True))

    def other_op(self, op: Operation) -> Sequence[SSAValue]:
        regions = []
        for region in op.regions:
            regions.append(Region())
            for old in region.blocks:
                block = Block(arg_types=map(converted, old.arg_types))
                self.values.update(zip(old.args, block.args, strict=True))
                with self.emitter.inside(block):
                    self.ops(list(old.ops))
                regions[-1].add_block(block)
        operands = [self.values[operand] for operand in op.operands]
        if isinstance(op, scf.YieldOp) and isinstance(op.parent_op(), scf.ForOp | scf.WhileOp):
            operands = self.carried_on(op)
        elif isinstance(op, scf.YieldOp) and op.parent_region() is op.parent_op().regions[0]:  # type: ignore[union-attr]
            operands = [*map(self.chosen, op.operands)]
        new = op.create(
            operands=operands,
            result_types=[*map(converted, op.result_types)],
            properties=op.properties,
            attributes={key: held for key, held in op.attributes.items() if key != lin.GUESS},
            regions=regions,
        )
        self.emitter.location = op.location
        self.emitter.emit(new)
        return new.results

    def carried_on(self, end: scf.YieldOp) -> list[SSAValue]:
        """Bufferization wants a loop to yield the very memory that the turn started with."""
        assert end.parent is not None
        given = [self.values[operand] for operand in end.operands]
        # What is carried comes last, after a counter or a flag.
        pairs = zip(end.parent.args[::-1], end.operands[::-1], strict=False)
        targets = {
            -i: self.values[carried]
            for i, (carried, value) in enumerate(pairs, 1)
            if carried.type == value.type and _keeps_its_sizes(value.type)
        }
        moving = [i for i, target in targets.items() if not lies_in(given[i], target)]
        for i in moving:
            if len(targets) > 1 and not is_allocated(given[i]):  # as in `a, b = b, a`
                given[i] = self.emitter.copy_of(given[i])
        for i in moving:
            given[i] = self.emitter.copied(given[i], targets[i])
        return given

    def chosen(self, value: SSAValue) -> SSAValue:
        """IREE chooses element by element between tensors that were made before a branch, also
        if their sizes differ. So one way makes its own, as a slice that covers it all."""
        new = self.values[value]
        is_sized = not isinstance(value.type, lin.TensorType) or _keeps_its_sizes(value.type)
        return new if is_sized else self.emitter.all_of(new)

    def lin_op(self, op: lin.LinOp) -> Sequence[SSAValue]:
        emitter, given = self.emitter, [self.values[operand] for operand in op.operands]
        match op:
            case lin.BindSizeOp():
                emitter.symbols[op.number] = given[0]
                return []
            case lin.SizeOp():
                return [emitter.size(op.value.data)]
            case lin.DimOp():
                return [emitter.extent(given[0], op.plain("axis"))]
            case lin.ItemOp():
                return [emitter.extract(Value(given[0], (), dtypes.INT64))]
            case lin.ConstantOp():
                value = constant(emitter, elements(op.value.data)).ssa
            case lin.UndefinedOp():
                value = emitter.empty(lin.spec_of(op.result)).ssa
            case lin.MatchOp():
                value = given[0]
            case lin.PrimitiveOp():
                operands = [Value(self.values[x], *lin.spec_of(x)) for x in op.operands]
                primitive = op.primitive
                if isinstance(primitive, p.UpdateSlice) and not owns_its_target(op, self.globals):
                    value = emitter.overlaid(primitive, *operands).ssa
                else:
                    value = emitter.apply(primitive, lin.spec_of(op.result), *operands).ssa
            case _:
                raise UnsupportedError("it has no upstream form")
        return [emitter.cast(value, converted(op.results[0].type))]


class ExtractKnownScalar(Pattern[tensor.ExtractOp]):
    matches = tensor.ExtractOp

    def rewrite(self, op: tensor.ExtractOp, rewriter: PatternRewriter) -> None:
        if (scalar := scalar_in(op.tensor)) is not None:
            rewriter.replace(op, [], [scalar])


class Generalize(Pattern[upstream.FormulaOp]):
    """Spells out the named ops that stock xDSL lacks."""

    matches = upstream.FormulaOp

    def rewrite(self, op: upstream.FormulaOp, rewriter: PatternRewriter) -> None:
        if op.name != linalg.MatmulOp.name:
            loops = op.get_indexing_maps(), op.get_iterator_types()
            body = op.detach_region(op.regions[0])
            generic = linalg.GenericOp(op.inputs, op.outputs, body, *loops, op.result_types)
            generic.location = op.location
            rewriter.replace(op, [generic])


class RemoveUnused(Pattern[Operation]):
    """xDSL does not know that linalg ops on tensors have no effects."""

    matches = Operation

    def rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.results and not any(result.uses for result in op.results):
            is_pure = op.dialect_name() in ("linalg", "ml_program", "tensor")
            if is_pure or (op.dialect_name() != "scf" and is_side_effect_free(op)):
                rewriter.erase(op)


def check_state_form(state: str) -> None:
    if state not in ("globals", "arguments"):
        raise UsageError(f'`state` is "globals" or "arguments", not {state!r}')


@dataclass(frozen=True)
class LinToLinalg(ModulePass):
    """Turns lin ops into linalg, tensor, arith and math ops.

    With `state="globals"`, the state that `script-to-lin` has made explicit moves into `ml_program`
    globals. With `state="arguments"`, the functions stay pure, and stock xDSL reads them.
    """

    name = "lin-to-linalg"
    state: str = "globals"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_state_form(self.state)
        require_weights(op)
        functions = [x for x in op.ops if isinstance(x, func.FuncOp) and _is_ours(x)]
        initial = next((x for x in op.ops if _name(x) == lin.INITIAL_STATE), None)
        _require_plain_calls(op, self.state)
        for declaration in (x for x in op.ops if isinstance(x, func.FuncOp) and x.is_declaration):
            type_ = declaration.function_type
            inputs, outputs = ([*map(converted, x)] for x in (type_.inputs, type_.outputs))
            declaration.function_type = FunctionType.from_lists(inputs, outputs)
        made: dict[func.FuncOp, func.FuncOp] = {}
        for function in functions:
            expand(function)
            remove_dead_code(function, harmless=_indexing_ops(function))
            reserve_room(function)
            made[function] = new = _Converter(function, self.state).convert()
            Rewriter.insert_op(new, InsertPoint.before(function))
            op.body.block.detach_op(function)
        stateful = {old: new for old, new in made.items() if lin.marked(old.arg_attrs, lin.STATE)}
        if stateful and self.state == "globals":
            if not isinstance(initial, func.FuncOp) or not initial.body.blocks:
                needs = f"a function with state needs an @{lin.INITIAL_STATE} with a body"
                raise UsageError(f"{described(next(iter(stateful)))}: {needs}")
            keep_in_globals(op, stateful, initial)
            Rewriter.erase_op(made.pop(initial, initial))
        for function in made.values():
            sweep(function.body, ExtractKnownScalar(), MoveFlagLast(), CountInWhile())
            sweep(function.body, WidenFlags())
            sweep(function.body, CopyResults())
            separate_results(function)
        if self.state == "arguments":
            sweep(op.body, Generalize())
        sweep(op.body, RemoveUnused(), backwards=True)


def _indexing_ops(function: func.FuncOp) -> set[Operation]:
    """They raise nothing in an export. IREE cannot compile a loop that carries an unused tensor."""
    primitives = (op for op in ops_in(function) if isinstance(op, lin.PrimitiveOp))
    return {op for op in primitives if isinstance(op.primitive, p.Gather | p.Scatter)}


def _require_plain_calls(program: ModuleOp, state: str) -> None:
    for call in (op for op in ops_in(program) if isinstance(op, func.CallOp)):
        name = call.callee.root_reference.data
        callee = script.symbol(call, name, func.FuncOp)
        has_state = name == lin.INITIAL_STATE or lin.marked(callee.arg_attrs, lin.STATE)
        if _has_scalars(callee) or (has_state and state == "globals"):
            reason = f"@{name} changes its signature, as it has state or a `{lin.SCALAR}`"
            raise UnsupportedError(f"cannot export {described(call)}: {reason}")


def _has_scalars(function: func.FuncOp) -> bool:
    return any(lin.marked(marks, lin.SCALAR) for marks in (function.arg_attrs, function.res_attrs))


def _name(op: Operation) -> str | None:
    name = op.properties.get("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def _is_ours(function: func.FuncOp) -> bool:
    is_marked = _has_scalars(function) or bool(lin.marked(function.arg_attrs, lin.STATE))
    return lin.is_lowered(function) or (is_marked and not function.is_declaration)
