"""Operators that users add."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from verglas.errors import ProgramError, UsageError
from verglas.operators import table, types
from verglas.operators.overload import map_tensors, tensors_in
from verglas.operators.schema import REQUIRED, Parameter, Schema, parse_schema
from verglas.operators.tensor import RECORDER, Tensor


@dataclass
class Registration:
    schema: Schema
    text: str
    pure: bool
    function: Callable[..., Any]
    is_folded: bool = False
    """Whether a frozen model may hold one of the function's results as a constant."""


REGISTERED: list[Registration] = []


def register_operator(schema: str, function: Callable[..., Any], pure: bool = False) -> None:
    """Add an operator, before loading a model that uses it. It runs in the interpreter.

    `schema` is in torch's notation, such as `"mine::scale_(Tensor(a!) x, float by) -> Tensor(a!)"`,
    and must declare what is written or aliased. `function` takes every argument by position, with
    tensors as numpy arrays. Only a `pure` operator may be folded, merged or dropped.
    Registering the same schema again replaces the function, unless it has been folded.
    """
    try:
        parsed = parse_schema(schema)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if earlier := _registered_before(parsed, pure):
        if earlier.is_folded and function is not earlier.function:
            raise UsageError(
                f"{parsed.name} has been folded into a frozen model, which would keep its old "
                "results; start a new process to replace it"
            )
        earlier.function = function
        return
    registration = Registration(parsed, schema, pure, function)

    def argument(parameter: Parameter, value: Any) -> Any:
        def array(tensor: Tensor) -> Any:
            view = tensor.numpy().view()
            # An undeclared write would be miscompiled, so it must fail.
            view.flags.writeable &= parameter.written
            return view

        return map_tensors(array, value)

    def result(declared: Parameter, value: Any, given: list[Tensor]) -> Any:
        def tensor(array: Any) -> Tensor:
            made = Tensor(np.asarray(array))
            if declared.aliases and any(
                x.layout.flags.writeable for x in given if made.shares_memory(x)
            ):
                # The function saw its argument read-only, but the model may write to a view of it.
                made = Tensor(made.layout.view())
                made.layout.flags.writeable = True
            return made

        if not types.holds_tensors(declared.type):
            return value.item() if isinstance(value, np.generic) else value
        if declared.type == types.TENSOR and not isinstance(value, np.ndarray | np.generic):
            raise ProgramError(f"{parsed.name} gave a {type(value).__name__}, not an array")
        return map_tensors(tensor, value, (np.ndarray, np.generic))

    def run(*arguments: Any) -> Any:
        value = registration.function(*map(argument, parsed.parameters, arguments))
        registration.is_folded |= RECORDER.get() is not None  # only folding has one here
        convert = partial(result, given=list(tensors_in(arguments)))
        if len(parsed.results) == 1:
            return convert(parsed.results[0], value)
        return tuple(map(convert, parsed.results, value)) if parsed.results else None

    REGISTERED.append(registration)
    table.operator(schema, native=False, effect=not pure)(run)


def _registered_before(schema: Schema, pure: bool) -> Registration | None:
    """An overload that would take this one's calls must be the same: loaded models rely on it."""
    required = [parameter for parameter in schema.parameters if parameter.default is REQUIRED]
    for earlier in REGISTERED:
        if (earlier.schema, earlier.pure) == (schema, pure):
            return earlier
        if earlier.schema.name == schema.name and table.takes(earlier.schema, required):
            raise UsageError(
                f"{earlier.text} is already registered, with pure={earlier.pure}. Only its "
                "function can be replaced; start a new process to change the rest"
            )
    if any(table.takes(built_in, schema.parameters) for built_in in table.declared(schema.name)):
        raise UsageError(f"{schema.name} is built in for these parameters, and cannot be replaced")
    return None
