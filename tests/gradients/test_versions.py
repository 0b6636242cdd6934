"""Writes that torch's version counters miss: either they do not matter, or they are refused.

Some programs return a tensor only so that scripting keeps the write to it.
"""

import pytest
import torch
from torch import nn

import verglas
from tests.gradients.checking import check, rand
from tests.gradients.test_autograd import CALLS, leaf, name_of, slope
from tests.support import at_stage, load
from verglas.operators import versions

HARMLESS, REFUSED = [], []


@REFUSED.append
def an_operand(x):
    x = leaf(x)
    h = x * 1
    y = h * h
    h.data.mul_(2)
    return slope(y, x), h


@REFUSED.append
def a_result_through_a_view(x):
    x = leaf(x)
    y = x.sigmoid()
    y.data.t()[0].detach().zero_()
    return slope(y, x)


@REFUSED.append
def the_alias_is_what_is_kept(x):
    w, x = x + 1, leaf(x)
    y = x * w.data
    w.add_(1)
    return slope(y, x)


@REFUSED.append
def by_the_operator_itself(x):
    x = leaf(x)
    h = x + 1
    return slope(h.mul_(h.data), x)


@REFUSED.append
def indices(x):
    x, rows = leaf(x), (x[:, 0] > 0).long()
    y = x[rows]
    rows.data.fill_(1)
    return slope(y, x)


@REFUSED.append
def what_only_torchs_formula_needs(x):
    x = leaf(x)
    h = x + 1
    y = torch.layer_norm(h, [4])[:, 0]
    torch.mul(x.detach(), 3, out=h.data)
    return slope(y, x), h


@REFUSED.append
def other_elements_assigned(x):
    w, x = x + 1, leaf(x)
    y = x * w
    torch.ops.aten.set_data(w, w * 2)
    return slope(y, x)


@REFUSED.append
def an_adopted_storage(x):
    w, x = x + 1, leaf(x)
    y = x * w
    other = torch.zeros(1).set_(w).mul_(2)
    return slope(y, x), other


@REFUSED.append
def an_unsafe_chunk(x):
    w, x = x + 1, leaf(x)
    y = x * w
    w.unsafe_chunk(2, 1)[0].mul_(2)
    return slope(y, x)


@REFUSED.append
def running_statistics(x):
    mean, variance, x = x[0] * 0, x[0].abs() + 1, leaf(x)
    y = nn.functional.batch_norm(x, mean, variance)
    other = nn.functional.batch_norm(x, mean, variance, training=True)
    return slope(y + other, x)


@REFUSED.append
def a_conjugate_view(x):
    w, x = torch.complex(x, x), leaf(x)
    y = torch.view_as_real(x * w)
    w.data.conj().mul_(2)
    return slope(y, x)


@REFUSED.append
def between_two_derivatives(x):
    x = leaf(x)
    first = slope(x.sin(), x, True)
    x.data.mul_(2)
    return slope(first, x)


@REFUSED.append
def an_alias_that_a_branch_chooses(x):
    w, x = x + 1, leaf(x)
    y = x * w
    (w.data if bool(x.sum() < 1e9) else w * 2).mul_(2)
    return slope(y, x)


@REFUSED.append
def in_the_next_turn(x):
    w, x = x + 1, leaf(x)
    y = x + 0
    for _ in range(int(x.detach().sum() < 1e9) * 20):
        w.data.mul_(0.9)
        y = y + x * w
    return slope(y, x)


@REFUSED.append
def what_the_last_turn_has_made(x):
    x = leaf(x)
    y = x + 0
    for _ in range(int(x.detach().sum() < 1e9) * 20):
        y = (y + x).tanh()
    y.data.mul_(2)
    return slope(y, x)


@HARMLESS.append
def before_the_use(x):
    x = leaf(x)
    h = x.sin()
    h.data.mul_(2)
    straight = x.clone()
    straight.data.round_()
    return slope(h * straight, x), h


@HARMLESS.append
def what_no_derivative_needs(x):
    x = leaf(x)
    h, w = x * 2, x.detach() + 1
    aside = w * x.cos()
    y = (h + 1).exp() + h.tanh() + x * 3
    h.data.clamp_(0, 1)
    w.data.zero_()
    return slope(y, x), h, w, aside


@HARMLESS.append
def after_each_derivative(x):
    x = leaf(x)
    for _ in range(3):
        x.data.sub_(0.1 * slope(x.cos() * x, x))
    return x


@HARMLESS.append
def on_what_each_turn_makes(x):
    x = leaf(x)
    y = x + 0
    for i in range(x.size(0) * 9):
        h = x * i
        h.data.clamp_(-1, 1)
        y = y + h * x
    return slope(y, x)


@HARMLESS.append
def counted_writes_beside_an_alias(x):
    x = leaf(x)
    h = (x + 1).square() * x.data
    h += 1
    return slope(h.relu_() * x, x)


class Clipped(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.calls = nn.Linear(4, 4), torch.zeros(())

    def forward(self, x):
        x = leaf(x)
        self.layer.weight.data.mul_(1.5).clamp_(-0.4, 0.4)
        y = self.layer(x).tanh()
        self.calls.data.add_(1)
        self.layer.bias.data.add_(0.1)
        return slope(y, x), self.calls + 0


class ClippedLate(Clipped):
    def forward(self, x):
        x = leaf(x)
        y = self.layer(x)
        self.layer.weight.data.clamp_(-0.1, 0.1)
        return slope(y, x)


class MaskedTwice(Clipped):
    def masked(self, x):
        self.layer.weight.data.mul_(torch.ones(4, 4).tril())
        return self.layer(x).tanh()

    def forward(self, x):
        x = leaf(x)
        return slope(self.masked(self.masked(x)), x)


def test_a_write_that_changes_nothing_is_harmless():
    check(MaskedTwice(), CALLS, ("load", "freeze", "numpy"), compiles=False)


class SharedStorage(nn.Module):
    """Each tensor that torch loads has its own counter."""

    def __init__(self):
        super().__init__()
        self.whole = torch.ones(2, 4)
        self.row = self.whole[1]

    def forward(self, x):
        x = leaf(x)
        y = x * self.row
        self.whole.add_(1)
        return slope(y, x)


class AliasFromEarlier(nn.Module):
    """The alias is older than the history, and from the second call on older than the call."""

    def __init__(self):
        super().__init__()
        self.w, self.alias = torch.ones(4), torch.ones(4)

    def forward(self, x):
        alias, self.alias = self.alias, self.w.data
        x = leaf(x.cos() * 2)
        y = x * self.w
        alias.mul_(2)
        return slope(y, x)


@pytest.mark.parametrize("stage", ["load", "freeze", "numpy", "native", "split"])
def test_an_alias_that_an_earlier_call_has_left(stage):
    model, x = at_stage(load(AliasFromEarlier()), stage), rand(3, 4).numpy()
    assert (model(x) == 1).all()
    with pytest.raises(verglas.UnsupportedError, match="changed through"):
        model(x)


@pytest.mark.parametrize("program", [*HARMLESS, Clipped], ids=name_of)
def test_a_write_that_does_not_matter_is_compiled(program):
    check(program() if program is Clipped else program, CALLS, ("load", "freeze", "numpy"))


@pytest.mark.parametrize("program", [*REFUSED, ClippedLate, SharedStorage], ids=name_of)
def test_a_write_that_torch_would_differentiate_with_is_refused(program, tmp_path):
    module, x = program() if isinstance(program, type) else program, rand(3, 4).numpy()
    for stage in ("load", "freeze", "numpy", "split"):
        with pytest.raises(verglas.UnsupportedError, match="changed through"):
            at_stage(load(module), stage)(x)
    with pytest.raises(verglas.UnsupportedError):
        verglas.export(load(module), tmp_path / "model.mlir", inputs={"forward": (x,)})


def test_a_library_is_refused_and_a_harmless_write_exported(tmp_path):
    inputs = {"forward": (rand(3, 4).numpy(),)}
    with pytest.raises(verglas.UnsupportedError, match="changed through"):
        verglas.build(load(ClippedLate()), tmp_path / "model", inputs=inputs)
    verglas.export(load(Clipped()), tmp_path / "model.mlir", inputs=inputs)
    assert "linalg" in (tmp_path / "model.mlir").read_text()


def kept_by_torch(function, *operands):
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
        result = function(*operands)
    memory = {x.untyped_storage().data_ptr() for x in kept}
    return [x.untyped_storage().data_ptr() in memory for x in (operands[0], result)]


def test_the_table_lists_no_less_than_torch_keeps():
    x, rows = rand(3, 3).abs().requires_grad_(), torch.tensor([0, 1])
    others = {
        **dict.fromkeys(["add", "sub", "rsub", "maximum", "minimum", "type_as", "copy"], (x + 1,)),
        **dict.fromkeys(["cumsum", "softmax", "fill"], (1,)),
        **dict.fromkeys(["clamp", "clamp_min", "clamp_max"], (0.5,)),
        **dict.fromkeys(["repeat", "tile", "pad", "constant_pad_nd"], ([2, 2],)),
        "to": (torch.float64,),
        "reshape": ([9],),
        **dict.fromkeys(["flip", "roll"], ([0],)),
        "dropout": (0.5, True),
        "masked_fill": (x > 1, 0),
        "index": ([rows],),
        "index_select": (0, rows),
        "index_put": ([rows], x[0] * 2),
        "embedding": (rows,),
        "gather": (0, rows[None]),
        "layer_norm": ([3],),
        "batch_norm": (None, None, None, None, True, 0.1, 1e-5, False),
    }
    special = {"where": lambda x: torch.where(x > 1, x, 0)}
    for name in ("cat", "concat", "stack"):
        special[name] = lambda x, name=name: getattr(torch, name)([x, x])
    for names, allowed in [
        (versions._KEEPING_INDICES, [False, False]),
        (versions._KEEPING_OPERANDS, [True, False]),
        (versions._KEEPING_RESULTS, [False, True]),
    ]:
        for name in names:
            function = special.get(name) or getattr(torch.ops.aten, name)
            found = kept_by_torch(function, x, *others.get(name, ()))
            assert all(may or not does for may, does in zip(allowed, found, strict=True)), name
