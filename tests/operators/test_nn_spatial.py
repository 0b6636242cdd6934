"""Convolution, pooling, padding and resampling, in the corners that torch's samples miss."""

from itertools import permutations

import pytest
import torch

from tests.operators import direct
from tests.operators.nn_cases import INF, NAN, assert_agrees, assert_both_raise, scripted, table

TIES = torch.tensor([[[1, 1, -INF, -INF, -INF], [1, NAN, 0, -INF, -INF], [NAN, 2, 2, 2, 0]]])
COUNTS = torch.arange(-30, 40).reshape(1, 2, 5, 7)
IMAGE = (2, 3, 7, 6)
OUTSIDE = torch.linspace(-3.3, 3.1, 48).reshape(2, 3, 4, 2)
SAMPLES = torch.linspace(0.05, 0.95, 18).reshape(2, 3, 3)


@table(
    ("torch.conv1d(a, b, None, [1], 'same', [3], 2)", (4, 9), (6, 2, 4)),
    ("torch.conv2d(a, b, c, [2], [1], [1])", (0, 2, 5, 5), (3, 2, 2, 3), (3,)),
    ("torch.conv2d(a, b, c)", (2, 0, 5, 5), (3, 0, 2, 3), (3,)),
    ("torch.conv2d(a, a)", COUNTS),
    ("torch._convolution_mode(a, b, None, [1, 1], 'same', [1, 2], 1)", IMAGE, (2, 3, 2, 2)),
    (
        "torch._convolution(a, b, None, [2], [1], [1], True, [1], 1, False, False, True)",
        (1, 2, 5),
        (2, 3, 3),
    ),
    ("torch.conv_transpose1d(a, b, c, 5, 1, 4)", (2, 4), (2, 3, 2), (3,)),
    ("torch.conv_transpose1d(a, b, None, 4, 3, 5, 1, 6)", (1, 2, 4), (2, 1, 5)),
    ("torch.conv_transpose1d(a, b, None, 2)", TIES, (3, 2, 3)),
    ("torch.conv_transpose2d(a, b, None, [2, 3], [4, 0], [1, 2], 3, [3, 1])", IMAGE, (3, 2, 3, 4)),
    ("torch.conv_transpose3d(a, b, None, [1, 2, 3])", IMAGE, (2, 2, 2, 3, 2)),
    ("torch.conv_tbc(a, b, c, 1)", (5, 2, 3), (2, 3, 4), (4,)),
    ("torch.conv_tbc(a, b, c, 1)", (0, 2, 3), (2, 3, 4), (4,)),
    ("torch.conv_tbc(a, b, c, 1)", (5, 2, 0), (2, 0, 4), (4,)),
    ("torch.conv_tbc(a, b, c, 1)", (5, 2, 3), (2, 3, 0), (0,)),
    ("torch._C._nn.fractional_max_pool2d(a, [2, 2], [1, 1], b)", (0, 4, 4), (1, 0, 2)),
    ("torch.max_pool2d(a, 2, 1, 1)", TIES),
    ("F.max_pool2d_with_indices(a, [2, 2], [1, 1], [1, 1])", TIES),
    ("F.max_pool2d_with_indices(a, [3, 2], [2, 3], [1, 1], [2, 1], True)", IMAGE),
    ("torch.max_pool2d(a, 2, 3, 1, 1, True)", COUNTS),
    ("F.adaptive_max_pool2d_with_indices(a, [2, 3])", TIES),
    ("F.adaptive_max_pool3d_with_indices(a, [2, 9, 4])", IMAGE),
    ("F.adaptive_avg_pool2d(a, [2, 3])", TIES),
    ("F.adaptive_avg_pool2d(a, [10, 3])", IMAGE),
    ("F.avg_pool2d(a, [3, 2], [2, 3], [1, 1], True, True)", IMAGE),
    ("F.avg_pool2d(a, [3, 4], [3, 3], [1, 1], True, False)", IMAGE),
    ("F.avg_pool2d(a, [2, 2], [2, 2], [0, 0], True)", COUNTS),
    ("F.lp_pool1d(a, 2., 3, 2, True)", (2, 3, 8)),
    ("torch._C._nn.fractional_max_pool2d(a, [2, 3], [4, 3], b[:, :, :2])", IMAGE, SAMPLES),
    ("torch._C._nn.fractional_max_pool3d(a, [2, 2, 1], [3, 4, 1], b)", (*IMAGE, 4), SAMPLES),
    *((f"F.pad(a, [-2, 3, 2, -1], '{m}')", IMAGE) for m in ("reflect", "replicate", "circular")),
    ("F.pad(a, [-4, 4], 'reflect')", (2, 5)),
    ("F.pad(a, [1, -2, 0, 0, -1, 2], value=2.7)", COUNTS),
    ("F.fold(a, [4, 5], [2, 2], [2, 1], [1, 1], [1, 2])", (8, 12)),
    ("F.pixel_unshuffle(F.pixel_shuffle(a, 2)[..., :4], 4)", (8, 2, 3)),
    *(
        (f"F.grid_sample(a, b, '{mode}', '{padding}', {align})", shape, OUTSIDE)
        for mode in ("bilinear", "nearest", "bicubic")
        for padding, align, shape in [
            ("zeros", False, IMAGE),
            ("border", True, IMAGE),
            ("reflection", False, IMAGE),
            ("reflection", True, (2, 1, 1, 3)),
        ]
    ),
    ("torch._C._nn._upsample_nearest_exact1d(a, [41], None)", (1, 1, 2)),
    ("torch.grid_sampler(a, b / 0, 2, 0, False)", IMAGE, OUTSIDE),
    ("torch.grid_sampler(a, b / 0, 0, 0, False)", (1, 1, 2, 2, 2), (1, 1, 1, 2, 3)),
    ("F.affine_grid(a, [2, 1, 1, 3, 4], False)", (2, 3, 4)),
    ("torch.ops.aten.__interpolate(a, None, 1.7, 'bilinear')", IMAGE),
    ("torch.ops.aten.__interpolate(a, None, [1.7, 0.6], 'bicubic', False, False)", IMAGE),
    ("torch.ops.aten.__interpolate(a, [3, 4], None, 'area')", IMAGE),
)
def test_matches_torch(expression, inputs):
    assert_agrees(*scripted(expression, inputs))


@pytest.mark.parametrize(
    "kernel",
    [
        "upsample_nearest2d(a, {size}, {factors})",
        "_upsample_nearest_exact2d(a, {size}, {factors})",
        "upsample_bilinear2d(a, {size}, False, {factors})",
        "upsample_bicubic2d(a, {size}, True, {factors})",
        "_upsample_bilinear2d_aa(a, {size}, False, {factors})",
        "_upsample_bicubic2d_aa(a, {size}, True, {factors})",
    ],
)
def test_resizes_like_torch(kernel):
    targets = [([1, 41], None), (None, [1.1, 2.1]), (None, [0.45, 30.3]), (None, [1.1, 25.0])]
    calls = [f"torch._C._nn.{kernel}".format(size=size, factors=f) for size, f in targets]
    assert_agrees(*scripted(", ".join(calls), [IMAGE]))


@table(
    ("torch.conv2d(a, b)", IMAGE, (2, 2, 1, 1)),
    ("torch.conv2d(a, b, c)", IMAGE, (2, 3, 1, 1), (1,)),
    ("torch.conv1d(a, b)", (1, 1, 2), (1, 1, 3)),
    ("torch.conv1d(a, b, None, [2], 'same')", (1, 1, 5), (1, 1, 3)),
    ("torch.conv_transpose1d(a, b, None, 2, 0, 2)", (1, 1, 5), (1, 1, 3)),
    ("torch.max_pool2d(a, 2, 2, 2)", IMAGE),
    ("F.pad(a, [6, 0, 0, 0], 'reflect')", IMAGE),
    ("F.pad(a, [1, 1], 'replicate')", IMAGE),
    ("F.pixel_shuffle(a, 2)", IMAGE),
    ("torch.conv1d(a, b)", (1, 2, 5), (0, 2, 3)),
    ("F.unfold(a, [2, 2], [1, 1], [1, 1])", (1, 2, 0, 4)),
    ("F.fold(a, [2, 2], [1, 1])", (1, 0, 4)),
    ("F.max_unpool2d(a, a.long(), [2, 2])", (1, 0, 2, 2)),
    ("torch._C._nn.fractional_max_pool2d(a, [2, 2], [1, 1], b)", (1, 0, 4, 4), (1, 0, 2)),
)
def test_raises_like_torch(expression, inputs):
    assert_both_raise(*scripted(expression, inputs))


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(
    "name",
    [
        "conv{}d",
        "conv_transpose{}d",
        "max_pool{}d",
        "max_pool{}d_with_indices",
        "avg_pool{}d",
        "adaptive_avg_pool{}d",
        "adaptive_max_pool{}d",
        "upsample_nearest{}d",
    ],
)
def test_an_empty_axis_is_taken_or_refused_as_in_torch(name, rank):
    window, padding = [2] * rank, [1] * rank
    for shape in (x for n in (1, 2) for x in set(permutations([0, *[4] * (rank + n - 1)]))):
        x, channels = torch.ones(shape), shape[-rank - 1]
        if name.startswith("conv"):
            weight = torch.ones(*((3, channels) if name == "conv{}d" else (channels, 3)), *window)
            rest = weight, torch.ones(3), window, padding
        else:
            rest = (window, window, padding) if name.startswith(("max", "avg")) else (window,)
        try:
            direct.in_torch(name.format(rank), x, *rest)
        except RuntimeError:
            direct.assert_both_raise(name.format(rank), x, *rest)
        else:
            direct.assert_agrees(name.format(rank), x, *rest)
