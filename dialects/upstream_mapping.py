"""`linalg.map` and `linalg.softmax`, which xDSL lacks. They print in generic form."""

from __future__ import annotations

from typing import Self

from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr, TensorType, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    var_operand_def,
)
from xdsl.parser import Parser

from verglas.dialects.regions import terminator
from verglas.dialects.syntax import check


def _parse_operands(parser: Parser, keyword: str) -> list[SSAValue[TensorType]]:
    """As in `ins(%a, %b : tensor<2xf32>, tensor<2xf32>)`."""
    if not parser.parse_optional_keyword(keyword):
        return []
    with parser.in_parens():
        start, bare = parser.pos, parser.Delimiter.NONE
        names = parser.parse_comma_separated_list(bare, parser.parse_unresolved_operand)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(bare, parser.parse_type)
        check(all(isinstance(x, TensorType) for x in types), "the operands must be tensors")
        return [
            SSAValue.get(x, type=TensorType) for x in parser.resolve_operands(names, types, start)
        ]


@irdl_op_definition
class MapOp(IRDLOperation):
    """Its body takes an element of each input, and since MLIR 22 one of `init` too."""

    name = "linalg.map"
    inputs = var_operand_def(TensorType)
    init = operand_def(TensorType)
    result = result_def(TensorType)
    body = region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind, given = None, {}
        if parser.parse_optional_punctuation("{"):
            name = parser.parse_identifier()
            kind = parser.ctx.get_optional_op(name) or parser.raise_error(f"there is no {name}")
            given = parser.parse_optional_attr_dict()
            parser.parse_punctuation("}")
        inputs, outputs = _parse_operands(parser, "ins"), _parse_operands(parser, "outs")
        check(len(outputs) == 1, "linalg.map takes 1 `outs`")
        if kind is None:
            arguments = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_argument
            )
            body = parser.parse_region(arguments)
        else:
            block = Block(arg_types=[x.type.element_type for x in inputs])
            types = [outputs[0].type.element_type]
            scalar = kind.create(operands=block.args, result_types=types, properties=given)
            block.add_ops([scalar, YieldOp(scalar)])
            body = Region(block)
        operands = [*inputs, *outputs]
        return cls.create(operands=operands, result_types=[outputs[0].type], regions=[body])

    def get_indexing_maps(self) -> list[AffineMapAttr]:
        same = AffineMap.identity(self.result.type.get_num_dims())
        return [AffineMapAttr(same)] * len(self.operands)

    def verify_(self) -> None:
        types = [x for x in self.operand_types if isinstance(x, TensorType)]
        check(len({x.get_shape() for x in types}) == 1, "the shapes must be the same")
        check(self.result.type == self.init.type, "the result is like `outs`")
        elements, block = tuple(x.element_type for x in types), self.body.block
        check(block.arg_types in (elements, elements[:-1]), "the body takes each input's element")
        gives = isinstance(block.last_op, YieldOp) and tuple(terminator(block).operand_types)
        check(gives == elements[-1:], "the body yields an element of the result")


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    name = "linalg.softmax"
    input = operand_def(TensorType)
    output = operand_def(TensorType)
    result = result_def(TensorType)
    dimension = prop_def(IntegerAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("dimension")
        with parser.in_parens():
            properties = {"dimension": IntegerAttr(parser.parse_integer(), i64)}
        operands = [*_parse_operands(parser, "ins"), *_parse_operands(parser, "outs")]
        parser.parse_punctuation("->")
        results = [parser.parse_type()]
        return cls.create(operands=operands, result_types=results, properties=properties)

    def verify_(self) -> None:
        check(self.input.type == self.output.type == self.result.type, "the types must be the same")
        rank = self.result.type.get_num_dims()
        check(0 <= self.dimension.value.data < rank, "there is no such dimension")
