"""The numeric operators as native code: special values, run-time numbers and changing sizes."""

import pytest
import torch

from tests.operators.direct import randn
from tests.operators.test_pointwise import BINARY, SPECIAL, UNARY
from tests.operators.test_reductions import ARGUMENTS, FINITE_ONLY, TIES, WILD
from tests.support import assert_matches_torch

TOLERANCES = {torch.float16: 2e-3, torch.float32: 2e-5, torch.float64: 1e-11, torch.int64: 2e-5}


class Calls(torch.nn.Module):
    """Applies each operator that torch defines for the inputs, with its further arguments."""

    def __init__(self, calls, inputs):
        super().__init__()
        self.calls = []
        for name, rest in calls:
            try:
                getattr(torch.ops.aten, name)(*inputs, *rest)
            except (RuntimeError, IndexError):
                continue
            self.calls.append((name, rest))

    def forward(self, *inputs):
        return {
            f"{name}{rest}": results[0] if isinstance(results, tuple) else results
            for name, rest in self.calls
            for results in [getattr(torch.ops.aten, name)(*inputs, *rest)]
        }


def assert_native_agrees(calls, *input_lists):
    first = input_lists[0]
    traced = torch.jit.trace(Calls(calls, first), first, strict=False, check_trace=False)
    forwards = [("forward", inputs) for inputs in input_lists]
    assert_matches_torch(traced, forwards, ["native"], tolerance=TOLERANCES[first[0].dtype])


def special_values(dtype):
    return next(x for x in SPECIAL if x.dtype == dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_unary(dtype):
    assert_native_agrees([(name, ()) for name in UNARY.split()], (special_values(dtype),))


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_binary(dtype):
    x = special_values(dtype)
    assert_native_agrees([(name, ()) for name in BINARY.split()], (x[:, None], x))


REDUCTIONS = [
    (name, [rest for rest in options if not any(isinstance(item, dict) for item in rest)][-1])
    for names, options in ARGUMENTS.items()
    for name in names.split()
    if name not in (*FINITE_ONLY, "trace")
]


@pytest.mark.parametrize("x", [WILD, TIES])
def test_reductions(x):
    assert_native_agrees(REDUCTIONS, (x,))


def test_reductions_as_sizes_change():
    shapes = [(3, 4), (4, 6), (5, 7), (6, 9), (2, 1)]
    assert_native_agrees(REDUCTIONS, *((randn(*shape),) for shape in shapes))


class WithNumbers(torch.nn.Module):
    def forward(self, x, scale: float, count: int):
        whole = x.long()
        return (
            (x * scale, x.half() / scale, count - x, x % scale, x.abs() ** scale, x > scale),
            (whole // count, whole**count, whole + scale, whole << count, whole.int() * count),
            (x.clamp(-scale, count), torch.where(x > 0, scale, x), x.lerp(-x, scale)),
        )


def test_numbers_that_change_between_calls():
    calls = [("forward", (randn(7) * 4, 0.3 * count, count)) for count in range(1, 8)]
    assert_matches_torch(WithNumbers(), calls, ["numpy", "native"])
