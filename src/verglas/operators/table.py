"""The table of operators, and overload resolution."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

from verglas.operators import aten, types
from verglas.operators.overload import Operator
from verglas.operators.schema import REQUIRED, Parameter, Schema, parse_schema, qualified_name
from verglas.operators.types import Type

F = TypeVar("F", bound=Callable[..., Any])

# Schemas stay text until a model names them, which keeps start-up short.
_DECLARED: dict[str, list[tuple[list[str], Callable[..., Any], dict[str, Any]]]] = {}


def operator(*schemas: str, **options: Any) -> Callable[[F], F]:
    """Register a function under schemas of any names. Options are the fields of `Operator`."""

    def register(function: F) -> F:
        by_name: dict[str, list[str]] = {}
        for schema in schemas:
            by_name.setdefault(qualified_name(schema), []).append(schema)
        for name, texts in by_name.items():
            _DECLARED.setdefault(name, []).append((texts, function, options))
        for cached in (_declared, overloads, resolve):
            cached.cache_clear()
        return function

    return register


@cache
def import_families() -> None:
    for family in pkgutil.walk_packages(aten.__path__, f"{aten.__name__}."):
        importlib.import_module(family.name)


@cache
def _declared(name: str) -> tuple[Operator, ...]:
    found = []
    for texts, function, options in _DECLARED.get(name, ()):
        schemas = [parse_schema(text) for text in texts]
        tensors = {
            (i, parameter.name)
            for schema in schemas
            for i, parameter in enumerate(schema.parameters)
            if types.without_none(parameter.type) == types.TENSOR
        }
        for schema in schemas:
            either = frozenset(
                i
                for i, parameter in enumerate(schema.parameters)
                if parameter.name in options.get("operands", ())
                or (
                    types.without_none(parameter.type) == types.NUMBER
                    and (i, parameter.name) in tensors
                )
            )
            found.append(Operator(schema, function, takes_tensors_for=either, **options))
    return tuple(found)


@cache
def overloads(name: str) -> tuple[Operator, ...]:
    """Declared overloads first, then the derived in-place and `out=` forms."""
    import_families()
    pure = name.replace("::__i", "::__") if name.endswith("__") else name.removesuffix("_")
    derived = (
        form
        for source in dict.fromkeys([name, pure])
        for overload in _declared(source)
        for form in overload.writing_forms()
    )
    return (*_declared(name), *(form for form in derived if form.schema.name == name))


def names() -> list[str]:
    """Every operator name, derived ones included."""
    import_families()
    declared = [overload for name in _DECLARED for overload in _declared(name)]
    derived = {form.schema.name for overload in declared for form in overload.writing_forms()}
    return sorted(derived.union(_DECLARED))


@dataclass(frozen=True, eq=False)
class Call:
    """An overload, matched to the operands of one call."""

    operator: Operator
    sources: tuple[int | None, ...]
    """For each argument, the operand that gives it, or None for the parameter's default."""
    result_types: tuple[Type, ...]

    @cached_property
    def written(self) -> tuple[int, ...]:
        """The operands that the schema declares written."""
        pairs = zip(self.operator.schema.parameters, self.sources, strict=False)
        return tuple(i for parameter, i in pairs if parameter.written and i is not None)

    def arguments(self, operands: Sequence[Any]) -> list[Any]:
        parameters = self.operator.schema.parameters
        return [
            parameters[i].default if source is None else operands[source]
            for i, source in enumerate(self.sources)
        ]

    def results(self, value: Any) -> Sequence[Any]:
        """What the operator's function returned, as one item per result."""
        return [value] if len(self.result_types) == 1 else value or ()


@cache
def resolve(name: str, operands: tuple[Type, ...], keywords: tuple[str, ...] = ()) -> Call | None:
    """The overload for operands of these types, of which the last are given by keyword."""
    for lenient in (False, True):
        for overload in overloads(name):
            if match := _match(overload.schema, operands, keywords, lenient):
                return Call(overload, *match)
    return None


def declared(name: str) -> list[Schema]:
    """Without the derived forms."""
    import_families()
    return [overload.schema for overload in _declared(name)]


def takes(schema: Schema, parameters: Sequence[Parameter]) -> bool:
    """Whether the schema fits a call that gives just these parameters of another."""
    keywords = tuple(parameter.name for parameter in parameters if parameter.keyword_only)
    return bool(_match(schema, [parameter.type for parameter in parameters], keywords, False))


def _match(
    schema: Schema, operands: Sequence[Type], keywords: Sequence[str], lenient: bool
) -> tuple[tuple[int | None, ...], tuple[Type, ...]] | None:
    """The sources of the arguments, and the types of the results."""
    sources = _bind(schema, len(operands) - len(keywords), keywords)
    variables: dict[str, Type] = {}
    if sources is None or not all(
        source is None or _matches(parameter.type, operands[source], variables, lenient)
        for parameter, source in zip(schema.parameters, sources, strict=False)
    ):
        return None
    return sources, tuple(_substitute(result.type, variables) for result in schema.results)


def _bind(schema: Schema, count: int, keywords: Sequence[str]) -> tuple[int | None, ...] | None:
    named = {keyword: count + i for i, keyword in enumerate(keywords)}
    positional: Iterator[int] = iter(range(count))
    sources = []
    for parameter in schema.parameters:
        source = None if parameter.keyword_only else next(positional, None)
        if source is None:
            source = named.pop(parameter.name, None)
        if source is None and parameter.default is REQUIRED:
            return None
        sources.append(source)
    extra = list(positional)
    return None if named or (extra and not schema.variadic) else (*sources, *extra)


_CONVERSIONS = {(types.BOOL, types.NUMBER), (types.INT, types.FLOAT), (types.STR, types.DEVICE)}


def _matches(wanted: Type, given: Type, variables: dict[str, Type], lenient: bool) -> bool:
    if wanted.kind == "variable":
        return types.is_subtype(given, variables.setdefault(wanted.name, given))
    if wanted.kind == "union":
        inner = types.without_none(given) if types.NONE in wanted.args else given
        options = (option for option in wanted.args if option != types.NONE)
        return inner == types.NEVER or any(_matches(t, inner, variables, lenient) for t in options)
    if given.kind == "union":
        return all(_matches(wanted, member, variables, lenient) for member in given.args)
    if wanted.args and (wanted.kind, len(wanted.args)) == (given.kind, len(given.args)):
        pairs = zip(wanted.args, given.args, strict=True)
        return all(_matches(w, g, variables, lenient) for w, g in pairs)
    return types.is_subtype(given, wanted) or (lenient and (given, wanted) in _CONVERSIONS)


def _substitute(type_: Type, variables: dict[str, Type]) -> Type:
    if type_.kind == "variable":
        return variables.get(type_.name, types.NEVER)
    args = tuple(_substitute(arg, variables) for arg in type_.args)
    return types.union_of(*args) if type_.kind == "union" else type_._replace(args=args)
