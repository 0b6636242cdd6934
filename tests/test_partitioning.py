"""Falling back everywhere would be right and useless, so these count segments too."""

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.conformance import CASES
from tests.support import assert_same, load, observe


def compiled_like_torch(module, calls, **options):
    compiled = verglas.compile(load(module), **options)
    assert_same(observe(compiled, calls), observe(torch.jit.script(module), calls))
    return compiled.explain()


def reasons(explanation):
    return {step.op: step.reason for step in explanation.fallbacks}


def forwards(*arguments):
    return [("forward", given if isinstance(given, tuple) else (given,)) for given in arguments]


@pytest.mark.parametrize(
    ("name", "fallback_ops", "segments"),
    [
        ("append_chain_before_cat", [], 1),
        ("append_chain_before_cat", ["aten::cat"], 2),
        ("append_chain_before_cat", ["aten::append"], 3),
        ("appends_interleaved_with_tensor_ops", [], 1),
        ("append_in_if_without_else", [], 1),
        ("in_place_op_in_if", [], 1),
        ("in_place_op_in_if", ["aten::clamp_"], 3),
        ("view_then_in_place", [], 1),
        ("tensor_written_after_entering_list", [], 1),
        ("buffers_swapped_in_loop", [], 1),
    ],
)
def test_number_of_segments(name, fallback_ops, segments):
    module, calls = CASES[f"partitioning.{name}"]()
    explanation = compiled_like_torch(
        module, calls[:2], fallback_ops=fallback_ops, min_block_size=1
    )
    assert len(explanation.segments) == segments
    assert all(segment.compilations for segment in explanation.segments[:1])


class Branches(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        a = x.sin().cumsum(0).exp()
        b = x.cos().cumsum(0).exp()
        return a + b + x.tanh().cumsum(0).exp()


@pytest.mark.parametrize("backend", ["native", "numpy", "tensors-only"])
def test_ops_are_grouped_by_dependency_and_not_by_order(backend):
    calls, options = forwards(torch.rand(4)), {"backend": backend, "fallback_ops": ["aten::cumsum"]}
    explanation = compiled_like_torch(Branches(), calls, **options)
    assert [len(segment.ops) for segment in explanation.segments] == [3, 5]
    explanation = compiled_like_torch(Branches(), calls, min_block_size=4, **options)
    assert [len(segment.ops) for segment in explanation.segments] == [5]
    assert reasons(explanation)["aten::sin"] == "too small"


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.relu(self.linear(x))


class Blocks(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = Block()
        self.rest = nn.ModuleList([Block(), Block()])

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.rest:
            x = block(x)
        return x.tanh()


@pytest.mark.parametrize(
    ("modules", "forced"),
    [
        (["first"], ["linear", "relu"]),
        (["rest.0.linear"], ["linear"]),
        (["rest"], ["linear", "relu"] * 2),
        (["Linear"], ["linear"] * 3),
        (["torch.nn.modules.linear.Linear", "rest.1"], ["linear"] * 3 + ["relu"]),
    ],
)
def test_fallback_modules(modules, forced):
    calls = forwards(torch.rand(3))
    explanation = compiled_like_torch(Blocks(), calls, fallback_modules=modules, min_block_size=1)
    found = [(step.op, step.reason) for step in explanation.fallbacks]
    assert found == [(f"aten::{name}", "forced") for name in forced]


def test_unknown_names_come_with_a_suggestion():
    with pytest.raises(verglas.UsageError, match="'aten::cat'"):
        verglas.compile(load(Blocks()), fallback_ops=["aten::catt"])
    with pytest.raises(verglas.UsageError, match=r"'rest\.0'"):
        verglas.compile(load(Blocks()), fallback_modules=["rests.0"])


class Inverting(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.linalg.det(x.exp())


def test_full_compilation_lists_what_is_in_the_way():
    with pytest.raises(
        verglas.UnsupportedError, match=r"aten::linalg_det \(unsupported\) at code/"
    ):
        verglas.compile(load(Inverting()), require_full_compilation=True)
    calls = forwards(torch.rand(3))
    assert not compiled_like_torch(Blocks(), calls, require_full_compilation=True).fallbacks


class Sized(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(())

    def forward(self, x: Tensor, times: int) -> Tensor:
        rows = x.size(0)
        y = x.exp().reshape(rows, -1).cumsum(0)
        y = y.tanh().add_(1).reshape(rows, 1, -1).sin()
        self.total.add_(y.sum())
        return y * times + self.total


def test_fallback_spreads_along_non_tensor_edges_only_for_a_tensors_only_backend():
    calls = forwards(*[(torch.rand(2, 3), times) for times in (2, 3)])
    options = {"fallback_ops": ["aten::cumsum"], "min_block_size": 1}
    assert reasons(compiled_like_torch(Sized(), calls, **options)) == {"aten::cumsum": "forced"}
    explanation = compiled_like_torch(Sized(), calls, backend="tensors-only", **options)
    found = reasons(explanation)
    assert (found["aten::mul"], found["aten::add_"]) == (
        "non-tensor dependency",
        "writes an escaping value",
    )
    assert sum("aten::size" in segment.ops for segment in explanation.segments) == 2


def test_the_drawing_is_coloured_by_target():
    compiled = verglas.compile(load(Branches()), fallback_ops=["aten::cumsum"])
    drawing = compiled.explain().to_dot()
    assert (drawing.count("lightblue"), drawing.count("orange"), drawing.count("->")) == (2, 3, 6)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0
        self.log = [0]

    def forward(self, x: Tensor, start: int) -> Tensor:
        self.calls += 1
        return (x[start : start + 2] / self.calls).tanh() + x.sum()

    @torch.jit.export
    def logged(self, x: Tensor) -> Tensor:
        self.log.append(x.numel())
        return (x.exp() + 1).tanh() * len(self.log)

    @torch.jit.export
    def rows(self, x: Tensor) -> Tensor:
        return torch.stack([(row.exp() + 1).tanh() for row in x])


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(("method", "most"), [("forward", 4), ("logged", 10), ("rows", 6)])
def test_what_keeps_changing_stops_being_recompiled(backend, method, most):
    rng = np.random.default_rng(0)
    inputs = [(torch.rand(int(n), 3), int(n) // 3) for n in rng.integers(6, 60, 80)]
    calls = [(method, given if method == "forward" else given[:1]) for given in inputs]
    explanation = compiled_like_torch(Counter(), calls, backend=backend)
    assert 0 < explanation.compilations <= most


class Accumulators(nn.Module):
    def forward(self, targets: list[Tensor], source: Tensor) -> Tensor:
        for target in targets:
            target.add_(source)
        return source * 2


@pytest.mark.parametrize("views", [0, 2, 6])
@pytest.mark.parametrize("overlap", [lambda x: x, lambda x: x[:]])
def test_overlap_among_many_written_tensors_is_seen(views, overlap):
    compiled = verglas.compile(load(Accumulators()))
    for shares in (False, True, False):
        targets = [np.ones(4)[:3] if i < views else np.ones(3) for i in range(6)]
        result = compiled(targets, overlap(targets[3]) if shares else np.ones(3))
        want = ([2, 2, 2, 2, 3, 3], 4) if shares else ([2] * 6, 2)
        assert ([target[0] for target in targets], result[0]) == want


def test_a_bug_in_the_compiler_is_neither_a_fallback_nor_the_models_error(monkeypatch):
    monkeypatch.setattr("verglas.backends.segments.lower", lambda *_: {}["missing"])
    compiled = verglas.compile(load(nn.Linear(2, 2)), min_block_size=0)
    with pytest.raises(RuntimeError, match="a bug in verglas") as caught:
        compiled(np.ones((1, 2), np.float32))
    assert isinstance(caught.value.__cause__, KeyError)
    assert not isinstance(caught.value, verglas.ProgramError)
