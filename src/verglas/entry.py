"""Makes a function of a program callable from Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute

from verglas.arguments import PLAIN, Classes, Mismatch, converter
from verglas.dialects import lin, script
from verglas.dialects.literals import Lacking
from verglas.dialects.locations import place
from verglas.dialects.types import ScriptType, script_type
from verglas.errors import Error, ProgramError, UnsupportedError
from verglas.operators import types
from verglas.operators.overload import FAILURES
from verglas.operators.quantized import holds_quantized
from verglas.operators.types import Type
from verglas.runtime.hosting import Shortcut
from verglas.runtime.program import Program
from verglas.runtime.source import Source, model_frames

_HOLDS_STATE = ("list", "dict", "object", "interface", "any")
_EXPLAINED = (Error, *FAILURES, RecursionError)


@dataclass
class Signature:
    name: str
    parameters: Sequence[str]
    types: Sequence[Type]
    defaults: dict[str, Any]
    """As literals."""
    results: Sequence[Type]

    @staticmethod
    def of(callee: script.Callee) -> Signature:
        name, names, defaults, function, is_method = callee
        arguments = function.args[is_method:]
        names = names or [value.name_hint or f"arg{i}" for i, value in enumerate(arguments)]
        results = [_python_type(result) for result in function.function_type.outputs]
        return Signature(name, names, [_python_type(v.type) for v in arguments], defaults, results)

    def __str__(self) -> str:
        pairs = zip(self.parameters, self.types, strict=True)
        listed = ", ".join(f"{n}: {t}{' = ...' * (n in self.defaults)}" for n, t in pairs)
        return f"{self.name}({listed}) -> {', '.join(map(str, self.results)) or 'none'}"

    def bind(self, program: Program, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Converted arguments in order, or an error that names the one at fault."""
        if len(args) > len(self.parameters):
            raise ProgramError(f"{self} takes {len(self.parameters)} arguments, not {len(args)}")
        given = dict(zip(self.parameters, args, strict=False))
        for name in kwargs:
            if name in given or name not in self.parameters:
                problem = "got two values for" if name in given else "has no"
                raise ProgramError(f"{self} {problem} argument {name!r}")
        given |= kwargs
        bound = []
        for name, type_ in zip(self.parameters, self.types, strict=True):
            if name in given:
                what = f"argument {name!r} of {self.name}"
                bound.append(convert(given[name], type_, what, program.heap.classes))
            elif name in self.defaults:
                bound.append(program.heap.value(self.defaults[name]))
            else:
                raise ProgramError(f"{self} is missing argument {name!r}")
        return bound


def _python_type(type_: Attribute) -> Type:
    """Upstream tensors and numbers pass as TorchScript's do."""
    match type_:
        case builtin.TensorType() | lin.TensorType():
            return types.TENSOR
        case builtin.IntegerType() | builtin.IndexType() if type_ != builtin.i1:
            return types.INT
        case _ if isinstance(type_, builtin.AnyFloat):
            return types.FLOAT
        case builtin.IntegerType() | ScriptType():
            return script_type(type_)
    raise UnsupportedError(f"a function cannot take or give Python a {type_}")


def convert(value: Any, type_: Type, what: str, classes: Classes | None = None) -> Any:
    try:
        return converter(type_, classes)(value)
    except Mismatch as mismatch:
        found = str(mismatch) or f"it is a {type(value).__name__}"
        raise ProgramError(f"{what} must be of type {type_}, but {found}") from None


def entry_point(
    program: Program,
    function: Callable[..., Any],
    signature: Signature,
    to_python: Callable[[Any], Any],
    shortcut: Shortcut | None = None,
) -> Callable[..., Any]:
    """It is generated, as the layers of a call cost a small model as much as its arithmetic."""
    converters = [converter(type_, program.heap.classes) for type_ in signature.types]

    def explained(error: BaseException, values: Sequence[Any]) -> Error:
        return _explained(error, program, zip(signature.parameters, values, strict=True))

    def fail(error: BaseException, *values: Any) -> NoReturn:
        if isinstance(error, _EXPLAINED):
            raise explained(error, values) from None
        raise error

    source, parts = Source(), [part for result in signature.results for part in result.parts()]
    refer, as_it_is = source.refer, not any(part.kind in _HOLDS_STATE for part in parts)
    as_it_is = as_it_is and not program.code.may_give_quantized
    each = [f"values[{position}]" for position in range(len(converters))]
    converted = "".join(
        f"{refer(to)}(args[{position}]), " for position, to in enumerate(converters)
    )
    # A quantized tensor, which a result may then be too, is a tuple.
    plain = [
        f"type({x}) is not tuple" if type_ == types.TENSOR else f"not {refer(holds_quantized)}({x})"
        for x, type_ in zip(each, signature.types, strict=True)
        if type_ == types.TENSOR or type_.kind not in PLAIN
    ]
    with source.suite("def method(*args, **kwargs)"):
        with source.suite("try"):
            source.line(f"values = None if kwargs or len(args) != {len(each)} else ({converted})")
        with source.suite(f"except {refer(Mismatch)}"):
            source.line("values = None")
        with source.suite("if values is None"):
            source.line(f"values = {refer(signature)}.bind({refer(program)}, args, kwargs)")
        source.line(f"is_plain = {' and '.join([str(as_it_is), *plain])}")
        with source.suite("try"):
            # Within the `try`, as an interrupt can arrive just as it returns.
            source.line(f"{refer(program.lock.acquire)}()")
            source.line(f"result = {refer(function)}(*values)")
            source.line(f"return result if is_plain else {refer(to_python)}(result)")
        with source.suite(f"except {refer(_EXPLAINED)} as error"):
            source.line(f"raise {refer(explained)}(error, values) from None")
        with source.suite("finally"):
            with source.suite("try"):
                source.line(f"{refer(program.lock.release)}()")
            # The wait was interrupted, so the lock is another thread's.
            with source.suite("except RuntimeError"):
                source.line("pass")
    method = source.build("method")
    method.__name__ = method.__qualname__ = signature.name
    method.__doc__ = str(signature)
    if shortcut and as_it_is and all(type_.kind in PLAIN for type_ in signature.types):
        kinds = [PLAIN[type_.kind] for type_ in signature.types]
        return shortcut.around(method, kinds, shortcut.resume, fail)
    return method


def missing_features(program: Program) -> list[str]:
    """Everything in a program that verglas lacks, each with its place."""
    found = (op for op in program.ir.walk() if isinstance(op, script.UnsupportedOp))
    owners = (op for op in program.ir.ops if isinstance(op, script.ObjectOp))
    lacking = (
        f"{slot.value.data.what} in {'' if owner.root else f'{owner.symbol}.'}{slot.key}"
        for owner in owners
        for slot in owner.slots()
        if isinstance(slot.value.data, Lacking)
    )
    return list(dict.fromkeys([*(f"{op.label.data} at {place(op)}" for op in found), *lacking]))


def _explained(
    error: BaseException, program: Program, arguments: Iterable[tuple[str, Any]]
) -> Error:
    lines = [str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"]
    tensors = [f"{n}: {x.dtype}{list(x.shape)}" for n, x in arguments if isinstance(x, np.ndarray)]
    if tensors and not isinstance(error, UnsupportedError):
        lines.append(f"Called with {', '.join(tensors)}")
    if frames := list(model_frames(error.__traceback__)):
        lines += ["In the model, innermost call last:", *(f"  {frame}" for frame in frames)]
    if isinstance(error, UnsupportedError) and (missing := missing_features(program)):
        lines += ["Unsupported in this model:", *(f"  {line}" for line in missing)]
    return (type(error) if isinstance(error, Error) else ProgramError)("\n".join(lines))
