"""What a backend declares, and how one is found by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from verglas.errors import unknown_name

if TYPE_CHECKING:
    from xdsl.dialects import func
    from xdsl.ir import Operation

    from verglas.operators.types import Type
    from verglas.runtime.program import Program

ENTRY_POINT_GROUP = "verglas.backends"
_BUILT_IN = {
    "native": "verglas.backends.built_in:NativeBackend",
    "numpy": "verglas.backends.built_in:NumpyBackend",
}


class Backend(ABC):
    """Runs segments of a frozen program. By default only tensors cross a segment's boundary."""

    keeps_aliasing = False
    """Whether writes to a segment's inputs reach them, and views among its results stay views."""
    has_int8 = False
    """Whether it honours `precision="int8"`, which marks the program with `script.INT8`."""
    takes_quantized = False
    """Whether it knows that a tensor may be a quantized one, which is no array but a tuple."""

    skips_branches = False
    """Whether a segment may hold branches that it does not take, as it interprets calls that reach
    them. Partitioning uses that only around derivatives."""

    @abstractmethod
    def takes(self, op: Operation) -> bool:
        """Whether it can run an op. The ops in a branch or loop are asked about one by one."""

    def passes(self, type_: Type) -> bool:
        """Whether a value of this type may enter or leave a segment."""
        return type_.kind == "tensor"

    @abstractmethod
    def compile(self, segment: func.FuncOp, program: Program) -> Callable[..., Any]:
        """A function of the segment's arguments that gives its result, or a tuple of several."""


@cache
def find_backend(name: str) -> Backend:
    backend: Backend = (resolve_name(_BUILT_IN[name]) if name in _BUILT_IN else _installed(name))()
    return backend


def _installed(name: str) -> Any:
    from importlib import metadata  # slow to import

    installed = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise unknown_name("backend", name, [*_BUILT_IN, *installed.names])
    return installed[name].load()
