"""Reads `inputs` and `dynamic`, which say what calls will be like."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from verglas.dialects import script
from verglas.entry import Signature
from verglas.errors import UsageError, unknown_name
from verglas.lowering.boundary import Argument, Place
from verglas.lowering.history import Axis
from verglas.lowering.methods.exploring import Method
from verglas.lowering.methods.states import within
from verglas.operators.dtypes import Array
from verglas.operators.quantized import map_stored
from verglas.runtime.program import Program

Inputs = Mapping[str, Any]
"""By method: its example arguments, or its only one."""
Dynamic = Mapping[str, Mapping[int | str, Iterable[int] | int]]
"""By method and then by parameter, its position or its name: the axes that are dynamic. A number
has none, and is dynamic if it is named."""


def check_examples(inputs: Inputs, dynamic: Dynamic) -> None:
    if not isinstance(inputs, Mapping) or not inputs:
        raise UsageError('`inputs` gives arguments by method, as in {"forward": (x,)}')
    if not isinstance(dynamic, Mapping) or not all(
        isinstance(x, Mapping) for x in dynamic.values()
    ):
        raise UsageError('`dynamic` gives axes by method and argument, as in {"forward": {0: [1]}}')
    for name in dynamic.keys() - inputs.keys():
        raise unknown_name("method in `inputs`", name, inputs)


def methods_of(program: Program, inputs: Inputs, dynamic: Dynamic) -> list[Method]:
    """`forward` includes the model's hooks."""
    check_examples(inputs, dynamic)
    if program.root and not script.is_frozen(program.ir):
        raise UsageError("the module must be frozen first, as `script-export` does")
    methods = []
    for name, given in inputs.items():
        if name not in program.public:
            raise unknown_name("method", name, program.public)
        hooked = program.public.get("__call__") if name == "forward" else None
        signature = Signature.of(program.public[name])
        examples = signature.bind(program, given if type(given) in (tuple, list) else [given], {})
        varying = {
            pair
            for parameter, axes in dynamic.get(name, {}).items()
            for pair in _varying(signature, examples, parameter, axes)
        }
        function = (hooked or program.public[name]).function
        methods.append(Method(name, function, examples, varying, signature.parameters))
    return methods


def _integers_alone(values: Array, *_grid: object) -> dict[int, Array]:
    """In their place within a quantized tensor."""
    return {1: values}


def _varying(
    signature: Signature, examples: list[Any], parameter: int | str, axes: Iterable[int] | int
) -> Iterator[tuple[Place, Axis]]:
    """A parameter that holds several tensors has the axes in each."""
    held = [
        pair
        for position, example in enumerate(examples)
        if parameter in (position, signature.parameters[position])
        for pair in within(Argument(position), map_stored(_integers_alone, example))
    ]
    tensors = [(place, x.ndim) for place, x in held if isinstance(x, np.ndarray)]
    numbers = [place for place, x in held if isinstance(x, int | float)]
    if not (tensors or numbers):
        raise UsageError(f"{signature} has no tensor or number argument {parameter!r}")
    listed = [] if axes is True else list(axes) if isinstance(axes, Iterable) else [axes]
    if not (listed or numbers):
        raise UsageError(
            f"argument {parameter!r} of {signature.name} is a tensor: name the axes that are "
            f"dynamic, as in {{{parameter!r}: [0]}} or `--dynamic {parameter}.0`, or leave it out"
        )
    for axis in listed:
        if not tensors or not all(type(axis) is int and -n <= axis < n for _, n in tensors):
            hint = "" if tensors else "; a number is dynamic with an empty list"
            raise UsageError(
                f"argument {parameter!r} of {signature.name} has no axis {axis!r}{hint}"
            )
        yield from ((place, axis % rank) for place, rank in tensors)
    if not listed:
        yield from ((place, None) for place in numbers)


def parse_dynamic(names: Iterable[str], methods: Iterable[str]) -> Dynamic:
    """From `[METHOD.]PARAMETER[.AXIS]`. Without a method, it is the first."""
    found: dict[str, dict[int | str, list[int]]] = {}
    methods = list(methods)
    for name in names:
        parts = name.split(".")
        method = parts.pop(0) if parts[1:] and parts[0] in methods else next(iter(methods), "")
        parameter, *axes = parts
        if axes[1:] or not all(axis.removeprefix("-").isdecimal() for axis in axes):
            raise UsageError(f"expected [METHOD.]ARGUMENT[.AXIS], not {name!r}")
        key = int(parameter) if parameter.isdecimal() else parameter
        found.setdefault(method, {}).setdefault(key, []).extend(map(int, axes))
    return found
