"""`requires_grad` and `is_leaf` of the state, and of what is computed from it."""

import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.gradients.checking import check, rand
from tests.gradients.test_autograd import CALLS, leaf, name_of, slope
from tests.support import assert_matches_torch, assert_same, at_stage, function_of, load

STAGES = ("load", "text", "freeze", "numpy")


def flags(x: Tensor) -> tuple[bool, bool]:
    return x.requires_grad, x.is_leaf


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.h = nn.Parameter(torch.ones(4)), torch.zeros(4)
        self.frozen = nn.Parameter(torch.ones(4), requires_grad=False)
        self.tracked, self.conv = torch.ones(4, requires_grad=True), nn.Conv1d(1, 1, 1)


class Directly(Base):
    def forward(self, x):
        return x * 2, self.gain.requires_grad, self.frozen.requires_grad, self.gain.is_leaf


class ThroughAliases(Base):
    def forward(self, x):
        bias = self.conv.bias
        assert bias is not None
        aliases = [self.gain[1:], self.gain.detach(), self.gain.data, self.tracked, bias]
        aliases += [self.frozen[0], self.gain * x]
        return [flags(y) for y in aliases]


@pytest.mark.parametrize("cls", [Directly, ThroughAliases], ids=name_of)
def test_without_a_derivative(cls, tmp_path):
    assert_matches_torch(cls(), [("forward", x) for x in CALLS[:2]], STAGES, tmp_path)


class Attending(nn.Module):
    """torch's layer reads the flags of its parameters, in grad mode."""

    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval()

    def forward(self, x):
        return self.layer(x[None])


class KeepsAndReads(Base):
    def forward(self, x):
        was_tracked, self.h = self.h.requires_grad, x[0] * self.gain
        return was_tracked


@pytest.mark.parametrize("cls", [Directly, Attending, KeepsAndReads], ids=name_of)
def test_reading_flags_alone_needs_no_tape(cls):
    assert load(cls())._program.tape is None


class Computed(Base):
    def forward(self, x):
        made = [x * self.gain, x * self.frozen, x * self.gain.detach(), self.conv(x[:, None])]
        made += [self.gain, self.tracked + 1]
        x = leaf(x)
        return [flags(y) for y in made], slope(x.sin(), x)


class InANewList(Base):
    def forward(self, x):
        x, (steps,) = leaf(x), torch.gradient(self.tracked)
        (kept,) = torch.autograd.grad([(x * self.gain).sum()], [x], create_graph=True)
        (plain,) = torch.autograd.grad([(x * self.gain).sum()], [x])
        assert kept is not None and plain is not None
        return flags(steps), flags(kept), flags(plain)


class OfAGrad(Base):
    def forward(self, x):
        x, y = leaf(x), leaf(x)
        (x * self.gain).sum().backward(create_graph=True)
        (y * self.gain).sum().backward()
        return flags(x.grad), flags(y.grad)


class InTheNextTurn(Base):
    def forward(self, x):
        y, seen = x + 1, 0
        for _ in range(3):
            seen += int(y.requires_grad)
            y = y * self.gain
        x = leaf(x)
        return seen, slope(x.sin(), x)


class ViewedWithoutGradMode(Base):
    def forward(self, x):
        x = leaf(x)
        with torch.no_grad():
            row, doubled = x[0], x * 2
        return [flags(y) for y in [row, row * 2, row.detach(), doubled]], slope(x * row, x)


class NoLeafAfterAll(Base):
    def forward(self, x):
        h = (x * self.gain).requires_grad_()
        h.sin().sum().backward()
        return h.grad


class DetachedState(Base):
    def forward(self, x):
        before, x = flags(self.h), leaf(x)
        self.h = (self.h + x[0] * self.gain).detach()
        return before, slope(x * self.h, x)


class ByAnOptionalParameter(Base):
    def forward(self, x):
        bias = self.conv.bias
        assert bias is not None
        return slope(self.conv(x[:, None]).sin(), bias), slope(x * self.tracked, self.tracked)


class Asks(nn.Linear):
    def forward(self, x):
        return nn.functional.linear(x, self.weight, self.bias), self.weight.requires_grad


class PartlyFrozen(nn.Module):
    def __init__(self, tracked=(1,)):
        super().__init__()
        self.layers = nn.ModuleList(Asks(4, 4).requires_grad_(n in tracked) for n in range(5))

    def forward(self, x):
        found = [layer(x) for layer in self.layers]
        x = leaf(x)
        return [(flags(y), flag) for y, flag in found], slope(x.sin(), x)


class MostlyTracked(PartlyFrozen):
    def __init__(self):
        super().__init__((0, 2, 3))


class Recurrent(nn.Module):
    """Its layers read their weights from a list."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.GRU(4, 4), nn.GRU(4, 4).requires_grad_(False)

    def forward(self, x):
        found, x = (flags(self.first(x)[0]), flags(self.second(x)[0])), leaf(x)
        return found, slope(x.sin(), x)


class Identical(Base):
    def forward(self, x):
        found, x = (x * self.gain).requires_grad, leaf(x)
        return found, self.same(self.gain), slope(x * self.gain, self.gain)

    def same(self, other):
        return other is self.gain


class WrittenParameter(Base):
    def forward(self, x):
        gain = self.gain
        gain.data.add_(1)
        found, x = (x * gain).requires_grad, leaf(x)
        return found, slope(x * gain, x)


@pytest.mark.filterwarnings("ignore:The .grad attribute")
@pytest.mark.filterwarnings("ignore:Using backward.. with create_graph")
@pytest.mark.parametrize(
    "cls",
    [
        *(Computed, InANewList, OfAGrad, InTheNextTurn, ViewedWithoutGradMode),
        *(NoLeafAfterAll, DetachedState, ByAnOptionalParameter),
        *(PartlyFrozen, MostlyTracked, Recurrent, Identical, WrittenParameter),
    ],
    ids=name_of,
)
def test_with_a_derivative(cls, tmp_path):
    compiles = cls not in (InANewList, OfAGrad, ViewedWithoutGradMode, Recurrent)
    check(cls(), CALLS[:2], STAGES, tmp_path, compiles=compiles)


class ReadsFirst(Base):
    """As NequIP does, with one dict for its inputs and its results."""

    def forward(self, data: dict[str, Tensor]):
        was_tracked = data["x"].requires_grad
        data["x"].requires_grad_(True)
        data["y"] = data["x"] * self.gain
        return was_tracked, slope(data["y"], data["x"])


def test_parameters_that_come_later_stay_constants():
    assert "autograd.flagged" not in str(load(ReadsFirst()))
    assert "autograd.flagged" in str(load(Computed()))


class AttendingForces(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(Attending(), Attending())
        self.layers[0].requires_grad_(False)

    def forward(self, x):
        x = leaf(x)
        return slope(self.layers[1](self.layers[0](x)[0]).sin(), x)


class Member(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 4).requires_grad_(False), nn.Tanh(), nn.Linear(4, 4))

    def forward(self, data: dict[str, Tensor]):
        was_tracked = data["x"].requires_grad
        data["x"].requires_grad_(True)
        data["y"] = self.net(data["x"])
        found = slope(data["y"], data["x"])
        data["x"].requires_grad_(was_tracked)
        return found


class Ensemble(nn.Module):
    """The second member reads a flag after the first has read its parameters."""

    def __init__(self):
        super().__init__()
        self.first, self.second = Member(), Member()

    def forward(self, x):
        return self.first({"x": x}), self.second({"x": x})


class TheSameLeafAgain(nn.Module):
    """What came of a leaf before it lost its flag still leads back to it."""

    def forward(self, x):
        x = leaf(x)
        y = x.sin()
        x.requires_grad_(False)
        z = x * 3
        x.requires_grad_(True)
        return slope(y + z + x.cos(), x)


class TheSameLeafInEachTurn(nn.Module):
    def forward(self, x):
        x, total, found = x + 1, x * 0, x * 0
        for _ in range(x.size(0) * 7):
            x.requires_grad_(True)
            total = total + x.sin()
            found = found + slope(total, x, True).detach()
            x.requires_grad_(False)
        return found


class TheSameLeafOnOneWay(nn.Module):
    def forward(self, x):
        x, y = x + 0, x * 0
        if bool(x.sum() > 0):
            y = x.requires_grad_(True).sin()
            x.requires_grad_(False)
        x.requires_grad_(True)
        return slope(y + x.cos(), x)


class TheSameGrad(nn.Module):
    def forward(self, x):
        x = x + 0
        for scale in (2, 3):
            (x.requires_grad_(True) * scale).sin().sum().backward()
            x.requires_grad_(False)
        return x.grad


@pytest.mark.parametrize(
    "cls", [TheSameLeafAgain, TheSameLeafInEachTurn, TheSameLeafOnOneWay, TheSameGrad], ids=name_of
)
def test_a_leaf_keeps_its_history_when_its_flag_comes_back(cls):
    check(cls(), CALLS[:2], ("load", "numpy"), compiles=cls is TheSameGrad)


class Saliency(Base):
    def forward(self, x):
        h = x * self.gain
        return slope(self.conv(h[:, None]).sin(), h)


@pytest.mark.parametrize("cls", [AttendingForces, Ensemble, Saliency], ids=name_of)
def test_parameters_with_flags_still_fold(cls, tmp_path):
    check(cls(), CALLS[:2], STAGES, tmp_path)
    assert "script.slot" not in str(verglas.freeze(load(cls())))


class Latent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4))

    def forward(self, x):
        self.gain.requires_grad_(False)
        z = (x * self.gain).detach().clone().requires_grad_()
        z.sin().sum().backward()
        return z.grad


def test_a_detached_tensor_does_not_depend_on_flags():
    check(Latent(), CALLS[:2], ("load", "numpy"))


class Truncating(Base):
    def forward(self, x):
        if self.h.requires_grad:
            self.h = self.h.detach()
        x = leaf(x)
        self.h = self.h * 0.5 + x[0] * self.gain
        return slope(self.h.sin(), x)


class TruncatingALeaf(Base):
    def forward(self, x):
        if self.h.requires_grad:
            self.h = self.h.detach()
        h = self.h.requires_grad_()
        self.h = h.sin() + x[0]
        return slope(self.h, h)


@pytest.mark.parametrize("cls", [Truncating, TruncatingALeaf], ids=name_of)
def test_a_flag_that_only_guards_a_detach_need_not_be_known(cls):
    check(cls(), CALLS[:3], ("load", "numpy"))


class ReshapingADetachedParameter(Base):
    def forward(self, x):
        gain = self.gain
        if gain.requires_grad:
            gain = gain.detach()
        gain.unsqueeze_(0)
        return self.gain * 2, gain is self.gain


def test_a_guard_is_answered_where_the_detached_tensor_can_be_told_apart():
    check(ReshapingADetachedParameter(), CALLS[:2], ("load", "numpy"), compiles=False)


class Tied(Base):
    def __init__(self):
        super().__init__()
        self.twin, self.listed = self.tracked, [self.tracked]


class DetachedFromAList(Tied):
    def forward(self, x):
        target = self.listed[0]
        if target.requires_grad:
            target = target.detach()
        tracked = self.tracked
        return slope(target * tracked * x, tracked)


def test_no_derivative_passes_a_guarded_detach_of_what_is_differentiated_by():
    check(DetachedFromAList(), CALLS[:2], ("load", "numpy"))


class DetachedFromItsTwin(Tied):
    def forward(self, x):
        if self.twin.requires_grad:
            self.twin = self.twin.detach()
        tracked = self.tracked
        return slope(self.twin * tracked * x, tracked)


@pytest.mark.parametrize("stage", ["load", "numpy"])
def test_refuses_a_guard_once_its_slot_has_changed(stage):
    model = check(DetachedFromItsTwin(), CALLS[:1], [stage], compiles=False)
    with pytest.raises(verglas.UnsupportedError, match="which parameters are frozen"):
        model(rand(3, 4).numpy())


class FirstFromAList(Tied):
    def forward(self, x):
        early = self.listed[0] * x
        tracked = self.tracked
        return slope(early * tracked, tracked)


class FirstFromAListThatIsAsked(Tied):
    def forward(self, x):
        early = self.listed[0]
        is_tracked = early.requires_grad
        tracked = self.tracked
        return slope(early * tracked * x, tracked), is_tracked


class FirstFromASlotThatChanges(Tied):
    def forward(self, x):
        early, self.twin = self.twin * x, self.h
        (early * self.tracked).sum().backward()
        return self.tracked.grad.clone()


class FirstFromFlatWeights(nn.Module):
    """torch's recurrent layers read their parameters from a list."""

    def __init__(self):
        super().__init__()
        self.layer = nn.GRU(4, 2)

    def forward(self, x):
        y = self.layer(x[:, None])[0].sum()
        weight = self.layer.weight_ih_l0
        return slope(y + weight.square().sum(), weight)


@pytest.mark.parametrize(
    "cls",
    [FirstFromAList, FirstFromAListThatIsAsked, FirstFromASlotThatChanges, FirstFromFlatWeights],
    ids=name_of,
)
def test_a_derivative_counts_earlier_uses_under_another_name(cls, tmp_path):
    check(cls(), CALLS[:2], STAGES, tmp_path, compiles=False)


class OnlyFromFlatWeights(FirstFromFlatWeights):
    def forward(self, x):
        return slope(self.layer(x[:, None])[0], self.layer.weight_ih_l0)


class OnlyFromItsTwin(Tied):
    def forward(self, x):
        (self.twin * leaf(x)).sum().backward()
        return self.tracked.grad.clone()


@pytest.mark.parametrize("cls", [OnlyFromFlatWeights, OnlyFromItsTwin], ids=name_of)
def test_compiles_a_derivative_by_what_is_used_only_under_another_name(cls, tmp_path):
    check(cls(), CALLS[:2], STAGES, tmp_path)


class OnlyInAList(Tied):
    def forward(self, x):
        first = self.listed[0]
        is_tracked, self.h = first.requires_grad, x[0]
        return slope(first * self.listed[0] * x, first), is_tracked


class AskedBesideItsTwin(Tied):
    def forward(self, x):
        if self.twin.requires_grad:
            self.twin = self.twin.detach()
        tracked = self.tracked
        return tracked, self.twin.requires_grad


class DetachedFromALocal(Base):
    def forward(self, x):
        old = self.h
        if self.h.requires_grad:
            self.h = self.h.detach()
        h = self.h.requires_grad_()
        self.h = x[0] * self.gain
        return slope(h * old, h)


class DetachedFromASlot(Base):
    def __init__(self):
        super().__init__()
        self.twin = torch.zeros(4)

    def forward(self, x):
        if self.h.requires_grad:
            self.h = self.h.detach()
        x = leaf(x)
        self.h.add_(x[0])
        found = slope(self.twin * x[0], x)
        self.h = x[0] * 2
        self.twin = self.h
        return found


class KeptHistory(Base):
    def forward(self, x):
        before, x = self.h.requires_grad, leaf(x)
        self.h = x[0] * 2
        return before, slope(x.sin(), x)


class KeptFromParameters(Base):
    def forward(self, x):
        before, x = self.h.is_leaf, leaf(x)
        self.h.add_(self.gain)
        return before, slope(x.sin(), x)


class KeptFlag(Base):
    def forward(self, x):
        before = self.h.requires_grad
        self.h.requires_grad_()
        return before


class Unfrozen(Base):
    def forward(self, x):
        before = self.gain.requires_grad
        self.gain.requires_grad_(False)
        return before


@pytest.mark.parametrize("stage", ["load", "numpy"])
@pytest.mark.parametrize(
    ("cls", "named"),
    [
        *((cls, "a later call may read") for cls in (KeptHistory, KeptFromParameters, KeptFlag)),
        *((cls, "a later call may read") for cls in (DetachedFromALocal, DetachedFromASlot)),
        (Unfrozen, "which parameters are frozen"),
        (OnlyInAList, "only from a list"),
        (AskedBesideItsTwin, "which parameters are frozen"),
    ],
)
def test_refuses_a_flag_that_it_cannot_know(cls, named, stage):
    with pytest.raises(verglas.UnsupportedError, match=named):
        at_stage(load(cls()), stage)(rand(3, 4).numpy())


@pytest.mark.parametrize(
    "expression",
    [
        *("x.relu()", "(x * 2).relu_() @ x.detach().t()", "x.abs()", "x.norm(1)", "x ** 1"),
        *("torch.ops.aten.leaky_relu(x)", "torch.ops.aten.hardtanh(x)", "torch.prelu(x, c[0])"),
        *("torch.max_pool1d(x, 2)", "torch.avg_pool1d(x, 2)", "x.sin().floor()", "x.floor()"),
        *("torch.ops.aten.pad(x, [1, 1], 'reflect')", "torch.conv1d(x[:, None], c[None])"),
        *("x.clamp(0, 1)", "x.clamp(0, 1).round()", "x.amax(1)", "x.cumsum(0)", "x.sin()"),
    ],
)
def test_a_second_derivative_is_none_or_zeros_as_in_torch(expression):
    source = f"""def forward(x):
    x, c = x.detach().requires_grad_(), torch.ones(1, 1)
    first = torch.autograd.grad([({expression}).sum()], [x], create_graph=True)[0]
    assert first is not None
    total = (first + x.detach().requires_grad_()).sum()
    return first, first.requires_grad, torch.autograd.grad([total], [x], allow_unused=True)
"""
    check(function_of(source), CALLS[:1], ("load", "numpy"), compiles=False)


class Asking(Base):
    def forward(self, x, y):
        return x * y if (y * self.gain).requires_grad else x


def test_from_outside_only_the_argument_is_known_to_require_grad():
    x, y = rand(3, 4), rand(4)
    assert_same(verglas.grad(load(Asking()), wrt="y")(x.numpy(), y.numpy()), (x * y, x.sum(0)))
    with pytest.raises(verglas.UnsupportedError, match="which parameters are frozen"):
        verglas.grad(load(Asking()), wrt="x")(x.numpy(), y.numpy())


class AskingDirectly(Base):
    def forward(self, x):
        return x * (2 if self.gain.requires_grad else 3) * (5 if self.frozen.requires_grad else 7)


def test_from_outside_a_parameters_own_flag_is_known():
    x = rand(3, 4)
    assert_same(verglas.grad(load(AskingDirectly()))(x.numpy()), (x * 14, torch.full_like(x, 14)))
