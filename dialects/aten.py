"""The aten dialect: an op for each name in the operator table.

Operands are as the source gave them. Their types pick the overload, and defaults fill in the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from xdsl.ir import Dialect, Operation, OpTraits, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind
from xdsl.utils.exceptions import VerifyException

from verglas.dialects.literal_syntax import LiteralAttr
from verglas.dialects.script import UnsupportedOp, literal_of
from verglas.dialects.syntax import CallSyntax, Properties, allocations, check, parse_operand
from verglas.dialects.types import ir_type, is_mutable, type_of
from verglas.operators import custom, table
from verglas.operators.schema import REQUIRED
from verglas.operators.table import Call


class SchemaEffects(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        assert isinstance(op, AtenOp)
        effects = allocations(filter(is_mutable, op.results))
        if any(map(is_mutable, op.operands)):
            effects.add(EffectInstance(MemoryEffectKind.READ))
        if op.has_effect or op.written:
            effects.add(EffectInstance(MemoryEffectKind.WRITE))
        return effects


class AtenOp(CallSyntax):
    operator_name: ClassVar[str]
    traits = OpTraits(lambda: (SchemaEffects(),))
    _resolved: tuple[Sequence[SSAValue], int, Call | None] = (), 0, None

    @staticmethod
    def of(name: str, operands: Sequence[SSAValue], keywords: Sequence[str] = ()) -> AtenOp:
        """A call of `aten::add`, say. `keywords` names the last operands."""
        call = _resolve(name, operands, tuple(keywords))
        return op_class(name).create(
            operands=operands,
            result_types=[ir_type(result) for result in call.result_types],
            properties={"keywords": LiteralAttr(tuple(keywords))} if keywords else {},
        )

    @property
    def keywords(self) -> tuple[str, ...]:
        keywords = self.properties.get("keywords")
        return tuple(keywords.data) if type(keywords) is LiteralAttr else ()

    @property
    def call(self) -> Call:
        """Kept until the operands change, which makes a new tuple, or an overload is added."""
        operands, registered, call = self._resolved
        if operands is not self._operands or registered != len(custom.REGISTERED) or call is None:
            call = _resolve(self.operator_name, self._operands, self.keywords)
            self._resolved = self._operands, len(custom.REGISTERED), call
        return call

    def operand(self, parameter: str) -> SSAValue | None:
        """The operand for a parameter, unless its default applies."""
        call = self.call
        source = call.sources[call.operator.schema.index(parameter)]
        return None if source is None else self.operands[source]

    @property
    def subject(self) -> SSAValue:
        """The operand for the first parameter, which a keyword can move from the first place."""
        source = self.call.sources[0]
        assert source is not None
        return self.operands[source]

    def literal(self, parameter: str) -> object:
        """The constant or default for a parameter, or `UNKNOWN`."""
        schema, operand = self.call.operator.schema, self.operand(parameter)
        return (
            literal_of(operand) if operand else schema.parameters[schema.index(parameter)].default
        )

    def _effects_apply(self, call: Call) -> bool:
        switch = call.operator.effects_if
        return switch is None or self.literal(switch) not in (False, 0)

    @property
    def has_effect(self) -> bool:
        """Whether it is never folded, merged or dropped."""
        return self.may_draw or self.call.operator.autograd

    @property
    def may_draw(self) -> bool:
        """Whether it draws random numbers or prints."""
        call = self.call
        return call.operator.effect and self._effects_apply(call)

    @property
    def written(self) -> list[SSAValue]:
        call = self.call
        if not call.written or not self._effects_apply(call):
            return []
        return [*filter(is_mutable, (self.operands[source] for source in call.written))]

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        keywords = []

        def argument() -> SSAValue:
            if (keyword := parser.parse_optional_identifier()) is not None:
                keywords.append(keyword)
                parser.parse_punctuation("=")
            elif keywords:
                parser.raise_error("a positional operand cannot follow a named one")
            return parse_operand(parser)

        operands = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        if keywords:
            properties["keywords"] = LiteralAttr(tuple(keywords))
        return operands

    def print_head(self, printer: Printer) -> None:
        def argument(pair: tuple[str, SSAValue]) -> None:
            printer.print_string(pair[0])
            printer.print_operand(pair[1])

        prefixes = _prefixes(self.keywords, len(self.operands))
        with printer.in_parens():
            printer.print_list(zip(prefixes, self.operands, strict=False), argument)

    def verify_(self) -> None:
        wanted = self.call.result_types
        listed = ", ".join(map(str, wanted))
        check(tuple(map(type_of, self.results)) == wanted, f"{self.operator_name} gives ({listed})")


def _prefixes(keywords: Sequence[str], count: int) -> list[str]:
    return [""] * (count - len(keywords)) + [f"{keyword} = " for keyword in keywords]


def _resolve(name: str, operands: Sequence[SSAValue], keywords: tuple[str, ...]) -> Call:
    given = tuple(map(type_of, operands))
    call = table.resolve(name, given, keywords)
    if call is None:
        pairs = zip(_prefixes(keywords, len(given)), given, strict=False)
        listed = ", ".join(f"{prefix}{type_}" for prefix, type_ in pairs)
        raise VerifyException(f"no overload of {name} takes ({listed}); it has{_overloads(name)}")
    return call


def _overloads(name: str) -> str:
    """A line for each, without the `out=` forms. A parameter in brackets has a default."""
    lines = []
    for parameters in (overload.schema.parameters for overload in table.overloads(name)):
        words = [f"{x.name}{' =' if x.keyword_only else ':'} {x.type}" for x in parameters]
        pairs = zip(words, parameters, strict=True)
        if not any(x.keyword_only and x.written for x in parameters):
            lines.append(", ".join(w if x.default is REQUIRED else f"[{w}]" for w, x in pairs))
    return "".join(f"\n  ({line})" for line in dict.fromkeys(lines))


@cache
def op_class(name: str) -> type[AtenOp]:
    """`aten::add` is `aten.add`, and `prim::dtype` is `aten.prim.dtype`."""
    spelled = name.removeprefix("aten::").replace("::", ".")
    return type("AtenOp", (AtenOp,), {"name": f"aten.{spelled}", "operator_name": name})


def display_name(op: Operation) -> str:
    """As TorchScript users know it."""
    if isinstance(op, UnsupportedOp):
        return op.label.data
    return op.operator_name if isinstance(op, AtenOp) else op.name


def dialect() -> Dialect:
    return Dialect("aten", [op_class(name) for name in table.names()], [])
