"""The type of lin's tensors, and the attributes that hold sizes and axes."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeVar

from xdsl.ir import Data, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from verglas.dialects.literal_syntax import dtype_name, parse_dtype, parse_number
from verglas.operators.dtypes import DType
from verglas.operators.primitives import Spec
from verglas.operators.sizes import Polynomial, Size

T = TypeVar("T")


class Plain(Data[T]):
    """Ops spell these out bare, as in `axes = [0, 1]`."""

    def __post_init__(self) -> None:
        """Parsing checks the contents, so xDSL's costly check is skipped."""

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> T:
        raise NotImplementedError

    def bare(self) -> str:
        return str(self.data)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> T:
        with parser.in_angle_brackets():
            return cls.parse_bare(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.bare()}>")


def _parse_size(parser: AttrParser) -> Size:
    size = parse_number(parser)
    return size if isinstance(size, int | Polynomial) else parser.raise_error("expected a size")


def _parse_list(parser: AttrParser, item: Any) -> tuple[Any, ...]:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: item(parser)))


def _listed(items: Any) -> str:
    if not isinstance(items, tuple):
        return "?" if items is None else str(items)
    return f"[{', '.join(map(_listed, items))}]"


@irdl_attr_definition
class SizeAttr(Plain[Size]):
    """An int, or a polynomial in the symbols `n0`, `n1` and so on."""

    name = "lin.size"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Size:
        return _parse_size(parser)


class Listing(Plain[tuple[T, ...]]):
    def bare(self) -> str:
        return _listed(self.data)


@irdl_attr_definition
class SizesAttr(Listing[Size]):
    name = "lin.sizes"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[Size, ...]:
        return _parse_list(parser, _parse_size)


@irdl_attr_definition
class SizeRowsAttr(Listing[tuple[Size, ...]]):
    name = "lin.size_rows"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[tuple[Size, ...], ...]:
        return _parse_list(parser, SizesAttr.parse_bare)


@irdl_attr_definition
class IntsAttr(Listing[int]):
    name = "lin.ints"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[int, ...]:
        return _parse_list(parser, lambda p: p.parse_integer(allow_boolean=False))


@irdl_attr_definition
class DTypeAttr(Plain[DType]):
    name = "lin.dtype"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> DType:
        return parse_dtype(parser)

    def bare(self) -> str:
        return dtype_name(self.data)


@irdl_attr_definition
class TensorType(Plain[Spec], TypeAttribute):
    """`!lin.tensor<f32[2, n0 + 1]>`: an immutable value, with no memory layout.

    A size may be `?` where ways through a branch or loop meet. `lin.match` gives it a name again.
    """

    name = "lin.tensor"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Spec:
        def size(parser: AttrParser) -> Size | None:
            if parser.parse_optional_punctuation("?"):
                return None
            found = _parse_size(parser)
            is_negative = isinstance(found, int) and found < 0
            return parser.raise_error("expected sizes") if is_negative else found

        dtype = parse_dtype(parser)
        return Spec(_parse_list(parser, size), dtype)

    def bare(self) -> str:
        return dtype_name(self.data.dtype) + _listed(self.data.shape)


@lru_cache(maxsize=4096)
def tensor_type(spec: Spec) -> TensorType:
    return TensorType(spec)


def spec_of(value: SSAValue) -> Spec:
    if not isinstance(value.type, TensorType):
        raise VerifyException(f"expected a !lin.tensor, not {value.type}")
    return value.type.data
