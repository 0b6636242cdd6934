"""Results lie in memory as torch lays them out, for which its own samples have too few ranks."""

import io
import random
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import verglas
from tests.operators import opinfo
from tests.support import STAGES, assert_matches_torch, assert_same, load

LINES, IMAGES, VOLUMES = (4, 4, 6), (2, 4, 6, 6), (2, 4, 4, 6, 6)
ALL = (LINES, IMAGES, VOLUMES)
attend = F.scaled_dot_product_attention


def randn(*shape):
    """Drawn by numpy, so that a trace holds it as a constant."""
    sizes = [int(size) for size in shape]
    return torch.from_numpy(np.random.default_rng(sizes).standard_normal(sizes, np.float32))


def spatial(name, *arguments):
    return lambda x: getattr(F, f"{name}{x.ndim - 2}d")(x, *arguments)


def convolved(name, dtype=torch.float32):
    return lambda x: spatial(name, randn(4, 4, *[2] * (x.ndim - 2)).to(dtype))(x.to(dtype))


def padded(mode):
    return lambda x: F.pad(x, [1, 1] * (x.ndim - 2), mode)


def definite(x):
    return x @ x.mT + torch.eye(x.shape[-2])


FAMILIES = {
    "conv": (convolved("conv"), ALL),
    "conv float64": (convolved("conv", torch.float64), ALL),
    "conv_transpose": (convolved("conv_transpose"), ALL),
    "max_pool": (spatial("max_pool", 2), ALL),
    "max_pool indices": (spatial("max_pool", 2, 2, 0, 1, False, True), ALL),
    "avg_pool": (spatial("avg_pool", 2), ALL),
    "adaptive_avg_pool": (spatial("adaptive_avg_pool", 2), ALL),
    "adaptive_max_pool": (spatial("adaptive_max_pool", 2), ALL),
    **{mode: (padded(mode), ALL) for mode in ("constant", "reflect", "replicate", "circular")},
    "crop": (lambda x: F.pad(x, [0, -1]), ALL),
    "interpolate": (lambda x: F.interpolate(x, scale_factor=2), ALL),
    "batch_norm": (lambda x: F.batch_norm(x, randn(4), torch.ones(4)), ALL),
    "instance_norm": (F.instance_norm, ALL),
    "group_norm": (lambda x: F.group_norm(x, 2), ALL),
    "layer_norm": (lambda x: F.layer_norm(x, [6]), ALL),
    "rms_norm": (lambda x: F.rms_norm(x, [6]), ALL),
    "local_response_norm": (lambda x: F.local_response_norm(x, 2), ALL),
    "shuffles": (lambda x: (F.pixel_unshuffle(x, 2), F.channel_shuffle(x, 2)), ALL),
    "roll": (lambda x: (x.roll(1, 2), x.roll(1), torch.fft.fftshift(x)), ALL),
    "rot90": (lambda x: [x.rot90(turns, [1, 2]) for turns in range(4)], ALL),
    "cat": (lambda x: (torch.cat([x, x], 1), torch.hstack([x, x.contiguous()])), ALL),
    "stack": (lambda x: [torch.stack([x, x], dim) for dim in range(x.ndim + 1)], ALL),
    "calculus": (lambda x: (x.diff(), x.diff(append=x), torch.gradient(x, dim=1)), ALL),
    "sort": (lambda x: (x.sort(), x.argsort(), x.topk(2)), ALL),
    "kron": (lambda x: torch.kron(x, x[:2, :2, :2]), [LINES]),
    "activations": (lambda x: (F.glu(x), F.logsigmoid(x), x.softmax(1), x.ldexp(x)), ALL),
    "losses": (
        lambda x: [
            loss(a, b, reduction="none")
            for loss in (
                F.l1_loss,
                F.mse_loss,
                F.huber_loss,
                F.smooth_l1_loss,
                F.soft_margin_loss,
                F.poisson_nll_loss,
                F.hinge_embedding_loss,
                F.binary_cross_entropy_with_logits,
            )
            for a, b in ((x, x.contiguous()), (x.contiguous(), x))
        ],
        [IMAGES],
    ),
    "fft": (
        lambda x: [
            getattr(torch.fft, f"{kind}n")(x, sizes, dims)
            for kind in ("fft", "rfft", "irfft", "hfft", "ihfft")
            for sizes, dims in ((None, [1]), (None, [2, 0, 1]), ([8, 8], [-2, -1]))
        ],
        ALL,
    ),
    "stft": (
        lambda x: [torch.stft(x, 8, center=c, return_complex=True) for c in (False, True)],
        [(3, 40), (40,)],
    ),
    "factors": (
        lambda x: (
            torch.linalg.inv(definite(x)),
            torch.linalg.cholesky(definite(x), upper=True),
            torch.linalg.solve(definite(x), x, left=False),
            torch.linalg.matrix_power(definite(x), -1),
            [part * 0 for part in (*torch.svd(x), *torch.linalg.svd(x))],
            torch.linalg.eigh(definite(x)).eigenvectors * 0,
        ),
        [(2, 3, 4, 4)],
    ),
    "unique": (lambda x: torch.unique(x, dim=1), [LINES]),
}


def assert_laid_out_alike(function, *inputs, mode="load", arrangements=opinfo.ARRANGEMENTS):
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        recorded = opinfo.record(opinfo.Sample(lambda: function, inputs, {}))
        outcomes = [opinfo.judge(case, mode) for case in opinfo.rearranged(recorded, arrangements)]
    verdict, detail = opinfo.worst(outcomes)
    assert verdict == "pass", detail


@pytest.mark.parametrize("mode", ["load", "numpy"])
@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, mode):
    function, shapes = FAMILIES[name]
    for shape in shapes:
        assert_laid_out_alike(function, randn(*shape), mode=mode)


@pytest.mark.parametrize("mode", ["load", "numpy"])
def test_attention_follows_the_query_only_in_the_fused_kernel(mode):
    def variants(x):
        q = x.transpose(1, 2)
        return (
            attend(q, q, q),
            attend(q, q, q, randn(6, 6)),
            attend(q, q[:, :2], q[:, :2], enable_gqa=True),
            attend(q, q, q, randn(4, 6, 6)),
            attend(q, q, q[..., :3]),
            attend(q, q[:1], q[:1]),
            attend(q, q[:, :1], q[:, :1]),
        )

    assert_laid_out_alike(variants, randn(2, 6, 4, 8), mode=mode)


@pytest.mark.parametrize("seed", range(60))
def test_einsum(seed):
    pick = random.Random(seed)
    sizes = {label: pick.choice([1, 2, 3, 4]) for label in "abcde"}
    terms = ["".join(pick.sample("abcde", pick.randint(2, 4))) for _ in range(pick.randint(2, 3))]
    used = sorted(set("".join(terms)))
    equation = f"{','.join(terms)}->{''.join(pick.sample(used, pick.randint(2, len(used))))}"
    operands = [randn(*map(sizes.get, term)) for term in terms]
    assert_laid_out_alike(lambda *given: torch.einsum(equation, *given), *operands)


def test_einsum_multiplies_terms_of_one_shape_as_mul_does():
    operands = torch.randn(1, 4), torch.randn(4, 1).t(), torch.randn(2)
    assert_laid_out_alike(lambda *given: torch.einsum("bd,bd,e->de", *given), *operands)


SINGLES = {
    "batch added last": (lambda x: x.permute(2, 0, 1).unsqueeze(0), (5, 6, 3)),
    "batch added first": (lambda x: x.unsqueeze(0).permute(0, 3, 1, 2), (5, 6, 3)),
    "batch selected": (lambda x: x.permute(0, 1, 4, 2, 3)[:, 1], (1, 2, 5, 6, 3)),
    "one channel, last": (lambda x: x.permute(0, 3, 1, 2), (2, 5, 6, 1)),
    "one channel, first": (lambda x: x.unsqueeze(1), (2, 5, 6)),
    "one column": (lambda x: x.transpose(1, 2).unsqueeze(3), (2, 5, 3)),
    "one row": (lambda x: x.transpose(1, 2).unsqueeze(2), (1, 5, 3)),
    "one pixel": (lambda x: F.adaptive_avg_pool2d(x.permute(0, 3, 1, 2), 1), (2, 5, 6, 3)),
}


@pytest.mark.parametrize("mode", ["load", "numpy"])
@pytest.mark.parametrize("name", SINGLES)
def test_strides_of_single_element_axes_decide_the_format(name, mode):
    prepare, shape = SINGLES[name]

    def convolutions(x):
        image = prepare(x)
        weight = randn(4, image.shape[1], 2, 2)
        steps = (image, image / 255, image.relu(), image.clone(), image.contiguous(), image + image)
        return [F.conv2d(step, weight, padding=1) for step in steps]

    assert_laid_out_alike(convolutions, randn(*shape), mode=mode, arrangements=[opinfo.contiguous])


class WritesThroughSums(nn.Module):
    def forward(self, x):
        written = x.sum_to_size(x.shape).add_(1), torch.einsum("ij->ji", x)[0].mul_(2)
        return written, x.sum_to_size(1, 4), torch.einsum("ij->j", x)


def test_16_bit_views_are_not_of_a_widened_copy():
    x = randn(3000, 4).half()
    ours = x.numpy().copy()
    assert_same(
        (load(WritesThroughSums())(ours), ours), (torch.jit.script(WritesThroughSums())(x), x), 1e-3
    )


class OneChannel(nn.Module):
    def forward(self, x):
        return (x.permute(0, 3, 1, 2) * 2).sum(1, keepdim=True), x.permute(0, 3, 1, 2).softmax(1)


def test_a_kernels_result_does_not_hint_at_a_format_by_chance():
    model = verglas.compile(load(OneChannel()), backend="numpy")
    for result in model(randn(2, 5, 6, 1).numpy()):
        assert result.strides == np.empty((2, 1, 5, 6), np.float32).strides


class ReliesOnOrder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8)

    def forward(self, pixels):
        maps = F.max_pool2d(self.norm(self.conv(pixels.permute(0, 3, 1, 2))).relu(), 2)
        rows = F.pad(maps, [1, 1]).permute(0, 2, 3, 1).view(pixels.size(0), -1, 2, 4)
        heads = rows.transpose(1, 2)
        merged = F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2)
        copied = maps.flatten(1)
        copied += 1
        return merged.view(pixels.size(0), -1, 8), maps, copied


class StepsFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(3, 4, batch_first=True, bidirectional=True)

    def forward(self, pixels):
        output = self.rnn(pixels.flatten(1, 2))[0]
        return output, output.transpose(0, 1).view(-1, 8)


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("kind", [ReliesOnOrder, StepsFirst])
def test_views_stay_valid_as_sizes_change(kind, backend):
    reference = torch.jit.script(kind().eval())
    model = verglas.compile(verglas.load(io.BytesIO(reference.save_to_buffer())), backend=backend)
    for shape in [(2, 4, 6), (3, 6, 4), (4, 8, 10), (5, 5, 5), (1, 4, 4)]:
        pixels = randn(*shape, 3)
        with torch.no_grad():
            want = reference(pixels)
        got = model(np.array(pixels.numpy()))
        assert_same(got, want)
        assert [*map(opinfo.steps, got)] == [*map(opinfo.steps, want)]


class ChannelsLastWeight(nn.Module):
    def __init__(self, inputs, outputs, size):
        super().__init__()
        self.folded, self.written = (nn.Conv2d(inputs, outputs, size) for _ in range(2))
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x):
        self.written.weight.mul_(0.5)
        results = [self.norm(self.folded(x)), self.folded(x), self.written(x)]
        for result in results:
            result.flatten().add_(1)  # a copy, unless the result is row-major
        return results


@pytest.mark.parametrize("sizes", [(1, 4, 3), (3, 4, 1), (1, 64, 3), (3, 4, 3)])
def test_a_weight_stays_channels_last_where_only_single_axes_say_so(sizes, tmp_path):
    module = ChannelsLastWeight(*sizes).eval().to(memory_format=torch.channels_last)
    x = randn(2, sizes[0], 5, 5)
    assert_matches_torch(module, [("forward", (x,))] * 2, (*STAGES, "native"), tmp_path)
    frozen = verglas.freeze(load(module))
    with torch.no_grad():
        want = module(x)
    for name in ("model.mlir", "model.safetensors"):
        frozen.save(tmp_path / name)
        assert_same(verglas.load(tmp_path / name)(x.numpy()), want)


class ScattersIntoGaps(nn.Module):
    def forward(self, x):
        results = [
            x[:, :4].slice_scatter(x[:, :2] * 2, 1, 0, 2),
            x[:, 1:].select_scatter(x[:, 0] * 2, 1, 0),
            x[:, ::2].diagonal_scatter(x[0, :3]),
            x.expand(2, 4, 5).select_scatter(x * 2, 0, 1),
        ]
        for result in results:
            result.flatten().add_(1)
        return results, [result.stride() for result in results]


def test_the_inverse_of_a_view_keeps_gaps(tmp_path):
    assert_matches_torch(ScattersIntoGaps(), [("forward", (randn(4, 5),))], STAGES, tmp_path)


class Unknowable(nn.Module):
    def forward(self, x):
        return x.contiguous(memory_format=torch.channels_last)

    @torch.jit.export
    def format(self, x):
        return x.is_contiguous(memory_format=torch.channels_last)

    @torch.jit.export
    def overlap(self, x):
        return x.unfold(0, 3, 1).select_scatter(x[:3] * 2, 0, 1)


@pytest.mark.parametrize("prepare", [verglas.freeze, verglas.compile])
def test_what_an_array_cannot_tell_is_refused(prepare):
    model, empty = prepare(load(Unknowable())), np.zeros((0, 3, 4, 4), np.float32)
    assert model(empty).shape == empty.shape
    with pytest.raises(verglas.UnsupportedError, match="without elements"):
        model.format(empty)
    with pytest.raises(verglas.UnsupportedError, match="overlap"):
        model.overlap(randn(8).numpy())
