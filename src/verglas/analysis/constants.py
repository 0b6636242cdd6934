"""Checks that nothing writes to a list, dict or tensor that a constant spells out."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue, Use
from xdsl.utils.exceptions import VerifyException

from verglas.analysis.aliasing import compares_identity, written_by
from verglas.analysis.flow import FlowSet
from verglas.analysis.points_to import UNPOSITIONED, PointsTo
from verglas.dialects import script
from verglas.dialects.aten import AtenOp
from verglas.dialects.literals import Dense, External, Ref, View
from verglas.dialects.locations import place
from verglas.dialects.regions import ops_in
from verglas.dialects.types import is_mutable
from verglas.errors import UnsupportedError
from verglas.operators.quantized import integers_of


def verify_constants(program: ModuleOp) -> None:
    """Passes fold, merge and copy such constants, so a write would show in some stages only."""
    constants = (op for op in ops_in(program) if isinstance(op, script.ConstantOp))
    if any(_spells_out(op.value.data) and any(map(_may_keep, op.result.uses)) for op in constants):
        with suppress(UnsupportedError):  # then no pass can analyse the program either
            _ConstantFlow(program).verify()


def _spells_out(literal: Any) -> bool:
    if isinstance(literal, tuple):
        return any(map(_spells_out, literal))
    return isinstance(literal, list | dict | Dense | External)


def _may_keep(use: Use) -> bool:
    if not isinstance(op := use.operation, AtenOp):
        return True
    pairs = zip(op.call.operator.schema.parameters, op.call.sources, strict=False)
    return any(parameter.aliases for parameter, source in pairs if source == use.index)


class _ConstantFlow(PointsTo):
    """Here each part of a constant has a place."""

    def __init__(self, program: ModuleOp) -> None:
        self.origins: dict[object, Operation] = {}
        super().__init__(program)

    def _enter(self) -> None:
        super()._enter()
        if script.is_frozen(self.program):
            return
        # Python can call the methods of submodules too.
        for owner in (op for op in self.program.ops if isinstance(op, script.ObjectOp)):
            for method in (method for method in owner.cls.methods() if not method.private):
                sets = self._activate((method.function, owner.symbol))
                self.flow.add(sets[method.function.args[0]], owner.symbol)

    def _script_op(self, op: Operation, sets: dict[SSAValue, FlowSet]) -> None:
        if isinstance(op, script.ConstantOp) and is_mutable(op.result):
            self.flow.watch(self._parts(op.value.data, op), sets[op.result])
        else:
            super()._script_op(op, sets)

    def _parts(self, literal: Any, origin: Operation) -> FlowSet:
        found, literal = FlowSet(), integers_of(literal)
        if isinstance(literal, Ref | View):
            found.items[literal.symbol] = None
        elif isinstance(literal, tuple | list | dict | Dense | External):
            found.items[found] = None
            self.origins[found] = origin
        if isinstance(literal, tuple | list | dict):
            for position, item in enumerate(literal.values() if type(literal) is dict else literal):
                cell = position if isinstance(literal, tuple) else UNPOSITIONED
                self._store(found, cell, self._parts(item, origin))
        return found

    def verify(self) -> None:
        for function in dict.fromkeys(function for function, _ in self.activations):
            for op in ops_in(function):
                targets = () if compares_identity(op) else written_by(op)
                for target in (found for value in targets for found in self.places.get(value, ())):
                    if target in self.origins:
                        raise VerifyException(
                            f"{op.name} at {place(op)} may write to the constant at "
                            f"{place(self.origins[target])}; make the value with script.list, "
                            "script.dict or aten.clone, or keep it in the module's state"
                        )
