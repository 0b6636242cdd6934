"""The partial evaluator, which turns a frozen function into lin, scf and arith ops."""

from verglas.lowering.tracing.function import lower
from verglas.lowering.tracing.tracer import can_lower

__all__ = ["can_lower", "lower"]
