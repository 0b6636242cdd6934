"""Checks on a whole program that no single op's verifier can make."""

from __future__ import annotations

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.exceptions import VerifyException

from verglas.dialects import lin, script
from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import External, leaves
from verglas.dialects.locations import described
from verglas.dialects.regions import blocks_of, ops_in, terminator
from verglas.dialects.syntax import check
from verglas.dialects.types import ScriptType
from verglas.errors import FormatError, UnsupportedError
from verglas.operators.types import Type

_DECLARATIONS: dict[str, type[Operation]] = {
    "object": script.ClassOp,
    "interface": script.InterfaceOp,
}


def verify_program(program: ModuleOp) -> None:
    """Raises `VerifyException` with a message that names the op at fault."""
    verify_dominance(program)
    # Op by op: xDSL's own error would print the whole program, weights and all.
    declared: set[Type] = set()
    for op in program.walk(region_first=True):
        try:
            _verify_op(op)
            _verify_yields(op)
            if isinstance(op, func.FuncOp):
                _verify_function(op)
            elif isinstance(op, script.MethodOp):
                check(op.function.body.blocks, f"@{op.function_name} has no body")
            _verify_names(op, declared)
        except Exception as error:  # `scf` raises plain exceptions
            raise VerifyException(f"{described(op)}: {error}") from None
        if isinstance(op, func.FuncOp) and lin.is_lowered(op):
            for culprit, fault in lin.symbol_faults(op):
                raise VerifyException(f"{described(culprit)}: {fault}")


def require_structured(program: ModuleOp) -> None:
    """Upstream's passes make regions of several blocks, so these verify. None of ours takes one."""
    for op in ops_in(program):
        for region in op.regions:
            if len(region.blocks) > 1:
                raise UnsupportedError(
                    f"{described(terminator(region.blocks[0]))}: a region must be one block; write "
                    "scf.if and scf.while, as `mlir-opt --lift-cf-to-scf` does"
                )


def require_weights(program: ModuleOp) -> None:
    """Passes can do without the elements that `--elide-weights` left out. Lowering cannot."""
    for op in ops_in(program):
        if isinstance(value := op.properties.get("value"), LiteralAttr):
            for tensor in (x for x in leaves(value.data) if isinstance(x, External)):
                lacking = f"the text does not hold the elements of tensor {tensor.name!r}"
                raise FormatError(f"{described(op)}: {lacking}")


def _verify_function(function: func.FuncOp) -> None:
    script.Callee.of(function)  # which checks the signature
    is_private = function.sym_visibility and function.sym_visibility.data != "public"
    check(function.body.blocks or is_private, "a function without a body must be private")
    if lin.is_lowered(function):
        check(len(function.body.blocks) == 1, "a function of lin values must be one block")
        lin.verify_function(function)
    lin.verify_marks(function)


def _verify_op(op: Operation) -> None:
    op.verify_()
    for block in blocks_of(op):
        last = block.last_op
        needs_terminator = not op.has_trait(NoTerminator)
        if needs_terminator and not (last and last.has_trait(IsTerminator)):
            raise VerifyException("a region does not end in a terminator")


def _verify_yields(op: Operation) -> None:
    """xDSL does not compare what these regions give with what takes it."""
    if isinstance(op, scf.IfOp):
        ends = [region.block.last_op if region.blocks else None for region in op.regions]
        pairs = [(end.operand_types if end else (), op.result_types) for end in ends]
    elif isinstance(op, scf.WhileOp):
        test, end = map(terminator, blocks_of(op))
        check(isinstance(test, scf.ConditionOp), "the first region must end in scf.condition")
        pairs = [(test.operand_types[1:], op.result_types), (end.operand_types, op.operand_types)]
    else:
        return
    for pair in pairs:
        if tuple(pair[0]) != tuple(pair[1]):
            given, wanted = (", ".join(map(str, types)) for types in pair)
            raise VerifyException(f"a region gives ({given}), not ({wanted})")


def _verify_names(op: Operation, declared: set[Type]) -> None:
    """A symbol is defined once, and the classes and interfaces in types are declared."""
    name = op.properties.get("sym_name")
    if isinstance(name, StringAttr) and isinstance(parent := op.parent_op(), ModuleOp):
        check(script.find_symbol(parent, name.data) is op, f"@{name.data} is defined twice")
    for held in (*op.result_types, *op.properties.values()):
        for type_ in (*held.inputs, *held.outputs) if isinstance(held, FunctionType) else (held,):
            if isinstance(type_, ScriptType) and type_.data not in declared:
                declared.add(type_.data)
                for part in (part for part in type_.data.parts() if part.kind in _DECLARATIONS):
                    script.symbol(op, part.name, _DECLARATIONS[part.kind])


def verify_dominance(program: Operation) -> None:
    """xDSL accepts a use before its definition, which nothing could run."""
    visible: set[SSAValue] = set()

    def visit(block: Block) -> None:
        defined: list[SSAValue] = list(block.args)
        visible.update(defined)
        for op in block.ops:
            for index, operand in enumerate(op.operands):
                if operand not in visible:
                    name = f"%{operand.name_hint}" if operand.name_hint else f"operand {index}"
                    raise VerifyException(f"{described(op)}: {name} is used before it is defined")
            for region in op.regions:
                if len(region.blocks) == 1:  # branches between blocks are not ours to check
                    visit(region.block)
            defined += op.results
            visible.update(op.results)
        visible.difference_update(defined)

    for block in blocks_of(program):
        visit(block)
