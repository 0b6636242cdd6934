"""Upstream MLIR types and constants as numpy's, and the upstream ops that xDSL lacks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import starmap
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.dialects import arith, builtin, func, linalg, ml_program, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseIntElementsAttr,
    DictionaryAttr,
    SymbolRefAttr,
    TensorType,
)
from xdsl.dialects.linalg import abstract_ops
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import PoolingNchwMaxOp, YieldOp
from xdsl.ir import Attribute, Block, BuiltinAttribute, Data, Dialect, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure

from verglas.dialects.literals import Dense
from verglas.dialects.script import symbol
from verglas.dialects.syntax import check
from verglas.dialects.upstream_elementwise import ELEMENTWISE_OPS
from verglas.dialects.upstream_mapping import MapOp, SoftmaxOp
from verglas.errors import UnsupportedError
from verglas.operators import dtypes
from verglas.operators.dtypes import Array, DType
from verglas.operators.primitives import Spec

_TYPES: dict[DType, Any] = {
    dtypes.BOOL: builtin.i1,
    dtypes.UINT8: builtin.i8,
    dtypes.UINT16: builtin.i16,
    dtypes.UINT32: builtin.i32,
    dtypes.UINT64: builtin.i64,
    dtypes.INT8: builtin.i8,
    dtypes.INT16: builtin.i16,
    dtypes.INT32: builtin.i32,
    dtypes.INT64: builtin.i64,
    dtypes.FLOAT16: builtin.f16,
    dtypes.bfloat16(): builtin.bf16,
    dtypes.FLOAT32: builtin.f32,
    dtypes.FLOAT64: builtin.f64,
}
_DTYPES = {type_: dtype for dtype, type_ in _TYPES.items()} | {builtin.IndexType(): dtypes.INT64}

_ENCODING = "iree.abi.encoding"
"""Of a result: the type that its caller is to see. IREE reads it, and upstream lets it pass."""


def mark_unsigned(function: func.FuncOp, positions: Sequence[int]) -> None:
    """Says of results what their types cannot."""

    def marks(position: int, type_: Any) -> DictionaryAttr:
        if position not in positions:
            return DictionaryAttr({})
        element = builtin.IntegerType(type_.element_type.bitwidth, builtin.Signedness.UNSIGNED)
        return DictionaryAttr({_ENCODING: TensorType(element, type_.shape)})

    if positions:
        function.res_attrs = ArrayAttr(starmap(marks, enumerate(function.function_type.outputs)))


def unsigned_results(function: func.FuncOp) -> set[int]:
    encodings = (marks.data.get(_ENCODING) for marks in function.res_attrs or ())
    elements = (getattr(type_, "element_type", None) for type_ in encodings)
    return {
        position
        for position, element in enumerate(elements)
        if isinstance(element, builtin.IntegerType)
        and element.signedness.data == builtin.Signedness.UNSIGNED
    }


def element_type(dtype: DType) -> Any:
    """Integer types have no sign: uint8 and int8 are both `i8`."""
    if dtype not in _TYPES:
        raise UnsupportedError(f"linalg, arith and math have no {dtype} numbers")
    return _TYPES[dtype]


def tensor_type(spec: Spec) -> TensorType[Any]:
    shape = [size if isinstance(size, int) else DYNAMIC_INDEX for size in spec.shape]
    return TensorType(element_type(spec.dtype), shape)


def dtype_of(type_: Attribute) -> DType:
    """Of a scalar type, or of a tensor type's elements."""
    element = type_.element_type if isinstance(type_, TensorType) else type_
    if element not in _DTYPES:
        raise UnsupportedError(f"values of type {type_} are not supported")
    return _DTYPES[element]


@irdl_attr_definition
class Elements(Data[tuple[Dense, bool]], BuiltinAttribute):
    """A global's value, and whether it is a scalar. It copies nothing, and prints bit for bit.

    xDSL's own attributes do not: small tensors lose -0.0 and infinities, and a global loses a 0.
    """

    name = "dense"

    @classmethod
    def holding(cls, array: Array, type_: Attribute) -> Elements:
        return cls((Dense(array), not isinstance(type_, TensorType)))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Dense, bool]:
        return parser.raise_error("the parser reads builtin attributes itself")

    def print_parameter(self, printer: Printer) -> None:
        self.print_builtin(printer)

    def print_builtin(self, printer: Printer) -> None:
        array, is_scalar = self.data[0].array, self.data[1]
        if is_scalar:
            return printer.print_attribute(scalar_attribute(array))
        if not array.size:
            content = ""
        elif array.dtype == dtypes.BOOL:  # how bits are packed differs between MLIR versions
            content = str(array.tolist()).lower()
        elif (bits := array.view(f"u{array.itemsize}")).any():
            content = f'"0x{bits.astype(bits.dtype.newbyteorder("<")).tobytes().hex()}"'
        else:
            content = "0.0" if dtypes.is_floating(array.dtype) else "0"
        type_ = tensor_type(Spec(array.shape, array.dtype))
        return printer.print_string(f"dense<{content}> : {type_}")


def scalar_attribute(number: Array) -> Any:
    type_ = element_type(number.dtype)
    if dtypes.is_floating(number.dtype):
        return builtin.FloatAttr(float(number), type_)
    return builtin.IntegerAttr(int(number), type_, truncate_bits=True)


def as_signed(array: Array) -> Array:
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


def array_of(attribute: Attribute) -> Array:
    """The value of a constant attribute. A scalar is 0-d."""
    match attribute:
        case Elements():
            array = attribute.data[0].array
            return as_signed(array)
        case builtin.IntegerAttr() | builtin.FloatAttr():
            return np.array(attribute.value.data).astype(dtype_of(attribute.type))
        case builtin.DenseIntOrFPElementsAttr():
            dtype, data = dtype_of(attribute.type), attribute.data.data
            flat = np.frombuffer(data, dtypes.UINT8 if dtype == dtypes.BOOL else dtype)
            return flat.astype(dtype, copy=False).reshape(attribute.get_shape())
    raise UnsupportedError(f"constants of the kind `{attribute.name}` are not supported")


def keep_exact(variable: ml_program.GlobalOp) -> None:
    """Makes a parsed global print as it was read."""
    kinds = builtin.IntegerAttr | builtin.FloatAttr | builtin.DenseIntOrFPElementsAttr
    if isinstance(value := variable.value, kinds) and value.type == variable.type:
        element = value.type.element_type if isinstance(value.type, TensorType) else value.type
        if element in _TYPES.values():
            variable.value = Elements.holding(array_of(value), value.type)


class GlobalAccess(IRDLOperation):
    """Prints in generic form, which tools that lack the op can still read."""

    target = prop_def(SymbolRefAttr, prop_name="global")

    @property
    def variable(self) -> ml_program.GlobalOp:
        return symbol(self, self.target.root_reference.data, ml_program.GlobalOp)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"global": parser.parse_attribute()}
        stored = parser.parse_optional_punctuation("=") and parser.parse_unresolved_operand()
        parser.parse_punctuation(":")
        type_ = parser.parse_type()
        operands, results = (
            ([parser.resolve_operand(stored, type_)], []) if stored else ([], [type_])
        )
        return cls.create(operands=operands, result_types=results, properties=properties)

    def verify_(self) -> None:
        variable = self.variable
        accessed = (*self.operand_types, *self.result_types)
        check(accessed == (variable.type,), f"the global's type is {variable.type}")
        check(variable.is_mutable or not self.operands, "the global is not mutable")


@irdl_op_definition
class GlobalLoadOp(GlobalAccess):
    name = "ml_program.global_load"
    result = result_def()
    traits = traits_def(MemoryReadEffect())


@irdl_op_definition
class GlobalLoadConstantOp(GlobalAccess):
    """xDSL's own calls its property `global_attr`, and so differs from upstream in generic form."""

    name = "ml_program.global_load_const"
    result = result_def()
    traits = traits_def(Pure())

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.target} : {self.result.type}")


@irdl_op_definition
class GlobalStoreOp(GlobalAccess):
    name = "ml_program.global_store"
    value = operand_def()
    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    name = "arith.remf"
    traits = traits_def(Pure())


class ExpandShapeOp(tensor.ExpandShapeOp):
    """xDSL's own refuses an operand of rank 0, which has no group to hold the new axes."""

    def verify_(self) -> None:
        source: Any = self.src.type
        if not isinstance(source, TensorType) or source.get_shape():
            return super().verify_()  # type: ignore[no-untyped-call,no-any-return]
        self.get_irdl_definition().verify(self)
        ones = [1] * len(self.static_output_shape)
        check(not self.reassociation and not self.dynamic_output_shape, "rank 0 has no axes")
        is_single = list(self.static_output_shape.get_values()) == ones
        is_single &= self.result.type == TensorType(source.element_type, ones)
        return check(is_single, "rank 0 expands only to sizes of 1, of the same element type")


def indexing_maps(
    formula: str, strides: Sequence[int] = (), dilations: Sequence[int] = ()
) -> list[AffineMap]:
    """The maps of a formula in einsum's notation, with the result's loops first.

    `X` stands for `x * stride + i * dilation`, `Y` likewise with `j`, and `Z` with `k`.
    """
    operands = formula.replace("->", ",").split(",")
    letters = dict.fromkeys(filter(str.islower, operands[-1] + formula))
    axes: dict[str, AffineExpr] = {name: AffineDimExpr(i) for i, name in enumerate(letters)}
    for position, tap, stride, dilation in zip("xyz", "ijk", strides, dilations, strict=False):
        axes[position.upper()] = axes[position] * stride + axes[tap] * dilation
    return [AffineMap(len(letters), 0, tuple(map(axes.__getitem__, term))) for term in operands]


def iterator_types(result: AffineMap) -> list[IteratorTypeAttr]:
    kept = result.used_dims()
    kinds = IteratorTypeAttr.reduction(), IteratorTypeAttr.parallel()
    return [kinds[loop in kept] for loop in range(result.num_dims)]


class FormulaOp(abstract_ops.NamedOperation):
    """A named op that sums products, or pools, as its formula says."""

    FORMULA: ClassVar[str]
    PRINT_ATTRS_IN_FRONT: ClassVar[bool] = True
    strides = opt_prop_def(DenseIntElementsAttr)
    dilations = opt_prop_def(DenseIntElementsAttr)

    @classmethod
    def get_hidden_region(cls, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> Region:
        block = Block(arg_types=cls.body_arg_types((*inputs, *outputs)))
        term, factor, total = block.args
        is_float = isinstance(total.type, builtin.AnyFloat)
        multiply, add, greater = (
            (arith.MulfOp, arith.AddfOp, arith.MaximumfOp)
            if is_float
            else (arith.MuliOp, arith.AddiOp, arith.MaxSIOp)
        )
        used = (term,) if "pooling" in cls.name else (term, factor)
        casts = {x: _extended(x, total.type) for x in used if x.type != total.type}
        block.add_ops(casts.values())
        term, factor = (casts.get(x, x) for x in (term, factor))
        product: list[Any] = [] if "pooling" in cls.name else [multiply(term, factor)]
        combined = (greater if cls.name.endswith("max") else add)(total, *product or [term])
        block.add_ops([*product, combined, YieldOp(combined)])
        return Region(block)

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        ones = [1] * sum(map(str.isupper, self.FORMULA))
        steps = (given.get_values() if given else ones for given in (self.strides, self.dilations))
        return indexing_maps(self.FORMULA, *steps)

    def get_iterator_types(self) -> builtin.ArrayAttr[IteratorTypeAttr]:
        return builtin.ArrayAttr(iterator_types(self.get_default_indexing_maps()[-1]))


class MappedOp(FormulaOp):
    """A product whose operands `indexing_maps` may transpose or broadcast."""

    indexing_maps = opt_prop_def(builtin.ArrayAttr[builtin.AffineMapAttr])

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        given = {}
        if parser.parse_optional_keyword("indexing_maps"):
            parser.parse_punctuation("=")
            given["indexing_maps"] = parser.parse_attribute()
        op = super().parse(parser)
        op.properties |= given
        return op

    def print(self, printer: Printer) -> None:
        if (maps := self.properties.pop("indexing_maps", None)) is not None:
            printer.print_string(f" indexing_maps = {maps}")
        super().print(printer)
        self.indexing_maps = maps  # type: ignore[assignment]

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        given = [map_.data for map_ in self.indexing_maps or ()]
        return given or super().get_default_indexing_maps()


def _extended(value: SSAValue, type_: Any) -> Any:
    """As a named op converts an operand to the type of its result: as signed."""
    source: Any = value.type
    widens = source.bitwidth < type_.bitwidth
    match isinstance(source, builtin.AnyFloat), isinstance(type_, builtin.AnyFloat):
        case True, True:
            return (arith.ExtFOp if widens else arith.TruncFOp)(value, type_)
        case False, False:
            return (arith.ExtSIOp if widens else arith.TruncIOp)(value, type_)
        case True, False:
            return arith.FPToSIOp(value, type_)
    return arith.SIToFPOp(value, type_)


def _define(name: str, formula: str) -> Any:
    members = {
        "name": f"linalg.{name}",
        "FORMULA": formula,
        "__annotations__": {"FORMULA": ClassVar},
    }
    return irdl_op_definition(
        type("NamedOp", (MappedOp if "matmul" in name else FormulaOp,), members)
    )


NAMED_OPS = {
    name: _define(name, formula)
    for name, formula in {
        "dot": "c,c->",
        "matvec": "mc,c->m",
        "vecmat": "c,cn->n",
        "matmul": "mc,cn->mn",
        "batch_matmul": "bmc,bcn->bmn",
        "conv_1d_ncw_fcw": "ncX,fci->nfx",
        "conv_3d_ncdhw_fcdhw": "ncXYZ,fcijk->nfxyz",
        "depthwise_conv_2d_nchw_chw": "ncXY,cij->ncxy",
        "pooling_nchw_sum": "ncXY,ij->ncxy",
        "pooling_ndhwc_sum": "nXYZc,ijk->nxyzc",
        "pooling_ndhwc_max": "nXYZc,ijk->nxyzc",
    }.items()
}
ADDED_OPS: list[type[Operation]] = [
    *(GlobalLoadOp, GlobalLoadConstantOp, GlobalStoreOp, RemfOp, ExpandShapeOp),
    *(MapOp, SoftmaxOp),
    *ELEMENTWISE_OPS,
    *NAMED_OPS.values(),
]
"""They take the place of xDSL's of the same name."""


def named_body(kind: Any, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> Region:
    """xDSL's own body for max pooling compares with the window instead of the maximum so far."""
    fixed = NAMED_OPS["pooling_ndhwc_max"] if kind is PoolingNchwMaxOp else kind
    region: Region = fixed.get_hidden_region(inputs, outputs)
    return region


def _completed(dialect: Dialect) -> Dialect:
    added = [op for op in ADDED_OPS if op.dialect_name() == dialect.name]
    by_name = {op.name: op for op in (*dialect.operations, *added)}
    return Dialect(dialect.name, [*by_name.values()], [*dialect.attributes])


Arith, Linalg, MLProgram, Tensor = map(
    _completed, (arith.Arith, linalg.Linalg, ml_program.MLProgram, tensor.Tensor)
)
