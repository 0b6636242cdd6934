"""torch's autograd inside a model: flags, modes, aliases and control flow."""

import warnings

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.gradients.checking import check, rand
from tests.support import assert_matches_torch, at_stage, load
from verglas.errors import CompilerWarning

COMPILED, INTERPRETED, RAISING = [], [], []


def slope(y: Tensor, x: Tensor, again: bool = False) -> Tensor:
    found = torch.autograd.grad([y.sum()], [x], retain_graph=True, create_graph=again)[0]
    assert found is not None
    return found


def leaf(x: Tensor) -> Tensor:
    return x.detach().clone().requires_grad_(True)


@COMPILED.append
def the_argument_itself(x):
    x.requires_grad_(True)
    return slope(x.sin() * x, x), x.requires_grad, x.is_leaf, (x * 2).is_leaf


@COMPILED.append
def equal_ops_in_two_modes(x):
    x = leaf(x)
    y = x * 3
    with torch.no_grad():
        fixed = y.sin()
        row = y[0]
        first, _ = y.chunk(2, 1)
    moving = y.sin()
    return slope(fixed * moving + row * y + first.sum() * y, x), fixed.requires_grad


@COMPILED.append
def detached_parts(x):
    x = leaf(x)
    return slope(x * x.detach() + x.data[0] * x + float(x[0, 0]) * x + x * x.sum().item(), x)


@COMPILED.append
def by_equal_intermediates(x):
    x = leaf(x)
    a, b = x * 2, x * 2
    c, column = a.clone(), x[:, 1]
    y = a * a + b + c * 5 + column.exp().sum() + x[:, 1].sum()
    return torch.autograd.grad([y.sum()], [a, b, c, column, x])


@COMPILED.append
def by_a_view_of_an_argument(x):
    flat = x.view(-1)
    count = flat.size(0)
    flat.requires_grad_()
    return slope(flat * flat * count + x.sum(), flat), flat


@COMPILED.append
def by_a_view_that_is_older_than_the_flag(x):
    x = x.clone()
    early = x[0]
    x.requires_grad_()
    return slope(early * x, x)


@COMPILED.append
def a_listed_view_that_is_older_than_the_flag(x):
    x = x.clone()
    early, halves = x[0], x.chunk(2, 1)
    x.requires_grad_()
    return slope(torch.stack([early, early]).sum(0) * x + torch.cat(halves, 1) * x, x)


@COMPILED.append
def an_empty_item_is_used(x):
    x = leaf(x)
    return torch.autograd.grad([torch.cat([x[:0], x.detach()]).sum()], [x], allow_unused=True)


@COMPILED.append
def items_that_come_back_without_grad_mode(x):
    x = leaf(x)
    with torch.no_grad():
        same, row = torch.atleast_2d([x, x[0]])
        again, rows = torch.broadcast_tensors([x, x[0]])
    return slope(same * row * x + again * rows * x, x)


@COMPILED.append
def a_mask_of_pairs_without_grad_mode(x):
    x = leaf(x)
    first, second = x[:, None], x[None]
    with torch.no_grad():
        rows, columns = torch.broadcast_tensors([first, second])
        is_near = (rows - columns).abs() < 1
    return slope(is_near * first * second, x)


@COMPILED.append
def by_constants(x):
    strain = torch.zeros(4, 4).requires_grad_(True)
    other = torch.zeros(4, 4).requires_grad_(True)
    scale = torch.tensor(2.0, requires_grad=True)
    y = ((x + x @ strain) * scale).square().sum() + (other * 3).sum()
    return torch.autograd.grad([y], [strain, other, scale])


@COMPILED.append
def writes_through_views(x):
    x = leaf(x)
    out = torch.zeros(x.size(0), 6)
    early = out[:, 1:3]
    out[:, :4] = x.tanh()
    out[0] *= x[1, 0]
    out.t()[5] += x[:, 2]
    out.diagonal().add_(x[0, 1])
    out[out > 0.5] = 0.25
    return slope(out.square().sum() + early.exp().sum(), x)


@COMPILED.append
def writes_after_use(x):
    x = leaf(x)
    y = x * 2
    total = y.sum() + x.sum()
    y.add_(x).relu_()
    y = y.clone().mul_(x)
    return slope(total + y.sum(), x)


@COMPILED.append
def writes_without_history(x):
    x = leaf(x)
    y = x * 2
    with torch.no_grad():
        y += x * x
        y[0] = 7.0
    y.detach().mul_(0.5)
    return slope(y * y, x)


@COMPILED.append
def shapes_changed_in_place(x):
    x = leaf(x)
    y = x.sin().sum(1, keepdim=True) + 1
    held = [y]
    y.squeeze_(-1).mul_(2)
    return slope(held[0] * x.t().clone().t_()[:, 0], x)


@COMPILED.append
def seeds_and_several_outputs(x):
    x = leaf(x)
    seeds = torch.jit.annotate(list[Tensor | None], [x.detach().cos(), None])
    return torch.autograd.grad([x * x, x.sum()], [x, x], seeds)


@COMPILED.append
def unused_and_flat(x):
    a, b, c = leaf(x), leaf(x), leaf(x)
    return torch.autograd.grad([(a.sign() + c.floor()).sum()], [a, b, c], allow_unused=True)


@COMPILED.append
def backward_accumulates(x):
    x, unused = leaf(x), leaf(x)
    y = x.exp()
    y.retain_grad()
    (y * y).sum().backward(retain_graph=True)
    first = x.grad
    y.backward(torch.ones_like(y), retain_graph=True)
    torch.autograd.backward([y.sum(), x.sum()])
    return first, x.grad, y.grad, unused.requires_grad


@COMPILED.append
def descent_with_zeroed_grads(x):
    x = leaf(x)
    for _ in range(3):
        (x.square() - 1).square().sum().backward()
        g = x.grad
        with torch.no_grad():
            x -= 0.01 * g
        g.zero_()
    return x.detach()


@COMPILED.append
def descent_in_a_loop(x):
    for _ in range(x.size(0) * 7):
        x = x.detach().requires_grad_(True)
        x = (x - 0.1 * slope(x.cos(), x)).detach()
    return x


@COMPILED.append
def third_derivative(x):
    x = leaf(x)
    y = x.sigmoid() * nn.functional.silu(x) + x.softmax(1) * x.norm(2, 1, True)
    return slope(slope(slope(y, x, True).square(), x, True) * x, x)


@COMPILED.append
def hessian_by_rows(x):
    x = leaf(x)
    g = slope((x * x.roll(1, 0)).sin(), x, True).flatten()
    rows = torch.zeros(g.size(0), g.size(0))
    for i in range(g.size(0)):
        rows[i] = slope(g[i], x).flatten()
    return rows


@COMPILED.append
def product_with_the_jacobian(x):
    x, v = leaf(x), leaf(torch.zeros_like(x))
    seeds = torch.jit.annotate(list[Tensor | None], [v])
    g = torch.autograd.grad([x.cumsum(0).sin()], [x], seeds, create_graph=True)[0]
    assert g is not None
    return slope(g * x.detach(), v)


@COMPILED.append
def branches_on_data(x):
    x = leaf(x)
    y = x.sin()
    if bool(x[0, 0] > 0):
        y = y[y > 0].square()
    else:
        y = (y * x).flatten()
        if bool(x[1, 0] > 0):
            y = y.exp()
    return slope(y.cos(), x)


@COMPILED.append
def a_nan_that_only_an_untaken_arm_uses(x):
    x = leaf(x)
    root, log = (x - 9).sqrt(), (x * 0).log()
    y = root if bool(x.sum() > 1e9) else x.sin()
    if x.size(0) > 5:
        y = y + log
    first = slope(y * y, x, True)
    return first, slope(first.square(), x)


@COMPILED.append
def a_nan_that_no_turn_passes_on(x):
    x = leaf(x)
    root, y, aside, replaced = (x - 9).sqrt(), x * 2, x * 3, (x - 8).sqrt()
    for _ in range(int(x.sum() > 1e9)):
        y = y + root
    for i in range(x.size(0) * 5):
        aside, y, replaced = (y - 9).sqrt(), y.sin(), y.cos()
        if i > 99:
            y = y * root
    return slope(y + replaced, x), aside.detach()


@COMPILED.append
def used_with_a_derivative_of_zero(x):
    a, b = leaf(x), leaf(x)
    y = a * b if bool(x[0, 0] > 0) else a + b.floor()
    if bool(x.sum() > 1e9):
        y = a * 2
    return slope(y, b)


@COMPILED.append
def a_counted_loop(x):
    x = leaf(x)
    h, other = torch.zeros(4), x[0]
    for i in range(1, x.size(0) * 9, 2):
        h, other = (h * 0.5 + x[i % x.size(0)] * other).tanh(), other * 0.9 + h
        if bool(h.sum() > 0):
            h = h * x[0]
    return slope(h + other, x)


@COMPILED.append
def a_while_loop(x):
    x = leaf(x)
    y, turns = x.abs() + 0.1, 0
    while bool(y.sum() < 300):
        y, turns = y * 1.5 + x.cos().square(), turns + 1
    return slope(y.sqrt() * turns, x)


@COMPILED.append
def a_growing_list(x):
    x = leaf(x)
    h, seen = x[0], []
    for i in range(x.size(0) * 9):
        h = (h + x[i % x.size(0)]).sin()
        seen.append(h)
    return slope(torch.stack(seen).square(), x)


@COMPILED.append
def a_growing_tensor(x):
    x = leaf(x)
    rows = x[:1]
    for _ in range(x.size(0) * 6):
        rows = torch.cat([rows, (rows * x[1]).tanh().mean(0, keepdim=True)])
    return slope(rows.square(), x)


@COMPILED.append
def second_derivative_of_a_loop(x):
    x = leaf(x)
    y = x
    for _ in range(x.size(0) * 6):
        y = (y + 0.1 * x).sin()
    return slope(slope(y, x, True).square(), x)


@COMPILED.append
def kinks_and_ties(x):
    x = leaf(x.round())
    y = x.relu() + x.abs() + x.clamp(0, 1) + nn.functional.hardtanh(x) + torch.maximum(x, x.flip(1))
    z = x.max() + x.amax(0).sum() + x.max(1)[0].sum() + (x - x).norm() + (x * 0).std()
    return slope(y.sum() + z + x.prod(1).sum() + torch.cdist(x, x).sum(), x)


@COMPILED.append
def ties_between_two_tensors(x):
    x = leaf(x.round())
    a, b, first = x.flip(1), x.roll(1, 1), torch.zeros_like(x).long()
    chosen = torch.fmax(x, a) + 2 * torch.fmin(x, b) + 4 * x.clamp(a, b)
    greatest = x.scatter_reduce(1, first, a, "amax", include_self=False)
    farthest = torch.cdist(x, a, float("inf"))
    return slope(chosen * x.detach().cumsum(1), x), slope(greatest, x), slope(farthest, x)


@COMPILED.append
def statistics_of_too_little(x):
    x = leaf(x)
    one, nothing = x[:, :1], x + float("nan")
    spreads = [one.var(1), one.var(1, correction=2), x.var(1, correction=4), x.var(correction=99)]
    return [slope(y, x) for y in spreads], slope(nothing.nanmean(1), x)


@COMPILED.append
def comparisons_in_place(x):
    a, b = leaf(x), leaf(-x)
    return torch.autograd.grad([(a.clone().gt_(b) + x.clone().eq_(a)).sum()], [a, b])


@COMPILED.append
def selections_whose_ties_do_not_matter(x):
    x = leaf(x)
    nearest = torch.cat([x, x], 1).topk(4, largest=False)[0]
    return slope(nearest.square(), x), slope(x.topk(2, 0)[0].cumsum(0) + x.kthvalue(2, 0)[0], x)


@COMPILED.append
def ties_in_pooling(x):
    x = leaf(x.round())
    pooled, _ = torch.adaptive_max_pool1d(x, 3)
    named, _ = torch.max_pool1d_with_indices(x, 2, 1)
    return slope(pooled + 2 * named + 3 * torch.max_pool1d(x, 2, 1), x)


@COMPILED.append
def a_bound_that_broadcasts(x):
    x = leaf(x)
    return slope(x.clamp_min(x[: x.size(0) % 3 // 2 * (x.size(0) - 1) + 1] * 0.5).square(), x)


@COMPILED.append
def far_tails(x):
    x = leaf(x * 200)
    f = torch.sigmoid(x) + nn.functional.silu(x) + nn.functional.softplus(x) + nn.functional.elu(x)
    f = f + nn.functional.gelu(x, approximate="tanh") + nn.functional.mish(x) + x.erf()
    return slope(f + x.logsumexp(1, True) + x.log_softmax(1) + nn.functional.logsigmoid(x), x)


@COMPILED.append
def no_neighbours(x):
    x = leaf(x)
    none = torch.zeros(0, dtype=torch.int64)
    energies = x[none].norm(2, 1)
    repeated = x[none].repeat_interleave(none, 0, output_size=6)
    return slope(torch.zeros(3).scatter_add_(0, none, energies), x), slope(repeated, x)


@COMPILED.append
def through_a_spectrum(x):
    x = leaf(x)
    return slope((torch.fft.rfft(x) * torch.fft.fft(x)[:, :3]).abs().log1p(), x)


@COMPILED.append
def a_branch_that_cannot_be_compiled(x):
    x = leaf(x)
    y = x.square()
    if x.dim() == 3:
        y = y * torch.logdet(x)
    return slope(y, x)


@COMPILED.append
def through_a_cell(x):
    x = leaf(x)
    cell = x[:, :3].t() @ x[:, 1:] + 3 * torch.eye(3)
    flat = torch.linalg.det(cell * torch.tensor([1.0, 1.0, 0.0]))
    return slope((x[:, :3] @ cell.inverse()).sin() * cell.det() + flat, x)


@INTERPRETED.append
def through_linear_algebra(x):
    x = leaf(x)
    square = x.t() @ x + torch.eye(4)
    y = square.inverse().sum() + square.logdet() + torch.linalg.solve(square, x[0]).sum()
    return slope(y + torch.linalg.det(square) * 0.01, x)


@INTERPRETED.append
def through_factorizations(x):
    x = leaf(x)
    square = x.t() @ x + torch.diag(torch.arange(1.0, 5.0))
    values, vectors = torch.linalg.eigh(square, "U")
    root = vectors * values.sqrt() @ vectors.t()
    u, sizes, vh = torch.linalg.svd(x, full_matrices=False)
    lower = torch.linalg.cholesky(square)
    solved = torch.linalg.solve_triangular(lower, x.t(), upper=False)
    y = root.sin().sum() + (u @ vh).sin().sum() + sizes.log().sum() + solved.sin().sum()
    first = slope(y + torch.special.i0(x).sum(), x, True)
    return first, slope(first.sin(), x)


@INTERPRETED.append
def a_detached_alias_gets_a_history(x):
    x = leaf(x)
    y = x * 2
    alias = y.detach()
    alias += x * x
    return slope(alias, x), slope(y, x)


@INTERPRETED.append
def ties_in_topk(x):
    x = leaf(x.round().repeat(1, 3))
    values, indices = x.topk(5)
    return slope(values.cumsum(1) * indices, x), slope(x.t().topk(3, 0, False)[0], x), indices


@INTERPRETED.append
def ties_in_kthvalue(x):
    x = leaf(x.round().repeat(1, 3))
    values, indices = x.kthvalue(5)
    return slope(values, x), indices


@INTERPRETED.append
def a_leaf_for_a_second_time(x):
    x = leaf(x)
    y = x.sin()
    x.requires_grad_(False)
    x.requires_grad_(True)
    return slope(y * x, x)


@INTERPRETED.append
def used_on_one_way_only(x):
    a, b = leaf(x), leaf(x)
    y = a * b if bool(x[0, 0] > 0) else a * 2
    return torch.autograd.grad([y.sum()], [b], allow_unused=True)


@RAISING.append
def by_what_is_not_watched(x):
    return slope(leaf(x) * x, x)


@RAISING.append
def by_what_is_unused(x):
    return slope(leaf(x), leaf(x))


@RAISING.append
def by_what_only_another_arm_uses(x):
    a, b = leaf(x), leaf(x)
    return slope(a * b if bool(x.sum() > 1e9) else a * 2, b)


@RAISING.append
def by_what_only_a_loop_without_turns_uses(x):
    a, b = leaf(x), leaf(x)
    y = a * 2
    for _ in range(int(x.sum() > 1e9) * 20):
        y = y * b
    return slope(y, b)


@RAISING.append
def under_no_grad(x):
    x = leaf(x)
    with torch.no_grad():
        y = x * 2
    return slope(y, x)


@RAISING.append
def of_many_outputs_without_a_seed(x):
    x = leaf(x)
    return torch.autograd.grad([x * 2], [x])


@RAISING.append
def a_write_to_a_leaf(x):
    x = leaf(x)
    x[0] += 1
    return slope(x, x)


@RAISING.append
def using_a_missing_grad(x):
    x = leaf(x)
    return slope(x * x.grad, x)


@RAISING.append
def watching_integers(x):
    return slope(leaf(x.long()), x)


def name_of(function):
    return function.__name__


CALLS = [(rand(3, 4),), (-rand(3, 4),), (rand(5, 4),), (-rand(2, 4),)]


@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")
@pytest.mark.filterwarnings("ignore:var.*degrees of freedom")
@pytest.mark.parametrize("program", COMPILED, ids=name_of)
def test_compiles(program):
    check(program, CALLS, ("load", "freeze", "numpy"))


@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")
@pytest.mark.filterwarnings("ignore:var.*degrees of freedom")
@pytest.mark.parametrize("program", COMPILED, ids=name_of)
def test_runs_natively(program):
    check(program, CALLS, ("native",))


@pytest.mark.parametrize("program", INTERPRETED, ids=name_of)
def test_falls_back_to_the_tape(program):
    with warnings.catch_warnings(action="error", category=CompilerWarning):
        check(program, CALLS, ("load", "numpy", "native"), compiles=False)


@pytest.mark.parametrize("program", RAISING, ids=name_of)
def test_raises_as_torch_does(program):
    check(program, CALLS[:1], ("load", "numpy"), raises=True)


def rows_that_are_older_than_the_flag(x):
    x = x.clone()
    rows = x.unbind()
    x.requires_grad_()
    return slope(rows[0] * x, x)


def an_item_that_may_come_back_without_grad_mode(x):
    x = leaf(x)
    with torch.no_grad():
        same, rows = torch.broadcast_tensors([x, x[:1] * 2])
    return slope(same * rows * x, x)


@pytest.mark.parametrize(
    "program",
    [rows_that_are_older_than_the_flag, an_item_that_may_come_back_without_grad_mode],
    ids=name_of,
)
def test_an_item_has_its_history_at_any_size(program):
    check(program, CALLS, ("load", "numpy"), compiles=False)


def test_survives_saving_and_splitting(tmp_path):
    check(equal_ops_in_two_modes_again, CALLS[:2], ("text", "split"), tmp_path)


def equal_ops_in_two_modes_again(x):
    before = x.cos() @ x.t()
    x = leaf(x)
    with torch.no_grad():
        fixed = x * x
    return slope((x * x + fixed).sum() * before, x).sin() @ x.t()


class OfParameters(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.head = nn.Linear(4, 3), nn.Linear(3, 1)

    def forward(self, x):
        y = self.head(self.layer(x).tanh()).sum()
        return torch.autograd.grad([y], [self.layer.weight, self.head.bias])


def test_differentiates_by_parameters():
    check(OfParameters(), CALLS, ("load", "freeze", "numpy"))


class Saliency(nn.Module):
    """Only the parameters give the embeddings a history."""

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(9, 4), nn.Linear(4, 4)

    def forward(self, x):
        words = self.words(torch.arange(x.size(0)))
        return slope(self.head(words).tanh() * x, words)


class SaliencyBesideALeaf(Saliency):
    def forward(self, x):
        words, x = self.words(torch.arange(x.size(0))), leaf(x)
        return torch.autograd.grad([(self.head(words).tanh() * x).sum()], [words, x])


class SaliencyBesideAnArgument(Saliency):
    def forward(self, x):
        words = self.words(torch.arange(x.size(0)))
        x.requires_grad_()
        return torch.autograd.grad([(self.head(words).tanh() * x).sum()], [words, x])


class SaliencyOfChosenWords(Saliency):
    def forward(self, x):
        x = leaf(x)
        words = self.words(x.argmax(1) % 2)
        return torch.autograd.grad([(words.tanh() * x).sum()], [x, words])


class SaliencyBeforeTheFlag(Saliency):
    def forward(self, x):
        x = x.clone()
        early, fixed = self.head(x), self.head(torch.ones(4))
        x.requires_grad_()
        total = (early.tanh() * fixed * self.head(x)).sum()
        return torch.autograd.grad([total], [x, early, fixed])


class SaliencyOfRecurrentStates(Saliency):
    """The layer reads its weights from a list."""

    def __init__(self):
        super().__init__()
        self.layer = nn.GRU(4, 4)

    def forward(self, x):
        states = self.layer(x[:, None])[0]
        return slope(self.head(states).tanh(), states)


class SaliencyAfterASlope(Saliency):
    def forward(self, x):
        x = x.detach().requires_grad_()
        first = torch.autograd.grad([(x * x).sum()], [x])[0]
        assert first is not None
        hidden = self.head(first)
        return torch.autograd.grad([hidden.tanh().sum()], [hidden])


class SaliencyOfAnItem(Saliency):
    def forward(self, x):
        (item,) = torch.gradient(self.head(x), dim=1)
        return slope(item.tanh(), item)


class BackwardFromParameters(Saliency):
    def forward(self, x):
        loss = self.head(x).tanh().sum()
        loss.backward()
        return loss.detach()


@pytest.mark.parametrize(
    "cls",
    [
        *(Saliency, SaliencyBesideALeaf, SaliencyBesideAnArgument, SaliencyOfRecurrentStates),
        *(SaliencyOfChosenWords, SaliencyBeforeTheFlag),
        *(SaliencyAfterASlope, SaliencyOfAnItem, BackwardFromParameters),
    ],
    ids=name_of,
)
def test_differentiates_by_what_parameters_give(cls):
    check(cls(), CALLS, ("load", "freeze", "numpy"))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.h = nn.Parameter(torch.ones(4)), torch.zeros(4)

    def forward(self, x):
        self.h = self.h * 0.5 + self.gain * x[0]
        return slope(self.h.sin(), self.gain)


class RecurrentInPlace(Recurrent):
    def forward(self, x):
        return slope(self.h.add_(self.gain * x[0]).sin(), self.gain)


class RecurrentPair(Recurrent):
    def __init__(self):
        super().__init__()
        self.pair = self.h, 0

    def forward(self, x):
        self.pair = self.pair[0] + self.gain * x[0], 1
        return slope(self.pair[0].sin(), self.gain)


class Truncated(Recurrent):
    def forward(self, x):
        h = self.h.detach() * 0.5 + self.gain * x[0]
        self.h, found = h, slope(h.sin(), self.gain)
        with torch.no_grad():
            self.gain.sub_(0.1 * found)
        return found


def test_learns_from_call_to_call():
    check(Truncated(), CALLS, ("load", "freeze", "numpy"))


class TwoNames(nn.Module):
    def forward(self, a, b):
        return slope(a.requires_grad_() * b, a)


def test_one_tensor_under_two_names():
    x = rand(3)
    check(TwoNames(), [(x, x.clone()), (x, x), (x, x.clone())], ("load", "native"))


class Switched(nn.Module):
    def forward(self, x, forces: bool, scale: float):
        if forces:
            x.requires_grad_(True)
        y = (x * scale).sin().sum()
        return y.detach(), slope(y, x) if forces else None


def test_a_flag_that_varies():
    calls = [(rand(3 + i), i % 2 == 0, 0.5 * i) for i in range(6)]
    check(Switched(), calls, ("load", "numpy"))


class Padded(nn.Module):
    """As in AIMNet2, a mask's dtype depends on the data, and a rank on the number of atoms."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Sequential(nn.Tanh(), nn.SiLU()) for _ in range(260)))

    def forward(self, x, numbers):
        x = leaf(x)
        mask = numbers == 0 if bool((numbers == 0).any()) else torch.zeros(1)
        energies = (self.layers(x[:, 0]) + x[:, 1] * mask).squeeze(-1)
        return slope(energies.square(), x), mask


def test_a_large_model_compiles_a_way_once_a_call_takes_it():
    plain = [(rand(n, 4), torch.ones(n)) for n in (3, 4, 5)]
    model = check(Padded(), plain, ("numpy",))
    assert len(model.kernels()) == 2 and str(model.kernels()[-1]).count("tanh") == 260
    others = [(rand(n, 4), torch.arange(float(n)) + n % 2) for n in (4, 5, 6, 1, 3, 2)]
    assert len(check(Padded(), plain + others, ("numpy",)).kernels()) == 3


def through_an_eigenvalue(x):
    x = leaf(x)
    return slope(torch.linalg.eigvals(x @ x.t()).abs() + x.sum(), x)


def through_a_bessel_function(x):
    x = leaf(x)
    return slope(torch.special.bessel_j0(x) + x, x)


def through_one_in_place(x):
    x = leaf(x)
    return slope(x.clone().i0_() + x, x)


class GradOfState(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4))

    def forward(self, x):
        (leaf(x) * self.gain).sum().backward()
        return self.gain.grad


class Descending(nn.Module):
    """It takes a step on every other call, with the gradients of both."""

    def __init__(self):
        super().__init__()
        self.layers, self.calls = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)]), 0

    def forward(self, x):
        for layer in self.layers:
            x = layer(x).tanh()
        x.sum().backward(retain_graph=True)
        x.square().mean().backward()
        self.calls += 1
        if self.calls % 2 == 0:
            for each in self.layers:
                each.weight.data.sub_(0.1 * each.weight.grad)
                each.weight.grad.zero_()
        return x.detach(), self.layers[0].bias.grad + 0


@pytest.mark.parametrize("cls", [GradOfState, Descending], ids=name_of)
def test_the_grad_of_a_parameter_adds_up_over_calls(cls, tmp_path):
    check(cls(), CALLS, ("load", "text", "freeze", "numpy", "native"), tmp_path)


class GradInAList(GradOfState):
    def forward(self, x):
        x = leaf(x)
        (x * self.gain).sum().backward()
        return [y.grad for y in [x, self.gain]]


class GradOfASlot(Recurrent):
    def forward(self, x):
        if x.size(0) > 5:
            self.h = torch.ones(4)
        (self.h.requires_grad_() * x).sum().backward()
        return self.h.grad


class Quantized(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 4)))

    def forward(self, x):
        x = leaf(x)
        return slope(self.net(x) + x, x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("stage", ["load", "numpy"])
@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: through_an_eigenvalue, "derivative of aten::linalg_eigvals"),
        (lambda: through_a_bessel_function, "derivative of aten::special_bessel_j0"),
        (lambda: through_one_in_place, "derivative of aten::i0_"),
        (GradInAList, "`.grad` of a buffer, or of a parameter"),
        (GradOfASlot, "`.grad` of a buffer"),
        (Recurrent, "a history in the state"),
        (RecurrentInPlace, "a history in the state"),
        (RecurrentPair, "a history in the state"),
        (Quantized, "derivative of quantized::linear_dynamic"),
    ],
)
def test_refuses_what_has_no_derivative(make, named, stage):
    with pytest.raises(verglas.UnsupportedError, match=named):
        at_stage(load(make()), stage)(rand(3, 4).numpy())


def beside_the_path(x):
    x = leaf(x)
    return slope(x * torch.linalg.cond(x.t() @ x + torch.eye(4)).detach(), x)


def test_an_operator_without_a_derivative_may_lie_beside_the_path():
    check(beside_the_path, CALLS[:1], ("load", "numpy"), compiles=False)


def only_flags(x):
    before = torch.is_grad_enabled()
    torch.set_grad_enabled(True)
    x = x.detach().requires_grad_()
    inside = torch.is_grad_enabled(), (x * 2).requires_grad
    torch.set_grad_enabled(before)
    return before, inside, x.requires_grad, (x * 2).requires_grad


def only_the_mode(x):
    torch.set_grad_enabled(True)
    return x + 1, torch.is_grad_enabled()


@pytest.mark.parametrize("program", [only_flags, only_the_mode], ids=name_of)
def test_without_a_derivative_calls_start_as_under_no_grad(program):
    assert_matches_torch(program, [("forward", CALLS[0])] * 2, ("load", "numpy"))


def without_derivatives(x):
    with torch.no_grad():
        return x.requires_grad_(False).detach() * 2


def test_other_models_have_no_autograd():
    model = verglas.compile(load(without_derivatives), backend="numpy")
    np.testing.assert_array_equal(model(np.ones(2, np.float32)), [2, 2])
    assert "autograd" not in str(model) and "grad_enabled" not in str(model)
    assert model._program.tape is None
