"""A conjugate view shares its elements with its base, as in torch."""

import gc
import io
import textwrap

import numpy as np
import pytest
import torch
from torch import nn

import verglas
from tests.operators.direct import randn
from tests.operators.scripting import script_function
from tests.support import assert_matches_torch, assert_same, at_stage, load
from verglas.operators import conjugates

Z = randn(3, 4, dtype=torch.complex64)
PROGRAMS = [
    "z.conj().mul_(2j); return z",
    "z.mH[1].add_(1j); return z",
    "z.adjoint()[1:, ::2].zero_(); return z",
    "z.H.copy_(z.t() * 3); return z",
    "c = z.conj(); z.mul_(2j); return c",
    "c = z[1:].conj()[:, 2]; z[2].add_(1j); return c + 1",
    "c = z.conj(); d = z.mH; c[0].mul_(1j); return d * 1",
    "c = z.conj().conj(); c.add_(2j); z.mul_(3); return c",
    "c = z.conj(); z.real.mul_(2).add_(1).relu_().sub_(3); return c * 2",
    "i = z.conj().imag; torch.view_as_real(z).mul_(2).add_(1).tanh_(); return i * 2 + 1",
    "z.conj().imag.mul_(2).add_(1).relu_().sub_(3); return z",
    "w = torch.ones(3, dtype=torch.complex64); c = w.conj(); w.add_(1j); return c * z[0, 0]",
    "w = torch.ones(3, dtype=torch.complex64); w.conj().add_(1j); return w * z[0, 0]",
    "w = torch.ones(3, dtype=torch.complex64); w.real.add_(1); return w * z[0, 0]",
    "c = z[0].expand(2, 4).conj(); c[0].add_(1j); return c * z[:2]",
    "c = z.conj().resolve_conj(); c.add_(1j); z.resolve_conj().mul_(2); return c",
    "i = z.conj().imag.resolve_neg(); i.add_(1); return i",
    "c = z.conj_physical(); c.add_(1j); z.conj_physical_(); return c",
    "x = z.abs(); x.conj_physical().add_(1); x.mH.mul_(2); return x",
    "c = z.conj(); return torch.tensor([z.is_conj(), c.is_conj(), c.mH.is_conj(), c[0].is_conj()])",
    "c = z.conj(); return torch.tensor([c.is_neg(), c.real.is_neg(), c.imag.is_neg()])",
    "return torch.tensor(z[:, ::2].mH.stride())",
]


@pytest.mark.parametrize("stage", ["load", "freeze", "numpy", "native"])
@pytest.mark.parametrize("body", PROGRAMS)
def test_program(body, stage):
    function = script_function(
        "def f(z):\n" + textwrap.indent(body.replace("; ", "\n"), "  ") + "\n"
    )
    model = at_stage(verglas.load(io.BytesIO(function.save_to_buffer())), stage)
    theirs, ours = Z.clone(), Z.numpy().copy()
    for _ in range(2):
        with torch.jit.optimized_execution(False):
            assert_same((model(ours), ours), (function(theirs), theirs))


class KeepsView(nn.Module):
    def __init__(self):
        super().__init__()
        self.base, self.seen = Z.clone(), Z.clone()

    def forward(self, link: bool):
        if link:
            self.seen = self.base.conj()
        return self.seen * 2

    @torch.jit.export
    def advance(self):
        self.base.mul_(1j).add_(1).mul_(0.5).sub_(2)


def test_a_kernel_compiled_before_the_view_was_made_does_not_write_past_it():
    calls = [("advance", ()), ("advance", ()), ("forward", (True,))]
    calls += [("advance", ()), ("forward", (False,))] * 2
    assert_matches_torch(KeepsView(), calls, ("load", "numpy", "native"))


def test_state_that_would_lose_the_link_is_refused():
    module, model = KeepsView(), load(KeepsView())
    model(True)
    with pytest.raises(verglas.UnsupportedError, match="conjugate view"):
        verglas.freeze(model)
    module.seen = module.base.conj()
    with pytest.raises(verglas.UnsupportedError, match="conjugate view"):
        load(module)


class OnlyReads(nn.Module):
    def __init__(self):
        super().__init__()
        self.base = Z.clone()
        self.seen = self.base.mH

    def forward(self):
        return self.base @ self.seen


def test_state_may_hold_a_view_that_nothing_writes():
    assert_matches_torch(OnlyReads(), [("forward", ())], ("load", "freeze"))


class Conjugates(nn.Module):
    def forward(self, z):
        return z.conj()[1:]


def test_a_link_ends_with_the_last_view():
    gc.collect()
    model, before = load(Conjugates()), len(conjugates.LINKS)
    view = model(Z.numpy()[::-1])
    np.testing.assert_array_equal(view, Z.numpy()[::-1][1:].conj())
    assert len(conjugates.LINKS) == before + 1
    del view
    assert len(conjugates.LINKS) == before
