"""Quantized tensors as arguments, results, constants and state."""

import copy
import json
import pickle

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import verglas
from tests.building.driving import drive
from tests.quantized.support import MARKS, check_everywhere, forward, noise, quantized, traced
from tests.support import (
    STAGES,
    assert_matches_torch,
    assert_same,
    at_stage,
    load,
    observe,
    plain,
)
from verglas.cli import calls as printing
from verglas.operators import table, types
from verglas.operators.quantized import RULES

pytestmark = MARKS


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", quantized(2, 4))
        self.tape = quantized(3, 4, zero=7)
        self.history = [quantized(1, 4)]
        scales, zeros = torch.tensor([0.1, 0.02]), torch.tensor([1, -3])
        self.weight = torch.quantize_per_channel(noise(2, 4), scales, zeros, 0, torch.qint8)

    def forward(self, x: Tensor):
        q = torch.quantize_per_tensor(x, 0.0371, 113, torch.quint8)
        before = self.last[0].dequantize()
        self.last.copy_(q)
        self.tape = torch.cat([self.tape[1:], q[:1]])
        self.history[0] = q[1:].relu()
        return before + self.weight.dequantize(), self.tape, self.history[0].dequantize()


def test_as_state(tmp_path):
    check_everywhere(Remembering(), forward(*(noise(2, 4) * k for k in (1, -2, 3))), tmp_path)


class Sharing(nn.Module):
    def __init__(self):
        super().__init__()
        self.whole = quantized(2, 4)
        self.row = self.whole[1]

    def forward(self, x: Tensor):
        before = self.row.dequantize()
        self.whole.copy_(x)
        return before


def test_a_write_through_another_attribute_prevents_folding(tmp_path):
    assert_matches_torch(Sharing(), forward(noise(2, 4), -noise(2, 4)), STAGES, tmp_path)


@pytest.mark.parametrize("stage", ["load", "native"])
def test_state_survives_saves_and_copies(stage, tmp_path):
    calls = forward(*(noise(2, 4) * k for k in (1, -2, 3)))
    want, model = observe(load(Remembering()), calls), at_stage(load(Remembering()), stage)
    observe(model, calls[:1])
    model.save(tmp_path / "model.safetensors")
    saved = verglas.load(tmp_path / "model.safetensors")
    for twin in (saved, copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model):
        assert_same(observe(twin, calls[1:]), want[1:])


def test_as_attributes():
    module = Remembering()
    model = load(module)
    assert_same(model.weight, module.weight)
    assert_same(model.weight.dequantize(), module.weight.dequantize())
    assert_same(model.state_dict(), {"last": module.last})
    model.weight = module.weight = quantized(2, 4)
    assert_same(model(noise(2, 4)), module(noise(2, 4)))


class Measuring(nn.Module):
    def forward(self, x: Tensor, turns: int):
        scale, zero = torch._choose_qparams_per_tensor(x)
        q = torch.quantize_per_tensor(x, scale, zero, torch.quint8)
        for _ in range(turns):
            q = torch.ops.quantized.mul(q.relu(), 1.5)
        if bool(x.sum() > 0):
            q = torch.quantize_per_tensor(x, float(x.abs().max()) / 100, 128, torch.quint8)
        return q, q.q_scale(), q.q_zero_point(), q.is_quantized, q.dtype == torch.quint8


def test_a_grid_that_data_decides_is_compiled_once(tmp_path):
    calls = [("forward", (noise(3, 5) * k, k % 4)) for k in range(-6, 7) if k]
    check_everywhere(Measuring(), calls, tmp_path)
    compiled = verglas.compile(load(Measuring()), require_full_compilation=True)
    observe(compiled, calls)
    assert len(compiled.kernels()) <= 3


class Collecting(nn.Module):
    def forward(self, x: Tensor):
        q = torch.quantize_per_tensor(x, 0.05, 100, torch.quint8)
        total, totals = q[0], torch.jit.annotate(list[Tensor], [])
        for i in range(len(q)):
            total = torch.ops.quantized.add(total, q[i], 0.07, 90)
            totals.append(total)
        return torch.stack(totals), torch.cat(totals).dequantize(), totals[0].dequantize()


class Rescaling(nn.Module):
    def forward(self, x: Tensor):
        rows = torch.quantize_per_tensor(x, 0.05, 100, torch.quint8).unbind()
        return torch.stack([torch.ops.quantized.mul(row, i + 1.0) for i, row in enumerate(rows)])


def test_a_loop_of_any_length_collects_them(tmp_path):
    calls = forward(*(noise(n, 4) for n in (3, 20, 1, 40)))
    check_everywhere(Collecting(), calls, tmp_path, allowed=("branches",))
    assert_matches_torch(Rescaling(), calls, STAGES, tmp_path)


class Asking(nn.Module):
    def forward(self, x: Tensor, y: Tensor | None, z: list[Tensor]):
        either: Tensor | int = 0
        if x.dim() > 1:
            either = x
        is_tensor = isinstance(either, Tensor)
        return x.is_quantized, is_tensor, x is x.contiguous(), x is z[0], y, x.size(), len(x), z


def test_as_arguments_of_a_program_without_quantized_operators(tmp_path):
    q, x = quantized(2, 3), noise(2, 3)
    check_everywhere(Asking(), forward((q, q[0].clone(), [x]), (x, None, [q, x])), tmp_path)
    relu = verglas.compile(load(traced(torch.relu, x)))
    for given in (x, q, x, q):
        assert_same(relu(plain(given)), given.relu())


class Overwriting(nn.Module):
    def forward(self, x: Tensor, y: Tensor):
        view = x[0]
        torch.ops.quantized.mul_scalar_out(x, -2.0, x)
        y.relu_()
        return x.dequantize(), view.dequantize()


def test_writes_reach_the_caller_and_leave_a_view_its_grid(tmp_path):
    check_everywhere(Overwriting(), forward((quantized(2, 3), quantized(4))), tmp_path)
    with pytest.raises(verglas.ProgramError, match="read-only"):
        load(Overwriting())(quantized(2, 3), quantized(4))


@pytest.mark.parametrize("stage", ["load", "native"])
@pytest.mark.parametrize(
    "source",
    [
        "x + x",
        "x * 2",
        "x.float()",
        "torch.exp(x)",
        "x.sum()",
        "torch.tensor(torch.jit.annotate(List[int], x[0].tolist()))",
        "torch.maximum(x, x)",
        "torch.max(x, x)",
        "x.add_(1)",
        "torch.zeros_like(x)",
        "torch.ones(2, 3)[x]",
        "torch.where(x > 0, x, x)",
        "torch.nn.functional.linear(torch.ones(3), x)",
        "torch.sigmoid(x, out=x)",
        "torch.tensor(len(str(x)))",
    ],
)
def test_other_operators_refuse_it(source, stage, tmp_path):
    function = torch.jit.CompilationUnit(
        f"def f(y):\n  x = torch.quantize_per_tensor(y, 0.1, 3, torch.quint8)\n  return {source}\n"
    ).f
    function.save(str(tmp_path / "f.pt"))
    with pytest.raises(verglas.UnsupportedError, match="of a quantized tensor is not supported"):
        at_stage(verglas.load(tmp_path / "f.pt"), stage, tmp_path)(noise(2, 3))


def scripted(source, folder):
    torch.jit.CompilationUnit(f"def f(x):\n  return {source}\n").f.save(str(folder / "f.pt"))
    return torch.jit.load(folder / "f.pt")


def by_channel():
    scales = torch.tensor([0.1, 0.02, 0.03, 0.04])
    return torch.quantize_per_channel(noise(1, 4, 6), scales, torch.arange(4), 1, torch.qint8)


def test_views_of_a_tensor_with_channels(tmp_path):
    source = (
        "x.squeeze(), x.squeeze(1), x.squeeze([-3, 2]), x.view(1, 4, 2, 3), x.flatten(2), "
        "x.unflatten(2, [2, 3]), x.split(3, 1), x.split([1, 3], -2), x.chunk(2, 2), x.unbind(), "
        "x.tensor_split(3, 1), x.unbind(1), x[:, 1:2].relu(), x[:, ::2], x.type_as(x)"
    )
    assert_matches_torch(scripted(source, tmp_path), forward(by_channel()), STAGES, tmp_path)


@pytest.mark.parametrize("source", ["x.reshape(4, 6)", "x.flatten(1)", "x.flatten()"])
def test_a_view_across_channels_leaves_the_scales_on_their_axis(source, tmp_path):
    for ending in ("", ".dequantize()"):
        assert_matches_torch(scripted(source + ending, tmp_path), forward(by_channel()))


@pytest.mark.parametrize("dtype", ["quint8", "qint8", "qint32"])
def test_nan_is_quantized_as_in_torch(dtype, tmp_path):
    module = scripted(f"torch.quantize_per_tensor(x, 0.1, 5, torch.{dtype})", tmp_path)
    check_everywhere(module, forward(torch.tensor([torch.nan, 1.0] * 20)), tmp_path)


def test_every_rule_is_for_an_operator():
    assert table.names() and RULES  # the table loads them
    assert not [name for name in RULES if not table.overloads(name.removesuffix(".out"))]


def test_every_operator_without_a_rule_refuses():
    q = plain(quantized(2, 2)).stored()
    for name in set(table.names()) - set(RULES):
        for overload in table.overloads(name):
            kinds = [types.without_none(p.type) for p in overload.schema.parameters]
            if overload.quantized is None and types.TENSOR in kinds:
                with pytest.raises(verglas.UnsupportedError, match="quantized"):
                    overload.run(*(q if kind == types.TENSOR else None for kind in kinds))


def test_a_backend_that_knows_only_arrays_is_never_given_one():
    message = "'tensors-only' takes no quantized tensors"
    with pytest.raises(verglas.UnsupportedError, match=message):
        verglas.compile(load(Collecting()), backend="tensors-only")
    relu = verglas.compile(
        load(traced(torch.relu, noise(2))), backend="tensors-only", min_block_size=1
    )
    with pytest.raises(verglas.UnsupportedError, match=message):
        relu(quantized(2))


def test_a_quantized_operator_refuses_plain_integers():
    model = load(traced(lambda x: torch.ops.quantized.hardswish(x, 0.1, 3), quantized(4)))
    with pytest.raises(verglas.ProgramError, match="needs a quantized tensor as 'input'"):
        model(np.zeros(4, np.uint8))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((np.zeros(2, np.float32), 0.1, 0), "holds uint8, int8 or int32"),
        ((np.zeros(2, np.int8), [0.1, 0.2], 0), "of shape"),
        ((np.zeros(2, np.int8), 0.1, 0.5), "must be an int"),
        ((np.zeros(2, np.int8), [0.1] * 2, [0] * 2, 1), "no axis 1"),
    ],
)
def test_a_bad_one_cannot_be_made(arguments, message):
    with pytest.raises(verglas.UsageError, match=message):
        verglas.QuantizedTensor(*arguments)


def test_the_command_line_shows_and_saves_it(tmp_path):
    q = verglas.QuantizedTensor(np.array([1, 2], np.uint8), 0.5, 1)
    assert "uint8[2] [1, 2]" in printing.as_text(q)
    assert json.loads(json.dumps(printing.as_json(q)))["scale"]["elements"] == 0.5
    printing.save_results([q], tmp_path / "out.npz")
    assert [x.tolist() for x in np.load(tmp_path / "out.npz").values()] == [[1, 2], 0.5, 1]


def parts(q):
    return [q.values, q.scale, q.zero_point]


@pytest.mark.parametrize("dtype", [torch.qint8, torch.quint8])
def test_an_export_and_a_library_pass_its_three_parts(dtype, tmp_path):
    module = traced(lambda x: torch.ops.quantized.mul(x.relu(), 2.0), quantized(2, 3))
    example = plain(quantized(2, 3, dtype=dtype))
    given = plain(quantized(5, 3, scale=0.02, zero=9, dtype=dtype))
    shapes = {"inputs": {"forward": (example,)}, "dynamic": {"forward": {0: [0]}}}
    want = parts(load(module)(given))
    verglas.export(load(module), tmp_path / "model.mlir", **shapes)
    assert_same(list(verglas.load(tmp_path / "model.mlir").forward(*parts(given))), want)
    verglas.build(load(module), tmp_path / "model", **shapes)
    assert_same(drive(tmp_path, [("forward", parts(given))])[0], [want])
