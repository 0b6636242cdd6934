"""What a program's user can call."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.literals import symbols_in
from verglas.dialects.regions import ops_in
from verglas.dialects.script.declarations import ClassOp, MethodOp
from verglas.dialects.script.state import ObjectOp, find_root
from verglas.dialects.script.values import ConstantOp
from verglas.dialects.syntax import check

FROZEN = "script.frozen"
"""Marks a module whose code assumes that only its entry points are called."""

AUTOGRAD = "script.autograd"
"""On a module that uses autograd: "enabled" or "disabled", the grad mode in which a call starts."""

FULLY_COMPILED = "script.fully_compiled"
"""Marks a module in which it is an error to leave an operator to the interpreter."""

INT8 = "script.int8"
"""Marks a module whose large products are to be computed in int8."""

GENERATOR = "script.generator"
"""The state of the module's own generator, once the model has seeded it."""

TRAINING = "script.training"
"""On a frozen module: the values that its `training` slots had."""

SIGNATURE = "script.signature"
"""On a public function: the name, parameter names and defaults that Python callers use."""


def initial_grad_mode(anchor: Operation) -> bool | None:
    """None in a program without autograd."""
    program = anchor.get_toplevel_object()
    found = program.attributes.get(AUTOGRAD) if isinstance(program, Operation) else None
    return None if found is None else found != StringAttr("disabled")


class Callee(NamedTuple):
    """A function as Python sees it. `parameters` may be empty, and leaves out a method's object."""

    name: str
    parameters: list[str]
    defaults: dict[str, Any]
    function: func.FuncOp
    is_method: bool

    @staticmethod
    def of(op: MethodOp | func.FuncOp) -> Callee:
        if isinstance(op, MethodOp):
            return Callee(op.key, op.parameter_names, op.default_literals, op.function, True)
        signature = op.attributes.get(SIGNATURE)
        match signature.data if isinstance(signature, LiteralAttr) else None:
            case (str(name), list(parameters), dict(defaults)):
                return Callee(name, parameters, defaults, op, False)
        check(signature is None, f"{SIGNATURE} is (name, [parameters], {{defaults}})")
        return Callee(op.sym_name.data, [], {}, op, False)


def is_frozen(program: ModuleOp) -> bool:
    return FROZEN in program.attributes


def public_functions(program: ModuleOp) -> list[func.FuncOp]:
    """The function behind a method does not count."""
    classes = (op for op in program.ops if isinstance(op, ClassOp))
    methods = {method.function_name for cls in classes for method in cls.methods()}
    return [
        op
        for op in program.ops
        if isinstance(op, func.FuncOp)
        and (op.sym_visibility is None or op.sym_visibility.data == "public")
        and op.sym_name.data not in methods
    ]


def entry_points(program: ModuleOp) -> list[Callee]:
    """The public functions, and the root's public methods."""
    root: ObjectOp | None = find_root(program)
    methods = [method for method in root.cls.methods() if not method.private] if root else []
    return [*map(Callee.of, methods), *map(Callee.of, public_functions(program))]


def symbols_used(code: Operation) -> Iterator[str]:
    """The state that a function or class names in its constants and defaults."""
    for op in ops_in(code):
        if isinstance(op, ConstantOp):
            yield from symbols_in(op.value.data)
        elif isinstance(op, MethodOp):
            yield from symbols_in(op.default_literals)
        elif isinstance(op, func.FuncOp):
            yield from symbols_in(Callee.of(op).defaults)
