"""Segments, fake quantization, byte images and wide unsigned integers, compiled for every size."""

import pytest
import torch
from torch import nn
from torch.ao import quantization

from tests.operators import dynamic
from tests.operators.compiled import assert_compiles, function_of
from tests.support import assert_matches_torch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def assert_general(module, calls, tolerance=1e-5):
    torch_calls = [("forward", call) for call in calls]
    assert_matches_torch(module, torch_calls, tolerance=tolerance)
    with dynamic.every_axis_dynamic():
        model = assert_compiles(module, calls, tolerance, versions=1)
    assert "pins" not in dynamic.weaknesses(model)


@pytest.mark.parametrize("how", ["sum", "mean", "max", "min", "prod"])
def test_segments(how):
    function = function_of(
        f"a = torch.segment_reduce(x, '{how}', lengths=n); "
        f"a, torch.segment_reduce(x, '{how}', offsets=n.cumsum(0), initial=0.5)",
        "x, n",
    )
    x = torch.randn(6, 3)
    x[4, 1] = torch.nan
    lengths = [[2, 0, 4], [6], [1, 1, 1, 3, 0], [2, 3], [7, -1]]
    calls = [(x, torch.tensor(n)) for n in lengths]
    assert_matches_torch(function, [("forward", call) for call in calls])
    assert_general(function, [*calls[:3], (torch.randn(4, 5), torch.tensor([3, 1]))])


def test_segments_that_differ_by_row():
    function = function_of("torch.segment_reduce(x, 'mean', lengths=n, axis=1)", "x, n")
    lengths = torch.tensor([[1, 4], [5, 0], [2, 3]], dtype=torch.int32)
    assert_general(function, [(torch.randn(3, 5, 2), lengths), (torch.randn(2, 5, 4), lengths[1:])])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16])
def test_fake_quantization(dtype):
    function = function_of(
        "a = torch.fake_quantize_per_tensor_affine(x, 0.1, 3, 0, 15); "
        "b = torch.fake_quantize_per_tensor_affine(x, s[:1], z[:1], -8, 7); "
        "c = torch.fake_quantize_per_channel_affine(x, s, z, 0, -8, 7); "
        "d = torch.fake_quantize_per_channel_affine(x, s, z + 0.25, 0, -8, 7); "
        "e = torch._fake_quantize_learnable_per_tensor_affine(x, s[:1], s[:1] * 9, 0, 15); "
        "a, b, c, d, e, "
        "torch.ops.aten.fake_quantize_per_tensor_affine_cachemask(x, 0.25, 0, -2, 2)",
        "x, s, z",
    )
    torch.manual_seed(0)
    calls = [
        (torch.randn(n, 40).to(dtype), torch.rand(n) / 4 + 0.01, torch.randint(-3, 3, [n]).int())
        for n in (3, 5)
    ]
    assert_general(function, calls, 0)


@pytest.mark.parametrize("observing", [False, True])
def test_model_from_quantization_aware_training(observing):
    torch.manual_seed(0)
    model = nn.Sequential(quantization.QuantStub(), nn.Linear(6, 5), nn.ReLU(), nn.Linear(5, 3))
    model.qconfig = quantization.get_default_qat_qconfig("x86")
    model = quantization.prepare_qat(model.train())
    model(torch.randn(8, 6))
    if not observing:
        model.apply(quantization.disable_observer)
    calls = [(torch.randn(n, 6) * n,) for n in (2, 7, 3)]
    assert_general(torch.jit.trace(model.eval(), calls[0], check_trace=False), calls)


@pytest.mark.parametrize("observing", [False, True])
def test_scripted_fake_quantizer(observing):
    quantizer = quantization.FakeQuantize()
    quantizer(torch.randn(8))
    quantizer.enable_observer(observing)
    calls = [("forward", (torch.randn(n) * n,)) for n in (2, 7, 3)]
    assert_matches_torch(quantizer, calls, ["load", "native"])


def test_observer_of_channels_that_never_ran():
    quantizer = quantization.default_fused_per_channel_wt_fake_quant()
    assert_matches_torch(quantizer, [("forward", (torch.ones(2, 3),))])


@pytest.mark.parametrize("symmetric", [False, True])
def test_observer_chooses_as_torch_does(symmetric):
    function = function_of(
        "on = torch.ones(1, dtype=torch.long); "
        "low = torch.full([x.size(0)], float('inf')); high = -low; "
        "scale, zero = torch.ones(x.size(0)), torch.zeros(x.size(0), dtype=torch.int); "
        "y = torch.fused_moving_avg_obs_fake_quant("
        f"x, on, on, low, high, scale, zero, 0.1, -128, 127, 0, True, {symmetric}); y, scale, zero"
    )
    torch.manual_seed(0)
    x = torch.randn(60, 3) * torch.logspace(-6, 2, 60).unsqueeze(1)
    assert_general(function, [(x,), (torch.cat([x.abs(), -x.abs(), x * 0]),)], 1e-6)


@pytest.mark.parametrize(
    "operator",
    [
        "upsample_bilinear2d",
        "upsample_bicubic2d",
        "_upsample_bilinear2d_aa",
        "_upsample_bicubic2d_aa",
        "_upsample_lanczos2d_aa",
    ],
)
def test_byte_images_are_resized_exactly(operator):
    corners = "lanczos" not in operator
    function = function_of(
        f"a = torch.ops.aten.{operator}(x, [7, 12], False, None); "
        f"b = torch.ops.aten.{operator}(x, [5, 20], {corners}, None); "
        f"a, b, torch.ops.aten.{operator}(x, None, False, [1.1, 0.7])"
    )
    torch.manual_seed(0)
    shapes = [(2, 3, 9, 12), (1, 5, 31, 40), (1, 1, 2, 3), (1, 4, 7, 5), (1, 3, 1, 2)]
    images = [(torch.randint(256, shape, dtype=torch.uint8),) for shape in shapes]
    assert_matches_torch(function, [("forward", image) for image in images])
    assert_compiles(function, images)
    assert_general(function, images[:2])


class Unsigned(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.table = torch.tensor([0, 7, torch.iinfo(dtype).max], dtype=dtype)

    def forward(self, x, real):
        both = torch.cat([x, self.table])
        return (
            *(both, both.double(), both.long(), both.to(torch.uint8), both.to(torch.bool)),
            both * 0.5,
            *(both == 7, both * both, both.sum(), both.sort()[0], both[[2, 0]], real.to(x.dtype)),
            *(torch.full([2], 5, dtype=x.dtype), x.is_signed(), x.dtype, x.element_size()),
        )


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_wide_unsigned_integers(dtype, tmp_path):
    most = torch.iinfo(dtype).max
    real = torch.tensor([0.5, most * 0.75], dtype=torch.float64)
    calls = [(torch.tensor([most - 1, 3] * n, dtype=dtype), real) for n in (1, 20)]
    assert_general(Unsigned(dtype), calls)
    assert_matches_torch(Unsigned(dtype), [("forward", calls[0])], ["text"], tmp_path)
    assert_matches_torch(function_of("x * x.long()"), [("forward", calls[0][:1])])
