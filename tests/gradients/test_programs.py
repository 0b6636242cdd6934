"""Generated programs that mix derivatives with aliases, writes, grad mode and control flow.

`VERGLAS_FUZZ_SEEDS=100:1000` runs others.
"""

import io
import os
import random

import pytest
import torch

import verglas
from tests.gradients.checking import rand, with_grad_mode
from tests.support import at_stage, observe
from verglas.comparison import difference

NAMES = "abcd"
VALUES = [
    *("{0}.sin()", "{0} * {1}", "{0} + {1}", "({0} - {1}).tanh()", "{0}.clone()", "{0}"),
    *("{0}.detach()", "{0}.t().t()", "{0}[:]", "{0}.flip(0)", "{0}.contiguous()", "{0}.data"),
    *("{0}[0].expand_as({1}) + 0", "{0}.reshape(-1).reshape({1}.shape)", "torch.ones_like({0})"),
    *("torch.cat({0}.chunk(3, 1)[::-1], 1)", "torch.stack({0}.unbind(0)).cos()", "{0}.double()"),
    *("torch.where({0} > 0, {1}, {0})", "{0} * float({1}[0, 0])", "{0}.detach().requires_grad_()"),
]
WRITES = [
    *("{0}.add_({1}.sin())", "{0}[0] = {1}[1].cos()", "{0}[:, 1].mul_(0.5)", "{0}.copy_({1} * 2)"),
    *("{0}.t()[2].add_({1}[:, 0] * 3)", "{0}.detach().add_(0.25)", "{0}.requires_grad_()"),
    *("{0}[{1} > 0] = 0.5", "{0}.detach_()", "({0} * {1} + y).sum().backward(retain_graph=True)"),
]
HEADS = [
    *("if bool({0}.sum() > 0):", "if x.size(0) > 2:", "with torch.no_grad():"),
    *("for i in range(2):", "for i in range(x.size(0)):"),
]


def statements(choices, count, depth):
    for _ in range(count):
        target, *operands = choices.choices(NAMES, k=3)
        kind = choices.random()
        if kind < 0.2 and depth < 2:
            yield choices.choice(HEADS).format(*operands)
            yield from (
                f"  {line}" for line in statements(choices, choices.randint(1, 3), depth + 1)
            )
        elif kind < 0.45:
            yield choices.choice(WRITES).format(*operands)
        elif kind < 0.52:
            yield f"{target} = self.slope({operands[0]} * {operands[1]} + y, y, True)"
        else:
            yield f"{target} = {choices.choice(VALUES).format(*operands)}"


def program(seed):
    choices = random.Random(seed)
    lines = [
        "y = x.clone().requires_grad_()",
        "a, b, c, d = y * 2, y.cos(), x.sin(), torch.zeros_like(x)",
        *statements(choices, choices.randint(3, 8), 0),
        "total = a + 2 * b + 3 * c + 4 * d + y",
        choices.choice(["e = y", f"e = {choices.choice(NAMES)}"]),
        "slopes = self.slope(total, y, False), self.slope(total, e, False)",
        "return total.detach(), slopes, a.requires_grad",
    ]
    return "\n  ".join(["def forward(self, x):", *lines]) + "\n"


SLOPE = """
def slope(self, y: Tensor, x: Tensor, again: bool) -> Tensor:
  found = torch.autograd.grad([(y * torch.arange(3.0)).sin().sum()], [x], None, True, again)[0]
  assert found is not None
  return found
"""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "seed", range(*map(int, os.getenv("VERGLAS_FUZZ_SEEDS", "100:140").split(":")))
)
def test_matches_torch(seed):
    text, stream = program(seed), io.BytesIO()
    holder = type(f"Generated{seed}", (torch.nn.Module,), {})()
    module = torch.jit._recursive.create_script_module(holder, lambda _: (), False)
    module.define(SLOPE + text)
    torch.jit.save(module, stream)
    calls = [("forward", (rand(n, 3).double() * sign,)) for n, sign in [(2, 1), (3, -1), (4, 1)]]
    want = observe(with_grad_mode(torch.jit.load(io.BytesIO(stream.getvalue()))), calls)
    # Torch also raises where it has overwritten what a derivative needs, which verglas keeps.
    calls = [call for call, seen in zip(calls, want, strict=True) if "raised" not in seen]
    want = [seen for seen in want if "raised" not in seen]
    for stage in ("load", "numpy"):
        got = observe(at_stage(verglas.load(io.BytesIO(stream.getvalue())), stage), calls)
        fault = difference(got, want, 1e-6, stage)
        assert fault is None, f"{fault}\n{text}"
