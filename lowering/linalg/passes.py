"""The passes that export a module."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass

from verglas.dialects import script
from verglas.dialects.literal_syntax import parse_literal
from verglas.dialects.literals import Dense, leaves, map_leaves
from verglas.entry import Signature
from verglas.errors import UsageError, unknown_name
from verglas.lowering.linalg.lin_to_linalg import LinToLinalg
from verglas.lowering.linalg.to_globals import Method, to_globals
from verglas.runtime.program import Program
from verglas.transforms.freeze import Freeze

Examples = Mapping[str, Sequence[Any]]
Dynamic = Mapping[str, Mapping[int | str, Iterable[int] | int]]
"""By method and then by parameter, its position or its name: the axes that are dynamic."""


def convert_state(program: ModuleOp, inputs: Examples, dynamic: Dynamic) -> None:
    if not inputs:
        raise UsageError("`inputs` must name at least one method")
    for name in dynamic.keys() - inputs.keys():
        raise unknown_name("exported method", name, inputs)
    if not script.is_frozen(program):
        raise UsageError("the module must be frozen first, as `script-export` does")
    running, methods = Program(program), []
    for name, given in inputs.items():
        if name not in running.public:
            raise unknown_name("method", name, running.public)
        hooked = running.public.get("__call__") if name == "forward" else None
        signature = Signature.of(running.public[name])
        examples = signature.bind(running, given, {})
        axes = _dynamic_axes(signature, examples, dynamic.get(name, {}))
        methods.append(Method(name, (hooked or running.public[name]).function, examples, axes))
    to_globals(program, methods)


def _dynamic_axes(
    signature: Signature, examples: list[Any], wanted: Mapping[Any, Any]
) -> list[tuple[int, int]]:
    """A parameter that holds several tensors has the axes in each."""
    tensors = [
        (position, leaf)
        for position, example in enumerate(examples)
        for leaf in leaves(example)
        if isinstance(leaf, np.ndarray)
    ]
    found = set()
    for parameter, axes in wanted.items():
        held = [
            (index, tensor.ndim)
            for index, (position, tensor) in enumerate(tensors)
            if parameter in (position, signature.parameters[position])
        ]
        if not held:
            raise UsageError(f"{signature} has no tensor argument {parameter!r}")
        for axis in [axes] if isinstance(axes, int) else axes:
            if not all(type(axis) is int and -rank <= axis < rank for _, rank in held):
                raise UsageError(f"argument {parameter!r} of {signature.name} has no axis {axis!r}")
            found |= {(index, axis % rank) for index, rank in held}
    return sorted(found)


def parse_dynamic(names: Iterable[str], methods: Iterable[str]) -> Dynamic:
    """From `METHOD.PARAMETER.AXIS`. Without a method, it is the first."""
    found: dict[str, dict[int | str, list[int]]] = {}
    for name in names:
        match name.rsplit(".", 2):
            case [*method, parameter, axis] if axis.removeprefix("-").isdecimal():
                axes = found.setdefault(next(iter([*method, *methods]), ""), {})
                key = int(parameter) if parameter.isdecimal() else parameter
                axes.setdefault(key, []).append(int(axis))
            case _:
                raise UsageError(f"a dynamic dimension is [METHOD.]ARGUMENT.AXIS, not {name!r}")
    return found


@dataclass(frozen=True)
class ScriptToGlobals(ModulePass):
    """Turns a frozen module's methods into lin ops and `scf.if`, and its state into globals.

    `inputs` gives example arguments by method: `{"forward" = [dense<f32[4] = 0.0>], "reset" = []}`.
    A list alone is for `forward`. `dynamic` names dimensions as `[METHOD.]ARGUMENT.AXIS`.
    """

    name = "script-to-globals"
    inputs: str = "[]"
    dynamic: tuple[str, ...] = ()

    def examples(self, ctx: Context) -> Examples:
        literal = parse_literal(Parser(ctx, self.inputs, "inputs"))
        by_method = literal if isinstance(literal, dict) else {"forward": literal}
        if not all(isinstance(arguments, list) for arguments in by_method.values()):
            raise UsageError("`inputs` must give a list of arguments for each method")
        examples: Examples = map_leaves(lambda x: x.array if isinstance(x, Dense) else x, by_method)
        return examples

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        examples = self.examples(ctx)
        convert_state(op, examples, parse_dynamic(self.dynamic, examples))


def export_program(ctx: Context, program: ModuleOp, inputs: Examples, dynamic: Dynamic) -> None:
    Freeze(methods=tuple(inputs)).apply(ctx, program)
    convert_state(program, inputs, dynamic)
    LinToLinalg().apply(ctx, program)


@dataclass(frozen=True)
class Export(ScriptToGlobals):
    """`script-freeze`, `script-to-globals`, whose options it takes, and `lin-to-linalg`."""

    name = "script-export"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        examples = self.examples(ctx)
        export_program(ctx, op, examples, parse_dynamic(self.dynamic, examples))
