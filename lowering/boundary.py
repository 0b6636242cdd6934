"""How a lowered function connects to TorchScript's values, which can alias and change.

The function itself is pure. Its boundary says where its arguments are found and what they must be
like, and what to make of its results. A host reads this: the JIT's shim, numpy's, or an export.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation

from verglas.dialects.literals import Ref, View
from verglas.operators.dtypes import Array, DType
from verglas.operators.facts import Range
from verglas.operators.primitives import Shape
from verglas.operators.sizes import Size
from verglas.operators.tensor import is_row_major


@dataclass(frozen=True)
class Argument:
    index: int


@dataclass(frozen=True)
class Named:
    """A tensor or container of the state that the code names."""

    name: Ref | View


@dataclass(frozen=True)
class Slot:
    owner: Ref
    name: str


@dataclass(frozen=True)
class Item:
    container: Place
    key: Any
    """A negative index counts from the end of a list."""


@dataclass(frozen=True)
class Stacked:
    """A list's items as one new tensor, which `stacked` makes."""

    container: Place


@dataclass(frozen=True)
class Spare:
    """The elements that follow a tensor in its storage, as the vector that `spare_of` gives."""

    container: Place


Place = Argument | Named | Slot | Item | Stacked | Spare
"""Where a value is found when the call starts."""


def root_of(place: Place) -> Argument | Named | Slot:
    return root_of(place.container) if isinstance(place, Item | Stacked | Spare) else place


def stacked(items: list[Any]) -> Array | None:
    """None unless there are some, and all are numbers of one kind or row-major tensors alike."""

    def form(x: Any) -> Any:
        if type(x) is np.ndarray and is_row_major(x):
            return x.shape, x.dtype
        return type(x) if type(x) in (bool, int, float) else None

    forms = set(map(form, items))
    return np.array(items) if len(forms) == 1 and None not in forms else None


@dataclass(frozen=True)
class Exactly:
    """None, a number or a string, or the object that a `Ref` names."""

    value: Any


@dataclass(frozen=True)
class AnyNumber:
    kind: type[bool | int | float]
    limits: Range = Range()  # noqa: RUF009


@dataclass(frozen=True)
class AnyTensor:
    """Each size is an int or a symbol of its own. The function takes it dense, in `order`."""

    dtype: DType
    shape: tuple[Size, ...]
    order: Shape
    """Axes from outermost to innermost."""
    strides: tuple[Size, ...]
    """In elements. One along an axis of size 1 counts only if `checks_every_stride`."""
    gaps: tuple[tuple[int, Size], ...]
    """The axes whose stride is a symbol of its own, each with the least that it can be."""
    is_dense: bool
    checks_every_stride: bool
    excluded: tuple[Size, ...] = ()
    """Strides, from the second on, that do not fit unless they equal `strides`: those of the other
    memory format, which has the same elements in the same places where some sizes are 1. If there
    are such, nor does a second stride that lies between 0 and the last."""


@dataclass(frozen=True)
class AnyContainer:
    kind: type[list[Any] | tuple[Any, ...] | dict[Any, Any]]
    keys: tuple[Any, ...]


@dataclass(frozen=True)
class AnyList:
    """The function takes its length."""

    shortest: int = 0


Expectation = Exactly | AnyNumber | AnyTensor | AnyContainer | AnyList


class Parameter(NamedTuple):
    """An argument of the function: a tensor, an i64 for an int or bool, or `f64[]` for a float."""

    place: Place
    stride: int | None = None
    """If given, it is not the tensor but its stride along this axis."""


class Result(NamedTuple):
    """The exits of a function share its results: this is the `number`th of its dtype and rank."""

    dtype: DType | None
    """None for an i64."""
    rank: int
    number: int


Count = int | Result


@dataclass(frozen=True, eq=False)
class Given:
    """The very value that the call found."""

    place: Place


@dataclass(frozen=True, eq=False)
class Fixed:
    literal: Any


@dataclass(frozen=True, eq=False)
class NewNumber:
    kind: type[bool | int | float]
    result: Result
    limits: Range = Range()  # noqa: RUF009


@dataclass(frozen=True, eq=False)
class NewTensor:
    """Row-major, in memory of its own."""

    result: Result


@dataclass(frozen=True, eq=False)
class NewView:
    base: Output
    dtype: DType
    offset: Count
    shape: tuple[Count, ...]
    strides: tuple[Count, ...]


@dataclass(frozen=True, eq=False)
class NewContainer:
    kind: type[list[Any] | tuple[Any, ...] | dict[Any, Any]]
    keys: tuple[Any, ...]
    items: tuple[Output, ...]


@dataclass(frozen=True, eq=False)
class Unstacked:
    """A list of what lies along a tensor's first axis: numbers, or else views."""

    stack: Output
    holds_numbers: bool


@dataclass(frozen=True, eq=False)
class Spliced:
    """A new list: a part of another list, and then more items."""

    base: Output
    part: slice
    tail: NewContainer


@dataclass(frozen=True, eq=False)
class OneOf:
    """Which memory a tensor has depends on the way that the call took."""

    selector: Result
    options: dict[int, Output]
    otherwise: Output


Output = (
    Given | Fixed | NewNumber | NewTensor | NewView | NewContainer | Unstacked | Spliced | OneOf
)
"""A value to make. One that occurs twice is made once."""


class Edit(NamedTuple):
    """Of a list of any length."""

    dropped: int
    """From its front."""
    appended: NewContainer


@dataclass(eq=False)
class Exit:
    """One way in which a call can end. Ways that differ only in numbers and sizes are one."""

    returned: list[Output]
    assigned: dict[Slot, Output]
    refilled: dict[Place, NewContainer | Unstacked | Spliced]
    edited: dict[Place, Edit]
    values: dict[Output, Result] = field(default_factory=dict)
    """For a host without aliasing: the elements of each tensor among the outputs."""
    spares: dict[Spare, Output] = field(default_factory=dict)
    """Likewise: what follows a tensor of the state in its storage, if resizing may uncover it."""


@dataclass(eq=False)
class Boundary:
    expected: dict[Place, Expectation]
    """A container comes before its items."""
    identities: dict[tuple[Place, Place], bool]
    """Whether two places must hold the same object, or must not."""
    parameters: list[Parameter]
    exits: list[Exit]
    results: dict[Result, int]
    """The position of each among the function's. With several exits, the first says which."""
    written: list[Place]
    """The tensors that the last results overwrite. No other may share their memory."""

    @property
    def tensors(self) -> dict[Place, AnyTensor]:
        """Those that the function takes."""
        found = ((place, self.expected[place]) for place, _ in self.parameters)
        return {place: form for place, form in found if isinstance(form, AnyTensor)}


@dataclass(eq=False)
class Lowered:
    function: func.FuncOp
    boundary: Boundary
    writers: Sequence[Operation] = ()
    """For each tensor that is written, the last op that wrote it."""
