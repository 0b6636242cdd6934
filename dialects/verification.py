"""Checks on a whole program that no single op's verifier can make."""

from __future__ import annotations

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.exceptions import VerifyException

from verglas.dialects import lin, script
from verglas.dialects.locations import place
from verglas.dialects.regions import blocks_of, terminator
from verglas.dialects.syntax import check
from verglas.dialects.types import ScriptType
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
            if isinstance(op, func.FuncOp) and lin.is_lowered(op):
                lin.verify_function(op)
            _verify_names(op, declared)
        except Exception as error:  # `scf` raises plain exceptions
            raise VerifyException(f"{_describe(op)}: {error}") from None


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
    if isinstance(name, StringAttr) and isinstance(op.parent_op(), ModuleOp):
        check(script.find_symbol(op, name.data) is op, f"@{name.data} is defined twice")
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
                    raise VerifyException(f"{_describe(op)}: {name} is used before it is defined")
            for region in op.regions:
                if len(region.blocks) == 1:  # branches between blocks are not ours to check
                    visit(region.block)
            defined += op.results
            visible.update(op.results)
        visible.difference_update(defined)

    for block in blocks_of(program):
        visit(block)


def _describe(op: Operation) -> str:
    owner = op
    while (parent := owner.parent_op()) is not None and "sym_name" not in owner.properties:
        owner = parent
    name = owner.properties.get("sym_name")
    within = f" in @{name.data}" if isinstance(name, StringAttr) else ""
    where = "" if isinstance(op.location, UnknownLoc) else f" at {place(op)}"
    return f"{op.name}{within}{where}"
