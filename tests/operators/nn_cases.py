"""Runs a TorchScript expression of the tensors `a`, `b`, ... in torch and in verglas."""

import io

import pytest
import torch
import torch.nn.functional as F  # noqa: F401 - the expressions use it

import verglas
from tests.support import archive_of, assert_matches_torch, observe

STAGES = ("load", "numpy", "native")
NAN, INF = float("nan"), float("inf")


def table(*rows):
    """Parametrize a test with rows of an expression and its inputs, each a tensor or a shape."""
    return pytest.mark.parametrize(
        ("expression", "inputs"), [pytest.param(text, rest, id=text) for text, *rest in rows]
    )


def scripted(expression, inputs):
    names = ", ".join("abcdefgh"[: len(inputs)])
    source = f"def forward(self, {names}):\n    return {expression}\n"

    class Case(torch.jit.ScriptModule):
        def __init__(self):
            super().__init__()
            self.define(source)

    module = Case()
    torch.manual_seed(0)
    tensors = tuple(x if torch.is_tensor(x) else torch.randn(x) for x in inputs)
    return module, [("forward", tensors)]


def raises_in_torch(module, calls):
    return any("raised" in outcome for outcome in observe(module, calls))


def assert_agrees(module, calls, tolerance=1e-4):
    module = torch.jit.script(module)
    assert not raises_in_torch(torch.jit.load(io.BytesIO(archive_of(module))), calls)
    assert_matches_torch(module, calls, STAGES, tolerance=tolerance)


def assert_both_raise(module, calls):
    assert raises_in_torch(module, calls)
    assert raises_in_torch(verglas.load(io.BytesIO(archive_of(module))), calls)
