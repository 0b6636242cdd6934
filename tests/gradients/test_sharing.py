"""Derivatives that torch does not copy: either the program cannot tell, or it is refused."""

import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.gradients.checking import check, rand
from tests.gradients.test_autograd import CALLS, leaf, name_of
from tests.support import at_stage, load

COMPILED, INTERPRETED, REFUSED = [], [], []


def pulled(y: Tensor, x: Tensor, seed: Tensor, again: bool = False) -> Tensor:
    seeds: list[Tensor | None] = [seed]
    found = torch.autograd.grad([y], [x], seeds, create_graph=again)[0]
    assert found is not None
    return found


def both(y: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    first, second = torch.autograd.grad([y.sin().sum()], [a, b])
    assert first is not None and second is not None
    return first, second


@REFUSED.append
def the_derivative_is_written(x):
    a, seed = leaf(x), x * 2
    return pulled(a + 1, a, seed).neg_(), seed


@REFUSED.append
def the_seed_is_written(x):
    a, seed = leaf(x), x.t() * 2
    found = pulled(a.t().clone() - 1, a, seed, True)
    return seed[0].zero_(), found


@REFUSED.append
def the_seed_is_an_argument(x):
    a = leaf(x)
    return pulled(a, a, x).neg_()


@REFUSED.append
def they_are_compared(x):
    a = leaf(x)
    return pulled(a + 1, a, x) is x


@REFUSED.append
def the_seed_has_a_history(x):
    a, seed = leaf(x), leaf(x)
    return pulled(pulled(a + 1, a, seed) * seed, seed, x)


@REFUSED.append
def two_derivatives(x):
    a, b = leaf(x), leaf(x)
    first, second = both(a + b, a, b)
    return first.neg_(), second


@REFUSED.append
def through_a_loop_and_a_branch(x):
    a, seed = leaf(x), x * 2
    y = a + 1
    for i in range(x.size(0)):
        y = y + 1 if bool(x[i, 0] < 100) else y * 2
    return pulled(y, a, seed).neg_(), seed


@REFUSED.append
def a_grad_that_is_a_view_of_the_seed(x):
    a, seed = leaf(x), x * 2
    a.view(-1, 4).backward(seed)
    (a * x).sum().backward()
    return a.grad, seed


class InALaterCall(nn.Module):
    def __init__(self):
        super().__init__()
        self.seed, self.last = torch.ones(4), torch.ones(4)

    def forward(self, x):
        self.last.mul_(2)
        a = leaf(x[0])
        self.last = pulled(a + 1, a, self.seed)
        return self.seed.clone()


@COMPILED.append
def nothing_is_written(x):
    a, b = leaf(x), leaf(x)
    return pulled(a + 1, a, x), both(a + b, a, b)


@COMPILED.append
def nothing_else_sees_the_seed(x):
    a = leaf(x)
    seeds: list[Tensor | None] = [torch.ones_like(x)]
    found = torch.autograd.grad([a + 1], [a], seeds)[0]
    assert found is not None
    return found.neg_()


@COMPILED.append
def the_seed_is_written_first(x):
    a, seed = leaf(x), torch.zeros_like(x)
    seed[0] = 1.0
    return pulled(a + 1, a, seed), seed


@COMPILED.append
def a_sum_of_gradients_is_new(x):
    a = leaf(x)
    return pulled(a + a.view(-1).sin().view(-1, 4), a, x).neg_(), x


@COMPILED.append
def pieces_do_not_overlap(x):
    a, b = leaf(x), leaf(x)
    first, second = both(torch.cat([a, b]), a, b)
    return first.neg_(), second


@COMPILED.append
def forces_and_a_virial(x):
    places, strain = leaf(x), leaf(torch.zeros(4, 4))
    moved = places + places @ strain
    for _ in range(x.size(0)):
        moved = moved + (moved @ strain).tanh()
    forces, virial = both(moved, places, strain)
    return forces.neg_(), virial


@INTERPRETED.append
def grads_that_are_no_views(x):
    a, b, seed = leaf(x), leaf(x), x * 2
    (a + b).backward(seed)
    return a.grad.neg_(), b.grad, seed


@pytest.mark.parametrize("program", [*COMPILED, *INTERPRETED], ids=name_of)
def test_where_it_cannot_show(program):
    check(program, CALLS, ("load", "numpy"), compiles=program in COMPILED)


@pytest.mark.parametrize("program", [*REFUSED, InALaterCall], ids=name_of)
def test_where_it_could_show_it_is_refused(program, tmp_path):
    model = load(program() if isinstance(program, type) else program)
    for stage in ("load", "text", "numpy"):
        with pytest.raises(verglas.UnsupportedError, match="in the memory of `grad_outputs`"):
            at_stage(model, stage, tmp_path)(rand(3, 4).numpy())
