"""Versions of a segment that call each other's steps."""

import gc
from ctypes import CFUNCTYPE, c_double

import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.support import assert_same, load, plain
from verglas.runtime.native import jit, steps


class Offset(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(256, 256)
        self.register_buffer("total", torch.zeros(256))

    def forward(self, x: Tensor, y: Tensor | None):
        x = self.layer(x).softmax(-1)
        self.total.add_(x.sum(0))
        return x * self.total if y is None else x.exp() + y


@pytest.fixture(params=[0, steps.LONG_CALLERS], ids=["apart", "together"])
def callers(request, monkeypatch):
    monkeypatch.setattr(steps, "LONG_CALLERS", request.param)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_step_compiles_once_for_all_versions(callers, threads, monkeypatch):
    texts, library = [], steps.Library
    monkeypatch.setattr(
        steps, "Library", lambda text, *x, **y: texts.append(text) or library(text, *x, **y)
    )
    model = Offset()
    compiled = verglas.compile(load(model), threads=threads, require_full_compilation=True)
    x, y = torch.randn(300, 256), torch.randn(256)
    with torch.no_grad():
        for arguments in [(x, None), (x, y), (x[:70], None), (x[:9], y), (x, y), (x[:0], y)]:
            assert_same(compiled(*plain(arguments)), model(*arguments))
    defined = [
        part.partition("(")[2].partition("\n}")[0]
        for text in texts
        for part in text.split("define dso_local")[1:]
    ]
    assert len(defined) == len(set(defined)) > 0
    assert any("declare void @contract" in text for text in texts)


@pytest.mark.parametrize(("at_once", "levels"), [(False, {0, 2}), (True, {2})])
def test_only_a_later_version_in_a_call_goes_unoptimized(at_once, levels, monkeypatch):
    seen, library = [], steps.Library
    monkeypatch.setattr(steps, "LONG_CALLERS", 0)
    monkeypatch.setattr(
        steps, "Library", lambda *x, opt=2: seen.append(opt) or library(*x, opt=opt)
    )
    x = plain(torch.randn(3, 256))
    calls = [(x, None), (x, x[0])]
    compiled = verglas.compile(load(Offset()), inputs={"forward": calls[1]} if at_once else None)
    for arguments in calls:
        compiled(*arguments)
    assert seen[0] == 2
    assert set(seen) == levels


def test_models_keep_their_own_steps(callers):
    """Steps of one name differ between them, and outlive the models that were made before."""
    x, kept = torch.randn(3, 256), []
    for number in range(4):
        model = Offset()
        model.layer = nn.Sequential(*[nn.Tanh()] * number, model.layer)
        compiled = verglas.compile(load(model))
        kept = [*kept[-1:], (compiled, model)]
        gc.collect()
        with torch.no_grad():
            for ours, theirs in kept:
                for arguments in [(x, None), (x, x[0])]:
                    assert_same(ours(*plain(arguments)), theirs(*arguments))


def test_code_without_writable_data_loads():
    text = "define double @f(double %x) {\n  %y = fadd double %x, 2.5\n  ret double %y\n}\n"
    library = jit.Library(text, jit.host_target())
    assert CFUNCTYPE(c_double, c_double)(library.address("f"))(1.0) == 3.5
