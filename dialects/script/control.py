"""Control flow that `scf` lacks, and segments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, MemoryWriteEffect, Pure, RecursiveMemoryEffect

from verglas.dialects.literal_syntax import parse_text
from verglas.dialects.script.objects import class_of
from verglas.dialects.script.values import ScriptOp
from verglas.dialects.syntax import Properties, check, parse_operands
from verglas.dialects.types import ir_type, type_of
from verglas.operators import types
from verglas.operators.types import Type

BACKEND = "script.backend"
"""On an outlined segment: the name of the backend that runs it."""


class LabelledOp(ScriptOp):
    """Has a string before its operands."""

    label = prop_def(StringAttr)

    @classmethod
    def of(
        cls,
        label: str,
        operands: Sequence[SSAValue] = (),
        results: Sequence[Type] = (),
        regions: Sequence[Region] = (),
    ) -> Self:
        return cls.create(
            operands=operands,
            result_types=[ir_type(result) for result in results],
            properties={"label": StringAttr(label)},
            regions=regions,
        )

    @classmethod
    def parse_head(cls, parser: Parser, properties: Properties) -> Sequence[SSAValue]:
        properties["label"] = StringAttr(parse_text(parser))
        return parse_operands(parser)

    def print_head(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.label)
        printer.print_operands(self.operands)


@irdl_op_definition
class RaiseOp(LabelledOp):
    """Raises the exception class that the label names, with a message."""

    name = "script.raise"
    message = operand_def()
    traits = traits_def(MemoryWriteEffect())

    def verify_(self) -> None:
        self.verify_operand(self.message, types.STR)


@irdl_op_definition
class UnsupportedOp(LabelledOp):
    """Stands for what verglas lacks. It is an error only if it runs."""

    name = "script.unsupported"
    outputs = var_result_def()
    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class YieldOp(ScriptOp):
    """Ends a region of a script op with the values that the region gives."""

    name = "script.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())


class RegionOp(ScriptOp):
    """Ends with its regions, each after the word `do`."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        while parser.parse_optional_keyword("do" if not op.regions else "on_error"):
            op.add_region(parser.parse_region())
        return op

    def print(self, printer: Printer) -> None:
        super().print(printer)
        for keyword, region in zip(("do", "on_error"), self.regions, strict=False):
            printer.print_string(f" {keyword} ")
            printer.print_region(region)

    def verify_yield(self, region: Region, values: Sequence[SSAValue]) -> None:
        last: Operation | None = region.block.last_op
        check(isinstance(last, YieldOp), "the region must end in script.yield")
        assert last
        wanted = tuple(value.type for value in values)
        check(last.operand_types == wanted, "the yielded values do not have the result types")


@irdl_op_definition
class TryOp(RegionOp):
    """Runs its body. If that raises, it runs the handler and raises again, as `with` does."""

    name = "script.try"
    body = region_def("single_block")
    handler = region_def("single_block")
    outputs = var_result_def()
    traits = traits_def(RecursiveMemoryEffect())

    def verify_(self) -> None:
        self.verify_yield(self.body, self.outputs)
        self.verify_yield(self.handler, ())


@irdl_op_definition
class ForEachNamedOp(RegionOp, LabelledOp):
    """Runs its body on each "parameter" or each "buffer" of a module and of its submodules.

    The body takes the dotted name, the tensor and the carried values, and yields the last.
    """

    name = "script.for_each_named"
    receiver = operand_def()
    initial = var_operand_def()
    body = region_def("single_block")
    outputs = var_result_def()
    traits = traits_def(MemoryWriteEffect())

    def verify_(self) -> None:
        class_of(self, self.receiver)
        check(self.label.data in ("parameter", "buffer"), 'expected "parameter" or "buffer"')
        carried = [type_of(value) for value in self.initial]
        check([*map(type_of, self.outputs)] == carried, "each carried value has a result")
        check(
            [*map(type_of, self.body.block.args)] == [types.STR, types.TENSOR, *carried],
            "the body takes a string, a tensor and the carried values",
        )
        self.verify_yield(self.body, self.outputs)


@irdl_op_definition
class SegmentOp(RegionOp, LabelledOp):
    """Ops that the backend named by the label runs as one unit."""

    name = "script.segment"
    body = region_def("single_block")
    outputs = var_result_def()
    traits = traits_def(RecursiveMemoryEffect())

    def verify_(self) -> None:
        self.verify_yield(self.body, self.outputs)
