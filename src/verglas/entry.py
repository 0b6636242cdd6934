"""Makes a function of a program callable from Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute

from verglas.arguments import Mismatch, converter
from verglas.dialects import lin, script
from verglas.dialects.locations import place
from verglas.dialects.types import script_type
from verglas.errors import Error, ProgramError, UnsupportedError
from verglas.operators import types
from verglas.operators.overload import FAILURES
from verglas.operators.types import Type
from verglas.runtime.program import Program
from verglas.runtime.source import Source, model_frames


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
                bound.append(convert(given[name], type_, f"argument {name!r} of {self.name}"))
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
    return types.FLOAT if isinstance(type_, builtin.AnyFloat) else script_type(type_)


def convert(value: Any, type_: Type, what: str) -> Any:
    try:
        return converter(type_)(value)
    except Mismatch as mismatch:
        found = str(mismatch) or f"it is a {type(value).__name__}"
        raise ProgramError(f"{what} must be of type {type_}, but {found}") from None


def entry_point(
    program: Program,
    function: Callable[..., Any],
    signature: Signature,
    to_python: Callable[[Any], Any],
) -> Callable[..., Any]:
    convert_all = _all_converter(signature.types)
    acquire, release = program.lock.acquire, program.lock.release  # `with` takes 0.1 µs more
    parts = [part for result in signature.results for part in result.parts()]
    as_it_is = not any(p.kind in ("list", "dict", "object", "interface", "any") for p in parts)

    def method(*args: Any, **kwargs: Any) -> Any:
        values = None if kwargs else convert_all(args)
        if values is None:
            values = signature.bind(program, args, kwargs)
        try:
            acquire()  # within the `try`, as an interrupt can arrive just as it returns
            return function(*values) if as_it_is else to_python(function(*values))
        except (Error, *FAILURES, RecursionError) as error:
            arguments = zip(signature.parameters, values, strict=True)
            raise _explained(error, program, arguments) from None
        finally:
            try:  # noqa: SIM105 (`suppress` is Python code, which could be interrupted)
                release()
            except RuntimeError:  # the wait was interrupted, so the lock is another thread's
                pass

    method.__name__ = method.__qualname__ = signature.name
    method.__doc__ = str(signature)
    return method


def _all_converter(wanted: Sequence[Type]) -> Callable[[Sequence[Any]], Any]:
    """Converts a full list of arguments, or gives None. It is generated, as every call runs it."""
    source = Source()
    converted = (f"{source.refer(converter(t))}(given[{i}])," for i, t in enumerate(wanted))
    with source.suite("def convert(given)"):
        with source.suite("try"):
            source.line(f"return ({' '.join(converted)}) if len(given) == {len(wanted)} else None")
        with source.suite(f"except {source.refer(Mismatch)}"):
            source.line("return None")
    return source.build("convert")


def missing_features(program: Program) -> list[str]:
    """Everything in a program that verglas lacks, each with its place."""
    found = (op for op in program.ir.walk() if isinstance(op, script.UnsupportedOp))
    return list(dict.fromkeys(f"{op.label.data} at {place(op)}" for op in found))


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
