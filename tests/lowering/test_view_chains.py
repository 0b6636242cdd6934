"""Chains of views, branches and loops at run-time sizes, some of which lowering then fixes."""

from random import Random

import pytest

from tests.lowering.programs import explained_like_torch

SOURCES = ["x", "x * 1", "self.w", "self.w * 1", "self.ring[:5]", "x.t() * 1", "x.repeat(1, 2)"]
STEPS = [
    "y = y.t()",
    "y = y[n % 3 :]",
    "y = y[:, : n % 4]",
    "y = y[1:]",
    "y = y[:, ::2]",
    "y = y[:: n % 2 + 1]",
    "y = y[-2:]",
    "y = y.reshape(y.size(1), y.size(0))",
    "y = y.flatten().unsqueeze(n * 0)",
    "y = y.contiguous()",
    "y = y + 1",
    "y = y.diagonal(n % 2)[:, None]",
    "y = y[None].expand(2, -1, -1)[1]",
    "y = y.unsqueeze(2).transpose(0, 2).squeeze(0)",
    "y = y.chunk(2, 1)[0]",
    "y = y.split(2)[-1]",
    "if y.size(0) == 2: y = y.t()[:1]",
    "if y.size(1) == 3: y[:, 1].mul_(2)",
    "if y.size(0) > 1: y = y.unfold(0, 2, 1)[-1]",
    "if y.size(0) == y.size(1): y = y.t()",
    "y[: n % 2].add_(1)",
    "y = torch.cat([y[1:], y[:1] * 2])",
    "y = torch.nn.functional.pad(y, [n % 3 - 1, 1])",
    "y = y[y[:, :1].sum(1) > 0]",
    "if y.size(1) > 2: y = torch.conv1d(y[:, None], self.h[None, None])[:, 0]",
    "if n > 2: y = y * torch.arange(n - 2).sum()",
    "if n > 3: return [y.new_ones(n - 3, 2), y]",
    "for i in range(n % 3): y = y[1:]",
    "for i in range(y.size(0) - 1): y[i + 1] += y[i]",
    "for i in range(n - 1):\n    z = y.new_ones(n - 2, 2)\n    if i == 1: return [z]",
    "while y.size(0) > 2: y = y[::2] * 2",
    "if y.size(0) > 0: y = torch.stack([row.flip(0) for row in y.unbind(0)])",
]
ENDS = [
    "return [y, base]",
    "return y.unbind(0) + [base]",
    "return y.t().unbind(0)",
    "return y.split(2, 1) + [base]",
    "return [y.new_ones(n - 1) * i for i in range(n - 1)]",
    "y.add_(1)\nreturn [base * 1]",
    "self.kept = y\nreturn [y.t(), base * 1]",
    "y.flatten().neg_()\nreturn [y[1:], base * 1]",
]


def generated(seed):
    random = Random(seed)
    steps = random.choices(STEPS, k=random.randint(2, 5))
    return "\n".join([f"base = {random.choice(SOURCES)}", "y = base", *steps, random.choice(ENDS)])


@pytest.mark.parametrize("seed", range(40))
def test_generated_chains(seed):
    assert explained_like_torch(generated(seed), "numpy")
