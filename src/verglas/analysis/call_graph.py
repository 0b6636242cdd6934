"""Which functions call which, judged by types alone."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from verglas.analysis.graphs import reachable
from verglas.dialects import script
from verglas.dialects.regions import ops_in
from verglas.dialects.types import type_of


def direct_callee(op: Operation) -> func.FuncOp | None:
    if isinstance(op, func.CallOp):
        return script.symbol(op, op.callee.root_reference.data, func.FuncOp)
    if isinstance(op, script.CallMethodOp):
        return script.symbol(op, type_of(op.receiver).name, script.ClassOp).method(op.key).function
    return None


class CallGraph:
    def __init__(self, program: ModuleOp) -> None:
        classes = (op for op in program.ops if isinstance(op, script.ClassOp))
        self.methods = [method for cls in classes for method in cls.methods()]
        self._calls: dict[func.FuncOp, list[Operation]] = {}

    def calls(self, function: func.FuncOp) -> list[Operation]:
        if function not in self._calls:
            kinds = (func.CallOp, script.MemberCallOp)
            self._calls[function] = [op for op in ops_in(function) if isinstance(op, kinds)]
        return self._calls[function]

    def direct_callees(self, function: func.FuncOp) -> list[func.FuncOp]:
        """One for each direct call."""
        return [callee for call in self.calls(function) if (callee := direct_callee(call))]

    def dispatched_names(self, function: func.FuncOp) -> set[str]:
        return {op.key for op in self.calls(function) if isinstance(op, script.CallInterfaceOp)}

    def reachable_from(self, functions: Iterable[func.FuncOp]) -> list[func.FuncOp]:
        """An interface call counts as reaching every method of its name."""

        def callees(function: func.FuncOp) -> list[func.FuncOp]:
            names = self.dispatched_names(function)
            dispatched = [m.function for m in self.methods if m.key in names] if names else []
            return self.direct_callees(function) + dispatched

        return list(reachable(functions, callees))
