"""The pipeline that prepares a module for a backend."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr

from verglas.analysis.quantization import may_give_quantized
from verglas.dialects import script
from verglas.errors import UnsupportedError, UsageError, unknown_name
from verglas.transforms.backends import find_backend
from verglas.transforms.dead_code import DeadCode
from verglas.transforms.force_fallback import force_fallback, force_operators
from verglas.transforms.freeze import Freeze
from verglas.transforms.outline import outline
from verglas.transforms.partition import Partition
from verglas.transforms.scalarize_lists import ScalarizeLists


def set_precision(program: ModuleOp, precision: str | None) -> None:
    """None leaves it as it is."""
    if precision == "int8":
        program.attributes[script.INT8] = UnitAttr()
    elif precision == "full":
        program.attributes.pop(script.INT8, None)
    elif precision is not None:
        raise unknown_name("precision", str(precision), ["full", "int8"])


@dataclass(frozen=True)
class Compile(Partition):
    """Forces fallback, freezes, partitions and outlines, with the options of those passes."""

    name = "script-compile"
    methods: tuple[str, ...] | None = None
    preserve: tuple[str, ...] = ()
    fallback_ops: tuple[str, ...] = ()
    fallback_modules: tuple[str, ...] = ()
    precision: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        backend = find_backend(self.backend)  # a wrong name is reported before the work
        set_precision(op, self.precision)
        if script.INT8 in op.attributes and not backend.has_int8:
            raise UsageError(f"the backend {self.backend!r} has no int8; give precision='full'")
        force_fallback(op, self.fallback_ops, self.fallback_modules)
        Freeze(self.methods, self.preserve).apply(ctx, op)
        if not backend.takes_quantized and may_give_quantized(op):
            raise UnsupportedError(f"the backend {self.backend!r} takes no quantized tensors")
        force_operators(op, self.fallback_ops)  # also those that freezing made
        ScalarizeLists().apply(ctx, op)
        DeadCode().apply(ctx, op)
        super().apply(ctx, op)
        outline(op)
