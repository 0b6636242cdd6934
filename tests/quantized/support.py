"""Compares quantized models with torch at every stage."""

import io

import pytest
import torch
from torch import nn
from torch.ao import quantization

import verglas
from tests.operators.dynamic import every_axis_dynamic, weaknesses
from tests.support import STAGES, archive_of, assert_matches_torch, assert_same, observe

MARKS = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning"),
    pytest.mark.skipif(
        "x86" not in torch.backends.quantized.supported_engines,
        reason="the reference is the x86 engine, which this build of torch lacks",
    ),
]
OPS = torch.ops.quantized


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def quantized(*shape, scale=0.0371, zero=113, dtype=torch.quint8):
    return torch.quantize_per_tensor(noise(*shape) * 1.5, scale, zero, dtype)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


def traced(function, *examples):
    return torch.jit.trace(Calling(function).eval(), examples, check_trace=False)


def calibrated(model, *examples, engine="x86"):
    model.eval().qconfig = quantization.get_default_qconfig(engine)
    observed = quantization.prepare(model)
    observed(*examples)
    return quantization.convert(observed)


def forward(*calls):
    return [("forward", call if isinstance(call, tuple) else (call,)) for call in calls]


def check_compiled(module, calls, tolerance=1e-6, allowed=()):
    """As loaded, and wholly in machine code that serves every size."""
    archive = archive_of(module)
    want = observe(torch.jit.load(io.BytesIO(archive)), calls)
    assert any("returned" in outcome for outcome in want)
    model = verglas.load(io.BytesIO(archive))
    compiled = verglas.compile(model, require_full_compilation=True)
    assert_same(observe(model, calls), want, tolerance)
    with every_axis_dynamic():
        assert_same(observe(compiled, calls), want, tolerance)
    assert weaknesses(compiled) <= set(allowed)


def check_everywhere(module, calls, folder, tolerance=1e-6, allowed=("branches", "pins")):
    assert_matches_torch(module, calls, STAGES[1:], folder, tolerance)
    check_compiled(module, calls, tolerance, allowed)
