"""Each operator gives the very integers, grid and memory order that torch does."""

import numpy as np
import pytest
import torch
import torch.ao.nn.intrinsic.quantized as fused
import torch.ao.nn.quantized as layers
import torch.nn.functional as F

from tests.quantized.support import MARKS, OPS, check_compiled, forward, noise, quantized, traced
from tests.support import assert_same, load

pytestmark = MARKS

SHAPE = (2, 16, 8, 8)
VECTORS = [noise(16 + i)[:16].abs() + 0.5 for i in range(4)]


def other(x):
    return torch.quantize_per_tensor(x.dequantize().flip(1) * 0.9, 0.0513, 90, torch.quint8)


def written(x):
    y = x.clone()
    y[0, 1:3].relu_()
    y[1, 0].fill_(0.7)
    y[1, 1] = x.dequantize()[0, 0] * 2
    y[1, 2] = x[0, 5]
    return F.hardtanh_(y, -2.0, 1.5), y[0, 3]


FUNCTIONS = {
    **{name: getattr(F, name) for name in ["relu", "relu6", "hardsigmoid", "gelu", "leaky_relu"]},
    **{name: getattr(torch, name) for name in ["sigmoid", "tanh", "dequantize", "int_repr"]},
    **{
        name: lambda x, name=name: getattr(OPS, name)(x, other(x), 0.0713, 100)
        for name in ("add", "add_relu", "mul", "mul_relu")
    },
    **{
        f"{name}_number": lambda x, name=name: [
            getattr(OPS, name)(x, number) for number in (0.5, 7.0, -7.0, 0.0)
        ]
        for name in ("add", "add_relu", "mul", "mul_relu")
    },
    "add_ties": lambda x: OPS.add(x, x.flip(0), 0.0742, 101),
    "mul_broadcast": lambda x: OPS.mul(x, F.adaptive_avg_pool2d(x, 1), 0.01, 100),
    "cat": lambda x: OPS.cat([x, other(x)], 1, 0.0713, 100),
    "cat_ties": lambda x: OPS.cat([x, x], 1, 0.0742, 101),
    "cat_relu": lambda x: OPS.cat_relu([x, other(x)], 1, 0.0713, 100),
    "cat_out": lambda x: OPS.cat_relu_out([x[:1], other(x)[1:]], 0, other(x)),
    "aten_cat": lambda x: (torch.cat([x, other(x)]), torch.stack([x, x], 1)),
    "hardswish": lambda x: OPS.hardswish(x, 0.02, 20),
    "elu": lambda x: (OPS.elu(x, 0.02, 70, 1.2, 1.1, 0.9), OPS.celu(x, 0.02, 70, 1.2)),
    "sigmoid_to": lambda x: OPS.sigmoid(x, 0.004, 3),
    "leaky_relu_to": lambda x: OPS.leaky_relu(x, 0.1, False, 0.02, 70),
    "prelu": lambda x: [OPS.prelu(x, quantized(16, scale=s), 0.02, 70) for s in (0.0371, 0.002)],
    "softmax": lambda x: OPS.softmax(x, 1, 1 / 256, 0),
    "dropout": lambda x: (OPS.dropout(x, 0.02, 70, 0.5, False), F.dropout(x, training=False)),
    "bounds": lambda x: (F.threshold(x, 0.3, 1.0), x.clamp(min=-0.4), OPS.relu6(x)),
    "matmul": lambda x: OPS.matmul(x, other(x), 0.3, 100),
    "max_pool": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "avg_pool": lambda x: (
        F.avg_pool2d(x, 2),
        F.avg_pool2d(x[:, :3].clone(memory_format=torch.preserve_format), 2),
    ),
    "avg_pool_padded": lambda x: [F.avg_pool2d(x, (2, 3), 2, 1, True, b) for b in (False, True)],
    "avg_pool_empty": lambda x: [F.avg_pool2d(y, 2, 2, 1) for y in (x[:, :0], x[:, :, :0])],
    "adaptive_pool": lambda x: [F.adaptive_avg_pool2d(x, size) for size in (1, 4, (3, 5))],
    "lines": lambda x: [pool(x.flatten(2), 2) for pool in (F.avg_pool1d, F.adaptive_avg_pool1d)],
    "volumes": lambda x: [
        pool(x.reshape(2, 4, 4, 8, 8), 2) for pool in (F.avg_pool3d, F.max_pool3d)
    ],
    "mean": lambda x: (x[..., :7, :7].clone().mean([2, 3]), x[:, :15].mean(1, True)),
    "bilinear": lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
    "nearest": lambda x: [F.interpolate(x, (13, 5), mode=m) for m in ("nearest", "nearest-exact")],
    "batch_norm": lambda x: OPS.batch_norm2d_relu(x, *VECTORS, 1e-5, 0.05, 100),
    "batch_norm1d": lambda x: OPS.batch_norm1d(x.flatten(2), *VECTORS, 1e-5, 0.05, 100),
    "group_norm": lambda x: OPS.group_norm(x, 4, *VECTORS[:2], 1e-5, 0.03, 100),
    "instance_norm": lambda x: OPS.instance_norm(x, None, None, 1e-5, 0.03, 100),
    "layer_norm": lambda x: OPS.layer_norm(x, [8], VECTORS[0][:8], VECTORS[1][:8], 1e-5, 0.03, 9),
    "shuffles": lambda x: (torch.channel_shuffle(x, 4), F.pixel_shuffle(x, 2)),
    "padding": lambda x: (F.pad(x, (1, 2), value=0.4), F.pad(x, (1, 2, 1, 0), "reflect")),
    "views": lambda x: (x.permute(0, 2, 1, 3)[1, 2:], x.unsqueeze(0).squeeze(), *x.chunk(2, 1)),
    "turned_activation": lambda x: x.transpose(1, 2).relu().view(-1),
    "choosing": lambda x: (x.max(), x.min(1)[0], x.index_select(1, torch.tensor([3]))),
    "comparing": lambda x: (x > 0.3, x == other(x)),
    "writing": written,
    "repeating": lambda x: (x.repeat(1, 2, 1, 1), x.repeat_interleave(2, 1)),
    "reshaping": lambda x: x.clone().unsqueeze_(0).transpose_(1, 2).squeeze_(0),
}


def integers(value):
    return getattr(value, "values", value)


def assert_laid_out_alike(got, want):
    if isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_laid_out_alike(*pair)
    elif want.numel():  # numpy gives an empty array no strides
        steps = np.array(integers(got).strides) // integers(got).itemsize
        assert all(
            n == 1 or a == b for n, a, b in zip(want.shape, steps, want.stride(), strict=True)
        )


def check(function, *arguments):
    module = traced(function, *arguments)
    check_compiled(module, forward(arguments), allowed=("branches", "pins"))
    assert_laid_out_alike(load(module)(*arguments), module(*arguments))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_on_quantized_tensors(name, turned):
    layout = torch.channels_last if turned else torch.contiguous_format
    check(lambda x: FUNCTIONS[name](x.contiguous(memory_format=layout)), quantized(*SHAPE))


@pytest.mark.parametrize("dtype", [torch.quint8, torch.qint8, torch.qint32])
def test_quantizing(dtype):
    scales, zeros = VECTORS[0].double() / 50, torch.arange(16)

    def function(x):
        whole = torch.quantize_per_tensor(x, 0.05, 3, dtype)
        channels = torch.quantize_per_channel(x, scales, zeros, 1, dtype)
        parts = channels[1], channels[:, 2], channels[:, 1:9:2], channels.unsqueeze(0)
        return whole, channels, whole.relu().dequantize(), *(y.dequantize() for y in parts)

    x = noise(*SHAPE) * 4
    x[0, 0, 0] = torch.arange(8) * 0.05 + 0.025
    check(function, x)


@pytest.mark.parametrize("reduce_range", [False, True])
@pytest.mark.parametrize("dtype", [torch.quint8, torch.qint8])
def test_quantizing_by_the_range(dtype, reduce_range):
    x = noise(4, 64)
    module = traced(lambda x: torch.quantize_per_tensor_dynamic(x, dtype, reduce_range), x)
    check_compiled(module, forward(x, x.abs(), -x.abs(), x * 1e-5, x * 0, x[:3]))


def weight(shape, kind):
    """Its integers are small enough that FBGEMM's 16-bit sums cannot saturate."""
    real, shift = noise(*shape).clamp(-2.5, 2.5) * 0.05, 5 * kind.startswith("asymmetric")
    if kind.endswith("tensor"):
        return torch.quantize_per_tensor(real, 0.0023, shift, torch.qint8)
    places = torch.arange(shape[0])
    return torch.quantize_per_channel(
        real, 0.0023 + places / 2e4, (places % 3 - 1) * shift, 0, torch.qint8
    )


LAYERS = {
    "linear": (lambda: layers.Linear(24, 20), (2, 3, 24)),
    "linear_relu": (lambda: fused.LinearReLU(24, 20, bias=False), (5, 24)),
    "conv2d": (lambda: layers.Conv2d(6, 20, 3, padding=(1, 2)), (2, 6, 7, 9)),
    "conv2d_relu": (lambda: fused.ConvReLU2d(6, 8, 1, bias=False), (2, 6, 7, 9)),
    "grouped": (lambda: layers.Conv2d(8, 12, 3, 2, 1, 2, groups=4), (2, 8, 9, 9)),
    "depthwise": (lambda: fused.ConvReLU2d(104, 104, 3, padding=1, groups=104), (1, 104, 5, 6)),
    "reflecting": (lambda: layers.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"), (1, 4, 5, 6)),
    "conv1d": (lambda: fused.ConvReLU1d(6, 8, 3, 2, 1), (2, 6, 15)),
    "conv3d": (lambda: layers.Conv3d(4, 8, 2, 1, 1), (1, 4, 3, 4, 5)),
    # With unequal channels and no output padding, torch's x86 engine is itself wrong.
    "transposed1d": (lambda: layers.ConvTranspose1d(6, 6, 2, 3), (2, 6, 7)),
    "transposed2d": (lambda: layers.ConvTranspose2d(8, 12, 3, 2, 1, 1, groups=2), (2, 8, 4, 5)),
    "transposed3d": (lambda: layers.ConvTranspose3d(4, 4, 2, 2), (1, 4, 2, 3, 4)),
    "dynamic_linear": (lambda: layers.dynamic.Linear(24, 20), (2, 3, 24)),
    "dynamic_conv": (lambda: layers.dynamic.Conv2d(6, 8, 3), (2, 6, 7, 9)),
}
KINDS = ["tensor", "channel", "asymmetric_tensor", "asymmetric_channel"]


@pytest.mark.parametrize(
    "name, kind",
    [(n, k) for n in LAYERS for k in KINDS if not ("transposed" in n and "channel" in k)],
)
def test_layers(name, kind):
    make, shape = LAYERS[name]
    layer = make()
    bias = None if layer.bias() is None else noise(len(layer.bias()))
    layer.set_weight_bias(weight(layer.weight().shape, kind), bias)
    layer.scale, layer.zero_point = 0.0231, 120
    check(layer, noise(*shape) if "dynamic" in name else quantized(*shape, zero=60))


def test_fused_operators_of_the_onednn_engine(monkeypatch):
    x, rows = quantized(2, 6, 5, 5, zero=60), quantized(3, 24, zero=60)
    monkeypatch.setattr(torch.backends.quantized, "engine", "onednn")
    filters = OPS.conv2d_prepack(
        weight((6, 6, 1, 1), "tensor"), noise(6), [1, 1], [0, 0], [1, 1], 1
    )
    matrix = OPS.linear_prepack(weight((8, 24), "tensor"), noise(8))

    class Fused(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.filters, self.matrix = filters, matrix

        def forward(self, x: torch.Tensor, other: torch.Tensor, rows: torch.Tensor):
            return (
                torch.ops.quantized.conv2d_add_relu(x, other, self.filters, 0.03, 0),
                torch.ops.quantized.linear_tanh(rows, self.matrix, 0.01, 128),
                torch.ops.quantized.linear_leaky_relu(rows, self.matrix, 0.02, 50, 0.1),
            )

    given = x, quantized(2, 6, 5, 5, scale=0.02, zero=0), rows
    want = Fused()(*(y.clone() for y in given))
    assert_same(load(Fused())(*given), want)


def test_a_packed_convolution_tells_its_settings():
    class Asking(torch.nn.Module):
        def forward(self, taps: torch.Tensor):
            packed = torch.ops.quantized.conv2d_prepack(taps, None, [2, 1], [0, 3], [1, 4], 2)
            return (
                torch.ops.quantized.conv2d_stride(packed),
                torch.ops.quantized.conv2d_padding(packed),
                torch.ops.quantized.conv2d_output_padding(packed),
                torch.ops.quantized.conv2d_dilation(packed),
                torch.ops.quantized.conv2d_groups(packed),
                torch.ops.quantized.conv2d_transpose(packed),
                torch.ops.quantized.conv2d_unpack(packed),
            )

    check_compiled(Asking(), forward(weight((4, 2, 3, 3), "tensor")))


def test_a_transposed_convolution_is_the_rounded_float_one():
    layer, x = layers.ConvTranspose2d(4, 6, 3, 2, 1), quantized(1, 4, 5, 5)
    layer.set_weight_bias(weight((4, 6, 3, 3), "tensor"), noise(6))
    layer.scale, layer.zero_point = 0.0231, 120
    real = F.conv_transpose2d(x.dequantize(), layer.weight().dequantize(), noise(6), 2, 1)
    want = torch.quantize_per_tensor(real, 0.0231, 120, torch.quint8)
    assert_same(load(traced(layer, x))(x), want)


@pytest.mark.parametrize("name", ["byte", "4bit", "2bit"])
def test_tables_with_their_scales_in_each_row(name):
    pack, unpack, bags = (
        getattr(OPS, f"embedding_bag_{name}_{x}") for x in ("prepack", "unpack", "rowwise_offsets")
    )
    real = torch.cat([noise(9, 8), torch.ones(1, 8)])
    assert_same(load(traced(pack, real))(real), pack(real))
    mapping = torch.tensor([3, -1, 0, 9, -1, 1, 2, 4, 5, 6, 7, 8], dtype=torch.int32)

    def function(table, indices, offsets, weights):
        pruned = bags(table, indices, offsets, False, 0, True, weights, mapping, True)
        return unpack(table), bags(table, indices, offsets), bags(table, indices.view(2, 3)), pruned

    given = pack(real), torch.tensor([1, 5, 9, 0, 4, 4]), torch.tensor([0, 2, 2, 6]), noise(6)
    check_compiled(traced(function, *given), forward(given), 1e-5, ("branches", "pins"))
