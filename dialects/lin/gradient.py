"""The op that asks for derivatives."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def, traits_def, var_operand_def, var_result_def
from xdsl.traits import NoMemoryEffect

from verglas.dialects.lin.base import LinOp
from verglas.dialects.lin.types import TensorType, spec_of
from verglas.dialects.syntax import check
from verglas.operators import dtypes


@irdl_op_definition
class GradientOp(LinOp):
    """Takes outputs, a seed like each, and an input for each result. A result is the derivative by
    its input of the sum of all outputs times their seeds. `lin-differentiate` writes it out."""

    name = "lin.gradient"
    values = var_operand_def(TensorType)
    gradients = var_result_def(TensorType)
    if_unused = opt_prop_def(StringAttr)
    """The error of a call in which no output depends on one of the inputs."""
    traits = traits_def(NoMemoryEffect())

    @property
    def outputs(self) -> Sequence[SSAValue]:
        return self.values[: (len(self.values) - len(self.gradients)) // 2]

    @property
    def seeds(self) -> Sequence[SSAValue]:
        return self.values[len(self.outputs) : 2 * len(self.outputs)]

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return self.values[2 * len(self.outputs) :]

    def verify_(self) -> None:
        spare = len(self.values) - len(self.gradients)
        check(spare >= 0 and not spare % 2, "expected outputs, as many seeds, and the inputs")
        found, wanted = (*self.seeds, *self.gradients), (*self.outputs, *self.inputs)
        alike = all(a.type == b.type for a, b in zip(found, wanted, strict=True))
        check(alike, "a seed must have its output's type, and a result its input's")
        is_exact = any(dtypes.is_integral(spec_of(x).dtype) for x in wanted)
        check(not is_exact, "integers have no derivative")
