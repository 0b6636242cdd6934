"""Operators that users add."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from verglas.errors import ProgramError, UsageError
from verglas.operators import table, types
from verglas.operators.overload import map_tensors
from verglas.operators.schema import Parameter, parse_schema
from verglas.operators.tensor import Tensor

REGISTERED: list[str] = []


def register_operator(schema: str, function: Callable[..., Any], pure: bool = False) -> None:
    """Add an operator, before loading a model that uses it. It runs in the interpreter.

    `schema` is in torch's notation, such as `"mine::scale_(Tensor(a!) x, float by) -> Tensor(a!)"`,
    and must declare what is written or aliased. `function` takes every argument by position, with
    tensors as numpy arrays. Only a `pure` operator may be folded, merged or dropped.
    """
    try:
        parsed = parse_schema(schema)
    except ValueError as error:
        raise UsageError(str(error)) from None

    def argument(parameter: Parameter, value: Any) -> Any:
        def array(tensor: Tensor) -> Any:
            view = tensor.numpy().view()
            # An undeclared write would be miscompiled, so it must fail.
            view.flags.writeable &= bool(parameter.aliases)
            return view

        return map_tensors(array, value)

    def result(declared: Parameter, value: Any) -> Any:
        if not types.holds_tensors(declared.type):
            return value.item() if isinstance(value, np.generic) else value
        if declared.type == types.TENSOR and not isinstance(value, np.ndarray | np.generic):
            raise ProgramError(f"{parsed.name} gave a {type(value).__name__}, not an array")
        return map_tensors(lambda x: Tensor(np.asarray(x)), value, (np.ndarray, np.generic))

    def run(*arguments: Any) -> Any:
        value = function(*map(argument, parsed.parameters, arguments))
        if len(parsed.results) == 1:
            return result(parsed.results[0], value)
        return tuple(map(result, parsed.results, value)) if parsed.results else None

    REGISTERED.append(schema)
    table.operator(schema, native=False, effect=not pure)(run)
