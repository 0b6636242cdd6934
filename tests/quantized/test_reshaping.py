"""Quantized tensors whose shape, storage or grid changes in place."""

import io

import pytest
import torch
from torch import nn

import verglas
from tests.quantized.support import MARKS, forward, noise
from tests.support import STAGES, archive_of, assert_same, at_stage, function_of, observe

pytestmark = MARKS
CALLS = forward(noise(3, 3), noise(3, 4))


def check(name, change, result="held[0]", raises=False):
    """`held[0]` is another name for the tensor that changes."""
    change = change.replace("A.", "torch.ops.aten.").replace("Q.", "torch.ops.quantized.")
    source = f"""def forward(x):
    q = torch.quantize_per_tensor(x, 0.1, 30, torch.quint8)
    r = torch.quantize_per_tensor(x[:1] * 2, 0.25, 50, torch.quint8)
    scales, zeros = torch.tensor([0.1, 0.2, 0.3]), torch.tensor([20, 9, 7])
    c = torch.quantize_per_channel(x[None], scales, zeros, 1, torch.quint8)
    d = torch.quantize_per_channel(x[:2], scales[1:], zeros[:2], 0, torch.quint8)
    image, first, flags = r.view(1, 1, 1, -1), torch.tensor([0]), x > 0
    some: List[Optional[Tensor]] = [first]
    held = [{name}]
    {change}
    return {result}, r, d
"""
    archive = archive_of(function_of(source))
    want = observe(torch.jit.load(io.BytesIO(archive)), CALLS)
    assert raises is None or all(("raised" in call) == raises for call in want)
    for stage in ("load", "numpy"):
        assert_same(observe(at_stage(verglas.load(io.BytesIO(archive)), stage), CALLS), want)


@pytest.mark.parametrize(
    "change",
    [
        *("q.t_().unsqueeze_(0).swapaxes_(0, 1)", "q.resize_([2])", "q.resize_as_(r)"),
        *("q.resize_as_(x[0])", "q.set_(r, 1, [2], [1])", "q.set_(c, 1, [2], [2])"),
        *("A.set_data(q, r)", "A.set_data(q, d)", "q.as_strided_([2], [3])"),
        *("torch.relu(r, out=q)", "torch.index_select(r, 0, first, out=q)"),
        *("A.flip(r, [0], out=q)", "A.repeat(r, [2, 1], out=q)", "A.clone(r, out=q)"),
        *("A.constant_pad_nd(r, [1, 1], out=q)", "A.channel_shuffle(image, 1, out=q)"),
        *("A.pixel_shuffle(image, 1, out=q)", "A.pixel_unshuffle(image, 1, out=q)"),
        "A.fill(r, 2.0, out=q)",
        *("A.masked_fill(r, flags[0], 2.0, out=q)", "A.index_put(r, some, x[0, 0], out=q)"),
        *("A.avg_pool1d(image[0], [2], out=q)", "A.adaptive_avg_pool1d(image[0], [1], out=q)"),
        "A._adaptive_avg_pool2d(image, [1, 1], out=q)",
        "A._adaptive_avg_pool3d(image, [1, 1, 1], out=q)",
        *("A.reflection_pad2d(image, [1, 1, 0, 0], out=q)", "A.leaky_relu(r, 0.5, out=q)"),
        *("torch.stack([r, r], out=q)", "torch.cat([r, r, r], out=q)", "torch.cat([r], out=q)"),
        *(f"Q.{name}_out(r, r, q)" for name in ("add", "mul", "add_relu")),
        *(f"Q.add_scalar{x}_out(r, {n}, q)" for x in ("", "_relu") for n in (1.0, 100.0)),
        *(f"Q.mul_scalar{x}_out(r, {n}, q)" for x in ("", "_relu") for n in (2.0, 0.0, -2.0)),
    ],
)
def test_with_one_scale(change):
    check("q", change)


def test_the_result_of_an_out_form():
    check("q", "held.append(Q.mul_scalar_relu_out(q, 2.0, q))", "held")


def test_a_comparison_resizes_its_out():
    check("flags", "torch.gt(r, 0.0, out=flags)")


@pytest.mark.parametrize(
    "change",
    [
        *("c.unsqueeze_(0)", "c.unsqueeze_(3)", "c.squeeze_()", "c.transpose_(1, 2)"),
        *("c.swapaxes_(0, 1)", "c.squeeze_(0).t_()", "c.as_strided_([2], [3])"),
        *("c.set_(r, 0, [1, 3], [1, 1])", "A.set_data(c, d)", "A.set_data(c, r)"),
        *("A.clone(d, out=c)", "torch.index_select(r, 0, first, out=c)"),
    ],
)
def test_with_a_scale_for_each_channel(change):
    check("c", change)
    check("c", change, "held[0].dequantize()", raises=None)


@pytest.mark.parametrize("part", ["[:, :, 1]", "[:, -1]", "[:, -2:]", "[:, 1:].clone()"])
def test_parts_of_a_tensor_whose_scales_do_not_fit(part):
    check("c", "c.transpose_(1, 2)", f"c{part}", raises=None)
    check("c", "c.as_strided_([1, 2, 2], [1, 1, 1])", f"c{part}")


@pytest.mark.parametrize(
    "change",
    [
        *("c.resize_([1, 3, 3])", "c.resize_as_(r)", "c.set_(d)", "q.set_()", "A.set_data(q, x)"),
        *(
            "torch.relu(r, out=c)",
            "A.clone(c, out=q)",
            "torch.relu(r, out=flags)",
            "Q.add_out(r, r, c)",
        ),
        *("torch.cat([r, r], out=q)", "torch.stack([r, r], 2, out=q)", "torch.gt(r, r, out=q)"),
    ],
)
def test_raises_as_torch_does(change):
    check("q", change, "c, q, flags", raises=True)


class Turning(nn.Module):
    def __init__(self):
        super().__init__()
        grid = torch.tensor([0.1, 0.2]), torch.tensor([1, 2])
        self.table = torch.quantize_per_channel(noise(2, 3), *grid, 0, torch.qint8)
        self.other = torch.quantize_per_channel(noise(1, 2), *grid, 1, torch.qint8)
        self.listed = [self.table]

    def forward(self, x):
        if x.size(1) == 4:
            torch.ops.aten.set_data(self.table, self.other.clone())
        else:
            self.table.t_()
        return self.listed[0].clone()


@pytest.mark.parametrize("stage", STAGES)
def test_in_the_state_and_across_saves(stage, tmp_path):
    archive, calls, got = archive_of(Turning()), CALLS * 2, []
    model = at_stage(verglas.load(io.BytesIO(archive)), stage, tmp_path)
    for call in calls:
        got += observe(model, [call])
        model = at_stage(model, "text", tmp_path)
    assert_same(got, observe(torch.jit.load(io.BytesIO(archive)), calls))
